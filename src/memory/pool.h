/* The multi-stream pool behind hostcann/pool.h. Streams appear here only as their timelines.
 *
 * Any thread may call these. Each takes the pool's spinlock, and none waits for queued work. A
 * lease holds no reference. One that has ended fails with HC_DESTROYED. */
#pragma once

#include "base/clock.h"
#include "hostcann/pool.h"
#include "memory/registry.h"

typedef struct hc_pool hc_pool;
typedef struct hc_pool_block hc_pool_block;

/* One hand-out of a block. It is refused once the block has moved on to a later version. */
typedef struct hc_lease {
    hc_pool_block *block;
    void *handle;
} hc_lease;

/* Gives a reference. Close the pool before releasing that, since its blocks refer to it. */
hc_status hc_pool_create(int device, hc_pool **pool);
/* Ends all leases. The memory goes with the last reference. */
void hc_pool_close(hc_pool *pool);
int hc_pool_device(const hc_pool *pool);
hcPoolStats hc_pool_stats(hc_pool *pool);
/* Gives free blocks back to the device, until at most `keep` bytes of them are left. */
void hc_pool_trim(hc_pool *pool, size_t keep);

/* `label` comes back as the birth stream in hc_lease_describe. The stream has one use of the block.
 * Fails with HC_DEVICE_FULL if even a trim leaves no room. */
hc_status hc_pool_alloc(hc_pool *pool, size_t size, hc_timeline *stream, void *label,
                        hc_lease *lease);

/* Each counts one of the stream's uses. The lease ends with the last use of any stream. */
hc_status hc_lease_retain(hc_lease lease, hc_timeline *stream);
hc_status hc_lease_release(hc_lease lease, hc_timeline *stream);
void *hc_lease_address(hc_lease lease);
/* The block's start, to be copied with hc_place_copy. */
hc_place hc_lease_place(hc_lease lease);
/* `info` counts the uses of `stream`, or all uses if that is NULL. */
hc_status hc_lease_describe(hc_lease lease, const hc_timeline *stream, hcBlockInfo *info);
/* An object that keeps the block from reuse while it lives, whatever its counts. The caller
 * releases it. */
hc_status hc_lease_hold(hc_lease lease, void **hold);

/* Stamps a new step on the timeline with this id. False if there is no such timeline any more.
 * It is called with the pool's lock held. */
typedef bool hc_stamp_source(uint32_t timeline_id, hc_stamp *stamp);
hc_status hc_lease_shrink(hc_lease lease, size_t size, hc_stamp_source *stamp_now);
