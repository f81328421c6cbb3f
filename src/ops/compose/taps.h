/* A linear map along one axis, as a table: each place of the result is a weighted sum of a few
 * places of the input, its *taps*. Resizing is such a map. So are average pooling, padding and
 * unfolding, whose gradients are computed this way. */
#pragma once

#include "ops/compose/emitter.h"

typedef struct hc_taps {
    int64_t count;            /* for each place of the result */
    hc_value places, weights; /* constants, which are zero until they are set */
} hc_taps;

/* For a result with `length` places along the axis, and data of this type. */
hc_status hc_taps_create(hc_emitter *e, hc_dtype dtype, int64_t length, int64_t count,
                         hc_taps *taps);
void hc_taps_set(const hc_taps *taps, int64_t result_place, int64_t tap, int64_t input_place,
                 double weight);

hc_value hc_taps_apply(hc_emitter *e, const hc_taps *taps, hc_value x, int axis);
/* From the gradient of the result to that of an input with `size` places. */
hc_value hc_taps_gradient(hc_emitter *e, const hc_taps *taps, hc_value gradient, int axis,
                          int64_t size);
