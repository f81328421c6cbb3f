#include "comm/turn.h"

#include <assert.h>

void hc_turn_queue_init(hc_turn_queue *queue) {
    TAILQ_INIT(&queue->turns);
}

void hc_turn_enqueue(hc_turn_queue *queue, hc_turn *turn) {
    hc_spin_lock(&queue->lock);
    assert(!turn->is_queued);
    TAILQ_INSERT_TAIL(&queue->turns, turn, link);
    turn->is_queued = true;
    hc_spin_unlock(&queue->lock);
}

bool hc_turn_has_come(hc_turn_queue *queue, const hc_turn *turn) {
    hc_spin_lock(&queue->lock);
    assert(turn->is_queued);
    bool has_come = turn == TAILQ_FIRST(&queue->turns);
    hc_spin_unlock(&queue->lock);
    return has_come;
}

bool hc_turn_end(hc_turn_queue *queue, hc_turn *turn) {
    hc_spin_lock(&queue->lock);
    bool was_queued = turn->is_queued;
    if (was_queued) TAILQ_REMOVE(&queue->turns, turn, link);
    turn->is_queued = false;
    hc_spin_unlock(&queue->lock);
    return was_queued;
}
