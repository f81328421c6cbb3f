#include "ops/compose/emitter.h"

#include <string.h>

#include "ops/compose/complex.h"
#include "ops/transfer.h"

const hc_tensor hc_stand_in = {.dtype = ACL_FLOAT, .rank = 1, .dims = {1, 1, 1, 1, 1, 1, 1, 1}};

void hc_emit_outputs(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs,
                     hc_value *outputs, int output_count) {
    if (HC_ATTEMPT(e, e->sink->add_operation(e, op, attrs, inputs, outputs, output_count))) return;
    for (int i = 0; i < output_count; i++) outputs[i] = &hc_stand_in;
}

hc_value hc_emit_op(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs) {
    hc_value result = &hc_stand_in;
    hc_emit_outputs(e, op, attrs, inputs, &result, 1);
    return result;
}

hc_value *hc_value_list(hc_emitter *e, int count) {
    if (!hc_emitting(e)) return NULL;
    hc_value *list = hc_arena_alloc(e->arena, (size_t)count, sizeof(hc_value));
    if (!list) e->status = HC_NO_MEMORY;
    return list;
}

/* ---- Constants ---- */

hc_status hc_emit_table(hc_emitter *e, hc_dtype dtype, int rank, const int64_t *dims,
                        hc_value *value, void *data) {
    HC_TRY(e->status);
    HC_TRY(hc_shape_check((size_t)rank, dims));
    hc_dtypes allowed = e->sink->part ? HC_STORABLE | HC_COMPLEX : HC_MODEL_TYPES;
    HC_CHECK(hc_dtype_in(dtype, allowed), "tensors of %s are not supported", hc_dtype_name(dtype));

    hc_tensor shape = hc_dense(dtype, rank, dims);
    HC_TRY(e->sink->add_constant(e, &shape, value));
    memcpy(data, &(*value)->data, sizeof(void *));
    return HC_OK;
}

hc_value hc_emit_scalar(hc_emitter *e, hc_dtype dtype, const void *number, hc_dtype given) {
    hc_value value;
    void *data;
    if (!HC_ATTEMPT(e, hc_emit_table(e, dtype, 0, NULL, &value, &data))) return &hc_stand_in;
    hc_convert(data, dtype, 1, number, given, 1, 1);
    return value;
}

hc_value hc_emit_number(hc_emitter *e, hc_dtype dtype, double number) {
    return hc_emit_scalar(e, dtype, &number, ACL_DOUBLE);
}

hc_value hc_emit_integer(hc_emitter *e, int64_t number) {
    return hc_emit_scalar(e, ACL_INT64, &number, ACL_INT64);
}

hc_value hc_emit_filled(hc_emitter *e, hc_dtype dtype, int rank, const int64_t *dims,
                        double number) {
    return hc_emit_expand(e, hc_emit_number(e, dtype, number), rank, dims);
}

hc_value hc_emit_positions(hc_emitter *e, int64_t count, int axis, int rank) {
    hc_value start = hc_emit_integer(e, 0);
    hc_value end = hc_emit_integer(e, count);
    hc_value step = hc_emit_integer(e, 1);
    return hc_emit_along(e, HC_OP(e, Range, start, end, step), axis, rank);
}

double hc_real_at(hc_value constant, int64_t index) {
    hc_tensor element = *constant;
    element.data = hc_element(constant, index);
    return hc_first_real(&element);
}

hc_scalar hc_scalar_of(hc_value constant) {
    hc_scalar scalar = {.is_integer = !hc_dtype_is_float(hc_real_dtype(constant->dtype))};
    hc_dtype held_as = scalar.is_integer ? ACL_INT64 : ACL_DOUBLE;
    hc_convert(&scalar, held_as, 1, constant->data, constant->dtype, 1, 1);
    return scalar;
}

/* ---- Types and arithmetic ---- */

hc_value hc_emit_cast(hc_emitter *e, hc_value x, hc_dtype dtype) {
    if (x->dtype == dtype) return x;
    if (x->data && x->rank == 0) return hc_emit_scalar(e, dtype, x->data, x->dtype);
    if (hc_dtype_is_complex(dtype) && !hc_dtype_is_complex(x->dtype))
        return hc_complex(e, x, hc_emit_number(e, hc_real_dtype(dtype), 0), dtype);
    return HC_OP_WITH(e, Cast, HC_INT("to", dtype), x);
}

