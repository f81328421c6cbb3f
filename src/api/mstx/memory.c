/* A heap's or a region's handle is its address. Domains make no difference to them. */
#define MSTX_NO_IMPL
#include "api/call.h"
#include "mstx/ms_tools_ext.h"
#include "tools/check/check.h"

static void *mark(const char *name, bool is_heap, const mstxMemVirtualRangeDesc_t *range) {
    hc_call call = hc_call_begin(name);
    if (hc_call_ok(&call)) hc_check_mark(is_heap, range->ptr, range->size);
    return hc_call_end(&call) == ACL_SUCCESS ? (void *)range->ptr : NULL;
}

mstxMemHeapHandle_t mstxMemHeapRegister(mstxDomainHandle_t domain, const mstxMemHeapDesc_t *heap) {
    (void)domain;
    bool counts = hc_is_checking && heap && heap->typeSpecificDesc;
    return counts ? mark(__func__, true, heap->typeSpecificDesc) : NULL;
}

void mstxMemHeapUnregister(mstxDomainHandle_t domain, mstxMemHeapHandle_t heap) {
    (void)domain;
    if (hc_is_checking) hc_check_unmark(true, heap);
}

void mstxMemRegionsRegister(mstxDomainHandle_t domain, const mstxMemRegionsRegisterBatch_t *batch) {
    (void)domain;
    const mstxMemVirtualRangeDesc_t *ranges = batch ? batch->regionDescArray : NULL;
    for (size_t i = 0; hc_is_checking && ranges && i < batch->regionCount; i++) {
        void *handle = mark(__func__, false, &ranges[i]);
        if (batch->regionHandleArrayOut) batch->regionHandleArrayOut[i] = handle;
    }
}

void mstxMemRegionsUnregister(mstxDomainHandle_t domain,
                              const mstxMemRegionsUnregisterBatch_t *batch) {
    (void)domain;
    for (size_t i = 0; hc_is_checking && batch && batch->refArray && i < batch->refCount; i++)
        hc_check_unmark(false, batch->refArray[i].pointer);
}
