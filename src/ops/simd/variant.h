/* What the files that are compiled for each instruction set share. The build defines HC_ISA. */
#pragma once

#include <tgmath.h>

#include "base/half.h"
#include "ops/simd/simd.h"

#define HC_PASTE_(a, b) a##_##b
#define HC_PASTE(a, b) HC_PASTE_(a, b)
/* Starts the function that puts this file's loops in the table. */
#define HC_SIMD_INSTALL(part) void HC_PASTE(hc_simd_##part, HC_ISA)(hc_simd * simd)

#ifdef HC_TWIN_BYTES /* a twin is for testing, so it is built for size */
#define HC_INLINE static __attribute__((noinline, unused))
#else
#define HC_INLINE static inline __attribute__((always_inline))
#endif
/* Each element depends only on the same element of the inputs, even if the arrays coincide. */
#define HC_EACH _Pragma("omp simd")

/* glibc has vector forms of these, but announces them only under -ffast-math. */
#if defined(__x86_64__) && !defined(__clang__) && __GLIBC_PREREQ(2, 35)
#define HC_VECTOR_FORM __attribute__((simd("notinbranch")))
HC_VECTOR_FORM float expf(float), exp2f(float), expm1f(float), logf(float), log2f(float),
    log10f(float), log1pf(float), sinf(float), cosf(float), tanf(float), asinf(float), acosf(float),
    atanf(float), sinhf(float), coshf(float), tanhf(float), asinhf(float), acoshf(float),
    atanhf(float), erff(float), erfcf(float), powf(float, float), atan2f(float, float);
#endif

/* 2^lift * e^x for x <= 0, to 2 units in the last place. Results below 2^-125 are 0. Inlined, it is
 * several times faster than a call, and softmax and the activations are made of it. */
HC_INLINE float lifted_exp_of_negative(float x, unsigned lift) {
    const float shifter = 0x1.8p23F; /* adding it rounds to an integer, left in the low bits */
    float shifted = x * 1.44269504F + shifter, n = shifted - shifter;
    float r = x - n * 0.693359375F + n * 2.12194440e-4F; /* x - n * log(2), in two parts */

    float tail = 0.0416668504F + r * (8.36889591e-3F + r * 1.38991958e-3F);
    float series = 1 + r * (1 + r * (0.5F + r * (0.166665187F + r * tail)));
    float two_to_the_n = hc_bits_float((hc_float_bits(shifted) + 127 + lift) << 23);
    float result = series * two_to_the_n;
    return x < -86.5F - 0.693F * (float)lift ? 0 : result;
}

HC_INLINE float exp_of_negative_f32(float x) {
    return lifted_exp_of_negative(x, 0);
}

#define exp_of_negative(x) _Generic((x), float : exp_of_negative_f32, default : (exp))(x)

HC_INLINE float sigmoid_float(float x) {
    float small = exp_of_negative(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

/* Abramowitz and Stegun 7.1.26, which is within 1e-7 here. */
HC_INLINE float normal_cdf_float(float x) {
    float t = 1 / (1 + 0.23164189F * fabs(x));
    float series =
        t * (0.127414796F +
             t * (-0.142248368F + t * (0.710706871F + t * (-0.726576014F + t * 0.530702715F))));
    float tail = series * exp_of_negative(-0.5F * x * x);
    return x < 0 ? tail : 1 - tail;
}

/* These two pass NaN on. */
#define larger(a, b) ((bool)(((a) > (b)) | ((a) != (a))) ? (a) : (b))
#define smaller(a, b) ((bool)(((a) < (b)) | ((a) != (a))) ? (a) : (b))
