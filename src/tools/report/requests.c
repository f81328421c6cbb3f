/* Each request's life, from the spans that name it. */
#include <stdlib.h>

#include "tools/report/spans.h"

/* ---- Gathering ---- */

typedef struct gatherer {
    hc_spans *s;
    uint32_t *request_of; /* by id: its index plus 1, or 0 */
    bool replies_finish;  /* the trace has nothing else that would */
    bool queues_have_status;
} gatherer;

static hc_attributes attributes_of(const hc_spans *s, const hc_server_span *span) {
    return s->attributes.by_text.items[span->attributes];
}

static bool is_of_queue(hc_span_role role) {
    return role == HC_ENQUEUES || role == HC_DEQUEUES;
}

static hc_status add_interval(hc_spans *s, const hc_served_request *r, hc_request_phase phase,
                              int64_t start, int64_t end) {
    uint32_t request = (uint32_t)(r - s->requests.items);
    return HC_PUSH(&s->intervals, (hc_request_interval){start, end, request, phase});
}

static hc_status add_batch(hc_spans *s, hc_served_request *r, const hc_server_span *span,
                           const hc_members *members, double iteration) {
    if (!isnan(iteration)) r->is_decoding = iteration > 0;
    if (r->is_decoding) r->decode_count++;
    if (iteration == 0) r->first_token = HC_MAX(r->first_token, span->end);
    if (hc_source_of(s, span)->role == HC_SCHEDULES) {
        r->batch_count++;
        r->batch_members += members->count;
    }
    return add_interval(s, r, r->is_decoding ? HC_DECODE_PHASE : HC_PREFILL_PHASE, span->start,
                        span->end);
}

/* Only the time between an Enqueue and its Dequeue counts as queueing. */
static hc_status add_queue_event(hc_spans *s, hc_served_request *r, const hc_server_span *span) {
    if (hc_source_of(s, span)->role == HC_ENQUEUES) {
        if (!r->queued_since) r->queued_since = span->start;
        return HC_OK;
    }
    if (!r->queued_since) return HC_OK;

    int64_t since = r->queued_since;
    r->queued_since = 0;
    r->has_waited = true;
    r->waited += (double)(span->end - since);
    return add_interval(s, r, HC_QUEUE_PHASE, since, span->end);
}

static void add_ending(const gatherer *g, hc_served_request *r, const hc_server_span *span,
                       hc_span_role role) {
    hc_attributes attributes = attributes_of(g->s, span);
    bool is_last_reply = attributes.has_end_flag ? attributes.is_last_reply : g->replies_finish;
    r->end = span->end;
    if (role == HC_CLOSES || is_last_reply) r->is_finished = true;
    if (role == HC_SYNCS_OUTPUT) r->synced_outputs++;
}

/* The first span of each kind that gives out a token counts. */
static void add_token(hc_served_request *r, bool *has_seen_kind, const hc_server_span *span) {
    if (!*has_seen_kind) r->first_token = HC_MAX(r->first_token, span->end);
    *has_seen_kind = true;
}

static void add_other(const gatherer *g, hc_served_request *r, const hc_server_span *span) {
    const hc_attribute_store *store = &g->s->attributes;
    hc_span_role role = hc_source_of(g->s, span)->role;
    if (role == HC_ARRIVES && !r->arrival) r->arrival = span->start;
    if (role == HC_CLOSES || role == HC_SENDS_REPLY || role == HC_SYNCS_OUTPUT)
        add_ending(g, r, span, role);
    if (role == HC_DETOKENIZES) add_token(r, &r->has_detokenized, span);
    if (role == HC_SENDS_REPLY) add_token(r, &r->has_replied, span);

    if (role == HC_REPORTS_HITS && !hc_has_figure(r->cache_hit_rate)) {
        hc_figure rate = hc_figure_of(hc_find_fact(store, span->attributes, HC_CACHE_HIT_RATE));
        r->cache_hit_rate = hc_has_figure(rate) ? rate : (hc_figure){0, true};
    }
    if (!hc_has_figure(r->prompt_tokens))
        r->prompt_tokens = hc_find_metric(store, span->attributes, "recvTokenSize=");
    if (!hc_has_figure(r->reply_tokens))
        r->reply_tokens = hc_find_metric(store, span->attributes, "replyTokenSize=");
}

static hc_status find_request(const gatherer *g, hc_name id, const hc_server_span *span,
                              hc_served_request **r) {
    hc_spans *s = g->s;
    if (!g->request_of[id]) {
        HC_TRY(HC_PUSH(&s->requests, (hc_served_request){.id = id,
                                                         .first_seen = span->start,
                                                         .prompt_tokens = HC_NO_FIGURE,
                                                         .reply_tokens = HC_NO_FIGURE,
                                                         .cache_hit_rate = HC_NO_FIGURE}));
        g->request_of[id] = (uint32_t)s->requests.count;
    }
    *r = &s->requests.items[g->request_of[id] - 1];
    return HC_OK;
}

