/* Calling the program's functions. They may block for ever, so never on a stream's worker.
 *
 * There is a thread for every job that is waiting, so one blocked callback never delays another. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/semaphore.h"
#include "runtime/thread.h"

/* One call of one function. It is an hc_object, through its semaphore. */
typedef struct hc_job {
    hc_semaphore returned; /* never signalled with a failure */
    void (*function)(void *);
    void *argument;
    void *held;       /* an hc_object that it releases, whether or not the call was made, or NULL */
    hc_moment moment; /* has come to pass by the time of the call */
    struct hc_stream *stream; /* with a reference */
    bool blocks_stream;
    bool is_notice; /* the stream goes on, but synchronising it waits for the call */
    STAILQ_ENTRY(hc_job) link;
} hc_job;

typedef STAILQ_HEAD(hc_job_queue, hc_job) hc_job_queue;

/* NULL if memory has run out. */
hc_job *hc_job_create(struct hc_stream *stream, void (*function)(void *), void *argument);
/* Hands it to one of our threads, which takes its own reference. Fails if none can be started. */
hc_status hc_job_post(hc_job *job);
/* Makes the call on this thread, and drops a reference. */
void hc_job_run(hc_job *job);
/* Lets go of whoever waits for it without making the call, and drops a reference. */
void hc_job_finish(hc_job *job);

/* Posts a notice. Without the memory or a thread for that, it makes the call here. */
void hc_job_notify(struct hc_stream *stream, void (*function)(void *), void *argument);

/* ---- The program's callback for tasks that fail ---- */

struct rtExceptionInfo {
    uint32_t task_id, stream_id, thread_id, device_id;
    hc_status status;
};

extern _Atomic aclrtExceptionInfoCallback hc_exception_callback;

/* Calls it, if there is one: as a notice of the stream, or here if that is NULL. This thread's
 * message is kept. */
void hc_exception_raise(const aclrtExceptionInfo *info, struct hc_stream *stream);
