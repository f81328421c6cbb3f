/* Convolution, pooling and unfolding. */
#include "aclnn/arguments/window.h"

#include "ops/compose/convolution.h"

/* One value stands for all the axes, and an empty list for `fallback`. */
static void read_setting(hc_emitter *e, const char *name, hc_ints list, int axes, int64_t fallback,
                         int64_t *values) {
    for (int d = 0; d < axes; d++) values[d] = list.count ? list.values[0] : fallback;
    HC_ENSURE(e, list.count <= 1 || list.count == (size_t)axes, "%s must have 1 or %d values", name,
              axes);
    for (size_t d = 0; d < list.count; d++) values[d] = list.values[d];
}

/* Padding for each side is taken only if no order of the sides could change its meaning. */
static void read_padding(hc_emitter *e, hc_ints list, int axes, int64_t *pads) {
    if (list.count != 2 * (size_t)axes) {
        read_setting(e, "padding", list, axes, 0, pads);
        read_setting(e, "padding", list, axes, 0, pads + axes);
        return;
    }
    for (int i = 0; i < 2 * axes; i++) {
        pads[i] = list.values[i];
        HC_ENSURE(e, axes == 1 || pads[i] == pads[0],
                  "unequal padding for each side is not supported");
    }
}

static hc_convolution read_window(hc_emitter *e, int axes, hc_ints stride, hc_ints padding,
                                  hc_ints dilation) {
    hc_convolution c = {.axes = axes, .groups = 1};
    read_setting(e, "stride", stride, axes, 1, c.stride);
    read_padding(e, padding, axes, c.pads);
    read_setting(e, "dilation", dilation, axes, 1, c.dilation);
    return c;
}

static void give_gradient(hc_emitter *e, int64_t is_wanted, const char *name, hc_out out,
                          hc_value gradient) {
    HC_ENSURE(e, out || !is_wanted, "%s is NULL, and outputMask asks for it", name);
    if (is_wanted) hc_give(e, out, gradient);
}

/* It is the backward operator if there is a gradient. biasSizes only repeats the shape of gradBias.
 */
void hc_translate_convolution(hc_emitter *e, const hc_convolution_arguments *a) {
    int axes = a->self->rank - 2;
    HC_ENSURE(e, axes >= 1 && axes <= HC_MAX_SPATIAL, "the input must have from 3 to 5 dimensions");
    hc_convolution c = read_window(e, axes, a->stride, a->padding, a->dilation);
    c.groups = a->groups;
    c.is_transposed = a->transposed;
    read_setting(e, "outputPadding", a->output_padding, axes, 0, c.output_padding);
    if (!a->grad_output) {
        hc_give(e, a->out, hc_convolve(e, &c, a->self, a->weight, a->bias));
        return;
    }

    HC_ENSURE(e, a->output_mask.count == 3, "outputMask must have 3 values");
    hc_convolution_gradients gradients =
        hc_convolve_backward(e, &c, a->self, a->weight, a->grad_output);
    give_gradient(e, a->output_mask.values[0], "gradInput", a->grad_input, gradients.x);
    give_gradient(e, a->output_mask.values[1], "gradWeight", a->grad_weight, gradients.weights);
    give_gradient(e, a->output_mask.values[2], "gradBias", a->grad_bias, gradients.bias);
}

/* The batch axis is optional. */
static hc_value as_batch(hc_emitter *e, hc_value x, int axes) {
    HC_NEED(e, x->rank == axes + 1 || x->rank == axes + 2, "self must have %d or %d dimensions",
            axes + 1, axes + 2);
    return hc_emit_at_rank(e, x, axes + 2);
}

static hc_value batched_like(hc_emitter *e, hc_value y, hc_value x, int axes) {
    return x->rank == axes + 2 ? y : hc_emit_on_axis(e, &hc_op_Squeeze, y, 0);
}

void hc_translate_pool(hc_emitter *e, const hc_pool_arguments *a) {
    enum { AXES = 2, ONLY_FOR_AVERAGES = 2 };
    int64_t size[AXES];
    read_setting(e, "kernelSize", a->kernel_size, AXES, 0, size);
    hc_convolution w =
        read_window(e, AXES, a->stride.count ? a->stride : a->kernel_size, a->padding, a->dilation);

    hc_attrs attrs = HC_ATTRS(
        HC_INTS("kernel_shape", size, AXES), HC_INTS("strides", w.stride, AXES),
        HC_INTS("pads", w.pads, 2 * AXES), HC_INTS("dilations", w.dilation, AXES),
        HC_INT("ceil_mode", a->ceil_mode), HC_INT("count_include_pad", a->count_include_pad),
        HC_INT("divisor", a->divisor_override));
    if (a->op == &hc_op_MaxPool) attrs.count -= ONLY_FOR_AVERAGES;
    hc_value y = hc_emit_op(e, a->op, attrs, HC_VALUES(as_batch(e, a->self, AXES)));
    hc_give_exactly(e, a->out, batched_like(e, y, a->self, AXES));
}

void hc_translate_adaptive_pool(hc_emitter *e, const hc_adaptive_pool_arguments *a) {
    hc_attr size = HC_INTS("output_size", a->output_size.values, a->output_size.count);
    hc_value y = HC_OP_WITH(e, AdaptiveAveragePool, size, as_batch(e, a->self, (int)a->axes));
    hc_give_exactly(e, a->out, batched_like(e, y, a->self, (int)a->axes));
}

void hc_translate_im2col(hc_emitter *e, const hc_im2col_arguments *a) {
    enum { AXES = 2 };
    int64_t size[AXES];
    read_setting(e, "kernelSize", a->kernel_size, AXES, 0, size);
    hc_convolution window = read_window(e, AXES, a->stride, a->padding, a->dilation);

    hc_value y = hc_image_to_columns(e, &window, as_batch(e, a->self, AXES), size);
    hc_give_exactly(e, a->out, batched_like(e, y, a->self, AXES));
}
