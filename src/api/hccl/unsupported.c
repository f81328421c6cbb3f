/* hccl_test links these, and calls them only for its zero-copy options. */
#include "api/hccl/call.h"

static HcclResult refuse(const char *name, ...) {
    hc_call call = hc_hccl_begin(name);
    return HC_FINISH(&call, hc_fail(HC_UNSUPPORTED, "ranks cannot map each other's buffers"));
}

HcclResult HcclCommSetMemoryRange(HcclComm comm, void *baseVirPtr, size_t size, size_t alignment,
                                  uint64_t flags) {
    return refuse(__func__, comm, baseVirPtr, size, alignment, flags);
}

HcclResult HcclCommUnsetMemoryRange(HcclComm comm, void *baseVirPtr) {
    return refuse(__func__, comm, baseVirPtr);
}

HcclResult HcclCommActivateCommMemory(HcclComm comm, void *virPtr, size_t size, size_t offset,
                                      aclrtDrvMemHandle handle, uint64_t flags) {
    return refuse(__func__, comm, virPtr, size, offset, handle, flags);
}

HcclResult HcclCommDeactivateCommMemory(HcclComm comm, void *virPtr) {
    return refuse(__func__, comm, virPtr);
}

HcclResult HcclCommSymWinRegister(HcclComm comm, void *addr, uint64_t size,
                                  HcclCommSymWindow *window, uint32_t flag) {
    return refuse(__func__, comm, addr, size, window, flag);
}

HcclResult HcclCommSymWinDeregister(HcclCommSymWindow window) {
    return refuse(__func__, window);
}
