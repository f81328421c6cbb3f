/* What the profilers' reports do for each of millions of records. Python finds and checks the
 * files, decodes their texts, and writes whatever is small: see python/hostcann/report/native.py.
 *
 * Times are nanoseconds, and texts are UTF-8. Calls that take an object as const may run at once.
 * Arrays that a call gives out belong to the object, and last until the next such call. A
 * descriptor of -1, or a NULL database, is not written to. A failure to write gives
 * HC_CANNOT_WRITE, with only the reason. */
#pragma once

#include "base/status.h"

/* No sound time or count is larger. */
#define HC_LATEST (INT64_C(1) << 62)

typedef struct hc_database hc_database;
typedef struct hc_tracks hc_tracks;
typedef struct hc_activity hc_activity;
typedef struct hc_spans hc_spans;

/* ---- A new SQLite database, with no journal ---- */

hc_status hc_database_open(const char *path, hc_database **database);
hc_status hc_database_commit(hc_database *database);
void hc_database_destroy(hc_database *database);

/* ---- A timeline: slices on tracks, arrows between them, and counters ---- */

typedef struct hc_point {
    int64_t time;
    double value;
} hc_point;

/* One depth of one track. Only the first depth has a name. */
typedef struct hc_page_row {
    const char *group, *name;
} hc_page_row;

typedef struct hc_page_slice {
    int64_t start, end;
    const char *name, *details;
    uint32_t row, merged_count;
} hc_page_slice;

typedef struct hc_page_view {
    const hc_page_row *rows;
    const hc_page_slice *slices;
    size_t row_count, hidden_rows, slice_count;
} hc_page_view;

hc_status hc_tracks_create(hc_tracks **tracks);
void hc_tracks_destroy(hc_tracks *tracks);
/* After all that adds to it, and before all that follows. Gives the times that it spans. */
hc_status hc_tracks_finish(hc_tracks *tracks, int64_t *start, int64_t *end);
/* Chrome's format: an array of events, or an object that holds it. Times count from the start,
 * unless they must line up with another tool's. */
hc_status hc_tracks_write_trace(const hc_tracks *tracks, int fd, const char *notice, bool as_object,
                                bool in_unix_time);
hc_status hc_tracks_write_tables(const hc_tracks *tracks, hc_database *database);
/* Past about `most_slices`, short neighbours are merged. */
hc_status hc_tracks_view(hc_tracks *tracks, size_t most_rows, size_t most_slices,
                         hc_page_view *view);
/* One line of a chart, counted from 0, with the lowest, the highest and the last point of each
 * stretch. The label is NULL past the last line. */
hc_status hc_tracks_chart_line(hc_tracks *tracks, const char *chart, size_t line,
                               size_t most_points, const char **label, const hc_point **points,
                               size_t *count);

/* ---- What one profiled process did ---- */

#define HC_MEMORY_CHART "Device memory, MiB"

/* A task's `detail`, decoded. Each operand has its part of a list, with semicolons between. */
typedef struct hc_task_description {
    const char *task_type, *operator_name, *program;
    const char *input_shapes, *input_types, *input_formats;
    const char *output_shapes, *output_types, *output_formats;
    const char *details; /* for the timeline: a JSON object with at least one member */
} hc_task_description;

/* A mark or a range, on its thread or, if `is_on_device`, where a stream reached it. */
typedef struct hc_annotation_slice {
    int64_t start, end;
    const char *name, *details;
    bool is_on_device;
    int32_t device;
    uint32_t stream, thread;
} hc_annotation_slice;

/* Of the calls with one name, or of one device's tasks with one name and description. */
typedef struct hc_totals {
    uint64_t name, detail;
    int32_t device;
    uint64_t count;
    int64_t least, most;
    double total, squared_deviations, waiting;
} hc_totals;

typedef struct hc_stream_use {
    int32_t device;
    uint32_t stream;
    int64_t first, last;
    double occupied, waiting;
} hc_stream_use;

typedef struct hc_collective_times {
    uint64_t name;
    int64_t start, peers_arrived, end;
} hc_collective_times;

/* `owner` names the process in the timeline. */
hc_status hc_activity_create(uint32_t pid, const char *owner, hc_activity **activity);
void hc_activity_destroy(hc_activity *activity);
/* Takes calls, submissions, tasks and changes of memory, as a trace file has them. */
hc_status hc_activity_add_records(hc_activity *activity, const void *records, size_t count);
/* The hashes of the names, or the descriptions, that those use. Each must then be defined. */
hc_status hc_activity_keys(hc_activity *activity, bool of_descriptions, const uint64_t **keys,
                           size_t *count);
