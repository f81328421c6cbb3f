#include "tools/service/store.h"

#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/sync.h"
#include "tools/service/log.h"
#include "tools/service/message.h"
#include "tools/trace.h"

enum {
    PAGE_BYTES = 16384,
    BYTES_IN_A_TRANSACTION = 4 << 20,
    LARGEST_TEXT = 256 << 20, /* well within SQLite's limit for a row */
    /* How long to wait for another connection. */
    TURN_PATIENCE_MS = 50,
    CLOSING_PATIENCE_MS = 10000,
};
#define LARGEST_BACKLOG (UINT64_C(4) << 30)
#define RETRY_AFTER HC_SECOND /* a failure other than a busy database */

static const char schema[] =
    "PRAGMA user_version = 1;"
    "CREATE TABLE IF NOT EXISTS slice (id INTEGER PRIMARY KEY, timestamp INTEGER, duration INTEGER,"
    " name TEXT, depth INTEGER, track_id INTEGER, cat TEXT, args TEXT, cname TEXT,"
    " end_time INTEGER, flag_id TEXT, pid INTEGER, tid INTEGER);"
    "CREATE TABLE IF NOT EXISTS Meta (name TEXT UNIQUE, value TEXT, slice TEXT);"
    "CREATE TABLE IF NOT EXISTS process (pid TEXT PRIMARY KEY, process_name TEXT, label TEXT,"
    " process_sort_index INTEGER, parentPid TEXT);"
    "CREATE TABLE IF NOT EXISTS thread (track_id INTEGER PRIMARY KEY, tid TEXT, pid TEXT,"
    " thread_name TEXT, thread_sort_index INTEGER);"
    "CREATE TABLE IF NOT EXISTS counter (id INTEGER PRIMARY KEY, name TEXT, pid TEXT,"
    " timestamp INTEGER, cat TEXT, args TEXT);"
    "CREATE TABLE IF NOT EXISTS flow (id INTEGER PRIMARY KEY, flow_id TEXT, name TEXT, cat TEXT,"
    " track_id INTEGER, timestamp INTEGER, type TEXT);"
    "CREATE TABLE IF NOT EXISTS Mstx (message TEXT, flag INTEGER, markId INTEGER,"
    " timestamp INTEGER, endTimestamp INTEGER, pid INTEGER, tid INTEGER);";
static const char insertion[] =
    "INSERT INTO slice VALUES (NULL, ?1, ?2 - ?1, ?3, 0, ?4, ?5, ?6, '', ?2, '', ?7, ?4)";

static struct {
    char prefix[PATH_MAX - 64]; /* of both files' paths; empty while it is closed */
    char host[64];
    int64_t epoch_offset;
} session;

static struct {
    char path[PATH_MAX];
    sqlite3 *db;
    sqlite3_stmt *insert, *unpack;
    int patience_ms;
    int64_t retry_at; /* 0 unless it is failing */
    uint32_t last_thread;
    uint64_t written_drops;
    json_t *written_meta;
} file;

void hc_service_store_add(hc_service_span span) {
    /* No two of a thread's spans end together, so a reader can tell one that both files have. */
    static _Thread_local int64_t last_end;
    last_end = HC_MAX(span.end, last_end + 1);
    int64_t start = span.start == span.end ? last_end : span.start;

    const char *texts[] = {span.name ? span.name : "", span.domain, span.attributes};
    struct iovec pieces[HC_COUNT(texts)];
    bool fits = true;
    for (size_t i = 0; i < HC_COUNT(texts); i++) {
        pieces[i] = (struct iovec){(void *)texts[i], strlen(texts[i]) + 1};
        fits &= pieces[i].iov_len <= LARGEST_TEXT;
    }

    hc_record record = {
        .kind = HC_RECORD_SPAN, .level = !span.name, .start = start, .end = last_end};
    if (fits)
        hc_trace_append(HC_SERVICE_RECORDER, record, pieces, HC_COUNT(pieces));
    else
        hc_trace_drop(HC_SERVICE_RECORDER);
}

static hc_status check(int code) {
    HC_REQUIRE(code == SQLITE_OK || code == SQLITE_DONE,
               code == SQLITE_BUSY ? HC_TRY_AGAIN : HC_CANNOT_WRITE, "%s", sqlite3_errstr(code));
    return HC_OK;
}

