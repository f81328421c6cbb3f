/* Composites that measure vectors, or count numbers. */
#pragma once

#include "ops/compose/emitter.h"

/* Scales down each slice along an axis whose norm of order p is above `most`. */
hc_value hc_limit_norm(hc_emitter *e, hc_value x, int axis, double p, double most);
/* Of the vectors of three along an axis. The other axes broadcast. */
hc_value hc_cross_product(hc_emitter *e, hc_value a, hc_value b, int axis);

/* From each row of a to each row of b. The axes before the last two broadcast. */
hc_value hc_distances(hc_emitter *e, hc_value a, hc_value b, double p);
/* For a, as it was broadcast, given the distances and their gradient. */
hc_value hc_distances_gradient(hc_emitter *e, hc_value a, hc_value b, double p, hc_value distances,
                               hc_value gradient);

/* Counts the numbers in each of `bins` equal parts of a range, which includes both its ends. A
 * range of one number stands for that of x. */
hc_value hc_histogram(hc_emitter *e, hc_value x, int64_t bins, double low, double high);
