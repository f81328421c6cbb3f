/* Composites that prepare positions for GridSample. */
#include "ops/compose/composite.h"
#include "ops/window.h"

/* Evenly spread over -1 to 1, along one axis. */
static hc_value emit_coordinates(hc_emitter *e, hc_operation *c, int64_t size, bool aligns_corners,
                                 int axis, int rank) {
    double step = 2 / (double)HC_MAX(size - aligns_corners, 1);
    hc_value positions = hc_emit_cast(e, hc_emit_positions(e, size, axis, rank), c->in[0]->dtype);
    return hc_emit_by(e, &hc_op_Add, hc_emit_by(e, &hc_op_Mul, positions, step),
                      aligns_corners ? -1 : step / 2 - 1);
}

static hc_status affine_grid(hc_emitter *e, hc_operation *c) {
    const hc_tensor *theta = c->in[0];
    hc_int_list size;
    HC_TRY(hc_operation_ints(c, "size", 1, &size));
    HC_TRY(hc_shape_check(size.count, size.values));
    int spatial = (int)size.count - 2, rank = spatial + 2;
    HC_CHECK((spatial == 2 || spatial == 3) && theta->rank == 3 && theta->dims[1] == spatial &&
                 theta->dims[2] == spatial + 1,
             "the matrices %s do not fit the size %s", HC_SHAPE(theta),
             HC_DIMS(size.values, size.count));
    int64_t dims[] = {theta->dims[0], 1, 1, 1, 1};
    dims[rank - 1] = spatial;
    c->out[0] = hc_emit_reshape(e, hc_emit_pick(e, c->in[0], 2, spatial), rank, dims);
    for (int d = 0; d < spatial; d++) /* the columns list the innermost axis first */
        c->out[0] =
            HC_OP(e, AddProduct, c->out[0],
                  hc_emit_reshape(e, hc_emit_pick(e, c->in[0], 2, spatial - 1 - d), rank, dims),
                  emit_coordinates(e, c, size.values[2 + d],
                                   hc_attr_int(c->attrs, "align_corners", 0), 1 + d, rank));
    return HC_OK;
}

/* Samples each tap of each window into a channel of its own, which leaves a 1 x 1 convolution. */
static hc_status deformable_convolution(hc_emitter *e, hc_operation *c) {
    enum { X, W, OFFSETS, BIAS, MASK };
    hc_value x = c->in[X], w = c->in[W];
    hc_tensor y;
    hc_window window;
    int64_t groups = hc_attr_int(c->attrs, "offset_group", 1);
    HC_REQUIRE(x->rank == 4, HC_UNSUPPORTED, "only images of two dimensions are supported");
    HC_CHECK(w->rank == 4 && groups > 0 && groups <= x->dims[1],
             "the weights %s in %lld groups do not fit %s", HC_SHAPE(w), (long long)groups,
             HC_SHAPE(x));
    HC_TRY(hc_window_infer(c->attrs, x, w->dims + 2, false, &window, &y));
    int64_t images = x->dims[0] * groups, taps = w->dims[2] * w->dims[3];
    hc_value offsets =
                 hc_emit_reshape(e, c->in[OFFSETS],
                                 HC_LIST(images, w->dims[2], w->dims[3], 2, y.dims[2], y.dims[3])),
             places[2];
    for (int d = 0; d < 2; d++) {
        hc_value start =
            HC_OP_WITH(e, Add, HC_REAL("alpha", (double)window.stride[d]),
                       hc_emit_by(e, &hc_op_Mul, hc_emit_positions(e, w->dims[2 + d], 1 + d, 5),
                                  (double)window.dilation[d]),
                       hc_emit_positions(e, y.dims[2 + d], 3 + d, 5));
        hc_value at =
            hc_emit_by(e, &hc_op_Add, HC_OP(e, Add, hc_emit_pick(e, offsets, 3, d), start),
                       -(double)window.lead[d]);
        places[1 - d] = hc_emit_reshape(e, at, HC_LIST(images, taps, hc_extent(&y, 2, 4), 1));
    }
    hc_value samples = HC_OP_WITH(
        e, GridSample, HC_INT("in_pixels", 1),
        hc_emit_reshape(e, c->in[X], HC_LIST(images, x->dims[1] / groups, x->dims[2], x->dims[3])),
        hc_emit_op(e, &hc_op_Concat, HC_ATTRS(HC_INT("axis", 3)), hc_first_values(places, 2)));
    if (c->in[MASK])
        samples =
            HC_OP(e, Mul, samples,
                  hc_emit_reshape(e, c->in[MASK], HC_LIST(images, 1, taps, hc_extent(&y, 2, 4))));
    HC_TRY(e->status);
    c->out[0] = HC_OP_WITH(
        e, Conv, HC_INT("group", hc_attr_int(c->attrs, "group", 1)),
        hc_emit_reshape(e, samples, HC_LIST(x->dims[0], x->dims[1] * taps, y.dims[2], y.dims[3])),
        hc_emit_reshape(e, c->in[W], HC_LIST(w->dims[0], w->dims[1] * taps, 1, 1)), c->in[BIAS]);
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
