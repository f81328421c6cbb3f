/* Composites that work element by element. */
#include <float.h>
#include <math.h>

#include "graph/lower/lower.h"

static double parameter(const hc_lowering *l, const char *name, double fallback) {
    return hc_attr_real(l->attrs, name, fallback);
}

static hc_status identity(hc_lowering *l) {
    l->out[0] = l->in[0];
    return HC_OK;
}

static hc_status dropout(hc_lowering *l) {
    double ratio, training;
    HC_TRY(hc_lowering_number(l, 1, 0.5, &ratio));
    HC_TRY(hc_lowering_number(l, 2, 0, &training));
    HC_REQUIRE(training == 0 || ratio == 0, HC_UNSUPPORTED, "training mode is not supported");
    const hc_tensor *x = &l->in[0]->tensor;
    if (l->spec->output_count > 1)
        l->out[1] = hc_emit_expand(l, hc_emit_number(l, ACL_BOOL, 1), x->rank, x->dims);
    return identity(l);
}

static hc_status cast_like(hc_lowering *l) {
    l->out[0] = hc_emit_cast(l, l->in[0], l->in[1]->tensor.dtype);
    return HC_OK;
}

/* float32 keeps its type, and loses what float16 cannot hold. */
static hc_status round_to_half(hc_lowering *l) {
    hc_value *x = l->in[0];
    l->out[0] = x->tensor.dtype == ACL_FLOAT
                    ? hc_emit_cast(l, hc_emit_cast(l, x, ACL_FLOAT16), ACL_FLOAT)
                    : x;
    return HC_OK;
}

static double largest_finite(hc_dtype dtype) {
    switch (dtype) {
    case ACL_FLOAT16: return 0x1.ffcp15;
    case ACL_BF16: return 0x1.fep127;
    case ACL_FLOAT: return FLT_MAX;
    default: return DBL_MAX;
    }
}

/* A bound that is not an input is an attribute, as it was before opset 11, or the type's own. */
static hc_value *emit_clip_bound(hc_lowering *l, bool is_upper) {
    hc_dtype dtype = l->in[0]->tensor.dtype;
    if (!hc_dtype_is_float(dtype))
        return hc_emit_cast(l, hc_emit_integer(l, hc_dtype_limit(dtype, is_upper)), dtype);
    double limit = largest_finite(dtype);
    return hc_emit_number(l, dtype,
                          is_upper ? parameter(l, "max", limit) : parameter(l, "min", -limit));
}

static hc_status clip(hc_lowering *l) {
    hc_value *low = l->in[1] ? l->in[1] : emit_clip_bound(l, false);
    hc_value *high = l->in[2] ? l->in[2] : emit_clip_bound(l, true);
    l->out[0] = HC_OP(l, "Clip", l->in[0], low, high);
    return HC_OK;
}

/* The table's gives 0 for NaN, as PyTorch does. */
static hc_status sign(hc_lowering *l) {
    hc_value *x = l->in[0];
    l->out[0] = HC_OP(l, "Sign", x);
    if (hc_dtype_is_float(x->tensor.dtype))
        l->out[0] = HC_OP(l, "Where", HC_OP(l, "IsNaN", x), x, l->out[0]);
    return HC_OK;
}

enum { SUM, MEAN, MAX, MIN };

static hc_status chain(hc_lowering *l) {
    const char *op = l->variant >= MAX ? l->spec->op->name : "Add";
    hc_value *total = l->in[0];
    for (int i = 1; i < l->spec->input_count; i++) total = HC_OP(l, op, total, l->in[i]);
    l->out[0] = l->variant == MEAN ? hc_emit_by(l, "Div", total, l->spec->input_count) : total;
    return HC_OK;
}

/* These two are gated if they have a second input. */
static hc_status gelu(hc_lowering *l) {
    int approximate;
    HC_TRY(hc_attr_choice(l->attrs, "approximate", (const char *[]){"none", "tanh", NULL},
                          &approximate));
    l->out[0] = HC_OP(l, approximate ? "GeluTanh" : "Gelu", l->in[0]);
    if (l->spec->input_count > 1) l->out[0] = HC_OP(l, "Mul", l->out[0], l->in[1]);
    return HC_OK;
}

static hc_status swish(hc_lowering *l) {
    hc_value *x = l->in[0];
    double alpha = parameter(l, "alpha", 1);
    l->out[0] = alpha == 1
                    ? HC_OP(l, "Silu", x)
                    : HC_OP(l, "Mul", x, HC_OP(l, "Sigmoid", hc_emit_by(l, "Mul", x, alpha)));
    if (l->spec->input_count > 1) l->out[0] = HC_OP(l, "Mul", l->out[0], l->in[1]);
    return HC_OK;
}

static hc_status selu(hc_lowering *l) {
    l->out[0] = hc_emit_op(l, "Elu",
                           HC_ATTRS(HC_REAL("alpha", parameter(l, "alpha", 1.6732632423543772)),
                                    HC_REAL("scale", parameter(l, "gamma", 1.0507009873554805))),
                           l->in, 1);
    return HC_OK;
}

