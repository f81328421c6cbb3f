/* Elementwise operators whose arguments need more than promotion. */
#include "aclnn/arguments/special.h"

#include <math.h>

#include "ops/compose/complex.h"

void hc_translate_add_relu(hc_emitter *e, const hc_add_relu_arguments *a) {
    hc_value sum = hc_apply_promoted(e, &hc_op_Add, HC_VALUES(a->self, a->other, a->alpha));
    hc_give(e, a->out, HC_OP(e, Relu, sum));
}

void hc_translate_all_equal(hc_emitter *e, const hc_all_equal_arguments *a) {
    bool has_same_shape = hc_same_shape(a->self, a->other);
    if (!has_same_shape || hc_elements(a->self) == 0) {
        hc_give(e, a->out, hc_emit_number(e, ACL_BOOL, has_same_shape));
        return;
    }

    hc_value matches = hc_apply_promoted(e, &hc_op_Equal, HC_VALUES(a->self, a->other));
    unsigned all_axes = hc_axes_from(0, matches->rank);
    hc_give(e, a->out, hc_emit_reduced(e, &hc_op_ReduceMin, matches, all_axes, false));
}

void hc_translate_is_close(hc_emitter *e, const hc_is_close_arguments *a) {
    HC_ENSURE(e, a->rtol >= 0 && a->atol >= 0, "rtol and atol cannot be negative");
    hc_attrs attrs = HC_ATTRS(HC_REAL("rtol", a->rtol), HC_REAL("atol", a->atol),
                              HC_INT("equal_nan", a->equal_nan));

    /* float32 would make large integers equal that are not. */
    hc_values operands = HC_VALUES(a->self, a->other);
    hc_dtype dtype = hc_result_type(operands);
    if (!hc_dtype_is_float(hc_real_dtype(dtype))) dtype = ACL_DOUBLE;
    hc_give(e, a->out, hc_apply(e, &hc_op_IsClose, attrs, operands, dtype));
}

void hc_translate_logit(hc_emitter *e, const hc_logit_arguments *a) {
    hc_give(e, a->out, HC_OP_WITH(e, Logit, HC_REAL("eps", a->eps), a->self));
}

void hc_translate_logit_backward(hc_emitter *e, const hc_logit_backward_arguments *a) {
    hc_give(e, a->out,
            HC_OP_WITH(e, LogitGradient, HC_REAL("eps", a->eps), a->grad_output, a->self));
}

void hc_translate_masked_scale(hc_emitter *e, const hc_masked_scale_arguments *a) {
    hc_give(e, a->out, HC_OP_WITH(e, ScaledProduct, HC_REAL("alpha", a->scale), a->self, a->mask));
}

void hc_translate_nan_to_num(hc_emitter *e, const hc_nan_to_num_arguments *a) {
    hc_attrs attrs = HC_ATTRS(HC_REAL("nan", a->nan), HC_REAL("posinf", a->posinf),
                              HC_REAL("neginf", a->neginf));
    bool is_float = hc_dtype_is_float(a->self->dtype);
    hc_give(e, a->out,
            is_float ? hc_emit_op(e, &hc_op_NanToNum, attrs, HC_VALUES(a->self)) : a->self);
}

void hc_translate_round_decimals(hc_emitter *e, const hc_round_decimals_arguments *a) {
    if (!hc_dtype_is_float(a->self->dtype)) {
        HC_ENSURE(e, a->decimals >= 0,
                  "integers cannot be rounded to a negative number of decimals");
        hc_give(e, a->out, a->self);
        return;
    }

    hc_attrs attrs = HC_ATTRS(HC_REAL("power_of_ten", pow(10, fabs((double)a->decimals))),
                              HC_INT("divides", a->decimals < 0));
    hc_give(e, a->out, hc_emit_op(e, &hc_op_RoundDecimals, attrs, HC_VALUES(a->self)));
}

/* ---- Complex numbers ---- */

void hc_translate_complex(hc_emitter *e, const hc_complex_arguments *a) {
    hc_give(e, a->out, hc_complex(e, a->real, a->imag, a->out->view.dtype));
}

void hc_translate_polar(hc_emitter *e, const hc_polar_arguments *a) {
    hc_value angle = hc_emit_widened(e, a->angle);
    hc_value real = HC_OP(e, Mul, a->abs, HC_OP(e, Cos, angle));
    hc_value imaginary = HC_OP(e, Mul, a->abs, HC_OP(e, Sin, angle));
    hc_give(e, a->out, hc_complex(e, real, imaginary, a->out->view.dtype));
}

