/* The inner loops of convolutions that are not plain products. */
#include "ops/simd/ending.h"

/* ---- One window for each channel ---- */

enum { PIXELS = 8 };

/* Three taps of neighbouring windows, which share their loads. */
HC_INLINE void slide(vector sums[PIXELS], int pixels, const float *tap, int64_t step,
                     const float *weight, int64_t weight_step) {
    vector weights[3];
    UNROLLED for (int x = 0; x < 3; x++) weights[x] = *(const vector *)(weight + x * weight_step);
    _Pragma("GCC unroll 10") for (int i = 0; i < pixels + 2; i++, tap += step) {
        vector value = *(const vector *)tap;
        UNROLLED for (int x = 0; x < 3; x++) if (i >= x && i - x < pixels) sums[i - x] +=
            weights[x] * value;
    }
}

/* The CPU does not foresee a walk across pixels. So each step through the channels fetches its
 * share of the next pixels' results, and of the rows of their input that no earlier line has read.
 */
HC_INLINE void prefetch_next(const hc_filter_line *f, int64_t first, int pixels, int64_t channel) {
    enum { LINE = 64 };
    uintptr_t result = (uintptr_t)(f->result + (first + pixels) * f->channels + channel * pixels);
    uintptr_t source =
        (uintptr_t)(f->source + (f->taps[0] - 1) * f->source_pitch[0]) +
        (uintptr_t)((first + pixels + 1) * f->step + channel * pixels * f->stride) * sizeof(float);
    UNROLLED for (size_t at = 0; at < pixels * sizeof(vector); at += LINE) {
        __builtin_prefetch((const void *)(result + at));
        __builtin_prefetch((const void *)(source + at));
    }
    if (f->stride == 1) return;
    UNROLLED for (size_t at = 0; at < 2 * pixels * sizeof(vector); at += LINE) {
        if (at >= pixels * sizeof(vector)) __builtin_prefetch((const void *)(source + at));
        __builtin_prefetch((const void *)(source + at - f->source_pitch[0] * sizeof(float)));
    }
}

HC_INLINE void filter_pixels(const hc_filter_line *f, int64_t first, int pixels) {
    bool slides = f->taps[1] == 3 && f->step == f->source_pitch[1];
    const float *source = f->source + first * f->step;
    for (int64_t c = 0; c < f->channels; c += WIDTH) {
        if (pixels > PIXELS / 2) prefetch_next(f, first, pixels, c);
        vector sums[PIXELS], bias = f->bias ? *(const vector *)(f->bias + c) : (vector){0};
        UNROLLED for (int i = 0; i < pixels; i++) sums[i] = bias;
        for (int64_t y = 0; y < f->taps[0]; y++) {
            const float *tap = source + y * f->source_pitch[0] + c;
            const float *weight = f->weights + y * f->weight_pitch + c;
            if (slides) slide(sums, pixels, tap, f->step, weight, f->channels);
            for (int64_t x = 0; !slides && x < f->taps[1];
                 x++, tap += f->source_pitch[1], weight += f->channels)
                UNROLLED for (int i = 0; i < pixels; i++) sums[i] +=
                    *(const vector *)weight * *(const vector *)(tap + i * f->step);
        }
        UNROLLED for (int i = 0; i < pixels; i++) {
            int64_t at = (first + i) * f->channels + c;
            if (f->start) sums[i] += *(const vector *)(f->start + at);
            *(vector *)(f->result + at) = clamp(sums[i], f->ending.low, f->ending.high);
        }
    }
}

static void filter_line(const hc_filter_line *given) {
    const hc_filter_line f = *given; /* a copy, which the stores cannot alias */
    for (int64_t first = 0, count; first < f.count; first += count) {
        int64_t left = f.count - first;
        count = left <= PIXELS ? left : left < 2 * PIXELS ? left / 2 : PIXELS;
#define CASE(pixels)                                                                               \
    case pixels: filter_pixels(&f, first, pixels); break;
        switch (count) {
            CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) default : break;
        }
        if (!only_clamps(&f.ending))
            activate(f.result + first * f.channels, count * f.channels, &f.ending);
    }
}

/* ---- Winograd's F(4x4, 3x3), with the points 0, 1, -1, 2, -2 and infinity ---- */

