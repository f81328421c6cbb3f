/* Composites that find elements, or move them by index. */
#include <string.h>

#include "graph/lower/lower.h"

enum { DATA, INDICES, UPDATES };

/* Gives the row that each index names, when the data is seen as a matrix of `*rows`, and the shape
 * of the result. The first `batch` axes of the two go in step. */
static hc_status locate_rows(hc_lowering *l, int64_t batch, hc_value **rows, hc_value **places,
                             hc_int_list *shape) {
    const hc_tensor *x = &l->in[DATA]->tensor, *indices = &l->in[INDICES]->tensor;
    int last = indices->rank - 1;
    HC_CHECK(batch >= 0 && batch <= last && batch + indices->dims[last] <= x->rank &&
                 memcmp(x->dims, indices->dims, (size_t)batch * sizeof(int64_t)) == 0,
             "the indices %s do not fit %s", HC_SHAPE(indices), HC_SHAPE(x));
    int first = (int)batch, end = first + (int)indices->dims[last];
    *rows =
        hc_emit_reshape(l, l->in[DATA], HC_LIST(hc_extent(x, 0, end), hc_extent(x, end, x->rank)));
    *places =
        HC_OP_WITH(l, "LinearIndex", HC_INTS("dims", x->dims + first, end - first), l->in[INDICES]);
    if (batch) {
        int64_t count = hc_extent(x, 0, first);
        *places =
            HC_OP(l, "AddProduct",
                  hc_emit_reshape(l, *places, HC_LIST(count, hc_extent(indices, first, last))),
                  hc_emit_positions(l, count, 0, 2), hc_emit_integer(l, hc_extent(x, first, end)));
    }
    *places = hc_emit_reshape(l, *places, HC_LIST(hc_extent(indices, 0, last)));
    shape->count = 0;
    for (int d = 0; d < last; d++) shape->values[shape->count++] = indices->dims[d];
    for (int d = end; d < x->rank; d++) shape->values[shape->count++] = x->dims[d];
    return HC_OK;
}

static hc_status gather_nd(hc_lowering *l) {
    hc_value *rows, *places;
    hc_int_list shape;
    HC_TRY(locate_rows(l, hc_attr_int(l->attrs, "batch_dims", 0), &rows, &places, &shape));
    l->out[0] =
        hc_emit_reshape(l, HC_OP(l, "Gather", rows, places), (int)shape.count, shape.values);
    return HC_OK;
}

static hc_status scatter_nd(hc_lowering *l) {
    const hc_tensor *x = &l->in[DATA]->tensor, *given = &l->in[UPDATES]->tensor;
    hc_value *rows, *places;
    hc_int_list shape;
    HC_TRY(locate_rows(l, 0, &rows, &places, &shape));
    HC_CHECK(shape.count == (size_t)given->rank &&
                 memcmp(shape.values, given->dims, shape.count * sizeof(int64_t)) == 0,
             "the updates are %s, and must be %s", HC_SHAPE(given),
             HC_DIMS(shape.values, shape.count));
    hc_value *updates =
        hc_emit_reshape(l, l->in[UPDATES], HC_LIST(places->tensor.dims[0], rows->tensor.dims[1]));
    l->out[0] = hc_emit_reshape(
        l, hc_emit_op(l, "ScatterSlices", l->attrs, HC_VALUES(rows, places, updates)), x->rank,
        x->dims);
    return HC_OK;
}

static hc_status scatter(hc_lowering *l) {
    l->out[0] = hc_emit_op(l, "ScatterElements", l->attrs, l->in, 3);
    return HC_OK;
}

static hc_status tensor_scatter(hc_lowering *l) {
    const hc_tensor *cache = &l->in[0]->tensor, *update = &l->in[1]->tensor;
    int axis, circular;
    HC_TRY(hc_lowering_axis(l, -2, cache->rank, &axis));
    HC_TRY(
        hc_attr_choice(l->attrs, "mode", (const char *[]){"linear", "circular", NULL}, &circular));
    hc_value *places = hc_emit_positions(l, update->dims[axis], axis, cache->rank);
    if (l->in[2]) places = HC_OP(l, "Add", places, hc_emit_along(l, l->in[2], 0, cache->rank));
    if (circular) places = HC_OP(l, "Mod", places, hc_emit_integer(l, cache->dims[axis]));
    l->out[0] = HC_OP_WITH(l, "ScatterElements", HC_INT("axis", axis), l->in[0],
                           hc_emit_expand(l, places, update->rank, update->dims), l->in[1]);
    return HC_OK;
}

