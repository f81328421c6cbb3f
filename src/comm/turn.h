/* Ranks pair their collectives by order, so those of a communicator must begin in the order of
 * their calls, whichever streams they are on. Each takes a turn. Nothing here blocks or fails. */
#pragma once

#include <bsd/sys/queue.h>

#include "base/sync.h"

/* It is part of the collective's task. A plain call's turn is queued. A captured call runs in every
 * replay of its graph, each time after the one that was captured before it. */
typedef struct hc_turn {
    bool is_queued;
    TAILQ_ENTRY(hc_turn) link;
    const struct hc_turn *predecessor; /* or NULL */
    uint64_t runs;                     /* that have ended */
} hc_turn;

/* It has a lock of its own, so that a call never waits for a transfer. */
typedef struct hc_turn_queue {
    hc_spinlock lock;
    TAILQ_HEAD(, hc_turn) turns;
} hc_turn_queue;

void hc_turn_queue_init(hc_turn_queue *queue);
void hc_turn_enqueue(hc_turn_queue *queue, hc_turn *turn);
bool hc_turn_has_come(hc_turn_queue *queue, const hc_turn *turn);
/* Tells whether it was queued. */
bool hc_turn_end(hc_turn_queue *queue, hc_turn *turn);
