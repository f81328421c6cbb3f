/* Pooling of images that have their channels last. */
#include "ops/simd/vector.h"

#define EACH_TAP(p)                                                                                \
    for (int64_t a = 0; a < (p).taps[0]; a++)                                                      \
        for (int64_t b = 0; b < (p).taps[1]; b++)                                                  \
            for (int64_t c = 0; c < (p).taps[2]; c++)
#define TAP_OFFSET(p) (a * (p).tap_steps[0] + b * (p).tap_steps[1] + c * (p).tap_steps[2])

/* So many vectors of channels are pooled side by side, to hide the latency of each step. */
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

HC_INLINE void pool_vectors(const hc_pooled_line *p, bool is_maximum, float *to, const float *from,
                            int vectors, int64_t lanes) {
    vector totals[WIDE];
    EACH_VECTOR totals[v] = (is_maximum ? -INFINITY : -0.0F) - (vector){0};
    EACH_TAP(*p) EACH_VECTOR {
        vector x = load_up_to(from + TAP_OFFSET(*p) + v * LANES, lanes);
        if (is_maximum)
            totals[v] = greater_of(totals[v], x);
        else
            totals[v] += x;
    }
    if (!is_maximum) EACH_VECTOR totals[v] /= p->divisor;
    EACH_VECTOR store_up_to(to + v * LANES, totals[v], lanes);
}

HC_INLINE void pool_floats(const hc_pooled_line *given, bool is_maximum) {
    const hc_pooled_line p = *given; /* a copy, which the stores cannot alias */
    for (int64_t window = 0; window < p.windows; window++) {
        const float *from = (const float *)p.source + window * p.source_step;
        float *to = (float *)p.result + window * p.result_step;
        int64_t at = 0;
        for (; at + WIDE * LANES <= p.channels; at += WIDE * LANES)
            pool_vectors(&p, is_maximum, to + at, from + at, WIDE, LANES);
        for (; at < p.channels; at += LANES)
            pool_vectors(&p, is_maximum, to + at, from + at, 1, p.channels - at);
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