static hc_status celu(hc_lowering *l) {
    double alpha = parameter(l, "alpha", 1);
    l->out[0] = hc_emit_op(
        l, "Elu", HC_ATTRS(HC_REAL("alpha", alpha), HC_REAL("input_scale", 1 / alpha)), l->in, 1);
    return HC_OK;
}

static hc_status softsign(hc_lowering *l) {
    l->out[0] = HC_OP(l, "Div", l->in[0], hc_emit_by(l, "Add", HC_OP(l, "Abs", l->in[0]), 1));
    return HC_OK;
}

static hc_status thresholded_relu(hc_lowering *l) {
    hc_value *x = l->in[0], *passes = hc_emit_by(l, "Greater", x, parameter(l, "alpha", 1));
    l->out[0] = HC_OP(l, "Where", passes, x, hc_emit_number(l, x->tensor.dtype, 0));
    return HC_OK;
}

static hc_status shrink(hc_lowering *l) {
    hc_value *x = l->in[0], *zero = hc_emit_number(l, x->tensor.dtype, 0);
    double threshold = parameter(l, "lambd", 0.5), bias = parameter(l, "bias", 0);
    hc_value *is_above = hc_emit_by(l, "Greater", x, threshold);
    hc_value *is_below = hc_emit_by(l, "Less", x, -threshold);
    hc_value *unless_below = HC_OP(l, "Where", is_above, hc_emit_by(l, "Sub", x, bias), zero);
    l->out[0] = HC_OP(l, "Where", is_below, hc_emit_by(l, "Add", x, bias), unless_below);
    return HC_OK;
}

static hc_status bit_shift(hc_lowering *l) {
    int left;
    HC_TRY(hc_attr_choice(l->attrs, "direction", (const char *[]){"RIGHT", "LEFT", NULL}, &left));
    l->out[0] = hc_emit_op(l, left ? "ShiftLeft" : "ShiftRight", HC_NO_ATTRS, l->in, 2);
    return HC_OK;
}

static hc_status random_normal(hc_lowering *l) {
    hc_int_list shape;
    hc_attr kept[3];
    size_t count = 0;
    HC_TRY(hc_lowering_ints(l, "shape", -1, &shape));
    const hc_tensor *like = l->spec->input_count ? &l->in[0]->tensor : NULL;
    hc_value *zero = hc_emit_number(
        l, (hc_dtype)hc_attr_int(l->attrs, "dtype", like ? like->dtype : ACL_FLOAT), 0);
    hc_value *mould = hc_emit_expand(l, zero, like ? like->rank : (int)shape.count,
                                     like ? like->dims : shape.values);
    for (const char *const *name = (const char *[]){"mean", "scale", "seed", NULL}; *name; name++)
        if (hc_attr_find(l->attrs, *name)) kept[count++] = *hc_attr_find(l->attrs, *name);
    l->out[0] = hc_emit_op(l, "NormalNoise", (hc_attrs){count, kept}, &mould, 1);
    return HC_OK;
}

const hc_composite hc_pointwise_composites[] = {
    {{"Identity", 1, 1}, identity},
    {{"Dropout", 1, 3, 2, HC_FLOATS, "ratio:f seed:i", .shape_inputs = 2 | 4}, dropout},
    {{"CastLike", 2, 2, .attributes = "saturate:i round_mode:s"}, cast_like},
    {{"RoundToHalf", 1, 1}, round_to_half},
    {{"Clip", 1, 3, 1, HC_NUMBERS, "min:f max:f"}, clip},
    {{"Sign", 1, 1, 1, HC_NUMBERS}, sign},
    {{"Sum", 1, HC_ANY_COUNT, .variant = SUM}, chain, .widens = true},
    {{"Mean", 1, HC_ANY_COUNT, .variant = MEAN}, chain, .widens = true},
    {{"Max", 1, HC_ANY_COUNT, .variant = MAX}, chain},
    {{"Min", 1, HC_ANY_COUNT, .variant = MIN}, chain},
    {{"Gelu", 1, 1, 1, HC_FLOATS, "approximate:s"}, gelu},
    {{"GeGLU", 2, 2, 1, HC_FLOATS, "approximate:s"}, gelu, .widens = true},
    {{"Swish", 1, 1, 1, HC_FLOATS, "alpha:f"}, swish, .widens = true},
    {{"SwiGLU", 2, 2, 1, HC_FLOATS, "alpha:f"}, swish, .widens = true},
    {{"Selu", 1, 1, 1, HC_FLOATS, "alpha:f gamma:f"}, selu},
    {{"Celu", 1, 1, 1, HC_FLOATS, "alpha:f"}, celu},
    {{"Softsign", 1, 1, 1, HC_FLOATS}, softsign, .widens = true},
    {{"ThresholdedRelu", 1, 1, 1, HC_FLOATS, "alpha:f"}, thresholded_relu, .widens = true},
    {{"Shrink", 1, 1, 1, HC_FLOATS, "bias:f lambd:f"}, shrink, .widens = true},
    {{"BitShift", 2, 2, 1, HC_INTEGERS, "direction:s"}, bit_shift},
    {{"RandomNormal", 0, 0, .attributes = "dtype:i mean:f scale:f seed:f shape:I"}, random_normal},
    {{"RandomNormalLike", 1, 1, .attributes = "dtype:i mean:f scale:f seed:f"}, random_normal},
    {{0}},
};
