/* Activations and their gradients, where they are more than one row of the elementwise table. */
#include "aclnn/arguments/activation.h"

#include <string.h>

#include "ops/compose/arrange.h"
#include "ops/compose/pointwise.h"

/* ---- Of one element ---- */

static const hc_op *gelu_of(int64_t approximate) {
    return approximate ? &hc_op_GeluTanh : &hc_op_Gelu;
}

static bool names_tanh(hc_emitter *e, const char *approximate) {
    if (!approximate || strcmp(approximate, "none") == 0) return false;
    return HC_DEMAND(e, strcmp(approximate, "tanh") == 0, "approximate must be none or tanh");
}

void hc_translate_gelu(hc_emitter *e, const hc_gelu_arguments *a) {
    hc_give(e, a->out, hc_emit_op(e, gelu_of(a->approximate), HC_NO_ATTRS, HC_VALUES(a->self)));
}

void hc_translate_gelu_backward(hc_emitter *e, const hc_gelu_backward_arguments *a) {
    const hc_op *op = names_tanh(e, a->approximate) ? &hc_op_GeluTanhGradient : &hc_op_GeluGradient;
    hc_give(e, a->out, hc_apply_promoted(e, op, HC_VALUES(a->grad_output, a->self)));
}

void hc_translate_celu(hc_emitter *e, const hc_celu_arguments *a) {
    double alpha = hc_real_at(a->alpha, 0);
    HC_ENSURE(e, alpha != 0, "alpha cannot be 0");
    hc_give(e, a->out, hc_celu(e, a->self, alpha));
}

void hc_translate_elu_backward(hc_emitter *e, const hc_elu_backward_arguments *a) {
    HC_ENSURE(e, !a->is_result || hc_real_at(a->alpha, 0) >= 0,
              "with a negative alpha, the result does not decide the gradient");
    const hc_op *op = a->is_result ? &hc_op_EluResultGradient : &hc_op_EluGradient;
    hc_values operands =
        HC_VALUES(a->grad_output, a->self_or_result, a->alpha, a->scale, a->input_scale);
    hc_give(e, a->out, hc_apply_promoted(e, op, operands));
}

/* Unlike Clamp, it keeps integers as integers, whatever the bounds are. */
void hc_translate_hardtanh(hc_emitter *e, const hc_hardtanh_arguments *a) {
    hc_dtype dtype = hc_dtype_is_float(a->self->dtype) ? a->self->dtype : ACL_INT64;
    hc_give(e, a->out,
            hc_apply(e, &hc_op_Clip, HC_NO_ATTRS, HC_VALUES(a->self, a->min, a->max), dtype));
}

void hc_translate_softshrink(hc_emitter *e, const hc_softshrink_arguments *a) {
    HC_ENSURE(e, hc_real_at(a->lambd, 0) >= 0, "lambd cannot be negative");
    hc_give(e, a->out, hc_apply_promoted(e, &hc_op_SoftShrink, HC_VALUES(a->self, a->lambd)));
}

/* The buffer is what PyTorch's CPU keeps for the gradient, which does not need it here. */
void hc_translate_log_sigmoid(hc_emitter *e, const hc_log_sigmoid_arguments *a) {
    hc_value size = HC_OP(e, Abs, a->self);
    hc_give_statistic(e, a->buffer, HC_OP(e, Exp, HC_OP(e, Neg, size)));
    hc_give(e, a->out, HC_OP(e, LogSigmoid, a->self));
}

void hc_translate_log_sigmoid_backward(hc_emitter *e, const hc_log_sigmoid_backward_arguments *a) {
    hc_give(e, a->out,
            hc_apply_promoted(e, &hc_op_LogSigmoidGradient, HC_VALUES(a->grad_output, a->self)));
}

void hc_translate_leaky_relu_backward(hc_emitter *e, const hc_leaky_relu_backward_arguments *a) {
    HC_ENSURE(e, !a->is_result || hc_real_at(a->slope, 0) >= 0,
              "with a negative slope, the result does not decide the gradient");
    hc_values operands = HC_VALUES(a->grad_output, a->self, a->slope);
    hc_give(e, a->out, hc_apply_promoted(e, &hc_op_PReluGradient, operands));
}

/* The weight may be a vector, or have been shaped to broadcast already. */
static hc_value slopes_for(hc_emitter *e, hc_value x, hc_value weight) {
    int64_t count = hc_elements(weight);
    if (count == 1) return hc_single(e, "weight", weight);

    HC_NEED(e, x->rank >= 2 && x->dims[1] == count,
            "weight must have one element, or one for each channel");
    return hc_emit_along(e, weight, 1, x->rank);
}

void hc_translate_prelu(hc_emitter *e, const hc_prelu_arguments *a) {
    hc_give(e, a->out, HC_OP(e, PRelu, a->self, slopes_for(e, a->self, a->weight)));
}

static bool demand_gradient_of(hc_emitter *e, hc_value gradient, const hc_tensor *result) {
    return HC_DEMAND(e, hc_same_shape(gradient, result), "gradOutput is %s, and must be %s",
                     HC_SHAPE(gradient), HC_SHAPE(result));
}

