#include "comm/engine.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/wait.h"
#include "comm/control.h"
#include "comm/ring.h"
#include "comm/schedule.h"
#include "comm/stall.h"
#include "comm/ucx.h"
#include "runtime/gate.h"
#include "runtime/scheduler.h"

#define STALL_CHECK_MS 50
/* While workers are driving, the engine keeps off UCX's events, since each would wake it. */
#define HANDS_OFF_MS 5
enum { PASSES_PER_POLL = 256 };

/* ---- Advancing and ending operations, all with the lock held ---- */

static void end_operation(hc_comm *comm, hc_operation *operation, hc_status status) {
    TAILQ_REMOVE(&comm->operations, operation, link);
    if (operation->turn) hc_turn_end(&comm->turns, operation->turn);
    if (operation->is_parked) {
        assert(comm->parked > 0);
        comm->parked--;
    }
    if (comm->collective == operation) {
        comm->collective = NULL;
        if (status == HC_OK) comm->finished++;
    }

    hc_outcome outcome = {.status = status, .message = comm->failure.text};
    hc_semaphore_signal(&operation->ended, HC_SIGNALLED, outcome);
    hc_release(operation);
}

static void close_ucx(hc_comm *comm, bool delivers_first) {
    if (!comm->ucx) return;
    for (uint32_t rank = 0; rank < comm->size; rank++) {
        bool is_connected = comm->peers[rank].state == HC_PEER_CONNECTED;
        hc_ucx_disconnect(comm->ucx, rank, delivers_first && is_connected);
    }
    hc_ucx_await_disconnects(comm->ucx);

    hc_operation *operation;
    TAILQ_FOREACH (operation, &comm->operations, link)
        for (size_t i = 0; i < operation->moves.count; i++)
            hc_ucx_cancel(comm->ucx, &operation->moves.items[i]);
    hc_ucx_destroy(comm->ucx);
    comm->ucx = NULL;
}

/* UCX goes quiet first, since an operation's buffers may be freed once it ends. */
static void fail_operations(hc_comm *comm) {
    assert(comm->failure.result);
    comm->has_failed = true;
    close_ucx(comm, false);
    while (!TAILQ_EMPTY(&comm->operations))
        end_operation(comm, TAILQ_FIRST(&comm->operations), comm->failure.result);
}

static void fail_for_lack_of_memory(hc_comm *comm) {
    hc_control_announce_failure(comm, HC_DEVICE_FULL, "rank %u ran out of memory", comm->rank);
    fail_operations(comm);
}

static void fail_for_disagreement(hc_comm *comm, const hc_move *move) {
    bool mine_first = comm->rank < move->peer;
    const hc_comm_signature *mine = &move->mine.signature, *theirs = &move->theirs.signature;
    hc_control_announce_failure(
        comm, HC_RANKS_DISAGREE, "the ranks disagree: rank %u called %s, but rank %u called %s",
        HC_MIN(comm->rank, move->peer), hc_comm_signature_format(mine_first ? mine : theirs).text,
        HC_MAX(comm->rank, move->peer), hc_comm_signature_format(mine_first ? theirs : mine).text);
    fail_operations(comm);
}

/* A move follows data byte by byte, and waits for the whole of a signature. */
static size_t limit_of(const hc_operation *operation, const hc_move *move) {
    if (!move->after.exists) return move->size;
    const hc_move *leader = &operation->moves.items[move->after.index];
    if (leader->done == leader->size) return move->size;
    return leader->data ? leader->done : 0;
}

static bool advance_move(hc_comm *comm, const hc_operation *operation, hc_move *move) {
    hc_peer *peer = &comm->peers[move->peer];
    const hc_comm_signature *signature = &operation->request->signature;
    size_t limit = limit_of(operation, move);
    hc_move_progress progress =
        hc_is_near(comm, move->peer)
            ? hc_rings_advance(comm->rings, peer->place, signature, move, limit)
            : hc_ucx_advance(comm->ucx, signature, move, limit);

    if (progress.must_wake_peer)
        hc_control_send(comm, move->peer, &(hc_control_message){.kind = HC_CONTROL_WAKEUP});
    if (progress.ucx_error && !peer->ucx_error) {
        peer->ucx_error = progress.ucx_error;
        peer->ucx_failed_at = hc_now();
    }
    return progress.has_moved;
}

