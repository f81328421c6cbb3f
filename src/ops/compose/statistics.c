#include "ops/compose/statistics.h"

#include <math.h>

#include "ops/compose/composite.h"

enum { BATCH, CHANNEL };

static hc_value power(hc_emitter *e, hc_value x, double exponent) {
    return HC_OP_WITH(e, Pow, HC_INT("dtype", ACL_DOUBLE), x,
                      hc_emit_number(e, ACL_DOUBLE, exponent));
}

hc_value hc_vector_norm(hc_emitter *e, hc_value x, double p, unsigned axes, bool keeps_axes) {
    if (p == 1) return hc_emit_reduced(e, &hc_op_ReduceL1, x, axes, keeps_axes);
    if (p == 2) return hc_emit_reduced(e, &hc_op_ReduceL2, x, axes, keeps_axes);
    if (p == 0) {
        hc_value is_set = hc_emit_cast(e, hc_emit_by(e, &hc_op_NotEqual, x, 0), x->dtype);
        return hc_emit_reduced(e, &hc_op_ReduceSum, is_set, axes, keeps_axes);
    }

    hc_value sizes = HC_OP(e, Abs, x);
    if (isinf(p))
        return hc_emit_reduced(e, p > 0 ? &hc_op_ReduceMax : &hc_op_ReduceMin, sizes, axes,
                               keeps_axes);
    hc_value sum = hc_emit_reduced(e, &hc_op_ReduceSum, power(e, sizes, p), axes, keeps_axes);
    return hc_emit_cast(e, power(e, sum, 1 / p), x->dtype);
}

hc_moments hc_moments_of(hc_emitter *e, hc_value x, unsigned axes, double correction) {
    double count = 1;
    for (int d = 0; d < x->rank; d++)
        if (axes >> d & 1) count *= (double)x->dims[d];

    hc_moments m = {.mean = hc_emit_reduced(e, &hc_op_ReduceMean, x, axes, true)};
    m.centred = HC_OP(e, Sub, x, m.mean);
    hc_value squares = hc_emit_reduced(e, &hc_op_ReduceSumSquare, m.centred, axes, true);
    m.variance = hc_emit_by(e, &hc_op_Div, squares, fmax(count - correction, 0));
    return m;
}

hc_normalized hc_group_norm(hc_emitter *e, hc_value x, int64_t groups, hc_value weight,
                            hc_value bias, double epsilon, bool gives_statistics) {
    assert(x->rank >= 2 && groups > 0 && x->dims[CHANNEL] % groups == 0);
    int64_t batch = x->dims[BATCH], size = hc_extent(x, CHANNEL, x->rank);
    hc_value rows = hc_emit_reshape(e, x, HC_LIST(batch, groups, size / groups));
    hc_value results[3] = {0};
    hc_emit_outputs(e, &hc_op_LayerNormalization, HC_ATTRS(HC_REAL("epsilon", epsilon)),
                    HC_VALUES(rows), results, gives_statistics ? 3 : 1);

    hc_value y = results[0];
    int64_t scales = weight ? hc_elements(weight) : bias ? hc_elements(bias) : 0;
    if (scales) {
        weight = weight ? hc_emit_along(e, weight, 1, 3) : hc_emit_number(e, y->dtype, 1);
        bias = bias ? hc_emit_along(e, bias, 1, 3) : hc_emit_number(e, y->dtype, 0);
        y = hc_emit_reshape(e, y, HC_LIST(batch, scales, size / scales));
        y = HC_OP(e, AddProduct, bias, y, weight);
    }
    return (hc_normalized){.y = hc_emit_reshape(e, y, x->rank, x->dims),
                           .mean = results[1],
                           .inverse_deviation = results[2]};
}

/* ---- By name ---- */

static hc_status reduce_log_sum(hc_emitter *e, hc_operation *c) {
    c->out[0] = HC_OP(e, Log, hc_emit_op(e, &hc_op_ReduceSum, c->attrs, hc_first_values(c->in, 2)));
    return HC_OK;
}