/* The format is sqlite3_mprintf's. */
static hc_status execute(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *statement = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    int code = statement ? sqlite3_exec(file.db, statement, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(statement);
    return check(code);
}

static hc_status set_meta(const char *name, const char *value) {
    return execute("REPLACE INTO Meta VALUES (%Q, %Q, '')", name, value);
}

/* It has a rollback journal, so that the one file is whole even after a kill. */
static hc_status create_tables(void) {
    char parent[16];
    snprintf(parent, sizeof parent, "%d", getppid());
    HC_TRY(execute("PRAGMA synchronous = OFF; PRAGMA page_size = %d; BEGIN EXCLUSIVE", PAGE_BYTES));
    HC_TRY(execute("%s", schema));
    HC_TRY(set_meta("hostname", session.host));
    HC_TRY(set_meta("ppid", parent));
    HC_TRY(execute("REPLACE INTO process VALUES (%d, %Q, %Q, 0, %Q)", getpid(),
                   program_invocation_short_name, session.host, parent));
    return execute("COMMIT");
}

/* Writing past `ulimit -f` would be a signal that ends the server. The journal is smaller. */
static hc_status keep_within_size_limit(void) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    if (limit.rlim_cur == RLIM_INFINITY) return HC_OK;
    enum { PAGES_OF_AN_EMPTY_FILE = 12 };
    long long pages = (long long)HC_MIN(limit.rlim_cur / PAGE_BYTES, INT_MAX) - 1;
    HC_REQUIRE(pages > PAGES_OF_AN_EMPTY_FILE, HC_CANNOT_WRITE, "%s", strerror(EFBIG));
    return execute("PRAGMA max_page_count = %lld", pages);
}

static void disconnect(void) {
    sqlite3_finalize(file.insert);
    sqlite3_finalize(file.unpack);
    sqlite3_close(file.db);
    file.db = NULL;
    file.insert = file.unpack = NULL;
    json_decref(file.written_meta);
    file.written_meta = NULL;
}

static hc_status connect(void) {
    snprintf(file.path, sizeof file.path, "%s%d.db", session.prefix, getpid());
    int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW;
    HC_TRY(check(sqlite3_open_v2(file.path, &file.db, flags, NULL)));
    sqlite3_busy_timeout(file.db, file.patience_ms);
    HC_TRY(keep_within_size_limit());
    HC_TRY(create_tables());
    HC_TRY(check(hc_service_message_prepare(file.db, &file.unpack)));
    HC_TRY(check(sqlite3_prepare_v2(file.db, insertion, -1, &file.insert, NULL)));
    return check(sqlite3_bind_int(file.insert, 7, getpid()));
}

/* Exclusive, so that no later statement can find the file busy. */
static hc_status begin(void) {
    if (!file.db) HC_TRY(connect());
    if (!sqlite3_get_autocommit(file.db)) return HC_OK;
    sqlite3_busy_timeout(file.db, file.patience_ms);
    file.last_thread = 0;
    return execute("BEGIN EXCLUSIVE");
}

static hc_status insert(const hc_service_span *span, uint32_t thread) {
    if (thread != file.last_thread)
        HC_TRY(execute("INSERT OR IGNORE INTO thread VALUES (%u, %u, %d, 'Thread %u', 0)", thread,
                       thread, getpid(), thread));
    file.last_thread = thread;

    sqlite3_bind_int64(file.insert, 1, span->start + session.epoch_offset);
    sqlite3_bind_int64(file.insert, 2, span->end + session.epoch_offset);
    sqlite3_bind_text(file.insert, 3, span->name, -1, SQLITE_STATIC);
    sqlite3_bind_int64(file.insert, 4, thread);
    sqlite3_bind_text(file.insert, 5, span->domain, -1, SQLITE_STATIC);
    sqlite3_bind_text(file.insert, 6, *span->attributes ? span->attributes : "{}", -1,
                      SQLITE_STATIC);
    int code = sqlite3_step(file.insert);
    sqlite3_reset(file.insert);
    return check(code);
}

