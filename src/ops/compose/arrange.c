#include "ops/compose/arrange.h"

#include <math.h>

#include "ops/compose/composite.h"

hc_value hc_eye(hc_emitter *e, int64_t rows, int64_t columns, int64_t diagonal, hc_dtype dtype) {
    if (!HC_ATTEMPT(e, hc_shape_check(HC_LIST(rows, columns)))) return &hc_stand_in;
    if (rows == 0 || diagonal <= -rows || columns == 0 || diagonal >= columns)
        return hc_emit_filled(e, dtype, HC_LIST(rows, columns), 0);

    /* Each row is a window on one line, which has a single 1. */
    hc_value places = hc_emit_positions(e, rows + columns - 1, 0, 1);
    hc_value line =
        hc_emit_cast(e, HC_OP(e, Equal, places, hc_emit_integer(e, rows - 1 + diagonal)), dtype);
    return hc_flip(e, HC_OP_WITH(e, Unfold, HC_INT("size", columns), line), 1);
}

hc_value hc_flip(hc_emitter *e, hc_value x, unsigned axes) {
    for (int d = 0; d < x->rank; d++) {
        hc_attrs backwards = HC_ATTRS(HC_INT("starts", -1), HC_INT("ends", -HC_MAX_ELEMENTS - 1),
                                      HC_INT("axes", d), HC_INT("steps", -1));
        if (axes >> d & 1) x = hc_emit_op(e, &hc_op_Slice, backwards, HC_VALUES(x));
    }
    return x;
}

hc_value hc_roll(hc_emitter *e, hc_value x, int axis, int64_t shift) {
    int64_t size = x->dims[axis];
    int64_t wrapped = size ? (shift % size + size) % size : 0;
    hc_value tail = hc_emit_slice(e, x, axis, size - wrapped, size);
    hc_value head = hc_emit_slice(e, x, axis, 0, size - wrapped);
    return HC_OP_WITH(e, Concat, HC_INT("axis", axis), tail, head);
}

hc_value hc_repeat_each(hc_emitter *e, hc_value x, int axis, int64_t times) {
    hc_tensor shape = *x;
    HC_NEED(e, times >= 0 && !__builtin_mul_overflow(x->dims[axis], times, &shape.dims[axis]),
            "cannot repeat %lld times", (long long)times);
    if (x->rank == HC_MAX_RANK) { /* there is no room for an axis of repeats */
        hc_value sources =
            HC_OP(e, Div, hc_emit_positions(e, shape.dims[axis], 0, 1), hc_emit_integer(e, times));
        return HC_OP_WITH(e, Gather, HC_INT("axis", axis), x, sources);
    }

    hc_tensor repeated = hc_view_insert(x, axis + 1);
    repeated.dims[axis + 1] = times;
    x = hc_emit_expand(e, hc_emit_on_axis(e, &hc_op_Unsqueeze, x, axis + 1), repeated.rank,
                       repeated.dims);
    return hc_emit_reshape(e, x, shape.rank, shape.dims);
}

hc_value hc_half_of(hc_emitter *e, hc_value x, int axis, int half, bool are_interleaved) {
    HC_NEED(e, x->rank > 0 && x->dims[axis] % 2 == 0, "axis %d of %s cannot be halved", axis,
            HC_SHAPE(x));
    int64_t size = x->dims[axis] / 2;
    if (!are_interleaved) return hc_emit_slice(e, x, axis, half * size, (half + 1) * size);

    hc_attrs attrs = HC_ATTRS(HC_INT("starts", half), HC_INT("ends", 2 * size),
                              HC_INT("axes", axis), HC_INT("steps", 2));
    return hc_emit_op(e, &hc_op_Slice, attrs, HC_VALUES(x));
}

