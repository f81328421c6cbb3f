#include "runtime/gate.h"

#include <time.h>

#include "runtime/thread.h"

/* exit() may come from a signal handler on a thread that is itself inside the gate. */
enum { EXIT_PATIENCE_SECONDS = 5 };

static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static atomic_int closers;

void hc_gate_enter(void) {
    pthread_rwlock_rdlock(&gate);
}

bool hc_gate_try_enter(void) {
    return pthread_rwlock_tryrdlock(&gate) == 0;
}

void hc_gate_leave(void) {
    pthread_rwlock_unlock(&gate);
}

bool hc_gate_closing(void) {
    return atomic_load_explicit(&closers, memory_order_relaxed) > 0;
}

void hc_gate_shut(void) {
    closers++;
    pthread_rwlock_wrlock(&gate);
}

void hc_gate_reopen(void) {
    pthread_rwlock_unlock(&gate);
    closers--;
}

/* Runs after the program's own exit handlers and our other destructors, which may still wait, and
 * before the libraries that kernels use are torn down. Work that has not started never does. */
__attribute__((destructor(101))) static void shut_for_exit(void) {
    if (!hc_process_usable()) return;
    hc_process_mark_exiting();
    closers++;
    struct timespec limit = {.tv_sec = time(NULL) + EXIT_PATIENCE_SECONDS};
    pthread_rwlock_timedwrlock(&gate, &limit);
}
