#include "tools/check/guard.h"

#include <stdio.h>
#include <sys/mman.h>

#include "memory/pages.h"
#include "tools/check/caller.h"
#include "tools/check/order.h"
#include "tools/check/threads.h"

enum { LOOK_BACK = 16, SLOTS = 1 << 16, MOST_WATCHES = 64, ACCESSES_WATCHED = 8 };

/* A task's access. A watch that no task has left has no stamp, and counts as writing. */
typedef struct guard {
    hc_shape shape;
    bool writes;
    hc_actor actor;
    hc_stamp stamp;
    uint64_t watch;    /* its number if it is one, and otherwise 0 */
    int accesses_left; /* that a watch will see */
} guard;

/* How many guards cover a page. */
typedef struct page_guards {
    uint32_t readers, writers;
} page_guards;

typedef struct hc_guards {
    hc_shadow *shadow;
    LIST_ENTRY(hc_guards) link;
    HC_VECTOR(guard) list;
    page_guards pages[];
} hc_guards;

/* The host has touched a guard's bytes. A callback or a value wait may yet order the task after. */
typedef struct suspicion {
    guard guard;
    hc_actor host, allocator;
    hc_stamp stamp;
    size_t byte;
    bool host_writes;
    const char *kind_word;
} suspicion;

static LIST_HEAD(, hc_guards) guarded;
static HC_VECTOR(suspicion) suspicions;
static uint64_t settled[SLOTS];

static TAILQ_HEAD(, hc_shadow) pinned = TAILQ_HEAD_INITIALIZER(pinned); /* the latest first */
static hc_guards *watched[MOST_WATCHES]; /* by a watch's number. Some have been lifted. */
static uint64_t last_watch;

static int protection_of(const hc_guards *g, size_t page) {
    if (g && g->pages[page].writers) return PROT_NONE;
    if (g && g->pages[page].readers) return PROT_READ;
    return PROT_READ | PROT_WRITE;
}

static void protect(hc_shadow *s, size_t first, size_t end) {
    for (size_t next = first; first < end; first = next) {
        int protection = protection_of(s->guards, first);
        while (next < end && protection_of(s->guards, next) == protection) next++;
        hc_view_protect(&s->view, first, next, protection);
    }
}

static size_t page_count(const hc_shadow *s) {
    return s->view.pages.size / hc_page_size();
}

/* How often the protection changes within these pages, and on either side of them. */
static long count_boundaries(const hc_guards *g, size_t first, size_t end) {
    long boundaries = 0;
    for (size_t page = HC_MAX(first, 1); page <= end && page < page_count(g->shadow); page++)
        boundaries += protection_of(g, page - 1) != protection_of(g, page);
    return boundaries;
}

static void count(hc_guards *g, const guard *one, int change) {
    size_t first = one->shape.low / hc_page_size();
    size_t end = (one->shape.high - 1) / hc_page_size() + 1;
    long boundaries_before = count_boundaries(g, first, end);
    bool differs = false;
    for (size_t page = first; page < end; page++) {
        int before = protection_of(g, page);
        uint32_t *guards = one->writes ? &g->pages[page].writers : &g->pages[page].readers;
        assert(change > 0 || *guards > 0);
        *guards += (uint32_t)change;
        differs |= protection_of(g, page) != before;
    }
    if (!differs) return;

    hc_view_add_boundaries(&g->shadow->view, count_boundaries(g, first, end) - boundaries_before);
    protect(g->shadow, first, end);
}

static void lift(hc_guards *g, size_t index) {
    count(g, &g->list.items[index], -1);
    g->list.items[index] = g->list.items[--g->list.count];
}

static void widen_bounds(const hc_shadow *s) {
    uintptr_t from = (uintptr_t)s->address, to = from + s->size;
    if (from < hc_check_hooks.guarded_from) hc_check_hooks.guarded_from = from;
    if (to > hc_check_hooks.guarded_to) hc_check_hooks.guarded_to = to;
}

static void update_bounds(void) {
    uintptr_t from = UINTPTR_MAX, to = 0;
    const hc_guards *g;
    LIST_FOREACH (g, &guarded, link) {
        from = HC_MIN(from, (uintptr_t)g->shadow->address);
        to = HC_MAX(to, (uintptr_t)g->shadow->address + g->shadow->size);
    }
    hc_check_hooks.guarded_from = from;
    hc_check_hooks.guarded_to = to;
}

static bool is_repeat(const guard *a, const guard *b) {
    if (a->stamp.slot != b->stamp.slot || a->writes != b->writes) return false;
    return hc_shape_covers(&a->shape, &b->shape) && hc_shape_covers(&b->shape, &a->shape);
}

/* NULL if it cannot have any. */
static hc_guards *guards_of(hc_shadow *s) {
    if (s->guards || !s->view.pages.start || s->freed.count) return s->guards;
    s->guards = hc_check_alloc(sizeof *s->guards + page_count(s) * sizeof(page_guards));
    if (!s->guards) return NULL;
    s->guards->shadow = s;
    LIST_INSERT_HEAD(&guarded, s->guards, link);
    widen_bounds(s);
    return s->guards;
}

