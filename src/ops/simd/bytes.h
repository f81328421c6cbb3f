/* The loops of quantised models. A *level* is a byte that stands for (level - zero) * scale.
 * Like the other microkernels they run on the calling thread, own nothing and cannot fail. */
#pragma once

#include "ops/simd/microkernels.h"

/* Flipping this bit makes a signed byte unsigned, and 128 larger. */
enum { HC_SIGN_BIT = 0x80 };

typedef struct hc_levels {
    float scale;
    int zero;
    bool is_signed;
} hc_levels;

/* Rows of unsigned levels times one panel of signed weights. A row is made of `runs` stretches, and
 * each of those of `words` words of 32 bits. The panel is [run][word][column][level in the word],
 * with its columns rounded up to whole vectors. */
typedef struct hc_byte_strip {
    const void *left;
    const int64_t *row_offsets, *run_offsets; /* in bytes */
    int64_t rows, runs, words, columns;
    const int8_t *panel;
    int32_t *sums;                          /* [rows][tile_columns] */
    uintptr_t prefetch_from, prefetch_step; /* as in hc_strip */
    /* What finishing the sums will touch, so many bytes of each row. It is fetched meanwhile. */
    uintptr_t needed, needed_pitch, needed_bytes;
} hc_byte_strip;

/* Sums are exact, and wrap as int32 does. */
typedef struct hc_byte_kernels {
    int lanes, tile_rows, tile_columns;
    /* 4 if the CPU sums products of bytes without saturating. Otherwise 2, of 16 bits each. */
    int levels_in_a_word;
    void (*multiply_strip)(const hc_byte_strip *strip);
    /* The weights and the results are int32, and there is no epilogue. */
    void (*filter_depthwise)(const hc_depthwise_line *line);
} hc_byte_kernels;

/* One number for each column or, with a stride of 0, one for all. */
typedef struct hc_column_list {
    const void *data; /* NULL for zeros */
    int64_t stride;
} hc_column_list;

/* What becomes of a layer's integer sums:
 *
 *     exact = sum - source_zero * weight_sum - weight_zero * row_sum + whole_bias
 *     real  = activation(exact * scale + bias + addend)
 *
 * The result is `exact` if there are no scales, and otherwise `real` or its level. */
typedef struct hc_sum_epilogue {
    int32_t source_zero;
    hc_column_list weight_sums, weight_zeros, whole_biases; /* int32 */
    int32_t weight_shift;          /* what is added to each weight's zero as it is listed */
    hc_column_list scales, biases; /* float32 */
    const float *addend;           /* laid out as the result is, or NULL */
    hc_activation activation;
    const hc_levels *levels; /* of the result, or NULL */
    void *result;
    int64_t result_pitch;
} hc_sum_epilogue;

/* Some rows and columns of a layer's sums. */
typedef struct hc_sum_block {
    int32_t *sums; /* they are overwritten. Each row has room for whole vectors. */
    int64_t rows, columns, sum_pitch;
    int64_t first_column;
    int64_t result_offset;   /* of its first sum, in elements */
    const int32_t *row_sums; /* of levels less their zero. NULL if every weight's zero is 0. */
} hc_sum_block;

/* The levels of max(a + b, low). */
typedef struct hc_level_sum {
    hc_levels a, b, result;
    float low;
} hc_level_sum;

/* The least and the greatest of some floats and 0. A NaN takes the place of one of them. */
typedef struct hc_span_of_values {
    float low, high;
} hc_span_of_values;

typedef struct hc_byte_loops {
    void (*finish_sums)(const hc_sum_epilogue *epilogue, const hc_sum_block *block);
    /* Ties go to the even quotient, and NaN becomes the least level. */
    void (*quantize)(uint8_t *to, const float *from, int64_t count, const hc_levels *levels);
    void (*dequantize)(float *to, const uint8_t *from, int64_t count, const hc_levels *levels);
    void (*add_levels)(uint8_t *to, const uint8_t *a, const uint8_t *b, int64_t count,
                       const hc_level_sum *sum);
    void (*widen_span)(hc_span_of_values *span, const float *values, int64_t count);
    /* Copies bytes with some bits flipped, as elements of 1 or 2 bytes. */
    void (*copy_levels)(void *to, int64_t size, const uint8_t *from, int64_t count, uint8_t flip);
    uint32_t (*sum_bytes)(const uint8_t *bytes, int64_t count);
    void (*look_up)(uint8_t *to, const uint8_t *from, int64_t count, const uint8_t table[256]);
} hc_byte_loops;
