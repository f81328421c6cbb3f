/* Products and convolutions of 8-bit levels (simd/bytes.h), whose sums are exact:
 *
 *     activation(((x - x_zero) * (w - w_zero)) * scale + bias + residual)
 *
 * x has one zero. The weights' zero and the scale are one number, or one for each column. A bias of
 * int32 is added before the scale. With no scale the result is int32. With one it is float32 or, if
 * the attribute "dtype" names a type of byte, the levels for the attributes "scale" and "zero".
 *
 * integer.c has the operators, and integer_product.c multiplies for them. */
#pragma once

#include "ops/linear/conv.h"
#include "ops/simd/bytes.h"

/* They follow those of linear.h. */
enum { HC_SOURCE_ZERO = HC_RESIDUAL + 1, HC_WEIGHT_ZERO, HC_SUM_SCALE, HC_INTEGER_INPUTS };

/* Whether the operator takes these factors. Any other integer product has to be done in parts. */
bool hc_integer_layer_suits(const hc_op *op, hc_attrs attrs, const hc_tensor *x,
                            const hc_tensor *w);

/* ---- integer_product.c ---- */

typedef struct hc_integer_product_plan {
    /* The microkernels want unsigned levels of their own width, with the padding in place. Where
     * the source is otherwise, they read a copy. */
    hc_left windows, read_windows;
    bool reads_copy;
    int64_t level_size, groups, columns; /* in a group */
    hc_runs runs;
    int64_t words; /* in a run */
    size_t copy_at, run_offsets_at;
    hc_thread_scratch scratch;
} hc_integer_product_plan;

hc_integer_product_plan hc_integer_product_make_plan(hc_kernel *k, const hc_left *windows,
                                                     int64_t groups, int64_t columns);
size_t hc_integer_packed_bytes(const hc_integer_product_plan *plan);
/* `filters` has the six axes of conv.h. The weights are made signed, and each column is summed. */
void hc_integer_pack(const hc_integer_product_plan *plan, const hc_tensor *filters, int8_t *panels,
                     int32_t *weight_sums);
void hc_integer_multiply(const hc_args *args, const hc_integer_product_plan *plan,
                         const void *source, const int8_t *panels, const hc_sum_epilogue *epilogue);

static inline uint8_t hc_flip_to_unsigned(hc_dtype dtype) {
    return dtype == ACL_INT8 ? HC_SIGN_BIT : 0;
}

static inline int32_t hc_signed_weight(const hc_tensor *filters, int64_t offset) {
    uint8_t byte = ((const uint8_t *)filters->data)[offset];
    return (byte ^ hc_flip_to_unsigned(filters->dtype)) - HC_SIGN_BIT;
}

/* Of a tap in filters of six axes. */
int64_t hc_tap_offset(const hc_tensor *filters, int64_t tap);
