/* A register of floats, for loops that the compiler would not vectorise well by itself. */
#pragma once

#include "ops/simd/variant.h"

#if defined(__AVX512F__)
enum { WIDTH = 16 };
#elif defined(__AVX2__)
enum { WIDTH = 8 };
#else
enum { WIDTH = 4 };
#endif

typedef float vector __attribute__((vector_size(WIDTH * sizeof(float)), aligned(4), may_alias));
typedef int32_t lane_mask __attribute__((vector_size(sizeof(vector))));

#define UNROLLED _Pragma("GCC unroll 8")

/* Passes NaN on. */
HC_INLINE vector clamp(vector x, float low, float high) {
    lane_mask below = x < low, above = x > high;
    return (vector)(((lane_mask)x & ~(below | above)) | ((lane_mask)(low - (vector){0}) & below) |
                    ((lane_mask)(high - (vector){0}) & above));
}
