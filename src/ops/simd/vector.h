/* A register of HC_ELEMENT, by default float, for loops that the compiler would not vectorise well
 * by itself. A twin defines HC_TWIN_BYTES, and gets another CPU's registers in portable code. */
#pragma once

#include "ops/simd/variant.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#ifndef HC_ELEMENT
#define HC_ELEMENT float
#endif
typedef HC_ELEMENT element;

#if defined(HC_TWIN_BYTES)
#define VECTOR_BYTES HC_TWIN_BYTES
#elif defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

enum { LANES = VECTOR_BYTES / sizeof(element) };

typedef element vector
    __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(element)), may_alias));

#ifdef HC_TWIN_BYTES
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 24")
#endif

/* Stops the compiler from loading all of a tile's factors first, and running out of registers. */
#define ONE_FACTOR_AT_A_TIME __asm__ volatile("" ::: "memory")

HC_INLINE vector load(const element *from) {
    return *(const vector *)from;
}

HC_INLINE void store(element *to, vector x) {
    *(vector *)to = x;
}

/* The next two touch only the first `count` lanes, up to all of them. The others load as zero. */
#if defined(__AVX512F__)
HC_INLINE __mmask16 first_words(int64_t count) {
    return (__mmask16)((1U << count * (sizeof(element) / 4)) - 1);
}

HC_INLINE vector load_part(const element *from, int64_t count) {
    return (vector)_mm512_maskz_loadu_ps(first_words(count), from);
}

HC_INLINE void store_part(element *to, vector x, int64_t count) {
    _mm512_mask_storeu_ps(to, first_words(count), (__m512)x);
}
#elif defined(__AVX2__)
HC_INLINE __m256i first_words(int64_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(count * (sizeof(element) / 4))),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

HC_INLINE vector load_part(const element *from, int64_t count) {
    return (vector)_mm256_maskload_ps((const void *)from, first_words(count));
}

HC_INLINE void store_part(element *to, vector x, int64_t count) {
    _mm256_maskstore_ps((void *)to, first_words(count), (__m256)x);
}
#else
HC_INLINE vector load_part(const element *from, int64_t count) {
    vector x = {0};
    for (int64_t i = 0; i < count; i++) x[i] = from[i];
    return x;
}

HC_INLINE void store_part(element *to, vector x, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] = x[i];
}
#endif

HC_INLINE vector load_up_to(const element *from, int64_t count) {
    return count >= LANES ? load(from) : load_part(from, count);
}

HC_INLINE void store_up_to(element *to, vector x, int64_t count) {
    if (count >= LANES)
        store(to, x);
    else
        store_part(to, x, count);
}

HC_INLINE element sum_lanes(vector x) {
    typedef element narrow __attribute__((vector_size(16)));
    enum { PARTS = VECTOR_BYTES / sizeof(narrow), NARROW_LANES = LANES / PARTS };
    narrow parts[PARTS];
    memcpy(parts, &x, sizeof x);
    UNROLLED for (int i = 1; i < PARTS; i++) parts[0] += parts[i];

    element total = parts[0][0] + parts[0][1];
    if (NARROW_LANES == 4) total += parts[0][NARROW_LANES - 2] + parts[0][NARROW_LANES - 1];
    return total;
}
