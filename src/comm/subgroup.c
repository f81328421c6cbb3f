/* A sub-communicator is a new one, whose first member sends the others its rendezvous's address. */
#include <string.h>

#include "base/wait.h"
#include "comm/control.h"
#include "comm/join.h"

static hc_status check_members(const hc_comm *parent, const uint32_t *members, uint32_t size,
                               uint32_t rank) {
    HC_REQUIRE(size >= 1 && size <= parent->size && rank < size, HC_INVALID,
               "rankNum is %u and subCommRankId is %u, and the parent has %u ranks", size, rank,
               parent->size);

    for (uint32_t i = 0; i < size; i++) {
        HC_REQUIRE(members[i] < parent->size, HC_INVALID,
                   "rankIds has %u, and the parent has %u ranks", members[i], parent->size);
        for (uint32_t j = 0; j < i; j++)
            HC_REQUIRE(members[j] != members[i], HC_INVALID, "rankIds has %u twice", members[i]);
    }

    HC_REQUIRE(members[rank] == parent->rank, HC_INVALID,
               "rankIds[subCommRankId] is %u, and this is rank %u of the parent", members[rank],
               parent->rank);
    return HC_OK;
}

static hc_status look_for_notice(hc_comm *parent, uint32_t from, uint64_t id, hc_address *address) {
    hc_subgroup_notice *notices = parent->subgroups.items;
    for (size_t i = 0; i < parent->subgroups.count; i++) {
        if (notices[i].from != from || notices[i].id != id) continue;
        *address = notices[i].address;
        parent->subgroups.count--;
        memmove(&notices[i], &notices[i + 1], (parent->subgroups.count - i) * sizeof *notices);
        return HC_OK;
    }
    HC_REQUIRE(parent->peers[from].socket >= 0, HC_PEER_FAILED, "rank %u of the parent has ended",
               from);
    return HC_TRY_AGAIN;
}

typedef struct notice_wait {
    hc_comm *parent;
    uint32_t from;
    uint64_t id;
    hc_address *address;
    hc_status status;
} notice_wait;

static bool has_answer(void *context) {
    notice_wait *w = context;
    w->status = HC_LOCKED(&w->parent->lock, look_for_notice(w->parent, w->from, w->id, w->address));
    return w->status != HC_TRY_AGAIN;
}

static hc_status await_notice(hc_comm *parent, uint32_t from, uint64_t id, int64_t deadline,
                              hc_address *address) {
    notice_wait w = {.parent = parent, .from = from, .id = id, .address = address};
    hc_host_wait wait = {.is_over = has_answer,
                         .context = &w,
                         .notification = &parent->changed,
                         .deadline = deadline};
    hc_status status = hc_host_wait_run(&wait);
    HC_REQUIRE(status != HC_WAIT_TIMEOUT, HC_PEER_TIMEOUT,
               "rank %u of the parent did not start sub-communicator %llu within "
               "HCCL_CONNECT_TIMEOUT",
               from, (unsigned long long)id);
    return status == HC_OK ? w.status : status;
}

hc_status hc_comm_join_subgroup(hc_comm *parent, const uint32_t *members, uint32_t size,
                                uint64_t id, uint32_t rank, hc_comm_options options,
                                hc_comm **comm) {
    hc_comm_settings settings;
    HC_TRY(hc_comm_settings_read(&settings));
    HC_TRY(check_members(parent, members, size, rank));
    int64_t timeout = settings.connect_seconds * HC_SECOND;
    hc_invitation invitation = {.address = parent->peers[parent->rank].info.address,
                                .ports = 1,
                                .credentials.secret =
                                    hc_digest_of(&parent->secret, members, size * sizeof *members)};

    if (rank == 0) {
        hc_address_set_port(&invitation.address, 0);
        HC_TRY(hc_rendezvous_start(&invitation, timeout));
        pthread_mutex_lock(&parent->lock);
        for (uint32_t i = 1; i < size; i++)
            hc_control_send(parent, members[i],
                            &(hc_control_message){.kind = HC_CONTROL_SUBGROUP,
                                                  .number = id,
                                                  .address = invitation.address});
        pthread_mutex_unlock(&parent->lock);
    } else {
        HC_TRY(await_notice(parent, members[0], id, hc_now() + timeout, &invitation.address));
    }
    hc_status status = hc_comm_join(&invitation, rank, size, options, comm);
    return status == HC_CANNOT_CONNECT
               ? hc_fail_within(status, "do all the members have the same rankIds?")
               : status;
}
