/* pthreadpool would not do: it runs one caller's loop at a time, waits for every one of its threads
 * in each loop, and hangs in a forked child. */
#include "base/parallel.h"

#include <assert.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/settings.h"
#include "base/sync.h"

/* A few microseconds of streaming through memory. */
enum { LEAST_COST_PER_THREAD = 16384, LEAST_COST_PER_PIECE = 8192 };
enum { MOST_PIECES_PER_THREAD = 64, MOST_SHARES = 64 };
/* A caller that finds this many loops running already works alone. */
enum { MOST_LOOPS = 8 };

/* Long enough to bridge the gap between two kernels. A spinning helper gives way to any other
 * thread that wants its core. */
#define HELPER_SPIN (300 * HC_MICROSECOND)
#define HELPER_LIFE HC_SECOND
/* The caller does not give way, since it might not get the core back for a whole time slice. */
#define CALLER_SPIN (300 * HC_MICROSECOND)

/* A helper that loses its core in the middle of an item stalls the caller for a time slice. After
 * two stalls close together, the cores are taken to be busy, and callers work alone for a while. */
#define LEAST_STALL (500 * HC_MICROSECOND)
#define CLOSE_TOGETHER (40 * HC_MILLISECOND)
#define TIME_ALONE (200 * HC_MILLISECOND)

typedef struct piece_range {
    _Alignas(8) uint32_t begin;
    uint32_t end;
} piece_range;

/* Its owner takes from the front and others from the back, so that each keeps to nearby data. */
typedef struct share {
    _Alignas(64) _Atomic piece_range left;
} share;

/* On the caller's stack. The items are cut into pieces, which are dealt out as shares. */
typedef struct loop {
    hc_parallel_body *body;
    void *context;
    int64_t count, piece_count;
    int thread_count, share_count;
    share shares[MOST_SHARES];
} loop;

/* Where a loop is offered. `state` has these flags, the number of helpers that are inside, and
 * above that the number of threads that are wanted. `work` is valid while a helper is inside. */
enum { TAKEN = 1, OPEN = 2, CALLER_SLEEPS = 4, ONE_INSIDE = 8, ONE_WANTED = 1 << 16 };
enum { INSIDE_MASK = ONE_WANTED - ONE_INSIDE };

typedef struct slot {
    _Alignas(64) _Atomic uint32_t state;
    loop *work;
    hc_notification emptied;
} slot;

typedef enum helper_state { ABSENT, AWAKE, ASLEEP } helper_state;

typedef struct helper {
    _Atomic helper_state state;
    hc_notification woken;
} helper;

static struct {
    slot slots[MOST_LOOPS];
    _Alignas(64) helper helpers[HC_MAX_THREADS]; /* by thread number. Number 0 is the caller. */
    _Atomic int64_t last_stall, alone_until;
} pool;

static atomic_int core_sharers = 1;
static _Thread_local bool is_in_loop;

int hc_thread_count(void) {
    return hc_settings_get()->threads;
}

int hc_team_size(void) {
    const hc_settings *settings = hc_settings_get();
    return settings->threads_are_chosen ? settings->threads
                                        : HC_MAX(settings->threads / core_sharers, 1);
}

void hc_team_share_cores(int sharers) {
    core_sharers = sharers;
}

/* ---- Sharing out a loop ---- */

/* Takes a quarter of what is left: few calls, and small ones at the end, where balance matters. */
static bool take_pieces(share *from, bool is_owner, piece_range *taken) {
    piece_range left = atomic_load_explicit(&from->left, memory_order_relaxed);
    while (left.begin < left.end) {
        uint32_t count = (left.end - left.begin + 3) / 4;
        piece_range rest = left;
        if (is_owner) {
            rest.begin += count;
            *taken = (piece_range){left.begin, rest.begin};
        } else {
            rest.end -= count;
            *taken = (piece_range){rest.end, left.end};
        }
        if (atomic_compare_exchange_weak(&from->left, &left, rest)) return true;
    }
    return false;
}

/* Returns when every piece has been taken, though others may still be at work on theirs. */
static void work_on(loop *work, int thread) {
    for (int turn = 0; turn < work->share_count; turn++) {
        share *from = &work->shares[(thread + turn) % work->share_count];
        for (piece_range taken; take_pieces(from, turn == 0, &taken);)
            work->body(work->context, work->count * taken.begin / work->piece_count,
                       work->count * taken.end / work->piece_count, thread);
    }
}

/* ---- Helpers ---- */

static void *helper_main(void *self);

static void wake(helper *h) {
    helper_state seen = h->state;
    while (seen != AWAKE && !atomic_compare_exchange_weak(&h->state, &seen, AWAKE)) {
    }
    if (seen == ASLEEP) hc_notification_post(&h->woken);
    if (seen == ABSENT && hc_spawn("hc-compute", helper_main, h) != HC_OK) {
        pool.alone_until = hc_now() + TIME_ALONE;
        h->state = ABSENT;
    }
}

/* Each thread wakes two more, so that the caller makes few system calls however large the team. */
static void wake_followers(const loop *work, int thread) {
    int end = HC_MIN(2 * thread + 3, work->thread_count);
    for (int follower = 2 * thread + 1; follower < end; follower++) wake(&pool.helpers[follower]);
}

static bool wants(uint32_t state, int thread) {
    uint32_t wanted_threads = state / ONE_WANTED;
    return (state & OPEN) && (uint32_t)thread < wanted_threads;
}

