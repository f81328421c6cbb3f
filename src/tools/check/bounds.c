#include <string.h>

#include "tools/check/caller.h"
#include "tools/check/check.h"
#include "tools/check/shadow.h"

static _Thread_local struct refusal {
    const char *address; /* NULL if the call has had none */
    size_t span;
    bool starts_in_use;
} refusal;

void hc_shadow_set_part(hc_shadow *s, size_t offset, size_t size) {
    hc_interval *part = hc_intervals_put(&s->parts, offset, offset + size, sizeof(hc_actor));
    if (part) *(hc_actor *)part->payload = hc_caller();
}

static void report_overrun(hc_shadow *s, size_t offset, size_t span) {
    const hc_interval *part = hc_intervals_find(&s->parts, offset, offset + 1);
    hc_actor caller = hc_caller();
    json_t *finding = hc_finding_begin("out-of-bounds", caller, s->made_by);
    const char *whole = s->kind == HC_MEMORY_POOL ? "pool block" : "marked region";
    const char *advice = "Check the size, the offset and the strides.";

    hc_finding_add(finding, caller, "%zu bytes at %p are named", span,
                   (void *)(s->address + offset));
    if (part) hc_finding_add(finding, *(const hc_actor *)part->payload, "the %s was made", whole);
    hc_finding_add_allocation(finding, s);

    size_t start = part ? part->low : 0, size = part ? part->high - part->low : s->size;
    if (offset - start < size && span <= size - (offset - start))
        hc_finding_end(finding, advice, "%s names memory that is in no %s",
                       hc_actor_name(caller).text,
                       s->kind == HC_MEMORY_VIRTUAL ? "mapping" : whole);
    else
        hc_finding_end(finding, advice, "%s names %zu bytes at offset %zu of %s %s of %zu bytes",
                       hc_actor_name(caller).text, span, offset - start, part ? "a" : "an",
                       part ? whole : "allocation", size);
}

static bool is_within_bounds(hc_shadow *s, size_t offset, size_t span) {
    const hc_interval *part = hc_intervals_find(&s->parts, offset, offset + 1);
    if (part) return span <= part->high - offset;
    /* A heap may be cleared as a whole before it is cut up. */
    const hc_interval *heap = hc_intervals_find(&s->heaps, offset, offset + 1);
    bool is_cut_up = heap ? hc_intervals_find(&s->parts, heap->low, heap->high) != NULL
                          : s->kind == HC_MEMORY_POOL;
    return !is_cut_up && offset <= s->size && span <= s->size - offset;
}

/* Some calls fill memory, or let others fill it, without a task. */
static void note_silent_writes(hc_shadow *s, size_t offset, size_t span) {
    const char *call = hc_site_call(hc_caller().site);
    hc_shape shape = hc_shape_dense(offset, span);
    if (strncmp(call, "aclmdlLoad", strlen("aclmdlLoad")) == 0) hc_written_add(s, &shape);
    s->is_shared |= strcmp(call, "aclrtIpcMemGetExportKey") == 0;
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

    bool only_asks = strcmp(hc_site_call(hc_caller().site), "aclrtPointerGetAttributes") == 0;
    if (!only_asks && !is_within_bounds(s, offset, span)) report_overrun(s, offset, span);
    note_silent_writes(s, offset, span);
}

void hc_bounds_span_named(const void *address, size_t span, bool starts_in_use,
                          hc_status *outcome) {
    hc_check_lock();
    hc_shadow *s = hc_shadow_at(address);
    if (s) check_span(s, address, span, starts_in_use, outcome);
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

void hc_check_mark(bool is_heap, const void *address, size_t size) {
    size_t offset;
    hc_shadow *s = lock_live_shadow(address, &offset);
    if (s && size > s->size - offset)
        report_overrun(s, offset, size);
    else if (s && is_heap)
        hc_intervals_put(&s->heaps, offset, offset + size, 0);
    else if (s)
        hc_shadow_set_part(s, offset, size);
    hc_check_unlock();
}

void hc_check_unmark(bool is_heap, const void *address) {
    size_t offset;
    hc_shadow *s = lock_live_shadow(address, &offset);
    const hc_interval *heap =
        s && is_heap ? hc_intervals_find(&s->heaps, offset, offset + 1) : NULL;
    if (heap) hc_intervals_remove(&s->parts, heap->low, heap->high);
    if (s) hc_intervals_remove(is_heap ? &s->heaps : &s->parts, offset, offset + 1);
    hc_check_unlock();
}
