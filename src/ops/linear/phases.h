/* A transposed convolution with a stride of s has s phases along each axis. A phase is every s-th
 * output, and those outputs read the same taps: a class. So a phase is a forward convolution with a
 * stride of 1, and no work is spent on the zeros between the inputs.
 *
 * Any other convolution is one phase, with one class. */
#pragma once

#include "ops/linear/conv.h"

/* Filters are packed class by class. */
typedef struct hc_tap_class {
    hc_tensor filters; /* the class's taps, in the order in which a phase reads them */
    int64_t taps_before;
} hc_tap_class;

int64_t hc_tap_class_count(const hc_conv *conv);
hc_tap_class hc_tap_class_at(const hc_conv *conv, const hc_tensor *filters, int64_t index);

typedef struct hc_phase {
    hc_left left; /* it may have no taps */
    int64_t result_offset;
    int64_t taps_before; /* its class */
} hc_phase;

int64_t hc_phase_count(const hc_conv *conv);
hc_phase hc_phase_at(const hc_conv *conv, int64_t index);

/* The windows of a forward convolution. No phase has more rows or more taps. */
hc_left hc_forward_windows(const hc_conv *conv);

/* The range of i in [0, count) for which start + i * step is in [0, size). */
typedef struct hc_inside {
    int64_t first, count;
} hc_inside;

static inline hc_inside hc_inside_of(int64_t start, int64_t step, int64_t count, int64_t size) {
    if (start >= 0 && start + (count - 1) * step < size) return (hc_inside){0, count};

    int64_t first = start < 0 ? hc_divide_up(-start, step) : 0;
    int64_t end = HC_MIN(hc_divide_up(size - start, step), count);
    return first < end ? (hc_inside){first, end - first} : (hc_inside){0};
}
