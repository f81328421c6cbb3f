/* To and from the levels of quantised models. */
#include "ops/simd/activation.h"

typedef int32_t integers __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));

/* So many vectors of levels fill one register. */
enum { WIDE = 4 };

#define EACH_VECTOR UNROLLED for (int v = 0; v < vectors; v++)

HC_INLINE vector broadcast(float x) {
    return x - (vector){0};
}

/* ---- Rounding to levels ---- */

/* Levels are made unsigned, and have their sign bit flipped as they are stored. */
typedef struct rounding {
    vector low, high; /* of a quotient */
    int zero;
    uint8_t flip;
} rounding;

HC_INLINE rounding rounding_for(const hc_levels *levels) {
    uint8_t flip = levels->is_signed ? HC_SIGN_BIT : 0;
    int zero = levels->zero + flip;
    return (rounding){.low = broadcast((float)-zero),
                      .high = broadcast((float)(UINT8_MAX - zero)),
                      .zero = zero,
                      .flip = flip};
}

/* NaN becomes the lower limit. */
HC_INLINE vector limit(vector x, vector low, vector high) {
#if defined(__AVX512F__)
    return _mm512_min_ps(_mm512_max_ps(x, low), high);
#elif defined(__AVX2__)
    return _mm256_min_ps(_mm256_max_ps(x, low), high);
#else
    integers is_above = x > low;
    x = (vector)(((integers)x & is_above) | ((integers)low & ~is_above));
    integers is_below = x < high;
    return (vector)(((integers)x & is_below) | ((integers)high & ~is_below));
#endif
}

HC_INLINE integers round_to_levels(vector quotient, const rounding *r) {
    const float shifter = 0x1.8p23F; /* adding it rounds to an integer, left in the low bits */
    vector shifted = limit(quotient, r->low, r->high) + shifter;
    return (integers)shifted + (r->zero - (int32_t)hc_float_bits(shifter));
}

/* Either WIDE whole vectors, or the first `lanes` of one. */
HC_INLINE void store_levels(uint8_t *to, const integers *levels, int vectors, int64_t lanes,
                            uint8_t flip) {
#if defined(__AVX512F__)
    const __m512i_u *x = (const __m512i_u *)levels;
    if (vectors == 1) {
        _mm_mask_storeu_epi8(to, first_words(lanes),
                             _mm512_cvtepi32_epi8((__m512i)(*levels ^ flip)));
        return;
    }
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    __m512i bytes =
        _mm512_packus_epi16(_mm512_packs_epi32(x[0], x[1]), _mm512_packs_epi32(x[2], x[3]));
    _mm512_storeu_si512(to, _mm512_permutexvar_epi32(order, bytes) ^ _mm512_set1_epi8((char)flip));
#elif defined(__AVX2__)
    const __m256i_u *x = (const __m256i_u *)levels;
    __m256i first = _mm256_packs_epi32(x[0], x[vectors == 1 ? 0 : 1]);
    __m256i bytes =
        _mm256_packus_epi16(first, vectors == 1 ? first : _mm256_packs_epi32(x[2], x[3]));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    bytes ^= _mm256_set1_epi8((char)flip);
    memcpy(to, &bytes, (size_t)(vectors * lanes));
#else
    EACH_VECTOR for (int64_t i = 0; i < lanes; i++) to[v * LANES + i] =
        (uint8_t)(levels[v][i] ^ flip);
#endif
}

HC_INLINE void quantize_vectors(uint8_t *to, const float *from, int vectors, int64_t lanes,
                                float scale, const rounding *r) {
    integers levels[WIDE];
    EACH_VECTOR levels[v] = round_to_levels(load_up_to(from + v * LANES, lanes) / scale, r);
    store_levels(to, levels, vectors, lanes, r->flip);
}

static void quantize(uint8_t *to, const float *from, int64_t count, const hc_levels *levels) {
    const rounding r = rounding_for(levels);
    const float scale = levels->scale;
    int64_t at = 0;
    for (; at + WIDE * LANES <= count; at += WIDE * LANES)
        quantize_vectors(to + at, from + at, WIDE, LANES, scale, &r);
    for (; at < count; at += LANES)
        quantize_vectors(to + at, from + at, 1, HC_MIN(count - at, LANES), scale, &r);
}

