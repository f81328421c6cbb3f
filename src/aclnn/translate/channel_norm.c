/* Group and batch normalisation, and the steps of batch normalisation across devices. */
#include "aclnn/arguments/channel_norm.h"

#include <string.h>

#include "ops/compose/normalize.h"
#include "ops/compose/statistics.h"

enum { BATCH, CHANNEL, SPATIAL };

/* Whether it is NULL, or has an entry for each channel of x. */
static bool demand_per_channel(hc_emitter *e, const char *name, hc_value list, hc_value x) {
    return HC_DEMAND(e, x->rank > CHANNEL, "self has no channel axis") &&
           HC_DEMAND(e, !list || (list->rank == 1 && list->dims[0] == x->dims[CHANNEL]),
                     "%s must be [%lld]", name, (long long)x->dims[CHANNEL]);
}

static hc_value per_channel(hc_emitter *e, const char *name, hc_value list, hc_value x,
                            double fallback) {
    if (!demand_per_channel(e, name, list, x)) return &hc_stand_in;
    return list ? list : hc_emit_filled(e, ACL_DOUBLE, 1, &x->dims[CHANNEL], fallback);
}

static void give_gradients(hc_emitter *e, hc_ints mask, hc_norm_gradients gradients, hc_out x,
                           hc_out weight, hc_out bias) {
    HC_ENSURE(e, mask.count == 3, "outputMask must have 3 values");
    hc_give_wanted(e, mask.values[0], "gradInput", x, gradients.x);
    hc_give_wanted(e, mask.values[1], "gradWeight", weight, gradients.weight);
    hc_give_wanted(e, mask.values[2], "gradBias", bias, gradients.bias);
}

/* ---- Group normalisation ---- */

static bool demand_groups(hc_emitter *e, hc_value x, int64_t groups, hc_value weight,
                          hc_value bias) {
    return demand_per_channel(e, "weight", weight, x) && demand_per_channel(e, "bias", bias, x) &&
           HC_DEMAND(e, groups > 0 && x->dims[CHANNEL] % groups == 0, "group must divide C") &&
           HC_DEMAND(e, hc_extent(x, CHANNEL, x->rank) > 0, "the groups to normalise are empty");
}

static bool demand_sizes(hc_emitter *e, hc_value x, int64_t batch, int64_t channels, int64_t area) {
    return HC_DEMAND(e,
                     x->rank >= 2 && x->dims[BATCH] == batch && x->dims[CHANNEL] == channels &&
                         hc_extent(x, SPATIAL, x->rank) == area,
                     "N, C and HxW must describe self");
}

static bool demand_format(hc_emitter *e, const char *format) {
    return HC_DEMAND(e, !format || strcmp(format, "NCHW") == 0, "dataFormat must be NCHW");
}

void hc_translate_group_norm(hc_emitter *e, const hc_group_norm_arguments *a) {
    hc_value x = hc_emit_widened(e, a->self);
    if (a->has_sizes && !demand_sizes(e, x, a->batch, a->channels, a->area)) return;
    if (!demand_format(e, a->data_format) || !demand_groups(e, x, a->group, a->weight, a->bias))
        return;

    hc_normalized result = hc_group_norm(e, x, a->group, a->weight, a->bias, a->eps, true);
    hc_value y = result.y;
    if (a->activate_swish && a->swish_scale == 1)
        y = HC_OP(e, Silu, y);
    else if (a->activate_swish)
        y = HC_OP(e, Mul, y, HC_OP(e, Sigmoid, hc_emit_by(e, &hc_op_Mul, y, a->swish_scale)));

    hc_give(e, a->out, y);
    hc_give_statistic(e, a->mean_out, result.mean);
    hc_give_statistic(e, a->rstd_out, result.inverse_deviation);
}

