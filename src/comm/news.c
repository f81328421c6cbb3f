/* What ranks tell each other outside the data, and what they conclude from silence. */
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "comm/comm.h"
#include "comm/rank_list.h"

/* What a rank sent before it went may still be on its way. */
#define GRACE (500 * HC_MILLISECOND)
#define ROLL_CALL_TIME (300 * HC_MILLISECOND)

void hc_news_send(hc_comm *comm, uint32_t rank, const hc_news *news) {
    /* There is so little news that the socket's buffer holds it, even for a stopped peer. */
    if (rank == comm->rank)
        hc_engine_wake(comm);
    else if (comm->peers[rank].socket >= 0)
        hc_socket_write(comm->peers[rank].socket, news, sizeof *news, 0);
}

void hc_news_broadcast(hc_comm *comm, const hc_news *news) {
    for (uint32_t rank = 0; rank < comm->size; rank++) hc_news_send(comm, rank, news);
}

void hc_comm_fail(hc_comm *comm, HcclResult result, const char *format, ...) {
    if (!comm->failure.result) {
        comm->failure = (hc_news){HC_NEWS_FAILURE, result, comm->finished + 1};
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(comm->failure.text, sizeof comm->failure.text, format, arguments);
        va_end(arguments);
        hc_log(ACL_ERROR, "communicator %s: %s", comm->name, comm->failure.text);
        hc_news_broadcast(comm, &comm->failure);
    }
    hc_engine_fail_all(comm);
}

static void act_on(hc_comm *comm, uint32_t rank, hc_news *news) {
    hc_peer *peer = &comm->peers[rank];
    switch (news->kind) {
    case HC_NEWS_FAILURE:
        news->text[sizeof news->text - 1] = 0;
        if (!comm->failure.result) comm->failure = *news;
        hc_bell_ring(&comm->bell);
        break;
    case HC_NEWS_ROLL_CALL:
        hc_news_send(comm, rank, &(hc_news){HC_NEWS_PRESENT, 0, comm->begun});
        break;
    case HC_NEWS_GOODBYE: peer->presence = HC_LEFT; /* fall through */
    case HC_NEWS_PRESENT:
        peer->has_answered = true;
        peer->count = news->number;
        break;
    case HC_NEWS_SUBGROUP:
        if (HC_PUSH(&comm->subgroups, (hc_subgroup_notice){rank, news->number, news->address}))
            hc_comm_fail(comm, HCCL_E_MEMORY, "rank %u ran out of memory", comm->rank);
        hc_bell_ring(&comm->bell);
        break;
    default: break; /* a doorbell has done its job by waking us */
    }
}

void hc_news_receive(hc_comm *comm, uint32_t rank) {
    hc_peer *peer = &comm->peers[rank];
    while (hc_socket_collect(peer->socket, &peer->inbox, sizeof peer->inbox, &peer->inbox_filled)) {
        if (peer->inbox_filled < sizeof peer->inbox) return;
        peer->inbox_filled = 0;
        act_on(comm, rank, &peer->inbox);
    }
    hc_socket_close(&peer->socket);
    if (peer->presence == HC_HERE) peer->presence = HC_LOST;
    hc_bell_ring(&comm->bell);
}

typedef struct inquiry {
    const hc_comm *comm;
    const hc_operation *operation;
} inquiry;

static bool is_awaited(const void *context, uint32_t rank) {
    const hc_operation *operation = ((const inquiry *)context)->operation;
    for (size_t i = 0; i < operation->moves.count; i++) {
        const hc_move *move = &operation->moves.items[i];
        if (move->peer == rank && move->done < move->size) return true;
    }
    return false;
}

static bool is_lost(const void *context, uint32_t rank) {
    return ((const inquiry *)context)->comm->peers[rank].presence == HC_LOST;
}

static bool left_too_soon(const void *context, uint32_t rank) {
    const inquiry *q = context;
    const hc_peer *peer = &q->comm->peers[rank];
    return peer->presence == HC_LEFT &&
           (q->operation->number ? peer->count < q->operation->number : is_awaited(q, rank));
}

static bool is_silent(const void *context, uint32_t rank) {
    const hc_comm *comm = ((const inquiry *)context)->comm;
    return rank != comm->rank && !comm->peers[rank].has_answered;
}

static bool is_late(const void *context, uint32_t rank) {
    const inquiry *q = context;
    return is_silent(q, rank) ||
           (rank != q->comm->rank && q->comm->peers[rank].count < q->operation->number);
}

static void time_out(hc_comm *comm, const inquiry *q, const char *call) {
    hc_rank_list late = hc_list_ranks(comm->size, q->operation->number ? is_late : is_awaited, q);
    hc_rank_list silent = hc_list_ranks(comm->size, is_silent, q);
    bool all_arrived = late.count == 0;
    if (all_arrived) late = hc_list_ranks(comm->size, is_awaited, q);
    hc_comm_fail(comm, HCCL_E_TIMEOUT, "%s timed out after HCCL_EXEC_TIMEOUT, %lld s: %s %s%s%s%s",
                 call, (long long)(comm->timeout / HC_SECOND), late.text,
                 all_arrived       ? "arrived, but no data gets through"
                 : late.count == 1 ? "has not arrived"
                                   : "have not arrived",
                 silent.count ? ". There is no answer from " : "", silent.count ? silent.text : "",
                 silent.count ? ": stopped, or cut off" : "");
}

void hc_comm_examine_stall(hc_comm *comm, const hc_operation *operation, int64_t now) {
    int64_t stalled = now - operation->stalled_since;
    if (stalled < GRACE) return;
    inquiry q = {comm, operation};
    const hc_comm_request *request = operation->request;
    hc_comm_signature_text call = hc_comm_signature_format(
        request->item_count == 1 ? &request->items[0].signature : &request->signature);
    hc_rank_list lost = hc_list_ranks(comm->size, is_lost, &q);
    hc_rank_list left = hc_list_ranks(comm->size, left_too_soon, &q);
    if (comm->failure.result) {
        hc_engine_fail_all(comm);
    } else if (lost.count) {
        hc_comm_fail(comm, HCCL_E_REMOTE, "%s died, or lost its connection, so %s cannot finish",
                     lost.text, call.text);
    } else if (left.count) {
        hc_comm_fail(comm, HCCL_E_REMOTE,
                     "%s ended, or destroyed the communicator, without joining %s", left.text,
                     call.text);
    } else if (comm->timeout && stalled >= comm->timeout && operation->moves.count > 0) {
        if (comm->roll_call_ends < operation->stalled_since + comm->timeout) {
            comm->roll_call_ends = now + ROLL_CALL_TIME;
            for (uint32_t rank = 0; rank < comm->size; rank++)
                comm->peers[rank].has_answered = comm->peers[rank].presence == HC_LEFT;
            hc_news_broadcast(comm, &(hc_news){HC_NEWS_ROLL_CALL});
        }
        if (now >= comm->roll_call_ends) time_out(comm, &q, call.text);
    }
}

HcclResult hc_comm_health(hc_comm *comm) {
    pthread_mutex_lock(&comm->lock);
    hc_rank_list lost = hc_list_ranks(comm->size, is_lost, &(inquiry){comm, NULL});
    const hc_news *failure = comm->failure.result ? &comm->failure : &comm->release_failure;
    hc_status status = failure->result ? hc_fail(failure->result, "%s", failure->text)
                       : lost.count
                           ? hc_fail(HCCL_E_REMOTE, "%s died, or lost its connection", lost.text)
                           : HC_OK;
    pthread_mutex_unlock(&comm->lock);
    return (HcclResult)status;
}
