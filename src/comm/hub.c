#include "comm/hub.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "comm/rank_list.h"

#define CHECK_INTERVAL (200 * HC_MILLISECOND)
#define PATIENCE (2 * HC_SECOND)
#define ROOT_INFO_MAGIC "hostcann root 1"

typedef struct hub {
    hc_lobby lobby;
    int64_t timeout;
    uint32_t size, joined;
    int fds[HC_MAX_RANKS];
    hc_card cards[HC_MAX_RANKS];
} hub;

/* The cards follow if the status is HC_OK. */
typedef struct verdict {
    hc_status status;
    char text[400];
} verdict;

static bool is_missing(const void *context, uint32_t rank) {
    return ((const hub *)context)->fds[rank] < 0;
}

static hc_status seat(hub *h, const hc_card *card, int *fd) {
    if (h->joined == 0) h->size = HC_MIN(card->size, HC_MAX_RANKS);
    HC_REQUIRE(card->size == h->size && card->rank < h->size, HCCL_E_PARA,
               "rank %u expects %u ranks, and another expects %u", card->rank, card->size, h->size);
    HC_REQUIRE(h->fds[card->rank] < 0, HCCL_E_PARA,
               "rank %u joined twice, from processes %d and %d. If they are two jobs with one "
               "rank table, give each its own HOSTCANN_JOB",
               card->rank, h->cards[card->rank].pid, card->pid);
    h->cards[card->rank] = *card;
    h->fds[card->rank] = *fd;
    *fd = -1;
    h->joined++;
    return HC_OK;
}

/* `refused` is a caller who must hear the verdict too. The clock starts with the first rank. */
static hc_status collect(hub *h, int *refused) {
    int64_t deadline = HC_NEVER;
    while (h->joined == 0 || h->joined < h->size) {
        hc_card card;
        HC_TRY(hc_lobby_admit(&h->lobby, h->joined ? hc_now() + CHECK_INTERVAL : HC_NEVER, &card,
                              refused));
        if (h->joined == 0) deadline = hc_now() + h->timeout;
        if (*refused >= 0) {
            HC_TRY(seat(h, &card, refused));
            continue;
        }
        for (uint32_t rank = 0; rank < h->size; rank++)
            HC_REQUIRE(h->fds[rank] < 0 || hc_socket_collect(h->fds[rank], &card, 1, &(size_t){0}),
                       HCCL_E_REMOTE, "rank %u ended while it waited for the others", rank);
        hc_address address = hc_socket_local_address(h->lobby.listener);
        HC_REQUIRE(hc_now() < deadline, HCCL_E_TIMEOUT,
                   "%s did not join within HCCL_CONNECT_TIMEOUT, %lld s%s",
                   hc_list_ranks(h->size, is_missing, h).text, (long long)(h->timeout / HC_SECOND),
                   hc_address_is_loopback(&address)
                       ? ". We listen on loopback only: for ranks on other hosts, set HCCL_IF_IP "
                         "or HCCL_SOCKET_IFNAME"
                       : "");
    }
    for (uint32_t rank = 0; rank < h->size; rank++)
        HC_REQUIRE(h->cards[rank].buffer_megabytes != HC_DECLINES, HCCL_E_REMOTE,
                   "rank %u had no memory to join with", rank);
    return HC_OK;
}

static void announce(const hub *h, const verdict *v, int *fd) {
    int64_t deadline = hc_now() + PATIENCE;
    if (*fd >= 0 && hc_socket_write(*fd, v, sizeof *v, deadline) == HC_OK && v->status == HC_OK)
        hc_socket_write(*fd, h->cards, h->size * sizeof *h->cards, deadline);
    hc_socket_close(fd);
}

static void *hub_main(void *self) {
    hub *h = self;
    int refused = -1;
    verdict v = {collect(h, &refused)};
    if (v.status != HC_OK) snprintf(v.text, sizeof v.text, "%s", hc_message());
    hc_lobby_close(&h->lobby); /* first, or a quick rank's next communicator could come here */
    announce(h, &v, &refused);
    for (uint32_t rank = 0; rank < h->size; rank++) announce(h, &v, &h->fds[rank]);
    hc_free(h);
    return NULL;
}

static hc_address nth_port(const hc_invitation *invitation, uint32_t n) {
    hc_address address = invitation->address;
    hc_address_set_port(&address, hc_address_port(&address) + (int)n);
    return address;
}

