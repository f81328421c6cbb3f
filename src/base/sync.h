/* Time, locks and waiting. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "base/status.h"

/* Times are nanoseconds on the monotonic clock. */
#define HC_NEVER INT64_MAX
#define HC_MICROSECOND INT64_C(1000)
#define HC_MILLISECOND INT64_C(1000000)
#define HC_SECOND INT64_C(1000000000)

int64_t hc_now(void);
/* What to add to such a time to get Unix time. */
int64_t hc_epoch_offset(void);
/* A negative timeout is HC_NEVER. */
int64_t hc_deadline_after_ms(int64_t timeout_ms);
/* The reverse, for poll. */
int hc_milliseconds_until(int64_t deadline);

static inline struct timespec hc_timespec(int64_t time) {
    return (struct timespec){.tv_sec = time / HC_SECOND, .tv_nsec = time % HC_SECOND};
}

static inline hc_status hc_unlock_with(pthread_mutex_t *mutex, hc_status status) {
    pthread_mutex_unlock(mutex);
    return status;
}

/* Makes a call with the mutex held, and gives its status. */
#define HC_LOCKED(mutex, call) (pthread_mutex_lock(mutex), hc_unlock_with(mutex, call))

/* For sections of a few instructions that never sleep. Zero is unlocked. */
typedef struct hc_spinlock {
    atomic_bool held;
} hc_spinlock;

void hc_spinlock_contend(hc_spinlock *lock);

static inline void hc_spin_lock(hc_spinlock *lock) {
    if (atomic_exchange_explicit(&lock->held, true, memory_order_acquire))
        hc_spinlock_contend(lock);
}

static inline void hc_spin_unlock(hc_spinlock *lock) {
    atomic_store_explicit(&lock->held, false, memory_order_release);
}

/* One turn of a busy wait, which keeps the core. */
static inline void hc_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Waking a sleeper costs hundreds of times a spinning hand-off, so waiters spin first:
 *     for (hc_spinner spinner = {0}; !done && hc_spin(&spinner);) {}
 * hc_spin turns false when it is time to sleep. */
typedef struct hc_spinner {
    unsigned rounds;
    int64_t until;
} hc_spinner;

bool hc_spin(hc_spinner *spinner);

/* A place to sleep until something changes. Prepare, test the condition, and then await with the
 * token: a post after the preparation is never missed. Zeroed, it is ready for use.
 *
 * It is for our own threads. A call blocks the program's thread through base/wait.h. */
typedef struct hc_notification {
    _Atomic uint32_t posts;
} hc_notification;

static inline uint32_t hc_notification_prepare(hc_notification *notification) {
    return atomic_load(&notification->posts);
}

/* False if the deadline passed. May return early: errno is EINTR if that was for a signal. */
bool hc_notification_await(hc_notification *notification, uint32_t token, int64_t deadline);
/* Wakes all who await it. */
void hc_notification_post(hc_notification *notification);

/* Makes a counter at least the value. */
static inline void hc_atomic_raise(_Atomic uint64_t *counter, uint64_t value) {
    uint64_t seen = *counter;
    while (seen < value && !atomic_compare_exchange_weak(counter, &seen, value)) {
    }
}

/* Starts a detached thread that takes none of the program's signals. It may take a while, so no
 * spinlock may be held. Fails with HC_NO_THREAD. */
hc_status hc_spawn(const char *name, void *(*main)(void *), void *argument);
