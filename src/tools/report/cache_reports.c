/* What a server has said of its KV cache. */
#include "tools/report/spans.h"

static hc_figure minus(hc_figure a, hc_figure b) {
    return (hc_figure){a.value - b.value, a.is_integer && b.is_integer};
}

static hc_figure at_least_zero(hc_figure figure) {
    return figure.value > 0 ? figure : (hc_figure){0, true};
}

/* Either of the used and the free blocks follows from the rest. */
static hc_cache_report read_blocks(const hc_spans *s, const hc_server_span *span) {
    const hc_attribute_store *store = &s->attributes;
    hc_cache_report r = {.span = span,
                         .total = hc_find_metric(store, span->attributes, "TotalBlocks="),
                         .used = hc_find_metric(store, span->attributes, "UsedBlocks="),
                         .free = hc_find_metric(store, span->attributes, "FreeBlocks="),
                         .allocated = HC_NO_FIGURE,
                         .freed = HC_NO_FIGURE};
    if (!hc_has_figure(r.free)) r.free = hc_find_metric(store, span->attributes, "deviceBlock=");
    if (!hc_has_figure(r.free)) r.free = minus(r.total, r.used);
    if (!hc_has_figure(r.used)) r.used = minus(r.total, r.free);
    return r;
}

/* `last_free` is by process. */
static hc_status list_reports(const hc_spans *s, hc_figure *last_free, hc_cache_reports *reports) {
    for (size_t i = 0; i < s->processes.count; i++) last_free[i] = HC_NO_FIGURE;
    HC_FOREACH (span, &s->spans) {
        const hc_span_source *source = hc_source_of(s, span);
        if (!source->reports_cache) continue;

        hc_cache_report r = read_blocks(s, span);
        if (hc_has_figure(r.free)) {
            hc_figure before = last_free[source->process];
            if (!hc_has_figure(before)) before = r.total.value > 0 ? r.total : r.free;
            r.allocated = at_least_zero(minus(before, r.free));
            r.freed = at_least_zero(minus(r.free, before));
            last_free[source->process] = r.free;
        }
        HC_TRY(HC_PUSH(reports, r));
    }
    return HC_OK;
}

hc_status hc_spans_list_cache_reports(const hc_spans *s, hc_cache_reports *reports) {
    hc_figure *last_free = hc_alloc_array(s->processes.count + 1, sizeof *last_free);
    hc_status status = last_free ? list_reports(s, last_free, reports) : HC_NO_MEMORY;
    hc_free(last_free);
    return status;
}
