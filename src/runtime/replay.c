#include "runtime/replay.h"

#include <stdlib.h>

#include "runtime/gate.h"

/* How often a long segment lets other streams have the worker. */
enum { TASKS_PER_TURN = 64 };

/* ---- The task that runs one segment. It is never captured, so it keeps its own place. ---- */

typedef struct segment_task {
    hc_task task;
    hc_recording *recording;
    hc_stream *caller;
    hc_segment *segment;
    hc_sequence *launched; /* the segment's tasks as they were at the launch */
    void **tickets;        /* by task, or NULL if none of those has a launch hook */

    hc_sequence *running; /* chosen when it starts */
    size_t position;
    bool has_yielded; /* it parked between two tasks, and not in one */
} segment_task;

static void drop_ticket(segment_task *self, size_t position) {
    hc_release(self->tickets[position]);
    self->tickets[position] = NULL;
}

/* False if the task parked. */
static bool step_with_ticket(segment_task *self, hc_task *task, hc_run *run) {
    run->ticket = self->tickets[self->position];
    bool has_ended = hc_stream_step(run->stream, task);
    run->ticket = NULL;
    if (has_ended) drop_ticket(self, self->position);
    return has_ended;
}

static hc_status run_segment(hc_task *task, hc_run *run) {
    segment_task *self = (segment_task *)task;
    if (!self->running) self->running = hc_segment_newest(self->segment, self->launched);
    if (self->has_yielded) run->resuming = false;
    self->has_yielded = false;

    int tasks_left = TASKS_PER_TURN;
    for (; self->position < self->running->tasks.count; self->position++) {
        if (tasks_left <= 0 && (hc_scheduler_has_backlog() || hc_gate_closing())) {
            self->has_yielded = true;
            hc_stream_wake(run->stream);
            return HC_PARKED;
        }

        hc_task *next = self->running->tasks.items[self->position];
        tasks_left = next->brief ? tasks_left - 1 : 0;
        if (tasks_left <= 0) hc_scheduler_share_work();

        bool has_ended =
            self->tickets ? step_with_ticket(self, next, run) : hc_stream_step(run->stream, next);
        if (!has_ended) return HC_PARKED;
    }
    return HC_OK;
}

static void destroy_segment_task(hc_task *task) {
    segment_task *self = (segment_task *)task;
    for (size_t i = 0; self->tickets && i < self->launched->tasks.count; i++) drop_ticket(self, i);
    hc_free(self->tickets);
    hc_release(self->running);
    hc_release(self->launched);
    hc_release(self->segment);

    hc_recording_leave(self->recording, self->caller);
    hc_release(self->recording);
    hc_release(self->caller);
    hc_task_free(task);
}

/* A stopped stream goes through it too, and skips its tasks one by one. */
static const hc_task_type segment_type = {.name = "graph segment",
                                          .traits = HC_TASK_COMPOSITE | HC_TASK_NEEDS_MOMENT |
                                                    HC_TASK_ORDERS,
                                          .run = run_segment,
                                          .destroy = destroy_segment_task};

const hc_sequence *hc_task_sequence(const hc_task *task) {
    return task->type == &segment_type ? ((const segment_task *)task)->launched : NULL;
}

/* ---- Launching ---- */

/* What a launch keeps for one of the recording's steps. */
typedef struct launch_step {
    segment_task *task; /* of a step that runs, until it is submitted */
    hc_mark mark;       /* of the edge that has this step's number. There are never more edges. */
} launch_step;

typedef struct launch {
    hc_recording *recording;
    hc_stream *caller;
    launch_step *steps;
    size_t hook_count;
} launch;

static hc_status create_segment_tasks(launch *l) {
    hc_recording *recording = l->recording;
    for (size_t i = 0; i < recording->steps.count; i++) {
        hc_segment *segment = recording->steps.items[i].segment;
        if (!segment) continue;
        segment_task *self = hc_task_create(&segment_type, sizeof *self, 0);
        if (!self) return HC_NO_MEMORY;

        self->task.brief = true; /* a segment shares out its own turns */
        self->recording = hc_retain(recording);
        self->caller = hc_retain(l->caller);
        self->segment = hc_retain(segment);
        self->launched = hc_segment_latest(segment);
        recording->users++;
        l->steps[i].task = self;
        l->hook_count += self->launched->hook_count;
    }
    return HC_OK;
}

typedef struct hook_call {
    uint64_t call_number;
    hc_task *task;
    void **ticket;
} hook_call;

typedef HC_VECTOR(hook_call) hook_calls;

static int by_call_number(const void *left, const void *right) {
    uint64_t a = ((const hook_call *)left)->call_number;
    uint64_t b = ((const hook_call *)right)->call_number;
    return (a > b) - (a < b);
}

