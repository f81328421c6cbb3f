/* A communicator: one rank's end of a group. Every pair of ranks has a TCP connection for control
 * messages, and ordered channels for data: shared memory on one host, and UCX between hosts.
 *
 * Each of these calls only those on later lines:
 *
 *     join, submit             making a communicator; turning a call into a task
 *     task                     running, skipping and destroying that task
 *     comm                     its lifetime
 *     engine                   driving its operations
 *     schedule, stall          an operation's moves; whether one that waits ever will finish
 *     control                  messages between ranks, apart from the data
 *     ring, ucx, turn, claim   these know nothing of communicators
 *     rank_table, rendezvous, handshake, secret, socket   how ranks find and trust each
 * other */
#pragma once

#include "comm/state.h"

/* References keep its memory, and users keep it working. The caller gets one of each. */
hc_status hc_comm_create(uint32_t rank, uint32_t size, hc_comm **comm);
/* Starts the engine, once the peers are connected. */
hc_status hc_comm_open(hc_comm *comm);
/* Adds a user. False if the last one has gone. */
bool hc_comm_enter(hc_comm *comm);
/* Drops a user, without the lock. The last one closes the transports, even if it never opened, and
 * blocks until the engine's thread has ended. */
void hc_comm_leave(hc_comm *comm);

/* Its state, with the message set if there is an error. Takes the lock. */
hc_status hc_comm_health(hc_comm *comm);
