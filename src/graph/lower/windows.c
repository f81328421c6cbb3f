/* Composites over sliding windows. */
#include <string.h>

#include "graph/lower/lower.h"
#include "ops/window.h"

static hc_attrs without(hc_lowering *l, const char *name, hc_attr *room) {
    const hc_attr *dropped = hc_attr_find(l->attrs, name);
    size_t count = 0;
    for (size_t i = 0; i < l->attrs.count; i++)
        if (&l->attrs.items[i] != dropped) room[count++] = l->attrs.items[i];
    return (hc_attrs){count, room};
}

/* The node's attributes, less one and with some more. */
static hc_status amend(hc_lowering *l, const char *dropped, hc_attrs extra, hc_attrs *attrs) {
    hc_attr *room = hc_arena_alloc(&l->graph->arena, l->attrs.count, sizeof *room);
    return room ? hc_attrs_merge(&l->graph->arena, without(l, dropped, room), extra, attrs)
                : HC_NO_MEMORY;
}

/* An "output_shape" is reached by cropping or padding the unpadded result. */
static hc_status transposed_convolution(hc_lowering *l) {
    hc_int_list wanted;
    HC_TRY(hc_lowering_ints(l, "output_shape", -1, &wanted));
    if (!wanted.given) {
        l->out[0] = hc_emit_op(l, "ConvTranspose", l->attrs, l->in, l->spec->input_count);
        return HC_OK;
    }
    enum { SAME_UPPER = 3 };
    hc_attrs attrs;
    int padding, rank = l->in[0]->tensor.rank;
    int64_t pads[2 * HC_MAX_RANK] = {0};
    HC_TRY(hc_attr_choice(l->attrs, "auto_pad",
                          (const char *[]){"SAME_LOWER", "NOTSET", "VALID", "SAME_UPPER", NULL},
                          &padding));
    HC_TRY(amend(l, "output_shape", HC_ATTRS(HC_STRING("auto_pad", "VALID")), &attrs));
    hc_value *y = hc_emit_op(l, "ConvTranspose", attrs, l->in, 2);
    HC_TRY(l->status);
    HC_CHECK(wanted.count + 2 >= (size_t)rank, "the output shape %s is too short",
             HC_DIMS(wanted.values, wanted.count));
    for (int d = 2; d < rank; d++) {
        int64_t size = wanted.values[wanted.count - (size_t)(rank - d)];
        HC_TRY(hc_shape_check(1, &size));
        int64_t surplus = y->tensor.dims[d] - size;
        pads[d] = -HC_MAX((surplus + (padding != SAME_UPPER)) / 2, 0);
        pads[rank + d] = -surplus - pads[d];
    }
    y = HC_OP_WITH(l, "Pad", HC_INTS("pads", pads, 2 * rank), y);
    l->out[0] = l->in[2] ? HC_OP(l, "Add", y, hc_emit_along(l, l->in[2], 1, rank)) : y;
    return HC_OK;
}

