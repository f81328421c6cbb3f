#include "ops/pool/pooling.h"

enum { SPATIAL = 2 };

static hc_status infer_adaptive(const hc_int_list *size, const hc_tensor *x, hc_tensor *shape) {
    int axes = x->rank - SPATIAL;
    HC_CHECK(axes >= 1 && axes <= HC_MAX_SPATIAL && size->count == (size_t)axes,
             "the output size %s does not fit %s", HC_DIMS(size->values, size->count), HC_SHAPE(x));

    *shape = *x;
    for (int d = 0; d < axes; d++) {
        int64_t from = x->dims[SPATIAL + d], to = size->values[d];
        HC_CHECK(from > 0 && from <= INT32_MAX && to <= INT32_MAX, "cannot pool %s to %s",
                 HC_SHAPE(x), HC_DIMS(size->values, size->count));
        shape->dims[SPATIAL + d] = to;
    }
    return HC_OK;
}

hc_status hc_pooling_infer(hc_attrs attrs, const hc_tensor *x, hc_pooling *p, hc_tensor *shape) {
    hc_int_list size;
    HC_TRY(hc_int_list_read(attrs, "output_size", HC_ABSENT, &size));
    *p = (hc_pooling){.is_adaptive = size.given, .window.rank = x->rank - SPATIAL};
    HC_TRY(p->is_adaptive ? infer_adaptive(&size, x, shape)
                          : hc_window_infer(attrs, x, NULL, false, &p->window, shape));
    HC_TRY(hc_shape_check((size_t)shape->rank, shape->dims));

    for (int d = 0; d < HC_MAX_SPATIAL; d++) {
        p->from[d] = d < p->window.rank ? x->dims[SPATIAL + d] : 1;
        p->to[d] = d < p->window.rank ? shape->dims[SPATIAL + d] : 1;
    }
    return HC_OK;
}

hc_reach hc_pooling_reach(const hc_pooling *p, int axis, int64_t position) {
    const hc_window *w = &p->window;
    int64_t size = p->from[axis];
    if (p->is_adaptive || axis >= w->rank) {
        int64_t first = position * size / p->to[axis];
        int64_t count = hc_divide_up((position + 1) * size, p->to[axis]) - first;
        return (hc_reach){.first = first, .count = count, .step = 1, .padded_count = count};
    }

    int64_t start = position * w->stride[axis] - w->lead[axis], step = w->dilation[axis];
    int64_t taps_before_start = start < 0 ? hc_divide_up(-start, step) : 0;
    int64_t taps_before_end = HC_MIN(w->size[axis], hc_divide_up(size - start, step));
    int64_t padded_count = HC_MIN(w->size[axis], hc_divide_up(size + w->trail[axis] - start, step));
    return (hc_reach){.first = start + taps_before_start * step,
                      .count = HC_MAX(taps_before_end - taps_before_start, 0),
                      .step = step,
                      .padded_count = padded_count};
}

double hc_pooling_cost(const hc_pooling *p, int64_t planes) {
    double taps = (double)planes, elements = (double)planes;
    for (int d = 0; d < p->window.rank; d++) {
        int64_t window = p->is_adaptive ? 1 : HC_MIN(p->window.size[d], p->from[d]);
        taps *= (double)p->to[d] * (double)window;
        elements *= (double)p->from[d];
    }
    return HC_MAX(taps, elements);
}
