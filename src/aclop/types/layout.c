/* Types that move elements, or make them from a shape. Where a list is an input, the type whose
 * name ends in D has it as an attribute. */
#include "aclop/type.h"
#include "ops/compose/arrange.h"

/* Every storage format is held in the order of the original one, so a change of format copies. */
static void identity(hc_emitter *e, hc_aclop_operation *c) {
    (void)e;
    c->out[0] = c->in[0];
}

static hc_int_list required_ints(hc_emitter *e, const hc_aclop_operation *c, const char *name,
                                 int input) {
    hc_int_list list = hc_aclop_ints(e, c, name, input);
    (void)HC_DEMAND(e, list.given, "the attribute \"%s\" is missing", name);
    return list;
}

/* The type's operator has the list as its only attribute, of the same name. */
static void apply_with_list(hc_emitter *e, hc_aclop_operation *c, const char *name) {
    hc_int_list list = required_ints(e, c, name, 1);
    hc_attrs attrs = HC_ATTRS(HC_INTS(name, list.values, list.count));
    c->out[0] = hc_emit_op(e, c->type->op, attrs, HC_VALUES(c->in[0]));
}

static void to_shape(hc_emitter *e, hc_aclop_operation *c) {
    apply_with_list(e, c, "shape");
}

static void transpose(hc_emitter *e, hc_aclop_operation *c) {
    apply_with_list(e, c, "perm");
}

static void transpose_and_reshape(hc_emitter *e, hc_aclop_operation *c) {
    hc_int_list order = required_ints(e, c, "perm", HC_NO_INPUT);
    hc_int_list shape = required_ints(e, c, "shape", HC_NO_INPUT);
    bool transposes_first = hc_attr_int(c->attrs, "transpose_first", 0);

    hc_value x = c->in[0];
    if (!transposes_first) x = hc_emit_reshape(e, x, (int)shape.count, shape.values);
    x = hc_emit_transpose(e, x, (int)order.count, order.values);
    c->out[0] = transposes_first ? hc_emit_reshape(e, x, (int)shape.count, shape.values) : x;
}

/* With zeros. The amounts are in pairs, from the first axis on. */
static void pad(hc_emitter *e, hc_aclop_operation *c) {
    int rank = c->in[0]->rank;
    hc_int_list pairs = hc_aclop_ints(e, c, "paddings", 1), pads = pairs;
    HC_ENSURE(e, pairs.count == 2 * (size_t)rank, "paddings must have a pair for each axis");
    for (int d = 0; d < rank; d++) {
        pads.values[d] = pairs.values[2 * d];
        pads.values[rank + d] = pairs.values[2 * d + 1];
    }
    c->out[0] = HC_OP_WITH(e, Pad, HC_INTS("pads", pads.values, pads.count), c->in[0]);
}

static void tile(hc_emitter *e, hc_aclop_operation *c) {
    hc_int_list repeats = required_ints(e, c, "multiples", 1);
    hc_value x = hc_emit_at_rank(e, c->in[0], (int)repeats.count);
    c->out[0] = HC_OP_WITH(e, Tile, HC_INTS("repeats", repeats.values, repeats.count), x);
}

static void fill(hc_emitter *e, hc_aclop_operation *c) {
    hc_int_list dims = hc_aclop_ints(e, c, "dims", 0);
    HC_ENSURE(e, hc_elements(c->in[1]) == 1, "the value must be one number");
    c->out[0] =
        hc_emit_expand(e, hc_emit_reshape(e, c->in[1], 0, NULL), (int)dims.count, dims.values);
}

static void zeros_like(hc_emitter *e, hc_aclop_operation *c) {
    c->out[0] = hc_emit_filled(e, c->in[0]->dtype, c->in[0]->rank, c->in[0]->dims, 0);
}

static void ones_like(hc_emitter *e, hc_aclop_operation *c) {
    c->out[0] = hc_emit_filled(e, c->in[0]->dtype, c->in[0]->rank, c->in[0]->dims, 1);
}

/* A size of -1 takes the rest of the axis. */
static void slice(hc_emitter *e, hc_aclop_operation *c) {
    hc_value x = c->in[0];
    hc_int_list offsets = required_ints(e, c, "offsets", 1), sizes = required_ints(e, c, "size", 2);
    HC_ENSURE(e, offsets.count == (size_t)x->rank && sizes.count == offsets.count,
              "offsets and size must each have %d values", x->rank);

    for (int d = 0; d < c->in[0]->rank; d++) {
        int64_t length = c->in[0]->dims[d], start = offsets.values[d], size = sizes.values[d];
        HC_ENSURE(e, start >= 0 && start <= length && size >= -1 && size <= length - start,
                  "%lld elements from %lld on do not fit axis %d", (long long)size,
                  (long long)start, d);
        x = hc_emit_slice(e, x, d, start, size == -1 ? length : start + size);
    }
    c->out[0] = x;
}

