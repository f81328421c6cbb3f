/* Losses and their gradients. */
#include "ops/compose/loss.h"

#include <string.h>

#include "aclnn/arguments/loss.h"
#include "ops/compose/broadcast.h"

enum { BATCH, CLASS, SPATIAL };

/* ---- Losses with a term for each element. The operator computes a term, or its gradient. ---- */

static hc_value with_beta(hc_emitter *e, const hc_op *op, double beta, hc_values inputs) {
    bool has_beta = op == &hc_op_SmoothL1 || op == &hc_op_SmoothL1Gradient;
    HC_NEED(e, !(beta < 0), "beta cannot be negative");
    return hc_emit_op(e, op, has_beta ? HC_ATTRS(HC_REAL("beta", beta)) : HC_NO_ATTRS, inputs);
}

static hc_value or_one(hc_emitter *e, hc_value weight) {
    return weight ? weight : hc_emit_number(e, ACL_FLOAT, 1);
}

void hc_translate_loss(hc_emitter *e, const hc_loss_arguments *a) {
    hc_value x = hc_emit_widened(e, a->self);
    hc_value terms = a->op == &hc_op_LogitCrossEntropy
                         ? HC_OP(e, LogitCrossEntropy, x, a->target, or_one(e, a->pos_weight))
                         : with_beta(e, a->op, a->beta, HC_VALUES(x, a->target));

    if (a->weight) terms = HC_OP(e, Mul, terms, a->weight);
    hc_give(e, a->out, hc_reduce_loss(e, terms, (hc_loss_reduction)a->reduction));
}

/* The gradient of each term, in a shape that broadcasts with the operands. */
static hc_value gradient_of_terms(hc_emitter *e, hc_value gradient, hc_value self, hc_value target,
                                  int64_t reduction) {
    hc_tensor terms = *self;
    if (!HC_ATTEMPT(e, hc_broadcast_shapes(&terms, target)) ||
        !HC_ATTEMPT(e, hc_shape_check((size_t)terms.rank, terms.dims)))
        return &hc_stand_in;

    gradient = hc_emit_widened(e, gradient);
    if (reduction != HC_LOSS_MEAN) return gradient;
    return hc_emit_by(e, &hc_op_Div, gradient, (double)hc_elements(&terms));
}

void hc_translate_loss_backward(hc_emitter *e, const hc_loss_backward_arguments *a) {
    hc_value gradient = gradient_of_terms(e, a->grad_output, a->self, a->target, a->reduction);
    if (a->weight) gradient = HC_OP(e, Mul, gradient, a->weight);

    hc_values inputs = a->op == &hc_op_LogitCrossEntropyGradient
                           ? HC_VALUES(a->self, a->target, or_one(e, a->pos_weight), gradient)
                           : HC_VALUES(a->self, a->target, gradient);
    hc_give(e, a->out, with_beta(e, a->op, a->beta, inputs));
}

void hc_translate_divergence(hc_emitter *e, const hc_divergence_arguments *a) {
    const hc_op *op = a->log_target ? &hc_op_LogDivergence : &hc_op_Divergence;
    hc_value terms =
        hc_emit_op(e, op, HC_NO_ATTRS, HC_VALUES(hc_emit_widened(e, a->self), a->target));
    hc_give(e, a->out, hc_reduce_loss(e, terms, (hc_loss_reduction)a->reduction));
}

/* Sums the gradient of all the terms over the axes along which an operand was broadcast. */
static hc_value sum_for_operand(hc_emitter *e, hc_value gradient, const hc_tensor *operand) {
    hc_tensor terms = *gradient;
    if (!HC_ATTEMPT(e, hc_broadcast_shapes(&terms, operand))) return &hc_stand_in;
    return hc_sum_to_shape(e, hc_emit_expand(e, gradient, terms.rank, terms.dims), operand);
}

/* A target of 0 has no gradient. */
static hc_value divergence_by_target(hc_emitter *e, hc_value x, hc_value target, bool is_log) {
    hc_value logarithm = is_log ? target : HC_OP(e, Log, target);
    hc_value slope = hc_emit_by(e, &hc_op_Add, HC_OP(e, Sub, logarithm, x), 1);
    if (is_log) return HC_OP(e, Mul, slope, HC_OP(e, Exp, target));
    return HC_OP(e, Where, target, slope, hc_emit_number(e, slope->dtype, 0));
}

