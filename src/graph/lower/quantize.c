/* Quantising, and products of 8-bit integers. */
#include "graph/lower/lower.h"
#include "ops/window.h"

/* A sum of this many products of 9-bit integers is exact in float32, whose kernels are the quick
 * ones. */
enum { EXACT_TERMS = 256 };

#define BYTES (HC_TYPE(ACL_INT8) | HC_TYPE(ACL_UINT8))

/* A scale or zero point, for the whole of x, for each place along an axis, or for each block. */
static hc_status spread_over(hc_lowering *l, const hc_tensor *x, hc_value **parameter) {
    int64_t block = hc_attr_int(l->attrs, "block_size", 0);
    int axis;
    if (!*parameter) return HC_OK;
    if (hc_elements(&(*parameter)->tensor) == 1) {
        *parameter = hc_emit_reshape(l, *parameter, 0, NULL);
        return HC_OK;
    }
    HC_TRY(hc_lowering_axis(l, 1, x->rank, &axis));
    if (block <= 0)
        *parameter = hc_emit_along(l, *parameter, axis, x->rank);
    else
        *parameter = HC_OP_WITH(
            l, "Gather", HC_INT("axis", axis), *parameter,
            HC_OP(l, "Div", hc_emit_positions(l, x->dims[axis], 0, 1), hc_emit_integer(l, block)));
    return HC_OK;
}

static hc_value *centre(hc_lowering *l, hc_value *x, hc_value *zero) {
    return zero ? HC_OP_WITH(l, "Sub", HC_INT("dtype", ACL_FLOAT), x, zero)
                : hc_emit_cast(l, x, ACL_FLOAT);
}

static hc_value *saturate(hc_lowering *l, hc_value *x, hc_value *zero, hc_dtype dtype) {
    x = HC_OP(l, "Round", hc_emit_cast(l, x, ACL_FLOAT));
    if (zero) x = HC_OP(l, "Add", x, zero);
    hc_value *low = hc_emit_number(l, ACL_FLOAT, (double)hc_dtype_limit(dtype, false));
    return hc_emit_cast(
        l,
        HC_OP(l, "Clip", x, low, hc_emit_number(l, ACL_FLOAT, (double)hc_dtype_limit(dtype, true))),
        dtype);
}

static hc_status quantize(hc_lowering *l) {
    hc_dtype dtype = l->in[2] ? l->in[2]->tensor.dtype
                              : (hc_dtype)hc_attr_int(l->attrs, "output_dtype", ACL_UINT8);
    HC_CHECK(hc_dtype_in(dtype, BYTES | HC_TYPE(ACL_INT16) | HC_TYPE(ACL_UINT16)),
             "cannot quantise to %s", hc_dtype_name(dtype));
    for (int i = 1; i <= 2; i++) HC_TRY(spread_over(l, &l->in[0]->tensor, &l->in[i]));
    hc_dtype usual =
        hc_dtype_is_float(l->in[1]->tensor.dtype) ? l->in[1]->tensor.dtype : ACL_DOUBLE;
    hc_attr precision = HC_INT("dtype", hc_attr_int(l->attrs, "precision", usual));
    l->out[0] = saturate(l, HC_OP_WITH(l, "Div", precision, l->in[0], l->in[1]), l->in[2], dtype);
    return HC_OK;
}

static hc_status dequantize(hc_lowering *l) {
    hc_dtype dtype = (hc_dtype)hc_attr_int(l->attrs, "output_dtype", l->in[1]->tensor.dtype);
    for (int i = 1; i <= 2; i++) HC_TRY(spread_over(l, &l->in[0]->tensor, &l->in[i]));
    l->out[0] = hc_emit_cast(l, HC_OP(l, "Mul", centre(l, l->in[0], l->in[2]), l->in[1]), dtype);
    return HC_OK;
}

static hc_status quantize_dynamically(hc_lowering *l) {
    hc_value *x = l->in[0],
             *low = hc_emit_by(l, "Min", HC_OP_WITH(l, "ReduceMin", HC_INT("keepdims", 0), x), 0);
    hc_value *span =
        HC_OP(l, "Sub",
              hc_emit_by(l, "Max", HC_OP_WITH(l, "ReduceMax", HC_INT("keepdims", 0), x), 0), low);
    hc_value *scale = l->out[1] =
        HC_OP(l, "Add", hc_emit_by(l, "Div", span, 255), hc_emit_by(l, "Equal", span, 0));
    l->out[2] = saturate(l, HC_OP(l, "Neg", HC_OP(l, "Div", low, scale)), NULL, ACL_UINT8);
    l->out[0] = saturate(l, HC_OP(l, "Div", x, scale), l->out[2], ACL_UINT8);
    return HC_OK;
}

static hc_value *accumulate(hc_lowering *l, hc_value *total, hc_value *part) {
    return total ? HC_OP(l, "Add", total, hc_emit_cast(l, part, ACL_INT32))
                 : hc_emit_cast(l, part, ACL_INT32);
}

/* A list for the left factor has an entry for each row. */
static hc_value *per_row(hc_lowering *l, hc_value *parameter) {
    return parameter && parameter->tensor.rank == 1 && parameter->tensor.dims[0] > 1
               ? hc_emit_along(l, parameter, 0, 2)
               : parameter;
}

