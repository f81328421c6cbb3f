/* Which bytes of device memory hold data. Where being exact would cost too much, more counts as
 * written, so that no warning is false.
 *
 * A read of unwritten bytes is at first only a doubt. The write may race with it and be yet to run,
 * and then the race is the whole finding, as it would have been had the write run first. */
#include <string.h>

#include "tools/check/blocks.h"
#include "tools/check/order.h"
#include "tools/check/threads.h"

enum { MOST_RUNS = 4096, MOST_RANGES = 1 << 16, MOST_DOUBTS = 256 };

/* The payload of `leftovers`. */
typedef struct leftover {
    hc_actor launch;
    hc_stamp stamp;
    bool has_spoiled_a_tensor;
} leftover;

typedef struct doubt {
    hc_shadow *shadow; /* NULL once it has been settled */
    hc_block *block;
    size_t low, high; /* the first bytes that had no data */
    hc_actor reader;
    hc_stamp stamp;
    leftover cause; /* with no sequence if nothing had written them */
} doubt;

static doubt doubts[MOST_DOUBTS];
static size_t oldest_doubt, doubt_total;

void hc_contents_clear(hc_contents *contents) {
    hc_intervals_remove(&contents->written, 0, SIZE_MAX);
    hc_intervals_remove(&contents->leftovers, 0, SIZE_MAX);
}

static bool is_tracked(const hc_shadow *s) {
    return !hc_is_host_memory(s->kind) && !hc_is_mapped_for_host(s->kind) && !s->is_shared;
}

static hc_contents *contents_of(hc_shadow *s, hc_block *block) {
    return block && block->has_own_contents ? &block->contents : &s->contents;
}

/* `high` if there is none. */
static size_t first_unwritten(hc_contents *c, size_t low, size_t high) {
    const hc_interval *range = hc_intervals_find(&c->written, low, low + 1);
    return range ? HC_MIN(range->high, high) : low;
}

/* ---- Doubts ---- */

static void report_unwritten(const doubt *d) {
    hc_actor maker = d->block ? d->block->made_by : d->shadow->made_by;
    json_t *finding = hc_finding_begin("uninitialized", d->reader, maker);
    hc_finding_add(finding, d->reader, "read");
    hc_finding_add_memory(finding, d->shadow, d->block);
    hc_finding_end(finding, "Write it first, unless it is only padding.",
                   "%s reads %s%s, which nothing has written", hc_actor_name(d->reader).text,
                   hc_byte_name(d->block, d->low).text, d->block ? "" : " of device memory");
}

static void report_leftover(const doubt *d) {
    const char *kind = d->cause.has_spoiled_a_tensor ? "use-after-free" : "uninitialized";
    json_t *finding = hc_finding_begin(kind, d->reader, d->cause.launch);
    hc_finding_add(finding, d->reader, "read");
    hc_finding_add(finding, d->cause.launch, "used as a workspace");
    hc_finding_add_memory(finding, d->shadow, d->block);
    hc_finding_end(finding,
                   "Keep a workspace until its launch has been queued. If it was kept, write the "
                   "memory before reading it.",
                   "%s reads %s, which holds what %s left in its workspace",
                   hc_actor_name(d->reader).text, hc_byte_name(d->block, d->low).text,
                   hc_actor_name(d->cause.launch).text);
}

static void dismiss(doubt *d) {
    hc_release(d->block);
    *d = (doubt){0};
    while (oldest_doubt < doubt_total && !doubts[oldest_doubt % MOST_DOUBTS].shadow) oldest_doubt++;
}

static void report(doubt *d) {
    if (d->cause.launch.sequence)
        report_leftover(d);
    else
        report_unwritten(d);
    dismiss(d);
}

void hc_written_report_doubts(const hc_shadow *only) {
    for (size_t i = oldest_doubt; i < doubt_total; i++) {
        doubt *d = &doubts[i % MOST_DOUBTS];
        if (d->shadow && (!only || d->shadow == only)) report(d);
    }
}

void hc_written_report_certain(void) {
    if (hc_own_record()->unfinished_tasks > 0) return;
    for (size_t i = oldest_doubt; i < doubt_total; i++) {
        doubt *d = &doubts[i % MOST_DOUBTS];
        if (d->shadow && hc_threads_is_after(d->stamp)) report(d);
    }
}

/* torch_npu copies unwritten tensors of its own, such as the gates that an LSTM saves only in
 * training. It also pads and converts a collective's outputs as it does the inputs. */
static bool is_torch_npus_business(const hc_use *read) {
    const hc_site *site = read->actor.captured_at ? read->actor.captured_at : read->actor.site;
    const hc_python_stack *stack = hc_site_python(site);
    if (!stack || stack->depth == 0 || !hc_site_is_in_framework(site)) return false;

    bool is_within_one_call = read->block && hc_site_python(read->block->made_by.site) == stack;
    bool is_operator = strncmp(hc_site_call(site), "aclnn", strlen("aclnn")) == 0;
    bool prepares_a_collective =
        is_operator && strstr(stack->frames[0]->file, "/torch/distributed/");
    return is_within_one_call || prepares_a_collective;
}

