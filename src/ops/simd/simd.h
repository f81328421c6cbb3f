/* The inner loops. The files here are compiled once for each instruction set, from one portable
 * source, and the best set that the CPU has is chosen at run time. */
#pragma once

#include <stdatomic.h>

#include "ops/elementwise/functions.h"
#include "ops/simd/bytes.h"
#include "ops/simd/microkernels.h"
#include "ops/simd/optimizers.h"
#include "ops/simd/random.h"

/* Data is converted in pieces of this many elements, which stay in the first-level cache. */
enum { HC_CHUNK = 512 };
enum { HC_SHORTEST_LINE = 16 };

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

typedef struct hc_norm_gradient_row {
    void *dx;
    const void *dy, *x, *scale;
    double *scale_sums, *bias_sums; /* the row's part in their gradients is added to these */
    int64_t length;
    bool centred;
    double mean, rstd;
} hc_norm_gradient_row;

/* `squares` is the sum of (x - mean)^2. */
typedef struct hc_row_moments {
    double mean, squares;
} hc_row_moments;

/* Of dy, and of dy * (x - mean). */
typedef struct hc_gradient_sums {
    double plain, centred;
} hc_gradient_sums;

/* factor * dy + slope * (x - mean) + shift */
typedef struct hc_blend {
    double factor, slope, mean, shift;
} hc_blend;

/* The greatest score so far, and the sum of exp(score - top). */
typedef struct hc_running_softmax {
    float top, sum;
} hc_running_softmax;

typedef struct hc_float_rows {
    float *data;
    int64_t count, length, pitch;
} hc_float_rows;

/* What the gradient needs of a finished softmax. The mean is weighted by softmax's weights. */
typedef struct hc_softmax_row {
    float top, reciprocal_sum, mean_gradient;
} hc_softmax_row;

/* Neighbouring windows of a pooling that have the same taps inside the image. Each pixel's channels
 * are contiguous, and steps count elements. */
typedef struct hc_pooled_line {
    void *result;
    const void *source; /* the first window's first tap */
    int64_t windows, channels, result_step, source_step;
    int64_t taps[3], tap_steps[3];
    float divisor; /* of an average */
} hc_pooled_line;

/* The output may be one of the inputs. Returns whether an integer was divided by zero. */
typedef bool hc_map_loop(void *out, const void *const *in, int64_t count,
                         const hc_scalar *parameters);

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

    /* Lines that do not overlap, each of at least HC_SHORTEST_LINE. All the sizes count bytes. */
    void (*copy_lines)(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                       int64_t lines, int64_t bytes);

    /* Stores the leading bits of each float, and leaves the remainder in its place. */
    void (*split_f16)(uint16_t *to, float *x, int64_t count);
    void (*split_bf16)(uint16_t *to, float *x, int64_t count);
    void (*interleave)(uint16_t *to, const uint16_t *a, const uint16_t *b, int64_t count);

    hc_map_loop *map[HC_FUNCTION_COUNT][HC_COMPUTE_COUNT];
    hc_map_loop *complex_map[HC_FUNCTION_COUNT][2]; /* for parts of HC_F32 and HC_F64, or NULL */
    hc_random_loops random;
    hc_optimizer_loops optimizers;
    hc_total (*fold[HC_FOLD_COUNT][HC_COMPUTE_COUNT])(const void *x, int64_t count);

    /* The commonest two on float16 as it is stored, with the results of converting it first.
     * NULL where no instruction converts. */
    hc_map_loop *add_f16;
    hc_total (*sum_f16)(const void *x, int64_t count);

    /* For HC_F32 and HC_F64. */
    void (*softmax[2])(void *y, const void *x, int64_t length);
    void (*log_softmax[2])(void *y, const void *x, int64_t length);
    void (*normalize[2])(hc_norm_row *row);
    void (*softmax_gradient[2])(void *dx, const void *dy, const void *y, int64_t length);
    void (*log_softmax_gradient[2])(void *dx, const void *dy, const void *y, int64_t length);
    void (*normalize_gradient[2])(const hc_norm_gradient_row *row);
    hc_row_moments (*moments[2])(const void *x, int64_t length);
    hc_gradient_sums (*sum_gradient[2])(const void *dy, const void *x, int64_t length, double mean);
    void (*blend[2])(void *dx, const void *dy, const void *x, int64_t length,
                     const hc_blend *blend);

    /* Signed, low nibble first. `first` and `stride` count nibbles. */
    void (*load_nibbles)(float *to, const uint8_t *bytes, int64_t first, int64_t stride,
                         int64_t count);
    /* x = (x + offset) * scale, by groups. x starts `skipped` elements into the first group. */
    void (*dequantize)(float *x, int64_t count, const float *scales, const float *offsets,
                       int64_t group, int64_t skipped);

    /* scores = exp(scores - top) */
    void (*exponentiate)(float *scores, int64_t count, float top);
    /* The same for rows, each with its running top. Gives the factors by which each row's earlier
     * scores have shrunk. */
    void (*extend_softmax)(const hc_float_rows *scores, hc_running_softmax *running, float *decays);
    /* Each row has a factor of its own. */
    void (*scale_rows)(const hc_float_rows *x, const float *factors);
    void (*scale)(float *x, int64_t count, float factor);
    /* A score becomes minus infinity where the mask is not 0. */
    void (*hide)(float *scores, int64_t count, const uint8_t *mask, int64_t stride);
    /* x = x * factor where a bit is set, and 0 elsewhere. The low bit of a byte comes first. */
    void (*drop)(float *x, int64_t count, const uint8_t *bits, int64_t first_bit, float factor);
    /* Turns scores into weights, and the weights' gradients into those of the scores. */
    void (*differentiate_softmax)(float *scores, float *gradients, int64_t count,
                                  const hc_softmax_row *row);

    /* table[i] = first + i * step, for offsets or addresses of 64 bits */
    void (*list_evenly)(void *table, int64_t count, int64_t first, int64_t step);
    hc_product_kernels product[HC_COMPUTE_COUNT];
    void (*filter_depthwise)(const hc_depthwise_line *line);
    hc_winograd_kernels winograd;
    const struct hc_blocked_kernels *blocked; /* see blocked.h */
    hc_byte_kernels byte_product;
    hc_byte_loops bytes;

    void (*pool_maximum)(const hc_pooled_line *line);
    void (*pool_average)(const hc_pooled_line *line);
    /* The maximum of bytes that are unsigned once these bits are flipped. */
    void (*pool_bytes)(const hc_pooled_line *line, uint8_t flip);
} hc_simd;

/* These two are for hc_simd_get, which inner loops call. */
extern const hc_simd *_Atomic hc_simd_selected;
const hc_simd *hc_simd_select(void);

/* The table is filled on the first call, and never changes. */
static inline const hc_simd *hc_simd_get(void) {
    const hc_simd *simd = atomic_load_explicit(&hc_simd_selected, memory_order_acquire);
    return simd ? simd : hc_simd_select();
}
