#include "api/call.h"
#include "runtime/job.h"

const char *aclGetRecentErrMsg(void) {
    return hc_recent_message();
}

static aclError last_error(const char *name, aclrtLastErrLevel level, bool clear) {
    if (level == ACL_RT_THREAD_LEVEL) return hc_recent_code(clear);
    hc_call call = hc_call_begin(name);
    return HC_FINISH(&call, hc_fail(HC_INVALID, "level %d is not ACL_RT_THREAD_LEVEL", level));
}

aclError aclrtGetLastError(aclrtLastErrLevel level) {
    return last_error(__func__, level, true);
}

aclError aclrtPeekAtLastError(aclrtLastErrLevel level) {
    return last_error(__func__, level, false);
}

static aclrtErrorInfo error_info(int device) {
    if (!hc_device_report_failures(device)) return (aclrtErrorInfo){.errorType = ACL_RT_NO_ERROR};
    return (aclrtErrorInfo){.hasDetail = 1,
                            .errorType = ACL_RT_ERROR_AICORE,
                            .detail.aicoreErrType = ACL_RT_AICORE_ERROR_SW};
}

aclError aclrtGetErrorVerbose(int32_t deviceId, aclrtErrorInfo *errorInfo) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    return HC_FINISH_WITH(&call, errorInfo, error_info(deviceId));
}

aclError aclrtSetExceptionInfoCallback(aclrtExceptionInfoCallback callback) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH_SETTING(&call, hc_exception_callback, callback);
}

uint32_t aclrtGetTaskIdFromExceptionInfo(const aclrtExceptionInfo *info) {
    return info ? info->task_id : UINT32_MAX;
}

uint32_t aclrtGetStreamIdFromExceptionInfo(const aclrtExceptionInfo *info) {
    return info ? info->stream_id : UINT32_MAX;
}

uint32_t aclrtGetThreadIdFromExceptionInfo(const aclrtExceptionInfo *info) {
    return info ? info->thread_id : UINT32_MAX;
}

uint32_t aclrtGetDeviceIdFromExceptionInfo(const aclrtExceptionInfo *info) {
    return info ? info->device_id : UINT32_MAX;
}

uint32_t aclrtGetErrorCodeFromExceptionInfo(const aclrtExceptionInfo *info) {
    return info ? (uint32_t)hc_public_code(HC_LIBRARY_ACL, info->status) : UINT32_MAX;
}
