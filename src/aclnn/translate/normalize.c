/* Softmax, and normalisation of rows. */
#include "aclnn/arguments/normalize.h"

/* ---- Softmax ---- */

void hc_translate_softmax(hc_emitter *e, const hc_softmax_arguments *a) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", hc_axis(e, "dim", a->dim, a->self->rank)));
    hc_values inputs = a->grad_output ? HC_VALUES(a->grad_output, a->self) : HC_VALUES(a->self);
    hc_give(e, a->out, hc_emit_op(e, a->op, attrs, inputs));
}

/* It is the backward operator if there is a gradient, and self is then the result. */
void hc_translate_masked_softmax(hc_emitter *e, const hc_masked_softmax_arguments *a) {
    const double hidden_score = -10000;
    hc_value x = hc_emit_widened(e, a->self), mask = a->mask;
    int last = x->rank - 1;
    HC_ENSURE(e, x->rank >= 2 && (a->fixed_triu_mask || hc_broadcasts_to(mask, x)),
              "the scores must have at least 2 dimensions, and the mask must broadcast to them");
    if (a->fixed_triu_mask)
        mask = HC_OP(e, Greater, hc_emit_positions(e, x->dims[last], 1, 2),
                     hc_emit_positions(e, x->dims[last - 1], 0, 2));

    if (a->grad_output) x = HC_OP(e, SoftmaxGradient, hc_emit_widened(e, a->grad_output), x);
    hc_value hidden = hc_emit_number(e, x->dtype, a->grad_output ? 0 : hidden_score);
    x = HC_OP(e, Where, mask, hidden, hc_emit_by(e, &hc_op_Mul, x, a->scale));
    hc_give(e, a->out, a->grad_output ? x : HC_OP(e, Softmax, x));
}

/* ---- Layer and RMS normalisation ---- */

static void normalize_rows(hc_emitter *e, const hc_op *op, hc_values inputs, int axis,
                           double epsilon, hc_value *results) {
    hc_value x = inputs.items[0];
    (void)HC_DEMAND(e, hc_extent(x, axis, x->rank) > 0, "the rows to normalise are empty");
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis), HC_REAL("epsilon", epsilon));
    hc_emit_outputs(e, op, attrs, inputs, results, op->max_outputs);
}

/* The first axis of a row. */
static int axis_of_shape(hc_emitter *e, hc_value x, hc_ints shape) {
    bool fits = shape.count >= 1 && shape.count <= (size_t)x->rank;
    int axis = fits ? x->rank - (int)shape.count : 0;
    for (size_t i = 0; fits && i < shape.count; i++)
        fits = shape.values[i] == x->dims[(size_t)axis + i];
    return HC_DEMAND(e, fits, "normalizedShape must be the last axes of self") ? axis : 0;
}

/* The same for rows like gamma, whose leading 1s do not count. */
static int axis_of_gamma(hc_emitter *e, hc_value x, hc_value gamma) {
    int row_rank = gamma->rank;
    for (int d = 0; row_rank > 1 && gamma->dims[d] == 1; d++) row_rank--;
    bool fits = row_rank >= 1 && row_rank <= x->rank;
    return HC_DEMAND(e, fits, "gamma must be the last axes of self") ? x->rank - row_rank : 0;
}

void hc_translate_layer_norm(hc_emitter *e, const hc_layer_norm_arguments *a) {
    int axis = axis_of_shape(e, a->self, a->normalized_shape);
    if (hc_emitting(e) && hc_extent(a->self, axis, a->self->rank) == 0) {
        /* These are PyTorch's statistics for a row with nothing in it. */
        hc_value rows =
            hc_emit_reduced(e, &hc_op_ReduceSum, a->self, hc_axes_from(axis, a->self->rank), true);
        hc_give(e, a->out, a->self);
        hc_give_statistic(e, a->mean_out, rows);
        hc_give_statistic(e, a->rstd_out, HC_OP(e, Div, rows, rows));
        return;
    }

    hc_value results[3];
    normalize_rows(e, &hc_op_LayerNormalization, HC_VALUES(a->self, a->weight, a->bias), axis,
                   a->eps, results);
    hc_give(e, a->out, results[0]);
    hc_give_statistic(e, a->mean_out, results[1]);
    hc_give_statistic(e, a->rstd_out, results[2]);
}

