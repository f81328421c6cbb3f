#include "runtime/sleepers.h"

void hc_sleepers_init(hc_sleepers *sleepers) {
    sleepers->least_count = UINT64_MAX;
    pthread_mutex_init(&sleepers->lock, NULL);
    TAILQ_INIT(&sleepers->list);
}

void hc_sleepers_end(hc_sleepers *sleepers) {
    assert(TAILQ_EMPTY(&sleepers->list));
    pthread_mutex_destroy(&sleepers->lock);
}

static void publish_and_unlock(hc_sleepers *sleepers) {
    const hc_sleeper *first = TAILQ_FIRST(&sleepers->list);
    sleepers->least_count = first ? first->count : UINT64_MAX;
    pthread_mutex_unlock(&sleepers->lock);
}

/* From the back, since a later sleeper mostly wants a later count. */
static void insert(hc_sleepers *sleepers, hc_sleeper *sleeper) {
    hc_sleeper *previous = TAILQ_LAST(&sleepers->list, hc_sleeper_list);
    while (previous && previous->count > sleeper->count)
        previous = TAILQ_PREV(previous, hc_sleeper_list, link);

    if (previous)
        TAILQ_INSERT_AFTER(&sleepers->list, previous, sleeper, link);
    else
        TAILQ_INSERT_HEAD(&sleepers->list, sleeper, link);
    sleeper->is_listed = true;
}

static void take_off(hc_sleepers *sleepers, hc_sleeper *sleeper) {
    TAILQ_REMOVE(&sleepers->list, sleeper, link);
    sleeper->is_listed = false;
}

void hc_sleepers_add(hc_sleepers *sleepers, hc_sleeper *sleeper, uint64_t count) {
    sleeper->was_added = true;
    pthread_mutex_lock(&sleepers->lock);
    sleeper->count = count;
    if (!sleeper->is_listed) insert(sleepers, sleeper);
    publish_and_unlock(sleepers);
}

void hc_sleepers_remove(hc_sleepers *sleepers, hc_sleeper *sleeper) {
    if (!sleeper->was_added) return;
    pthread_mutex_lock(&sleepers->lock);
    if (sleeper->is_listed) take_off(sleepers, sleeper);
    publish_and_unlock(sleepers);
}

void hc_sleepers_wake_listed(hc_sleepers *sleepers, uint64_t reached) {
    pthread_mutex_lock(&sleepers->lock);
    for (hc_sleeper *first; (first = TAILQ_FIRST(&sleepers->list)) && first->count <= reached;) {
        take_off(sleepers, first);
        hc_notification_post(&first->woken);
    }
    publish_and_unlock(sleepers);
}