void hc_translate_real(hc_emitter *e, const hc_real_arguments *a) {
    hc_give(e, a->out, hc_part_of(e, a->self, HC_REAL_PART));
}

void hc_translate_angle(hc_emitter *e, const hc_angle_arguments *a) {
    hc_value real = hc_part_of(e, a->self, HC_REAL_PART);
    if (hc_dtype_is_complex(a->self->dtype)) {
        hc_give(e, a->out, HC_OP(e, Atan2, hc_part_of(e, a->self, HC_IMAGINARY_PART), real));
        return;
    }

    /* Adding 0 makes minus zero positive, since its angle is 0. */
    hc_value zero = hc_emit_number(e, real->dtype, 0);
    hc_give(e, a->out, HC_OP(e, Atan2, zero, HC_OP(e, Add, real, zero)));
}

/* ---- Quantising ---- */

/* A scale or a zero point: one for all of x, a vector along `dim`, or of x's rank. */
static hc_value spread_over(hc_emitter *e, hc_value x, int64_t dim, const char *name,
                            hc_value parameter) {
    if (hc_elements(parameter) == 1) return hc_single(e, name, parameter);
    if (parameter->rank == 1)
        parameter = hc_emit_along(e, parameter, hc_axis(e, "axis", dim, x->rank), x->rank);

    HC_NEED(e, hc_broadcasts_to(parameter, x), "%s does not fit the shape of self", name);
    return parameter;
}

/* The integer that stands for x, as a float that is not yet clamped. It multiplies by the scale's
 * reciprocal, as PyTorch does, since a division would round some ties the other way. */
static hc_value level_of(hc_emitter *e, hc_value x, hc_value scale, hc_value zero_point) {
    hc_value inverse = HC_OP(e, Reciprocal, hc_emit_widened(e, scale));
    hc_value ratio = HC_OP(e, Mul, hc_emit_widened(e, x), inverse);
    if (!zero_point) return HC_OP(e, Round, ratio);

    if (hc_dtype_is_float(zero_point->dtype))
        return HC_OP(e, Round, HC_OP(e, Add, ratio, zero_point));
    return HC_OP(e, Add, HC_OP(e, Round, ratio), zero_point);
}

static hc_value clamped(hc_emitter *e, hc_value x, int64_t low, int64_t high, hc_dtype dtype) {
    return HC_OP(e, Clip, x, hc_emit_number(e, dtype, (double)low),
                 hc_emit_number(e, dtype, (double)high));
}

void hc_translate_quantize(hc_emitter *e, const hc_quantize_arguments *a) {
    hc_dtype dtype = a->out->view.dtype;
    if (!hc_demand_dtype(e, a->out, a->dtype)) return;
    HC_ENSURE(e, dtype == ACL_INT8 || dtype == ACL_UINT8 || dtype == ACL_INT32,
              "dtype must be int8, uint8 or int32");

    hc_value scale = spread_over(e, a->self, a->axis, "scales", a->scales);
    hc_value zero_point =
        a->zero_points ? spread_over(e, a->self, a->axis, "zeroPoints", a->zero_points) : NULL;
    hc_value level = level_of(e, a->self, scale, zero_point);

    hc_dtype holds_limits = dtype == ACL_INT32 ? ACL_DOUBLE : ACL_FLOAT;
    level =
        clamped(e, level, hc_dtype_limit(dtype, false), hc_dtype_limit(dtype, true), holds_limits);
    hc_give(e, a->out, hc_emit_cast(e, level, dtype));
}

/* The mask says which elements were not clamped. */
void hc_translate_fake_quantize(hc_emitter *e, const hc_fake_quantize_arguments *a) {
    HC_ENSURE(e, a->quant_min <= a->quant_max, "quantMin is above quantMax");
    hc_value x = a->self, scale = spread_over(e, x, a->axis, "scale", a->scale);
    hc_value zero_point = spread_over(e, x, a->axis, "zeroPoint", a->zero_point);
    if (a->enabled < 1) {
        hc_give(e, a->out, x);
        hc_give(e, a->mask, hc_emit_filled(e, ACL_BOOL, x->rank, x->dims, 1));
        return;
    }

    hc_value level = level_of(e, x, scale, zero_point);
    hc_value stored = clamped(e, level, a->quant_min, a->quant_max, ACL_FLOAT);
    hc_give(e, a->mask, HC_OP(e, Equal, stored, level));
    hc_give(e, a->out, HC_OP(e, Mul, HC_OP(e, Sub, stored, zero_point), scale));
}
