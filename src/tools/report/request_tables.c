/* The tables about requests. */
#include "base/sync.h"
#include "tools/report/spans.h"

static void cell_if(hc_table *table, bool is_known, int64_t number) {
    if (is_known)
        hc_cell_integer(table, number);
    else
        hc_cell_empty(table);
}

static void add_request_row(const hc_spans *s, const hc_served_request *r, hc_table *table) {
    hc_cell_text(table, hc_request_id(s, r->id));
    if (r->arrival)
        hc_cell_date(table, r->arrival);
    else
        hc_cell_empty(table);
    hc_cell_figure(table, r->prompt_tokens);
    hc_cell_figure(table, r->synced_outputs ? (hc_figure){(double)r->synced_outputs, true}
                                            : r->reply_tokens);

    /* As in the vendor's file, both ends are floored to a millisecond. */
    cell_if(table, r->is_finished && r->arrival,
            r->end / HC_MILLISECOND - r->arrival / HC_MILLISECOND);
    hc_cell_real(table, hc_milliseconds(r->waited));
    double to_first_token = hc_request_measured(r, HC_TIME_TO_FIRST_TOKEN);
    hc_cell_real(table, isnan(to_first_token) ? 0 : to_first_token);

    if (hc_has_figure(r->cache_hit_rate))
        hc_cell_figure(table, r->cache_hit_rate);
    else
        hc_cell_text(table, "N/A");
    cell_if(table, r->arrival, r->arrival / HC_MILLISECOND);
    hc_cell_text(table, hc_request_status(r));
    hc_row_end(table);
}

static hc_status fill_requests(const hc_spans *s, hc_table *table) {
    for (size_t i = 0; i < s->requests.count; i++)
        add_request_row(s, &s->requests.items[s->by_arrival[i]], table);
    return HC_OK;
}

static hc_status fill_status(const hc_spans *s, hc_table *table) {
    HC_FOREACH (load, &s->loads) {
        hc_cell_date(table, load->time);
        hc_cell_milliseconds(table, load->time);
        hc_cell_integer(table, load->waiting);
        hc_cell_integer(table, load->running);
        hc_row_end(table);
    }
    return HC_OK;
}

/* ---- A row for each second in which something ended ---- */

typedef HC_VECTOR(hc_point) point_list;

static hc_status add_point(point_list *points, int64_t time, double value) {
    return HC_PUSH(points, (hc_point){time / HC_SECOND * HC_SECOND, value});
}

static int by_time_and_value(const void *first, const void *second) {
    const hc_point *a = first, *b = second;
    int order = HC_ORDER_OF(a->time, b->time);
    return order ? order : HC_ORDER_OF(a->value, b->value);
}

static void add_second(int64_t time, hc_spread spread, bool wants_sum, hc_table *table) {
    hc_cell_date(table, time);
    hc_cell_real(table, wants_sum ? spread.mean * (double)spread.count : spread.mean);
    if (!wants_sum) {
        hc_cell_real(table, spread.p50);
        hc_cell_real(table, spread.p90);
        hc_cell_real(table, spread.p99);
    }
    hc_row_end(table);
}

/* Frees the points, and passes on a failure to list them. */
static hc_status add_seconds(hc_status status, point_list *points, bool wants_sum,
                             hc_table *table) {
    double *values = status == HC_OK ? hc_alloc_array(points->count + 1, sizeof *values) : NULL;
    if (!values) {
        hc_free(points->items);
        return HC_NO_MEMORY;
    }

    HC_SORT(points, by_time_and_value);
    for (size_t first = 0, end = 0; first < points->count; first = end) {
        int64_t time = points->items[first].time;
        for (; end < points->count && points->items[end].time == time; end++)
            values[end] = points->items[end].value;
        add_second(time, hc_spread_of(values + first, end - first), wants_sum, table);
    }
    hc_free(values);
    hc_free(points->items);
    return HC_OK;
}

static hc_status list_measures(const hc_spans *s, hc_request_measure measure, point_list *points) {
    HC_FOREACH (r, &s->requests) {
        double value = hc_request_measured(r, measure);
        int64_t time = measure == HC_LATENCY ? r->end : r->first_token;
        if (!isnan(value)) HC_TRY(add_point(points, time, value));
    }
    return HC_OK;
}

static hc_status list_prefilled(const hc_spans *s, point_list *points) {
    HC_FOREACH (r, &s->requests) {
        double tokens = hc_has_figure(r->prompt_tokens) ? r->prompt_tokens.value : 0;
        if (r->first_token && r->arrival) HC_TRY(add_point(points, r->first_token, tokens));
    }
    return HC_OK;
}

/* A request's tokens after its first are shared among its decoding spans. */
static hc_status list_decoded(const hc_spans *s, point_list *points) {
    HC_FOREACH (interval, &s->intervals) {
        if (interval->phase != HC_DECODE_PHASE) continue;
        const hc_served_request *r = &s->requests.items[interval->request];
        double tokens = fmax(hc_request_tokens(r) - 1, 0) / (double)r->decode_count;

        hc_point *last = points->count ? &points->items[points->count - 1] : NULL;
        if (last && last->time / HC_SECOND == interval->end / HC_SECOND)
            last->value += tokens;
        else
            HC_TRY(add_point(points, interval->end, tokens));
    }
    return HC_OK;
}

static hc_status fill_first_tokens(const hc_spans *s, hc_table *table) {
    point_list points = {0};
    return add_seconds(list_measures(s, HC_TIME_TO_FIRST_TOKEN, &points), &points, false, table);
}

static hc_status fill_latencies(const hc_spans *s, hc_table *table) {
    point_list points = {0};
    return add_seconds(list_measures(s, HC_LATENCY, &points), &points, false, table);
}

static hc_status fill_prefill_speeds(const hc_spans *s, hc_table *table) {
    point_list points = {0};
    return add_seconds(list_prefilled(s, &points), &points, true, table);
}

static hc_status fill_decode_speeds(const hc_spans *s, hc_table *table) {
    point_list points = {0};
    return add_seconds(list_decoded(s, &points), &points, true, table);
}

const hc_span_table hc_request_tables[] = {
    {"request",
     "http_rid,start_datetime,recv_token_size,reply_token_size,execution_time(ms),"
     "queue_wait_time(ms),first_token_latency(ms),cache_hit_rate,start_time(ms),status",
     fill_requests},
    {"request_status", "start_datetime,timestamp(ms),waiting,running", fill_status},
    {"first_token_latency", "timestamp,avg,p50,p90,p99", fill_first_tokens},
    {"req_latency", "timestamp,avg,p50,p90,p99", fill_latencies},
    {"prefill_gen_speed", "timestamp,prefill_gen_speed", fill_prefill_speeds},
    {"decode_gen_speed", "timestamp,decode_gen_speed", fill_decode_speeds},
    {0},
};
