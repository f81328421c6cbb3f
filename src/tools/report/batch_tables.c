/* The tables about batches, forward passes and the KV cache. */
#include <stdlib.h>

#include "tools/report/spans.h"

#define CACHE_COLUMNS                                                                              \
    "total_blocks,used_blocks,free_blocks,blocks_allocated,blocks_freed,kvcache_usage_rate"

typedef struct batch_size {
    size_t all, prefill;
} batch_size;

/* Where one process has got to. */
typedef struct process_state {
    batch_size last_executed;
    int64_t pass_count;
    const hc_cache_report *cache; /* its latest, or NULL */
    size_t next_report;           /* in `reports`, which then lie process by process */
} process_state;

/* One pass over the spans, for one table. */
typedef struct filler {
    const hc_spans *s;
    hc_table *table;
    hc_writer text;
    hc_cache_reports reports;
    process_state *processes;
    bool *is_decoding; /* by id. What a span leaves out comes from the spans before it. */
    int64_t *batch_of; /* by id: the number of the batch that it was last scheduled in, or 0 */
    int64_t count;     /* of the rows so far, or of the batches */
    int64_t *bubbles;  /* for each forward pass, or NO_BUBBLE */
    int64_t origin;
} filler;

#define NO_BUBBLE INT64_MIN

/* Frees what the filler has. */
static hc_status fill(filler *f, hc_status status, hc_span_visitor *visit) {
    size_t ids = f->s->attributes.ids.entries.count;
    f->text = HC_WRITER_IN_MEMORY;
    f->is_decoding = hc_alloc_array(ids + 1, sizeof *f->is_decoding);
    f->batch_of = hc_alloc_array(ids + 1, sizeof *f->batch_of);
    if (!f->is_decoding || !f->batch_of || !f->processes) status = HC_NO_MEMORY;
    if (status == HC_OK) status = hc_spans_visit(f->s, visit, f);

    hc_free(f->is_decoding);
    hc_free(f->batch_of);
    hc_free(f->processes);
    hc_free(f->reports.items);
    hc_free(f->bubbles);
    HC_TRY(hc_writer_end(&f->text));
    return status;
}

static filler filler_for(const hc_spans *s, hc_table *table) {
    return (filler){.s = s,
                    .table = table,
                    .processes = hc_alloc_array(s->processes.count + 1, sizeof(process_state))};
}

/* ---- Cells ---- */

static const hc_server_process *process_of(const filler *f, const hc_server_span *span) {
    return &f->s->processes.items[hc_source_of(f->s, span)->process];
}

static void cell_name(const filler *f, hc_name text) {
    hc_cell_text(f->table, hc_tracks_text(f->s->tracks, text));
}

static void cell_text_fact(const filler *f, const hc_server_span *span, hc_fact_kind kind) {
    const hc_fact *fact = hc_find_fact(&f->s->attributes, span->attributes, kind);
    hc_cell_text(f->table, fact ? hc_tracks_text(f->s->tracks, fact->name) : NULL);
}

static void cells_of_time(const filler *f, const hc_server_span *span) {
    hc_cell_date(f->table, span->start);
    hc_cell_date(f->table, span->end);
    hc_cell_milliseconds(f->table, span->end - span->start);
}

static void cell_batch_type(const filler *f, batch_size size) {
    const char *type = size.prefill ? "Prefill, Decode" : "Decode";
    if (size.prefill == size.all) type = "Prefill";
    hc_cell_text(f->table, size.all ? type : NULL);
}

/* The report may be NULL. */
static void cells_of_cache(const filler *f, const hc_cache_report *r) {
    enum { COLUMNS = 6 };
    if (!r) {
        for (int i = 0; i < COLUMNS; i++) hc_cell_empty(f->table);
        return;
    }
    double rate = r->total.value != 0 ? nearbyint(r->used.value / r->total.value * 1e6) / 1e6 : NAN;
    hc_figure figures[COLUMNS] = {r->total, r->used, r->free, r->allocated, r->freed, {rate}};
    for (int i = 0; i < COLUMNS; i++) hc_cell_figure(f->table, figures[i]);
}