static hc_value per_group(hc_emitter *e, const char *name, hc_value statistic, hc_value x,
                          int64_t groups) {
    HC_NEED(e, hc_elements(statistic) == x->dims[BATCH] * groups, "%s must be [%lld, %lld]", name,
            (long long)x->dims[BATCH], (long long)groups);
    return hc_emit_reshape(e, statistic, HC_LIST(x->dims[BATCH], groups, 1));
}

void hc_translate_group_norm_backward(hc_emitter *e, const hc_group_norm_backward_arguments *a) {
    hc_value x = a->self;
    if (!a->has_swish && !demand_sizes(e, x, a->batch, a->channels, a->area)) return;
    if (!demand_format(e, a->data_format) || !demand_groups(e, x, a->group, a->weight, a->bias))
        return;

    hc_grouped norm = {.x = x,
                       .weight = a->weight,
                       .mean = per_group(e, "mean", a->mean, x, a->group),
                       .inverse_deviation = per_group(e, "rstd", a->rstd, x, a->group)};
    if (!hc_emitting(e)) return;

    const int64_t wanted[] = {true, a->wants_weight, a->wants_bias};
    hc_ints mask = a->has_swish ? (hc_ints){HC_COUNT(wanted), wanted} : a->output_mask;
    hc_norm_gradients gradients =
        a->has_swish
            ? hc_group_norm_swish_backward(e, &norm, a->bias, a->swish_scale, a->grad_output)
            : hc_group_norm_backward(e, &norm, a->grad_output);
    give_gradients(e, mask, gradients, a->grad_input, a->grad_weight, a->grad_bias);
}

/* ---- Batch normalisation ---- */

/* Moves an optional running statistic towards the latest one. */
static void update(hc_emitter *e, hc_out out, hc_value running, hc_value latest, double momentum) {
    if (!running) return;
    hc_give(e, out,
            HC_OP(e, TwoProducts, running, hc_emit_number(e, ACL_DOUBLE, 1 - momentum), latest,
                  hc_emit_number(e, ACL_DOUBLE, momentum)));
}

void hc_translate_batch_norm(hc_emitter *e, const hc_batch_norm_arguments *a) {
    hc_value x = a->self;
    hc_value weight = per_channel(e, "weight", a->weight, x, 1);
    hc_value bias = per_channel(e, "bias", a->bias, x, 0);
    if (!demand_per_channel(e, "runningMean", a->running_mean, x) ||
        !demand_per_channel(e, "runningVar", a->running_var, x))
        return;
    HC_ENSURE(e, a->training || (a->running_mean && a->running_var),
              "runningMean and runningVar are needed unless training");

    hc_channel_moments moments = {.mean = a->running_mean, .variance = a->running_var};
    if (a->training) {
        double count = (double)(x->dims[BATCH] * hc_extent(x, SPATIAL, x->rank));
        HC_ENSURE(e, count != 1, "training needs more than one value for each channel");
        moments = hc_batch_moments(e, x);

        /* An empty batch leaves the running statistics as they are. */
        double momentum = count > 0 ? a->momentum : 0;
        hc_value unbiased = hc_emit_by(e, &hc_op_Mul, moments.variance, count / (count - 1));
        update(e, a->running_mean_out, a->running_mean, moments.mean, momentum);
        update(e, a->running_var_out, a->running_var, unbiased, momentum);
    }

    hc_give(e, a->out,
            HC_OP_WITH(e, BatchNormalization, HC_REAL("epsilon", a->eps), x, weight, bias,
                       moments.mean, moments.variance));
    hc_give_statistic(e, a->save_mean, moments.mean);
    hc_give_statistic(e, a->save_invstd, hc_inverse_deviation(e, moments.variance, a->eps));
}

static bool demand_batch_norm(hc_emitter *e, const hc_batch_norm *norm) {
    return demand_per_channel(e, "weight", norm->weight, norm->x) &&
           demand_per_channel(e, "the mean", norm->mean, norm->x) &&
           demand_per_channel(e, "the deviation", norm->inverse_deviation, norm->x);
}

