/* A rendezvous: a thread that collects every rank's peer info, hands out the whole set, and
 * ends. */
#pragma once

#include "comm/handshake.h"

/* How to find a rendezvous and be let in. */
typedef struct hc_invitation {
    hc_address address;
    uint32_t ports; /* it is on one of this many, from the address's */
    hc_credentials credentials;
    bool may_be_late; /* it need not be listening yet */
} hc_invitation;

enum { HC_RENDEZVOUS_PORTS = 16 };

/* Returns once it listens, and narrows the invitation to the port that it got. A port of 0 is any.
 * The thread owns all that it needs. The timeout runs from when the first rank joins. */
hc_status hc_rendezvous_start(hc_invitation *invitation, int64_t timeout);

/* Completes our peer info, given our end of the connection. */
typedef hc_status hc_peer_info_preparer(void *context, hc_address local, hc_peer_info *info);
/* Blocks until every rank has joined, and fills `all` by rank. If the rendezvous fails, so does
 * every rank, with its reason. */
hc_status hc_rendezvous_join(const hc_invitation *invitation, int64_t timeout,
                             hc_peer_info_preparer *prepare, void *context, hc_peer_info *info,
                             hc_peer_info *all);

void hc_invitation_write(const hc_invitation *invitation, HcclRootInfo *info);
hc_status hc_invitation_read(const HcclRootInfo *info, hc_invitation *invitation);
