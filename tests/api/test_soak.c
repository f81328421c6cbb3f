/* Threads come and go, and run the workloads side by side. They also use a model, a graph and a
 * communicator that stay. Between rounds the process must hold no more than it did.
 *
 * usage: test_soak [SECONDS]. With a time it rests between rounds, and prints as it goes. */
#include "base/sync.h"
#include "census.h"
#include "models.h"
#include "ranks.h"
#include "workloads.h"

enum { THREADS_IN_A_ROUND = 4, JOBS_IN_A_THREAD = 6, MOST_ROWS = 40 };
enum { QUICK_ROUNDS = 40, QUARTERS = 4 };
/* Rest, as a multiple of the time that the round took. */
enum { REST = 4 };

/* How far the floor of a gauge may rise from the second quarter to the last. */
static const int64_t allowances[GAUGES] = {
    [WORKERS] = 12, [HEAP_BYTES] = 512 << 10, [MAPPINGS] = 64, [RESIDENT_BYTES] = 16 << 20};

static int64_t duration;

static struct {
    test_scope scope;
    aclrtContext context;
    open_model model;
    branch_io io;
    aclrtStream stream;
    aclmdlRI graph;
    team ranks;
} resident;

static void settle_in(void) {
    test_scope *t = &resident.scope;
    STEP(t, aclrtGetCurrentContext(&resident.context));
    prepare_workloads(t);
    resident.model.output = "kept";
    resident.model.id = load_image(t, convert_open(t, &resident.model));
    for (int64_t rows = 1; rows <= MOST_ROWS && is_going(t); rows++) { /* to fill its cache */
        test_scope once = {0};
        run_open(&once, &resident.model, rows, NULL);
        note_status(t, end_scope(&once));
    }
    uint32_t branches = load_image(t, build_branches(t, false));
    resident.io = prepare_branch_io(t);
    resident.stream = scope_stream(t);
    begin_capture(t, resident.stream);
    STEP(t, aclmdlExecuteAsync(branches, resident.io.inputs, resident.io.outputs, resident.stream));
    resident.graph = end_capture(t, resident.stream);
    resident.ranks = seat_ranks(t, 2);
    join_all(t, &resident.ranks);
}

/* For one thread at a time. The graph is replayed on an old stream and a new one. */
static void use_graph_and_ranks(test_scope *t) {
    aclrtStream streams[] = {resident.stream, scope_stream(t)};
    for (int i = 0; i < 2; i++) {
        STEP(t, aclmdlRIExecuteAsync(resident.graph, streams[i]));
        STEP(t, aclrtSynchronizeStream(streams[i]));
        EXPECT(t, take_branch_result(&resident.io));
    }
    run_collectives(t, &resident.ranks, false);
    run_collectives(t, &resident.ranks, true);
}

typedef struct visitor {
    pthread_t thread;
    uint64_t seed;
    bool is_first;
    const char *job;
    test_scope scope;
} visitor;

static void *visit(void *argument) {
    visitor *v = argument;
    test_scope *t = &v->scope;
    for (int job = 0; job < JOBS_IN_A_THREAD && is_going(t); job++) {
        const workload *w = &workloads[random_below(&v->seed, (uint32_t)workload_count)];
        bool stays = job == 0;
        v->job = stays ? "what stays" : w->name;
        STEP(t, aclrtSetCurrentContext(resident.context));
        if (stays)
            run_open(t, &resident.model, 1 + random_below(&v->seed, MOST_ROWS), scope_stream(t));
        else
            w->run(t);
        if (stays && v->is_first) use_graph_and_ranks(t);
        end_scope(t);
    }
    return NULL;
}

static void run_round(uint64_t round) {
    visitor visitors[THREADS_IN_A_ROUND];
    for (uint64_t i = 0; i < THREADS_IN_A_ROUND; i++) {
        visitors[i] = (visitor){.seed = round * THREADS_IN_A_ROUND + i, .is_first = i == 0};
        assert_int_equal(pthread_create(&visitors[i].thread, NULL, visit, &visitors[i]), 0);
    }
    for (int i = 0; i < THREADS_IN_A_ROUND; i++) pthread_join(visitors[i].thread, NULL);
    for (const visitor *v = visitors; v < visitors + THREADS_IN_A_ROUND; v++)
        if (!is_going(&v->scope))
            fail_msg("round %zu, %s: %d, %s", (size_t)round, v->job, v->scope.status,
                     v->scope.message);
}