static bool is_masked(const hc_aclop_operation *c, const char *mask, size_t axis) {
    return (uint64_t)hc_attr_int(c->attrs, mask, 0) >> axis & 1;
}

static void strided_slice(hc_emitter *e, hc_aclop_operation *c) {
    hc_int_list starts = hc_aclop_ints(e, c, "begin", 1), ends = hc_aclop_ints(e, c, "end", 2);
    hc_int_list steps = hc_aclop_ints(e, c, "strides", 3);
    HC_ENSURE(e, ends.count == starts.count && steps.count == starts.count,
              "begin, end and strides must be equally long");
    HC_ENSURE(
        e, !hc_attr_int(c->attrs, "ellipsis_mask", 0) && !hc_attr_int(c->attrs, "new_axis_mask", 0),
        "ellipsis_mask and new_axis_mask are not supported");

    hc_int_list dropped = {0};
    for (size_t d = 0; d < starts.count; d++) {
        int64_t *start = &starts.values[d], *end = &ends.values[d], *step = &steps.values[d];
        if (is_masked(c, "shrink_axis_mask", d)) {
            *end = *start == -1 || *start == INT64_MAX ? INT64_MAX : *start + 1;
            *step = 1;
            dropped.values[dropped.count++] = (int64_t)d;
            continue;
        }
        if (is_masked(c, "begin_mask", d)) *start = *step > 0 ? 0 : INT64_MAX;
        if (is_masked(c, "end_mask", d)) *end = *step > 0 ? INT64_MAX : INT64_MIN;
    }

    hc_attrs attrs = HC_ATTRS(HC_INTS("starts", starts.values, starts.count),
                              HC_INTS("ends", ends.values, ends.count),
                              HC_INTS("steps", steps.values, steps.count));
    c->out[0] = hc_emit_op(e, &hc_op_Slice, attrs, HC_VALUES(c->in[0]));
    if (dropped.count)
        c->out[0] =
            HC_OP_WITH(e, Squeeze, HC_INTS("axes", dropped.values, dropped.count), c->out[0]);
}

/* Where each element of a view lies in its storage. The view's sizes, strides and offset follow the
 * input that is its storage. */
static hc_value view_places(hc_emitter *e, const hc_aclop_operation *c, int storage) {
    hc_int_list sizes = hc_aclop_ints(e, c, "size", storage + 1);
    hc_int_list strides = hc_aclop_ints(e, c, "stride", storage + 2);
    HC_NEED(e, strides.count == sizes.count && sizes.count <= HC_MAX_RANK,
            "size and stride must have the same number of values, up to %d", HC_MAX_RANK);

    hc_value places = hc_emit_integer(e, hc_aclop_int(e, c, "storage_offset", storage + 3, 0));
    for (int d = 0; d < (int)sizes.count; d++) {
        hc_value positions = hc_emit_positions(e, sizes.values[d], d, (int)sizes.count);
        places = HC_OP(e, AddProduct, places, positions, hc_emit_integer(e, strides.values[d]));
    }
    return places;
}

static hc_value read_view(hc_emitter *e, const hc_aclop_operation *c, int storage) {
    return HC_OP(e, Gather, hc_emit_flattened(e, c->in[storage]), view_places(e, c, storage));
}

static void as_strided(hc_emitter *e, hc_aclop_operation *c) {
    c->out[0] = read_view(e, c, 0);
}

/* The result is all of the first storage, with the second view copied into the first. */
static void view_copy(hc_emitter *e, hc_aclop_operation *c) {
    enum { TARGET = 0, SOURCE = 4 };
    hc_value places = hc_emit_flattened(e, view_places(e, c, TARGET));
    hc_value values = hc_emit_flattened(e, read_view(e, c, SOURCE));
    hc_value storage =
        HC_OP(e, ScatterElements, hc_emit_flattened(e, c->in[TARGET]), places, values);
    c->out[0] = hc_emit_reshape(e, storage, c->in[TARGET]->rank, c->in[TARGET]->dims);
}

static void reverse(hc_emitter *e, hc_aclop_operation *c) {
    hc_value x = hc_emit_at_rank(e, c->in[0], 1);
    c->out[0] = hc_flip(e, x, hc_aclop_axes(e, c, "axis", 1, x->rank));
}

