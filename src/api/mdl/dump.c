/* Clients link these, and call them only when asked to dump operators' tensors. */
#include "api/unsupported.h"

static const char reason[] = "operators' tensors cannot be dumped";

aclError aclmdlInitDump(void) {
    return hc_refuse_call(__func__, reason);
}

aclError aclmdlSetDump(const char *dumpCfgPath) {
    return hc_refuse_call(__func__, reason, dumpCfgPath);
}

aclError aclmdlFinalizeDump(void) {
    return hc_refuse_call(__func__, reason);
}

aclError aclmdlCreateAndGetOpDesc(uint32_t deviceId, uint32_t streamId, uint32_t taskId,
                                  char *opName, size_t opNameLen, aclTensorDesc **inputDesc,
                                  size_t *numInputs, aclTensorDesc **outputDesc,
                                  size_t *numOutputs) {
    return hc_refuse_call(
        __func__, "a failed operator's tensors are not kept; the failure's message names it",
        deviceId, streamId, taskId, opName, opNameLen, inputDesc, numInputs, outputDesc,
        numOutputs);
}
