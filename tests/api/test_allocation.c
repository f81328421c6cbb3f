/* Fails each allocation of each workload in turn: once, and then for good. The workload must give
 * its result or say that memory ran out, be able to release all that it made, and leave nothing. */
#include <jansson.h>

#include "base/alloc.h"
#include "census.h"
#include "hccl/hccl.h"
#include "workloads.h"

/* A cache can grow in one run, and a worker can be late to free. Only a leak grows in every run. */
enum { RUNS_TO_PROVE_A_LEAK = 16 };
/* Long sweeps take strides where each step says little: a lasting failure differs only in the
 * clearing up, and TSan, which is slow, has little to see in converting and planning. */
enum { STEPS_IN_FULL = 200, STRIDE = 13 };
__attribute__((weak)) void __tsan_init(void);

typedef struct sweep {
    void (*run)(test_scope *);
    bool lasts;
    int patience; /* in seconds, for threads to end */
    uint64_t failing, absorbed;
    test_scope last;
    const char *complaint;
} sweep;

static aclrtContext home;
static census baseline;

static bool says_out_of_memory(const test_scope *t) {
    bool has_code = t->status == ACL_ERROR_BAD_ALLOC ||
                    t->status == ACL_ERROR_RT_MEMORY_ALLOCATION ||
                    t->status == ACL_ERROR_RT_RESOURCE_ALLOC_FAIL || t->status == HCCL_E_MEMORY ||
                    t->status == HCCL_E_UNAVAIL;
    return has_code && strstr(t->message, "memory");
}

/* Gives whether it got as far as the allocation that fails. */
static bool run_once(sweep *s) {
    s->last = (test_scope){0};
    hc_alloc_watch(s->failing, s->lasts ? UINT64_MAX : s->failing);
    s->run(&s->last);
    end_scope(&s->last);
    bool has_struck = hc_alloc_unwatch() >= s->failing;
    OK(aclrtSetCurrentContext(home));
    bool is_sound = is_going(&s->last) || (has_struck && says_out_of_memory(&s->last));
    if (!is_sound) s->complaint = "outcome";
    return has_struck;
}

static bool run_until_steady(sweep *s) {
    for (int run = 0; run < RUNS_TO_PROVE_A_LEAK; run++) {
        int64_t before = hc_alloc_balance();
        bool has_struck = run_once(s);
        bool has_grown = hc_alloc_balance() > before;
        if (!s->complaint && (has_grown || !has_struck))
            s->complaint = find_excess(&baseline, s->patience);
        if (s->complaint || hc_alloc_balance() <= before) return has_struck;
    }
    s->complaint = "heap blocks";
    return true;
}

static sweep run_sweep(void (*run)(test_scope *), bool lasts, int patience) {
    sweep s = {run, lasts, patience, 1};
    while (run_until_steady(&s) && !s.complaint) {
        s.absorbed += is_going(&s.last);
        s.failing += (lasts || __tsan_init) && s.failing > STEPS_IN_FULL ? STRIDE : 1;
    }
    return s;
}

static void survives(void **state) {
    const workload *w = *state;
    for (int lasts = 0; lasts <= 1; lasts++) {
        sweep s = run_sweep(w->run, lasts, 60);
        if (s.complaint)
            fail_msg("wrong %s when allocation %zu fails%s: %d, %s", s.complaint, (size_t)s.failing,
                     lasts ? " for good" : "", s.last.status, s.last.message);
        assert_true(s.failing > 10 + s.absorbed);
        if (!lasts)
            print_message("%zu allocations failed, and %zu did no harm\n", (size_t)s.failing - 1,
                          (size_t)s.absorbed);
    }
}

/* Jansson carries on past a failure, and would leave out what it could not make. */
static void describe_a_graph(test_scope *t) {
    char path[] = "/tmp/hostcann-graph-XXXXXX", text[1024] = "";
    void *memory = scope_memory(t, 8);
    aclrtStream stream = scope_stream(t);
    begin_capture(t, stream);
    STEP(t, aclrtMemsetAsync(memory, 8, 1, 8, stream));
    aclmdlRI graph = end_capture(t, stream);
    close(mkstemp(path));
    STEP(t, aclmdlRIDebugJsonPrint(graph, path, 0));
    FILE *file = fopen(path, "re");
    EXPECT(t, file && fread(text, 1, sizeof text - 1, file) && strstr(text, "\"bytes\": 8"));
    if (file) fclose(file);
    unlink(path);
}

static HC_VECTOR(void *) forgotten;

static void forget_a_block_on_failure(test_scope *t) {
    void *block = hc_alloc(1);
    scope_event(t);
    if (block && !is_going(t))
        forgotten.items[forgotten.count++] = block;
    else
        hc_free(block);
}

static void forget_an_event_on_failure(test_scope *t) {
    aclrtEvent event = NULL;
    STEP(t, aclrtCreateEvent(&event));
    scope_event(t);
    if (is_going(t))
        aclrtDestroyEvent(event);
    else
        forgotten.items[0] = event;
}

static void ignore_a_failure(test_scope *t) {
    aclrtEvent event = NULL;
    aclrtCreateEvent(&event);
    STEP(t, aclrtDestroyEvent(event));
}

TEST(planted_faults_are_found) {
    OK(HC_RESERVE(&forgotten, RUNS_TO_PROVE_A_LEAK));
    assert_string_equal(run_sweep(ignore_a_failure, false, 60).complaint, "outcome");
    assert_string_equal(run_sweep(forget_a_block_on_failure, false, 60).complaint, "heap blocks");
    while (forgotten.count) hc_free(forgotten.items[--forgotten.count]);
    assert_string_equal(run_sweep(forget_an_event_on_failure, false, 0).complaint, "handles");
    OK(aclrtDestroyEvent(forgotten.items[0]));
}

static int begin_audit(void **state) {
    /* A rank that waits for one that has failed must hang the test, and not merely slow it. */
    setenv("HCCL_CONNECT_TIMEOUT", "100000", true);
    /* The library cannot do this, since the program may have its own use for Jansson. */
    json_set_alloc_funcs(hc_alloc_uninitialized, hc_free);
    hc_alloc_is_audited = true;
    begin_census();
    OK(set_up(state));
    OK(aclrtGetCurrentContext(&home));
    static test_scope prepared;
    prepare_workloads(&prepared);
    assert_string_equal(prepared.message, "");
    baseline = take_census();
    return 0;
}

int main(int argc, char **argv) {
    static const workload description = {"describe_a_graph", describe_a_graph};
    struct CMUnitTest tests[32] = {cmocka_unit_test(planted_faults_are_found)};
    for (size_t i = 0; i <= workload_count; i++) {
        const workload *w = i < workload_count ? &workloads[i] : &description;
        tests[i + 1] = (struct CMUnitTest){w->name, survives, .initial_state = (void *)w};
    }
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests("allocation", tests, workload_count + 2, begin_audit, NULL);
}
