#include "runtime/stream.h"

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/wait.h"
#include "runtime/gate.h"
#include "runtime/job.h"
#include "runtime/stream_set.h"

/* After this many brief tasks, or one that is not, other streams get their turn. */
enum { BRIEF_TASKS_PER_TURN = 64 };
/* The next task is still in its submitter's cache. */
enum { PREFETCHED_BYTES = 256 };

/* ---- Failures ---- */

/* It has the pid in it, since a shared event passes it to other processes. */
hc_failure_id hc_failure_id_create(void) {
    enum { PID_SHIFT = 40 };
    static _Atomic uint64_t count;
    return (uint64_t)getpid() << PID_SHIFT | ++count;
}

void hc_stream_fail(hc_stream *stream, hc_status status, hc_failure_id id) {
    assert(status != HC_OK);
    pthread_mutex_lock(&stream->failure_lock);
    if (stream->failure == HC_OK) {
        snprintf(stream->failure_message, sizeof stream->failure_message, "%s", hc_message());
        stream->failure_id = id;
        stream->failure = status;
    } else {
        HC_NOTIFY(failure_hidden, id, stream->failure_id);
    }
    pthread_mutex_unlock(&stream->failure_lock);
}

hc_outcome hc_stream_failure(hc_stream *stream, bool clears) {
    hc_outcome outcome = {.status = HC_OK};
    if (stream->failure == HC_OK) return outcome;

    pthread_mutex_lock(&stream->failure_lock);
    if (stream->failure != HC_OK) {
        hc_message_set("%s", stream->failure_message);
        outcome = (hc_outcome){
            .status = stream->failure, .message = hc_message(), .id = stream->failure_id};
    }
    if (clears) stream->failure = HC_OK;
    pthread_mutex_unlock(&stream->failure_lock);
    return outcome;
}

hc_status hc_stream_report_failure(hc_stream *stream) {
    hc_outcome outcome = hc_stream_failure(stream, true);
    if (outcome.status != HC_OK) HC_NOTIFY(failure_reported, outcome.id);
    return outcome.status;
}

/* ---- Running tasks ---- */

static void note_task_failure(hc_stream *stream, const hc_task *task, hc_status status) {
    hc_message_prefix("%s on stream %u", task->type->name, stream->timeline.id);
    hc_log(ACL_ERROR, "%s", hc_message());

    hc_failure_id id = hc_failure_id_create();
    bool program_knows = hc_run_is_cancelled(&stream->run) || hc_exception_callback;
    if (!program_knows) HC_NOTIFY(failed, id, status, task, &stream->run);
    hc_stream_fail(stream, status, id);

    aclrtExceptionInfo info = {.task_id = (uint32_t)stream->completed,
                               .stream_id = stream->timeline.id,
                               .thread_id = task->thread_id,
                               .device_id = (uint32_t)stream->device,
                               .status = status};
    hc_exception_raise(&info, stream);
}

static bool is_skipped(const hc_stream *stream, const hc_task *task) {
    bool has_begun = stream->run.resuming;
    if (has_begun || task->type->traits & HC_TASK_ORDERS) return false;

    bool is_stopped = stream->failure != HC_OK &&
                      stream->attributes[ACL_STREAM_ATTR_FAILURE_MODE] == ACL_STOP_ON_FAILURE;
    return is_stopped || hc_run_is_cancelled(&stream->run);
}

bool hc_stream_step(hc_stream *stream, hc_task *task) {
    hc_status status = HC_OK;
    if (!is_skipped(stream, task))
        status = hc_task_execute(task, &stream->run);
    else if (task->type->skip)
        task->type->skip(task);

    stream->run.resuming = status == HC_PARKED;
    if (hc_is_failure(status)) note_task_failure(stream, task, status);
    return status != HC_PARKED;
}

/* The task goes first, so that whoever sees it complete also sees its memory released. */
static void retire(hc_stream *stream, hc_task *task) {
    stream->batch = task->next;
    hc_task_destroy(task);

    hc_sleepers_wake(&stream->sleepers, ++stream->completed);
}

