/* Reductions and running totals. */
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

/* "dtype" casts the input first. Kernels widen as they read, so only a narrowing needs a step,
 * and a change from real to complex. */
static hc_value narrowed(hc_emitter *e, hc_value x, hc_dtype dtype) {
    bool only_widens = hc_dtype_promote(x->dtype, dtype) == dtype &&
                       hc_dtype_is_complex(x->dtype) == hc_dtype_is_complex(dtype);
    return only_widens ? x : hc_emit_cast(e, x, dtype);
}

void hc_translate_reduce(hc_emitter *e, const hc_reduce_arguments *a) {
    hc_int_list axes = hc_axes_listed(reduced_axes(e, a->dim, a->self), a->self->rank);
    if (!hc_demand_dtype(e, a->out, a->dtype)) return;

    hc_value x = a->self;
    if (a->skips_nan && hc_dtype_is_float(x->dtype))
        x = hc_emit_op(e, &hc_op_NanToNum,
                       HC_ATTRS(HC_REAL("posinf", INFINITY), HC_REAL("neginf", -INFINITY)),
                       HC_VALUES(x));
    hc_attrs attrs = HC_ATTRS(HC_INTS("axes", axes.values, axes.count),
                              HC_INT("keepdims", a->keep_dim), HC_INT("dtype", a->dtype));
    hc_give(e, a->out, hc_emit_op(e, a->op, attrs, HC_VALUES(narrowed(e, x, a->out->view.dtype))));
}

void hc_translate_extremes(hc_emitter *e, const hc_extremes_arguments *a) {
    unsigned axes = reduced_axes(e, a->dim, a->self);
    HC_ENSURE(e, !is_empty_along(a->self, axes),
              "self is empty along the axes, so it has no extreme");

    if (a->least)
        hc_give_exactly(e, a->least,
                        hc_emit_reduced(e, &hc_op_ReduceMin, a->self, axes, a->keep_dim));
    if (a->greatest)
        hc_give_exactly(e, a->greatest,
                        hc_emit_reduced(e, &hc_op_ReduceMax, a->self, axes, a->keep_dim));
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
    if (a->has_dtype && !hc_demand_dtype(e, a->out, hc_real_dtype((hc_dtype)a->dtype))) return;

    hc_value x = a->self;
    bool is_double = hc_real_dtype(a->out->view.dtype) == ACL_DOUBLE;
    if (hc_dtype_is_complex(x->dtype))
        x = HC_OP_WITH(e, Abs, HC_INT("dtype", is_double ? ACL_COMPLEX128 : x->dtype), x);
    x = is_double ? hc_emit_cast(e, x, ACL_DOUBLE) : hc_emit_widened(e, x);
    hc_give(e, a->out, hc_vector_norm(e, x, p, axes, a->keep_dim));
}

void hc_translate_variance(hc_emitter *e, const hc_variance_arguments *a) {
    unsigned axes = reduced_axes(e, a->dim, a->self), dropped = a->keep_dim ? 0 : axes;
    hc_moments moments = hc_moments_of(e, hc_emit_widened(e, a->self), axes, (double)a->correction);
    hc_value spread = a->takes_root ? HC_OP(e, Sqrt, moments.variance) : moments.variance;

    hc_give(e, a->out, without_axes(e, spread, dropped));
    hc_give(e, a->mean_out, without_axes(e, moments.mean, dropped));
}

void hc_translate_log_sum_exp(hc_emitter *e, const hc_log_sum_exp_arguments *a) {
    hc_value x = hc_dtype_is_float(a->self->dtype) ? a->self : hc_emit_cast(e, a->self, ACL_FLOAT);
    unsigned axes = reduced_axes(e, a->dim, x);
    hc_give(e, a->out, hc_emit_reduced(e, &hc_composite_ReduceLogSumExp, x, axes, a->keep_dim));
}

void hc_translate_scan(hc_emitter *e, const hc_scan_arguments *a) {
    int64_t dim = a->dim_scalar ? hc_scalar_integer(hc_scalar_of(a->dim_scalar)) : a->dim;
    int axis = hc_axis(e, "dim", dim, a->self->rank);
    if (!hc_demand_dtype(e, a->out, a->dtype)) return;

    hc_value x = hc_emit_at_rank(e, narrowed(e, a->self, a->out->view.dtype), 1);
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis), HC_INT("dtype", a->dtype));
    hc_give(e, a->out, hc_emit_op(e, a->op, attrs, HC_VALUES(x)));
}

void hc_translate_running_extreme(hc_emitter *e, const hc_running_extreme_arguments *a) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", hc_axis(e, "dim", a->dim, a->self->rank)));
    hc_value results[2];
    hc_emit_outputs(e, a->op, attrs, HC_VALUES(hc_emit_at_rank(e, a->self, 1)), results, 2);

    hc_give_exactly(e, a->values, results[0]);
    hc_give(e, a->indices, results[1]);
}
