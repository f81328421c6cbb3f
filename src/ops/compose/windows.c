/* Composites over sliding windows. */
#include <string.h>

#include "ops/compose/composite.h"
#include "ops/window.h"

static hc_attrs without(const hc_operation *c, const char *name, hc_attr *room) {
    const hc_attr *dropped = hc_attr_find(c->attrs, name);
    size_t count = 0;
    for (size_t i = 0; i < c->attrs.count; i++)
        if (&c->attrs.items[i] != dropped) room[count++] = c->attrs.items[i];
    return (hc_attrs){count, room};
}

/* The node's attributes, less one and with some more. */
static hc_status amend(hc_emitter *e, hc_operation *c, const char *dropped, hc_attrs extra,
                       hc_attrs *attrs) {
    hc_attr *room = hc_arena_alloc(e->arena, c->attrs.count, sizeof *room);
    return room ? hc_attrs_merge(e->arena, without(c, dropped, room), extra, attrs) : HC_NO_MEMORY;
}

/* An "output_shape" is reached by cropping or padding the unpadded result. */
static hc_status transposed_convolution(hc_emitter *e, hc_operation *c) {
    hc_int_list wanted;
    HC_TRY(hc_operation_ints(c, "output_shape", HC_NO_INPUT, &wanted));
    if (!wanted.given) {
        c->out[0] = hc_emit_op(e, &hc_op_ConvTranspose, c->attrs, hc_all_inputs(c));
        return HC_OK;
    }
    enum { SAME_UPPER = 3 };
    hc_attrs attrs;
    int padding, rank = c->in[0]->rank;
    int64_t pads[2 * HC_MAX_RANK] = {0};
    HC_TRY(hc_attr_choice(c->attrs, "auto_pad",
                          (const char *[]){"SAME_LOWER", "NOTSET", "VALID", "SAME_UPPER", NULL},
                          &padding));
    HC_TRY(amend(e, c, "output_shape", HC_ATTRS(HC_STRING("auto_pad", "VALID")), &attrs));
    hc_value y = hc_emit_op(e, &hc_op_ConvTranspose, attrs, hc_first_values(c->in, 2));
    HC_TRY(e->status);
    HC_CHECK(wanted.count + 2 >= (size_t)rank, "the output shape %s is too short",
             HC_DIMS(wanted.values, wanted.count));
    for (int d = 2; d < rank; d++) {
        int64_t size = wanted.values[wanted.count - (size_t)(rank - d)];
        HC_TRY(hc_shape_check(1, &size));
        int64_t surplus = y->dims[d] - size;
        pads[d] = -HC_MAX((surplus + (padding != SAME_UPPER)) / 2, 0);
        pads[rank + d] = -surplus - pads[d];
    }
    y = HC_OP_WITH(e, Pad, HC_INTS("pads", pads, 2 * rank), y);
    c->out[0] = c->in[2] ? HC_OP(e, Add, y, hc_emit_along(e, c->in[2], 1, rank)) : y;
    return HC_OK;
}

/* Lists each window's places in an image. One in the padding is replaced by one that is not. */
static hc_status list_windows(hc_emitter *e, hc_operation *c, const hc_window *w,
                              const hc_tensor *y, hc_value *table) {
    const hc_tensor *x = c->in[0];
    int64_t count = hc_extent(y, 2, y->rank), size = 1, *places;
    for (int d = 0; d < w->rank; d++) size *= w->size[d];
    HC_TRY(hc_emit_table(e, ACL_INT64, HC_LIST(count, size), table, &places));
    for (int64_t i = 0; i < count * size; i++) {
        int64_t window = i / size, tap = i % size, stride = 1;
        for (int d = (int)w->rank; d-- > 0; stride *= x->dims[2 + d]) {
            int64_t at = window % y->dims[2 + d] * w->stride[d] - w->lead[d] +
                         tap % w->size[d] * w->dilation[d];
            int64_t step = w->dilation[d], last = x->dims[2 + d] - 1;
            if (at < 0) at += (step - 1 - at) / step * step;
            if (at > last) at -= (at - last + step - 1) / step * step;
            places[i] += HC_MAX(at, 0) * stride;
            window /= y->dims[2 + d];
            tap /= w->size[d];
        }
    }
    return HC_OK;
}

static hc_status max_pool(hc_emitter *e, hc_operation *c) {
    c->out[0] = hc_emit_op(e, &hc_op_MaxPool, c->attrs, hc_first_values(c->in, 1));
    if (c->output_count == 1 || hc_attr_int(c->attrs, "storage_order", 0)) return HC_OK;
    hc_value x = c->in[0];
    hc_tensor y;
    hc_window window;
    hc_value table;
    HC_TRY(hc_window_infer(c->attrs, x, NULL, false, &window, &y));
    HC_TRY(list_windows(e, c, &window, &y, &table));
    int64_t images = hc_extent(x, 0, 2), size = hc_extent(x, 2, x->rank);
    const int64_t *dims = table->dims;
    hc_value taps = HC_OP_WITH(e, Gather, HC_INT("axis", 1),
                               hc_emit_reshape(e, c->in[0], HC_LIST(images, size)), table);
    hc_value best = HC_OP_WITH(e, GatherElements, HC_INT("axis", 2),
                               hc_emit_expand(e, table, HC_LIST(images, dims[0], dims[1])),
                               HC_OP_WITH(e, ArgMax, HC_INT("axis", 2), taps));
    best = HC_OP(e, AddProduct, best, hc_emit_positions(e, images, 0, 3), hc_emit_integer(e, size));
    c->out[1] = hc_emit_reshape(e, best, y.rank, y.dims);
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
    hc_value zeros = hc_emit_expand(e, hc_emit_number(e, y.dtype, 0), HC_LIST(hc_elements(&y)));
    c->out[0] = hc_emit_reshape(e,
                                HC_OP(e, ScatterElements, zeros, hc_emit_along(e, c->in[1], 0, 1),
                                      hc_emit_along(e, c->in[0], 0, 1)),
                                y.rank, y.dims);
    return HC_OK;
}

