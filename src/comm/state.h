/* A communicator's state. comm.h says which files work on it. */
#pragma once

#include "base/alloc.h"
#include "comm/claim.h"
#include "comm/handshake.h"
#include "comm/move.h"
#include "comm/turn.h"
#include "runtime/stream.h"

/* One run of one request. It is an hc_object, through its semaphore. */
typedef struct hc_operation {
    hc_semaphore ended;
    const hc_comm_request *request;
    hc_turn *turn;   /* of a collective, and otherwise NULL */
    uint64_t number; /* of a collective that has begun, from 1 */

    /* Its place in the schedule, and the moves of that step. */
    uint32_t phase;
    uint64_t step;
    HC_VECTOR(hc_move) moves;
    size_t unfinished;

    bool is_parked;        /* its stream has left it to the engine's thread */
    int64_t agreed_at;     /* when it last heard a peer agree */
    int64_t stalled_since; /* 0 while it is getting somewhere */
    TAILQ_ENTRY(hc_operation) link;
} hc_operation;

typedef enum hc_control_kind {
    HC_CONTROL_WAKEUP,  /* one of your rings has changed */
    HC_CONTROL_FAILURE, /* with a result, a text, and the first collective that it ends */
    HC_CONTROL_QUERY,   /* how many collectives have you begun? */
    HC_CONTROL_ANSWER,  /* with that number */
    HC_CONTROL_GOODBYE, /* with the number of collectives finished */
    HC_CONTROL_SUBGROUP /* with its id, and the address of its rendezvous */
} hc_control_kind;

typedef struct hc_control_message {
    uint32_t kind;
    hc_status result;
    uint64_t number;
    hc_address address;
    char text[468];
} hc_control_message;

typedef enum hc_peer_state { HC_PEER_CONNECTED, HC_PEER_LEFT, HC_PEER_LOST } hc_peer_state;

typedef struct hc_peer {
    hc_peer_info info;
    uint32_t host, place; /* its host's number, and its own there */

    int socket; /* for control messages, or -1 */
    hc_control_message inbox;
    size_t inbox_filled;
    hc_peer_state state;
    const char *ucx_error; /* of the first move with it that failed, or NULL */
    int64_t ucx_failed_at;
    bool has_answered;
    uint64_t count; /* of collectives: begun if it answered, finished if it left */

    uint64_t busy_in[HC_CHANNELS]
                    [2]; /* by direction, the last pass in which a move was unfinished */
} hc_peer;

typedef struct hc_subgroup_notice {
    uint32_t from;
    uint64_t id;
    hc_address address;
} hc_subgroup_notice;

typedef struct hc_comm {
    hc_object object;

    /* Set while joining, and constant afterwards. */
    uint32_t rank, size;
    int device;
    char name[COMM_NAME_MAX_LENGTH];
    hc_digest secret;
    uint64_t group; /* tells it from all others, and is the same on every rank */
    int64_t timeout;
    /* Host h has the ranks by_host[host_starts[h]] up to by_host[host_starts[h + 1]]. */
    uint32_t host_count, *host_starts, *by_host;
    bool is_crowded; /* its host has more ranks than cores */
    size_t slice_size;
    hc_piece scratch; /* for the collective that is under way */
    int wake_fd;      /* an eventfd that the engine's thread sleeps on */

    /* These look after their own locking. */
    atomic_size_t users; /* the handle, queued calls and running operations */
    atomic_bool engine_runs;
    hc_notification
        changed; /* posted for a control message that someone may await, and at the engine's end */
    hc_turn_queue turns;
    hc_claims claims;
    bool is_open; /* with `link`, guarded in comm.c */
    LIST_ENTRY(hc_comm) link;

    pthread_mutex_t lock; /* for the rest */
    hc_peer *peers;       /* by rank, with one for this rank too */
    struct hc_rings *rings;
    struct hc_ucx *ucx; /* NULL with one host, or once it has been closed */
    bool is_closing;
    TAILQ_HEAD(, hc_operation) operations;
    size_t parked;
    hc_operation *collective; /* the one under way, or NULL */
    uint64_t begun, finished; /* counts of collectives */
    uint64_t pass;            /* counts the engine's looks at the operations */
    int64_t query_ends;
    hc_control_message failure; /* its result is 0 until there is one */
    bool has_failed;            /* the failure has taken effect */
    HC_VECTOR(hc_subgroup_notice) subgroups;
} hc_comm;

static inline uint32_t hc_host_size(const hc_comm *comm, uint32_t host) {
    return comm->host_starts[host + 1] - comm->host_starts[host];
}

static inline uint32_t hc_host_rank(const hc_comm *comm, uint32_t host, uint32_t place) {
    return comm->by_host[comm->host_starts[host] + place];
}

/* Whether it is on this rank's host. */
static inline bool hc_is_near(const hc_comm *comm, uint32_t rank) {
    return comm->peers[rank].host == comm->peers[comm->rank].host;
}
