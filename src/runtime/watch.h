/* Wakes parked streams when a word of memory changes or a time comes. Anything may change the
 * word, another process included, so one thread polls; it sleeps while nothing is watched. */
#pragma once

#include "runtime/task.h"

/* Before a wait is queued. If the wait itself could fail for want of the thread, its stream would
 * go on without it. */
hc_status hc_watch_start(void);
/* For a task's run: gives HC_PARKED. `word` may be NULL. */
hc_status hc_watch(hc_run *run, const _Atomic uint64_t *word, uint64_t seen, int64_t wake_time);
void hc_unwatch(hc_run *run);
/* Spares those who watch this word the wait for the next poll. */
void hc_watch_notify(const _Atomic uint64_t *word);

/* For a wait that is about to park: sets run->deadline from the wait timeout on the first call,
 * and fails once that has passed. */
hc_status hc_watch_check_timeout(hc_run *run);
