/* --schedule: tasks wait until the host needs them, and then run one at a time in a chosen
 * order. */
#pragma once

#include "runtime/task.h"

void hc_schedule_start(void);
void hc_schedule_holds_back(hc_run *run, bool *is_held);
/* A host thread has begun to wait. */
void hc_schedule_wake(void);
/* A host thread is polling, so one task may run. */
void hc_schedule_nudge(void);
/* Lets everything run from now on. */
void hc_schedule_stop(void);
