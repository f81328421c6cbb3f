#include "runtime/scheduler.h"

#include "base/settings.h"

/* Two, so that streams overlap even on one core. Few, because they share the compute threads. */
enum { LEAST_WORKERS = 2, MOST_WORKERS = 8 };
/* A few microseconds. Each look at the queue costs its submitter a cache miss. */
enum { SPINS_PER_LOOK = 128 };

typedef struct worker {
    hc_notification woken;
    atomic_bool is_asleep;
} worker;

static struct {
    _Alignas(64) hc_spinlock lock;
    atomic_size_t ready_count;
    STAILQ_HEAD(, hc_runnable) ready;
    atomic_uint host_turns; /* streams that waiting host threads have finished themselves */
    int searching;          /* workers that are awake or starting, and have no stream */
    int worker_count;
} queue = {.ready = STAILQ_HEAD_INITIALIZER(queue.ready)};

static worker workers[MOST_WORKERS];
static _Thread_local bool is_worker;
static _Thread_local bool owes_wakeup; /* this thread has left a stream that may have no worker */

/* ---- Workers ---- */

static size_t count_ready_locked(int change) {
    size_t count = atomic_load_explicit(&queue.ready_count, memory_order_relaxed) + (size_t)change;
    atomic_store_explicit(&queue.ready_count, count, memory_order_relaxed);
    return count;
}

static hc_runnable *pop_locked(void) {
    hc_runnable *runnable = STAILQ_FIRST(&queue.ready);
    if (!runnable) return NULL;
    STAILQ_REMOVE_HEAD(&queue.ready, ready_link);
    owes_wakeup = count_ready_locked(-1) > 0;
    return runnable;
}

/* Spins until there is work, or returns false when it is time to sleep. While host threads keep
 * finishing their own brief work, taking it over would only move it to a cold cache. */
static bool spin_for_work(void) {
    unsigned turns_seen = queue.host_turns;
    hc_spinner spinner = {0};
    do {
        if (spinner.rounds % SPINS_PER_LOOK != 0) continue;
        unsigned turns = queue.host_turns;
        if (turns != turns_seen)
            spinner.until = 0;
        else if (queue.ready_count)
            return true;
        turns_seen = turns;
    } while (hc_spin(&spinner));
    return false;
}

static void sleep_until_woken(worker *self) {
    for (;;) {
        uint32_t token = hc_notification_prepare(&self->woken);
        if (!self->is_asleep) return;
        hc_notification_await(&self->woken, token, HC_NEVER);
    }
}

/* The worker counts as searching until this returns, except while it sleeps. */
static hc_runnable *find_work(worker *self) {
    for (;;) {
        bool saw_work = spin_for_work();

        hc_spin_lock(&queue.lock);
        hc_runnable *runnable = pop_locked();
        bool sleeps = !runnable && !saw_work;
        if (sleeps) self->is_asleep = true;
        if (runnable || sleeps) queue.searching--;
        assert(queue.searching >= 0);
        hc_spin_unlock(&queue.lock);

        if (runnable) return runnable;
        if (sleeps) sleep_until_woken(self);
    }
}

static void *worker_main(void *self) {
    is_worker = true;
    for (hc_runnable *runnable = NULL;;) {
        if (!runnable) runnable = find_work(self);
        runnable->take_turn(runnable, false);

        hc_spin_lock(&queue.lock);
        runnable = pop_locked();
        if (!runnable) queue.searching++;
        hc_spin_unlock(&queue.lock);
    }
    return NULL;
}

/* ---- Finding a worker for a stream ---- */

/* The new worker counts as searching from the start, so nobody else adds one meanwhile. */
static hc_status add_worker_and_unlock(void) {
    assert(queue.searching == 0 && queue.worker_count < MOST_WORKERS);
    worker *added = &workers[queue.worker_count++];
    queue.searching++;
    hc_spin_unlock(&queue.lock);

    hc_status status = hc_spawn("hc-stream", worker_main, added);
    if (status == HC_OK) return HC_OK;

    hc_spin_lock(&queue.lock);
    queue.worker_count--;
    queue.searching--;
    hc_spin_unlock(&queue.lock);
    return status;
}

