#include "ops/compose/select.h"

#include <string.h>

#include "ops/compose/composite.h"

enum { DATA, INDICES, UPDATES };

/* Gives the row that each index names, when the data is seen as a matrix of `*rows`, and the shape
 * of the result. The first `batch` axes of the two go in step. */
static hc_status locate_rows(hc_emitter *e, hc_operation *c, int64_t batch, hc_value *rows,
                             hc_value *places, hc_int_list *shape) {
    const hc_tensor *x = c->in[DATA], *indices = c->in[INDICES];
    int last = indices->rank - 1;
    HC_CHECK(batch >= 0 && batch <= last && batch + indices->dims[last] <= x->rank &&
                 memcmp(x->dims, indices->dims, (size_t)batch * sizeof(int64_t)) == 0,
             "the indices %s do not fit %s", HC_SHAPE(indices), HC_SHAPE(x));
    int first = (int)batch, end = first + (int)indices->dims[last];

    *rows = hc_emit_reshape(e, x, HC_LIST(hc_extent(x, 0, end), hc_extent(x, end, x->rank)));
    *places = HC_OP_WITH(e, LinearIndex, HC_INTS("dims", x->dims + first, end - first), indices);
    if (batch) {
        int64_t count = hc_extent(x, 0, first), rows_each = hc_extent(x, first, end);
        hc_value within =
            hc_emit_reshape(e, *places, HC_LIST(count, hc_extent(indices, first, last)));
        *places = HC_OP(e, AddProduct, within, hc_emit_positions(e, count, 0, 2),
                        hc_emit_integer(e, rows_each));
    }
    *places = hc_emit_reshape(e, *places, HC_LIST(hc_extent(indices, 0, last)));

    shape->count = 0;
    for (int d = 0; d < last; d++) shape->values[shape->count++] = indices->dims[d];
    for (int d = end; d < x->rank; d++) shape->values[shape->count++] = x->dims[d];
    return HC_OK;
}

static hc_status gather_nd(hc_emitter *e, hc_operation *c) {
    hc_value rows, places;
    hc_int_list shape;
    HC_TRY(locate_rows(e, c, hc_attr_int(c->attrs, "batch_dims", 0), &rows, &places, &shape));
    c->out[0] = hc_emit_reshape(e, HC_OP(e, Gather, rows, places), (int)shape.count, shape.values);
    return HC_OK;
}

static hc_status scatter_nd(hc_emitter *e, hc_operation *c) {
    const hc_tensor *x = c->in[DATA], *given = c->in[UPDATES];
    hc_value rows, places;
    hc_int_list shape;
    HC_TRY(locate_rows(e, c, 0, &rows, &places, &shape));
    HC_CHECK(shape.count == (size_t)given->rank &&
                 memcmp(shape.values, given->dims, shape.count * sizeof(int64_t)) == 0,
             "the updates are %s, and must be %s", HC_SHAPE(given),
             HC_DIMS(shape.values, shape.count));

    hc_value updates = hc_emit_reshape(e, given, HC_LIST(places->dims[0], rows->dims[1]));
    rows = hc_emit_op(e, &hc_op_ScatterSlices, c->attrs, HC_VALUES(rows, places, updates));
    c->out[0] = hc_emit_reshape(e, rows, x->rank, x->dims);
    return HC_OK;
}

static hc_status scatter(hc_emitter *e, hc_operation *c) {
    c->out[0] = hc_emit_op(e, &hc_op_ScatterElements, c->attrs, hc_first_values(c->in, 3));
    return HC_OK;
}

static hc_status tensor_scatter(hc_emitter *e, hc_operation *c) {
    const hc_tensor *cache = c->in[0], *update = c->in[1];
    int axis, circular;
    HC_TRY(hc_operation_axis(c, -2, cache->rank, &axis));
    HC_TRY(
        hc_attr_choice(c->attrs, "mode", (const char *[]){"linear", "circular", NULL}, &circular));

    hc_value places = hc_emit_positions(e, update->dims[axis], axis, cache->rank);
    if (c->in[2]) places = HC_OP(e, Add, places, hc_emit_along(e, c->in[2], 0, cache->rank));
    if (circular) places = HC_OP(e, Mod, places, hc_emit_integer(e, cache->dims[axis]));
    c->out[0] = HC_OP_WITH(e, ScatterElements, HC_INT("axis", axis), c->in[0],
                           hc_emit_expand(e, places, update->rank, update->dims), c->in[1]);
    return HC_OK;
}

static hc_status one_hot(hc_emitter *e, hc_operation *c) {
    int axis, rank = c->in[0]->rank + 1;
    double depth;
    HC_TRY(hc_operation_axis(c, -1, rank, &axis));
    HC_TRY(hc_operation_number(c, 1, 0, &depth));
    HC_CHECK(depth >= 1 && depth <= (double)HC_MAX_ELEMENTS, "the depth is %g", depth);

    hc_value index =
        hc_emit_on_axis(e, &hc_op_Unsqueeze, hc_emit_cast(e, c->in[0], ACL_INT64), axis);
    hc_value is_negative = hc_emit_by(e, &hc_op_Less, index, 0);
    index = HC_OP(e, AddProduct, index, is_negative, hc_emit_integer(e, (int64_t)depth));

    hc_value is_on = HC_OP(e, Equal, index, hc_emit_positions(e, (int64_t)depth, axis, rank));
    hc_value off = hc_emit_pick(e, c->in[2], 0, 0), on = hc_emit_pick(e, c->in[2], 0, 1);
    c->out[0] = HC_OP(e, Where, is_on, on, off);
    return HC_OK;
}

