#include "tools/check/shadow.h"

#include "tools/check/blocks.h"
#include "tools/check/caller.h"
#include "tools/check/guard.h"

/* An ended allocation is remembered at a cost of about 400 bytes, and its addresses. */
enum { MOST_ENDED = 1 << 18 };
#define MOST_ENDED_BYTES ((size_t)1 << 41)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool holder_was_inside;

static hc_intervals views; /* by address, each with its shadow */
static STAILQ_HEAD(, hc_shadow) ended = STAILQ_HEAD_INITIALIZER(ended);
static size_t ended_count, ended_bytes;

void hc_check_lock(void) {
    bool was_inside = hc_check_preload->set_inside(true);
    pthread_mutex_lock(&lock);
    holder_was_inside = was_inside;
}

void hc_check_unlock(void) {
    bool was_inside = holder_was_inside;
    pthread_mutex_unlock(&lock);
    hc_check_preload->set_inside(was_inside);
}

hc_shadow *hc_shadow_at(const void *address) {
    const hc_interval *view = hc_intervals_find(&views, (uintptr_t)address, (uintptr_t)address + 1);
    return view ? view->payload[0] : NULL;
}

void hc_shadows_visit(void (*visit)(hc_shadow *)) {
    for (const hc_interval *view = hc_intervals_find(&views, 0, SIZE_MAX); view;
         view = hc_intervals_find(&views, view->high, SIZE_MAX))
        visit(view->payload[0]);
}

const hc_loss *hc_shadow_loss(hc_shadow *shadow, size_t low, size_t high) {
    const hc_interval *found = hc_intervals_find(&shadow->freed, low, high);
    return found ? (const hc_loss *)found->payload : NULL;
}

void hc_finding_add_allocation(json_t *finding, const hc_shadow *s) {
    if (s->kind == HC_MEMORY_POOL)
        hc_finding_add(finding, s->made_by, "the pool at %p was made", (void *)s->address);
    else
        hc_finding_add(finding, s->made_by, "the %zu bytes of %s at %p were allocated", s->size,
                       hc_memory_kind_name(s->kind), (void *)s->address);
}

void hc_report_use_after_free(const hc_shadow *s, hc_actor user, const hc_loss *loss) {
    hc_actor freer = loss ? loss->by : (hc_actor){0};
    bool was_queued = user.sequence < freer.sequence;
    json_t *finding = hc_finding_begin("use-after-free", user, freer);
    hc_finding_add(finding, user, "used");
    if (loss) hc_finding_add(finding, freer, "freed");
    hc_finding_add_allocation(finding, s);

    if (was_queued)
        hc_finding_end(
            finding,
            "Synchronise that stream, or an event recorded after the task, before freeing.",
            "%s frees memory that %s uses, without having waited for it", hc_actor_name(freer).text,
            hc_actor_name(user).text);
    else
        hc_finding_end(finding,
                       user.captured_at ? "Keep the memory for as long as the graph is replayed."
                                        : "Free the memory after its last use, and only once.",
                       "%s uses memory that %s", hc_actor_name(user).text,
                       loss ? "has been freed" : "has been released, or is not mapped");
}

static void warn_of_blind_spot(const hc_shadow *s, const char *message, const char *advice) {
    json_t *finding = hc_finding_begin("incomplete", s->made_by, (hc_actor){0});
    hc_finding_set_severity(finding, "warning");
    hc_finding_add_allocation(finding, s);
    hc_finding_end(finding, advice, "%s", message);
}

