/* The hub: a thread that collects every rank's card, hands out the whole set, and ends. */
#pragma once

#include "comm/lobby.h"

/* How to find a hub and be let in. */
typedef struct hc_invitation {
    hc_address address;
    uint32_t ports; /* it is on one of this many, from the address's */
    hc_credentials credentials;
    bool may_be_late; /* it need not be listening yet */
} hc_invitation;

enum { HC_HUB_PORTS = 16 };

/* Narrows the invitation to the port that it got. A port of 0 is any. */
hc_status hc_hub_start(hc_invitation *invitation, int64_t timeout);
/* Connects and is let in. `card` is completed by `prepare`, given our end of the connection. */
typedef hc_status hc_card_preparer(void *context, hc_address local, hc_card *card);
hc_status hc_hub_join(const hc_invitation *invitation, int64_t timeout, hc_card_preparer *prepare,
                      void *context, hc_card *card, hc_card *all);

void hc_invitation_write(const hc_invitation *invitation, HcclRootInfo *info);
hc_status hc_invitation_read(const HcclRootInfo *info, hc_invitation *invitation);
