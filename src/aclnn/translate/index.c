/* Reading and writing through indices. */
#include "aclnn/builder.h"

static void gather(hc_builder *b, const char *op, hc_tensor x, hc_tensor index) {
    hc_emit(b, op, HC_ATTRS(HC_INT("axis", hc_in_axis(b, "dim", x.rank))), HC_TENSORS(x, index),
            hc_out_typed(b, "out", x.dtype));
}

static hc_tensor index_vector(hc_builder *b) {
    hc_tensor index = hc_in_of(b, "index", HC_INDICES);
    (void)HC_DEMAND(b, index.rank <= 1, "index must be a vector");
    return hc_at_least_vector(index);
}

void hc_translate_gather(hc_builder *b) {
    gather(b, b->op->word, hc_in(b, "self"), hc_in_of(b, "index", HC_INDICES));
}

void hc_translate_index_select(hc_builder *b) {
    gather(b, "Gather", hc_in(b, "self"), index_vector(b));
}

void hc_translate_embedding(hc_builder *b) {
    hc_tensor table = hc_in(b, "weight");
    HC_ENSURE(b, table.rank == 2, "weight must be a matrix");
    gather(b, "Gather", table, hc_in_of(b, "indices", HC_INDICES));
}

static void scatter(hc_builder *b, const char *op, const char *reduction, hc_tensor index,
                    hc_tensor updates) {
    hc_tensor x = hc_in(b, "self");
    hc_emit(
        b, op,
        HC_ATTRS(HC_INT("axis", hc_in_axis(b, "dim", x.rank)), HC_STRING("reduction", reduction)),
        HC_TENSORS(x, index, updates), hc_out_typed(b, "out", x.dtype));
}

static hc_tensor updates_for_self(hc_builder *b, const char *name) {
    hc_tensor x = hc_in(b, "self"), updates = hc_in(b, name);
    if (hc_builder_is_constant(&updates)) return hc_as(b, updates, x.dtype);
    (void)HC_DEMAND(b, updates.dtype == x.dtype, "%s must have the type of self", name);
    return updates;
}

void hc_translate_scatter(hc_builder *b) {
    static const char *const reductions[] = {"none", "add", "mul"};
    hc_tensor index = hc_in_of(b, "index", HC_INDICES), updates = updates_for_self(b, "src");
    if (updates.rank == 0) updates = hc_view_broadcast(&updates, &index);
    scatter(b, "ScatterElements",
            *b->op->word ? b->op->word
                         : reductions[hc_in_choice(b, "reduce", HC_COUNT(reductions))],
            index, updates);
}

void hc_translate_index_copy(hc_builder *b) {
    scatter(b, "ScatterSlices", "none", index_vector(b), updates_for_self(b, "source"));
}

void hc_translate_index_add(hc_builder *b) {
    hc_tensor updates = updates_for_self(b, "source");
    if (hc_in_real(b, "alpha", 1) != 1)
        updates = hc_emit(b, "Mul", HC_ATTRS(HC_INT("dtype", updates.dtype)),
                          HC_TENSORS(updates, hc_in(b, "alpha")),
                          HC_NEW_OF(hc_working_dtype(updates.dtype)));
    scatter(b, "ScatterSlices", "add", index_vector(b), updates);
}

void hc_translate_index_fill(hc_builder *b) {
    hc_tensor shape = hc_in(b, "self"), value = updates_for_self(b, "value");
    hc_ints index = hc_in_ints(b, "index");
    int axis = hc_in_axis(b, "dim", shape.rank);
    HC_ENSURE(b, shape.rank > 0, "self has no axes");
    for (size_t i = 0; i < index.count; i++)
        HC_ENSURE(b, index.values[i] >= -shape.dims[axis] && index.values[i] < shape.dims[axis],
                  "index has %lld, which is out of range", (long long)index.values[i]);
    shape.dims[axis] = (int64_t)index.count;
    scatter(b, "ScatterSlices", "none",
            hc_constant(b, ACL_INT64, 1, &shape.dims[axis], index.values),
            hc_view_broadcast(&value, &shape));
}
