#include "ops/compose/update.h"

#include <string.h>

hc_value hc_scatter(hc_emitter *e, const hc_op *op, const char *reduction, hc_value x, int axis,
                    hc_value index, hc_value updates) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis), HC_STRING("reduction", reduction));
    return hc_emit_op(e, op, attrs, HC_VALUES(x, index, updates));
}

static hc_value filled_like(hc_emitter *e, hc_value shape, hc_dtype dtype, double number) {
    return hc_emit_filled(e, dtype, shape->rank, shape->dims, number);
}

static hc_value scatter_mean(hc_emitter *e, hc_value x, int axis, hc_value index, hc_value updates,
                             bool includes_x) {
    hc_value sums =
        hc_scatter_reduce(e, "add", hc_emit_widened(e, x), axis, index, updates, includes_x);
    hc_value counts = hc_scatter_reduce(e, "add", filled_like(e, x, ACL_INT64, 1), axis, index,
                                        filled_like(e, index, ACL_INT64, 1), includes_x);

    const hc_op *divide = hc_dtype_is_float(x->dtype) ? &hc_op_Div : &hc_op_FloorDiv;
    return hc_emit_op(e, divide, HC_ATTRS(HC_INT("dtype", x->dtype)), HC_VALUES(sums, counts));
}

hc_value hc_scatter_reduce(hc_emitter *e, const char *reduction, hc_value x, int axis,
                           hc_value index, hc_value updates, bool includes_x) {
    if (strcmp(reduction, "mean") == 0) return scatter_mean(e, x, axis, index, updates, includes_x);

    if (!includes_x) {
        hc_value neutral = updates; /* any of an element's updates will do for an extreme */
        if (strcmp(reduction, "add") == 0) neutral = filled_like(e, index, x->dtype, 0);
        if (strcmp(reduction, "mul") == 0) neutral = filled_like(e, index, x->dtype, 1);
        x = hc_scatter(e, &hc_op_ScatterElements, "none", x, axis, index, neutral);
    }
    return hc_scatter(e, &hc_op_ScatterElements, reduction, x, axis, index, updates);
}

hc_value hc_masked_scatter(hc_emitter *e, hc_value x, hc_value mask, hc_value source) {
    HC_NEED(e, hc_broadcasts_to(mask, x), "the mask %s does not broadcast to %s", HC_SHAPE(mask),
            HC_SHAPE(x));
    hc_value is_set = hc_emit_cast(e, mask, ACL_BOOL);
    is_set = hc_emit_flattened(e, hc_emit_expand(e, is_set, x->rank, x->dims));

    /* Counting from 1 leaves place 0 for the elements before the first that is set. */
    hc_value places =
        hc_emit_op(e, &hc_op_CumSum, HC_ATTRS(HC_INT("axis", 0), HC_INT("dtype", ACL_INT64)),
                   HC_VALUES(is_set));
    hc_value usable = hc_emit_slice(e, hc_emit_flattened(e, source), 0, 0, hc_elements(x));
    hc_value table = HC_OP(e, Concat, hc_emit_filled(e, x->dtype, HC_LIST(1), 0), usable);
    hc_value taken = HC_OP(e, Gather, table, hc_emit_reshape(e, places, x->rank, x->dims));
    return HC_OP(e, Where, mask, taken, x);
}

void hc_diagonal_subscripts(hc_emitter *e, int64_t count, int rank, hc_value *subscripts) {
    hc_value positions = hc_emit_positions(e, count, 0, 1);
    for (int d = 0; d < rank; d++) subscripts[d] = positions;
}

hc_value hc_fill_diagonal(hc_emitter *e, hc_value x, hc_value number, bool wraps) {
    HC_NEED(e, x->rank >= 2, "%s has no diagonal", HC_SHAPE(x));
    for (int d = 1; d < x->rank && x->rank > 2; d++)
        HC_NEED(e, x->dims[d] == x->dims[0], "the axes of %s must have one size", HC_SHAPE(x));

    hc_value inputs[2 + HC_MAX_RANK] = {x, number}, *subscripts = inputs + 2;
    int64_t rows = x->dims[0], columns = x->dims[1];
    if (wraps && rows > columns && columns > 0) {
        int64_t count = (rows * columns + columns) / (columns + 1);
        hc_value width = hc_emit_integer(e, columns);
        hc_value places =
            HC_OP(e, Mul, hc_emit_positions(e, count, 0, 1), hc_emit_integer(e, columns + 1));
        subscripts[0] = HC_OP(e, Div, places, width);
        subscripts[1] = HC_OP(e, Mod, places, width);
    } else {
        hc_diagonal_subscripts(e, HC_MIN(rows, columns), x->rank, subscripts);
    }
    return hc_emit_op(e, &hc_op_IndexPut, HC_NO_ATTRS, hc_first_values(inputs, 2 + x->rank));
}

hc_value hc_sum_by_label(hc_emitter *e, hc_value x, int axis, hc_value labels, int64_t count) {
    hc_tensor groups = *x;
    groups.dims[axis] = count;
    hc_attrs attrs =
        HC_ATTRS(HC_INT("axis", axis), HC_STRING("reduction", "add"), HC_INT("wraps", 0));
    return hc_emit_op(e, &hc_op_ScatterSlices, attrs,
                      HC_VALUES(filled_like(e, &groups, x->dtype, 0), labels, x));
}

hc_value hc_count_labels(hc_emitter *e, hc_value labels, int64_t count) {
    return hc_sum_by_label(e, filled_like(e, labels, ACL_INT64, 1), 0, labels, count);
}

hc_value hc_embedding_gradient(hc_emitter *e, hc_value gradient, hc_value indices, int64_t rows,
                               int64_t padding, bool divides_by_frequency) {
    HC_NEED(e, gradient->rank > 0, "the gradient has no axes");
    hc_value labels = hc_emit_flattened(e, indices);
    hc_value terms =
        hc_emit_reshape(e, hc_emit_widened(e, gradient),
                        HC_LIST(hc_elements(indices), gradient->dims[gradient->rank - 1]));

    if (padding >= 0) {
        hc_value is_padding =
            HC_OP(e, Equal, hc_emit_along(e, labels, 0, 2), hc_emit_integer(e, padding));
        terms = HC_OP(e, Where, is_padding, hc_emit_number(e, terms->dtype, 0), terms);
    }
    hc_value sums = hc_sum_by_label(e, terms, 0, labels, rows);
    if (!divides_by_frequency) return sums;

    hc_value frequencies = hc_emit_by(e, &hc_op_Max, hc_count_labels(e, labels, rows), 1);
    return HC_OP_WITH(e, Div, HC_INT("dtype", sums->dtype), sums,
                      hc_emit_along(e, frequencies, 0, 2));
}