static void prefetch(const hc_task *task) {
    for (size_t offset = 0; offset < PREFETCHED_BYTES; offset += HC_CACHE_LINE)
        __builtin_prefetch((void *)((uintptr_t)task + offset), 1);
}

static bool is_held_back(hc_stream *stream) {
    bool is_held = false;
    if (!stream->run.resuming) HC_NOTIFY(holds_back, &stream->run, &is_held);
    return is_held;
}

/* Runs tasks until the batch is empty or the turn is over. False if the stream parked. */
static bool run_batch(hc_stream *stream, bool on_host_thread, int *tasks_left) {
    bool has_parked = false;
    hc_gate_enter();
    while (stream->batch && !has_parked && *tasks_left > 0 && !hc_gate_closing()) {
        hc_task *task = stream->batch;
        prefetch(task->next);

        bool may_be_long = on_host_thread && task->type->traits & HC_TASK_COMPOSITE;
        *tasks_left = task->brief && !may_be_long ? *tasks_left - 1 : 0;
        if (*tasks_left == 0 && on_host_thread) break;
        if (*tasks_left == 0) hc_scheduler_share_work();

        has_parked = is_held_back(stream) || !hc_stream_step(stream, task);
        if (!has_parked) retire(stream, task);
    }
    hc_gate_leave();
    return !has_parked;
}

/* Takes the tasks that have come in. If there are none, the thread has let go of the stream. */
static bool refill(hc_stream *stream) {
    hc_spin_lock(&stream->queue_lock);
    assert(stream->is_busy && !stream->batch);
    stream->batch = stream->incoming;
    stream->incoming = NULL;
    bool is_busy = stream->is_busy = stream->batch != NULL;
    hc_spin_unlock(&stream->queue_lock);

    if (!is_busy) hc_release(stream);
    return is_busy;
}

static bool take_turn(hc_runnable *runnable, bool on_host_thread) {
    hc_stream *stream = (hc_stream *)((char *)runnable - offsetof(hc_stream, runnable));
    int tasks_left = BRIEF_TASKS_PER_TURN;
    bool has_parked = false;

    for (;;) {
        if (has_parked && hc_scheduler_park(runnable)) return true;
        if (!stream->batch && !refill(stream)) return true;

        bool is_turn_over = tasks_left == 0 || has_parked;
        if (is_turn_over && (on_host_thread || hc_scheduler_has_backlog())) {
            hc_scheduler_enqueue(runnable);
            return false;
        }

        if (tasks_left == 0) tasks_left = BRIEF_TASKS_PER_TURN;
        hc_waiter_clear(&stream->waiter);
        has_parked = !run_batch(stream, on_host_thread, &tasks_left);
    }
}

void hc_stream_wake(hc_stream *stream) {
    hc_scheduler_unpark(&stream->runnable);
    hc_scheduler_dispatch();
}

hc_status hc_run_check_wait_timeout(hc_run *run) {
    int64_t limit = hc_wait_timeout;
    if (!run->resuming) run->deadline = limit ? hc_now() + limit : HC_NEVER;
    HC_REQUIRE(run->deadline == HC_NEVER || hc_now() < run->deadline, HC_WAIT_TIMEOUT,
               "it did not end within the timeout set by aclrtSetOpWaitTimeout");
    return HC_OK;
}

bool hc_stream_waits_indefinitely(const hc_stream *stream) {
    const hc_waiter *waiter = &stream->waiter;
    return waiter->is_watching ? waiter->wake_time == HC_NEVER : waiter->semaphore != NULL;
}

/* ---- Lifetime ---- */

/* For host threads, which must not come between a task's stamp and its place in the queue. */
static void lock_queue(hc_stream *stream) {
    hc_spin_lock(&stream->queue_lock);
    while (stream->is_notifying) {
        hc_spin_unlock(&stream->queue_lock);
        pthread_mutex_lock(&stream->notify_lock);
        pthread_mutex_unlock(&stream->notify_lock);
        hc_spin_lock(&stream->queue_lock);
    }
}

