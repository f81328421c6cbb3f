/* What captured operations hold, by graph, communicator and operation. Whichever of the graph
 * and the communicator is destroyed first releases it. */
#pragma once

#include "comm/comm.h"
#include "runtime/recording.h"

/* One operation's own resources. */
typedef struct hc_claim {
    hc_object object;
    hc_comm *comm;
    hc_piece memory; /* for a copy of its input */

    LIST_ENTRY(hc_claim) link; /* guarded in ledger.c */
} hc_claim;

hc_status hc_claim_create(hc_comm *comm, size_t memory_size, hc_claim **claim);
hc_status hc_ledger_record(hc_recording *graph, hc_claim *claim);
/* The handle is gone: from now on, its graphs refuse to be replayed. */
void hc_ledger_spoil_graphs(const hc_comm *comm);
/* For when the transport is quiet. */
void hc_ledger_close_comm(const hc_comm *comm);
