#include "ops/compose/measure.h"

#include <math.h>

#include "ops/compose/statistics.h"
#include "ops/compose/update.h"

hc_value hc_limit_norm(hc_emitter *e, hc_value x, int axis, double p, double most) {
    const double epsilon = 1e-7; /* as in PyTorch */
    unsigned others = hc_axes_from(0, x->rank) & ~(1U << axis);
    x = hc_emit_widened(e, x);
    hc_value norms = hc_vector_norm(e, x, p, others, true);

    hc_value limit = hc_emit_number(e, norms->dtype, most);
    hc_value shrinking = HC_OP(e, Div, limit, hc_emit_by(e, &hc_op_Add, norms, epsilon));
    hc_value factors = HC_OP(e, Where, HC_OP(e, Greater, norms, limit), shrinking,
                             hc_emit_number(e, norms->dtype, 1));
    return HC_OP(e, Mul, x, factors);
}

hc_value hc_cross_product(hc_emitter *e, hc_value a, hc_value b, int axis) {
    HC_NEED(e, a->rank == b->rank && axis < a->rank && a->dims[axis] == 3 && b->dims[axis] == 3,
            "%s and %s must have one rank, and 3 places along axis %d", HC_SHAPE(a), HC_SHAPE(b),
            axis);
    hc_value lefts[3], rights[3], parts[3];
    for (int i = 0; i < 3; i++) {
        lefts[i] = hc_emit_slice(e, hc_emit_widened(e, a), axis, i, i + 1);
        rights[i] = hc_emit_slice(e, hc_emit_widened(e, b), axis, i, i + 1);
    }

    for (int i = 0; i < 3; i++) {
        int next = (i + 1) % 3, last = (i + 2) % 3;
        hc_value forward = HC_OP(e, Mul, lefts[next], rights[last]);
        parts[i] =
            HC_OP_WITH(e, AddProduct, HC_INT("alpha", -1), forward, lefts[last], rights[next]);
    }
    return hc_emit_op(e, &hc_op_Concat, HC_ATTRS(HC_INT("axis", axis)), hc_first_values(parts, 3));
}

/* ---- Distances ---- */

/* The axes before the last two, which a and b broadcast to. */
static bool find_batch(hc_emitter *e, hc_value a, hc_value b, hc_tensor *batch) {
    if (!HC_DEMAND(e, a->rank >= 2 && b->rank >= 2, "the points must be rows of matrices"))
        return false;
    hc_tensor other = *b;
    *batch = *a;
    batch->rank -= 2;
    other.rank -= 2;
    return HC_ATTEMPT(e, hc_broadcast_shapes(batch, &other));
}

static hc_tensor with_matrices(const hc_tensor *batch, hc_value matrices) {
    hc_tensor shape = *batch;
    shape.dims[shape.rank++] = matrices->dims[matrices->rank - 2];
    shape.dims[shape.rank++] = matrices->dims[matrices->rank - 1];
    return shape;
}

static hc_value join_batch(hc_emitter *e, hc_value x, const hc_tensor *batch) {
    HC_NEED(e, x->rank >= 2, "%s must be a matrix, or a batch of them", HC_SHAPE(x));
    hc_tensor shape = with_matrices(batch, x);
    return hc_emit_reshape(e, hc_emit_expand(e, x, shape.rank, shape.dims),
                           HC_LIST(hc_elements(batch), x->dims[x->rank - 2], x->dims[x->rank - 1]));
}

static hc_value split_batch(hc_emitter *e, hc_value x, const hc_tensor *batch) {
    if (!hc_emitting(e)) return &hc_stand_in;
    hc_tensor shape = with_matrices(batch, x);
    return hc_emit_reshape(e, x, shape.rank, shape.dims);
}

hc_value hc_distances(hc_emitter *e, hc_value a, hc_value b, double p) {
    hc_tensor batch;
    if (!find_batch(e, a, b, &batch)) return &hc_stand_in;
    hc_value distances = HC_OP_WITH(e, Distances, HC_REAL("p", p), join_batch(e, a, &batch),
                                    join_batch(e, b, &batch));
    return split_batch(e, distances, &batch);
}

hc_value hc_distances_gradient(hc_emitter *e, hc_value a, hc_value b, double p, hc_value distances,
                               hc_value gradient) {
    hc_tensor batch;
    if (!find_batch(e, a, b, &batch)) return &hc_stand_in;
    hc_value result = HC_OP_WITH(e, DistanceGradient, HC_REAL("p", p), join_batch(e, a, &batch),
                                 join_batch(e, b, &batch), join_batch(e, distances, &batch),
                                 join_batch(e, gradient, &batch));
    return split_batch(e, result, &batch);
}

/* ---- Histograms ---- */

hc_value hc_histogram(hc_emitter *e, hc_value x, int64_t bins, double low, double high) {
    HC_NEED(e, bins > 0 && bins < HC_MAX_ELEMENTS, "there cannot be %lld bins", (long long)bins);
    HC_NEED(e, isfinite(low) && isfinite(high) && low <= high, "the range cannot be from %g to %g",
            low, high);
    x = hc_emit_flattened(e, x);
    x = hc_dtype_is_float(x->dtype) ? hc_emit_widened(e, x) : hc_emit_cast(e, x, ACL_DOUBLE);

    hc_value start = hc_emit_number(e, x->dtype, low), end = hc_emit_number(e, x->dtype, high);
    if (low == high) {
        hc_value least = hc_emit_reduced(e, &hc_op_ReduceMin, x, 1, false);
        hc_value greatest = hc_emit_reduced(e, &hc_op_ReduceMax, x, 1, false);
        hc_value margin = hc_emit_cast(e, HC_OP(e, Equal, least, greatest), x->dtype);
        start = HC_OP(e, Sub, least, margin);
        end = HC_OP(e, Add, greatest, margin);
    }

    /* What is out of range goes in one more bin, which is dropped. */
    hc_value scaled = hc_emit_by(e, &hc_op_Mul, HC_OP(e, Sub, x, start), (double)bins);
    hc_value places = hc_emit_cast(e, HC_OP(e, Div, scaled, HC_OP(e, Sub, end, start)), ACL_INT64);
    hc_value is_inside = HC_OP(e, Equal, HC_OP(e, Clip, x, start, end), x);
    hc_value labels =
        HC_OP(e, Where, is_inside, HC_OP(e, Min, places, hc_emit_integer(e, bins - 1)),
              hc_emit_integer(e, bins));
    return hc_emit_slice(e, hc_count_labels(e, labels, bins + 1), 0, 0, bins);
}