/* For each batch and forward pass, in order. A pass that names no request is of the last batch that
 * its process executed. */
static batch_size measure_batch(const filler *f, const hc_server_span *span,
                                const hc_members *members) {
    const hc_span_source *source = hc_source_of(f->s, span);
    batch_size size = {.all = members->count};
    HC_FOREACH (member, members)
        if (!isnan(member->iteration)) f->is_decoding[member->id] = member->iteration != 0;
    HC_FOREACH (member, members)
        if (!f->is_decoding[member->id]) size.prefill++;

    batch_size *last_executed = &f->processes[source->process].last_executed;
    if (source->role == HC_EXECUTES) *last_executed = size;
    return source->role == HC_FORWARD_PASS && size.all == 0 ? *last_executed : size;
}

static bool is_measured(const filler *f, const hc_server_span *span) {
    hc_span_role role = hc_source_of(f->s, span)->role;
    return hc_is_batch(role) || role == HC_FORWARD_PASS;
}

/* ---- batch ---- */

static void cell_members(filler *f, const hc_members *members) {
    hc_put_text(&f->text, "[");
    HC_FOREACH (member, members) {
        hc_put_text(&f->text, member == members->items ? "{\"rid\": " : ", {\"rid\": ");
        hc_put_json_string(&f->text, hc_request_id(f->s, member->id));
        hc_put_text(&f->text, ", \"iter\": ");
        if (isnan(member->iteration))
            hc_put_text(&f->text, "null");
        else
            hc_put_integer(&f->text, (int64_t)member->iteration);
        hc_put_text(&f->text, "}");
    }
    hc_put_text(&f->text, "]");
    hc_cell_text(f->table, hc_writer_take(&f->text));
}

static void cells_of_tokens(const filler *f, const hc_server_span *span,
                            const hc_members *members) {
    double none = f->s->attributes.by_text.items[span->attributes].counts_tokens ? 0 : NAN;
    double prefill = none, decode = none;
    HC_FOREACH (member, members) {
        if (f->is_decoding[member->id])
            decode += member->scheduled_tokens;
        else
            prefill += member->scheduled_tokens;
    }
    hc_cell_figure(f->table, (hc_figure){prefill, true});
    hc_cell_figure(f->table, (hc_figure){decode, true});
    hc_cell_figure(f->table, (hc_figure){prefill + decode, true});
}

/* The process's last report before the batch's end, or NULL. */
static const hc_cache_report *cache_by_end(const filler *f, const hc_server_span *span) {
    uint32_t process = hc_source_of(f->s, span)->process;
    process_state *state = &f->processes[process];
    for (; state->next_report < f->reports.count; state->next_report++) {
        const hc_cache_report *next = &f->reports.items[state->next_report];
        if (hc_source_of(f->s, next->span)->process != process || next->span->start > span->end)
            break;
        state->cache = next;
    }
    return state->cache;
}

static hc_status add_batch_row(void *context, const hc_server_span *span,
                               const hc_members *members) {
    filler *f = context;
    if (!is_measured(f, span)) return HC_OK;
    batch_size size = measure_batch(f, span, members);
    if (!hc_is_batch(hc_source_of(f->s, span)->role)) return HC_OK;

    cell_name(f, span->name);
    cell_members(f, members);
    cells_of_time(f, span);
    cell_batch_type(f, size);
    cell_name(f, process_of(f, span)->name);
    hc_cell_integer(f->table, (int64_t)size.all);
    hc_cell_integer(f->table, (int64_t)size.prefill);
    hc_cell_integer(f->table, (int64_t)(size.all - size.prefill));
    cells_of_cache(f, cache_by_end(f, span));
    cells_of_tokens(f, span, members);

    cell_text_fact(f, span, HC_RANK);
    hc_cell_milliseconds(f->table, span->start);
    hc_cell_milliseconds(f->table, span->end);
    hc_cell_figure(f->table, hc_figure_of(hc_find_fact(&f->s->attributes, span->attributes,
                                                       HC_ACCEPTED_RATIO)));
    cell_text_fact(f, span, HC_ACCEPTED_BY_POSITION);
    hc_row_end(f->table);
    return HC_OK;
}

