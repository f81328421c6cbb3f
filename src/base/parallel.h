/* The compute threads: one pool for the process.
 *
 * Any number of threads may run loops at once, and none waits for another's loop. The caller works
 * too, and waits only for items that a helper has begun. Helpers start when a loop wants them and
 * end when they have been idle for a while. A forked child starts with none. Nothing here fails: if
 * no helper can be had, the caller does all the work. */
#pragma once

#include "base/status.h"

/* Handles the items from `begin` up to `end`. No two calls that overlap in time have the same
 * `thread`, which is below hc_thread_count() and so can index scratch memory.
 *
 * How the items are cut into ranges depends on timing. A result must not depend on the cuts. */
typedef void hc_parallel_body(void *context, int64_t begin, int64_t end, int thread);

int hc_thread_count(void);
/* How many of those a loop may use now. */
int hc_team_size(void);
/* Leaves cores for the other ranks on this host, unless the user has chosen a thread count. */
void hc_team_share_cores(int sharers);

/* Covers [0, count) with disjoint ranges. `cost` is roughly the number of elements that one item
 * touches. Work too small to share, and a loop inside a loop, stay on this thread. */
void hc_parallel_for(int64_t count, int64_t cost, hc_parallel_body *body, void *context);
/* How many threads such a loop asks for. Each starts on an equal, contiguous share of the items. */
int hc_parallel_threads(int64_t count, int64_t cost);
