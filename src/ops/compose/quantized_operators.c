/* ONNX's operators for quantised models. */
#include "ops/compose/composite.h"
#include "ops/compose/quantize.h"
#include "ops/linear/integer.h"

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

/* Whether a tensor that is not a constant has one scale and zero point, which are. */
static bool has_known_levels(const hc_operation *c, hc_dtype bytes) {
    hc_value scale = c->in[SCALE], zero = c->in[ZERO_POINT];
    if (c->in[INPUT]->data || !hc_dtype_in(bytes, HC_BYTES)) return false;
    if (zero && (!zero->data || hc_elements(zero) != 1 || zero->dtype != bytes)) return false;
    return scale->data && hc_elements(scale) == 1 && scale->dtype == ACL_FLOAT &&
           hc_is_plain_scale(hc_real_at(scale, 0));
}

static hc_value convert_known_levels(hc_emitter *e, const hc_operation *c, const hc_op *op,
                                     hc_dtype bytes) {
    double zero_point = c->in[ZERO_POINT] ? hc_real_at(c->in[ZERO_POINT], 0) : 0;
    hc_attr scale = HC_REAL("scale", hc_real_at(c->in[SCALE], 0));
    hc_attr zero = HC_INT("zero", (int64_t)zero_point);
    hc_attrs attrs = op == &hc_op_Quantize ? HC_ATTRS(scale, zero, HC_INT("dtype", bytes))
                                           : HC_ATTRS(scale, zero);
    return hc_emit_op(e, op, attrs, HC_VALUES(c->in[INPUT]));
}

static hc_status quantize(hc_emitter *e, hc_operation *c) {
    hc_value *in = c->in;
    hc_dtype dtype = in[ZERO_POINT] ? in[ZERO_POINT]->dtype
                                    : (hc_dtype)hc_attr_int(c->attrs, "output_dtype", ACL_UINT8);
    HC_CHECK(hc_dtype_in(dtype, HC_BYTES | HC_TYPE(ACL_INT16) | HC_TYPE(ACL_UINT16) | HC_LOW_BIT),
             "cannot quantise to %s", hc_dtype_name(dtype));
    if (in[INPUT]->dtype == ACL_FLOAT &&
        hc_attr_int(c->attrs, "precision", ACL_FLOAT) == ACL_FLOAT && has_known_levels(c, dtype)) {
        c->out[0] = convert_known_levels(e, c, &hc_op_Quantize, dtype);
        return HC_OK;
    }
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
    if (dtype == ACL_FLOAT && has_known_levels(c, in[INPUT]->dtype)) {
        c->out[0] = convert_known_levels(e, c, &hc_op_Dequantize, in[INPUT]->dtype);
        return HC_OK;
    }
    for (int i = SCALE; i <= ZERO_POINT; i++) HC_TRY(spread_over_input(e, c, &in[i]));

    hc_value centred = centre(e, hc_computable(e, in[INPUT]), in[ZERO_POINT]);
    c->out[0] = hc_emit_cast(e, HC_OP(e, Mul, centred, in[SCALE]), dtype);
    return HC_OK;
}

