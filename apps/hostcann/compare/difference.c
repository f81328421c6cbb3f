#include "compare/difference.h"

#include <math.h>

#include "ops/transfer.h"

typedef struct sums {
    double product, actual_squares, expected_squares;
} sums;

static void add_element(difference *d, sums *s, double actual, double expected) {
    if (isfinite(expected)) d->largest = HC_MAX(d->largest, fabs(expected));
    if (!isfinite(actual) || !isfinite(expected)) {
        bool are_alike = actual == expected || (isnan(actual) && isnan(expected));
        if (!are_alike) d->overflows++;
        return;
    }

    double error = fabs(actual - expected);
    d->absolute = HC_MAX(d->absolute, error);
    if (expected != 0 && error > d->relative * fabs(expected)) d->relative = error / fabs(expected);
    s->product += actual * expected;
    s->actual_squares += actual * actual;
    s->expected_squares += expected * expected;
}

/* Two tensors of zeros agree, and one has nothing in common with any other. */
static double cosine_of(const sums *s) {
    if (s->actual_squares == 0 || s->expected_squares == 0)
        return s->actual_squares == s->expected_squares ? 1 : 0;
    return s->product / sqrt(s->actual_squares) / sqrt(s->expected_squares);
}

difference measure_difference(const hc_tensor *actual, const hc_tensor *expected) {
    enum { BLOCK = 1024 };
    int64_t total = hc_elements(actual);
    bool is_flattened = expected->rank == 1 && hc_elements(expected) == total;
    if (!hc_same_shape(actual, expected) && !is_flattened)
        return (difference){.has_other_shape = true};

    difference d = {0};
    sums s = {0};
    for (int64_t first = 0; first < total; first += BLOCK) {
        double ours[BLOCK], theirs[BLOCK];
        int64_t count = HC_MIN(BLOCK, total - first);
        hc_convert(ours, ACL_DOUBLE, 1, hc_element(actual, first), actual->dtype, 1, count);
        hc_convert(theirs, ACL_DOUBLE, 1, hc_element(expected, first), expected->dtype, 1, count);
        for (int64_t i = 0; i < count; i++) add_element(&d, &s, ours[i], theirs[i]);
    }

    if (d.overflows) d.absolute = d.relative = INFINITY;
    d.share = d.absolute > 0 ? d.absolute / d.largest : 0;
    d.cosine = d.overflows ? NAN : cosine_of(&s);
    return d;
}

verdict verdict_on(const difference *d, double tolerance) {
    if (d->overflows) return OVERFLOWS;
    return d->has_other_shape || d->share > tolerance ? DRIFTS : CLOSE;
}
