/* Making a communicator: meet at a rendezvous, connect every pair, then set up the transports. */
#include "comm/join.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "comm/rank_list.h"
#include "comm/rank_table.h"
#include "comm/ring.h"
#include "comm/schedule.h"
#include "comm/ucx.h"
#include "memory/pages.h"

enum {
    NEAR_SLICE = 512 << 10,
    FAR_SLICE = 1 << 20,
    LEAST_SLICE = 4096,
    LONGEST_UCX_ADDRESS = 65536
};

typedef struct joining {
    hc_comm *comm;
    hc_comm_settings settings;
    int64_t deadline;
    hc_peer_info info;
    hc_listener listener;
    hc_peer_info infos[];
} joining;

/* Ranks can share memory if they can open each other's descriptors. Network namespaces count as
 * hosts too, so that one machine can stand in for several. A process that is not dumpable lets
 * nobody open its descriptors, so it is a host by itself. */
static hc_digest identify_host(const char *name) {
    struct {
        char boot[40];
        uint64_t user, namespaces[3], closed_process;
    } facts = {.user = getuid()};
    if (prctl(PR_GET_DUMPABLE) != 1) facts.closed_process = (uint64_t)getpid();

    static const char *const paths[] = {"/proc/self/ns/pid", "/proc/self/ns/user",
                                        "/proc/thread-self/ns/net"};
    for (size_t i = 0; i < HC_COUNT(paths); i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0) facts.namespaces[i] = status.st_ino;
    }

    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (read(fd, facts.boot, sizeof facts.boot) <= 0) gethostname(facts.boot, sizeof facts.boot);
    if (fd >= 0) close(fd);

    hc_digest host = hc_digest_of(&(hc_digest){{0}}, &facts, sizeof facts);
    return name ? hc_digest_of(&host, name, strlen(name)) : host;
}

/* By default, we listen on the address by which we reach the rendezvous. */
static hc_status start_listening(void *context, hc_address local, hc_peer_info *info) {
    joining *j = context;
    if (j->listener.fd >= 0) return HC_OK;
    HC_TRY(hc_address_choose(&j->settings, &local));
    hc_address_set_port(&local, 0);
    info->address = local;
    return hc_socket_listen(&info->address, &j->listener.fd);
}

static void group_by_host(hc_comm *comm, const hc_peer_info *infos) {
    for (uint32_t rank = 0; rank < comm->size; rank++) {
        uint32_t first = 0;
        while (memcmp(&infos[first].host, &infos[rank].host, sizeof infos->host) != 0) first++;
        hc_peer *peer = &comm->peers[rank];
        peer->info = infos[rank];
        peer->host = first == rank ? comm->host_count++ : comm->peers[first].host;
        peer->place = comm->host_starts[peer->host + 1]++;
    }

    for (uint32_t host = 0; host < comm->host_count; host++)
        comm->host_starts[host + 1] += comm->host_starts[host];
    for (uint32_t rank = 0; rank < comm->size; rank++)
        comm->by_host[comm->host_starts[comm->peers[rank].host] + comm->peers[rank].place] = rank;
}

static hc_status about(hc_status status, uint32_t rank) {
    return status == HC_OK ? HC_OK : hc_fail_within(status, "connecting to rank %u", rank);
}

static bool is_unconnected(const void *context, uint32_t rank) {
    const hc_comm *comm = context;
    return rank != comm->rank && comm->peers[rank].socket < 0;
}

static hc_status connect_pairs(joining *j) {
    hc_comm *comm = j->comm;
    for (uint32_t rank = 0; rank < comm->rank; rank++) {
        hc_peer *peer = &comm->peers[rank];
        HC_TRY(about(hc_socket_connect(&peer->info.address, j->deadline, &peer->socket), rank));
        HC_TRY(about(
            hc_handshake_connect(peer->socket, &j->listener.credentials, &j->info, j->deadline),
            rank));
    }

    for (uint32_t waiting = comm->size - comm->rank - 1; waiting > 0;) {
        hc_peer_info info;
        int fd;
        HC_TRY(hc_handshake_accept(&j->listener, j->deadline, &info, &fd));
        HC_REQUIRE(fd >= 0, HC_PEER_TIMEOUT, "%s could not connect to %s port %d",
                   hc_list_ranks(comm->size, is_unconnected, comm).text, HC_HOST(&j->info.address),
                   hc_address_port(&j->info.address));
        if (info.rank >= comm->size || !is_unconnected(comm, info.rank)) {
            hc_socket_close(&fd);
            continue;
        }
        comm->peers[info.rank].socket = fd;
        waiting--;
    }
    return HC_OK;
}

