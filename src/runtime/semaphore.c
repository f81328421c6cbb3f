#include "runtime/semaphore.h"

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/recycle.h"
#include "base/wait.h"
#include "memory/pages.h"
#include "memory/share.h"

#define SIGNALLER_CHECK_INTERVAL (100 * HC_MILLISECOND)

/* ---- Lifetime ---- */

void hc_semaphore_init(hc_semaphore *semaphore, void (*destroy)(void *self)) {
    hc_object_init(&semaphore->object, destroy);
    semaphore->state = &semaphore->own_state;
}

void hc_semaphore_clear(hc_semaphore *semaphore) {
    assert(LIST_EMPTY(&semaphore->waiters));
    if (semaphore->message) hc_free(semaphore->message);
    if (!semaphore->share) return;
    hc_pages_unmap((char *)semaphore->state, hc_page_size());
    hc_release(semaphore->share);
}

static void destroy_semaphore(void *self) {
    hc_semaphore_clear(self);
    hc_recycled_free(self, sizeof(hc_semaphore));
}

hc_semaphore *hc_semaphore_create(void) {
    hc_semaphore *semaphore = hc_recycled_alloc(sizeof *semaphore);
    if (semaphore) hc_semaphore_init(semaphore, destroy_semaphore);
    return semaphore;
}

/* Takes over the share. */
static hc_status create_in(hc_share *share, hc_semaphore **result) {
    char *page = NULL;
    hc_semaphore *semaphore = hc_semaphore_create();
    hc_status status = semaphore ? hc_share_map(share, 0, hc_page_size(), &page) : HC_NO_MEMORY;
    if (status != HC_OK) {
        hc_release(semaphore);
        hc_release(share);
        return status;
    }

    semaphore->share = share;
    semaphore->state = (hc_semaphore_state *)page;
    *result = semaphore;
    return HC_OK;
}

hc_status hc_semaphore_create_shared(hc_semaphore **semaphore) {
    hc_share *share;
    HC_TRY(hc_share_create(HC_SHARE_EVENT, hc_page_size(), &share));
    return create_in(share, semaphore);
}

hc_status hc_semaphore_open_shared(uint64_t share_id, hc_semaphore **semaphore) {
    hc_share *share;
    HC_TRY(hc_share_open(HC_SHARE_EVENT, share_id, &share));
    return create_in(share, semaphore);
}

/* ---- Signalling ---- */

void hc_semaphore_signal(hc_semaphore *semaphore, uint64_t value, hc_outcome outcome) {
    hc_semaphore_state *state = semaphore->state;
    bool keeps_message = outcome.status != HC_OK && !semaphore->share;
    char *message = keeps_message ? hc_strdup(outcome.message) : NULL;
    int64_t now = semaphore->is_timed ? hc_now() : 0;

    hc_spin_lock(&semaphore->lock);
    char *old_message = semaphore->message;
    semaphore->message = message;
    semaphore->time = now;
    /* Raising the value publishes these. */
    atomic_store_explicit(&state->failure_id, outcome.id, memory_order_relaxed);
    atomic_store_explicit(&state->failure, outcome.status, memory_order_relaxed);
    hc_atomic_raise(&state->value, value);

    /* A stream cannot finish, and so cannot be freed, until it has left the list. */
    bool has_waiters = !LIST_EMPTY(&semaphore->waiters);
    hc_waiter *waiter;
    LIST_FOREACH (waiter, &semaphore->waiters, semaphore_link)
        hc_scheduler_unpark(waiter->runnable);
    hc_spin_unlock(&semaphore->lock);

    if (has_waiters) hc_scheduler_dispatch();
    if (semaphore->has_sleepers) hc_notification_post(&semaphore->signalled);
    if (old_message) hc_free(old_message);
}

void hc_semaphore_reset(hc_semaphore *semaphore) {
    assert(!semaphore->share);
    semaphore->state->value = 0;
}

