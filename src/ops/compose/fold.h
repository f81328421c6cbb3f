/* Gradients of operators that read some elements of their input many times. Each adds up what came
 * from one element. A result in 16-bit floats is left as float32. */
#pragma once

#include "ops/compose/emitter.h"

/* AdaptiveAveragePool an axis at a time, which is quicker than its kernel when the channels are not
 * last. It has the same taps as its gradient. */
hc_value hc_adaptive_average_pool(hc_emitter *e, hc_attrs attrs, hc_value x);

/* Of AveragePool or AdaptiveAveragePool with these attributes, applied to a tensor like x. */
hc_value hc_average_pool_gradient(hc_emitter *e, hc_attrs attrs, const hc_tensor *x,
                                  hc_value gradient);

/* Of padding an axis of `size` places by reflection, or else with its ends. A negative pad
 * crops. */
hc_value hc_pad_gradient(hc_emitter *e, hc_value gradient, int axis, int64_t size, int64_t lead,
                         bool reflects);

/* Of Unfold along an axis of `size` places. The gradient's last axis is that of the windows. */
hc_value hc_unfold_gradient(hc_emitter *e, hc_value gradient, int axis, int64_t size, int64_t step);

/* From [batch, channels * window, positions] to [batch, channels, sides...]. The attributes are
 * those of ops/window.h. */
hc_value hc_columns_to_image(hc_emitter *e, hc_attrs attrs, hc_value columns, const int64_t *sides,
                             size_t axes);
