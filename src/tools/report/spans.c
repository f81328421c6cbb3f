/* Reading a server's records. */
#include "tools/report/spans.h"

#include <sqlite3.h>
#include <stdio.h>

#include "base/json.h"

hc_status hc_spans_create(hc_tracks *tracks, hc_spans **spans) {
    *spans = hc_alloc(sizeof **spans);
    if (!*spans) return HC_NO_MEMORY;
    (*spans)->tracks = tracks;
    (*spans)->attributes.texts = &tracks->texts;
    return HC_OK;
}

static void close_database(hc_spans *s) {
    sqlite3_finalize(s->query);
    sqlite3_close(s->connection);
    s->query = NULL;
    s->connection = NULL;
}

void hc_spans_destroy(hc_spans *s) {
    close_database(s);
    hc_attribute_store_clear(&s->attributes);
    hc_names_clear(&s->ends);
    HC_MAP_CLEAR(&s->sources);
    HC_MAP_CLEAR(&s->links);
    HC_MAP_CLEAR(&s->agreed_links);
    hc_free(s->processes.items);
    hc_free(s->spans.items);
    hc_free(s->requests.items);
    hc_free(s->by_arrival);
    hc_free(s->intervals.items);
    hc_free(s->given_out.items);
    hc_free(s->loads.items);
    hc_free(s);
}

/* ---- Processes ---- */

hc_status hc_spans_add_process(hc_spans *s, const char *name, int64_t pid, const char *hostname) {
    hc_names *texts = &s->tracks->texts;
    hc_server_process process = {.pid = pid, .parent = HC_NO_NAME, .first_span = s->spans.count};
    HC_TRY(hc_names_add_text(texts, name, &process.name));
    if (hostname) {
        hc_name host;
        HC_TRY(hc_names_add_text(texts, hostname, &host));
        process.hostname = hc_names_text(texts, host);
    }

    hc_names_clear(&s->ends);
    s->has_listed_ends = false;
    return HC_PUSH(&s->processes, process);
}

void hc_spans_set_parent(hc_spans *s, size_t process, size_t parent) {
    assert(process < s->processes.count && parent < s->processes.count);
    s->processes.items[process].parent = (uint32_t)parent;
}

static hc_server_process *latest_process(const hc_spans *s) {
    assert(s->processes.count > 0);
    return &s->processes.items[s->processes.count - 1];
}

/* ---- Spans ---- */

static hc_span_role role_of(const char *name) {
    static const struct {
        const char *name;
        hc_span_role role;
    } roles[] = {{"BatchSchedule", HC_SCHEDULES},
                 {"batchFrameworkProcessing", HC_SCHEDULES},
                 {"modelExec", HC_EXECUTES},
                 {"Execute", HC_EXECUTES},
                 {"modelRunnerExec", HC_EXECUTES},
                 {"forward", HC_FORWARD_PASS},
                 {"httpReq", HC_ARRIVES},
                 {"httpRes", HC_CLOSES},
                 {"DecodeEnd", HC_CLOSES},
                 {"sendResponse", HC_SENDS_REPLY},
                 {"outputSync", HC_SYNCS_OUTPUT},
                 {"detokenize", HC_DETOKENIZES},
                 {"decode", HC_DETOKENIZES},
                 {"Enqueue", HC_ENQUEUES},
                 {"Dequeue", HC_DEQUEUES},
                 {"CacheHitRate", HC_REPORTS_HITS},
                 {"KVCacheStatus", HC_REPORTS_CACHE},
                 {"Link", HC_LINKS}};
    for (size_t i = 0; i < HC_COUNT(roles); i++)
        if (strcmp(roles[i].name, name) == 0) return roles[i].role;
    return HC_NO_ROLE;
}

static hc_status find_track(hc_spans *s, const hc_span_row *row, hc_name *track) {
    hc_server_process *process = latest_process(s);
    HC_TRY(hc_tracks_group(s->tracks, hc_tracks_text(s->tracks, process->name), HC_NO_DEVICE_LABEL,
                           &process->group));
    char name[HC_MESSAGE_SIZE];
    int length =
        snprintf(name, sizeof name, "%s %s", *row->domain ? row->domain : "Thread", row->thread);
    return hc_tracks_track(s->tracks, process->group,
                           length < (int)sizeof name ? name : row->domain, track);
}

/* Gives HC_CANNOT_PARSE for a text that is not UTF-8. */
static hc_status add_text(hc_names *texts, const char *text, hc_name *name) {
    *name = hc_names_find(texts, text, strlen(text));
    if (*name != HC_NO_NAME) return HC_OK;

    json_t *string = json_string(text);
    bool is_valid = string;
    json_decref(string);
    HC_REQUIRE(is_valid, HC_CANNOT_PARSE, "a span's name is not UTF-8");
    return hc_names_add_text(texts, text, name);
}

static hc_status find_source(hc_spans *s, const hc_span_row *row, hc_server_span *span) {
    hc_names *texts = &s->tracks->texts;
    hc_name domain, thread;
    HC_TRY(add_text(texts, row->name, &span->name));
    HC_TRY(add_text(texts, row->domain, &domain));
    HC_TRY(add_text(texts, row->thread, &thread));

    uint32_t process = (uint32_t)s->processes.count - 1;
    hc_name key[] = {process, span->name, domain, thread};
    size_t count_before = s->sources.count;
    HC_TRY(HC_MAP_ADD(&s->sources, key, &span->source));
    if (span->source < count_before) return HC_OK;

    hc_span_role role = role_of(row->name);
    bool is_of_cache = strcmp(row->domain, "KVCache") == 0;
    bool moves_cache = is_of_cache || strcmp(row->domain, "PullKVCache") == 0;
    hc_span_source *source = &s->sources.items[span->source];
    *source = (hc_span_source){.process = process,
                               .thread = thread,
                               .role = role,
                               .reports_cache = is_of_cache || role == HC_REPORTS_CACHE,
                               .is_of_requests = !moves_cache && role != HC_FORWARD_PASS};
    return find_track(s, row, &source->track);
}

