/* The inner loops. The files here are compiled once for each instruction set, from one portable
 * source, and the best set that the CPU has is chosen at run time. */
#pragma once

#include "ops/dtype.h"
#include "ops/elementwise/functions.h"

/* Data is converted in pieces of this many elements, which stay in the first-level cache. */
enum { HC_CHUNK = 512 };

typedef union hc_chunk {
    _Alignas(64) float f32[HC_CHUNK];
    double f64[HC_CHUNK];
    int64_t i64[HC_CHUNK];
} hc_chunk;

/* A running result: `real` for both float types. */
typedef union hc_total {
    double real;
    int64_t whole;
} hc_total;

typedef enum hc_fold {
    HC_FOLD_SUM,
    HC_FOLD_MAX,
    HC_FOLD_MIN,
    HC_FOLD_PRODUCT,
    HC_FOLD_ABS,
    HC_FOLD_SQUARE,
    HC_FOLD_COUNT
} hc_fold;

typedef struct hc_norm_row {
    void *y;
    const void *x, *scale, *bias; /* the last two may be NULL */
    int64_t length;
    double epsilon;
    bool centred;      /* layer, not RMS, normalisation */
    double mean, rstd; /* results */
} hc_norm_row;

enum { HC_PANEL_WIDTH = 64, HC_ROW_PANELS = 4 };

/* c[rows, columns] = a[rows, depth] * b[depth, columns], or added to c. */
typedef struct hc_panel_job {
    float *c;
    const float *a, *b;
    int64_t c_pitch, a_pitch, b_pitch;
    int64_t rows, columns, depth;
    bool accumulates;
} hc_panel_job;

/* In the order of hc_activation_names. */
typedef enum hc_activation {
    HC_LINEAR,
    HC_RELU,
    HC_LEAKY_RELU,
    HC_CLIP,
    HC_GELU,
    HC_GELU_TANH,
    HC_SIGMOID,
    HC_TANH,
    HC_SILU
} hc_activation;

typedef struct hc_ending {
    hc_activation activation;
    float low, high; /* infinite unless it clamps */
    float slope;
} hc_ending;

/* result = ending(sums + left * weights + bias + start), for a column of tiles. */
typedef struct hc_strip {
    const float *const *rows_at; /* each row is `runs` stretches of `depth`, from `offset` on */
    int64_t offset, runs, run_pitch, depth;
    const float *weights;
    uintptr_t prefetch_from;          /* memory that is needed next */
    int64_t prefetch_step;            /* in bytes, for each line of the weights in each tile */
    const float *sums, *bias, *start; /* these and `ending` may be NULL */
    int64_t sum_pitch;
    const hc_ending *ending;
    float *result;
    int64_t pitch;                 /* of `start` too */
    int tiles, rows, longer_tiles; /* the first few have one row more. Up to tile_rows. */
    int columns;                   /* up to tile_columns */
} hc_strip;

/* Up to 4 by 4 pixels of a result, channels last. */
typedef struct hc_patch {
    float *result;
    const float *start, *bias;
    int64_t row_pitch, channels;
    int height, width;
    const hc_ending *ending;
} hc_patch;

/* Neighbouring pixels of a depthwise convolution, channels last, that have the same taps inside the
 * image. The source and the weights start at the first of those taps. */
typedef struct hc_filter_line {
    float *result;
    const float *source, *weights, *bias, *start; /* the last two may be NULL */
    int64_t count, channels;
    int64_t stride, step; /* between the windows, in pixels and in floats */
    int64_t taps[2], source_pitch[2], weight_pitch;
    hc_ending ending;
} hc_filter_line;

/* The greatest score so far, and the sum of exp(score - top). */
typedef struct hc_running_softmax {
    float top, sum;
} hc_running_softmax;

/* The output may be one of the inputs. Returns whether an integer was divided by zero. */
typedef bool hc_map_loop(void *out, const void *const *in, int64_t count, const double *parameters);

typedef struct hc_simd {
    const char *name;
    /* To and from contiguous values of a compute type. Strides count elements. */
    void (*load[HC_COMPUTE_COUNT][HC_DTYPE_LIMIT])(void *to, const void *from, int64_t stride,
                                                   int64_t count);
    void (*store[HC_COMPUTE_COUNT][HC_DTYPE_LIMIT])(void *to, int64_t stride, const void *from,
                                                    int64_t count);
    /* By the base-2 logarithm of the element size. */
    void (*move[4])(void *to, int64_t to_stride, const void *from, int64_t from_stride,
                    int64_t count);
    /* to[r * to_pitch + c] = from[c * from_pitch + r] */
    void (*transpose[4])(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                         int64_t rows, int64_t columns);

    /* Stores the leading bits of each float, and leaves the remainder in its place. */
    void (*peel_f16)(uint16_t *to, float *x, int64_t count);
    void (*peel_bf16)(uint16_t *to, float *x, int64_t count);
    void (*interleave)(uint16_t *to, const uint16_t *a, const uint16_t *b, int64_t count);

    hc_map_loop *map[HC_FUNCTION_COUNT][HC_COMPUTE_COUNT];
    hc_total (*fold[HC_FOLD_COUNT][HC_COMPUTE_COUNT])(const void *x, int64_t count);

    /* For HC_F32 and HC_F64. */
    void (*softmax[2])(void *y, const void *x, int64_t length);
    void (*log_softmax[2])(void *y, const void *x, int64_t length);
    void (*normalize[2])(hc_norm_row *row);

    /* May read b and write c up to HC_PANEL_WIDTH columns wide. */
    void (*multiply)(const hc_panel_job *job);
    /* The same product with b given as [columns, depth]. Touches no spare columns. */
    void (*multiply_transposed)(const hc_panel_job *job);
    /* Signed, low nibble first. `first` and `stride` count nibbles. */
    void (*load_nibbles)(float *to, const uint8_t *bytes, int64_t first, int64_t stride,
                         int64_t count);
    /* x = (x + offset) * scale, by groups. x starts `phase` elements into the first group. */
    void (*dequantize)(float *x, int64_t count, const float *scales, const float *offsets,
                       int64_t group, int64_t phase);
    /* Turns more scores into exp(score - top), and gives the factor by which earlier ones shrink.
     */
    float (*soften)(float *scores, int64_t count, hc_running_softmax *running);
    void (*scale)(float *x, int64_t count, float factor);

    int tile_rows, tile_columns;
    void (*multiply_strip)(const hc_strip *strip);
    /* One row of one run, by HC_ROW_PANELS whole panels: memory serves several streams faster. */
    void (*multiply_row)(const hc_strip *strip);
    /* From here on, counts of channels and of weights are multiples of tile_columns / 2. */
    void (*filter_line)(const hc_filter_line *line);
    /* To and from 36 planes. */
    void (*winograd_weights)(float *planes, int64_t plane_pitch, const float *taps, int64_t count);
    void (*winograd_input)(float *planes, int64_t plane_pitch, const float *pixels,
                           int64_t row_pitch, int64_t channels);
    void (*winograd_output)(const hc_patch *patch, const float *planes, int64_t plane_pitch);
} hc_simd;

const hc_simd *hc_simd_get(void);
