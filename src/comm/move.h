/* A move: one transfer with one peer. Schedules make them, and transports carry them out. */
#pragma once

#include "comm/request.h"

/* Moves with one peer, channel and direction happen in order. Sends and receives have channels of
 * their own, so that they can overtake collectives. */
typedef enum hc_channel {
    HC_COLLECTIVE_CHANNEL,
    HC_DATA_CHANNEL,
    HC_READY_CHANNEL,
    HC_CHANNELS
} hc_channel;

/* A larger send may not finish until its receive has begun. */
enum { HC_SMALL_MOVE = 64 << 10 };

/* An earlier move of the same operation, or none. */
typedef struct hc_move_ref {
    bool exists;
    size_t index;
} hc_move_ref;

/* What a rank shows its peers before it moves anything. It fills one cache line, and an input that
 * fits goes along in it. */
typedef struct hc_announcement {
    hc_comm_signature signature;
    char input[32];
} hc_announcement;

typedef struct hc_move {
    uint32_t peer;
    hc_channel channel;
    hc_direction direction;
    char *data; /* NULL to send `mine`, or to receive `theirs` and compare the two */
    size_t size;
    const char *operand; /* if set, data = operand combined with what arrives */
    bool arrival_first;  /* in that combination */
    char *staging;       /* for what arrives whole, until it is combined */
    /* On one host, a receiver may combine what arrives where it lies, and leave the result there as
     * an answer. That saves sending it back. Both moves must expect it. */
    bool answers;
    char *answer;      /* where the sender wants it. Only answered bytes count as done. */
    hc_move_ref after; /* the move that this one must stay behind */
    hc_announcement mine, theirs;

    /* These are the transport's to change. */
    size_t done, unanswered;
    bool posted;
    void *request;
} hc_move;

/* What came of advancing a move. A transport never acts on the communicator itself. */
typedef struct hc_move_progress {
    bool has_moved;
    bool must_wake_peer;   /* it is asleep, and asked to be told */
    const char *ucx_error; /* why the move can never finish, or NULL */
} hc_move_progress;

static inline char *hc_move_buffer(hc_move *move) {
    if (move->data) return move->data;
    return (char *)(move->direction == HC_SENDS ? &move->mine : &move->theirs);
}

/* Finishes part of a receive that has an operand, given the bytes that arrived. */
static inline void hc_move_deliver(hc_move *move, const hc_comm_signature *signature,
                                   const char *arrived, size_t size) {
    const char *operand = move->operand + move->done;
    char *result = move->data + move->done;
    if (move->arrival_first)
        hc_comm_fold(signature, result, arrived, operand, size);
    else
        hc_comm_fold(signature, result, operand, arrived, size);
}