static hc_status multiply(hc_lowering *l, hc_value *a, hc_value *a_zero, hc_value *b,
                          hc_value *b_zero) {
    HC_TRY(hc_check_dtype(&b->tensor, "the right factor", BYTES));
    int axis = HC_MAX(b->tensor.rank - 2, 0);
    int64_t depth = b->tensor.dims[axis];
    HC_CHECK(a->tensor.rank > 0 && a->tensor.dims[a->tensor.rank - 1] == depth,
             "cannot multiply %s by %s", HC_SHAPE(&a->tensor), HC_SHAPE(&b->tensor));
    a = centre(l, a, per_row(l, a_zero));
    b = centre(l, b, b_zero);
    for (int64_t at = 0; at < HC_MAX(depth, 1) && l->status == HC_OK; at += EXACT_TERMS)
        l->out[0] = accumulate(l, l->out[0],
                               HC_OP(l, "MatMul", hc_emit_slice(l, a, -1, at, at + EXACT_TERMS),
                                     hc_emit_slice(l, b, axis, at, at + EXACT_TERMS)));
    return l->status;
}

static hc_status convolve(hc_lowering *l, hc_value *x, hc_value *x_zero, hc_value *w,
                          hc_value *w_zero) {
    hc_tensor image = x->tensor, filters = w->tensor;
    int64_t groups = hc_attr_int(l->attrs, "group", 1), depth = filters.dims[1],
            window = hc_extent(&filters, 2, filters.rank);
    HC_TRY(hc_check_dtype(&filters, "the weights", BYTES));
    HC_CHECK(filters.rank > 2 && image.rank == filters.rank && window > 0 && depth > 0 &&
                 image.dims[1] / depth == groups && image.dims[1] % depth == 0,
             "the weights %s in %lld groups do not fit the input %s", HC_SHAPE(&filters),
             (long long)groups, HC_SHAPE(&image));
    x = centre(l, x, x_zero);
    w = centre(l, w, w_zero ? hc_emit_along(l, w_zero, 0, filters.rank) : NULL);
    if (window > EXACT_TERMS) {
        l->out[0] =
            hc_emit_op(l, "Conv", l->attrs,
                       HC_VALUES(hc_emit_cast(l, x, ACL_INT32), hc_emit_cast(l, w, ACL_INT32)));
        return l->status;
    }

    x = hc_emit_reshape(l, x,
                        HC_LIST(image.dims[0], groups, depth, hc_extent(&image, 2, image.rank)));
    for (int64_t at = 0, step = EXACT_TERMS / window; at < depth && l->status == HC_OK;
         at += step) {
        image.dims[1] = groups * HC_MIN(step, depth - at);
        hc_value *part =
            hc_emit_reshape(l, hc_emit_slice(l, x, 2, at, at + step), image.rank, image.dims);
        l->out[0] = accumulate(l, l->out[0],
                               hc_emit_op(l, "Conv", l->attrs,
                                          HC_VALUES(part, hc_emit_slice(l, w, 1, at, at + step))));
    }
    return l->status;
}

enum { PRODUCT, CONVOLUTION };

static hc_status integer_linear(hc_lowering *l) {
    return (l->variant == PRODUCT ? multiply : convolve)(l, l->in[0], l->in[2], l->in[1], l->in[3]);
}

static hc_status quantized_linear(hc_lowering *l) {
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };
    hc_value **in = l->in;
    HC_TRY(hc_check_dtype(&in[Y_ZERO]->tensor, "the result", BYTES));
    HC_TRY((l->variant == PRODUCT ? multiply : convolve)(l, in[X], in[X_ZERO], in[W], in[W_ZERO]));
    int rank = l->out[0]->tensor.rank;
    if (l->variant == CONVOLUTION) {
        in[W_SCALE] = hc_emit_along(l, in[W_SCALE], 1, rank);
        if (in[BIAS]) l->out[0] = HC_OP(l, "Add", l->out[0], hc_emit_along(l, in[BIAS], 1, rank));
    }
    hc_value *scale =
        HC_OP(l, "Div", HC_OP(l, "Mul", per_row(l, in[X_SCALE]), in[W_SCALE]), in[Y_SCALE]);
    l->out[0] =
        saturate(l, HC_OP(l, "Mul", l->out[0], scale), in[Y_ZERO], in[Y_ZERO]->tensor.dtype);
    return HC_OK;
}

const hc_composite hc_quantize_composites[] = {
    {{"QuantizeLinear", 2, 3, 1, HC_NUMBERS,
      "axis:i block_size:i output_dtype:i precision:i saturate:i"},
     quantize},
    {{"DequantizeLinear", 2, 3, 1, HC_INTEGERS, "axis:i block_size:i output_dtype:i"}, dequantize},
    {{"DynamicQuantizeLinear", 1, 1, 3, HC_TYPE(ACL_FLOAT)}, quantize_dynamically},
    {{"MatMulInteger", 2, 4, 1, BYTES}, integer_linear},
    {{"ConvInteger", 2, 4, 1, BYTES, HC_WINDOW_ATTRIBUTES " group:i", .variant = CONVOLUTION},
     integer_linear},
    {{"QLinearMatMul", 8, 8, 1, BYTES}, quantized_linear, .widens = true},
    {{"QLinearConv", 8, 9, 1, BYTES, HC_WINDOW_ATTRIBUTES " group:i", .variant = CONVOLUTION},
     quantized_linear},
    {{0}},
};