static void drop(hc_guards *g) {
    for (size_t i = 0; i < MOST_WATCHES; i++)
        if (watched[i] == g) watched[i] = NULL;
    g->shadow->guards = NULL;
    LIST_REMOVE(g, link);
    hc_free(g->list.items);
    hc_free(g);
}

void hc_guards_add(hc_shadow *s, const hc_access *access, hc_actor actor, hc_stamp stamp) {
    guard one = {.shape = hc_shape_of(access),
                 .writes = access->mode == HC_WRITE,
                 .actor = actor,
                 .stamp = stamp};
    hc_guards *g = one.shape.run ? guards_of(s) : NULL;
    if (!g) return;

    for (size_t i = g->list.count - HC_MIN(g->list.count, LOOK_BACK); i < g->list.count; i++) {
        guard *old = &g->list.items[i];
        if (old->stamp.count && is_repeat(old, &one)) {
            *old = one;
            return;
        }
    }

    if (hc_check_had_memory(HC_PUSH(&g->list, one))) count(g, &one, 1);
}

/* ---- Watches ---- */

/* It may lift the oldest watch, and so move another guard in any list to an earlier place. */
static void turn_into_watch(hc_guards *g, guard *one) {
    one->watch = ++last_watch;
    one->accesses_left = ACCESSES_WATCHED;

    hc_guards *oldest = watched[last_watch % MOST_WATCHES];
    watched[last_watch % MOST_WATCHES] = g;
    if (last_watch <= MOST_WATCHES || !oldest) return;
    for (size_t i = oldest->list.count; i-- > 0;) {
        if (oldest->list.items[i].watch != last_watch - MOST_WATCHES) continue;
        lift(oldest, i);
        return;
    }
}

static void watch_whole(hc_shadow *s) {
    hc_guards *g = s->size ? guards_of(s) : NULL;
    if (!g) return;
    for (size_t i = 0; i < HC_MIN(g->list.count, LOOK_BACK); i++) {
        if (g->list.items[i].stamp.count) continue;
        turn_into_watch(g, &g->list.items[i]);
        return;
    }

    guard one = {.shape = hc_shape_dense(0, s->size), .writes = true};
    if (!hc_check_had_memory(HC_PUSH(&g->list, one))) return;
    count(g, &one, 1);
    turn_into_watch(g, &g->list.items[g->list.count - 1]);
}

static void drop_unused(void) {
    for (hc_guards *g = LIST_FIRST(&guarded), *next; g; g = next) {
        next = LIST_NEXT(g, link);
        if (g->list.count == 0) drop(g);
    }
    update_bounds();
}

void hc_guards_begin(hc_shadow *s) {
    TAILQ_INSERT_HEAD(&pinned, s, pinned_link);
    if (!hc_threads_are_several()) return;
    hc_guards *oldest = watched[(last_watch + 1) % MOST_WATCHES];
    watch_whole(s);
    if (oldest && oldest->list.count == 0) drop(oldest);
}

void hc_guards_end(hc_shadow *s) {
    if (s->guards) drop(s->guards);
    if (!s->pinned_link.tqe_prev) return;
    TAILQ_REMOVE(&pinned, s, pinned_link);
    s->pinned_link.tqe_prev = NULL;
}

void hc_guards_watch_latest(void) {
    hc_shadow *s = TAILQ_FIRST(&pinned);
    for (int i = 0; s && i < MOST_WATCHES / 2; i++, s = TAILQ_NEXT(s, pinned_link)) watch_whole(s);
}

static void lift_watches(hc_guards *g) {
    for (size_t i = g->list.count; i-- > 0;)
        if (g->list.items[i].watch) lift(g, i);
}

void hc_guards_unwatch(void) {
    if (hc_check_hooks.guarded_to == 0) return;
    hc_check_lock();
    hc_guards *g;
    LIST_FOREACH (g, &guarded, link) lift_watches(g);
    hc_check_unlock();
}

void hc_guards_lift_witnessed(void) {
    if (LIST_EMPTY(&guarded)) return;
    hc_guards *g;
    LIST_FOREACH (g, &guarded, link) {
        for (size_t i = g->list.count; i-- > 0;) {
            guard *one = &g->list.items[i];
            if (one->watch || !hc_stamp_witnessed(one->stamp)) continue;
            if (hc_threads_are_several())
                turn_into_watch(g, one);
            else
                lift(g, i);
        }
    }
    drop_unused();
}

/* ---- Judging an access ---- */

