#include "tools/service/store.h"

#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/sync.h"
#include "tools/service/log.h"

/* A rollback journal, so that the one file is whole even after a kill. */
static const char schema[] =
    "PRAGMA synchronous = OFF; PRAGMA page_size = 16384; BEGIN; PRAGMA user_version = 1;"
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
    char folder[PATH_MAX];
    int64_t epoch_offset;
} session;

static struct {
    char path[PATH_MAX + 128];
    sqlite3 *db;
    sqlite3_stmt *insert;
    bool has_failed;
    uint32_t last_thread;
    uint64_t uncommitted, lost;
    json_t *written_meta;
} file;

static bool check(int code) {
    if (code == SQLITE_OK || code == SQLITE_DONE) return true;
    if (!file.has_failed)
        hc_service_log(ACL_ERROR, "recording has stopped, and the server goes on: %s: %s",
                       file.path, sqlite3_errstr(code));
    file.has_failed = true;
    return false;
}

/* Takes what sqlite3_mprintf gave. */
static bool execute(char *statement) {
    int code = statement ? sqlite3_exec(file.db, statement, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(statement);
    return check(code);
}

static void set_meta(const char *name, const char *value) {
    execute(sqlite3_mprintf("REPLACE INTO Meta VALUES (%Q, %Q, '')", name, value));
}

static void connect(void) {
    char host[64] = "", parent[16];
    gethostname(host, sizeof host - 1);
    snprintf(parent, sizeof parent, "%d", getppid());
    snprintf(file.path, sizeof file.path, "%s/ms_service_%s-%d.db", session.folder, host, getpid());
    int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW;
    if (!check(sqlite3_open_v2(file.path, &file.db, flags, NULL)) ||
        !check(sqlite3_exec(file.db, schema, NULL, NULL, NULL)) ||
        !check(sqlite3_prepare_v2(file.db, insertion, -1, &file.insert, NULL)))
        return;
    sqlite3_bind_int(file.insert, 7, getpid());
    set_meta("hostname", host);
    set_meta("ppid", parent);
    execute(sqlite3_mprintf("REPLACE INTO process VALUES (%d, %Q, %Q, 0, %Q)", getpid(),
                            program_invocation_short_name, host, parent));
}

static void insert(const hc_service_span *span) {
    if (span->thread != file.last_thread)
        execute(sqlite3_mprintf("INSERT OR IGNORE INTO thread VALUES (%u, %u, %d, 'Thread %u', 0)",
                                span->thread, span->thread, getpid(), span->thread));
    file.last_thread = span->thread;
    sqlite3_bind_int64(file.insert, 1, span->start + session.epoch_offset);
    sqlite3_bind_int64(file.insert, 2, span->end + session.epoch_offset);
    sqlite3_bind_text(file.insert, 3, span->name, -1, SQLITE_STATIC);
    sqlite3_bind_int64(file.insert, 4, span->thread);
    sqlite3_bind_text(file.insert, 5, span->domain, -1, SQLITE_STATIC);
    sqlite3_bind_text(file.insert, 6, *span->attributes ? span->attributes : "{}", -1,
                      SQLITE_STATIC);
    check(sqlite3_step(file.insert));
    sqlite3_reset(file.insert);
}

/* The older calls give one message. It may lack its braces, and have carets for quotes. */
static json_t *parse_message(const char *message) {
    json_t *parsed = json_loads(message, 0, NULL);
    size_t length = strlen(message);
    char *mended = parsed ? NULL : hc_alloc(length + 3);
    if (!mended) return parsed;
    bool has_braces = *message == '{';
    length -= length > 0 && message[length - 1] == ',';
    snprintf(mended, length + 3, has_braces ? "%.*s" : "{%.*s}", (int)length, message);
    for (char *c = mended; (c = strchr(c, '^'));) *c = '"';
    parsed = json_loads(mended, 0, NULL);
    hc_free(mended);
    return parsed;
}

static void insert_unnamed(hc_service_span span) {
    json_t *message = parse_message(span.attributes);
    const char *name = json_string_value(json_object_get(message, "name")),
               *domain = json_string_value(json_object_get(message, "domain"));
    char *attributes = json_is_object(message) ? json_dumps(message, JSON_COMPACT) : NULL;
    span.name = name ? name : attributes ? "" : span.attributes;
    span.domain = domain ? domain : "";
    span.attributes = attributes ? attributes : "";
    insert(&span);
    free(attributes);
    json_decref(message);
}

void hc_service_store_open(const char *folder) {
    session.epoch_offset = hc_epoch_offset();
    snprintf(session.folder, sizeof session.folder, "%s", folder);
}

void hc_service_store_add(const hc_service_span *span) {
    if (!*session.folder) return; /* it ended just as recording did */
    file.uncommitted++;
    if (!file.db && !file.has_failed) connect();
    if (file.has_failed) return;
    if (sqlite3_get_autocommit(file.db)) execute(sqlite3_mprintf("BEGIN"));
    if (span->name)
        insert(span);
    else
        insert_unnamed(*span);
}

void hc_service_store_commit(json_t *meta, uint64_t dropped) {
    file.lost += dropped;
    if (!file.db || file.has_failed) return;
    bool has_new_meta = meta && !json_equal(meta, file.written_meta);
    if (sqlite3_get_autocommit(file.db) &&
        !((has_new_meta || dropped) && execute(sqlite3_mprintf("BEGIN"))))
        return;
    if (has_new_meta) {
        const char *name;
        json_t *value;
        json_object_foreach(meta, name, value) set_meta(name, json_string_value(value));
        json_decref(file.written_meta);
        file.written_meta = json_deep_copy(meta);
    }
    if (dropped) {
        char count[32];
        snprintf(count, sizeof count, "%llu", (unsigned long long)file.lost);
        set_meta("dropped", count);
    }
    /* While a reader has the file, the transaction stays open for the next try. */
    int code = sqlite3_exec(file.db, "COMMIT", NULL, NULL, NULL);
    if (code != SQLITE_BUSY && check(code)) file.uncommitted = 0;
}

void hc_service_store_close(void) {
    if (file.db) sqlite3_busy_timeout(file.db, 10000);
    hc_service_store_commit(NULL, 0);
    if (file.lost + file.uncommitted)
        hc_service_log(ACL_WARNING, "%llu records were lost",
                       (unsigned long long)file.lost + file.uncommitted);
    sqlite3_finalize(file.insert);
    sqlite3_close(file.db);
    json_decref(file.written_meta);
    hc_service_store_forget();
    *session.folder = 0;
}

void hc_service_store_forget(void) {
    memset(&file, 0, sizeof file);
}