/* Stops at once if the communicator fails, since the operation is then gone. */
static bool advance_moves(hc_comm *comm, hc_operation *operation) {
    bool moved = false;
    for (size_t i = 0; i < operation->moves.count; i++) {
        hc_move *move = &operation->moves.items[i];
        uint64_t *busy_in = &comm->peers[move->peer].busy_in[move->channel][move->direction];
        if (move->done == move->size || *busy_in == comm->pass) continue;
        moved |= advance_move(comm, operation, move);
        if (move->done < move->size) {
            *busy_in = comm->pass;
            continue;
        }

        operation->unfinished--;
        bool brought_signature = !move->data && move->direction == HC_RECEIVES;
        if (!brought_signature) continue;
        if (hc_is_observed()) operation->agreed_at = hc_now();
        if (hc_comm_signatures_agree(&move->mine.signature, &move->theirs.signature)) continue;
        fail_for_disagreement(comm, move);
        break;
    }
    return moved;
}

/* One collective is under way at a time, beside any number of sends and receives. */
static bool may_proceed(hc_comm *comm, hc_operation *operation) {
    if (!hc_is_collective(operation->request->signature.kind)) return true;
    if (comm->collective) return comm->collective == operation;
    if (!hc_turn_has_come(&comm->turns, operation->turn)) return false;

    comm->collective = operation;
    operation->number = ++comm->begun;
    return true;
}

static bool advance_operation(hc_comm *comm, hc_operation *operation) {
    if (!may_proceed(comm, operation)) return false;
    bool moved = advance_moves(comm, operation);
    if (comm->has_failed) return true;
    if (moved) operation->stalled_since = 0;
    if (operation->unfinished) return moved;
    if (hc_schedule_next(comm, operation) != HC_OK)
        fail_for_lack_of_memory(comm);
    else if (operation->moves.count == 0)
        end_operation(comm, operation, HC_OK);
    return true;
}

/* One look at everything. Tells whether anything happened. */
static bool advance(hc_comm *comm) {
    bool moved = comm->ucx && hc_ucx_progress(comm->ucx);
    comm->pass++;
    for (hc_operation *operation = TAILQ_FIRST(&comm->operations), *next;
         operation && !comm->has_failed; operation = next) {
        next = TAILQ_NEXT(operation, link);
        moved |= advance_operation(comm, operation);
    }
    /* Another rank's failure lets an earlier collective finish, since its data has all been
     * sent. */
    bool spared = comm->collective && comm->collective->number < comm->failure.number;
    if (comm->failure.result && !spared) fail_operations(comm);
    return moved;
}

/* ---- On a stream's worker ---- */

static void destroy_operation(void *self) {
    hc_operation *operation = self;
    hc_semaphore_clear(&operation->ended);
    hc_free(operation->moves.items);
    hc_free(operation);
}

static bool has_ended(hc_operation *operation) {
    return hc_timepoint_is_reached(hc_once_signalled(&operation->ended));
}

static void drive(hc_comm *comm, hc_operation *operation) {
    pthread_mutex_lock(&comm->lock);
    hc_retain(operation);
    TAILQ_INSERT_TAIL(&comm->operations, operation, link);

    hc_spinner spinner = {0};
    for (bool patient = true; patient;) {
        bool moved = advance(comm);
        if (has_ended(operation)) break;
        pthread_mutex_unlock(&comm->lock);
        if (moved) spinner = (hc_spinner){0};
        patient =
            !hc_gate_closing() && (moved || (!hc_scheduler_has_backlog() && hc_spin(&spinner)));
        pthread_mutex_lock(&comm->lock);
    }

    operation->is_parked = !has_ended(operation);
    if (operation->is_parked) comm->parked++;
    /* Others may have been waiting behind this one. */
    if (comm->parked) hc_control_wake_engine(comm);
    pthread_mutex_unlock(&comm->lock);
}