static void unlock_queue(hc_stream *stream) {
    hc_spin_unlock(&stream->queue_lock);
}

static void destroy_stream(void *self) {
    hc_stream *stream = self;
    assert(!stream->batch && !stream->incoming);
    hc_stream_set_forget(stream);
    if (stream->client) stream->client->helper_count--;
    hc_release(stream->client);
    hc_run_end(&stream->run);
    hc_timeline_end(&stream->timeline);
    hc_sleepers_end(&stream->sleepers);
    pthread_mutex_destroy(&stream->notify_lock);
    pthread_mutex_destroy(&stream->failure_lock);
    hc_free(stream);
}

static hc_status create(struct hc_context *context, int device, hc_stream **result) {
    HC_TRY(hc_scheduler_start());
    hc_stream *stream = hc_object_create(sizeof *stream, destroy_stream);
    if (!stream) return HC_NO_MEMORY;
    hc_status status = hc_timeline_init(&stream->timeline);
    if (status != HC_OK) {
        hc_free(stream);
        return status;
    }

    stream->context = context;
    stream->device = device;
    hc_sleepers_init(&stream->sleepers);
    stream->runnable.take_turn = take_turn;
    stream->waiter.runnable = &stream->runnable;
    stream->run.stream = stream;
    stream->run.device = device;
    pthread_mutex_init(&stream->notify_lock, NULL);
    pthread_mutex_init(&stream->failure_lock, NULL);

    hc_stream_set_add(stream);
    *result = stream;
    return HC_OK;
}

hc_status hc_stream_create(struct hc_context *context, int device, hc_stream **result) {
    if (context) HC_TRY(hc_stream_quota_take(device));
    hc_status status = create(context, device, result);
    if (context && status != HC_OK) hc_stream_quota_return(device, 1);
    return status;
}

void hc_stream_close(hc_stream *stream) {
    lock_queue(stream);
    bool was_closed = stream->is_closed;
    stream->is_closed = true;
    unlock_queue(stream);
    if (was_closed) return;

    if (stream->handle) hc_handle_close(HC_HANDLE_STREAM, stream->handle);
    if (stream->context) hc_stream_quota_return(stream->device, 1);
    hc_stream_set_remove(stream);
}

/* ---- Waiting ---- */

typedef struct stream_wait {
    hc_stream *stream;
    uint64_t count;
    int64_t deadline;
    bool is_uninterruptible;
    bool awaits_notices;
    hc_sleeper sleeper;
} stream_wait;

static bool has_completed(void *context) {
    const stream_wait *w = context;
    bool has_notices = w->awaits_notices && w->stream->notices > 0;
    return w->stream->completed >= w->count && !has_notices;
}

static void ask_for_notification(void *context) {
    stream_wait *w = context;
    hc_sleepers_add(&w->stream->sleepers, &w->sleeper, w->count);
}

static void help_until_completed(const stream_wait *w) {
    while (w->stream->completed < w->count) {
        bool is_late = w->deadline != HC_NEVER && hc_now() >= w->deadline;
        if (is_late || !hc_scheduler_help()) return;
    }
}

static hc_status wait_for_count(stream_wait *w, const hc_thread *thread) {
    hc_stream *stream = w->stream;
    HC_REQUIRE(thread->serving != stream || stream->completed >= w->count, HC_BAD_ARGUMENT,
               "a callback cannot wait for stream %u, which is waiting for that callback",
               stream->timeline.id);
    w->awaits_notices = !thread->in_callback; /* it might itself be one of them */
    help_until_completed(w);
    if (has_completed(w)) return HC_OK;

    hc_host_wait wait = {.is_over = has_completed,
                         .will_sleep = ask_for_notification,
                         .context = w,
                         .notification = &w->sleeper.woken,
                         .deadline = w->deadline,
                         .is_uninterruptible = w->is_uninterruptible,
                         .kind = HC_HOST_WAITS_FOR_STREAM,
                         .stream_id = stream->timeline.id};
    hc_status status = hc_host_wait_run(&wait);
    hc_sleepers_remove(&stream->sleepers, &w->sleeper);
    HC_REQUIRE(status != HC_WAIT_TIMEOUT, HC_STREAM_TIMEOUT,
               "timed out: stream %u still has %llu tasks to run", stream->timeline.id,
               (unsigned long long)(stream->submitted - stream->completed));
    return status;
}

