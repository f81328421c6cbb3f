#include "ops/compose/pointwise.h"

#include "ops/compose/composite.h"

hc_value hc_chain(hc_emitter *e, const hc_op *op, hc_values terms) {
    hc_value total = terms.items[0];
    for (int i = 1; i < terms.count; i++)
        total = hc_emit_op(e, op, HC_NO_ATTRS, HC_VALUES(total, terms.items[i]));
    return total;
}

hc_value hc_gated(hc_emitter *e, const hc_op *activation, hc_value x, hc_value gate,
                  hc_value *activated) {
    if (activation == &hc_op_Silu && !activated) return HC_OP(e, SiluMul, x, gate);

    hc_value y = hc_emit_op(e, activation, HC_NO_ATTRS, HC_VALUES(x));
    if (activated) *activated = y;
    return HC_OP(e, Mul, y, gate);
}

static hc_value through_activation(hc_emitter *e, const hc_op *activation, hc_value gradient,
                                   hc_value x, hc_value activated) {
    if (activation == &hc_op_Sigmoid) return HC_OP(e, SigmoidGradient, gradient, activated);
    if (activation == &hc_op_Silu) return HC_OP(e, SiluGradient, gradient, x);
    if (activation == &hc_op_Gelu) return HC_OP(e, GeluGradient, gradient, x);

    assert(activation == &hc_op_GeluTanh);
    return HC_OP(e, GeluTanhGradient, gradient, x);
}

hc_value hc_clipped_swiglu(hc_emitter *e, hc_value x, hc_value gate, double alpha, double limit,
                           double bias) {
    x = hc_emit_by(e, &hc_op_Min, x, limit);
    gate = HC_OP(e, Clip, gate, hc_emit_number(e, gate->dtype, -limit),
                 hc_emit_number(e, gate->dtype, limit));
    hc_value activated = HC_OP(e, Mul, x, HC_OP(e, Sigmoid, hc_emit_by(e, &hc_op_Mul, x, alpha)));
    return HC_OP(e, Mul, activated, hc_emit_by(e, &hc_op_Add, gate, bias));
}

hc_gated_gradients hc_gated_backward(hc_emitter *e, const hc_op *activation, hc_value gradient,
                                     hc_value x, hc_value gate, hc_value activated) {
    if (!activated) activated = hc_emit_op(e, activation, HC_NO_ATTRS, HC_VALUES(x));
    hc_value of_gate = HC_OP(e, Mul, gradient, activated);
    hc_value of_activated = HC_OP(e, Mul, gradient, gate);
    return (hc_gated_gradients){.x = through_activation(e, activation, of_activated, x, activated),
                                .gate = of_gate};
}

hc_value hc_celu(hc_emitter *e, hc_value x, double alpha) {
    hc_attrs attrs = HC_ATTRS(HC_REAL("alpha", alpha), HC_REAL("input_scale", 1 / alpha));
    return hc_emit_op(e, &hc_op_Elu, attrs, HC_VALUES(x));
}

/* ---- By name ---- */

static double parameter(const hc_operation *c, const char *name, double fallback) {
    return hc_attr_real(c->attrs, name, fallback);
}

static hc_status identity(hc_emitter *e, hc_operation *c) {
    (void)e;
    c->out[0] = c->in[0];
    return HC_OK;
}

static hc_status dropout(hc_emitter *e, hc_operation *c) {
    double ratio, training;
    HC_TRY(hc_operation_number(c, 1, 0.5, &ratio));
    HC_TRY(hc_operation_number(c, 2, 0, &training));
    HC_REQUIRE(training == 0 || ratio == 0, HC_UNSUPPORTED, "training mode is not supported");

    const hc_tensor *x = c->in[0];
    if (c->output_count > 1)
        c->out[1] = hc_emit_expand(e, hc_emit_number(e, ACL_BOOL, 1), x->rank, x->dims);
    return identity(e, c);
}

static hc_status cast_like(hc_emitter *e, hc_operation *c) {
    hc_dtype dtype = c->in[1]->dtype;
    if (!hc_dtype_in(dtype, HC_LOW_BIT_FLOATS)) {
        c->out[0] = hc_emit_cast(e, c->in[0], dtype);
        return HC_OK;
    }

    hc_attrs attrs;
    HC_TRY(hc_attrs_merge(e->arena, c->attrs, HC_ATTRS(HC_INT("to", dtype)), &attrs));
    c->out[0] = hc_emit_op(e, &hc_op_NarrowFloat, attrs, HC_VALUES(c->in[0]));
    return HC_OK;
}

