/* Convolution, pooling and unfolding. */
#include <string.h>

#include "aclnn/builder.h"
#include "ops/window.h"

/* One value stands for all the axes. An empty list leaves `values` as they are. */
static hc_attr read_setting(hc_builder *b, const char *attribute, const char *name, int axes,
                            int64_t *values) {
    hc_ints list = hc_in_ints(b, name);
    if (HC_DEMAND(b, list.count <= 1 || list.count == (size_t)axes, "%s must have 1 or %d values",
                  name, axes))
        for (int d = 0; d < axes && list.count; d++)
            values[d] = list.values[list.count > 1 ? d : 0];
    return HC_INTS(attribute, values, axes);
}

/* Padding for each side is taken only if no order of the sides could change its meaning. */
static hc_attr read_padding(hc_builder *b, int axes, int64_t *pads) {
    hc_ints list = hc_in_ints(b, "padding");
    if (list.count == 2 * (size_t)axes) {
        for (int i = 0; i < 2 * axes; i++) {
            pads[i] = list.values[i];
            (void)HC_DEMAND(b, axes == 1 || pads[i] == pads[0],
                            "unequal padding for each side is not supported");
        }
    } else {
        read_setting(b, "pads", "padding", axes, pads);
        memcpy(pads + axes, pads, (size_t)axes * sizeof *pads);
    }
    return HC_INTS("pads", pads, 2 * axes);
}

typedef struct geometry {
    int64_t size[HC_MAX_SPATIAL], stride[HC_MAX_SPATIAL], dilation[HC_MAX_SPATIAL];
    int64_t pads[2 * HC_MAX_SPATIAL], extra[HC_MAX_SPATIAL];
} geometry;

static const geometry defaults = {.stride = {1, 1, 1}, .dilation = {1, 1, 1}};

/* The attributes point into the geometry. */
typedef struct convolution {
    hc_tensor x, weight;
    int axes;
    bool is_transposed;
    int64_t groups;
    geometry g;
    hc_attr attrs[5];
} convolution;

enum { SHARED_ATTRS = 4 }; /* the last belongs to one operator or another */

static void read_convolution(hc_builder *b, const char *input_name, convolution *c) {
    c->x = hc_in_image(b, input_name);
    c->weight = hc_in_image(b, "weight");
    c->axes = c->x.rank - 2;
    c->is_transposed = hc_in_int(b, "transposed", 0);
    c->groups = hc_in_int(b, "groups", 1);
    HC_ENSURE(b, c->axes >= 1 && c->axes <= HC_MAX_SPATIAL, "%s must have from 3 to 5 dimensions",
              input_name);
    hc_accept_math_type(b);

    c->g = defaults;
    c->attrs[0] = read_setting(b, "strides", "stride", c->axes, c->g.stride);
    c->attrs[1] = read_padding(b, c->axes, c->g.pads);
    c->attrs[2] = read_setting(b, "dilations", "dilation", c->axes, c->g.dilation);
    c->attrs[3] = HC_INTS("group", &c->groups, 1);
    c->attrs[SHARED_ATTRS] =
        read_setting(b, "output_padding", "outputPadding", c->axes, c->g.extra);
}

static const char *operator_for(bool is_transposed) {
    return is_transposed ? "ConvTranspose" : "Conv";
}

static hc_attrs attrs_for(const convolution *c, bool is_transposed) {
    return (hc_attrs){is_transposed ? SHARED_ATTRS + 1 : SHARED_ATTRS, c->attrs};
}

void hc_translate_convolution(hc_builder *b) {
    convolution c;
    read_convolution(b, "self", &c);
    if (!hc_building(b)) return;
    hc_emit(b, operator_for(c.is_transposed), attrs_for(&c, c.is_transposed),
            HC_TENSORS(c.x, c.weight, hc_in(b, "bias")), hc_out(b, "out"));
}

static void check_output_gradient(hc_builder *b, const convolution *c, const hc_tensor *gradient) {
    hc_tensor inputs[] = {c->x, c->weight};
    hc_kernel *forward;
    if (hc_building(b))
        b->status = hc_kernel_create(hc_op_find(operator_for(c->is_transposed)),
                                     attrs_for(c, c->is_transposed), inputs, 2, 1, &forward);
    if (!hc_building(b)) return;
    hc_demand_shape(b, gradient, hc_kernel_output(forward, 0));
    hc_release(forward);
}

