/* TCP, for finding each other and for control messages. Data goes other ways. A call that takes a
 * deadline blocks until then at most, and 0 means not at all. It fails with
 * HC_PEER_TIMEOUT then, and can be interrupted. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>

#include "base/settings.h"
#include "base/sync.h"
#include "hccl/hccl_types.h"

typedef union hc_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} hc_address;

typedef struct hc_address_text {
    char text[INET6_ADDRSTRLEN];
} hc_address_text;

hc_address hc_address_loopback(void);
bool hc_address_is_loopback(const hc_address *address);
hc_status hc_address_resolve(const char *name, hc_address *address);
/* Replaces the address if HCCL_IF_IP or HCCL_SOCKET_IFNAME names another. */
hc_status hc_address_choose(const hc_comm_settings *settings, hc_address *address);
/* False if no interface has it. */
bool hc_address_interface(const hc_address *address, char name[IF_NAMESIZE]);
hc_address_text hc_address_format(const hc_address *address);
#define HC_HOST(address) (hc_address_format(address).text)

static inline int hc_address_port(const hc_address *address) {
    return ntohs(address->v4.sin_port);
}

static inline void hc_address_set_port(hc_address *address, int port) {
    address->v4.sin_port = htons((uint16_t)port); /* both families keep it there */
}

/* Sockets never block, and a forked child does not keep them: that would hide its parent's death.
 * Listening fills in a port of 0. */
hc_status hc_socket_listen(hc_address *address, int *fd);
/* -1, with errno, if there is none. */
int hc_socket_accept(int listener);
hc_status hc_socket_connect(const hc_address *address, int64_t deadline, int *fd);
hc_address hc_socket_local_address(int fd);
hc_address hc_socket_peer_address(int fd);
/* Whether the other end is an IPv4 socket on this host, and this user's. False if in doubt. */
bool hc_socket_peer_is_our_user(int fd);
/* Leaves -1, and accepts it. */
void hc_socket_close(int *fd);

hc_status hc_socket_write(int fd, const void *data, size_t size, int64_t deadline);
hc_status hc_socket_read(int fd, void *data, size_t size, int64_t deadline);
/* Reads what has come towards `size` bytes. False if the other end has gone. */
bool hc_socket_collect(int fd, void *data, size_t size, size_t *filled);