hc_value hc_stack(hc_emitter *e, hc_values parts, int axis) {
    hc_value *slabs = hc_value_list(e, parts.count);
    for (int i = 0; i < parts.count; i++) {
        HC_NEED(e, hc_same_shape(parts.items[0], parts.items[i]),
                "tensors %s and %s cannot be stacked", HC_SHAPE(parts.items[0]),
                HC_SHAPE(parts.items[i]));
        slabs[i] = hc_emit_on_axis(e, &hc_op_Unsqueeze, parts.items[i], axis);
    }
    return hc_emit_op(e, &hc_op_Concat, HC_ATTRS(HC_INT("axis", axis)),
                      hc_first_values(slabs, parts.count));
}

static hc_value chunks_as_rows(hc_emitter *e, hc_value x, int axis, int64_t chunks) {
    HC_NEED(e, axis < x->rank && axis + 2 <= HC_MAX_RANK, "axis %d of %s cannot be cut into chunks",
            axis, HC_SHAPE(x));
    int64_t pads[2 * HC_MAX_RANK] = {0};
    int64_t missing = (chunks - x->dims[axis] % chunks) % chunks;
    pads[x->rank + axis] = missing;
    if (missing) x = HC_OP_WITH(e, Pad, HC_INTS("pads", pads, 2 * x->rank), x);

    hc_tensor shape = *x;
    shape.dims[axis] = chunks;
    shape.dims[axis + 1] = hc_extent(x, axis, x->rank) / chunks;
    return hc_emit_reshape(e, x, axis + 2, shape.dims);
}

hc_value hc_join_chunks(hc_emitter *e, hc_values parts, int axis, int64_t chunks) {
    hc_value *rows = hc_value_list(e, parts.count);
    HC_NEED(e, chunks > 0 && chunks <= HC_MAX_ELEMENTS, "there cannot be %lld chunks",
            (long long)chunks);

    for (int i = 0; i < parts.count; i++) rows[i] = chunks_as_rows(e, parts.items[i], axis, chunks);
    return hc_emit_op(e, &hc_op_Concat, HC_ATTRS(HC_INT("axis", axis + 1)),
                      hc_first_values(rows, parts.count));
}

void hc_split(hc_emitter *e, hc_value x, int axis, const int64_t *sizes, hc_value *parts,
              int count) {
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        int64_t left = x->dims[axis] - start;
        bool fits = i + 1 < count ? sizes[i] >= 0 && sizes[i] <= left : sizes[i] == left;
        HC_ENSURE(e, fits, "the parts do not add up to axis %d of %s", axis, HC_SHAPE(x));
        parts[i] = hc_emit_slice(e, x, axis, start, start + sizes[i]);
        start += sizes[i];
    }
}

/* ---- By name ---- */

static hc_status size(hc_emitter *e, hc_operation *c) {
    c->out[0] = hc_emit_integer(e, hc_elements(c->in[0]));
    return HC_OK;
}

/* The importer passes the attribute "value" as a second input. */
static hc_status constant_of_shape(hc_emitter *e, hc_operation *c) {
    hc_value fill =
        c->in[1] ? hc_emit_reshape(e, c->in[1], 0, NULL) : hc_emit_number(e, ACL_FLOAT, 0);
    c->out[0] = HC_OP(e, Expand, fill, c->in[0]);
    return HC_OK;
}

static hc_status eye_like(hc_emitter *e, hc_operation *c) {
    const hc_tensor *x = c->in[0];
    HC_CHECK(x->rank == 2, "the input %s is not a matrix", HC_SHAPE(x));
    hc_dtype dtype = (hc_dtype)hc_attr_int(c->attrs, "dtype", x->dtype);
    c->out[0] = hc_eye(e, x->dims[0], x->dims[1], hc_attr_int(c->attrs, "k", 0), dtype);
    return HC_OK;
}

