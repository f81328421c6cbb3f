#include "tools/check/order.h"

#include "base/alloc.h"
#include "runtime/thread.h"
#include "tools/check/channel.h"

enum { MERGES_KEPT = 1024, POINT_BITS = 14 };

/* From a stream's task of this count on, the stream also knows this. */
typedef struct merge {
    uint64_t count;
    hc_moment known;
} merge;

/* What one stream has merged as it ran. */
typedef struct merge_log {
    uint32_t slot;
    hc_timeline all; /* knows every merge so far */
    size_t total;
    merge ring[MERGES_KEPT];
} merge_log;

static HC_VECTOR(merge_log *) logs;

/* What the moment knows through the log's stream, or NULL. A moment from before the oldest merge
 * that is kept gets that one: too much order, and no false alarm. */
static const hc_moment *known_through(const merge_log *log, const hc_moment *moment) {
    uint64_t reached = hc_moment_count(moment, log->slot);
    size_t oldest = log->total - HC_MIN(log->total, MERGES_KEPT);

    size_t low = oldest, high = log->total;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (log->ring[middle % MERGES_KEPT].count <= reached)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > oldest) return &log->ring[(low - 1) % MERGES_KEPT].known;

    bool some_are_forgotten = oldest > 0;
    return some_are_forgotten && reached ? &log->ring[oldest % MERGES_KEPT].known : NULL;
}

/* NULL if memory has run out. */
static merge_log *log_of(uint32_t slot) {
    HC_FOREACH (log, &logs)
        if ((*log)->slot == slot) return *log;

    merge_log *log = hc_check_alloc(sizeof *log);
    if (!log) return NULL;
    log->slot = slot;
    bool has_room = hc_check_had_memory(HC_RESERVE(&logs, logs.count + 1));
    if (has_room && hc_check_had_memory(hc_timeline_init(&log->all))) {
        logs.items[logs.count++] = log;
        return log;
    }
    hc_free(log);
    return NULL;
}

void hc_order_merge(hc_stamp waiter, const hc_moment *cause) {
    merge_log *log = log_of(waiter.slot);
    if (!log || hc_timeline_knows(&log->all, cause->stamp)) return;

    hc_timeline_learn(&log->all, cause);
    HC_FOREACH (other, &logs) {
        const hc_moment *indirect = known_through(*other, cause);
        if (indirect) hc_timeline_learn(&log->all, indirect);
    }

    merge *newest = &log->ring[log->total++ % MERGES_KEPT];
    hc_moment_drop(&newest->known);
    *newest = (merge){.count = waiter.count, .known = hc_timeline_moment(&log->all)};
}

bool hc_order_knows(const hc_moment *moment, hc_stamp stamp) {
    if (hc_moment_count(moment, stamp.slot) >= stamp.count) return true;
    HC_FOREACH (log, &logs) {
        const hc_moment *indirect = known_through(*log, moment);
        if (indirect && hc_moment_count(indirect, stamp.slot) >= stamp.count) return true;
    }
    return false;
}

void hc_order_catch_up(hc_timeline *host) {
    hc_moment now = hc_timeline_moment(host);
    HC_FOREACH (log, &logs) {
        const hc_moment *indirect = known_through(*log, &now);
        if (indirect) hc_timeline_witness(host, indirect);
    }
    hc_moment_drop(&now);
}

/* The moments published there, less those that a later one knows. */
static struct point {
    hc_spinlock lock;
    HC_VECTOR(hc_moment) moments;
} points[1 << POINT_BITS];

static struct point *lock_point(uintptr_t key) {
    struct point *p = &points[key * UINT64_C(0x9E3779B97F4A7C15) >> (64 - POINT_BITS)];
    hc_spin_lock(&p->lock);
    return p;
}

void hc_order_publish(uintptr_t key, const hc_moment *moment) {
    struct point *p = lock_point(key);
    for (size_t i = p->moments.count; i-- > 0;) {
        hc_moment *old = &p->moments.items[i];
        if (hc_moment_count(moment, old->stamp.slot) < old->stamp.count) continue;
        hc_moment_drop(old);
        *old = p->moments.items[--p->moments.count];
    }

    if (HC_RESERVE(&p->moments, p->moments.count + 1) == HC_OK)
        p->moments.items[p->moments.count++] = hc_moment_copy(moment);
    hc_spin_unlock(&p->lock);
}

void hc_order_collect(uintptr_t key, void (*visit)(void *, const hc_moment *), void *context) {
    struct point *p = lock_point(key);
    for (size_t i = 0; i < p->moments.count; i++) visit(context, &p->moments.items[i]);
    hc_spin_unlock(&p->lock);
}

void hc_order_publish_thread(uintptr_t key) {
    hc_thread *thread = hc_thread_current();
    if (!thread || !thread->timeline.now) return;
    hc_moment now = hc_timeline_moment(&thread->timeline);
    hc_order_publish(key, &now);
    hc_moment_drop(&now);
}

/* A thread that has made no call gets a clock only when there is something to learn. */
static void learn(void *unused, const hc_moment *moment) {
    hc_thread *thread;
    (void)unused;
    if (hc_thread_get(&thread) == HC_OK) hc_timeline_learn(&thread->timeline, moment);
}

void hc_order_collect_thread(uintptr_t key) {
    hc_order_collect(key, learn, NULL);
}
