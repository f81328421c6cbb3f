/* Operators that rearrange. Most make a view, and copy it. */
#include <math.h>

#include "aclnn/builder.h"

static void rearrange(hc_builder *b, const char *op, hc_attrs attrs, hc_tensor x) {
    hc_emit(b, op, attrs, HC_TENSORS(x), hc_out_typed(b, "out", x.dtype));
}

static hc_attr list_attr(hc_builder *b, const char *attribute, const char *argument) {
    hc_ints list = hc_in_ints(b, argument);
    return HC_INTS(attribute, list.values, list.count);
}

static hc_tensor *new_list(hc_builder *b, int count) {
    hc_tensor *items = hc_arena_alloc(b->arena, (size_t)count, sizeof *items);
    if (!items) b->status = HC_NO_MEMORY;
    return items;
}

void hc_translate_cat(hc_builder *b) {
    hc_tensors given = hc_in_list(b, "tensors");
    hc_tensor *parts = new_list(b, given.count);
    if (!parts) return;
    int count = 0;
    for (int i = 0; i < given.count; i++) {
        bool placeholder = given.items[i].rank == 1 && given.items[i].dims[0] == 0; /* as PyTorch */
        if (!placeholder || (count == 0 && i + 1 == given.count)) parts[count++] = given.items[i];
    }
    hc_emit(b, "Concat", HC_ATTRS(HC_INT("axis", hc_in_axis(b, "dim", parts->rank))),
            (hc_tensors){count, parts}, hc_out(b, "out"));
}

void hc_translate_stack(hc_builder *b) {
    hc_tensors given = hc_in_list(b, "tensors");
    hc_tensor *parts = new_list(b, given.count);
    int axis = hc_in_axis(b, "dim", given.items->rank + 1);
    for (int i = 0; i < given.count; i++) {
        HC_ENSURE(b, given.items->rank < HC_MAX_RANK && hc_same_shape(given.items, &given.items[i]),
                  "tensors %s and %s cannot be stacked", HC_SHAPE(given.items),
                  HC_SHAPE(&given.items[i]));
        parts[i] = hc_view_insert(&given.items[i], axis);
    }
    hc_emit(b, "Concat", HC_ATTRS(HC_INT("axis", axis)), (hc_tensors){given.count, parts},
            hc_out(b, "out"));
}

void hc_translate_split(hc_builder *b) {
    hc_tensor x = hc_in(b, "self");
    hc_ints sizes = hc_in_ints(b, "splitSize");
    hc_tensors parts = hc_out_list(b, "out");
    int axis = hc_in_axis(b, "dim", x.rank);
    HC_ENSURE(b, x.rank > 0 && sizes.count == (size_t)parts.count,
              "self needs an axis, and out a tensor for each size");
    int64_t start = 0;
    for (int i = 0; i < parts.count; start += sizes.values[i++]) {
        int64_t size = sizes.values[i], left = x.dims[axis] - start;
        HC_ENSURE(b, size >= 0 && (i + 1 < parts.count ? size <= left : size == left),
                  "splitSize does not add up to axis %d", axis);
        HC_ENSURE(b, parts.items[i].dtype == x.dtype, "out must have the type of self");
        hc_copy(b, hc_view_range(&x, axis, start, size), parts.items[i]);
    }
}

void hc_translate_flatten(hc_builder *b) {
    rearrange(b, "Flatten", HC_ATTRS(HC_INT("axis", hc_in_int(b, "axis", 0))), hc_in(b, "self"));
}

void hc_translate_permute(hc_builder *b) {
    rearrange(b, "Transpose", HC_ATTRS(list_attr(b, "perm", "dims")), hc_in(b, "self"));
}

void hc_translate_flip(hc_builder *b) {
    hc_tensor x = hc_in(b, "self");
    unsigned axes = hc_in_axes(b, "dims", x.rank);
    for (int d = 0; d < x.rank; d++) {
        if (!(axes >> d & 1)) continue;
        x = hc_view_range(&x, d, x.dims[d] - 1, x.dims[d]);
        x.strides[d] = -x.strides[d];
    }
    rearrange(b, "Identity", HC_NO_ATTRS, x);
}

void hc_translate_slice(hc_builder *b) {
    hc_tensor x = hc_in(b, "self");
    int64_t step = hc_in_int(b, "step", 1);
    HC_ENSURE(b, step > 0, "step must be positive");
    rearrange(b, "Slice",
              HC_ATTRS(HC_INT("starts", hc_in_int(b, "start", 0)),
                       HC_INT("ends", hc_in_int(b, "end", 0)),
                       HC_INT("axes", hc_in_axis(b, "dim", x.rank)), HC_INT("steps", step)),
              x);
}

void hc_translate_repeat(hc_builder *b) {
    hc_tensor x = hc_in(b, "self");
    while ((size_t)x.rank < HC_MIN(hc_in_ints(b, "repeats").count, HC_MAX_RANK))
        x = hc_view_insert(&x, 0);
    rearrange(b, "Tile", HC_ATTRS(list_attr(b, "repeats", "repeats")), x);
}

void hc_translate_triangle(hc_builder *b) {
    rearrange(b, "Trilu", HC_ATTRS(b->op->fixed.items[0], HC_INT("k", hc_in_int(b, "diagonal", 0))),
              hc_in(b, "self"));
}

