#include "acl/acl_prof.h"
#include "api/call.h"

static aclError refuse(const char *name, ...) {
    hc_call call = hc_call_begin(name);
    return HC_FINISH(&call, hc_fail(HC_UNSUPPORTED, "there is no profiler"));
}

aclError aclprofInit(const char *profilerResultPath, size_t length) {
    return refuse(__func__, profilerResultPath, length);
}

aclprofConfig *aclprofCreateConfig(uint32_t *deviceIdList, uint32_t deviceNums,
                                   aclprofAicoreMetrics aicoreMetrics,
                                   const aclprofAicoreEvents *aicoreEvents,
                                   uint64_t dataTypeConfig) {
    refuse(__func__, deviceIdList, deviceNums, aicoreMetrics, aicoreEvents, dataTypeConfig);
    return NULL;
}

aclError aclprofStart(const aclprofConfig *profilerConfig) {
    return refuse(__func__, profilerConfig);
}

aclError aclprofStop(const aclprofConfig *profilerConfig) {
    return refuse(__func__, profilerConfig);
}

aclError aclprofFinalize(void) {
    return refuse(__func__);
}
