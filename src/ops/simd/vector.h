/* A register of floats, for loops that the compiler would not vectorise well by itself. */
#pragma once

#include "ops/simd/variant.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
enum { WIDTH = 16 };
#elif defined(__AVX2__)
enum { WIDTH = 8 };
#else
enum { WIDTH = 4 };
#endif

typedef float vector __attribute__((vector_size(WIDTH * sizeof(float)), aligned(4), may_alias));

#define UNROLLED _Pragma("GCC unroll 8")

/* Stops the compiler from loading all of a tile's factors first, and running out of registers. */
#define ONE_FACTOR_AT_A_TIME __asm__ volatile("" ::: "memory")

/* Passes NaN on. */
HC_INLINE vector clamp(vector x, float low, float high) {
#if defined(__AVX512F__)
    return _mm512_min_ps(_mm512_set1_ps(high), _mm512_max_ps(_mm512_set1_ps(low), x));
#elif defined(__AVX2__)
    return _mm256_min_ps(_mm256_set1_ps(high), _mm256_max_ps(_mm256_set1_ps(low), x));
#else
    for (int i = 0; i < WIDTH; i++) x[i] = x[i] < low ? low : x[i] > high ? high : x[i];
    return x;
#endif
}
