/* A device memory pool for work on several streams. It reuses a block as soon as stream order
 * makes that safe, and never makes the host wait. Link with -lhostcann. All calls are
 * thread-safe. */
#ifndef HOSTCANN_POOL_H
#define HOSTCANN_POOL_H

#include "../acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hcPoolOpaque *hcPool;
typedef struct hcBlockOpaque *hcBlock;

typedef struct hcBlockInfo {
    size_t size;             /* as requested, or as last shrunk */
    uint64_t version;        /* rises each time the block is handed out */
    aclrtStream birthStream; /* the stream named in hcPoolAlloc */
    size_t useCount;         /* over all streams */
} hcBlockInfo;

/* Byte counts include rounding to 512. */
typedef struct hcPoolStats {
    size_t inUse, peakInUse;
    size_t reserved, peakReserved; /* charged to the device: in use plus cached */
    /* Each allocation counts as one of these four. */
    uint64_t fresh;           /* the pool had to grow */
    uint64_t reusedByBirth;   /* went back to the stream it was last allocated on */
    uint64_t borrowed;        /* went to another stream, ordered after its releases */
    uint64_t reusedAfterSync; /* went to another stream, after the host saw its work finish */
    uint64_t splits, merges;
} hcPoolStats;

/* The pool belongs to the current device. */
aclError hcPoolCreate(hcPool *pool);
/* Ends every block handle. Queued work and captured graphs keep their memory. */
aclError hcPoolDestroy(hcPool pool);
/* The block starts with one use, on `stream`. Gives 207001 if the device is full. */
aclError hcPoolAlloc(hcPool pool, size_t size, aclrtStream stream, hcBlock *block);
/* Returns cached memory to the device until at most `keep` bytes of it remain. */
aclError hcPoolTrim(hcPool pool, size_t keep);
aclError hcPoolGetStats(hcPool pool, hcPoolStats *stats);

/* Counts a use on a stream. It adds no ordering: the stream still needs its event wait. */
aclError hcBlockRetain(hcBlock block, aclrtStream stream);
/* Call after queueing the stream's last task on the block. The last release ends the handle. */
aclError hcBlockRelease(hcBlock block, aclrtStream stream);
/* Gives the tail back, as if every stream that uses the block had released it now. */
aclError hcBlockShrink(hcBlock block, size_t size);
/* NULL for a handle that has ended. */
void *hcBlockAddress(hcBlock block);
aclError hcBlockGetInfo(hcBlock block, hcBlockInfo *info);
aclError hcBlockGetCount(hcBlock block, aclrtStream stream, size_t *count);

#ifdef __cplusplus
}
#endif

#endif
