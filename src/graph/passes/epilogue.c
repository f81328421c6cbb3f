/* Fusing what follows a convolution or product into it. */
#include <math.h>

#include "graph/passes/passes.h"
#include "ops/linear/linear.h"

/* The convolution or product that gives `value` to one user, and can still take on more. */
static hc_node *open_producer(const hc_graph_value *value) {
    hc_node *node = hc_sole_producer(value);
    bool linear = hc_node_is_product(node) || hc_node_is(node, &hc_op_Conv) ||
                  hc_node_is(node, &hc_op_ConvTranspose);
    return linear && hc_dtype_in(value->tensor.dtype, HC_NARROW_FLOATS) &&
                   !hc_attr_find(node->attrs, "activation") &&
                   hc_elements(&node->inputs[HC_SOURCE]->tensor) > 0
               ? node
               : NULL;
}

/* The same, for a user that could bring an overflowed value back into range. */
static hc_node *open_wide_producer(const hc_graph_value *value) {
    return hc_overflows_early(value) ? NULL : open_producer(value);
}

static bool is_float_constant(const hc_graph_value *value) {
    return hc_is_constant(value) && value->tensor.dtype == ACL_FLOAT;
}

/* Whether a constant holds one number for each channel of `result`. */
static bool is_per_channel(const hc_graph_value *value, const hc_tensor *result) {
    int axis = value->tensor.rank - result->rank + 1;
    return is_float_constant(value) && axis >= 0 && axis <= 1 &&
           value->tensor.dims[axis] == result->dims[1] &&
           hc_elements(&value->tensor) == result->dims[1];
}

/* What `node` does to one channel of its input: scale * x + shift. */
static void channel_affine(const hc_node *node, const hc_graph_value *other, int64_t channel,
                           double *scale, double *shift) {
    if (hc_node_is(node, &hc_op_BatchNormalization)) {
        double p[5];
        for (int i = 1; i < 5; i++) p[i] = ((const float *)node->inputs[i]->tensor.data)[channel];
        *scale = p[1] / sqrt(p[4] + hc_attr_real(node->attrs, "epsilon", 1e-5));
        *shift = p[2] - p[3] * *scale;
    } else {
        double number = ((const float *)other->tensor.data)[channel];
        *scale = hc_node_is(node, &hc_op_Mul) ? number : 1;
        *shift = hc_node_is(node, &hc_op_Mul) ? 0 : number;
    }
}

/* Changes nothing if a folded number would meet an infinity or a NaN differently. */
static hc_status fold_into_conv(hc_graph *graph, hc_node *node, const hc_node *conv,
                                const hc_graph_value *other) {
    const hc_graph_value *weights = conv->inputs[HC_WEIGHTS], *bias = hc_node_input(conv, HC_BIAS);
    const hc_tensor *w = &weights->tensor;
    int64_t channels = w->dims[0], width = hc_extent(w, 1, w->rank);
    float *new_weights = hc_arena_copy(&graph->arena, w->data, hc_dense_bytes(w));
    float *new_bias = hc_arena_alloc(&graph->arena, (size_t)channels, sizeof(float));
    if (!new_weights || !new_bias) return HC_NO_MEMORY;
    for (int64_t c = 0; c < channels; c++) {
        double scale, shift;
        channel_affine(node, other, c, &scale, &shift);
        for (int64_t i = c * width; i < (c + 1) * width; i++) {
            double exact = new_weights[i] * scale;
            new_weights[i] = (float)exact;
            bool underflows = new_weights[i] == 0 && exact != 0;
            if (underflows || !isfinite(new_weights[i])) return HC_OK;
        }
        new_bias[c] = (float)((bias ? ((const float *)bias->tensor.data)[c] * scale : 0) + shift);
        if (!isfinite(new_bias[c])) return HC_OK;
    }
    hc_graph_value *inputs[3] = {conv->inputs[HC_SOURCE]};
    HC_TRY(hc_graph_add_value(graph, weights->name, ACL_FLOAT, (size_t)w->rank, w->dims,
                              new_weights, &inputs[HC_WEIGHTS]));
    HC_TRY(hc_graph_add_value(graph, weights->name, ACL_FLOAT, 1, &channels, new_bias,
                              &inputs[HC_BIAS]));
    return hc_graph_rewrite(graph, node,
                            &(hc_node_spec){conv->op, node->name, conv->attrs, inputs, 3, 1});
}

