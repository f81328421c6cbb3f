#include "base/parallel.h"

#include <omp.h>
#include <stdatomic.h>

#include "base/settings.h"

/* A few microseconds of streaming through memory. */
enum { LEAST_COST_PER_THREAD = 16384 };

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

void hc_parallel_for(int64_t count, int64_t cost, hc_parallel_body *body, void *context) {
    if (count <= 0) return;
    double worthwhile = (double)count * (double)cost / LEAST_COST_PER_THREAD;
    int threads = count < 2 || worthwhile < 2 ? 1 : hc_team_size();
    if (threads == 1) {
        body(context, 0, count, 0);
        return;
    }
    /* The whole team always forks, since OpenMP ends the threads that a smaller one leaves out. */
#pragma omp parallel num_threads(threads)
    {
        int thread = omp_get_thread_num(), team = omp_get_num_threads();
        int64_t parts = worthwhile < team ? (int64_t)worthwhile : team;
        int64_t share = (count + parts - 1) / parts, begin = thread * share;
        if (begin < count) body(context, begin, HC_MIN(count, begin + share), thread);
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
