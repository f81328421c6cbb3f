/* torch_npu links these, and calls them only for the kernels that its compiler generates. */
#include "api/unsupported.h"

aclError aclrtBinaryLoadFromData(const void *data, size_t length,
                                 const aclrtBinaryLoadOptions *options, aclrtBinHandle *binHandle) {
    return hc_refuse_call(__func__, HC_NO_DEVICE_CODE, data, length, options, binHandle);
}

aclError aclrtBinaryGetFunction(aclrtBinHandle binHandle, const char *kernelName,
                                aclrtFuncHandle *funcHandle) {
    return hc_refuse_call(__func__, HC_NO_DEVICE_CODE, binHandle, kernelName, funcHandle);
}

aclError aclrtGetFunctionAddr(aclrtFuncHandle funcHandle, void **aicAddr, void **aivAddr) {
    return hc_refuse_call(__func__, HC_NO_DEVICE_CODE, funcHandle, aicAddr, aivAddr);
}
