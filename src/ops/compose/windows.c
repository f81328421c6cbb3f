/* Composites over sliding windows. */
#include <string.h>

#include "ops/compose/composite.h"
#include "ops/compose/fold.h"
#include "ops/window.h"

enum { SPATIAL = 2 };

/* The operation's attributes, less one and with some more. */
static hc_status amend(hc_emitter *e, const hc_operation *c, const char *name, hc_attrs extra,
                       hc_attrs *attrs) {
    hc_attr *kept = hc_arena_alloc(e->arena, c->attrs.count, sizeof *kept);
    if (!kept) return HC_NO_MEMORY;

    const hc_attr *dropped = hc_attr_find(c->attrs, name);
    size_t count = 0;
    for (size_t i = 0; i < c->attrs.count; i++)
        if (&c->attrs.items[i] != dropped) kept[count++] = c->attrs.items[i];
    return hc_attrs_merge(e->arena, (hc_attrs){count, kept}, extra, attrs);
}

/* An "output_shape" is reached by cropping or padding the unpadded result. */
static hc_status transposed_convolution(hc_emitter *e, hc_operation *c) {
    hc_int_list wanted;
    HC_TRY(hc_operation_ints(c, "output_shape", HC_NO_INPUT, &wanted));
    if (!wanted.given) {
        c->out[0] = hc_emit_op(e, &hc_op_ConvTranspose, c->attrs, hc_all_inputs(c));
        return HC_OK;
    }

    enum { NOTSET, VALID, SAME_UPPER, SAME_LOWER };
    static const char *const paddings[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
    int padding, rank = c->in[0]->rank;
    hc_attrs attrs;
    HC_TRY(hc_attr_choice(c->attrs, "auto_pad", paddings, &padding));
    HC_TRY(amend(e, c, "output_shape", HC_ATTRS(HC_STRING("auto_pad", "VALID")), &attrs));
    hc_value y = hc_emit_op(e, &hc_op_ConvTranspose, attrs, hc_first_values(c->in, 2));
    HC_TRY(e->status);
    HC_CHECK(wanted.count + SPATIAL >= (size_t)rank, "the output shape %s is too short",
             HC_DIMS(wanted.values, wanted.count));

    int64_t pads[2 * HC_MAX_RANK] = {0};
    for (int d = SPATIAL; d < rank; d++) {
        int64_t size = wanted.values[wanted.count - (size_t)(rank - d)];
        HC_TRY(hc_shape_check(1, &size));
        int64_t surplus = y->dims[d] - size;
        int64_t cropped_first = padding == SAME_UPPER ? surplus / 2 : (surplus + 1) / 2;
        pads[d] = -HC_MAX(cropped_first, 0);
        pads[rank + d] = -surplus - pads[d];
    }
    y = HC_OP_WITH(e, Pad, HC_INTS("pads", pads, 2 * rank), y);
    c->out[0] = c->in[2] ? HC_OP(e, Add, y, hc_emit_along(e, c->in[2], 1, rank)) : y;
    return HC_OK;
}

/* ONNX's indices count from the start of the whole tensor, and the kernel's from that of a
 * plane. */
static hc_status max_pool(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0];
    if (c->output_count == 1 || hc_attr_int(c->attrs, "storage_order", 0)) {
        c->out[0] = hc_emit_op(e, &hc_op_MaxPool, c->attrs, HC_VALUES(x));
        return HC_OK;
    }

    hc_attrs attrs;
    HC_TRY(amend(e, c, "storage_order", HC_NO_ATTRS, &attrs));
    hc_emit_outputs(e, &hc_op_MaxPoolWithIndices, attrs, HC_VALUES(x), c->out, 2);
    HC_TRY(e->status);

    int64_t shape[] = {x->dims[0], x->dims[1], 1, 1, 1};
    hc_value planes = hc_emit_positions(e, hc_extent(x, 0, SPATIAL), 0, 1);
    c->out[1] = HC_OP(e, AddProduct, c->out[1], hc_emit_reshape(e, planes, x->rank, shape),
                      hc_emit_integer(e, hc_extent(x, SPATIAL, x->rank)));
    return HC_OK;
}

static hc_status max_unpool(hc_emitter *e, hc_operation *c) {
    hc_tensor y;
    hc_window window;
    hc_int_list wanted;
    HC_TRY(hc_window_infer(c->attrs, c->in[0], NULL, true, &window, &y));
    HC_TRY(hc_shape_check((size_t)y.rank, y.dims));
    HC_TRY(hc_operation_ints(c, "output_shape", 2, &wanted));
    HC_REQUIRE(!wanted.given ||
                   (wanted.count == (size_t)y.rank &&
                    memcmp(wanted.values, y.dims, wanted.count * sizeof(int64_t)) == 0),
               HC_UNSUPPORTED,
               "an output shape other than %s is not supported, since runtimes disagree on what "
               "the indices then mean",
               HC_SHAPE(&y));

    hc_value zeros = hc_emit_filled(e, y.dtype, HC_LIST(hc_elements(&y)), 0);
    hc_value indices = hc_emit_flattened(e, c->in[1]), values = hc_emit_flattened(e, c->in[0]);
    c->out[0] =
        hc_emit_reshape(e, HC_OP(e, ScatterElements, zeros, indices, values), y.rank, y.dims);
    return HC_OK;
}

