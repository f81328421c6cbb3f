/* Every rank in one process. Joining waits for the others, so each rank joins on a thread. */
#include <stdio.h>

#include "comm/join.h"

/* No rank begins until all can, since those that had begun would wait for the rest. */
typedef struct common_start {
    pthread_mutex_t lock; /* held until the two below are settled */
    hc_status status;
    hc_invitation invitation;
    uint32_t size;
} common_start;

typedef struct joiner {
    pthread_t thread;
    common_start *start;
    uint32_t rank;
    int device;
    hc_comm *comm;
    hc_status status;
    char message[HC_MESSAGE_SIZE];
} joiner;

static void *joiner_main(void *self) {
    joiner *j = self;
    common_start *start = j->start;
    if (HC_LOCKED(&start->lock, start->status) != HC_OK) return NULL;
    j->status = hc_comm_join(&start->invitation, j->rank, start->size,
                             (hc_comm_options){.device = j->device}, &j->comm);
    snprintf(j->message, sizeof j->message, "%s", hc_message());
    return NULL;
}

static hc_status start_joiner(joiner *j) {
    if (hc_alloc_refuses()) return HC_NO_MEMORY;
    HC_REQUIRE(pthread_create(&j->thread, NULL, joiner_main, j) == 0, HC_NO_THREAD,
               "cannot start a thread for rank %u", j->rank);
    return HC_OK;
}

/* What a rank sees when it was another that failed. */
static bool is_consequence(hc_status status) {
    return status == HC_PEER_FAILED || status == HC_CANNOT_CONNECT ||
           status == HC_CONNECTION_CLOSED;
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
    common_start start = {.lock = PTHREAD_MUTEX_INITIALIZER, .size = size};
    uint32_t started = 0;
    pthread_mutex_lock(&start.lock);
    while (start.status == HC_OK && started < size) {
        joiners[started] = (joiner){.start = &start, .rank = started, .device = devices[started]};
        start.status = start_joiner(&joiners[started]);
        if (start.status == HC_OK) started++;
    }
    if (start.status == HC_OK) start.status = hc_comm_invite(&start.invitation);
    pthread_mutex_unlock(&start.lock);

    for (uint32_t rank = 0; rank < started; rank++) pthread_join(joiners[rank].thread, NULL);
    hc_status status = start.status == HC_OK ? first_cause(joiners, size) : start.status;
    for (uint32_t rank = 0; rank < started; rank++) {
        comms[rank] = joiners[rank].comm;
        if (status == HC_OK || !comms[rank]) continue;
        hc_comm_leave(comms[rank]);
        hc_release(comms[rank]);
    }
    hc_free(joiners);
    return status;
}
