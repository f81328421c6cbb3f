/* Composites that reduce or normalise, and losses. */

#include "graph/lower/lower.h"

static hc_status reduce_log_sum(hc_lowering *l) {
    l->out[0] = HC_OP(l, "Log", hc_emit_op(l, "ReduceSum", l->attrs, l->in, 2));
    return HC_OK;
}

static hc_status reduce_log_sum_exp(hc_lowering *l) {
    hc_attrs keeping;
    HC_TRY(hc_attrs_merge(&l->graph->arena, l->attrs, HC_ATTRS(HC_INT("keepdims", 1)), &keeping));
    hc_value *top = hc_emit_op(l, "ReduceMax", keeping, l->in, 2);
    top =
        HC_OP(l, "Where", HC_OP(l, "IsFinite", top), top, hc_emit_number(l, top->tensor.dtype, 0));
    hc_value *sum =
        hc_emit_op(l, "ReduceSum", l->attrs,
                   HC_VALUES(HC_OP(l, "Exp", HC_OP(l, "Sub", l->in[0], top)), l->in[1]));
    l->out[0] = HC_OP(l, "Add", HC_OP(l, "Log", sum),
                      hc_emit_reshape(l, top, sum->tensor.rank, sum->tensor.dims));
    return HC_OK;
}

static hc_status lp_normalization(hc_lowering *l) {
    int axis;
    int64_t p = hc_attr_int(l->attrs, "p", 2);
    HC_TRY(hc_lowering_axis(l, -1, l->in[0]->tensor.rank, &axis));
    HC_CHECK(p == 1 || p == 2, "p is %lld, and must be 1 or 2", (long long)p);
    hc_value *norm = hc_emit_on_axis(l, p == 1 ? "ReduceL1" : "ReduceL2", l->in[0], axis);
    l->out[0] = HC_OP(l, "Div", l->in[0], HC_OP(l, "Add", norm, hc_emit_by(l, "Equal", norm, 0)));
    return HC_OK;
}

static hc_status mean_variance_normalization(hc_lowering *l) {
    const hc_attr *given = hc_attr_find(l->attrs, "axes");
    hc_attr axes = given ? *given : HC_INTS("axes", ((int64_t[]){0, 2, 3}), 3);
    hc_value *centred = HC_OP(l, "Sub", l->in[0], HC_OP_WITH(l, "ReduceMean", axes, l->in[0]));
    hc_value *deviation =
        HC_OP(l, "Sqrt", HC_OP_WITH(l, "ReduceMean", axes, HC_OP(l, "Mul", centred, centred)));
    l->out[0] = HC_OP(l, "Div", centred,
                      hc_emit_by(l, "Add", deviation, hc_attr_real(l->attrs, "epsilon", 1e-9)));
    return HC_OK;
}

/* Instance normalisation has a group for each channel. Opset 18 had a scale for each group. */
static hc_status group_normalization(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    int64_t groups = hc_attr_int(l->attrs, "num_groups", x->dims[1]),
            scales = hc_elements(&l->in[1]->tensor);
    HC_CHECK(x->rank >= 2 && groups > 0 && x->dims[1] % groups == 0 && scales > 0 &&
                 (scales == groups || scales == x->dims[1]),
             "%lld groups with %lld scales do not fit %s", (long long)groups, (long long)scales,
             HC_SHAPE(x));
    int64_t size = hc_extent(x, 1, x->rank);
    hc_value *y = hc_emit_reshape(l, l->in[0], HC_LIST(x->dims[0], groups, size / groups));
    y = HC_OP_WITH(l, "LayerNormalization",
                   HC_REAL("epsilon", hc_attr_real(l->attrs, "epsilon", 1e-5)), y);
    y = hc_emit_reshape(l, y, HC_LIST(x->dims[0], scales, size / scales));
    y = HC_OP(l, "AddProduct", hc_emit_along(l, l->in[2], 1, 3), y,
              hc_emit_along(l, l->in[1], 1, 3));
    l->out[0] = hc_emit_reshape(l, y, x->rank, x->dims);
    return HC_OK;
}

