/* Pooling of images that have their channels last. */
#include "ops/simd/vector.h"

#define EACH_TAP(p)                                                                                \
    for (int64_t a = 0; a < (p).taps[0]; a++)                                                      \
        for (int64_t b = 0; b < (p).taps[1]; b++)                                                  \
            for (int64_t c = 0; c < (p).taps[2]; c++)
#define TAP_OFFSET(p) (a * (p).tap_steps[0] + b * (p).tap_steps[1] + c * (p).tap_steps[2])

/* So many vectors are pooled side by side, to hide the latency of each step. */
enum { WIDE = 4 };

#define EACH_VECTOR UNROLLED for (int v = 0; v < vectors; v++)

/* Passes NaN on. */
HC_INLINE vector greater_of(vector top, vector x) {
#if defined(__AVX512F__)
    return _mm512_mask_max_ps(top, _mm512_cmp_ps_mask(top, top, _CMP_ORD_Q), top, x);
#else
    typedef int32_t mask __attribute__((vector_size(VECTOR_BYTES)));
    mask keeps = (top > x) | (top != top); // NOLINT(misc-redundant-expression)
    return (vector)(((mask)top & keeps) | ((mask)x & ~keeps));
#endif
}

/* The vectors are so many elements apart: in the channels of one window, or in several windows. */
HC_INLINE void pool_vectors(const hc_pooled_line *p, bool is_maximum, float *to, int64_t to_step,
                            const float *from, int64_t from_step, int vectors, int64_t lanes) {
    vector totals[WIDE];
    EACH_VECTOR totals[v] = (is_maximum ? -INFINITY : -0.0F) - (vector){0};
    EACH_TAP(*p) EACH_VECTOR {
        vector x = load_up_to(from + TAP_OFFSET(*p) + v * from_step, lanes);
        if (is_maximum)
            totals[v] = greater_of(totals[v], x);
        else
            totals[v] += x;
    }
    if (!is_maximum) EACH_VECTOR totals[v] /= p->divisor;
    EACH_VECTOR store_up_to(to + v * to_step, totals[v], lanes);
}

HC_INLINE void pool_floats(const hc_pooled_line *given, bool is_maximum) {
    const hc_pooled_line p = *given; /* a copy, which the stores cannot alias */
    const int64_t whole = p.channels / LANES * LANES, last_lanes = p.channels & (LANES - 1);
    const float *from = p.source;
    float *to = p.result;

    int64_t left = p.windows;
    for (; left >= WIDE; left -= WIDE, from += WIDE * p.source_step, to += WIDE * p.result_step) {
        for (int64_t at = 0; at < whole; at += LANES)
            pool_vectors(&p, is_maximum, to + at, p.result_step, from + at, p.source_step, WIDE,
                         LANES);
        if (last_lanes)
            pool_vectors(&p, is_maximum, to + whole, p.result_step, from + whole, p.source_step,
                         WIDE, last_lanes);
    }

    for (; left > 0; left--, from += p.source_step, to += p.result_step) {
        int64_t at = 0;
        for (; at + WIDE * LANES <= p.channels; at += WIDE * LANES)
            pool_vectors(&p, is_maximum, to + at, LANES, from + at, LANES, WIDE, LANES);
        for (; at < p.channels; at += LANES)
            pool_vectors(&p, is_maximum, to + at, 0, from + at, 0, 1, p.channels - at);
    }
}

static void pool_maximum(const hc_pooled_line *line) {
    pool_floats(line, true);
}

static void pool_average(const hc_pooled_line *line) {
    pool_floats(line, false);
}

HC_INLINE void pool_some_bytes(const hc_pooled_line *p, uint8_t *to, const uint8_t *from, int count,
                               uint8_t flip) {
    uint8_t tops[VECTOR_BYTES] = {0};
    EACH_TAP(*p) {
        const uint8_t *pixel = from + TAP_OFFSET(*p);
        HC_EACH for (int i = 0; i < count; i++) {
            uint8_t level = pixel[i] ^ flip;
            tops[i] = level > tops[i] ? level : tops[i];
        }
    }
    HC_EACH for (int i = 0; i < count; i++) to[i] = tops[i] ^ flip;
}

static void pool_bytes(const hc_pooled_line *given, uint8_t flip) {
    const hc_pooled_line p = *given;
    for (int64_t window = 0; window < p.windows; window++) {
        const uint8_t *from = (const uint8_t *)p.source + window * p.source_step;
        uint8_t *to = (uint8_t *)p.result + window * p.result_step;
        int64_t at = 0;
        for (; at + VECTOR_BYTES <= p.channels; at += VECTOR_BYTES)
            pool_some_bytes(&p, to + at, from + at, VECTOR_BYTES, flip);
        for (; at + 16 <= p.channels; at += 16) pool_some_bytes(&p, to + at, from + at, 16, flip);
        if (at < p.channels) pool_some_bytes(&p, to + at, from + at, (int)(p.channels & 15), flip);
    }
}

HC_SIMD_INSTALL(pool) {
    simd->pool_maximum = pool_maximum;
    simd->pool_average = pool_average;
    simd->pool_bytes = pool_bytes;
}
