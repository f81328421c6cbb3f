#include "runtime/watch.h"

#include "runtime/stream.h"

/* Polls start fast and slow down, so short waits end promptly and long ones cost little. */
#define FASTEST_POLL (50 * HC_MICROSECOND)
#define SLOWEST_POLL (4 * HC_MILLISECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, hc_run) watchers;
static hc_bell bell;
static atomic_bool started;
static int64_t interval, next_poll;

/* Returns when to look again. */
static int64_t poll_watchers(void) {
    int64_t now = hc_now(), next = HC_NEVER;
    hc_run *run;
    LIST_FOREACH (run, &watchers, watch_link) {
        if (now >= run->wake_time || (run->word && *run->word != run->word_seen))
            hc_stream_wake(run->stream);
        else
            next =
                HC_MIN(next, run->word ? HC_MIN(now + interval, run->wake_time) : run->wake_time);
    }
    interval = HC_MIN(interval + interval / 4, SLOWEST_POLL);
    return next;
}

static void *watcher_main(void *unused) {
    while (hc_process_usable()) {
        pthread_mutex_lock(&lock);
        uint32_t peeked = hc_bell_peek(&bell);
        int64_t until = next_poll = poll_watchers();
        pthread_mutex_unlock(&lock);
        hc_bell_sleep(&bell, peeked, until);
    }
    return unused;
}

hc_status hc_watch_start(void) {
    if (started) return HC_OK;
    pthread_mutex_lock(&lock);
    hc_status status = started ? HC_OK : hc_spawn("hc-watch", watcher_main, NULL);
    started = status == HC_OK;
    return hc_unlock_with(&lock, status);
}

hc_status hc_watch(hc_run *run, const _Atomic uint64_t *word, uint64_t seen, int64_t wake_time) {
    pthread_mutex_lock(&lock);
    run->watching = true;
    run->word = word;
    run->word_seen = seen;
    run->wake_time = wake_time;
    LIST_INSERT_HEAD(&watchers, run, watch_link);
    interval = FASTEST_POLL;
    int64_t wanted = word ? hc_now() + FASTEST_POLL : wake_time;
    if (word && *word != seen) {
        hc_stream_wake(run->stream);
    } else if (wanted < next_poll) {
        next_poll = wanted;
        hc_bell_ring(&bell);
    }
    return hc_unlock_with(&lock, HC_PARKED);
}

void hc_unwatch(hc_run *run) {
    if (!run->watching) return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(run, watch_link);
    run->watching = false;
    pthread_mutex_unlock(&lock);
}

void hc_watch_notify(const _Atomic uint64_t *word) {
    hc_run *run;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (run, &watchers, watch_link)
        if (run->word == word) hc_stream_wake(run->stream);
    pthread_mutex_unlock(&lock);
}

hc_status hc_watch_check_timeout(hc_run *run) {
    int64_t limit = hc_wait_timeout;
    if (!run->resuming) run->deadline = limit ? hc_now() + limit : HC_NEVER;
    HC_REQUIRE(run->deadline == HC_NEVER || hc_now() < run->deadline, HC_WAIT_TIMEOUT,
               "it did not end within the timeout set by aclrtSetOpWaitTimeout");
    return HC_OK;
}