static hc_status reduce_log_sum_exp(hc_emitter *e, hc_operation *c) {
    hc_attrs keeping;
    HC_TRY(hc_attrs_merge(e->arena, c->attrs, HC_ATTRS(HC_INT("keepdims", 1)), &keeping));
    hc_value top = hc_emit_op(e, &hc_op_ReduceMax, keeping, hc_first_values(c->in, 2));
    top = HC_OP(e, Where, HC_OP(e, IsFinite, top), top, hc_emit_number(e, top->dtype, 0));
    hc_value sum = hc_emit_op(e, &hc_op_ReduceSum, c->attrs,
                              HC_VALUES(HC_OP(e, Exp, HC_OP(e, Sub, c->in[0], top)), c->in[1]));
    c->out[0] = HC_OP(e, Add, HC_OP(e, Log, sum), hc_emit_reshape(e, top, sum->rank, sum->dims));
    return HC_OK;
}

static hc_status lp_normalization(hc_emitter *e, hc_operation *c) {
    int axis;
    int64_t p = hc_attr_int(c->attrs, "p", 2);
    HC_TRY(hc_operation_axis(c, -1, c->in[0]->rank, &axis));
    HC_CHECK(p == 1 || p == 2, "p is %lld, and must be 1 or 2", (long long)p);
    hc_value norm = hc_vector_norm(e, c->in[0], (double)p, 1U << axis, true);
    c->out[0] = HC_OP(e, Div, c->in[0], HC_OP(e, Add, norm, hc_emit_by(e, &hc_op_Equal, norm, 0)));
    return HC_OK;
}

static hc_status mean_variance_normalization(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0];
    hc_int_list listed;
    unsigned axes;
    HC_TRY(hc_operation_ints(c, "axes", HC_NO_INPUT, &listed));
    if (!listed.given) listed = (hc_int_list){.count = 3, .values = {0, 2, 3}};
    HC_TRY(hc_axes_resolve(listed.values, listed.count, x->rank, &axes));

    hc_moments m = hc_moments_of(e, x, axes ? axes : hc_axes_from(0, x->rank), 0);
    double epsilon = hc_attr_real(c->attrs, "epsilon", 1e-9);
    c->out[0] =
        HC_OP(e, Div, m.centred, hc_emit_by(e, &hc_op_Add, HC_OP(e, Sqrt, m.variance), epsilon));
    return HC_OK;
}

/* Instance normalisation has a group for each channel. Opset 18 had a scale for each group. */
static hc_status group_normalization(hc_emitter *e, hc_operation *c) {
    const hc_tensor *x = c->in[0];
    int64_t groups = hc_attr_int(c->attrs, "num_groups", x->dims[1]),
            scales = hc_elements(c->in[1]);
    HC_CHECK(x->rank >= 2 && groups > 0 && x->dims[1] % groups == 0 && scales > 0 &&
                 (scales == groups || scales == x->dims[1]),
             "%lld groups with %lld scales do not fit %s", (long long)groups, (long long)scales,
             HC_SHAPE(x));

    double epsilon = hc_attr_real(c->attrs, "epsilon", 1e-5);
    c->out[0] = hc_group_norm(e, x, groups, c->in[1], c->in[2], epsilon, false).y;
    return HC_OK;
}

#define REDUCTION "axes:I keepdims:i noop_with_empty_axes:i"

const hc_op hc_composite_ReduceLogSum = {
    .name = "ReduceLogSum",
    .min_inputs = 1,
    .max_inputs = 2,
    .dtypes = HC_FLOATS,
    .attributes = REDUCTION,
    .shape_inputs = HC_INPUT(1),
    .widens = true,
    .compose = reduce_log_sum,
};

const hc_op hc_composite_ReduceLogSumExp = {
    .name = "ReduceLogSumExp",
    .min_inputs = 1,
    .max_inputs = 2,
    .dtypes = HC_FLOATS,
    .attributes = REDUCTION,
    .shape_inputs = HC_INPUT(1),
    .widens = true,
    .compose = reduce_log_sum_exp,
};

const hc_op hc_composite_LpNormalization = {
    .name = "LpNormalization",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "axis:i p:i",
    .widens = true,
    .compose = lp_normalization,
};

const hc_op hc_composite_MeanVarianceNormalization = {
    .name = "MeanVarianceNormalization",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "axes:I epsilon:f",
    .widens = true,
    .compose = mean_variance_normalization,
};

const hc_op hc_composite_InstanceNormalization = {
    .name = "InstanceNormalization",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "epsilon:f",
    .widens = true,
    .compose = group_normalization,
};

const hc_op hc_composite_GroupNormalization = {
    .name = "GroupNormalization",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "epsilon:f num_groups:i stash_type:i",
    .widens = true,
    .compose = group_normalization,
};
