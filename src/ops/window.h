/* The geometry that convolution and pooling share. Tensors are batch, channel, then 1 to 3
 * spatial axes. */
#pragma once

#include "ops/define.h"

enum { HC_MAX_SPATIAL = 3 };

#define HC_WINDOW_ATTRIBUTES "kernel_shape:I strides:I dilations:I pads:I auto_pad:s"

typedef struct hc_window {
    int64_t rank;
    int64_t size[HC_MAX_SPATIAL], stride[HC_MAX_SPATIAL], dilation[HC_MAX_SPATIAL];
    int64_t lead[HC_MAX_SPATIAL], trail[HC_MAX_SPATIAL];
} hc_window;

/* Reads the attributes, and gives the output's shape with the input's channel count. `size` is
 * the window's if the weights decide it, or NULL. */
hc_status hc_window_infer(hc_attrs attrs, const hc_tensor *x, const int64_t *size, bool transposed,
                          hc_window *window, hc_tensor *shape);
