#include "comm/control.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/log.h"

void hc_control_wake_engine(hc_comm *comm) {
    eventfd_write(comm->wake_fd, 1);
}

void hc_control_send(hc_comm *comm, uint32_t rank, const hc_control_message *message) {
    /* There are so few that the socket's buffer holds them, even for a stopped peer. */
    if (rank == comm->rank)
        hc_control_wake_engine(comm);
    else if (comm->peers[rank].socket >= 0)
        hc_socket_write(comm->peers[rank].socket, message, sizeof *message, 0);
}

void hc_control_broadcast(hc_comm *comm, const hc_control_message *message) {
    for (uint32_t rank = 0; rank < comm->size; rank++) hc_control_send(comm, rank, message);
}

void hc_control_announce_failure(hc_comm *comm, hc_status result, const char *format, ...) {
    hc_control_message *failure = &comm->failure;
    if (failure->result) return;
    *failure = (hc_control_message){
        .kind = HC_CONTROL_FAILURE, .result = result, .number = comm->finished + 1};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);

    hc_log(ACL_ERROR, "communicator %s: %s", comm->name, failure->text);
    hc_control_broadcast(comm, failure);
}

static void note_subgroup(hc_comm *comm, uint32_t rank, const hc_control_message *message) {
    hc_subgroup_notice notice = {.from = rank, .id = message->number, .address = message->address};
    if (HC_PUSH(&comm->subgroups, notice) != HC_OK)
        hc_control_announce_failure(comm, HC_DEVICE_FULL, "rank %u ran out of memory", comm->rank);
    hc_notification_post(&comm->changed);
}

static void act_on(hc_comm *comm, uint32_t rank, hc_control_message *message) {
    hc_peer *peer = &comm->peers[rank];
    switch (message->kind) {
    case HC_CONTROL_FAILURE:
        message->text[sizeof message->text - 1] = 0;
        if (!comm->failure.result) comm->failure = *message;
        hc_notification_post(&comm->changed);
        break;
    case HC_CONTROL_QUERY:
        hc_control_send(comm, rank,
                        &(hc_control_message){.kind = HC_CONTROL_ANSWER, .number = comm->begun});
        break;
    case HC_CONTROL_GOODBYE: peer->state = HC_PEER_LEFT; /* fall through */
    case HC_CONTROL_ANSWER:
        peer->has_answered = true;
        peer->count = message->number;
        break;
    case HC_CONTROL_SUBGROUP: note_subgroup(comm, rank, message); break;
    default: break; /* a wakeup has done its job by arriving */
    }
}

void hc_control_receive(hc_comm *comm, uint32_t rank) {
    hc_peer *peer = &comm->peers[rank];
    while (hc_socket_collect(peer->socket, &peer->inbox, sizeof peer->inbox, &peer->inbox_filled)) {
        if (peer->inbox_filled < sizeof peer->inbox) return;
        peer->inbox_filled = 0;
        act_on(comm, rank, &peer->inbox);
    }
    hc_socket_close(&peer->socket);
    if (peer->state == HC_PEER_CONNECTED) peer->state = HC_PEER_LOST;
    hc_notification_post(&comm->changed);
}
