/* The activations that end a layer. */
#pragma once

#include "ops/simd/vector.h"

/* Inlined, it would crowd the products' registers. */
__attribute__((noinline, unused)) static void activate(float *values, int64_t count,
                                                       const hc_ending *ending) {
    float low = ending->low, high = ending->high, slope = ending->slope;
#define APPLY(expression)                                                                          \
    HC_EACH for (int64_t i = 0; i < count; i++) {                                                  \
        float x = values[i];                                                                       \
        values[i] = (expression);                                                                  \
    }                                                                                              \
    break
    switch (ending->activation) {
    case HC_LEAKY_RELU: APPLY(x < 0 ? x * slope : x);
    // NOLINTNEXTLINE(bugprone-branch-clone): it does not look inside OpenMP's loops
    case HC_GELU: APPLY(x * normal_cdf_float(x));
    case HC_GELU_TANH: APPLY(x * sigmoid_float(x * (1.59576912F + 0.0713548163F * x * x)));
    case HC_SIGMOID: APPLY(sigmoid_float(x));
    case HC_SILU: APPLY(x * sigmoid_float(x));
    case HC_TANH: APPLY(tanh(x));
    default: APPLY(x < low ? low : x > high ? high : x);
    }
}

HC_INLINE bool only_clamps(const hc_ending *ending) {
    return ending->activation == HC_LINEAR || ending->activation == HC_RELU ||
           ending->activation == HC_CLIP;
}
