/* Reductions, running totals and ranking. */
#include <math.h>

#include "aclnn/arguments/reduce.h"
#include "ops/compose/statistics.h"

/* None means all. */
static unsigned reduced_axes(hc_emitter *e, hc_ints dim, hc_value x) {
    return dim.count ? hc_axes(e, "dim", dim, x->rank) : hc_axes_from(0, x->rank);
}

static bool is_empty_along(hc_value x, unsigned axes) {
    for (int d = 0; d < x->rank; d++)
        if ((axes >> d & 1) && x->dims[d] == 0) return true;
    return false;
}

static hc_value without_axes(hc_emitter *e, hc_value x, unsigned axes) {
    hc_int_list listed = hc_axes_listed(axes, x->rank);
    return axes ? HC_OP_WITH(e, Squeeze, HC_INTS("axes", listed.values, listed.count), x) : x;
}

/* "dtype" casts the input first. Kernels widen as they read, so only a narrowing needs a step. */
static hc_value narrowed(hc_emitter *e, hc_value x, hc_dtype dtype) {
    return hc_dtype_promote(x->dtype, dtype) == dtype ? x : hc_emit_cast(e, x, dtype);
}

void hc_translate_reduce(hc_emitter *e, const hc_reduce_arguments *a) {
    hc_int_list axes = hc_axes_listed(reduced_axes(e, a->dim, a->self), a->self->rank);
    if (!hc_demand_dtype(e, a->out, a->dtype)) return;

    hc_attrs attrs = HC_ATTRS(HC_INTS("axes", axes.values, axes.count),
                              HC_INT("keepdims", a->keep_dim), HC_INT("dtype", a->dtype));
    hc_give(e, a->out,
            hc_emit_op(e, a->op, attrs, HC_VALUES(narrowed(e, a->self, a->out->view.dtype))));
}

void hc_translate_extreme(hc_emitter *e, const hc_extreme_arguments *a) {
    unsigned axes = reduced_axes(e, a->dim, a->self);
    HC_ENSURE(e, !is_empty_along(a->self, axes),
              "self is empty along the axes, so it has no extreme");
    hc_give_exactly(e, a->out, hc_emit_reduced(e, a->op, a->self, axes, a->keep_dim));
}

void hc_translate_truth(hc_emitter *e, const hc_truth_arguments *a) {
    unsigned axes = reduced_axes(e, a->dim, a->self);
    hc_give(e, a->out,
            hc_emit_reduced(e, a->op, hc_emit_cast(e, a->self, ACL_BOOL), axes, a->keep_dim));
}

void hc_translate_norm(hc_emitter *e, const hc_norm_arguments *a) {
    unsigned axes = reduced_axes(e, a->dim, a->self);
    double p = hc_real_at(a->p, 0);
    HC_ENSURE(e, !is_empty_along(a->self, axes) || (p >= 0 && !isinf(p)),
              "an empty self has no such norm");
    hc_give(e, a->out, hc_vector_norm(e, hc_emit_widened(e, a->self), p, axes, a->keep_dim));
}

void hc_translate_variance(hc_emitter *e, const hc_variance_arguments *a) {
    unsigned axes = reduced_axes(e, a->dim, a->self);
    hc_value y =
        hc_moments_of(e, hc_emit_widened(e, a->self), axes, (double)a->correction).variance;
    if (a->takes_root) y = HC_OP(e, Sqrt, y);
    hc_give(e, a->out, a->keep_dim ? y : without_axes(e, y, axes));
}

void hc_translate_scan(hc_emitter *e, const hc_scan_arguments *a) {
    int axis = hc_axis(e, "dim", a->dim, a->self->rank);
    if (!hc_demand_dtype(e, a->out, a->dtype)) return;

    hc_value x = hc_emit_at_rank(e, narrowed(e, a->self, a->out->view.dtype), 1);
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis), HC_INT("dtype", a->dtype));
    hc_give(e, a->out, hc_emit_op(e, a->op, attrs, HC_VALUES(x)));
}

void hc_translate_best(hc_emitter *e, const hc_best_arguments *a) {
    hc_value x = hc_emit_at_rank(e, a->self, 1);
    int axis = hc_axis(e, "dim", a->dim, x->rank);
    hc_value indices = hc_emit_op(e, a->op, HC_ATTRS(HC_INT("axis", axis)), HC_VALUES(x));
    hc_value values = HC_OP_WITH(e, GatherElements, HC_INT("axis", axis), x, indices);

    unsigned dropped = a->keep_dim ? 0 : 1U << axis;
    hc_give(e, a->indices, without_axes(e, indices, dropped));
    hc_give_exactly(e, a->values, without_axes(e, values, dropped));
}

/* The result is always stable and sorted, which is right whichever was asked for. */
void hc_translate_sort(hc_emitter *e, const hc_sort_arguments *a) {
    hc_value x = hc_emit_at_rank(e, a->self, 1), results[2];
    int axis = hc_axis(e, "dim", a->dim, x->rank);
    hc_attrs attrs =
        HC_ATTRS(HC_INT("axis", axis), HC_INT("k", a->keeps_all ? x->dims[axis] : a->k),
                 HC_INT("largest", a->descending));
    hc_emit_outputs(e, &hc_op_TopK, attrs, HC_VALUES(x), results, 2);

    hc_give_exactly(e, a->values, results[0]);
    hc_give(e, a->indices, results[1]);
}
