/* A stream: an ordered queue of tasks. Any thread may submit to it, and one at a time runs it.
 *
 * It is an hc_object. The stream set has a reference until it is closed, and it holds one to itself
 * while it has work. A helper stream is one of our own, which runs a branch of a graph or a model
 * for another stream, its client. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/semaphore.h"
#include "runtime/sleepers.h"
#include "runtime/task.h"

/* A submitter blocks when this many tasks are outstanding. */
enum { HC_STREAM_DEPTH = 16384 };

struct hc_stream {
    hc_object object;
    struct hc_context *context; /* for comparison only. NULL for a helper stream. */
    int device;
    void *handle;
    _Atomic uint32_t attributes[ACL_STREAM_ATTR_CACHE_OP_IFNO + 1];

    LIST_ENTRY(hc_stream) set_link; /* guarded in stream_set.c, as the next is */
    bool is_in_set;
    struct hc_mailbox *mailbox; /* guarded in callback.c */

    /* Guarded in capture.c. While `diverted`, submitted tasks go to `divert`. That takes over the
     * task if it sets *is_taken, which it does unless the diversion has just ended. */
    atomic_bool diverted;
    hc_status (*_Atomic divert)(hc_stream *stream, hc_task *task, bool *is_taken);
    struct hc_recording *recording;
    size_t branch;
    struct hc_group_update *update;

    /* ---- The submitters' side. The gaps keep the two sides off each other's cache lines. ---- */

    char gap[64];
    hc_timeline timeline;   /* as of the last submission; its id is the stream's */
    hc_spinlock queue_lock; /* for the next six lines */
    bool is_busy;           /* it has work, and so is in the scheduler's care */
    hc_task *incoming, *incoming_last;
    _Atomic uint64_t submitted;
    uint64_t known_completed; /* spares submitters a look at the worker's counter */
    bool is_closed;
    bool is_notifying; /* a task has its stamp, and is not queued until the tools have seen it */
    pthread_mutex_t notify_lock; /* held meanwhile, since tools may sleep. Taken first. */

    /* ---- The worker's side ---- */

    char worker_gap[64];
    hc_runnable runnable;
    _Atomic uint64_t completed;
    _Atomic uint64_t cancel_until; /* tasks up to this count are dropped */
    atomic_int notices;            /* callbacks that a synchronise must let finish */
    hc_sleepers sleepers; /* host threads, by the count of completed tasks that they want */
    hc_task *batch;       /* taken from `incoming`, with the current task first */
    hc_run run;
    hc_waiter waiter;
    hc_stream *_Atomic client; /* with a reference, or NULL. Others may only compare it. */
    uint64_t client_count;     /* of the tasks that the client had been given before */
    atomic_int helper_count;   /* of those whose client this is */

    _Atomic hc_status failure; /* the first that has not been reported */
    _Atomic hc_failure_id failure_id;
    pthread_mutex_t failure_lock; /* for writing those two, and for the message */
    char failure_message[HC_MESSAGE_SIZE];
};

/* The caller gets a reference. */
hc_status hc_stream_create(struct hc_context *context, int device, hc_stream **stream);
/* Refuses further work, and closes the handle. What is queued still runs. The caller must have a
 * reference. For a stream of the program's, use hc_device_close_stream. */
void hc_stream_close(hc_stream *stream);

/* ---- For host threads ---- */

/* The one way in for queued work. Stores the task if the stream is capturing, and otherwise
 * queues it. Blocks while the stream is full. Takes over the task, on failure too. */
hc_status hc_stream_submit(hc_stream *stream, hc_task *task);
/* The same, with the task ordered `after` a moment, or giving the moment that it has `reached`
 * if it does not need that itself. */
hc_status hc_stream_submit_ordered(hc_stream *stream, hc_task *task, const hc_moment *after,
                                   hc_moment *reached);
/* For calls that make no sense while it is capturing. */
hc_status hc_stream_require_uncaptured(const hc_stream *stream);

/* Waits for all that was submitted before the call, and orders this thread after it. Fails with
 * HC_STREAM_TIMEOUT or HC_INTERRUPTED, and in a callback that the stream is waiting for. */
hc_status hc_stream_finish(hc_stream *stream, int64_t deadline);
/* For when the work uses memory that the caller lent only for the call. */
hc_status hc_stream_finish_uninterrupted(hc_stream *stream);
/* Finishes, then returns and clears the stream's failure. */
hc_status hc_stream_synchronize(hc_stream *stream, int64_t deadline);
hc_status hc_stream_query(hc_stream *stream, bool *is_complete);

typedef enum hc_stream_activity {
    HC_STREAM_IDLE,   /* it has no work */
    HC_STREAM_ACTIVE, /* it has a worker, or is queued for one */
    HC_STREAM_PARKED, /* its next task is waiting for something */
} hc_stream_activity;

/* It takes in any submission that a tool has seen. */
hc_stream_activity hc_stream_state(hc_stream *stream);

/* ---- Cancelling ----
 *
 * A task is cancelled if the stream that the program gave it to was cancelled afterwards, whether
 * it runs there or on a helper. A cancelled task is skipped, a cancelled wait ends at once, and a
 * kernel that has begun completes. */

/* Cancels all that has been submitted, and fails the stream with the reason. Does not wait. */
void hc_stream_cancel(hc_stream *stream, hc_status reason);

static inline bool hc_run_is_cancelled(const hc_run *run) {
    const hc_stream *stream = run->stream;
    if (!stream) return false;
    const hc_stream *client = stream->client;
    if (client && stream->client_count < client->cancel_until) return true;
    return stream->completed < stream->cancel_until;
}

/* From a helper's task: its next tasks are for this client, or for none. */
void hc_stream_set_client(hc_stream *helper, hc_stream *client, uint64_t client_count);

/* ---- Failures ---- */

hc_failure_id hc_failure_id_create(void);
/* The reason is this thread's message. Only the first failure is kept. */
void hc_stream_fail(hc_stream *stream, hc_status status, hc_failure_id id);
/* The unreported failure, with its message set on this thread. */
hc_outcome hc_stream_failure(hc_stream *stream, bool clears);
/* Clears the failure, for a call that gives it to the program. */
hc_status hc_stream_report_failure(hc_stream *stream);

/* ---- For the thread that is running the stream ---- */

/* Runs one task under the stream's rules for failing and cancelling. False if it parked. */
bool hc_stream_step(hc_stream *stream, hc_task *task);
/* For a wait that is about to park: sets run->deadline from the wait timeout on the first call,
 * and fails once that has passed. */
hc_status hc_run_check_wait_timeout(hc_run *run);
/* For a task that has just parked: whether it waits for something, and with no time limit. */
bool hc_stream_waits_indefinitely(const hc_stream *stream);

/* For any thread that holds no spinlock. Harmless if the stream has no reason to wake. */
void hc_stream_wake(hc_stream *stream);