/* The moment, and how many tasks must complete for it to have come to pass. */
static uint64_t take_moment(hc_stream *stream, hc_moment *moment) {
    lock_queue(stream);
    uint64_t count = stream->submitted;
    *moment = hc_timeline_moment(&stream->timeline);
    unlock_queue(stream);
    return count;
}

static hc_status finish(stream_wait *w) {
    hc_stream *stream = w->stream;
    hc_thread *thread;
    HC_TRY(hc_thread_get(&thread));

    hc_moment moment;
    w->count = take_moment(stream, &moment);
    hc_status status = wait_for_count(w, thread);
    if (status == HC_OK) hc_timeline_witness(&thread->timeline, &moment);

    /* A value wait learns only when it ends which write it was waiting for. */
    bool has_learnt_more = stream->timeline.now != moment.stamp.count;
    if (status == HC_OK && has_learnt_more) {
        hc_moment_drop(&moment);
        bool has_no_new_task = take_moment(stream, &moment) == w->count;
        if (has_no_new_task) hc_timeline_witness(&thread->timeline, &moment);
    }
    hc_moment_drop(&moment);
    return status;
}

hc_status hc_stream_finish(hc_stream *stream, int64_t deadline) {
    return finish(&(stream_wait){.stream = stream, .deadline = deadline});
}

hc_status hc_stream_finish_uninterrupted(hc_stream *stream) {
    return finish(
        &(stream_wait){.stream = stream, .deadline = HC_NEVER, .is_uninterruptible = true});
}

hc_status hc_stream_require_uncaptured(const hc_stream *stream) {
    HC_REQUIRE(!stream->diverted, HC_STREAM_CAPTURING, "not allowed while stream %u is capturing",
               stream->timeline.id);
    return HC_OK;
}

hc_status hc_stream_synchronize(hc_stream *stream, int64_t deadline) {
    HC_TRY(hc_stream_require_uncaptured(stream));
    HC_TRY(hc_stream_finish(stream, deadline));
    return hc_stream_report_failure(stream);
}

hc_status hc_stream_query(hc_stream *stream, bool *is_complete) {
    hc_thread *thread;
    HC_TRY(hc_thread_get(&thread));
    HC_TRY(hc_stream_require_uncaptured(stream));

    hc_moment moment;
    uint64_t count = take_moment(stream, &moment);
    *is_complete = stream->completed >= count;
    if (*is_complete) hc_timeline_witness(&thread->timeline, &moment);
    hc_moment_drop(&moment);
    return HC_OK;
}

hc_stream_activity hc_stream_state(hc_stream *stream) {
    lock_queue(stream);
    hc_stream_activity state = stream->is_busy ? HC_STREAM_ACTIVE : HC_STREAM_IDLE;
    if (hc_scheduler_is_parked(&stream->runnable)) state = HC_STREAM_PARKED;
    unlock_queue(stream);
    return state;
}

/* ---- Submitting ---- */

static bool is_full(hc_stream *stream) {
    if (stream->submitted - stream->known_completed < HC_STREAM_DEPTH) return false;
    stream->known_completed = stream->completed;
    return stream->submitted - stream->known_completed >= HC_STREAM_DEPTH;
}

/* Orders the task after all that its thread knows, and after the given moment. */
static hc_status stamp(hc_stream *stream, hc_task *task, hc_thread *thread, const hc_moment *after,
                       hc_moment *reached) {
    HC_REQUIRE(!stream->is_closed, HC_DESTROYED, "stream %u has been destroyed",
               stream->timeline.id);
    bool needs_moment = task->type->traits & HC_TASK_NEEDS_MOMENT;
    HC_TRY(hc_timeline_step(&stream->timeline, &thread->timeline, after, needs_moment || reached,
                            &task->moment));
    if (!reached) return HC_OK;

    assert(!needs_moment);
    *reached = task->moment;
    task->moment.known = NULL;
    return HC_OK;
}

