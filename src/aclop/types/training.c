/* Optimisers and losses that torch_npu has no aclnn form of on the 910 chips. */
#include "aclop/type.h"
#include "ops/compose/loss.h"

/* ---- Adam. Its factors are inputs, and the caller keeps the powers of the betas. ---- */

enum { WEIGHT, MOMENTUM, VARIANCE, BETA1_POWER, BETA2_POWER, RATE };

static hc_value complement(hc_emitter *e, hc_value x) {
    x = hc_emit_widened(e, x);
    return HC_OP(e, Sub, hc_emit_number(e, x->dtype, 1), x);
}

static hc_value blend(hc_emitter *e, hc_value old, hc_value beta, hc_value latest) {
    return HC_OP(e, TwoProducts, hc_emit_widened(e, old), beta, latest, complement(e, beta));
}

static void update_moments(hc_emitter *e, hc_aclop_operation *c, const hc_value *betas,
                           hc_value gradient) {
    gradient = hc_emit_widened(e, gradient);
    c->out[MOMENTUM] = blend(e, c->in[MOMENTUM], betas[0], gradient);
    c->out[VARIANCE] = blend(e, c->in[VARIANCE], betas[1], HC_OP(e, Mul, gradient, gradient));
}

/* As in TensorFlow, the corrections for bias go into the rate, and so leave epsilon alone. */
static void adam(hc_emitter *e, hc_aclop_operation *c) {
    enum { BETAS = RATE + 1, EPSILON = BETAS + 2, GRADIENT };
    update_moments(e, c, &c->in[BETAS], c->in[GRADIENT]);
    hc_value direction = c->out[MOMENTUM];
    if (hc_attr_int(c->attrs, "use_nesterov", 0))
        direction = blend(e, direction, c->in[BETAS], c->in[GRADIENT]);

    hc_value correction = HC_OP(e, Div, HC_OP(e, Sqrt, complement(e, c->in[BETA2_POWER])),
                                complement(e, c->in[BETA1_POWER]));
    hc_value deviation = HC_OP(e, Add, HC_OP(e, Sqrt, c->out[VARIANCE]), c->in[EPSILON]);
    c->out[WEIGHT] =
        HC_OP_WITH(e, AddProduct, HC_REAL("alpha", -1), c->in[WEIGHT],
                   HC_OP(e, Mul, correction, c->in[RATE]), HC_OP(e, Div, direction, deviation));
}

/* The power is that of the step before. */
static hc_value unbiased(hc_emitter *e, hc_value moment, hc_value power, hc_value beta) {
    return HC_OP(e, Div, moment, complement(e, HC_OP(e, Mul, hc_emit_widened(e, power), beta)));
}

static void adamw(hc_emitter *e, hc_aclop_operation *c) {
    enum { DECAY = RATE + 1, BETAS, EPSILON = BETAS + 2, GRADIENT, PEAK_VARIANCE };
    hc_value gradient = c->in[GRADIENT], rate = hc_emit_widened(e, c->in[RATE]);
    if (hc_attr_int(c->attrs, "maximize", 0)) gradient = HC_OP(e, Neg, gradient);
    update_moments(e, c, &c->in[BETAS], gradient);

    hc_value variance = c->out[VARIANCE];
    if (hc_attr_int(c->attrs, "amsgrad", 0)) {
        HC_ENSURE(e, c->in[PEAK_VARIANCE], "amsgrad needs input %d", PEAK_VARIANCE);
        variance = HC_OP(e, Max, variance, c->in[PEAK_VARIANCE]);
    }
    variance = unbiased(e, variance, c->in[BETA2_POWER], c->in[BETAS + 1]);
    hc_value momentum = unbiased(e, c->out[MOMENTUM], c->in[BETA1_POWER], c->in[BETAS]);
    hc_value step =
        HC_OP(e, Div, momentum, HC_OP(e, Add, HC_OP(e, Sqrt, variance), c->in[EPSILON]));

    hc_value kept = complement(e, HC_OP(e, Mul, rate, c->in[DECAY]));
    c->out[WEIGHT] =
        HC_OP_WITH(e, TwoProducts, HC_REAL("alpha", -1), c->in[WEIGHT], kept, step, rate);
}

/* ---- Losses ---- */

static void cross_entropy(hc_emitter *e, hc_aclop_operation *c) {
    HC_ENSURE(e, c->in[0]->rank == 2 && hc_broadcasts_to(c->in[1], c->in[0]),
              "the scores must be a matrix, and the labels must fit it");
    c->out[0] = hc_cross_entropy(e, hc_emit_widened(e, c->in[0]), c->in[1], &c->out[1]);
}

static hc_value as_batch(hc_emitter *e, hc_value log_probabilities) {
    if (log_probabilities->rank != 2) return log_probabilities;
    return hc_emit_on_axis(e, &hc_op_Unsqueeze, log_probabilities, 1);
}

/* torch_npu adds the length of the longest target to the blank, as a multiple of the classes. */
static int64_t blank_of(const hc_aclop_operation *c) {
    int64_t classes = c->in[0]->rank > 0 ? c->in[0]->dims[c->in[0]->rank - 1] : 1;
    return hc_attr_int(c->attrs, "blank", 0) % HC_MAX(classes, 1);
}

/* As in PyTorch, only the gradient heeds zero_infinity. */
static void ctc(hc_emitter *e, hc_aclop_operation *c) {
    const hc_tensor *alpha = &c->call->outputs[c->call->output_count - 1].view;
    HC_ENSURE(e, alpha->rank == 3, "output 1 must have 3 dimensions");
    hc_attrs attrs = HC_ATTRS(HC_INT("blank", blank_of(c)), HC_INT("states", alpha->dims[2]));
    hc_emit_outputs(e, &hc_op_CtcLoss, attrs,
                    HC_VALUES(as_batch(e, c->in[0]), c->in[1], c->in[2], c->in[3]), c->out, 2);
}

static void ctc_gradient(hc_emitter *e, hc_aclop_operation *c) {
    const hc_value *in = c->in;
    c->out[0] = hc_emit_op(e, &hc_op_CtcLossGradient, c->attrs,
                           HC_VALUES(as_batch(e, in[1]), in[2], in[3], in[4], in[0], in[5], in[6]));
}

#define CTC "blank:i zero_infinity:i"

const hc_aclop_type hc_aclop_training_types[] = {
    HC_ACLOP(ApplyAdamD, 10, 10, adam, .max_outputs = 3,
             .attributes = "use_locking:i use_nesterov:i"),
    HC_ACLOP(ApplyAdamW, 11, 12, adamw, .max_outputs = 3, .attributes = "amsgrad:i maximize:i"),
    HC_ACLOP(SoftmaxCrossEntropyWithLogits, 2, 2, cross_entropy, .max_outputs = 2),
    HC_ACLOP(CTCLossV2, 4, 4, ctc, .max_outputs = 2, .attributes = CTC),
    HC_ACLOP(CTCLossV2Grad, 7, 7, ctc_gradient, .attributes = CTC),
    {0},
};