/* Slices are views, so nothing is copied. */
static hc_status split(hc_emitter *e, hc_operation *c) {
    const hc_tensor *x = c->in[0];
    const hc_attr *listed = hc_attr_find(c->attrs, "split");
    int axis, parts = c->output_count;
    HC_TRY(hc_operation_axis(c, 0, x->rank, &axis));
    if (c->in[1] && !hc_elements(c->in[1])) c->in[1] = NULL;
    bool may_be_uneven = listed || c->in[1] || hc_attr_find(c->attrs, "num_outputs");
    HC_CHECK(may_be_uneven || x->dims[axis] % parts == 0,
             "axis %d of %s does not divide into %d equal parts", axis, HC_SHAPE(x), parts);

    int64_t given = hc_attr_int(c->attrs, "num_outputs", parts);
    if (listed)
        given = (int64_t)listed->count;
    else if (c->in[1])
        given = hc_elements(c->in[1]);
    HC_CHECK(given == parts, "it has %lld parts and %d outputs", (long long)given, parts);

    int64_t *sizes = hc_arena_alloc(e->arena, (size_t)parts, sizeof *sizes);
    if (!sizes) return HC_NO_MEMORY;
    int64_t left = x->dims[axis], even = hc_divide_up(left, parts);
    for (int i = 0; i < parts; i++) {
        if (listed) {
            sizes[i] = ((const int64_t *)listed->data)[i];
        } else if (c->in[1]) {
            double size = hc_real_at(c->in[1], i);
            sizes[i] = size >= 0 && size <= (double)HC_MAX_ELEMENTS ? (int64_t)size : -1;
        } else {
            sizes[i] = HC_MIN(even, left);
            left -= sizes[i];
        }
    }
    hc_split(e, x, axis, sizes, c->out, parts);
    return HC_OK;
}

/* One member of SplitToSequence. The inputs are the tensor, the position, and the sizes or one
 * size. Numbers are reals, in which a huge size cannot overflow. */
static hc_status split_part(hc_emitter *e, hc_operation *c) {
    enum { TENSOR, POSITION, SIZES };
    hc_value x = c->in[TENSOR], sizes = c->in[SIZES];
    bool is_listed = sizes && sizes->rank > 0;
    double position, size = 1;
    int axis;
    HC_TRY(hc_operation_axis(c, 0, x->rank, &axis));
    HC_TRY(hc_operation_number(c, POSITION, 0, &position));
    if (!is_listed) HC_TRY(hc_operation_number(c, SIZES, 1, &size));

    double length = (double)x->dims[axis];
    double count = is_listed ? (double)hc_elements(sizes) : ceil(length / size);
    HC_CHECK(size >= 1 && position >= -count && position < count,
             "position %g is out of range for %g parts", position, count);
    if (position < 0) position += count;

    double start = 0, end;
    if (is_listed) {
        for (int64_t i = 0; i < (int64_t)position; i++) start += hc_real_at(sizes, i);
        end = start + hc_real_at(sizes, (int64_t)position);
    } else {
        start = position * size;
        end = fmin(start + size, length);
    }
    HC_CHECK(start >= 0 && start <= end && end <= length,
             "the parts do not add up to axis %d of %s", axis, HC_SHAPE(x));

    c->out[0] = hc_emit_slice(e, x, axis, (int64_t)start, (int64_t)end);
    if (!sizes && !hc_attr_int(c->attrs, "keepdims", 1))
        c->out[0] = hc_emit_on_axis(e, &hc_op_Squeeze, c->out[0], axis);
    return HC_OK;
}

/* For the modes that the kernel lacks: wrapping, and reflecting more than once. */
static hc_status pad_by_gathering(hc_emitter *e, hc_operation *c, int axis, int64_t lead,
                                  int64_t trail, bool wraps) {
    int64_t length = c->out[0]->dims[axis], *places;
    int64_t period = wraps ? length : HC_MAX(2 * length - 2, 1);
    hc_value table;
    HC_CHECK(length > 0, "axis %d has nothing to repeat", axis);
    HC_TRY(hc_emit_table(e, ACL_INT64, HC_LIST(lead + length + trail), &table, &places));

    for (int64_t i = 0; i < lead + length + trail; i++) {
        int64_t place = ((i - lead) % period + period) % period;
        places[i] = place < length ? place : period - place;
    }
    c->out[0] = HC_OP_WITH(e, Gather, HC_INT("axis", axis), c->out[0], table);
    return HC_OK;
}

