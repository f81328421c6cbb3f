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
    // NOLINTNEXTLINE(bugprone-branch-clone): it does not look inside OpenMP's loops
    case HC_GELU: APPLY(x * normal_cdf_float(x));
    case HC_GELU_TANH: APPLY(x * sigmoid_float(x * (1.59576912F + 0.0713548163F * x * x)));
    case HC_SIGMOID: APPLY(sigmoid_float(x));
    case HC_SILU: APPLY(x * sigmoid_float(x));
    case HC_TANH: APPLY(tanh(x));
    default: APPLY(x < low ? low : x > high ? high : x);
    }
}

HC_INLINE bool only_clamps(const hc_ending *ending) {
    return ending->activation == HC_LINEAR || ending->activation == HC_RELU ||
           ending->activation == HC_CLIP;
}

#define EACH_ROW UNROLLED for (int r = 0; r < rows; r++)
#define EACH_SUM EACH_ROW UNROLLED for (int v = 0; v < vectors; v++)
#define SPILL                                                                                      \
    EACH_ROW UNROLLED for (int v = 0; v < VECTORS; v++) spilled[r][v] =                            \
        v < vectors ? sums[r][v] : (vector) {                                                      \
        0                                                                                          \
    }

static void finish_narrow(const hc_strip *s, float *sums, int first, int rows) {
    for (int r = 0; r < rows; r++) {
        float *line = sums + r * COLUMNS;
        for (int c = 0; s->bias && c < s->columns; c++) line[c] += s->bias[c];
        for (int c = 0; s->start && c < s->columns; c++)
            line[c] += s->start[(first + r) * s->pitch + c];
    }
    if (s->ending) activate(sums, rows * COLUMNS, s->ending);
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < s->columns; c++)
            s->result[(first + r) * s->pitch + c] = sums[r * COLUMNS + c];
}

HC_INLINE void finish(const hc_strip *s, vector sums[ROWS][VECTORS], int first, int rows,
                      int vectors) {
    vector spilled[ROWS][VECTORS];
    const hc_ending *ending = s->ending;
    const float *bias = s->bias, *start = s->start;
    int64_t pitch = s->pitch;
    float *result = s->result + first * pitch;
    if (s->columns < vectors * WIDTH) {
        SPILL;
        finish_narrow(s, (float *)spilled, first, rows);
        return;
    }
    if (bias) EACH_SUM sums[r][v] += ((const vector *)bias)[v];
    if (start) EACH_SUM sums[r][v] += ((const vector *)(start + (first + r) * pitch))[v];
    if (ending && only_clamps(ending)) {
        float low = ending->low, high = ending->high;
        EACH_SUM((vector *)(result + r * pitch))[v] = clamp(sums[r][v], low, high);
    } else if (ending) {
        SPILL;
        activate((float *)spilled, rows * COLUMNS, ending);
        EACH_SUM((vector *)(result + r * pitch))[v] = spilled[r][v];
    } else {
        EACH_SUM((vector *)(result + r * pitch))[v] = sums[r][v];
    }
}

/* Gives how far it has prefetched. */
HC_INLINE uintptr_t multiply_tile(const hc_strip *s, int first, int rows, int vectors,
                                  uintptr_t ahead) {
    vector sums[ROWS][VECTORS];
    EACH_SUM sums[r][v] = (vector){0};
    if (s->sums) EACH_SUM sums[r][v] = ((const vector *)(s->sums + (first + r) * s->sum_pitch))[v];
    const float *next = (s->start ? s->start : s->result) + first * s->pitch;
    UNROLLED for (int r = 0; r < rows; r++) __builtin_prefetch(next + r * s->pitch);
    const vector *line = (const vector *)s->weights;
    uintptr_t step = (uintptr_t)s->prefetch_step;
    for (int64_t run = 0, runs = s->runs, depth = s->depth; run < runs; run++) {
        const float *a[ROWS];
        UNROLLED for (int r = 0; r < rows; r++) a[r] =
            s->rows_at[first + r] + s->offset + run * s->run_pitch;
        _Pragma("GCC unroll 2") for (int64_t p = 0; p < depth;
                                     p++, line += VECTORS, ahead += step) {
            vector weights[VECTORS] = {line[0], line[1]};
            __builtin_prefetch((const void *)ahead, 0, 2);
            UNROLLED for (int r = 0; r < rows; r++) {
                float factor = a[r][p];
                UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += factor * weights[v];
                ONE_FACTOR_AT_A_TIME;
            }
        }
    }
    finish(s, sums, first, rows, vectors);
    return ahead;
}

HC_INLINE void multiply_tiles(const hc_strip *s, int vectors) {
    uintptr_t ahead = s->prefetch_from;
    for (int tile = 0, first = 0; tile < s->tiles; tile++) {
        int rows = s->rows + (tile < s->longer_tiles);
#define CASE(count)                                                                                \
    case count:                                                                                    \
        if (count <= ROWS) ahead = multiply_tile(s, first, HC_MIN(count, ROWS), vectors, ahead);   \
        break;
        switch (rows) {
            CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) default : break;
        }
        first += rows;
    }
}

static void multiply_strip(const hc_strip *s) {
    if (s->columns > WIDTH)
        multiply_tiles(s, VECTORS);
    else
        multiply_tiles(s, 1);
}

/* The panels take the place of a tile's rows. */
static void multiply_row(const hc_strip *given) {
    const int rows = HC_ROW_PANELS, vectors = VECTORS;
    hc_strip s = *given;
    vector sums[ROWS][VECTORS];
    EACH_SUM sums[r][v] = s.bias ? ((const vector *)s.bias)[r * VECTORS + v] : (vector){0};
    const vector *line = (const vector *)s.weights;
    for (int64_t p = 0; p < s.depth; p++, line += VECTORS)
        EACH_SUM sums[r][v] += s.rows_at[0][p] * line[r * s.depth * VECTORS + v];
    s.bias = NULL;
    s.pitch = s.columns = COLUMNS;
    finish(&s, sums, 0, rows, vectors);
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
        activate(patch.result + y * patch.row_pitch, (int)(patch.width * patch.channels), &ending);
}

HC_SIMD_INSTALL(layer) {
    simd->tile_rows = ROWS;
    simd->tile_columns = COLUMNS;
    simd->multiply_strip = multiply_strip;
    simd->multiply_row = multiply_row;
    simd->winograd_weights = winograd_weights;
    simd->winograd_input = winograd_input;
    simd->winograd_output = winograd_output;
}
