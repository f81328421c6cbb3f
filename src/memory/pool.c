#include <sys/resource.h>

#include "base/handle.h"
#include "base/host.h"
#include "base/poison.h"
#include "base/settings.h"
#include "memory/budget.h"
#include "memory/pages.h"
#include "memory/pool_internal.h"

/* Trimmed blocks keep their addresses until their work is over, so a pool needs more addresses
 * than the device has memory. */
enum { ADDRESSES_PER_BYTE = 4 };
/* Under a limit on address space, a pool takes one part in so many. */
enum { PARTS_OF_ADDRESS_SPACE = 4 };
#define LEAST_ARENA ((size_t)1 << 30)

typedef struct block_hold {
    hc_object object;
    hc_pool_block *block;
} block_hold;

static void destroy_hold(void *self) {
    hc_pool_block *block = ((block_hold *)self)->block;
    hc_spin_lock(&block->pool->lock);
    assert(block->holds > 0);
    block->holds--;
    if (block->holds == 0 && block->state == HC_BLOCK_HELD) hc_blocks_give_back(block);
    hc_spin_unlock(&block->pool->lock);

    hc_release(block);
    hc_free(self);
}

static hc_status create_hold(hc_pool_block *block, void **result) {
    block_hold *hold = hc_object_create(sizeof *hold, destroy_hold);
    if (!hold) return HC_NO_MEMORY;
    hold->block = hc_retain(block);
    block->holds++;
    *result = hold;
    return HC_OK;
}

static bool is_in_use(const hc_pool_block *block) {
    return block && (block->state == HC_BLOCK_LEASED || block->state == HC_BLOCK_HELD);
}

static hc_status hold_at(hc_allocation *arena, size_t offset, void **hold) {
    hc_pool *pool = (hc_pool *)arena;
    hc_spin_lock(&pool->lock);
    hc_pool_block *block = hc_blocks_at(pool, offset);
    hc_status status = is_in_use(block) ? create_hold(block, hold) : HC_OK;
    hc_spin_unlock(&pool->lock);
    return status;
}

static hc_status check_within_block(hc_allocation *arena, size_t offset, size_t span) {
    hc_pool *pool = (hc_pool *)arena;
    hc_spin_lock(&pool->lock);
    hc_pool_block *block = hc_blocks_at(pool, offset);
    size_t room = is_in_use(block) ? block->offset + block->size - offset : 0;
    hc_spin_unlock(&pool->lock);

    HC_REQUIRE(room, HC_BAD_ARGUMENT, "%p is pool memory that has been released",
               (void *)(arena->address + offset));
    HC_REQUIRE(span <= room, HC_BAD_ARGUMENT,
               "%zu bytes at %p run %zu past the end of their pool block", span,
               (void *)(arena->address + offset), span - room);
    return HC_OK;
}

static void on_idle(hc_allocation *arena) {
    hc_pool *pool = (hc_pool *)arena;
    hc_spin_lock(&pool->lock);
    hc_blocks_settle(pool);
    hc_spin_unlock(&pool->lock);
}

static hc_status list_blocks(hc_allocation *arena, hc_regions *regions) {
    hc_pool *pool = (hc_pool *)arena;
    hc_status status = HC_OK;
    hc_spin_lock(&pool->lock);
    hc_pool_block *block = hc_blocks_at(pool, 0);
    while (block && status == HC_OK) {
        hc_place start = {.allocation = arena, .offset = block->offset};
        if (is_in_use(block))
            status = hc_regions_add(regions, start, block->requested, block->version);
        block = hc_blocks_at(pool, block->offset + block->size);
    }
    hc_spin_unlock(&pool->lock);
    return status;
}

static const hc_allocation_hooks arena_hooks = {
    .check = check_within_block,
    .idle = on_idle,
    .hold = hold_at,
    .list = list_blocks,
};

static void destroy_pool(void *self) {
    hc_pool *pool = self;
    hc_registry_remove(&pool->arena);
    if (pool->arena.data) {
        if (pool->touched_to)
            hc_unpoison(pool->arena.data + pool->touched_from,
                        pool->touched_to - pool->touched_from);
        hc_pages_unmap(pool->arena.data, pool->arena.size);
    }
    hc_free(pool);
}

