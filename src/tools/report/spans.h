/* A server's spans and events, and what is worked out from them. docs/service-tracing.md has the
 * names that the analysis looks for. */
#pragma once

#include "tools/report/attributes.h"
#include "tools/report/tracks.h"

typedef enum hc_span_role {
    HC_NO_ROLE,
    HC_SCHEDULES,
    HC_EXECUTES,
    HC_FORWARD_PASS,
    HC_ARRIVES,
    HC_CLOSES,
    HC_SENDS_REPLY,
    HC_SYNCS_OUTPUT,
    HC_DETOKENIZES,
    HC_ENQUEUES,
    HC_DEQUEUES,
    HC_REPORTS_HITS,
    HC_REPORTS_CACHE,
    HC_LINKS,
} hc_span_role;

typedef struct hc_server_span {
    int64_t start, end;
    hc_name name, attributes;
    hc_name source; /* in `sources` */
    uint32_t order; /* in which it was read */
} hc_server_span;

/* What the spans of one name, domain, thread and process have in common. */
typedef struct hc_span_source {
    uint32_t process;
    hc_name thread, track;
    hc_span_role role;
    bool reports_cache, is_of_requests;
} hc_span_source;

typedef struct hc_server_process {
    hc_name name, group;
    const char *hostname;
    int64_t pid;
    uint32_t parent; /* HC_NO_NAME if it left no records */
    size_t first_span;
} hc_server_process;

/* A time of 0 is none. */
typedef struct hc_served_request {
    hc_name id;
    int64_t first_seen, last_seen, arrival, end, first_token, queued_since;
    double waited;
    hc_figure prompt_tokens, reply_tokens, cache_hit_rate;
    size_t batch_count, batch_members, decode_count, synced_outputs;
    bool is_finished, has_waited, is_decoding, has_detokenized, has_replied, is_listed_as_slow;
} hc_served_request;

/* The numbers of requests, from a time at which they change. */
typedef struct hc_server_load {
    int64_t time, waiting, running;
} hc_server_load;

struct hc_spans {
    hc_tracks *tracks;
    hc_attribute_store attributes;
    HC_VECTOR(hc_server_process) processes;
    HC_MAP(hc_span_source) sources;
    HC_VECTOR(hc_server_span) spans; /* once it is finished, by start */

    /* While the latest process is read. */
    struct sqlite3 *connection;
    struct sqlite3_stmt *query;
    hc_names ends; /* each a thread and a time */
    bool has_listed_ends;

    /* Other names for requests: by process and alias, and by alias where all processes agree. */
    HC_MAP(hc_name) links, agreed_links;

    HC_VECTOR(hc_served_request) requests; /* as they were first seen */
    uint32_t *by_arrival;
    HC_VECTOR(hc_request_interval) intervals, given_out;
    HC_VECTOR(hc_server_load) loads;
};

static inline const hc_span_source *hc_source_of(const hc_spans *s, const hc_server_span *span) {
    return &s->sources.items[span->source];
}

static inline bool hc_is_batch(hc_span_role role) {
    return role == HC_SCHEDULES || role == HC_EXECUTES;
}

static inline const char *hc_request_id(const hc_spans *s, hc_name id) {
    return hc_names_text(&s->attributes.ids, id);
}

/* ---- members.c: which requests a span is about ---- */

typedef struct hc_member {
    hc_name id;
    double iteration; /* NaN if it is not known */
    double scheduled_tokens;
} hc_member;

typedef HC_VECTOR(hc_member) hc_members;

hc_status hc_spans_gather_links(hc_spans *s);
/* With commas between. */
void hc_put_member_ids(hc_writer *out, const hc_spans *s, const hc_members *members);

/* Gives each span in turn to `visit`, with its members. */
typedef hc_status hc_span_visitor(void *context, const hc_server_span *span,
                                  const hc_members *members);
hc_status hc_spans_visit(const hc_spans *s, hc_span_visitor *visit, void *context);

/* ---- cache_reports.c ---- */

typedef struct hc_cache_report {
    const hc_server_span *span;
    hc_figure total, used, free, allocated, freed;
} hc_cache_report;

typedef HC_VECTOR(hc_cache_report) hc_cache_reports;

/* One for each span that reports on the cache, in order. The caller frees the items. */
hc_status hc_spans_list_cache_reports(const hc_spans *s, hc_cache_reports *reports);

/* ---- requests.c ---- */

hc_status hc_spans_gather_requests(hc_spans *s);
const char *hc_request_status(const hc_served_request *r);
double hc_request_tokens(const hc_served_request *r);
/* In the measure's unit, or NaN. */
double hc_request_measured(const hc_served_request *r, hc_request_measure measure);
/* Of numbers that are in order. */
hc_spread hc_spread_of(const double *sorted, size_t count);

/* ---- spans_tracks.c ---- */

hc_status hc_spans_lay_out(hc_spans *s);

/* ---- request_tables.c and batch_tables.c ---- */

typedef struct hc_span_table {
    const char *name, *columns; /* NULL ends a list */
    hc_status (*fill)(const hc_spans *s, hc_table *table);
} hc_span_table;

extern const hc_span_table hc_request_tables[], hc_batch_tables[];
