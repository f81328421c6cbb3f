#include "ops/compose/fold.h"

#include <stdlib.h>

#include "ops/compose/taps.h"
#include "ops/pool/pooling.h"

enum { BATCH, CHANNEL, SPATIAL };

/* A window's divisor is the product of one for each axis. If `divisor` is not 0, it is this one. */
static hc_status list_averaged(hc_emitter *e, const hc_pooling *p, int axis, bool counts_padding,
                               int64_t divisor, hc_dtype dtype, hc_taps *taps) {
    int64_t widest = 1;
    for (int64_t i = 0; i < p->to[axis]; i++)
        widest = HC_MAX(widest, hc_pooling_reach(p, axis, i).count);
    HC_TRY(hc_taps_create(e, dtype, p->to[axis], widest, taps));

    for (int64_t i = 0; i < p->to[axis]; i++) {
        hc_reach reach = hc_pooling_reach(p, axis, i);
        int64_t count = counts_padding ? reach.padded_count : reach.count;
        for (int64_t t = 0; t < reach.count; t++)
            hc_taps_set(taps, i, t, reach.first + t * reach.step,
                        1 / (double)(divisor ? divisor : count));
    }
    return HC_OK;
}

hc_value hc_adaptive_average_pool(hc_emitter *e, hc_attrs attrs, hc_value x) {
    hc_pooling pooling;
    hc_tensor y;
    if (!HC_ATTEMPT(e, hc_pooling_infer(attrs, x, &pooling, &y))) return &hc_stand_in;
    assert(pooling.is_adaptive);

    x = hc_emit_widened(e, x);
    for (int d = 0; d < pooling.window.rank; d++) {
        hc_taps taps;
        if (!HC_ATTEMPT(e, list_averaged(e, &pooling, d, false, 0, x->dtype, &taps))) break;
        x = hc_taps_apply(e, &taps, x, SPATIAL + d);
    }
    return x;
}

hc_value hc_average_pool_gradient(hc_emitter *e, hc_attrs attrs, const hc_tensor *x,
                                  hc_value gradient) {
    hc_pooling pooling;
    hc_tensor y;
    if (!HC_ATTEMPT(e, hc_pooling_infer(attrs, x, &pooling, &y))) return &hc_stand_in;
    HC_NEED(e, hc_same_shape(gradient, &y), "the gradient is %s, and the result is %s",
            HC_SHAPE(gradient), HC_SHAPE(&y));

    bool counts_padding = hc_attr_int(attrs, "count_include_pad", 0);
    int64_t divisor = hc_attr_int(attrs, "divisor", 0);
    for (int d = (int)pooling.window.rank - 1; d >= 0; d--) {
        hc_taps taps;
        if (!HC_ATTEMPT(e, list_averaged(e, &pooling, d, counts_padding, divisor, x->dtype, &taps)))
            return &hc_stand_in;
        gradient = hc_taps_gradient(e, &taps, gradient, SPATIAL + d, pooling.from[d]);
        if (divisor) divisor = 1; /* it divides only once */
    }
    return gradient;
}

hc_value hc_pad_gradient(hc_emitter *e, hc_value gradient, int axis, int64_t size, int64_t lead,
                         bool reflects) {
    hc_taps taps;
    int64_t length = gradient->dims[axis], last = size - 1;
    if (lead == 0 && length == size) return gradient;
    if (!HC_ATTEMPT(e, hc_taps_create(e, gradient->dtype, length, 1, &taps))) return &hc_stand_in;

    for (int64_t i = 0; i < length; i++) {
        int64_t place = i - lead;
        place = reflects ? last - llabs(last - llabs(place)) : HC_MIN(HC_MAX(place, 0), last);
        hc_taps_set(&taps, i, 0, place, 1);
    }
    return hc_taps_gradient(e, &taps, gradient, axis, size);
}