hc_status hc_activity_define_name(hc_activity *activity, size_t index, const char *name);
hc_status hc_activity_define_description(hc_activity *activity, size_t index,
                                         const hc_task_description *description);
/* After those, and before all that follows. Gives the last time in any record. */
int64_t hc_activity_finish(hc_activity *activity);
/* Moves each time by its distance from the origin, times the drift. */
void hc_activity_stretch(hc_activity *activity, int64_t origin, double drift);
/* From the records' clock to Unix time. */
void hc_activity_set_offset(hc_activity *activity, int64_t offset);

hc_status hc_activity_annotate(const hc_activity *activity, hc_tracks *tracks,
                               const hc_annotation_slice *slice);
hc_status hc_activity_lay_out(const hc_activity *activity, hc_tracks *tracks);
hc_status hc_activity_totals(hc_activity *activity, bool of_calls, const hc_totals **totals,
                             size_t *count);
hc_status hc_activity_stream_use(hc_activity *activity, const hc_stream_use **uses, size_t *count);
hc_status hc_activity_collectives(hc_activity *activity, const hc_collective_times **collectives,
                                  size_t *count);
/* `activities` is an array of pointers. */
hc_status hc_activities_write_op_summary(const void *activities, size_t count, int fd);
hc_status hc_activities_write_task_time(const void *activities, size_t count, int fd);

/* ---- A server's spans and events ---- */

#define HC_LOAD_CHART "Batch size and queue"
#define HC_CACHE_CHART "KV cache, blocks"

typedef struct hc_span_row {
    int64_t start, end;
    const char *name, *domain, *attributes, *thread;
} hc_span_row;

typedef enum hc_request_measure {
    HC_TIME_TO_FIRST_TOKEN, /* in milliseconds, as are the next three */
    HC_TIME_PER_TOKEN,
    HC_QUEUE_WAIT,
    HC_LATENCY,
    HC_TOKENS_PER_SECOND,
} hc_request_measure;

typedef struct hc_spread {
    size_t count;
    double mean, p50, p90, p99;
} hc_spread;

typedef struct hc_requests_overview {
    size_t finished, unfinished, began_earlier;
    /* Of the requests that were seen whole. */
    size_t timed;
    int64_t duration;
    double tokens;
} hc_requests_overview;

typedef enum hc_request_phase {
    HC_QUEUE_PHASE,
    HC_PREFILL_PHASE,
    HC_DECODE_PHASE
} hc_request_phase;

typedef struct hc_request_interval {
    int64_t start, end;
    uint32_t request;
    hc_request_phase phase;
} hc_request_interval;

typedef struct hc_request_life {
    const char *id, *status; /* NULL past the last request */
    int64_t start, end;
    double tokens, mean_batch; /* NaN if it was in no batch */
    const hc_request_interval *intervals;
    size_t interval_count;
} hc_request_life;

/* The timeline holds its texts, and must outlive it. */
hc_status hc_spans_create(hc_tracks *tracks, hc_spans **spans);
void hc_spans_destroy(hc_spans *spans);
/* Begins the records of a process. `hostname` may be NULL. */
hc_status hc_spans_add_process(hc_spans *spans, const char *name, int64_t pid,
                               const char *hostname);
/* Each is counted from 0, in the order in which they were added. */
void hc_spans_set_parent(hc_spans *spans, size_t process, size_t parent);

/* Reads the latest process's database, and stops at any row that needs mending, as one does that is
 * not UTF-8, or whose attributes Jansson refuses. The caller adds that one, and calls again.
 * `odd->name` is NULL at the end. Damage gives HC_CANNOT_READ, and takes back all that was read. */
hc_status hc_spans_read_database(hc_spans *spans, const char *path, hc_span_row *odd);
/* The attributes must be a JSON object that Jansson takes. */
hc_status hc_spans_add(hc_spans *spans, const hc_span_row *row);
/* Whether the latest process had a span with this end on this thread, when that was first asked. */
hc_status hc_spans_has(hc_spans *spans, const char *thread, int64_t end, bool *has);
/* After those, and before all that follows. Gathers the requests, and adds to the timeline. */
hc_status hc_spans_finish(hc_spans *spans);

/* The tables are named in docs/service-tracing.md. */
hc_status hc_spans_write_table(const hc_spans *spans, const char *table, int fd,
                               hc_database *database);
void hc_spans_overview(const hc_spans *spans, hc_requests_overview *overview);
hc_status hc_spans_spread(const hc_spans *spans, hc_request_measure measure, hc_spread *spread);
/* The request that took longest, the next longest, and so on, with each call. */
hc_status hc_spans_next_slowest(hc_spans *spans, hc_request_life *life);
