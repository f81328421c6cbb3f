/* The order of each device's collectives. Under the checker's lock.
 *
 * A device may run only one collective at a time. So all is well if every rank has one order for
 * them, and the ranks agree. The first is checked here, and the second by the command. */
#pragma once

#include "runtime/task.h"
#include "tools/check/finding.h"

/* Both ignore other tasks. */
void hc_collectives_issued(const hc_task *task, int device, hc_actor actor);
void hc_collectives_started(const hc_task *task, int device, hc_actor actor,
                            const hc_moment *moment);
