/* Reductions, softmax and norms. As in PyTorch, a tensor with no axes may be said to have one. */
#include <math.h>

#include "aclop/type.h"
#include "ops/compose/measure.h"
#include "ops/compose/statistics.h"

static hc_value with_an_axis(hc_emitter *e, const hc_aclop_operation *c) {
    return hc_emit_at_rank(e, c->in[0], 1);
}

static bool keeps_axes(const hc_aclop_operation *c) {
    return hc_attr_int(c->attrs, "keep_dims", 0) || hc_attr_int(c->attrs, "keepdim", 0);
}

static void reduce(hc_emitter *e, hc_aclop_operation *c) {
    hc_value x = with_an_axis(e, c);
    unsigned axes = hc_aclop_axes(e, c, "axes", 1, x->rank);
    if (!axes && !hc_attr_int(c->attrs, "noop_with_empty_axes", 1)) axes = hc_axes_from(0, x->rank);
    c->out[0] = hc_emit_reduced(e, c->type->op, x, axes, keeps_axes(c));
}

static void arg_extreme(hc_emitter *e, hc_aclop_operation *c) {
    hc_value x = with_an_axis(e, c);
    int axis = hc_aclop_axis(e, c, "dimension", 1, 0, x->rank);
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis), HC_INT("keepdims", keeps_axes(c)));
    c->out[0] = hc_emit_op(e, c->type->op, attrs, HC_VALUES(x));
    if (c->type->max_outputs < 2) return;

    const hc_op *extreme = c->type->op == &hc_op_ArgMax ? &hc_op_ReduceMax : &hc_op_ReduceMin;
    c->out[1] = hc_emit_reduced(e, extreme, x, 1U << axis, keeps_axes(c));
}

static void sort(hc_emitter *e, hc_aclop_operation *c) {
    hc_value x = with_an_axis(e, c), sorted_and_order[2];
    int axis = hc_aclop_axis(e, c, "axis", HC_NO_INPUT, -1, x->rank);
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis), HC_INT("k", x->dims[axis]),
                              HC_INT("largest", hc_attr_int(c->attrs, "descending", 0)));
    hc_emit_outputs(e, &hc_op_TopK, attrs, HC_VALUES(x), sorted_and_order, 2);
    c->out[0] = sorted_and_order[0];
}

static void softmax(hc_emitter *e, hc_aclop_operation *c) {
    hc_value x = with_an_axis(e, c);
    hc_attrs axis = HC_ATTRS(HC_INT("axis", hc_aclop_axis(e, c, "axes", HC_NO_INPUT, -1, x->rank)));
    c->out[0] = hc_emit_op(e, c->type->op, axis, HC_VALUES(x));
}

/* The ends of int32 stand for the infinite orders. */
static double norm_order(const hc_aclop_operation *c) {
    double p = hc_attr_real(c->attrs, "p", 2);
    return fabs(p) >= INT32_MAX ? copysign(INFINITY, p) : p;
}

static bool takes_a_root(double p) {
    return p != 0 && !isinf(p);
}

/* A norm is made in two calls: the sum of powers, and then its root. */
static void norm_sum(hc_emitter *e, hc_aclop_operation *c) {
    hc_value x = hc_emit_widened(e, with_an_axis(e, c));
    unsigned axes = hc_aclop_axes(e, c, "axes", HC_NO_INPUT, x->rank);
    if (!axes) axes = hc_axes_from(0, x->rank);

    double p = norm_order(c);
    if (!takes_a_root(p)) {
        c->out[0] = hc_vector_norm(e, x, p, axes, keeps_axes(c));
        return;
    }
    hc_value powers = hc_emit_by(e, &hc_op_Pow, HC_OP(e, Abs, x), p);
    c->out[0] = hc_emit_reduced(e, &hc_op_ReduceSum, powers, axes, keeps_axes(c));
}

static void norm_root(hc_emitter *e, hc_aclop_operation *c) {
    double p = norm_order(c);
    hc_value norm = hc_emit_widened(e, c->in[0]);
    if (takes_a_root(p)) norm = hc_emit_by(e, &hc_op_Pow, norm, 1 / p);
    c->out[0] = hc_emit_by(e, &hc_op_Max, norm, hc_attr_real(c->attrs, "epsilon", 1e-12));
}

