/* Control messages: what ranks tell each other outside the data. Nothing here blocks, and a message
 * to a peer that has gone is dropped. All but the first need the communicator's lock. */
#pragma once

#include "comm/state.h"

/* Has this rank's engine take another look. */
void hc_control_wake_engine(hc_comm *comm);

/* A message to this rank itself only wakes its engine. */
void hc_control_send(hc_comm *comm, uint32_t rank, const hc_control_message *message);
void hc_control_broadcast(hc_comm *comm, const hc_control_message *message);
/* Acts on all that has come from the rank, and notices if its connection has closed. */
void hc_control_receive(hc_comm *comm, uint32_t rank);

/* Records the communicator's failure and tells every rank, unless it has one already. Each engine
 * then ends its own operations. */
void hc_control_announce_failure(hc_comm *comm, hc_status result, const char *format, ...)
    HC_PRINTF(3, 4);