static hc_status begin_operation(hc_comm *comm, const hc_comm_request *request, hc_turn *turn,
                                 hc_run *run) {
    assert(hc_is_collective(request->signature.kind) == (turn != NULL));
    hc_operation *operation = hc_alloc(sizeof *operation);
    if (!operation) {
        pthread_mutex_lock(&comm->lock);
        fail_for_lack_of_memory(comm);
        return hc_unlock_with(&comm->lock, HC_DEVICE_FULL);
    }

    hc_semaphore_init(&operation->ended, destroy_operation);
    operation->request = request;
    operation->turn = turn;
    run->state = operation;
    drive(comm, operation);
    return HC_OK;
}

static void cancel_operation(hc_comm *comm, hc_operation *operation) {
    pthread_mutex_lock(&comm->lock);
    if (!has_ended(operation)) {
        hc_control_announce_failure(comm, HC_PEER_FAILED, "rank %u aborted its stream during %s",
                                    comm->rank,
                                    hc_request_name(operation->request->signature.kind));
        fail_operations(comm);
    }
    pthread_mutex_unlock(&comm->lock);
}

hc_status hc_engine_run(hc_comm *comm, const hc_comm_request *request, hc_turn *turn, hc_run *run) {
    if (!run->resuming) HC_TRY(begin_operation(comm, request, turn, run));
    hc_operation *operation = run->state;
    if (hc_run_is_cancelled(run)) cancel_operation(comm, operation);
    HC_TRY(hc_timepoint_park(hc_once_signalled(&operation->ended), &run->stream->waiter, HC_NEVER));

    HC_NOTIFY(peers_arrived, run, operation->agreed_at);
    hc_status status = hc_semaphore_outcome(&operation->ended);
    hc_release(operation);
    run->state = NULL;
    return status;
}

/* The other ranks would wait for it, or pair their call with this rank's next. */
void hc_engine_skip(hc_comm *comm, const char *call) {
    pthread_mutex_lock(&comm->lock);
    hc_control_announce_failure(
        comm, HC_PEER_FAILED, "rank %u aborted or stopped its stream before %s", comm->rank, call);
    fail_operations(comm);
    pthread_mutex_unlock(&comm->lock);
}

/* ---- On the communicator's own thread ---- */

/* The engine never waits for the gate, since a worker inside it may be waiting for the engine. */
static bool advance_in_gate(hc_comm *comm) {
    if (!hc_gate_try_enter()) return false;
    bool moved = advance(comm);
    hc_gate_leave();
    return moved;
}

/* Works on the parked operations for a while. False if they are all waiting. */
static bool work(hc_comm *comm) {
    hc_spinner spinner = {0};
    for (int pass = 0; pass < PASSES_PER_POLL; pass++) {
        pthread_mutex_lock(&comm->lock);
        hc_rings_ask_for_wakeup(comm->rings, false);
        bool moved = advance_in_gate(comm), has_work = comm->parked > 0;
        pthread_mutex_unlock(&comm->lock);
        if (moved) spinner = (hc_spinner){0};
        /* A host with more ranks than cores has better things to do than spin. */
        if (!has_work || (!moved && (comm->is_crowded || !hc_spin(&spinner)))) return false;
    }
    return true;
}

static void examine_stalls(hc_comm *comm) {
    int64_t now = hc_now();
    for (hc_operation *operation = TAILQ_FIRST(&comm->operations); operation;
         operation = TAILQ_NEXT(operation, link)) {
        if (!operation->stalled_since) operation->stalled_since = now;
        if (!hc_stall_is_fatal(comm, operation, now)) continue;
        fail_operations(comm);
        return;
    }
}