static hc_status store_record(const hc_record *record, const char *payload) {
    hc_service_span span = {.start = record->start, .end = record->end, .name = payload};
    span.domain = span.name + strlen(span.name) + 1;
    span.attributes = span.domain + strlen(span.domain) + 1;
    HC_TRY(begin());
    if (!record->level) return insert(&span, record->thread);

    hc_status status = check(hc_service_message_unpack(file.unpack, &span));
    if (status == HC_OK) status = insert(&span, record->thread);
    sqlite3_reset(file.unpack);
    return status;
}

static hc_status store_meta(json_t *meta) {
    const char *name;
    json_t *value;
    HC_TRY(begin());
    json_object_foreach(meta, name, value) HC_TRY(set_meta(name, json_string_value(value)));
    return HC_OK;
}

/* It adds to the count of any earlier recording in this file. */
static hc_status store_drops(uint64_t count) {
    HC_TRY(begin());
    return execute("REPLACE INTO Meta VALUES ('dropped', %llu +"
                   " ifnull((SELECT value FROM Meta WHERE name = 'dropped'), 0), '')",
                   (unsigned long long)count);
}

static hc_status write_transaction(json_t *meta, bool *has_more) {
    uint64_t drops = hc_trace_dropped(HC_SERVICE_RECORDER);
    HC_TRY(hc_trace_drain(HC_SERVICE_RECORDER, BYTES_IN_A_TRANSACTION, store_record, has_more));
    if (drops > file.written_drops) HC_TRY(store_drops(drops - file.written_drops));
    bool has_new_meta = file.db && meta && !json_equal(meta, file.written_meta);
    if (has_new_meta) HC_TRY(store_meta(meta));
    if (file.db && !sqlite3_get_autocommit(file.db)) HC_TRY(execute("COMMIT"));

    file.written_drops = drops;
    if (has_new_meta) {
        json_decref(file.written_meta);
        file.written_meta = json_deep_copy(meta);
    }
    return HC_OK;
}

/* After a failure the spans stay with the recorder, and the next try starts afresh. */
static hc_status try_to_write(json_t *meta, int patience_ms, bool *has_more) {
    file.patience_ms = patience_ms;
    hc_status status = write_transaction(meta, has_more);
    hc_trace_settle(HC_SERVICE_RECORDER, status == HC_OK);
    if (status != HC_OK) disconnect(); /* which rolls back */
    return status;
}

static void complain(void) {
    hc_service_log(ACL_ERROR, "cannot write %s: %s. The records wait in the .trace file beside it.",
                   file.path, hc_message());
}

void hc_service_store_open(const char *folder) {
    gethostname(session.host, sizeof session.host - 1);
    snprintf(session.prefix, sizeof session.prefix, "%s/ms_service_%s-", folder, session.host);
    session.epoch_offset = hc_epoch_offset();

    hc_trace_plan plan = {
        .byte_limit = LARGEST_BACKLOG, .epoch_offset = session.epoch_offset, .is_drained = true};
    memcpy(plan.prefix, session.prefix, sizeof plan.prefix);
    hc_trace_open(HC_SERVICE_RECORDER, &plan);
}

bool hc_service_store_write(json_t *meta) {
    if (!*session.prefix || hc_now() < file.retry_at) return false;
    bool has_more = false;
    hc_status status = try_to_write(meta, TURN_PATIENCE_MS, &has_more);
    if (status == HC_OK) file.retry_at = 0;
    if (status == HC_OK || status == HC_TRY_AGAIN) return status == HC_OK && has_more;

    if (!file.retry_at) complain();
    file.retry_at = hc_now() + RETRY_AFTER;
    return false;
}

void hc_service_store_flush(json_t *meta) {
    hc_status status = HC_OK;
    for (bool has_more = true; has_more && status == HC_OK;)
        status = try_to_write(meta, CLOSING_PATIENCE_MS, &has_more);
    if (status == HC_OK)
        hc_trace_remove_if_stored(HC_SERVICE_RECORDER);
    else if (!file.retry_at)
        complain();
}

void hc_service_store_close(void) {
    uint64_t drops = hc_trace_dropped(HC_SERVICE_RECORDER);
    if (drops) hc_service_log(ACL_WARNING, "%llu records were lost", (unsigned long long)drops);
    hc_trace_close(HC_SERVICE_RECORDER);
    disconnect();
    hc_service_store_forget();
    *session.prefix = 0;
}

void hc_service_store_forget(void) {
    memset(&file, 0, sizeof file);
}
