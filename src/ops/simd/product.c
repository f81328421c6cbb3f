/* The inner loops of our own float32 products, and of attention. */
#include "ops/simd/fold.h"
#include "ops/simd/vector.h"

/* A tile of ROWS by VECTORS running sums fills most of the registers. */
#if defined(__AVX512F__) || defined(__aarch64__)
enum { VECTORS = 4 };
#else
enum { VECTORS = 2 };
#endif
enum { ROWS = 6, TILE_WIDTH = WIDTH * VECTORS };

HC_INLINE void multiply_tile(const hc_panel_job *job, int64_t row, int64_t column, int rows) {
    float *c = job->c + row * job->c_pitch + column;
    const float *a = job->a + row * job->a_pitch, *b = job->b + column;
    vector sums[ROWS][VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] = (vector){0};
    }
    for (int64_t p = 0; p < job->depth; p++) {
        vector line[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) line[v] =
            ((const vector *)(b + p * job->b_pitch))[v];
        UNROLLED for (int r = 0; r < rows; r++) {
            float factor = a[r * job->a_pitch + p];
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] += factor * line[v];
            ONE_FACTOR_AT_A_TIME;
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        vector *line = (vector *)(c + r * job->c_pitch);
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            if (job->accumulates) sums[r][v] += line[v];
            line[v] = sums[r][v];
        }
    }
}

static void multiply(const hc_panel_job *given) {
    const hc_panel_job job = *given; /* a copy, which the stores cannot alias */
    for (int64_t column = 0; column < job.columns; column += TILE_WIDTH) {
        int64_t row = 0;
        for (; row + ROWS <= job.rows; row += ROWS) multiply_tile(&job, row, column, ROWS);
        for (; row + 4 <= job.rows; row += 4) multiply_tile(&job, row, column, 4);
        for (; row + 2 <= job.rows; row += 2) multiply_tile(&job, row, column, 2);
        if (row < job.rows) multiply_tile(&job, row, column, 1);
    }
}

typedef float four __attribute__((vector_size(4 * sizeof(float))));

HC_INLINE float sum_lanes(vector x) {
    four parts[WIDTH / 4];
    memcpy(parts, &x, sizeof x);
    UNROLLED for (int i = 1; i < WIDTH / 4; i++) parts[0] += parts[i];
    parts[0] += __builtin_shufflevector(parts[0], parts[0], 2, 3, 0, 1);
    return parts[0][0] + parts[0][1];
}

HC_INLINE void dot_tile(const hc_panel_job *job, int64_t row, int64_t column, int columns) {
    const float *a = job->a + row * job->a_pitch, *b = job->b + column * job->b_pitch;
    float *c = job->c + row * job->c_pitch + column;
    int64_t whole = job->depth / WIDTH * WIDTH;
    vector sums[4] = {{0}};
    for (int64_t p = 0; p < whole; p += WIDTH) {
        UNROLLED for (int i = 0; i < columns; i++) {
            sums[i] += *(const vector *)(a + p) * *(const vector *)(b + i * job->b_pitch + p);
        }
    }
    UNROLLED for (int i = 0; i < columns; i++) {
        float total = sum_lanes(sums[i]);
        for (int64_t p = whole; p < job->depth; p++) total += a[p] * b[i * job->b_pitch + p];
        c[i] = job->accumulates ? c[i] + total : total;
    }
}

static void multiply_transposed(const hc_panel_job *given) {
    const hc_panel_job job = *given;
    int64_t column = 0;
    for (; column + 4 <= job.columns; column += 4)
        for (int64_t row = 0; row < job.rows; row++) dot_tile(&job, row, column, 4);
    for (; column < job.columns; column++)
        for (int64_t row = 0; row < job.rows; row++) dot_tile(&job, row, column, 1);
}

HC_INLINE float nibble_at(const uint8_t *bytes, int64_t index) {
    return (float)(((bytes[index / 2] >> index % 2 * 4 & 15) ^ 8) - 8);
}

static void load_nibbles(float *restrict to, const uint8_t *restrict bytes, int64_t first,
                         int64_t stride, int64_t count) {
    int64_t pairs = stride == 1 && first % 2 == 0 ? count / 2 : 0;
    for (int64_t i = 0; i < pairs; i++) {
        int byte = bytes[first / 2 + i];
        to[2 * i] = (float)(((byte & 15) ^ 8) - 8);
        to[2 * i + 1] = (float)(((byte >> 4) ^ 8) - 8);
    }
    for (int64_t i = 2 * pairs; i < count; i++) to[i] = nibble_at(bytes, first + i * stride);
}

static void dequantize(float *restrict x, int64_t count, const float *scales, const float *offsets,
                       int64_t group, int64_t phase) {
    if (group == 1) {
        HC_EACH for (int64_t i = 0; i < count; i++) x[i] = (x[i] + offsets[i]) * scales[i];
        return;
    }
    for (int64_t start = 0, g = 0; start < count; g++) {
        int64_t length = HC_MIN((g + 1) * group - phase, count) - start;
        float scale = scales[g], offset = offsets[g], *part = x + start;
        if (length == 32) { /* the usual group, worth a loop of known length */
            HC_EACH for (int i = 0; i < 32; i++) part[i] = (part[i] + offset) * scale;
        } else {
            HC_EACH for (int64_t i = 0; i < length; i++) part[i] = (part[i] + offset) * scale;
        }
        start += length;
    }
}

static float soften(float *scores, int64_t count, hc_running_softmax *running) {
    HC_FOLD(float, top, running->top, HC_MAX, count, scores[i])
    float shift = top == -INFINITY ? 0 : top; /* so that a wholly hidden stretch gives zeros */
    HC_EACH for (int64_t i = 0; i < count; i++) scores[i] = exp_of_negative(scores[i] - shift);
    HC_FOLD(float, sum, 0, HC_PLUS, count, scores[i])
    float decay = exp_of_negative(running->top - shift);
    *running = (hc_running_softmax){top, running->sum * decay + sum};
    return decay;
}

static void scale(float *x, int64_t count, float factor) {
    HC_EACH for (int64_t i = 0; i < count; i++) x[i] *= factor;
}

HC_SIMD_INSTALL(product) {
    simd->multiply = multiply;
    simd->multiply_transposed = multiply_transposed;
    simd->load_nibbles = load_nibbles;
    simd->dequantize = dequantize;
    simd->soften = soften;
    simd->scale = scale;
}
