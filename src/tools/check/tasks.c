#include "tools/check/tasks.h"

#include <stdio.h>

#include "runtime/context.h"
#include "runtime/recording.h"
#include "runtime/stream.h"
#include "runtime/value.h"
#include "tools/check/caller.h"
#include "tools/check/failures.h"
#include "tools/check/guard.h"
#include "tools/check/schedule.h"
#include "tools/check/streams.h"

static void destroy_note(void *self) {
    hc_note *note = self;
    if (note->is_counted) hc_own_record()->unfinished_tasks--;
    hc_moment_drop(&note->moment);
    hc_free(note);
}

static hc_shadow *shadow_of(const hc_access *access) {
    return access->place.allocation ? access->place.allocation->shadow : NULL;
}

static void check_device(const hc_shadow *s, int device, hc_actor actor) {
    if (s->device < 0 || s->device == device || hc_device_has_peer_access(device, s->device))
        return;
    json_t *finding = hc_finding_begin("wrong-device", actor, s->made_by);
    char advice[128];
    snprintf(advice, sizeof advice,
             "Use device %d for it, or call aclrtDeviceEnablePeerAccess(%d, 0) on device %d.",
             s->device, s->device, device);
    hc_finding_add(finding, actor, "used on device %d", device);
    hc_finding_add_allocation(finding, s);
    hc_finding_end(finding, advice,
                   "%s, on device %d, uses memory of device %d without peer access",
                   hc_actor_name(actor).text, device, s->device);
}

/* What must be settled at the call: the host may touch the memory, or end peer access, at once. */
static void check_at_submission(const hc_task *task, int device, hc_actor actor, hc_stamp stamp) {
    for (size_t i = 0; i < task->access_count; i++) {
        hc_shadow *s = shadow_of(&task->accesses[i]);
        if (!s) continue;
        check_device(s, device, actor);
        if (actor.stream != HC_HOST && !hc_task_value(task))
            hc_guards_add(s, &task->accesses[i], actor, stamp);
    }
    const hc_sequence *sequence = hc_task_sequence(task);
    for (size_t i = 0; sequence && i < sequence->tasks.count; i++) {
        const hc_task *inner = sequence->tasks.items[i];
        actor.captured_at = inner->note ? inner->note->actor.site : NULL;
        check_at_submission(inner, device, actor, stamp);
    }
}

static void captured(hc_task *task, const hc_stream *stream) {
    (void)stream;
    task->note = hc_object_create(sizeof *task->note, destroy_note);
    if (task->note)
        task->note->actor = hc_caller();
    else
        hc_check_ran_short(HC_SHORT_OF_MEMORY);
}

static void submitted(hc_task *task, hc_stream *stream) {
    hc_thread *thread = hc_thread_current();
    if (stream) hc_streams_note_submission(stream);
    captured(task, stream);
    hc_note *note = task->note;
    if (!note || !thread) return;
    note->actor.stream = stream ? stream->timeline.id : HC_HOST;
    note->moment = hc_timeline_moment(stream ? &stream->timeline : &thread->timeline);
    note->moment.stamp = task->moment.stamp;
    note->is_counted = stream && (task->access_count || task->type->traits & HC_TASK_COMPOSITE);
    if (note->is_counted) hc_own_record()->unfinished_tasks++;

    hc_check_lock();
    check_at_submission(task, stream ? stream->device : thread->context->device, note->actor,
                        note->moment.stamp);
    hc_check_unlock();
}

hc_actor hc_run_actor(const hc_run *run) {
    hc_actor actor = run->check.outer ? run->check.outer->actor : (hc_actor){0};
    actor.captured_at = run->check.captured ? run->check.captured->actor.site : NULL;
    return actor;
}

/* Reads go first, so that an operator in place does not count as having written its own input. */
static void check_accesses(const hc_task *task, hc_actor actor, const hc_moment *moment) {
    for (hc_access_mode mode = HC_READ; mode <= HC_WRITE; mode++) {
        for (const hc_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
            hc_shadow *s = a->mode == mode ? shadow_of(a) : NULL;
            if (!s || hc_access_bytes(a) == 0) continue;
            hc_shape shape = hc_shape_of(a);
            hc_use_kind kind = hc_task_value(task) ? HC_USE_SIGNAL
                               : mode == HC_WRITE  ? HC_USE_WRITE
                                                   : HC_USE_READ;
            hc_history_add(s, &shape, kind, actor, moment);
            if (kind == HC_USE_READ) hc_written_check(s, &shape, actor);
            if (mode == HC_WRITE) hc_written_add(s, &shape);
        }
    }
}

static void started(const hc_task *task, hc_run *run) {
    run->check.parked = NULL;
    if (task->note)
        *(task->note->moment.stamp.count ? &run->check.outer : &run->check.captured) = task->note;
    if (run->resuming || !run->check.outer || task->type->traits & HC_TASK_COMPOSITE) return;
    hc_check_progress++;
    hc_check_lock();
    check_accesses(task, hc_run_actor(run), &run->check.outer->moment);
    hc_signals_started(task, &run->check.outer->moment);
    hc_check_unlock();
}

static void stopped(const hc_task *task, hc_run *run, hc_status status) {
    if (status == HC_PARKED && !(task->type->traits & HC_TASK_COMPOSITE)) run->check.parked = task;
    const hc_note *outer = run->check.outer;
    if (status == HC_PARKED || !task->note || !outer) return;
    hc_check_lock();
    if (status == HC_OK) hc_signals_finished(task, &outer->moment);
    if (task->note == outer) hc_guards_settle(&outer->moment);
    hc_check_unlock();
    run->check.captured = NULL;
    if (task->note == outer) run->check.outer = NULL;
}

const hc_observer hc_check_observer = {.submitted = submitted,
                                       .started = started,
                                       .stopped = stopped,
                                       .captured = captured,
                                       .holds_back = hc_schedule_holds_back,
                                       .waits = hc_caller_waits,
                                       .calls_back = hc_caller_calls_back,
                                       .joined = hc_memberships_add,
                                       .failed = hc_failures_failed,
                                       .failure_hidden = hc_failures_hidden,
                                       .failure_reported = hc_failures_reported};
