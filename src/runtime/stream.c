#include "runtime/stream.h"

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "runtime/capture.h"
#include "runtime/device.h"
#include "runtime/observer.h"
#include "runtime/scheduler.h"

static void destroy_stream(void *self) {
    hc_stream *stream = self;
    hc_device_forget_stream(stream);
    hc_timeline_end(&stream->timeline);
    hc_free(stream);
}

hc_status hc_stream_create(struct hc_context *context, int device, hc_stream **result) {
    HC_TRY(hc_scheduler_start());
    hc_stream *stream = hc_object_create(sizeof *stream, destroy_stream);
    if (!stream) return HC_NO_MEMORY;
    hc_status status = hc_timeline_init(&stream->timeline);
    if (status != HC_OK) {
        hc_free(stream);
        return status;
    }
    stream->context = context;
    stream->device = stream->run.device = device;
    stream->run.stream = stream;
    stream->wake_at = UINT64_MAX;
    hc_device_add_stream(stream);
    *result = stream;
    return HC_OK;
}

static bool has_reached(hc_stream *stream, uint64_t count, bool with_notices) {
    return stream->completed >= count && !(with_notices && stream->notices);
}

static hc_status await_count(hc_stream *stream, uint64_t count, bool with_notices,
                             int64_t deadline) {
    while (stream->completed < count && (deadline == HC_NEVER || hc_now() < deadline) &&
           hc_scheduler_help()) {
    }
    for (hc_spinner spinner = {0};
         !has_reached(stream, count, with_notices) && hc_spin(&spinner);) {
    }
    while (!has_reached(stream, count, with_notices)) {
        uint32_t peeked = hc_bell_peek(&stream->bell);
        uint64_t wanted = stream->wake_at;
        while (count < wanted && !atomic_compare_exchange_weak(&stream->wake_at, &wanted, count)) {
        }
        HC_REQUIRE(has_reached(stream, count, with_notices) ||
                       hc_bell_sleep(&stream->bell, peeked, deadline),
                   HC_STREAM_TIMEOUT, "timed out: stream %u still has %llu tasks to run",
                   stream->timeline.id,
                   (unsigned long long)(stream->submitted - stream->completed));
    }
    return HC_OK;
}

static hc_status wait_for(hc_stream *stream, hc_thread *thread, uint64_t count, int64_t deadline) {
    HC_REQUIRE(thread->serving != stream || stream->completed >= count, HC_BAD_ARGUMENT,
               "a callback cannot wait for stream %u, which is waiting for that callback",
               stream->timeline.id);
    hc_host_wait wait = {.stream = stream, .count = count};
    HC_TELL_OBSERVERS(waits, &wait);
    /* A callback might itself be one of the notices. */
    hc_status status = await_count(stream, count, !thread->in_callback, deadline);
    HC_TELL_OBSERVERS(waits, NULL);
    return status;
}

/* Returns with the lock held. */
static hc_status lock_with_room(hc_stream *stream, hc_thread *thread) {
    for (;;) {
        hc_spin_lock(&stream->lock);
        uint64_t submitted = stream->submitted;
        if (submitted - stream->known_completed >= HC_STREAM_DEPTH)
            stream->known_completed = stream->completed;
        /* The stream's own callback is let through, or neither would ever move. */
        if (submitted - stream->known_completed < HC_STREAM_DEPTH || thread->serving == stream)
            return HC_OK;
        hc_spin_unlock(&stream->lock);
        HC_TRY(wait_for(stream, thread, submitted - HC_STREAM_DEPTH + 1, HC_NEVER));
    }
}

static hc_status stamp(hc_stream *stream, hc_task *task, hc_thread *thread,
                       const hc_moment *after) {
    HC_REQUIRE(!stream->closed, HC_DESTROYED, "stream %u has been destroyed", stream->timeline.id);
    HC_TRY(hc_timeline_follow(&stream->timeline, &thread->timeline));
    if (after) HC_TRY(hc_timeline_learn(&stream->timeline, after));
    task->moment.stamp = hc_timeline_tick(&stream->timeline);
    if (task->type->traits & HC_TASK_NEEDS_MOMENT)
        task->moment = hc_timeline_moment(&stream->timeline);
    return HC_OK;
}

static hc_status enqueue(hc_stream *stream, hc_task *task, const hc_moment *after,
                         hc_moment *reached) {
    hc_thread *thread;
    HC_TRY(hc_thread_get(&thread));
    task->thread_id = thread->os_id;
    bool stored = false;
    if (stream->diverted) HC_TRY(hc_capture_store(stream, task, &stored));
    if (stored) return HC_OK;

    HC_TRY(lock_with_room(stream, thread));
    hc_status status = stamp(stream, task, thread, after);
    bool starts = status == HC_OK && stream->state == HC_STREAM_IDLE;
    if (status == HC_OK) {
        if (reached) *reached = hc_timeline_moment(&stream->timeline);
        HC_TELL_OBSERVERS(submitted, task, stream);
        task->next = NULL;
        *(stream->incoming ? &stream->incoming_last->next : &stream->incoming) = task;
        stream->incoming_last = task;
        atomic_store_explicit(&stream->submitted, stream->submitted + 1, memory_order_release);
    }
    if (starts) stream->state = HC_STREAM_ACTIVE;
    hc_spin_unlock(&stream->lock);
    if (starts) hc_scheduler_enqueue(hc_retain(stream)); /* released when it is idle again */
    return status;
}

