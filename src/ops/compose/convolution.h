/* A convolution, its three gradients, and its windows as the columns of a matrix. */
#pragma once

#include "ops/compose/emitter.h"
#include "ops/window.h"

typedef struct hc_convolution {
    int axes;
    int64_t stride[HC_MAX_SPATIAL], dilation[HC_MAX_SPATIAL];
    int64_t pads[2 * HC_MAX_SPATIAL]; /* `axes` leading ones, then the trailing ones */
    int64_t groups;
    bool is_transposed;
    int64_t output_padding[HC_MAX_SPATIAL]; /* if it is transposed */
} hc_convolution;

/* The bias is optional. */
hc_value hc_convolve(hc_emitter *e, const hc_convolution *c, hc_value x, hc_value weights,
                     hc_value bias);

typedef struct hc_convolution_gradients {
    hc_value x, weights, bias;
} hc_convolution_gradients;

/* From the gradient of the result, whose shape is checked. */
hc_convolution_gradients hc_convolve_backward(hc_emitter *e, const hc_convolution *c, hc_value x,
                                              hc_value weights, hc_value gradient);

/* From [batch, channels, ...] to [batch, channels * window, positions]. */
hc_value hc_image_to_columns(hc_emitter *e, const hc_convolution *c, hc_value x,
                             const int64_t *window);
