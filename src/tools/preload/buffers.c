/* Calls that take a buffer. The kernel would refuse a guarded one, and the memory functions would
 * fault on it piece by piece. So they get its unguarded address, and the access is told whole. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tools/preload/interpose.h"

static void *unguarded(const void *address) {
    void *result = (void *)address;
    HOOKED(result = hooks->unguarded(address));
    return result;
}

static void touched(const void *address, ssize_t size, bool writes) {
    if (size > 0) HOOKED(hooks->touched(address, (size_t)size, writes));
}

static void *reach(const void *address, size_t size, bool writes) {
    const hc_preload_hooks *h = hooks;
    if (!h || (uintptr_t)address >= h->guarded_to || (uintptr_t)address < h->guarded_from)
        return (void *)address;
    touched(address, (ssize_t)size, writes);
    return unguarded(address);
}

#define MOVING(name)                                                                               \
    EXPORTED void *name(void *to, const void *from, size_t size) {                                 \
        FIND_REAL(name);                                                                           \
        real(reach(to, size, true), reach(from, size, false), size);                               \
        return to;                                                                                 \
    }

MOVING(memcpy)
MOVING(memmove)

EXPORTED void *memset(void *to, int value, size_t size) {
    FIND_REAL(memset);
    real(reach(to, size, true), value, size);
    return to;
}

EXPORTED int memcmp(const void *left, const void *right, size_t size) {
    FIND_REAL(memcmp);
    return real(reach(left, size, false), reach(right, size, false), size);
}

/* `fills` says whether the buffer is written, and `unit` is what the result counts. */
#define TRANSFER_AT(descriptor, type, name, fills, unit, parameters, ...)                          \
    type name parameters;                                                                          \
    EXPORTED type name parameters {                                                                \
        FIND_REAL(name);                                                                           \
        const void *given = data;                                                                  \
        data = unguarded(given);                                                                   \
        if (!fills && descriptor >= 0) note_sending();                                             \
        type result = real(__VA_ARGS__);                                                           \
        if (fills && descriptor >= 0) note_received(descriptor);                                   \
        if (data != given) touched(given, (ssize_t)(result * unit), fills);                        \
        return result;                                                                             \
    }
#define TRANSFER(...) TRANSFER_AT(-1, __VA_ARGS__)
/* One that may be through a pipe or a socket. */
#define MESSAGE(...) TRANSFER_AT(fd, __VA_ARGS__)

#undef fread_unlocked
#undef fwrite_unlocked
// NOLINTBEGIN(readability-redundant-declaration): the fortified ones are not otherwise declared
// clang-format off
MESSAGE(ssize_t, read, true, 1, (int fd, void *data, size_t n), fd, data, n)
TRANSFER(ssize_t, pread, true, 1, (int fd, void *data, size_t n, off_t at), fd, data, n, at)
TRANSFER(ssize_t, pread64, true, 1, (int fd, void *data, size_t n, off64_t at), fd, data, n, at)
MESSAGE(ssize_t, recv, true, 1, (int fd, void *data, size_t n, int flags), fd, data, n, flags)
MESSAGE(ssize_t, recvfrom, true, 1,
         (int fd, void *data, size_t n, int flags, __SOCKADDR_ARG peer, socklen_t *length),
         fd, data, n, flags, peer, length)
TRANSFER(size_t, fread, true, each, (void *data, size_t each, size_t n, FILE *f), data, each, n, f)
TRANSFER(size_t, fread_unlocked, true, each,
         (void *data, size_t each, size_t n, FILE *f), data, each, n, f)
MESSAGE(ssize_t, __read_chk, true, 1, (int fd, void *data, size_t n, size_t room), fd, data, n, room)
TRANSFER(ssize_t, __pread_chk, true, 1,
         (int fd, void *data, size_t n, off_t at, size_t room), fd, data, n, at, room)
TRANSFER(ssize_t, __pread64_chk, true, 1,
         (int fd, void *data, size_t n, off64_t at, size_t room), fd, data, n, at, room)
MESSAGE(ssize_t, __recv_chk, true, 1,
        (int fd, void *data, size_t n, size_t room, int flags), fd, data, n, room, flags)
