/* Accesses are checked as tasks start. Of two that race, whichever runs second finds the other.
 * One is forgotten once a later one is ordered after it and covers its bytes, since whatever
 * would race with the earlier then races with the later.
 *
 * An allocation with too many has its oldest folded into summaries, one for each stream's reads and
 * one for its writes. An access that is ordered after a summary is ordered after all that went into
 * it. For one that is not, we can no longer tell, and say so. */
#include <stdio.h>

#include "tools/check/blocks.h"
#include "tools/check/order.h"
#include "tools/check/threads.h"

enum { MOST_REMEMBERED = 1 << 18 }; /* for each allocation: about 80 MB */

/* Sorted by these, so that those near a range are a short stretch for each magnitude of size. */
typedef struct hc_past_access {
    bool writes;
    int magnitude;
    hc_shape shape;
    uint64_t serial;
    hc_use_kind kind;
    hc_actor actor;
    hc_moment moment;
    hc_shadow *shadow;
    hc_block *block; /* a reference, or NULL */
    bool is_summary;
    RB_ENTRY(hc_past_access) node;
    TAILQ_ENTRY(hc_past_access) link; /* among the shadow's summaries, or its accesses by age */
} past;

static uint64_t last_serial;

static int compare(const past *a, const past *b) {
    if (a->writes != b->writes) return a->writes - b->writes;
    if (a->magnitude != b->magnitude) return a->magnitude - b->magnitude;
    if (a->shape.low != b->shape.low) return a->shape.low < b->shape.low ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

RB_GENERATE_INTERNAL(hc_history, hc_past_access, node, compare, __attribute__((unused)) static)

static int magnitude_of(const hc_shape *shape) {
    return 64 - __builtin_clzll(shape->high - shape->low);
}

static struct hc_past_list *list_of(const past *p) {
    return p->is_summary ? &p->shadow->summaries : &p->shadow->by_age;
}

static void insert(past *p) {
    p->serial = ++last_serial;
    RB_INSERT(hc_history, &p->shadow->history, p);
    TAILQ_INSERT_TAIL(list_of(p), p, link);
    if (!p->is_summary) p->shadow->remembered++;
}

static void take_out(past *p) {
    RB_REMOVE(hc_history, &p->shadow->history, p);
    TAILQ_REMOVE(list_of(p), p, link);
    if (!p->is_summary) p->shadow->remembered--;
}

static void forget(past *p) {
    take_out(p);
    hc_moment_drop(&p->moment);
    hc_release(p->block);
    hc_free(p);
}

/* It takes the place of its stream's summary, since a stream's accesses come in their order. */
static void turn_into_summary(past *p) {
    size_t low = p->shape.low, high = p->shape.high;
    past *old;
    TAILQ_FOREACH (old, &p->shadow->summaries, link)
        if (old->kind == p->kind && old->moment.stamp.slot == p->moment.stamp.slot) break;
    if (old) {
        low = HC_MIN(low, old->shape.low);
        high = HC_MAX(high, old->shape.high);
        forget(old);
    }

    take_out(p);
    p->is_summary = true;
    p->shape = hc_shape_dense(low, high - low);
    p->magnitude = magnitude_of(&p->shape);
    insert(p);
}

static void report_doubt(const past *summary, hc_actor later) {
    json_t *finding = hc_finding_begin("incomplete", summary->actor, later);
    hc_finding_add(finding, summary->actor, "the last access that was forgotten");
    hc_finding_add(finding, later, "not ordered after it");
    hc_finding_add_allocation(finding, summary->shadow);
    hc_finding_end(finding, "Order the two, or check a shorter run.",
                   "%s may conflict with an earlier access, but only the latest %d to one "
                   "allocation are remembered",
                   hc_actor_name(later).text, MOST_REMEMBERED);
}

/* Gives whether to forget it. */
typedef bool visitor(const past *p, void *context);

/* Those like the key, from its start up to `last_start`, that end after `low`. */
static void visit_stretch(hc_shadow *s, past *key, size_t last_start, size_t low, visitor *visit,
                          void *context) {
    past *next = RB_NFIND(hc_history, &s->history, key);
    while (next) {
        past *p = next;
        bool is_like_key = p->writes == key->writes && p->magnitude == key->magnitude;
        if (!is_like_key || p->shape.low > last_start) return;

        next = RB_NEXT(hc_history, &s->history, p);
        if (p->shape.high > low && visit(p, context)) forget(p);
    }
}

static void visit_range(hc_shadow *s, bool writes, size_t low, size_t high, visitor *visit,
                        void *context) {
    for (past key = {.writes = writes};; key.magnitude++) {
        key.shape.low = 0;
        const past *first = RB_NFIND(hc_history, &s->history, &key);
        if (!first || first->writes != writes) return;
        key.magnitude = first->magnitude;
        key.shape.low = low - HC_MIN(low, (size_t)1 << key.magnitude);
        visit_stretch(s, &key, high - 1, low, visit, context);
    }
}

static void add_to_finding(json_t *finding, const past *p) {
    size_t start = p->block ? p->block->low : 0;
    hc_finding_add(finding, p->actor, "%s bytes %zu to %zu are %s",
                   p->shape.rank ? "strided" : "the", p->shape.low - start,
                   p->shape.high - 1 - start, p->writes ? "written" : "read");
}

static const char *verb_of(const past *p) {
    return p->writes ? "writes" : "reads";
}

static void report_host_race(const past *host, const past *task, size_t shared) {
    json_t *finding = hc_finding_begin("host-race", task->actor, host->actor);
    hc_finding_add(finding, task->actor, "queued");
    hc_finding_add(finding, host->actor, "%s", host->writes ? "written" : "read");
    hc_finding_add_allocation(finding, host->shadow);
    hc_finding_end(finding, "Order the two threads with a mutex, a condition variable or a join.",
                   "host code %s byte %zu of %s memory and %s %s it, with no order between them",
                   verb_of(host), shared, hc_shadow_kind_word(host->shadow),
                   hc_actor_name(task->actor).text, verb_of(task));
}

/* The allocator has taken the first's block back, and lent its bytes to the second. */
static void report_early_reuse(json_t *finding, const past *first, const past *second) {
    const hc_block *block = first->block;
    hc_finding_add_memory(finding, first->shadow, block);
    hc_finding_add(finding, block->released_by, "it was released");
    hc_finding_add(finding, second->block->made_by, "its memory was lent again");
    const char *advice =
        block->kind == HC_TENSOR_BLOCK
            ? "Call record_stream on a tensor for each other stream that uses it, and have a "
              "stream wait for a new tensor's own before it first uses that (wait_stream)."
            : "Do not lend memory again until each stream that used it has been waited for.";
    hc_finding_end(finding, advice,
                   "%s %s a %s, which is then released, and %s %s the memory for its next owner, "
                   "with no order between them",
                   hc_actor_name(first->actor).text, verb_of(first), hc_part_name(block->kind),
                   hc_actor_name(second->actor).text, verb_of(second));
}

static void advise(hc_actor first, hc_actor second, char *advice, size_t size) {
    if (first.stream == HC_HOST)
        snprintf(advice, size,
                 "Order the two threads with a mutex, a condition variable or a join.");
    else if (second.stream == HC_HOST)
        snprintf(advice, size, "Call aclrtSynchronizeStream on stream %u before %s.", first.stream,
                 hc_site_call(second.site));
    else if (hc_site_is_in_framework(second.site))
        snprintf(advice, size,
                 "Have the second's stream wait for the first's, with wait_stream, wait_event, or "
                 "the wait of a collective's work.");
    else
        snprintf(advice, size,
                 "Record an event on stream %u after the first, and have stream %u wait for it "
                 "(aclrtStreamWaitEvent) before the second.",
                 first.stream, second.stream);
}

static void report_race(const past *a, const past *b, size_t shared) {
    if (hc_site_is_host_access(a->actor.site)) {
        report_host_race(a, b, shared);
        return;
    }
    const past *first = a->actor.sequence <= b->actor.sequence ? a : b;
    const past *second = first == a ? b : a;
    json_t *finding = hc_finding_begin("race", first->actor, second->actor);
    if (!finding) return;

    add_to_finding(finding, first);
    add_to_finding(finding, second);
    bool has_two_blocks = first->block && second->block && first->block != second->block;
    if (has_two_blocks && first->block->released_by.sequence) {
        report_early_reuse(finding, first, second);
        return;
    }

    char advice[512];
    advise(first->actor, second->actor, advice, sizeof advice);
    hc_finding_add_memory(finding, first->shadow, first->block);
    hc_finding_end(finding, advice, "%s %s %s and %s %s it, with no order between them",
                   hc_actor_name(first->actor).text, verb_of(first),
                   hc_byte_name(first->block, shared).text, hc_actor_name(second->actor).text,
                   verb_of(second));
}

static bool check_against(const past *old, void *context) {
    const past *fresh = context;
    size_t shared;
    if (hc_order_knows(&fresh->moment, old->moment.stamp)) {
        bool is_as_strong = fresh->writes || fresh->kind == old->kind;
        return is_as_strong && hc_shape_covers(&fresh->shape, &old->shape);
    }

    if (hc_site_is_host_access(fresh->actor.site)) return false; /* the guards have judged it */
    bool conflicts = (fresh->writes || old->writes) && old->kind != HC_USE_SIGNAL &&
                     hc_shapes_meet(&fresh->shape, &old->shape, &shared);
    if (conflicts && old->is_summary)
        report_doubt(old, fresh->actor);
    else if (conflicts)
        report_race(old, fresh, shared);
    return false;
}

static void check_losses(const past *p) {
    const hc_interval *range;
    for (size_t low = p->shape.low;
         (range = hc_intervals_find(&p->shadow->freed, low, p->shape.high)); low = range->high) {
        const hc_loss *loss = (const hc_loss *)range->payload;
        if (!loss->is_mapped_again || p->actor.sequence < loss->by.sequence)
            hc_report_use_after_free(p->shadow, p->actor, loss);
    }
}

void hc_history_add(const hc_use *use) {
    hc_shadow *s = use->shadow;
    const hc_shape *shape = &use->shape;
    hc_use_kind kind = use->kind;
    past *p = hc_check_alloc(sizeof *p);
    if (!p) return;
    *p = (past){.writes = kind == HC_USE_WRITE,
                .magnitude = magnitude_of(shape),
                .shape = *shape,
                .kind = kind,
                .actor = use->actor,
                .moment = hc_moment_copy(use->moment),
                .shadow = s,
                .block = hc_retain(use->block)};

    check_losses(p);
    if (kind != HC_USE_SIGNAL) visit_range(s, true, shape->low, shape->high, check_against, p);
    if (p->writes)
        visit_range(s, false, shape->low, shape->high, check_against, p);
    else /* reads do not race with reads, so it only looks for itself */
        visit_stretch(s, p, shape->low, shape->low, check_against, p);

    insert(p);
    if (s->remembered > MOST_REMEMBERED) turn_into_summary(TAILQ_FIRST(&s->by_age));
}

static bool is_over(const past *p) {
    return p->actor.stream == HC_HOST || hc_stamp_witnessed(p->moment.stamp);
}

/* Another thread's wait is not enough. Our own threads have no clocks, and go by anyone's. */
static bool is_over_for_this_thread(const past *p) {
    if (!is_over(p)) return false;
    return p->actor.stream == HC_HOST || !hc_thread_current() ||
           hc_threads_is_after(p->moment.stamp);
}

typedef struct forgetting {
    size_t low, high;
    bool all;
} forgetting;

/* A summary that reaches past the range stands for other bytes too. */
static bool is_to_be_forgotten(const past *p, void *context) {
    const forgetting *f = context;
    if (p->is_summary && (p->shape.low < f->low || p->shape.high > f->high)) return false;
    return f->all || is_over(p);
}

void hc_history_forget(hc_shadow *s, size_t low, size_t high, bool all) {
    for (int writes = 0; writes <= 1; writes++)
        visit_range(s, writes, low, high, is_to_be_forgotten,
                    &(forgetting){.low = low, .high = high, .all = all});
}

static bool report_unless_over(const past *p, void *loss) {
    if (is_over_for_this_thread(p)) return false;
    if (p->is_summary)
        report_doubt(p, ((const hc_loss *)loss)->by);
    else
        hc_report_use_after_free(p->shadow, p->actor, loss);
    return false;
}

void hc_history_check_free(hc_shadow *s, size_t low, size_t high, const hc_loss *loss) {
    for (int writes = 0; writes <= 1; writes++)
        visit_range(s, writes, low, high, report_unless_over, (void *)loss);
}

static bool merge_write(const past *p, void *waiter) {
    if (p->is_summary) return false; /* it may not have written this word */
    hc_order_merge(*(hc_stamp *)waiter, &p->moment);
    return false;
}

void hc_history_merge_writes(hc_shadow *s, size_t offset, hc_stamp waiter) {
    visit_range(s, true, offset, offset + sizeof(uint64_t), merge_write, &waiter);
}
