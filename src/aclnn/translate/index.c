/* Reading and writing through indices. As in PyTorch, a tensor with no axes is indexed as a vector
 * of one. */
#include "aclnn/arguments/index.h"
#include "ops/compose/complex.h"
#include "ops/compose/select.h"
#include "ops/compose/update.h"

static hc_value as_vector(hc_emitter *e, hc_value x) {
    return hc_emit_at_rank(e, x, 1);
}

static hc_value index_vector(hc_emitter *e, hc_value index) {
    HC_NEED(e, index->rank <= 1, "index must be a vector");
    return as_vector(e, index);
}

/* A scalar takes the type of self, and a tensor must have it. */
static hc_value updates_for(hc_emitter *e, hc_value self, const char *name, hc_value updates) {
    HC_NEED(e, updates->data || updates->dtype == self->dtype, "%s must have the type of self",
            name);
    return hc_emit_cast(e, updates, self->dtype);
}

/* ---- Along one axis ---- */

static hc_value gather(hc_emitter *e, const hc_op *op, hc_value x, int64_t dim, hc_value index) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", hc_axis(e, "dim", dim, x->rank)));
    return hc_emit_op(e, op, attrs, HC_VALUES(as_vector(e, x), index));
}

void hc_translate_gather(hc_emitter *e, const hc_gather_arguments *a) {
    bool is_by_element = a->op == &hc_op_GatherElements;
    if (is_by_element && hc_elements(a->index) == 0) { /* PyTorch lets it have any shape */
        hc_give_exactly(e, a->out, hc_emit_cast(e, a->index, a->self->dtype));
        return;
    }
    hc_value index = is_by_element ? as_vector(e, a->index) : a->index;
    hc_give_exactly(e, a->out, gather(e, a->op, a->self, a->dim, index));
}

void hc_translate_index_select(hc_emitter *e, const hc_index_select_arguments *a) {
    hc_give_exactly(e, a->out,
                    gather(e, &hc_op_Gather, a->self, a->dim, index_vector(e, a->index)));
}

void hc_translate_scatter(hc_emitter *e, const hc_scatter_arguments *a) {
    static const char *const reductions[] = {"none", "add", "mul", "max", "min", "mean"};
    int axis = hc_axis(e, "dim", a->dim, a->self->rank);
    hc_value index = as_vector(e, a->index), updates = updates_for(e, a->self, "src", a->src);
    if (hc_elements(index) == 0) { /* PyTorch lets it have any shape */
        hc_give_exactly(e, a->out, a->self);
        return;
    }

    if (updates->rank == 0) updates = hc_emit_expand(e, updates, index->rank, index->dims);
    hc_give_exactly(e, a->out,
                    hc_scatter_reduce(e, reductions[a->reduce], as_vector(e, a->self), axis, index,
                                      updates, a->include_self));
}

static hc_value scatter_slices(hc_emitter *e, const char *reduction, hc_value x, int64_t dim,
                               hc_value index, hc_value updates) {
    return hc_scatter(e, &hc_op_ScatterSlices, reduction, as_vector(e, x),
                      hc_axis(e, "dim", dim, x->rank), index_vector(e, index),
                      as_vector(e, updates));
}

void hc_translate_index_copy(hc_emitter *e, const hc_index_copy_arguments *a) {
    hc_value updates = updates_for(e, a->self, "source", a->source);
    hc_give_exactly(e, a->out, scatter_slices(e, "none", a->self, a->dim, a->index, updates));
}

void hc_translate_index_add(hc_emitter *e, const hc_index_add_arguments *a) {
    hc_value updates = updates_for(e, a->self, "source", a->source);
    if (!hc_is_number(a->alpha, 1))
        updates = hc_apply(e, &hc_op_Mul, HC_NO_ATTRS, HC_VALUES(updates, a->alpha),
                           hc_working_dtype(updates->dtype));
    hc_give_exactly(e, a->out, scatter_slices(e, "add", a->self, a->dim, a->index, updates));
}

static hc_value listed_index(hc_emitter *e, hc_ints list, int64_t size) {
    int64_t count = (int64_t)list.count, *places;
    hc_value index;
    if (!HC_ATTEMPT(e, hc_emit_table(e, ACL_INT64, 1, &count, &index, &places)))
        return &hc_stand_in;

    for (int64_t i = 0; i < count; i++) {
        places[i] = list.values[i];
        HC_NEED(e, places[i] >= -size && places[i] < size, "index has %lld, which is out of range",
                (long long)places[i]);
    }
    return index;
}

void hc_translate_index_fill(hc_emitter *e, const hc_index_fill_arguments *a) {
    hc_tensor filled = *as_vector(e, a->self);
    int axis = hc_axis(e, "dim", a->dim, filled.rank);
    hc_value index = a->index ? a->index : listed_index(e, a->listed, filled.dims[axis]);

    filled.dims[axis] = hc_elements(index);
    hc_value updates =
        hc_emit_expand(e, updates_for(e, a->self, "value", a->value), filled.rank, filled.dims);
    hc_give_exactly(e, a->out, scatter_slices(e, "none", a->self, a->dim, index, updates));
}

