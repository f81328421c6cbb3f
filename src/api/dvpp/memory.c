#include "acl/ops/acl_dvpp.h"
#include "api/call.h"
#include "memory/heap.h"

aclError acldvppMalloc(void **devPtr, size_t size) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, devPtr);
    hc_context *context = hc_arg_context(&call);
    HC_EXPECT(&call, size > 0, "the size is 0");
    return HC_FINISH(&call, hc_heap_alloc(HC_MEMORY_DEVICE, context->device, size, devPtr));
}

aclError acldvppFree(void *devPtr) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, devPtr);
    return HC_FINISH(&call, hc_heap_free(HC_MEMORY_DEVICE, devPtr));
}
