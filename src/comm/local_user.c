/* TCP has no SO_PEERCRED, but the kernel's table of sockets has each one's user: see proc(5). */
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "comm/socket.h"

/* A read can miss a row while others come and go. */
enum { ATTEMPTS = 3 };

/* Only an established socket counts, since a closed one is shown as root's. */
static bool find_user(const hc_address *local, const hc_address *remote, uid_t *user) {
    char wanted[64], row[256], uid[16] = "";
    int length = snprintf(wanted, sizeof wanted, ": %08X:%04X %08X:%04X %02X ",
                          local->v4.sin_addr.s_addr, hc_address_port(local),
                          remote->v4.sin_addr.s_addr, hc_address_port(remote), TCP_ESTABLISHED);
    FILE *table = fopen("/proc/thread-self/net/tcp", "re");
    if (!table) return false;

    while (!*uid && fgets(row, sizeof row, table)) {
        const char *found = strstr(row, wanted);
        if (found) sscanf(found + length, "%*s %*s %*s %15s", uid); /* after queues and timers */
    }
    fclose(table);
    *user = (uid_t)strtoul(uid, NULL, 10);
    return *uid != 0;
}

bool hc_socket_peer_is_our_user(int fd) {
    hc_address ours = hc_socket_local_address(fd), theirs = hc_socket_peer_address(fd);
    uid_t user;
    for (int attempt = 0; attempt < ATTEMPTS && theirs.any.sa_family == AF_INET; attempt++)
        if (find_user(&theirs, &ours, &user)) return user == geteuid();
    return false;
}
