/* A heap's or a region's handle is its address.
 *
 * torch_npu gives a total as each heap's size, and leaves most of a batch unset. Only the regions
 * of its tensors mean anything, and nothing else in its batches is read. */
#define MSTX_NO_IMPL
#include "api/call.h"
#include "api/mstx/domains.h"
#include "tools/check/check.h"

static bool is_checked(void) {
    return hc_is_checking && hc_process_usable();
}

static void *mark(const char *name, hc_part_kind kind, const mstxMemVirtualRangeDesc_t *range) {
    hc_call call = hc_call_begin(name);
    if (hc_call_ok(&call)) hc_check_mark(kind, range->ptr, range->size);
    return hc_call_end(&call) == ACL_SUCCESS ? (void *)range->ptr : NULL;
}

static void unmark(const char *name, hc_part_kind kind, const void *address) {
    hc_call call = hc_call_begin(name);
    if (hc_call_ok(&call)) hc_check_unmark(kind, address);
    hc_call_end(&call);
}

mstxMemHeapHandle_t mstxMemHeapRegister(mstxDomainHandle_t domain, const mstxMemHeapDesc_t *heap) {
    bool counts = is_checked() && !hc_is_framework_domain(domain) && heap && heap->typeSpecificDesc;
    return counts ? mark(__func__, HC_HEAP, heap->typeSpecificDesc) : NULL;
}

void mstxMemHeapUnregister(mstxDomainHandle_t domain, mstxMemHeapHandle_t heap) {
    if (is_checked() && !hc_is_framework_domain(domain)) unmark(__func__, HC_HEAP, heap);
}

void mstxMemRegionsRegister(mstxDomainHandle_t domain, const mstxMemRegionsRegisterBatch_t *batch) {
    const mstxMemVirtualRangeDesc_t *ranges = batch ? batch->regionDescArray : NULL;
    for (size_t i = 0; is_checked() && ranges && i < batch->regionCount; i++) {
        if ((char *)domain == &hc_tensor_domain)
            mark("a tensor's allocation", HC_TENSOR_BLOCK, &ranges[i]);
        if (hc_is_framework_domain(domain)) continue;

        void *handle = mark(__func__, HC_MARKED_REGION, &ranges[i]);
        if (batch->regionHandleArrayOut) batch->regionHandleArrayOut[i] = handle;
    }
}

void mstxMemRegionsUnregister(mstxDomainHandle_t domain,
                              const mstxMemRegionsUnregisterBatch_t *batch) {
    for (size_t i = 0; is_checked() && batch && batch->refArray && i < batch->refCount; i++) {
        const void *address = batch->refArray[i].pointer;
        if ((char *)domain == &hc_tensor_domain)
            unmark("a tensor's release", HC_TENSOR_BLOCK, address);
        if (!hc_is_framework_domain(domain)) unmark(__func__, HC_MARKED_REGION, address);
    }
}