/* The transposed convolution, with output padding for the pixels that the last window left over. */
static void emit_input_gradient(hc_builder *b, convolution *c, hc_tensor gradient,
                                hc_tensor target) {
    for (int d = 0; d < c->axes; d++) {
        int64_t padded = c->x.dims[2 + d] + c->g.pads[d] + c->g.pads[c->axes + d];
        int64_t reach = (c->weight.dims[2 + d] - 1) * c->g.dilation[d] + 1;
        c->g.extra[d] = (padded - reach) % c->g.stride[d];
    }
    hc_emit(b, "ConvTranspose", attrs_for(c, true), HC_TENSORS(gradient, c->weight), target);
}

/* The forward convolution. Output padding of a whole stride or more gives it windows to spare. */
static void emit_transposed_input_gradient(hc_builder *b, const convolution *c, hc_tensor gradient,
                                           hc_tensor target) {
    bool has_spare_windows = false;
    for (int d = 0; d < c->axes; d++) has_spare_windows |= c->g.extra[d] >= c->g.stride[d];
    hc_tensor whole =
        hc_emit(b, "Conv", attrs_for(c, false), HC_TENSORS(gradient, c->weight),
                has_spare_windows ? HC_NEW_OF(hc_working_dtype(target.dtype)) : target);
    if (!has_spare_windows || !hc_building(b)) return;

    for (int d = 2; d < whole.rank; d++) whole = hc_view_range(&whole, d, 0, c->x.dims[d]);
    hc_copy(b, whole, target);
}

static void emit_weight_gradient(hc_builder *b, const convolution *c, hc_tensor gradient,
                                 hc_tensor target) {
    hc_attr attrs[SHARED_ATTRS + 1];
    memcpy(attrs, c->attrs, sizeof attrs);
    attrs[SHARED_ATTRS] = HC_INTS("kernel_shape", c->weight.dims + 2, c->axes);
    hc_tensors inputs = c->is_transposed ? HC_TENSORS(gradient, c->x) : HC_TENSORS(c->x, gradient);
    hc_emit(b, "ConvWeightGradient", (hc_attrs){HC_COUNT(attrs), attrs}, inputs, target);
}

static void emit_bias_gradient(hc_builder *b, hc_tensor gradient, hc_tensor target) {
    static const int64_t all_but_channels[] = {0, 2, 3, 4};
    hc_emit(b, "ReduceSum",
            HC_ATTRS(HC_INTS("axes", all_but_channels, gradient.rank - 1), HC_INT("keepdims", 0)),
            HC_TENSORS(gradient), target);
}

void hc_translate_convolution_backward(hc_builder *b) {
    enum { INPUT, WEIGHT, BIAS, GRADIENTS };
    static const char *const names[] = {"gradInput", "gradWeight", "gradBias"};
    convolution c;
    read_convolution(b, "input", &c);
    hc_tensor gradient = hc_in_image(b, "gradOutput"), targets[GRADIENTS];
    check_output_gradient(b, &c, &gradient);

    hc_ints wanted = hc_in_ints(b, "outputMask");
    (void)hc_in_ints(b, "biasSizes"); /* gradBias has the same shape, and that is checked */
    HC_ENSURE(b, wanted.count == GRADIENTS, "outputMask must have 3 values");
    for (int i = 0; i < GRADIENTS; i++) {
        targets[i] = hc_out(b, names[i]);
        HC_ENSURE(b, !wanted.values[i] || hc_present(&targets[i]),
                  "%s is NULL, and outputMask asks for it", names[i]);
    }

    if (wanted.values[WEIGHT]) emit_weight_gradient(b, &c, gradient, targets[WEIGHT]);
    if (wanted.values[BIAS]) emit_bias_gradient(b, gradient, targets[BIAS]);
    if (wanted.values[INPUT] && c.is_transposed)
        emit_transposed_input_gradient(b, &c, gradient, targets[INPUT]);
    else if (wanted.values[INPUT])
        emit_input_gradient(b, &c, gradient, targets[INPUT]);
}

