/* Composites that rearrange elements, or make them from shapes. */
#include <math.h>

#include "graph/lower/lower.h"

static hc_status size(hc_lowering *l) {
    l->out[0] = hc_emit_integer(l, hc_elements(&l->in[0]->tensor));
    return HC_OK;
}

/* The importer passes the attribute "value" as a second input. */
static hc_status constant_of_shape(hc_lowering *l) {
    hc_value *fill =
        l->in[1] ? hc_emit_reshape(l, l->in[1], 0, NULL) : hc_emit_number(l, ACL_FLOAT, 0);
    l->out[0] = HC_OP(l, "Expand", fill, l->in[0]);
    return HC_OK;
}

static hc_status eye_like(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    HC_CHECK(x->rank == 2, "the input %s is not a matrix", HC_SHAPE(x));
    hc_value *diagonals = HC_OP(l, "Sub", hc_emit_positions(l, x->dims[1], 1, 2),
                                hc_emit_positions(l, x->dims[0], 0, 2));
    hc_value *ones =
        HC_OP(l, "Equal", diagonals, hc_emit_integer(l, hc_attr_int(l->attrs, "k", 0)));
    l->out[0] = hc_emit_cast(l, ones, (hc_dtype)hc_attr_int(l->attrs, "dtype", x->dtype));
    return HC_OK;
}

/* Slices are views, so nothing is copied. */
static hc_status split(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    const hc_attr *listed = hc_attr_find(l->attrs, "split");
    int axis, parts = l->spec->output_count;
    HC_TRY(hc_lowering_axis(l, 0, x->rank, &axis));
    if (l->in[1] && !hc_elements(&l->in[1]->tensor)) l->in[1] = NULL;
    bool may_be_uneven = listed || l->in[1] || hc_attr_find(l->attrs, "num_outputs");
    HC_CHECK(may_be_uneven || x->dims[axis] % parts == 0,
             "axis %d of %s does not divide into %d equal parts", axis, HC_SHAPE(x), parts);

    int64_t given = listed     ? (int64_t)listed->count
                    : l->in[1] ? hc_elements(&l->in[1]->tensor)
                               : hc_attr_int(l->attrs, "num_outputs", parts);
    HC_CHECK(given == parts, "it has %lld parts and %d outputs", (long long)given, parts);
    int64_t left = x->dims[axis], even = (left + parts - 1) / parts;
    for (int i = 0; i < parts; i++) {
        double part = listed     ? hc_attr_real_at(listed, (size_t)i)
                      : l->in[1] ? hc_real_at(l->in[1], i)
                                 : (double)HC_MIN(even, left);
        HC_CHECK(part >= 0 && part <= (double)left && (part == (double)left || i + 1 < parts),
                 "the parts do not add up to axis %d of %s", axis, HC_SHAPE(x));
        int64_t start = x->dims[axis] - left;
        left -= (int64_t)part;
        l->out[i] = hc_emit_slice(l, l->in[0], axis, start, x->dims[axis] - left);
    }
    return HC_OK;
}

/* One member of SplitToSequence. The inputs are the tensor, the position, and the sizes or one
 * size. */
static hc_status split_part(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    const hc_value *sizes = l->in[2];
    bool is_listed = sizes && sizes->tensor.rank > 0;
    double position, size = 1, start = 0;
    int axis;
    HC_TRY(hc_lowering_axis(l, 0, x->rank, &axis));
    HC_TRY(hc_lowering_number(l, 1, 0, &position));
    if (!is_listed) HC_TRY(hc_lowering_number(l, 2, 1, &size));
    double length = (double)x->dims[axis],
           count = is_listed ? (double)hc_elements(&sizes->tensor) : ceil(length / size);
    HC_CHECK(size >= 1 && position >= -count && position < count,
             "position %g is out of range for %g parts", position, count);
    position += position < 0 ? count : 0;
    for (int64_t i = 0; is_listed && i < (int64_t)position; i++) start += hc_real_at(sizes, i);
    if (is_listed)
        size = hc_real_at(sizes, (int64_t)position);
    else
        start = position * size;
    HC_CHECK(size >= 0 && start >= 0 && start + (is_listed ? size : 0) <= length,
             "the parts do not add up to axis %d of %s", axis, HC_SHAPE(x));
    l->out[0] =
        hc_emit_slice(l, l->in[0], axis, (int64_t)start, (int64_t)fmin(start + size, length));
    if (!sizes && !hc_attr_int(l->attrs, "keepdims", 1))
        l->out[0] = hc_emit_on_axis(l, "Squeeze", l->out[0], axis);
    return HC_OK;
}

