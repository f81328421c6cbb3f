/* The static memory plan: a best-fit allocator, run once over the steps. */
#include <string.h>

#include "graph/exec/plan.h"

#define LARGEST_WORK_AREA ((size_t)1 << 48)

typedef HC_VECTOR(hc_buffer *) live_list; /* by offset */

static size_t end_of(const hc_buffer *buffer) {
    return buffer->offset + hc_round_up(buffer->size, HC_BUFFER_ALIGNMENT);
}

static void retire_before(live_list *live, size_t step) {
    size_t kept = 0;
    for (size_t i = 0; i < live->count; i++)
        if (live->items[i]->last_step >= step) live->items[kept++] = live->items[i];
    live->count = kept;
}

static hc_status place(live_list *live, hc_buffer *buffer) {
    size_t position = live->count, best_gap = SIZE_MAX, start = 0;
    for (size_t i = 0; i < live->count; start = end_of(live->items[i++])) {
        size_t gap = live->items[i]->offset - start;
        if (gap < buffer->size || gap >= best_gap) continue;
        best_gap = gap;
        position = i;
    }
    buffer->offset = position ? end_of(live->items[position - 1]) : 0;

    HC_TRY(HC_RESERVE(live, live->count + 1));
    memmove(live->items + position + 1, live->items + position,
            (live->count++ - position) * sizeof(hc_buffer *));
    live->items[position] = buffer;
    return HC_OK;
}

hc_status hc_plan_place_buffers(hc_plan *plan, bool shares) {
    live_list live = {0};
    hc_status status = HC_OK;
    for (size_t i = 0; i < plan->buffers.count && status == HC_OK;
         i++) { /* in order of first use */
        hc_buffer *buffer = &plan->buffers.items[i];
        if (buffer->slot != HC_SLOT_WORK) continue;
        if (shares) {
            retire_before(&live, buffer->first_step);
            status = place(&live, buffer);
        } else {
            buffer->offset = plan->work_size;
        }
        if (buffer->offset >= LARGEST_WORK_AREA)
            status = hc_fail(HC_INVALID, "the model needs more memory than any device has");
        plan->work_size = HC_MAX(plan->work_size, end_of(buffer));
    }
    hc_free(live.items);
    return status;
}
