#include "ops/compose/loss.h"

#include "ops/compose/composite.h"

enum { CLASS = 1 };

hc_value hc_reduce_loss(hc_emitter *e, hc_value terms, hc_loss_reduction reduction) {
    if (reduction == HC_LOSS_NONE) return terms;
    const hc_op *op = reduction == HC_LOSS_MEAN ? &hc_op_ReduceMean : &hc_op_ReduceSum;
    return hc_emit_reduced(e, op, terms, hc_axes_from(0, terms->rank), false);
}

hc_value hc_cross_entropy(hc_emitter *e, hc_value scores, hc_value targets, hc_value *gradient) {
    hc_value logarithms = HC_OP(e, LogSoftmax, scores);
    hc_value terms = HC_OP(e, Mul, logarithms, targets);
    hc_value sums = hc_emit_reduced(e, &hc_op_ReduceSum, terms, 1U << (terms->rank - 1), false);

    *gradient = HC_OP(e, Sub, HC_OP(e, Exp, logarithms), targets);
    return HC_OP(e, Neg, sums);
}

/* ---- The negative log-likelihood ---- */

/* Each has the labels' shape. An ignored label has become class 0, with weight 0. */
typedef struct weighted_labels {
    hc_value counts, classes, weights;
} weighted_labels;

static hc_value zero_unless(hc_emitter *e, hc_value condition, hc_value x) {
    return HC_OP(e, Where, condition, x, hc_emit_number(e, x->dtype, 0));
}

static weighted_labels weigh_labels(hc_emitter *e, const hc_likelihood *loss) {
    hc_value x = loss->log_probabilities, labels = loss->labels;
    weighted_labels w;
    w.counts = loss->ignores_a_label
                   ? HC_OP(e, NotEqual, labels, hc_emit_integer(e, loss->ignored_label))
                   : HC_OP(e, Equal, labels, labels);

    w.classes = HC_OP(e, Mul, labels, w.counts);
    if (!loss->wraps)
        w.classes = HC_OP_WITH(e, CheckedLabels, HC_INT("classes", x->dims[CLASS]), w.classes);

    hc_value weights =
        loss->weights ? HC_OP(e, Gather, loss->weights, w.classes) : hc_emit_number(e, x->dtype, 1);
    w.weights = zero_unless(e, w.counts, weights);
    return w;
}

static hc_value with_class_axis(hc_emitter *e, hc_value x) {
    return hc_emit_on_axis(e, &hc_op_Unsqueeze, x, CLASS);
}

/* What smoothing makes each class's log-probability count for, negated. */
static hc_value spread_weights(hc_emitter *e, const hc_likelihood *loss) {
    hc_value x = loss->log_probabilities;
    hc_value share = hc_emit_number(e, x->dtype, -loss->smoothing / (double)x->dims[CLASS]);
    if (!loss->weights) return share;
    return HC_OP(e, Mul, hc_emit_along(e, loss->weights, CLASS, x->rank), share);
}

static hc_value smooth_terms(hc_emitter *e, const hc_likelihood *loss, hc_value counts,
                             hc_value terms) {
    hc_value spread = HC_OP(e, Mul, loss->log_probabilities, spread_weights(e, loss));
    spread = hc_emit_reduced(e, &hc_op_ReduceSum, spread, 1U << CLASS, false);
    return HC_OP_WITH(e, Add, HC_REAL("alpha", 1 - loss->smoothing), zero_unless(e, counts, spread),
                      terms);
}