static hc_values counted_inputs(hc_emitter *e, const hc_aclop_operation *c) {
    int count = c->call->input_count;
    (void)HC_DEMAND(e, hc_attr_int(c->attrs, "N", count) == count, "N is not the number of inputs");
    return hc_first_values(c->in, count);
}

static void concat(hc_emitter *e, hc_aclop_operation *c) {
    hc_attrs axis = HC_ATTRS(HC_INT("axis", hc_attr_int(c->attrs, "concat_dim", 0)));
    c->out[0] = hc_emit_op(e, &hc_op_Concat, axis, counted_inputs(e, c));
}

static void pack(hc_emitter *e, hc_aclop_operation *c) {
    int axis = hc_aclop_axis(e, c, "axis", HC_NO_INPUT, 0, c->in[0]->rank + 1);
    c->out[0] = hc_stack(e, counted_inputs(e, c), axis);
}

static void gather(hc_emitter *e, hc_aclop_operation *c) {
    HC_ENSURE(e, hc_attr_int(c->attrs, "batch_dims", 0) == 0, "batch_dims is not supported");
    hc_attrs axis = HC_ATTRS(HC_INT("axis", hc_aclop_int(e, c, "dim", 2, 0)));
    c->out[0] = hc_emit_op(e, c->type->op, axis, HC_VALUES(c->in[0], c->in[1]));
}

#define MASKS "begin_mask:i end_mask:i ellipsis_mask:i new_axis_mask:i shrink_axis_mask:i"
#define VIEW_AFTER(storage)                                                                        \
    (HC_INPUT((storage) + 1) | HC_INPUT((storage) + 2) | HC_INPUT((storage) + 3))

const hc_aclop_type hc_aclop_layout_types[] = {
    HC_ACLOP(Identity, 1, 1, identity),
    HC_ACLOP(Flatten, 1, 1, hc_aclop_apply, .attributes = "axis:i", .op = &hc_op_Flatten),
    HC_ACLOP(Reshape, 2, 2, to_shape, .shape_inputs = HC_INPUT(1), .op = &hc_op_Reshape),
    HC_ACLOP(BroadcastTo, 2, 2, to_shape, .shape_inputs = HC_INPUT(1), .op = &hc_op_Expand),
    HC_ACLOP(BroadcastToD, 1, 1, to_shape, .attributes = "shape:I", .op = &hc_op_Expand),
    HC_ACLOP(Transpose, 2, 2, transpose, .shape_inputs = HC_INPUT(1), .op = &hc_op_Transpose),
    HC_ACLOP(TransposeD, 1, 1, transpose, .attributes = "perm:I", .op = &hc_op_Transpose),
    HC_ACLOP(ConfusionTransposeD, 1, 1, transpose_and_reshape,
             .attributes = "perm:I shape:I transpose_first:i"),
    HC_ACLOP(Pad, 2, 2, pad, .shape_inputs = HC_INPUT(1)),
    HC_ACLOP(Tile, 2, 2, tile, .shape_inputs = HC_INPUT(1)),
    HC_ACLOP(Fill, 2, 2, fill, .shape_inputs = HC_INPUT(0)),
    HC_ACLOP(ZerosLike, 1, 1, zeros_like),
    HC_ACLOP(OnesLike, 1, 1, ones_like),
    HC_ACLOP(Slice, 3, 3, slice, .shape_inputs = HC_INPUT(1) | HC_INPUT(2)),
    HC_ACLOP(SliceD, 1, 1, slice, .attributes = "offsets:I size:I"),
    HC_ACLOP(StridedSlice, 4, 4, strided_slice, .attributes = MASKS, .shape_inputs = VIEW_AFTER(0)),
    HC_ACLOP(AsStrided, 3, 4, as_strided, .shape_inputs = VIEW_AFTER(0)),
    HC_ACLOP(ViewCopy, 8, 8, view_copy, .shape_inputs = VIEW_AFTER(0) | VIEW_AFTER(4)),
    HC_ACLOP(ReverseV2, 2, 2, reverse, .shape_inputs = HC_INPUT(1)),
    HC_ACLOP(ConcatD, 1, HC_ANY_COUNT, concat, .attributes = "concat_dim:i N:i"),
    HC_ACLOP(Pack, 1, HC_ANY_COUNT, pack, .attributes = "axis:i N:i"),
    HC_ACLOP(GatherV2, 3, 3, gather, .attributes = "batch_dims:i", .shape_inputs = HC_INPUT(2),
             .op = &hc_op_Gather),
    HC_ACLOP(GatherElements, 2, 2, gather, .attributes = "dim:i", .op = &hc_op_GatherElements),
    {0},
};