void hc_shadow_added(hc_allocation *a) {
    hc_shadow *s = hc_check_alloc(sizeof *s);
    a->slots[HC_CHECKER] = s;
    if (!s) return;

    *s = (hc_shadow){.allocation = a,
                     .kind = a->kind,
                     .device = hc_is_host_memory(a->kind) ? -1 : a->device,
                     .size = a->size,
                     .made_by = hc_caller(),
                     .is_shared = a->kind == HC_MEMORY_IMPORTED};
    TAILQ_INIT(&s->by_age);
    TAILQ_INIT(&s->summaries);

    hc_check_lock();
    bool has_view = a->kind != HC_MEMORY_REGISTERED && hc_view_create(&s->view, a);
    s->address = a->address;
    uintptr_t start = (uintptr_t)s->address;
    hc_interval *entry =
        has_view ? hc_intervals_put(&views, start, start + s->view.addresses.size, sizeof s) : NULL;
    if (entry) entry->payload[0] = s;
    if (s->view.pages.start) hc_guards_begin(s);

    if (a->kind == HC_MEMORY_REGISTERED) /* it has no second mapping for tasks to use */
        warn_of_blind_spot(s, "host code's own accesses to registered memory are not checked",
                           "Use aclrtMallocHost, whose memory is checked in full.");
    if (a->kind == HC_MEMORY_IMPORTED)
        warn_of_blind_spot(s, "races between processes on imported memory are not checked",
                           "See that an event or a synchronise orders the processes' uses.");
    hc_check_unlock();
}

static void discard_oldest(void) {
    hc_shadow *s = STAILQ_FIRST(&ended);
    STAILQ_REMOVE_HEAD(&ended, ended_link);
    ended_bytes -= s->view.addresses.size;
    ended_count--;

    hc_intervals_remove(&views, (uintptr_t)s->address,
                        (uintptr_t)s->address + s->view.addresses.size);
    hc_view_destroy(&s->view);
    hc_intervals_remove(&s->freed, 0, SIZE_MAX);
    hc_free(s);
}

void hc_shadow_ended(hc_allocation *a) {
    hc_shadow *s = hc_shadow_of(a);
    if (!s) return;

    hc_check_lock();
    a->slots[HC_CHECKER] = NULL;
    a->address = a->data;
    s->allocation = NULL;
    hc_guards_end(s);
    hc_view_drop_pages(&s->view);
    hc_written_report_doubts(s);
    hc_history_forget(s, 0, SIZE_MAX, true);
    hc_blocks_forget(s, 0, SIZE_MAX);
    hc_intervals_remove(&s->heaps, 0, SIZE_MAX);
    hc_contents_clear(&s->contents);

    STAILQ_INSERT_TAIL(&ended, s, ended_link);
    ended_bytes += s->view.addresses.size;
    ended_count++;
    while (ended_count > MOST_ENDED || ended_bytes > MOST_ENDED_BYTES) discard_oldest();
    hc_check_unlock();
}

static void note_loss(hc_shadow *s, size_t low, size_t high) {
    hc_interval *range = hc_intervals_put(&s->freed, low, high, sizeof(hc_loss));
    if (!range) return;
    hc_loss *loss = (hc_loss *)range->payload;
    *loss = (hc_loss){.by = hc_caller()};
    hc_history_check_free(s, low, high, loss);
    hc_history_forget(s, low, high, true);
    hc_guards_end(s);
    hc_view_close(&s->view);
}

void hc_shadow_changed(hc_allocation *a, hc_memory_change change, size_t offset, size_t size) {
    hc_shadow *s = hc_shadow_of(a);
    if (!s) return;

    hc_check_lock();
    switch (change) {
    case HC_PART_LEASED: hc_history_forget(s, offset, offset + size, false); /* fall through */
    case HC_PART_SHRUNK: hc_blocks_add(s, HC_POOL_BLOCK, offset, size, hc_caller()); break;
    case HC_PART_MAPPED_SHARED: s->is_shared = true; s->device = -1; /* fall through */
    case HC_PART_MAPPED:
        for (hc_interval *r; (r = hc_intervals_find(&s->freed, offset, offset + size));) {
            ((hc_loss *)r->payload)->is_mapped_again = true;
            size -= HC_MIN(size, r->high - offset);
            offset = r->high;
        }
        break;
    case HC_PART_FREED:
        /* A pool promises that queued work keeps its memory. */
        if (s->kind != HC_MEMORY_POOL) note_loss(s, offset, offset + size);
        break;
    }
    hc_check_unlock();
}