/* float32 keeps its type, and loses what float16, or bfloat16, cannot hold. */
static hc_status round_to_half(hc_emitter *e, hc_operation *c) {
    hc_dtype half = hc_attr_int(c->attrs, "to", ACL_FLOAT16) == ACL_BF16 ? ACL_BF16 : ACL_FLOAT16;
    hc_value x = c->in[0];
    c->out[0] = x->dtype == ACL_FLOAT ? hc_emit_cast(e, hc_emit_cast(e, x, half), ACL_FLOAT) : x;
    return HC_OK;
}

/* A bound that is not an input is an attribute, as it was before opset 11, or the type's own. */
static hc_value emit_clip_bound(hc_emitter *e, hc_operation *c, bool is_upper) {
    hc_dtype dtype = c->in[0]->dtype;
    if (!hc_dtype_is_float(dtype))
        return hc_emit_cast(e, hc_emit_integer(e, hc_dtype_limit(dtype, is_upper)), dtype);

    double limit = hc_traits(dtype)->largest_finite;
    return hc_emit_number(e, dtype,
                          is_upper ? parameter(c, "max", limit) : parameter(c, "min", -limit));
}

static hc_status clip(hc_emitter *e, hc_operation *c) {
    hc_value low = c->in[1] ? c->in[1] : emit_clip_bound(e, c, false);
    hc_value high = c->in[2] ? c->in[2] : emit_clip_bound(e, c, true);
    c->out[0] = HC_OP(e, Clip, c->in[0], low, high);
    return HC_OK;
}

/* The table's gives 0 for NaN, as PyTorch does. */
static hc_status sign(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0];
    c->out[0] = HC_OP(e, Sign, x);
    if (hc_dtype_is_float(x->dtype)) c->out[0] = HC_OP(e, Where, HC_OP(e, IsNaN, x), x, c->out[0]);
    return HC_OK;
}

enum { PLAIN, MEAN };

static hc_status chain(hc_emitter *e, hc_operation *c) {
    const hc_op *op = c->op->extends ? c->op->extends : &hc_op_Add;
    hc_value total = hc_chain(e, op, hc_all_inputs(c));
    c->out[0] = c->op->variant == MEAN ? hc_emit_by(e, &hc_op_Div, total, c->input_count) : total;
    return HC_OK;
}

/* These two are gated if they have a second input. */
static hc_status gelu(hc_emitter *e, hc_operation *c) {
    int approximate;
    HC_TRY(hc_attr_choice(c->attrs, "approximate", (const char *[]){"none", "tanh", NULL},
                          &approximate));

    const hc_op *activation = approximate ? &hc_op_GeluTanh : &hc_op_Gelu;
    c->out[0] = c->input_count > 1 ? hc_gated(e, activation, c->in[0], c->in[1], NULL)
                                   : hc_emit_op(e, activation, HC_NO_ATTRS, HC_VALUES(c->in[0]));
    return HC_OK;
}

static hc_status swish(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0], gate = c->input_count > 1 ? c->in[1] : NULL;
    double alpha = parameter(c, "alpha", 1);
    if (alpha == 1) {
        c->out[0] = gate ? hc_gated(e, &hc_op_Silu, x, gate, NULL) : HC_OP(e, Silu, x);
    } else {
        hc_value y = hc_gated(e, &hc_op_Sigmoid, hc_emit_by(e, &hc_op_Mul, x, alpha), x, NULL);
        c->out[0] = gate ? HC_OP(e, Mul, y, gate) : y;
    }
    return HC_OK;
}

static hc_status selu(hc_emitter *e, hc_operation *c) {
    c->out[0] = hc_emit_op(e, &hc_op_Elu,
                           HC_ATTRS(HC_REAL("alpha", parameter(c, "alpha", 1.6732632423543772)),
                                    HC_REAL("scale", parameter(c, "gamma", 1.0507009873554805))),
                           hc_first_values(c->in, 1));
    return HC_OK;
}

static hc_status celu(hc_emitter *e, hc_operation *c) {
    c->out[0] = hc_celu(e, c->in[0], parameter(c, "alpha", 1));
    return HC_OK;
}

static hc_status softsign(hc_emitter *e, hc_operation *c) {
    c->out[0] = HC_OP(e, Div, c->in[0], hc_emit_by(e, &hc_op_Add, HC_OP(e, Abs, c->in[0]), 1));
    return HC_OK;
}

static hc_status thresholded_relu(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0], passes = hc_emit_by(e, &hc_op_Greater, x, parameter(c, "alpha", 1));
    c->out[0] = HC_OP(e, Where, passes, x, hc_emit_number(e, x->dtype, 0));
    return HC_OK;
}