void hc_translate_prelu_backward(hc_emitter *e, const hc_prelu_backward_arguments *a) {
    hc_value x = hc_emit_widened(e, a->self), slopes = slopes_for(e, x, a->weight);
    if (!demand_gradient_of(e, a->grad_output, x)) return;

    unsigned summed = hc_axes_from(0, x->rank);
    if (slopes->rank > 0) summed &= ~(1U << 1);
    hc_value terms = HC_OP(e, Mul, hc_emit_by(e, &hc_op_Min, x, 0), a->grad_output);
    hc_value sums = hc_emit_reduced(e, &hc_op_ReduceSum, terms, summed, false);

    hc_give(e, a->grad_weight, hc_emit_reshape(e, sums, a->weight->rank, a->weight->dims));
    hc_give(e, a->grad_input, HC_OP(e, PReluGradient, a->grad_output, x, slopes));
}

/* ---- Gated: one half of a tensor, activated, times the other half ---- */

typedef enum side { LEFT, RIGHT } side;

typedef struct halves {
    const hc_op *activation;
    side activated_side;
    int axis;
    hc_value argument, gate;
} halves;

static halves halves_of(hc_emitter *e, hc_value self, int64_t dim, const hc_op *activation,
                        side activated_side) {
    hc_value x = hc_emit_widened(e, self);
    int axis = hc_axis(e, "dim", dim, x->rank);
    bool is_even = x->rank > 0 && x->dims[axis] % 2 == 0;
    int64_t half =
        HC_DEMAND(e, is_even, "axis %d of self cannot be halved", axis) ? x->dims[axis] / 2 : 0;

    hc_value left = hc_emit_slice(e, x, axis, 0, half);
    hc_value right = hc_emit_slice(e, x, axis, half, 2 * half);
    return (halves){.activation = activation,
                    .activated_side = activated_side,
                    .axis = axis,
                    .argument = activated_side == LEFT ? left : right,
                    .gate = activated_side == LEFT ? right : left};
}

static hc_value gated(hc_emitter *e, halves h, hc_value *activated) {
    return hc_gated(e, h.activation, h.argument, h.gate, activated);
}

static hc_value gated_backward(hc_emitter *e, halves h, hc_value gradient, hc_value activated) {
    if (!demand_gradient_of(e, gradient, h.gate)) return &hc_stand_in;
    hc_gated_gradients of = hc_gated_backward(e, h.activation, hc_emit_widened(e, gradient),
                                              h.argument, h.gate, activated);

    hc_value left = h.activated_side == LEFT ? of.x : of.gate;
    hc_value right = h.activated_side == LEFT ? of.gate : of.x;
    return HC_OP_WITH(e, Concat, HC_INT("axis", h.axis), left, right);
}

void hc_translate_glu(hc_emitter *e, const hc_glu_arguments *a) {
    hc_give(e, a->out, gated(e, halves_of(e, a->self, a->dim, &hc_op_Sigmoid, RIGHT), NULL));
}

void hc_translate_glu_backward(hc_emitter *e, const hc_glu_backward_arguments *a) {
    halves h = halves_of(e, a->self, a->dim, &hc_op_Sigmoid, RIGHT);
    hc_give(e, a->out, gated_backward(e, h, a->grad_output, NULL));
}

void hc_translate_swiglu(hc_emitter *e, const hc_swiglu_arguments *a) {
    hc_give(e, a->out, gated(e, halves_of(e, a->self, a->dim, &hc_op_Silu, LEFT), NULL));
}

void hc_translate_swiglu_backward(hc_emitter *e, const hc_swiglu_backward_arguments *a) {
    halves h = halves_of(e, a->self, a->dim, &hc_op_Silu, LEFT);
    hc_give(e, a->out, gated_backward(e, h, a->grad_output, NULL));
}

void hc_translate_gelu_mul(hc_emitter *e, const hc_gelu_mul_arguments *a) {
    const hc_op *gelu = gelu_of(names_tanh(e, a->approximate));
    hc_give(e, a->out, gated(e, halves_of(e, a->self, -1, gelu, LEFT), NULL));
}

void hc_translate_geglu(hc_emitter *e, const hc_geglu_arguments *a) {
    halves h =
        halves_of(e, a->self, a->dim, gelu_of(a->approximate), a->activate_left ? LEFT : RIGHT);
    hc_value activated;
    hc_give(e, a->out, gated(e, h, &activated));
    hc_give(e, a->out_gelu, activated);
}

void hc_translate_geglu_backward(hc_emitter *e, const hc_geglu_backward_arguments *a) {
    halves h =
        halves_of(e, a->self, a->dim, gelu_of(a->approximate), a->activate_left ? LEFT : RIGHT);
    HC_ENSURE(e, hc_same_shape(a->gelu, h.gate), "gelu must have the shape of half of self");
    hc_give(e, a->out, gated_backward(e, h, a->grad_output, a->gelu));
}

void hc_translate_clipped_swiglu(hc_emitter *e, const hc_clipped_swiglu_arguments *a) {
    hc_value x = hc_emit_widened(e, a->self);
    int axis = hc_axis(e, "dim", a->dim, x->rank);
    HC_ENSURE(e, !a->interleaved || hc_extent(x, axis + 1, x->rank) == 1,
              "only the last axis can be interleaved");
    hc_value argument = hc_half_of(e, x, axis, 0, a->interleaved);
    hc_value gate = hc_half_of(e, x, axis, 1, a->interleaved);
    hc_give(e, a->out, hc_clipped_swiglu(e, argument, gate, a->alpha, a->limit, a->bias));
}