/* How to reach a rank's transports. For a peer on another host, UCX's address follows. */
typedef struct offer {
    uint64_t segment_id, address_size;
} offer;

static hc_status send_offer(joining *j, uint32_t rank, uint64_t segment_id, hc_piece address) {
    int socket = j->comm->peers[rank].socket;
    offer ours = {.segment_id = segment_id,
                  .address_size = hc_is_near(j->comm, rank) ? 0 : address.size};
    HC_TRY(hc_socket_write(socket, &ours, sizeof ours, j->deadline));
    return hc_socket_write(socket, address.data, ours.address_size, j->deadline);
}

static hc_status take_offer(joining *j, uint32_t rank) {
    hc_comm *comm = j->comm;
    hc_peer *peer = &comm->peers[rank];
    offer theirs;
    HC_TRY(hc_socket_read(peer->socket, &theirs, sizeof theirs, j->deadline));
    if (hc_is_near(comm, rank)) return hc_rings_attach(comm->rings, peer->place, theirs.segment_id);

    HC_REQUIRE(theirs.address_size <= LONGEST_UCX_ADDRESS, HC_INTERNAL, "it talks nonsense");
    void *address = hc_alloc(theirs.address_size + 1);
    if (!address) return HC_NO_MEMORY;
    hc_ucx_add_peer(comm->ucx, rank, address);
    return hc_socket_read(peer->socket, address, theirs.address_size, j->deadline);
}

static hc_status await_every_rank(joining *j) {
    const hc_comm *comm = j->comm;
    for (uint32_t rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank)
            HC_TRY(about(hc_socket_write(comm->peers[rank].socket, "", 1, j->deadline), rank));
    for (uint32_t rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank)
            HC_TRY(
                about(hc_socket_read(comm->peers[rank].socket, &(char){0}, 1, j->deadline), rank));
    return HC_OK;
}

/* Every rank keeps to the smallest limit, so that all cut their data alike. */
static size_t buffer_limit(const hc_comm *comm) {
    size_t limit = SIZE_MAX;
    for (uint32_t rank = 0; rank < comm->size; rank++)
        limit = HC_MIN(limit, (size_t)comm->peers[rank].info.buffer_megabytes << 20);
    return limit;
}

static hc_status make_scratch(hc_comm *comm, size_t limit) {
    comm->slice_size = comm->host_count > 1 ? FAR_SLICE : NEAR_SLICE;
    while (comm->slice_size > LEAST_SLICE && 2 * hc_schedule_scratch_size(comm) > limit)
        comm->slice_size /= 2;
    comm->scratch.size = hc_schedule_scratch_size(comm);
    comm->scratch.data = hc_pages_map(comm->scratch.size, 0, true);
    return comm->scratch.data ? HC_OK : HC_NO_MEMORY;
}

static hc_status open_transports(joining *j) {
    hc_comm *comm = j->comm;
    const hc_peer *me = &comm->peers[comm->rank];
    size_t limit = buffer_limit(comm);
    uint64_t segment_id = 0;
    hc_piece address = {0};
    HC_TRY(make_scratch(comm, limit));
    HC_TRY(
        hc_rings_create(me->place, hc_host_size(comm, me->host), limit, &comm->rings, &segment_id));
    if (comm->host_count > 1) {
        HC_TRY(hc_ucx_create(comm->rank, comm->size, &comm->secret, &comm->ucx));
        HC_TRY(hc_ucx_start(comm->ucx, &me->info.address, &address));
    }

    for (uint32_t rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank) HC_TRY(about(send_offer(j, rank, segment_id, address), rank));
    for (uint32_t rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank) HC_TRY(about(take_offer(j, rank), rank));
    HC_TRY(await_every_rank(j));
    hc_rings_end_offer(comm->rings);
    return HC_OK;
}