void hc_translate_divergence_backward(hc_emitter *e, const hc_divergence_backward_arguments *a) {
    hc_value gradient = gradient_of_terms(e, a->grad_output, a->self, a->target, a->reduction);
    hc_value target = hc_emit_widened(e, a->target), slope;
    if (a->by_target)
        slope = divergence_by_target(e, a->self, target, a->log_target);
    else
        slope = HC_OP(e, Neg, a->log_target ? HC_OP(e, Exp, target) : target);

    hc_value operand = a->by_target ? a->target : a->self;
    hc_give(e, a->out, sum_for_operand(e, HC_OP(e, Mul, slope, gradient), operand));
}

/* ---- Losses over classes ---- */

void hc_translate_cross_entropy(hc_emitter *e, const hc_cross_entropy_arguments *a) {
    HC_ENSURE(e, a->features->rank == 2 && hc_broadcasts_to(a->labels, a->features),
              "features must be a matrix, and labels must fit it");
    hc_value gradient;
    hc_give(e, a->loss, hc_cross_entropy(e, hc_emit_widened(e, a->features), a->labels, &gradient));
    hc_give(e, a->backprop, gradient);
}

static bool demand_labels(hc_emitter *e, hc_value x, hc_value labels, hc_value weight) {
    hc_tensor terms = hc_view_remove(x, CLASS);
    return HC_DEMAND(e, hc_same_shape(labels, &terms), "target must be %s", HC_SHAPE(&terms)) &&
           HC_DEMAND(e, !weight || (weight->rank == 1 && weight->dims[0] == x->dims[CLASS]),
                     "weight must be [%lld]", (long long)x->dims[CLASS]);
}

static hc_value gradient_of_loss(hc_emitter *e, hc_value gradient, hc_value labels, bool is_one) {
    gradient = hc_emit_widened(e, gradient);
    if (is_one) return hc_single(e, "gradOutput", gradient);
    HC_NEED(e, hc_same_shape(gradient, labels), "gradOutput must be %s", HC_SHAPE(labels));
    return gradient;
}

/* It is the backward operator if there is a gradient. A vector is a batch of one. */
void hc_translate_likelihood(hc_emitter *e, const hc_likelihood_arguments *a) {
    bool is_single = a->axes == 0 && a->self->rank == 1;
    hc_value x = is_single ? hc_emit_at_rank(e, a->self, 2) : a->self;
    hc_value labels = is_single ? hc_emit_flattened(e, a->target) : a->target;
    HC_ENSURE(e, x->rank == SPATIAL + a->axes, "self must have %d dimensions",
              SPATIAL + (int)a->axes);

    if (!demand_labels(e, x, labels, a->weight)) return;
    hc_likelihood loss = {.log_probabilities = hc_emit_widened(e, x),
                          .labels = labels,
                          .weights = hc_emit_widened(e, a->weight),
                          .reduction = (hc_loss_reduction)a->reduction,
                          .ignores_a_label = true,
                          .ignored_label = a->ignore_index};

    if (!a->grad_output) {
        hc_value total_weight;
        hc_give(e, a->out, hc_likelihood_loss(e, &loss, &total_weight));
        hc_give(e, a->total_weight_out, total_weight);
        return;
    }

    hc_value gradient =
        gradient_of_loss(e, a->grad_output, labels, loss.reduction != HC_LOSS_NONE || is_single);
    hc_value total_weight = hc_single(e, "totalWeight", a->total_weight);
    gradient = hc_likelihood_gradient(e, &loss, gradient, total_weight);
    hc_give(e, a->out, hc_emit_reshape(e, gradient, a->self->rank, a->self->dims));
}

/* It is the backward operator if there is a gradient, and self is then the log-probabilities. The
 * z-loss is reserved, so its tensors are neither read nor written. */