/* Gives the milliseconds to sleep for, having arranged to be woken sooner. */
static int prepare_to_sleep(hc_comm *comm, bool workers_are_driving, int *ucx_fd) {
    *ucx_fd = -1;
    if (comm->parked) {
        hc_rings_ask_for_wakeup(comm->rings, true);
        if (advance_in_gate(comm)) return 0;
        examine_stalls(comm);
    }
    if (comm->ucx) {
        if (workers_are_driving && !comm->parked) return HANDS_OFF_MS;
        *ucx_fd = hc_ucx_arm(comm->ucx);
        if (*ucx_fd < 0) return 0;
    }
    return comm->parked ? STALL_CHECK_MS : -1;
}

typedef struct engine {
    hc_comm *comm;
    struct pollfd watched[]; /* each peer, the waker, and UCX */
} engine;

static void *engine_main(void *self) {
    hc_comm *comm = ((engine *)self)->comm;
    struct pollfd *watched = ((engine *)self)->watched;
    struct pollfd *waker = &watched[comm->size], *ucx = &watched[comm->size + 1];
    for (nfds_t i = 0; i < comm->size + 2; i++) watched[i].events = POLLIN;
    waker->fd = comm->wake_fd;

    bool busy = false;
    for (uint64_t pass_seen = 0;; busy = work(comm)) {
        pthread_mutex_lock(&comm->lock);
        bool ends = comm->is_closing;
        bool workers_are_driving = comm->pass != pass_seen + 1; /* one pass was our own */
        int timeout = busy ? 0 : prepare_to_sleep(comm, workers_are_driving, &ucx->fd);
        pass_seen = comm->pass;
        for (uint32_t rank = 0; rank < comm->size; rank++)
            watched[rank].fd = comm->peers[rank].socket;
        pthread_mutex_unlock(&comm->lock);
        if (ends) break;

        int ready = poll(watched, comm->size + 2, timeout);
        /* If the limit on descriptors has been lowered, it would fail again at once. */
        if (ready < 0) poll(NULL, 0, HANDS_OFF_MS);
        if (ready <= 0) continue;
        if (waker->revents) eventfd_read(comm->wake_fd, &(eventfd_t){0});
        pthread_mutex_lock(&comm->lock);
        for (uint32_t rank = 0; rank < comm->size; rank++)
            if (watched[rank].revents) hc_control_receive(comm, rank);
        pthread_mutex_unlock(&comm->lock);
    }

    hc_free(self);
    comm->engine_runs = false;
    hc_notification_post(&comm->changed);
    hc_release(comm);
    return NULL;
}

hc_status hc_engine_start(hc_comm *comm) {
    comm->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    HC_REQUIRE(comm->wake_fd >= 0, HC_SYSTEM_CALL_FAILED, "cannot make an eventfd: %s",
               strerror(errno));

    engine *self = hc_alloc(sizeof *self + (comm->size + 2) * sizeof *self->watched);
    if (!self) return HC_NO_MEMORY;
    self->comm = hc_retain(comm);
    comm->engine_runs = true;
    hc_status status = hc_spawn("hc-comm", engine_main, self);
    if (status == HC_OK) return HC_OK;

    comm->engine_runs = false;
    hc_release(comm);
    hc_free(self);
    return status;
}

static bool has_stopped(void *comm) {
    return !((const hc_comm *)comm)->engine_runs;
}

void hc_engine_stop(hc_comm *comm) {
    pthread_mutex_lock(&comm->lock);
    close_ucx(comm, true);
    comm->is_closing = true;
    pthread_mutex_unlock(&comm->lock);
    hc_control_wake_engine(comm);

    hc_host_wait wait = {.is_over = has_stopped,
                         .context = comm,
                         .notification = &comm->changed,
                         .deadline = HC_NEVER,
                         .is_uninterruptible = true};
    hc_host_wait_run(&wait);
}
