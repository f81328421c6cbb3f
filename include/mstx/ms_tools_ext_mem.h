/* How an allocator tells `hostcann check` of the regions that it cuts from its heaps, so that
 * accesses are held to them. With no tool attached these do nothing. */
#ifndef HOSTCANN_MSTX_MS_TOOLS_EXT_MEM_H
#define HOSTCANN_MSTX_MS_TOOLS_EXT_MEM_H

#include <stddef.h>

#include "ms_tools_ext.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mstxMemHeap_st mstxMemHeap_t, *mstxMemHeapHandle_t;
typedef struct mstxMemRegion_st mstxMemRegion_t, *mstxMemRegionHandle_t;
typedef enum mstxMemType { MSTX_MEM_TYPE_VIRTUAL_ADDRESS } mstxMemType;
typedef enum mstxMemHeapUsageType { MSTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR } mstxMemHeapUsageType;
typedef enum mstxMemRegionRefType {
    MSTX_MEM_REGION_REF_TYPE_POINTER,
    MSTX_MEM_REGION_REF_TYPE_HANDLE
} mstxMemRegionRefType;

typedef struct mstxMemVirtualRangeDesc_t {
    uint32_t deviceId;
    const void *ptr;
    uint64_t size;
} mstxMemVirtualRangeDesc_t;

typedef struct mstxMemHeapDesc_t {
    mstxMemHeapUsageType usage;
    mstxMemType type;
    const void *typeSpecificDesc; /* one mstxMemVirtualRangeDesc_t */
} mstxMemHeapDesc_t;

typedef struct mstxMemRegionsRegisterBatch_t {
    mstxMemHeapHandle_t heap;
    mstxMemType regionType;
    size_t regionCount;
    const void *regionDescArray;                 /* of mstxMemVirtualRangeDesc_t */
    mstxMemRegionHandle_t *regionHandleArrayOut; /* may be NULL */
} mstxMemRegionsRegisterBatch_t;

typedef struct mstxMemRegionRef_t {
    mstxMemRegionRefType refType;
    __extension__ union { /* C99 has no unnamed members */
        const void *pointer;
        mstxMemRegionHandle_t handle;
    };
} mstxMemRegionRef_t;

typedef struct mstxMemRegionsUnregisterBatch_t {
    size_t refCount;
    const mstxMemRegionRef_t *refArray;
} mstxMemRegionsUnregisterBatch_t;

__attribute__((unused)) static struct mstxDomainRegistration_st *const globalDomain = NULL;

MSTX_FUNCTION(mstxMemHeapHandle_t, return, mstxMemHeapRegister,
              (mstxDomainHandle_t domain, const mstxMemHeapDesc_t *heap), (domain, heap))
MSTX_FUNCTION(void, , mstxMemHeapUnregister, (mstxDomainHandle_t domain, mstxMemHeapHandle_t heap),
              (domain, heap))
MSTX_FUNCTION(void, , mstxMemRegionsRegister,
              (mstxDomainHandle_t domain, const mstxMemRegionsRegisterBatch_t *batch),
              (domain, batch))
MSTX_FUNCTION(void, , mstxMemRegionsUnregister,
              (mstxDomainHandle_t domain, const mstxMemRegionsUnregisterBatch_t *batch),
              (domain, batch))

#ifdef __cplusplus
}
#endif
#endif