/* Batch normalisation, or a multiplication or addition for each channel, goes into the weights. */
hc_status hc_fold_channel_affine(hc_graph *graph, hc_node *node) {
    bool batch_norm = hc_node_is(node, &hc_op_BatchNormalization);
    if (!batch_norm && !hc_node_is_plain(node, &hc_op_Mul) && !hc_node_is_plain(node, &hc_op_Add))
        return HC_OK;
    for (int i = 1; batch_norm && i < node->input_count; i++)
        if (!is_float_constant(node->inputs[i])) return HC_OK;
    for (int side = 0; side < (batch_norm ? 1 : 2); side++) {
        const hc_node *conv = open_wide_producer(node->inputs[side]);
        if (!hc_node_is(conv, &hc_op_Conv) || hc_node_input(conv, HC_RESIDUAL)) continue;
        const hc_graph_value *bias = hc_node_input(conv, HC_BIAS), *other = node->inputs[!side];
        if (is_float_constant(conv->inputs[HC_WEIGHTS]) && (!bias || is_float_constant(bias)) &&
            (batch_norm || is_per_channel(other, &conv->outputs[0]->tensor)))
            return fold_into_conv(graph, node, conv, other);
    }
    return HC_OK;
}

/* Only between two activations: with constant weights, scaling would rule out packing them. */
hc_status hc_fuse_scale(hc_graph *graph, hc_node *node) {
    bool divides = hc_node_is_plain(node, &hc_op_Div);
    if (!divides && !hc_node_is_plain(node, &hc_op_Mul)) return HC_OK;
    const hc_node *product = open_wide_producer(node->inputs[0]);
    double number;
    if (!hc_node_is_product(product) || product->input_count > 2 ||
        hc_is_constant(product->inputs[HC_WEIGHTS]) || !hc_is_scalar(node->inputs[1], &number))
        return HC_OK;
    double alpha = hc_attr_real(product->attrs, "alpha", 1) * (divides ? 1 / number : number);
    return isnormal((float)alpha) ? hc_rewrite_extended(graph, node, product,
                                                        HC_ATTRS(HC_REAL("alpha", alpha)), -1, NULL)
                                  : HC_OK;
}

hc_status hc_fuse_addition(hc_graph *graph, hc_node *node) {
    if (!hc_node_is_plain(node, &hc_op_Add)) return HC_OK;
    /* Of two candidates the later goes first, so that the other's result is ready for it. */
    int later = node->inputs[1]->index > node->inputs[0]->index;
    for (int turn = 0; turn < 2 && hc_node_is(node, &hc_op_Add); turn++) {
        const hc_node *base = open_wide_producer(node->inputs[later ^ turn]);
        hc_graph_value *other = node->inputs[!(later ^ turn)];
        if (!base || hc_node_input(base, HC_RESIDUAL)) continue;
        if (hc_node_is_product(base) && !hc_node_input(base, HC_BIAS) && other->tensor.rank == 1)
            HC_TRY(hc_rewrite_extended(graph, node, base, HC_ATTRS(HC_REAL("beta", 1)), HC_BIAS,
                                       other));
        else
            HC_TRY(hc_rewrite_extended(graph, node, base, HC_NO_ATTRS, HC_RESIDUAL, other));
    }
    return HC_OK;
}

/* Whether a value too large for float16 gives what an infinity gives, once that is rounded. */
static bool ignores_overflow(const hc_node *activation) {
    return hc_node_is(activation, &hc_op_Relu) || hc_node_is(activation, &hc_op_Clip) ||
           hc_node_is(activation, &hc_op_Sigmoid) || hc_node_is(activation, &hc_op_Tanh);
}

hc_status hc_fuse_activation(hc_graph *graph, hc_node *node) {
    const hc_node *base = hc_is_activation(node->op) ? open_producer(node->inputs[0]) : NULL;
    if (!base || (hc_overflows_early(node->inputs[0]) && !ignores_overflow(node))) return HC_OK;
    double alpha =
               hc_node_is(node, &hc_op_LeakyRelu) ? hc_attr_real(node->attrs, "alpha", 0.01) : 0,
           beta = 0;
    if (hc_node_is(node, &hc_op_Clip) && !(hc_is_scalar(node->inputs[1], &alpha) &&
                                           hc_is_scalar(node->inputs[2], &beta) && alpha <= beta))
        return HC_OK;
    hc_attrs extra = HC_ATTRS(HC_STRING("activation", node->op->name),
                              HC_REAL("activation_alpha", alpha), HC_REAL("activation_beta", beta));
    return hc_rewrite_extended(graph, node, base, extra, -1, NULL);
}
