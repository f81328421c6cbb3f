#include "api/call.h"
#include "runtime/process.h"

aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, context);
    HC_STEP(&call, hc_device_check(deviceId));
    return HC_FINISH(&call, hc_context_create(call.thread, deviceId, context));
}

aclError aclrtDestroyContext(aclrtContext context) {
    hc_call call = hc_call_begin(__func__);
    hc_context *c = hc_arg(&call, HC_HANDLE_CONTEXT, context);
    return HC_FINISH(&call, hc_context_destroy(c));
}

aclError aclrtSetCurrentContext(aclrtContext context) {
    hc_call call = hc_call_begin(__func__);
    hc_context *c = hc_arg(&call, HC_HANDLE_CONTEXT, context);
    return HC_FINISH(&call, hc_context_make_current(call.thread, c));
}

aclError aclrtGetCurrentContext(aclrtContext *context) {
    hc_call call = hc_call_begin(__func__);
    hc_context *current = hc_arg_context(&call);
    return HC_FINISH_WITH(&call, context, current->handle);
}

aclError aclrtGetPrimaryCtxState(int32_t deviceId, uint32_t *flags, int32_t *active) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    if (flags) *flags = 0;
    return HC_FINISH_WITH(&call, active, hc_device_is_active(deviceId));
}

/* Results here are always deterministic, so the options need only be remembered. */

static void check_option(hc_call *call, aclSysParamOpt opt) {
    HC_EXPECT(call, (unsigned)opt < HC_OPTION_COUNT, "%d is not an option", opt);
}

static void check_value(hc_call *call, int64_t value) {
    HC_EXPECT(call, value == 0 || value == 1, "the value is %lld, and must be 0 or 1",
              (long long)value);
}

aclError aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
    hc_call call = hc_call_begin(__func__);
    check_option(&call, opt);
    check_value(&call, value);
    return HC_FINISH_SETTING(&call, hc_process_options[opt], value);
}

aclError aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t *value) {
    hc_call call = hc_call_begin(__func__);
    check_option(&call, opt);
    return HC_FINISH_WITH(&call, value, hc_process_options[opt]);
}

aclError aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
    hc_call call = hc_call_begin(__func__);
    hc_context *context = hc_arg_context(&call);
    check_option(&call, opt);
    check_value(&call, value);
    if (hc_call_ok(&call)) {
        context->options[opt].value = value;
        context->options[opt].is_set = true;
    }
    return hc_call_end(&call);
}

aclError aclrtCtxGetSysParamOpt(aclSysParamOpt opt, int64_t *value) {
    hc_call call = hc_call_begin(__func__);
    hc_context *context = hc_arg_context(&call);
    check_option(&call, opt);
    HC_VERIFY(&call, context->options[opt].is_set, HC_OPTION_NOT_SET, "option %d has not been set",
              opt);
    return HC_FINISH_WITH(&call, value, context->options[opt].value);
}
