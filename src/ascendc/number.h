/* Single numbers of any type that kernels use, for calls that are not worth a vector loop. */
#pragma once

#include "ascendc/parts/core.h"
#include "ops/dtype.h"

/* Element `index` of an array. A long double holds every value of every type exactly. */
long double hc_number_get(const void *array, int64_t index, hc_dtype dtype);
/* An integer saturates, and NaN becomes 0. */
void hc_number_put(void *array, int64_t index, hc_dtype dtype, long double value,
                   hc_asc_rounding rounding);
long double hc_number_round(long double value, hc_asc_rounding rounding);
