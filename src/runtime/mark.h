/* A mark: a point in a stream that others can wait for. Events, graph replay and multi-stream
 * models are all made of these. */
#pragma once

#include "runtime/fence.h"

/* Zeroed, it is a point that has always been reached. */
typedef struct hc_mark {
    hc_fence *fence;  /* signalled when the stream gets there, with its failure if it has one */
    hc_moment moment; /* the stream's clock when the mark was placed */
} hc_mark;

/* Counts waits that are still queued. */
typedef struct hc_wait_count {
    hc_object object;
    atomic_size_t pending;
} hc_wait_count;

/* Replaces what was in *mark. */
hc_status hc_mark_place(hc_stream *stream, hc_mark *mark);
/* Orders the stream's later work after the mark, and passes on its failure. `count` may be NULL. */
hc_status hc_mark_await(hc_stream *stream, const hc_mark *mark, hc_wait_count *count);
/* Only orders, for taking turns at a resource: the last user's failure is not the next one's. */
hc_status hc_mark_queue_behind(hc_stream *stream, const hc_mark *mark);
/* Orders `follower` after all that has been submitted to `leader`. */
hc_status hc_mark_join(hc_stream *follower, hc_stream *leader);

/* The stamp of the mark that a task waits for, or an empty one. */
hc_stamp hc_task_awaited(const hc_task *task);

hc_mark hc_mark_copy(const hc_mark *mark);
void hc_mark_drop(hc_mark *mark);
