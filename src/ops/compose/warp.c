#include "ops/compose/warp.h"

#include "ops/compose/composite.h"
#include "ops/window.h"

enum { SPATIAL = 2 };

/* The centres of `size` pixels, which span -1 to 1, along one axis. */
static hc_value emit_coordinates(hc_emitter *e, hc_dtype dtype, int64_t size, bool aligns_corners,
                                 int axis, int rank) {
    double step = 2 / (double)HC_MAX(aligns_corners ? size - 1 : size, 1);
    double first = aligns_corners ? -1 : step / 2 - 1;
    hc_value positions = hc_emit_cast(e, hc_emit_positions(e, size, axis, rank), dtype);
    return hc_emit_by(e, &hc_op_Add, hc_emit_by(e, &hc_op_Mul, positions, step), first);
}

hc_value hc_affine_grid(hc_emitter *e, hc_value matrices, const int64_t *size, size_t rank,
                        unsigned aligned_axes) {
    int axes = (int)rank - SPATIAL;
    if (!HC_ATTEMPT(e, hc_shape_check(rank, size))) return &hc_stand_in;
    HC_NEED(e,
            (axes == 2 || axes == 3) && matrices->rank == 3 && matrices->dims[1] == axes &&
                matrices->dims[2] == axes + 1,
            "the matrices %s do not fit the size %s", HC_SHAPE(matrices), HC_DIMS(size, rank));

    /* Each column is shaped to broadcast over the grid. The first is for the innermost axis, and
     * the last is the translation. */
    int64_t shape[] = {matrices->dims[0], 1, 1, 1, 1};
    shape[rank - 1] = axes;
    hc_value grid = hc_emit_reshape(e, hc_emit_pick(e, matrices, 2, axes), (int)rank, shape);
    for (int d = 0; d < axes; d++) {
        hc_value column = hc_emit_pick(e, matrices, 2, axes - 1 - d);
        hc_value coordinates = emit_coordinates(e, matrices->dtype, size[SPATIAL + d],
                                                aligned_axes >> d & 1, 1 + d, (int)rank);
        grid =
            HC_OP(e, AddProduct, grid, hc_emit_reshape(e, column, (int)rank, shape), coordinates);
    }
    return grid;
}

/* ---- By name ---- */

static hc_status affine_grid(hc_emitter *e, hc_operation *c) {
    hc_int_list size;
    HC_TRY(hc_operation_ints(c, "size", 1, &size));
    unsigned aligned_axes = hc_attr_int(c->attrs, "align_corners", 0) ? ~0U : 0;
    c->out[0] = hc_affine_grid(e, c->in[0], size.values, size.count, aligned_axes);
    return HC_OK;
}

/* Where each tap of each window lies along one axis, in pixels. The offsets are [images, window's
 * height, window's width, axis, result's height, result's width]. */
static hc_value locate_taps(hc_emitter *e, hc_value offsets, const hc_window *window, int d) {
    enum { IMAGE, TAP, POSITION = 3, RANK = 5 };
    offsets = hc_emit_pick(e, offsets, POSITION, d);
    hc_value taps = hc_emit_positions(e, offsets->dims[TAP + d], TAP + d, RANK);
    hc_value positions = hc_emit_positions(e, offsets->dims[POSITION + d], POSITION + d, RANK);

    hc_value regular =
        HC_OP_WITH(e, Add, HC_REAL("alpha", (double)window->stride[d]),
                   hc_emit_by(e, &hc_op_Mul, taps, (double)window->dilation[d]), positions);
    hc_value at =
        hc_emit_by(e, &hc_op_Add, HC_OP(e, Add, offsets, regular), -(double)window->lead[d]);
    return hc_emit_reshape(e, at,
                           HC_LIST(offsets->dims[IMAGE], hc_extent(offsets, TAP, POSITION),
                                   hc_extent(offsets, POSITION, RANK), 1));
}

/* Samples each tap of each window into a channel of its own, which leaves a 1 x 1 convolution. Each
 * group of channels that shares its offsets counts as an image. */
static hc_status deformable_convolution(hc_emitter *e, hc_operation *c) {
    enum { X, W, OFFSETS, BIAS, MASK };
    hc_value x = c->in[X], w = c->in[W];
    int64_t groups = hc_attr_int(c->attrs, "offset_group", 1);
    HC_REQUIRE(x->rank == 4, HC_UNSUPPORTED, "only images of two dimensions are supported");
    HC_CHECK(w->rank == 4 && groups > 0 && groups <= x->dims[1],
             "the weights %s in %lld groups do not fit %s", HC_SHAPE(w), (long long)groups,
             HC_SHAPE(x));

    hc_tensor y;
    hc_window window;
    HC_TRY(hc_window_infer(c->attrs, x, w->dims + SPATIAL, false, &window, &y));
    int64_t count = x->dims[0] * groups, taps = w->dims[2] * w->dims[3];

    hc_value offsets = hc_emit_reshape(
        e, c->in[OFFSETS], HC_LIST(count, w->dims[2], w->dims[3], 2, y.dims[2], y.dims[3]));
    hc_value down = locate_taps(e, offsets, &window, 0);
    hc_value across = locate_taps(e, offsets, &window, 1);
    hc_value grid = HC_OP_WITH(e, Concat, HC_INT("axis", 3), across, down);

    hc_value images =
        hc_emit_reshape(e, x, HC_LIST(count, x->dims[1] / groups, x->dims[2], x->dims[3]));
    hc_value samples = HC_OP_WITH(e, GridSample, HC_INT("in_pixels", 1), images, grid);
    if (c->in[MASK]) {
        hc_value mask =
            hc_emit_reshape(e, c->in[MASK], HC_LIST(count, 1, taps, y.dims[2] * y.dims[3]));
        samples = HC_OP(e, Mul, samples, mask);
    }
    HC_TRY(e->status);

    samples =
        hc_emit_reshape(e, samples, HC_LIST(x->dims[0], x->dims[1] * taps, y.dims[2], y.dims[3]));
    hc_value weights = hc_emit_reshape(e, w, HC_LIST(w->dims[0], w->dims[1] * taps, 1, 1));
    c->out[0] = HC_OP_WITH(e, Conv, HC_INT("group", hc_attr_int(c->attrs, "group", 1)), samples,
                           weights, c->in[BIAS]);
    return HC_OK;
}

const hc_op hc_composite_AffineGrid = {
    .name = "AffineGrid",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_FLOATS,
    .attributes = "align_corners:i",
    .shape_inputs = HC_INPUT(1),
    .widens = true,
    .compose = affine_grid,
};

const hc_op hc_composite_DeformConv = {
    .name = "DeformConv",
    .min_inputs = 3,
    .max_inputs = 5,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = HC_WINDOW_ATTRIBUTES " group:i offset_group:i",
    .widens = true,
    .compose = deformable_convolution,
};
