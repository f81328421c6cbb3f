#include <string.h>

#include "tools/check/backlog.h"
#include "tools/check/blocks.h"
#include "tools/check/caller.h"
#include "tools/check/task_queue.h"

#define BOUNDS_ADVICE "Check the size, the offset and the strides."

static _Thread_local struct refusal {
    const char *address; /* NULL if the call has had none */
    size_t span;
    bool starts_in_use;
} refusal;

static const char *name_of_parts(const hc_shadow *s) {
    if (s->holds_tensors) return hc_part_name(HC_TENSOR_BLOCK);
    if (s->kind == HC_MEMORY_VIRTUAL) return "mapping";
    return hc_part_name(s->kind == HC_MEMORY_POOL ? HC_POOL_BLOCK : HC_MARKED_REGION);
}

static void report_overrun(hc_shadow *s, size_t offset, size_t span) {
    const hc_block *block = hc_block_at(s, offset);
    hc_actor caller = hc_caller();
    json_t *finding =
        hc_finding_begin("out-of-bounds", caller, block ? block->made_by : s->made_by);
    hc_finding_add(finding, caller, "%zu bytes at %p are named", span,
                   (void *)(s->address + offset));
    hc_finding_add_memory(finding, s, block);

    size_t start = block ? block->low : 0, size = block ? block->size : s->size;
    if (offset - start < size && span <= size - (offset - start))
        hc_finding_end(finding, BOUNDS_ADVICE, "%s names memory that is in no %s",
                       hc_actor_name(caller).text, name_of_parts(s));
    else
        hc_finding_end(finding, BOUNDS_ADVICE,
                       "%s names %zu bytes at offset %zu of %s %s of %zu bytes",
                       hc_actor_name(caller).text, span, offset - start, block ? "a" : "an",
                       block ? hc_part_name(block->kind) : "allocation", size);
}

static void report_released(const hc_shadow *s, const hc_released_block *block) {
    hc_actor caller = hc_caller();
    const char *what = hc_part_name(block->kind);
    json_t *finding = hc_finding_begin("use-after-free", caller, block->released_by);
    hc_finding_add(finding, caller, "used");
    hc_finding_add(finding, block->released_by, "released");
    hc_finding_add(finding, block->made_by, "the %s of %zu bytes at %p was made", what, block->size,
                   (void *)(s->address + block->low));
    hc_finding_end(finding,
                   "Keep it until every call that uses it has been made. That holds for an "
                   "operator's workspace too.",
                   "%s uses a %s that has been released", hc_actor_name(caller).text, what);
}

/* A heap may be used as a whole while it is not cut up. */
static bool is_cut_up(hc_shadow *s, size_t offset) {
    const hc_interval *heap = hc_intervals_find(&s->heaps, offset, offset + 1);
    if (heap) return hc_intervals_find(&s->blocks, heap->low, heap->high) != NULL;
    return s->kind == HC_MEMORY_POOL || s->holds_tensors;
}

static void check_bounds(hc_shadow *s, size_t offset, size_t span) {
    const hc_block *block = hc_block_at(s, offset);
    if (block) {
        if (span > block->low + block->size - offset) report_overrun(s, offset, span);
        return;
    }

    const hc_interval *range = hc_intervals_find(&s->released, offset, offset + 1);
    const hc_released_block *released = range ? (const hc_released_block *)range->payload : NULL;
    if (released && span <= released->low + released->size - offset) {
        if (!released->is_captured) report_released(s, released);
    } else if (is_cut_up(s, offset) || offset > s->size || span > s->size - offset) {
        report_overrun(s, offset, span);
    }
}

static bool is_call(const char *prefix) {
    return strncmp(hc_site_call(hc_caller().site), prefix, strlen(prefix)) == 0;
}

/* Some calls fill memory, or let others fill it, without a task. */
static void note_silent_writes(hc_shadow *s, size_t offset, size_t span) {
    if (is_call("aclmdlLoad"))
        hc_written_add(&(hc_use){
            .shadow = s, .block = hc_block_at(s, offset), .shape = hc_shape_dense(offset, span)});
    s->is_shared |= is_call("aclrtIpcMemGetExportKey");
}

