#include "comm/lobby.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

/* The digit is the version of all that ranks say to each other. */
#define PROTOCOL "hccl/hc2"

typedef struct greeting {
    char protocol[sizeof PROTOCOL];
    hc_digest challenge;
} greeting;

typedef enum role { CALLER, LISTENER } role;

/* What a proof covers. It has no padding. With the listener's port in it, someone who has taken a
 * port of ours cannot pass the handshake on to the real listener and stay in between. */
typedef struct transcript {
    uint32_t prover, port;
    hc_digest listeners_challenge, callers_challenge;
    hc_card card;
} transcript;

static transcript transcript_of(const hc_address *listener, const hc_digest *challenge,
                                const hc_hello *hello) {
    return (transcript){.port = (uint32_t)hc_address_port(listener),
                        .listeners_challenge = *challenge,
                        .callers_challenge = hello->challenge,
                        .card = hello->card};
}

static hc_digest prove(const hc_credentials *credentials, transcript t, role prover) {
    t.prover = prover;
    return hc_digest_of(&credentials->secret, &t, sizeof t);
}

static bool is_proved(const hc_credentials *credentials, transcript t, role prover,
                      const hc_digest *proof) {
    t.prover = prover;
    return hc_digest_proves(proof, &credentials->secret, &t, sizeof t);
}

static bool is_allowed_user(const hc_credentials *credentials, int fd) {
    return !credentials->is_guessable || hc_socket_peer_is_our_user(fd);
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

/* Answers only a caller that has proved itself. */
static bool answer(const hc_credentials *credentials, const struct hc_caller *caller) {
    hc_address local = hc_socket_local_address(caller->fd);
    transcript t = transcript_of(&local, &caller->challenge, &caller->hello);
    if (!is_proved(credentials, t, CALLER, &caller->hello.proof)) return false;
    if (!is_allowed_user(credentials, caller->fd)) return false;

    hc_digest proof = prove(credentials, t, LISTENER);
    return hc_socket_write(caller->fd, &proof, sizeof proof, 0) == HC_OK;
}

/* Gives the caller's socket once it has proved itself, and otherwise -1. */
static int hear(hc_lobby *lobby, size_t seat, hc_card *card) {
    struct hc_caller *caller = &lobby->callers[seat];
    bool open =
        hc_socket_collect(caller->fd, &caller->hello, sizeof caller->hello, &caller->filled);
    if (open && caller->filled < sizeof caller->hello) return -1;
    int fd = -1;
    if (open && answer(&lobby->credentials, caller)) {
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

hc_status hc_lobby_enter(int fd, const hc_credentials *credentials, const hc_card *card,
                         int64_t deadline) {
    greeting words;
    HC_TRY(hc_socket_read(fd, &words, sizeof words, deadline));
    HC_REQUIRE(memcmp(words.protocol, PROTOCOL, sizeof PROTOCOL) == 0, HCCL_E_TCP_CONNECT,
               "something else is listening there, or another version of hostcann");
    HC_REQUIRE(is_allowed_user(credentials, fd), HCCL_E_TCP_CONNECT,
               "what listens there is not known to be this user's. Ranks of different users need a "
               "secret of %d or more characters in HOSTCANN_JOB",
               HC_SHORTEST_SECRET);

    hc_address listener = hc_socket_peer_address(fd);
    hc_hello hello = {.card = *card, .challenge = hc_digest_random()};
    transcript t = transcript_of(&listener, &words.challenge, &hello);
    hello.proof = prove(credentials, t, CALLER);
    HC_TRY(hc_socket_write(fd, &hello, sizeof hello, deadline));

    hc_digest proof;
    hc_status status = hc_socket_read(fd, &proof, sizeof proof, deadline);
    HC_REQUIRE(status != HCCL_E_TCP_TRANSFER, HCCL_E_TCP_CONNECT,
               "it refused our secret, so it belongs to another job");
    HC_TRY(status);
    HC_REQUIRE(is_proved(credentials, t, LISTENER, &proof), HCCL_E_TCP_CONNECT,
               "what listens there does not know our secret");
    return HC_OK;
}
