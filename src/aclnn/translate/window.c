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

void hc_translate_convolution(hc_builder *b) {
    hc_tensor x = hc_in_image(b, "self");
    int axes = x.rank - 2;
    bool transposed = hc_in_int(b, "transposed", 0);
    HC_ENSURE(b, axes >= 1 && axes <= HC_MAX_SPATIAL, "self must have from 3 to 5 dimensions");
    hc_accept_math_type(b);
    geometry g = defaults;
    hc_attrs attrs = HC_ATTRS(read_setting(b, "strides", "stride", axes, g.stride),
                              read_padding(b, axes, g.pads),
                              read_setting(b, "dilations", "dilation", axes, g.dilation),
                              HC_INT("group", hc_in_int(b, "groups", 1)),
                              read_setting(b, "output_padding", "outputPadding", axes, g.extra));
    attrs.count -= !transposed;
    hc_emit(b, transposed ? "ConvTranspose" : "Conv", attrs,
            HC_TENSORS(x, hc_in_image(b, "weight"), hc_in(b, "bias")), hc_out(b, "out"));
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