/* Negative pads crop, and do so first. Cropping more than there is eats into the other side's
 * pad. */
static hc_status crop(hc_emitter *e, hc_operation *c, int axis, int64_t *lead, int64_t *trail) {
    int64_t size = c->out[0]->dims[axis];
    HC_CHECK(HC_MIN(*lead, *trail) >= -HC_MAX_ELEMENTS &&
                 HC_MAX(*lead, *trail) <= HC_MAX_ELEMENTS && size + *lead + *trail >= 0,
             "axis %d of %s cannot be padded by %lld and %lld", axis, HC_SHAPE(c->in[0]),
             (long long)*lead, (long long)*trail);

    int64_t start = HC_MAX(-*lead, 0), end = size + HC_MIN(*trail, 0);
    if (start || end < size) c->out[0] = hc_emit_slice(e, c->out[0], axis, start, HC_MAX(end, 0));
    *lead = HC_MAX(*lead + HC_MIN(end, 0), 0);
    *trail = HC_MAX(*trail - HC_MAX(start - size, 0), 0);
    return HC_OK;
}

static hc_status pad(hc_emitter *e, hc_operation *c) {
    enum { CONSTANT, EDGE, REFLECT, WRAP };
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap", NULL};
    const hc_tensor *x = c->in[0];
    int mode;
    hc_int_list pads, axes;
    unsigned mask;

    HC_TRY(hc_attr_choice(c->attrs, "mode", modes, &mode));
    HC_TRY(hc_operation_ints(c, "pads", 1, &pads));
    HC_TRY(hc_operation_ints(c, "axes", 3, &axes));
    HC_TRY(hc_axes_resolve(axes.values, axes.count, x->rank, &mask));
    size_t count = axes.given ? axes.count : (size_t)x->rank;
    HC_CHECK(pads.count == 2 * count, "there are %zu pads for %zu axes", pads.count, count);

    int64_t kernel_pads[2 * HC_MAX_RANK] = {0};
    bool needs_kernel = false;
    c->out[0] = x;
    for (size_t i = 0; i < count; i++) {
        int64_t lead = pads.values[i], trail = pads.values[count + i];
        int axis;
        HC_TRY(hc_axis_resolve(axes.given ? axes.values[i] : (int64_t)i, x->rank, &axis));
        HC_TRY(crop(e, c, axis, &lead, &trail));
        if (lead + trail == 0) continue;

        bool reflects_twice = mode == REFLECT && HC_MAX(lead, trail) >= c->out[0]->dims[axis];
        if (mode == WRAP || reflects_twice) {
            HC_TRY(pad_by_gathering(e, c, axis, lead, trail, mode == WRAP));
        } else {
            kernel_pads[axis] = lead;
            kernel_pads[x->rank + axis] = trail;
            needs_kernel = true;
        }
    }
    if (!needs_kernel) return HC_OK;

    hc_value fill = c->in[2] && hc_elements(c->in[2]) ? c->in[2] : NULL;
    if (hc_attr_find(c->attrs, "value"))
        fill = hc_emit_number(e, x->dtype, hc_attr_real(c->attrs, "value", 0));
    hc_attrs attrs =
        HC_ATTRS(HC_INTS("pads", kernel_pads, 2 * x->rank), HC_STRING("mode", modes[mode]));
    c->out[0] = hc_emit_op(e, &hc_op_Pad, attrs, HC_VALUES(c->out[0], NULL, fill));
    return HC_OK;
}

