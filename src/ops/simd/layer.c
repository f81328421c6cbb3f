/* The inner loops of layers whose weights were packed ahead of time. */
#include <string.h>

#include "ops/simd/vector.h"

/* A tile of running sums leaves just enough registers for its factors. */
#if defined(__AVX512F__) || defined(__aarch64__)
enum { ROWS = 8 };
#elif defined(__AVX2__)
enum { ROWS = 6 };
#else
enum { ROWS = 4 };
#endif
enum { VECTORS = 2, COLUMNS = WIDTH * VECTORS };

HC_INLINE float logistic(float x) {
    float small = exp_of_negative_f32(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

/* Abramowitz and Stegun's formula 7.1.26, whose error is under 2e-7. */
HC_INLINE float normal_cdf(float x) {
    float t = 1 / (1 + 0.231641888F * fabs(x));
    float tail = exp_of_negative_f32(-0.5F * x * x) * t *
                 (0.127414796F +
                  t * (-0.142248368F + t * (0.710706871F + t * (-0.726576014F + t * 0.530702715F))));
    return x < 0 ? tail : 1 - tail;
}

static void activate(float *values, int count, const hc_ending *ending) {
    float low = ending->low, high = ending->high, slope = ending->slope;
#define APPLY(expression)                                                                          \
    HC_EACH for (int i = 0; i < count; i++) {                                                      \
        float x = values[i];                                                                       \
        values[i] = (expression);                                                                  \
    }                                                                                              \
    break
    switch (ending->activation) {
    case HC_LEAKY_RELU: APPLY(x < 0 ? x * slope : x);
    case HC_GELU: APPLY(x * normal_cdf(x));
    case HC_GELU_TANH: APPLY(x * logistic(x * (1.59576912F + 0.0713548163F * x * x)));
    case HC_SIGMOID: APPLY(logistic(x));
    case HC_TANH: APPLY(tanh(x));
    default: APPLY(x < low ? low : x > high ? high : x);
    }
}

HC_INLINE bool only_clamps(const hc_ending *ending) {
    return ending->activation == HC_LINEAR || ending->activation == HC_RELU ||
           ending->activation == HC_CLIP;
}

static void finish_slowly(const hc_tile *tile, float *sums) {
    for (int r = 0; r < tile->rows; r++) {
        float *line = sums + r * COLUMNS;
        for (int c = 0; tile->bias && c < tile->columns; c++) line[c] += tile->bias[c];
        for (int c = 0; tile->start && c < tile->columns; c++)
            line[c] += tile->start[r * tile->pitch + c];
    }
    if (tile->ending) activate(sums, tile->rows * COLUMNS, tile->ending);
    for (int r = 0; r < tile->rows; r++)
        for (int c = 0; c < tile->columns; c++)
            tile->result[r * tile->pitch + c] = sums[r * COLUMNS + c];
}

HC_INLINE void finish(const hc_tile *tile, vector sums[ROWS][VECTORS], int rows) {
    vector spilled[ROWS][VECTORS];
    const hc_ending *ending = tile->ending;
    const float *bias = tile->bias, *start = tile->start;
    float *result = tile->result;
    int64_t pitch = tile->pitch;
#define EACH_SUM UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < VECTORS; v++)
    if (tile->columns < COLUMNS) {
        EACH_SUM spilled[r][v] = sums[r][v];
        finish_slowly(tile, (float *)spilled);
        return;
    }
    if (bias) EACH_SUM sums[r][v] += ((const vector *)bias)[v];
    if (start) EACH_SUM sums[r][v] += ((const vector *)(start + r * pitch))[v];
    if (ending && only_clamps(ending)) {
        float low = ending->low, high = ending->high;
        EACH_SUM((vector *)(result + r * pitch))[v] = clamp(sums[r][v], low, high);
    } else if (ending) {
        EACH_SUM spilled[r][v] = sums[r][v];
        activate((float *)spilled, rows * COLUMNS, ending);
        EACH_SUM((vector *)(result + r * pitch))[v] = spilled[r][v];
    } else {
        EACH_SUM((vector *)(result + r * pitch))[v] = sums[r][v];
    }
}

HC_INLINE void multiply_rows(const hc_tile *tile, int rows) {
    vector sums[ROWS][VECTORS];
    EACH_SUM {
        sums[r][v] = (vector){0};
        __builtin_prefetch((tile->start ? tile->start : tile->result) + r * tile->pitch + v * WIDTH);
    }
    const vector *line = (const vector *)tile->weights;
    uintptr_t ahead = (uintptr_t)tile->ahead, ahead_step = (uintptr_t)tile->ahead_step;
    for (int64_t run = 0, runs = tile->runs, depth = tile->depth; run < runs; run++) {
        const float *a[ROWS];
        UNROLLED for (int r = 0; r < rows; r++) a[r] = tile->rows_at[r] + tile->offset + run * tile->run_pitch;
        _Pragma("GCC unroll 2") for (int64_t p = 0; p < depth; p++, line += VECTORS, ahead += ahead_step) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            vector weights[VECTORS] = {line[0], line[1]};
            UNROLLED for (int r = 0; r < rows; r++) {
                float factor = a[r][p];
                UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] += factor * weights[v];
                /* Or the compiler loads every factor first, and runs out of registers. */
                __asm__ volatile("" ::: "memory");
            }
        }
    }
    finish(tile, sums, rows);
}