hc_status hc_pool_create(int device, hc_pool **result) {
    hc_pool *pool = hc_object_create(sizeof *pool, destroy_pool);
    if (!pool) return HC_NO_MEMORY;
    hc_allocation *arena = &pool->arena;
    arena->kind = HC_MEMORY_POOL;
    arena->device = device;
    arena->hooks = &arena_hooks;

    size_t size = HC_MAX(hc_settings_get()->device_memory * ADDRESSES_PER_BYTE, LEAST_ARENA);
    size = HC_MIN(size, hc_host_limit(RLIMIT_AS) / PARTS_OF_ADDRESS_SPACE);
    for (; !arena->data && size >= HC_HUGE_PAGE; size /= 2) { /* less may be left */
        arena->size = hc_round_up(size, HC_HUGE_PAGE);
        arena->address = arena->data = hc_pages_map(arena->size, 0, true);
    }

    hc_status status = arena->data ? hc_registry_add(arena) : HC_DEVICE_FULL;
    if (status == HC_OK) status = hc_blocks_init(pool);
    if (status == HC_OK)
        *result = pool;
    else
        hc_release(pool);
    return status;
}

void hc_pool_close(hc_pool *pool) {
    hc_allocation *arena;
    hc_registry_retire(pool->arena.address, HC_MEMORY_POOL, &arena);
    hc_spin_lock(&pool->lock);
    hc_blocks_clear(pool);
    hc_spin_unlock(&pool->lock);
}

int hc_pool_device(const hc_pool *pool) {
    return pool->arena.device;
}

hcPoolStats hc_pool_stats(hc_pool *pool) {
    hc_spin_lock(&pool->lock);
    hcPoolStats stats = pool->stats;
    hc_spin_unlock(&pool->lock);
    return stats;
}

void hc_pool_trim(hc_pool *pool, size_t keep) {
    hc_spin_lock(&pool->lock);
    hc_blocks_trim(pool, keep);
    hc_spin_unlock(&pool->lock);
}

static hc_status lease_out(hc_pool *pool, size_t size, hc_timeline *stream, void *label,
                           hc_lease *lease) {
    hc_pool_block *block;
    HC_TRY(hc_blocks_take(pool, hc_round_up(size, HC_POOL_ALIGNMENT), stream, &block));
    block->uses.count = 1;
    block->uses.items[0] = (hc_use){.stream_id = stream->id, .count = 1};

    hc_status status = HC_OK;
    if (!block->handle) status = hc_handle_open(HC_HANDLE_BLOCK, hc_retain(block), &block->handle);
    if (status != HC_OK) {
        block->uses.items[0].released = hc_timeline_tick(stream);
        hc_blocks_give_back(block);
        return HC_NO_MEMORY;
    }

    block->use_count = 1;
    block->requested = size;
    block->version = ++pool->last_version;
    block->birth_id = stream->id;
    block->birth_label = label;
    HC_NOTIFY(allocation_changed, &pool->arena, HC_PART_LEASED, block->offset, size);
    *lease = (hc_lease){block, block->handle};
    return HC_OK;
}

hc_status hc_pool_alloc(hc_pool *pool, size_t size, hc_timeline *stream, void *label,
                        hc_lease *lease) {
    HC_REQUIRE(size <= pool->arena.size, HC_DEVICE_FULL, "%zu bytes is more than device %d has",
               size, pool->arena.device);
    hc_spin_lock(&pool->lock);
    hc_status status = lease_out(pool, size, stream, label, lease);
    hc_spin_unlock(&pool->lock);
    return status;
}

/* Takes the pool's lock, if the lease is still good. */
static hc_status lock_lease(hc_lease lease) {
    hc_spin_lock(&lease.block->pool->lock);
    if (lease.block->state == HC_BLOCK_LEASED && lease.block->handle == lease.handle) return HC_OK;
    hc_spin_unlock(&lease.block->pool->lock);
    return hc_fail(HC_DESTROYED, "block %p has been released", lease.handle);
}

