#include "ops/linear/phases.h"

/* Tap k takes input i to output i * stride + k * dilation - lead. So taps that are a whole period
 * apart reach the same phase, and the first tap of each class numbers it. */
typedef struct axis_class {
    int64_t taps, last_tap, period;
    int64_t taps_before; /* in the classes with lower numbers */
} axis_class;

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

static int64_t period_of(const hc_window *w, int d) {
    return w->stride[d] / greatest_common_divisor(w->stride[d], w->dilation[d]);
}

static int64_t classes_along(const hc_window *w, int d) {
    return HC_MIN(period_of(w, d), w->size[d]);
}

static axis_class class_along(const hc_window *w, int d, int64_t first_tap) {
    int64_t period = period_of(w, d), size = w->size[d];
    int64_t taps = hc_divide_up(size - first_tap, period);
    int64_t fewest_taps = size / period, longer_classes = size % period;
    return (axis_class){.taps = taps,
                        .last_tap = first_tap + (taps - 1) * period,
                        .period = period,
                        .taps_before = first_tap * fewest_taps + HC_MIN(first_tap, longer_classes)};
}

/* The classes are packed in row-major order of their numbers along the axes. */
static int64_t taps_before(const hc_window *w, const axis_class classes[HC_MAX_SPATIAL]) {
    int64_t before = 0, inner_taps = 1;
    for (int d = HC_MAX_SPATIAL - 1; d >= 0; d--) {
        before = classes[d].taps_before * inner_taps + classes[d].taps * before;
        inner_taps *= w->size[d];
    }
    return before;
}

int64_t hc_tap_class_count(const hc_conv *conv) {
    int64_t count = 1;
    for (int d = 0; d < HC_MAX_SPATIAL && conv->kind == HC_TRANSPOSED; d++)
        count *= classes_along(&conv->window, d);
    return count;
}

hc_tap_class hc_tap_class_at(const hc_conv *conv, const hc_tensor *filters, int64_t index) {
    hc_tensor view = *filters;
    if (conv->kind != HC_TRANSPOSED) return (hc_tap_class){.filters = view};

    axis_class classes[HC_MAX_SPATIAL];
    for (int d = 0; d < HC_MAX_SPATIAL; d++) {
        int64_t count = classes_along(&conv->window, d);
        classes[d] = class_along(&conv->window, d, index % count);
        index /= count;

        /* Backwards, since a later tap reads an earlier input. */
        int axis = HC_FIRST_SPATIAL_AXIS + d;
        view = hc_view_range(&view, axis, classes[d].last_tap, classes[d].taps);
        if (classes[d].taps > 1) view.strides[axis] *= -classes[d].period;
    }
    return (hc_tap_class){.filters = view, .taps_before = taps_before(&conv->window, classes)};
}

hc_left hc_forward_windows(const hc_conv *conv) {
    const hc_tensor *x = &conv->source, *y = &conv->result;
    const hc_window *w = &conv->window;
    hc_left left = {.dtype = x->dtype, .channels = x->dims[HC_INNER_AXIS]};
    left.axes[HC_IMAGE] =
        hc_plain_axis(x->dims[HC_OUTER_AXIS], x->strides[HC_OUTER_AXIS], y->strides[HC_OUTER_AXIS]);

    for (int d = 0; d < HC_MAX_SPATIAL; d++) {
        int axis = HC_FIRST_SPATIAL_AXIS + d;
        left.axes[HC_DEEP + d] = (hc_row_axis){.count = y->dims[axis],
                                               .taps = w->size[d],
                                               .start = -w->lead[d],
                                               .stride = w->stride[d],
                                               .dilation = w->dilation[d],
                                               .size = x->dims[axis],
                                               .pitch = x->strides[axis],
                                               .result_pitch = y->strides[axis]};
    }
    return left;
}

static int64_t phases_along(const hc_conv *conv, int d) {
    return HC_MIN(conv->window.stride[d], conv->result.dims[HC_FIRST_SPATIAL_AXIS + d]);
}

int64_t hc_phase_count(const hc_conv *conv) {
    int64_t count = 1;
    for (int d = 0; d < HC_MAX_SPATIAL && conv->kind == HC_TRANSPOSED; d++)
        count *= phases_along(conv, d);
    return count;
}

/* It has no taps if none reaches this output. */
static axis_class class_reaching(const hc_window *w, int d, int64_t output) {
    for (int64_t tap = 0, count = classes_along(w, d); tap < count; tap++)
        if ((output + w->lead[d] - tap * w->dilation[d]) % w->stride[d] == 0)
            return class_along(w, d, tap);
    return (axis_class){.period = period_of(w, d)};
}

hc_phase hc_phase_at(const hc_conv *conv, int64_t index) {
    hc_phase phase = {.left = hc_forward_windows(conv)};
    if (conv->kind != HC_TRANSPOSED) return phase;

    const hc_window *w = &conv->window;
    axis_class classes[HC_MAX_SPATIAL];
    for (int d = 0; d < HC_MAX_SPATIAL; d++) {
        int64_t first_output = index % phases_along(conv, d);
        index /= phases_along(conv, d);
        classes[d] = class_reaching(w, d, first_output);

        hc_row_axis *axis = &phase.left.axes[HC_DEEP + d];
        phase.result_offset += first_output * axis->result_pitch;
        axis->count = hc_divide_up(axis->count - first_output, w->stride[d]);
        axis->result_pitch *= w->stride[d];
        axis->taps = classes[d].taps;
        axis->start =
            (first_output + w->lead[d] - classes[d].last_tap * w->dilation[d]) / w->stride[d];
        axis->stride = 1;
        axis->dilation = classes[d].period * w->dilation[d] / w->stride[d];
    }
    phase.taps_before = taps_before(w, classes);
    return phase;
}
