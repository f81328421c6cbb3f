/* The recorder under threads. The Python tests check the rest. */
#include <glob.h>
#include <sqlite3.h>

#include "msServiceProfiler/msServiceProfiler.h"
#include "support.h"

enum { THREADS = 8, SPANS = 20000 };

static atomic_int starts, stops;

static void count_start(void) {
    starts++;
}

static void count_stop(void) {
    stops++;
}

static void *record_spans(void *unused) {
    char attributes[200];
    for (int i = 0; i < SPANS; i++) {
        SpanHandle span = StartSpanWithName("work");
        snprintf(attributes, sizeof attributes, "{\"i\":%d,\"padding\":\"%0100d\"}", i, 0);
        SpanEndEx("work", "Engine", attributes, span);
        if (i % 1000 == 0) AddMetaInfo("progress", attributes);
    }
    return unused;
}

static int64_t ask(sqlite3 *db, const char *query) {
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_prepare_v2(db, query, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    int64_t answer = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return answer;
}

TEST(threads_lose_nothing) {
    char home[] = "/tmp/hostcann-service-XXXXXX", pattern[4200];
    assert_non_null(mkdtemp(home));
    setenv("HOME", home, 1);
    RegisterProfilerStartCallback(count_start);
    RegisterProfilerStopCallback(count_stop);
    SpanHandle too_early = StartSpan();
    assert_false(IsEnable(0));
    StartServerProfiler();
    assert_true(IsEnable(20) && !IsEnable(21));
    snprintf(pattern, sizeof pattern, "%sms_service_*.db", GetProfPath());
    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, record_spans, NULL);
    SpanEndEx("too early", NULL, NULL, too_early);
    SpanEndEx("no such span", NULL, NULL, UINT64_MAX);
    MarkEventEx(NULL, NULL, NULL);
    MarkEvent("^name^:^old^,^domain^:^Request^,");
    MarkSpanAttr("{\"name\":\"old\",\"domain\":\"Request\"}", StartSpan());
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    StopServerProfiler();
    assert_true(starts == 1 && stops == 1);

    glob_t found;
    sqlite3 *db;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    char *path = found.gl_pathv[0];
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(ask(db, "SELECT count(*) FROM slice"), THREADS * SPANS + 3);
    assert_int_equal(ask(db, "SELECT count(DISTINCT tid || args) FROM slice WHERE name = 'work'"),
                     THREADS * SPANS);
    assert_int_equal(ask(db, "SELECT count(*) FROM slice WHERE name = 'old' AND cat = 'Request'"),
                     2);
    sqlite3_close(db);
    for (; strlen(path) >= strlen(home); *strrchr(path, '/') = 0) remove(path);
    globfree(&found);
}

SUITE(CASE(threads_lose_nothing))
