/* Types for images: convolution, pooling and batch normalisation. Each computes with the channels
 * second, and moves them there and back if the caller has them last. */
#include <string.h>

#include "aclop/type.h"
#include "ops/compose/convolution.h"
#include "ops/compose/statistics.h"

enum { BATCH, CHANNEL, SPATIAL };

typedef struct image_layout {
    int rank;
    int channel_axis, first_spatial_axis; /* as the caller has them */
} image_layout;

static bool has_channels_last(aclFormat format) {
    return format == ACL_FORMAT_NHWC || format == ACL_FORMAT_NDHWC;
}

/* The attribute decides only if the input's own format does not. */
static image_layout layout_of(hc_emitter *e, const hc_aclop_operation *c, int input) {
    aclFormat format = c->call->inputs[input].format;
    const char *named = hc_attr_string(c->attrs, "data_format", "NCHW");
    bool is_last = format == ACL_FORMAT_ND
                       ? strcmp(named, "NHWC") == 0 || strcmp(named, "NDHWC") == 0
                       : has_channels_last(format);

    int rank = c->in[input]->rank;
    if (!HC_DEMAND(e, rank >= SPATIAL && rank <= SPATIAL + HC_MAX_SPATIAL,
                   "input %d must have from 2 to 5 dimensions", input))
        rank = SPATIAL;
    return (image_layout){.rank = rank,
                          .channel_axis = is_last ? rank - 1 : CHANNEL,
                          .first_spatial_axis = is_last ? 1 : SPATIAL};
}

static hc_value channels_second(hc_emitter *e, image_layout layout, hc_value x) {
    HC_NEED(e, x->rank == layout.rank, "%s must have %d dimensions", HC_SHAPE(x), layout.rank);
    return hc_emit_move_axis(e, x, layout.channel_axis, CHANNEL);
}

static hc_value channels_back(hc_emitter *e, image_layout layout, hc_value y) {
    return hc_emitting(e) ? hc_emit_move_axis(e, y, CHANNEL, layout.channel_axis) : y;
}

/* The attribute has a value for every axis, the batch and the channels too. */
static void read_spatial(hc_emitter *e, const hc_aclop_operation *c, const char *name,
                         image_layout layout, int64_t fallback, int64_t *values) {
    hc_int_list list = hc_aclop_ints(e, c, name, HC_NO_INPUT);
    for (int d = 0; d < layout.rank - SPATIAL; d++)
        values[d] = list.given ? list.values[layout.first_spatial_axis + d] : fallback;
    if (!list.given) return;

    HC_ENSURE(e, list.count == (size_t)layout.rank, "%s must have %d values", name, layout.rank);
    HC_ENSURE(e, list.values[BATCH] <= 1 && list.values[layout.channel_axis] <= 1,
              "%s must be 1 for the batch and the channels", name);
}

/* Each axis has its two sides together, unless the attributes are those of an ONNX node. */
static void read_pads(hc_emitter *e, const hc_aclop_operation *c, int axes, int64_t *pads) {
    hc_int_list list = hc_aclop_ints(e, c, "pads", HC_NO_INPUT);
    HC_ENSURE(e, !list.given || list.count == 2 * (size_t)axes, "pads must have %d values",
              2 * axes);
    bool is_from_onnx = hc_attr_find(c->attrs, "dim_size");
    for (int i = 0; i < (int)list.count; i++) {
        int side = i % 2, axis = i / 2;
        pads[is_from_onnx ? i : side * axes + axis] = list.values[i];
    }
}

/* ---- Convolution ---- */

static hc_convolution read_window(hc_emitter *e, const hc_aclop_operation *c, image_layout layout) {
    hc_convolution w = {.axes = layout.rank - SPATIAL,
                        .groups =
                            hc_attr_int(c->attrs, "groups", hc_attr_int(c->attrs, "group", 1))};
    read_spatial(e, c, "strides", layout, 1, w.stride);
    read_spatial(e, c, "dilations", layout, 1, w.dilation);
    read_spatial(e, c, "output_padding", layout, 0, w.output_padding);
    read_pads(e, c, w.axes, w.pads);
    (void)HC_DEMAND(e, hc_attr_int(c->attrs, "offset_x", 0) == 0, "offset_x is not supported");
    return w;
}

