/* Types that work element by element. */
#include <math.h>

#include "aclop/type.h"
#include "ops/compose/random.h"

static void cast(hc_emitter *e, hc_aclop_operation *c) {
    hc_dtype described = c->call->outputs[0].view.dtype;
    int64_t asked = hc_attr_int(c->attrs, "dst_type", described);
    HC_ENSURE(e, asked == described, "dst_type is %lld, and the output's type is %d",
              (long long)asked, described);
    c->out[0] = hc_emit_cast(e, c->in[0], described);
}

/* Exp and Log take scale * x + shift, and a base, for which -1 means e. */
static void in_base(hc_emitter *e, hc_aclop_operation *c) {
    double base = hc_attr_real(c->attrs, "base", -1);
    double scale = hc_attr_real(c->attrs, "scale", 1), shift = hc_attr_real(c->attrs, "shift", 0);
    HC_ENSURE(e, base == -1 || base > 0, "base is %g, and must be positive or -1", base);

    hc_value x = hc_emit_widened(e, c->in[0]);
    if (!hc_dtype_is_float(x->dtype)) x = hc_emit_cast(e, x, ACL_FLOAT);
    if (scale != 1) x = hc_emit_by(e, &hc_op_Mul, x, scale);
    if (shift != 0) x = hc_emit_by(e, &hc_op_Add, x, shift);

    if (base == -1)
        c->out[0] = hc_emit_op(e, c->type->op, HC_NO_ATTRS, HC_VALUES(x));
    else if (c->type->op == &hc_op_Exp)
        c->out[0] = HC_OP(e, Pow, hc_emit_number(e, x->dtype, base), x);
    else
        c->out[0] = hc_emit_by(e, &hc_op_Div, HC_OP(e, Log, x), log(base));
}

static void round_half_to_even(hc_emitter *e, hc_aclop_operation *c) {
    HC_ENSURE(e, hc_attr_int(c->attrs, "decimals", 0) == 0, "only 0 decimals are supported");
    c->out[0] = HC_OP(e, Round, c->in[0]);
}

static void square(hc_emitter *e, hc_aclop_operation *c) {
    c->out[0] = HC_OP(e, Mul, c->in[0], c->in[0]);
}

static void with_value(hc_emitter *e, hc_aclop_operation *c) {
    HC_ENSURE(e, hc_attr_find(c->attrs, "value"), "the attribute \"value\" is missing");
    hc_value x = hc_emit_widened(e, c->in[0]);
    c->out[0] = hc_emit_by(e, c->type->op, x, hc_attr_real(c->attrs, "value", 0));
}

static void truncated_remainder(hc_emitter *e, hc_aclop_operation *c) {
    c->out[0] = HC_OP_WITH(e, Mod, HC_INT("fmod", 1), c->in[0], c->in[1]);
}

/* The last input scales the product or quotient of the two before it. */
static void add_scaled(hc_emitter *e, hc_aclop_operation *c) {
    hc_value term =
        hc_emit_op(e, c->type->op, HC_NO_ATTRS, HC_VALUES(hc_emit_widened(e, c->in[1]), c->in[2]));
    c->out[0] = HC_OP(e, AddProduct, c->in[0], term, c->in[3]);
}

static void masked_fill(hc_emitter *e, hc_aclop_operation *c) {
    c->out[0] = HC_OP(e, Where, c->in[1], c->in[2], c->in[0]);
}

static void leaky_relu(hc_emitter *e, hc_aclop_operation *c) {
    hc_attr slope = HC_REAL("alpha", hc_attr_real(c->attrs, "negative_slope", 0));
    c->out[0] = HC_OP_WITH(e, LeakyRelu, slope, c->in[0]);
}

static void swish(hc_emitter *e, hc_aclop_operation *c) {
    hc_attrs scale = HC_ATTRS(HC_REAL("alpha", hc_attr_real(c->attrs, "scale", 1)));
    c->out[0] = hc_emit_op(e, &hc_composite_Swish, scale, HC_VALUES(c->in[0]));
}

static void gradient_from_result(hc_emitter *e, hc_aclop_operation *c) {
    hc_value result = c->in[0], gradient = c->in[1];
    c->out[0] = hc_emit_op(e, c->type->op, HC_NO_ATTRS, HC_VALUES(gradient, result));
}

/* The last input is the result, which the gradient does without. */
static void swish_gradient(hc_emitter *e, hc_aclop_operation *c) {
    c->out[0] = HC_OP(e, SiluGradient, c->in[0], c->in[1]);
}

/* From a seed, which is one float. It gives the result, what was kept, and the next seed. */
static void dropout(hc_emitter *e, hc_aclop_operation *c) {
    enum { MASK_BLOCK = 16 };
    hc_value x = c->in[0], seed = hc_emit_reshape(e, c->in[1], 0, NULL);
    double ratio = hc_attr_real(c->attrs, "p", 0);
    hc_key key = {.seed = hc_emit_cast(e, seed, ACL_INT64), .offset = hc_emit_integer(e, 0)};
    int64_t bytes = hc_divide_up(hc_elements(x), 8 * MASK_BLOCK) * MASK_BLOCK;
    hc_value bits = hc_dropout_mask(e, bytes, ratio, key);

    c->out[0] = hc_dropout(e, x, bits, ratio);
    c->out[1] = HC_OP_WITH(e, UnpackBits, HC_INT("count", hc_elements(x)), bits);
    c->out[2] = hc_emit_by(e, &hc_op_Add, seed, 1);
}

