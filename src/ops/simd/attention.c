/* The softmax of attention, which sees its scores a block at a time. */
#include <limits.h>

#include "ops/simd/across.h"
#include "ops/simd/activation.h"

/* Both give the sum of the results, in parts. */
HC_INLINE vector exponentiate_vectors(float *scores, int count, float top) {
    vector x[ABREAST];
    EACH_ABREAST x[i] = load(scores + i * LANES) - top;
    exponentiate_abreast(x, count);
    EACH_ABREAST store(scores + i * LANES, x[i]);
    UNROLLED for (int i = 1; i < count; i++) x[0] += x[i];
    return x[0];
}

HC_INLINE vector exponentiate_row(float *scores, int64_t length, float top) {
    vector sums = {0};
    int64_t done = 0;
    for (; done + ABREAST * LANES <= length; done += ABREAST * LANES)
        sums += exponentiate_vectors(scores + done, ABREAST, top);
    for (; done + FEWER_ABREAST * LANES <= length; done += FEWER_ABREAST * LANES)
        sums += exponentiate_vectors(scores + done, FEWER_ABREAST, top);
    for (; done < length; done += LANES) {
        int64_t lanes = HC_MIN(length - done, LANES);
        vector x = load_filled(scores + done, lanes, -INFINITY) - top;
        exponentiate_abreast(&x, 1);
        store_part(scores + done, x, lanes);
        sums += x;
    }
    return sums;
}

static void exponentiate(float *scores, int64_t count, float top) {
    exponentiate_row(scores, count, top);
}

/* So that a wholly hidden row gives zeros. */
HC_INLINE float shift_for(float top) {
    return top == -INFINITY ? 0 : top;
}

/* Each step goes through all the rows, since a row's next step would have to wait for it. */
static void extend_softmax(const hc_float_rows *given, hc_running_softmax *running, float *decays) {
    const hc_float_rows scores = *given; /* a copy, which the stores cannot alias */
    for (int64_t r = 0; r < scores.count; r++) {
        float top = greatest_in_row(scores.data + r * scores.pitch, scores.length, running[r].top);
        decays[r] = running[r].top - shift_for(top);
        running[r].top = top;
    }

    HC_EACH for (int64_t r = 0; r < scores.count; r++) decays[r] = exp_of_negative(decays[r]);

    for (int64_t r = 0; r < scores.count; r++) {
        float *row = scores.data + r * scores.pitch;
        vector sums = exponentiate_row(row, scores.length, shift_for(running[r].top));
        running[r].sum = running[r].sum * decays[r] + sum_lanes(sums);
    }
}

HC_INLINE void scale_row(float *x, int64_t length, float factor) {
    int64_t at = 0;
    for (; at + LANES <= length; at += LANES) store(x + at, load(x + at) * factor);
    if (at < length) store_part(x + at, load_part(x + at, length - at) * factor, length - at);
}

static void scale(float *x, int64_t count, float factor) {
    scale_row(x, count, factor);
}

static void scale_rows(const hc_float_rows *given, const float *factors) {
    const hc_float_rows x = *given;
    for (int64_t r = 0; r < x.count; r++)
        if (factors[r] != 1) scale_row(x.data + r * x.pitch, x.length, factors[r]);
}

static void hide(float *scores, int64_t count, const uint8_t *mask, int64_t stride) {
    if (stride == 1) {
        HC_EACH for (int64_t i = 0; i < count; i++) scores[i] = mask[i] ? -INFINITY : scores[i];
        return;
    }
    for (int64_t i = 0; i < count; i++) scores[i] = mask[i * stride] ? -INFINITY : scores[i];
}

enum { WORD_BITS = 32 };

/* Reads no byte that has none of the bits. */
static uint32_t read_bits(const uint8_t *bytes, int64_t first, int count) {
    uint64_t word = 0;
    for (int64_t byte = (first + count - 1) / CHAR_BIT; byte >= first / CHAR_BIT; byte--)
        word = word << CHAR_BIT | bytes[byte];
    return (uint32_t)(word >> first % CHAR_BIT);
}

static void drop(float *x, int64_t count, const uint8_t *bits, int64_t first_bit, float factor) {
    for (int64_t done = 0; done < count; done += WORD_BITS) {
        int length = (int)HC_MIN(WORD_BITS, count - done);
        uint32_t word = read_bits(bits, first_bit + done, length);
        float *part = x + done;
        HC_EACH for (int i = 0; i < length; i++) part[i] *= (float)(int)(word >> i & 1) * factor;
    }
}

static void differentiate_softmax(float *scores, float *gradients, int64_t count,
                                  const hc_softmax_row *row) {
    const hc_softmax_row softmax = *row;
    HC_EACH for (int64_t i = 0; i < count; i++) {
        float weight = exp_of_negative(scores[i] - softmax.top) * softmax.reciprocal_sum;
        scores[i] = weight;
        gradients[i] = weight * (gradients[i] - softmax.mean_gradient);
    }
}

HC_SIMD_INSTALL(attention) {
    simd->hide = hide;
    simd->drop = drop;
    simd->differentiate_softmax = differentiate_softmax;
    simd->exponentiate = exponentiate;
    simd->extend_softmax = extend_softmax;
    simd->scale = scale;
    simd->scale_rows = scale_rows;
}
