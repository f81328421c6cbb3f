/* Composites that reduce or normalise. A set of axes is a bit mask. */
#pragma once

#include "ops/compose/emitter.h"

/* Of any order p, infinite ones and 0 included. */
hc_value hc_vector_norm(hc_emitter *e, hc_value x, double p, unsigned axes, bool keeps_axes);

/* The axes are kept, with size 1. */
typedef struct hc_moments {
    hc_value mean, centred, variance;
} hc_moments;

/* The variance divides by the count less `correction`. */
hc_moments hc_moments_of(hc_emitter *e, hc_value x, unsigned axes, double correction);

typedef struct hc_normalized {
    hc_value y, mean, inverse_deviation;
} hc_normalized;

/* x is [batch, channels, ...]. The optional weight and bias have an entry for each channel, or both
 * for each group. The statistics are [batch, groups, 1], and NULL unless they are asked for. */
hc_normalized hc_group_norm(hc_emitter *e, hc_value x, int64_t groups, hc_value weight,
                            hc_value bias, double epsilon, bool gives_statistics);
