/* Driving operations forward. A stream's worker drives its operation while that is getting
 * somewhere, then parks the stream and leaves it to the communicator's own thread.
 *
 * None of these may be called with the communicator's lock held. */
#pragma once

#include "comm/state.h"

/* The thread holds a reference. */
hc_status hc_engine_start(hc_comm *comm);
/* For when no operation is left. Closes UCX, and blocks until the thread, if any, has ended. */
void hc_engine_stop(hc_comm *comm);

/* A task's run, by one of the communicator's users. The request and the turn must last until it
 * gives something other than HC_PARKED. */
hc_status hc_engine_run(hc_comm *comm, const hc_comm_request *request, hc_turn *turn, hc_run *run);
/* For a task that will not run: fails the communicator on every rank. */
void hc_engine_skip(hc_comm *comm, const char *call);
