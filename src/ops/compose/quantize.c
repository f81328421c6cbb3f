/* Quantising, and products of 8-bit integers. */
#include "ops/compose/composite.h"
#include "ops/window.h"

/* A sum of this many products of 9-bit integers is exact in float32, whose kernels are the quick
 * ones. */
enum { EXACT_TERMS = 256 };

#define BYTES (HC_TYPE(ACL_INT8) | HC_TYPE(ACL_UINT8))

/* A scale or zero point, for the whole of x, for each place along an axis, or for each block. */
static hc_status spread_over(hc_emitter *e, hc_operation *c, const hc_tensor *x,
                             hc_value *parameter) {
    int64_t block = hc_attr_int(c->attrs, "block_size", 0);
    int axis;
    if (!*parameter) return HC_OK;
    if (hc_elements((*parameter)) == 1) {
        *parameter = hc_emit_reshape(e, *parameter, 0, NULL);
        return HC_OK;
    }
    HC_TRY(hc_operation_axis(c, 1, x->rank, &axis));
    if (block <= 0)
        *parameter = hc_emit_along(e, *parameter, axis, x->rank);
    else
        *parameter = HC_OP_WITH(
            e, Gather, HC_INT("axis", axis), *parameter,
            HC_OP(e, Div, hc_emit_positions(e, x->dims[axis], 0, 1), hc_emit_integer(e, block)));
    return HC_OK;
}

static hc_value centre(hc_emitter *e, hc_value x, hc_value zero) {
    return zero ? HC_OP_WITH(e, Sub, HC_INT("dtype", ACL_FLOAT), x, zero)
                : hc_emit_cast(e, x, ACL_FLOAT);
}

static hc_value saturate(hc_emitter *e, hc_value x, hc_value zero, hc_dtype dtype) {
    x = HC_OP(e, Round, hc_emit_cast(e, x, ACL_FLOAT));
    if (zero) x = HC_OP(e, Add, x, zero);
    hc_value low = hc_emit_number(e, ACL_FLOAT, (double)hc_dtype_limit(dtype, false));
    return hc_emit_cast(
        e,
        HC_OP(e, Clip, x, low, hc_emit_number(e, ACL_FLOAT, (double)hc_dtype_limit(dtype, true))),
        dtype);
}

static hc_status quantize(hc_emitter *e, hc_operation *c) {
    hc_dtype dtype =
        c->in[2] ? c->in[2]->dtype : (hc_dtype)hc_attr_int(c->attrs, "output_dtype", ACL_UINT8);
    HC_CHECK(hc_dtype_in(dtype, BYTES | HC_TYPE(ACL_INT16) | HC_TYPE(ACL_UINT16)),
             "cannot quantise to %s", hc_dtype_name(dtype));
    for (int i = 1; i <= 2; i++) HC_TRY(spread_over(e, c, c->in[0], &c->in[i]));
    hc_dtype usual = hc_dtype_is_float(c->in[1]->dtype) ? c->in[1]->dtype : ACL_DOUBLE;
    hc_attr precision = HC_INT("dtype", hc_attr_int(c->attrs, "precision", usual));
    c->out[0] = saturate(e, HC_OP_WITH(e, Div, precision, c->in[0], c->in[1]), c->in[2], dtype);
    return HC_OK;
}

static hc_status dequantize(hc_emitter *e, hc_operation *c) {
    hc_dtype dtype = (hc_dtype)hc_attr_int(c->attrs, "output_dtype", c->in[1]->dtype);
    for (int i = 1; i <= 2; i++) HC_TRY(spread_over(e, c, c->in[0], &c->in[i]));
    c->out[0] = hc_emit_cast(e, HC_OP(e, Mul, centre(e, c->in[0], c->in[2]), c->in[1]), dtype);
    return HC_OK;
}

static hc_status quantize_dynamically(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0],
             low = hc_emit_by(e, &hc_op_Min, HC_OP_WITH(e, ReduceMin, HC_INT("keepdims", 0), x), 0);
    hc_value span = HC_OP(
        e, Sub, hc_emit_by(e, &hc_op_Max, HC_OP_WITH(e, ReduceMax, HC_INT("keepdims", 0), x), 0),
        low);
    hc_value scale = c->out[1] =
        HC_OP(e, Add, hc_emit_by(e, &hc_op_Div, span, 255), hc_emit_by(e, &hc_op_Equal, span, 0));
    c->out[2] = saturate(e, HC_OP(e, Neg, HC_OP(e, Div, low, scale)), NULL, ACL_UINT8);
    c->out[0] = saturate(e, HC_OP(e, Div, x, scale), c->out[2], ACL_UINT8);
    return HC_OK;
}

static hc_value accumulate(hc_emitter *e, hc_value total, hc_value part) {
    return total ? HC_OP(e, Add, total, hc_emit_cast(e, part, ACL_INT32))
                 : hc_emit_cast(e, part, ACL_INT32);
}

/* A list for the left factor has an entry for each row. */
static hc_value per_row(hc_emitter *e, hc_value parameter) {
    return parameter && parameter->rank == 1 && parameter->dims[0] > 1
               ? hc_emit_along(e, parameter, 0, 2)
               : parameter;
}

static hc_status multiply(hc_emitter *e, hc_operation *c, hc_value a, hc_value a_zero, hc_value b,
                          hc_value b_zero) {
    HC_TRY(hc_check_dtype(b, "the right factor", BYTES));
    int axis = HC_MAX(b->rank - 2, 0);
    int64_t depth = b->dims[axis];
    HC_CHECK(a->rank > 0 && a->dims[a->rank - 1] == depth, "cannot multiply %s by %s", HC_SHAPE(a),
             HC_SHAPE(b));
    a = centre(e, a, per_row(e, a_zero));
    b = centre(e, b, b_zero);
    for (int64_t at = 0; at < HC_MAX(depth, 1) && e->status == HC_OK; at += EXACT_TERMS)
        c->out[0] = accumulate(e, c->out[0],
                               HC_OP(e, MatMul, hc_emit_slice(e, a, -1, at, at + EXACT_TERMS),
                                     hc_emit_slice(e, b, axis, at, at + EXACT_TERMS)));
    return e->status;
}