static hc_status join(joining *j, const hc_invitation *invitation, hc_comm_options options) {
    hc_comm *comm = j->comm;
    HC_TRY(hc_comm_settings_read(&j->settings));
    if (!options.buffer_megabytes)
        options.buffer_megabytes = (uint32_t)j->settings.buffer_megabytes;
    /* The rings are a file, and take little more than half of the buffer's size. */
    size_t file_megabytes = HC_MAX(hc_host_limit(RLIMIT_FSIZE) >> 20, 1);
    options.buffer_megabytes = (uint32_t)HC_MIN(options.buffer_megabytes, file_megabytes);

    j->info = (hc_peer_info){.rank = comm->rank,
                             .size = comm->size,
                             .pid = getpid(),
                             .buffer_megabytes = options.buffer_megabytes,
                             .host = identify_host(j->settings.host),
                             .address.v6 = {0},
                             .nonce = hc_digest_random()};
    int64_t timeout = j->settings.connect_seconds * HC_SECOND;
    HC_TRY(hc_rendezvous_join(invitation, timeout, start_listening, j, &j->info, j->infos));
    j->deadline = hc_now() + timeout;

    /* The peer infos make it differ between communicators of one rank table. */
    comm->secret =
        hc_digest_of(&invitation->credentials.secret, j->infos, comm->size * sizeof *j->infos);
    j->listener.credentials.secret = comm->secret;
    comm->device = options.device;
    comm->timeout = j->settings.execute_seconds * HC_SECOND;
    uint64_t id = hc_digest_number(&comm->secret, "name", 4);
    if (options.name)
        snprintf(comm->name, sizeof comm->name, "%.*s", (int)sizeof comm->name - 1, options.name);
    else
        snprintf(comm->name, sizeof comm->name, "hccl_group_%016llx", (unsigned long long)id);
    group_by_host(comm, j->infos);
    comm->is_crowded =
        hc_host_size(comm, comm->peers[comm->rank].host) > (uint32_t)hc_settings_get()->cores;

    HC_TRY(connect_pairs(j));
    HC_TRY(open_transports(j));
    return hc_comm_open(comm);
}

static hc_status check_rank(uint32_t rank, uint32_t size) {
    HC_REQUIRE(size >= 1 && size <= HC_MAX_RANKS, HC_INVALID,
               "there are %u ranks, and there must be from 1 to %d", size, HC_MAX_RANKS);
    HC_REQUIRE(rank < size, HC_INVALID, "the rank is %u, and there are %u ranks", rank, size);
    return HC_OK;
}

static hc_status leave_unprepared(void *context, hc_address local, hc_peer_info *info) {
    (void)context, (void)local, (void)info;
    return HC_OK;
}

/* Tells the other ranks, which would otherwise wait out their timeout. It needs no memory. */
static hc_status decline(const hc_invitation *invitation, uint32_t rank, uint32_t size) {
    hc_comm_settings settings;
    hc_peer_info info = {
        .rank = rank, .size = size, .pid = getpid(), .buffer_megabytes = HC_DECLINES};
    HC_TRY(hc_comm_settings_read(&settings));
    hc_rendezvous_join(invitation, settings.connect_seconds * HC_SECOND, leave_unprepared, NULL,
                       &info, NULL);
    return hc_fail(HC_NO_MEMORY, "out of host memory for a communicator of %u ranks", size);
}

hc_status hc_comm_join(const hc_invitation *invitation, uint32_t rank, uint32_t size,
                       hc_comm_options options, hc_comm **result) {
    HC_TRY(check_rank(rank, size));
    joining *j = hc_alloc(sizeof *j + size * sizeof *j->infos);
    if (!j || hc_comm_create(rank, size, &j->comm) != HC_OK) {
        hc_free(j);
        return decline(invitation, rank, size);
    }

    j->listener.fd = -1;
    hc_status status = join(j, invitation, options);
    hc_listener_close(&j->listener);
    if (status == HC_OK) {
        *result = j->comm;
    } else {
        hc_comm_leave(j->comm);
        hc_release(j->comm);
    }
    hc_free(j);
    return status;
}

hc_status hc_comm_invite(hc_invitation *invitation) {
    hc_comm_settings settings;
    HC_TRY(hc_comm_settings_read(&settings));
    *invitation = (hc_invitation){.address = hc_address_loopback(),
                                  .ports = settings.base_port ? HC_RENDEZVOUS_PORTS : 1,
                                  .credentials.secret = hc_digest_random()};
    HC_TRY(hc_address_choose(&settings, &invitation->address));
    hc_address_set_port(&invitation->address, settings.base_port);
    return hc_rendezvous_start(invitation, settings.connect_seconds * HC_SECOND);
}

hc_status hc_comm_join_table(const char *path, uint32_t rank, hc_comm_options options,
                             hc_comm **comm) {
    hc_comm_settings settings;
    hc_invitation invitation;
    uint32_t size;
    HC_TRY(hc_comm_settings_read(&settings));
    HC_TRY(hc_rank_table_read(path, &settings, &size, &invitation));
    HC_TRY(check_rank(rank, size));
    if (rank == 0) HC_TRY(hc_rendezvous_start(&invitation, settings.connect_seconds * HC_SECOND));
    return hc_comm_join(&invitation, rank, size, options, comm);
}
