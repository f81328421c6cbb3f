/* The transport between ranks of one host. Each has a segment of shared memory, with a ring for
 * each channel from each neighbour. Neighbours go by their places on the host, and include this
 * rank.
 *
 * Nothing here blocks. Calls on one hc_rings must not overlap. */
#pragma once

#include "comm/move.h"

typedef struct hc_rings hc_rings;

/* Makes this rank's segment, and offers it to this user's processes under `segment_id`. All the
 * neighbours must give the same count and limit. On failure too, the result is to be destroyed. */
hc_status hc_rings_create(uint32_t place, uint32_t count, size_t byte_limit, hc_rings **rings,
                          uint64_t *segment_id);
/* Maps a neighbour's segment. Fails with HC_PEER_FAILED if it is no longer offered. */
hc_status hc_rings_attach(hc_rings *rings, uint32_t place, uint64_t segment_id);
/* For when every neighbour has attached. */
void hc_rings_end_offer(hc_rings *rings);
/* Accepts NULL. */
void hc_rings_destroy(hc_rings *rings);

/* Takes the move no further than `limit` bytes. */
hc_move_progress hc_rings_advance(hc_rings *rings, uint32_t place,
                                  const hc_comm_signature *signature, hc_move *move, size_t limit);
/* While it is wanted, the next neighbour to change one of our rings gets `must_wake_peer`. */
void hc_rings_ask_for_wakeup(hc_rings *rings, bool wanted);
