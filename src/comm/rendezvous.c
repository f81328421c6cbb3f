#include "comm/rendezvous.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/wait.h"
#include "comm/rank_list.h"

#define CHECK_INTERVAL (200 * HC_MILLISECOND)
#define PATIENCE (2 * HC_SECOND)
#define ROOT_INFO_MAGIC "hostcann root 1"

typedef struct server {
    hc_listener listener;
    int64_t timeout;
    uint32_t size, joined;
    int fds[HC_MAX_RANKS];
    hc_peer_info infos[HC_MAX_RANKS];
} server;

/* The peer infos follow if the status is HC_OK. */
typedef struct reply {
    hc_status status;
    char text[400];
} reply;

static bool is_missing(const void *context, uint32_t rank) {
    return ((const server *)context)->fds[rank] < 0;
}

static hc_status add_rank(server *s, const hc_peer_info *info, int *fd) {
    if (s->joined == 0) s->size = HC_MIN(info->size, HC_MAX_RANKS);
    HC_REQUIRE(info->size == s->size && info->rank < s->size, HC_INVALID,
               "rank %u expects %u ranks, and another expects %u", info->rank, info->size, s->size);
    HC_REQUIRE(s->fds[info->rank] < 0, HC_INVALID,
               "rank %u joined twice, from processes %d and %d. If they are two jobs with one "
               "rank table, give each its own HOSTCANN_JOB",
               info->rank, s->infos[info->rank].pid, info->pid);

    s->infos[info->rank] = *info;
    s->fds[info->rank] = *fd;
    *fd = -1;
    s->joined++;
    return HC_OK;
}

/* `refused` is a caller who must hear the reply too. The clock starts with the first rank. */
static hc_status collect(server *s, int *refused) {
    int64_t deadline = HC_NEVER;
    while (s->joined == 0 || s->joined < s->size) {
        hc_peer_info info;
        HC_TRY(hc_handshake_accept(&s->listener, s->joined ? hc_now() + CHECK_INTERVAL : HC_NEVER,
                                   &info, refused));
        if (s->joined == 0) deadline = hc_now() + s->timeout;
        if (*refused >= 0) {
            HC_TRY(add_rank(s, &info, refused));
            continue;
        }

        for (uint32_t rank = 0; rank < s->size; rank++)
            HC_REQUIRE(s->fds[rank] < 0 || hc_socket_collect(s->fds[rank], &info, 1, &(size_t){0}),
                       HC_PEER_FAILED, "rank %u ended while it waited for the others", rank);
        hc_address address = hc_socket_local_address(s->listener.fd);
        HC_REQUIRE(hc_now() < deadline, HC_PEER_TIMEOUT,
                   "%s did not join within HCCL_CONNECT_TIMEOUT, %lld s%s",
                   hc_list_ranks(s->size, is_missing, s).text, (long long)(s->timeout / HC_SECOND),
                   hc_address_is_loopback(&address)
                       ? ". We listen on loopback only: for ranks on other hosts, set HCCL_IF_IP "
                         "or HCCL_SOCKET_IFNAME"
                       : "");
    }

    for (uint32_t rank = 0; rank < s->size; rank++)
        HC_REQUIRE(s->infos[rank].buffer_megabytes != HC_DECLINES, HC_PEER_FAILED,
                   "rank %u had no memory to join with", rank);
    return HC_OK;
}

static void announce(const server *s, const reply *r, int *fd) {
    int64_t deadline = hc_now() + PATIENCE;
    if (*fd >= 0 && hc_socket_write(*fd, r, sizeof *r, deadline) == HC_OK && r->status == HC_OK)
        hc_socket_write(*fd, s->infos, s->size * sizeof *s->infos, deadline);
    hc_socket_close(fd);
}

static void *server_main(void *self) {
    server *s = self;
    int refused = -1;
    reply r = {.status = collect(s, &refused)};
    if (r.status != HC_OK) snprintf(r.text, sizeof r.text, "%s", hc_message());

    /* First, or a quick rank's next communicator could come here. */
    hc_listener_close(&s->listener);
    announce(s, &r, &refused);
    for (uint32_t rank = 0; rank < s->size; rank++) announce(s, &r, &s->fds[rank]);
    hc_free(s);
    return NULL;
}

static hc_address nth_port(const hc_invitation *invitation, uint32_t n) {
    hc_address address = invitation->address;
    hc_address_set_port(&address, hc_address_port(&address) + (int)n);
    return address;
}

hc_status hc_rendezvous_start(hc_invitation *invitation, int64_t timeout) {
    server *s = hc_alloc_uninitialized(sizeof *s);
    if (!s) return HC_NO_MEMORY;
    s->listener.credentials = invitation->credentials;
    s->listener.count = s->size = s->joined = 0;
    s->timeout = timeout;
    memset(s->fds, -1, sizeof s->fds);

    hc_status status;
    hc_address address;
    uint32_t tried = 0;
    do {
        address = nth_port(invitation, tried);
        status = hc_socket_listen(&address, &s->listener.fd);
    } while (status != HC_OK && ++tried < invitation->ports);

    if (status == HC_OK) status = hc_spawn("hc-rendezvous", server_main, s);
    if (status == HC_OK) {
        invitation->address = address;
        invitation->ports = 1;
        invitation->may_be_late = false;
    } else {
        hc_listener_close(&s->listener);
        hc_free(s);
    }
    return status;
}

