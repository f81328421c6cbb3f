#include "tools/check/backlog.h"

#include "tools/check/blocks.h"

/* A launch, or else a change. The first is always a launch. */
typedef struct entry {
    STAILQ_ENTRY(entry) link;
    hc_queued_launch launch;
    const char *address;
    size_t size;
    hc_actor actor;
} entry;

static STAILQ_HEAD(, entry) entries = STAILQ_HEAD_INITIALIZER(entries);
static atomic_size_t launch_count;

static bool add(entry like) {
    entry *e = hc_check_alloc(sizeof *e);
    if (!e) return false;
    *e = like;
    STAILQ_INSERT_TAIL(&entries, e, link);
    if (e->launch.plan) launch_count++;
    return true;
}

bool hc_backlog_add_launch(hc_queued_launch launch) {
    hc_check_lock();
    bool is_added = add((entry){.launch = launch});
    hc_check_unlock();
    return is_added;
}

bool hc_backlog_add_change(const void *address, size_t size, hc_actor actor) {
    return launch_count > 0 && add((entry){.address = address, .size = size, .actor = actor});
}

bool hc_backlog_is_empty(void) {
    return launch_count == 0;
}

hc_queued_launch hc_backlog_first(void) {
    if (hc_backlog_is_empty()) return (hc_queued_launch){0};
    hc_check_lock();
    const entry *first = STAILQ_FIRST(&entries);
    hc_queued_launch launch = first ? first->launch : (hc_queued_launch){0};
    hc_check_unlock();
    return launch;
}

static void make_change(const entry *e) {
    hc_shadow *s = hc_shadow_at(e->address);
    if (!s || !s->allocation) return;
    size_t offset = (size_t)(e->address - s->address);
    if (e->size)
        hc_blocks_add(s, HC_TENSOR_BLOCK, offset, e->size, e->actor);
    else
        hc_blocks_release(s, offset, e->actor);
}

static void advance_locked(void) {
    entry *e = STAILQ_FIRST(&entries);
    if (!e) return;
    do {
        if (!e->launch.plan) make_change(e);
        STAILQ_REMOVE_HEAD(&entries, link);
        hc_free(e);
        e = STAILQ_FIRST(&entries);
    } while (e && !e->launch.plan);
    launch_count--;
}

void hc_backlog_advance(void) {
    hc_check_lock();
    advance_locked();
    hc_check_unlock();
}

void hc_backlog_flush(void) {
    hc_check_lock();
    while (launch_count > 0) advance_locked();
    hc_check_unlock();
}
