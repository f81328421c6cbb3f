/* The tasks that signal a semaphore and wait for one. Events, graph replay and multi-stream models
 * are all made of these. Each call queues one or two, and blocks and fails as hc_stream_submit
 * does.
 *
 * A signal carries its stream's failure, and a wait passes that on to its own stream. */
#pragma once

#include "runtime/stream.h"

/* ---- Marks: points in a stream. A wait knows from the start what it comes after. ---- */

/* It holds references, which hc_mark_drop releases. Zeroed, it has always been reached. */
typedef struct hc_mark {
    hc_semaphore *semaphore; /* signalled once, when the stream gets there */
    hc_moment moment;        /* the stream's clock when the mark was placed */
} hc_mark;

/* Replaces what was in *mark. The second has its semaphore note when it is signalled. */
hc_status hc_mark_place(hc_stream *stream, hc_mark *mark);
hc_status hc_mark_place_timed(hc_stream *stream, hc_mark *mark);
/* Orders the stream's later work after the mark. */
hc_status hc_mark_await(hc_stream *stream, const hc_mark *mark);
/* The same, but it drops the mark, and the queued wait has a reference to `held`, an hc_object. */
hc_status hc_mark_await_and_drop(hc_stream *stream, hc_mark *mark, void *held);
/* Only orders, for taking turns at a resource: the last user's failure is not the next one's. */
hc_status hc_mark_queue_behind(hc_stream *stream, const hc_mark *mark);

hc_mark hc_mark_copy(const hc_mark *mark);
void hc_mark_drop(hc_mark *mark);

static inline bool hc_mark_is_reached(const hc_mark *mark) {
    return !mark->semaphore || hc_timepoint_is_reached(hc_once_signalled(mark->semaphore));
}

/* ---- Helper streams. From the fork to the join, cancelling the client cancels the helper. ---- */

/* Orders the helper after all that has been submitted to the client. */
hc_status hc_mark_fork(hc_stream *helper, hc_stream *client);
/* The same, but it is ordered after the mark. */
hc_status hc_mark_fork_at(hc_stream *helper, hc_stream *client, const hc_mark *mark);
/* Orders the client after all that has been submitted to the helper. */
hc_status hc_mark_join(hc_stream *client, hc_stream *helper);

/* ---- Timepoints. A wait may be queued first, and learns as it ends what it came after. ---- */

hc_status hc_timepoint_queue_signal(hc_stream *stream, hc_timepoint point);
hc_status hc_timepoint_queue_wait(hc_stream *stream, hc_timepoint point);
hc_status hc_semaphore_queue_reset(hc_stream *stream, hc_semaphore *semaphore);
