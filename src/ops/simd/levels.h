/* Widening levels to a vector of 32-bit lanes. */
#pragma once

#include "ops/simd/vector.h"

typedef int32_t integers __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));

/* The first `lanes`, with these bits flipped. */
HC_INLINE integers load_levels(const uint8_t *from, int64_t lanes, uint8_t flip) {
    integers levels = {0};
#if defined(__AVX512F__)
    __m128i bytes = lanes == LANES ? _mm_loadu_si128((const void *)from)
                                   : _mm_maskz_loadu_epi8(first_words(lanes), from);
    levels = (integers)_mm512_cvtepu8_epi32(bytes);
#else
#if defined(__AVX2__)
    if (lanes == LANES)
        levels = (integers)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
    else
#endif
        for (int64_t i = 0; i < lanes; i++) levels[i] = from[i];
#endif
    return levels ^ flip;
}