static hc_status shrink(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0], zero = hc_emit_number(e, x->dtype, 0);
    double threshold = parameter(c, "lambd", 0.5), bias = parameter(c, "bias", 0);
    hc_value is_above = hc_emit_by(e, &hc_op_Greater, x, threshold);
    hc_value is_below = hc_emit_by(e, &hc_op_Less, x, -threshold);
    hc_value unless_below = HC_OP(e, Where, is_above, hc_emit_by(e, &hc_op_Sub, x, bias), zero);
    c->out[0] = HC_OP(e, Where, is_below, hc_emit_by(e, &hc_op_Add, x, bias), unless_below);
    return HC_OK;
}

static hc_status bit_shift(hc_emitter *e, hc_operation *c) {
    int left;
    HC_TRY(hc_attr_choice(c->attrs, "direction", (const char *[]){"RIGHT", "LEFT", NULL}, &left));
    c->out[0] = hc_emit_op(e, left ? &hc_op_ShiftLeft : &hc_op_ShiftRight, HC_NO_ATTRS,
                           hc_first_values(c->in, 2));
    return HC_OK;
}

const hc_op hc_composite_Identity = {
    .name = "Identity",
    .min_inputs = 1,
    .max_inputs = 1,
    .extends = &hc_op_Identity,
    .compose = identity,
};

const hc_op hc_composite_Dropout = {
    .name = "Dropout",
    .min_inputs = 1,
    .max_inputs = 3,
    .max_outputs = 2,
    .dtypes = HC_FLOATS,
    .attributes = "ratio:f seed:i",
    .shape_inputs = HC_INPUT(1) | HC_INPUT(2),
    .compose = dropout,
};

const hc_op hc_composite_CastLike = {
    .name = "CastLike",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = "saturate:i round_mode:s",
    .compose = cast_like,
};

const hc_op hc_composite_RoundToHalf = {
    .name = "RoundToHalf",
    .min_inputs = 1,
    .max_inputs = 1,
    .attributes = "to:i",
    .compose = round_to_half,
};

const hc_op hc_composite_Clip = {
    .name = "Clip",
    .min_inputs = 1,
    .max_inputs = 3,
    .dtypes = HC_NUMBERS,
    .attributes = "min:f max:f",
    .extends = &hc_op_Clip,
    .compose = clip,
};

const hc_op hc_composite_Sign = {
    .name = "Sign",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_NUMBERS,
    .extends = &hc_op_Sign,
    .compose = sign,
};

const hc_op hc_composite_Sum = {
    .name = "Sum",
    .min_inputs = 1,
    .max_inputs = HC_ANY_COUNT,
    .widens = true,
    .compose = chain,
};

const hc_op hc_composite_Mean = {
    .name = "Mean",
    .min_inputs = 1,
    .max_inputs = HC_ANY_COUNT,
    .variant = MEAN,
    .widens = true,
    .compose = chain,
};

const hc_op hc_composite_Max = {
    .name = "Max",
    .min_inputs = 1,
    .max_inputs = HC_ANY_COUNT,
    .extends = &hc_op_Max,
    .compose = chain,
};

const hc_op hc_composite_Min = {
    .name = "Min",
    .min_inputs = 1,
    .max_inputs = HC_ANY_COUNT,
    .extends = &hc_op_Min,
    .compose = chain,
};

const hc_op hc_composite_Gelu = {
    .name = "Gelu",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "approximate:s",
    .extends = &hc_op_Gelu,
    .compose = gelu,
};

const hc_op hc_composite_GeGLU = {
    .name = "GeGLU",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_FLOATS,
    .attributes = "approximate:s",
    .widens = true,
    .compose = gelu,
};

const hc_op hc_composite_Swish = {
    .name = "Swish",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "alpha:f",
    .widens = true,
    .compose = swish,
};

const hc_op hc_composite_SwiGLU = {
    .name = "SwiGLU",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_FLOATS,
    .attributes = "alpha:f",
    .widens = true,
    .compose = swish,
};

const hc_op hc_composite_Selu = {
    .name = "Selu",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "alpha:f gamma:f",
    .compose = selu,
};

const hc_op hc_composite_Celu = {
    .name = "Celu",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "alpha:f",
    .compose = celu,
};

const hc_op hc_composite_Softsign = {
    .name = "Softsign",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .widens = true,
    .compose = softsign,
};

const hc_op hc_composite_ThresholdedRelu = {
    .name = "ThresholdedRelu",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "alpha:f",
    .widens = true,
    .compose = thresholded_relu,
};

const hc_op hc_composite_Shrink = {
    .name = "Shrink",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "bias:f lambd:f",
    .widens = true,
    .compose = shrink,
};

const hc_op hc_composite_BitShift = {
    .name = "BitShift",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_INTEGERS,
    .attributes = "direction:s",
    .compose = bit_shift,
};