static void multiply_tile(const hc_tile *tile) {
    switch (tile->rows) {
#define CASE(count)                                                                                \
    case count:                                                                                    \
        if (count <= ROWS) multiply_rows(tile, HC_MIN(count, ROWS));                               \
        break;
        CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8)
    default: break;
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
#define TAP(index) (*(const vector *)(taps + (index) * count + i))
        for (int y = 0; y < 3; y++) spread_weights(across[y], TAP(3 * y), TAP(3 * y + 1), TAP(3 * y + 2));
        for (int x = 0; x < 6; x++) {
            spread_weights(down, across[0][x], across[1][x], across[2][x]);
            UNROLLED for (int y = 0; y < 6; y++) *(vector *)(planes + (6 * y + x) * plane_pitch + i) = down[y];
        }
    }
}

HC_INLINE void spread_pixels(float *to, int64_t to_pitch, const float *from, int64_t from_pitch) {
    vector d[6];
    UNROLLED for (int i = 0; i < 6; i++) d[i] = *(const vector *)(from + i * from_pitch);
    vector near = d[4] - 4 * d[2], near_odd = d[3] - 4 * d[1], far = d[4] - d[2], far_odd = d[3] - d[1];
    vector out[6] = {4 * d[0] - 5 * d[2] + d[4], near + near_odd,   near - near_odd,
                     far + 2 * far_odd,          far - 2 * far_odd, 4 * d[1] - 5 * d[3] + d[5]};
    UNROLLED for (int i = 0; i < 6; i++) *(vector *)(to + i * to_pitch) = out[i];
}

static void winograd_input(float *planes, int64_t plane_pitch, const float *pixels, int64_t row_pitch,
                           int64_t channels) {
    for (int64_t c = 0; c < channels; c += WIDTH) {
        vector half[6][6];
        for (int y = 0; y < 6; y++) spread_pixels((float *)half[y], WIDTH, pixels + y * row_pitch + c, channels);
        for (int x = 0; x < 6; x++)
            spread_pixels(planes + x * plane_pitch + c, 6 * plane_pitch, (float *)&half[0][x], 6 * WIDTH);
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
        vector half[6][4], line[4], bias = patch.bias ? *(const vector *)(patch.bias + c) : (vector){0};
        for (int x = 0; x < 6; x++) gather_pixels(half[x], planes + x * plane_pitch + c, 6 * plane_pitch);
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
        activate(patch.result + y * patch.row_pitch, (int)(patch.width * patch.channels), &ending);
}

HC_SIMD_INSTALL(layer) {
    simd->tile_rows = ROWS;
    simd->tile_columns = COLUMNS;
    simd->multiply_tile = multiply_tile;
    simd->winograd_weights = winograd_weights;
    simd->winograd_input = winograd_input;
    simd->winograd_output = winograd_output;
}
