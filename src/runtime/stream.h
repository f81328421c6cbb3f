/* A stream: an ordered queue of tasks. stream.c is the side that host threads call, and
 * stream_run.c the side that workers call. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/task.h"

/* A submitter blocks when this many tasks are outstanding. */
enum { HC_STREAM_DEPTH = 16384 };

typedef enum hc_stream_state { HC_STREAM_IDLE, HC_STREAM_ACTIVE, HC_STREAM_PARKED } hc_stream_state;

struct hc_stream {
    hc_object object;
    hc_timeline timeline;       /* as of the last submission; its id is the stream's */
    struct hc_context *context; /* for comparison only. NULL for our own helper streams. */
    int device;
    void *handle;
    LIST_ENTRY(hc_stream) device_link; /* guarded in device.c, as the next is */
    bool is_on_device;
    struct hc_mailbox *mailbox; /* guarded in mailbox.c */
    _Atomic uint32_t attributes[ACL_STREAM_ATTR_CACHE_OP_IFNO + 1];

    /* Guarded in capture.c. While `diverted`, submitted tasks go there. */
    atomic_bool diverted;
    struct hc_recording *recording;
    size_t lane;
    struct hc_group_update *update;

    char separator[64]; /* keeps submitters and the worker off each other's cache lines */
    hc_spinlock lock;
    hc_stream_state state;
    bool woken, closed;
    hc_task *incoming, *incoming_last;
    _Atomic uint64_t submitted;
    uint64_t known_completed; /* spares submitters a look at the worker's counter */

    char worker_separator[64];
    _Atomic uint64_t completed;
    _Atomic uint64_t wake_at;         /* the least count that a sleeping host thread wants */
    _Atomic uint64_t cancel_until;    /* tasks up to this count are dropped */
    atomic_int notices;               /* callbacks that a synchronise must let finish */
    _Atomic hc_status failure;        /* the first not yet reported; written under the lock */
    _Atomic hc_failure_id failure_id; /* valid while there is one */
    hc_bell bell;
    STAILQ_ENTRY(hc_stream) ready_link;
    hc_task *batch; /* the worker's */
    hc_run run;
    char failure_message[HC_MESSAGE_SIZE];
};

hc_status hc_stream_create(struct hc_context *context, int device, hc_stream **stream);

/* The one way in for queued work. Stores the task if the stream is capturing, and otherwise
 * queues it. Takes over the task, on failure too. */
hc_status hc_stream_submit(hc_stream *stream, hc_task *task);
/* The same, with the task ordered `after` a moment, or giving the moment that it has `reached`. */
hc_status hc_stream_submit_ordered(hc_stream *stream, hc_task *task, const hc_moment *after,
                                   hc_moment *reached);

/* Waits for all that was submitted before the call, and orders this thread after it. */
hc_status hc_stream_finish(hc_stream *stream, int64_t deadline);
/* Finishes, then returns and clears the stream's failure. */
hc_status hc_stream_synchronize(hc_stream *stream, int64_t deadline);
hc_status hc_stream_query(hc_stream *stream, bool *complete);
/* Drops the work submitted so far. A task that is running still completes. */
void hc_stream_cancel(hc_stream *stream, hc_status reason);

hc_failure_id hc_failure_id_create(void);
/* The reason is this thread's message. Only the first failure is kept. */
void hc_stream_fail(hc_stream *stream, hc_status status, hc_failure_id id);
/* The unreported failure, with its message set on this thread. */
hc_status hc_stream_failure(hc_stream *stream, bool clear, hc_failure_id *id);
/* Clears the failure, for a call that gives it to the program. */
hc_status hc_stream_report_failure(hc_stream *stream);

/* ---- For workers and tasks ---- */

/* Runs a ready stream for a turn. A `guest` is a host thread, and runs only brief tasks. False if
 * the stream had more to do, and went back to the scheduler. */
bool hc_stream_drain(hc_stream *stream, bool guest);
/* Runs one task under the stream's failure rules. False if it parked. */
bool hc_stream_step(hc_stream *stream, hc_task *task);
/* Harmless if the stream has no reason to wake. */
void hc_stream_wake(hc_stream *stream);