hc_value hc_likelihood_loss(hc_emitter *e, const hc_likelihood *loss, hc_value *total_weight) {
    weighted_labels w = weigh_labels(e, loss);
    hc_value chosen = HC_OP_WITH(e, GatherElements, HC_INT("axis", CLASS), loss->log_probabilities,
                                 with_class_axis(e, w.classes));
    chosen = hc_emit_on_axis(e, &hc_op_Squeeze, chosen, CLASS);
    hc_value terms = HC_OP(e, Mul, zero_unless(e, w.counts, HC_OP(e, Neg, chosen)), w.weights);
    if (loss->smoothing != 0) terms = smooth_terms(e, loss, w.counts, terms);

    *total_weight = hc_reduce_loss(e, w.weights, HC_LOSS_SUM);
    if (loss->reduction == HC_LOSS_NONE) return terms;
    hc_value sum = hc_reduce_loss(e, terms, HC_LOSS_SUM);
    return loss->reduction == HC_LOSS_MEAN ? HC_OP(e, Div, sum, *total_weight) : sum;
}

hc_value hc_likelihood_gradient(hc_emitter *e, const hc_likelihood *loss, hc_value gradient,
                                hc_value total_weight) {
    hc_value x = loss->log_probabilities;
    weighted_labels w = weigh_labels(e, loss);
    if (loss->reduction == HC_LOSS_MEAN) gradient = HC_OP(e, Div, gradient, total_weight);
    hc_value chosen = zero_unless(e, w.counts, HC_OP(e, Neg, HC_OP(e, Mul, w.weights, gradient)));

    hc_value zeros = hc_emit_filled(e, x->dtype, x->rank, x->dims, 0);
    hc_value of_labels = HC_OP_WITH(e, ScatterElements, HC_INT("axis", CLASS), zeros,
                                    with_class_axis(e, w.classes), with_class_axis(e, chosen));
    if (loss->smoothing == 0) return of_labels;

    hc_value counted = with_class_axis(e, zero_unless(e, w.counts, gradient));
    return HC_OP(e, TwoProducts, of_labels, hc_emit_number(e, x->dtype, 1 - loss->smoothing),
                 counted, spread_weights(e, loss));
}

/* ---- By name ---- */

enum { FROM_LOG_PROBABILITIES, FROM_SCORES };

/* From scores, their log-probabilities are a second output. */
static hc_status likelihood_loss(hc_emitter *e, hc_operation *c) {
    static const char *const names[] = {"mean", "sum", "none", NULL};
    static const hc_loss_reduction reductions[] = {HC_LOSS_MEAN, HC_LOSS_SUM, HC_LOSS_NONE};
    int choice;
    HC_TRY(hc_attr_choice(c->attrs, "reduction", names, &choice));

    hc_likelihood loss = {.log_probabilities = c->in[0],
                          .labels = c->in[1],
                          .weights = c->in[2],
                          .reduction = reductions[choice],
                          .ignores_a_label = hc_attr_find(c->attrs, "ignore_index"),
                          .ignored_label = hc_attr_int(c->attrs, "ignore_index", 0),
                          .wraps = true};
    if (c->op->variant == FROM_SCORES) {
        loss.log_probabilities = HC_OP_WITH(e, LogSoftmax, HC_INT("axis", CLASS), c->in[0]);
        c->out[1] = loss.log_probabilities;
    }

    hc_value total_weight;
    c->out[0] = hc_likelihood_loss(e, &loss, &total_weight);
    return HC_OK;
}

#define LOSS_ATTRIBUTES "ignore_index:i reduction:s"

const hc_op hc_composite_NegativeLogLikelihoodLoss = {
    .name = "NegativeLogLikelihoodLoss",
    .min_inputs = 2,
    .max_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = LOSS_ATTRIBUTES,
    .variant = FROM_LOG_PROBABILITIES,
    .widens = true,
    .compose = likelihood_loss,
};

const hc_op hc_composite_SoftmaxCrossEntropyLoss = {
    .name = "SoftmaxCrossEntropyLoss",
    .min_inputs = 2,
    .max_inputs = 3,
    .max_outputs = 2,
    .dtypes = HC_FLOATS,
    .attributes = LOSS_ATTRIBUTES,
    .variant = FROM_SCORES,
    .widens = true,
    .compose = likelihood_loss,
};