void hc_translate_class_entropy(hc_emitter *e, const hc_class_entropy_arguments *a) {
    static const char *const reductions[] = {"none", "mean", "sum", NULL};
    int reduction = hc_choice(e, "reduction", a->reduction, reductions);
    HC_ENSURE(e, a->self->rank == 2, "the scores must be a matrix");
    HC_ENSURE(e, a->label_smoothing >= 0 && a->label_smoothing <= 1,
              "labelSmoothing must be from 0 to 1");
    HC_ENSURE(e, a->zloss_scale == 0, "zlossScale is not supported, and must be 0");
    if (!demand_labels(e, a->self, a->target, a->weight)) return;

    hc_value x = hc_emit_widened(e, a->self), total_weight;
    hc_likelihood loss = {.log_probabilities = a->grad_output ? x : HC_OP(e, LogSoftmax, x),
                          .labels = a->target,
                          .weights = hc_emit_widened(e, a->weight),
                          .reduction = (hc_loss_reduction)reduction,
                          .smoothing = a->label_smoothing,
                          .ignores_a_label = true,
                          .ignored_label = a->ignore_index};
    hc_value value = hc_likelihood_loss(e, &loss, &total_weight);
    if (!a->grad_output) {
        hc_give(e, a->out, value);
        hc_give(e, a->log_prob_out, loss.log_probabilities);
        return;
    }

    hc_value gradient = gradient_of_loss(e, a->grad_output, a->target, reduction != HC_LOSS_NONE);
    gradient = hc_likelihood_gradient(e, &loss, gradient, total_weight);
    hc_give(e, a->out, HC_OP(e, LogSoftmaxGradient, gradient, x));
}

void hc_translate_multilabel_margin(hc_emitter *e, const hc_multilabel_margin_arguments *a) {
    hc_value x = hc_emit_at_rank(e, hc_emit_widened(e, a->self), 2), results[2];
    hc_emit_outputs(e, &hc_op_MultilabelMarginLoss, HC_NO_ATTRS,
                    HC_VALUES(x, hc_emit_at_rank(e, a->target, 2)), results, 2);
    hc_give(e, a->out, hc_reduce_loss(e, results[0], (hc_loss_reduction)a->reduction));
    hc_give_statistic(e, a->is_target, results[1]);
}

static hc_value emit_lengths(hc_emitter *e, hc_ints lengths) {
    hc_value table;
    int64_t *values;
    if (!HC_ATTEMPT(e,
                    hc_emit_table(e, ACL_INT64, HC_LIST((int64_t)lengths.count), &table, &values)))
        return &hc_stand_in;
    if (lengths.count) memcpy(values, lengths.values, lengths.count * sizeof *values);
    return table;
}

/* It is the backward operator if there is a gradient. As in PyTorch, only that heeds zeroInfinity,
 * since it must be able to tell which losses were infinite. */
void hc_translate_ctc(hc_emitter *e, const hc_ctc_arguments *a) {
    hc_value x = a->log_probs;
    if (x->rank == 2) x = hc_emit_on_axis(e, &hc_op_Unsqueeze, x, 1);
    hc_value steps = emit_lengths(e, a->input_lengths), labels = emit_lengths(e, a->target_lengths);

    if (a->grad_output) {
        hc_attrs attrs =
            HC_ATTRS(HC_INT("blank", a->blank), HC_INT("zero_infinity", a->zero_infinity));
        hc_value gradient = hc_emit_op(e, &hc_op_CtcLossGradient, attrs,
                                       HC_VALUES(x, a->targets, steps, labels, a->grad_output,
                                                 a->neg_log_likelihood, a->log_alpha));
        hc_give(e, a->out, hc_emit_reshape(e, gradient, a->log_probs->rank, a->log_probs->dims));
        return;
    }

    const hc_tensor *alpha = &a->log_alpha_out->view;
    HC_ENSURE(e, alpha->rank == 3, "logAlphaOut must have 3 dimensions");
    hc_value results[2];
    hc_attrs attrs = HC_ATTRS(HC_INT("blank", a->blank), HC_INT("states", alpha->dims[2]));
    hc_emit_outputs(e, &hc_op_CtcLoss, attrs, HC_VALUES(x, a->targets, steps, labels), results, 2);
    hc_give(e, a->neg_log_likelihood_out, results[0]);
    hc_give(e, a->log_alpha_out, results[1]);
}
