/* Operators that put tensors side by side, or take them apart. */
#include "ops/define.h"
#include "ops/transfer.h"

typedef struct state {
    int axis;
    int mode;
    hc_int_list amounts; /* repeats, or all the leading pads and then all the trailing ones */
} state;

static hc_status infer_concat(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[0];
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", 0), shape.rank, &s->axis));
    for (int i = 1; i < k->input_count; i++) {
        hc_tensor part = k->in[i];
        HC_TRY(hc_check_dtype(&part, "an input", HC_STORABLE));
        part.dims[s->axis] = shape.dims[s->axis];
        HC_CHECK(hc_same_shape(&part, &shape), "%s and %s cannot be joined along axis %d",
                 HC_SHAPE(&k->in[0]), HC_SHAPE(&k->in[i]), s->axis);
        shape.dims[s->axis] += k->in[i].dims[s->axis];
        shape.dtype = hc_dtype_promote(shape.dtype, part.dtype);
        HC_TRY(hc_shape_check((size_t)shape.rank, shape.dims));
    }
    k->out[0] = hc_dense_like(&shape, shape.dtype);
    if (shape.rank > 2 && !hc_is_dense(&k->in[0]) &&
        hc_is_laid_out(&k->in[0], hc_order_channels_last(shape.rank)))
        hc_lay_out(&k->out[0], hc_order_channels_last(shape.rank));
    return HC_OK;
}

int hc_concat_axis(const hc_kernel *k) {
    return ((const state *)k->state)->axis;
}

static hc_status run_concat(const hc_args *args) {
    int axis = hc_concat_axis(args->kernel);
    hc_tensor y = hc_output(args, 0);
    int64_t start = 0;
    for (int i = 0; i < args->kernel->input_count; i++) {
        hc_tensor part = hc_input(args, i),
                  target = hc_view_range(&y, axis, start, part.dims[axis]);
        hc_transfer(&target, &part);
        start += part.dims[axis];
    }
    return HC_OK;
}

static hc_status infer_split(hc_kernel *k) {
    state *s = k->state;
    hc_tensor part = k->in[0];
    hc_int_list sizes;
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", 0), part.rank, &s->axis));
    HC_TRY(hc_kernel_ints(k, "split", 1, &sizes));
    HC_CHECK(sizes.given ? sizes.count == (size_t)k->output_count
                         : hc_attr_int(k->attrs, "num_outputs", k->output_count) == k->output_count,
             "the number of parts is not the number of outputs, %d", k->output_count);
    int64_t left = part.dims[s->axis], even = (left + k->output_count - 1) / k->output_count;
    for (int i = 0; i < k->output_count; i++) {
        int64_t size = part.dims[s->axis] = sizes.given ? sizes.values[i] : HC_MIN(even, left);
        HC_CHECK(size >= 0 && size <= left && (size == left || i + 1 < k->output_count),
                 "the parts %s do not add up to axis %d of %s", HC_DIMS(sizes.values, sizes.count),
                 s->axis, HC_SHAPE(&k->in[0]));
        left -= size;
        k->out[i] = hc_dense_like(&part, part.dtype);
    }
    return HC_OK;
}

static hc_status run_split(const hc_args *args) {
    int axis = ((const state *)args->kernel->state)->axis;
    hc_tensor x = hc_input(args, 0);
    int64_t start = 0;
    for (int i = 0; i < args->kernel->output_count; i++) {
        hc_tensor part = hc_output(args, i),
                  source = hc_view_range(&x, axis, start, part.dims[axis]);
        hc_transfer(&part, &source);
        start += part.dims[axis];
    }
    return HC_OK;
}

static hc_status infer_tile(hc_kernel *k) {
    hc_int_list *repeats = &((state *)k->state)->amounts;
    hc_tensor shape = k->in[0];
    HC_TRY(hc_kernel_ints(k, "repeats", 1, repeats));
    HC_CHECK(repeats->count == (size_t)shape.rank, "the repeats %s do not fit %s",
             HC_DIMS(repeats->values, repeats->count), HC_SHAPE(&shape));
    for (int d = 0; d < shape.rank; d++)
        HC_CHECK(repeats->values[d] >= 0 &&
                     !__builtin_mul_overflow(shape.dims[d], repeats->values[d], &shape.dims[d]),
                 "cannot repeat %lld times", (long long)repeats->values[d]);
    k->out[0] = hc_dense_like(&shape, shape.dtype);
    return HC_OK;
}

/* Copies the input into a corner, then doubles the filled part along each axis in turn. */
static hc_status run_tile(const hc_args *args) {
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0), filled = y;
    for (int d = 0; d < y.rank; d++) filled.dims[d] = x.dims[d];
    hc_transfer(&filled, &x);
    for (int d = y.rank; d-- > 0;) {
        while (filled.dims[d] < y.dims[d]) {
            int64_t count = HC_MIN(filled.dims[d], y.dims[d] - filled.dims[d]);
            hc_tensor from = hc_view_range(&filled, d, 0, count),
                      to = hc_view_range(&filled, d, filled.dims[d], count);
            hc_transfer(&to, &from);
            filled.dims[d] += count;
        }
    }
    return HC_OK;
}

enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE };

static hc_status read_pads(hc_kernel *k, hc_int_list *all) {
    int rank = k->in[0].rank;
    hc_int_list pads, axes;
    HC_TRY(hc_kernel_ints(k, "pads", 1, &pads));
    HC_TRY(hc_kernel_ints(k, "axes", 3, &axes));
    size_t count = axes.given ? axes.count : (size_t)rank;
    HC_CHECK(pads.count == 2 * count, "there are %zu pads for %zu axes", pads.count, count);
    for (size_t i = 0; i < count; i++) {
        int axis = (int)i;
        if (axes.given) HC_TRY(hc_axis_resolve(axes.values[i], rank, &axis));
        all->values[axis] = pads.values[i];
        all->values[rank + axis] = pads.values[count + i];
    }
    return HC_OK;
}

static hc_status infer_pad(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[0];
    HC_TRY(hc_attr_choice(k->attrs, "mode", (const char *[]){"constant", "reflect", "edge", NULL},
                          &s->mode));
    HC_TRY(read_pads(k, &s->amounts));
    HC_TRY(hc_check_dtype(&k->in[2], "the pad value", HC_STORABLE));
    HC_CHECK(!hc_present(&k->in[2]) || hc_elements(&k->in[2]) == 1,
             "the pad value must be one number");
    for (int d = 0; d < shape.rank; d++) {
        int64_t lead = s->amounts.values[d], trail = s->amounts.values[shape.rank + d],
                size = shape.dims[d];
        bool fits = HC_MIN(lead, trail) >= -size && HC_MAX(lead, trail) <= HC_MAX_ELEMENTS;
        int64_t kept = fits ? size + HC_MIN(lead, 0) + HC_MIN(trail, 0) : -1,
                added = HC_MAX(lead, trail);
        HC_CHECK(kept >= 0 && (added <= 0 || s->mode == PAD_CONSTANT ||
                               kept > (s->mode == PAD_REFLECT ? added : 0)),
                 "axis %d of %s cannot be padded by %lld and %lld", d, HC_SHAPE(&k->in[0]),
                 (long long)lead, (long long)trail);
        shape.dims[d] += lead + trail;
    }
    k->out[0] = hc_dense_like(&shape, shape.dtype);
    return HC_OK;
}

/* Fills `count` places along an axis, beginning next to `edge` and moving in `direction`. */
static void fill_border(const hc_args *args, const hc_tensor *filled, int axis, int64_t edge,
                        int direction, int64_t count) {
    int mode = ((const state *)args->kernel->state)->mode;
    if (count <= 0) return;
    hc_tensor to = hc_view_range(filled, axis, edge + direction, count), from = hc_input(args, 2);
    to.strides[axis] *= direction;
    from.rank = 0;
    if (mode != PAD_CONSTANT) {
        from = hc_view_range(filled, axis, mode == PAD_EDGE ? edge : edge - direction, count);
        from.strides[axis] *= mode == PAD_EDGE ? 0 : -direction;
    }
    if (hc_present(&from))
        hc_transfer(&to, &from);
    else
        hc_fill(&to, 0);
}

static hc_status run_pad(const hc_args *args) {
    const int64_t *pads = ((const state *)args->kernel->state)->amounts.values;
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0), filled = y;
    for (int d = 0; d < y.rank; d++) {
        int64_t kept = x.dims[d] + HC_MIN(pads[d], 0) + HC_MIN(pads[y.rank + d], 0);
        x = hc_view_range(&x, d, HC_MAX(-pads[d], 0), kept);
        filled.data = hc_element(&filled, HC_MAX(pads[d], 0) * y.strides[d]);
        filled.dims[d] = kept;
    }
    hc_transfer(&filled, &x);
    for (int d = y.rank; d-- > 0;) {
        fill_border(args, &filled, d, 0, -1, pads[d]);
        fill_border(args, &filled, d, filled.dims[d] - 1, 1, pads[y.rank + d]);
        filled = hc_view_range(&filled, d, -HC_MAX(pads[d], 0), y.dims[d]);
    }
    return HC_OK;
}

#define JOIN_OP(op_name, inputs, spec, ...)                                                        \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = inputs,                                           \
                                   .dtypes = HC_STORABLE,                                          \
                                   .attributes = spec,                                             \
                                   .state_size = sizeof(state),                                    \
                                   __VA_ARGS__}

JOIN_OP(Concat, HC_ANY_COUNT, "axis:i", .infer = infer_concat, .run = run_concat);
JOIN_OP(Split, 2, "axis:i split:I num_outputs:i", .max_outputs = HC_ANY_COUNT, .shape_inputs = 2,
        .infer = infer_split, .run = run_split);
JOIN_OP(Tile, 2, "repeats:I", .shape_inputs = 2, .infer = infer_tile, .run = run_tile);
JOIN_OP(Pad, 4, "pads:I mode:s", .shape_inputs = 2 | 8, .infer = infer_pad, .run = run_pad);
