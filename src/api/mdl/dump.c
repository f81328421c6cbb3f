#include "api/unsupported.h"
#include "graph/inspect/session.h"

aclError aclmdlInitDump(void) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH(&call, hc_dump_begin());
}

aclError aclmdlSetDump(const char *dumpCfgPath) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, dumpCfgPath);
    return HC_FINISH(&call, hc_dump_set(dumpCfgPath));
}

aclError aclmdlFinalizeDump(void) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH(&call, hc_dump_end());
}

/* Clients link this, and call it only when asked to dump a failed operator's tensors. */
aclError aclmdlCreateAndGetOpDesc(uint32_t deviceId, uint32_t streamId, uint32_t taskId,
                                  char *opName, size_t opNameLen, aclTensorDesc **inputDesc,
                                  size_t *numInputs, aclTensorDesc **outputDesc,
                                  size_t *numOutputs) {
    return hc_refuse_call(
        __func__, "a failed operator's tensors are not kept; the failure's message names it",
        deviceId, streamId, taskId, opName, opNameLen, inputDesc, numInputs, outputDesc,
        numOutputs);
}
