#include "ops/eager/overlap.h"

#include <stdlib.h>

typedef struct range {
    uintptr_t space; /* 0 for real memory, and otherwise the descriptor that is waiting for some */
    uintptr_t low, high;
    size_t binding;
} range;

static int compare_ranges(const void *first, const void *second) {
    const range *a = first, *b = second;
    if (a->space != b->space) return a->space < b->space ? -1 : 1;
    return (a->low > b->low) - (a->low < b->low);
}

static size_t list_ranges(const hc_eager_program *p, range *ranges) {
    size_t count = 0;
    for (size_t i = 0; i < p->bindings.count; i++) {
        const hc_binding *binding = &p->bindings.items[i];
        if (!hc_present(&binding->view) || (!binding->is_output && !binding->reads_end)) continue;

        size_t span;
        uintptr_t low = hc_binding_lowest_address(binding, &span);
        uintptr_t space = binding->storage ? 0 : (uintptr_t)binding->descriptor;
        if (span)
            ranges[count++] = (range){.space = space, .low = low, .high = low + span, .binding = i};
    }
    return count;
}

/* Of the cluster that begins at `first`. */
static const range *cluster_end(const range *first, const range *end) {
    uintptr_t high = first->high;
    const range *next = first + 1;
    for (; next < end && next->space == first->space && next->low < high; next++)
        high = HC_MAX(high, next->high);
    return next;
}

hc_overlap *hc_overlaps_find(const hc_eager_program *p, hc_arena *arena) {
    hc_overlap *overlaps = hc_arena_alloc(arena, p->bindings.count, sizeof *overlaps);
    range *ranges = hc_arena_alloc(arena, p->bindings.count, sizeof *ranges);
    if (!overlaps || !ranges) return NULL;
    size_t count = list_ranges(p, ranges), clusters = 0;
    qsort(ranges, count, sizeof *ranges, compare_ranges);

    for (const range *first = ranges, *end; first < ranges + count; first = end) {
        end = cluster_end(first, ranges + count);
        hc_overlap found = {.cluster = ++clusters};
        for (const range *r = first; r < end; r++) {
            const hc_binding *binding = &p->bindings.items[r->binding];
            if (binding->is_output)
                found.has_output = true;
            else if (!found.latest_read || binding->reads_end > found.latest_read->reads_end)
                found.latest_read = binding;
        }
        for (const range *r = first; r < end; r++) overlaps[r->binding] = found;
    }
    return overlaps;
}

static uintptr_t address_of(const hc_eager_program *p, hc_operand operand) {
    size_t span;
    const hc_binding *binding = &p->bindings.items[operand.slot - HC_FIRST_BINDING];
    return hc_binding_lowest_address(binding, &span) + (uintptr_t)operand.offset;
}

static bool works_in_place(const hc_eager_program *p, const hc_write *write, int input) {
    const hc_kernel *k = write->kernel;
    const hc_tensor *read = &k->operands[input];
    return (k->op->works_in_place || k->overwrites == input) && read->dtype == write->view->dtype &&
           hc_same_layout(read, write->view) &&
           address_of(p, write->inputs[input]) == address_of(p, write->place);
}

const hc_binding *hc_overlap_spoiled_input(const hc_eager_program *p, const hc_overlap *overlaps,
                                           const hc_write *write) {
    const hc_overlap *overlap = &overlaps[write->place.slot - HC_FIRST_BINDING];
    if (!overlap->latest_read || overlap->latest_read->reads_end <= write->step) return NULL;
    if (overlap->latest_read->reads_end > write->step + 1) return overlap->latest_read;

    for (int i = 0; i < write->kernel->input_count; i++) {
        size_t slot = write->inputs[i].slot;
        if (slot < HC_FIRST_BINDING || !hc_kernel_uses(write->kernel, i)) continue;
        bool is_in_cluster = overlaps[slot - HC_FIRST_BINDING].cluster == overlap->cluster;
        if (is_in_cluster && !works_in_place(p, write, i))
            return &p->bindings.items[slot - HC_FIRST_BINDING];
    }
    return NULL;
}