/* The batch axis is optional. */
static void read_images(hc_builder *b, int axes, hc_tensor *x, hc_tensor *out) {
    *x = hc_in_image(b, "self");
    *out = hc_out_typed(b, "out", x->dtype);
    HC_ENSURE(b, x->rank == axes + 1 || x->rank == axes + 2, "self must have %d or %d dimensions",
              axes + 1, axes + 2);
    if (x->rank == axes + 2 || out->rank == HC_MAX_RANK) return;
    *x = hc_view_insert(x, 0);
    *out = hc_view_insert(out, 0);
}

void hc_translate_pool(hc_builder *b) {
    hc_tensor x, out;
    geometry g = defaults;
    read_images(b, 2, &x, &out);
    hc_accept_math_type(b);
    hc_attr size = read_setting(b, "kernel_shape", "kernelSize", 2, g.size);
    memcpy(g.stride, g.size, sizeof g.size);
    hc_attrs attrs = HC_ATTRS(size, read_setting(b, "strides", "stride", 2, g.stride),
                              read_padding(b, 2, g.pads),
                              read_setting(b, "dilations", "dilation", 2, g.dilation),
                              HC_INT("ceil_mode", hc_in_choice(b, "ceilMode", 2)),
                              HC_INT("count_include_pad", hc_in_int(b, "countIncludePad", 0)),
                              HC_INT("divisor", hc_in_int(b, "divisorOverride", 0)));
    if (strcmp(b->op->word, "MaxPool") == 0) attrs.count -= 2;
    hc_emit(b, b->op->word, attrs, HC_TENSORS(x), out);
}

void hc_translate_adaptive_pool(hc_builder *b) {
    hc_tensor x, out;
    hc_ints size = hc_in_ints(b, "outputSize");
    read_images(b, (int)hc_attr_int(b->op->fixed, "axes", 2), &x, &out);
    hc_emit(b, "AdaptiveAveragePool", HC_ATTRS(HC_INTS("output_size", size.values, size.count)),
            HC_TENSORS(x), out);
}

/* The result is a view of the padded image, with axes for the window and for its position. */
void hc_translate_im2col(hc_builder *b) {
    hc_tensor x, out;
    geometry g = defaults;
    read_images(b, 2, &x, &out);
    read_setting(b, "", "kernelSize", 2, g.size);
    read_setting(b, "", "dilation", 2, g.dilation);
    read_setting(b, "", "stride", 2, g.stride);
    read_setting(b, "", "padding", 2, g.pads);
    HC_ENSURE(b, g.pads[0] >= 0 && g.pads[1] >= 0, "padding cannot be negative");
    int64_t pads[] = {0, 0, g.pads[0], g.pads[1], 0, 0, g.pads[0], g.pads[1]};
    if (g.pads[0] || g.pads[1])
        x = hc_emit(b, "Pad", HC_ATTRS(HC_INTS("pads", pads, 8)), HC_TENSORS(x), HC_NEW);
    hc_tensor windows = x;
    windows.rank = 6;
    for (int d = 0; d < 2; d++) {
        int64_t size = x.dims[2 + d], reach;
        HC_ENSURE(b,
                  g.size[d] > 0 && g.stride[d] > 0 && g.dilation[d] > 0 &&
                      !__builtin_mul_overflow(g.size[d] - 1, g.dilation[d], &reach) && reach < size,
                  "kernelSize, dilation and stride must be positive, and the window must fit");
        windows.dims[2 + d] = g.size[d];
        windows.strides[2 + d] = x.strides[2 + d] * HC_MIN(g.dilation[d], size);
        windows.dims[4 + d] = (size - 1 - reach) / g.stride[d] + 1;
        windows.strides[4 + d] = x.strides[2 + d] * HC_MIN(g.stride[d], size);
    }
    hc_tensor shape = hc_dense(
        x.dtype, 3, (int64_t[]){x.dims[0], hc_extent(&windows, 1, 4), hc_extent(&windows, 4, 6)});
    if (hc_demand_shape(b, &out, &shape))
        hc_copy(b, windows, hc_reshape_target(b, out, windows.rank, windows.dims));
}
