/* The transport between hosts. A move is one UCX message, whose tag only holders of the secret
 * know.
 *
 * Calls on one hc_ucx must not overlap. Only hc_ucx_await_disconnects waits for a peer. */
#pragma once

#include "comm/move.h"
#include "comm/secret.h"
#include "comm/socket.h"

typedef struct hc_ucx hc_ucx;

hc_status hc_ucx_create(uint32_t rank, uint32_t size, const hc_digest *secret, hc_ucx **ucx);
/* Loads UCX, and listens on the interface that has `local`. The address for the peers lasts until
 * hc_ucx_destroy. Fails with HC_NETWORK_FAILED. */
hc_status hc_ucx_start(hc_ucx *ucx, const hc_address *local, hc_piece *address);
/* Takes the address, which is from hc_alloc. */
void hc_ucx_add_peer(hc_ucx *ucx, uint32_t rank, void *address);

/* Takes the move no further than `limit` bytes. */
hc_move_progress hc_ucx_advance(hc_ucx *ucx, const hc_comm_signature *signature, hc_move *move,
                                size_t limit);
/* Lets UCX work, and tells whether anything happened. */
bool hc_ucx_progress(hc_ucx *ucx);
/* A descriptor to sleep on, or -1 if there is more to do first. */
int hc_ucx_arm(hc_ucx *ucx);

/* Closing is these four in order: for each rank, once, for each move under way, and once. */
void hc_ucx_disconnect(hc_ucx *ucx, uint32_t rank, bool delivers_first);
void hc_ucx_await_disconnects(hc_ucx *ucx); /* for up to a second */
void hc_ucx_cancel(hc_ucx *ucx, hc_move *move);
void hc_ucx_destroy(hc_ucx *ucx); /* afterwards, no buffer is touched */
