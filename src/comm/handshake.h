/* Both ends of a new connection prove that they know the secret. Each sends a fresh challenge, and
 * answers the other's. Nobody who lacks the secret can hold up those who have it. */
#pragma once

#include "comm/secret.h"
#include "comm/socket.h"

enum { HC_MAX_RANKS = 4096, HC_MOST_CALLERS = 256 };
/* A shorter HOSTCANN_JOB may be a mere name. */
enum { HC_SHORTEST_SECRET = 16 };

/* What both ends must have. */
typedef struct hc_credentials {
    hc_digest secret;
    bool is_guessable; /* so both must also be the same user, on one host */
} hc_credentials;

enum { HC_DECLINES = 0 };

/* What a rank tells the others about itself. It has no padding. */
typedef struct hc_peer_info {
    uint32_t rank, size;
    int32_t pid;
    uint32_t buffer_megabytes; /* or HC_DECLINES */
    hc_digest host;            /* equal for ranks that can share memory */
    hc_address address;
    hc_digest nonce; /* random, so that only the members can derive their communicator's secret */
} hc_peer_info;

typedef struct hc_hello {
    hc_peer_info info;
    hc_digest challenge, proof;
} hc_hello;

/* A listening socket, and the callers who have yet to prove themselves. It owns their sockets, and
 * drops the oldest caller to make room. It is for one thread. */
typedef struct hc_listener {
    int fd;
    hc_credentials credentials;
    size_t count;
    struct hc_caller {
        int fd;
        hc_digest challenge;
        hc_hello hello;
        size_t filled;
    } callers[HC_MOST_CALLERS];
} hc_listener;

/* Blocks for the next caller to prove itself, and hands over its socket. Gives -1 at the
 * deadline. */
hc_status hc_handshake_accept(hc_listener *listener, int64_t deadline, hc_peer_info *info, int *fd);
void hc_listener_close(hc_listener *listener);
/* The caller's side, on a new connection that it still owns afterwards. Blocks until the deadline
 * at most. Fails with HC_CANNOT_CONNECT if either end refuses the other. */
hc_status hc_handshake_connect(int fd, const hc_credentials *credentials, const hc_peer_info *info,
                               int64_t deadline);
