/* A pool is one long range of addresses cut into blocks, so that any neighbours can merge.
 * pool_blocks.c chooses, cuts and joins blocks, and pool.c counts their uses. */
#pragma once

#include "base/alloc.h"
#include "memory/pool.h"

enum { HC_POOL_ALIGNMENT = 512 };

typedef enum hc_block_state {
    HC_BLOCK_LEASED,
    HC_BLOCK_HELD,   /* released, but a captured graph still needs it */
    HC_BLOCK_CACHED, /* free, and charged to the device */
    HC_BLOCK_VACANT, /* free and not charged: trimmed, or never used */
    HC_BLOCK_GONE,   /* merged into a neighbour, or the pool has closed */
} hc_block_state;

typedef struct hc_use {
    uint32_t stream_id;
    uint32_t count;
    hc_stamp released; /* the stream's last release */
} hc_use;

struct hc_pool_block {
    hc_object object;
    hc_pool *pool;
    size_t offset, size;
    hc_block_state state;
    bool unsettled;    /* awaits poisoning or discarding, which queued work still forbids */
    void *handle;      /* NULL until it is leased, and after a trim */
    size_t requested;  /* its size before rounding */
    size_t use_count;  /* of all streams together */
    size_t holds;      /* by captured graphs */
    uint64_t version;  /* new with each lease */
    uint32_t birth_id; /* the stream that it was last leased to */
    void *birth_label;
    HC_VECTOR(hc_use) uses; /* of a free block: what its next user must be ordered after */
    hc_stamp freed;         /* its first use's release, as it entered a tree by size */
    RB_ENTRY(hc_pool_block) address_node, size_node;
};

struct hc_pool {
    hc_allocation arena;
    hc_spinlock lock; /* covers the blocks too */
    RB_HEAD(hc_blocks_by_address, hc_pool_block) blocks;
    RB_HEAD(hc_blocks_by_size, hc_pool_block) cached, vacant;
    size_t free_count, unsettled_count;
    size_t sampled_to;               /* the offset at which the next sample of blocks begins */
    size_t touched_from, touched_to; /* the offsets ever leased */
    uint64_t last_version;
    hcPoolStats stats;
};

/* All of these need the pool's lock. The pool owns one reference to each block that is not gone. */
hc_status hc_blocks_init(hc_pool *pool);
void hc_blocks_clear(hc_pool *pool);
hc_pool_block *hc_blocks_at(hc_pool *pool, size_t offset);
/* Finds or makes a free block of exactly `size` that `stream` may use, and marks it leased. */
hc_status hc_blocks_take(hc_pool *pool, size_t size, hc_timeline *stream, hc_pool_block **block);
void hc_blocks_give_back(hc_pool_block *block);
/* The tail starts with the head's state and uses. */
hc_status hc_blocks_split(hc_pool_block *head, size_t size, hc_pool_block **tail);
void hc_blocks_trim(hc_pool *pool, size_t keep);
/* Poisons or discards the free blocks that had to wait for queued work. */
void hc_blocks_settle(hc_pool *pool);
