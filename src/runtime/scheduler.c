#include "runtime/scheduler.h"

#include "base/settings.h"
#include "runtime/stream.h"

/* Two, so that streams overlap even on one core. Few, because they share the compute threads. */
enum { LEAST_WORKERS = 2, MOST_WORKERS = 8 };
/* A few microseconds. Each look at the queue costs its submitter a cache miss. */
enum { SPINS_PER_LOOK = 128 };

typedef struct worker {
    hc_bell bell;
    atomic_bool asleep;
} worker;

static struct {
    _Alignas(64) hc_spinlock lock;
    atomic_size_t ready_count;
    STAILQ_HEAD(, hc_stream) ready;
    atomic_uint guest_turns; /* streams that waiting host threads have finished themselves */
    int searching;           /* workers that are awake and have no stream */
    int worker_count;
} queue = {.ready = STAILQ_HEAD_INITIALIZER(queue.ready)};

static worker workers[MOST_WORKERS];
static _Thread_local bool is_worker, owes_wake;

static void sleep_until_roused(worker *self) {
    for (;;) {
        uint32_t peeked = hc_bell_peek(&self->bell);
        if (!self->asleep) return;
        hc_bell_sleep(&self->bell, peeked, HC_NEVER);
    }
}

static hc_stream *pop_locked(void) {
    hc_stream *stream = STAILQ_FIRST(&queue.ready);
    if (stream) {
        STAILQ_REMOVE_HEAD(&queue.ready, ready_link);
        owes_wake = --queue.ready_count > 0;
    }
    return stream;
}

/* Spins until there is work, or returns false when it is time to sleep. While host threads keep
 * finishing their own brief work, taking it over would only move it to a cold cache. */
static bool await_work(void) {
    unsigned turns_seen = queue.guest_turns;
    for (hc_spinner spinner = {0};;) {
        if (spinner.rounds % SPINS_PER_LOOK == 0) {
            unsigned turns = queue.guest_turns;
            if (turns != turns_seen)
                spinner.until = 0;
            else if (queue.ready_count)
                return true;
            turns_seen = turns;
        }
        if (!hc_spin(&spinner)) return false;
    }
}

/* Entered as a searcher, and left as none. */
static hc_stream *next_stream(worker *self) {
    for (;;) {
        bool patient = await_work();
        hc_spin_lock(&queue.lock);
        hc_stream *stream = pop_locked();
        bool sleeps = !stream && !patient;
        if (sleeps) self->asleep = true;
        queue.searching -= stream || sleeps;
        hc_spin_unlock(&queue.lock);
        if (stream) return stream;
        if (sleeps) sleep_until_roused(self);
    }
}

static void *worker_main(void *self) {
    is_worker = true;
    for (;;) {
        hc_stream_drain(next_stream(self), false);
        hc_spin_lock(&queue.lock);
        queue.searching++;
        hc_spin_unlock(&queue.lock);
    }
    return NULL;
}

static hc_status add_worker_locked(void) {
    HC_TRY(hc_spawn("hc-stream", worker_main, &workers[queue.worker_count]));
    queue.worker_count++;
    queue.searching++;
    return HC_OK;
}

hc_status hc_scheduler_start(void) {
    hc_spin_lock(&queue.lock);
    hc_status status = queue.worker_count ? HC_OK : add_worker_locked();
    hc_spin_unlock(&queue.lock);
    return status;
}

/* The first sleeper is preferred, since its cache is the warmest. */
static void rouse_and_unlock(void) {
    worker *roused = NULL;
    if (queue.ready_count && !queue.searching) {
        for (int i = 0; i < queue.worker_count && !roused; i++)
            if (workers[i].asleep) roused = &workers[i];
        if (roused) {
            roused->asleep = false;
            queue.searching++;
        } else if (queue.worker_count <
                   HC_MAX(LEAST_WORKERS, HC_MIN(hc_settings_get()->cores, MOST_WORKERS))) {
            add_worker_locked(); /* if it fails, the others get there in the end */
        }
    }
    hc_spin_unlock(&queue.lock);
    if (roused) hc_bell_ring(&roused->bell);
}

void hc_scheduler_enqueue(hc_stream *stream) {
    hc_spin_lock(&queue.lock);
    STAILQ_INSERT_TAIL(&queue.ready, stream, ready_link);
    queue.ready_count++;
    if (is_worker) {
        owes_wake = true;
        hc_spin_unlock(&queue.lock);
    } else {
        rouse_and_unlock();
    }
}

void hc_scheduler_share_work(void) {
    if (!owes_wake) return;
    owes_wake = false;
    hc_spin_lock(&queue.lock);
    rouse_and_unlock();
}

bool hc_scheduler_help(void) {
    if (!hc_scheduler_has_backlog()) return false;
    hc_spin_lock(&queue.lock);
    hc_stream *stream = pop_locked();
    hc_spin_unlock(&queue.lock);
    bool finished = stream && hc_stream_drain(stream, true);
    if (finished) /* a lost count does no harm */
        atomic_store_explicit(&queue.guest_turns, queue.guest_turns + 1, memory_order_relaxed);
    hc_scheduler_share_work();
    return finished;
}

bool hc_scheduler_has_backlog(void) {
    return atomic_load_explicit(&queue.ready_count, memory_order_relaxed) > 0;
}
