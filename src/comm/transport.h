/* The two ways that data travels. Advancing a move takes it no further than `limit` bytes, never
 * blocks, and tells whether anything happened. The communicator's lock is held. */
#pragma once

#include "comm/comm.h"

/* Finishes part of a receive, given the bytes that arrived. */
static inline void hc_move_deliver(hc_move *move, const hc_comm_signature *signature,
                                   const char *arrived, size_t size) {
    const char *operand = move->operand + move->done;
    hc_comm_fold(signature, move->data + move->done, move->arrival_first ? arrived : operand,
                 move->arrival_first ? operand : arrived, size);
}

/* ---- Shared memory: each rank has a segment with a ring for each lane from each neighbour ---- */

/* Sets the ring and segment sizes. */
void hc_rings_lay_out(hc_comm *comm, size_t buffer_size);
/* For our own segment, once it is mapped, and then for each neighbour's. */
void hc_rings_open(hc_comm *comm);
void hc_rings_try_pulling(hc_comm *comm, uint32_t rank);
/* Afterwards no neighbour trusts what it reads from our buffers. */
void hc_rings_withdraw(hc_comm *comm);
bool hc_ring_advance(hc_comm *comm, const hc_comm_signature *signature, hc_move *move,
                     size_t limit);
/* Has the next neighbour that changes one of our rings send a doorbell. */
void hc_rings_ask_for_doorbell(hc_comm *comm, bool wanted);

/* ---- UCX, which is loaded only if there is another host ---- */

hc_status hc_ucx_open(hc_comm *comm, hc_piece *address);
bool hc_ucx_advance(hc_comm *comm, const hc_comm_signature *signature, hc_move *move, size_t limit);
bool hc_ucx_progress(hc_comm *comm);
/* A descriptor to sleep on, or -1 if there is more to do first. */
int hc_ucx_arm(hc_comm *comm);
/* Afterwards it touches no buffer. If graceful, what has been sent is delivered first. */
void hc_ucx_close(hc_comm *comm, bool graceful);
