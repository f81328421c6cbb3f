/* The softmax of attention, which sees its scores a stretch at a time. */
#include "ops/simd/fold.h"

static void exponentiate(float *scores, int64_t count, float top) {
    HC_EACH for (int64_t i = 0; i < count; i++) scores[i] = exp_of_negative(scores[i] - top);
}

static float extend_softmax(float *scores, int64_t count, hc_running_softmax *running) {
    HC_FOLD(float, top, running->top, HC_MAX, count, scores[i])
    float shift = top == -INFINITY ? 0 : top; /* so that a wholly hidden stretch gives zeros */
    exponentiate(scores, count, shift);

    HC_FOLD(float, sum, 0, HC_PLUS, count, scores[i])
    float decay = exp_of_negative(running->top - shift);
    *running = (hc_running_softmax){.top = top, .sum = running->sum * decay + sum};
    return decay;
}

static void scale(float *x, int64_t count, float factor) {
    HC_EACH for (int64_t i = 0; i < count; i++) x[i] *= factor;
}

HC_SIMD_INSTALL(attention) {
    simd->exponentiate = exponentiate;
    simd->extend_softmax = extend_softmax;
    simd->scale = scale;
}
