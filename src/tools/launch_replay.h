/* What an experiment needs to know of a user's kernel, which does not declare what it writes. */
#pragma once

#include "ascendc/launch.h"

/* Two accesses for each piece of memory that the arguments point into: a read and a write of all of
 * it, since a store through a raw pointer is not seen. There is room for twice the task's accesses.
 * They borrow the task's places. */
hc_status hc_launch_accesses(const hc_task *task, hc_access *accesses, size_t *count);
/* Narrows a write to the bytes from the first that changed to the last, and gives how many it
 * skipped. Other streams may be using the rest. */
size_t hc_access_narrow(hc_access *write, const char *before, const char *after);
/* As JSON, in the trace's texts. */
uint64_t hc_usage_text(const hc_launch_usage *usage);
