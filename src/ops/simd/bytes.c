/* To and from the levels of quantised models. */
#include "ops/simd/activation.h"
#include "ops/simd/levels.h"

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

/* A clamp before the rounding only narrows the range of the quotients. */
HC_INLINE rounding rounding_within(const hc_levels *levels, float low, float high) {
    rounding whole = rounding_for(levels), narrowed = whole;
    narrowed.low = limit(broadcast(low / levels->scale), whole.low, whole.high);
    narrowed.high = limit(broadcast(high / levels->scale), whole.low, whole.high);
    return narrowed;
}

HC_INLINE integers round_to_levels(vector quotient, const rounding *r) {
    const float shifter = 0x1.8p23F; /* adding it rounds to an integer, left in the low bits */
    vector shifted = limit(quotient, r->low, r->high) + shifter;
    return (integers)shifted + (r->zero - (int32_t)hc_float_bits(shifter));
}

/* Up to WIDE vectors, of which the last has only `lanes`. */
HC_INLINE void store_levels(uint8_t *to, const integers *levels, int vectors, int64_t lanes,
                            uint8_t flip) {
    const int64_t count = (vectors - 1) * LANES + lanes;
#if defined(__AVX512F__)
    const __m512i_u *x = (const __m512i_u *)levels;
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    __m512i first = _mm512_packs_epi32(x[0], x[1 % vectors]);
    __m512i second = vectors > 2 ? _mm512_packs_epi32(x[2], x[3 % vectors]) : first;
    __m512i bytes = _mm512_permutexvar_epi32(order, _mm512_packus_epi16(first, second));
    bytes ^= _mm512_set1_epi8((char)flip);
    if (!__builtin_constant_p(count)) {
        _mm512_mask_storeu_epi8(to, _bzhi_u64(UINT64_MAX, (unsigned)count), bytes);
        return;
    }
    memcpy(to, &bytes, (size_t)count);
#elif defined(__AVX2__)
    const __m256i_u *x = (const __m256i_u *)levels;
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    __m256i first = _mm256_packs_epi32(x[0], x[1 % vectors]);
    __m256i second = vectors > 2 ? _mm256_packs_epi32(x[2], x[3 % vectors]) : first;
    __m256i bytes = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(first, second), order);
    bytes ^= _mm256_set1_epi8((char)flip);
    memcpy(to, &bytes, (size_t)count);
#else
    for (int64_t i = 0; i < count; i++) to[i] = (uint8_t)(levels[i / LANES][i % LANES] ^ flip);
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
    const uint8_t flip = levels->is_signed ? HC_SIGN_BIT : 0;
    const int zero = levels->zero + flip;
    const float scale = levels->scale;
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        integers centred = load_levels(from + at, LANES, flip) - zero;
        store(to + at, __builtin_convertvector(centred, vector) * scale);
    }
    for (; at < count; at++) to[at] = (float)((from[at] ^ flip) - zero) * scale;
}

/* ---- Adding levels ---- */

/* What one addend gives to the quotient: (level - zero) * ratio. */
typedef struct addend {
    uint8_t flip;
    int zero;
    float ratio;
} addend;

HC_INLINE addend addend_for(const hc_levels *levels, const hc_levels *result) {
    uint8_t flip = levels->is_signed ? HC_SIGN_BIT : 0;
    return (addend){
        .flip = flip, .zero = levels->zero + flip, .ratio = levels->scale / result->scale};
}

HC_INLINE vector load_addend(const uint8_t *from, int64_t lanes, addend x) {
    return __builtin_convertvector(load_levels(from, lanes, x.flip) - x.zero, vector) * x.ratio;
}

HC_INLINE void add_vectors(uint8_t *to, const uint8_t *a, const uint8_t *b, int vectors,
                           int64_t lanes, const addend sides[2], const rounding *r) {
    integers levels[WIDE];
    EACH_VECTOR {
        vector quotient = load_addend(a + v * LANES, lanes, sides[0]) +
                          load_addend(b + v * LANES, lanes, sides[1]);
        levels[v] = round_to_levels(quotient, r);
    }
    store_levels(to, levels, vectors, lanes, r->flip);
}

static void add_levels(uint8_t *to, const uint8_t *a, const uint8_t *b, int64_t count,
                       const hc_level_sum *sum) {
    const rounding r = rounding_within(&sum->result, sum->low, INFINITY);
    const addend sides[] = {addend_for(&sum->a, &sum->result), addend_for(&sum->b, &sum->result)};
    int64_t at = 0;
    for (; at + WIDE * LANES <= count; at += WIDE * LANES)
        add_vectors(to + at, a + at, b + at, WIDE, LANES, sides, &r);
    for (; at < count; at += LANES)
        add_vectors(to + at, a + at, b + at, 1, HC_MIN(count - at, LANES), sides, &r);
}

/* ---- Finishing integer sums ---- */

/* As raw bits, for either type. */
HC_INLINE vector load_columns(hc_column_list list, int64_t column, int64_t lanes) {
    if (!list.data) return (vector){0};
    if (list.stride == 0) return (vector)(*(const int32_t *)list.data + (integers){0});
    return load_up_to((const float *)list.data + column, lanes);
}

static void remove_weight_zeros(const hc_sum_epilogue *e, const hc_sum_block *b) {
    for (int64_t c = 0; c < b->columns; c += LANES) {
        vector listed = load_columns(e->weight_zeros, b->first_column + c, b->columns - c);
        integers zeros = (integers)listed + e->weight_shift;
        for (int64_t r = 0; r < b->rows; r++)
            *(integers *)(b->sums + r * b->sum_pitch + c) -= zeros * b->row_sums[r];
    }
}