static hc_status convolve(hc_emitter *e, hc_operation *c, hc_value x, hc_value x_zero, hc_value w,
                          hc_value w_zero) {
    hc_tensor image = *x, filters = *w;
    int64_t groups = hc_attr_int(c->attrs, "group", 1), depth = filters.dims[1],
            window = hc_extent(&filters, 2, filters.rank);
    HC_TRY(hc_check_dtype(&filters, "the weights", BYTES));
    HC_CHECK(filters.rank > 2 && image.rank == filters.rank && window > 0 && depth > 0 &&
                 image.dims[1] / depth == groups && image.dims[1] % depth == 0,
             "the weights %s in %lld groups do not fit the input %s", HC_SHAPE(&filters),
             (long long)groups, HC_SHAPE(&image));
    x = centre(e, x, x_zero);
    w = centre(e, w, w_zero ? hc_emit_along(e, w_zero, 0, filters.rank) : NULL);
    if (window > EXACT_TERMS) {
        c->out[0] =
            hc_emit_op(e, &hc_op_Conv, c->attrs,
                       HC_VALUES(hc_emit_cast(e, x, ACL_INT32), hc_emit_cast(e, w, ACL_INT32)));
        return e->status;
    }

    x = hc_emit_reshape(e, x,
                        HC_LIST(image.dims[0], groups, depth, hc_extent(&image, 2, image.rank)));
    for (int64_t at = 0, step = EXACT_TERMS / window; at < depth && e->status == HC_OK;
         at += step) {
        image.dims[1] = groups * HC_MIN(step, depth - at);
        hc_value part =
            hc_emit_reshape(e, hc_emit_slice(e, x, 2, at, at + step), image.rank, image.dims);
        c->out[0] = accumulate(e, c->out[0],
                               hc_emit_op(e, &hc_op_Conv, c->attrs,
                                          HC_VALUES(part, hc_emit_slice(e, w, 1, at, at + step))));
    }
    return e->status;
}

enum { PRODUCT, CONVOLUTION };

static hc_status integer_linear(hc_emitter *e, hc_operation *c) {
    return (c->op->variant == PRODUCT ? multiply : convolve)(e, c, c->in[0], c->in[2], c->in[1],
                                                             c->in[3]);
}

static hc_status quantized_linear(hc_emitter *e, hc_operation *c) {
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };
    hc_value *in = c->in;
    HC_TRY(hc_check_dtype(in[Y_ZERO], "the result", BYTES));
    HC_TRY((c->op->variant == PRODUCT ? multiply : convolve)(e, c, in[X], in[X_ZERO], in[W],
                                                             in[W_ZERO]));
    int rank = c->out[0]->rank;
    if (c->op->variant == CONVOLUTION) {
        in[W_SCALE] = hc_emit_along(e, in[W_SCALE], 1, rank);
        if (in[BIAS]) c->out[0] = HC_OP(e, Add, c->out[0], hc_emit_along(e, in[BIAS], 1, rank));
    }
    hc_value scale =
        HC_OP(e, Div, HC_OP(e, Mul, per_row(e, in[X_SCALE]), in[W_SCALE]), in[Y_SCALE]);
    c->out[0] = saturate(e, HC_OP(e, Mul, c->out[0], scale), in[Y_ZERO], in[Y_ZERO]->dtype);
    return HC_OK;
}

const hc_op hc_composite_QuantizeLinear = {
    .name = "QuantizeLinear",
    .min_inputs = 2,
    .max_inputs = 3,
    .dtypes = HC_NUMBERS,
    .attributes = "axis:i block_size:i output_dtype:i precision:i saturate:i",
    .compose = quantize,
};

const hc_op hc_composite_DequantizeLinear = {
    .name = "DequantizeLinear",
    .min_inputs = 2,
    .max_inputs = 3,
    .dtypes = HC_INTEGERS,
    .attributes = "axis:i block_size:i output_dtype:i",
    .compose = dequantize,
};

const hc_op hc_composite_DynamicQuantizeLinear = {
    .name = "DynamicQuantizeLinear",
    .min_inputs = 1,
    .max_inputs = 1,
    .max_outputs = 3,
    .dtypes = HC_TYPE(ACL_FLOAT),
    .compose = quantize_dynamically,
};

const hc_op hc_composite_MatMulInteger = {
    .name = "MatMulInteger",
    .min_inputs = 2,
    .max_inputs = 4,
    .dtypes = BYTES,
    .compose = integer_linear,
};

const hc_op hc_composite_ConvInteger = {
    .name = "ConvInteger",
    .min_inputs = 2,
    .max_inputs = 4,
    .dtypes = BYTES,
    .attributes = HC_WINDOW_ATTRIBUTES " group:i",
    .variant = CONVOLUTION,
    .compose = integer_linear,
};

const hc_op hc_composite_QLinearMatMul = {
    .name = "QLinearMatMul",
    .min_inputs = 8,
    .max_inputs = 8,
    .dtypes = BYTES,
    .widens = true,
    .compose = quantized_linear,
};

const hc_op hc_composite_QLinearConv = {
    .name = "QLinearConv",
    .min_inputs = 8,
    .max_inputs = 9,
    .dtypes = BYTES,
    .attributes = HC_WINDOW_ATTRIBUTES " group:i",
    .variant = CONVOLUTION,
    .compose = quantized_linear,
};
