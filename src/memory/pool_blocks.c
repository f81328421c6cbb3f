#include <string.h>

#include "base/handle.h"
#include "base/poison.h"
#include "memory/budget.h"
#include "memory/pages.h"
#include "memory/pool_internal.h"

/* With more free blocks than this, one that fits is taken without looking for a better run. If none
 * fits, only the runs from a sample of blocks are tried, until the device is full. */
enum { THOROUGH_SEARCH_LIMIT = 64, SAMPLE_SIZE = 16 };

/* Blocks that overlap are equal, so a search for one byte finds the block around it. */
static int by_address(const hc_pool_block *a, const hc_pool_block *b) {
    if (a->offset + a->size <= b->offset) return -1;
    if (b->offset + b->size <= a->offset) return 1;
    return 0;
}

/* Blocks of one size are in the order of each stream's releases. */
static int by_size(const hc_pool_block *a, const hc_pool_block *b) {
    if (a->size != b->size) return a->size < b->size ? -1 : 1;
    if (a->freed.slot != b->freed.slot) return a->freed.slot < b->freed.slot ? -1 : 1;
    if (a->freed.count != b->freed.count) return a->freed.count < b->freed.count ? -1 : 1;
    if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
    return 0;
}

RB_GENERATE_INTERNAL(hc_blocks_by_address, hc_pool_block, address_node, by_address,
                     __attribute__((unused)) static)
RB_GENERATE_INTERNAL(hc_blocks_by_size, hc_pool_block, size_node, by_size,
                     __attribute__((unused)) static)

static hc_pool_block *after(hc_pool_block *block) {
    return RB_NEXT(hc_blocks_by_address, NULL, block);
}

static hc_pool_block *before(hc_pool_block *block) {
    return RB_PREV(hc_blocks_by_address, NULL, block);
}

static char *start_of(const hc_pool_block *block) {
    return block->pool->arena.data + block->offset;
}

static bool is_cached(const hc_pool_block *block) {
    return block && block->state == HC_BLOCK_CACHED;
}

static bool is_vacant(const hc_pool_block *block) {
    return block && block->state == HC_BLOCK_VACANT;
}

static void set_unsettled(hc_pool_block *block, bool unsettled) {
    if (block->unsettled) block->pool->unsettled_count--;
    block->unsettled = unsettled;
    if (block->unsettled) block->pool->unsettled_count++;
}

/* A free block is in the tree for its state, by size. So it leaves while either changes. */
static void leave_size_tree(hc_pool_block *block) {
    hc_pool *pool = block->pool;
    if (is_cached(block)) {
        RB_REMOVE(hc_blocks_by_size, &pool->cached, block);
        pool->free_count--;
    } else if (is_vacant(block)) {
        RB_REMOVE(hc_blocks_by_size, &pool->vacant, block);
        pool->free_count--;
    }
}

static void enter_size_tree(hc_pool_block *block) {
    hc_pool *pool = block->pool;
    block->freed = block->uses.count ? block->uses.items[0].released : (hc_stamp){0};
    if (is_cached(block)) {
        RB_INSERT(hc_blocks_by_size, &pool->cached, block);
        pool->free_count++;
    } else if (is_vacant(block)) {
        RB_INSERT(hc_blocks_by_size, &pool->vacant, block);
        pool->free_count++;
    }
}

static void set_state(hc_pool_block *block, hc_block_state state) {
    leave_size_tree(block);
    block->state = state;
    enter_size_tree(block);
}

static void resize(hc_pool_block *block, size_t size) {
    leave_size_tree(block);
    block->size = size;
    enter_size_tree(block);
}

static void destroy_block(void *self) {
    hc_pool_block *block = self;
    hc_release(block->pool);
    hc_free(block->uses.items);
    hc_free(block);
}

