/* A best-fit allocator, run once over the steps. */
#include "ops/memory_plan.h"

#include <assert.h>
#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

#include "base/alloc.h"

#define LARGEST_WORK_AREA ((size_t)1 << 48)

/* A buffer that is live, and the free space below it. */
typedef struct block {
    size_t start, end, gap;
    struct block *dies_with; /* the next whose last step is the same */
    TAILQ_ENTRY(block) neighbours;
    RB_ENTRY(block) link; /* while it has a gap */
} block;

static int by_gap(const block *a, const block *b) {
    if (a->gap != b->gap) return a->gap < b->gap ? -1 : 1;
    return a->start < b->start ? -1 : a->start > b->start;
}

RB_HEAD(gaps, block);
RB_GENERATE_INTERNAL(gaps, block, link, by_gap, __attribute__((unused)) static)

typedef struct area {
    TAILQ_HEAD(blocks, block) live; /* by offset */
    struct gaps gaps;
    block **dying; /* by step */
    size_t step;
} area;

static void set_gap(area *a, block *b, size_t gap) {
    if (b->gap) RB_REMOVE(gaps, &a->gaps, b);
    b->gap = gap;
    if (gap) RB_INSERT(gaps, &a->gaps, b);
}

static void retire_before(area *a, size_t step) {
    for (; a->step < step; a->step++) {
        for (block *b = a->dying[a->step]; b; b = b->dies_with) {
            block *above = TAILQ_NEXT(b, neighbours);
            if (above) set_gap(a, above, above->start - b->start + b->gap);
            set_gap(a, b, 0);
            TAILQ_REMOVE(&a->live, b, neighbours);
        }
    }
}

static size_t place(area *a, block *b, size_t size, size_t last_step) {
    block *above = RB_NFIND(gaps, &a->gaps, &(block){.gap = size});
    const block *top = TAILQ_LAST(&a->live, blocks);
    b->start = above ? above->start - above->gap : top ? top->end : 0;
    b->end = b->start + size;
    if (above) {
        set_gap(a, above, above->gap - size);
        TAILQ_INSERT_BEFORE(above, b, neighbours);
    } else {
        TAILQ_INSERT_TAIL(&a->live, b, neighbours);
    }
    b->dies_with = a->dying[last_step];
    a->dying[last_step] = b;
    return b->start;
}

static hc_status place_all(area *a, block *blocks, hc_lifetime *buffers, size_t count,
                           size_t *area_size) {
    for (size_t i = 0; i < count; i++) {
        hc_lifetime *buffer = &buffers[i];
        assert(buffer->first_step >= a->step && buffer->first_step <= buffer->last_step);
        buffer->offset = 0;
        if (!buffer->size) continue;

        retire_before(a, buffer->first_step);
        size_t size = hc_round_up(buffer->size, HC_BUFFER_ALIGNMENT);
        buffer->offset = place(a, &blocks[i], size, buffer->last_step);
        HC_REQUIRE(buffer->offset < LARGEST_WORK_AREA, HC_INVALID,
                   "it needs more memory than any device has");
        *area_size = HC_MAX(*area_size, blocks[i].end);
    }
    return HC_OK;
}

hc_status hc_plan_memory(hc_lifetime *buffers, size_t count, size_t *area_size) {
    *area_size = 0;
    if (count == 0) return HC_OK;
    size_t step_count = 0;
    for (size_t i = 0; i < count; i++) step_count = HC_MAX(step_count, buffers[i].last_step + 1);

    area a = {.live = TAILQ_HEAD_INITIALIZER(a.live),
              .dying = hc_alloc_array(step_count, sizeof(block *))};
    block *blocks = hc_alloc_array(count, sizeof *blocks);
    hc_status status = HC_NO_MEMORY;
    if (a.dying && blocks) status = place_all(&a, blocks, buffers, count, area_size);
    hc_free(blocks);
    hc_free(a.dying);
    return status;
}