HC_INLINE void spread_weights(vector out[6], vector a, vector b, vector c) {
    vector even = (a + c) * (-1.0F / 6), far = a * (1.0F / 24) + c * (1.0F / 6);
    out[0] = a * 0.25F;
    out[1] = even - b * (1.0F / 6);
    out[2] = even + b * (1.0F / 6);
    out[3] = far + b * (1.0F / 12);
    out[4] = far - b * (1.0F / 12);
    out[5] = c;
}

static void winograd_weights(float *planes, int64_t plane_pitch, const float *taps, int64_t count) {
    for (int64_t i = 0; i < count; i += WIDTH) {
        vector across[3][6], down[6];
#define TAP(index) (*(const vector *)(taps + (index)*count + i))
        for (int y = 0; y < 3; y++)
            spread_weights(across[y], TAP(3 * y), TAP(3 * y + 1), TAP(3 * y + 2));
        for (int x = 0; x < 6; x++) {
            spread_weights(down, across[0][x], across[1][x], across[2][x]);
            UNROLLED for (int y = 0; y < 6; y++) *
                (vector *)(planes + (6 * y + x) * plane_pitch + i) = down[y];
        }
    }
}

HC_INLINE void spread_pixels(float *to, int64_t to_pitch, const float *from, int64_t from_pitch) {
    vector d[6];
    UNROLLED for (int i = 0; i < 6; i++) d[i] = *(const vector *)(from + i * from_pitch);
    vector near = d[4] - 4 * d[2], near_odd = d[3] - 4 * d[1], far = d[4] - d[2],
           far_odd = d[3] - d[1];
    vector out[6] = {4 * d[0] - 5 * d[2] + d[4], near + near_odd,   near - near_odd,
                     far + 2 * far_odd,          far - 2 * far_odd, 4 * d[1] - 5 * d[3] + d[5]};
    UNROLLED for (int i = 0; i < 6; i++) * (vector *)(to + i * to_pitch) = out[i];
}

static void winograd_input(float *planes, int64_t plane_pitch, const float *pixels,
                           int64_t row_pitch, int64_t channels) {
    for (int64_t c = 0; c < channels; c += WIDTH) {
        vector half[6][6];
        for (int y = 0; y < 6; y++)
            spread_pixels((float *)half[y], WIDTH, pixels + y * row_pitch + c, channels);
        for (int x = 0; x < 6; x++)
            spread_pixels(planes + x * plane_pitch + c, 6 * plane_pitch, (float *)&half[0][x],
                          6 * WIDTH);
    }
}

HC_INLINE void gather_pixels(vector out[4], const float *from, int64_t pitch) {
    vector m[6];
    UNROLLED for (int i = 0; i < 6; i++) m[i] = *(const vector *)(from + i * pitch);
    vector near = m[1] + m[2], near_odd = m[1] - m[2], far = m[3] + m[4], far_odd = m[3] - m[4];
    out[0] = m[0] + near + far;
    out[1] = near_odd + 2 * far_odd;
    out[2] = near + 4 * far;
    out[3] = near_odd + 8 * far_odd + m[5];
}

static void winograd_output(const hc_patch *given, const float *planes, int64_t plane_pitch) {
    const hc_patch patch = *given; /* a copy, which the stores cannot alias */
    const hc_ending ending = *patch.ending;
    for (int64_t c = 0; c < patch.channels; c += WIDTH) {
        vector half[6][4], line[4],
            bias = patch.bias ? *(const vector *)(patch.bias + c) : (vector){0};
        for (int x = 0; x < 6; x++)
            gather_pixels(half[x], planes + x * plane_pitch + c, 6 * plane_pitch);
        for (int y = 0; y < patch.height; y++) {
            gather_pixels(line, (float *)&half[0][y], 4 * WIDTH);
            UNROLLED for (int x = 0; x < 4; x++) {
                if (x >= patch.width) break;
                int64_t at = y * patch.row_pitch + x * patch.channels + c;
                vector sum = line[x] + bias;
                if (patch.start) sum += *(const vector *)(patch.start + at);
                *(vector *)(patch.result + at) = clamp(sum, ending.low, ending.high);
            }
        }
    }
    for (int y = 0; y < patch.height && !only_clamps(&ending); y++)
        activate(patch.result + y * patch.row_pitch, patch.width * patch.channels, &ending);
}

HC_SIMD_INSTALL(windows) {
    simd->filter_line = filter_line;
    simd->winograd_weights = winograd_weights;
    simd->winograd_input = winograd_input;
    simd->winograd_output = winograd_output;
}