static hc_status add_span(void *context, const hc_server_span *span, const hc_members *members) {
    const gatherer *g = context;
    const hc_span_source *source = hc_source_of(g->s, span);
    if (!source->is_of_requests) return HC_OK;
    bool queues = is_of_queue(source->role) &&
                  (!g->queues_have_status || attributes_of(g->s, span).is_waiting);

    HC_FOREACH (member, members) {
        hc_served_request *r;
        HC_TRY(find_request(g, member->id, span, &r));
        r->last_seen = HC_MAX(r->last_seen, span->end);
        if (hc_is_batch(source->role))
            HC_TRY(add_batch(g->s, r, span, members, member->iteration));
        else if (queues)
            HC_TRY(add_queue_event(g->s, r, span));
        else
            add_other(g, r, span);
    }
    return HC_OK;
}

static int64_t start_of(const hc_served_request *r) {
    return r->arrival ? r->arrival : r->first_seen;
}

/* Those whose arrival was not seen come last. */
static int by_arrival(const void *first, const void *second, void *context) {
    const hc_served_request *a = (const hc_served_request *)context + *(const uint32_t *)first;
    const hc_served_request *b = (const hc_served_request *)context + *(const uint32_t *)second;
    int order = HC_ORDER_OF(a->arrival == 0, b->arrival == 0);
    if (!order) order = HC_ORDER_OF(start_of(a), start_of(b));
    return order ? order : HC_ORDER_OF(a, b);
}

static hc_status sort_by_arrival(hc_spans *s) {
    s->by_arrival = hc_alloc_array(s->requests.count + 1, sizeof *s->by_arrival);
    if (!s->by_arrival) return HC_NO_MEMORY;
    for (uint32_t i = 0; i < s->requests.count; i++) s->by_arrival[i] = i;
    qsort_r(s->by_arrival, s->requests.count, sizeof *s->by_arrival, by_arrival, s->requests.items);
    return HC_OK;
}

/* ---- How many wait, and how many run ---- */

static hc_status add_change(hc_spans *s, int64_t time, int waiting, int present) {
    return HC_PUSH(&s->loads, (hc_server_load){time, waiting, present - waiting});
}

static int by_time(const void *first, const void *second) {
    return HC_ORDER_OF(((const hc_server_load *)first)->time,
                       ((const hc_server_load *)second)->time);
}

/* Lists the changes, and then adds them up in place. */
static hc_status count_loads(hc_spans *s) {
    HC_FOREACH (r, &s->requests) {
        HC_TRY(add_change(s, r->first_seen, 0, 1));
        HC_TRY(add_change(s, r->last_seen, 0, r->is_finished ? -1 : 0));
        if (r->queued_since && !r->is_finished) HC_TRY(add_change(s, r->queued_since, 1, 0));
    }
    HC_FOREACH (interval, &s->intervals) {
        if (interval->phase != HC_QUEUE_PHASE) continue;
        HC_TRY(add_change(s, interval->start, 1, 0));
        HC_TRY(add_change(s, interval->end, -1, 0));
    }
    HC_SORT(&s->loads, by_time);

    hc_server_load sum = {0};
    size_t count = 0;
    for (size_t i = 0; i < s->loads.count; i++) {
        hc_server_load change = s->loads.items[i];
        if (count == 0 || change.time != sum.time) count++;
        sum = (hc_server_load){change.time, sum.waiting + change.waiting,
                               sum.running + change.running};
        s->loads.items[count - 1] = sum;
    }
    s->loads.count = count;
    return HC_OK;
}

hc_status hc_spans_gather_requests(hc_spans *s) {
    gatherer g = {.s = s, .replies_finish = true};
    HC_FOREACH (span, &s->spans) {
        hc_span_role role = hc_source_of(s, span)->role;
        if (role == HC_CLOSES) g.replies_finish = false;
        if (is_of_queue(role) && attributes_of(s, span).has_status) g.queues_have_status = true;
    }

    g.request_of = hc_alloc_array(s->attributes.ids.entries.count + 1, sizeof *g.request_of);
    hc_status status = g.request_of ? hc_spans_visit(s, add_span, &g) : HC_NO_MEMORY;
    hc_free(g.request_of);
    HC_TRY(status);
    HC_TRY(sort_by_arrival(s));
    return count_loads(s);
}

/* ---- Measures ---- */

const char *hc_request_status(const hc_served_request *r) {
    if (!r->is_finished) return "unfinished";
    return r->arrival ? "finished" : "began earlier";
}

