/* The inner loops of layers whose weights were packed ahead of time. */
#ifndef __clang__
#pragma GCC optimize("ira-region=all") /* or the code around a loop may cost it a register */
#endif
#include <string.h>

#include "ops/simd/ending.h"

/* A tile of running sums leaves just enough registers for its factors. */
#if defined(__AVX512F__) || defined(__aarch64__)
enum { ROWS = 8 };
#elif defined(__AVX2__)
enum { ROWS = 6 };
#else
enum { ROWS = 4 };
#endif
enum { VECTORS = 2, COLUMNS = WIDTH * VECTORS };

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

HC_SIMD_INSTALL(layer) {
    simd->tile_rows = ROWS;
    simd->tile_columns = COLUMNS;
    simd->multiply_strip = multiply_strip;
    simd->multiply_row = multiply_row;
}
