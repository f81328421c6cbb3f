#include "ascendc/spans.h"

#include "base/alloc.h"

static int by_end(const hc_used_span *a, const hc_used_span *b) {
    return (a->high > b->high) - (a->high < b->high);
}

RB_GENERATE_INTERNAL(hc_spans, hc_used_span, node, by_end, __attribute__((unused)) static)

hc_used_span *hc_spans_find(hc_spans *spans, uintptr_t low, uintptr_t high) {
    hc_used_span *found =
        low < high ? RB_NFIND(hc_spans, spans, &(hc_used_span){.high = low + 1}) : NULL;
    return found && found->low < high ? found : NULL;
}

static hc_status insert(hc_spans *spans, uintptr_t low, uintptr_t high, hc_call_use use) {
    hc_used_span *span = hc_alloc_uninitialized(sizeof *span);
    if (!span) return HC_NO_MEMORY;
    *span = (hc_used_span){.low = low, .high = high, .use = use};
    RB_INSERT(hc_spans, spans, span);
    return HC_OK;
}

static hc_status erase(hc_spans *spans, uintptr_t low, uintptr_t high) {
    for (hc_used_span *old; (old = hc_spans_find(spans, low, high));) {
        if (old->low < low) HC_TRY(insert(spans, old->low, low, old->use));
        if (old->high > high) {
            old->low = high;
        } else {
            RB_REMOVE(hc_spans, spans, old);
            hc_free(old);
        }
    }
    return HC_OK;
}

static bool are_alike(hc_call_use a, hc_call_use b) {
    return a.core == b.core && a.epoch == b.epoch && a.site == b.site && a.pipe == b.pipe &&
           a.is_atomic == b.is_atomic && a.is_input == b.is_input;
}

hc_status hc_spans_put(hc_spans *spans, uintptr_t low, uintptr_t high, hc_call_use use) {
    assert(low < high);
    HC_TRY(erase(spans, low, high));
    hc_used_span *before = hc_spans_find(spans, low - 1, low);
    if (!before || !are_alike(before->use, use)) return insert(spans, low, high, use);
    before->high = high;
    return HC_OK;
}

void hc_spans_clear(hc_spans *spans) {
    hc_status status = erase(spans, 0, UINTPTR_MAX);
    assert(status == HC_OK); /* nothing is split */
    (void)status;
}