hc_status hc_semaphore_outcome(hc_semaphore *semaphore) {
    if (semaphore->state->failure == HC_OK) return HC_OK;
    const char *fallback = semaphore->share ? "the stream that recorded the event had failed"
                                            : "a task failed, and there was no memory to keep why";

    hc_spin_lock(&semaphore->lock);
    hc_status status = semaphore->state->failure;
    hc_message_set("%s", semaphore->message ? semaphore->message : fallback);
    hc_spin_unlock(&semaphore->lock);
    return status;
}

hc_timepoint hc_semaphore_promise(hc_semaphore *semaphore) {
    semaphore->state->promiser_pid = getpid();
    return (hc_timepoint){.semaphore = semaphore, .value = ++semaphore->state->promised};
}

hc_timepoint hc_semaphore_last_promise(hc_semaphore *semaphore) {
    uint64_t value = semaphore->state->promised; /* first, since the pid is written before it */
    return (hc_timepoint){
        .semaphore = semaphore, .value = value, .signaller_pid = semaphore->state->promiser_pid};
}

/* ---- Waiting ---- */

/* Unlike kill, this tells a zombie from a live process. */
static bool has_ended(int32_t pid) {
    char path[32], target[1];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return readlink(path, target, sizeof target) <= 0;
}

hc_status hc_timepoint_check_signaller(hc_timepoint point) {
    bool is_gone = point.signaller_pid && has_ended(point.signaller_pid);
    HC_REQUIRE(!is_gone || hc_timepoint_is_reached(point), HC_RECORDER_ENDED,
               "process %d ended before reaching the event that it recorded", point.signaller_pid);
    return HC_OK;
}

static bool is_settled(void *context) {
    const hc_timepoint *point = context;
    if (hc_timepoint_is_reached(*point)) return true;
    return point->signaller_pid && has_ended(point->signaller_pid);
}

static void ask_for_notification(void *context) {
    const hc_timepoint *point = context;
    point->semaphore->has_sleepers = true;
}

hc_status hc_timepoint_wait(hc_timepoint point, int64_t deadline) {
    hc_semaphore *semaphore = point.semaphore;
    hc_host_wait wait = {.is_over = is_settled,
                         .will_sleep = ask_for_notification,
                         .context = &point,
                         .notification = semaphore->share ? NULL : &semaphore->signalled,
                         .deadline = deadline,
                         .kind = HC_HOST_WAITS_FOR_EVENT};
    hc_status status = hc_host_wait_run(&wait);
    HC_REQUIRE(status != HC_WAIT_TIMEOUT, HC_EVENT_TIMEOUT, "timed out waiting for the event");
    HC_TRY(status);
    return hc_timepoint_is_reached(point) ? HC_OK : hc_timepoint_check_signaller(point);
}

hc_status hc_timepoint_park(hc_timepoint point, hc_waiter *waiter, int64_t wake_time) {
    hc_semaphore *semaphore = point.semaphore;
    assert(!waiter->semaphore);
    if (hc_timepoint_is_reached(point)) return HC_OK;
    HC_TRY(hc_timepoint_check_signaller(point));

    hc_spin_lock(&semaphore->lock);
    uint64_t value_seen = semaphore->state->value;
    bool parks = value_seen < point.value;
    if (parks) {
        waiter->semaphore = hc_retain(semaphore);
        LIST_INSERT_HEAD(&semaphore->waiters, waiter, semaphore_link);
    }
    hc_spin_unlock(&semaphore->lock);
    if (!parks) return HC_OK;

    if (semaphore->share) { /* another process cannot wake us, and may end */
        wake_time = HC_MIN(wake_time, hc_now() + SIGNALLER_CHECK_INTERVAL);
        hc_watch(waiter, &semaphore->state->value, value_seen, wake_time);
    } else if (wake_time != HC_NEVER) {
        hc_watch(waiter, NULL, 0, wake_time);
    }
    return HC_PARKED;
}

void hc_waiter_clear(hc_waiter *waiter) {
    hc_unwatch(waiter);
    hc_semaphore *semaphore = waiter->semaphore;
    if (!semaphore) return;

    hc_spin_lock(&semaphore->lock);
    LIST_REMOVE(waiter, semaphore_link);
    hc_spin_unlock(&semaphore->lock);
    waiter->semaphore = NULL;
    hc_release(semaphore);
}
