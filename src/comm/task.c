#include "comm/task.h"

#include "comm/engine.h"
#include "runtime/recording.h"

static const hc_task_type task_type;

static bool is_earlier_collective(const hc_comm_task *other, const hc_comm_task *self) {
    return other->comm == self->comm && hc_is_collective(other->request.signature.kind) &&
           other->call_number < self->call_number;
}

/* The last collective that was captured before this one. Those in task groups do not count, since
 * an update can replace them, and they would then never run. */
static const hc_turn *find_predecessor(const hc_comm_task *self) {
    const hc_comm_task *last = NULL;
    if (self->graph->lanes.count == 1) return NULL; /* the stream's own order will do */
    HC_FOREACH (step, &self->graph->steps) {
        if (step->kind != HC_STEP_RUN || step->segment->group_handle) continue;
        HC_FOREACH (task, &step->segment->latest->tasks) {
            const hc_comm_task *other = (const hc_comm_task *)*task;
            if ((*task)->type != &task_type || !is_earlier_collective(other, self)) continue;
            if (!last || other->call_number > last->call_number) last = other;
        }
    }
    return last ? &last->turn : NULL;
}

static hc_status run_task(hc_task *task, hc_run *run) {
    hc_comm_task *self = (hc_comm_task *)task;
    hc_turn *turn = hc_is_collective(self->request.signature.kind) ? &self->turn : NULL;
    if (self->is_user) return hc_engine_run(self->comm, &self->request, turn, run);

    if (turn && self->graph) turn->predecessor = find_predecessor(self);
    self->graph = NULL;
    HC_REQUIRE(run->resuming || hc_comm_enter(self->comm), HC_DESTROYED,
               "the graph's communicator has been destroyed");
    hc_status status = hc_engine_run(self->comm, &self->request, turn, run);
    if (status != HC_PARKED) hc_comm_leave(self->comm);
    return status;
}

static void skip_task(hc_task *task) {
    hc_comm *comm = ((hc_comm_task *)task)->comm;
    if (!hc_comm_enter(comm)) return;
    hc_engine_skip(comm, task->label);
    hc_comm_leave(comm);
}

static void destroy_task(hc_task *task) {
    hc_comm_task *self = (hc_comm_task *)task;
    hc_engine_drop_turn(self->comm, &self->turn);
    hc_claim_drop(&self->comm->claims, self->claim);
    if (self->is_user) hc_comm_leave(self->comm);
    hc_release(self->comm);
    hc_task_free(task);
}

static hc_meeting describe_meeting(const hc_task *task) {
    const hc_comm_task *self = (const hc_comm_task *)task;
    const hc_comm_request *request = &self->request;
    hc_meeting meeting = {self->comm->group, self->comm->rank, 0, HC_MEETS_ALL, self->comm->name};
    if (hc_is_collective(request->signature.kind)) return meeting;
    meeting.kind = HC_MEETS_SOME;
    if (request->item_count != 1) return meeting;
    const hc_comm_signature *only = &request->items[0].signature;
    meeting.kind = only->direction == HC_SENDS ? HC_SENDS_TO_PEER : HC_RECEIVES_FROM_PEER;
    meeting.peer = only->peer;
    return meeting;
}

static const hc_task_type task_type = {"communication", HC_TASK_COMMUNICATES, run_task,
                                       destroy_task,    describe_meeting,     skip_task};

hc_comm_task *hc_comm_task_create(hc_comm *comm, hc_comm_signature signature, size_t list_bytes,
                                  size_t most_accesses) {
    hc_comm_task *self = hc_task_create(&task_type, sizeof *self + list_bytes, most_accesses);
    if (!self) return NULL;
    self->task.label = hc_request_name(signature.kind);
    self->task.access_count = 0;
    self->comm = hc_retain(comm);
    self->request.signature = signature;
    return self;
}
