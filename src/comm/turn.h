/* Ranks pair their collectives by order, so those of a communicator must begin in the order of
 * their calls, whichever streams they are on. Each takes a turn when it is called, or when its
 * graph is launched. Nothing here blocks or fails. */
#pragma once

#include <bsd/sys/queue.h>

#include "base/sync.h"

typedef struct hc_turn {
    bool is_queued;
    TAILQ_ENTRY(hc_turn) link;
} hc_turn;

/* It has a lock of its own, so that a call never waits for a transfer. */
typedef struct hc_turn_queue {
    hc_spinlock lock;
    TAILQ_HEAD(, hc_turn) turns;
} hc_turn_queue;

void hc_turn_queue_init(hc_turn_queue *queue);
/* The turn must last until it has ended. */
void hc_turn_enqueue(hc_turn_queue *queue, hc_turn *turn);
bool hc_turn_has_come(hc_turn_queue *queue, const hc_turn *turn);
/* Tells whether it was still queued. */
bool hc_turn_end(hc_turn_queue *queue, hc_turn *turn);
