/* Folding a row of floats with no scalar steps, which would take most of a short row's time. */
#pragma once

#include "ops/simd/vector.h"

typedef int32_t lane_mask __attribute__((vector_size(VECTOR_BYTES)));

/* The first `count` lanes of a row. The others have the `fill`. */
HC_INLINE vector load_filled(const float *from, int64_t count, float fill) {
    lane_mask lanes;
    UNROLLED for (int i = 0; i < LANES; i++) lanes[i] = i;
    lane_mask is_loaded = lanes < (int32_t)count;
    lane_mask filled = (lane_mask)(fill - (vector){0}) & ~is_loaded;
    return (vector)((lane_mask)load_part(from, count) | filled);
}

/* A NaN in `x` is passed over. */
HC_INLINE vector raise_to(vector top, vector x) {
#if defined(__AVX512F__)
    return _mm512_max_ps(x, top);
#elif defined(__AVX2__)
    return _mm256_max_ps(x, top);
#else
    lane_mask is_greater = x > top;
    return (vector)(((lane_mask)x & is_greater) | ((lane_mask)top & ~is_greater));
#endif
}

/* Of lanes that are not NaN. */
HC_INLINE float greatest_lane(vector x) {
#if defined(__AVX512F__)
    return _mm512_reduce_max_ps(x);
#else
    UNROLLED for (int half = LANES / 2; half > 0; half /= 2) UNROLLED for (int i = 0; i < half; i++)
        x[i] = HC_MAX(x[i], x[i + half]);
    return x[0];
#endif
}

/* NaN is passed over. */
HC_INLINE float greatest_in_row(const float *x, int64_t length, float at_least) {
    vector even = at_least - (vector){0}, odd = even;
    int64_t at = 0;
    for (; at + 2 * LANES <= length; at += 2 * LANES) {
        even = raise_to(even, load(x + at));
        odd = raise_to(odd, load(x + at + LANES));
    }
    for (; at < length; at += LANES)
        even = raise_to(even, load_filled(x + at, HC_MIN(length - at, LANES), -INFINITY));
    return greatest_lane(raise_to(even, odd));
}

HC_INLINE float sum_of_row(const float *x, int64_t length) {
    enum { PARTS = 4 };
    vector sums[PARTS] = {{0}};
    int64_t at = 0;
    for (; at + PARTS * LANES <= length; at += PARTS * LANES)
        UNROLLED for (int i = 0; i < PARTS; i++) sums[i] += load(x + at + i * LANES);
    for (; at < length; at += LANES) sums[0] += load_up_to(x + at, length - at);
    return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}