hc_status hc_scheduler_start(void) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&starting);
    hc_spin_lock(&queue.lock);
    if (queue.worker_count == 0) return hc_unlock_with(&starting, add_worker_and_unlock());
    hc_spin_unlock(&queue.lock);
    return hc_unlock_with(&starting, HC_OK);
}

static bool has_room_for_a_worker(void) {
    int cores = hc_settings_get()->cores;
    return queue.worker_count < HC_MAX(LEAST_WORKERS, HC_MIN(cores, MOST_WORKERS));
}

/* The first is preferred, since its cache is the warmest. */
static worker *first_sleeper(void) {
    for (int i = 0; i < queue.worker_count; i++)
        if (workers[i].is_asleep) return &workers[i];
    return NULL;
}

static void wake_worker_and_unlock(bool may_add) {
    bool is_needed = queue.ready_count > 0 && queue.searching == 0;
    worker *sleeper = is_needed ? first_sleeper() : NULL;

    if (is_needed && !sleeper && may_add && has_room_for_a_worker()) {
        if (add_worker_and_unlock() == HC_OK) return;
        /* The others will get there in the end, but one may have gone to sleep meanwhile. */
        hc_spin_lock(&queue.lock);
        wake_worker_and_unlock(false);
        return;
    }

    if (sleeper) {
        sleeper->is_asleep = false;
        queue.searching++;
    }
    hc_spin_unlock(&queue.lock);
    if (sleeper) hc_notification_post(&sleeper->woken);
}

static void lock_and_push(hc_runnable *runnable) {
    hc_spin_lock(&queue.lock);
    STAILQ_INSERT_TAIL(&queue.ready, runnable, ready_link);
    count_ready_locked(1);
}

static void push_and_owe_wakeup(hc_runnable *runnable) {
    lock_and_push(runnable);
    hc_spin_unlock(&queue.lock);
    owes_wakeup = true;
}

void hc_scheduler_enqueue(hc_runnable *runnable) {
    if (is_worker) {
        push_and_owe_wakeup(runnable);
        return;
    }
    lock_and_push(runnable);
    wake_worker_and_unlock(true);
}

bool hc_scheduler_park(hc_runnable *runnable) {
    hc_spin_lock(&runnable->lock);
    bool parks = !runnable->was_woken;
    runnable->is_parked = parks;
    runnable->was_woken = false;
    hc_spin_unlock(&runnable->lock);
    return parks;
}

bool hc_scheduler_is_parked(hc_runnable *runnable) {
    hc_spin_lock(&runnable->lock);
    bool is_parked = runnable->is_parked;
    hc_spin_unlock(&runnable->lock);
    return is_parked;
}

void hc_scheduler_unpark(hc_runnable *runnable) {
    hc_spin_lock(&runnable->lock);
    bool was_parked = runnable->is_parked;
    runnable->is_parked = false;
    runnable->was_woken = !was_parked;
    hc_spin_unlock(&runnable->lock);

    if (was_parked) push_and_owe_wakeup(runnable);
}

void hc_scheduler_dispatch(void) {
    if (!is_worker) hc_scheduler_share_work();
}

void hc_scheduler_share_work(void) {
    if (!owes_wakeup) return;
    owes_wakeup = false;
    hc_spin_lock(&queue.lock);
    wake_worker_and_unlock(true);
}

bool hc_scheduler_help(void) {
    if (!hc_scheduler_has_backlog()) return false;
    hc_spin_lock(&queue.lock);
    hc_runnable *runnable = pop_locked();
    hc_spin_unlock(&queue.lock);

    bool has_finished = runnable && runnable->take_turn(runnable, true);
    if (has_finished) /* a lost count does no harm */
        atomic_store_explicit(&queue.host_turns, queue.host_turns + 1, memory_order_relaxed);
    hc_scheduler_share_work();
    return has_finished;
}

bool hc_scheduler_has_backlog(void) {
    return atomic_load_explicit(&queue.ready_count, memory_order_relaxed) > 0;
}
