/* The inner loop of convolutions with one window for each channel. */
#include "ops/simd/activation.h"

enum { PIXELS = 8 };
enum { DEEP, DOWN, ACROSS };

#define EACH_PIXEL UNROLLED for (int i = 0; i < pixels; i++)

/* Three taps of neighbouring windows, which share their loads. */
HC_INLINE void slide(vector sums[PIXELS], int pixels, const hc_depthwise_line *f, const float *tap,
                     const float *weight, int64_t lanes) {
    vector weights[3];
    UNROLLED for (int x = 0; x < 3; x++) weights[x] =
        load_up_to(weight + x * f->weight_pitch[ACROSS], lanes);
    UNROLLED for (int i = 0; i < pixels + 2; i++) {
        vector value = load_up_to(tap + i * f->source_step, lanes);
        UNROLLED for (int x = 0; x < 3; x++) {
            int pixel = i - x;
            if (pixel >= 0 && pixel < pixels) sums[pixel] += weights[x] * value;
        }
    }
}

HC_INLINE void add_row_of_taps(vector sums[PIXELS], int pixels, const hc_depthwise_line *f,
                               const float *tap, const float *weight, int64_t lanes) {
    if (f->taps[ACROSS] == 3 && f->source_step == f->source_pitch[ACROSS]) {
        slide(sums, pixels, f, tap, weight, lanes);
        return;
    }
    for (int64_t x = 0; x < f->taps[ACROSS]; x++) {
        vector factor = load_up_to(weight + x * f->weight_pitch[ACROSS], lanes);
        const float *values = tap + x * f->source_pitch[ACROSS];
        EACH_PIXEL sums[i] += factor * load_up_to(values + i * f->source_step, lanes);
    }
}

/* The CPU does not foresee a walk across pixels. So each step through the channels fetches its
 * share of the next pixels' results, and of the rows of their input that no earlier line has
 * read. */
HC_INLINE void prefetch_next(const hc_depthwise_line *f, int64_t first, int pixels,
                             int64_t channel) {
    enum { LINE = 64 };
    bool is_strided = f->source_step > f->channels;
    int64_t next = first + pixels, share = channel * pixels;
    int64_t last_row = (f->taps[DOWN] - 1) * f->source_pitch[DOWN];
    int64_t source_offset = last_row + (next + 1) * f->source_step + (is_strided ? 2 : 1) * share;
    uintptr_t result = (uintptr_t)f->result + (next * f->result_step + share) * sizeof(float);
    uintptr_t source = (uintptr_t)f->source + source_offset * sizeof(float);

    UNROLLED for (size_t at = 0; at < pixels * sizeof(vector); at += LINE) {
        __builtin_prefetch((const void *)(result + at));
        __builtin_prefetch((const void *)(source + at));
    }
    if (!is_strided) return;
    UNROLLED for (size_t at = 0; at < 2 * pixels * sizeof(vector); at += LINE) {
        if (at >= pixels * sizeof(vector)) __builtin_prefetch((const void *)(source + at));
        __builtin_prefetch((const void *)(source + at - f->source_pitch[DOWN] * sizeof(float)));
    }
}

HC_INLINE void filter_vector(const hc_depthwise_line *f, int64_t first, int pixels, int64_t channel,
                             int64_t lanes) {
    const float *bias = f->epilogue.bias, *addend = f->epilogue.addend;
    const hc_activation *activation = &f->epilogue.activation;
    vector sums[PIXELS], start = bias ? load_up_to(bias + channel, lanes) : (vector){0};
    EACH_PIXEL sums[i] = start;

    for (int64_t z = 0; z < f->taps[DEEP]; z++) {
        const float *taps = f->source + first * f->source_step + z * f->source_pitch[DEEP];
        const float *weights = f->weights + z * f->weight_pitch[DEEP];
        for (int64_t y = 0; y < f->taps[DOWN]; y++)
            add_row_of_taps(sums, pixels, f, taps + y * f->source_pitch[DOWN] + channel,
                            weights + y * f->weight_pitch[DOWN] + channel, lanes);
    }

    int64_t at = first * f->result_step + channel;
    if (addend) EACH_PIXEL sums[i] += load_up_to(addend + at + i * f->result_step, lanes);
    if (is_costly(activation)) {
        vector spilled[PIXELS];
        EACH_PIXEL spilled[i] = sums[i];
        activate((float *)spilled, pixels, activation);
        EACH_PIXEL sums[i] = spilled[i];
    } else if (is_clamp(activation)) {
        EACH_PIXEL sums[i] = clamp(sums[i], activation->low, activation->high);
    }
    EACH_PIXEL store_up_to(f->result + at + i * f->result_step, sums[i], lanes);
}

HC_INLINE void filter_pixels(const hc_depthwise_line *f, int64_t first, int pixels) {
    int64_t whole = f->channels / LANES * LANES;
    for (int64_t channel = 0; channel < whole; channel += LANES) {
        if (pixels > PIXELS / 2) prefetch_next(f, first, pixels, channel);
        filter_vector(f, first, pixels, channel, LANES);
    }
    if (whole < f->channels) filter_vector(f, first, pixels, whole, f->channels & (LANES - 1));
}

static void filter_line(const hc_depthwise_line *given) {
    const hc_depthwise_line f = *given; /* a copy, which the stores cannot alias */
    for (int64_t first = 0, count; first < f.pixels; first += count) {
        int64_t left = f.pixels - first;
        bool would_leave_few = left > PIXELS && left < 2 * PIXELS;
        count = would_leave_few ? left / 2 : HC_MIN(left, PIXELS);
#define CASE(pixels)                                                                               \
    case pixels: filter_pixels(&f, first, pixels); break;
        switch (count) {
            CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) default : break;
        }
    }
}

HC_SIMD_INSTALL(depthwise) {
    simd->filter_depthwise = filter_line;
}
