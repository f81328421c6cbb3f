#include "comm/lobby.h"

#include <errno.h>
#include <poll.h>
#include <sha2.h>
#include <string.h>
#include <sys/random.h>

/* The digit is the version of all that ranks say to each other. */
#define PROTOCOL "hccl/hc1"

typedef struct greeting {
    char protocol[sizeof PROTOCOL];
    hc_digest challenge;
} greeting;

hc_digest hc_digest_of(const hc_digest *key, const void *data, size_t size) {
    SHA2_CTX context;
    hc_digest digest;
    SHA256Init(&context);
    SHA256Update(&context, key->bytes, sizeof key->bytes);
    SHA256Update(&context, (const uint8_t *)&size, sizeof size); /* so that it cannot be extended */
    SHA256Update(&context, data, size);
    SHA256Final(digest.bytes, &context);
    return digest;
}

hc_digest hc_digest_random(void) {
    hc_digest digest;
    while (getrandom(&digest, sizeof digest, 0) < 0 && errno == EINTR) {
    }
    return digest;
}

static hc_digest prove(const hc_digest *secret, const hc_digest *challenge, const hc_card *card) {
    hc_digest key = hc_digest_of(secret, challenge, sizeof *challenge);
    return hc_digest_of(&key, card, sizeof *card);
}

static void unseat(hc_lobby *lobby, size_t seat) {
    hc_socket_close(&lobby->callers[seat].fd);
    memmove(&lobby->callers[seat], &lobby->callers[seat + 1],
            (--lobby->count - seat) * sizeof *lobby->callers);
}

static hc_status greet(hc_lobby *lobby) {
    int fd = hc_socket_accept(lobby->listener);
    bool exhausted = fd < 0 && (errno == EMFILE || errno == ENFILE);
    HC_REQUIRE(!exhausted || lobby->count, HCCL_E_SYSCALL, "cannot accept a connection: %s",
               strerror(errno));
    if (exhausted || lobby->count == HC_LOBBY_SEATS) unseat(lobby, 0);
    if (fd < 0) return HC_OK;
    greeting words = {PROTOCOL, hc_digest_random()};
    lobby->callers[lobby->count++] = (struct hc_caller){.fd = fd, .challenge = words.challenge};
    if (hc_socket_write(fd, &words, sizeof words, 0) != HC_OK) unseat(lobby, lobby->count - 1);
    return HC_OK;
}

/* Gives the caller's socket once it has proved itself, and otherwise -1. */
static int hear(hc_lobby *lobby, size_t seat, hc_card *card) {
    struct hc_caller *caller = &lobby->callers[seat];
    bool open =
        hc_socket_collect(caller->fd, &caller->hello, sizeof caller->hello, &caller->filled);
    if (open && caller->filled < sizeof caller->hello) return -1;
    hc_digest proof = prove(&lobby->secret, &caller->challenge, &caller->hello.card);
    int fd = -1;
    if (open && memcmp(&proof, &caller->hello.proof, sizeof proof) == 0 &&
        hc_socket_write(caller->fd, "", 1, 0) == HC_OK) {
        *card = caller->hello.card;
        fd = caller->fd;
        caller->fd = -1;
    }
    unseat(lobby, seat);
    return fd;
}

hc_status hc_lobby_admit(hc_lobby *lobby, int64_t deadline, hc_card *card, int *fd) {
    *fd = -1;
    do {
        struct pollfd watched[HC_LOBBY_SEATS + 1] = {{lobby->listener, POLLIN}};
        for (size_t i = 0; i < lobby->count; i++)
            watched[i + 1] = (struct pollfd){lobby->callers[i].fd, POLLIN};
        poll(watched, lobby->count + 1, hc_milliseconds_until(deadline));
        for (size_t seat = lobby->count; seat-- > 0 && *fd < 0;)
            if (watched[seat + 1].revents) *fd = hear(lobby, seat, card);
        if (*fd < 0 && watched[0].revents) HC_TRY(greet(lobby));
    } while (*fd < 0 && hc_now() < deadline);
    return HC_OK;
}

void hc_lobby_close(hc_lobby *lobby) {
    hc_socket_close(&lobby->listener);
    while (lobby->count) unseat(lobby, lobby->count - 1);
}

hc_status hc_lobby_enter(int fd, const hc_digest *secret, const hc_card *card, int64_t deadline) {
    greeting words;
    HC_TRY(hc_socket_read(fd, &words, sizeof words, deadline));
    HC_REQUIRE(memcmp(words.protocol, PROTOCOL, sizeof PROTOCOL) == 0, HCCL_E_TCP_CONNECT,
               "something else is listening there, or another version of hostcann");
    hc_hello hello = {*card, prove(secret, &words.challenge, card)};
    HC_TRY(hc_socket_write(fd, &hello, sizeof hello, deadline));
    hc_status status = hc_socket_read(fd, &(char){0}, 1, deadline);
    HC_REQUIRE(status != HCCL_E_TCP_TRANSFER, HCCL_E_TCP_CONNECT,
               "it refused our secret, so it belongs to another job");
    return status;
}
