#include "comm/task.h"

#include "comm/control.h"
#include "comm/engine.h"

/* A captured collective's turn in one replay. */
typedef struct ticket {
    hc_object object;
    hc_comm *comm;
    hc_turn turn;
} ticket;

static bool is_collective(const hc_comm_task *self) {
    return hc_is_collective(self->request.signature.kind);
}

/* Lets later collectives go ahead, if this one never ran. */
static void give_up_turn(hc_comm *comm, hc_turn *turn) {
    if (!hc_turn_end(&comm->turns, turn) || !hc_comm_enter(comm)) return;
    hc_control_wake_engine(comm);
    hc_comm_leave(comm);
}

static void destroy_ticket(void *self) {
    ticket *t = self;
    give_up_turn(t->comm, &t->turn);
    hc_release(t->comm);
    hc_free(t);
}

static hc_status take_ticket(hc_task *task, void **result) {
    hc_comm_task *self = (hc_comm_task *)task;
    if (!is_collective(self)) return HC_OK;
    ticket *t = hc_object_create(sizeof *t, destroy_ticket);
    if (!t) return HC_NO_MEMORY;

    t->comm = hc_retain(self->comm);
    hc_turn_enqueue(&t->comm->turns, &t->turn);
    *result = t;
    return HC_OK;
}

/* The ticket was given to whichever task was in this place at the launch. If an update has since
 * put another communicator's collective there, the ranks could not agree on its order. */
static hc_status run_captured(hc_comm_task *self, hc_run *run) {
    if (!is_collective(self)) return hc_engine_run(self->comm, &self->request, NULL, run);

    ticket *t = run->ticket;
    if (t && t->object.destroy == destroy_ticket && t->comm == self->comm)
        return hc_engine_run(self->comm, &self->request, &t->turn, run);

    hc_engine_skip(self->comm, self->task.label);
    return hc_fail(HC_TASK_GROUP_MISMATCH,
                   "an update added this collective to a replay that had been launched without it");
}

static hc_status run_task(hc_task *task, hc_run *run) {
    hc_comm_task *self = (hc_comm_task *)task;
    if (self->is_user) {
        hc_turn *turn = is_collective(self) ? &self->turn : NULL;
        return hc_engine_run(self->comm, &self->request, turn, run);
    }

    HC_REQUIRE(run->resuming || hc_comm_enter(self->comm), HC_DESTROYED,
               "the graph's communicator has been destroyed");
    hc_status status = run_captured(self, run);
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
    give_up_turn(self->comm, &self->turn);
    hc_claim_drop(&self->comm->claims, self->claim);
    if (self->is_user) hc_comm_leave(self->comm);
    hc_release(self->comm);
    hc_task_free(task);
}

static hc_wait describe_wait(const hc_task *task) {
    const hc_comm_task *self = (const hc_comm_task *)task;
    hc_meeting meeting = {.group = self->comm->group,
                          .group_name = self->comm->name,
                          .kind = is_collective(self) ? HC_MEETS_ALL : HC_MEETS_SOME,
                          .rank = self->comm->rank};

    if (self->request.item_count == 1) {
        const hc_comm_signature *only = &self->request.items[0].signature;
        meeting.kind = only->direction == HC_SENDS ? HC_SENDS_TO_PEER : HC_RECEIVES_FROM_PEER;
        meeting.peer = only->peer;
    }
    return (hc_wait){.kind = HC_WAITS_FOR_RANKS, .meeting = meeting};
}

static const hc_task_type task_type = {.name = "communication",
                                       .run = run_task,
                                       .destroy = destroy_task,
                                       .skip = skip_task,
                                       .launch = take_ticket,
                                       .describe_wait = describe_wait};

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
