/* Operators that put tensors side by side, or take them apart. */
#include "ops/define.h"
#include "ops/transfer.h"

typedef struct state {
    int axis;
    hc_int_list repeats;
} state;

static hc_status infer_concat(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[0];
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", 0), shape.rank, &s->axis));

    for (int i = 1; i < k->input_count; i++) {
        hc_tensor part = k->in[i];
        HC_TRY(hc_check_dtype(&part, "an input", k->op->dtypes));
        part.dims[s->axis] = shape.dims[s->axis];
        HC_CHECK(hc_same_shape(&part, &shape), "%s and %s cannot be joined along axis %d",
                 HC_SHAPE(&k->in[0]), HC_SHAPE(&k->in[i]), s->axis);
        shape.dims[s->axis] += k->in[i].dims[s->axis];
        shape.dtype = hc_dtype_promote(shape.dtype, part.dtype);
        HC_TRY(hc_shape_check((size_t)shape.rank, shape.dims));
    }

    k->out[0] = hc_dense_like(&shape, shape.dtype);
    const hc_tensor *first = &k->in[0]; /* it may be some of a larger image's channels */
    bool has_channels_last = shape.rank > 2 && first->strides[1] == 1 && !hc_is_dense(first);
    if (has_channels_last) hc_lay_out(&k->out[0], hc_order_channels_last(shape.rank));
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

    int64_t left = part.dims[s->axis], even = hc_divide_up(left, k->output_count);
    for (int i = 0; i < k->output_count; i++) {
        int64_t size = sizes.given ? sizes.values[i] : HC_MIN(even, left);
        HC_CHECK(size >= 0 && size <= left && (size == left || i + 1 < k->output_count),
                 "the parts %s do not add up to axis %d of %s", HC_DIMS(sizes.values, sizes.count),
                 s->axis, HC_SHAPE(&k->in[0]));
        left -= size;
        part.dims[s->axis] = size;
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
    hc_int_list *repeats = &((state *)k->state)->repeats;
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

#define JOIN_OP(op_name, inputs, spec, ...)                                                        \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = inputs,                                           \
                                   .dtypes = HC_MODEL_TYPES | HC_COMPLEX,                          \
                                   .attributes = spec,                                             \
                                   .state_size = sizeof(state),                                    \
                                   __VA_ARGS__}

JOIN_OP(Concat, HC_ANY_COUNT, "axis:i", .infer = infer_concat, .run = run_concat);
JOIN_OP(Split, 2, "axis:i split:I num_outputs:i", .max_outputs = HC_ANY_COUNT,
        .shape_inputs = HC_INPUT(1), .infer = infer_split, .run = run_split);
JOIN_OP(Tile, 2, "repeats:I", .shape_inputs = HC_INPUT(1), .infer = infer_tile, .run = run_tile);
