/* Operators that rearrange. Most make a view, which is then copied. */
#include "aclnn/arguments/layout.h"
#include "ops/compose/arrange.h"

static hc_attr list_attribute(const char *name, hc_ints list) {
    return HC_INTS(name, list.values, list.count);
}

void hc_translate_cat(hc_emitter *e, const hc_cat_arguments *a) {
    hc_value *parts = hc_value_list(e, a->tensors.count);
    if (!parts) return;

    /* As in PyTorch, an empty vector goes with any shape. */
    int count = 0;
    for (int i = 0; i < a->tensors.count; i++) {
        hc_value part = a->tensors.items[i];
        if (part->rank != 1 || part->dims[0] != 0) parts[count++] = part;
    }
    if (count == 0) parts[count++] = a->tensors.items[0];

    hc_attrs attrs = HC_ATTRS(HC_INT("axis", hc_axis(e, "dim", a->dim, parts[0]->rank)));
    hc_give(e, a->out, hc_emit_op(e, &hc_op_Concat, attrs, hc_first_values(parts, count)));
}

void hc_translate_chunk_cat(hc_emitter *e, const hc_chunk_cat_arguments *a) {
    int axis = hc_axis(e, "dim", a->dim, a->tensors.items[0]->rank);
    hc_give(e, a->out, hc_join_chunks(e, a->tensors, axis, a->num_chunks));
}

void hc_translate_stack(hc_emitter *e, const hc_stack_arguments *a) {
    int axis = hc_axis(e, "dim", a->dim, a->tensors.items[0]->rank + 1);
    hc_give(e, a->out, hc_stack(e, a->tensors, axis));
}

void hc_translate_split(hc_emitter *e, const hc_split_arguments *a) {
    int axis = hc_axis(e, "dim", a->dim, a->self->rank);
    hc_value *parts = hc_value_list(e, a->out.count);
    HC_ENSURE(e, a->self->rank > 0 && a->split_size.count == (size_t)a->out.count,
              "self needs an axis, and out a tensor for each size");

    hc_split(e, a->self, axis, a->split_size.values, parts, a->out.count);
    for (int i = 0; i < a->out.count && hc_emitting(e); i++)
        hc_give_exactly(e, &a->out.items[i], parts[i]);
}

void hc_translate_flatten(hc_emitter *e, const hc_flatten_arguments *a) {
    hc_give_exactly(e, a->out, HC_OP_WITH(e, Flatten, HC_INT("axis", a->axis), a->self));
}

void hc_translate_permute(hc_emitter *e, const hc_permute_arguments *a) {
    hc_give_exactly(e, a->out, HC_OP_WITH(e, Transpose, list_attribute("perm", a->dims), a->self));
}

void hc_translate_flip(hc_emitter *e, const hc_flip_arguments *a) {
    hc_give_exactly(e, a->out, hc_flip(e, a->self, hc_axes(e, "dims", a->dims, a->self->rank)));
}

void hc_translate_slice(hc_emitter *e, const hc_slice_arguments *a) {
    HC_ENSURE(e, a->step > 0, "step must be positive");
    int axis = hc_axis(e, "dim", a->dim, a->self->rank);
    hc_attrs attrs = HC_ATTRS(HC_INT("starts", a->start), HC_INT("ends", a->end),
                              HC_INT("axes", axis), HC_INT("steps", a->step));
    hc_give_exactly(e, a->out, hc_emit_op(e, &hc_op_Slice, attrs, HC_VALUES(a->self)));
}

void hc_translate_repeat(hc_emitter *e, const hc_repeat_arguments *a) {
    hc_value x = hc_emit_at_rank(e, a->self, (int)a->repeats.count);
    hc_give_exactly(e, a->out, HC_OP_WITH(e, Tile, list_attribute("repeats", a->repeats), x));
}

void hc_translate_triangle(hc_emitter *e, const hc_triangle_arguments *a) {
    hc_attrs attrs = HC_ATTRS(HC_INT("upper", a->upper), HC_INT("k", a->diagonal));
    hc_give_exactly(e, a->out, hc_emit_op(e, &hc_op_Trilu, attrs, HC_VALUES(a->self)));
}

/* With no axes, it rolls all the elements as one vector. */
void hc_translate_roll(hc_emitter *e, const hc_roll_arguments *a) {
    HC_ENSURE(e, a->shifts.count == HC_MAX(a->dims.count, 1),
              "shifts must have one value for each of dims");
    hc_value x = a->dims.count ? hc_emit_at_rank(e, a->self, 1) : hc_emit_flattened(e, a->self);
    for (size_t i = 0; i < a->shifts.count; i++) {
        int axis = a->dims.count ? hc_axis(e, "dims", a->dims.values[i], x->rank) : 0;
        x = hc_roll(e, x, axis, a->shifts.values[i]);
    }
    hc_give_exactly(e, a->out, hc_emit_reshape(e, x, a->self->rank, a->self->dims));
}
