#include "tools/check/blocks.h"

#include <stdio.h>
#include <stdlib.h>

#include "tools/check/caller.h"
#include "tools/check/task_queue.h"

/* Of the latest call that a task queue made when it was behind, and whose blocks are not known. */
static uint64_t last_lagging_call;

const char *hc_part_name(hc_part_kind kind) {
    static const char *const names[] = {[HC_HEAP] = "heap",
                                        [HC_MARKED_REGION] = "marked region",
                                        [HC_POOL_BLOCK] = "pool block",
                                        [HC_TENSOR_BLOCK] = "tensor's block"};
    return names[kind];
}

static void destroy_block(void *self) {
    hc_block *block = self;
    hc_contents_clear(&block->contents);
    hc_free(block);
}

hc_block *hc_block_at(hc_shadow *s, size_t offset) {
    const hc_interval *found = hc_intervals_find(&s->blocks, offset, offset + 1);
    return found ? found->payload[0] : NULL;
}

void hc_blocks_forget(hc_shadow *s, size_t low, size_t high) {
    for (const hc_interval *found; (found = hc_intervals_find(&s->blocks, low, high));) {
        hc_release(found->payload[0]);
        hc_intervals_remove(&s->blocks, found->low, found->high);
    }
    hc_intervals_cut(&s->released, low, high, sizeof(hc_released_block));
}

void hc_blocks_add(hc_shadow *s, hc_part_kind kind, size_t offset, size_t size, hc_actor by) {
    bool is_recycled = hc_intervals_find(&s->released, offset, offset + size) != NULL;
    hc_blocks_forget(s, offset, offset + size);
    s->holds_tensors |= kind == HC_TENSOR_BLOCK;

    hc_block *block = hc_check_alloc(sizeof *block);
    hc_interval *entry =
        block ? hc_intervals_put(&s->blocks, offset, offset + size, sizeof(void *)) : NULL;
    if (!entry) {
        hc_free(block);
        return;
    }

    *block = (hc_block){.kind = kind,
                        .shadow = s,
                        .low = offset,
                        .size = size,
                        .made_by = by,
                        .has_own_contents = is_recycled || kind == HC_TENSOR_BLOCK};
    hc_object_init(&block->object, destroy_block);
    entry->payload[0] = block;
}

void hc_blocks_release(hc_shadow *s, size_t offset, hc_actor by) {
    hc_block *block = hc_block_at(s, offset);
    if (!block) return;
    block->released_by = by;
    hc_released_block released = {.kind = block->kind,
                                  .low = block->low,
                                  .size = block->size,
                                  .made_by = block->made_by,
                                  .released_by = block->released_by,
                                  .is_captured = block->is_captured};
    size_t high = released.low + released.size;
    hc_blocks_forget(s, released.low, high);

    /* Outside a heap, the bytes are an ordinary part of their allocation again. */
    bool has_allocator = s->holds_tensors || hc_intervals_find(&s->heaps, offset, offset + 1);
    hc_interval *entry =
        has_allocator ? hc_intervals_put(&s->released, released.low, high, sizeof released) : NULL;
    if (entry) *(hc_released_block *)entry->payload = released;
}

bool hc_block_is_tracked(const hc_block *block) {
    return block->made_by.sequence > last_lagging_call;
}

/* ---- A task's blocks ---- */

static int compare_places(const hc_shadow *shadow, size_t offset, const hc_block *block) {
    if (shadow != block->shadow) return (uintptr_t)shadow < (uintptr_t)block->shadow ? -1 : 1;
    if (offset < block->low) return -1;
    return offset - block->low < block->size ? 0 : 1;
}

static int by_place(const void *left, const void *right) {
    const hc_block *a = *(hc_block *const *)left;
    return compare_places(a->shadow, a->low, *(hc_block *const *)right);
}

void hc_block_list_fill(hc_block_list *list, const hc_task *task) {
    if (hc_task_queue_lags_here()) {
        last_lagging_call = hc_caller().sequence;
        return;
    }

    for (size_t i = 0; i < task->access_count; i++) {
        hc_place place = task->accesses[i].place;
        hc_shadow *s = hc_shadow_of(place.allocation);
        hc_block *block = s && s->kind != HC_MEMORY_POOL ? hc_block_at(s, place.offset) : NULL;
        if (block && hc_check_had_memory(HC_PUSH(list, block))) hc_retain(block);
    }
    if (list->count > 1) qsort(list->items, list->count, sizeof(void *), by_place);
}

hc_block *hc_block_list_find(const hc_block_list *list, const hc_shadow *s, size_t offset) {
    if (list->count == 0) return NULL;
    const hc_block *key = &(hc_block){.shadow = s, .low = offset};
    hc_block **found = bsearch(&key, list->items, list->count, sizeof(void *), by_place);
    return found ? *found : NULL;
}

void hc_block_list_drop(hc_block_list *list) {
    HC_FOREACH (block, list) hc_release(*block);
    hc_free(list->items);
}

/* ---- In findings ---- */

void hc_finding_add_memory(json_t *finding, const hc_shadow *s, const hc_block *block) {
    if (block)
        hc_finding_add(finding, block->made_by, "the %s of %zu bytes at %p was made",
                       hc_part_name(block->kind), block->size, (void *)(s->address + block->low));
    if (!block || block->kind != HC_TENSOR_BLOCK) hc_finding_add_allocation(finding, s);
}

hc_text hc_byte_name(const hc_block *block, size_t offset) {
    hc_text name;
    if (block)
        snprintf(name.text, sizeof name.text, "byte %zu of a %s", offset - block->low,
                 hc_part_name(block->kind));
    else
        snprintf(name.text, sizeof name.text, "byte %zu", offset);
    return name;
}