typedef struct client {
    const hc_invitation *invitation;
    hc_peer_info_preparer *prepare;
    void *context;
    hc_peer_info *info;
    int fd;
    bool is_hopeless;
} client;

static hc_status try_port(client *c, uint32_t port, int64_t deadline) {
    hc_address address = nth_port(c->invitation, port);
    /* In a range, a silent stranger must not use up the time. */
    if (c->invitation->ports > 1) deadline = HC_MIN(deadline, hc_now() + PATIENCE);
    HC_TRY(hc_socket_connect(&address, deadline, &c->fd));

    hc_status status = c->prepare(c->context, hc_socket_local_address(c->fd), c->info);
    c->is_hopeless = status != HC_OK;
    if (status == HC_OK)
        status = hc_handshake_connect(c->fd, &c->invitation->credentials, c->info, deadline);
    if (status == HC_OK) return HC_OK;

    hc_socket_close(&c->fd);
    return c->is_hopeless
               ? status
               : hc_fail_within(status, "%s port %d", HC_HOST(&address), hc_address_port(&address));
}

static hc_status find_server(client *c, int64_t deadline) {
    const hc_invitation *invitation = c->invitation;
    hc_status status = HC_OK;
    char reason[256];
    for (int64_t nap = 2 * HC_MILLISECOND;; nap = HC_MIN(2 * nap, CHECK_INTERVAL)) {
        for (uint32_t port = 0; port < invitation->ports; port++) {
            status = try_port(c, port, deadline);
            if (status == HC_OK || status == HC_INTERRUPTED || c->is_hopeless) return status;
            if (port == 0) snprintf(reason, sizeof reason, "%s", hc_message());
        }
        if (!invitation->may_be_late || hc_now() + nap >= deadline) break;
        if (hc_host_wait_poll(NULL, 0, hc_now() + nap) == HC_INTERRUPTED) return HC_INTERRUPTED;
    }

    if (invitation->may_be_late)
        return hc_fail(
            HC_PEER_TIMEOUT,
            "rank 0 did not appear within HCCL_CONNECT_TIMEOUT, with this rank table and "
            "HOSTCANN_JOB: %s",
            reason);
    return hc_fail(status, "%s. A root info serves one communicator, while its maker lives%s",
                   reason,
                   hc_address_is_loopback(&invitation->address)
                       ? ". Its maker listens on loopback only: for ranks on other hosts, set "
                         "HCCL_IF_IP or HCCL_SOCKET_IFNAME there"
                       : "");
}

hc_status hc_rendezvous_join(const hc_invitation *invitation, int64_t timeout,
                             hc_peer_info_preparer *prepare, void *context, hc_peer_info *info,
                             hc_peer_info *all) {
    client c = {
        .invitation = invitation, .prepare = prepare, .context = context, .info = info, .fd = -1};
    HC_TRY(find_server(&c, hc_now() + timeout));

    /* A little longer, so that the rendezvous can say who is missing. */
    int64_t deadline = hc_now() + timeout + PATIENCE;
    reply answer = {0};
    hc_status status = hc_socket_read(c.fd, &answer, sizeof answer, deadline);
    if (status == HC_OK && answer.status == HC_OK)
        status = hc_socket_read(c.fd, all, info->size * sizeof *all, deadline);
    hc_socket_close(&c.fd);
    if (status != HC_OK) return hc_fail_within(status, "waiting for the other ranks at the root");
    if (answer.status == HC_OK) return HC_OK;

    bool makes_sense = hc_is_failure(answer.status) && answer.status < HC_INJECTED && *answer.text;
    HC_REQUIRE(makes_sense, HC_INTERNAL, "the root talks nonsense");
    return hc_fail(answer.status, "%.*s", (int)sizeof answer.text, answer.text);
}

/* Clients read the start as an address in text. */
typedef struct root_info {
    hc_address_text host;
    char magic[sizeof ROOT_INFO_MAGIC];
    hc_address address;
    hc_digest secret;
} root_info;

void hc_invitation_write(const hc_invitation *invitation, HcclRootInfo *info) {
    root_info content = {.host = hc_address_format(&invitation->address),
                         .magic = ROOT_INFO_MAGIC,
                         .address = invitation->address,
                         .secret = invitation->credentials.secret};
    memset(info, 0, sizeof *info);
    memcpy(info, &content, sizeof content);
}

hc_status hc_invitation_read(const HcclRootInfo *info, hc_invitation *invitation) {
    root_info content;
    memcpy(&content, info, sizeof content);
    HC_REQUIRE(memcmp(content.magic, ROOT_INFO_MAGIC, sizeof content.magic) == 0, HC_INVALID,
               "rootInfo is not from HcclGetRootInfo. All its bytes must be copied, zeros too");
    *invitation = (hc_invitation){
        .address = content.address, .ports = 1, .credentials.secret = content.secret};
    return HC_OK;
}
