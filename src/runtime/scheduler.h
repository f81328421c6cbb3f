/* The workers that run streams. A stream has a worker only while it has a task that can run. */
#pragma once

#include "runtime/task.h"

/* Makes sure that there is a worker. */
hc_status hc_scheduler_start(void);
void hc_scheduler_enqueue(hc_stream *stream);

/* A worker that makes another stream ready often parks its own next, and can then take the other
 * itself. So it wakes no one until it calls this, before anything that may take a while. */
void hc_scheduler_share_work(void);
/* Lets a host thread that is about to wait run a ready stream's brief tasks itself, which is
 * quicker than any hand-off between cores. False if there is no more that it should do. */
bool hc_scheduler_help(void);
/* Whether any stream is waiting for a worker. */
bool hc_scheduler_has_backlog(void);
