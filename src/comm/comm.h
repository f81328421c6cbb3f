/* A communicator: one rank's end of a group. Every pair of ranks has a TCP connection for news,
 * and ordered channels for data: shared memory on one host, and UCX between hosts.
 *
 * An operation is rounds of moves (schedule.c). Its stream's worker drives it while it is getting
 * somewhere, then parks the stream and leaves it to the communicator's own thread (engine.c). */
#pragma once

#include "base/alloc.h"
#include "comm/hub.h"
#include "comm/request.h"
#include "runtime/fence.h"

/* Sends and receives have lanes of their own, so that they can overtake collectives. */
typedef enum hc_lane_kind {
    HC_COLLECTIVE_LANE,
    HC_DATA_LANE,
    HC_READY_LANE,
    HC_LANES
} hc_lane_kind;

/* A larger send may not finish until its receive has begun. */
enum { HC_SMALL_MOVE = 64 << 10 };

/* One transfer with one peer. Those on one channel happen in order. */
typedef struct hc_move {
    uint32_t peer;
    hc_lane_kind lane;
    hc_direction direction;
    char *data; /* NULL to send `mine`, or to receive `theirs` and compare the two */
    size_t size;
    const char *operand; /* if set, data = operand combined with what arrives */
    bool arrival_first;  /* in that combination */
    char *staging;       /* for what arrives whole, until it is combined */
    size_t after;        /* 1 + the move that this one must stay behind, or 0 */
    hc_comm_signature mine, theirs;
    /* Progress. */
    size_t done;
    bool posted;
    void *request;
} hc_move;

static inline char *hc_move_buffer(hc_move *move) {
    return move->data ? move->data : (char *)(move->direction ? &move->mine : &move->theirs);
}

/* One run of one request. The fence is signalled when it is over. */
typedef struct hc_operation {
    hc_fence fence;
    const hc_comm_request *request;
    struct hc_turn *turn; /* NULL if it need not wait for one */
    uint64_t number;      /* of a collective that has begun, from 1 */
    uint32_t stage;
    uint64_t step;
    HC_VECTOR(hc_move) moves;
    size_t unfinished;
    bool is_parked;
    int64_t agreed_at;     /* when it last heard a peer agree */
    int64_t stalled_since; /* 0 while it is getting somewhere */
    TAILQ_ENTRY(hc_operation) link;
} hc_operation;

/* Collectives begin in the order of their calls, whichever streams they are on. */
typedef struct hc_turn {
    bool is_listed;
    TAILQ_ENTRY(hc_turn) link;
} hc_turn;

typedef enum hc_news_kind {
    HC_NEWS_DOORBELL,
    HC_NEWS_FAILURE,
    HC_NEWS_ROLL_CALL,
    HC_NEWS_PRESENT,
    HC_NEWS_GOODBYE,
    HC_NEWS_SUBGROUP
} hc_news_kind;

typedef struct hc_news {
    uint32_t kind;
    uint32_t result; /* of a failure */
    uint64_t number; /* of a collective, or a subgroup's id */
    hc_address address;
    char text[468];
} hc_news;

typedef enum hc_presence { HC_HERE, HC_LEFT, HC_LOST } hc_presence;

typedef struct hc_peer {
    hc_card card;
    uint32_t host, place; /* its host's number, and its own there */
    int socket;
    hc_news inbox;
    size_t inbox_filled;
    hc_presence presence;
    bool has_answered;
    uint64_t count;                /* of collectives: begun if it answered, finished if it left */
    uint64_t busy_in[HC_LANES][2]; /* the last pass in which a move still held the channel */
    char *segment;                 /* its shared memory, if it is on this host */
    void *ucx_address, *ucx_endpoint;
    uint64_t ucx_tags[2]; /* by direction */
} hc_peer;

typedef struct hc_subgroup_notice {
    uint32_t from;
    uint64_t id;
    hc_address address;
} hc_subgroup_notice;

