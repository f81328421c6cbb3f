/* The checker's view of tasks: who asked for each, and what it touches. */
#pragma once

#include "runtime/observer.h"
#include "tools/check/finding.h"

typedef struct hc_note {
    hc_object object;
    hc_actor actor;
    hc_moment moment; /* zero in a captured graph */
    bool is_counted;  /* among the process's unfinished tasks, since it touches memory */
} hc_note;

extern const hc_observer hc_check_observer;

/* Who asked for the task that a run is at. */
hc_actor hc_run_actor(const hc_run *run);

/* ---- signals.c: the order that value waits and collectives learn. Under the checker's lock. ----
 */

void hc_signals_started(const hc_task *task, const hc_moment *moment);
void hc_signals_finished(const hc_task *task, const hc_moment *moment);

typedef struct hc_membership {
    uint64_t group;
    uint32_t rank;
    uint64_t entered; /* collectives */
} hc_membership;

/* Takes the lock itself. */
void hc_memberships_add(uint64_t group, uint32_t rank);
/* The one at an index, or NULL. */
const hc_membership *hc_membership_at(size_t index);
hc_membership *hc_membership_of(hc_meeting meeting);