/* The bias has no part in any gradient. */
void hc_translate_layer_norm_backward(hc_emitter *e, const hc_layer_norm_backward_arguments *a) {
    hc_value x = a->input, weight = a->weight, gradients[3];
    int axis = axis_of_shape(e, x, a->normalized_shape);
    HC_ENSURE(e, a->output_mask.count == 3, "outputMask must have 3 values");
    if (!weight) weight = hc_emit_filled(e, x->dtype, x->rank - axis, x->dims + axis, 1);

    hc_emit_outputs(e, &hc_op_LayerNormalizationGradient, HC_ATTRS(HC_INT("axis", axis)),
                    HC_VALUES(x, a->grad_output, weight, a->rstd, a->mean), gradients, 3);
    hc_give_wanted(e, a->output_mask.values[0], "gradInput", a->grad_input, gradients[0]);
    hc_give_wanted(e, a->output_mask.values[1], "gradWeight", a->grad_weight, gradients[1]);
    hc_give_wanted(e, a->output_mask.values[2], "gradBias", a->grad_bias, gradients[2]);
}

void hc_translate_rms_norm(hc_emitter *e, const hc_rms_norm_arguments *a) {
    hc_value x = a->other ? HC_OP(e, Add, hc_emit_widened(e, a->self), a->other) : a->self;
    hc_value gamma = a->gamma, results[2];
    if (a->adds_one) gamma = hc_emit_by(e, &hc_op_Add, hc_emit_widened(e, gamma), 1);

    normalize_rows(e, &hc_op_RMSNormalization, HC_VALUES(x, gamma), axis_of_gamma(e, x, gamma),
                   a->eps, results);
    hc_give(e, a->float_out, results[0]);
    hc_give(e, a->out, results[0]);
    hc_give_statistic(e, a->rstd_out, results[1]);
    hc_give(e, a->other_out, x);
}

void hc_translate_rms_norm_backward(hc_emitter *e, const hc_rms_norm_backward_arguments *a) {
    hc_value gradients[2];
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis_of_gamma(e, a->self, a->gamma)));
    hc_emit_outputs(e, &hc_op_LayerNormalizationGradient, attrs,
                    HC_VALUES(a->self, a->grad_output, a->gamma, a->rstd), gradients, 2);
    hc_give(e, a->grad_input, gradients[0]);
    hc_give_statistic(e, a->grad_gamma, gradients[1]);
}

/* ---- Layer normalisation of alpha * self + other ---- */

static hc_value residual_sum(hc_emitter *e, hc_value self, double alpha, hc_value other) {
    HC_NEED(e, hc_same_shape(self, other), "self and other differ in shape");
    return HC_OP_WITH(e, Add, HC_REAL("alpha", alpha), hc_emit_widened(e, other), self);
}

void hc_translate_add_layer_norm(hc_emitter *e, const hc_add_layer_norm_arguments *a) {
    hc_value x = residual_sum(e, a->self, a->alpha, a->other), results[3];
    if (a->bias) x = HC_OP(e, Add, x, a->bias);

    normalize_rows(e, &hc_op_LayerNormalization, HC_VALUES(x, a->gamma, a->beta),
                   axis_of_gamma(e, x, a->gamma), a->eps, results);
    hc_give(e, a->out, results[0]);
    hc_give_statistic(e, a->mean_out, results[1]);
    hc_give_statistic(e, a->rstd_out, results[2]);
    hc_give_wanted(e, a->additional_output, "sumOut", a->sum_out, x);
}

void hc_translate_add_layer_norm_backward(hc_emitter *e,
                                          const hc_add_layer_norm_backward_arguments *a) {
    hc_value x = residual_sum(e, a->self, a->alpha, a->other), gradients[3];
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis_of_gamma(e, x, a->gamma)));
    hc_emit_outputs(e, &hc_op_LayerNormalizationGradient, attrs,
                    HC_VALUES(x, a->grad_output, a->gamma, a->rstd, a->mean), gradients, 3);

    hc_value of_sum = a->grad_sum ? HC_OP(e, Add, gradients[0], a->grad_sum) : gradients[0];
    hc_give(e, a->grad_other, of_sum);
    hc_give(e, a->grad_input, hc_emit_by(e, &hc_op_Mul, of_sum, a->alpha));
    hc_give_statistic(e, a->grad_gamma, gradients[1]);
    hc_give_statistic(e, a->grad_beta, gradients[2]);
}