static void add_doubt(const hc_use *read, size_t low, size_t high, leftover cause) {
    if (!cause.has_spoiled_a_tensor && is_torch_npus_business(read)) return;
    if (doubt_total - oldest_doubt == MOST_DOUBTS) report(&doubts[oldest_doubt % MOST_DOUBTS]);
    doubts[doubt_total++ % MOST_DOUBTS] = (doubt){.shadow = read->shadow,
                                                  .block = hc_retain(read->block),
                                                  .low = low,
                                                  .high = high,
                                                  .reader = read->actor,
                                                  .stamp = read->moment->stamp,
                                                  .cause = cause};
}

static void dismiss_doubts_that_race_with(const hc_use *write) {
    const hc_contents *contents = contents_of(write->shadow, write->block);
    for (size_t i = oldest_doubt; i < doubt_total; i++) {
        doubt *d = &doubts[i % MOST_DOUBTS];
        if (!d->shadow || contents_of(d->shadow, d->block) != contents) continue;
        if (hc_order_knows(write->moment, d->stamp)) continue;

        if (write->shape.low <= d->low) d->low = HC_MAX(d->low, write->shape.high);
        if (write->shape.high >= d->high) d->high = HC_MIN(d->high, write->shape.low);
        if (d->low >= d->high) dismiss(d);
    }
}

/* ---- Writes ---- */

static void add_runs(hc_contents *c, const hc_shape *shape) {
    hc_intervals_cut(&c->leftovers, shape->low, shape->high, sizeof(leftover));
    if (first_unwritten(c, shape->low, shape->high) == shape->high) return;

    size_t runs = hc_shape_run_count(shape);
    if (c->written.count > MOST_RANGES) {
        hc_intervals_unite(&c->written, 0, shape->high);
    } else if (runs > MOST_RUNS) {
        hc_intervals_unite(&c->written, shape->low, shape->high);
    } else {
        for (size_t i = 0; i < runs; i++) {
            size_t start = hc_shape_run_start(shape, i);
            hc_intervals_unite(&c->written, start, start + shape->run);
        }
    }
}

void hc_written_add(const hc_use *write) {
    hc_shadow *s = write->shadow;
    if (!is_tracked(s)) return;
    if (write->moment) dismiss_doubts_that_race_with(write);

    hc_contents *contents = contents_of(s, write->block);
    add_runs(contents, &write->shape);
    if (contents != &s->contents) add_runs(&s->contents, &write->shape);
}

bool hc_written_begin_workspace(const hc_use *use) {
    hc_contents *c = contents_of(use->shadow, use->block);
    size_t low = use->shape.low, high = use->shape.high;
    bool holds_data =
        hc_intervals_find(&c->written, low, high) && !hc_intervals_find(&c->leftovers, low, high);
    hc_written_add(use);
    return holds_data && use->block && use->block->kind == HC_TENSOR_BLOCK;
}

void hc_written_end_workspace(const hc_use *use, bool has_spoiled_a_tensor) {
    hc_contents *c = contents_of(use->shadow, use->block);
    if (!is_tracked(use->shadow) || c->leftovers.count > MOST_RANGES) return;
    hc_interval *range =
        hc_intervals_put(&c->leftovers, use->shape.low, use->shape.high, sizeof(leftover));
    if (!range) return;
    *(leftover *)range->payload = (leftover){.launch = use->actor,
                                             .stamp = use->moment->stamp,
                                             .has_spoiled_a_tensor = has_spoiled_a_tensor};
}

/* ---- Reads ---- */

/* Gives whether there is a doubt about the bytes. */
static bool check_run(const hc_use *read, hc_contents *c, size_t low, size_t high) {
    size_t unwritten = first_unwritten(c, low, high);
    if (unwritten < high) {
        const hc_interval *next = hc_intervals_find(&c->written, unwritten, high);
        add_doubt(read, unwritten, next ? next->low : high, (leftover){0});
        return true;
    }

    const hc_interval *range = hc_intervals_find(&c->leftovers, low, high);
    const leftover *cause = range ? (const leftover *)range->payload : NULL;
    if (!cause || !hc_order_knows(read->moment, cause->stamp)) return false;
    add_doubt(read, HC_MAX(low, range->low), HC_MIN(high, range->high), *cause);
    return true;
}

void hc_written_check(const hc_use *read) {
    if (!is_tracked(read->shadow)) return;
    if (read->block ? !hc_block_is_tracked(read->block) : read->shadow->holds_tensors) return;

    const hc_shape *shape = &read->shape;
    hc_contents *c = contents_of(read->shadow, read->block);
    bool is_all_data = first_unwritten(c, shape->low, shape->high) == shape->high &&
                       !hc_intervals_find(&c->leftovers, shape->low, shape->high);
    if (is_all_data) return;

    size_t runs = HC_MIN(hc_shape_run_count(shape), MOST_RUNS);
    for (size_t i = 0; i < runs; i++) {
        size_t start = hc_shape_run_start(shape, i);
        if (check_run(read, c, start, start + shape->run)) return;
    }
}
