#include "api/call.h"
#include "base/rules.h"
#include "memory/budget.h"
#include "memory/heap.h"
#include "memory/pages.h"
#include "memory/registered.h"

enum { GRAIN = 32 };
enum {
    PAGE_POLICY_BITS = 7,
    POLICY_BITS = PAGE_POLICY_BITS | ACL_MEM_TYPE_LOW_BAND_WIDTH | ACL_MEM_TYPE_HIGH_BAND_WIDTH |
                  ACL_MEM_ACCESS_USER_SPACE_READONLY
};

static aclError allocate(hc_call *call, hc_memory_kind kind, void **pointer, size_t size,
                         size_t padded) {
    HC_NOT_NULL(call, pointer);
    hc_context *context = hc_arg_context(call);
    HC_EXPECT(call, size > 0, "the size is 0");
    HC_STEP(call, hc_heap_alloc(kind, context->device, padded, pointer));
    if (hc_call_ok(call)) HC_NOTIFY(allocation_padded, *pointer, size);
    return hc_call_end(call);
}

static aclError allocate_device(const char *name, void **pointer, size_t size,
                                aclrtMemMallocPolicy policy, size_t padding) {
    hc_call call = hc_call_begin(name);
    HC_EXPECT(&call, !(policy & ~(unsigned)POLICY_BITS), "%#x is not an allocation policy", policy);
    size_t padded = size <= PTRDIFF_MAX ? hc_round_up(size, GRAIN) + padding : size;
    return allocate(&call, HC_MEMORY_DEVICE, pointer, size, padded);
}

aclError aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
    return allocate_device(__func__, devPtr, size, policy, GRAIN);
}

aclError aclrtMallocAlign32(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
    return allocate_device(__func__, devPtr, size, policy, 0);
}

aclError aclrtMallocCached(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
    return allocate_device(__func__, devPtr, size, policy, GRAIN);
}

aclError aclrtMallocHost(void **hostPtr, size_t size) {
    hc_call call = hc_call_begin(__func__);
    return allocate(&call, HC_MEMORY_PINNED, hostPtr, size, size);
}

/* The attributes only label the memory, or ask for the one address that it has here anyway. */
aclError aclrtMallocHostWithCfg(void **ptr, uint64_t size, aclrtMallocConfig *cfg) {
    hc_call call = hc_call_begin(__func__);
    HC_EXPECT(&call, !cfg || cfg->attrs || cfg->numAttrs == 0, "cfg->attrs is NULL");
    return allocate(&call, HC_MEMORY_PINNED, ptr, size, size);
}

aclError aclrtFree(void *devPtr) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, devPtr);
    return HC_FINISH(&call, hc_heap_free(HC_MEMORY_DEVICE, devPtr));
}

aclError aclrtFreeHost(void *hostPtr) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, hostPtr);
    return HC_FINISH(&call, hc_heap_free(HC_MEMORY_PINNED, hostPtr));
}

static void register_host(hc_call *call, void *ptr, uint64_t size, bool mapped) {
    HC_NOT_NULL(call, ptr);
    hc_context *context = hc_arg_context(call);
    HC_EXPECT(call, size > 0, "the size is 0");
    HC_STEP(call, hc_host_register(ptr, size, context->device, mapped));
}

/* The report is of malloc's memory. Where pinned memory begins is not the program's choice. */
static hc_status check_page_boundary(const void *ptr) {
    hc_place place;
    bool is_ours = hc_place_open(ptr, 1, &place) == HC_OK && place.allocation;
    hc_place_close(&place);

    size_t offset = (uintptr_t)ptr % hc_page_size();
    return hc_rule_check(&hc_rule_register_alignment, is_ours || offset == 0,
                         "%p is %zu bytes into a page", ptr, offset);
}

aclError aclrtHostRegister(void *ptr, uint64_t size, aclrtHostRegisterType type, void **devPtr) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, devPtr);
    HC_EXPECT(&call, type == ACL_HOST_REGISTER_MAPPED, "%d is not a kind of registration", type);
    HC_STEP(&call, check_page_boundary(ptr));
    register_host(&call, ptr, size, true);
    return HC_FINISH_WITH(&call, devPtr, ptr);
}

aclError aclrtHostRegisterV2(void *ptr, uint64_t size, uint32_t flag) {
    hc_call call = hc_call_begin(__func__);
    HC_EXPECT(&call, !(flag & ~(ACL_HOST_REG_MAPPED | ACL_HOST_REG_PINNED)),
              "%#x is not a registration flag", flag);
    register_host(&call, ptr, size, flag & ACL_HOST_REG_MAPPED);
    return hc_call_end(&call);
}

aclError aclrtHostUnregister(void *ptr) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, ptr);
    return HC_FINISH(&call, hc_host_unregister(ptr));
}

static aclrtPtrAttributes attributes_of(const void *ptr) {
    aclrtPtrAttributes attributes = {.location.type = ACL_MEM_LOCATION_TYPE_UNREGISTERED};
    hc_place place;
    if (hc_place_open(ptr, 1, &place) == HC_OK && place.allocation) {
        bool on_device = hc_place_on_device(place);
        attributes.location.type =
            on_device ? ACL_MEM_LOCATION_TYPE_DEVICE : ACL_MEM_LOCATION_TYPE_HOST;
        attributes.location.id = on_device ? (uint32_t)place.allocation->device : 0;
        attributes.pageSize = (uint32_t)hc_page_size();
    }
    hc_place_close(&place);
    return attributes;
}

aclError aclrtPointerGetAttributes(const void *ptr, aclrtPtrAttributes *attributes) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, ptr);
    return HC_FINISH_WITH(&call, attributes, attributes_of(ptr));
}

aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *free, size_t *total) {
    hc_call call = hc_call_begin(__func__);
    hc_context *context = hc_arg_context(&call);
    HC_EXPECT(&call, free && total, "an output is NULL");
    HC_EXPECT(&call, (unsigned)attr <= ACL_HBM_MEM_P2P_HUGE1G, "%d is not a kind of memory", attr);
    if (hc_call_ok(&call)) {
        hc_usage usage = hc_budget_usage(context->device);
        *free = usage.total - usage.used;
        *total = usage.total;
    }
    return hc_call_end(&call);
}

aclError aclrtGetMemUsageInfo(uint32_t deviceId, aclrtMemUsageInfo *memUsageInfo, size_t inputNum,
                              size_t *outputNum) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    HC_EXPECT(&call, memUsageInfo && inputNum > 0, "there is no room for the result");
    if (hc_call_ok(&call)) {
        hc_usage usage = hc_budget_usage((int)deviceId);
        *memUsageInfo =
            (aclrtMemUsageInfo){.name = "APP", .curMemSize = usage.used, .memPeakSize = usage.peak};
    }
    return HC_FINISH_WITH(&call, outputNum, 1);
}
