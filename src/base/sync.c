#include "base/sync.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* About the cost of sleeping and being woken, so spinning at worst doubles it. */
#define SPIN_TIME (40 * HC_MICROSECOND)
/* The thread we wait for may need this very core. */
enum { ROUNDS_PER_YIELD = 64 };

int64_t hc_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * HC_SECOND + now.tv_nsec;
}

int64_t hc_epoch_offset(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * HC_SECOND + now.tv_nsec - hc_now();
}

int64_t hc_deadline_after_ms(int64_t timeout_ms) {
    return timeout_ms < 0 ? HC_NEVER : hc_now() + timeout_ms * HC_MILLISECOND;
}

int hc_milliseconds_until(int64_t deadline) {
    if (deadline == HC_NEVER) return -1;
    int64_t left = HC_MAX(deadline - hc_now(), 0);
    return (int)HC_MIN(hc_divide_up(left, HC_MILLISECOND), INT32_MAX);
}

/* Returns whether it gave up the core. */
static bool relax(unsigned round) {
    if (round % ROUNDS_PER_YIELD == 0) return sched_yield() == 0;
    hc_pause();
    return false;
}

void hc_spinlock_contend(hc_spinlock *lock) {
    unsigned round = 0;
    do {
        while (atomic_load_explicit(&lock->held, memory_order_relaxed)) relax(++round);
    } while (atomic_exchange_explicit(&lock->held, true, memory_order_acquire));
}

bool hc_spin(hc_spinner *spinner) {
    if (!relax(++spinner->rounds)) return true;
    int64_t now = hc_now();
    if (!spinner->until) spinner->until = now + SPIN_TIME;
    return now < spinner->until;
}

bool hc_notification_await(hc_notification *notification, uint32_t token, int64_t deadline) {
    struct timespec until = hc_timespec(deadline);
    long result = syscall(SYS_futex, &notification->posts, FUTEX_WAIT_BITSET_PRIVATE, token,
                          deadline == HC_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    return result == 0 || errno != ETIMEDOUT;
}

void hc_notification_post(hc_notification *notification) {
    atomic_fetch_add(&notification->posts, 1);
    syscall(SYS_futex, &notification->posts, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