/* For the modes that the kernel lacks: wrapping, and reflecting more than once. */
static hc_status pad_by_gathering(hc_lowering *l, int axis, int64_t lead, int64_t trail,
                                  bool wraps) {
    int64_t length = l->out[0]->tensor.dims[axis],
            period = wraps ? length : HC_MAX(2 * length - 2, 1), *places;
    hc_value *table;
    HC_CHECK(length > 0, "axis %d has nothing to repeat", axis);
    HC_TRY(hc_emit_table(l, ACL_INT64, HC_LIST(lead + length + trail), &table, &places));
    for (int64_t i = 0; i < lead + length + trail; i++) {
        int64_t place = ((i - lead) % period + period) % period;
        places[i] = place < length ? place : period - place;
    }
    l->out[0] = HC_OP_WITH(l, "Gather", HC_INT("axis", axis), l->out[0], table);
    return HC_OK;
}

/* Negative pads crop, and do so first. Cropping more than there is eats into the other side's pad.
 */
static hc_status crop(hc_lowering *l, int axis, int64_t *lead, int64_t *trail) {
    int64_t size = l->out[0]->tensor.dims[axis];
    HC_CHECK(HC_MIN(*lead, *trail) >= -HC_MAX_ELEMENTS &&
                 HC_MAX(*lead, *trail) <= HC_MAX_ELEMENTS && size + *lead + *trail >= 0,
             "axis %d of %s cannot be padded by %lld and %lld", axis, HC_SHAPE(&l->in[0]->tensor),
             (long long)*lead, (long long)*trail);
    int64_t start = HC_MAX(-*lead, 0), end = size + HC_MIN(*trail, 0);
    if (start || end < size) l->out[0] = hc_emit_slice(l, l->out[0], axis, start, HC_MAX(end, 0));
    *lead = HC_MAX(*lead + HC_MIN(end, 0), 0);
    *trail = HC_MAX(*trail - HC_MAX(start - size, 0), 0);
    return HC_OK;
}

static hc_status pad(hc_lowering *l) {
    enum { CONSTANT, EDGE, REFLECT, WRAP };
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap", NULL};
    const hc_tensor *x = &l->in[0]->tensor;
    int mode, axis;
    hc_int_list pads, axes;
    int64_t plain[2 * HC_MAX_RANK] = {0}, total = 0;
    HC_TRY(hc_attr_choice(l->attrs, "mode", modes, &mode));
    HC_TRY(hc_lowering_ints(l, "pads", 1, &pads));
    HC_TRY(hc_lowering_ints(l, "axes", 3, &axes));
    unsigned mask;
    HC_TRY(hc_axes_resolve(axes.values, axes.count, x->rank, &mask));
    size_t count = axes.given ? axes.count : (size_t)x->rank;
    HC_CHECK(pads.count == 2 * count, "there are %zu pads for %zu axes", pads.count, count);
    l->out[0] = l->in[0];
    for (size_t i = 0; i < count; i++) {
        int64_t lead = pads.values[i], trail = pads.values[count + i];
        HC_TRY(hc_axis_resolve(axes.given ? axes.values[i] : (int64_t)i, x->rank, &axis));
        HC_TRY(crop(l, axis, &lead, &trail));
        if (lead + trail &&
            (mode == WRAP ||
             (mode == REFLECT && HC_MAX(lead, trail) >= l->out[0]->tensor.dims[axis]))) {
            HC_TRY(pad_by_gathering(l, axis, lead, trail, mode == WRAP));
        } else {
            total += (plain[axis] = lead) + (plain[x->rank + axis] = trail);
        }
    }
    hc_value *fill = hc_attr_find(l->attrs, "value")
                         ? hc_emit_number(l, x->dtype, hc_attr_real(l->attrs, "value", 0))
                         : l->in[2];
    if (total)
        l->out[0] = hc_emit_op(
            l, "Pad", HC_ATTRS(HC_INTS("pads", plain, 2 * x->rank), HC_STRING("mode", modes[mode])),
            HC_VALUES(l->out[0], NULL, fill && hc_elements(&fill->tensor) ? fill : NULL));
    return HC_OK;
}

enum { TO_SPACE, TO_DEPTH };

