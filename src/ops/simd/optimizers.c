#include "ops/simd/variant.h"

HC_INLINE void adam_with(const hc_step_arrays *arrays, const hc_step_factors *factors,
                         bool has_peak) {
    const hc_step_arrays a = *arrays;
    const hc_step_factors f = *factors;
    HC_EACH for (int64_t i = 0; i < a.count; i++) {
        float weight = a.old[HC_STEP_WEIGHT][i];
        float gradient = f.sign * a.old[HC_STEP_GRADIENT][i];
        float momentum = f.momentum_kept * a.old[HC_STEP_MOMENTUM][i] + f.momentum_gain * gradient;
        float variance =
            f.variance_kept * a.old[HC_STEP_VARIANCE][i] + f.variance_gain * gradient * gradient;

        float peak = has_peak ? a.old[HC_STEP_PEAK_VARIANCE][i] : variance;
        peak = larger(peak, variance);
        float deviation = sqrt(peak) * f.deviation_scale + f.epsilon;

        a.new[HC_STEP_WEIGHT][i] = f.weight_kept *weight - f.rate *momentum / deviation;
        a.new[HC_STEP_MOMENTUM][i] = momentum;
        a.new[HC_STEP_VARIANCE][i] = variance;
        if (has_peak) a.new[HC_STEP_PEAK_VARIANCE][i] = peak;
    }
}

static void adam(const hc_step_arrays *arrays, const hc_step_factors *factors) {
    if (arrays->old[HC_STEP_PEAK_VARIANCE])
        adam_with(arrays, factors, true);
    else
        adam_with(arrays, factors, false);
}

static void sgd(const hc_step_arrays *arrays, const hc_step_factors *factors) {
    const hc_step_arrays a = *arrays;
    const hc_step_factors f = *factors;
    const float lookahead = f.is_nesterov ? f.lookahead : 1, direct = f.is_nesterov ? 1 : 0;
    HC_EACH for (int64_t i = 0; i < a.count; i++) {
        float weight = a.old[HC_STEP_WEIGHT][i];
        float gradient = f.sign * a.old[HC_STEP_GRADIENT][i] + f.decay * weight;
        float momentum = f.momentum_kept * a.old[HC_STEP_MOMENTUM][i] + f.momentum_gain * gradient;
        float direction = lookahead * momentum + (direct != 0 ? gradient : 0);

        a.new[HC_STEP_WEIGHT][i] = weight - f.rate *direction;
        a.new[HC_STEP_MOMENTUM][i] = momentum;
    }
}

static bool unscale(float *y, const float *x, int64_t count, float factor) {
    int is_finite = 1;
#pragma omp simd reduction(& : is_finite)
    for (int64_t i = 0; i < count; i++) {
        is_finite &= fabs(x[i]) < INFINITY;
        y[i] = x[i] * factor;
    }
    return is_finite;
}

HC_SIMD_INSTALL(optimizers) {
    simd->optimizers = (hc_optimizer_loops){.adam = adam, .sgd = sgd, .unscale = unscale};
}