static hc_pool_block *create_block(hc_pool *pool, size_t offset, size_t size, size_t uses) {
    hc_pool_block *block = hc_object_create(sizeof *block, destroy_block);
    if (!block) return NULL;
    block->pool = hc_retain(pool);
    block->offset = offset;
    block->size = size;
    if (HC_RESERVE(&block->uses, HC_MAX(uses, 1)) == HC_OK) return block;
    hc_release(block);
    return NULL;
}

static void close_handle(hc_pool_block *block) {
    if (block->handle) hc_handle_close(HC_HANDLE_BLOCK, block->handle);
    block->handle = NULL;
}

static void remove_block(hc_pool_block *block) {
    set_state(block, HC_BLOCK_GONE);
    set_unsettled(block, false);
    RB_REMOVE(hc_blocks_by_address, &block->pool->blocks, block);
    close_handle(block);
    hc_release(block);
}

static void absorb_next(hc_pool_block *block) {
    hc_pool_block *next = after(block);
    assert(next->offset == block->offset + block->size);
    size_t size = block->size + next->size;
    remove_block(next);
    resize(block, size);
}

hc_status hc_blocks_init(hc_pool *pool) {
    hc_pool_block *whole = create_block(pool, 0, pool->arena.size, 0);
    if (!whole) return HC_NO_MEMORY;
    RB_INSERT(hc_blocks_by_address, &pool->blocks, whole);
    set_state(whole, HC_BLOCK_VACANT);
    pool->touched_from = whole->size;
    return HC_OK;
}

void hc_blocks_clear(hc_pool *pool) {
    while (!RB_EMPTY(&pool->blocks)) remove_block(RB_ROOT(&pool->blocks));
    hc_budget_refund(pool->arena.device, pool->stats.reserved);
    pool->stats.reserved = pool->stats.inUse = 0;
}

hc_pool_block *hc_blocks_at(hc_pool *pool, size_t offset) {
    return RB_FIND(hc_blocks_by_address, &pool->blocks,
                   &((hc_pool_block){.offset = offset, .size = 1}));
}

hc_status hc_blocks_split(hc_pool_block *head, size_t size, hc_pool_block **result) {
    assert(size > 0 && size < head->size);
    hc_pool *pool = head->pool;
    hc_pool_block *tail =
        create_block(pool, head->offset + size, head->size - size, head->uses.count);
    if (!tail) return HC_NO_MEMORY;
    tail->uses.count = head->uses.count;
    memcpy(tail->uses.items, head->uses.items, head->uses.count * sizeof(hc_use));
    tail->birth_id = head->birth_id;

    resize(head, size);
    RB_INSERT(hc_blocks_by_address, &pool->blocks, tail);
    set_state(tail, head->state);
    set_unsettled(tail, head->unsettled);

    if (!is_vacant(head)) pool->stats.splits++;
    *result = tail;
    return HC_OK;
}

/* The ordering check. With no stream: whether the work before the stamp is known to be over. */
static bool is_past(hc_stamp released, hc_timeline *stream) {
    return (stream && hc_timeline_knows(stream, released)) || hc_stamp_witnessed(released);
}

static bool is_safe_for(const hc_pool_block *block, hc_timeline *stream) {
    for (size_t i = 0; i < block->uses.count; i++)
        if (!is_past(block->uses.items[i].released, stream)) return false;
    return true;
}

static bool may_take(const hc_pool_block *block, hc_timeline *stream) {
    return (is_cached(block) || is_vacant(block)) && is_safe_for(block, stream);
}

/* Free neighbours that one stream may take together. They are not merged any earlier, because
 * a stream that may take one of them might not be able to take the merged block. */
typedef struct run {
    hc_pool_block *first;
    size_t skip;   /* bytes of the first block that stay free */
    size_t growth; /* bytes that would have to be charged */
    size_t cached; /* bytes on offer: the fewer, the better the fit */
} run;

/* A pool starts in the middle of its addresses, so that free space at either end can be extended.
 * Growing only upwards strands whatever is freed below a live block. */
