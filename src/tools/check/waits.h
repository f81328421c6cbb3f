/* The order that value waits and collectives learn as they run. Under the checker's lock. */
#pragma once

#include "runtime/task.h"

/* With the moment of the task, or of the replay that it is in. */
void hc_waits_task_started(const hc_task *task, const hc_moment *moment);
void hc_waits_task_finished(const hc_task *task, const hc_moment *moment);

/* One of this process's ranks. */
typedef struct hc_membership {
    uint64_t group;
    uint32_t rank;
    uint64_t issued, entered; /* collectives */
} hc_membership;

/* Takes the lock itself. */
void hc_memberships_add(uint64_t group, uint32_t rank);
/* Both give NULL if there is none. */
const hc_membership *hc_membership_at(size_t index);
hc_membership *hc_membership_of(hc_meeting meeting);
