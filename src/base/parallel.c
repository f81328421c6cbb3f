#include "base/parallel.h"

#include <omp.h>
#include <stdatomic.h>

#include "base/settings.h"
#include "base/sync.h"

/* A few microseconds of streaming through memory. */
enum { LEAST_COST_PER_THREAD = 16384 };
enum { MOST_BALANCED_SHARES = 64 };

int hc_thread_count(void) {
    return hc_settings_get()->threads;
}

static atomic_int core_sharers = 1;

int hc_team_size(void) {
    const hc_settings *settings = hc_settings_get();
    return settings->threads_are_chosen ? settings->threads
                                        : HC_MAX(settings->threads / core_sharers, 1);
}

void hc_team_share_cores(int sharers) {
    core_sharers = sharers;
}

/* When other processes have the cores, each fork waits out a time slice for its helpers, and can
 * take a hundred times as long as the work. After two late starts close together, we work alone. */
#define LATE_START HC_MILLISECOND
#define CLOSE_TOGETHER (40 * HC_MILLISECOND)
#define TIME_ALONE (200 * HC_MILLISECOND)
static _Atomic int64_t last_late_start, alone_until;

static void note_start(int64_t forked_at) {
    int64_t now = hc_now();
    if (now - forked_at < LATE_START) return;
    int64_t earlier = atomic_exchange(&last_late_start, now);
    if (earlier < forked_at && forked_at - earlier < CLOSE_TOGETHER) alone_until = now + TIME_ALONE;
}

int hc_parallel_shares(int64_t count, int64_t cost) {
    double worthwhile = HC_MIN((double)count, (double)count * (double)cost / LEAST_COST_PER_THREAD);
    if (worthwhile < 2 || hc_now() < alone_until) return 1;
    return (int)HC_MIN(worthwhile, hc_team_size());
}

void hc_parallel_for(int64_t count, int64_t cost, hc_parallel_body *body, void *context) {
    if (count <= 0) return;
    int shares = hc_parallel_shares(count, cost);
    if (shares == 1) {
        body(context, 0, count, 0);
        return;
    }
    int64_t forked_at = hc_now();
    /* The whole team always forks, since OpenMP ends the threads that a smaller one leaves out. */
#pragma omp parallel num_threads(hc_team_size())
    {
        note_start(forked_at);
        int thread = omp_get_thread_num(), parts = HC_MIN(shares, omp_get_num_threads());
        int64_t share = (count + parts - 1) / parts, begin = thread * share;
        if (begin < count) body(context, begin, HC_MIN(count, begin + share), thread);
    }
}

/* Its owner takes from the front, and helpers from the back, so that each keeps to nearby data. */
typedef struct share {
    _Alignas(64) _Atomic int64_t left;
    _Atomic int64_t end;
} share;

static bool take_one(share *s) {
    return atomic_load_explicit(&s->left, memory_order_relaxed) > 0 && s->left-- > 0;
}

void hc_parallel_each(int64_t count, int64_t cost, hc_parallel_body *body, void *context) {
    share shares[MOST_BALANCED_SHARES];
    int parts = hc_parallel_shares(count, cost);
    if (parts == 1 || parts > MOST_BALANCED_SHARES) {
        hc_parallel_for(count, cost, body, context);
        return;
    }
    for (int i = 0; i < parts; i++) {
        atomic_init(&shares[i].end, count * (i + 1) / parts);
        atomic_init(&shares[i].left, count * (i + 1) / parts - count * i / parts);
    }
    int64_t forked_at = hc_now();
#pragma omp parallel num_threads(hc_team_size())
    {
        note_start(forked_at);
        int thread = omp_get_thread_num();
        for (int turn = 0; turn < parts && thread < parts; turn++) {
            share *s = &shares[(thread + turn) % parts];
            for (int64_t next = count * thread / parts; take_one(s);) {
                int64_t item = turn == 0 ? next++ : --s->end;
                body(context, item, item + 1, thread);
            }
        }
    }
}

int hc_team_enter(int size) {
    int previous = omp_get_max_threads();
    omp_set_num_threads(size);
    return previous;
}

void hc_team_leave(int previous) {
    omp_set_num_threads(previous);
}

void hc_team_dismiss(void) {
    omp_pause_resource(omp_pause_soft, omp_get_initial_device());
}
