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

/* ---- Activations that are made of an exponential ----
 *
 * Each is a long chain of steps that wait for one another. So several vectors go through it side by
 * side, which takes about half as long. */

enum { ABREAST = VECTOR_BYTES == 64 ? 8 : 3, FEWER_ABREAST = VECTOR_BYTES == 64 ? 4 : 2 };
/* It needs more registers. */
enum { GELU_ABREAST = VECTOR_BYTES == 64 ? 6 : 3 };

#define EACH_ABREAST UNROLLED for (int i = 0; i < count; i++)

#if defined(__AVX512F__)
/* e^x = 2^(n / 32) * e^r, where one instruction looks up the fraction of the power of two. So r is
 * small, and its series short. The result is 0 or infinite a little sooner than exp() is. */
HC_INLINE void exponentiate_abreast(vector *x, int count) {
    typedef uint32_t bits __attribute__((vector_size(VECTOR_BYTES)));
    enum { STEPS = 32, EXPONENT_SHIFT = 23 - 5 };
    /* The bits of 2^(i / 32), less i << EXPONENT_SHIFT, which comes back with the rest of n. */
    static const _Alignas(64) uint32_t powers[STEPS] = {
        0x3f800000, 0x3f7ecd87, 0x3f7daac3, 0x3f7c980f, 0x3f7b95c2, 0x3f7aa43a, 0x3f79c3d3,
        0x3f78f4f0, 0x3f7837f0, 0x3f778d3a, 0x3f76f532, 0x3f767043, 0x3f75fed7, 0x3f75a15b,
        0x3f75583f, 0x3f7523f6, 0x3f7504f3, 0x3f74fbaf, 0x3f7508a4, 0x3f752c4d, 0x3f75672a,
        0x3f75b9be, 0x3f76248c, 0x3f76a81e, 0x3f7744fd, 0x3f77fbb8, 0x3f78ccdf, 0x3f79b907,
        0x3f7ac0c7, 0x3f7be4ba, 0x3f7d257d, 0x3f7e83b3};
    const __m512i low = _mm512_load_si512(powers), high = _mm512_load_si512(powers + LANES);
    const float shifter = 0x1.8p23F; /* adding it rounds to an integer, left in the low bits */

    vector shifted[ABREAST], n[ABREAST], series[ABREAST];
    EACH_ABREAST x[i] = clamp(x[i], -88.03F, 88.73F);
    EACH_ABREAST shifted[i] = x[i] * (1.44269504F * STEPS) + shifter;
    EACH_ABREAST n[i] = shifted[i] - shifter;
    EACH_ABREAST x[i] -= n[i] * (0.693359375F / STEPS);
    EACH_ABREAST x[i] += n[i] * (2.12194440e-4F / STEPS);

    EACH_ABREAST series[i] = x[i] * 0.5F + 1.00001466F;
    EACH_ABREAST series[i] = series[i] * x[i] + 1;
    EACH_ABREAST {
        bits power = (bits)_mm512_permutex2var_epi32(low, (__m512i)shifted[i], high);
        x[i] = series[i] * (vector)(power + ((bits)shifted[i] << EXPONENT_SHIFT));
    }
}
#else
/* It is 0 or infinite a little sooner than exp() is. */
HC_INLINE void exponentiate_abreast(vector *x, int count) {
    typedef uint32_t bits __attribute__((vector_size(VECTOR_BYTES)));
    const float shifter = 0x1.8p23F + 127; /* adding it leaves a biased exponent in the low bits */
    vector shifted[ABREAST], n[ABREAST], series[ABREAST];
    EACH_ABREAST x[i] = clamp(x[i], -88.03F, 88.7F);
    EACH_ABREAST shifted[i] = x[i] * 1.44269504F + shifter;
    EACH_ABREAST n[i] = shifted[i] - shifter;
    EACH_ABREAST x[i] -= n[i] * 0.693359375F;
    EACH_ABREAST x[i] += n[i] * 2.12194440e-4F;

    EACH_ABREAST series[i] = x[i] * 1.38991958e-3F + 8.36889591e-3F;
    EACH_ABREAST series[i] = series[i] * x[i] + 0.0416668504F;
    EACH_ABREAST series[i] = series[i] * x[i] + 0.166665187F;
    EACH_ABREAST series[i] = series[i] * x[i] + 0.5F;
    EACH_ABREAST series[i] = series[i] * x[i] + 1;
    EACH_ABREAST series[i] = series[i] * x[i] + 1;
    EACH_ABREAST x[i] = series[i] * (vector)((bits)shifted[i] << 23);
}
#endif

