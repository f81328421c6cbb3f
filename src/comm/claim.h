/* A claim is what one task holds of a communicator: memory of its own, and a graph that depends on
 * the communicator. The task owns it, as a captured task's graph owns the task. The communicator
 * lists it, so that whichever of the two goes first releases the memory.
 *
 * Each call takes the list's lock, and no other lock is taken while that is held. */
#pragma once

#include <sys/queue.h>

#include "base/sync.h"
#include "comm/request.h"

typedef struct hc_claim {
    hc_piece memory;
    void *graph;    /* a recording's handle, or NULL */
    bool is_orphan; /* its task has gone, and its memory could not be released */
    LIST_ENTRY(hc_claim) link;
} hc_claim;

typedef struct hc_claims {
    pthread_mutex_t lock;
    LIST_HEAD(, hc_claim) list;
    bool is_closed;
    char failure[256]; /* why the last orphan is one, or empty */
} hc_claims;

void hc_claims_init(hc_claims *claims);
/* The communicator's handle is gone: from now on, its graphs refuse to be replayed. */
void hc_claims_spoil_graphs(hc_claims *claims);
/* Releases all the memory, once no transport can touch it. Tasks may still drop their claims. */
void hc_claims_close(hc_claims *claims);
/* For when every claim has been dropped. */
void hc_claims_destroy(hc_claims *claims);
/* Fails with HC_DEVICE_FULL if there has been an orphan. */
hc_status hc_claims_check(hc_claims *claims);

/* The size may be 0. Fails only for lack of memory. */
hc_status hc_claim_create(hc_claims *claims, size_t memory_size, void *graph, hc_claim **claim);
/* Accepts NULL. */
void hc_claim_drop(hc_claims *claims, hc_claim *claim);
