#include "comm/stall.h"

#include "comm/control.h"

/* What a rank sent before it went may still be on its way. */
#define GRACE (500 * HC_MILLISECOND)
#define QUERY_TIME (300 * HC_MILLISECOND)

typedef struct stall {
    const hc_comm *comm;
    const hc_operation *operation;
} stall;

static bool is_awaited(const void *context, uint32_t rank) {
    const hc_operation *operation = ((const stall *)context)->operation;
    for (size_t i = 0; i < operation->moves.count; i++) {
        const hc_move *move = &operation->moves.items[i];
        if (move->peer == rank && move->done < move->size) return true;
    }
    return false;
}

static bool is_lost(const void *context, uint32_t rank) {
    return ((const hc_comm *)context)->peers[rank].state == HC_PEER_LOST;
}

hc_rank_list hc_lost_ranks(const hc_comm *comm) {
    return hc_list_ranks(comm->size, is_lost, comm);
}

static bool left_too_soon(const void *context, uint32_t rank) {
    const stall *s = context;
    const hc_peer *peer = &s->comm->peers[rank];
    if (peer->state != HC_PEER_LEFT) return false;
    bool is_collective = s->operation->number > 0;
    return is_collective ? peer->count < s->operation->number : is_awaited(s, rank);
}

static bool is_silent(const void *context, uint32_t rank) {
    const hc_comm *comm = ((const stall *)context)->comm;
    return rank != comm->rank && !comm->peers[rank].has_answered;
}

static bool is_late(const void *context, uint32_t rank) {
    const stall *s = context;
    return is_silent(s, rank) ||
           (rank != s->comm->rank && s->comm->peers[rank].count < s->operation->number);
}

static void time_out(hc_comm *comm, const stall *s, const char *call) {
    hc_rank_list late = hc_list_ranks(comm->size, s->operation->number ? is_late : is_awaited, s);
    hc_rank_list silent = hc_list_ranks(comm->size, is_silent, s);
    bool all_arrived = late.count == 0;
    if (all_arrived) late = hc_list_ranks(comm->size, is_awaited, s);

    const char *verdict = late.count == 1 ? "has not arrived" : "have not arrived";
    if (all_arrived) verdict = "arrived, but no data gets through";
    hc_control_announce_failure(
        comm, HC_PEER_TIMEOUT, "%s timed out after HCCL_EXEC_TIMEOUT, %lld s: %s %s%s%s%s", call,
        (long long)(comm->timeout / HC_SECOND), late.text, verdict,
        silent.count ? ". There is no answer from " : "", silent.count ? silent.text : "",
        silent.count ? ": stopped, or cut off" : "");
}

/* Asks every rank how far it has got, once for each stall. True when they have had time to say. */
static bool query_ranks(hc_comm *comm, const hc_operation *operation, int64_t now) {
    bool has_asked = comm->query_ends >= operation->stalled_since + comm->timeout;
    if (!has_asked) {
        comm->query_ends = now + QUERY_TIME;
        for (uint32_t rank = 0; rank < comm->size; rank++)
            comm->peers[rank].has_answered = comm->peers[rank].state == HC_PEER_LEFT;
        hc_control_broadcast(comm, &(hc_control_message){.kind = HC_CONTROL_QUERY});
    }
    return now >= comm->query_ends;
}

/* A peer that dies makes UCX fail too, and its control connection closes at about the same time. */
static void blame_transport(hc_comm *comm, const char *call, int64_t now) {
    for (uint32_t rank = 0; rank < comm->size; rank++) {
        const hc_peer *peer = &comm->peers[rank];
        if (peer->ucx_error && now - peer->ucx_failed_at >= GRACE)
            hc_control_announce_failure(comm, HC_NETWORK_FAILED,
                                        "UCX on rank %u cannot exchange data with rank %u: %s, so "
                                        "%s cannot finish. Check UCX_TLS and UCX_NET_DEVICES",
                                        comm->rank, rank, peer->ucx_error, call);
    }
}

bool hc_stall_is_fatal(hc_comm *comm, const hc_operation *operation, int64_t now) {
    int64_t stalled = now - operation->stalled_since;
    if (stalled < GRACE) return false;
    if (comm->failure.result) return true;

    stall s = {.comm = comm, .operation = operation};
    const hc_comm_request *request = operation->request;
    hc_comm_signature_text call = hc_comm_signature_format(
        request->item_count == 1 ? &request->items[0].signature : &request->signature);
    hc_rank_list lost = hc_lost_ranks(comm);
    hc_rank_list left = hc_list_ranks(comm->size, left_too_soon, &s);
    bool has_begun = operation->moves.count > 0;
    bool is_overdue = has_begun && comm->timeout && stalled >= comm->timeout;

    if (lost.count)
        hc_control_announce_failure(comm, HC_PEER_FAILED,
                                    "%s died, or lost its connection, so %s cannot finish",
                                    lost.text, call.text);
    else if (left.count)
        hc_control_announce_failure(comm, HC_PEER_FAILED,
                                    "%s ended, or destroyed the communicator, without joining %s",
                                    left.text, call.text);
    else if (is_overdue && query_ranks(comm, operation, now))
        time_out(comm, &s, call.text);
    else
        blame_transport(comm, call.text, now);
    return comm->failure.result != 0;
}
