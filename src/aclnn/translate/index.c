/* Reading and writing through indices. As in PyTorch, a tensor with no axes is indexed as a vector
 * of one. */
#include "aclnn/arguments/index.h"
#include "ops/compose/select.h"

static hc_value as_vector(hc_emitter *e, hc_value x) {
    return hc_emit_at_rank(e, x, 1);
}

static hc_value index_vector(hc_emitter *e, hc_value index) {
    HC_NEED(e, index->rank <= 1, "index must be a vector");
    return as_vector(e, index);
}

static hc_value gather(hc_emitter *e, const hc_op *op, hc_value x, int64_t dim, hc_value index) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", hc_axis(e, "dim", dim, x->rank)));
    return hc_emit_op(e, op, attrs, HC_VALUES(as_vector(e, x), index));
}

void hc_translate_gather(hc_emitter *e, const hc_gather_arguments *a) {
    hc_value index = a->op == &hc_op_GatherElements ? as_vector(e, a->index) : a->index;
    hc_give_exactly(e, a->out, gather(e, a->op, a->self, a->dim, index));
}

void hc_translate_index_select(hc_emitter *e, const hc_index_select_arguments *a) {
    hc_give_exactly(e, a->out,
                    gather(e, &hc_op_Gather, a->self, a->dim, index_vector(e, a->index)));
}

void hc_translate_embedding(hc_emitter *e, const hc_embedding_arguments *a) {
    HC_ENSURE(e, a->weight->rank == 2, "weight must be a matrix");
    hc_give_exactly(e, a->out, HC_OP(e, Gather, a->weight, a->indices));
}

static hc_value scatter(hc_emitter *e, const hc_op *op, const char *reduction, hc_value x,
                        int64_t dim, hc_value index, hc_value updates) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", hc_axis(e, "dim", dim, x->rank)),
                              HC_STRING("reduction", reduction));
    return hc_emit_op(e, op, attrs,
                      HC_VALUES(as_vector(e, x), as_vector(e, index), as_vector(e, updates)));
}

/* A scalar takes the type of self, and a tensor must have it. */
static hc_value updates_for(hc_emitter *e, hc_value self, const char *name, hc_value updates) {
    HC_NEED(e, updates->data || updates->dtype == self->dtype, "%s must have the type of self",
            name);
    return hc_emit_cast(e, updates, self->dtype);
}

void hc_translate_scatter(hc_emitter *e, const hc_scatter_arguments *a) {
    static const char *const reductions[] = {"none", "add", "mul"};
    hc_value updates = updates_for(e, a->self, "src", a->src);
    if (updates->rank == 0) updates = hc_emit_expand(e, updates, a->index->rank, a->index->dims);
    hc_give_exactly(e, a->out,
                    scatter(e, &hc_op_ScatterElements, reductions[a->reduce], a->self, a->dim,
                            a->index, updates));
}

void hc_translate_index_copy(hc_emitter *e, const hc_index_copy_arguments *a) {
    hc_value updates = updates_for(e, a->self, "source", a->source);
    hc_value index = index_vector(e, a->index);
    hc_give_exactly(e, a->out,
                    scatter(e, &hc_op_ScatterSlices, "none", a->self, a->dim, index, updates));
}

void hc_translate_index_add(hc_emitter *e, const hc_index_add_arguments *a) {
    hc_value updates = updates_for(e, a->self, "source", a->source);
    hc_value index = index_vector(e, a->index);
    if (hc_real_at(a->alpha, 0) != 1)
        updates = hc_apply(e, &hc_op_Mul, HC_NO_ATTRS, HC_VALUES(updates, a->alpha),
                           hc_working_dtype(updates->dtype));
    hc_give_exactly(e, a->out,
                    scatter(e, &hc_op_ScatterSlices, "add", a->self, a->dim, index, updates));
}

void hc_translate_index_fill(hc_emitter *e, const hc_index_fill_arguments *a) {
    hc_tensor filled = *as_vector(e, a->self);
    int axis = hc_axis(e, "dim", a->dim, filled.rank);
    int64_t size = filled.dims[axis], count = (int64_t)a->index.count, *places;
    hc_value index;
    if (!HC_ATTEMPT(e, hc_emit_table(e, ACL_INT64, 1, &count, &index, &places))) return;
    for (int64_t i = 0; i < count; i++) {
        places[i] = a->index.values[i];
        HC_ENSURE(e, places[i] >= -size && places[i] < size,
                  "index has %lld, which is out of range", (long long)places[i]);
    }

    filled.dims[axis] = count;
    hc_value updates =
        hc_emit_expand(e, updates_for(e, a->self, "value", a->value), filled.rank, filled.dims);
    hc_give_exactly(e, a->out,
                    scatter(e, &hc_op_ScatterSlices, "none", a->self, a->dim, index, updates));
}

void hc_translate_nonzero(hc_emitter *e, const hc_nonzero_arguments *a) {
    hc_give_exactly(e, a->out, hc_nonzero(e, a->self, 0));
}

void hc_translate_masked_select(hc_emitter *e, const hc_masked_select_arguments *a) {
    hc_tensor shape = *a->self;
    if (!HC_ATTEMPT(e, hc_broadcast_shapes(&shape, a->mask))) return;

    hc_value x = hc_emit_flattened(e, hc_emit_expand(e, a->self, shape.rank, shape.dims));
    hc_value mask = hc_emit_flattened(e, hc_emit_expand(e, a->mask, shape.rank, shape.dims));
    hc_give_exactly(e, a->out, hc_compress(e, x, mask, 0));
}