static hc_status list_hooks(segment_task *self, hook_calls *calls) {
    const hc_sequence *sequence = self->launched;
    if (sequence->hook_count == 0) return HC_OK;
    self->tickets = hc_alloc_array(sequence->tasks.count, sizeof *self->tickets);
    if (!self->tickets) return HC_NO_MEMORY;

    for (size_t i = 0; i < sequence->tasks.count; i++) {
        hook_call call = {.call_number = self->segment->call_numbers.items[i],
                          .task = sequence->tasks.items[i],
                          .ticket = &self->tickets[i]};
        if (call.task->type->launch) HC_TRY(HC_PUSH(calls, call));
    }
    return HC_OK;
}

/* The segments of parallel branches overlap, so the order of the steps is not that of the calls. */
static hc_status call_launch_hooks(const launch *l) {
    if (l->hook_count == 0) return HC_OK;
    hook_calls calls = {0};
    hc_status status = HC_RESERVE(&calls, l->hook_count);
    for (size_t i = 0; i < l->recording->steps.count && status == HC_OK; i++)
        if (l->steps[i].task) status = list_hooks(l->steps[i].task, &calls);

    if (status == HC_OK) qsort(calls.items, calls.count, sizeof *calls.items, by_call_number);
    for (size_t i = 0; i < calls.count && status == HC_OK; i++) {
        const hook_call *call = &calls.items[i];
        status = call->task->type->launch(call->task, call->ticket);
    }
    hc_free(calls.items);
    return status;
}

static hc_status submit_step(launch *l, size_t index) {
    const hc_step *step = &l->recording->steps.items[index];
    hc_stream *helper = l->recording->branches.items[step->branch].helper;
    hc_stream *stream = helper ? helper : l->caller;

    if (step->kind == HC_STEP_RUN) {
        segment_task *task = l->steps[index].task;
        l->steps[index].task = NULL;
        return hc_stream_submit(stream, &task->task);
    }

    assert(step->edge <= index);
    hc_mark *edge = &l->steps[step->edge].mark;
    if (step->kind == HC_STEP_RECORD) return hc_mark_place(stream, edge);
    /* Every branch but the first begins with a wait. */
    return helper ? hc_mark_fork_at(helper, l->caller, edge) : hc_mark_await(stream, edge);
}

static hc_status submit_all(launch *l) {
    hc_recording *recording = l->recording;
    HC_TRY(create_segment_tasks(l));
    HC_TRY(call_launch_hooks(l));

    HC_TRY(hc_mark_queue_behind(l->caller, &recording->last_replay));
    for (size_t i = 0; i < recording->steps.count; i++) HC_TRY(submit_step(l, i));
    for (size_t branch = 1; branch < recording->branches.count; branch++)
        HC_TRY(hc_mark_join(l->caller, recording->branches.items[branch].helper));
    return hc_mark_place(l->caller, &recording->last_replay);
}

static hc_status launch_locked(hc_recording *recording, hc_stream *stream) {
    HC_REQUIRE(!recording->is_destroyed, HC_DESTROYED, "the graph has been destroyed");
    launch l = {.recording = recording,
                .caller = stream,
                .steps = hc_alloc_array(recording->steps.count, sizeof(launch_step))};
    if (!l.steps) return HC_NO_MEMORY;

    hc_status status = submit_all(&l);

    for (size_t i = 0; i < recording->steps.count; i++) {
        if (l.steps[i].task) hc_task_destroy(&l.steps[i].task->task);
        hc_mark_drop(&l.steps[i].mark);
    }
    hc_free(l.steps);
    return status;
}

hc_status hc_replay_launch(hc_recording *recording, hc_stream *stream) {
    HC_TRY(hc_recording_require_ended(recording));
    HC_TRY(hc_stream_require_uncaptured(stream));
    HC_REQUIRE(!recording->spoilt_by, HC_DESTROYED, "the graph cannot be replayed: %s",
               recording->spoilt_by);
    HC_REQUIRE(stream->device == recording->device, HC_FOREIGN_MODEL,
               "the graph was captured on device %d, and the stream is on device %d",
               recording->device, stream->device);
    return HC_LOCKED(&recording->lock, launch_locked(recording, stream));
}

/* ---- Updating a task group ---- */

typedef struct update_task {
    hc_task task;
    hc_segment *group;
    hc_sequence *sequence;
} update_task;

static hc_status run_update(hc_task *task, hc_run *run) {
    (void)run;
    update_task *self = (update_task *)task;
    hc_segment_apply(self->group, self->sequence);
    return HC_OK;
}

static void destroy_update(hc_task *task) {
    update_task *self = (update_task *)task;
    hc_release(self->sequence);
    hc_release(self->group);
    hc_task_free(task);
}

static const hc_task_type update_type = {
    .name = "task group update", .run = run_update, .destroy = destroy_update};

hc_status hc_replay_update(hc_segment *group, hc_sequence *sequence, hc_stream *stream) {
    update_task *self = hc_task_create(&update_type, sizeof *self, 0);
    if (!self) {
        hc_release(sequence);
        return HC_NO_MEMORY;
    }
    self->task.brief = true;
    self->group = hc_retain(group);
    self->sequence = sequence;

    hc_status status = hc_segment_replace(group, sequence);
    if (status == HC_OK) return hc_stream_submit(stream, &self->task);
    hc_task_destroy(&self->task);
    return status;
}