static int by_process(const void *first, const void *second, void *context) {
    const hc_server_span *a = ((const hc_cache_report *)first)->span;
    const hc_server_span *b = ((const hc_cache_report *)second)->span;
    int order = HC_ORDER_OF(hc_source_of(context, a)->process, hc_source_of(context, b)->process);
    return order ? order : HC_ORDER_OF(a, b);
}

static hc_status deal_reports(filler *f) {
    if (!f->processes) return HC_NO_MEMORY;
    HC_TRY(hc_spans_list_cache_reports(f->s, &f->reports));
    if (f->reports.count == 0) return HC_OK;

    qsort_r(f->reports.items, f->reports.count, sizeof(hc_cache_report), by_process, (void *)f->s);
    for (size_t i = f->reports.count; i-- > 0;)
        f->processes[hc_source_of(f->s, f->reports.items[i].span)->process].next_report = i;
    return HC_OK;
}

static hc_status fill_batches(const hc_spans *s, hc_table *table) {
    filler f = filler_for(s, table);
    return fill(&f, deal_reports(&f), add_batch_row);
}

/* ---- forward ---- */

static hc_status add_forward_row(void *context, const hc_server_span *span,
                                 const hc_members *members) {
    filler *f = context;
    if (!is_measured(f, span)) return HC_OK;
    batch_size size = measure_batch(f, span, members);
    const hc_span_source *source = hc_source_of(f->s, span);
    if (source->role != HC_FORWARD_PASS) return HC_OK;

    if (f->count == 0) f->origin = span->start;
    int64_t bubble = f->bubbles[f->count++];
    cell_name(f, span->name);
    hc_cell_milliseconds(f->table, span->start - f->origin);
    cells_of_time(f, span);
    if (bubble == NO_BUBBLE)
        hc_cell_empty(f->table);
    else
        hc_cell_milliseconds(f->table, bubble);

    hc_cell_integer(f->table, (int64_t)size.all);
    cell_batch_type(f, size);
    hc_cell_integer(f->table, ++f->processes[source->process].pass_count);
    cell_text_fact(f, span, HC_RANK);
    cell_name(f, process_of(f, span)->name);
    hc_cell_text(f->table, process_of(f, span)->hostname);
    hc_row_end(f->table);
    return HC_OK;
}

/* A bubble is the time until the process's next pass. */
static hc_status find_bubbles(filler *f) {
    const hc_spans *s = f->s;
    size_t count = 0;
    HC_FOREACH (span, &s->spans)
        if (hc_source_of(s, span)->role == HC_FORWARD_PASS) count++;

    f->bubbles = hc_alloc_array(count + 1, sizeof *f->bubbles);
    const hc_server_span **next_pass =
        hc_alloc_array(s->processes.count + 1, sizeof(hc_server_span *));
    hc_status status = f->bubbles && next_pass ? HC_OK : HC_NO_MEMORY;
    for (size_t i = s->spans.count; status == HC_OK && i-- > 0;) {
        const hc_server_span *span = &s->spans.items[i];
        if (hc_source_of(s, span)->role != HC_FORWARD_PASS) continue;
        const hc_server_span **next = &next_pass[hc_source_of(s, span)->process];
        f->bubbles[--count] = *next ? (*next)->start - span->end : NO_BUBBLE;
        *next = span;
    }
    hc_free(next_pass);
    return status;
}

