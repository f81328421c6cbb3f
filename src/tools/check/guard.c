#include "tools/check/guard.h"

#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "memory/pages.h"
#include "tools/check/caller.h"
#include "tools/check/order.h"

enum { LOOK_BACK = 16, SLOTS = 1 << 16 };

/* A queued task's access. */
typedef struct guard {
    hc_shape shape;
    bool writes;
    hc_actor actor;
    hc_stamp stamp;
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
} suspicion;

static LIST_HEAD(, hc_guards) guarded;
static HC_VECTOR(suspicion) suspicions;
static uint64_t settled[SLOTS];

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

void hc_guards_add(hc_shadow *s, const hc_access *access, hc_actor actor, hc_stamp stamp) {
    guard one = {.shape = hc_shape_of(access),
                 .writes = access->mode == HC_WRITE,
                 .actor = actor,
                 .stamp = stamp};
    if (!s->view.pages.start || s->freed.count || !one.shape.run) return;

    hc_guards *g = s->guards;
    if (!g) {
        g = s->guards = hc_check_alloc(sizeof *g + page_count(s) * sizeof *g->pages);
        if (!g) return;
        g->shadow = s;
        LIST_INSERT_HEAD(&guarded, g, link);
        widen_bounds(s);
    }

    for (size_t i = g->list.count - HC_MIN(g->list.count, LOOK_BACK); i < g->list.count; i++) {
        guard *old = &g->list.items[i];
        if (is_repeat(old, &one)) {
            *old = one;
            return;
        }
    }

    if (hc_check_had_memory(HC_PUSH(&g->list, one))) count(g, &one, 1);
}

void hc_guards_drop(hc_shadow *s) {
    if (!s->guards) return;
    LIST_REMOVE(s->guards, link);
    hc_free(s->guards->list.items);
    hc_free(s->guards);
    s->guards = NULL;
}

void hc_guards_lift_witnessed(void) {
    if (LIST_EMPTY(&guarded)) return;
    for (hc_guards *g = LIST_FIRST(&guarded), *next; g; g = next) {
        next = LIST_NEXT(g, link);
        for (size_t i = g->list.count; i-- > 0;)
            if (hc_stamp_witnessed(g->list.items[i].stamp)) lift(g, i);
        if (g->list.count == 0) hc_guards_drop(g->shadow);
    }
    update_bounds();
}

