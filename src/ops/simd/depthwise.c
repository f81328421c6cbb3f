/* Depthwise convolutions in float32. */
#include "ops/simd/activation.h"

#define load_pixel(line, pixel, channel, lanes)                                                    \
    load_up_to((const float *)(pixel) + (channel), lanes)
#define add_product(sums, value, factor) ((sums) + (value) * (factor))

/* Only the first `kept` windows have a place in the result, which starts `at` that offset. */
HC_INLINE void finish_windows(vector *sums, int windows, int64_t kept, const hc_depthwise_line *f,
                              int64_t at, int64_t channel, int64_t lanes) {
    const float *bias = f->bias, *addend = f->addend;
    const hc_activation *activation = f->activation;
    if (bias)
        UNROLLED for (int i = 0; i < windows; i++) sums[i] += load_up_to(bias + channel, lanes);
    UNROLLED for (int i = 0; i < windows; i++) if (addend && i < kept) sums[i] +=
        load_up_to(addend + at + i * f->result_step, lanes);

    if (is_costly(activation)) {
        vector spilled[HC_DEPTHWISE_TILE]; /* a whole tile is quicker than a part of one */
        UNROLLED for (int i = 0; i < HC_DEPTHWISE_TILE; i++) spilled[i] = sums[i % windows];
        activate((float *)spilled, HC_DEPTHWISE_TILE, activation);
        UNROLLED for (int i = 0; i < windows; i++) sums[i] = spilled[i];
    } else if (is_clamp(activation)) {
        UNROLLED for (int i = 0; i < windows; i++) sums[i] =
            clamp(sums[i], activation->low, activation->high);
    }
}

#include "ops/simd/depthwise.h"

HC_SIMD_INSTALL(depthwise) {
    simd->filter_depthwise = filter_line;
}