/* Lets go of the queue's lock meanwhile. */
static void notify_submitted(hc_stream *stream, hc_task *task) {
    stream->is_notifying = true;
    hc_spin_unlock(&stream->queue_lock);
    HC_NOTIFY(submitted, task, &stream->run);
    hc_spin_lock(&stream->queue_lock);
    stream->is_notifying = false;
}

/* True if the stream was idle, and so needs a worker. */
static bool append(hc_stream *stream, hc_task *task) {
    task->next = NULL;
    if (stream->incoming)
        stream->incoming_last->next = task;
    else
        stream->incoming = task;
    stream->incoming_last = task;
    atomic_store_explicit(&stream->submitted, stream->submitted + 1, memory_order_release);

    bool was_idle = !stream->is_busy;
    stream->is_busy = true;
    return was_idle;
}

/* Gives HC_TRY_AGAIN if the stream is full. */
static hc_status try_to_enqueue(hc_stream *stream, hc_task *task, hc_thread *thread,
                                const hc_moment *after, hc_moment *reached) {
    bool is_observed = hc_is_observed();
    if (is_observed) pthread_mutex_lock(&stream->notify_lock);
    lock_queue(stream);

    /* The stream's own callback is let through, or neither would ever move. */
    bool has_room = !is_full(stream) || thread->serving == stream;
    hc_status status = has_room ? stamp(stream, task, thread, after, reached) : HC_TRY_AGAIN;
    bool was_idle = false;
    if (status == HC_OK) {
        if (is_observed) notify_submitted(stream, task);
        was_idle = append(stream, task);
    }

    unlock_queue(stream);
    if (is_observed) pthread_mutex_unlock(&stream->notify_lock);

    if (was_idle) {
        hc_retain(stream); /* released when it is idle again */
        hc_scheduler_enqueue(&stream->runnable);
    }
    return status;
}

static hc_status enqueue(hc_stream *stream, hc_task *task, const hc_moment *after,
                         hc_moment *reached) {
    hc_thread *thread;
    HC_TRY(hc_thread_get(&thread));
    task->thread_id = thread->os_id;

    bool is_captured = false;
    if (stream->diverted) HC_TRY(stream->divert(stream, task, &is_captured));
    if (is_captured) return HC_OK;

    for (;;) {
        hc_status status = try_to_enqueue(stream, task, thread, after, reached);
        if (status != HC_TRY_AGAIN) return status;

        stream_wait room = {.stream = stream,
                            .count = stream->submitted - HC_STREAM_DEPTH + 1,
                            .deadline = HC_NEVER};
        HC_TRY(wait_for_count(&room, thread));
    }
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

/* ---- Cancelling ---- */

void hc_stream_cancel(hc_stream *stream, hc_status reason) {
    uint64_t submitted = stream->submitted;
    if (stream->completed >= submitted) return;

    hc_message_set("the work queued on stream %u was aborted", stream->timeline.id);
    hc_stream_fail(stream, reason, 0);
    hc_atomic_raise(&stream->cancel_until, submitted);

    /* A helper that takes it as its client after this sees the cancellation for itself. */
    hc_stream_wake(stream);
    if (stream->helper_count == 0) return;
    HC_FOREACH_STREAM (helper, stream->device)
        if (helper->client == stream) hc_stream_wake(helper);
}

void hc_stream_set_client(hc_stream *helper, hc_stream *client, uint64_t client_count) {
    assert(!helper->context);
    helper->client_count = client_count;
    if (client) client->helper_count++;
    hc_stream *previous = atomic_exchange(&helper->client, hc_retain(client));
    if (!previous) return;
    previous->helper_count--;

    /* If it has been cancelled, it waits for us only while we work for it. */
    if (previous != client && previous->completed < previous->cancel_until)
        hc_stream_wake(previous);
    hc_release(previous);
}
