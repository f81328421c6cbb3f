/* The activations of an epilogue. Each gives what the operator of its name gives, NaN included. */
#pragma once

#include "ops/elementwise/formula.h"
#include "ops/simd/vector.h"

HC_INLINE bool is_clamp(const hc_activation *activation) {
    return activation->kind == HC_RELU || activation->kind == HC_CLIP;
}

/* Whether it is too long to apply to a tile that is still in the registers. */
HC_INLINE bool is_costly(const hc_activation *activation) {
    return activation->kind != HC_LINEAR && !is_clamp(activation);
}

HC_INLINE vector clamp(vector x, float low, float high) {
    /* Given a NaN, these instructions return their second operand. */
#if defined(__AVX512F__)
    return _mm512_min_ps(_mm512_set1_ps(high), _mm512_max_ps(_mm512_set1_ps(low), x));
#elif defined(__AVX2__)
    return _mm256_min_ps(_mm256_set1_ps(high), _mm256_max_ps(_mm256_set1_ps(low), x));
#else
    for (int i = 0; i < LANES; i++) x[i] = x[i] < low ? low : x[i] > high ? high : x[i];
    return x;
#endif
}

/* Works on whole vectors, so that a value is rounded alike wherever it lies. Inlined, it would
 * crowd the products' registers. */
__attribute__((noinline, unused)) static void activate(float *values, int64_t vectors,
                                                       const hc_activation *activation) {
    float low = activation->low, high = activation->high, slope = activation->slope;
#define APPLY(kind, name, expression)                                                              \
    case kind:                                                                                     \
        for (float *lanes = values; lanes < values + vectors * LANES; lanes += LANES) {            \
            HC_EACH for (int i = 0; i < LANES; i++) {                                              \
                float x = lanes[i];                                                                \
                lanes[i] = (expression);                                                           \
            }                                                                                      \
        }                                                                                          \
        break;
    switch (activation->kind) {
    case HC_LINEAR: break;
    case HC_BY_FORMULA:
        hc_formula_evaluate(activation->formula, values, (const void *[]){values}, vectors * LANES);
        break;
        // NOLINTNEXTLINE(bugprone-branch-clone): it does not look inside vector loops
        HC_ACTIVATIONS(APPLY)
    }
#undef APPLY
}
