/* Time, locks and waiting. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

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

/* A place to sleep until something changes. Read hc_bell_peek, test the condition, then sleep:
 * a ring after the peek is never missed. Zero is a valid bell. */
typedef struct hc_bell {
    _Atomic uint32_t rings;
} hc_bell;

static inline uint32_t hc_bell_peek(hc_bell *bell) {
    return atomic_load(&bell->rings);
}

/* False if the deadline passed. May return early. */
bool hc_bell_sleep(hc_bell *bell, uint32_t peeked, int64_t deadline);
void hc_bell_ring(hc_bell *bell);

/* Starts a detached thread that takes none of the program's signals. */
hc_status hc_spawn(const char *name, void *(*main)(void *), void *argument);