static hc_status hardmax(hc_emitter *e, hc_operation *c) {
    const hc_tensor *x = c->in[0];
    int axis;
    HC_TRY(hc_operation_axis(c, -1, x->rank, &axis));
    int end = hc_attr_int(c->attrs, "through_last", 0) ? x->rank : axis + 1;
    int64_t length = hc_extent(x, axis, end);

    hc_value rows = hc_emit_reshape(
        e, c->in[0], HC_LIST(hc_extent(x, 0, axis), length, hc_extent(x, end, x->rank)));
    hc_value is_best = HC_OP(e, Equal, HC_OP_WITH(e, ArgMax, HC_INT("axis", 1), rows),
                             hc_emit_positions(e, length, 1, 3));
    c->out[0] = hc_emit_reshape(e, hc_emit_cast(e, is_best, x->dtype), x->rank, x->dims);
    return HC_OK;
}

static hc_status reverse_sequence(hc_emitter *e, hc_operation *c) {
    const hc_tensor *x = c->in[0];
    int time, batch;
    HC_TRY(hc_axis_resolve(hc_attr_int(c->attrs, "time_axis", 0), x->rank, &time));
    HC_TRY(hc_axis_resolve(hc_attr_int(c->attrs, "batch_axis", 1), x->rank, &batch));
    HC_CHECK(time != batch && hc_elements(c->in[1]) == x->dims[batch],
             "the lengths %s do not fit %s", HC_SHAPE(c->in[1]), HC_SHAPE(x));

    hc_value steps = hc_emit_positions(e, x->dims[time], time, x->rank);
    hc_value lengths = hc_emit_along(e, c->in[1], batch, x->rank);
    hc_value mirrored = HC_OP(e, Sub, hc_emit_by(e, &hc_op_Sub, lengths, 1), steps);
    hc_value places = HC_OP(e, Where, HC_OP(e, Less, steps, lengths), mirrored, steps);

    /* A negative length is made to fail as one that is too long does. */
    places = HC_OP(e, Where, hc_emit_by(e, &hc_op_Less, lengths, 0),
                   hc_emit_integer(e, x->dims[time]), places);
    c->out[0] = HC_OP_WITH(e, GatherElements, HC_INT("axis", time), c->in[0],
                           hc_emit_expand(e, places, x->rank, x->dims));
    return HC_OK;
}

hc_value hc_nonzero(hc_emitter *e, hc_value x, int count_axis) {
    enum { COORDINATES, COUNT };
    hc_value found[2];
    hc_emit_outputs(e, &hc_op_NonZeroPadded, HC_NO_ATTRS, HC_VALUES(x), found, 2);
    hc_value padded = hc_emit_move_axis(e, found[COORDINATES], 1, count_axis);
    return hc_emit_trimmed(e, padded, count_axis, found[COUNT]);
}

hc_value hc_compress(hc_emitter *e, hc_value x, hc_value condition, int axis) {
    enum { PLACES, COUNT };
    if (x->dims[axis] == 0) return x; /* where not even the padding's place exists */
    hc_value found[2];
    hc_emit_outputs(e, &hc_op_NonZeroPadded, HC_NO_ATTRS, HC_VALUES(condition), found, 2);
    hc_value places = hc_emit_on_axis(e, &hc_op_Squeeze, found[PLACES], 0);
    return hc_emit_trimmed(e, HC_OP_WITH(e, Gather, HC_INT("axis", axis), x, places), axis,
                           found[COUNT]);
}

static hc_status nonzero(hc_emitter *e, hc_operation *c) {
    c->out[0] = hc_nonzero(e, c->in[0], 1);
    return HC_OK;
}

static hc_status compress(hc_emitter *e, hc_operation *c) {
    hc_value x = hc_attr_find(c->attrs, "axis") ? c->in[0] : hc_emit_flattened(e, c->in[0]);
    int axis;
    HC_TRY(hc_operation_axis(c, 0, x->rank, &axis));
    c->out[0] = hc_compress(e, x, c->in[1], axis);
    return HC_OK;
}

/* The order that sorts a list, keeping equal entries as they are. */
static hc_value emit_sorting(hc_emitter *e, hc_value list) {
    hc_value count = hc_present(list) ? hc_emit_integer(e, list->dims[0]) : HC_OP(e, Shape, list);
    hc_value sorted[2];
    hc_emit_outputs(e, &hc_op_TopK, HC_ATTRS(HC_INT("largest", 0)), HC_VALUES(list, count), sorted,
                    2);
    return sorted[1];
}

