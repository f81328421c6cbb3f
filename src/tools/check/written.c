/* Which bytes of device memory have been written. Where being exact would cost too much, more
 * counts as written, so that no warning is false. */
#include "tools/check/shadow.h"

enum { MOST_RUNS = 4096, MOST_RANGES = 1 << 16 };

static bool is_tracked(const hc_shadow *s) {
    return !hc_is_host_memory(s->kind) && !s->is_shared;
}

/* `high` if there is none. */
static size_t first_unwritten(hc_shadow *s, size_t low, size_t high) {
    const hc_interval *range = hc_intervals_find(&s->written, low, low + 1);
    return range ? HC_MIN(range->high, high) : low;
}

void hc_written_add(hc_shadow *s, const hc_shape *shape) {
    if (!is_tracked(s) || first_unwritten(s, shape->low, shape->high) == shape->high) return;
    size_t runs = hc_shape_run_count(shape);
    if (s->written.count > MOST_RANGES) {
        hc_intervals_unite(&s->written, 0, shape->high);
    } else if (runs > MOST_RUNS) {
        hc_intervals_unite(&s->written, shape->low, shape->high);
    } else {
        for (size_t i = 0; i < runs; i++) {
            size_t start = hc_shape_run_start(shape, i);
            hc_intervals_unite(&s->written, start, start + shape->run);
        }
    }
}

void hc_written_check(hc_shadow *s, const hc_shape *shape, hc_actor reader) {
    if (!is_tracked(s) || first_unwritten(s, shape->low, shape->high) == shape->high) return;
    size_t runs = HC_MIN(hc_shape_run_count(shape), MOST_RUNS);
    for (size_t i = 0; i < runs; i++) {
        size_t start = hc_shape_run_start(shape, i);
        size_t byte = first_unwritten(s, start, start + shape->run);
        if (byte == start + shape->run) continue;

        json_t *finding = hc_finding_begin("uninitialized", reader, s->made_by);
        hc_finding_add(finding, reader, "read");
        hc_finding_add_allocation(finding, s);
        hc_finding_end(finding, "Write it first, unless it is only padding.",
                       "%s reads byte %zu of device memory, which nothing has written",
                       hc_actor_name(reader).text, byte);
        return;
    }
}
