#include "graph/shapes.h"

#include <assert.h>
#include <stdio.h>

hc_shape_range hc_range_of(const hc_tensor *t) {
    hc_shape_range range = {.rank = t->rank};
    for (int d = 0; d < t->rank; d++) range.low[d] = range.high[d] = t->dims[d];
    return range;
}

hc_status hc_range_check(const hc_shape_range *range) {
    if (range->rank == HC_ANY_RANK) return HC_OK;
    HC_TRY(hc_shape_check((size_t)range->rank, range->low));

    int64_t high[HC_MAX_RANK];
    for (int d = 0; d < range->rank; d++) {
        high[d] = range->high[d] == HC_NO_BOUND ? range->low[d] : range->high[d];
        HC_REQUIRE(high[d] >= range->low[d], HC_INVALID, "the range %s runs backwards",
                   HC_RANGE(range));
    }
    return hc_shape_check((size_t)range->rank, high);
}

bool hc_range_is_fixed(const hc_shape_range *range) {
    for (int d = 0; d < range->rank; d++)
        if (range->low[d] != range->high[d]) return false;
    return range->rank != HC_ANY_RANK;
}

bool hc_range_is_bounded(const hc_shape_range *range) {
    for (int d = 0; d < range->rank; d++)
        if (range->high[d] == HC_NO_BOUND) return false;
    return range->rank != HC_ANY_RANK;
}

bool hc_range_allows(const hc_shape_range *range, const hc_tensor *t) {
    if (range->rank != t->rank) return range->rank == HC_ANY_RANK;
    for (int d = 0; d < t->rank; d++)
        if (t->dims[d] < range->low[d] ||
            (range->high[d] != HC_NO_BOUND && t->dims[d] > range->high[d]))
            return false;
    return true;
}

bool hc_ranges_intersect(const hc_shape_range *a, const hc_shape_range *b) {
    if (a->rank != b->rank) return a->rank == HC_ANY_RANK || b->rank == HC_ANY_RANK;
    for (int d = 0; d < a->rank; d++) {
        if (a->high[d] != HC_NO_BOUND && a->high[d] < b->low[d]) return false;
        if (b->high[d] != HC_NO_BOUND && b->high[d] < a->low[d]) return false;
    }
    return true;
}

void hc_range_include(hc_shape_range *range, const hc_shape_range *other) {
    if (range->rank != other->rank) *range = HC_ANY_SHAPE;
    for (int d = 0; d < range->rank; d++) {
        bool bounded = range->high[d] != HC_NO_BOUND && other->high[d] != HC_NO_BOUND;
        range->low[d] = HC_MIN(range->low[d], other->low[d]);
        range->high[d] = bounded ? HC_MAX(range->high[d], other->high[d]) : HC_NO_BOUND;
    }
    if (hc_range_check(range) != HC_OK) *range = HC_ANY_SHAPE;
}

hc_tensor hc_range_largest(const hc_shape_range *range, hc_dtype dtype) {
    assert(hc_range_is_bounded(range));
    return hc_dense(dtype, range->rank, range->high);
}

hc_dims_text hc_range_format(const hc_shape_range *range) {
    if (range->rank == HC_ANY_RANK) return (hc_dims_text){"[-2]"};

    hc_dims_text out = {"["};
    size_t used = 1;
    for (int d = 0; d < range->rank && used < sizeof out.text / 4 * 3; d++) {
        char low[24] = "";
        bool is_free = range->low[d] == 0 && range->high[d] == HC_NO_BOUND;
        if (range->low[d] != range->high[d] && !is_free)
            snprintf(low, sizeof low, "%lld~", (long long)range->low[d]);
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%s%lld", d ? ", " : "",
                                 low, (long long)range->high[d]);
    }
    snprintf(out.text + used, sizeof out.text - used, "]");
    return out;
}