static hc_status quantize_dynamically(hc_emitter *e, hc_operation *c) {
    hc_emit_outputs(e, &hc_op_DynamicQuantize, HC_NO_ATTRS, HC_VALUES(c->in[INPUT]), c->out,
                    ZERO_POINT + 1);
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
    if (!HC_ATTEMPT(e, hc_check_dtype(f.w, "the right factor", HC_BYTES))) return &hc_stand_in;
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
    if (!HC_ATTEMPT(e, hc_check_dtype(f.w, "the weights", HC_BYTES))) return &hc_stand_in;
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

static const hc_op *kernel_for(const hc_operation *c) {
    return c->op->variant == PRODUCT ? &hc_op_IntegerMatMul : &hc_op_IntegerConv;
}

/* Whether a parameter is absent, or has one number for each column or for all. */
static bool is_by_column(const hc_operation *c, hc_value w, hc_value parameter, hc_dtype dtype) {
    if (!parameter) return true;
    int64_t columns = w->dims[c->op->variant == PRODUCT ? 1 : 0];
    bool is_list = parameter->rank == 1 && parameter->dims[0] == columns;
    return parameter->dtype == dtype &&
           (is_list || (parameter->rank <= 1 && hc_elements(parameter) == 1));
}

static bool is_single(hc_value parameter, hc_dtype dtype) {
    return !parameter ||
           (parameter->dtype == dtype && parameter->rank <= 1 && hc_elements(parameter) == 1);
}

static bool suits_kernel(const hc_operation *c, factors f) {
    return hc_integer_layer_suits(kernel_for(c), c->attrs, f.x, f.w) &&
           is_single(f.x_zero, f.x->dtype) && is_by_column(c, f.w, f.w_zero, f.w->dtype);
}

static hc_value integer_sums(hc_emitter *e, const hc_operation *c, factors f) {
    if (suits_kernel(c, f))
        return hc_emit_op(e, kernel_for(c), c->attrs,
                          HC_VALUES(f.x, f.w, NULL, NULL, f.x_zero, f.w_zero));
    return c->op->variant == PRODUCT ? multiply(e, f) : convolve(e, c->attrs, f);
}

static hc_status integer_linear(hc_emitter *e, hc_operation *c) {
    factors f = {.x = c->in[0], .w = c->in[1], .x_zero = c->in[2], .w_zero = c->in[3]};
    c->out[0] = integer_sums(e, c, f);
    return e->status;
}

enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };

static bool can_requantize_in_kernel(const hc_operation *c, factors f) {
    const hc_value *in = c->in;
    return suits_kernel(c, f) && is_single(in[X_SCALE], ACL_FLOAT) &&
           is_by_column(c, f.w, in[W_SCALE], ACL_FLOAT) && is_single(in[Y_SCALE], ACL_FLOAT) &&
           in[Y_ZERO]->data && is_single(in[Y_ZERO], in[Y_ZERO]->dtype) &&
           (c->op->variant == PRODUCT || is_by_column(c, f.w, in[BIAS], ACL_INT32));
}

static hc_status requantize_in_kernel(hc_emitter *e, hc_operation *c, factors f) {
    const hc_value *in = c->in;
    hc_attrs attrs, levels = HC_ATTRS(HC_INT("dtype", in[Y_ZERO]->dtype),
                                      HC_INT("zero", (int64_t)hc_real_at(in[Y_ZERO], 0)));
    HC_TRY(hc_attrs_merge(e->arena, c->attrs, levels, &attrs));

    hc_value scale = HC_OP(e, Div, HC_OP(e, Mul, in[X_SCALE], in[W_SCALE]), in[Y_SCALE]);
    hc_value bias = c->op->variant == CONVOLUTION ? in[BIAS] : NULL;
    c->out[0] = hc_emit_op(e, kernel_for(c), attrs,
                           HC_VALUES(f.x, f.w, bias, NULL, f.x_zero, f.w_zero, scale));
    return HC_OK;
}

static hc_status quantized_linear(hc_emitter *e, hc_operation *c) {
    const hc_value *in = c->in;
    HC_TRY(hc_check_dtype(in[Y_ZERO], "the result", HC_BYTES));
    factors f = {.x = in[X], .x_zero = in[X_ZERO], .w = in[W], .w_zero = in[W_ZERO]};
    if (can_requantize_in_kernel(c, f)) return requantize_in_kernel(e, c, f);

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
    .dtypes = HC_BYTES,
    .compose = integer_linear,
};

const hc_op hc_composite_ConvInteger = {
    .name = "ConvInteger",
    .min_inputs = 2,
    .max_inputs = 4,
    .dtypes = HC_BYTES,
    .attributes = HC_WINDOW_ATTRIBUTES " group:i",
    .variant = CONVOLUTION,
    .compose = integer_linear,
};

const hc_op hc_composite_QLinearMatMul = {
    .name = "QLinearMatMul",
    .min_inputs = 8,
    .max_inputs = 8,
    .dtypes = HC_BYTES,
    .widens = true,
    .compose = quantized_linear,
};

const hc_op hc_composite_QLinearConv = {
    .name = "QLinearConv",
    .min_inputs = 8,
    .max_inputs = 9,
    .dtypes = HC_BYTES,
    .attributes = HC_WINDOW_ATTRIBUTES " group:i",
    .variant = CONVOLUTION,
    .compose = quantized_linear,
};