hc_value hc_unfold_gradient(hc_emitter *e, hc_value gradient, int axis, int64_t size,
                            int64_t step) {
    int rank = gradient->rank - 1;
    assert(axis < rank);
    int64_t windows = gradient->dims[axis], window = gradient->dims[rank];

    hc_taps taps;
    if (!HC_ATTEMPT(e, hc_taps_create(e, gradient->dtype, windows * window, 1, &taps)))
        return &hc_stand_in;
    for (int64_t i = 0; i < windows * window; i++)
        hc_taps_set(&taps, i, 0, i / window * step + i % window, 1);

    hc_tensor end_to_end = hc_view_remove(gradient, rank);
    end_to_end.dims[axis] = windows * window;
    gradient = hc_emit_move_axis(e, gradient, rank, axis + 1);
    gradient = hc_emit_reshape(e, gradient, rank, end_to_end.dims);
    return hc_taps_gradient(e, &taps, gradient, axis, size);
}

/* Sets the taps for one element of the window, in each of its positions. Those in the padding keep
 * their weight of 0. */
static void list_folded(const hc_pooling *p, int64_t element, int64_t positions,
                        const hc_taps *taps) {
    const hc_window *w = &p->window;
    int64_t first[HC_MAX_SPATIAL] = {0}, step[HC_MAX_SPATIAL] = {0}, rest = element;
    for (int d = (int)w->rank - 1; d >= 0; d--) {
        first[d] = rest % w->size[d] * w->dilation[d] - w->lead[d];
        step[d] = w->stride[d];
        rest /= w->size[d];
    }

    int64_t column = element * positions;
    for (int64_t a = 0; a < p->to[0]; a++) {
        for (int64_t b = 0; b < p->to[1]; b++) {
            for (int64_t c = 0; c < p->to[2]; c++, column++) {
                int64_t at[] = {first[0] + a * step[0], first[1] + b * step[1],
                                first[2] + c * step[2]};
                bool is_inside = true;
                for (int d = 0; d < HC_MAX_SPATIAL; d++)
                    is_inside &= at[d] >= 0 && at[d] < p->from[d];
                if (is_inside)
                    hc_taps_set(taps, column, 0, (at[0] * p->from[1] + at[1]) * p->from[2] + at[2],
                                1);
            }
        }
    }
}

hc_value hc_columns_to_image(hc_emitter *e, hc_attrs attrs, hc_value columns, const int64_t *sides,
                             size_t axes) {
    HC_NEED(e, columns->rank == 3 && axes <= HC_MAX_SPATIAL, "%s cannot become an image of %s",
            HC_SHAPE(columns), HC_DIMS(sides, axes));
    hc_tensor image = {.rank = SPATIAL + (int)axes, .dims = {columns->dims[BATCH], 1}}, windows;
    for (size_t d = 0; d < axes; d++) image.dims[SPATIAL + d] = sides[d];

    hc_pooling pooling;
    if (!HC_ATTEMPT(e, hc_shape_check((size_t)image.rank, image.dims)) ||
        !HC_ATTEMPT(e, hc_pooling_infer(attrs, &image, &pooling, &windows)))
        return &hc_stand_in;
    int64_t positions = hc_extent(&windows, SPATIAL, image.rank), window = 1;
    for (size_t d = 0; d < axes; d++) window *= pooling.window.size[d];
    HC_NEED(e, columns->dims[1] % window == 0 && columns->dims[2] == positions,
            "the columns %s do not fit windows of %lld elements in %lld positions",
            HC_SHAPE(columns), (long long)window, (long long)positions);

    image.dims[CHANNEL] = columns->dims[1] / window;
    if (hc_elements(columns) == 0)
        return hc_emit_filled(e, columns->dtype, image.rank, image.dims, 0);

    hc_taps taps;
    if (!HC_ATTEMPT(e, hc_taps_create(e, columns->dtype, window * positions, 1, &taps)))
        return &hc_stand_in;
    for (int64_t i = 0; i < window; i++) list_folded(&pooling, i, positions, &taps);

    hc_value planes = hc_emit_reshape(
        e, columns, HC_LIST(image.dims[BATCH], image.dims[CHANNEL], window * positions));
    planes = hc_taps_gradient(e, &taps, planes, SPATIAL, hc_extent(&image, SPATIAL, image.rank));
    return hc_emit_reshape(e, planes, image.rank, image.dims);
}
