/* A server's timeline: spans by thread, an arrow for each step of a request, counters and charts.
 */
#include <inttypes.h>
#include <stdio.h>

#include "tools/report/spans.h"

typedef struct layout {
    const hc_spans *s;
    hc_tracks *tracks;
    hc_writer text;
    hc_name arrow_kind, batch_sizes;
    uint32_t first_slice;
    /* Each of these is a span's index plus 1, or 0. */
    uint32_t *last_of;     /* by id */
    uint32_t *last_target; /* by span: of its arrows */
} layout;

static void put_scope(layout *l, hc_fact_list facts, const hc_members *members) {
    bool has_any = false;
    HC_FOREACH (fact, &facts) {
        if (fact->kind != HC_SCOPE) continue;
        hc_put_text(&l->text, has_any ? ", " : " (");
        has_any = true;
        if (fact->name != HC_NO_NAME) {
            hc_put_text(&l->text, hc_tracks_text(l->tracks, fact->name));
        } else {
            hc_put_text(&l->text, "request ");
            hc_put_member_ids(&l->text, l->s, members);
        }
    }
    if (has_any) hc_put_text(&l->text, ")");
}

/* A key that ends in + adds to its counter. */
static hc_status add_metrics(layout *l, const hc_server_span *span, const hc_members *members) {
    hc_name group = l->s->processes.items[hc_source_of(l->s, span)->process].group;
    hc_fact_list facts = hc_facts_in(&l->s->attributes, span->attributes);
    HC_FOREACH (fact, &facts) {
        if (fact->kind != HC_METRIC) continue;
        const char *key = hc_tracks_text(l->tracks, fact->name);
        size_t last = strlen(key) - 1;
        hc_put(&l->text, key, last);
        put_scope(l, facts, members);

        hc_name counter;
        HC_TRY(hc_tracks_counter(l->tracks, group, hc_writer_take(&l->text), &counter));
        double before = key[last] == '+' ? l->tracks->counters.items[counter].latest : 0;
        HC_TRY(hc_tracks_add_sample(l->tracks, counter, span->start, before + fact->value));
    }
    return HC_OK;
}

/* Requests that move together share an arrow. */
static hc_status add_arrows(const layout *l, uint32_t index, const hc_members *members) {
    uint32_t own = index + 1;
    HC_FOREACH (member, members) {
        uint32_t source = l->last_of[member->id];
        l->last_of[member->id] = own;
        if (source == 0 || source == own || l->last_target[source - 1] == own) continue;

        l->last_target[source - 1] = own;
        hc_arrow arrow = {l->arrow_kind, l->first_slice + source - 1, l->first_slice + index};
        HC_TRY(HC_PUSH(&l->tracks->arrows, arrow));
    }
    return HC_OK;
}

static hc_status add_span(void *context, const hc_server_span *span, const hc_members *members) {
    layout *l = context;
    const hc_span_source *source = hc_source_of(l->s, span);
    hc_slice slice = {span->start, span->end, span->name, span->attributes, source->track};
    HC_TRY(hc_tracks_add_slice(l->tracks, slice));
    if (source->role == HC_SCHEDULES)
        HC_TRY(
            hc_tracks_add_sample(l->tracks, l->batch_sizes, span->start, (double)members->count));

    HC_TRY(add_metrics(l, span, members));
    return add_arrows(l, (uint32_t)(span - l->s->spans.items), members);
}

/* ---- Charts ---- */

static hc_status add_line(hc_tracks *tracks, const char *chart, const char *label, hc_name *line) {
    HC_TRY(hc_tracks_counter(tracks, HC_NO_NAME, label, line));
    return hc_tracks_chart(tracks, *line, chart, label);
}

/* `lines` has the used and the free blocks of each process. */
static hc_status chart_cache(const layout *l, const hc_cache_reports *reports,
                             hc_name (*lines)[2]) {
    static const char *const kinds[] = {"Used", "Free"};
    for (size_t p = 0; p < l->s->processes.count; p++) {
        for (size_t k = 0; k < HC_COUNT(kinds); k++) {
            char label[64];
            snprintf(label, sizeof label, "%s, in process %" PRId64, kinds[k],
                     l->s->processes.items[p].pid);
            HC_TRY(add_line(l->tracks, HC_CACHE_CHART, label, &lines[p][k]));
        }
    }

    HC_FOREACH (report, reports) {
        const hc_name *own = lines[hc_source_of(l->s, report->span)->process];
        double blocks[] = {report->used.value, report->free.value};
        for (size_t k = 0; k < HC_COUNT(kinds); k++)
            if (!isnan(blocks[k]))
                HC_TRY(hc_tracks_add_sample(l->tracks, own[k], report->span->start, blocks[k]));
    }
    return HC_OK;
}

static hc_status add_charts(const layout *l) {
    hc_name waiting;
    HC_TRY(add_line(l->tracks, HC_LOAD_CHART, "Requests waiting", &waiting));
    HC_FOREACH (load, &l->s->loads)
        HC_TRY(hc_tracks_add_sample(l->tracks, waiting, load->time, (double)load->waiting));

    hc_cache_reports reports = {0};
    hc_name(*lines)[2] = hc_alloc_array(l->s->processes.count + 1, sizeof *lines);
    hc_status status = lines ? hc_spans_list_cache_reports(l->s, &reports) : HC_NO_MEMORY;
    if (status == HC_OK) status = chart_cache(l, &reports, lines);
    hc_free(reports.items);
    hc_free(lines);
    return status;
}

static hc_status lay_out(layout *l) {
    if (!l->last_of || !l->last_target) return HC_NO_MEMORY;
    HC_TRY(hc_names_add_text(&l->tracks->texts, "Request", &l->arrow_kind));
    HC_TRY(add_line(l->tracks, HC_LOAD_CHART, "Batch size", &l->batch_sizes));
    HC_TRY(hc_spans_visit(l->s, add_span, l));
    return add_charts(l);
}

hc_status hc_spans_lay_out(hc_spans *s) {
    layout l = {.s = s,
                .tracks = s->tracks,
                .text = HC_WRITER_IN_MEMORY,
                .first_slice = (uint32_t)s->tracks->slices.count,
                .last_of = hc_alloc_array(s->attributes.ids.entries.count + 1, sizeof(uint32_t)),
                .last_target = hc_alloc_array(s->spans.count + 1, sizeof(uint32_t))};
    hc_status status = lay_out(&l);
    hc_free(l.last_of);
    hc_free(l.last_target);
    HC_TRY(hc_writer_end(&l.text));
    return status;
}
