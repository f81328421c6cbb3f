/* Replay submits one task for each segment, and a mark or a wait for each end of an edge. */
#include "runtime/capture.h"
#include "runtime/gate.h"
#include "runtime/scheduler.h"
#include "runtime/stream.h"

typedef struct segment_task {
    hc_task task;
    hc_segment *segment;
    hc_sequence *sequence;
    hc_recording *recording; /* NULL in an update */
    hc_stream *caller;
    uint64_t caller_count; /* of the tasks that it had been given before */
} segment_task;

/* How often a long segment lets other streams have the worker. */
enum { TASKS_PER_TURN = 64 };

static hc_sequence *newest(hc_segment *segment, hc_sequence *launched) {
    hc_spin_lock(&segment->lock);
    hc_sequence *applied = segment->applied;
    hc_sequence *sequence =
        hc_retain(applied && applied->version > launched->version ? applied : launched);
    hc_spin_unlock(&segment->lock);
    return sequence;
}

static hc_status run_segment(hc_task *task, hc_run *run) {
    segment_task *self = (segment_task *)task;
    if (!run->sequence) {
        run->sequence = newest(self->segment, self->sequence);
        run->position = 0;
        run->sequence_moment = &task->moment;
    }
    if (run->between_tasks) run->resuming = run->between_tasks = false;
    for (int turn = TASKS_PER_TURN; run->position < run->sequence->tasks.count; run->position++) {
        if (turn <= 0 && (hc_scheduler_has_backlog() || hc_gate_closing())) {
            run->between_tasks = true;
            hc_stream_wake(run->stream);
            return HC_PARKED;
        }
        hc_task *next = run->sequence->tasks.items[run->position];
        turn = next->brief ? turn - 1 : 0;
        if (turn <= 0) hc_scheduler_share_work();
        run->cancelled = run->stream->completed < run->stream->cancel_until ||
                         self->caller_count < self->caller->cancel_until;
        if (!hc_stream_step(run->stream, next)) return HC_PARKED;
    }
    hc_release(run->sequence);
    run->sequence = NULL;
    return HC_OK;
}

static hc_status run_update(hc_task *task, hc_run *run) {
    (void)run;
    segment_task *self = (segment_task *)task;
    hc_sequence *sequence = newest(self->segment, self->sequence);
    hc_spin_lock(&self->segment->lock);
    hc_sequence *old = self->segment->applied;
    self->segment->applied = sequence;
    hc_spin_unlock(&self->segment->lock);
    hc_release(old);
    return HC_OK;
}

static void destroy_segment_task(hc_task *task) {
    segment_task *self = (segment_task *)task;
    hc_release(self->sequence);
    hc_release(self->segment);
    if (self->recording) hc_recording_leave(self->recording, self->caller);
    hc_release(self->recording);
    hc_release(self->caller);
    hc_task_free(task);
}

/* A stopped stream goes through it too, and skips its tasks one by one. */
static const hc_task_type segment_type = {"graph segment",
                                          HC_TASK_COMPOSITE | HC_TASK_NEEDS_MOMENT | HC_TASK_ORDERS,
                                          run_segment, destroy_segment_task};
static const hc_task_type update_type = {"task group update", 0, run_update, destroy_segment_task};

const hc_sequence *hc_task_sequence(const hc_task *task) {
    return task->type == &segment_type ? ((const segment_task *)task)->sequence : NULL;
}

static segment_task *create_task(const hc_task_type *type, hc_segment *segment) {
    segment_task *self = hc_task_create(type, sizeof *self, 0);
    if (!self) return NULL;
    self->task.brief = true; /* a segment shares out its own turns */
    self->segment = hc_retain(segment);
    return self;
}

static hc_status submit_segment(hc_recording *recording, hc_segment *segment, hc_stream *stream,
                                hc_stream *caller) {
    segment_task *self = create_task(&segment_type, segment);
    if (!self) return HC_NO_MEMORY;
    hc_spin_lock(&segment->lock);
    self->sequence = hc_retain(segment->latest);
    hc_spin_unlock(&segment->lock);
    self->recording = hc_retain(recording);
    self->caller = hc_retain(caller);
    self->caller_count = caller->submitted;
    recording->users++;
    return hc_stream_submit(stream, &self->task);
}

static hc_status submit_steps(hc_recording *recording, hc_stream *caller, hc_mark *edges) {
    for (size_t i = 0; i < recording->steps.count; i++) {
        const hc_step *step = &recording->steps.items[i];
        hc_stream *stream = step->lane ? recording->lanes.items[step->lane].helper : caller;
        if (step->kind == HC_STEP_RUN)
            HC_TRY(submit_segment(recording, step->segment, stream, caller));
        if (step->kind == HC_STEP_RECORD) HC_TRY(hc_mark_place(stream, &edges[step->edge]));
        if (step->kind == HC_STEP_WAIT) HC_TRY(hc_mark_await(stream, &edges[step->edge], NULL));
    }
    for (size_t lane = 1; lane < recording->lanes.count; lane++)
        HC_TRY(hc_mark_join(caller, recording->lanes.items[lane].helper));
    return HC_OK;
}

static hc_status replay_locked(hc_recording *recording, hc_stream *stream) {
    HC_REQUIRE(!recording->destroyed, HC_DESTROYED, "the graph has been destroyed");
    HC_TRY(hc_mark_queue_behind(stream, &recording->last_replay));
    hc_mark *edges = hc_alloc_array(recording->edge_count, sizeof *edges);
    if (!edges) return HC_NO_MEMORY;
    hc_status status = submit_steps(recording, stream, edges);
    for (size_t i = 0; i < recording->edge_count; i++) hc_mark_drop(&edges[i]);
    hc_free(edges);
    return status == HC_OK ? hc_mark_place(stream, &recording->last_replay) : status;
}

hc_status hc_recording_replay(hc_recording *recording, hc_stream *stream) {
    HC_TRY(hc_recording_require_ended(recording));
    HC_TRY(hc_capture_refuse_stream(stream));
    HC_REQUIRE(!recording->spoilt_by, HC_DESTROYED, "the graph cannot be replayed: %s",
               recording->spoilt_by);
    HC_REQUIRE(stream->device == recording->device, HC_FOREIGN_MODEL,
               "the graph was captured on device %d, and the stream is on device %d",
               recording->device, stream->device);
    return HC_LOCKED(&recording->lock, replay_locked(recording, stream));
}

hc_status hc_segment_update(hc_segment *segment, hc_sequence *sequence, hc_stream *stream) {
    segment_task *self = create_task(&update_type, segment);
    if (!self) {
        hc_release(sequence);
        return HC_NO_MEMORY;
    }
    self->sequence = sequence;
    hc_spin_lock(&segment->lock);
    hc_sequence *old = segment->latest;
    size_t expected = old->tasks.count, given = sequence->tasks.count;
    if (given == expected) {
        sequence->version = old->version + 1;
        segment->latest = hc_retain(sequence);
    }
    hc_spin_unlock(&segment->lock);
    if (given != expected) {
        hc_task_destroy(&self->task);
        return hc_fail(HC_TASK_GROUP_MISMATCH, "the group has %zu tasks, and the update has %zu",
                       expected, given);
    }
    hc_release(old);
    return hc_stream_submit(stream, &self->task);
}
