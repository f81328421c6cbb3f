/* ONNX's operators for quantised models. */
#include "ops/compose/composite.h"
#include "ops/compose/quantize.h"
#include "ops/window.h"

#define BYTES (HC_TYPE(ACL_INT8) | HC_TYPE(ACL_UINT8))

/* Of a byte less its zero point. */
enum { CENTRED_BOUND = 256 };

/* ---- Converting ---- */

enum { INPUT, SCALE, ZERO_POINT };

/* A scale or zero point is for the whole input, for each place along an axis, or for each block. */
static hc_status spread_over_input(hc_emitter *e, hc_operation *c, hc_value *parameter) {
    hc_value x = c->in[INPUT];
    if (!*parameter) return HC_OK;
    *parameter = hc_computable(e, *parameter);
    if (hc_elements(*parameter) == 1) {
        *parameter = hc_emit_reshape(e, *parameter, 0, NULL);
        return HC_OK;
    }

    int axis;
    HC_TRY(hc_operation_axis(c, 1, x->rank, &axis));
    int64_t block = hc_attr_int(c->attrs, "block_size", 0);
    if (block <= 0) {
        *parameter = hc_emit_along(e, *parameter, axis, x->rank);
        return HC_OK;
    }

    *parameter = hc_spread_blocks(e, *parameter, x, axis, block);
    return HC_OK;
}

static hc_value centre(hc_emitter *e, hc_value x, hc_value zero_point) {
    if (!zero_point) return hc_emit_cast(e, x, ACL_FLOAT);
    return HC_OP_WITH(e, Sub, HC_INT("dtype", ACL_FLOAT), x, zero_point);
}

static hc_status quantize(hc_emitter *e, hc_operation *c) {
    hc_value *in = c->in;
    hc_dtype dtype = in[ZERO_POINT] ? in[ZERO_POINT]->dtype
                                    : (hc_dtype)hc_attr_int(c->attrs, "output_dtype", ACL_UINT8);
    HC_CHECK(hc_dtype_in(dtype, BYTES | HC_TYPE(ACL_INT16) | HC_TYPE(ACL_UINT16) | HC_LOW_BIT),
             "cannot quantise to %s", hc_dtype_name(dtype));
    for (int i = SCALE; i <= ZERO_POINT; i++) HC_TRY(spread_over_input(e, c, &in[i]));

    hc_dtype usual = hc_dtype_is_float(in[SCALE]->dtype) ? in[SCALE]->dtype : ACL_DOUBLE;
    hc_attr precision = HC_INT("dtype", hc_attr_int(c->attrs, "precision", usual));
    hc_value levels = HC_OP_WITH(e, Div, precision, in[INPUT], in[SCALE]);
    if (!hc_dtype_in(dtype, HC_LOW_BIT_FLOATS)) {
        c->out[0] = hc_saturate(e, levels, in[ZERO_POINT], dtype);
        return HC_OK;
    }

    if (in[ZERO_POINT]) levels = HC_OP(e, Add, levels, in[ZERO_POINT]);
    hc_attrs narrowing =
        HC_ATTRS(HC_INT("to", dtype), HC_INT("saturate", hc_attr_int(c->attrs, "saturate", 1)));
    c->out[0] = hc_emit_op(e, &hc_op_NarrowFloat, narrowing, HC_VALUES(levels));
    return HC_OK;
}

static hc_status dequantize(hc_emitter *e, hc_operation *c) {
    hc_value *in = c->in;
    hc_dtype dtype = (hc_dtype)hc_attr_int(c->attrs, "output_dtype", in[SCALE]->dtype);
    for (int i = SCALE; i <= ZERO_POINT; i++) HC_TRY(spread_over_input(e, c, &in[i]));

    hc_value centred = centre(e, hc_computable(e, in[INPUT]), in[ZERO_POINT]);
    c->out[0] = hc_emit_cast(e, HC_OP(e, Mul, centred, in[SCALE]), dtype);
    return HC_OK;
}

/* The range always takes in 0. */
static hc_status quantize_dynamically(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[INPUT];
    hc_value low = HC_OP_WITH(e, ReduceMin, HC_INT("keepdims", 0), x);
    hc_value high = HC_OP_WITH(e, ReduceMax, HC_INT("keepdims", 0), x);
    low = hc_emit_by(e, &hc_op_Min, low, 0);
    high = hc_emit_by(e, &hc_op_Max, high, 0);

    hc_value span = HC_OP(e, Sub, high, low);
    hc_value is_flat = hc_emit_by(e, &hc_op_Equal, span, 0);
    hc_value scale = HC_OP(e, Add, hc_emit_by(e, &hc_op_Div, span, UINT8_MAX), is_flat);
    hc_value zero_point = hc_saturate(e, HC_OP(e, Neg, HC_OP(e, Div, low, scale)), NULL, ACL_UINT8);

    c->out[INPUT] = hc_saturate(e, HC_OP(e, Div, x, scale), zero_point, ACL_UINT8);
    c->out[SCALE] = scale;
    c->out[ZERO_POINT] = zero_point;
    return HC_OK;
}

