/* The loops of the optimisers, over contiguous float32. They own nothing and cannot fail. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The arrays of a step. Each new array may be the very same as any old one. */
typedef enum hc_step_array {
    HC_STEP_WEIGHT,
    HC_STEP_GRADIENT,
    HC_STEP_MOMENTUM,
    HC_STEP_VARIANCE,
    HC_STEP_PEAK_VARIANCE,
    HC_STEP_ARRAYS
} hc_step_array;

/* Every array that the optimiser has is given. The gradient is only read. */
typedef struct hc_step_arrays {
    const float *old[HC_STEP_ARRAYS];
    float *new[HC_STEP_ARRAYS];
    int64_t count;
} hc_step_arrays;

/* A running average becomes kept * average + gain * sample. */
typedef struct hc_step_factors {
    float sign; /* of the gradient */
    float momentum_kept, momentum_gain;
    float rate;

    /* For AdamW. The peak variance is used if it is given. */
    float weight_kept;
    float variance_kept, variance_gain;
    float deviation_scale, epsilon;

    /* For SGD. */
    float decay;
    bool is_nesterov;
    float lookahead;
} hc_step_factors;

typedef void hc_step_loop(const hc_step_arrays *arrays, const hc_step_factors *factors);

typedef struct hc_optimizer_loops {
    hc_step_loop *adam, *sgd;
    /* y = x * factor. Gives whether all of x is finite. */
    bool (*unscale)(float *y, const float *x, int64_t count, float factor);
} hc_optimizer_loops;
