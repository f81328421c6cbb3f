/* Threads that sleep until a counter reaches their counts. Each is woken alone, so a rise costs
 * nothing for those that want more. A sleeper adds itself and then looks at the counter, and the
 * counter's owner raises it and then wakes: so one of them sees the other. */
#pragma once

#include <bsd/sys/queue.h>

#include "base/sync.h"

/* Zeroed, it is ready for use. */
typedef struct hc_sleeper {
    hc_notification woken;
    uint64_t count;
    bool was_added; /* only its own thread uses this */
    bool is_listed;
    TAILQ_ENTRY(hc_sleeper) link;
} hc_sleeper;

typedef struct hc_sleepers {
    _Atomic uint64_t least_count; /* or UINT64_MAX */
    pthread_mutex_t lock;
    TAILQ_HEAD(hc_sleeper_list, hc_sleeper) list; /* by count */
} hc_sleepers;

void hc_sleepers_init(hc_sleepers *sleepers);
void hc_sleepers_end(hc_sleepers *sleepers);

/* Before each sleep, since waking takes it off the list. */
void hc_sleepers_add(hc_sleepers *sleepers, hc_sleeper *sleeper, uint64_t count);
/* Afterwards nobody touches it. */
void hc_sleepers_remove(hc_sleepers *sleepers, hc_sleeper *sleeper);

void hc_sleepers_wake_listed(hc_sleepers *sleepers, uint64_t reached);

static inline void hc_sleepers_wake(hc_sleepers *sleepers, uint64_t reached) {
    if (reached >= sleepers->least_count) hc_sleepers_wake_listed(sleepers, reached);
}