static void help_in(slot *s, int thread) {
    uint32_t state = s->state;
    do {
        if (!wants(state, thread)) return;
    } while (!atomic_compare_exchange_weak(&s->state, &state, state + ONE_INSIDE));

    wake_followers(s->work, thread);
    work_on(s->work, thread);

    atomic_fetch_and(&s->state, ~(uint32_t)OPEN);
    uint32_t before = atomic_fetch_sub(&s->state, ONE_INSIDE);
    bool was_last = (before & INSIDE_MASK) == ONE_INSIDE;
    if (was_last && before & CALLER_SLEEPS) hc_notification_post(&s->emptied);
}

static bool is_wanted(int thread) {
    for (int i = 0; i < MOST_LOOPS; i++)
        if (wants(pool.slots[i].state, thread)) return true;
    return false;
}

/* False if the helper has been idle for so long that it should end. */
static bool await_loop(helper *self, int thread) {
    for (hc_spinner spinner = {.until = hc_now() + HELPER_SPIN}; hc_spin(&spinner);)
        if (is_wanted(thread)) return true;

    /* A caller opens its loop and then looks at us. We do the opposite, so one sees the other. */
    self->state = ASLEEP;
    if (is_wanted(thread)) self->state = AWAKE;

    for (int64_t deadline = hc_now() + HELPER_LIFE;;) {
        uint32_t token = hc_notification_prepare(&self->woken);
        if (self->state == AWAKE) return true;
        if (hc_notification_await(&self->woken, token, deadline)) continue;
        helper_state expected = ASLEEP;
        return !atomic_compare_exchange_strong(&self->state, &expected, ABSENT);
    }
}

static void *helper_main(void *self) {
    int thread = (int)((helper *)self - pool.helpers);
    is_in_loop = true;
    hc_float_mode_reset();

    do {
        for (int i = 0; i < MOST_LOOPS; i++) help_in(&pool.slots[i], thread);
    } while (await_loop(self, thread));
    return NULL;
}

/* ---- Callers ---- */

static void forget_other_threads(void) {
    memset(&pool, 0, sizeof pool);
}

static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_other_threads);
}

/* NULL if every slot is taken. */
static slot *offer(loop *work) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);

    for (slot *s = pool.slots; s < pool.slots + MOST_LOOPS; s++) {
        uint32_t vacant = 0;
        if (!atomic_compare_exchange_strong(&s->state, &vacant, TAKEN)) continue;
        s->work = work;
        s->state = TAKEN | OPEN | (uint32_t)work->thread_count * ONE_WANTED;
        return s;
    }
    return NULL;
}

static void wait_until_empty(slot *s, int64_t since) {
    while (s->state & INSIDE_MASK && hc_now() < since + CALLER_SPIN) hc_pause();

    while (s->state & INSIDE_MASK) {
        uint32_t token = hc_notification_prepare(&s->emptied);
        if (atomic_fetch_or(&s->state, CALLER_SLEEPS) & INSIDE_MASK)
            hc_notification_await(&s->emptied, token, HC_NEVER);
    }
}

static void note_stall(int64_t began, int64_t ended) {
    int64_t previous = atomic_exchange(&pool.last_stall, ended);
    /* Stalls that overlap have one cause, such as the whole process being stopped. */
    if (previous < began && began - previous < CLOSE_TOGETHER)
        pool.alone_until = ended + TIME_ALONE;
}

static void withdraw(slot *s, int64_t offered_at) {
    if (atomic_fetch_and(&s->state, ~(uint32_t)OPEN) & INSIDE_MASK) {
        int64_t finished_at = hc_now();
        wait_until_empty(s, finished_at);

        int64_t now = hc_now(), worked = finished_at - offered_at, waited = now - finished_at;
        if (waited > LEAST_STALL && waited > worked) note_stall(offered_at, now);
    }
    s->state = 0;
}

int hc_parallel_threads(int64_t count, int64_t cost) {
    double worthwhile = HC_MIN((double)count, (double)count * (double)cost / LEAST_COST_PER_THREAD);
    if (worthwhile < 2 || is_in_loop) return 1;

    int threads = (int)HC_MIN(worthwhile, hc_team_size());
    return threads > 1 && hc_now() < pool.alone_until ? 1 : threads;
}

static void deal_out(loop *work, int64_t cost) {
    double worthwhile = (double)work->count * (double)cost / LEAST_COST_PER_PIECE;
    int64_t pieces_per_thread =
        (int64_t)HC_MIN(worthwhile / work->thread_count, MOST_PIECES_PER_THREAD);
    work->piece_count = HC_MIN(work->count, pieces_per_thread * work->thread_count);
    work->share_count = HC_MIN(work->thread_count, MOST_SHARES);
    assert(work->piece_count >= work->share_count);

    for (int i = 0; i < work->share_count; i++) {
        piece_range pieces = {(uint32_t)(work->piece_count * i / work->share_count),
                              (uint32_t)(work->piece_count * (i + 1) / work->share_count)};
        atomic_init(&work->shares[i].left, pieces);
    }
}

void hc_parallel_for(int64_t count, int64_t cost, hc_parallel_body *body, void *context) {
    if (count <= 0) return;
    int threads = hc_parallel_threads(count, cost);
    if (threads == 1) {
        body(context, 0, count, 0);
        return;
    }

    loop work; /* not zeroed, since most of its shares go unused */
    work.body = body;
    work.context = context;
    work.count = count;
    work.thread_count = threads;
    deal_out(&work, cost);

    int64_t offered_at = hc_now();
    slot *s = offer(&work);
    if (s) wake_followers(&work, 0);
    is_in_loop = true;
    work_on(&work, 0);
    is_in_loop = false;
    if (s) withdraw(s, offered_at);
}
