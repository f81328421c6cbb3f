/* Making a communicator: join.c, join_all.c and subgroup.c.
 *
 * Joining blocks until every rank has joined, or for HCCL_CONNECT_TIMEOUT. The caller gets a
 * reference and a user, as from hc_comm_create. A failure leaves nothing. */
#pragma once

#include "comm/comm.h"
#include "comm/rendezvous.h"

typedef struct hc_comm_options {
    int device;
    uint32_t buffer_megabytes; /* 0 for HCCL_BUFFSIZE */
    const char *name;          /* or NULL */
} hc_comm_options;

/* Starts a rendezvous with a random secret, and returns at once. */
hc_status hc_comm_invite(hc_invitation *invitation);

hc_status hc_comm_join(const hc_invitation *invitation, uint32_t rank, uint32_t size,
                       hc_comm_options options, hc_comm **comm);
hc_status hc_comm_join_table(const char *path, uint32_t rank, hc_comm_options options,
                             hc_comm **comm);
/* Every rank, in this process. */
hc_status hc_comm_join_all(uint32_t size, const int32_t *devices, hc_comm **comms);
/* `members` are ranks of the parent, of which the caller must be a user. */
hc_status hc_comm_join_subgroup(hc_comm *parent, const uint32_t *members, uint32_t size,
                                uint64_t id, uint32_t rank, hc_comm_options options,
                                hc_comm **comm);