typedef struct hc_comm {
    hc_object object;
    uint32_t rank, size;
    int device;
    char name[COMM_NAME_MAX_LENGTH];
    hc_digest secret;
    uint64_t group; /* tells it from all others, and is the same on every rank */
    int64_t timeout;
    hc_peer *peers;
    /* Host h has the ranks by_host[host_starts[h]] up to by_host[host_starts[h + 1]]. */
    uint32_t host_count, *host_starts, *by_host;
    size_t ring_size, segment_size, slice_size;
    hc_piece scratch; /* for the collective that is under way */
    struct hc_ucx *ucx;
    bool is_crowded;     /* its host has more ranks than cores */
    atomic_size_t users; /* the handle, queued calls and running operations */
    LIST_ENTRY(hc_comm) link;

    hc_spinlock turns_lock; /* apart, so that a call never waits for a transfer */
    TAILQ_HEAD(, hc_turn) turns;

    pthread_mutex_t lock; /* for the rest, and for the peers */
    bool is_open, is_closing;
    int wake_fd;
    atomic_bool engine_runs;
    hc_bell bell; /* for news of subgroups, and the engine's end */
    TAILQ_HEAD(, hc_operation) operations;

    hc_operation *collective;
    uint64_t begun, finished, pass;
    size_t parked;
    int64_t roll_call_ends;
    hc_news failure; /* its result is 0 until there is one */
    bool has_failed; /* the failure has taken effect */
    hc_news release_failure;
    HC_VECTOR(hc_subgroup_notice) subgroups;
} hc_comm;

typedef struct hc_comm_options {
    int device;
    uint32_t buffer_megabytes; /* 0 for HCCL_BUFFSIZE */
    const char *name;          /* or NULL */
} hc_comm_options;

/* ---- Making and ending one: join.c, join_all.c, subgroup.c and comm.c ---- */

hc_status hc_comm_invite(hc_invitation *invitation);
hc_status hc_comm_join(const hc_invitation *invitation, uint32_t rank, uint32_t size,
                       hc_comm_options options, hc_comm **comm);
hc_status hc_comm_join_table(const char *path, uint32_t rank, hc_comm_options options,
                             hc_comm **comm);
hc_status hc_comm_join_all(uint32_t size, const int32_t *devices, hc_comm **comms);
hc_status hc_comm_join_subgroup(hc_comm *parent, const uint32_t *members, uint32_t size,
                                uint64_t id, uint32_t rank, hc_comm_options options,
                                hc_comm **comm);

/* With one user, whose leaving also suits one that never opened. */
hc_status hc_comm_create(uint32_t rank, uint32_t size, hc_comm **comm);
hc_status hc_comm_open(hc_comm *comm);
/* False if the last user has gone. */
bool hc_comm_enter(hc_comm *comm);
/* The last user closes the transports. */
void hc_comm_leave(hc_comm *comm);

static inline uint32_t hc_host_size(const hc_comm *comm, uint32_t host) {
    return comm->host_starts[host + 1] - comm->host_starts[host];
}

static inline uint32_t hc_host_rank(const hc_comm *comm, uint32_t host, uint32_t place) {
    return comm->by_host[comm->host_starts[host] + place];
}

static inline bool hc_is_near(const hc_comm *comm, uint32_t rank) {
    return comm->peers[rank].host == comm->peers[comm->rank].host;
}

/* ---- Running: engine.c ---- */

hc_status hc_engine_start(hc_comm *comm);
void hc_engine_stop(hc_comm *comm);
void hc_engine_wake(hc_comm *comm);
/* For a task's run. */
hc_status hc_engine_run(hc_comm *comm, const hc_comm_request *request, hc_turn *turn, hc_run *run);
void hc_engine_list_turn(hc_comm *comm, hc_turn *turn);
void hc_engine_drop_turn(hc_comm *comm, hc_turn *turn);
/* With the lock held: quiets the transports, and ends every operation with the failure. */
void hc_engine_fail_all(hc_comm *comm);

/* ---- Algorithms: schedule.c ---- */

size_t hc_schedule_scratch_size(const hc_comm *comm);
/* Whether a reduction or broadcast of this size is best spread over all the ranks. */
bool hc_schedule_splits(const hc_comm *comm, size_t size);
/* Replaces the moves with the next round's. There are none when the operation is over. */
hc_status hc_schedule_next(hc_comm *comm, hc_operation *operation);

/* ---- News and faults: news.c ---- */

/* Its state, with the message set if there is an error. */
HcclResult hc_comm_health(hc_comm *comm);

/* The rest need the lock. */
void hc_news_send(hc_comm *comm, uint32_t rank, const hc_news *news);
void hc_news_broadcast(hc_comm *comm, const hc_news *news);
void hc_news_receive(hc_comm *comm, uint32_t rank);
/* Fails the communicator on every rank. */
void hc_comm_fail(hc_comm *comm, HcclResult result, const char *format, ...) HC_PRINTF(3, 4);
/* Decides whether an operation that is not moving ever will. */
void hc_comm_examine_stall(hc_comm *comm, const hc_operation *operation, int64_t now);
