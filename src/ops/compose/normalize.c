#include "ops/compose/normalize.h"

enum { BATCH, CHANNEL, SPATIAL };

static hc_value as_double(hc_emitter *e, hc_value x) {
    return hc_emit_cast(e, x, ACL_DOUBLE);
}

static hc_value sum_along(hc_emitter *e, hc_value x, int axis, bool keeps_axis) {
    return hc_emit_reduced(e, &hc_op_ReduceSum, x, 1U << axis, keeps_axis);
}

/* The weight is optional. */
static hc_value weighted(hc_emitter *e, hc_value x, hc_value weight) {
    return weight ? HC_OP(e, Mul, x, weight) : x;
}

hc_channel_moments hc_batch_moments(hc_emitter *e, hc_value x) {
    hc_value results[2];
    hc_emit_outputs(e, &hc_op_ChannelMoments, HC_NO_ATTRS, HC_VALUES(x), results, 2);
    return (hc_channel_moments){.mean = results[0], .variance = results[1]};
}

hc_channel_moments hc_merge_moments(hc_emitter *e, hc_channel_moments parts, hc_value counts) {
    counts = as_double(e, counts);
    hc_value shares = HC_OP(e, Div, counts, sum_along(e, counts, 0, true));
    hc_value mean = sum_along(e, HC_OP(e, Mul, parts.mean, shares), 0, false);

    /* An empty part has no variance to speak of. */
    hc_value offsets = HC_OP(e, Sub, parts.mean, mean);
    hc_value squares =
        HC_OP(e, Mul, HC_OP(e, AddProduct, parts.variance, offsets, offsets), shares);
    squares = HC_OP(e, Where, hc_emit_by(e, &hc_op_Greater, counts, 0), squares,
                    hc_emit_number(e, ACL_DOUBLE, 0));
    return (hc_channel_moments){.mean = mean, .variance = sum_along(e, squares, 0, false)};
}

hc_value hc_inverse_deviation(hc_emitter *e, hc_value variance, double epsilon) {
    return HC_OP(e, Rsqrt, HC_OP(e, Add, variance, hc_emit_number(e, ACL_DOUBLE, epsilon)));
}

hc_channel_sums hc_sum_channels(hc_emitter *e, hc_value x, hc_value gradient, hc_value mean) {
    hc_value results[2];
    hc_emit_outputs(e, &hc_op_ChannelSums, HC_NO_ATTRS, HC_VALUES(x, gradient, mean), results, 2);
    return (hc_channel_sums){.plain = results[0], .centred = results[1]};
}

/* The input's gradient is factor * gradient + slope * (x - mean) + shift. The last two terms come
 * through the variance and the mean. */
typedef struct coefficients {
    hc_value slope, shift;
} coefficients;

/* From sums of the weighted gradient, over the `count` elements that share their statistics. */
static coefficients through_statistics(hc_emitter *e, hc_channel_sums sums,
                                       hc_value inverse_deviation, hc_value count) {
    hc_value share = HC_OP(e, Neg, HC_OP(e, Div, inverse_deviation, count));
    hc_value inverse_variance = HC_OP(e, Mul, inverse_deviation, inverse_deviation);
    return (coefficients){.slope =
                              HC_OP(e, Mul, HC_OP(e, Mul, sums.centred, inverse_variance), share),
                          .shift = HC_OP(e, Mul, sums.plain, share)};
}

hc_value hc_batch_norm_input_gradient(hc_emitter *e, const hc_batch_norm *norm, hc_value gradient,
                                      hc_channel_sums sums, hc_value count) {
    hc_value inverse_deviation = as_double(e, norm->inverse_deviation);
    sums.plain = weighted(e, as_double(e, sums.plain), norm->weight);
    sums.centred = weighted(e, as_double(e, sums.centred), norm->weight);

    coefficients c = through_statistics(e, sums, inverse_deviation, count);
    hc_value factor = weighted(e, inverse_deviation, norm->weight);
    return HC_OP(e, ChannelBlend, norm->x, gradient, norm->mean, factor, c.slope, c.shift);
}

hc_norm_gradients hc_batch_norm_backward(hc_emitter *e, const hc_batch_norm *norm,
                                         hc_value gradient, bool was_training) {
    hc_value x = norm->x;
    hc_channel_sums sums = hc_sum_channels(e, x, gradient, norm->mean);
    hc_norm_gradients gradients = {.weight = HC_OP(e, Mul, sums.centred, norm->inverse_deviation),
                                   .bias = sums.plain};

    if (was_training) {
        double count = (double)(x->dims[BATCH] * hc_extent(x, SPATIAL, x->rank));
        gradients.x = hc_batch_norm_input_gradient(e, norm, gradient, sums,
                                                   hc_emit_number(e, ACL_DOUBLE, count));
    } else {
        hc_value factor = weighted(e, as_double(e, norm->inverse_deviation), norm->weight);
        factor = hc_emit_cast(e, factor, hc_compute_dtype(hc_compute_for(x->dtype)));
        gradients.x = HC_OP(e, Mul, gradient, hc_emit_along(e, factor, CHANNEL, x->rank));
    }
    return gradients;
}