typedef enum outcome { EXACT_SUMS, REALS, REALS_IN_PLACE, LEVELS } outcome;

/* What all of a block's columns share. The last two are for LEVELS. */
typedef struct finishing {
    const hc_sum_epilogue *epilogue;
    hc_sum_block block;
    float reciprocal;
    rounding rounding;
} finishing;

/* The last vector has only `last_lanes`. */
HC_INLINE void finish_columns(const finishing *f, outcome kind, int64_t column, int vectors,
                              int64_t last_lanes) {
#define LANES_OF(v) ((v) < vectors - 1 ? LANES : last_lanes)
    const hc_sum_epilogue *e = f->epilogue;
    const hc_sum_block *b = &f->block;
    integers offsets[WIDE];
    vector scales[WIDE], biases[WIDE];
    EACH_VECTOR {
        int64_t c = b->first_column + column + v * LANES;
        offsets[v] = (integers)load_columns(e->whole_biases, c, LANES_OF(v)) -
                     (integers)load_columns(e->weight_sums, c, LANES_OF(v)) * e->source_zero;
        scales[v] = load_columns(e->scales, c, LANES_OF(v)) * f->reciprocal;
        biases[v] = load_columns(e->biases, c, LANES_OF(v)) * f->reciprocal;
    }

    const float *addends = kind == LEVELS ? NULL : e->addend;
    const int64_t result_pitch = e->result_pitch;
    void *result = e->result;
    for (int64_t row = 0; row < b->rows; row++) {
        int32_t *sums = b->sums + row * b->sum_pitch + column;
        int64_t at = b->result_offset + row * result_pitch + column;
        integers levels[WIDE];
        EACH_VECTOR {
            integers exact = *(const integers *)(sums + v * LANES) + offsets[v];
            vector real = __builtin_convertvector(exact, vector) * scales[v] + biases[v];
            if (addends) real += load_up_to(addends + at + v * LANES, LANES_OF(v));

            if (kind == LEVELS)
                levels[v] = round_to_levels(real, &f->rounding);
            else if (kind == REALS_IN_PLACE)
                store((float *)sums + v * LANES, real);
            else
                store_up_to((float *)result + at + v * LANES, kind == REALS ? real : (vector)exact,
                            LANES_OF(v));
        }
        if (kind == LEVELS)
            store_levels((uint8_t *)result + at, levels, vectors, last_lanes, f->rounding.flip);
    }
#undef LANES_OF
}

HC_INLINE void finish_block(const hc_sum_epilogue *e, const hc_sum_block *block, outcome kind) {
    finishing f = {.epilogue = e, .block = *block, .reciprocal = 1};
    if (kind == LEVELS) {
        const hc_activation *a = &e->activation;
        f.reciprocal = 1 / e->levels->scale;
        f.rounding =
            is_clamp(a) ? rounding_within(e->levels, a->low, a->high) : rounding_for(e->levels);
    }

    int64_t column = 0, left = f.block.columns;
    for (; left >= WIDE * LANES; column += WIDE * LANES, left -= WIDE * LANES)
        finish_columns(&f, kind, column, WIDE, LANES);
    for (; left >= 2 * LANES; column += 2 * LANES, left -= 2 * LANES)
        finish_columns(&f, kind, column, 2, LANES);
    if (left > LANES)
        finish_columns(&f, kind, column, 2, left & (LANES - 1));
    else if (left == LANES)
        finish_columns(&f, kind, column, 1, LANES);
    else if (left > 0)
        finish_columns(&f, kind, column, 1, left & (LANES - 1));
}

static void activate_and_deliver(const hc_sum_epilogue *e, const hc_sum_block *b) {
    float *reals = (float *)b->sums;
    int64_t vectors = hc_divide_up(b->columns, LANES);
    bool has_no_gaps = vectors * LANES == b->sum_pitch;
    if (has_no_gaps) activate(reals, b->rows * vectors, &e->activation);

    for (int64_t row = 0; row < b->rows; row++, reals += b->sum_pitch) {
        int64_t at = b->result_offset + row * e->result_pitch;
        if (!has_no_gaps) activate(reals, vectors, &e->activation);
        if (e->levels) quantize((uint8_t *)e->result + at, reals, b->columns, e->levels);
        for (int64_t c = 0; c < b->columns && !e->levels; c += LANES)
            store_up_to((float *)e->result + at + c, load(reals + c), b->columns - c);
    }
}

static void finish_sums(const hc_sum_epilogue *e, const hc_sum_block *block) {
    if (block->row_sums) remove_weight_zeros(e, block);

    if (!e->scales.data) {
        finish_block(e, block, EXACT_SUMS);
    } else if (e->levels && !e->addend && !is_costly(&e->activation)) {
        finish_block(e, block, LEVELS);
    } else if (!e->levels && e->activation.kind == HC_LINEAR) {
        finish_block(e, block, REALS);
    } else {
        finish_block(e, block, REALS_IN_PLACE);
        activate_and_deliver(e, block);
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
                                  .add_levels = add_levels,
                                  .widen_span = widen_span,
                                  .copy_levels = copy_levels,
                                  .sum_bytes = sum_bytes,
                                  .look_up = look_up};
}
