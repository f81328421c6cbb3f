/* Letting in only those who know the secret. The listener sends a fresh challenge, and the caller
 * answers with its card and a hash of all three. Nobody else can hold up those who do. */
#pragma once

#include "comm/socket.h"

enum { HC_MAX_RANKS = 4096, HC_LOBBY_SEATS = 256 };

typedef struct hc_digest {
    uint8_t bytes[32];
} hc_digest;

/* A hash of the key and the data. */
hc_digest hc_digest_of(const hc_digest *key, const void *data, size_t size);
hc_digest hc_digest_random(void);

enum { HC_DECLINES = 0 };

/* What a rank tells the others about itself. It has no padding. */
typedef struct hc_card {
    uint32_t rank, size;
    int32_t pid;
    uint32_t buffer_megabytes; /* or HC_DECLINES */
    hc_digest host;            /* equal for ranks that can share memory */
    hc_address address;
} hc_card;

typedef struct hc_hello {
    hc_card card;
    hc_digest proof;
} hc_hello;

typedef struct hc_lobby {
    int listener;
    hc_digest secret;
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
hc_status hc_lobby_enter(int fd, const hc_digest *secret, const hc_card *card, int64_t deadline);