hc_distinct hc_find_distinct(hc_emitter *e, hc_value x, int axis, bool is_consecutive) {
    int64_t width = hc_extent(x, 0, axis) * hc_extent(x, axis + 1, x->rank);
    hc_value rows =
        hc_emit_reshape(e, hc_emit_move_axis(e, x, axis, 0), HC_LIST(x->dims[axis], width));

    hc_value found[4];
    hc_emit_outputs(e, &hc_op_UniquePadded, HC_ATTRS(HC_INT("consecutive", is_consecutive)),
                    HC_VALUES(rows), found, HC_COUNT(found));
    return (hc_distinct){
        .firsts = found[0], .inverse = found[1], .counts = found[2], .count = found[3]};
}

static hc_status unique(hc_emitter *e, hc_operation *c) {
    enum { VALUES, FIRSTS, INVERSE, COUNTS };
    hc_value x = hc_attr_find(c->attrs, "axis") ? c->in[0] : hc_emit_flattened(e, c->in[0]);
    int axis;
    HC_TRY(hc_operation_axis(c, 0, x->rank, &axis));

    hc_distinct distinct = hc_find_distinct(e, x, axis, false);
    c->out[FIRSTS] = hc_emit_trimmed(e, distinct.firsts, 0, distinct.count);
    c->out[INVERSE] = distinct.inverse;
    c->out[COUNTS] = hc_emit_trimmed(e, distinct.counts, 0, distinct.count);

    if (!hc_attr_int(c->attrs, "sorted", 1)) {
        hc_value by_arrival = emit_sorting(e, c->out[FIRSTS]);
        c->out[FIRSTS] = HC_OP(e, Gather, c->out[FIRSTS], by_arrival);
        c->out[INVERSE] = HC_OP(e, Gather, emit_sorting(e, by_arrival), c->out[INVERSE]);
        c->out[COUNTS] = HC_OP(e, Gather, c->out[COUNTS], by_arrival);
    }
    c->out[VALUES] = HC_OP_WITH(e, Gather, HC_INT("axis", axis), x, c->out[FIRSTS]);
    return HC_OK;
}

static hc_status suppress(hc_emitter *e, hc_operation *c) {
    hc_int_list limit;
    hc_value chosen[2];
    HC_TRY(hc_operation_ints(c, "the limit", 2, &limit));

    hc_attrs attrs =
        HC_ATTRS(HC_INT("limit", limit.values[0]),
                 HC_INT("center_point_box", hc_attr_int(c->attrs, "center_point_box", 0)));
    hc_emit_outputs(e, &hc_op_NonMaxSuppressionPadded, attrs,
                    HC_VALUES(c->in[0], c->in[1], c->in[3], c->in[4]), chosen, 2);
    c->out[0] = hc_emit_trimmed(e, chosen[0], 0, chosen[1]);
    return HC_OK;
}

const hc_op hc_composite_GatherND = {
    .name = "GatherND",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = "batch_dims:i",
    .compose = gather_nd,
};

const hc_op hc_composite_ScatterND = {
    .name = "ScatterND",
    .min_inputs = 3,
    .max_inputs = 3,
    .attributes = "reduction:s",
    .compose = scatter_nd,
};

const hc_op hc_composite_Scatter = {
    .name = "Scatter",
    .min_inputs = 3,
    .max_inputs = 3,
    .attributes = "axis:i",
    .compose = scatter,
};

const hc_op hc_composite_TensorScatter = {
    .name = "TensorScatter",
    .min_inputs = 2,
    .max_inputs = 3,
    .attributes = "axis:i mode:s",
    .compose = tensor_scatter,
};

const hc_op hc_composite_OneHot = {
    .name = "OneHot",
    .min_inputs = 3,
    .max_inputs = 3,
    .attributes = "axis:i",
    .shape_inputs = HC_INPUT(1),
    .compose = one_hot,
};

const hc_op hc_composite_Hardmax = {
    .name = "Hardmax",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "axis:i through_last:i",
    .compose = hardmax,
};

const hc_op hc_composite_ReverseSequence = {
    .name = "ReverseSequence",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = "batch_axis:i time_axis:i",
    .compose = reverse_sequence,
};

const hc_op hc_composite_NonZero = {
    .name = "NonZero",
    .min_inputs = 1,
    .max_inputs = 1,
    .compose = nonzero,
};

const hc_op hc_composite_Compress = {
    .name = "Compress",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = "axis:i",
    .compose = compress,
};

const hc_op hc_composite_Unique = {
    .name = "Unique",
    .min_inputs = 1,
    .max_inputs = 1,
    .max_outputs = 4,
    .dtypes = HC_ARITHMETIC,
    .attributes = "axis:i sorted:i",
    .compose = unique,
};

const hc_op hc_composite_NonMaxSuppression = {
    .name = "NonMaxSuppression",
    .min_inputs = 2,
    .max_inputs = 5,
    .attributes = "center_point_box:i",
    .shape_inputs = HC_INPUT(2),
    .compose = suppress,
};
