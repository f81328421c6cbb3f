/* Folding an array in a way that vectorises without permission to reassociate. */
#pragma once

#include "ops/simd/variant.h"

/* Enough independent running results to hide the latency of an addition. */
enum { HC_PARTIAL_RESULTS = 32 };

#define HC_PLUS(a, b) ((a) + (b))
#define HC_TIMES(a, b) ((a) * (b))

#define HC_EACH_HALVING                                                                            \
    _Pragma("GCC unroll 5") for (int half = HC_PARTIAL_RESULTS / 2; half > 0; half /= 2)

/* Declares `result`: `term`, an expression in i, combined over [0, count). */
#define HC_FOLD(T, result, identity, combine, count, term)                                         \
    T result = (identity);                                                                         \
    {                                                                                              \
        T partial[HC_PARTIAL_RESULTS];                                                             \
        for (int lane = 0; lane < HC_PARTIAL_RESULTS; lane++) partial[lane] = (result);            \
                                                                                                   \
        int64_t block = 0;                                                                         \
        for (; block + HC_PARTIAL_RESULTS <= (count); block += HC_PARTIAL_RESULTS) {               \
            HC_EACH for (int lane = 0; lane < HC_PARTIAL_RESULTS; lane++) {                        \
                int64_t i = block + lane;                                                          \
                T next = (term);                                                                   \
                partial[lane] = combine(partial[lane], next);                                      \
            }                                                                                      \
        }                                                                                          \
                                                                                                   \
        HC_EACH_HALVING {                                                                          \
            for (int lane = 0; lane < half; lane++)                                                \
                partial[lane] = combine(partial[lane], partial[lane + half]);                      \
        }                                                                                          \
        (result) = partial[0];                                                                     \
                                                                                                   \
        for (int64_t i = block; i < (count); i++) {                                                \
            T next = (term);                                                                       \
            (result) = combine(result, next);                                                      \
        }                                                                                          \
    }