/* Each element of the target takes the nearest one at or before its place in x. */
static void stretch(hc_builder *b, hc_tensor x, int axis, hc_tensor target) {
    int64_t from = x.dims[axis], to = target.dims[axis];
    if (hc_elements(&target) == 0) return;
    if (to % from == 0 && x.rank < HC_MAX_RANK) {
        x = hc_view_insert(&x, axis + 1);
        x.dims[axis + 1] = to / from;
        x.strides[axis + 1] = 0;
        hc_copy(b, x, hc_reshape_target(b, target, x.rank, x.dims));
        return;
    }
    hc_tensor sources = hc_constant(b, ACL_INT64, 1, &to, NULL);
    float ratio = (float)from / (float)to; /* in float, to round as PyTorch does */
    for (int64_t i = 0; sources.data && i < to; i++)
        ((int64_t *)sources.data)[i] =
            to % from ? HC_MIN((int64_t)floorf((float)i * ratio), from - 1) : i / (to / from);
    hc_emit(b, "Gather", HC_ATTRS(HC_INT("axis", axis)), HC_TENSORS(x, sources), target);
}

void hc_translate_repeat_interleave(hc_builder *b) {
    hc_tensor x = hc_in(b, "self"), out = hc_out_typed(b, "out", x.dtype), shape = x;
    int axis = hc_in_axis(b, "dim", x.rank);
    int64_t repeats = hc_in_int(b, "repeats", 0);
    HC_ENSURE(b,
              x.rank > 0 && repeats >= 0 &&
                  !__builtin_mul_overflow(x.dims[axis], repeats, &shape.dims[axis]) &&
                  shape.dims[axis] == hc_in_int(b, "outputSize", 0),
              "outputSize must be repeats times the size of the axis");
    if (hc_demand_shape(b, &out, &shape)) stretch(b, x, axis, out);
}

void hc_translate_upsample(hc_builder *b) {
    hc_tensor x = hc_in_image(b, "self"), out = hc_out_typed(b, "out", x.dtype), shape = x;
    hc_ints size = hc_in_ints(b, "outputSize");
    HC_ENSURE(b, x.rank == 4 && x.dims[2] > 0 && x.dims[3] > 0 && size.count == 2,
              "self must be a batch of images, and outputSize a height and a width");
    shape.dims[2] = size.values[0];
    shape.dims[3] = size.values[1];
    if (!hc_demand_shape(b, &out, &shape)) return;
    shape.dims[2] = x.dims[2];
    hc_tensor wide = hc_temporary(b, hc_dense_like(&shape, x.dtype));
    stretch(b, x, 3, wide);
    if (hc_building(b)) stretch(b, wide, 2, out);
}

static hc_tensor roll_axis(hc_builder *b, hc_tensor x, int axis, int64_t shift, hc_tensor target) {
    int64_t size = x.dims[axis], wrapped = size ? (shift % size + size) % size : 0;
    return hc_emit(b, "Concat", HC_ATTRS(HC_INT("axis", axis)),
                   HC_TENSORS(hc_view_range(&x, axis, size - wrapped, wrapped),
                              hc_view_range(&x, axis, 0, size - wrapped)),
                   target);
}

void hc_translate_roll(hc_builder *b) {
    hc_tensor x = hc_in(b, "self"), out = hc_out_typed(b, "out", x.dtype);
    hc_ints shifts = hc_in_ints(b, "shifts"), axes = hc_in_ints(b, "dims");
    hc_demand_shape(b, &out, &x);
    HC_ENSURE(b, shifts.count == HC_MAX(axes.count, 1),
              "shifts must have one value for each of dims");
    if (axes.count == 0) {
        int64_t count = hc_elements(&x);
        x = hc_reshape(b, x, 1, &count);
        out = hc_reshape_target(b, out, 1, &count);
    }
    for (size_t i = 0; i < shifts.count && hc_building(b); i++) {
        int axis = 0;
        if (axes.count) b->status = hc_axis_resolve(axes.values[i], x.rank, &axis);
        x = roll_axis(b, x, axis, shifts.values[i], i + 1 < shifts.count ? HC_NEW : out);
    }
}

/* The padding is in pairs, from the last axis backwards. */
void hc_translate_pad(hc_builder *b) {
    hc_tensor x = hc_in(b, "self");
    hc_ints padding = hc_in_ints(b, "padding");
    int64_t axes = hc_attr_int(b->op->fixed, "axes", (int64_t)padding.count / 2);
    HC_ENSURE(b, (int64_t)padding.count == 2 * axes && axes <= x.rank,
              "padding must have a pair for each of %lld axes of self", (long long)axes);
    int64_t pads[2 * HC_MAX_RANK] = {0};
    for (int64_t i = 0; i < 2 * axes; i++)
        pads[(i % 2 + 1) * x.rank - 1 - i / 2] = padding.values[i];
    hc_emit(b, "Pad", HC_ATTRS(HC_INTS("pads", pads, 2 * x.rank), HC_STRING("mode", b->op->word)),
            HC_TENSORS(x, HC_ABSENT, hc_in(b, "value")), hc_out_typed(b, "out", x.dtype));
}