hc_value hc_emit_widened(hc_emitter *e, hc_value x) {
    if (!x || !hc_dtype_in(x->dtype, HC_HALVES) || !hc_emitting(e)) return x;
    return x->data ? hc_emit_cast(e, x, ACL_FLOAT) : e->sink->widen(e, x);
}

hc_value hc_emit_by(hc_emitter *e, const hc_op *op, hc_value x, double number) {
    return hc_emit_op(e, op, HC_NO_ATTRS, HC_VALUES(x, hc_emit_number(e, x->dtype, number)));
}

hc_value hc_emit_reduced(hc_emitter *e, const hc_op *op, hc_value x, unsigned axes, bool keeps) {
    hc_int_list listed = hc_axes_listed(axes, x->rank);
    hc_attrs attrs = HC_ATTRS(HC_INTS("axes", listed.values, listed.count),
                              HC_INT("keepdims", keeps), HC_INT("noop_with_empty_axes", 1));
    return hc_emit_op(e, op, attrs, HC_VALUES(x));
}

/* ---- Views ---- */

hc_value hc_emit_reshape(hc_emitter *e, hc_value x, int rank, const int64_t *dims) {
    bool is_same = hc_present(x) && rank == x->rank;
    for (int d = 0; is_same && d < rank; d++) is_same = dims[d] == x->dims[d];
    if (is_same) return x;

    hc_attrs attrs = HC_ATTRS(HC_INTS("shape", dims, rank), HC_INT("allowzero", 1));
    return hc_emit_op(e, &hc_op_Reshape, attrs, HC_VALUES(x));
}

hc_value hc_emit_expand(hc_emitter *e, hc_value x, int rank, const int64_t *dims) {
    return HC_OP_WITH(e, Expand, HC_INTS("shape", dims, rank), x);
}

hc_value hc_emit_transpose(hc_emitter *e, hc_value x, int rank, const int64_t *order) {
    return HC_OP_WITH(e, Transpose, HC_INTS("perm", order, rank), x);
}

hc_value hc_emit_move_axis(hc_emitter *e, hc_value x, int from, int to) {
    if (from == to) return x;
    int64_t order[HC_MAX_RANK], next = 0;
    for (int d = 0; d < x->rank; d++) {
        if (d == to) {
            order[d] = from;
            continue;
        }
        if (next == from) next++;
        order[d] = next++;
    }
    return hc_emit_transpose(e, x, x->rank, order);
}

hc_value hc_emit_slice(hc_emitter *e, hc_value x, int axis, int64_t start, int64_t end) {
    hc_attrs attrs = HC_ATTRS(HC_INT("starts", start), HC_INT("ends", end), HC_INT("axes", axis));
    return hc_emit_op(e, &hc_op_Slice, attrs, HC_VALUES(x));
}

hc_value hc_emit_pick(hc_emitter *e, hc_value x, int axis, int64_t place) {
    return hc_emit_on_axis(e, &hc_op_Squeeze, hc_emit_slice(e, x, axis, place, place + 1), axis);
}

hc_value hc_emit_on_axis(hc_emitter *e, const hc_op *op, hc_value x, int axis) {
    return hc_emit_op(e, op, HC_ATTRS(HC_INT("axes", axis)), HC_VALUES(x));
}

hc_value hc_emit_along(hc_emitter *e, hc_value list, int axis, int rank) {
    int64_t dims[2 * HC_MAX_RANK]; /* a rank that is too large is for the reshape to refuse */
    for (int d = 0; d < rank; d++) dims[d] = d == axis ? hc_elements(list) : 1;
    return hc_emit_reshape(e, list, rank, dims);
}

hc_value hc_emit_flattened(hc_emitter *e, hc_value x) {
    return hc_emit_along(e, x, 0, 1);
}

hc_value hc_emit_at_rank(hc_emitter *e, hc_value x, int rank) {
    HC_NEED(e, rank <= HC_MAX_RANK, "a tensor would have %d dimensions, and the limit is %d", rank,
            HC_MAX_RANK);
    hc_tensor shape = *x;
    while (shape.rank < rank) shape = hc_view_insert(&shape, 0);
    return hc_emit_reshape(e, x, shape.rank, shape.dims);
}

hc_value hc_emit_trimmed(hc_emitter *e, hc_value x, int axis, hc_value count) {
    return hc_emitting(e) ? e->sink->trim(e, x, axis, count) : &hc_stand_in;
}
