/* Both ends of a new connection prove that they know the secret. Each sends a fresh challenge, and
 * answers the other's. Nobody who lacks the secret can hold up those who have it. */
#pragma once

#include "comm/secret.h"
#include "comm/socket.h"

enum { HC_MAX_RANKS = 4096, HC_LOBBY_SEATS = 256 };
/* A shorter HOSTCANN_JOB may be a mere name. */
enum { HC_SHORTEST_SECRET = 16 };

/* What both ends must have. */
typedef struct hc_credentials {
    hc_digest secret;
    bool is_guessable; /* so both must also be the same user, on one host */
} hc_credentials;

enum { HC_DECLINES = 0 };

/* What a rank tells the others about itself. It has no padding. */
typedef struct hc_card {
    uint32_t rank, size;
    int32_t pid;
    uint32_t buffer_megabytes; /* or HC_DECLINES */
    hc_digest host;            /* equal for ranks that can share memory */
    hc_address address;
    hc_digest nonce; /* random, so that only the members can derive their communicator's secret */
} hc_card;

typedef struct hc_hello {
    hc_card card;
    hc_digest challenge, proof;
} hc_hello;

typedef struct hc_lobby {
    int listener;
    hc_credentials credentials;
    size_t count;
    struct hc_caller {
        int fd;
        hc_digest challenge;
        hc_hello hello;
        size_t filled;
    } callers[HC_LOBBY_SEATS];
} hc_lobby;

/* The next caller to prove itself, or an fd of -1 at the deadline. */
hc_status hc_lobby_admit(hc_lobby *lobby, int64_t deadline, hc_card *card, int *fd);
void hc_lobby_close(hc_lobby *lobby);
/* The caller's side, on a new connection. */
hc_status hc_lobby_enter(int fd, const hc_credentials *credentials, const hc_card *card,
                         int64_t deadline);
