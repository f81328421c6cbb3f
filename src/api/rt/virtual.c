#include "memory/virtual.h"

#include "api/call.h"

static void arg_properties(hc_call *call, const aclrtPhysicalMemProp *prop) {
    HC_NOT_NULL(call, prop);
    HC_EXPECT(call,
              prop->handleType == ACL_MEM_HANDLE_TYPE_NONE &&
                  prop->allocationType == ACL_MEM_ALLOCATION_TYPE_PINNED &&
                  prop->location.type == ACL_MEM_LOCATION_TYPE_DEVICE,
              "the properties must describe pinned device memory with no handle type");
    HC_STEP(call, hc_device_check(prop->location.id));
}

aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp *prop,
                                          aclrtMemGranularityOptions option, size_t *granularity) {
    hc_call call = hc_call_begin(__func__);
    arg_properties(&call, prop);
    HC_EXPECT(&call, (unsigned)option <= ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED,
              "%d is not a granularity option", option);
    return HC_FINISH_WITH(&call, granularity, HC_VIRTUAL_GRANULARITY);
}

aclError aclrtReserveMemAddress(void **virPtr, size_t size, size_t alignment, void *expectPtr,
                                uint64_t flags) {
    hc_call call = hc_call_begin(__func__);
    hc_context *context = hc_arg_context(&call);
    HC_NOT_NULL(&call, virPtr);
    HC_EXPECT(&call, size > 0, "the size is 0");
    HC_EXPECT(&call, !expectPtr, "expectPtr must be NULL");
    HC_EXPECT(&call, flags <= 1, "flags must be 0 or 1");
    return HC_FINISH(&call, hc_virtual_reserve(context->device, size, alignment, virPtr));
}

aclError aclrtReleaseMemAddress(void *virPtr) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH(&call, hc_virtual_release(virPtr));
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle *handle, size_t size,
                             const aclrtPhysicalMemProp *prop, uint64_t flags) {
    hc_call call = hc_call_begin(__func__);
    hc_physical *physical = NULL;
    hc_arg_context(&call);
    HC_NOT_NULL(&call, handle);
    arg_properties(&call, prop);
    HC_EXPECT(&call, size > 0, "the size is 0");
    HC_EXPECT(&call, flags == 0, "flags must be 0");

    HC_STEP(&call, hc_physical_create((int)prop->location.id, size, &physical));
    return HC_FINISH(&call, hc_handle_open(HC_HANDLE_PHYSICAL, physical, handle));
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_PHYSICAL, handle);
}

aclError aclrtMapMem(void *virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle,
                     uint64_t flags) {
    hc_call call = hc_call_begin(__func__);
    hc_physical *physical = hc_arg(&call, HC_HANDLE_PHYSICAL, handle);
    HC_EXPECT(&call, size > 0, "the size is 0");
    HC_EXPECT(&call, flags == 0, "flags must be 0");
    return HC_FINISH(&call, hc_virtual_map(virPtr, size, physical, offset));
}

aclError aclrtUnmapMem(void *virPtr) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH(&call, hc_virtual_unmap(virPtr));
}