static void report_race(const suspicion *s) {
    json_t *finding = hc_finding_begin("host-race", s->guard.actor, s->host);
    char advice[160];
    snprintf(advice, sizeof advice,
             "Call aclrtSynchronizeStream on stream %u first, or synchronise an event recorded "
             "after the task.",
             s->guard.actor.stream);

    hc_finding_add(finding, s->guard.actor, "queued");
    hc_finding_add(finding, s->host, "%s", s->host_writes ? "written" : "read");
    hc_finding_add(finding, s->allocator, "the pinned memory was allocated");
    hc_finding_end(
        finding, advice,
        "host code %s byte %zu of pinned memory before it has waited for %s, which %s it",
        s->host_writes ? "writes" : "reads", s->byte, hc_actor_name(s->guard.actor).text,
        s->guard.writes ? "writes" : "reads");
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

/* A guard that has been touched is lifted, or a loop over its bytes would fault at each. */
static void suspect(hc_guards *g, size_t index, hc_actor host, size_t byte, bool writes) {
    hc_thread *thread;
    suspicion s = {.guard = g->list.items[index],
                   .host = host,
                   .allocator = g->shadow->made_by,
                   .byte = byte,
                   .host_writes = writes};
    lift(g, index);
    if (hc_thread_get(&thread) != HC_OK) return;
    s.stamp = hc_timeline_tick(&thread->timeline);
    hc_order_publish_thread(HC_ALL_HOST_THREADS);
    if (settled[s.guard.stamp.slot] >= s.guard.stamp.count || HC_PUSH(&suspicions, s) != HC_OK)
        report_race(&s);
}

static _Noreturn void report_wild_access(hc_shadow *s, size_t offset, hc_actor host, bool writes) {
    const hc_loss *loss = hc_shadow_loss(s, offset, offset + 1);
    bool is_pinned = s->kind == HC_MEMORY_PINNED;
    if (is_pinned && loss) {
        hc_report_use_after_free(s, host, loss);
        hc_check_end_program();
    }

    json_t *finding =
        hc_finding_begin(is_pinned ? "out-of-bounds" : "host-access", host, s->made_by);
    hc_finding_add(finding, host, "%s", writes ? "written" : "read");
    hc_finding_add_allocation(finding, s);
    hc_finding_end(
        finding,
        is_pinned ? "Check the index." : "Copy it to or from host memory with aclrtMemcpy.",
        "host code %s byte %zu of %s, which %s", writes ? "writes" : "reads", offset,
        hc_memory_kind_name(s->kind), is_pinned ? "is past its end" : "it cannot reach on an NPU");
    hc_check_end_program();
}

/* Without `host`, it only tells whether there is anything to report. */
static bool examine(hc_shadow *s, size_t offset, size_t size, bool writes, const hc_actor *host) {
    bool is_mapped = s->kind == HC_MEMORY_PINNED && !s->freed.count &&
                     offset + size <= hc_round_up(s->size, hc_page_size());
    if (!is_mapped && host) report_wild_access(s, offset, *host, writes);
    if (!is_mapped) return true;
    if (!s->guards) return false;

    hc_shape touched = hc_shape_dense(offset, size);
    for (size_t i = s->guards->list.count; i-- > 0;) {
        size_t byte;
        const guard *one = &s->guards->list.items[i];
        if (hc_stamp_witnessed(one->stamp) || !hc_process_usable()) {
            lift(s->guards, i);
        } else if ((writes || one->writes) && hc_shapes_meet(&one->shape, &touched, &byte)) {
            if (!host) return true;
            suspect(s->guards, i, *host, byte, writes);
        }
    }
    return false;
}

/* Returns with the lock held, and gives the shadow if the address is one of ours. */
static hc_shadow *lock_and_examine(const char *address, size_t size, bool writes,
                                   const void *instruction) {
    hc_check_lock();
    hc_shadow *s = hc_shadow_at(address);
    if (!s || !examine(s, (size_t)(address - s->address), size, writes, NULL)) return s;

    hc_check_unlock();
    hc_actor host = hc_actor_here(hc_site_of_host_access(instruction));
    hc_check_lock();
    s = hc_shadow_at(address);
    if (s) examine(s, (size_t)(address - s->address), size, writes, &host);
    return s;
}

void hc_guards_touched(const void *address, size_t size, bool writes) {
    lock_and_examine(address, size, writes, NULL);
    hc_check_unlock();
}

void *hc_guards_bypass(const void *address) {
    hc_check_lock();
    const hc_shadow *s = hc_shadow_at(address);
    size_t offset = s ? (size_t)((const char *)address - s->address) : 0;
    /* Of other memory too, so that the call succeeds and the access is then reported. */
    void *other =
        s && s->allocation && offset < s->size ? s->allocation->data + offset : (void *)address;
    hc_check_unlock();
    return other;
}

/* An access to a guard's neighbour is let through. On x86-64 the processor traps after that one
 * instruction, and the page is guarded again. Elsewhere it stays open. */
#ifdef __x86_64__
enum { TRAP_FLAG = 0x100, WRITE_FAULT = 2 };
#define INSTRUCTION(machine) ((machine)->gregs[REG_RIP])
#define IS_WRITE(machine) ((machine)->gregs[REG_ERR] & WRITE_FAULT)
#define SET_STEPPING(machine, on)                                                                  \
    ((machine)->gregs[REG_EFL] = ((machine)->gregs[REG_EFL] & ~TRAP_FLAG) | ((on) ? TRAP_FLAG : 0))
#else
#define INSTRUCTION(machine) ((void)(machine), NULL)
#define IS_WRITE(machine) false
#define SET_STEPPING(machine, on) (void)(machine)
#endif

static _Thread_local struct {
    size_t count;
    char *pages[8];
} opened;

static bool close_pages(mcontext_t *machine) {
    if (opened.count == 0) return false;
    hc_check_lock();
    while (opened.count > 0) {
        const char *page = opened.pages[--opened.count];
        hc_shadow *s = hc_shadow_at(page);
        size_t index = s ? (size_t)(page - s->address) / hc_page_size() : 0;
        if (s && s->guards) protect(s, index, index + 1);
    }
    hc_check_unlock();
    SET_STEPPING(machine, false);
    return true;
}

/* Returns with the lock held. Gives the shadow if the address is in a page of pinned memory. */
static hc_shadow *lock_page(const char *address, size_t *page) {
    hc_check_lock();
    hc_shadow *s = hc_shadow_at(address);
    *page = s ? (size_t)(address - s->address) / hc_page_size() : 0;
    return s && *page < page_count(s) ? s : NULL;
}

static bool is_readable(const char *address) {
    size_t page;
    const hc_shadow *s = lock_page(address, &page);
    bool readable = s && protection_of(s->guards, page) == PROT_READ;
    hc_check_unlock();
    return readable;
}

/* If the page is guarded too, the access faults again. */
static bool page_in(const char *address) {
    size_t page;
    hc_shadow *s = lock_page(address, &page);
    bool was_absent = s && hc_view_page_in(&s->view, page, protection_of(s->guards, page));
    hc_check_unlock();
    return was_absent;
}

bool hc_guards_handle_signal(int number, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    if (number == SIGTRAP) return close_pages(machine);
    char *address = info->si_addr, *page = address - (uintptr_t)address % hc_page_size();
    if (page_in(address)) return true;

    bool writes = INSTRUCTION(machine) ? IS_WRITE(machine) : is_readable(address);
    hc_shadow *s = lock_and_examine(address, 1, writes, (const void *)INSTRUCTION(machine));
    bool is_open = s && hc_view_open(&s->view, (size_t)(page - s->address) / hc_page_size());
    if (is_open && s->guards && opened.count < HC_COUNT(opened.pages)) {
        opened.pages[opened.count++] = page;
        SET_STEPPING(machine, true);
    }
    hc_check_unlock();
    return is_open;
}
