/* The softmax of attention, which sees its scores a block at a time. */
#include <limits.h>

#include "ops/simd/activation.h"
#include "ops/simd/fold.h"

static void exponentiate(float *scores, int64_t count, float top) {
    int64_t done = 0;
    for (; done + ABREAST * LANES <= count; done += ABREAST * LANES) {
        vector x[ABREAST];
        UNROLLED for (int i = 0; i < ABREAST; i++) x[i] = load(scores + done + i * LANES) - top;
        exponentiate_abreast(x, ABREAST);
        UNROLLED for (int i = 0; i < ABREAST; i++) store(scores + done + i * LANES, x[i]);
    }
    for (; done < count; done += LANES) {
        vector x = load_up_to(scores + done, count - done) - top;
        exponentiate_abreast(&x, 1);
        store_up_to(scores + done, x, count - done);
    }
}

static float extend_softmax(float *scores, int64_t count, hc_running_softmax *running) {
    HC_FOLD(float, top, running->top, HC_MAX, count, scores[i])
    float shift = top == -INFINITY ? 0 : top; /* so that a wholly hidden block gives zeros */
    exponentiate(scores, count, shift);

    HC_FOLD(float, sum, 0, HC_PLUS, count, scores[i])
    float decay = exp_of_negative(running->top - shift);
    *running = (hc_running_softmax){.top = top, .sum = running->sum * decay + sum};
    return decay;
}

static void scale(float *x, int64_t count, float factor) {
    HC_EACH for (int64_t i = 0; i < count; i++) x[i] *= factor;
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
}