/* The classes are the places along a new axis. */
void hc_translate_one_hot(hc_emitter *e, const hc_one_hot_arguments *a) {
    int axis = hc_axis(e, "axis", a->axis, a->self->rank + 1);
    hc_value index =
        hc_emit_on_axis(e, &hc_op_Unsqueeze, hc_emit_cast(e, a->self, ACL_INT64), axis);
    hc_tensor shape = *index;
    shape.dims[axis] = a->num_classes;

    hc_value off = hc_single(e, "offValue", a->off_value),
             on = hc_single(e, "onValue", a->on_value);
    hc_values inputs = HC_VALUES(hc_emit_expand(e, off, shape.rank, shape.dims), index,
                                 hc_emit_expand(e, on, index->rank, index->dims));
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis), HC_INT("wraps", 0));
    hc_give_exactly(e, a->out, hc_emit_op(e, &hc_op_ScatterElements, attrs, inputs));
}

/* ---- Over all the elements, in row-major order ---- */

void hc_translate_take(hc_emitter *e, const hc_take_arguments *a) {
    hc_give_exactly(e, a->out, HC_OP(e, Gather, hc_emit_flattened(e, a->self), a->index));
}

void hc_translate_put(hc_emitter *e, const hc_put_arguments *a) {
    hc_value updates = hc_emit_flattened(e, updates_for(e, a->self, "source", a->source));
    hc_value y = scatter_slices(e, a->accumulate ? "add" : "none", hc_emit_flattened(e, a->self), 0,
                                hc_emit_flattened(e, a->index), updates);
    hc_give_exactly(e, a->out, hc_emit_reshape(e, y, a->self->rank, a->self->dims));
}

void hc_translate_nonzero(hc_emitter *e, const hc_nonzero_arguments *a) {
    /* torch_npu has looked at a tensor with no axes, and leaves no room for a row if it is 0. */
    const hc_tensor *out = &a->out->view;
    if (a->self->rank == 0 && out->rank == 2 && out->dims[0] == 0 && out->dims[1] == 0) return;

    hc_value x = hc_dtype_is_complex(a->self->dtype) ? hc_emit_cast(e, a->self, ACL_BOOL) : a->self;
    hc_give_exactly(e, a->out, hc_nonzero(e, x, (int)a->count_axis));
}

void hc_translate_masked_select(hc_emitter *e, const hc_masked_select_arguments *a) {
    hc_tensor shape = *a->self;
    if (!HC_ATTEMPT(e, hc_broadcast_shapes(&shape, a->mask))) return;

    hc_value x = hc_emit_flattened(e, hc_emit_expand(e, a->self, shape.rank, shape.dims));
    hc_value mask = hc_emit_flattened(e, hc_emit_expand(e, a->mask, shape.rank, shape.dims));
    hc_give_exactly(e, a->out, hc_compress(e, x, mask, 0));
}

void hc_translate_masked_scatter(hc_emitter *e, const hc_masked_scatter_arguments *a) {
    hc_value source = updates_for(e, a->self, "source", a->source);
    hc_give_exactly(e, a->out, hc_masked_scatter(e, a->self, a->mask, source));
}

/* ---- With a subscript for each axis ---- */

/* torch_npu passes an empty vector of the type of self for an axis that has no index. */
static bool looks_like_gap(hc_value self, hc_value index) {
    bool is_empty_vector = index->rank == 1 && index->dims[0] == 0;
    return is_empty_vector &&
           (index->dtype == self->dtype || !hc_dtype_in(index->dtype, HC_INDICES));
}

/* `inputs` has `count` values, and room for the subscripts after them. */
static hc_value emit_subscripted(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_value *inputs,
                                 int count, hc_values indices) {
    hc_value self = inputs[0];
    HC_NEED(e, indices.count <= self->rank, "there are %d indices for %d axes", indices.count,
            self->rank);

    for (int axis = 0; axis < indices.count; axis++) {
        hc_value index = indices.items[axis];
        inputs[count + axis] = looks_like_gap(self, index) ? NULL : index;
    }
    return hc_emit_op(e, op, attrs, hc_first_values(inputs, count + indices.count));
}

/* An integer tensor's empty index looks like a gap. Python leaves no gap last, so one that is there
 * is an index, if the others broadcast with it. Then nothing is chosen. */
static bool chooses_nothing(hc_value self, hc_values indices) {
    hc_value last = indices.items[indices.count - 1];
    if (!hc_dtype_in(last->dtype, HC_INDICES) || !looks_like_gap(self, last)) return false;

    for (int i = 0; i < indices.count; i++) {
        hc_value index = indices.items[i];
        if (index->rank > 0 && index->dims[index->rank - 1] > 1) return false;
    }
    return true;
}

