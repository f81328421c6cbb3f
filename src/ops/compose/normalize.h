/* Batch and group normalisation of [batch, channels, ...], in training. Weights and biases are
 * optional. They and the statistics of a batch are vectors with an entry for each channel. */
#pragma once

#include "ops/compose/emitter.h"

typedef struct hc_norm_gradients {
    hc_value x, weight, bias;
} hc_norm_gradients;

/* The variance divides by the count. */
typedef struct hc_channel_moments {
    hc_value mean, variance;
} hc_channel_moments;

hc_channel_moments hc_batch_moments(hc_emitter *e, hc_value x);
/* Those of a whole batch, from a row of statistics for each part of it, and a column of counts. */
hc_channel_moments hc_merge_moments(hc_emitter *e, hc_channel_moments parts, hc_value counts);
/* 1 / sqrt(variance + epsilon), in float64. */
hc_value hc_inverse_deviation(hc_emitter *e, hc_value variance, double epsilon);

/* The sums over each channel of the gradient, and of gradient * (x - mean). */
typedef struct hc_channel_sums {
    hc_value plain, centred;
} hc_channel_sums;

hc_channel_sums hc_sum_channels(hc_emitter *e, hc_value x, hc_value gradient, hc_value mean);

/* What batch normalisation computed with. */
typedef struct hc_batch_norm {
    hc_value x, weight, mean, inverse_deviation;
} hc_batch_norm;

/* When the statistics came from the batch. The sums are over `count` elements for each channel,
 * which may be more than x has. */
hc_value hc_batch_norm_input_gradient(hc_emitter *e, const hc_batch_norm *norm, hc_value gradient,
                                      hc_channel_sums sums, hc_value count);
hc_norm_gradients hc_batch_norm_backward(hc_emitter *e, const hc_batch_norm *norm,
                                         hc_value gradient, bool was_training);

/* The statistics are [batch, groups, 1]. */
typedef struct hc_grouped {
    hc_value x, weight, mean, inverse_deviation;
} hc_grouped;

hc_norm_gradients hc_group_norm_backward(hc_emitter *e, const hc_grouped *norm, hc_value gradient);
/* The same when it was followed by y * sigmoid(scale * y). */
hc_norm_gradients hc_group_norm_swish_backward(hc_emitter *e, const hc_grouped *norm, hc_value bias,
                                               double scale, hc_value gradient);
