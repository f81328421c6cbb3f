/* A request: one call, with its buffers cut into a block for each rank. It never changes. */
#pragma once

#include "hccl/hccl_types.h"
#include "ops/dtype.h"

// clang-format off
#define HC_REQUEST_KINDS(X) \
    X(AllReduce) X(Reduce) X(Broadcast) X(AllGather) X(AllGatherV) X(ReduceScatter) \
    X(ReduceScatterV) X(Scatter) X(AlltoAll) X(AlltoAllV) X(AlltoAllVC) X(Barrier) \
    X(Send) X(Recv) X(BatchSendRecv)
// clang-format on

typedef enum hc_request_kind {
#define X(name) HC_##name,
    HC_REQUEST_KINDS(X)
#undef X
        HC_REQUEST_KIND_COUNT
} hc_request_kind;

enum { HC_NOT_GIVEN = UINT32_MAX };
typedef enum hc_direction { HC_RECEIVES, HC_SENDS, HC_UNDIRECTED } hc_direction;

/* What ranks compare before they move anything. It has no padding. */
typedef struct hc_comm_signature {
    uint32_t kind, type, reduction, root;
    uint64_t count;
    /* If it has a direction, the count is of what goes to or comes from one peer. */
    uint32_t direction, peer;
} hc_comm_signature;

typedef struct hc_comm_signature_text {
    char text[160];
} hc_comm_signature_text;

const char *hc_request_name(uint32_t kind);
hc_comm_signature_text hc_comm_signature_format(const hc_comm_signature *signature);
bool hc_comm_signatures_agree(const hc_comm_signature *a, const hc_comm_signature *b);

/* 0 if there is no such type. */
size_t hc_comm_type_size(uint32_t type);
bool hc_comm_type_reduces(uint32_t type);
const char *hc_comm_type_name(uint32_t type);
/* out = a combined with b. The output may be one of them. */
void hc_comm_fold(const hc_comm_signature *signature, void *out, const void *a, const void *b,
                  size_t size);

typedef struct hc_piece {
    char *data;
    size_t size;
} hc_piece;

typedef struct hc_message_item {
    hc_comm_signature signature;
    hc_piece buffer;
} hc_message_item;

typedef struct hc_comm_request {
    hc_comm_signature signature;
    /* For a collective, by rank. Block i of a reduction is summed at rank i. */
    hc_piece *send, *recv;
    /* If the output would overwrite the input, `send` is in a copy that each run makes first. */
    hc_piece original, saved;
    /* For sends and receives. */
    size_t item_count;
    hc_message_item *items;
} hc_comm_request;

static inline bool hc_is_collective(uint32_t kind) {
    return kind < HC_Send;
}

static inline bool hc_has_counts_by_rank(uint32_t kind) {
    return kind == HC_AllGatherV || kind == HC_ReduceScatterV || kind == HC_AlltoAllV ||
           kind == HC_AlltoAllVC;
}