TRANSFER(ssize_t, getrandom, true, 1, (void *data, size_t n, unsigned flags), data, n, flags)
TRANSFER(size_t, __fread_chk, true, each,
         (void *data, size_t room, size_t each, size_t n, FILE *f), data, room, each, n, f)

MESSAGE(ssize_t, write, false, 1, (int fd, const void *data, size_t n), fd, data, n)
TRANSFER(ssize_t, pwrite, false, 1, (int fd, const void *data, size_t n, off_t at), fd, data, n, at)
TRANSFER(ssize_t, pwrite64, false, 1,
         (int fd, const void *data, size_t n, off64_t at), fd, data, n, at)
MESSAGE(ssize_t, send, false, 1, (int fd, const void *data, size_t n, int flags), fd, data, n, flags)
MESSAGE(ssize_t, sendto, false, 1,
         (int fd, const void *data, size_t n, int flags, __CONST_SOCKADDR_ARG peer, socklen_t length),
         fd, data, n, flags, peer, length)
TRANSFER(size_t, fwrite, false, each,
         (const void *data, size_t each, size_t n, FILE *f), data, each, n, f)
TRANSFER(size_t, fwrite_unlocked, false, each,
         (const void *data, size_t each, size_t n, FILE *f), data, each, n, f)
// clang-format on
// NOLINTEND(readability-redundant-declaration)

static struct iovec *unguard_all(const struct iovec *given, size_t count, struct iovec *copy) {
    if (!hooks || count > IOV_MAX) return (struct iovec *)given;
    for (size_t i = 0; i < count; i++)
        copy[i] = (struct iovec){unguarded(given[i].iov_base), given[i].iov_len};
    return copy;
}

static ssize_t touched_all(const struct iovec *pieces, size_t count, ssize_t result, bool fills) {
    size_t left = result > 0 ? (size_t)result : 0;
    for (size_t i = 0; i < count && left > 0; i++) {
        size_t size = left < pieces[i].iov_len ? left : pieces[i].iov_len;
        touched(pieces[i].iov_base, (ssize_t)size, fills);
        left -= size;
    }
    return result;
}

#define SCATTERED(name, fills, parameters, ...)                                                    \
    EXPORTED ssize_t name parameters {                                                             \
        FIND_REAL(name);                                                                           \
        struct iovec copy[IOV_MAX];                                                                \
        const struct iovec *given = pieces;                                                        \
        pieces = unguard_all(given, (size_t)n, copy);                                              \
        return touched_all(given, (size_t)n, real(fd, pieces, __VA_ARGS__), fills);                \
    }

SCATTERED(readv, true, (int fd, const struct iovec *pieces, int n), n)
SCATTERED(preadv, true, (int fd, const struct iovec *pieces, int n, off_t at), n, at)
SCATTERED(writev, false, (int fd, const struct iovec *pieces, int n), n)
SCATTERED(pwritev, false, (int fd, const struct iovec *pieces, int n, off_t at), n, at)
SCATTERED(preadv64, true, (int fd, const struct iovec *pieces, int n, off64_t at), n, at)
SCATTERED(pwritev64, false, (int fd, const struct iovec *pieces, int n, off64_t at), n, at)
SCATTERED(preadv64v2, true, (int fd, const struct iovec *pieces, int n, off64_t at, int flags), n,
          at, flags)
SCATTERED(pwritev64v2, false, (int fd, const struct iovec *pieces, int n, off64_t at, int flags), n,
          at, flags)

EXPORTED ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    FIND_REAL(sendmsg);
    struct iovec copy[IOV_MAX];
    struct msghdr own = *message;
    own.msg_iov = unguard_all(message->msg_iov, message->msg_iovlen, copy);
    return touched_all(message->msg_iov, message->msg_iovlen, real(fd, &own, flags), false);
}

EXPORTED ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
    FIND_REAL(recvmsg);
    struct iovec copy[IOV_MAX], *given = message->msg_iov;
    message->msg_iov = unguard_all(given, message->msg_iovlen, copy);
    ssize_t result = real(fd, message, flags);
    message->msg_iov = given;
    return touched_all(given, message->msg_iovlen, result, true);
}