hc_status hc_spans_add(hc_spans *s, const hc_span_row *row) {
    assert(row->start >= 0 && row->start <= row->end && row->end < HC_LATEST);
    HC_REQUIRE(s->spans.count < UINT32_MAX, HC_NO_MEMORY, "there are too many records");
    hc_server_span span = {.start = row->start, .end = row->end, .order = (uint32_t)s->spans.count};
    HC_TRY(hc_attributes_add(&s->attributes, row->attributes, &span.attributes));
    HC_TRY(find_source(s, row, &span));
    return HC_PUSH(&s->spans, span);
}

hc_status hc_spans_has(hc_spans *s, const char *thread, int64_t end, bool *has) {
    for (size_t i = latest_process(s)->first_span; !s->has_listed_ends && i < s->spans.count; i++) {
        int64_t key[] = {hc_source_of(s, &s->spans.items[i])->thread, s->spans.items[i].end};
        HC_TRY(hc_names_add(&s->ends, key, sizeof key, &(hc_name){0}));
    }
    s->has_listed_ends = true;

    int64_t key[] = {hc_names_find(&s->tracks->texts, thread, strlen(thread)), end};
    *has = hc_names_find(&s->ends, key, sizeof key) != HC_NO_NAME;
    return HC_OK;
}

/* ---- A database ---- */

static int open_database(hc_spans *s, const char *path) {
    enum { PATIENCE_MS = 30000 };
    static const char query[] =
        "SELECT timestamp, max(timestamp, end_time), name, cat, args, tid FROM slice "
        "WHERE typeof(timestamp) = 'integer' AND typeof(end_time) = 'integer' AND timestamp >= 0";
    int code =
        sqlite3_open_v2(path, &s->connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (code != SQLITE_OK) return code;
    sqlite3_busy_timeout(s->connection, PATIENCE_MS);
    return sqlite3_prepare_v2(s->connection, query, -1, &s->query, NULL);
}

static const char *text_in(sqlite3_stmt *query, int column) {
    const char *text = (const char *)sqlite3_column_text(query, column);
    return text ? text : "";
}

/* Brackets within strings count too, which only sends more rows to be mended. */
static bool may_be_too_deep(const char *json) {
    enum { DEEPEST = 200 }; /* well within what a viewer's parser takes */
    if (strnlen(json, DEEPEST) < DEEPEST) return false;
    ptrdiff_t depth = 0;
    for (const char *at = json; (at = strpbrk(at, "[]{}")); at++) {
        depth += *at == '[' || *at == '{' ? 1 : -1;
        if (depth > DEEPEST) return true;
    }
    return false;
}

/* A message that the recorder could not read is stored as the name. */
static bool is_raw_message(const hc_span_row *row) {
    return !*row->domain && strcmp(row->attributes, "{}") == 0 &&
           row->name[strspn(row->name, " \t\r\n")] == '{';
}

hc_status hc_spans_read_database(hc_spans *s, const char *path, hc_span_row *odd) {
    int code = s->query ? SQLITE_OK : open_database(s, path);
    while ((code == SQLITE_OK || code == SQLITE_ROW) &&
           (code = sqlite3_step(s->query)) == SQLITE_ROW) {
        *odd = (hc_span_row){sqlite3_column_int64(s->query, 0),
                             sqlite3_column_int64(s->query, 1),
                             text_in(s->query, 2),
                             text_in(s->query, 3),
                             text_in(s->query, 4),
                             text_in(s->query, 5)};
        if (odd->end >= HC_LATEST) continue;
        if (is_raw_message(odd) || may_be_too_deep(odd->attributes)) return HC_OK;

        hc_status status = hc_spans_add(s, odd);
        if (status != HC_OK) return status == HC_CANNOT_PARSE ? HC_OK : status;
    }

    *odd = (hc_span_row){0};
    hc_status status = HC_OK;
    if (code != SQLITE_DONE) {
        status = hc_fail(code == SQLITE_NOMEM ? HC_NO_MEMORY : HC_CANNOT_READ, "%s",
                         sqlite3_errmsg(s->connection));
        s->spans.count = latest_process(s)->first_span;
    }
    close_database(s);
    return status;
}

/* ---- The analysis ---- */

static int by_start(const void *first, const void *second) {
    const hc_server_span *a = first, *b = second;
    int order = HC_ORDER_OF(a->start, b->start);
    return order ? order : HC_ORDER_OF(a->order, b->order);
}

hc_status hc_spans_finish(hc_spans *s) {
    hc_names_clear(&s->ends);
    HC_SORT(&s->spans, by_start);
    HC_TRY(hc_spans_gather_links(s));
    HC_TRY(hc_spans_gather_requests(s));
    return hc_spans_lay_out(s);
}

hc_status hc_spans_write_table(const hc_spans *s, const char *name, int fd, hc_database *database) {
    const hc_span_table *lists[] = {hc_request_tables, hc_batch_tables};
    for (size_t i = 0; i < HC_COUNT(lists); i++) {
        for (const hc_span_table *kind = lists[i]; kind->name; kind++) {
            if (strcmp(kind->name, name) != 0) continue;
            hc_table table;
            hc_table_begin(&table, name, kind->columns, fd, database);
            return hc_table_end(&table, kind->fill(s, &table));
        }
    }
    return hc_fail(HC_INVALID, "there is no table named \"%s\"", name);
}