static hc_status one_hot(hc_lowering *l) {
    int axis, rank = l->in[0]->tensor.rank + 1;
    double depth;
    HC_TRY(hc_lowering_axis(l, -1, rank, &axis));
    HC_TRY(hc_lowering_number(l, 1, 0, &depth));
    HC_CHECK(depth >= 1 && depth <= (double)HC_MAX_ELEMENTS, "the depth is %g", depth);
    hc_value *index = hc_emit_on_axis(l, "Unsqueeze", hc_emit_cast(l, l->in[0], ACL_INT64), axis);
    index = HC_OP(l, "AddProduct", index, hc_emit_by(l, "Less", index, 0),
                  hc_emit_integer(l, (int64_t)depth));
    l->out[0] = HC_OP(l, "Where",
                      HC_OP(l, "Equal", index, hc_emit_positions(l, (int64_t)depth, axis, rank)),
                      hc_emit_pick(l, l->in[2], 0, 1), hc_emit_pick(l, l->in[2], 0, 0));
    return HC_OK;
}

static hc_status hardmax(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    int axis;
    HC_TRY(hc_lowering_axis(l, -1, x->rank, &axis));
    int end = hc_attr_int(l->attrs, "through_last", 0) ? x->rank : axis + 1;
    int64_t length = hc_extent(x, axis, end);
    hc_value *rows = hc_emit_reshape(
        l, l->in[0], HC_LIST(hc_extent(x, 0, axis), length, hc_extent(x, end, x->rank)));
    hc_value *is_best = HC_OP(l, "Equal", HC_OP_WITH(l, "ArgMax", HC_INT("axis", 1), rows),
                              hc_emit_positions(l, length, 1, 3));
    l->out[0] = hc_emit_reshape(l, hc_emit_cast(l, is_best, x->dtype), x->rank, x->dims);
    return HC_OK;
}

static hc_status reverse_sequence(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    int time, batch;
    HC_TRY(hc_axis_resolve(hc_attr_int(l->attrs, "time_axis", 0), x->rank, &time));
    HC_TRY(hc_axis_resolve(hc_attr_int(l->attrs, "batch_axis", 1), x->rank, &batch));
    HC_CHECK(time != batch && hc_elements(&l->in[1]->tensor) == x->dims[batch],
             "the lengths %s do not fit %s", HC_SHAPE(&l->in[1]->tensor), HC_SHAPE(x));
    hc_value *steps = hc_emit_positions(l, x->dims[time], time, x->rank),
             *lengths = hc_emit_along(l, l->in[1], batch, x->rank);
    hc_value *places = HC_OP(l, "Where", HC_OP(l, "Less", steps, lengths),
                             HC_OP(l, "Sub", hc_emit_by(l, "Sub", lengths, 1), steps), steps);
    /* A negative length is made to fail as one that is too long does. */
    places = HC_OP(l, "Where", hc_emit_by(l, "Less", lengths, 0), hc_emit_integer(l, x->dims[time]),
                   places);
    l->out[0] = HC_OP_WITH(l, "GatherElements", HC_INT("axis", time), l->in[0],
                           hc_emit_expand(l, places, x->rank, x->dims));
    return HC_OK;
}

static hc_value *emit_nonzero(hc_lowering *l, hc_value *x) {
    hc_value *found[2];
    hc_emit_outputs(l, "NonZeroPadded", HC_NO_ATTRS, &x, 1, found, 2);
    return hc_emit_trimmed(l, found[0], 1, found[1]);
}

static hc_status nonzero(hc_lowering *l) {
    l->out[0] = emit_nonzero(l, l->in[0]);
    return HC_OK;
}

static hc_status compress(hc_lowering *l) {
    hc_value *x = hc_attr_find(l->attrs, "axis") ? l->in[0] : hc_emit_along(l, l->in[0], 0, 1);
    l->out[0] =
        hc_emit_op(l, "Gather", l->attrs,
                   HC_VALUES(x, hc_emit_on_axis(l, "Squeeze", emit_nonzero(l, l->in[1]), 0)));
    return HC_OK;
}

/* The order that sorts a list, keeping equal entries as they are. */
static hc_value *emit_sorting(hc_lowering *l, hc_value *list) {
    hc_value *sorted[2], *count = hc_is_open(list) ? HC_OP(l, "Shape", list)
                                                   : hc_emit_integer(l, list->tensor.dims[0]);
    hc_emit_outputs(l, "TopK", HC_ATTRS(HC_INT("largest", 0)), HC_VALUES(list, count), sorted, 2);
    return sorted[1];
}

/* Sorts the slices by each column in turn, from the last, and finds where runs of equal ones begin.
 */