/* An odd place is cropped from the end, or padded there. */
static hc_status crop_or_pad(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0];
    hc_int_list sizes, axes;
    unsigned mask;
    HC_TRY(hc_operation_ints(c, "shape", 1, &sizes));
    HC_TRY(hc_operation_ints(c, "axes", HC_NO_INPUT, &axes));
    if (!axes.given) axes = hc_axes_listed(hc_axes_from(0, x->rank), x->rank);
    HC_TRY(hc_axes_resolve(axes.values, axes.count, x->rank, &mask));
    HC_TRY(hc_shape_check(sizes.count, sizes.values));
    HC_CHECK(sizes.count == axes.count, "there are %zu sizes for %zu axes", sizes.count,
             axes.count);

    int64_t pads[2 * HC_MAX_RANK] = {0};
    for (size_t i = 0; i < axes.count; i++) {
        int64_t axis = (axes.values[i] + x->rank) % x->rank;
        int64_t added = sizes.values[i] - x->dims[axis];
        pads[axis] = added / 2;
        pads[x->rank + axis] = added - added / 2;
    }
    hc_attrs attrs = HC_ATTRS(HC_INTS("pads", pads, 2 * x->rank));
    c->out[0] = hc_emit_op(e, &hc_composite_Pad, attrs, HC_VALUES(x));
    return HC_OK;
}

enum { TO_SPACE, TO_DEPTH };
enum { BATCH, CHANNELS, HEIGHT, WIDTH };

static hc_value depth_to_space(hc_emitter *e, hc_value x, int64_t block, bool channel_first) {
    int64_t n = x->dims[BATCH], h = x->dims[HEIGHT], w = x->dims[WIDTH];
    int64_t channels = x->dims[CHANNELS] / (block * block);
    if (channel_first) {
        x = hc_emit_reshape(e, x, HC_LIST(n, channels, block, block, h, w));
        x = hc_emit_transpose(e, x, HC_LIST(0, 1, 4, 2, 5, 3));
    } else {
        x = hc_emit_reshape(e, x, HC_LIST(n, block, block, channels, h, w));
        x = hc_emit_transpose(e, x, HC_LIST(0, 3, 4, 1, 5, 2));
    }
    return hc_emit_reshape(e, x, HC_LIST(n, channels, h * block, w * block));
}

static hc_value space_to_depth(hc_emitter *e, hc_value x, int64_t block, bool channel_first) {
    int64_t n = x->dims[BATCH], channels = x->dims[CHANNELS];
    int64_t h = x->dims[HEIGHT] / block, w = x->dims[WIDTH] / block;
    x = hc_emit_reshape(e, x, HC_LIST(n, channels, h, block, w, block));
    x = channel_first ? hc_emit_transpose(e, x, HC_LIST(0, 1, 3, 5, 2, 4))
                      : hc_emit_transpose(e, x, HC_LIST(0, 3, 5, 1, 2, 4));
    return hc_emit_reshape(e, x, HC_LIST(n, channels * block * block, h, w));
}

static hc_status shuffle_pixels(hc_emitter *e, hc_operation *c) {
    enum { LARGEST_BLOCK = 256 };
    hc_value x = c->in[0];
    int64_t block = hc_attr_int(c->attrs, "blocksize", 0);
    int channel_first;
    HC_TRY(hc_attr_choice(c->attrs, "mode", (const char *[]){"DCR", "CRD", NULL}, &channel_first));

    bool to_space = c->op->variant == TO_SPACE;
    bool divides = x->rank == 4 && block > 0 && block <= LARGEST_BLOCK;
    if (divides)
        divides = to_space ? x->dims[CHANNELS] % (block * block) == 0
                           : x->dims[HEIGHT] % block == 0 && x->dims[WIDTH] % block == 0;
    HC_CHECK(divides, "%s does not divide into blocks of %lld", HC_SHAPE(x), (long long)block);

    c->out[0] = to_space ? depth_to_space(e, x, block, channel_first)
                         : space_to_depth(e, x, block, channel_first);
    return HC_OK;
}

