/* Making a communicator: meet at a hub, connect every pair, then set up the transports. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "comm/rank_list.h"
#include "comm/rank_table.h"
#include "comm/transport.h"
#include "memory/pages.h"
#include "memory/share.h"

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
    hc_card card;
    hc_share *share;
    hc_lobby lobby;
    hc_card cards[];
} joining;

/* Ranks can share memory if they can open each other's descriptors. Network namespaces count as
 * hosts too, so that one machine can stand in for several. */
static hc_digest identify_host(const char *name) {
    struct {
        char boot[40];
        uint64_t user, namespaces[3];
    } facts = {"", getuid(), {0}};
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

/* By default, we listen on the address by which we reach the hub. */
static hc_status start_listening(void *context, hc_address local, hc_card *card) {
    joining *j = context;
    if (j->lobby.listener >= 0) return HC_OK;
    HC_TRY(hc_address_choose(&j->settings, &local));
    hc_address_set_port(&local, 0);
    card->address = local;
    return hc_socket_listen(&card->address, &j->lobby.listener);
}

static void group_by_host(hc_comm *comm, const hc_card *cards) {
    for (uint32_t rank = 0; rank < comm->size; rank++) {
        uint32_t first = 0;
        while (memcmp(&cards[first].host, &cards[rank].host, sizeof cards->host) != 0) first++;
        hc_peer *peer = &comm->peers[rank];
        peer->card = cards[rank];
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
        HC_TRY(about(hc_socket_connect(&peer->card.address, j->deadline, &peer->socket), rank));
        HC_TRY(about(hc_lobby_enter(peer->socket, &j->lobby.credentials, &j->card, j->deadline),
                     rank));
    }
    for (uint32_t waiting = comm->size - comm->rank - 1; waiting > 0;) {
        hc_card card;
        int fd;
        HC_TRY(hc_lobby_admit(&j->lobby, j->deadline, &card, &fd));
        HC_REQUIRE(fd >= 0, HCCL_E_TIMEOUT, "%s could not connect to %s port %d",
                   hc_list_ranks(comm->size, is_unconnected, comm).text, HC_HOST(&j->card.address),
                   hc_address_port(&j->card.address));
        if (card.rank >= comm->size || !is_unconnected(comm, card.rank)) {
            hc_socket_close(&fd);
            continue;
        }
        comm->peers[card.rank].socket = fd;
        waiting--;
    }
    return HC_OK;
}

/* UCX's address follows. */
typedef struct offer {
    uint64_t segment, address_size;
} offer;

static hc_status take_offer(joining *j, uint32_t rank) {
    hc_peer *peer = &j->comm->peers[rank];
    offer theirs;
    HC_TRY(hc_socket_read(peer->socket, &theirs, sizeof theirs, j->deadline));
    HC_REQUIRE(theirs.address_size <= LONGEST_UCX_ADDRESS, HCCL_E_INTERNAL, "it talks nonsense");
    peer->ucx_address = hc_alloc(theirs.address_size + 1);
    if (!peer->ucx_address) return HC_NO_MEMORY;
    HC_TRY(hc_socket_read(peer->socket, peer->ucx_address, theirs.address_size, j->deadline));
    if (!hc_is_near(j->comm, rank)) return HC_OK;
    hc_share *share;
    hc_status status = hc_share_open(HC_SHARE_RINGS, theirs.segment, &share);
    if (status != HC_OK) return status == HC_BAD_ARGUMENT ? HCCL_E_REMOTE : status; /* it gave up */
    status = hc_share_map(share, 0, j->comm->segment_size, &peer->segment);
    hc_release(share);
    if (status == HC_OK) hc_rings_try_pulling(j->comm, rank);
    return status;
}

static hc_status tell_all(joining *j, const void *data, size_t size) {
    for (uint32_t rank = 0; rank < j->comm->size; rank++)
        if (rank != j->comm->rank)
            HC_TRY(
                about(hc_socket_write(j->comm->peers[rank].socket, data, size, j->deadline), rank));
    return HC_OK;
}

static hc_status make_buffers(joining *j) {
    hc_comm *comm = j->comm;
    size_t buffer = SIZE_MAX;
    for (uint32_t rank = 0; rank < comm->size; rank++)
        buffer = HC_MIN(buffer, (size_t)j->cards[rank].buffer_megabytes << 20);
    comm->slice_size = comm->host_count > 1 ? FAR_SLICE : NEAR_SLICE;
    while (comm->slice_size > LEAST_SLICE && 2 * hc_schedule_scratch_size(comm) > buffer)
        comm->slice_size /= 2;
    comm->scratch.size = hc_schedule_scratch_size(comm);
    comm->scratch.data = hc_pages_map(comm->scratch.size, 0, true);
    if (!comm->scratch.data) return HC_NO_MEMORY;
    hc_rings_lay_out(comm, buffer);
    HC_TRY(hc_share_create(HC_SHARE_RINGS, comm->segment_size, &j->share));
    hc_share_publish(j->share, true); /* to this user's processes, until they have mapped it */
    HC_TRY(hc_share_map(j->share, 0, comm->segment_size, &comm->peers[comm->rank].segment));
    hc_rings_open(comm);
    return HC_OK;
}

static hc_status open_transports(joining *j) {
    hc_comm *comm = j->comm;
    hc_piece address = {0};
    HC_TRY(make_buffers(j));
    if (comm->host_count > 1) HC_TRY(hc_ucx_open(comm, &address));
    HC_TRY(tell_all(j, &(offer){j->share->id, address.size}, sizeof(offer)));
    HC_TRY(tell_all(j, address.data, address.size));
    for (uint32_t rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank) HC_TRY(about(take_offer(j, rank), rank));
    HC_TRY(tell_all(j, "", 1));
    for (uint32_t rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank)
            HC_TRY(
                about(hc_socket_read(comm->peers[rank].socket, &(char){0}, 1, j->deadline), rank));
    return HC_OK;
}

static hc_status join(joining *j, const hc_invitation *invitation, hc_comm_options options) {
    hc_comm *comm = j->comm;
    HC_TRY(hc_comm_settings_read(&j->settings));
    j->card = (hc_card){comm->rank,
                        comm->size,
                        getpid(),
                        options.buffer_megabytes ? options.buffer_megabytes
                                                 : (uint32_t)j->settings.buffer_megabytes,
                        identify_host(j->settings.host),
                        {.v6 = {0}},
                        hc_digest_random()};
    int64_t timeout = j->settings.connect_seconds * HC_SECOND;
    HC_TRY(hc_hub_join(invitation, timeout, start_listening, j, &j->card, j->cards));
    j->deadline = hc_now() + timeout;
    /* The cards make it differ between communicators of one rank table. */
    comm->secret = j->lobby.credentials.secret =
        hc_digest_of(&invitation->credentials.secret, j->cards, comm->size * sizeof *j->cards);
    comm->device = options.device;
    comm->timeout = j->settings.execute_seconds * HC_SECOND;
    uint64_t id = hc_digest_number(&comm->secret, "name", 4);
    if (options.name)
        snprintf(comm->name, sizeof comm->name, "%.*s", (int)sizeof comm->name - 1, options.name);
    else
        snprintf(comm->name, sizeof comm->name, "hccl_group_%016llx", (unsigned long long)id);
    group_by_host(comm, j->cards);
    comm->is_crowded =
        hc_host_size(comm, comm->peers[comm->rank].host) > (uint32_t)hc_settings_get()->cores;
    HC_TRY(connect_pairs(j));
    HC_TRY(open_transports(j));
    return hc_comm_open(comm);
}

static hc_status check_rank(uint32_t rank, uint32_t size) {
    HC_REQUIRE(size >= 1 && size <= HC_MAX_RANKS, HCCL_E_PARA,
               "there are %u ranks, and there must be from 1 to %d", size, HC_MAX_RANKS);
    HC_REQUIRE(rank < size, HCCL_E_PARA, "the rank is %u, and there are %u ranks", rank, size);
    return HC_OK;
}

static hc_status leave_unprepared(void *context, hc_address local, hc_card *card) {
    (void)context, (void)local, (void)card;
    return HC_OK;
}

/* Tells the other ranks, which would otherwise wait out their timeout. It needs no memory. */
static hc_status decline(const hc_invitation *invitation, uint32_t rank, uint32_t size) {
    hc_comm_settings settings;
    hc_card card = {rank, size, getpid(), HC_DECLINES};
    HC_TRY(hc_comm_settings_read(&settings));
    hc_hub_join(invitation, settings.connect_seconds * HC_SECOND, leave_unprepared, NULL, &card,
                NULL);
    return hc_fail(HC_NO_MEMORY, "out of host memory for a communicator of %u ranks", size);
}

hc_status hc_comm_join(const hc_invitation *invitation, uint32_t rank, uint32_t size,
                       hc_comm_options options, hc_comm **result) {
    HC_TRY(check_rank(rank, size));
    joining *j = hc_alloc(sizeof *j + size * sizeof *j->cards);
    if (!j || hc_comm_create(rank, size, &j->comm) != HC_OK) {
        hc_free(j);
        return decline(invitation, rank, size);
    }
    j->lobby.listener = -1;
    hc_status status = join(j, invitation, options);
    hc_lobby_close(&j->lobby);
    hc_release(j->share);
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
    *invitation = (hc_invitation){
        hc_address_loopback(), settings.base_port ? HC_HUB_PORTS : 1, {hc_digest_random()}, false};
    HC_TRY(hc_address_choose(&settings, &invitation->address));
    hc_address_set_port(&invitation->address, settings.base_port);
    return hc_hub_start(invitation, settings.connect_seconds * HC_SECOND);
}

hc_status hc_comm_join_table(const char *path, uint32_t rank, hc_comm_options options,
                             hc_comm **comm) {
    hc_comm_settings settings;
    hc_invitation invitation;
    uint32_t size;
    HC_TRY(hc_comm_settings_read(&settings));
    HC_TRY(hc_rank_table_read(path, &settings, &size, &invitation));
    HC_TRY(check_rank(rank, size));
    if (rank == 0) HC_TRY(hc_hub_start(&invitation, settings.connect_seconds * HC_SECOND));
    return hc_comm_join(&invitation, rank, size, options, comm);
}
