/* Composites that prepare positions for GridSample. */
#include "graph/lower/lower.h"
#include "ops/window.h"

/* Evenly spread over -1 to 1, along one axis. */
static hc_value *emit_coordinates(hc_lowering *l, int64_t size, bool aligns_corners, int axis,
                                  int rank) {
    double step = 2 / (double)HC_MAX(size - aligns_corners, 1);
    hc_value *positions =
        hc_emit_cast(l, hc_emit_positions(l, size, axis, rank), l->in[0]->tensor.dtype);
    return hc_emit_by(l, "Add", hc_emit_by(l, "Mul", positions, step),
                      aligns_corners ? -1 : step / 2 - 1);
}

static hc_status affine_grid(hc_lowering *l) {
    const hc_tensor *theta = &l->in[0]->tensor;
    hc_int_list size;
    HC_TRY(hc_lowering_ints(l, "size", 1, &size));
    HC_TRY(hc_shape_check(size.count, size.values));
    int spatial = (int)size.count - 2, rank = spatial + 2;
    HC_CHECK((spatial == 2 || spatial == 3) && theta->rank == 3 && theta->dims[1] == spatial &&
                 theta->dims[2] == spatial + 1,
             "the matrices %s do not fit the size %s", HC_SHAPE(theta),
             HC_DIMS(size.values, size.count));
    int64_t dims[] = {theta->dims[0], 1, 1, 1, 1};
    dims[rank - 1] = spatial;
    l->out[0] = hc_emit_reshape(l, hc_emit_pick(l, l->in[0], 2, spatial), rank, dims);
    for (int d = 0; d < spatial; d++) /* the columns list the innermost axis first */
        l->out[0] =
            HC_OP(l, "AddProduct", l->out[0],
                  hc_emit_reshape(l, hc_emit_pick(l, l->in[0], 2, spatial - 1 - d), rank, dims),
                  emit_coordinates(l, size.values[2 + d], hc_attr_int(l->attrs, "align_corners", 0),
                                   1 + d, rank));
    return HC_OK;
}

/* Samples each tap of each window into a channel of its own, which leaves a 1 x 1 convolution. */
static hc_status deformable_convolution(hc_lowering *l) {
    enum { X, W, OFFSETS, BIAS, MASK };
    hc_tensor *x = &l->in[X]->tensor, *w = &l->in[W]->tensor, y;
    hc_window window;
    int64_t groups = hc_attr_int(l->attrs, "offset_group", 1);
    HC_REQUIRE(x->rank == 4, HC_UNSUPPORTED, "only images of two dimensions are supported");
    HC_CHECK(w->rank == 4 && groups > 0 && groups <= x->dims[1],
             "the weights %s in %lld groups do not fit %s", HC_SHAPE(w), (long long)groups,
             HC_SHAPE(x));
    HC_TRY(hc_window_infer(l->attrs, x, w->dims + 2, false, &window, &y));
    int64_t images = x->dims[0] * groups, taps = w->dims[2] * w->dims[3];
    hc_value *offsets =
                 hc_emit_reshape(l, l->in[OFFSETS],
                                 HC_LIST(images, w->dims[2], w->dims[3], 2, y.dims[2], y.dims[3])),
             *places[2];
    for (int d = 0; d < 2; d++) {
        hc_value *start =
            HC_OP_WITH(l, "Add", HC_REAL("alpha", (double)window.stride[d]),
                       hc_emit_by(l, "Mul", hc_emit_positions(l, w->dims[2 + d], 1 + d, 5),
                                  (double)window.dilation[d]),
                       hc_emit_positions(l, y.dims[2 + d], 3 + d, 5));
        hc_value *at = hc_emit_by(l, "Add", HC_OP(l, "Add", hc_emit_pick(l, offsets, 3, d), start),
                                  -(double)window.lead[d]);
        places[1 - d] = hc_emit_reshape(l, at, HC_LIST(images, taps, hc_extent(&y, 2, 4), 1));
    }
    hc_value *samples = HC_OP_WITH(
        l, "GridSample", HC_INT("in_pixels", 1),
        hc_emit_reshape(l, l->in[X], HC_LIST(images, x->dims[1] / groups, x->dims[2], x->dims[3])),
        hc_emit_op(l, "Concat", HC_ATTRS(HC_INT("axis", 3)), places, 2));
    if (l->in[MASK])
        samples =
            HC_OP(l, "Mul", samples,
                  hc_emit_reshape(l, l->in[MASK], HC_LIST(images, 1, taps, hc_extent(&y, 2, 4))));
    HC_TRY(l->status);
    l->out[0] = HC_OP_WITH(
        l, "Conv", HC_INT("group", hc_attr_int(l->attrs, "group", 1)),
        hc_emit_reshape(l, samples, HC_LIST(x->dims[0], x->dims[1] * taps, y.dims[2], y.dims[3])),
        hc_emit_reshape(l, l->in[W], HC_LIST(w->dims[0], w->dims[1] * taps, 1, 1)), l->in[BIAS]);
    return HC_OK;
}

const hc_composite hc_warp_composites[] = {
    {{"AffineGrid", 2, 2, 1, HC_FLOATS, "align_corners:i", .shape_inputs = 2},
     affine_grid,
     .widens = true},
    {{"DeformConv", 3, 5, 1, HC_NARROW_FLOATS, HC_WINDOW_ATTRIBUTES " group:i offset_group:i"},
     deformable_convolution,
     .widens = true},
    {{0}},
};