/* The first axis goes to "axis", reversed if asked: what becomes of a Scan's stacked output. */
static hc_status place_first_axis(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0];
    int axis;
    HC_TRY(hc_operation_axis(c, 0, x->rank, &axis));
    if (hc_attr_int(c->attrs, "reverse", 0)) x = hc_flip(e, x, 1U << 0);
    c->out[0] = hc_emit_move_axis(e, x, 0, axis);
    return HC_OK;
}

/* The length along "axes", one for each input, which they must share. */
static hc_status common_length(hc_emitter *e, hc_operation *c) {
    const hc_attr *axes = hc_attr_find(c->attrs, "axes");
    int64_t length = 0;
    for (int i = 0; i < c->input_count; i++) {
        const hc_tensor *x = c->in[i];
        bool is_listed = axes && (size_t)i < axes->count;
        int axis;
        HC_TRY(hc_axis_resolve(is_listed ? ((const int64_t *)axes->data)[i] : 0, x->rank, &axis));
        HC_CHECK(i == 0 || x->dims[axis] == length, "the sequences have the lengths %lld and %lld",
                 (long long)length, (long long)x->dims[axis]);
        length = x->dims[axis];
    }
    c->out[0] = hc_emit_integer(e, length);
    return HC_OK;
}

const hc_op hc_composite_Size = {
    .name = "Size",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape_inputs = HC_INPUT(0),
    .ignores_values = true,
    .compose = size,
};

const hc_op hc_composite_ConstantOfShape = {
    .name = "ConstantOfShape",
    .min_inputs = 1,
    .max_inputs = 2,
    .shape_inputs = HC_INPUT(0),
    .compose = constant_of_shape,
};

const hc_op hc_composite_EyeLike = {
    .name = "EyeLike",
    .min_inputs = 1,
    .max_inputs = 1,
    .attributes = "dtype:i k:i",
    .compose = eye_like,
};

const hc_op hc_composite_Split = {
    .name = "Split",
    .min_inputs = 1,
    .max_inputs = 2,
    .max_outputs = HC_ANY_COUNT,
    .attributes = "axis:i split:I num_outputs:i",
    .shape_inputs = HC_INPUT(1),
    .extends = &hc_op_Split,
    .compose = split,
};

const hc_op hc_composite_SplitPart = {
    .name = "SplitPart",
    .min_inputs = 2,
    .max_inputs = 3,
    .attributes = "axis:i keepdims:i",
    .shape_inputs = HC_INPUT(1) | HC_INPUT(2),
    .compose = split_part,
};

const hc_op hc_composite_Pad = {
    .name = "Pad",
    .min_inputs = 1,
    .max_inputs = 4,
    .attributes = "mode:s pads:I value:f",
    .shape_inputs = HC_INPUT(1) | HC_INPUT(3),
    .extends = &hc_op_Pad,
    .compose = pad,
};

const hc_op hc_composite_CenterCropPad = {
    .name = "CenterCropPad",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = "axes:I",
    .shape_inputs = HC_INPUT(1),
    .compose = crop_or_pad,
};

const hc_op hc_composite_DepthToSpace = {
    .name = "DepthToSpace",
    .min_inputs = 1,
    .max_inputs = 1,
    .attributes = "blocksize:i mode:s",
    .variant = TO_SPACE,
    .compose = shuffle_pixels,
};

const hc_op hc_composite_SpaceToDepth = {
    .name = "SpaceToDepth",
    .min_inputs = 1,
    .max_inputs = 1,
    .attributes = "blocksize:i mode:s",
    .variant = TO_DEPTH,
    .compose = shuffle_pixels,
};

const hc_op hc_composite_PlaceFirstAxis = {
    .name = "PlaceFirstAxis",
    .min_inputs = 1,
    .max_inputs = 1,
    .attributes = "axis:i reverse:i",
    .compose = place_first_axis,
};

const hc_op hc_composite_CommonLength = {
    .name = "CommonLength",
    .min_inputs = 1,
    .max_inputs = HC_ANY_COUNT,
    .attributes = "axes:I",
    .compose = common_length,
};