static size_t skip_for(hc_pool_block *first, size_t size, hc_timeline *stream) {
    bool is_bottom_of_arena = first->offset == 0 && is_vacant(first);
    if (!is_bottom_of_arena) return 0;
    bool is_whole_arena = !after(first);
    if (is_whole_arena) return size <= first->size / 2 ? first->size / 2 : 0;

    /* Grow downwards by as much as the cached blocks above are short of. */
    size_t missing = size;
    for (hc_pool_block *b = after(first); is_cached(b) && may_take(b, stream); b = after(b)) {
        if (b->size >= missing) return 0; /* no growth is needed, so this run loses anyway */
        missing -= b->size;
    }
    return first->size - HC_MIN(missing, first->size);
}

static bool is_better(const run *candidate, const run *best) {
    if (!best->first) return true;
    if (candidate->growth != best->growth) return candidate->growth < best->growth;
    return candidate->cached < best->cached;
}

typedef enum effort { THOROUGH, QUICK } effort;

/* A quick search starts anywhere, and looks no further than it needs. */
static void consider_run(hc_pool_block *first, size_t size, hc_timeline *stream, effort how,
                         run *best) {
    hc_pool_block *previous = before(first);
    bool is_within_a_run = is_cached(previous) && may_take(previous, stream);
    if (is_within_a_run && how == THOROUGH) return;

    run candidate = {.first = first, .skip = skip_for(first, size, stream)};
    size_t needed = size;
    for (hc_pool_block *b = first; may_take(b, stream); b = after(b)) {
        if (needed == 0 && (is_vacant(b) || how == QUICK)) break;
        size_t available = b == first ? b->size - candidate.skip : b->size;
        size_t taken = HC_MIN(needed, available);
        if (is_vacant(b))
            candidate.growth += taken;
        else
            candidate.cached += b->size;
        needed -= taken;
    }

    if (needed == 0 && is_better(&candidate, best)) *best = candidate;
}

/* Packs towards the middle, so that what is left over stays at an end, where it can be extended. */
static run pack_inward(hc_pool *pool, run chosen, size_t size) {
    if (!chosen.first || chosen.growth || !is_vacant(before(chosen.first))) return chosen;
    size_t end = chosen.first->offset + chosen.cached;
    if (is_vacant(hc_blocks_at(pool, end))) return chosen;

    hc_pool_block *first = hc_blocks_at(pool, end - size);
    return (run){.first = first, .skip = end - size - first->offset};
}

/* The largest free blocks, which include the unused ends, and a few more in turn. */
static run search_sample(hc_pool *pool, size_t size, hc_timeline *stream) {
    run best = {0};
    struct hc_blocks_by_size *trees[] = {&pool->cached, &pool->vacant};
    for (size_t tree = 0; tree < HC_COUNT(trees); tree++) {
        hc_pool_block *b = RB_MAX(hc_blocks_by_size, trees[tree]);
        for (int i = 0; b && i < SAMPLE_SIZE; i++, b = RB_PREV(hc_blocks_by_size, NULL, b))
            consider_run(b, size, stream, QUICK, &best);
    }

    hc_pool_block *b = hc_blocks_at(pool, pool->sampled_to);
    for (int i = 0; b && i < SAMPLE_SIZE; i++, b = after(b))
        consider_run(b, size, stream, QUICK, &best);
    pool->sampled_to = b ? b->offset : 0;
    return best;
}

/* The first cached block of at least that size and slot. */
static hc_pool_block *find_cached(hc_pool *pool, size_t size, uint32_t slot) {
    hc_pool_block key; /* large, and only these are compared */
    key.size = size;
    key.freed = (hc_stamp){.slot = slot};
    key.offset = 0;
    return RB_NFIND(hc_blocks_by_size, &pool->cached, &key);
}

