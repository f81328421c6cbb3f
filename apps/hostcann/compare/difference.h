/* How far one tensor is from what was expected of it. */
#pragma once

#include "ops/tensor.h"

typedef struct difference {
    bool has_other_shape; /* and then no figures */
    int64_t overflows;    /* elements that differ, of which one side is infinite or NaN */
    double largest;       /* of the expected magnitudes that are finite */
    /* With an overflow these three are infinite, and the cosine is NaN. */
    double absolute; /* the largest error */
    double share;    /* that, over `largest` */
    double relative; /* the largest error over its own expected magnitude, where that is not 0 */
    double cosine;
} difference;

typedef enum verdict { CLOSE, DRIFTS, OVERFLOWS } verdict;

/* Both are dense and have data, of any of HC_STORABLE. A vector passes for any shape of its size.
 */
difference measure_difference(const hc_tensor *actual, const hc_tensor *expected);
/* `tolerance` is the share that still counts as close. */
verdict verdict_on(const difference *d, double tolerance);
