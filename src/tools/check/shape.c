#include "tools/check/shape.h"

#include <stdlib.h>
#include <string.h>

hc_shape hc_shape_of(const hc_access *access) {
    hc_shape s =
        hc_shape_dense(access->place.offset, hc_access_bytes(access) ? access->element_size : 0);
    for (int d = 0; d < access->rank && s.run; d++) {
        size_t count = (size_t)access->dims[d];
        size_t stride = (size_t)llabs(access->strides[d]) * access->element_size;
        if (count == 1 || stride == 0) continue;
        if (access->strides[d] < 0)
            s.low -= (count - 1) * stride;
        else
            s.high += (count - 1) * stride;

        int at = s.rank++;
        for (; at > 0 && s.dims[at - 1].stride < stride; at--) s.dims[at] = s.dims[at - 1];
        s.dims[at].count = count;
        s.dims[at].stride = stride;
    }

    for (; s.rank > 0 && s.dims[s.rank - 1].stride <= s.run; s.rank--)
        s.run += (s.dims[s.rank - 1].count - 1) * s.dims[s.rank - 1].stride;
    return s;
}

/* What is left of a shape when its first dims are fixed. */
typedef struct part {
    const hc_shape *shape;
    int dim;
    int64_t low, size;
} part;

static int64_t stride_of(part p) {
    return p.dim < p.shape->rank ? (int64_t)p.shape->dims[p.dim].stride : 0;
}

static int64_t count_of(part p) {
    return (int64_t)p.shape->dims[p.dim].count;
}

static part element_of(part p, int64_t index) {
    return (part){.shape = p.shape,
                  .dim = p.dim + 1,
                  .low = p.low + index * stride_of(p),
                  .size = p.size - (count_of(p) - 1) * stride_of(p)};
}

static int64_t divide_down(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0);
}

static bool parts_meet(part a, part b, size_t *shared) {
    if (a.low + a.size <= b.low || b.low + b.size <= a.low) return false;
    if (stride_of(a) < stride_of(b)) return parts_meet(b, a, shared);
    int64_t stride = stride_of(a);
    if (stride == 0) {
        *shared = (size_t)HC_MAX(a.low, b.low);
        return true;
    }

    /* With equal strides, only the difference between the two indices matters. */
    bool in_step = stride == stride_of(b);
    part first = element_of(a, 0), other = in_step ? element_of(b, 0) : b;
    int64_t from = HC_MAX(divide_down(other.low - first.low - first.size, stride) + 1,
                          in_step ? 1 - count_of(b) : 0);
    int64_t to =
        HC_MIN(divide_down(other.low + other.size - 1 - first.low, stride), count_of(a) - 1);

    for (int64_t difference = from; difference <= to; difference++) {
        part of_a = element_of(a, HC_MAX(difference, 0));
        part of_b = difference < 0 ? element_of(b, -difference) : other;
        if (parts_meet(of_a, of_b, shared)) return true;
    }
    return false;
}

static size_t common_divisor(const hc_shape *s, size_t divisor) {
    for (int d = 0; d < s->rank; d++) {
        size_t other = s->dims[d].stride;
        while (other) {
            size_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
    }
    return divisor;
}

static part whole(const hc_shape *s) {
    return (part){.shape = s, .low = (int64_t)s->low, .size = (int64_t)(s->high - s->low)};
}

bool hc_shapes_meet(const hc_shape *a, const hc_shape *b, size_t *shared) {
    /* Interleaved views are told apart at once, whatever their lengths. */
    size_t period = common_divisor(a, common_divisor(b, 0));
    size_t gap = period ? (b->low % period + period - a->low % period) % period : 0;
    if (period && gap >= a->run && gap + b->run <= period) return false;
    return a->run && b->run && parts_meet(whole(a), whole(b), shared);
}

bool hc_shape_covers(const hc_shape *outer, const hc_shape *inner) {
    if (outer->rank == 0) return outer->low <= inner->low && inner->high <= outer->high;
    return outer->low == inner->low && outer->run >= inner->run && outer->rank == inner->rank &&
           memcmp(outer->dims, inner->dims, (size_t)outer->rank * sizeof *outer->dims) == 0;
}

size_t hc_shape_run_count(const hc_shape *shape) {
    size_t count = 1;
    for (int d = 0; d < shape->rank; d++) count *= shape->dims[d].count;
    return count;
}

size_t hc_shape_run_start(const hc_shape *shape, size_t index) {
    size_t start = shape->low;
    for (int d = shape->rank; d-- > 0; index /= shape->dims[d].count)
        start += index % shape->dims[d].count * shape->dims[d].stride;
    return start;
}