hc_status hc_stream_submit_ordered(hc_stream *stream, hc_task *task, const hc_moment *after,
                                   hc_moment *reached) {
    hc_status status = enqueue(stream, task, after, reached);
    if (status != HC_OK) hc_task_destroy(task);
    return status;
}

hc_status hc_stream_submit(hc_stream *stream, hc_task *task) {
    return hc_stream_submit_ordered(stream, task, NULL, NULL);
}

/* The moment, and how many tasks must complete for it to have come to pass. */
static uint64_t take_moment(hc_stream *stream, hc_moment *moment) {
    hc_spin_lock(&stream->lock);
    uint64_t count = stream->submitted;
    *moment = hc_timeline_moment(&stream->timeline);
    hc_spin_unlock(&stream->lock);
    return count;
}

hc_status hc_stream_finish(hc_stream *stream, int64_t deadline) {
    hc_thread *thread;
    hc_moment moment;
    HC_TRY(hc_thread_get(&thread));
    uint64_t count = take_moment(stream, &moment);
    hc_status status = wait_for(stream, thread, count, deadline);
    if (status == HC_OK) hc_timeline_witness(&thread->timeline, &moment);
    /* A value wait learns only when it ends which write it was waiting for. */
    if (status == HC_OK && stream->timeline.now != moment.stamp.count) {
        hc_moment_drop(&moment);
        if (take_moment(stream, &moment) == count) hc_timeline_witness(&thread->timeline, &moment);
    }
    hc_moment_drop(&moment);
    return status;
}

hc_status hc_stream_synchronize(hc_stream *stream, int64_t deadline) {
    HC_TRY(hc_capture_refuse_stream(stream));
    HC_TRY(hc_stream_finish(stream, deadline));
    return hc_stream_report_failure(stream);
}

hc_status hc_stream_query(hc_stream *stream, bool *complete) {
    hc_thread *thread;
    hc_moment moment;
    HC_TRY(hc_thread_get(&thread));
    HC_TRY(hc_capture_refuse_stream(stream));
    uint64_t count = take_moment(stream, &moment);
    *complete = stream->completed >= count;
    if (*complete) hc_timeline_witness(&thread->timeline, &moment);
    hc_moment_drop(&moment);
    return HC_OK;
}

void hc_stream_cancel(hc_stream *stream, hc_status reason) {
    uint64_t submitted = stream->submitted;
    if (stream->completed >= submitted) return;
    hc_message_set("the work queued on stream %u was aborted", stream->timeline.id);
    hc_stream_fail(stream, reason, 0);
    stream->cancel_until = submitted;
    hc_stream_wake(stream);
    if (stream->context) hc_device_wake_helpers(); /* some may be replaying a graph for it */
}

/* It has the pid in it, since a shared event passes it to other processes. */
hc_failure_id hc_failure_id_create(void) {
    enum { PID_SHIFT = 40 };
    static _Atomic uint64_t count;
    return (uint64_t)getpid() << PID_SHIFT | ++count;
}

void hc_stream_fail(hc_stream *stream, hc_status status, hc_failure_id id) {
    hc_spin_lock(&stream->lock);
    if (stream->failure == HC_OK) {
        snprintf(stream->failure_message, sizeof stream->failure_message, "%s", hc_message());
        stream->failure_id = id;
        stream->failure = status;
    } else {
        HC_TELL_OBSERVERS(failure_hidden, id, stream->failure_id);
    }
    hc_spin_unlock(&stream->lock);
}

hc_status hc_stream_failure(hc_stream *stream, bool clear, hc_failure_id *id) {
    *id = 0;
    if (stream->failure == HC_OK) return HC_OK;
    hc_spin_lock(&stream->lock);
    hc_status status = stream->failure;
    if (status != HC_OK) {
        hc_message_set("%s", stream->failure_message);
        *id = stream->failure_id;
    }
    if (clear) stream->failure = HC_OK;
    hc_spin_unlock(&stream->lock);
    return status;
}

hc_status hc_stream_report_failure(hc_stream *stream) {
    hc_failure_id id;
    hc_status status = hc_stream_failure(stream, true, &id);
    if (status != HC_OK) HC_TELL_OBSERVERS(failure_reported, id);
    return status;
}