static hc_status shuffle_pixels(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    int64_t n = x->dims[0], c = x->dims[1], h = x->dims[2], w = x->dims[3],
            b = hc_attr_int(l->attrs, "blocksize", 0);
    int channel_first;
    HC_TRY(hc_attr_choice(l->attrs, "mode", (const char *[]){"DCR", "CRD", NULL}, &channel_first));
    HC_CHECK(x->rank == 4 && b > 0 && b <= 1 << 8 &&
                 (l->variant == TO_SPACE ? c % (b * b) == 0 : h % b == 0 && w % b == 0),
             "%s does not divide into blocks of %lld", HC_SHAPE(x), (long long)b);
    hc_value *y;
    if (l->variant == TO_SPACE) {
        c /= b * b;
        y = channel_first
                ? hc_emit_transpose(l, hc_emit_reshape(l, l->in[0], HC_LIST(n, c, b, b, h, w)),
                                    HC_LIST(0, 1, 4, 2, 5, 3))
                : hc_emit_transpose(l, hc_emit_reshape(l, l->in[0], HC_LIST(n, b, b, c, h, w)),
                                    HC_LIST(0, 3, 4, 1, 5, 2));
        l->out[0] = hc_emit_reshape(l, y, HC_LIST(n, c, h * b, w * b));
    } else {
        y = hc_emit_reshape(l, l->in[0], HC_LIST(n, c, h / b, b, w / b, b));
        y = channel_first ? hc_emit_transpose(l, y, HC_LIST(0, 1, 3, 5, 2, 4))
                          : hc_emit_transpose(l, y, HC_LIST(0, 3, 5, 1, 2, 4));
        l->out[0] = hc_emit_reshape(l, y, HC_LIST(n, c * b * b, h / b, w / b));
    }
    return HC_OK;
}

/* The first axis goes to "axis", reversed if asked: what becomes of a Scan's stacked output. */
static hc_status place_first_axis(hc_lowering *l) {
    hc_value *x = l->in[0];
    int axis;
    HC_TRY(hc_lowering_axis(l, 0, x->tensor.rank, &axis));
    if (hc_attr_int(l->attrs, "reverse", 0))
        x = hc_emit_op(l, "Slice",
                       HC_ATTRS(HC_INT("starts", -1), HC_INT("ends", -HC_MAX_ELEMENTS - 1),
                                HC_INT("steps", -1)),
                       &x, 1);
    l->out[0] = hc_emit_move_axis(l, x, 0, axis);
    return HC_OK;
}

/* The length along "axes", one for each input, which they must share. */
static hc_status common_length(hc_lowering *l) {
    const hc_attr *axes = hc_attr_find(l->attrs, "axes");
    int64_t length = 0;
    for (int i = 0; i < l->spec->input_count; i++) {
        const hc_tensor *x = &l->in[i]->tensor;
        int axis;
        HC_TRY(
            hc_axis_resolve(axes && (size_t)i < axes->count ? ((const int64_t *)axes->data)[i] : 0,
                            x->rank, &axis));
        HC_CHECK(i == 0 || x->dims[axis] == length, "the sequences have the lengths %lld and %lld",
                 (long long)length, (long long)x->dims[axis]);
        length = x->dims[axis];
    }
    l->out[0] = hc_emit_integer(l, length);
    return HC_OK;
}

const hc_composite hc_arrange_composites[] = {
    {{"Size", 1, 1, .shape_inputs = 1, .ignores_values = true}, size},
    {{"ConstantOfShape", 1, 2, .shape_inputs = 1}, constant_of_shape},
    {{"EyeLike", 1, 1, .attributes = "dtype:i k:i"}, eye_like},
    {{"Split", 1, 2, HC_ANY_COUNT, .attributes = "axis:i split:I num_outputs:i", .shape_inputs = 2},
     split},
    {{"SplitPart", 2, 3, .attributes = "axis:i keepdims:i", .shape_inputs = 2 | 4}, split_part},
    {{"Pad", 1, 4, .attributes = "mode:s pads:I value:f", .shape_inputs = 2 | 8}, pad},
    {{"DepthToSpace", 1, 1, .attributes = "blocksize:i mode:s", .variant = TO_SPACE},
     shuffle_pixels},
    {{"SpaceToDepth", 1, 1, .attributes = "blocksize:i mode:s", .variant = TO_DEPTH},
     shuffle_pixels},
    {{"PlaceFirstAxis", 1, 1, .attributes = "axis:i reverse:i"}, place_first_axis},
    {{"CommonLength", 1, HC_ANY_COUNT, .attributes = "axes:I"}, common_length},
    {{0}},
};