/* ---- Products and convolutions ---- */

enum { PRODUCT, CONVOLUTION };

/* The zero points may be NULL. */
typedef struct factors {
    hc_value x, x_zero, w, w_zero;
} factors;

/* A list for the left factor has an entry for each row. */
static hc_value per_row(hc_emitter *e, hc_value parameter) {
    bool is_list = parameter && parameter->rank == 1 && parameter->dims[0] > 1;
    return is_list ? hc_emit_along(e, parameter, 0, 2) : parameter;
}

static hc_value multiply(hc_emitter *e, factors f) {
    if (!HC_ATTEMPT(e, hc_check_dtype(f.w, "the right factor", BYTES))) return &hc_stand_in;
    hc_value left = centre(e, f.x, per_row(e, f.x_zero));
    return hc_integer_product(e, left, centre(e, f.w, f.w_zero), CENTRED_BOUND);
}

/* So few channels at a time that their sums are exact. */
static hc_value convolve_by_parts(hc_emitter *e, hc_attrs attrs, hc_value x, hc_value w,
                                  int64_t step) {
    hc_tensor shape = *x;
    const int64_t depth = w->dims[1], groups = shape.dims[1] / depth;
    x = hc_emit_reshape(e, x, HC_LIST(shape.dims[0], groups, depth, hc_extent(x, 2, x->rank)));

    hc_value total = NULL;
    for (int64_t at = 0; at < depth && hc_emitting(e); at += step) {
        shape.dims[1] = groups * HC_MIN(step, depth - at);
        hc_value image = hc_emit_slice(e, x, 2, at, at + step);
        image = hc_emit_reshape(e, image, shape.rank, shape.dims);
        hc_value filters = hc_emit_slice(e, w, 1, at, at + step);
        hc_value part = hc_emit_op(e, &hc_op_Conv, attrs, HC_VALUES(image, filters));
        total = hc_add_exact_part(e, total, part);
    }
    return total ? total : &hc_stand_in;
}

static hc_value convolve(hc_emitter *e, hc_attrs attrs, factors f) {
    int64_t groups = hc_attr_int(attrs, "group", 1);
    int64_t depth = f.w->dims[1], window = hc_extent(f.w, 2, f.w->rank);
    if (!HC_ATTEMPT(e, hc_check_dtype(f.w, "the weights", BYTES))) return &hc_stand_in;
    bool has_windows = f.w->rank > 2 && f.x->rank == f.w->rank && window > 0 && depth > 0;
    HC_NEED(e, has_windows && f.x->dims[1] / depth == groups && f.x->dims[1] % depth == 0,
            "the weights %s in %lld groups do not fit the input %s", HC_SHAPE(f.w),
            (long long)groups, HC_SHAPE(f.x));

    hc_value x = centre(e, f.x, f.x_zero);
    hc_value w = centre(e, f.w, f.w_zero ? hc_emit_along(e, f.w_zero, 0, f.w->rank) : NULL);
    if (!hc_emitting(e)) return &hc_stand_in;

    int64_t exact_channels = hc_exact_terms(CENTRED_BOUND) / window;
    if (exact_channels > 0) return convolve_by_parts(e, attrs, x, w, exact_channels);
    return hc_emit_op(e, &hc_op_Conv, attrs,
                      HC_VALUES(hc_emit_cast(e, x, ACL_INT32), hc_emit_cast(e, w, ACL_INT32)));
}

static hc_value integer_sums(hc_emitter *e, const hc_operation *c, factors f) {
    return c->op->variant == PRODUCT ? multiply(e, f) : convolve(e, c->attrs, f);
}

static hc_status integer_linear(hc_emitter *e, hc_operation *c) {
    factors f = {.x = c->in[0], .w = c->in[1], .x_zero = c->in[2], .w_zero = c->in[3]};
    c->out[0] = integer_sums(e, c, f);
    return e->status;
}

static hc_status quantized_linear(hc_emitter *e, hc_operation *c) {
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };
    const hc_value *in = c->in;
    HC_TRY(hc_check_dtype(in[Y_ZERO], "the result", BYTES));
    factors f = {.x = in[X], .x_zero = in[X_ZERO], .w = in[W], .w_zero = in[W_ZERO]};
    hc_value sums = integer_sums(e, c, f), w_scale = in[W_SCALE];
    HC_TRY(e->status);

    if (c->op->variant == CONVOLUTION) {
        w_scale = hc_emit_along(e, w_scale, 1, sums->rank);
        if (in[BIAS]) sums = HC_OP(e, Add, sums, hc_emit_along(e, in[BIAS], 1, sums->rank));
    }
    hc_value scale = HC_OP(e, Div, HC_OP(e, Mul, per_row(e, in[X_SCALE]), w_scale), in[Y_SCALE]);
    c->out[0] = hc_saturate(e, HC_OP(e, Mul, sums, scale), in[Y_ZERO], in[Y_ZERO]->dtype);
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
    .dtypes = HC_INTEGERS | HC_LOW_BIT,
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
