#include "runtime/mark.h"

#include "runtime/stream.h"
#include "runtime/watch.h"

typedef struct mark_task {
    hc_task task;
    hc_fence *fence;
    hc_wait_count *count;
    bool inherits_failure;
    hc_stamp awaited;
} mark_task;

static hc_status run_record(hc_task *task, hc_run *run) {
    hc_fence *fence = ((mark_task *)task)->fence;
    /* No one synchronises a helper stream, so it hands its failure over for good. */
    hc_status failure = hc_stream_failure(run->stream, !run->stream->context, &fence->failure_id);
    hc_fence_signal(fence, failure, hc_message());
    return HC_OK;
}

static hc_status run_wait(hc_task *task, hc_run *run) {
    hc_fence *fence = ((mark_task *)task)->fence;
    if (!fence->done) HC_TRY(hc_watch_check_timeout(run));
    hc_status status = hc_fence_await(fence, run);
    if (status == HC_PARKED && run->deadline != HC_NEVER)
        return hc_watch(run, NULL, 0, run->deadline);
    if (status <= HC_OK) return status;
    /* Not returned, since the exception callback has heard of it already. */
    if (((mark_task *)task)->inherits_failure)
        hc_stream_fail(run->stream, status, fence->failure_id);
    return HC_OK;
}

static void destroy_mark_task(hc_task *task) {
    mark_task *self = (mark_task *)task;
    if (self->count) self->count->pending--;
    hc_release(self->count);
    hc_release(self->fence);
    hc_task_free(task);
}

static const hc_task_type record_type = {"event record", HC_TASK_ORDERS, run_record,
                                         destroy_mark_task};
static const hc_task_type wait_type = {"event wait", HC_TASK_ORDERS, run_wait, destroy_mark_task};

static mark_task *create_task(const hc_task_type *type, hc_fence *fence) {
    mark_task *self = hc_task_create(type, sizeof *self, 0);
    if (!self) return NULL;
    self->task.brief = true;
    self->fence = hc_retain(fence);
    return self;
}

hc_status hc_mark_place(hc_stream *stream, hc_mark *mark) {
    hc_mark placed = {.fence = hc_fence_create()};
    mark_task *self = placed.fence ? create_task(&record_type, placed.fence) : NULL;
    hc_status status =
        self ? hc_stream_submit_ordered(stream, &self->task, NULL, &placed.moment) : HC_NO_MEMORY;
    hc_mark_drop(status == HC_OK ? mark : &placed);
    if (status == HC_OK) *mark = placed;
    return status;
}

static hc_status submit_wait(hc_stream *stream, const hc_mark *mark, hc_wait_count *count,
                             bool inherits_failure) {
    if (!mark->fence) return HC_OK;
    mark_task *self = create_task(&wait_type, mark->fence);
    if (!self) return HC_NO_MEMORY;
    self->inherits_failure = inherits_failure;
    self->awaited = mark->moment.stamp;
    self->count = hc_retain(count);
    if (count) count->pending++;
    return hc_stream_submit_ordered(stream, &self->task, &mark->moment, NULL);
}

hc_status hc_mark_await(hc_stream *stream, const hc_mark *mark, hc_wait_count *count) {
    return submit_wait(stream, mark, count, true);
}

hc_status hc_mark_queue_behind(hc_stream *stream, const hc_mark *mark) {
    if (hc_timeline_knows(&stream->timeline, mark->moment.stamp)) return HC_OK;
    return submit_wait(stream, mark, NULL, false);
}

hc_status hc_mark_join(hc_stream *follower, hc_stream *leader) {
    hc_mark mark = {0};
    HC_TRY(hc_mark_place(leader, &mark));
    hc_status status = hc_mark_await(follower, &mark, NULL);
    hc_mark_drop(&mark);
    return status;
}

hc_stamp hc_task_awaited(const hc_task *task) {
    return task->type == &wait_type ? ((const mark_task *)task)->awaited : (hc_stamp){0};
}

hc_mark hc_mark_copy(const hc_mark *mark) {
    return (hc_mark){hc_retain(mark->fence), hc_moment_copy(&mark->moment)};
}

void hc_mark_drop(hc_mark *mark) {
    hc_release(mark->fence);
    mark->fence = NULL;
    hc_moment_drop(&mark->moment);
}
