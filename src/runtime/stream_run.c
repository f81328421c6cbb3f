#include "base/log.h"
#include "runtime/exception.h"
#include "runtime/fence.h"
#include "runtime/gate.h"
#include "runtime/observer.h"
#include "runtime/scheduler.h"
#include "runtime/stream.h"
#include "runtime/watch.h"

/* After this many brief tasks, or one that is not, other streams get their turn. */
enum { BRIEF_TASKS_PER_TURN = 64 };
/* The next task is still in its submitter's cache. */
enum { PREFETCHED_BYTES = 256 };

static void report_failure(hc_stream *stream, hc_task *task, hc_status status) {
    hc_message_prefix("%s on stream %u", task->type->name, stream->timeline.id);
    hc_log(ACL_ERROR, "%s", hc_message());

    hc_failure_id id = hc_failure_id_create();
    bool program_knows = stream->run.cancelled || hc_exception_callback;
    if (!program_knows) HC_TELL_OBSERVERS(failed, id, status, task, &stream->run);
    hc_stream_fail(stream, status, id);
    hc_exception_raise(task, &stream->run, status);
}

bool hc_stream_step(hc_stream *stream, hc_task *task) {
    hc_run *run = &stream->run;
    /* A task that has begun is let finish. */
    bool stopped =
        stream->failure && stream->attributes[ACL_STREAM_ATTR_FAILURE_MODE] == ACL_STOP_ON_FAILURE;
    bool skipped = !run->resuming && (run->cancelled || stopped);
    hc_status status = HC_OK;
    if (!skipped || task->type->traits & HC_TASK_ORDERS)
        status = hc_task_execute(task, run);
    else if (task->type->skip)
        task->type->skip(task);
    run->resuming = status == HC_PARKED;
    if (status > HC_OK) report_failure(stream, task, status);
    return status != HC_PARKED;
}

/* The task goes first, so that whoever sees it complete also sees its memory released. */
static void retire(hc_stream *stream, hc_task *task) {
    stream->batch = task->next;
    hc_task_destroy(task);
    if (++stream->completed < stream->wake_at) return;
    stream->wake_at = UINT64_MAX;
    hc_bell_ring(&stream->bell);
}

/* Runs tasks until the batch is empty or the turn is over. False if the stream parked. */
static bool run_batch(hc_stream *stream, bool guest, int *turn) {
    bool parked = false;
    hc_gate_enter();
    while (stream->batch && !parked && *turn > 0 && !hc_gate_closing()) {
        hc_task *task = stream->batch;
        for (size_t line = 0; line < PREFETCHED_BYTES; line += 64)
            __builtin_prefetch((void *)((uintptr_t)task->next + line), 1);
        *turn = task->brief ? *turn - 1 : 0;
        if (task->type->traits & HC_TASK_COMPOSITE && guest) *turn = 0;
        if (*turn == 0 && guest) break;
        if (*turn == 0) hc_scheduler_share_work();
        stream->run.cancelled = stream->completed < stream->cancel_until;
        if (!stream->run.resuming) HC_ASK_OBSERVERS(parked |=, holds_back, stream);
        parked = parked || !hc_stream_step(stream, task);
        if (!parked) retire(stream, task);
    }
    hc_gate_leave();
    return !parked;
}

/* Gives the worker more to do and returns HC_STREAM_ACTIVE, or lets go of the stream. */
static hc_stream_state refill(hc_stream *stream, bool parked) {
    hc_spin_lock(&stream->lock);
    if (!stream->batch) {
        stream->batch = stream->incoming;
        stream->incoming = NULL;
    }
    if (parked && !stream->woken) stream->state = HC_STREAM_PARKED;
    if (!stream->batch) stream->state = HC_STREAM_IDLE;
    stream->woken = false;
    hc_stream_state state = stream->state;
    hc_spin_unlock(&stream->lock);
    return state;
}

bool hc_stream_drain(hc_stream *stream, bool guest) {
    bool parked = false;
    for (int turn = BRIEF_TASKS_PER_TURN;;) {
        if (parked || !stream->batch) {
            hc_stream_state state = refill(stream, parked);
            if (state == HC_STREAM_IDLE) hc_release(stream);
            if (state != HC_STREAM_ACTIVE) return true;
        }
        if ((turn == 0 || parked) && (guest || hc_scheduler_has_backlog())) {
            hc_scheduler_enqueue(stream);
            return false;
        }
        if (turn == 0) turn = BRIEF_TASKS_PER_TURN;
        hc_fence_unpark(&stream->run);
        hc_unwatch(&stream->run);
        parked = !run_batch(stream, guest, &turn);
    }
}

void hc_stream_wake(hc_stream *stream) {
    hc_spin_lock(&stream->lock);
    bool resumes = stream->state == HC_STREAM_PARKED;
    if (resumes)
        stream->state = HC_STREAM_ACTIVE;
    else
        stream->woken = true;
    hc_spin_unlock(&stream->lock);
    if (resumes) hc_scheduler_enqueue(stream);
}