/* A batch that was broadcast gets the sum of its copies' gradients. */
static hc_value summed_to(hc_emitter *e, hc_value gradient, const hc_tensor *shape) {
    unsigned axes = 0;
    for (int d = 0; d < gradient->rank - 2; d++) {
        int own = d - gradient->rank + shape->rank;
        if (gradient->dims[d] != 1 && (own < 0 || shape->dims[own] == 1)) axes |= 1U << d;
    }
    bool was_broadcast = hc_elements(gradient) != hc_elements(shape) && axes;
    return was_broadcast ? hc_emit_reduced(e, &hc_op_ReduceSum, gradient, axes, true) : gradient;
}

/* Each input has been broadcast to [..., rows of a, rows of b, columns]. An order of -1 is
 * infinite. */
static void distances_gradient(hc_emitter *e, hc_aclop_operation *c) {
    enum { GRADIENT, A, B, DISTANCES };
    hc_value whole = c->in[A];
    for (int i = GRADIENT; i <= DISTANCES; i++)
        HC_ENSURE(e, whole->rank >= 3 && hc_same_shape(c->in[i], whole),
                  "the inputs must have one shape, of three dimensions or more");

    int a_rows = whole->rank - 3, b_rows = whole->rank - 2, columns = whole->rank - 1;
    double p = hc_attr_real(c->attrs, "p", 2);
    hc_value gradient;
    if (hc_elements(whole) == 0)
        gradient = hc_emit_reduced(e, &hc_op_ReduceSum, whole, 1U << b_rows, false);
    else
        gradient = hc_distances_gradient(
            e, hc_emit_pick(e, c->in[A], b_rows, 0), hc_emit_pick(e, c->in[B], a_rows, 0),
            p == -1 ? INFINITY : p, hc_emit_pick(e, c->in[DISTANCES], columns, 0),
            hc_emit_pick(e, c->in[GRADIENT], columns, 0));

    const hc_aclop_tensor *output = &c->call->outputs[0];
    c->out[0] = hc_aclop_shape_is_known(output) ? summed_to(e, gradient, &output->view) : gradient;
}

#define KEEPS "keep_dims:i noop_with_empty_axes:i"
#define REDUCTION(type, operator)                                                                  \
    HC_ACLOP(type, 2, 2, reduce, .attributes = KEEPS, .shape_inputs = HC_INPUT(1),                 \
             .op = &hc_op_##operator)
#define POSITION(type, operator)                                                                   \
    HC_ACLOP(type, 2, 2, arg_extreme, .attributes = "dtype:i keep_dims:i",                         \
             .shape_inputs = HC_INPUT(1), .op = &hc_op_##operator)
#define WITH_VALUE(type, operator)                                                                 \
    HC_ACLOP(type, 1, 1, arg_extreme, .max_outputs = 2, .attributes = "dimension:i keep_dims:i",   \
             .op = &hc_op_##operator)

const hc_aclop_type hc_aclop_reduce_types[] = {
    REDUCTION(ReduceSum, ReduceSum),
    REDUCTION(ReduceMean, ReduceMean),
    REDUCTION(ReduceProd, ReduceProd),
    REDUCTION(ReduceMax, ReduceMax),
    REDUCTION(ReduceMin, ReduceMin),
    REDUCTION(ReduceAny, ReduceMax),
    REDUCTION(ReduceAll, ReduceMin),
    HC_ACLOP(ReduceSumD, 1, 1, reduce, .attributes = KEEPS " axes:I", .op = &hc_op_ReduceSum),
    HC_ACLOP(ReduceMeanD, 1, 1, reduce, .attributes = KEEPS " axes:I", .op = &hc_op_ReduceMean),
    POSITION(ArgMaxV2, ArgMax),
    POSITION(ArgMin, ArgMin),
    WITH_VALUE(ArgMaxWithValue, ArgMax),
    WITH_VALUE(ArgMinWithValue, ArgMin),
    HC_ACLOP(SoftmaxV2, 1, 1, softmax, .attributes = "axes:I half_to_float:i",
             .op = &hc_op_Softmax),
    HC_ACLOP(SortV2, 1, 1, sort, .attributes = "axis:i descending:i"),
    HC_ACLOP(LogSoftmaxV2, 1, 1, softmax, .attributes = "axes:I", .op = &hc_op_LogSoftmax),
    HC_ACLOP(LpNormReduceV2, 1, 1, norm_sum, .attributes = "p:f axes:I keepdim:i epsilon:f"),
    HC_ACLOP(LpNormUpdateV2, 1, 1, norm_root, .attributes = "p:f epsilon:f"),
    HC_ACLOP(CdistGrad, 4, 4, distances_gradient, .attributes = "p:f"),
    {0},
};