/* The variant takes scores, and has their log-probabilities as a second output. */
static hc_status likelihood_loss(hc_lowering *l) {
    enum { MEAN, SUM, NONE };
    int reduction;
    HC_TRY(hc_attr_choice(l->attrs, "reduction", (const char *[]){"mean", "sum", "none", NULL},
                          &reduction));
    hc_value *x = l->in[0], *labels = l->in[1], *zero = hc_emit_number(l, x->tensor.dtype, 0);
    if (l->variant) x = l->out[1] = HC_OP_WITH(l, "LogSoftmax", HC_INT("axis", 1), x);
    hc_value *counts = hc_attr_find(l->attrs, "ignore_index")
                           ? HC_OP(l, "NotEqual", labels,
                                   hc_emit_integer(l, hc_attr_int(l->attrs, "ignore_index", 0)))
                           : HC_OP(l, "Equal", labels, labels);
    labels = HC_OP(l, "Mul", labels, counts);
    hc_value *weights = HC_OP(
        l, "Where", counts,
        l->in[2] ? HC_OP(l, "Gather", l->in[2], labels) : hc_emit_by(l, "Add", zero, 1), zero);
    hc_value *chosen = HC_OP_WITH(l, "GatherElements", HC_INT("axis", 1), x,
                                  hc_emit_on_axis(l, "Unsqueeze", labels, 1));
    hc_value *loss = HC_OP(
        l, "Mul",
        HC_OP(l, "Where", counts, HC_OP(l, "Neg", hc_emit_on_axis(l, "Squeeze", chosen, 1)), zero),
        weights);
    if (reduction != NONE) loss = HC_OP_WITH(l, "ReduceSum", HC_INT("keepdims", 0), loss);
    l->out[0] =
        reduction == MEAN
            ? HC_OP(l, "Div", loss, HC_OP_WITH(l, "ReduceSum", HC_INT("keepdims", 0), weights))
            : loss;
    return HC_OK;
}

/* How far input 1 is from input 0, as hcDrift in hostcann/model.h has it. */
static hc_status drift(hc_lowering *l) {
    hc_value *figures[4];
    if (!hc_same_shape(&l->in[0]->tensor, &l->in[1]->tensor)) {
        l->out[0] = hc_emit_expand(l, hc_emit_number(l, ACL_FLOAT, -1), HC_LIST(HC_COUNT(figures)));
        return HC_OK;
    }
    hc_value *exact = hc_emit_along(l, hc_emit_cast(l, l->in[0], ACL_FLOAT), 0, 1);
    hc_value *rounded = hc_emit_along(l, hc_emit_cast(l, l->in[1], ACL_FLOAT), 0, 1);
    hc_value *was_finite = HC_OP(l, "IsFinite", exact), *is_finite = HC_OP(l, "IsFinite", rounded);
    hc_value *zero = hc_emit_number(l, ACL_FLOAT, 0),
             *both = HC_OP(l, "And", was_finite, is_finite);
    figures[0] = HC_OP(l, "ReduceMax", HC_OP(l, "Where", was_finite, HC_OP(l, "Abs", exact), zero));
    figures[1] = HC_OP(l, "ReduceMax", HC_OP(l, "Where", both, HC_OP(l, "Abs", exact), zero));
    figures[2] =
        HC_OP(l, "ReduceMax",
              HC_OP(l, "Where", both, HC_OP(l, "Abs", HC_OP(l, "Sub", exact, rounded)), zero));
    figures[3] = HC_OP(l, "ReduceSum",
                       hc_emit_cast(l, HC_OP(l, "Greater", was_finite, is_finite), ACL_FLOAT));
    l->out[0] =
        hc_emit_by(l, "Max", hc_emit_op(l, "Concat", HC_NO_ATTRS, figures, HC_COUNT(figures)), 0);
    return HC_OK;
}

#define REDUCTION "axes:I keepdims:i noop_with_empty_axes:i"
#define LOSS "ignore_index:i reduction:s"

const hc_composite hc_statistics_composites[] = {
    {{"ReduceLogSum", 1, 2, 1, HC_FLOATS, REDUCTION, .shape_inputs = 2},
     reduce_log_sum,
     .widens = true},
    {{"ReduceLogSumExp", 1, 2, 1, HC_FLOATS, REDUCTION, .shape_inputs = 2},
     reduce_log_sum_exp,
     .widens = true},
    {{"LpNormalization", 1, 1, 1, HC_FLOATS, "axis:i p:i"}, lp_normalization, .widens = true},
    {{"MeanVarianceNormalization", 1, 1, 1, HC_FLOATS, "axes:I epsilon:f"},
     mean_variance_normalization,
     .widens = true},
    {{"InstanceNormalization", 3, 3, 1, HC_FLOATS, "epsilon:f"},
     group_normalization,
     .widens = true},
    {{"GroupNormalization", 3, 3, 1, HC_FLOATS, "epsilon:f num_groups:i stash_type:i"},
     group_normalization,
     .widens = true},
    {{"NegativeLogLikelihoodLoss", 2, 3, 1, HC_FLOATS, LOSS}, likelihood_loss, .widens = true},
    {{"SoftmaxCrossEntropyLoss", 2, 3, 2, HC_FLOATS, LOSS, .variant = true},
     likelihood_loss,
     .widens = true},
    {{"Drift", 2, 2}, drift},
    {{0}},
};
