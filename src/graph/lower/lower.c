#include "graph/lower/lower.h"

#include <string.h>

#include "ops/transfer.h"

/* Nothing writes to it, since nothing is added after a failure. */
static hc_value stand_in = {.name = "", .tensor = {ACL_FLOAT, 1, {1, 1, 1, 1, 1, 1, 1, 1}}};

void hc_emit_outputs(hc_lowering *l, const char *name, hc_attrs attrs, hc_value *const *inputs,
                     int count, hc_value **outputs, int output_count) {
    const hc_op *op = hc_op_find(name);
    hc_node_spec spec = {
        op ? op : &hc_composite_find(name)->op, l->spec->name, attrs, inputs, count, output_count};
    if (l->status == HC_OK) l->status = hc_graph_add_part(l->graph, &spec, outputs);
    for (int i = 0; l->status != HC_OK && i < output_count; i++) outputs[i] = &stand_in;
}

hc_value *hc_emit_op(hc_lowering *l, const char *op, hc_attrs attrs, hc_value *const *inputs,
                     int count) {
    hc_value *result = &stand_in;
    hc_emit_outputs(l, op, attrs, inputs, count, &result, 1);
    return result;
}

hc_status hc_emit_table(hc_lowering *l, hc_dtype dtype, int rank, const int64_t *dims,
                        hc_value **value, void *data) {
    HC_TRY(l->status);
    HC_TRY(hc_graph_add_value(l->graph, l->spec->name, dtype, (size_t)rank, dims, NULL, value));
    hc_tensor *t = &(*value)->tensor;
    if (hc_graph_afford(l->graph, hc_dense_bytes(t)) != HC_OK)
        return hc_fail_within(HC_INVALID, "its table of %s is too large", HC_SHAPE(t));
    t->data = hc_arena_alloc(&l->graph->arena, hc_dense_bytes(t), 1);
    memcpy(data, &t->data, sizeof t->data);
    return t->data ? HC_OK : HC_NO_MEMORY;
}

static hc_value *emit_scalar(hc_lowering *l, hc_dtype dtype, const void *number, hc_dtype given) {
    hc_value *value;
    void *data;
    l->status = hc_emit_table(l, dtype, 0, NULL, &value, &data);
    if (l->status != HC_OK) return &stand_in;
    hc_convert(data, dtype, 1, number, given, 1, 1);
    return value;
}

hc_value *hc_emit_number(hc_lowering *l, hc_dtype dtype, double number) {
    return emit_scalar(l, dtype, &number, ACL_DOUBLE);
}

hc_value *hc_emit_integer(hc_lowering *l, int64_t number) {
    return emit_scalar(l, ACL_INT64, &number, ACL_INT64);
}

hc_value *hc_emit_positions(hc_lowering *l, int64_t count, int axis, int rank) {
    hc_value *zero = hc_emit_integer(l, 0), *end = hc_emit_integer(l, count),
             *one = hc_emit_integer(l, 1);
    return hc_emit_along(l, HC_OP(l, "Range", zero, end, one), axis, rank);
}

hc_value *hc_emit_by(hc_lowering *l, const char *op, hc_value *x, double number) {
    return HC_OP(l, op, x, hc_emit_number(l, x->tensor.dtype, number));
}

hc_value *hc_emit_cast(hc_lowering *l, hc_value *x, hc_dtype dtype) {
    return x->tensor.dtype == dtype ? x : HC_OP_WITH(l, "Cast", HC_INT("to", dtype), x);
}

hc_value *hc_emit_reshape(hc_lowering *l, hc_value *x, int rank, const int64_t *dims) {
    return hc_emit_op(l, "Reshape", HC_ATTRS(HC_INTS("shape", dims, rank), HC_INT("allowzero", 1)),
                      &x, 1);
}

hc_value *hc_emit_expand(hc_lowering *l, hc_value *x, int rank, const int64_t *dims) {
    return HC_OP_WITH(l, "Expand", HC_INTS("shape", dims, rank), x);
}

hc_value *hc_emit_transpose(hc_lowering *l, hc_value *x, int rank, const int64_t *order) {
    return HC_OP_WITH(l, "Transpose", HC_INTS("perm", order, rank), x);
}

hc_value *hc_emit_move_axis(hc_lowering *l, hc_value *x, int from, int to) {
    int64_t order[HC_MAX_RANK];
    for (int d = 0, next = 0; d < x->tensor.rank; d++) {
        if (d != to) next += next == from;
        order[d] = d == to ? from : next++;
    }
    return from == to ? x : hc_emit_transpose(l, x, x->tensor.rank, order);
}

hc_value *hc_emit_slice(hc_lowering *l, hc_value *x, int axis, int64_t start, int64_t end) {
    return hc_emit_op(l, "Slice",
                      HC_ATTRS(HC_INT("starts", start), HC_INT("ends", end), HC_INT("axes", axis)),
                      &x, 1);
}

hc_value *hc_emit_pick(hc_lowering *l, hc_value *x, int axis, int64_t place) {
    return hc_emit_on_axis(l, "Squeeze", hc_emit_slice(l, x, axis, place, place + 1), axis);
}

hc_value *hc_emit_on_axis(hc_lowering *l, const char *op, hc_value *x, int axis) {
    return HC_OP_WITH(l, op, HC_INT("axes", axis), x);
}

hc_value *hc_emit_along(hc_lowering *l, hc_value *list, int axis, int rank) {
    int64_t dims[2 * HC_MAX_RANK];
    for (int d = 0; d < rank; d++) dims[d] = d == axis ? hc_elements(&list->tensor) : 1;
    return hc_emit_reshape(l, list, rank, dims);
}

hc_value *hc_emit_trimmed(hc_lowering *l, hc_value *x, int axis, hc_value *count) {
    if (l->graph->guess && !hc_is_constant(count))
        return l->graph->guess == HC_GUESS_MOST ? x : hc_emit_slice(l, x, axis, 0, 0);
    return hc_emit_op(l, "Slice", HC_ATTRS(HC_INT("starts", 0), HC_INT("axes", axis)),
                      HC_VALUES(x, NULL, count));
}

hc_status hc_lowering_ints(const hc_lowering *l, const char *name, int input, hc_int_list *list) {
    return hc_int_list_read(l->attrs, name,
                            input >= 0 && l->in[input] ? l->in[input]->tensor : HC_ABSENT, list);
}

hc_status hc_lowering_axis(const hc_lowering *l, int64_t fallback, int rank, int *axis) {
    return hc_axis_resolve(hc_attr_int(l->attrs, "axis", fallback), rank, axis);
}

double hc_real_at(const hc_value *constant, int64_t index) {
    hc_tensor element = constant->tensor;
    element.data = hc_element(&element, index);
    return hc_first_real(&element);
}

hc_status hc_lowering_number(const hc_lowering *l, int input, double fallback, double *number) {
    const hc_value *value = l->in[input];
    HC_CHECK(!value || hc_elements(&value->tensor) == 1, "input %d is %s, and must be one number",
             input, HC_SHAPE(&value->tensor));
    *number = value ? hc_real_at(value, 0) : fallback;
    return HC_OK;
}
