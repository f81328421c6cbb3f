/* Ranking, searching and counting. */
#include <math.h>

#include "aclnn/arguments/order.h"
#include "ops/compose/measure.h"
#include "ops/compose/select.h"
#include "ops/compose/update.h"

/* ---- Ranking ---- */

/* `indices` has one place along the axis. */
static void give_chosen(hc_emitter *e, hc_value x, int axis, hc_value indices, bool keeps_axis,
                        hc_out values_out, hc_out indices_out) {
    hc_value values = HC_OP_WITH(e, GatherElements, HC_INT("axis", axis), x, indices);
    if (!keeps_axis) {
        values = hc_emit_on_axis(e, &hc_op_Squeeze, values, axis);
        indices = hc_emit_on_axis(e, &hc_op_Squeeze, indices, axis);
    }
    hc_give(e, indices_out, indices);
    hc_give_exactly(e, values_out, values);
}

void hc_translate_best(hc_emitter *e, const hc_best_arguments *a) {
    hc_value x = hc_emit_at_rank(e, a->self, 1);
    int axis = hc_axis(e, "dim", a->dim, x->rank);
    hc_value indices = hc_emit_op(e, a->op, HC_ATTRS(HC_INT("axis", axis)), HC_VALUES(x));
    give_chosen(e, x, axis, indices, a->keep_dim, a->values, a->indices);
}

/* A form that gives no indices takes all the elements together. */
void hc_translate_kth(hc_emitter *e, const hc_kth_arguments *a) {
    hc_value x = a->indices ? hc_emit_at_rank(e, a->self, 1) : hc_emit_flattened(e, a->self);
    int axis = hc_axis(e, "dim", a->dim, x->rank);
    if (!a->indices && hc_elements(x) == 0) {
        hc_give_exactly(e, a->values, hc_emit_number(e, x->dtype, NAN));
        return;
    }

    hc_attrs attrs =
        HC_ATTRS(HC_INT("axis", axis), HC_STRING("choice", a->choice), HC_INT("k", a->k));
    hc_value indices = hc_emit_op(e, &hc_op_ArgKth, attrs, HC_VALUES(x));
    give_chosen(e, x, axis, indices, a->keep_dim, a->values, a->indices);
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

/* ---- Searching ---- */

void hc_translate_search(hc_emitter *e, const hc_search_arguments *a) {
    if (!hc_demand_dtype(e, a->out, a->out_int32 ? ACL_INT32 : ACL_INT64)) return;
    hc_value sequences = a->sorted_sequence;
    if (a->sorter) {
        HC_ENSURE(e, hc_same_shape(a->sorter, sequences),
                  "sorter must have the shape of sortedSequence");
        sequences = HC_OP_WITH(e, GatherElements, HC_INT("axis", -1), sequences, a->sorter);
    }

    hc_dtype common = hc_result_type(HC_VALUES(sequences, a->self));
    hc_give(e, a->out,
            HC_OP_WITH(e, SearchSorted, HC_INT("right", a->right),
                       hc_emit_cast(e, sequences, common), hc_emit_cast(e, a->self, common)));
}

/* One of the two is a scalar. */
void hc_translate_is_in(hc_emitter *e, const hc_is_in_arguments *a) {
    hc_dtype common = hc_result_type(HC_VALUES(a->element, a->test_elements));
    hc_value found = HC_OP(e, Equal, hc_emit_cast(e, a->element, common),
                           hc_emit_cast(e, a->test_elements, common));
    if (a->test_elements->rank > 0)
        found = hc_emit_reduced(e, &hc_op_ReduceMax, found, hc_axes_from(0, found->rank), false);
    hc_give(e, a->out, a->invert ? HC_OP(e, Not, found) : found);
}

/* ---- Counting ---- */

void hc_translate_histogram(hc_emitter *e, const hc_histogram_arguments *a) {
    hc_value counts =
        hc_histogram(e, a->self, a->bins, hc_real_at(a->min, 0), hc_real_at(a->max, 0));
    hc_give(e, a->out, counts);
}

/* The caller has found the greatest label, and sized the output for it. */
void hc_translate_bincount(hc_emitter *e, const hc_bincount_arguments *a) {
    const hc_tensor *out = &a->out->view;
    HC_ENSURE(e, a->self->rank == 1 && out->rank == 1 && out->dims[0] >= a->minlength,
              "self must be a vector, and out one of at least minlength");
    hc_value labels = hc_emit_cast(e, a->self, ACL_INT64);

    if (a->weights)
        hc_give(
            e, a->out,
            hc_sum_by_label(e, hc_emit_cast(e, a->weights, out->dtype), 0, labels, out->dims[0]));
    else
        hc_give(e, a->out, hc_count_labels(e, labels, out->dims[0]));
}

/* An output that was not asked for is still written if it has room. */
static bool is_wanted(hc_out out, bool was_asked_for) {
    return out && (was_asked_for || hc_elements(&out->view) > 0);
}

/* The result is sorted whether or not that was asked for, unless it is consecutive. */
void hc_translate_unique(hc_emitter *e, const hc_unique_arguments *a) {
    enum { NO_DIM = 1000 };
    bool flattens = a->dim == NO_DIM;
    hc_value x = flattens ? hc_emit_flattened(e, a->self) : a->self;
    int axis = flattens ? 0 : hc_axis(e, "dim", a->dim, x->rank);
    HC_ENSURE(e, x->rank > 0, "self has no axes");

    hc_distinct distinct = hc_find_distinct(e, x, axis, a->is_consecutive);
    hc_value values = HC_OP_WITH(e, Gather, HC_INT("axis", axis), x, distinct.firsts);
    hc_give_exactly(e, a->out, hc_emit_trimmed(e, values, axis, distinct.count));

    if (is_wanted(a->inverse_out, a->return_inverse))
        hc_give(e, a->inverse_out,
                flattens ? hc_emit_reshape(e, distinct.inverse, a->self->rank, a->self->dims)
                         : distinct.inverse);
    if (is_wanted(a->counts_out, a->return_counts))
        hc_give(e, a->counts_out, hc_emit_trimmed(e, distinct.counts, 0, distinct.count));
}