/* To [outputs, inputs, ...]. */
static hc_value read_filter(hc_emitter *e, hc_value filter, aclFormat format) {
    HC_NEED(e, filter->rank > SPATIAL, "the filter %s has too few dimensions", HC_SHAPE(filter));
    int last = filter->rank - 1;
    if (format == ACL_FORMAT_HWCN) filter = hc_emit_move_axis(e, filter, last, 0);
    if (format == ACL_FORMAT_HWCN || has_channels_last(format))
        return hc_emitting(e) ? hc_emit_move_axis(e, filter, last, CHANNEL) : filter;
    return filter;
}

static hc_value convolve_from(hc_emitter *e, const hc_aclop_operation *c, int first,
                              bool transposes) {
    image_layout layout = layout_of(e, c, first);
    hc_convolution w = read_window(e, c, layout);
    w.is_transposed = transposes;
    hc_value x = channels_second(e, layout, c->in[first]);
    hc_value filter = read_filter(e, c->in[first + 1], c->call->inputs[first + 1].format);
    return channels_back(e, layout, hc_convolve(e, &w, x, filter, c->in[first + 2]));
}

/* Those that give auto_pad give the pads that it leads to as well. */
static void convolve(hc_emitter *e, hc_aclop_operation *c) {
    bool is_explicit = hc_attr_find(c->attrs, "pads") || !hc_attr_find(c->attrs, "auto_pad");
    HC_ENSURE(e, is_explicit, "auto_pad needs pads too");
    c->out[0] = convolve_from(e, c, 0, false);
}

/* The first input only repeats the output's shape. */
static void convolve_transposed(hc_emitter *e, hc_aclop_operation *c) {
    c->out[0] = convolve_from(e, c, 1, true);
}

/* It stands for an operand of which only the shape is given, and matters. */
static hc_value zeros_of_shape(hc_emitter *e, const hc_aclop_operation *c, int input,
                               hc_dtype dtype) {
    hc_int_list dims = hc_aclop_ints(e, c, "the shape", input);
    return hc_emit_filled(e, dtype, (int)dims.count, dims.values, 0);
}

static hc_convolution_gradients gradients_of(hc_emitter *e, const hc_aclop_operation *c,
                                             image_layout layout, hc_value x, hc_value filter) {
    hc_convolution w = read_window(e, c, layout);
    return hc_convolve_backward(e, &w, channels_second(e, layout, x), filter,
                                channels_second(e, layout, c->in[2]));
}

static void input_gradient(hc_emitter *e, hc_aclop_operation *c) {
    image_layout layout = layout_of(e, c, 2);
    hc_value x = zeros_of_shape(e, c, 0, c->in[2]->dtype);
    hc_value filter = read_filter(e, c->in[1], c->call->inputs[1].format);
    c->out[0] = channels_back(e, layout, gradients_of(e, c, layout, x, filter).x);
}

static void filter_gradient(hc_emitter *e, hc_aclop_operation *c) {
    aclFormat format = c->call->outputs[0].format;
    HC_ENSURE(e, format != ACL_FORMAT_HWCN && !has_channels_last(format),
              "the output must have its channels second");
    hc_value filter = zeros_of_shape(e, c, 1, c->in[2]->dtype);
    c->out[0] = gradients_of(e, c, layout_of(e, c, 2), c->in[0], filter).weights;
}

/* ---- Pooling ---- */

static hc_value pool_windows(hc_emitter *e, const hc_aclop_operation *c, image_layout layout,
                             hc_value x) {
    static const char *const modes[] = {"CALCULATED", "VALID", "SAME", NULL};
    static const char *const onnx_modes[] = {"NOTSET", "VALID", "SAME_UPPER"};
    int mode = 0;
    (void)HC_ATTEMPT(e, hc_attr_choice(c->attrs, "padding_mode", modes, &mode));
    hc_convolution w = read_window(e, c, layout);
    int64_t size[HC_MAX_SPATIAL];
    read_spatial(e, c, "ksize", layout, 0, size);
    if (!hc_emitting(e)) return &hc_stand_in;

    hc_attrs attrs =
        HC_ATTRS(HC_INTS("kernel_shape", size, w.axes), HC_INTS("strides", w.stride, w.axes),
                 HC_INTS("pads", w.pads, 2 * w.axes), HC_STRING("auto_pad", onnx_modes[mode]),
                 HC_INT("ceil_mode", hc_attr_int(c->attrs, "ceil_mode", 0)));
    hc_attrs divisor = HC_ATTRS(HC_INT("count_include_pad", !hc_attr_int(c->attrs, "exclusive", 1)),
                                HC_INT("divisor", hc_attr_int(c->attrs, "divisor_override", 0)));
    if (c->type->op == &hc_op_AveragePool)
        (void)HC_ATTEMPT(e, hc_attrs_merge(e->arena, attrs, divisor, &attrs));
    return hc_emit_op(e, c->type->op, attrs, HC_VALUES(x));
}