static hc_status fill_forward_passes(const hc_spans *s, hc_table *table) {
    filler f = filler_for(s, table);
    return fill(&f, find_bubbles(&f), add_forward_row);
}

/* ---- kvcache ---- */

static hc_status add_cache_row(void *context, const hc_server_span *span,
                               const hc_members *members) {
    filler *f = context;
    if (!hc_source_of(f->s, span)->reports_cache) return HC_OK;
    const hc_cache_report *report = &f->reports.items[f->count++];
    assert(report->span == span);

    hc_put_member_ids(&f->text, f->s, members);
    hc_cell_text(f->table, hc_writer_take(&f->text));
    cell_name(f, span->name);
    hc_cell_date(f->table, span->start);
    cells_of_cache(f, report);
    hc_cell_figure(f->table, report->free);
    hc_row_end(f->table);
    return HC_OK;
}

static hc_status fill_cache(const hc_spans *s, hc_table *table) {
    filler f = filler_for(s, table);
    return fill(&f, hc_spans_list_cache_reports(s, &f.reports), add_cache_row);
}

/* ---- batch_exec and batch_req ---- */

/* An execution belongs to the batch in which its first request was last scheduled. */
static hc_status add_execution_row(void *context, const hc_server_span *span,
                                   const hc_members *members) {
    filler *f = context;
    hc_span_role role = hc_source_of(f->s, span)->role;
    if (role == HC_SCHEDULES) {
        f->count++;
        HC_FOREACH (member, members) f->batch_of[member->id] = f->count;
    }
    if (!hc_is_batch(role) || members->count == 0) return HC_OK;

    int64_t batch = f->batch_of[members->items[0].id];
    hc_cell_figure(f->table, batch ? (hc_figure){(double)batch, true} : HC_NO_FIGURE);
    cell_name(f, span->name);
    hc_cell_integer(f->table, process_of(f, span)->pid);
    hc_cell_milliseconds(f->table, span->start);
    hc_cell_milliseconds(f->table, span->end);
    hc_row_end(f->table);
    return HC_OK;
}

static hc_status add_member_rows(void *context, const hc_server_span *span,
                                 const hc_members *members) {
    filler *f = context;
    if (hc_source_of(f->s, span)->role != HC_SCHEDULES) return HC_OK;
    f->count++;
    HC_FOREACH (member, members) {
        hc_cell_integer(f->table, f->count);
        hc_cell_text(f->table, hc_request_id(f->s, member->id));
        hc_cell_figure(f->table, (hc_figure){member->iteration, true});
        hc_row_end(f->table);
    }
    return HC_OK;
}

static hc_status fill_executions(const hc_spans *s, hc_table *table) {
    filler f = filler_for(s, table);
    return fill(&f, HC_OK, add_execution_row);
}

static hc_status fill_members(const hc_spans *s, hc_table *table) {
    filler f = filler_for(s, table);
    return fill(&f, HC_OK, add_member_rows);
}

const hc_span_table hc_batch_tables[] = {
    {"batch",
     "name,res_list,start_datetime,end_datetime,during_time(ms),batch_type,prof_id,batch_size,"
     "prefill_batch_size,decode_batch_size," CACHE_COLUMNS ",prefill_scheduled_tokens,"
     "decode_scheduled_tokens,total_scheduled_tokens,dp_rank,start_time(ms),end_time(ms),"
     "accepted_ratio,accepted_ratio_per_pos",
     fill_batches},
    {"forward",
     "name,relative_start_time(ms),start_datetime,end_datetime,during_time(ms),bubble_time(ms),"
     "batch_size,batch_type,forward_iter,dp_rank,prof_id,hostname",
     fill_forward_passes},
    {"kvcache", "rid,name,start_time," CACHE_COLUMNS ",device_kvcache_left", fill_cache},
    {"batch_exec", "batch_id,name,pid,start,end", fill_executions},
    {"batch_req", "batch_id,req_id,iter", fill_members},
    {0},
};
