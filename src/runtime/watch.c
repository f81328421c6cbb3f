#include "runtime/watch.h"

#include "runtime/thread.h"

/* Polls start fast and slow down, so short waits end promptly and long ones cost little. */
#define FASTEST_POLL (50 * HC_MICROSECOND)
#define SLOWEST_POLL (4 * HC_MILLISECOND)
/* A poll looks at every waiter, so many of them are polled less often. */
#define PAUSE_PER_WAITER (4 * HC_MICROSECOND)
enum { BUCKET_COUNT = 4093 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(waiter_list, hc_waiter) waiters, by_word[BUCKET_COUNT];
static int64_t waiter_count;
static int64_t interval, next_poll;
static hc_notification poll_sooner;

static struct waiter_list *bucket_of(const _Atomic uint64_t *word) {
    return &by_word[(uintptr_t)word / sizeof *word % BUCKET_COUNT];
}

static int64_t next_poll_after(int64_t now) {
    return now + HC_MAX(interval, waiter_count * PAUSE_PER_WAITER);
}

static bool has_changed(const hc_waiter *waiter) {
    return waiter->word && *waiter->word != waiter->value_seen;
}

/* Returns when to look again. */
static int64_t poll_waiters(void) {
    int64_t now = hc_now();
    int64_t next = HC_NEVER;
    hc_waiter *waiter;
    LIST_FOREACH (waiter, &waiters, watch_link) {
        if (now >= waiter->wake_time || has_changed(waiter)) {
            hc_scheduler_unpark(waiter->runnable);
            continue;
        }
        next = HC_MIN(next, waiter->wake_time);
        if (waiter->word) next = HC_MIN(next, next_poll_after(now));
    }

    interval = HC_MIN(interval + interval / 4, SLOWEST_POLL);
    return next;
}

static void *poller_main(void *unused) {
    while (hc_process_usable()) {
        pthread_mutex_lock(&lock);
        uint32_t token = hc_notification_prepare(&poll_sooner);
        int64_t until = poll_waiters();
        next_poll = until;
        pthread_mutex_unlock(&lock);

        hc_scheduler_dispatch();
        hc_notification_await(&poll_sooner, token, until);
    }
    return unused;
}

hc_status hc_watch_start(void) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool has_started;
    if (has_started) return HC_OK;

    pthread_mutex_lock(&starting);
    hc_status status = has_started ? HC_OK : hc_spawn("hc-watch", poller_main, NULL);
    has_started = status == HC_OK;
    return hc_unlock_with(&starting, status);
}

void hc_watch(hc_waiter *waiter, const _Atomic uint64_t *word, uint64_t value_seen,
              int64_t wake_time) {
    assert(!waiter->is_watching);
    int64_t now = hc_now();

    pthread_mutex_lock(&lock);
    waiter->is_watching = true;
    waiter->word = word;
    waiter->value_seen = value_seen;
    waiter->wake_time = wake_time;
    LIST_INSERT_HEAD(&waiters, waiter, watch_link);
    if (word) LIST_INSERT_HEAD(bucket_of(word), waiter, word_link);
    waiter_count++;
    interval = FASTEST_POLL;

    int64_t first_poll = word ? HC_MIN(next_poll_after(now), wake_time) : wake_time;
    if (has_changed(waiter)) {
        hc_scheduler_unpark(waiter->runnable); /* it is active, so there is nothing to dispatch */
    } else if (first_poll < next_poll) {
        next_poll = first_poll;
        hc_notification_post(&poll_sooner);
    }
    pthread_mutex_unlock(&lock);
}

void hc_unwatch(hc_waiter *waiter) {
    if (!waiter->is_watching) return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(waiter, watch_link);
    if (waiter->word) LIST_REMOVE(waiter, word_link);
    waiter_count--;
    waiter->is_watching = false;
    pthread_mutex_unlock(&lock);
}

void hc_watch_notify(const _Atomic uint64_t *word) {
    hc_waiter *waiter;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (waiter, bucket_of(word), word_link)
        if (waiter->word == word) hc_scheduler_unpark(waiter->runnable);
    pthread_mutex_unlock(&lock);
    hc_scheduler_dispatch();
}