static void report_race(const suspicion *s) {
    json_t *finding = hc_finding_begin("host-race", s->guard.actor, s->host);
    char advice[160];
    if (s->guard.watch)
        snprintf(advice, sizeof advice,
                 "Another thread has waited for it. Wait on this one too, or order the two with a "
                 "mutex, a condition variable or a join.");
    else if (hc_site_is_in_framework(s->guard.actor.site))
        snprintf(advice, sizeof advice,
                 "After a non_blocking copy, synchronize its stream or a later event before "
                 "using the pinned tensor.");
    else
        snprintf(advice, sizeof advice,
                 "Call aclrtSynchronizeStream on stream %u first, or synchronise an event recorded "
                 "after the task.",
                 s->guard.actor.stream);

    hc_finding_add(finding, s->guard.actor, "queued");
    hc_finding_add(finding, s->host, "%s", s->host_writes ? "written" : "read");
    hc_finding_add(finding, s->allocator, "the %s memory was allocated", s->kind_word);
    hc_finding_end(finding, advice,
                   "host code %s byte %zu of %s memory before it has waited for %s, which %s it",
                   s->host_writes ? "writes" : "reads", s->byte, s->kind_word,
                   hc_actor_name(s->guard.actor).text, s->guard.writes ? "writes" : "reads");
}

void hc_guards_settle(const hc_moment *moment) {
    settled[moment->stamp.slot] = moment->stamp.count;
    for (size_t i = suspicions.count; i-- > 0;) {
        suspicion *s = &suspicions.items[i];
        if (s->guard.stamp.slot != moment->stamp.slot || s->guard.stamp.count > moment->stamp.count)
            continue;
        if (!hc_order_knows(moment, s->stamp)) report_race(s);
        *s = suspicions.items[--suspicions.count];
    }
}

hc_actor hc_touch_actor(hc_touch *t) {
    if (!t->actor.sequence) t->actor = hc_actor_here(hc_site_of_host_access(t->instruction));
    return t->actor;
}

/* Makes the access a step of this thread's. NULL if the thread can have no clock. */
static hc_thread *take_step(void) {
    hc_thread *thread;
    if (hc_thread_get(&thread) != HC_OK) return NULL;
    hc_timeline_tick(&thread->timeline);
    hc_order_publish_thread(HC_ALL_HOST_THREADS);
    return thread;
}

/* A guard that has been touched is lifted, or a loop over its bytes would fault at each. */
static void suspect(hc_guards *g, size_t index, hc_touch *t, size_t byte) {
    suspicion s = {.guard = g->list.items[index],
                   .host = hc_touch_actor(t),
                   .allocator = g->shadow->made_by,
                   .byte = byte,
                   .host_writes = t->writes,
                   .kind_word = hc_shadow_kind_word(g->shadow)};
    lift(g, index);
    const hc_thread *thread = take_step();
    if (!thread) return;
    s.stamp = (hc_stamp){.slot = thread->timeline.slot, .count = thread->timeline.now};
    if (settled[s.guard.stamp.slot] >= s.guard.stamp.count || HC_PUSH(&suspicions, s) != HC_OK)
        report_race(&s);
}

/* So that a task that some thread queues later is checked against it. */
static void remember(hc_shadow *s, hc_touch *t) {
    hc_thread *thread = hc_threads_is_pool_worker(hc_touch_actor(t).site) ? NULL : take_step();
    if (!thread) return;
    hc_moment now = hc_timeline_moment(&thread->timeline);
    hc_history_add(&(hc_use){.shadow = s,
                             .shape = t->shape,
                             .kind = t->writes ? HC_USE_WRITE : HC_USE_READ,
                             .actor = t->actor,
                             .moment = &now});
    hc_moment_drop(&now);
}

static bool is_excused(const guard *one, hc_touch *t) {
    if (!hc_stamp_witnessed(one->stamp)) return false;
    return !one->stamp.count || hc_threads_is_after(one->stamp) ||
           hc_threads_is_pool_worker(hc_touch_actor(t).site);
}

static bool share_a_page(const hc_shape *a, const hc_shape *b) {
    size_t page = hc_page_size();
    return a->low / page <= (b->high - 1) / page && b->low / page <= (a->high - 1) / page;
}

void hc_guards_check(hc_shadow *s, hc_touch *t) {
    hc_guards *g = s->guards;
    if (!g) return;
    /* A forked child has no tasks. */
    while (!hc_process_usable() && g->list.count > 0) lift(g, g->list.count - 1);

    bool is_watched = false, has_raced = false;
    for (size_t i = g->list.count; i-- > 0;) {
        size_t byte;
        guard *one = &g->list.items[i];
        bool conflicts =
            (t->writes || one->writes) && hc_shapes_meet(&one->shape, &t->shape, &byte);
        if (conflicts && !is_excused(one, t)) {
            suspect(g, i, t, byte);
            has_raced = true;
        } else if (one->watch && share_a_page(&one->shape, &t->shape)) {
            is_watched = true;
            if (--one->accesses_left == 0) lift(g, i);
        } else if (!one->watch && conflicts) { /* it has only just been waited for */
            lift(g, i);
        }
    }
    /* Otherwise this thread's next access would be reported again, if the task had not yet run. */
    if (has_raced) lift_watches(g);
    if (is_watched && !has_raced) remember(s, t);
}

int hc_guards_protection(const hc_shadow *s, size_t page) {
    return protection_of(s->guards, page);
}

void hc_guards_restore(hc_shadow *s, size_t page) {
    if (s->guards) protect(s, page, page + 1);
}
