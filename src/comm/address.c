#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "comm/socket.h"

static hc_address copy_of(const struct sockaddr *source) {
    hc_address address = {.v6 = {0}};
    memcpy(&address, source, source->sa_family == AF_INET ? sizeof address.v4 : sizeof address.v6);
    return address;
}

hc_address hc_address_loopback(void) {
    struct sockaddr_in loopback = {.sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return copy_of((struct sockaddr *)&loopback);
}

bool hc_address_is_loopback(const hc_address *a) {
    return a->any.sa_family == AF_INET ? ntohl(a->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                       : IN6_IS_ADDR_LOOPBACK(&a->v6.sin6_addr);
}

hc_address_text hc_address_format(const hc_address *a) {
    hc_address_text out = {"?"};
    inet_ntop(a->any.sa_family,
              a->any.sa_family == AF_INET ? (const void *)&a->v4.sin_addr : &a->v6.sin6_addr,
              out.text, sizeof out.text);
    return out;
}

hc_status hc_address_resolve(const char *name, hc_address *address) {
    struct addrinfo *found;
    int error = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    HC_REQUIRE(!error, HC_INVALID, "\"%.100s\" is not an address: %s", name, gai_strerror(error));
    *address = copy_of(found->ai_addr);
    freeaddrinfo(found);
    return HC_OK;
}

static bool is_usable(const struct ifaddrs *entry, int family) {
    return entry->ifa_addr && entry->ifa_addr->sa_family == family && entry->ifa_flags & IFF_UP;
}

enum { NO_PLACE = -1 };

/* The place of the first pattern that matches. */
static int match(const char *patterns, const char *name, bool exact) {
    for (int place = 0; *patterns; place++) {
        size_t length = strcspn(patterns, ",");
        if (length && strncmp(patterns, name, length) == 0 && !(exact && name[length]))
            return place;
        patterns += length;
        patterns += strspn(patterns, ", ");
    }
    return NO_PLACE;
}

/* Of those that are not excluded, loopback comes last. */
static int place_unless_excluded(const struct ifaddrs *entry, bool is_excluded) {
    if (is_excluded) return NO_PLACE;
    return entry->ifa_flags & IFF_LOOPBACK ? 1 : 0;
}

static hc_status choose_interface(const char *setting, int family, hc_address *address) {
    const char *patterns = setting;
    bool excludes = *patterns == '^';
    if (excludes) patterns++;
    bool exact = *patterns == '=';
    if (exact) patterns++;

    struct ifaddrs *all;
    HC_REQUIRE(getifaddrs(&all) == 0, HC_SYSTEM_CALL_FAILED, "cannot list interfaces: %s",
               strerror(errno));
    int best = NO_PLACE;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        int place = match(patterns, entry->ifa_name, exact);
        if (excludes) place = place_unless_excluded(entry, place != NO_PLACE);
        bool is_better = place != NO_PLACE && (best == NO_PLACE || place < best);
        if (!is_usable(entry, family) || !is_better) continue;

        hc_address candidate = copy_of(entry->ifa_addr);
        if (family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&candidate.v6.sin6_addr)) continue;
        *address = candidate;
        best = place;
    }
    freeifaddrs(all);
    HC_REQUIRE(best != NO_PLACE, HC_INVALID,
               "HCCL_SOCKET_IFNAME is \"%s\", and no such interface has an IPv%d address", setting,
               family == AF_INET ? 4 : 6);
    return HC_OK;
}

hc_status hc_address_choose(const hc_comm_settings *settings, hc_address *address) {
    if (settings->address && hc_address_resolve(settings->address, address) != HC_OK)
        return hc_fail_within(HC_INVALID, "HCCL_IF_IP");
    if (settings->address || !settings->interfaces) return HC_OK;
    return choose_interface(settings->interfaces, settings->ipv6 ? AF_INET6 : AF_INET, address);
}

bool hc_address_interface(const hc_address *address, char name[IF_NAMESIZE]) {
    struct ifaddrs *all;
    bool found = false;
    if (getifaddrs(&all) != 0) return false;
    for (const struct ifaddrs *entry = all; entry && !found; entry = entry->ifa_next) {
        if (!is_usable(entry, address->any.sa_family)) continue;
        hc_address candidate = copy_of(entry->ifa_addr);
        found = strcmp(HC_HOST(&candidate), HC_HOST(address)) == 0;
        if (found) snprintf(name, IF_NAMESIZE, "%s", entry->ifa_name);
    }
    freeifaddrs(all);
    return found;
}
