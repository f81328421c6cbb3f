#include "comm/handshake.h"

#include <errno.h>
#include <string.h>

#include "base/wait.h"

/* The digit is the version of all that ranks say to each other. */
#define PROTOCOL "hccl/hc4"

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
    hc_peer_info info;
} transcript;

static transcript transcript_of(const hc_address *listener, const hc_digest *challenge,
                                const hc_hello *hello) {
    return (transcript){.port = (uint32_t)hc_address_port(listener),
                        .listeners_challenge = *challenge,
                        .callers_challenge = hello->challenge,
                        .info = hello->info};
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

static void drop_caller(hc_listener *listener, size_t index) {
    hc_socket_close(&listener->callers[index].fd);
    listener->count--;
    memmove(&listener->callers[index], &listener->callers[index + 1],
            (listener->count - index) * sizeof *listener->callers);
}

static hc_status greet(hc_listener *listener) {
    int fd = hc_socket_accept(listener->fd);
    bool exhausted = fd < 0 && (errno == EMFILE || errno == ENFILE);
    HC_REQUIRE(!exhausted || listener->count, HC_SYSTEM_CALL_FAILED,
               "cannot accept a connection: %s", strerror(errno));
    if (exhausted || listener->count == HC_MOST_CALLERS) drop_caller(listener, 0);
    if (fd < 0) return HC_OK;

    greeting opening = {.protocol = PROTOCOL, .challenge = hc_digest_random()};
    listener->callers[listener->count++] =
        (struct hc_caller){.fd = fd, .challenge = opening.challenge};
    if (hc_socket_write(fd, &opening, sizeof opening, 0) != HC_OK)
        drop_caller(listener, listener->count - 1);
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
static int hear(hc_listener *listener, size_t index, hc_peer_info *info) {
    struct hc_caller *caller = &listener->callers[index];
    bool open =
        hc_socket_collect(caller->fd, &caller->hello, sizeof caller->hello, &caller->filled);
    if (open && caller->filled < sizeof caller->hello) return -1;

    int fd = -1;
    if (open && answer(&listener->credentials, caller)) {
        *info = caller->hello.info;
        fd = caller->fd;
        caller->fd = -1;
    }
    drop_caller(listener, index);
    return fd;
}

hc_status hc_handshake_accept(hc_listener *listener, int64_t deadline, hc_peer_info *info,
                              int *fd) {
    *fd = -1;

    do {
        struct pollfd watched[HC_MOST_CALLERS + 1] = {{.fd = listener->fd, .events = POLLIN}};
        for (size_t i = 0; i < listener->count; i++)
            watched[i + 1] = (struct pollfd){.fd = listener->callers[i].fd, .events = POLLIN};
        hc_status status = hc_host_wait_poll(watched, listener->count + 1, deadline);
        if (status == HC_INTERRUPTED) return status;

        for (size_t index = listener->count; index-- > 0 && *fd < 0;)
            if (watched[index + 1].revents) *fd = hear(listener, index, info);
        if (*fd < 0 && watched[0].revents) HC_TRY(greet(listener));
    } while (*fd < 0 && hc_now() < deadline);
    return HC_OK;
}

void hc_listener_close(hc_listener *listener) {
    hc_socket_close(&listener->fd);
    while (listener->count) drop_caller(listener, listener->count - 1);
}

hc_status hc_handshake_connect(int fd, const hc_credentials *credentials, const hc_peer_info *info,
                               int64_t deadline) {
    greeting opening;
    HC_TRY(hc_socket_read(fd, &opening, sizeof opening, deadline));
    HC_REQUIRE(memcmp(opening.protocol, PROTOCOL, sizeof PROTOCOL) == 0, HC_CANNOT_CONNECT,
               "something else is listening there, or another version of hostcann");
    HC_REQUIRE(is_allowed_user(credentials, fd), HC_CANNOT_CONNECT,
               "what listens there is not known to be this user's. Ranks of different users need a "
               "secret of %d or more characters in HOSTCANN_JOB",
               HC_SHORTEST_SECRET);

    hc_address listener = hc_socket_peer_address(fd);
    hc_hello hello = {.info = *info, .challenge = hc_digest_random()};
    transcript t = transcript_of(&listener, &opening.challenge, &hello);
    hello.proof = prove(credentials, t, CALLER);
    HC_TRY(hc_socket_write(fd, &hello, sizeof hello, deadline));

    hc_digest proof;
    hc_status status = hc_socket_read(fd, &proof, sizeof proof, deadline);
    HC_REQUIRE(status != HC_CONNECTION_CLOSED, HC_CANNOT_CONNECT,
               "it refused our secret, so it belongs to another job");
    HC_TRY(status);
    HC_REQUIRE(is_proved(credentials, t, LISTENER, &proof), HC_CANNOT_CONNECT,
               "what listens there does not know our secret");
    return HC_OK;
}
