/* torch_npu links these, to report the kernels that its compiler generates. None of those runs. */
#include "api/unsupported.h"

static const char reason[] = "the profiler records only the tasks that the runtime runs";

int32_t MsprofRegisterCallback(uint32_t module, int32_t (*callback)(uint32_t, void *, uint32_t)) {
    return hc_refuse_call(__func__, reason, module, callback);
}

int32_t MsprofReportApi(uint32_t aging, const void *api) {
    return hc_refuse_call(__func__, reason, aging, api);
}

int32_t MsprofReportCompactInfo(uint32_t aging, const void *data, uint32_t length) {
    return hc_refuse_call(__func__, reason, aging, data, length);
}

int32_t MsprofReportAdditionalInfo(uint32_t aging, const void *data, uint32_t length) {
    return hc_refuse_call(__func__, reason, aging, data, length);
}

/* These two have no code to fail with, and give 0. */

uint64_t MsprofGetHashId(const char *text, size_t length) {
    hc_refuse_call(__func__, reason, text, length);
    return 0;
}

uint64_t MsprofSysCycleTime(void) {
    hc_refuse_call(__func__, reason);
    return 0;
}
