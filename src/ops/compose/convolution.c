#include "ops/compose/convolution.h"

enum { BATCH, CHANNEL, SPATIAL };

static hc_value emit_windowed(hc_emitter *e, const hc_op *op, const hc_convolution *c,
                              hc_attrs more, hc_values inputs) {
    assert(more.count <= 1);
    hc_attr attrs[] = {HC_INTS("strides", c->stride, c->axes),
                       HC_INTS("pads", c->pads, 2 * c->axes),
                       HC_INTS("dilations", c->dilation, c->axes), HC_INT("group", c->groups),
                       more.count ? more.items[0] : (hc_attr){0}};
    return hc_emit_op(e, op, (hc_attrs){HC_COUNT(attrs) - 1 + more.count, attrs}, inputs);
}

hc_value hc_convolve(hc_emitter *e, const hc_convolution *c, hc_value x, hc_value weights,
                     hc_value bias) {
    hc_values inputs = HC_VALUES(x, weights, bias);
    if (!c->is_transposed) return emit_windowed(e, &hc_op_Conv, c, HC_NO_ATTRS, inputs);

    hc_attrs padding = HC_ATTRS(HC_INTS("output_padding", c->output_padding, c->axes));
    return emit_windowed(e, &hc_op_ConvTranspose, c, padding, inputs);
}

/* It is the opposite convolution of the result's gradient. */
static hc_value input_gradient(hc_emitter *e, const hc_convolution *c, hc_value x, hc_value weights,
                               hc_value gradient) {
    hc_convolution opposite = *c;
    opposite.is_transposed = !c->is_transposed;
    for (int d = 0; d < c->axes && opposite.is_transposed; d++) {
        int64_t padded = x->dims[SPATIAL + d] + c->pads[d] + c->pads[c->axes + d];
        int64_t reach = (weights->dims[SPATIAL + d] - 1) * c->dilation[d] + 1;
        opposite.output_padding[d] = (padded - reach) % c->stride[d]; /* past the last window */
    }
    hc_value result = hc_convolve(e, &opposite, gradient, weights, NULL);

    /* Output padding of a whole stride or more gives it windows to spare. */
    for (int d = SPATIAL; d < x->rank && c->is_transposed; d++)
        result = hc_emit_slice(e, result, d, 0, x->dims[d]);
    return result;
}

hc_convolution_gradients hc_convolve_backward(hc_emitter *e, const hc_convolution *c, hc_value x,
                                              hc_value weights, hc_value gradient) {
    hc_value y = hc_convolve(e, c, x, weights, NULL); /* only its shape is needed */
    if (!HC_DEMAND(e, hc_same_shape(y, gradient), "the gradient is %s, and the result is %s",
                   HC_SHAPE(gradient), HC_SHAPE(y)))
        return (hc_convolution_gradients){&hc_stand_in, &hc_stand_in, &hc_stand_in};

    hc_attrs window = HC_ATTRS(HC_INTS("kernel_shape", weights->dims + SPATIAL, c->axes));
    hc_values factors = c->is_transposed ? HC_VALUES(gradient, x) : HC_VALUES(x, gradient);
    unsigned all_but_channels = hc_axes_from(0, gradient->rank) & ~(1U << CHANNEL);

    hc_convolution_gradients gradients;
    gradients.weights = emit_windowed(e, &hc_op_ConvWeightGradient, c, window, factors);
    gradients.bias = hc_emit_reduced(e, &hc_op_ReduceSum, gradient, all_but_channels, false);
    gradients.x = input_gradient(e, c, x, weights, gradient);
    return gradients;
}

hc_value hc_image_to_columns(hc_emitter *e, const hc_convolution *c, hc_value x,
                             const int64_t *window) {
    int rank = SPATIAL + c->axes;
    int64_t pads[2 * HC_MAX_RANK] = {0};
    bool is_padded = false;
    for (int d = 0; d < c->axes; d++) {
        int64_t lead = c->pads[d], trail = c->pads[c->axes + d];
        HC_NEED(e, lead >= 0 && trail >= 0, "padding cannot be negative");
        pads[SPATIAL + d] = lead;
        pads[rank + SPATIAL + d] = trail;
        is_padded |= lead || trail;
    }
    if (is_padded) x = HC_OP_WITH(e, Pad, HC_INTS("pads", pads, 2 * rank), x);

    /* Unfolding puts the window's axes after those of its position, and they belong before. */
    int64_t order[HC_MAX_RANK] = {BATCH, CHANNEL};
    for (int d = 0; d < c->axes; d++) {
        hc_attrs attrs = HC_ATTRS(HC_INT("axis", SPATIAL + d), HC_INT("size", window[d]),
                                  HC_INT("step", c->stride[d]), HC_INT("dilation", c->dilation[d]));
        x = hc_emit_op(e, &hc_op_Unfold, attrs, HC_VALUES(x));
        order[SPATIAL + d] = rank + d;
        order[rank + d] = SPATIAL + d;
    }
    x = hc_emit_transpose(e, x, rank + c->axes, order);
    return hc_emit_reshape(
        e, x, HC_LIST(x->dims[BATCH], hc_extent(x, CHANNEL, rank), hc_extent(x, rank, x->rank)));
}