static void dequantize(float *to, const uint8_t *from, int64_t count, const hc_levels *levels) {
    const int flip = levels->is_signed ? HC_SIGN_BIT : 0, zero = levels->zero + flip;
    const float scale = levels->scale;
    int64_t at = 0;
#if defined(__AVX512F__)
    for (; at + LANES <= count; at += LANES) {
        integers x = (integers)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)(from + at)));
        store(to + at, __builtin_convertvector((x ^ flip) - zero, vector) * scale);
    }
#endif
    HC_EACH for (int64_t i = at; i < count; i++) to[i] = (float)((from[i] ^ flip) - zero) * scale;
}

/* ---- Finishing integer sums ---- */

/* As raw bits, for either type. */
HC_INLINE vector load_columns(hc_column_list list, int64_t column, int64_t lanes) {
    if (!list.data) return (vector){0};
    if (list.stride == 0) return (vector)(*(const int32_t *)list.data + (integers){0});
    return load_up_to((const float *)list.data + column, lanes);
}

static void remove_weight_zeros(const hc_sum_block *b) {
    for (int64_t c = 0; c < b->columns; c += LANES) {
        integers zeros =
            (integers)load_columns(b->weight_zeros, c, b->columns - c) + b->weight_shift;
        for (int64_t r = 0; r < b->rows; r++)
            *(integers *)(b->sums + r * b->sum_pitch + c) -= zeros * b->row_sums[r];
    }
}

typedef enum outcome { EXACT_SUMS, REALS, REALS_IN_PLACE, LEVELS } outcome;

/* For LEVELS, the activation is a clamp, and so only narrows the range of the quotients. */
HC_INLINE void finish_columns(const hc_sum_block *b, outcome kind, int64_t column, int vectors,
                              int64_t lanes) {
    const float reciprocal = kind == LEVELS ? 1 / b->levels->scale : 1;
    integers offsets[WIDE];
    vector scales[WIDE], biases[WIDE];
    EACH_VECTOR {
        int64_t c = column + v * LANES;
        offsets[v] = (integers)load_columns(b->whole_biases, c, lanes) -
                     (integers)load_columns(b->weight_sums, c, lanes) * b->source_zero;
        scales[v] = load_columns(b->scales, c, lanes) * reciprocal;
        biases[v] = load_columns(b->biases, c, lanes) * reciprocal;
    }

    rounding r = kind == LEVELS ? rounding_for(b->levels) : (rounding){0};
    if (kind == LEVELS && is_clamp(&b->activation)) {
        vector low = limit(broadcast(b->activation.low / b->levels->scale), r.low, r.high);
        r.high = limit(broadcast(b->activation.high / b->levels->scale), r.low, r.high);
        r.low = low;
    }

    for (int64_t row = 0; row < b->rows; row++) {
        int32_t *sums = b->sums + row * b->sum_pitch + column;
        int64_t at = row * b->result_pitch + column;
        integers levels[WIDE];
        EACH_VECTOR {
            integers exact = *(const integers *)(sums + v * LANES) + offsets[v];
            vector real = __builtin_convertvector(exact, vector) * scales[v] + biases[v];
            if (kind != LEVELS && b->addend) real += load_up_to(b->addend + at + v * LANES, lanes);

            if (kind == LEVELS)
                levels[v] = round_to_levels(real, &r);
            else if (kind == REALS_IN_PLACE)
                store((float *)sums + v * LANES, real);
            else
                store_up_to((float *)b->result + at + v * LANES,
                            kind == REALS ? real : (vector)exact, lanes);
        }
        if (kind == LEVELS) store_levels((uint8_t *)b->result + at, levels, vectors, lanes, r.flip);
    }
}

HC_INLINE void finish_block(const hc_sum_block *b, outcome kind) {
    int64_t column = 0;
    for (; column + WIDE * LANES <= b->columns; column += WIDE * LANES)
        finish_columns(b, kind, column, WIDE, LANES);
    for (; column + LANES <= b->columns; column += LANES) finish_columns(b, kind, column, 1, LANES);
    if (column < b->columns) finish_columns(b, kind, column, 1, b->columns & (LANES - 1));
}

