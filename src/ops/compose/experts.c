#include "ops/compose/experts.h"

#include <math.h>

static hc_ranking rank_along_last(hc_emitter *e, hc_value x, int64_t k, bool is_descending) {
    hc_value results[2];
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", -1), HC_INT("k", k), HC_INT("largest", is_descending));
    hc_emit_outputs(e, &hc_op_TopK, attrs, HC_VALUES(x), results, 2);
    return (hc_ranking){.values = results[0], .places = results[1]};
}

hc_ranking hc_greatest(hc_emitter *e, hc_value x, int64_t k) {
    return rank_along_last(e, x, k, true);
}

hc_ranking hc_ascending(hc_emitter *e, hc_value x) {
    return rank_along_last(e, hc_emit_flattened(e, x), hc_elements(x), false);
}

hc_value hc_count_copies(hc_emitter *e, hc_value chosen, int64_t experts) {
    HC_NEED(e, experts >= 0 && experts < HC_MAX_ELEMENTS, "there cannot be %lld experts",
            (long long)experts);
    hc_value zeros = hc_emit_filled(e, ACL_INT64, HC_LIST(experts + 1), 0);
    hc_value ones = hc_emit_filled(e, ACL_INT64, HC_LIST(hc_elements(chosen)), 1);
    hc_value counts = HC_OP_WITH(e, ScatterElements, HC_STRING("reduction", "add"), zeros,
                                 hc_emit_flattened(e, chosen), ones);
    return hc_emit_slice(e, counts, 0, 0, experts);
}

hc_value hc_running_total(hc_emitter *e, hc_value counts) {
    return HC_OP_WITH(e, CumSum, HC_INT("axis", 0), counts);
}

hc_value hc_rows_of_groups(hc_emitter *e, hc_value table, hc_value ends, int64_t rows) {
    HC_NEED(e, ends->rank == 1 && table->rank > 0 && table->dims[0] == ends->dims[0],
            "%s does not have an entry for each of the groups %s", HC_SHAPE(table), HC_SHAPE(ends));

    /* A row's group is the number of groups that end at or before it. */
    hc_value endings = hc_count_copies(e, hc_emit_slice(e, ends, 0, 0, -1), rows);
    return HC_OP(e, Gather, table, hc_running_total(e, endings));
}

hc_value hc_fetch_copies(hc_emitter *e, hc_value rows, hc_value places, bool may_be_cut) {
    HC_NEED(e, rows->rank == 2, "the rows are %s, and must be a matrix", HC_SHAPE(rows));
    hc_value is_dropped = hc_emit_by(e, &hc_op_Equal, places, -1);
    if (may_be_cut) {
        hc_value is_cut = HC_OP(e, GreaterOrEqual, places, hc_emit_integer(e, rows->dims[0]));
        is_dropped = HC_OP(e, Or, is_dropped, is_cut);
    }

    /* A dropped copy reads the first row, so there must be one. */
    if (rows->dims[0] == 0) rows = hc_emit_filled(e, rows->dtype, HC_LIST(1, rows->dims[1]), 0);
    places = HC_OP(e, Where, is_dropped, hc_emit_number(e, places->dtype, 0), places);
    return HC_OP(e, Where, hc_emit_on_axis(e, &hc_op_Unsqueeze, is_dropped, -1),
                 hc_emit_number(e, rows->dtype, 0), HC_OP(e, Gather, rows, places));
}

hc_value hc_sum_copies(hc_emitter *e, hc_value copies, hc_value weights) {
    copies = hc_emit_widened(e, copies);
    if (!weights) return hc_emit_reduced(e, &hc_op_ReduceSum, copies, 1U << 1, false);
    hc_value rows = hc_emit_on_axis(e, &hc_op_Unsqueeze, hc_emit_widened(e, weights), 1);
    return hc_emit_on_axis(e, &hc_op_Squeeze, HC_OP(e, MatMul, rows, copies), 1);
}

hc_value hc_limit_to_groups(hc_emitter *e, hc_value scores, int64_t groups, int64_t kept,
                            int64_t counted) {
    const int64_t tokens = scores->dims[0], experts = scores->dims[1];
    HC_NEED(e, groups > 0 && experts % groups == 0, "%lld experts do not make %lld equal groups",
            (long long)experts, (long long)groups);
    hc_value grouped = hc_emit_reshape(e, scores, HC_LIST(tokens, groups, experts / groups));
    hc_value best = hc_greatest(e, grouped, counted).values;
    hc_value merits = hc_emit_reduced(e, &hc_op_ReduceSum, best, 1U << 2, false);

    hc_value chosen = hc_greatest(e, merits, kept).places;
    hc_value is_chosen = HC_OP_WITH(e, ScatterElements, HC_INT("axis", 1),
                                    hc_emit_filled(e, ACL_BOOL, HC_LIST(tokens, groups), 0), chosen,
                                    hc_emit_filled(e, ACL_BOOL, HC_LIST(tokens, kept), 1));
    grouped = HC_OP(e, Where, hc_emit_on_axis(e, &hc_op_Unsqueeze, is_chosen, -1), grouped,
                    hc_emit_number(e, scores->dtype, -INFINITY));
    return hc_emit_reshape(e, grouped, HC_LIST(tokens, experts));
}
