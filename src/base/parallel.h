/* Spreading one computation over the compute threads. OpenMP, because oneDNN uses it. */
#pragma once

#include "base/status.h"

/* `thread` is below hc_thread_count(), and indexes per-thread scratch memory. */
typedef void hc_parallel_body(void *context, int64_t begin, int64_t end, int thread);

int hc_thread_count(void);
/* How many of those a computation uses now. */
int hc_team_size(void);
/* Leaves cores for the other ranks on this host, unless the user has chosen a thread count. */
void hc_team_share_cores(int sharers);

/* Covers [0, count) with disjoint ranges. `cost` is roughly the number of elements that one item
 * touches; work too small to repay a fork and join stays on this thread. */
void hc_parallel_for(int64_t count, int64_t cost, hc_parallel_body *body, void *context);
/* The same for items of a microsecond or more, which are taken one at a time. A thread that has
 * done its share helps with the ends of the others', since cores seldom keep the same pace. */
void hc_parallel_each(int64_t count, int64_t cost, hc_parallel_body *body, void *context);
/* Into how many shares these two cut the items. */
int hc_parallel_shares(int64_t count, int64_t cost);

/* Brackets a call into a library that asks OpenMP for its thread count. The count is per thread,
 * and the thread may be the program's own. */
int hc_team_enter(int size);
void hc_team_leave(int previous);

/* Ends this thread's helpers. GCC's OpenMP stops spinning in every team once all teams together
 * outnumber the cores, and a child forked while a team exists hangs in it. LLVM's has neither
 * trouble, and only puts them to sleep. */
void hc_team_dismiss(void);