double hc_request_tokens(const hc_served_request *r) {
    if (r->synced_outputs) return (double)r->synced_outputs;
    bool has_count = hc_has_figure(r->reply_tokens) && r->reply_tokens.value != 0;
    return has_count ? r->reply_tokens.value : (double)r->batch_count;
}

/* 0 unless it was seen whole. */
static int64_t latency_of(const hc_served_request *r) {
    return r->is_finished && r->arrival ? r->end - r->arrival : 0;
}

double hc_request_measured(const hc_served_request *r, hc_request_measure measure) {
    double tokens = hc_request_tokens(r), latency = (double)latency_of(r);
    switch (measure) {
    case HC_TIME_TO_FIRST_TOKEN:
        if (!r->first_token || !r->arrival) break;
        return hc_milliseconds((double)(r->first_token - r->arrival));
    case HC_TIME_PER_TOKEN:
        if (!r->is_finished || !r->first_token || tokens <= 1) break;
        return hc_milliseconds((double)(r->end - r->first_token) / (tokens - 1));
    case HC_QUEUE_WAIT: return r->has_waited ? hc_milliseconds(r->waited) : NAN;
    case HC_LATENCY: return r->is_finished && r->arrival ? hc_milliseconds(latency) : NAN;
    case HC_TOKENS_PER_SECOND: return latency != 0 ? tokens * 1e9 / latency : NAN;
    }
    return NAN;
}

static double percentile(const double *sorted, size_t count, double share) {
    double place = share * (double)(count - 1);
    size_t below = (size_t)place, above = HC_MIN(below + 1, count - 1);
    return sorted[below] + (place - (double)below) * (sorted[above] - sorted[below]);
}

hc_spread hc_spread_of(const double *sorted, size_t count) {
    if (count == 0) return (hc_spread){0};
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += sorted[i];
    return (hc_spread){.count = count,
                       .mean = sum / (double)count,
                       .p50 = percentile(sorted, count, 0.5),
                       .p90 = percentile(sorted, count, 0.9),
                       .p99 = percentile(sorted, count, 0.99)};
}

static int by_value(const void *first, const void *second) {
    return HC_ORDER_OF(*(const double *)first, *(const double *)second);
}

hc_status hc_spans_spread(const hc_spans *s, hc_request_measure measure, hc_spread *spread) {
    double *values = hc_alloc_array(s->requests.count + 1, sizeof *values);
    if (!values) return HC_NO_MEMORY;
    size_t count = 0;
    HC_FOREACH (r, &s->requests) {
        values[count] = hc_request_measured(r, measure);
        if (!isnan(values[count])) count++;
    }

    hc_sort(values, count, sizeof *values, by_value);
    *spread = hc_spread_of(values, count);
    hc_free(values);
    return HC_OK;
}

void hc_spans_overview(const hc_spans *s, hc_requests_overview *overview) {
    int64_t first = HC_LATEST, last = 0;
    *overview = (hc_requests_overview){0};
    HC_FOREACH (r, &s->requests) {
        if (!r->is_finished)
            overview->unfinished++;
        else if (r->arrival)
            overview->finished++;
        else
            overview->began_earlier++;
        if (latency_of(r) == 0) continue;

        overview->timed++;
        overview->tokens += hc_request_tokens(r);
        first = HC_MIN(first, r->first_seen);
        last = HC_MAX(last, r->last_seen);
    }
    overview->duration = last - first;
}

static int64_t time_taken(const hc_served_request *r) {
    return latency_of(r) ? latency_of(r) : r->last_seen - r->first_seen;
}

hc_status hc_spans_next_slowest(hc_spans *s, hc_request_life *life) {
    hc_served_request *slowest = NULL;
    for (size_t i = 0; i < s->requests.count; i++) {
        hc_served_request *r = &s->requests.items[s->by_arrival[i]];
        if (!r->is_listed_as_slow && (!slowest || time_taken(r) > time_taken(slowest))) slowest = r;
    }
    *life = (hc_request_life){0};
    if (!slowest) return HC_OK;

    slowest->is_listed_as_slow = true;
    s->given_out.count = 0;
    HC_FOREACH (interval, &s->intervals)
        if (&s->requests.items[interval->request] == slowest)
            HC_TRY(HC_PUSH(&s->given_out, *interval));

    size_t batches = slowest->batch_count;
    *life = (hc_request_life){.id = hc_request_id(s, slowest->id),
                              .status = hc_request_status(slowest),
                              .start = start_of(slowest),
                              .end = slowest->is_finished ? slowest->end : slowest->last_seen,
                              .tokens = hc_request_tokens(slowest),
                              .mean_batch =
                                  batches ? (double)slowest->batch_members / (double)batches : NAN,
                              .intervals = s->given_out.items,
                              .interval_count = s->given_out.count};
    return HC_OK;
}
