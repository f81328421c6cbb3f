#include "comm/socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/wait.h"

enum { TRACKED = 1 << 16, FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC };

static atomic_bool is_ours[TRACKED];

static void close_in_child(void) {
    for (int fd = 0; fd < TRACKED; fd++)
        if (is_ours[fd] && atomic_exchange(&is_ours[fd], false)) close(fd);
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, close_in_child);
}

static int adopt(int fd) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (fd < 0) return fd;
    pthread_once(&once, watch_forks);
    if (fd < TRACKED) is_ours[fd] = true;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* On both kinds, or a connection's leftover would keep a listener from its port. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return fd;
}

void hc_socket_close(int *fd) {
    if (*fd < 0) return;
    if (*fd < TRACKED) is_ours[*fd] = false;
    close(*fd);
    *fd = -1;
}

static hc_status give_up(int *fd, const char *action, const hc_address *address, int error) {
    hc_socket_close(fd);
    return hc_fail(HC_CANNOT_CONNECT, "cannot %s %s port %d: %s", action, HC_HOST(address),
                   hc_address_port(address), strerror(error));
}

hc_address hc_socket_local_address(int fd) {
    hc_address address = {.v6 = {0}};
    getsockname(fd, &address.any, &(socklen_t){sizeof address});
    return address;
}

hc_address hc_socket_peer_address(int fd) {
    hc_address address = {.v6 = {0}};
    getpeername(fd, &address.any, &(socklen_t){sizeof address});
    return address;
}

hc_status hc_socket_listen(hc_address *address, int *fd) {
    *fd = adopt(socket(address->any.sa_family, SOCK_STREAM | FLAGS, 0));
    if (*fd < 0 || bind(*fd, &address->any, sizeof *address) != 0 || listen(*fd, SOMAXCONN) != 0)
        return give_up(fd, "listen on", address, errno);
    *address = hc_socket_local_address(*fd);
    return HC_OK;
}

int hc_socket_accept(int listener) {
    return adopt(accept4(listener, NULL, NULL, FLAGS));
}

static hc_status await_ready(int fd, short event, int64_t deadline) {
    hc_status status = hc_host_wait_poll(&(struct pollfd){.fd = fd, .events = event}, 1, deadline);
    HC_REQUIRE(status != HC_WAIT_TIMEOUT, HC_PEER_TIMEOUT, "it does not answer");
    return status;
}

hc_status hc_socket_connect(const hc_address *address, int64_t deadline, int *fd) {
    *fd = -1;
    /* The address comes from a root info or a peer info, whose bytes could name a local socket. */
    HC_REQUIRE(address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6, HC_INVALID,
               "the address is damaged: it is not IPv4 or IPv6");

    *fd = adopt(socket(address->any.sa_family, SOCK_STREAM | FLAGS, 0));
    int error = *fd >= 0 && connect(*fd, &address->any, sizeof *address) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
        hc_status status = await_ready(*fd, POLLOUT, deadline);
        if (status == HC_INTERRUPTED) {
            hc_socket_close(fd);
            return status;
        }
        error = ETIMEDOUT;
        if (status == HC_OK)
            getsockopt(*fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    return error ? give_up(fd, "connect to", address, error) : HC_OK;
}

hc_status hc_socket_write(int fd, const void *data, size_t size, int64_t deadline) {
    for (size_t done = 0; done < size;) {
        ssize_t count = send(fd, (const char *)data + done, size - done, MSG_NOSIGNAL);
        HC_REQUIRE(count >= 0 || errno == EAGAIN, HC_CONNECTION_CLOSED,
                   "the connection was closed");
        if (count < 0)
            HC_TRY(await_ready(fd, POLLOUT, deadline));
        else
            done += (size_t)count;
    }
    return HC_OK;
}

bool hc_socket_collect(int fd, void *data, size_t size, size_t *filled) {
    ssize_t count = recv(fd, (char *)data + *filled, size - *filled, 0);
    *filled += (size_t)HC_MAX(count, 0);
    return count > 0 || (count < 0 && errno == EAGAIN);
}

hc_status hc_socket_read(int fd, void *data, size_t size, int64_t deadline) {
    for (size_t filled = 0; filled < size;) {
        HC_TRY(await_ready(fd, POLLIN, deadline));
        HC_REQUIRE(hc_socket_collect(fd, data, size, &filled), HC_CONNECTION_CLOSED,
                   "the connection was closed");
    }
    return HC_OK;
}
