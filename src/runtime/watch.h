/* Wakes parked streams when a word of memory changes or a time comes. Anything may change the
 * word, another process included, so one thread polls. It sleeps while nothing is watched. */
#pragma once

#include "runtime/scheduler.h"

/* What one stream is parked on. Only the thread that is running the stream sets or clears it. */
typedef struct hc_waiter {
    hc_runnable *runnable;

    struct hc_semaphore *semaphore; /* with a reference, or NULL */
    LIST_ENTRY(hc_waiter) semaphore_link;

    bool is_watching;
    const _Atomic uint64_t *word; /* or NULL */
    uint64_t value_seen;
    int64_t wake_time;
    LIST_ENTRY(hc_waiter) watch_link, word_link;
} hc_waiter;

/* Before a wait is queued. If the wait itself could fail for want of the thread, its stream would
 * go on without it. */
hc_status hc_watch_start(void);

/* For a task that is about to give HC_PARKED. The word must last until hc_unwatch. */
void hc_watch(hc_waiter *waiter, const _Atomic uint64_t *word, uint64_t value_seen,
              int64_t wake_time);
/* Harmless if it is not watching. */
void hc_unwatch(hc_waiter *waiter);

/* Spares those who watch this word the wait for the next poll. */
void hc_watch_notify(const _Atomic uint64_t *word);