/* A stream that is not ordered after one release is not ordered after the later ones either. */
static hc_pool_block *smallest_fit(hc_pool *pool, size_t size, hc_timeline *stream) {
    hc_pool_block *b = find_cached(pool, size, 0);
    while (b && !is_safe_for(b, stream))
        b = is_past(b->freed, stream) ? RB_NEXT(hc_blocks_by_size, NULL, b)
                                      : find_cached(pool, b->size, b->freed.slot + 1);
    return b;
}

/* Keeping to low addresses leaves the free space together. */
static hc_pool_block *lowest_alike(hc_pool_block *first, hc_timeline *stream) {
    hc_pool_block *lowest = first;
    for (hc_pool_block *b = first; b && b->size == first->size;
         b = RB_NEXT(hc_blocks_by_size, NULL, b))
        if (b->offset < lowest->offset && is_safe_for(b, stream)) lowest = b;
    return lowest;
}

static run choose(hc_pool *pool, size_t size, hc_timeline *stream, effort how) {
    hc_pool_block *b = smallest_fit(pool, size, stream);
    if (how == QUICK) return b ? (run){.first = b} : search_sample(pool, size, stream);
    if (b && b->size == size) return (run){.first = lowest_alike(b, stream)};

    run best = {0};
    RB_FOREACH (b, hc_blocks_by_size, &pool->cached) consider_run(b, size, stream, how, &best);
    RB_FOREACH (b, hc_blocks_by_size, &pool->vacant) consider_run(b, size, stream, how, &best);
    return pack_inward(pool, best, size);
}

static hc_status choose_and_charge(hc_pool *pool, size_t size, hc_timeline *stream, effort how,
                                   run *chosen) {
    *chosen = choose(pool, size, stream, how);
    HC_REQUIRE(chosen->first, HC_DEVICE_FULL, "the pool has no room for %zu bytes on device %d",
               size, pool->arena.device);
    return chosen->growth ? hc_budget_charge(pool->arena.device, chosen->growth) : HC_OK;
}

/* Who may take a free block, now or later. */
typedef enum audience { EVERY_STREAM, THIS_STREAM, SOME_STREAMS } audience;

/* A stream's releases since it last published its clock will all be merged into others'
 * together. */
static audience audience_of(const hc_pool_block *block, const hc_timeline *stream) {
    if (!is_cached(block)) return SOME_STREAMS;

    audience widest = EVERY_STREAM;
    for (size_t i = 0; i < block->uses.count; i++) {
        hc_stamp released = block->uses.items[i].released;
        if (hc_stamp_witnessed(released)) continue;
        if (released.slot != stream->slot || released.count <= stream->published)
            return SOME_STREAMS;
        widest = THIS_STREAM;
    }
    return widest;
}

/* Old cuts attract requests of their size into the middle of free space. So what remains of a
 * run is merged, as far as that loses no stream anything. */
static void merge_equivalent(hc_pool_block *block, hc_timeline *stream) {
    audience own = audience_of(block, stream);
    if (own == SOME_STREAMS) return;

    while (audience_of(after(block), stream) == own) {
        set_unsettled(block, block->unsettled || after(block)->unsettled);
        absorb_next(block);
        block->pool->stats.merges++;
        if (own == THIS_STREAM) {
            block->uses.count = 1;
            block->uses.items[0] =
                (hc_use){.stream_id = stream->id, .released = hc_timeline_tick(stream)};
        }
    }
}

static void count_reuse(hcPoolStats *stats, run chosen, const hc_timeline *stream) {
    if (chosen.growth)
        stats->fresh++;
    else if (chosen.first->birth_id == stream->id)
        stats->reusedByBirth++;
    else if (is_safe_for(chosen.first, NULL))
        stats->reusedAfterSync++;
    else
        stats->borrowed++;
}

