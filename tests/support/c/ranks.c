#include "ranks.h"

#define EACH_RANK for (uint32_t r = 0; r < ranks->size && enter(t, ranks, r); r++)

static bool enter(test_scope *t, const team *ranks, uint32_t rank) {
    STEP(t, aclrtSetCurrentContext(ranks->contexts[rank]));
    return is_going(t);
}

static aclError destroy_comm(void *comm) {
    return (aclError)HcclCommDestroy(comm);
}

team seat_ranks(test_scope *t, uint32_t size) {
    team ranks = {size};
    for (uint32_t r = 0; r < size; r++) {
        ranks.contexts[r] = scope_context(t, (int)r);
        ranks.streams[r] = scope_stream(t);
        ranks.data[r] = scope_memory(t, size * sizeof(int32_t));
    }
    return ranks;
}

void join_all(test_scope *t, team *ranks) {
    STEP(t, HcclCommInitAll(ranks->size, (int32_t[MOST_RANKS]){0, 1, 2}, ranks->comms));
    for (uint32_t r = 0; r < ranks->size; r++) TAKE(t, ranks->comms[r], destroy_comm);
}

typedef struct partner {
    team *ranks;
    pthread_barrier_t barrier;
    HcclRootInfo root;
    bool is_invited;
    test_scope scope;
} partner;

static void *join_as_partner(void *argument) {
    partner *p = argument;
    enter(&p->scope, p->ranks, 1);
    pthread_barrier_wait(&p->barrier);
    pthread_barrier_wait(&p->barrier);
    if (p->is_invited) STEP(&p->scope, HcclCommInitRootInfo(2, &p->root, 1, &p->ranks->comms[1]));
    return NULL;
}

/* A rank that fails takes the other with it, and the cause is what the scope keeps. */
static void adopt_failure(test_scope *t, const test_scope *other) {
    bool blames_peer = t->status == HCCL_E_REMOTE || t->status == HCCL_E_TCP_TRANSFER;
    if (is_going(other) || !(is_going(t) || blames_peer)) return;
    t->status = other->status;
    memcpy(t->message, other->message, sizeof t->message);
}

void join_by_root_info(test_scope *t, team *ranks) {
    if (!enter(t, ranks, 0)) return;
    partner p = {ranks};
    pthread_t thread;
    pthread_barrier_init(&p.barrier, NULL, 2);
    if (pthread_create(&thread, NULL, join_as_partner, &p) != 0) abort();
    pthread_barrier_wait(&p.barrier);
    adopt_failure(t, &p.scope);
    STEP(t, HcclGetRootInfo(&p.root));
    p.is_invited = is_going(t);
    pthread_barrier_wait(&p.barrier);
    STEP(t, HcclCommInitRootInfo(2, &p.root, 0, &ranks->comms[0]));
    pthread_join(thread, NULL);
    pthread_barrier_destroy(&p.barrier);
    adopt_failure(t, &p.scope);
    for (int r = 0; r < 2; r++)
        if (ranks->comms[r]) own(t, destroy_comm, ranks->comms[r]);
}

void join_by_table(test_scope *t, team *ranks) {
    HcclComm *comm = ranks->comms;
    MAKE(t, HcclCommInitClusterInfo(stored("one_rank.json").text, 0, comm), destroy_comm, *comm);
}

static void queue_collectives(test_scope *t, const team *ranks, uint32_t r) {
    const HcclDataType type = HCCL_DATA_TYPE_INT32;
    int32_t *data = ranks->data[r];
    STEP(t, HcclAllReduce(data, data, ranks->size, type, HCCL_REDUCE_SUM, ranks->comms[r],
                          ranks->streams[r]));
    STEP(t, HcclAlltoAll(data, 1, type, data, 1, type, ranks->comms[r], ranks->streams[r]));
}

/* Rank r starts with 10 * r + i at place i, and ends with the sum of place r everywhere. */
void run_collectives(test_scope *t, const team *ranks, bool captures) {
    uint32_t size = ranks->size;
    EACH_RANK {
        for (uint32_t i = 0; i < size; i++) ranks->data[r][i] = (int32_t)(10 * r + i);
        if (captures) begin_capture(t, ranks->streams[r]);
        queue_collectives(t, ranks, r);
        aclmdlRI graph = captures ? end_capture(t, ranks->streams[r]) : NULL;
        if (captures) STEP(t, aclmdlRIExecuteAsync(graph, ranks->streams[r]));
    }
    EACH_RANK {
        STEP(t, aclrtSynchronizeStream(ranks->streams[r]));
        for (uint32_t i = 0; i < size; i++)
            EXPECT(t, ranks->data[r][i] == (int32_t)(5 * size * (size - 1) + size * r));
    }
}