/* Lists each window's places in an image. One in the padding is replaced by one that is not. */
static hc_status list_windows(hc_lowering *l, const hc_window *w, const hc_tensor *y,
                              hc_value **table) {
    const hc_tensor *x = &l->in[0]->tensor;
    int64_t count = hc_extent(y, 2, y->rank), size = 1, *places;
    for (int d = 0; d < w->rank; d++) size *= w->size[d];
    HC_TRY(hc_emit_table(l, ACL_INT64, HC_LIST(count, size), table, &places));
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

static hc_status max_pool(hc_lowering *l) {
    l->out[0] = hc_emit_op(l, "MaxPool", l->attrs, l->in, 1);
    if (l->spec->output_count == 1 || hc_attr_int(l->attrs, "storage_order", 0)) return HC_OK;
    hc_tensor *x = &l->in[0]->tensor, y;
    hc_window window;
    hc_value *table;
    HC_TRY(hc_window_infer(l->attrs, x, NULL, false, &window, &y));
    HC_TRY(list_windows(l, &window, &y, &table));
    int64_t images = hc_extent(x, 0, 2), size = hc_extent(x, 2, x->rank),
            *dims = table->tensor.dims;
    hc_value *taps = HC_OP_WITH(l, "Gather", HC_INT("axis", 1),
                                hc_emit_reshape(l, l->in[0], HC_LIST(images, size)), table);
    hc_value *best = HC_OP_WITH(l, "GatherElements", HC_INT("axis", 2),
                                hc_emit_expand(l, table, HC_LIST(images, dims[0], dims[1])),
                                HC_OP_WITH(l, "ArgMax", HC_INT("axis", 2), taps));
    best =
        HC_OP(l, "AddProduct", best, hc_emit_positions(l, images, 0, 3), hc_emit_integer(l, size));
    l->out[1] = hc_emit_reshape(l, best, y.rank, y.dims);
    return HC_OK;
}

static hc_status max_unpool(hc_lowering *l) {
    hc_tensor y;
    hc_window window;
    hc_int_list wanted;
    HC_TRY(hc_window_infer(l->attrs, &l->in[0]->tensor, NULL, true, &window, &y));
    HC_TRY(hc_shape_check((size_t)y.rank, y.dims));
    HC_TRY(hc_lowering_ints(l, "output_shape", 2, &wanted));
    HC_REQUIRE(!wanted.given ||
                   (wanted.count == (size_t)y.rank &&
                    memcmp(wanted.values, y.dims, wanted.count * sizeof(int64_t)) == 0),
               HC_UNSUPPORTED,
               "an output shape other than %s is not supported, since runtimes disagree on what "
               "the indices then mean",
               HC_SHAPE(&y));
    hc_value *zeros = hc_emit_expand(l, hc_emit_number(l, y.dtype, 0), HC_LIST(hc_elements(&y)));
    l->out[0] = hc_emit_reshape(l,
                                HC_OP(l, "ScatterElements", zeros, hc_emit_along(l, l->in[1], 0, 1),
                                      hc_emit_along(l, l->in[0], 0, 1)),
                                y.rank, y.dims);
    return HC_OK;
}

/* Adds each column into its place in the padded image, and then crops. */
static hc_status columns_to_image(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    hc_int_list sides, block;
    hc_attrs attrs;
    hc_window w;
    HC_TRY(hc_lowering_ints(l, "image_shape", 1, &sides));
    HC_TRY(hc_lowering_ints(l, "block_shape", 2, &block));
    HC_CHECK(x->rank == 3 && sides.count <= HC_MAX_SPATIAL, "%s cannot become an image of %s",
             HC_SHAPE(x), HC_DIMS(sides.values, sides.count));
    hc_tensor image = {x->dtype,
                       2 + (int)sides.count,
                       {x->dims[0], 1, sides.values[0], sides.values[1], sides.values[2]}},
              windows;
    HC_TRY(hc_shape_check((size_t)image.rank, image.dims));
    HC_TRY(amend(l, "", HC_ATTRS(HC_INTS("kernel_shape", block.values, block.count)), &attrs));
    HC_TRY(hc_window_infer(attrs, &image, NULL, false, &w, &windows));
    int n = (int)w.rank;
    int64_t crops[2 * HC_MAX_RANK] = {0}, taps = 1;
    hc_value *places = hc_emit_integer(l, 0);
    for (int d = 0; d < n; d++) {
        image.dims[2 + d] += w.lead[d] + w.trail[d];
        crops[2 + d] = -w.lead[d];
        crops[image.rank + 2 + d] = -w.trail[d];
        taps *= w.size[d];
        places = HC_OP_WITH(l, "Add", HC_INT("alpha", w.dilation[d]),
                            hc_emit_by(l, "Mul", places, (double)image.dims[2 + d]),
                            hc_emit_positions(l, w.size[d], d, 2 * n));
        places = HC_OP_WITH(l, "Add", HC_INT("alpha", w.stride[d]), places,
                            hc_emit_positions(l, windows.dims[2 + d], n + d, 2 * n));
    }
    image.dims[1] = x->dims[1] / taps;
    HC_TRY(hc_shape_check((size_t)image.rank, image.dims));
    int64_t planes = hc_extent(&image, 0, 2);
    hc_value *zeros = hc_emit_expand(l, hc_emit_number(l, x->dtype, 0),
                                     HC_LIST(planes, hc_extent(&image, 2, image.rank)));
    hc_value *columns = hc_emit_reshape(l, l->in[0], HC_LIST(planes, hc_elements(&places->tensor)));
    hc_value *y =
        hc_emit_op(l, "ScatterSlices", HC_ATTRS(HC_INT("axis", 1), HC_STRING("reduction", "add")),
                   HC_VALUES(zeros, hc_emit_along(l, places, 0, 1), columns));
    l->out[0] = HC_OP_WITH(l, "Pad", HC_INTS("pads", crops, 2 * image.rank),
                           hc_emit_reshape(l, y, image.rank, image.dims));
    return HC_OK;
}

enum { WINDOWED, GLOBAL };

static hc_status lp_pool(hc_lowering *l) {
    double p = hc_attr_real(l->attrs, "p", 2);
    const hc_tensor *x = &l->in[0]->tensor;
    hc_attrs attrs;
    HC_CHECK(x->rank >= 3, "the input %s has no spatial axes", HC_SHAPE(x));
    HC_TRY(amend(l, "p", HC_ATTRS(HC_INT("divisor", 1)), &attrs));
    hc_value *powers = hc_emit_by(l, "Pow", HC_OP(l, "Abs", l->in[0]), p);
    hc_value *sums =
        l->variant == GLOBAL
            ? HC_OP_WITH(l, "ReduceSum",
                         HC_INTS("axes", ((int64_t[]){2, 3, 4, 5, 6, 7}), x->rank - 2), powers)
            : hc_emit_op(l, "AveragePool", attrs, &powers, 1);
    l->out[0] = hc_emit_by(l, "Pow", sums, 1 / p);
    return HC_OK;
}

/* The window slides along the channels, so they are made the spatial axis. */
static hc_status local_response(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    int64_t size = hc_attr_int(l->attrs, "size", 0);
    HC_CHECK(x->rank >= 2 && size > 0, "a size of %lld does not fit %s", (long long)size,
             HC_SHAPE(x));
    hc_value *y = hc_emit_reshape(l, HC_OP(l, "Mul", l->in[0], l->in[0]),
                                  HC_LIST(x->dims[0], x->dims[1], hc_extent(x, 2, x->rank)));
    hc_attrs attrs = HC_ATTRS(HC_INT("kernel_shape", size), HC_INT("divisor", size),
                              HC_INTS("pads", ((int64_t[]){(size - 1) / 2, size / 2}), 2));
    y = hc_emit_op(l, "AveragePool", attrs, HC_VALUES(hc_emit_move_axis(l, y, 1, 2)));
    y = hc_emit_by(l, "Mul", hc_emit_reshape(l, hc_emit_move_axis(l, y, 2, 1), x->rank, x->dims),
                   hc_attr_real(l->attrs, "alpha", 1e-4));
    y = hc_emit_by(l, "Pow", hc_emit_by(l, "Add", y, hc_attr_real(l->attrs, "bias", 1)),
                   hc_attr_real(l->attrs, "beta", 0.75));
    l->out[0] = HC_OP(l, "Div", l->in[0], y);
    return HC_OK;
}

const hc_composite hc_windows_composites[] = {
    {{"ConvTranspose", 2, 3,
      .attributes = HC_WINDOW_ATTRIBUTES " group:i output_padding:I output_shape:I"},
     transposed_convolution},
    {{"MaxPool", 1, 1, 2, .attributes = HC_WINDOW_ATTRIBUTES " ceil_mode:i storage_order:i"},
     max_pool},
    {{"MaxUnpool", 2, 3, 1, HC_FLOATS, "kernel_shape:I pads:I strides:I", .shape_inputs = 4},
     max_unpool},
    {{"Col2Im", 3, 3, 1, HC_NUMBERS, "dilations:I pads:I strides:I", .shape_inputs = 2 | 4},
     columns_to_image,
     .widens = true},
    {{"LpPool", 1, 1, 1, HC_FLOATS, HC_WINDOW_ATTRIBUTES " ceil_mode:i p:f"},
     lp_pool,
     .widens = true},
    {{"GlobalLpPool", 1, 1, 1, HC_FLOATS, "p:f", .variant = GLOBAL}, lp_pool, .widens = true},
    {{"LRN", 1, 1, 1, HC_FLOATS, "alpha:f beta:f bias:f size:i"}, local_response, .widens = true},
    {{0}},
};
