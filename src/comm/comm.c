#include "comm/comm.h"

#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/parallel.h"
#include "comm/control.h"
#include "comm/engine.h"
#include "comm/ring.h"
#include "comm/stall.h"

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, hc_comm) open_comms;
static pid_t opener;

static void share_cores_locked(void) {
    uint32_t sharers = 1;
    const hc_comm *comm;
    LIST_FOREACH (comm, &open_comms, link)
        sharers = HC_MAX(sharers, hc_host_size(comm, comm->peers[comm->rank].host));
    hc_team_share_cores((int)sharers);
}

static void say_goodbye(hc_comm *comm) {
    hc_control_broadcast(
        comm, &(hc_control_message){.kind = HC_CONTROL_GOODBYE, .number = comm->finished});
}

/* Ending without destroying a communicator is common, and is not a death. */
__attribute__((destructor)) static void leave_all(void) {
    if (opener != getpid() || pthread_mutex_trylock(&open_lock) != 0) return;
    hc_comm *comm;
    LIST_FOREACH (comm, &open_comms, link) {
        struct timespec limit = {.tv_sec = time(NULL) + 2};
        if (pthread_mutex_timedlock(&comm->lock, &limit) != 0) continue;
        say_goodbye(comm);
        pthread_mutex_unlock(&comm->lock);
    }
    pthread_mutex_unlock(&open_lock);
}

static void destroy_comm(void *self) {
    hc_comm *comm = self;
    hc_claims_destroy(&comm->claims);
    pthread_mutex_destroy(&comm->lock);
    hc_free(comm->subgroups.items);
    hc_free(comm->peers);
    hc_free(comm->host_starts);
    hc_free(comm->by_host);
    hc_free(comm);
}

hc_status hc_comm_create(uint32_t rank, uint32_t size, hc_comm **result) {
    hc_comm *comm = hc_object_create(sizeof *comm, destroy_comm);
    if (!comm) return HC_NO_MEMORY;

    pthread_mutex_init(&comm->lock, NULL);
    TAILQ_INIT(&comm->operations);
    hc_turn_queue_init(&comm->turns);
    hc_claims_init(&comm->claims);
    comm->rank = rank;
    comm->size = size;
    comm->users = 1;
    comm->wake_fd = -1;

    comm->peers = hc_alloc_array(size, sizeof *comm->peers);
    comm->host_starts = hc_alloc_array(size + 1, sizeof *comm->host_starts);
    comm->by_host = hc_alloc_array(size, sizeof *comm->by_host);
    if (!comm->peers || !comm->host_starts || !comm->by_host) {
        hc_release(comm);
        return HC_NO_MEMORY;
    }

    for (uint32_t i = 0; i < size; i++) comm->peers[i].socket = -1;
    *result = comm;
    return HC_OK;
}

hc_status hc_comm_open(hc_comm *comm) {
    HC_TRY(hc_engine_start(comm));
    for (uint32_t rank = 0; rank < comm->size; rank++)
        comm->group =
            XXH3_64bits_withSeed(&comm->peers[rank].info, sizeof(hc_peer_info), comm->group);
    HC_NOTIFY(joined, comm->group, comm->rank);

    pthread_mutex_lock(&open_lock);
    comm->is_open = true;
    opener = getpid();
    LIST_INSERT_HEAD(&open_comms, comm, link);
    share_cores_locked();
    pthread_mutex_unlock(&open_lock);
    return HC_OK;
}

bool hc_comm_enter(hc_comm *comm) {
    size_t users = comm->users;
    while (users > 0 && !atomic_compare_exchange_weak(&comm->users, &users, users + 1)) {
    }
    return users > 0;
}

void hc_comm_leave(hc_comm *comm) {
    if (--comm->users > 0) return;
    if (comm->is_open) {
        pthread_mutex_lock(&open_lock);
        LIST_REMOVE(comm, link);
        share_cores_locked();
        pthread_mutex_unlock(&open_lock);
    }

    pthread_mutex_lock(&comm->lock);
    if (comm->is_open) say_goodbye(comm);
    pthread_mutex_unlock(&comm->lock);
    hc_engine_stop(comm);

    /* Only now are the transports quiet. */
    hc_claims_close(&comm->claims);
    hc_rings_destroy(comm->rings);
    comm->rings = NULL;
    for (uint32_t rank = 0; rank < comm->size; rank++) hc_socket_close(&comm->peers[rank].socket);
    if (comm->scratch.data) munmap(comm->scratch.data, comm->scratch.size);
    if (comm->wake_fd >= 0) close(comm->wake_fd);
}

static hc_status check_health(hc_comm *comm) {
    HC_REQUIRE(!comm->failure.result, comm->failure.result, "%s", comm->failure.text);
    HC_TRY(hc_claims_check(&comm->claims));
    hc_rank_list lost = hc_lost_ranks(comm);
    HC_REQUIRE(!lost.count, HC_PEER_FAILED, "%s died, or lost its connection", lost.text);
    return HC_OK;
}

hc_status hc_comm_health(hc_comm *comm) {
    return HC_LOCKED(&comm->lock, check_health(comm));
}