void hc_translate_batch_norm_backward(hc_emitter *e, const hc_batch_norm_backward_arguments *a) {
    hc_batch_norm norm = {.x = a->self, .weight = a->weight};
    if (a->training) {
        HC_ENSURE(e, a->save_mean && a->save_invstd, "training needs saveMean and saveInvstd");
        norm.mean = a->save_mean;
        norm.inverse_deviation = a->save_invstd;
    } else {
        HC_ENSURE(e, a->running_mean && a->running_var,
                  "runningMean and runningVar are needed unless training");
        norm.mean = a->running_mean;
        norm.inverse_deviation = hc_inverse_deviation(e, a->running_var, a->eps);
    }
    if (!demand_batch_norm(e, &norm)) return;

    hc_norm_gradients gradients = hc_batch_norm_backward(e, &norm, a->grad_output, a->training);
    give_gradients(e, a->output_mask, gradients, a->grad_input, a->grad_weight, a->grad_bias);
}

/* ---- The steps of SyncBatchNorm ---- */

void hc_translate_batch_statistics(hc_emitter *e, const hc_batch_statistics_arguments *a) {
    hc_channel_moments moments = hc_batch_moments(e, a->self);
    hc_give(e, a->mean_out, moments.mean);
    hc_give(e, a->invstd_out, hc_inverse_deviation(e, moments.variance, a->eps));
}

/* Gives the statistics of a whole batch, and moves the running ones towards them. */
static void give_gathered(hc_emitter *e, const hc_gather_statistics_arguments *a,
                          hc_channel_moments whole, hc_value count) {
    hc_give(e, a->mean_all, whole.mean);
    hc_give(e, a->invstd_all, hc_inverse_deviation(e, whole.variance, a->eps));

    hc_value correction = HC_OP(e, Div, count, hc_emit_by(e, &hc_op_Sub, count, 1));
    update(e, a->running_mean_out, a->running_mean, whole.mean, a->momentum);
    update(e, a->running_var_out, a->running_var, HC_OP(e, Mul, whole.variance, correction),
           a->momentum);
}

/* The sum of the rows, in float64. */
static hc_value total_of(hc_emitter *e, hc_value rows) {
    return hc_emit_reduced(e, &hc_op_ReduceSum, hc_emit_cast(e, rows, ACL_DOUBLE), 1, false);
}

void hc_translate_gather_statistics(hc_emitter *e, const hc_gather_statistics_arguments *a) {
    if (!demand_per_channel(e, "runningMean", a->running_mean, a->self) ||
        !demand_per_channel(e, "runningVar", a->running_var, a->self))
        return;
    hc_tensor rows = hc_dense(ACL_DOUBLE, 2, (int64_t[]){1, a->self->dims[CHANNEL]});
    rows.dims[0] = hc_elements(a->counts);
    HC_ENSURE(e, hc_same_shape(a->mean, &rows) && hc_same_shape(a->invstd, &rows),
              "mean and invstd must be %s", HC_SHAPE(&rows));

    hc_value variances = hc_emit_by(e, &hc_op_Pow, hc_emit_cast(e, a->invstd, ACL_DOUBLE), -2);
    hc_channel_moments parts = {.mean = a->mean,
                                .variance = hc_emit_by(e, &hc_op_Sub, variances, a->eps)};
    hc_value counts = hc_emit_along(e, hc_emit_cast(e, a->counts, ACL_DOUBLE), 0, 2);
    give_gathered(e, a, hc_merge_moments(e, parts, counts),
                  total_of(e, hc_emit_flattened(e, a->counts)));
}

void hc_translate_batch_sums(hc_emitter *e, const hc_batch_sums_arguments *a) {
    hc_value zeros = per_channel(e, "the mean", NULL, a->self, 0);
    hc_channel_sums sums = hc_sum_channels(e, a->self, a->self, zeros);
    hc_give(e, a->sum, sums.plain);
    hc_give(e, a->square_sum, sums.centred);
}

