/* Decoding the arguments that convolution, pooling and unfolding share. */
#pragma once

#include "aclnn/translate.h"
#include "ops/compose/convolution.h"

/* One value stands for all the axes, and an empty list for `fallback`. */
void hc_read_per_axis(hc_emitter *e, const char *name, hc_ints list, int axes, int64_t fallback,
                      int64_t *values);
/* With one group. */
hc_convolution hc_read_window(hc_emitter *e, int axes, hc_ints stride, hc_ints padding,
                              hc_ints dilation);

/* For a tensor of channels and `axes` more axes, whose batch axis is optional. */
hc_value hc_as_batch(hc_emitter *e, const char *name, hc_value x, int axes);
/* Drops y's batch axis if x has none. */
hc_value hc_batched_like(hc_emitter *e, hc_value y, hc_value x, int axes);