#define MAP(type, operator, inputs)                                                                \
    HC_ACLOP(type, inputs, inputs, hc_aclop_apply, .op = &hc_op_##operator)
#define SAME(type, inputs) MAP(type, type, inputs)
#define BASE "base:f scale:f shift:f"

// clang-format off
const hc_aclop_type hc_aclop_elementwise_types[] = {
    HC_ACLOP(Cast, 1, 1, cast, .attributes = "dst_type:i truncate:i"),

    SAME(Abs, 1), SAME(Neg, 1), SAME(Sign, 1), SAME(Ceil, 1), SAME(Floor, 1), SAME(Trunc, 1),
    SAME(Reciprocal, 1), SAME(Sqrt, 1), SAME(Rsqrt, 1), SAME(Expm1, 1), SAME(Log1p, 1),
    SAME(Sin, 1), SAME(Cos, 1), SAME(Tan, 1), SAME(Asin, 1), SAME(Acos, 1), SAME(Atan, 1),
    SAME(Sinh, 1), SAME(Cosh, 1), SAME(Tanh, 1), SAME(Asinh, 1), SAME(Acosh, 1), SAME(Atanh, 1),
    SAME(Erf, 1), SAME(Erfc, 1), SAME(IsFinite, 1), MAP(IsNan, IsNaN, 1), MAP(LogicalNot, Not, 1),
    HC_ACLOP(Exp, 1, 1, in_base, .attributes = BASE, .op = &hc_op_Exp),
    HC_ACLOP(Log, 1, 1, in_base, .attributes = BASE, .op = &hc_op_Log),
    HC_ACLOP(Round, 1, 1, round_half_to_even, .attributes = "decimals:i"),
    HC_ACLOP(Square, 1, 1, square),

    SAME(Relu, 1), SAME(Sigmoid, 1), SAME(Gelu, 1), SAME(Mish, 1), SAME(HardSwish, 1),
    HC_ACLOP(LeakyRelu, 1, 1, leaky_relu, .attributes = "negative_slope:f"),
    HC_ACLOP(Swish, 1, 1, swish, .attributes = "scale:f"),

    MAP(ReluGrad, ThresholdGradient, 2), MAP(MishGrad, MishGradient, 2),
    HC_ACLOP(SwishGrad, 3, 3, swish_gradient),
    HC_ACLOP(SigmoidGrad, 2, 2, gradient_from_result, .op = &hc_op_SigmoidGradient),
    HC_ACLOP(TanhGrad, 2, 2, gradient_from_result, .op = &hc_op_TanhGradient),
    HC_ACLOP(ThresholdGradV2D, 2, 2, hc_aclop_apply, .attributes = "threshold:f",
             .op = &hc_op_ThresholdGradient),
    HC_ACLOP(DropoutV2, 2, 2, dropout, .max_outputs = 3, .attributes = "p:f"),

    SAME(Add, 2), MAP(AddV2, Add, 2), SAME(Sub, 2), SAME(Mul, 2), SAME(Div, 2),
    MAP(RealDiv, Div, 2), SAME(FloorDiv, 2), MAP(FloorMod, Mod, 2), SAME(Pow, 2), SAME(Atan2, 2),
    MAP(Maximum, Max, 2), MAP(Minimum, Min, 2),
    HC_ACLOP(Mod, 2, 2, truncated_remainder),
    HC_ACLOP(Adds, 1, 1, with_value, .attributes = "value:f", .op = &hc_op_Add),
    HC_ACLOP(Muls, 1, 1, with_value, .attributes = "value:f", .op = &hc_op_Mul),
    HC_ACLOP(Axpy, 2, 2, hc_aclop_apply, .attributes = "alpha:f", .op = &hc_op_Add),
    MAP(AxpyV2, AddProduct, 3),
    HC_ACLOP(Addcmul, 4, 4, add_scaled, .op = &hc_op_Mul),
    HC_ACLOP(Addcdiv, 4, 4, add_scaled, .op = &hc_op_Div),

    SAME(Equal, 2), SAME(NotEqual, 2), SAME(Less, 2), MAP(LessEqual, LessOrEqual, 2),
    SAME(Greater, 2), MAP(GreaterEqual, GreaterOrEqual, 2),
    MAP(LogicalAnd, And, 2), MAP(LogicalOr, Or, 2),
    SAME(BitwiseAnd, 2), SAME(BitwiseOr, 2), SAME(BitwiseXor, 2),

    MAP(SelectV2, Where, 3), MAP(ClipByValue, Clip, 3), MAP(ClipByValueV2, Clip, 3),
    HC_ACLOP(MaskedFill, 3, 3, masked_fill),
    {0},
};
// clang-format on
