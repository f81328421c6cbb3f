/* Softmax and normalisation. */
#include "aclnn/arguments/normalize.h"
#include "ops/compose/statistics.h"

enum { BATCH, CHANNEL, SPATIAL };

void hc_translate_softmax(hc_emitter *e, const hc_softmax_arguments *a) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", hc_axis(e, "dim", a->dim, a->self->rank)));
    hc_give(e, a->out, hc_emit_op(e, a->op, attrs, HC_VALUES(a->self)));
}

void hc_translate_cross_entropy(hc_emitter *e, const hc_cross_entropy_arguments *a) {
    HC_ENSURE(e, a->features->rank == 2 && hc_broadcasts_to(a->labels, a->features),
              "features must be a matrix, and labels must fit it");
    hc_value gradient;
    hc_give(e, a->loss, hc_cross_entropy(e, hc_emit_widened(e, a->features), a->labels, &gradient));
    hc_give(e, a->backprop, gradient);
}

static void normalize_rows(hc_emitter *e, const hc_op *op, hc_values inputs, int axis,
                           double epsilon, hc_value *results) {
    hc_value x = inputs.items[0];
    (void)HC_DEMAND(e, hc_extent(x, axis, x->rank) > 0, "the rows to normalise are empty");
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis), HC_REAL("epsilon", epsilon));
    hc_emit_outputs(e, op, attrs, inputs, results, op->max_outputs);
}

void hc_translate_layer_norm(hc_emitter *e, const hc_layer_norm_arguments *a) {
    hc_value x = a->self, results[3];
    hc_ints shape = a->normalized_shape;
    bool fits = shape.count >= 1 && shape.count <= (size_t)x->rank;
    int axis = fits ? x->rank - (int)shape.count : 0;
    for (size_t i = 0; fits && i < shape.count; i++)
        fits = shape.values[i] == x->dims[(size_t)axis + i];
    HC_ENSURE(e, fits, "normalizedShape must be the last axes of self");

    normalize_rows(e, &hc_op_LayerNormalization, HC_VALUES(x, a->weight, a->bias), axis, a->eps,
                   results);
    hc_give(e, a->out, results[0]);
    hc_give_statistic(e, a->mean_out, results[1]);
    hc_give_statistic(e, a->rstd_out, results[2]);
}

void hc_translate_rms_norm(hc_emitter *e, const hc_rms_norm_arguments *a) {
    hc_value x = a->other ? HC_OP(e, Add, hc_emit_widened(e, a->self), a->other) : a->self;
    int row_rank = a->gamma->rank;
    for (int d = 0; row_rank > 1 && a->gamma->dims[d] == 1; d++)
        row_rank--; /* leading 1s do not count */
    HC_ENSURE(e, row_rank >= 1 && row_rank <= x->rank, "gamma must be the last axes of self");

    hc_value results[2];
    normalize_rows(e, &hc_op_RMSNormalization, HC_VALUES(x, a->gamma), x->rank - row_rank, a->eps,
                   results);
    hc_give(e, a->out, results[0]);
    hc_give_statistic(e, a->rstd_out, results[1]);
    hc_give(e, a->sum_out, x);
}

/* Whether it is NULL, or has an entry for each channel of x. */
static bool demand_per_channel(hc_emitter *e, const char *name, hc_value list, hc_value x) {
    return HC_DEMAND(e, !list || (list->rank == 1 && list->dims[0] == x->dims[CHANNEL]),
                     "%s must be [%lld]", name, (long long)x->dims[CHANNEL]);
}

void hc_translate_group_norm(hc_emitter *e, const hc_group_norm_arguments *a) {
    hc_value x = hc_emit_widened(e, a->self);
    HC_ENSURE(e,
              x->rank >= 2 && x->dims[BATCH] == a->batch && x->dims[CHANNEL] == a->channels &&
                  hc_extent(x, SPATIAL, x->rank) == a->area && a->group > 0 &&
                  a->channels % a->group == 0,
              "N, C and HxW must describe self, and group must divide C");
    HC_ENSURE(e, hc_extent(x, CHANNEL, x->rank) > 0, "the groups to normalise are empty");
    if (!demand_per_channel(e, "weight", a->weight, x) ||
        !demand_per_channel(e, "bias", a->bias, x))
        return;

    hc_normalized result = hc_group_norm(e, x, a->group, a->weight, a->bias, a->eps, true);
    hc_give(e, a->out, result.y);
    hc_give_statistic(e, a->mean_out, result.mean);
    hc_give_statistic(e, a->rstd_out, result.inverse_deviation);
}

static hc_value per_channel(hc_emitter *e, const char *name, hc_value list, hc_value x,
                            double fallback) {
    if (!demand_per_channel(e, name, list, x)) return &hc_stand_in;
    return list ? list : hc_emit_filled(e, ACL_DOUBLE, 1, &x->dims[CHANNEL], fallback);
}

static hc_value moving_average(hc_emitter *e, hc_value running, double kept, hc_value latest,
                               double taken) {
    return HC_OP(e, TwoProducts, running, hc_emit_number(e, ACL_DOUBLE, kept), latest,
                 hc_emit_number(e, ACL_DOUBLE, taken));
}

void hc_translate_batch_norm(hc_emitter *e, const hc_batch_norm_arguments *a) {
    hc_value x = a->self;
    HC_ENSURE(e, x->rank >= 2, "self has no channel axis");
    HC_ENSURE(e, a->training || (a->running_mean && a->running_var),
              "runningMean and runningVar are needed unless training");
    hc_value mean = per_channel(e, "runningMean", a->running_mean, x, 0);
    hc_value variance = per_channel(e, "runningVar", a->running_var, x, 1);

    if (a->training) {
        double count = (double)(x->dims[BATCH] * hc_extent(x, SPATIAL, x->rank));
        HC_ENSURE(e, count > 1, "training needs more than one value for each channel");
        unsigned axes = hc_axes_from(0, x->rank) & ~(1U << CHANNEL);
        hc_moments batch = hc_moments_of(e, hc_emit_widened(e, x), axes, 0);
        hc_value batch_mean = hc_emit_flattened(e, batch.mean),
                 batch_variance = hc_emit_flattened(e, batch.variance);

        double kept = 1 - a->momentum, unbiased = count / (count - 1);
        hc_give(e, a->running_mean_out, moving_average(e, mean, kept, batch_mean, a->momentum));
        hc_give(e, a->running_var_out,
                moving_average(e, variance, kept, batch_variance, a->momentum * unbiased));
        mean = batch_mean;
        variance = batch_variance;
    }

    hc_value weight = per_channel(e, "weight", a->weight, x, 1),
             bias = per_channel(e, "bias", a->bias, x, 0);
    hc_give(e, a->out,
            HC_OP_WITH(e, BatchNormalization, HC_REAL("epsilon", a->eps), x, weight, bias, mean,
                       variance));
    hc_give_statistic(e, a->save_mean, mean);
    hc_give_statistic(
        e, a->save_invstd,
        HC_OP(e, Rsqrt, HC_OP(e, Add, variance, hc_emit_number(e, ACL_DOUBLE, a->eps))));
}