static hc_status unique(hc_lowering *l) {
    enum { WIDEST_SLICE = 4096 };
    hc_value *x = hc_attr_find(l->attrs, "axis") ? l->in[0] : hc_emit_along(l, l->in[0], 0, 1);
    int axis;
    HC_TRY(hc_lowering_axis(l, 0, x->tensor.rank, &axis));
    int64_t count = x->tensor.dims[axis], width = hc_extent(&x->tensor, 0, axis) *
                                                  hc_extent(&x->tensor, axis + 1, x->tensor.rank);
    HC_REQUIRE(width <= WIDEST_SLICE, HC_UNSUPPORTED,
               "slices of more than %d elements are not supported", WIDEST_SLICE);
    hc_value *rows = hc_emit_reshape(l, hc_emit_move_axis(l, x, axis, 0), HC_LIST(count, width));
    hc_value *positions = hc_emit_positions(l, count, 0, 1), *order = positions;
    for (int64_t column = width; column-- > 0;)
        order = HC_OP(l, "Gather", order,
                      emit_sorting(l, HC_OP(l, "Gather", hc_emit_pick(l, rows, 1, column), order)));
    rows = HC_OP(l, "Gather", rows, order);
    hc_value *differs =
        HC_OP(l, "NotEqual", rows, HC_OP(l, "Gather", rows, hc_emit_by(l, "Sub", positions, 1)));
    differs =
        hc_emit_op(l, "ReduceMax", HC_ATTRS(HC_INT("axes", 1), HC_INT("keepdims", 0)), &differs, 1);
    hc_value *begins = HC_OP(l, "Or", differs, hc_emit_by(l, "Equal", positions, 0));
    hc_value *starts = hc_emit_on_axis(l, "Squeeze", emit_nonzero(l, begins), 0);
    hc_value *bounds =
        HC_OP(l, "Concat", starts, hc_emit_along(l, hc_emit_integer(l, count), 0, 1));
    hc_value *runs = hc_emit_by(
        l, "Sub", HC_OP_WITH(l, "CumSum", HC_INT("axis", 0), hc_emit_cast(l, begins, ACL_INT64)),
        1);
    l->out[1] = HC_OP(l, "Gather", order, starts);
    l->out[2] = HC_OP(l, "ScatterElements", positions, order, runs);
    l->out[3] = HC_OP(l, "Sub", hc_emit_slice(l, bounds, 0, 1, INT64_MAX), starts);
    if (!hc_attr_int(l->attrs, "sorted", 1)) {
        hc_value *by_arrival = emit_sorting(l, l->out[1]);
        l->out[1] = HC_OP(l, "Gather", l->out[1], by_arrival);
        l->out[2] = HC_OP(l, "Gather", emit_sorting(l, by_arrival), l->out[2]);
        l->out[3] = HC_OP(l, "Gather", l->out[3], by_arrival);
    }
    l->out[0] = HC_OP_WITH(l, "Gather", HC_INT("axis", axis), x, l->out[1]);
    return HC_OK;
}

static hc_status suppress(hc_lowering *l) {
    hc_int_list limit;
    hc_value *chosen[2];
    HC_TRY(hc_lowering_ints(l, "the limit", 2, &limit));
    hc_attrs attrs =
        HC_ATTRS(HC_INT("limit", limit.values[0]),
                 HC_INT("center_point_box", hc_attr_int(l->attrs, "center_point_box", 0)));
    hc_emit_outputs(l, "NonMaxSuppressionPadded", attrs,
                    HC_VALUES(l->in[0], l->in[1], l->in[3], l->in[4]), chosen, 2);
    l->out[0] = hc_emit_trimmed(l, chosen[0], 0, chosen[1]);
    return HC_OK;
}

const hc_composite hc_select_composites[] = {
    {{"GatherND", 2, 2, .attributes = "batch_dims:i"}, gather_nd},
    {{"ScatterND", 3, 3, .attributes = "reduction:s"}, scatter_nd},
    {{"Scatter", 3, 3, .attributes = "axis:i"}, scatter},
    {{"TensorScatter", 2, 3, .attributes = "axis:i mode:s"}, tensor_scatter},
    {{"OneHot", 3, 3, .attributes = "axis:i", .shape_inputs = 2}, one_hot},
    {{"Hardmax", 1, 1, 1, HC_FLOATS, "axis:i through_last:i"}, hardmax},
    {{"ReverseSequence", 2, 2, .attributes = "batch_axis:i time_axis:i"}, reverse_sequence},
    {{"NonZero", 1, 1}, nonzero},
    {{"Compress", 2, 2, .attributes = "axis:i"}, compress},
    {{"Unique", 1, 1, 4, HC_ARITHMETIC, "axis:i sorted:i"}, unique},
    {{"NonMaxSuppression", 2, 5, .attributes = "center_point_box:i", .shape_inputs = 4}, suppress},
    {{0}},
};
