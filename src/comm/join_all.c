/* Every rank in one process. Joining waits for the others, so each rank joins on a thread. */
#include <stdio.h>

#include "comm/comm.h"

/* No rank begins until all can, since those that had begun would wait for the rest. */
typedef struct party {
    pthread_mutex_t start; /* held until the two below are settled */
    hc_status status;
    hc_invitation invitation;
    uint32_t size;
} party;

typedef struct joiner {
    pthread_t thread;
    party *party;
    uint32_t rank;
    int device;
    hc_comm *comm;
    hc_status status;
    char message[HC_MESSAGE_SIZE];
} joiner;

static void *joiner_main(void *self) {
    joiner *j = self;
    party *p = j->party;
    if (HC_LOCKED(&p->start, p->status) != HC_OK) return NULL;
    j->status =
        hc_comm_join(&p->invitation, j->rank, p->size, (hc_comm_options){j->device}, &j->comm);
    snprintf(j->message, sizeof j->message, "%s", hc_message());
    return NULL;
}

static hc_status start_joiner(joiner *j) {
    if (hc_alloc_refuses()) return HC_NO_MEMORY;
    HC_REQUIRE(pthread_create(&j->thread, NULL, joiner_main, j) == 0, HCCL_E_UNAVAIL,
               "cannot start a thread for rank %u", j->rank);
    return HC_OK;
}

/* What a rank sees when it was another that failed. */
static bool is_consequence(hc_status status) {
    return status == HCCL_E_REMOTE || status == HCCL_E_TCP_CONNECT || status == HCCL_E_TCP_TRANSFER;
}

static hc_status first_cause(const joiner *joiners, uint32_t count) {
    const joiner *cause = NULL;
    for (const joiner *j = joiners; j < joiners + count; j++)
        if (j->status != HC_OK && (!cause || is_consequence(cause->status))) cause = j;
    return cause ? hc_fail(cause->status, "%s", cause->message) : HC_OK;
}

hc_status hc_comm_join_all(uint32_t size, const int32_t *devices, hc_comm **comms) {
    joiner *joiners = hc_alloc_array(size, sizeof *joiners);
    if (!joiners) return HC_NO_MEMORY;
    party p = {PTHREAD_MUTEX_INITIALIZER, .size = size};
    uint32_t started = 0;
    pthread_mutex_lock(&p.start);
    for (; p.status == HC_OK && started < size; started += p.status == HC_OK) {
        joiners[started] = (joiner){.party = &p, .rank = started, .device = devices[started]};
        p.status = start_joiner(&joiners[started]);
    }
    if (p.status == HC_OK) p.status = hc_comm_invite(&p.invitation);
    pthread_mutex_unlock(&p.start);

    for (uint32_t rank = 0; rank < started; rank++) pthread_join(joiners[rank].thread, NULL);
    hc_status status = p.status == HC_OK ? first_cause(joiners, size) : p.status;
    for (uint32_t rank = 0; rank < started; rank++) {
        comms[rank] = joiners[rank].comm;
        if (status == HC_OK || !comms[rank]) continue;
        hc_comm_leave(comms[rank]);
        hc_release(comms[rank]);
    }
    hc_free(joiners);
    return status;
}