hc_status hc_hub_start(hc_invitation *invitation, int64_t timeout) {
    hub *h = hc_alloc_uninitialized(sizeof *h);
    if (!h) return HC_NO_MEMORY;
    h->lobby.credentials = invitation->credentials;
    h->lobby.count = h->size = h->joined = 0;
    h->timeout = timeout;
    memset(h->fds, -1, sizeof h->fds);
    hc_status status;
    hc_address address;
    uint32_t tried = 0;
    do {
        address = nth_port(invitation, tried);
        status = hc_socket_listen(&address, &h->lobby.listener);
    } while (status != HC_OK && ++tried < invitation->ports);
    if (status == HC_OK) status = hc_spawn("hc-hub", hub_main, h);
    if (status == HC_OK) {
        *invitation = (hc_invitation){address, 1, invitation->credentials, false};
    } else {
        hc_lobby_close(&h->lobby);
        hc_free(h);
    }
    return status;
}

typedef struct visit {
    const hc_invitation *invitation;
    hc_card_preparer *prepare;
    void *context;
    hc_card *card;
    int fd;
    bool is_hopeless;
} visit;

static hc_status knock(visit *v, uint32_t port, int64_t deadline) {
    hc_address address = nth_port(v->invitation, port);
    /* In a range, a silent stranger must not use up the time. */
    if (v->invitation->ports > 1) deadline = HC_MIN(deadline, hc_now() + PATIENCE);
    HC_TRY(hc_socket_connect(&address, deadline, &v->fd));
    hc_status status = v->prepare(v->context, hc_socket_local_address(v->fd), v->card);
    v->is_hopeless = status != HC_OK;
    if (status == HC_OK)
        status = hc_lobby_enter(v->fd, &v->invitation->credentials, v->card, deadline);
    if (status == HC_OK) return HC_OK;
    hc_socket_close(&v->fd);
    return v->is_hopeless
               ? status
               : hc_fail_within(status, "%s port %d", HC_HOST(&address), hc_address_port(&address));
}

static hc_status find_hub(visit *v, int64_t deadline) {
    const hc_invitation *invitation = v->invitation;
    hc_status status = HC_OK;
    char reason[256];
    for (useconds_t nap = 2000;; nap = HC_MIN(2 * nap, 200000)) {
        for (uint32_t port = 0; port < invitation->ports; port++) {
            status = knock(v, port, deadline);
            if (status == HC_OK || v->is_hopeless) return status;
            if (port == 0) snprintf(reason, sizeof reason, "%s", hc_message());
        }
        if (!invitation->may_be_late || hc_now() + nap * HC_MICROSECOND >= deadline) break;
        usleep(nap);
    }
    if (invitation->may_be_late)
        return hc_fail(
            HCCL_E_TIMEOUT,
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

hc_status hc_hub_join(const hc_invitation *invitation, int64_t timeout, hc_card_preparer *prepare,
                      void *context, hc_card *card, hc_card *all) {
    visit v = {invitation, prepare, context, card, -1, false};
    HC_TRY(find_hub(&v, hc_now() + timeout));
    int64_t deadline = hc_now() + timeout + PATIENCE; /* so that the hub can say who is missing */
    verdict answer = {0};
    hc_status status = hc_socket_read(v.fd, &answer, sizeof answer, deadline);
    if (status == HC_OK && answer.status == HC_OK)
        status = hc_socket_read(v.fd, all, card->size * sizeof *all, deadline);
    hc_socket_close(&v.fd);
    if (status != HC_OK) return hc_fail_within(status, "waiting for the other ranks at the root");
    HC_REQUIRE(answer.status == HC_OK ||
                   (answer.status > 0 && answer.status < HCCL_E_RESERVED && *answer.text),
               HCCL_E_INTERNAL, "the root talks nonsense");
    HC_REQUIRE(answer.status == HC_OK, answer.status, "%.*s", (int)sizeof answer.text, answer.text);
    return HC_OK;
}

/* Clients read the start as an address in text. */
typedef struct root_info {
    hc_address_text host;
    char magic[sizeof ROOT_INFO_MAGIC];
    hc_address address;
    hc_digest secret;
} root_info;

void hc_invitation_write(const hc_invitation *invitation, HcclRootInfo *info) {
    root_info content = {hc_address_format(&invitation->address), ROOT_INFO_MAGIC,
                         invitation->address, invitation->credentials.secret};
    memset(info, 0, sizeof *info);
    memcpy(info, &content, sizeof content);
}

hc_status hc_invitation_read(const HcclRootInfo *info, hc_invitation *invitation) {
    root_info content;
    memcpy(&content, info, sizeof content);
    HC_REQUIRE(memcmp(content.magic, ROOT_INFO_MAGIC, sizeof content.magic) == 0, HCCL_E_PARA,
               "rootInfo is not from HcclGetRootInfo. All its bytes must be copied, zeros too");
    *invitation = (hc_invitation){content.address, 1, {content.secret}, false};
    return HC_OK;
}