static hc_status columns_to_image(hc_emitter *e, hc_operation *c) {
    hc_int_list sides, block;
    HC_TRY(hc_operation_ints(c, "image_shape", 1, &sides));
    HC_TRY(hc_operation_ints(c, "block_shape", 2, &block));

    hc_attrs attrs, window = HC_ATTRS(HC_INTS("kernel_shape", block.values, block.count));
    HC_TRY(hc_attrs_merge(e->arena, c->attrs, window, &attrs));
    c->out[0] = hc_columns_to_image(e, attrs, c->in[0], sides.values, sides.count);
    return HC_OK;
}

enum { WINDOWED, GLOBAL };

static hc_status lp_pool(hc_emitter *e, hc_operation *c) {
    double p = hc_attr_real(c->attrs, "p", 2);
    const hc_tensor *x = c->in[0];
    hc_attrs attrs;
    HC_CHECK(x->rank >= 3, "the input %s has no spatial axes", HC_SHAPE(x));
    HC_TRY(amend(e, c, "p", HC_ATTRS(HC_INT("divisor", 1)), &attrs));

    hc_value powers = hc_emit_by(e, &hc_op_Pow, HC_OP(e, Abs, x), p);
    hc_value sums =
        c->op->variant == GLOBAL
            ? hc_emit_reduced(e, &hc_op_ReduceSum, powers, hc_axes_from(SPATIAL, x->rank), true)
            : hc_emit_op(e, &hc_op_AveragePool, attrs, HC_VALUES(powers));
    c->out[0] = hc_emit_by(e, &hc_op_Pow, sums, 1 / p);
    return HC_OK;
}

/* The window slides along the channels, so they are made the spatial axis. */
static hc_status local_response(hc_emitter *e, hc_operation *c) {
    const hc_tensor *x = c->in[0];
    int64_t size = hc_attr_int(c->attrs, "size", 0);
    HC_CHECK(x->rank >= 2 && size > 0, "a size of %lld does not fit %s", (long long)size,
             HC_SHAPE(x));
    double alpha = hc_attr_real(c->attrs, "alpha", 1e-4), bias = hc_attr_real(c->attrs, "bias", 1);
    double beta = hc_attr_real(c->attrs, "beta", 0.75);

    hc_value squares = hc_emit_reshape(
        e, HC_OP(e, Mul, x, x), HC_LIST(x->dims[0], x->dims[1], hc_extent(x, SPATIAL, x->rank)));
    int64_t pads[] = {(size - 1) / 2, size / 2};
    hc_attrs attrs =
        HC_ATTRS(HC_INT("kernel_shape", size), HC_INT("divisor", size), HC_INTS("pads", pads, 2));
    hc_value means =
        hc_emit_op(e, &hc_op_AveragePool, attrs, HC_VALUES(hc_emit_move_axis(e, squares, 1, 2)));
    means = hc_emit_reshape(e, hc_emit_move_axis(e, means, 2, 1), x->rank, x->dims);

    hc_value base = hc_emit_by(e, &hc_op_Add, hc_emit_by(e, &hc_op_Mul, means, alpha), bias);
    c->out[0] = HC_OP(e, Div, x, hc_emit_by(e, &hc_op_Pow, base, beta));
    return HC_OK;
}

const hc_op hc_composite_ConvTranspose = {
    .name = "ConvTranspose",
    .min_inputs = 2,
    .max_inputs = 3,
    .attributes = HC_WINDOW_ATTRIBUTES " group:i output_padding:I output_shape:I",
    .extends = &hc_op_ConvTranspose,
    .compose = transposed_convolution,
};

const hc_op hc_composite_MaxPool = {
    .name = "MaxPool",
    .min_inputs = 1,
    .max_inputs = 1,
    .max_outputs = 2,
    .attributes = HC_WINDOW_ATTRIBUTES " ceil_mode:i storage_order:i",
    .extends = &hc_op_MaxPool,
    .compose = max_pool,
};

const hc_op hc_composite_MaxUnpool = {
    .name = "MaxUnpool",
    .min_inputs = 2,
    .max_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "kernel_shape:I pads:I strides:I",
    .shape_inputs = HC_INPUT(2),
    .compose = max_unpool,
};

const hc_op hc_composite_Col2Im = {
    .name = "Col2Im",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_NUMBERS,
    .attributes = "dilations:I pads:I strides:I",
    .shape_inputs = HC_INPUT(1) | HC_INPUT(2),
    .widens = true,
    .compose = columns_to_image,
};

const hc_op hc_composite_LpPool = {
    .name = "LpPool",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = HC_WINDOW_ATTRIBUTES " ceil_mode:i p:f",
    .widens = true,
    .compose = lp_pool,
};

const hc_op hc_composite_GlobalLpPool = {
    .name = "GlobalLpPool",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "p:f",
    .variant = GLOBAL,
    .widens = true,
    .compose = lp_pool,
};

const hc_op hc_composite_LRN = {
    .name = "LRN",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "alpha:f beta:f bias:f size:i",
    .widens = true,
    .compose = local_response,
};