static void check_span(hc_shadow *s, const char *address, size_t span, bool starts_in_use,
                       hc_status *outcome) {
    size_t offset = (size_t)(address - s->address);
    if (*outcome == HC_OK && !starts_in_use) /* the registry would take it for pageable memory */
        *outcome =
            hc_fail(HC_BAD_ARGUMENT, "%p %s", (const void *)address,
                    offset < s->size ? "has been freed" : "is past the end of an allocation");
    if (*outcome != HC_OK) {
        refusal =
            (struct refusal){.address = address, .span = span, .starts_in_use = starts_in_use};
        return;
    }
    if (span == 0) return;

    bool only_asks = is_call("aclrtPointerGetAttributes");
    bool blocks_do_not_apply =
        s->holds_tensors && (hc_task_queue_lags_here() || is_call("aclrtIpc"));
    if (!only_asks && !blocks_do_not_apply) check_bounds(s, offset, span);
    note_silent_writes(s, offset, span);
}

static void check_pageable_span(const char *address, size_t span) {
    size_t size;
    const char *start = hc_check_preload->find_heap_block(address, &size);
    size_t offset = start ? (size_t)(address - start) : 0;
    if (!start || span <= size - offset) return;

    hc_actor caller = hc_caller();
    json_t *finding = hc_finding_begin("out-of-bounds", caller, (hc_actor){0});
    hc_finding_add(finding, caller, "%zu bytes at %p are named", span, (const void *)address);
    hc_finding_end(finding, "Check the size against the host buffer's.",
                   "%s names %zu bytes at offset %zu of a host buffer of %zu bytes",
                   hc_actor_name(caller).text, span, offset, size);
}

void hc_bounds_span_named(const void *address, size_t span, bool starts_in_use,
                          hc_status *outcome) {
    hc_check_lock();
    hc_shadow *s = hc_shadow_at(address);
    if (s)
        check_span(s, address, span, starts_in_use, outcome);
    else
        check_pageable_span(address, span);
    hc_check_unlock();
}

void hc_bounds_conclude_call(bool has_failed) {
    struct refusal refused = refusal;
    refusal.address = NULL;
    if (!refused.address || !has_failed) return;

    hc_check_lock();
    hc_shadow *s = hc_shadow_at(refused.address);
    size_t offset = s ? (size_t)(refused.address - s->address) : 0;
    if (s && (refused.starts_in_use || offset >= s->size))
        report_overrun(s, offset, refused.span);
    else if (s)
        hc_report_use_after_free(s, hc_caller(), hc_shadow_loss(s, offset, offset + 1));
    hc_check_unlock();
}

static hc_shadow *lock_live_shadow(const void *address, size_t *offset) {
    hc_check_lock();
    hc_shadow *s = hc_shadow_at(address);
    *offset = s ? (size_t)((const char *)address - s->address) : 0;
    return s && s->allocation && *offset < s->size ? s : NULL;
}

void hc_bounds_padded(const void *address, size_t size) {
    size_t offset;
    hc_shadow *s = lock_live_shadow(address, &offset);
    if (s) s->size = size;
    hc_check_unlock();
}

static bool is_put_off(hc_part_kind kind, const void *address, size_t size) {
    return kind == HC_TENSOR_BLOCK && hc_backlog_add_change(address, size, hc_caller());
}

void hc_check_mark(hc_part_kind kind, const void *address, size_t size) {
    size_t offset;
    hc_shadow *s = lock_live_shadow(address, &offset);
    if (s && size > s->size - offset)
        report_overrun(s, offset, size);
    else if (s && kind == HC_HEAP)
        hc_intervals_put(&s->heaps, offset, offset + size, 0);
    else if (s && size && !is_put_off(kind, address, size))
        hc_blocks_add(s, kind, offset, size, hc_caller());
    hc_check_unlock();
}

void hc_check_unmark(hc_part_kind kind, const void *address) {
    size_t offset;
    hc_shadow *s = lock_live_shadow(address, &offset);
    const hc_interval *heap = s ? hc_intervals_find(&s->heaps, offset, offset + 1) : NULL;
    if (s && kind != HC_HEAP) {
        if (!is_put_off(kind, address, 0)) hc_blocks_release(s, offset, hc_caller());
    } else if (heap) {
        hc_blocks_forget(s, heap->low, heap->high);
        hc_intervals_remove(&s->heaps, offset, offset + 1);
    }
    hc_check_unlock();
}