/* Splits blocks so that the run begins and ends with whole ones. */
static hc_status cut_out(run *chosen, size_t size) {
    if (chosen->skip) HC_TRY(hc_blocks_split(chosen->first, chosen->skip, &chosen->first));

    hc_pool_block *last = chosen->first, *rest;
    size_t end = last->offset + size;
    while (last->offset + last->size < end) last = after(last);
    if (last->offset + last->size == end) return HC_OK;
    return hc_blocks_split(last, end - last->offset, &rest);
}

hc_status hc_blocks_take(hc_pool *pool, size_t size, hc_timeline *stream, hc_pool_block **result) {
    run chosen;
    effort how = pool->free_count > THOROUGH_SEARCH_LIMIT ? QUICK : THOROUGH;
    if (choose_and_charge(pool, size, stream, how, &chosen) != HC_OK) {
        hc_blocks_trim(pool, 0);
        HC_TRY(choose_and_charge(pool, size, stream, THOROUGH, &chosen));
    }

    bool is_exact_fit = chosen.first->size == size;
    if (cut_out(&chosen, size) != HC_OK) {
        hc_budget_refund(pool->arena.device, chosen.growth);
        return HC_NO_MEMORY;
    }

    hc_pool_block *block = chosen.first;
    hcPoolStats *stats = &pool->stats;
    count_reuse(stats, chosen, stream);
    set_state(block, HC_BLOCK_LEASED);
    set_unsettled(block, false);
    while (block->size < size) {
        absorb_next(block);
        stats->merges++;
    }
    assert(block->size == size);
    if (!is_exact_fit) merge_equivalent(after(block), stream);

    hc_unpoison(start_of(block), size);
    pool->touched_from = HC_MIN(pool->touched_from, block->offset);
    pool->touched_to = HC_MAX(pool->touched_to, block->offset + size);

    stats->reserved += chosen.growth;
    stats->inUse += size;
    stats->peakReserved = HC_MAX(stats->peakReserved, stats->reserved);
    stats->peakInUse = HC_MAX(stats->peakInUse, stats->inUse);
    *result = block;
    return HC_OK;
}

/* Poisons a free block, and discards a vacant one's pages, once no task can be using them. */
static void settle(hc_pool_block *block) {
    bool is_idle = block->pool->arena.open_places == 0 || is_safe_for(block, NULL);
    set_unsettled(block, !is_idle);
    if (!is_idle) return;

    if (is_vacant(block)) hc_pages_discard(start_of(block), block->size);
    hc_poison(start_of(block), block->size);
}

void hc_blocks_give_back(hc_pool_block *block) {
    assert(block->state == HC_BLOCK_LEASED || block->state == HC_BLOCK_HELD);
    block->pool->stats.inUse -= block->size;
    set_state(block, HC_BLOCK_CACHED);
    if (__asan_poison_memory_region) settle(block);
}

void hc_blocks_settle(hc_pool *pool) {
    hc_pool_block *b;
    if (pool->unsettled_count == 0) return;
    RB_FOREACH (b, hc_blocks_by_size, &pool->cached)
        if (b->unsettled) settle(b);
    RB_FOREACH (b, hc_blocks_by_size, &pool->vacant)
        if (b->unsettled) settle(b);
}

static bool is_as_new(const hc_pool_block *block) {
    return is_vacant(block) && !block->unsettled && is_safe_for(block, NULL);
}

void hc_blocks_trim(hc_pool *pool, size_t keep) {
    while (pool->stats.reserved - pool->stats.inUse > keep) {
        hc_pool_block *largest = RB_MAX(hc_blocks_by_size, &pool->cached);
        pool->stats.reserved -= largest->size;
        hc_budget_refund(pool->arena.device, largest->size);
        set_state(largest, HC_BLOCK_VACANT);
        close_handle(largest);
        settle(largest);

        /* Blocks that anyone may take lose nothing by merging. */
        if (!is_as_new(largest)) continue;
        if (is_as_new(after(largest))) absorb_next(largest);
        if (is_as_new(before(largest))) absorb_next(before(largest));
    }
}
