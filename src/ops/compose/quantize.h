/* Quantising, and products of 8-bit integers. */
#pragma once

#include "ops/compose/emitter.h"

/* Rounds, adds the zero point if there is one, and clamps to an integer type. For ACL_INT4, eight
 * neighbours along the last axis go in an int32, with the first in the low bits. */
hc_value hc_saturate(hc_emitter *e, hc_value x, hc_value zero_point, hc_dtype dtype);
/* The opposite of that packing, as int8. */
hc_value hc_unpack_nibbles(hc_emitter *e, hc_value words);

/* A low-bit number as float32, which holds them all. Any other value is given back. */
hc_value hc_computable(hc_emitter *e, hc_value x);
/* From a scale or zero point for each block along an axis of x to one for each place. */
hc_value hc_spread_blocks(hc_emitter *e, hc_value parameter, const hc_tensor *x, int axis,
                          int64_t block_size);

/* levels = x / scale + offset, with a scale and offset for each line along the last axis. */
typedef struct hc_quantized {
    hc_value levels, scale, offset;
} hc_quantized;

/* To int8 or int4. If it is symmetric, the offset is NULL. */
hc_quantized hc_quantize_lines(hc_emitter *e, hc_value x, hc_dtype dtype, bool is_symmetric);

/* Float32 has the quick kernels. A sum of this many products is exact in it, if the factors are
 * integers that are at most `bound` in size. */
int64_t hc_exact_terms(int64_t bound);
/* Adds such a sum to an int32 total, which may be NULL. */
hc_value hc_add_exact_part(hc_emitter *e, hc_value total, hc_value part);
/* An exact product, as int32, of integers that are at most `bound` in size. */
hc_value hc_integer_product(hc_emitter *e, hc_value a, hc_value b, int64_t bound);

/* What takes the integer sums of a product to its result. Any may be NULL:
 *     (sums + bias) * scale * row_scale + offset    if the bias is an integer
 *     sums * scale * row_scale + offset + bias      otherwise
 * The scale may be packed, and then brings the offset unless there is another. */
typedef struct hc_rescaling {
    hc_value scale, row_scale, offset, bias;
} hc_rescaling;

/* Gives float32, unless there is nothing but an integer bias. */
hc_value hc_rescale(hc_emitter *e, hc_value sums, hc_rescaling rescaling);
/* The chip's form of a scale and an optional offset, as one int64. The scale keeps 19 bits. */
hc_value hc_pack_scale(hc_emitter *e, hc_value scale, hc_value offset, bool rounds);