/* ---- Groups. Small values are [batch, groups, channels in a group], or broadcast to that. ---- */

enum { MEMBER = 2, GROUPED_RANK };

static hc_tensor grouped_shape(const hc_grouped *norm) {
    int64_t groups = norm->mean->dims[1], channels = norm->x->dims[CHANNEL];
    assert(norm->mean->rank == GROUPED_RANK && groups > 0 && channels % groups == 0);
    return hc_dense(ACL_DOUBLE, HC_LIST(norm->x->dims[BATCH], groups, channels / groups));
}

static hc_value by_group(hc_emitter *e, hc_value list, const hc_tensor *grouped) {
    return list ? hc_emit_reshape(e, list, HC_LIST(grouped->dims[1], grouped->dims[MEMBER])) : NULL;
}

/* Each plane of each image becomes a channel of a batch of one. */
static hc_value as_planes(hc_emitter *e, hc_value x) {
    return hc_emit_reshape(e, x,
                           HC_LIST(1, hc_extent(x, 0, SPATIAL), hc_extent(x, SPATIAL, x->rank)));
}

static hc_value for_each_plane(hc_emitter *e, hc_value value, const hc_tensor *grouped) {
    return hc_emit_flattened(e, hc_emit_expand(e, value, GROUPED_RANK, grouped->dims));
}

hc_norm_gradients hc_group_norm_backward(hc_emitter *e, const hc_grouped *norm, hc_value gradient) {
    if (!HC_DEMAND(e, hc_same_shape(gradient, norm->x), "the gradient is %s, and the input is %s",
                   HC_SHAPE(gradient), HC_SHAPE(norm->x)))
        return (hc_norm_gradients){&hc_stand_in, &hc_stand_in, &hc_stand_in};

    hc_tensor grouped = grouped_shape(norm);
    hc_value x = as_planes(e, norm->x), dy = as_planes(e, gradient);
    hc_value mean = for_each_plane(e, norm->mean, &grouped);
    hc_value inverse_deviation = as_double(e, norm->inverse_deviation);
    hc_value weight = by_group(e, norm->weight, &grouped);

    hc_channel_sums planes = hc_sum_channels(e, x, dy, mean);
    planes.plain = hc_emit_reshape(e, planes.plain, GROUPED_RANK, grouped.dims);
    planes.centred = hc_emit_reshape(e, planes.centred, GROUPED_RANK, grouped.dims);
    hc_channel_sums groups = {
        .plain = sum_along(e, weighted(e, planes.plain, weight), MEMBER, true),
        .centred = sum_along(e, weighted(e, planes.centred, weight), MEMBER, true)};

    double count = (double)grouped.dims[MEMBER] * (double)x->dims[SPATIAL];
    coefficients c =
        through_statistics(e, groups, inverse_deviation, hc_emit_number(e, ACL_DOUBLE, count));
    hc_value factor = weighted(e, inverse_deviation, weight);
    hc_value dx = HC_OP(e, ChannelBlend, x, dy, mean, for_each_plane(e, factor, &grouped),
                        for_each_plane(e, c.slope, &grouped), for_each_plane(e, c.shift, &grouped));

    hc_value normalized_sums = HC_OP(e, Mul, planes.centred, inverse_deviation);
    return (hc_norm_gradients){
        .x = hc_emit_reshape(e, dx, norm->x->rank, norm->x->dims),
        .weight = hc_emit_flattened(e, sum_along(e, normalized_sums, BATCH, false)),
        .bias = hc_emit_flattened(e, sum_along(e, planes.plain, BATCH, false))};
}

hc_norm_gradients hc_group_norm_swish_backward(hc_emitter *e, const hc_grouped *norm, hc_value bias,
                                               double scale, hc_value gradient) {
    hc_tensor grouped = grouped_shape(norm);
    hc_value x = as_planes(e, hc_emit_widened(e, norm->x));
    hc_value zero = hc_emit_number(e, ACL_DOUBLE, 0);
    hc_value slope =
        weighted(e, as_double(e, norm->inverse_deviation), by_group(e, norm->weight, &grouped));
    hc_value shift = bias ? by_group(e, bias, &grouped) : zero;

    /* The normalised value is not kept, so it is computed again. */
    hc_value y = HC_OP(e, ChannelBlend, x, x, for_each_plane(e, norm->mean, &grouped),
                       for_each_plane(e, zero, &grouped), for_each_plane(e, slope, &grouped),
                       for_each_plane(e, shift, &grouped));
    y = hc_emit_by(e, &hc_op_Mul, hc_emit_reshape(e, y, norm->x->rank, norm->x->dims), scale);

    return hc_group_norm_backward(e, norm, HC_OP(e, SiluGradient, gradient, y));
}
