/* Running the program's functions. They may block for ever, so never on a stream's worker. */
#pragma once

#include "runtime/fence.h"

/* One call of one function. The fence is signalled, never with a failure, when it has returned. */
typedef struct hc_job {
    hc_fence fence;
    void (*function)(void *);
    void *argument;
    hc_moment moment;  /* has come to pass by the time of the call */
    hc_stream *stream; /* may be NULL */
    bool blocks_stream, is_notice;
    STAILQ_ENTRY(hc_job) link;
} hc_job;

typedef STAILQ_HEAD(hc_job_queue, hc_job) hc_job_queue;

/* Makes the call on this thread, and drops a reference to the job. */
void hc_job_run(hc_job *job);

/* Queues a call. It goes to the subscribed thread `server`, or to one of ours if that is 0. */
hc_status hc_callback_launch(hc_stream *stream, uint64_t server, void (*function)(void *),
                             void *argument, bool blocks_stream);

/* Calls a function on one of our threads. The stream goes on, but synchronising it waits for the
 * call. Without the means to do that, makes the call here. */
void hc_callback_notify(hc_stream *stream, void (*function)(void *), void *argument);