void hc_translate_index(hc_emitter *e, const hc_index_arguments *a) {
    bool may_have_empty_index = false;
    for (int i = 0; i < a->indices.count; i++)
        may_have_empty_index |= hc_elements(a->indices.items[i]) == 0;
    if (may_have_empty_index && hc_elements(&a->out->view) == 0) return;

    hc_value inputs[1 + HC_MAX_RANK] = {a->self};
    hc_give_exactly(e, a->out,
                    emit_subscripted(e, &hc_op_Index, HC_NO_ATTRS, inputs, 1, a->indices));
}

/* Indices are checked even when "unsafe" allows otherwise. */
void hc_translate_index_put(hc_emitter *e, const hc_index_put_arguments *a) {
    if (chooses_nothing(a->self, a->indices)) return;

    hc_value inputs[2 + HC_MAX_RANK] = {a->self, hc_emit_cast(e, a->values, a->self->dtype)};
    hc_attrs attrs = HC_ATTRS(HC_STRING("reduction", a->accumulate ? "add" : "none"));
    hc_give_exactly(e, a->out, emit_subscripted(e, &hc_op_IndexPut, attrs, inputs, 2, a->indices));
}

/* The last axis of the indices has the subscripts. */
void hc_translate_scatter_nd(hc_emitter *e, const hc_scatter_nd_arguments *a) {
    int last = a->indices->rank - 1;
    HC_ENSURE(e, last >= 0 && a->indices->dims[last] <= a->self->rank,
              "the last axis of indices must be no longer than the shape of self");

    hc_value inputs[2 + HC_MAX_RANK] = {a->self, updates_for(e, a->self, "updates", a->updates)};
    int count = (int)a->indices->dims[last];
    for (int axis = 0; axis < count; axis++)
        inputs[2 + axis] = hc_emit_pick(e, a->indices, last, axis);
    hc_give_exactly(
        e, a->out, hc_emit_op(e, &hc_op_IndexPut, HC_NO_ATTRS, hc_first_values(inputs, 2 + count)));
}

void hc_translate_fill_diagonal(hc_emitter *e, const hc_fill_diagonal_arguments *a) {
    hc_value number = updates_for(e, a->self, "fillValue", a->fill_value);
    hc_give_exactly(e, a->out, hc_fill_diagonal(e, a->self, number, a->wrap));
}

void hc_translate_trace(hc_emitter *e, const hc_trace_arguments *a) {
    HC_ENSURE(e, a->self->rank == 2, "self must be a matrix");
    hc_value inputs[3] = {a->self};
    hc_diagonal_subscripts(e, HC_MIN(a->self->dims[0], a->self->dims[1]), 2, inputs + 1);
    hc_value diagonal = hc_emit_op(e, &hc_op_Index, HC_NO_ATTRS, hc_first_values(inputs, 3));

    hc_dtype dtype = hc_dtype_is_float(hc_real_dtype(a->self->dtype)) ? a->self->dtype : ACL_INT64;
    hc_attrs attrs = HC_ATTRS(HC_INT("keepdims", 0), HC_INT("dtype", dtype));
    hc_give(e, a->out, hc_emit_op(e, &hc_op_ReduceSum, attrs, HC_VALUES(diagonal)));
}

/* ---- Sparse tensors ---- */

/* Each entry of a sparse tensor has a label, which those with the same coordinates share. */
void hc_translate_coalesce(hc_emitter *e, const hc_coalesce_arguments *a) {
    HC_ENSURE(e, a->indices->rank == 2 && a->values->rank >= 1,
              "indices must be a matrix, and values must have an axis");
    int64_t count = hc_elements(a->unique_len);
    hc_value blank = hc_emit_filled(e, a->indices->dtype, HC_LIST(count, a->indices->dims[1]), 0);

    hc_give_exactly(e, a->new_indices,
                    scatter_slices(e, "none", blank, 0, a->unique_indices, a->indices));
    hc_give_exactly(e, a->new_values, hc_sum_by_label(e, a->values, 0, a->unique_indices, count));
}

/* Each of a batch writes its updates along an axis from its own index on, as into a cache. */
void hc_translate_write_runs(hc_emitter *e, const hc_write_runs_arguments *a) {
    hc_value updates = a->updates;
    int rank = a->self->rank, axis = hc_axis(e, "axis", a->axis, rank);
    HC_ENSURE(e, axis > 0 && updates->rank == rank,
              "axis cannot be 0, and updates must have the rank of self");
    HC_ENSURE(e, a->indices->rank == 1 && a->indices->dims[0] == updates->dims[0],
              "indices must be a vector, with an element for each of the batch");

    hc_value places = HC_OP(e, Add, hc_emit_along(e, a->indices, 0, rank),
                            hc_emit_positions(e, updates->dims[axis], axis, rank));
    places = hc_emit_expand(e, places, rank, updates->dims);
    hc_give_exactly(e, a->out,
                    hc_scatter(e, &hc_op_ScatterElements, "none", a->self, axis, places, updates));
}