static hc_status unlock_pool(hc_pool *pool, hc_status status) {
    hc_spin_unlock(&pool->lock);
    return status;
}

static hc_use *use_by(hc_pool_block *block, const hc_timeline *stream) {
    for (size_t i = 0; i < block->uses.count; i++)
        if (block->uses.items[i].stream_id == stream->id) return &block->uses.items[i];
    return NULL;
}

hc_status hc_lease_retain(hc_lease lease, hc_timeline *stream) {
    hc_pool_block *block = lease.block;
    HC_TRY(lock_lease(lease));

    hc_use *use = use_by(block, stream);
    hc_status status = HC_OK;
    if (use)
        use->count++;
    else
        status = HC_PUSH(&block->uses, (hc_use){.stream_id = stream->id, .count = 1});
    if (status == HC_OK) block->use_count++;
    return unlock_pool(block->pool, status);
}

hc_status hc_lease_release(hc_lease lease, hc_timeline *stream) {
    hc_pool_block *block = lease.block;
    HC_TRY(lock_lease(lease));
    hc_use *use = use_by(block, stream);
    if (!use || use->count == 0)
        return unlock_pool(block->pool,
                           hc_fail(HC_BAD_ARGUMENT, "stream %u has no use of block %p to release",
                                   stream->id, lease.handle));

    assert(use->count <= block->use_count);
    use->count--;
    block->use_count--;
    use->released = hc_timeline_tick(stream);

    if (block->use_count == 0) {
        block->handle = hc_handle_renew(block->handle);
        if (block->holds)
            block->state = HC_BLOCK_HELD;
        else
            hc_blocks_give_back(block);
    }
    return unlock_pool(block->pool, HC_OK);
}

void *hc_lease_address(hc_lease lease) {
    return lease.block->pool->arena.address + lease.block->offset;
}

hc_place hc_lease_place(hc_lease lease) {
    return (hc_place){.allocation = &lease.block->pool->arena, .offset = lease.block->offset};
}

hc_status hc_lease_describe(hc_lease lease, const hc_timeline *stream, hcBlockInfo *info) {
    hc_pool_block *block = lease.block;
    HC_TRY(lock_lease(lease));
    *info = (hcBlockInfo){.size = block->requested,
                          .version = block->version,
                          .birthStream = block->birth_label,
                          .useCount = block->use_count};
    if (stream) {
        hc_use *use = use_by(block, stream);
        info->useCount = use ? use->count : 0;
    }
    return unlock_pool(block->pool, HC_OK);
}

hc_status hc_lease_hold(hc_lease lease, void **hold) {
    HC_TRY(lock_lease(lease));
    return unlock_pool(lease.block->pool, create_hold(lease.block, hold));
}

static hc_status shrink(hc_pool_block *block, size_t size, hc_stamp_source *stamp_now) {
    HC_REQUIRE(size > 0 && size <= block->requested, HC_BAD_ARGUMENT,
               "a block of %zu bytes cannot shrink to %zu", block->requested, size);

    size_t kept = hc_round_up(size, HC_POOL_ALIGNMENT);
    if (kept < block->size && !block->holds) { /* a captured graph may use the tail */
        hc_pool_block *tail;
        HC_TRY(hc_blocks_split(block, kept, &tail));

        /* Streams that still use the block may have queued work on its tail, up to now. */
        HC_FOREACH (use, &tail->uses)
            if (use->count && !stamp_now(use->stream_id, &use->released))
                use->released = (hc_stamp){0};
        hc_blocks_give_back(tail);
    }
    block->requested = size;
    HC_NOTIFY(allocation_changed, &block->pool->arena, HC_PART_SHRUNK, block->offset, size);
    return HC_OK;
}

hc_status hc_lease_shrink(hc_lease lease, size_t size, hc_stamp_source *stamp_now) {
    HC_TRY(lock_lease(lease));
    return unlock_pool(lease.block->pool, shrink(lease.block, size, stamp_now));
}