/* Adds each column into its place in the padded image, and then crops. */
static hc_status columns_to_image(hc_emitter *e, hc_operation *c) {
    const hc_tensor *x = c->in[0];
    hc_int_list sides, block;
    hc_attrs attrs;
    hc_window w;
    HC_TRY(hc_operation_ints(c, "image_shape", 1, &sides));
    HC_TRY(hc_operation_ints(c, "block_shape", 2, &block));
    HC_CHECK(x->rank == 3 && sides.count <= HC_MAX_SPATIAL, "%s cannot become an image of %s",
             HC_SHAPE(x), HC_DIMS(sides.values, sides.count));
    hc_tensor image = {x->dtype,
                       2 + (int)sides.count,
                       {x->dims[0], 1, sides.values[0], sides.values[1], sides.values[2]}},
              windows;
    HC_TRY(hc_shape_check((size_t)image.rank, image.dims));
    HC_TRY(amend(e, c, "", HC_ATTRS(HC_INTS("kernel_shape", block.values, block.count)), &attrs));
    HC_TRY(hc_window_infer(attrs, &image, NULL, false, &w, &windows));
    int n = (int)w.rank;
    int64_t crops[2 * HC_MAX_RANK] = {0}, taps = 1;
    hc_value places = hc_emit_integer(e, 0);
    for (int d = 0; d < n; d++) {
        image.dims[2 + d] += w.lead[d] + w.trail[d];
        crops[2 + d] = -w.lead[d];
        crops[image.rank + 2 + d] = -w.trail[d];
        taps *= w.size[d];
        places = HC_OP_WITH(e, Add, HC_INT("alpha", w.dilation[d]),
                            hc_emit_by(e, &hc_op_Mul, places, (double)image.dims[2 + d]),
                            hc_emit_positions(e, w.size[d], d, 2 * n));
        places = HC_OP_WITH(e, Add, HC_INT("alpha", w.stride[d]), places,
                            hc_emit_positions(e, windows.dims[2 + d], n + d, 2 * n));
    }
    image.dims[1] = x->dims[1] / taps;
    HC_TRY(hc_shape_check((size_t)image.rank, image.dims));
    int64_t planes = hc_extent(&image, 0, 2);
    hc_value zeros = hc_emit_expand(e, hc_emit_number(e, x->dtype, 0),
                                    HC_LIST(planes, hc_extent(&image, 2, image.rank)));
    hc_value columns = hc_emit_reshape(e, c->in[0], HC_LIST(planes, hc_elements(places)));
    hc_value y = hc_emit_op(e, &hc_op_ScatterSlices,
                            HC_ATTRS(HC_INT("axis", 1), HC_STRING("reduction", "add")),
                            HC_VALUES(zeros, hc_emit_along(e, places, 0, 1), columns));
    c->out[0] = HC_OP_WITH(e, Pad, HC_INTS("pads", crops, 2 * image.rank),
                           hc_emit_reshape(e, y, image.rank, image.dims));
    return HC_OK;
}

enum { WINDOWED, GLOBAL };

static hc_status lp_pool(hc_emitter *e, hc_operation *c) {
    double p = hc_attr_real(c->attrs, "p", 2);
    const hc_tensor *x = c->in[0];
    hc_attrs attrs;
    HC_CHECK(x->rank >= 3, "the input %s has no spatial axes", HC_SHAPE(x));
    HC_TRY(amend(e, c, "p", HC_ATTRS(HC_INT("divisor", 1)), &attrs));
    hc_value powers = hc_emit_by(e, &hc_op_Pow, HC_OP(e, Abs, c->in[0]), p);
    hc_value sums =
        c->op->variant == GLOBAL
            ? HC_OP_WITH(e, ReduceSum,
                         HC_INTS("axes", ((int64_t[]){2, 3, 4, 5, 6, 7}), x->rank - 2), powers)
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
    hc_value y = hc_emit_reshape(e, HC_OP(e, Mul, c->in[0], c->in[0]),
                                 HC_LIST(x->dims[0], x->dims[1], hc_extent(x, 2, x->rank)));
    hc_attrs attrs = HC_ATTRS(HC_INT("kernel_shape", size), HC_INT("divisor", size),
                              HC_INTS("pads", ((int64_t[]){(size - 1) / 2, size / 2}), 2));
    y = hc_emit_op(e, &hc_op_AveragePool, attrs, HC_VALUES(hc_emit_move_axis(e, y, 1, 2)));
    y = hc_emit_by(e, &hc_op_Mul,
                   hc_emit_reshape(e, hc_emit_move_axis(e, y, 2, 1), x->rank, x->dims),
                   hc_attr_real(c->attrs, "alpha", 1e-4));
    y = hc_emit_by(e, &hc_op_Pow, hc_emit_by(e, &hc_op_Add, y, hc_attr_real(c->attrs, "bias", 1)),
                   hc_attr_real(c->attrs, "beta", 0.75));
    c->out[0] = HC_OP(e, Div, c->in[0], y);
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
