/* An experiment: tasks that have run once for the program, and are then timed again and again.
 * Only what they declare that they write is saved, and the program's own results are put back. */
#pragma once

#include "runtime/task.h"

typedef struct hc_experiment hc_experiment;

/* An hc_object, or NULL if memory ran out. Later failures spoil it, and are recorded. */
hc_experiment *hc_experiment_create(const char *name);
/* Just before a task runs, and just after. */
void hc_experiment_add(hc_experiment *experiment, const hc_task *task);
void hc_experiment_complete(hc_experiment *experiment, const hc_task *task, hc_status status);
void hc_experiment_spoil(hc_experiment *experiment, const char *reason);
/* Times and records the passes. Experiments take turns, so it may wait for another. */
void hc_experiment_conduct(hc_experiment *experiment, int device);
