/* The few worker threads that run all streams. A stream has a worker only while it has a task that
 * can run. Nothing here waits, and only starting can fail. */
#pragma once

#include <bsd/sys/queue.h>

#include "base/sync.h"

/* A stream, as the scheduler sees it. Its owner keeps it alive while it has work. */
typedef struct hc_runnable {
    hc_spinlock lock; /* for the next two */
    bool is_parked;
    bool was_woken; /* while it was not, so it must look again before it parks */
    /* Runs it for a turn. On a host thread it runs only brief tasks. False if there was more to do,
     * and it has queued itself again. */
    bool (*take_turn)(struct hc_runnable *self, bool on_host_thread);
    STAILQ_ENTRY(hc_runnable) ready_link;
} hc_runnable;

/* Makes sure that there is a worker. */
hc_status hc_scheduler_start(void);

/* For one that has been given work. It may start a thread, so no spinlock may be held. */
void hc_scheduler_enqueue(hc_runnable *runnable);
/* In its turn, which is then over. False if it has been woken since it last tried. */
bool hc_scheduler_park(hc_runnable *runnable);
bool hc_scheduler_is_parked(hc_runnable *runnable);
/* Ends its parking. It is harmless without a reason, and safe under any lock but the runnable's.
 * Follow it with hc_scheduler_dispatch, once those locks are released. */
void hc_scheduler_unpark(hc_runnable *runnable);
void hc_scheduler_dispatch(void);

/* A worker that makes another stream ready often parks its own next, and can then take the other
 * itself. So it wakes no one until it calls this, before anything that may take a while. */
void hc_scheduler_share_work(void);
/* Lets a host thread that is about to wait run a ready stream's brief tasks itself, which is
 * quicker than any hand-off between cores. False if there is no more that it should do. */
bool hc_scheduler_help(void);
/* Whether any stream is waiting for a worker. */
bool hc_scheduler_has_backlog(void);
