#include <stdio.h>

#include "api/hccl/call.h"

HcclResult HcclGetRankSize(HcclComm comm, uint32_t *rankSize) {
    hc_call call = hc_hccl_begin(__func__);
    const hc_comm *c = hc_arg(&call, HC_HANDLE_COMM, comm);
    return HC_FINISH_WITH(&call, rankSize, c->size);
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t *rank) {
    hc_call call = hc_hccl_begin(__func__);
    const hc_comm *c = hc_arg(&call, HC_HANDLE_COMM, comm);
    return HC_FINISH_WITH(&call, rank, c->rank);
}

HcclResult HcclGetCommName(HcclComm comm, char *commName) {
    hc_call call = hc_hccl_begin(__func__);
    const hc_comm *c = hc_arg(&call, HC_HANDLE_COMM, comm);
    if (HC_NOT_NULL(&call, commName) == HC_OK) snprintf(commName, sizeof c->name, "%s", c->name);
    return hc_call_end(&call);
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult *asyncError) {
    hc_call call = hc_hccl_begin(__func__);
    hc_comm *c = hc_arg(&call, HC_HANDLE_COMM, comm);
    if (HC_NOT_NULL(&call, asyncError) == HC_OK) {
        hc_status health = hc_comm_health(c);
        *asyncError = (HcclResult)hc_public_code(HC_LIBRARY_HCCL, health);
        if (health != HC_OK) hc_call_record_failure(c->name, (int32_t)*asyncError);
    }
    return hc_call_end(&call);
}

const char *HcclGetErrorString(HcclResult code) {
    static const char *const meanings[] = {"success",
                                           "a parameter is wrong",
                                           "a pointer is NULL",
                                           "out of memory",
                                           "internal error",
                                           "not supported",
                                           "not found",
                                           "a resource is unavailable",
                                           "a system call failed",
                                           "timed out",
                                           "a file cannot be opened",
                                           "a TCP connection cannot be made",
                                           "a RoCE connection cannot be made",
                                           "a TCP transfer failed",
                                           "a RoCE transfer failed",
                                           "the runtime failed",
                                           "the driver failed",
                                           "the profiler failed",
                                           "a kernel failed",
                                           "the network failed",
                                           "try again",
                                           "another rank failed"};
    return (size_t)code < HC_COUNT(meanings) ? meanings[code] : "unknown error";
}

/* Results are always deterministic, so the setting is only remembered. */
enum { NOT_SET = -1 };
static atomic_int deterministic = NOT_SET;

HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue configValue) {
    hc_call call = hc_hccl_begin(__func__);
    HC_EXPECT(&call, config == HCCL_DETERMINISTIC, "%d is not a setting", config);
    HC_EXPECT(&call, configValue.value >= 0 && configValue.value <= 2,
              "the value is %d, and must be 0, 1 or 2", configValue.value);
    if (hc_call_ok(&call)) deterministic = configValue.value;
    return hc_call_end(&call);
}

HcclResult HcclGetConfig(HcclConfig config, HcclConfigValue *configValue) {
    hc_call call = hc_hccl_begin(__func__);
    hc_comm_settings settings = {0};
    int chosen = deterministic;
    HC_EXPECT(&call, config == HCCL_DETERMINISTIC, "%d is not a setting", config);
    HC_STEP(&call, hc_comm_settings_read(&settings));
    return HC_FINISH_WITH(
        &call, configValue,
        (HcclConfigValue){.value = chosen == NOT_SET ? settings.deterministic : chosen});
}

uint32_t HcclGetCommConfigCapability(void) {
    return HCCL_COMM_CONFIG_RESERVED;
}
