/* torch_npu links these, and calls them only for the kernels that its compiler generates. */
#include "api/unsupported.h"

int32_t rtDevBinaryRegister(const void *binary, void **handle) {
    return hc_refuse_call(__func__, HC_NO_DEVICE_CODE, binary, handle);
}

int32_t rtFunctionRegister(void *binary, const void *stub, const char *name, const void *function,
                           uint32_t mode) {
    return hc_refuse_call(__func__, HC_NO_DEVICE_CODE, binary, stub, name, function, mode);
}

int32_t rtKernelLaunch(const void *stub, uint32_t blocks, void *arguments, uint32_t size,
                       void *sharedMemory, void *stream) {
    return hc_refuse_call(__func__, HC_NO_DEVICE_CODE, stub, blocks, arguments, size, sharedMemory,
                          stream);
}

int32_t rtGetC2cCtrlAddr(uint64_t *address, uint32_t *length) {
    return hc_refuse_call(__func__, HC_NO_DEVICE_CODE, address, length);
}
