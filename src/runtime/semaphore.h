/* A timeline semaphore: a number that rises, with the outcome of the work that last raised it.
 * Streams park on it and host threads sleep on it. Every kind of event is one, and so is the end of
 * a callback or a collective.
 *
 * It is an hc_object, and thread-safe. Only hc_timepoint_wait blocks. */
#pragma once

#include "base/observer.h"
#include "runtime/watch.h"

/* The value of one that is signalled only once. */
enum { HC_SIGNALLED = 1 };

/* The part that processes can share. */
typedef struct hc_semaphore_state {
    _Atomic uint64_t value;
    _Atomic hc_status failure;
    _Atomic hc_failure_id failure_id;
    /* The highest value that anyone has queued a signal for, and that process. */
    _Atomic uint64_t promised;
    _Atomic int32_t promiser_pid;
} hc_semaphore_state;

typedef struct hc_semaphore {
    hc_object object;
    hc_semaphore_state *state; /* its own, or one in shared memory */
    struct hc_share *share;    /* or NULL */
    atomic_bool has_sleepers;
    hc_notification signalled;
    bool is_timed;
    int64_t time; /* of the latest signal, if it is timed */

    hc_spinlock lock; /* for the next two */
    LIST_HEAD(, hc_waiter) waiters;
    char *message; /* of the failure, if it is known */

    hc_semaphore_state own_state;
} hc_semaphore;

/* NULL if memory has run out. */
hc_semaphore *hc_semaphore_create(void);
/* For one that is the first member of a zeroed object, whose `destroy` calls hc_semaphore_clear. */
void hc_semaphore_init(hc_semaphore *semaphore, void (*destroy)(void *self));
void hc_semaphore_clear(hc_semaphore *semaphore);

/* One that other processes can open by the id of its share. */
hc_status hc_semaphore_create_shared(hc_semaphore **semaphore);
hc_status hc_semaphore_open_shared(uint64_t share_id, hc_semaphore **semaphore);

typedef struct hc_outcome {
    hc_status status;
    const char *message; /* of a failure. It is copied. */
    hc_failure_id id;    /* if it passes a stream's failure on */
} hc_outcome;

/* Raises the value, unless it is higher already, and wakes all who wait. */
void hc_semaphore_signal(hc_semaphore *semaphore, uint64_t value, hc_outcome outcome);
/* Back to 0, for an event that is used as a flag. */
void hc_semaphore_reset(hc_semaphore *semaphore);
/* The status of the last signal, with its message set on this thread. */
hc_status hc_semaphore_outcome(hc_semaphore *semaphore);

/* A value that a semaphore is to reach. It holds no reference. */
typedef struct hc_timepoint {
    hc_semaphore *semaphore;
    uint64_t value;
    int32_t signaller_pid; /* if not 0, waits fail with HC_RECORDER_ENDED should that process end */
} hc_timepoint;

static inline hc_timepoint hc_once_signalled(hc_semaphore *semaphore) {
    return (hc_timepoint){.semaphore = semaphore, .value = HC_SIGNALLED};
}

/* For a shared one: the next value, which this process undertakes to signal, and the latest
 * such. */
hc_timepoint hc_semaphore_promise(hc_semaphore *semaphore);
hc_timepoint hc_semaphore_last_promise(hc_semaphore *semaphore);

static inline bool hc_timepoint_is_reached(hc_timepoint point) {
    return point.semaphore->state->value >= point.value;
}

/* Fails if it never will be reached. */
hc_status hc_timepoint_check_signaller(hc_timepoint point);

/* These two tell only whether it was reached. Its outcome is for the caller to ask for. */

/* Blocks a host thread. Also fails with HC_EVENT_TIMEOUT or HC_INTERRUPTED. */
hc_status hc_timepoint_wait(hc_timepoint point, int64_t deadline);
/* For a task: HC_PARKED if its stream will be woken, by `wake_time` at the latest. Any time but
 * HC_NEVER, and any shared semaphore, needs hc_watch_start to have been called. */
hc_status hc_timepoint_park(hc_timepoint point, hc_waiter *waiter, int64_t wake_time);

/* Undoes any parking, on a semaphore or a watch, before the task runs again. */
void hc_waiter_clear(hc_waiter *waiter);