HC_INLINE void apply_gelu_abreast(vector *x, int count) {
    typedef int32_t bits __attribute__((vector_size(VECTOR_BYTES)));
    vector t[ABREAST], tail[ABREAST], series[ABREAST];
    EACH_ABREAST t[i] = 1 / (1 + 0.23164189F * (vector)((bits)x[i] & INT32_MAX));
    EACH_ABREAST tail[i] = -0.5F * x[i] * x[i];
    exponentiate_abreast(tail, count);

    EACH_ABREAST series[i] = t[i] * 0.530702715F - 0.726576014F;
    EACH_ABREAST series[i] = series[i] * t[i] + 0.710706871F;
    EACH_ABREAST series[i] = series[i] * t[i] - 0.142248368F;
    EACH_ABREAST series[i] = series[i] * t[i] + 0.127414796F;
    EACH_ABREAST tail[i] *= series[i] * t[i];
    EACH_ABREAST {
        bits is_negative = (bits)x[i] >> 31;
        x[i] *= (vector)(((bits)tail[i] & is_negative) | ((bits)(1 - tail[i]) & ~is_negative));
    }
}

HC_INLINE void activate_abreast(float *values, int count, hc_activation_kind kind) {
    vector x[ABREAST], power[ABREAST];
    EACH_ABREAST x[i] = load(values + i * LANES);
    if (kind == HC_GELU) {
        apply_gelu_abreast(x, count);
    } else {
        EACH_ABREAST power[i] = -x[i];
        if (kind == HC_GELU_TANH)
            EACH_ABREAST power[i] *= 1.59576912F + 0.0713548163F * x[i] * x[i];
        exponentiate_abreast(power, count);
        if (kind == HC_SIGMOID) EACH_ABREAST x[i] = 1 + (vector){0};
        EACH_ABREAST x[i] /= 1 + power[i];
    }
    EACH_ABREAST store(values + i * LANES, x[i]);
}

HC_INLINE void activate_by_exponential(float *values, int64_t vectors, hc_activation_kind kind) {
    const int most = kind == HC_GELU ? GELU_ABREAST : ABREAST;
    for (; vectors >= most; vectors -= most, values += most * LANES)
        activate_abreast(values, most, kind);
    for (; vectors >= FEWER_ABREAST; vectors -= FEWER_ABREAST, values += FEWER_ABREAST * LANES)
        activate_abreast(values, FEWER_ABREAST, kind);
    for (; vectors > 0; vectors--, values += LANES) activate_abreast(values, 1, kind);
}

/* ---- Any activation ---- */

#define APPLY_TO_EACH(expression)                                                                  \
    for (float *lanes = values; lanes < values + vectors * LANES; lanes += LANES) {                \
        HC_EACH for (int i = 0; i < LANES; i++) {                                                  \
            float x = lanes[i];                                                                    \
            lanes[i] = (expression);                                                               \
        }                                                                                          \
    }

/* Works on whole vectors, so that a value is rounded alike wherever it lies. Inlined, it would
 * crowd the products' registers. */
__attribute__((noinline, unused)) static void activate(float *values, int64_t vectors,
                                                       const hc_activation *activation) {
    const float low = activation->low, high = activation->high, slope = activation->slope;
    switch (activation->kind) {
    case HC_LINEAR: break;
    case HC_RELU:
    case HC_CLIP:
        for (float *x = values; x < values + vectors * LANES; x += LANES)
            store(x, clamp(load(x), low, high));
        break;
    case HC_HARD_SWISH:
        for (float *x = values; x < values + vectors * LANES; x += LANES)
            store(x, load(x) * clamp(load(x) * (1.0F / 6) + 0.5F, 0, 1));
        break;
    // NOLINTNEXTLINE(bugprone-branch-clone): it does not look inside vector loops
    case HC_LEAKY_RELU: APPLY_TO_EACH(x < 0 ? x * slope : x) break;
    case HC_TANH: APPLY_TO_EACH(tanh(x)) break;
    case HC_GELU: activate_by_exponential(values, vectors, HC_GELU); break;
    case HC_GELU_TANH: activate_by_exponential(values, vectors, HC_GELU_TANH); break;
    case HC_SIGMOID: activate_by_exponential(values, vectors, HC_SIGMOID); break;
    case HC_SILU: activate_by_exponential(values, vectors, HC_SILU); break;
    case HC_BY_FORMULA:
        hc_formula_evaluate(activation->formula, values, (const void *[]){values}, vectors * LANES);
        break;
    }
}