void hc_translate_gather_sums(hc_emitter *e, const hc_gather_sums_arguments *a) {
    HC_ENSURE(e,
              a->sum->rank == 2 && hc_same_shape(a->sum, a->square_sum) &&
                  a->sum->dims[0] == hc_elements(a->counts),
              "sum and squareSum must have a row for each of the counts");
    if (!demand_per_channel(e, "runningMean", a->running_mean, a->sum) ||
        !demand_per_channel(e, "runningVar", a->running_var, a->sum))
        return;

    hc_value count = total_of(e, hc_emit_flattened(e, a->counts));
    hc_value mean = HC_OP(e, Div, total_of(e, a->sum), count);
    hc_value mean_square = HC_OP(e, Div, total_of(e, a->square_sum), count);
    hc_value variance = HC_OP(e, Sub, mean_square, HC_OP(e, Mul, mean, mean));

    hc_gather_statistics_arguments targets = {.running_mean = a->running_mean,
                                              .running_mean_out = a->running_mean_out,
                                              .running_var = a->running_var,
                                              .running_var_out = a->running_var_out,
                                              .momentum = a->momentum,
                                              .eps = a->eps,
                                              .mean_all = a->mean_all,
                                              .invstd_all = a->invstd_all};
    give_gathered(e, &targets, (hc_channel_moments){.mean = mean, .variance = variance}, count);
}

/* invstd already has eps in it. */
void hc_translate_apply_statistics(hc_emitter *e, const hc_apply_statistics_arguments *a) {
    hc_value x = a->self;
    hc_value weight = hc_emit_cast(e, per_channel(e, "weight", a->weight, x, 1), ACL_DOUBLE);
    hc_value factor = HC_OP(e, Mul, weight, per_channel(e, "invstd", a->invstd, x, 1));
    hc_value bias = per_channel(e, "bias", a->bias, x, 0);
    hc_value unit_variance = per_channel(e, "variance", NULL, x, 1);
    hc_give(e, a->out,
            HC_OP_WITH(e, BatchNormalization, HC_REAL("epsilon", 0), x, factor, bias, a->mean,
                       unit_variance));
}

void hc_translate_sum_gradients(hc_emitter *e, const hc_sum_gradients_arguments *a) {
    if (!demand_per_channel(e, "invstd", a->invstd, a->self)) return;
    hc_channel_sums sums = hc_sum_channels(e, a->self, a->grad_output, a->mean);

    hc_give_wanted(e, a->input_g, "sumDy", a->sum_dy, sums.plain);
    hc_give_wanted(e, a->input_g, "sumDyXmu", a->sum_dy_xmu, sums.centred);
    hc_give_wanted(e, a->weight_g, "gradWeight", a->grad_weight,
                   HC_OP(e, Mul, sums.centred, a->invstd));
    hc_give_wanted(e, a->bias_g, "gradBias", a->grad_bias, sums.plain);
}

void hc_translate_apply_gradients(hc_emitter *e, const hc_apply_gradients_arguments *a) {
    hc_batch_norm norm = {
        .x = a->self, .weight = a->weight, .mean = a->mean, .inverse_deviation = a->invstd};
    if (!demand_batch_norm(e, &norm) || !demand_per_channel(e, "sumDy", a->sum_dy, a->self) ||
        !demand_per_channel(e, "sumDyXmu", a->sum_dy_xmu, a->self))
        return;

    hc_value counts = hc_emit_cast(e, a->counts, ACL_DOUBLE);
    hc_value count =
        hc_emit_reduced(e, &hc_op_ReduceSum, counts, hc_axes_from(0, counts->rank), false);
    hc_channel_sums sums = {.plain = a->sum_dy, .centred = a->sum_dy_xmu};
    hc_give(e, a->grad_input, hc_batch_norm_input_gradient(e, &norm, a->grad_output, sums, count));
}