/* Caches make a gauge wander, but only a leak raises its lowest reading. */
typedef struct floors {
    int64_t of[GAUGES];
} floors;

static floors no_readings(void) {
    floors f;
    for (gauge g = 0; g < GAUGES; g++) f.of[g] = INT64_MAX;
    return f;
}

static void take_readings(floors *f) {
    for (gauge g = 0; g < GAUGES; g++) {
        int64_t now = read_gauge(g);
        f->of[g] = HC_MIN(f->of[g], now);
    }
}

/* Sanitizers keep freed memory, and their own records of it. */
__attribute__((weak)) void __sanitizer_print_stack_trace(void);

static const char *find_growth(const floors *early, const floors *late) {
    /* Under qemu, the resident memory is the emulator's, which keeps some for every thread. */
    gauge end = __sanitizer_print_stack_trace ? MAPPINGS : IS_EMULATED ? RESIDENT_BYTES : GAUGES;
    for (gauge g = EXACT_GAUGES; g < end; g++)
        if (late->of[g] - early->of[g] > allowances[g]) return gauge_names[g];
    return NULL;
}

static void print_floors(const floors *f, uint64_t rounds) {
    print_message("after %zu rounds:", (size_t)rounds);
    for (gauge g = 0; g < GAUGES; g++)
        print_message(" %lld %s%s", (long long)f->of[g], gauge_names[g],
                      g + 1 < GAUGES ? "," : "\n");
    fflush(stdout);
}

TEST(nothing_grows) {
    census empty = take_census();
    settle_in();
    OK(resident.scope.status);
    census settled = take_census();
    settled.counts[DEVICE_BYTES] += MIB; /* since the plans that the open model keeps vary */

    floors quarters[QUARTERS];
    uint64_t round = 0;
    for (floors *f = quarters; f < quarters + QUARTERS; f++) {
        *f = no_readings();
        int64_t until = hc_now() + duration / QUARTERS;
        do {
            int64_t start = hc_now();
            run_round(++round);
            const char *excess = find_excess(&settled, 60);
            if (excess) fail_msg("round %zu left %s", (size_t)round, excess);
            take_readings(f);
            if (duration) usleep((useconds_t)(REST * (hc_now() - start) / HC_MICROSECOND));
        } while (duration ? hc_now() < until : round % (QUICK_ROUNDS / QUARTERS) != 0);
        print_floors(f, round);
    }
    const char *growth = find_growth(&quarters[1], &quarters[QUARTERS - 1]);
    OK(end_scope(&resident.scope));
    if (growth || (growth = find_excess(&empty, 60))) fail_msg("%s grew", growth);
}

static void *wait_at(void *barrier) {
    pthread_barrier_wait(barrier);
    return NULL;
}

TEST(planted_growth_is_found) {
    census before = take_census();
    int descriptor = dup(STDERR_FILENO);
    assert_string_equal(find_excess(&before, 0), "descriptors");
    close(descriptor);

    pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    assert_int_equal(pthread_create(&thread, NULL, wait_at, &barrier), 0);
    assert_string_equal(find_excess(&before, 0), "threads");
    wait_at(&barrier);
    pthread_join(thread, NULL);
    assert_null(find_excess(&before, 60));

    floors early = no_readings(), late = no_readings();
    take_readings(&early);
    void *volatile block = malloc(MIB);
    take_readings(&late);
    free(block);
    assert_string_equal(find_growth(&early, &late), "heap bytes");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {CASE(planted_growth_is_found), CASE(nothing_grows)};
    duration = argc > 1 ? strtol(argv[1], NULL, 10) * HC_SECOND : 0;
    begin_census();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
