/* The contract of the compute threads. */
#include <dirent.h>
#include <fenv.h>
#include <sys/wait.h>

#include "base/parallel.h"
#include "base/sync.h"
#include "support.h"

enum { THREADS = 4, COSTLY = 1 << 20, MOST_ITEMS = 100 };

#define PATIENCE (30 * HC_SECOND)

__attribute__((constructor)) static void choose_threads(void) {
    setenv("HOSTCANN_THREADS", "4", 1);
}

static bool becomes_true(const atomic_bool *flag) {
    for (int64_t deadline = hc_now() + PATIENCE; !*flag && hc_now() < deadline;) usleep(100);
    return *flag;
}

/* ---- Every item is done once ---- */

typedef struct tally {
    int visits[MOST_ITEMS]; /* not atomic, so that TSan sees whether the caller waits for them */
    atomic_bool is_in_use[THREADS], was_shared;
} tally;

static void visit(void *context, int64_t begin, int64_t end, int thread) {
    tally *t = context;
    if (thread >= THREADS || atomic_exchange(&t->is_in_use[thread], true)) {
        t->was_shared = true;
        return;
    }
    if (begin == 0) usleep(100); /* so that the others come to help */
    for (int64_t i = begin; i < end; i++) t->visits[i]++;
    t->is_in_use[thread] = false;
}

/* Gives NULL if every loop was right. */
static void *run_random_loops(void *first_seed) {
    uint64_t seed = (uintptr_t)first_seed;
    for (int round = 0; round < 100; round++) {
        tally t = {0};
        int64_t count = random_below(&seed, MOST_ITEMS), cost = random_below(&seed, 8000);
        hc_parallel_for(count, cost, visit, &t);

        if (t.was_shared) return "two calls had one thread number";
        for (int i = 0; i < MOST_ITEMS; i++)
            if (t.visits[i] != (i < count)) return "an item was not done once";
    }
    return NULL;
}

TEST(each_item_is_done_once_however_many_threads_call) {
    enum { CALLERS = 12 }; /* more than the loops that can have helpers at one time */
    assert_null(run_random_loops((void *)1));

    pthread_t callers[CALLERS];
    for (uintptr_t i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, run_random_loops, (void *)(i + 2)), 0);
    for (int i = 0; i < CALLERS; i++) {
        void *complaint;
        pthread_join(callers[i], &complaint);
        assert_null(complaint);
    }
}

static void run_inner_loops(void *failed, int64_t begin, int64_t end, int thread) {
    (void)end, (void)thread;
    if (hc_parallel_threads(MOST_ITEMS, COSTLY) != 1 || run_random_loops((void *)(begin + 1)))
        *(atomic_bool *)failed = true;
}

TEST(a_loop_inside_a_loop_stays_on_its_thread) {
    atomic_bool failed = false;
    while (hc_parallel_threads(THREADS, COSTLY) < THREADS) usleep(1000);
    hc_parallel_for(THREADS, COSTLY, run_inner_loops, &failed);
    assert_false(failed);
}

/* ---- A loop in which the whole team meets ---- */

typedef struct meeting {
    atomic_int arrivals;
    atomic_bool is_full, may_leave, has_odd_rounding;
} meeting;

static void attend(void *context, int64_t begin, int64_t end, int thread) {
    (void)begin, (void)end;
    meeting *m = context;
    volatile float one = 1;
    if (thread > 0 && one + 1e-10F != one) m->has_odd_rounding = true;
    if (++m->arrivals == THREADS) m->is_full = true;
    if (becomes_true(&m->is_full)) becomes_true(&m->may_leave);
}

static void *hold_meeting(void *m) {
    /* On a busy machine, earlier loops may have left callers working alone for a while. */
    while (hc_parallel_threads(THREADS, COSTLY) < THREADS) usleep(1000);
    hc_parallel_for(THREADS, COSTLY, attend, m);
    return NULL;
}

static bool whole_team_works(void) {
    meeting m = {.may_leave = true};
    int64_t deadline = hc_now() + PATIENCE;
    hold_meeting(&m);
    return m.is_full && hc_now() < deadline && !m.has_odd_rounding;
}

TEST(no_loop_waits_for_another_or_for_a_helper_that_is_elsewhere) {
    meeting m = {0};
    pthread_t holder;
    assert_int_equal(pthread_create(&holder, NULL, hold_meeting, &m), 0);
    bool holds_every_helper = becomes_true(&m.is_full);

    int64_t deadline = hc_now() + PATIENCE / 2;
    void *complaint = run_random_loops((void *)1);
    bool did_not_wait = hc_now() < deadline;
    m.may_leave = true;
    pthread_join(holder, NULL);

    assert_true(holds_every_helper && did_not_wait);
    assert_null(complaint);
}

static int count_helpers(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    assert_non_null(tasks);
    for (const struct dirent *task; tasks && (task = readdir(tasks));) {
        char path[300], name[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
        FILE *file = fopen(path, "re");
        if (file && fgets(name, sizeof name, file) && strcmp(name, "hc-compute\n") == 0) count++;
        if (file) fclose(file);
    }
    if (tasks) closedir(tasks);
    return count;
}

TEST(idle_helpers_end_and_new_ones_do_not_inherit_the_rounding) {
    assert_true(whole_team_works());
    assert_true(count_helpers() > 0);
    for (int64_t deadline = hc_now() + PATIENCE; count_helpers() && hc_now() < deadline;)
        usleep(10000);
    assert_int_equal(count_helpers(), 0);

    fesetround(FE_UPWARD);
    bool works = whole_team_works();
    fesetround(FE_TONEAREST);
    assert_true(works);
}

TEST(a_child_forked_in_the_middle_of_a_loop_has_a_team_of_its_own) {
#if defined(__SANITIZE_THREAD__) || IS_EMULATED
    skip(); /* neither can start threads in the child of a threaded process */
#endif
    meeting m = {0};
    pthread_t holder;
    assert_int_equal(pthread_create(&holder, NULL, hold_meeting, &m), 0);
    bool holds_every_helper = becomes_true(&m.is_full);

    pid_t child = fork();
    if (child == 0) _exit(whole_team_works() && !run_random_loops((void *)1) ? 0 : 1);
    m.may_leave = true;
    pthread_join(holder, NULL);

    int status;
    assert_true(holds_every_helper);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

SUITE(CASE(each_item_is_done_once_however_many_threads_call),
      CASE(a_loop_inside_a_loop_stays_on_its_thread),
      CASE(no_loop_waits_for_another_or_for_a_helper_that_is_elsewhere),
      CASE(idle_helpers_end_and_new_ones_do_not_inherit_the_rounding),
      CASE(a_child_forked_in_the_middle_of_a_loop_has_a_team_of_its_own))
