/* Folding an array in a way that vectorises without permission to reassociate. */
#pragma once

#include "ops/simd/variant.h"

/* Enough independent running results to hide the latency of an addition. */
enum { HC_LANES = 32 };

#define HC_PLUS(a, b) ((a) + (b))
#define HC_TIMES(a, b) ((a) * (b))

/* Declares `result`: `term`, an expression in i, combined over [0, count). */
#define HC_FOLD(T, result, identity, combine, count, term)                                         \
    T result = (identity);                                                                         \
    {                                                                                              \
        T lanes[HC_LANES];                                                                         \
        int64_t block = 0;                                                                         \
        for (int lane = 0; lane < HC_LANES; lane++) lanes[lane] = (result);                        \
        for (; block + HC_LANES <= (count); block += HC_LANES) {                                   \
            HC_EACH for (int lane = 0; lane < HC_LANES; lane++) {                                  \
                int64_t i = block + lane;                                                          \
                T next = (term);                                                                   \
                lanes[lane] = combine(lanes[lane], next);                                          \
            }                                                                                      \
        }                                                                                          \
        _Pragma("GCC unroll 5") for (int half = HC_LANES / 2; half > 0;                            \
                                     half /= 2) for (int lane = 0; lane < half; lane++)            \
            lanes[lane] = combine(lanes[lane], lanes[lane + half]);                                \
        (result) = lanes[0];                                                                       \
        for (int64_t i = block; i < (count); i++) {                                                \
            T next = (term);                                                                       \
            (result) = combine(result, next);                                                      \
        }                                                                                          \
    }