static void activate_and_deliver(const hc_sum_block *b) {
    float *reals = (float *)b->sums;
    int64_t vectors = hc_divide_up(b->columns, LANES);
    bool has_no_gaps = vectors * LANES == b->sum_pitch;
    if (has_no_gaps) activate(reals, b->rows * vectors, &b->activation);

    for (int64_t row = 0; row < b->rows; row++, reals += b->sum_pitch) {
        int64_t at = row * b->result_pitch;
        if (!has_no_gaps) activate(reals, vectors, &b->activation);
        if (b->levels) quantize((uint8_t *)b->result + at, reals, b->columns, b->levels);
        for (int64_t c = 0; c < b->columns && !b->levels; c += LANES)
            store_up_to((float *)b->result + at + c, load(reals + c), b->columns - c);
    }
}

static void finish_sums(const hc_sum_block *given) {
    const hc_sum_block b = *given; /* a copy, which the stores cannot alias */
    if (b.row_sums) remove_weight_zeros(given);

    if (!b.scales.data) {
        finish_block(&b, EXACT_SUMS);
    } else if (b.levels && !b.addend && !is_costly(&b.activation)) {
        finish_block(&b, LEVELS);
    } else if (!b.levels && b.activation.kind == HC_LINEAR) {
        finish_block(&b, REALS);
    } else {
        finish_block(&b, REALS_IN_PLACE);
        activate_and_deliver(given);
    }
}

/* ---- The rest ---- */

/* The bits of positive floats are in the order of signed integers, and those of negative ones in
 * the reverse order of unsigned integers. NaNs come last in both. */
static void widen_span(hc_span_of_values *span, const float *values, int64_t count) {
    int32_t high = (int32_t)hc_float_bits(fabs(span->high));
    uint32_t low = hc_float_bits(-fabs(span->low));
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = hc_float_bits(values[i]);
        high = HC_MAX(high, (int32_t)bits);
        low = HC_MAX(low, bits);
    }
    *span = (hc_span_of_values){.low = hc_bits_float(low), .high = hc_bits_float((uint32_t)high)};
}

static void copy_levels(void *to, int64_t size, const uint8_t *from, int64_t count, uint8_t flip) {
    uint8_t *narrow = to;
    uint16_t *wide = to;
    if (size == 1) {
        HC_EACH for (int64_t i = 0; i < count; i++) narrow[i] = from[i] ^ flip;
        return;
    }
    HC_EACH for (int64_t i = 0; i < count; i++) wide[i] = (uint8_t)(from[i] ^ flip);
}

static uint32_t sum_bytes(const uint8_t *bytes, int64_t count) {
    uint32_t sum = 0;
    for (int64_t i = 0; i < count; i++) sum += bytes[i];
    return sum;
}

static void look_up(uint8_t *to, const uint8_t *from, int64_t count, const uint8_t table[256]) {
    int64_t at = 0;
#if defined(__AVX512BW__)
    /* The table is 128 pairs of entries, in four registers. */
    __m512i pairs[4];
    memcpy(pairs, table, sizeof pairs);
    for (; at + 32 <= count; at += 32) {
        __m256i bytes = _mm256_loadu_si256((const void *)(from + at));
        __m512i index = _mm512_cvtepu8_epi16(bytes), half = _mm512_srli_epi16(index, 1);
        __m512i pair = _mm512_mask_blend_epi16(_mm256_movepi8_mask(bytes),
                                               _mm512_permutex2var_epi16(pairs[0], half, pairs[1]),
                                               _mm512_permutex2var_epi16(pairs[2], half, pairs[3]));
        __mmask32 is_odd = _mm512_test_epi16_mask(index, _mm512_set1_epi16(1));
        pair = _mm512_mask_srli_epi16(pair, is_odd, pair, 8);
        _mm256_storeu_si256((void *)(to + at), _mm512_cvtepi16_epi8(pair));
    }
#endif
    for (; at < count; at++) to[at] = table[from[at]];
}

HC_SIMD_INSTALL(bytes) {
    simd->bytes = (hc_byte_loops){.finish_sums = finish_sums,
                                  .quantize = quantize,
                                  .dequantize = dequantize,
                                  .widen_span = widen_span,
                                  .copy_levels = copy_levels,
                                  .sum_bytes = sum_bytes,
                                  .look_up = look_up};
}