static void pool(hc_emitter *e, hc_aclop_operation *c) {
    image_layout layout = layout_of(e, c, 0);
    hc_value x = channels_second(e, layout, c->in[0]), y;
    if (!hc_attr_int(c->attrs, "global_pooling", 0))
        y = pool_windows(e, c, layout, x);
    else if (c->type->op == &hc_op_AveragePool)
        y = HC_OP(e, GlobalAveragePool, x);
    else
        y = HC_OP(e, GlobalMaxPool, x);
    c->out[0] = channels_back(e, layout, y);
}

/* ---- Batch normalisation ---- */

/* After the result come the mean and the variance for a running average, and then those used. */
static void batch_norm(hc_emitter *e, hc_aclop_operation *c) {
    enum { X, SCALE, OFFSET, MEAN, VARIANCE };
    image_layout layout = layout_of(e, c, X);
    hc_value x = channels_second(e, layout, c->in[X]);
    hc_value mean = c->in[MEAN], variance = c->in[VARIANCE], unbiased = variance;

    if (hc_attr_int(c->attrs, "is_training", 1)) {
        unsigned axes = hc_axes_from(0, x->rank) & ~(1U << CHANNEL);
        hc_moments batch = hc_moments_of(e, hc_emit_widened(e, x), axes, 0);
        double count = (double)(x->dims[BATCH] * hc_extent(x, SPATIAL, x->rank));
        mean = hc_emit_flattened(e, batch.mean);
        variance = hc_emit_flattened(e, batch.variance);
        unbiased = hc_emit_by(e, &hc_op_Mul, variance, count / HC_MAX(count - 1, 1));
    }
    HC_ENSURE(e, mean && variance, "the mean and the variance are needed unless is_training");

    hc_attr epsilon = HC_REAL("epsilon", hc_attr_real(c->attrs, "epsilon", 1e-4));
    hc_value y =
        HC_OP_WITH(e, BatchNormalization, epsilon, x, c->in[SCALE], c->in[OFFSET], mean, variance);
    hc_value results[] = {channels_back(e, layout, y), mean, unbiased, mean, variance};
    memcpy(c->out, results, sizeof results);
}

#define WINDOW "strides:I pads:I dilations:I groups:i data_format:s offset_x:i"
#define FROM_ONNX " group:i auto_pad:s dim_size:i trans_2d:i"
#define POOLING "ksize:I strides:I pads:I padding_mode:s data_format:s global_pooling:i ceil_mode:i"

const hc_aclop_type hc_aclop_image_types[] = {
    HC_ACLOP(Conv2D, 2, 3, convolve, .attributes = WINDOW FROM_ONNX),
    HC_ACLOP(Conv3D, 2, 3, convolve, .attributes = WINDOW FROM_ONNX),
    HC_ACLOP(Conv2DTranspose, 3, 4, convolve_transposed, .attributes = WINDOW " output_padding:I"),
    HC_ACLOP(Conv2DBackpropInput, 3, 3, input_gradient, .attributes = WINDOW,
             .shape_inputs = HC_INPUT(0)),
    HC_ACLOP(Conv3DBackpropInput, 3, 3, input_gradient, .attributes = WINDOW,
             .shape_inputs = HC_INPUT(0)),
    HC_ACLOP(Conv2DBackpropFilter, 3, 3, filter_gradient, .attributes = WINDOW,
             .shape_inputs = HC_INPUT(1)),
    HC_ACLOP(Conv3DBackpropFilter, 3, 3, filter_gradient, .attributes = WINDOW,
             .shape_inputs = HC_INPUT(1)),
    HC_ACLOP(MaxPoolV3, 1, 1, pool, .attributes = POOLING, .op = &hc_op_MaxPool),
    HC_ACLOP(AvgPoolV2, 1, 1, pool, .attributes = POOLING " exclusive:i divisor_override:i",
             .op = &hc_op_AveragePool),
    HC_ACLOP(BatchNorm, 3, 5, batch_norm, .max_outputs = 5,
             .attributes = "epsilon:f data_format:s is_training:i"),
    {0},
};
