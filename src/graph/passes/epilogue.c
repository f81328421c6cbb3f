/* Fusing what follows a convolution or product into it. */
#include <math.h>

#include "graph/passes/passes.h"
#include "ops/linear/linear.h"

bool hc_takes_epilogue(const hc_node *node) {
    bool is_linear = hc_node_is_product(node) || hc_node_is(node, &hc_op_Conv) ||
                     hc_node_is(node, &hc_op_ConvTranspose) || hc_node_is_integer_layer(node);
    if (!is_linear || !hc_dtype_in(node->outputs[0]->tensor.dtype, HC_NARROW_FLOATS)) return false;

    bool has_activation = hc_attr_find(node->attrs, "activation");
    return !has_activation && hc_elements(&node->inputs[HC_SOURCE]->tensor) > 0;
}

/* The convolution or product that gives `value` to one user, and can still take on more. */
static hc_node *fusable_producer(const hc_graph_value *value) {
    hc_node *node = hc_sole_producer(value);
    return hc_takes_epilogue(node) ? node : NULL;
}

/* The same, for a user that could bring an overflowed value back into range. */
static hc_node *fusable_wide_producer(const hc_graph_value *value) {
    return hc_overflows_early(value) ? NULL : fusable_producer(value);
}

static bool is_float_constant(const hc_graph_value *value) {
    return hc_is_constant(value) && value->tensor.dtype == ACL_FLOAT;
}

/* Whether a constant holds one number for each channel of `result`. */
static bool is_per_channel(const hc_graph_value *value, const hc_tensor *result) {
    const hc_tensor *t = &value->tensor;
    int channel_axis = 1 - (result->rank - t->rank); /* once it is broadcast */
    if (!is_float_constant(value) || channel_axis < 0 || channel_axis > 1) return false;

    int64_t channels = result->dims[1];
    return t->dims[channel_axis] == channels && hc_elements(t) == channels;
}

static double float_at(const hc_graph_value *constant, int64_t index) {
    return ((const float *)constant->tensor.data)[index];
}

/* scale * x + shift */
typedef struct affine {
    double scale, shift;
} affine;

/* What `node` does to one channel of its input. `other` is for a multiplication or an addition. */
static affine channel_affine(const hc_node *node, const hc_graph_value *other, int64_t channel) {
    if (hc_node_is(node, &hc_op_Mul)) return (affine){.scale = float_at(other, channel)};
    if (hc_node_is(node, &hc_op_Add))
        return (affine){.scale = 1, .shift = float_at(other, channel)};

    enum { SCALE = 1, BIAS, MEAN, VARIANCE };
    hc_graph_value *const *in = node->inputs;
    double epsilon = hc_attr_real(node->attrs, "epsilon", 1e-5);
    double scale = float_at(in[SCALE], channel) / sqrt(float_at(in[VARIANCE], channel) + epsilon);
    return (affine){.scale = scale,
                    .shift = float_at(in[BIAS], channel) - float_at(in[MEAN], channel) * scale};
}

/* False if a weight becomes zero, an infinity or a NaN. */
static bool scale_weights(float *weights, int64_t count, double scale) {
    for (int64_t i = 0; i < count; i++) {
        double exact = weights[i] * scale;
        weights[i] = (float)exact;
        bool underflows = weights[i] == 0 && exact != 0;
        if (underflows || !isfinite(weights[i])) return false;
    }
    return true;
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
        affine map = channel_affine(node, other, c);
        double scaled_bias = bias ? float_at(bias, c) * map.scale : 0;
        new_bias[c] = (float)(scaled_bias + map.shift);
        if (!isfinite(new_bias[c])) return HC_OK;
        if (!scale_weights(new_weights + c * width, width, map.scale)) return HC_OK;
    }

    hc_graph_value *inputs[HC_BIAS + 1] = {[HC_SOURCE] = conv->inputs[HC_SOURCE]};
    HC_TRY(hc_graph_add_value(graph, weights->name, ACL_FLOAT, (size_t)w->rank, w->dims,
                              new_weights, &inputs[HC_WEIGHTS]));
    HC_TRY(hc_graph_add_value(graph, weights->name, ACL_FLOAT, 1, &channels, new_bias,
                              &inputs[HC_BIAS]));

    hc_node_spec folded = {.op = conv->op,
                           .name = node->name,
                           .attrs = conv->attrs,
                           .inputs = inputs,
                           .input_count = HC_COUNT(inputs),
                           .output_count = 1};
    return hc_graph_rewrite(graph, node, &folded);
}

/* The convolution that gives `value`, if its weights and bias can be changed. */
static const hc_node *foldable_conv(const hc_graph_value *value) {
    const hc_node *conv = fusable_wide_producer(value);
    if (!hc_node_is(conv, &hc_op_Conv) || hc_node_input(conv, HC_RESIDUAL)) return NULL;

    const hc_graph_value *bias = hc_node_input(conv, HC_BIAS);
    bool is_constant =
        is_float_constant(conv->inputs[HC_WEIGHTS]) && (!bias || is_float_constant(bias));
    return is_constant ? conv : NULL;
}

static hc_status fold_batch_norm(hc_graph *graph, hc_node *node) {
    for (int i = 1; i < node->input_count; i++)
        if (!is_float_constant(node->inputs[i])) return HC_OK;

    const hc_node *conv = foldable_conv(node->inputs[0]);
    return conv ? fold_into_conv(graph, node, conv, node->inputs[1]) : HC_OK;
}

/* Batch normalisation, or a multiplication or addition for each channel, goes into the weights. */
hc_status hc_fold_channel_affine(hc_graph *graph, hc_node *node) {
    if (hc_node_is(node, &hc_op_BatchNormalization)) return fold_batch_norm(graph, node);
    if (!hc_node_is_plain(node, &hc_op_Mul) && !hc_node_is_plain(node, &hc_op_Add)) return HC_OK;

    for (int side = 0; side < 2; side++) {
        const hc_node *conv = foldable_conv(node->inputs[side]);
        const hc_graph_value *other = hc_other_input(node, side);
        if (conv && is_per_channel(other, &conv->outputs[0]->tensor))
            return fold_into_conv(graph, node, conv, other);
    }
    return HC_OK;
}

/* Only between two activations: with constant weights, scaling would rule out packing them. */
hc_status hc_fuse_scale(hc_graph *graph, hc_node *node) {
    bool divides = hc_node_is_plain(node, &hc_op_Div);
    if (!divides && !hc_node_is_plain(node, &hc_op_Mul)) return HC_OK;

    const hc_node *product = fusable_wide_producer(node->inputs[0]);
    if (!hc_node_is_product(product)) return HC_OK;
    bool has_addend = product->input_count > HC_BIAS;
    if (has_addend || hc_is_constant(product->inputs[HC_WEIGHTS])) return HC_OK;

    double number;
    if (!hc_is_scalar(node->inputs[1], &number)) return HC_OK;
    double alpha = hc_attr_real(product->attrs, "alpha", 1) * (divides ? 1 / number : number);
    if (!isnormal((float)alpha)) return HC_OK;

    return hc_rewrite_extended(graph, node, product, HC_ATTRS(HC_REAL("alpha", alpha)), HC_NO_INPUT,
                               NULL);
}

/* The other addend becomes the bias or the residual of the node that gives this one. */
static hc_status fuse_into_addend(hc_graph *graph, hc_node *sum, int side) {
    const hc_node *base = fusable_wide_producer(sum->inputs[side]);
    if (!base || hc_node_input(base, HC_RESIDUAL)) return HC_OK;

    hc_graph_value *other = hc_other_input(sum, side);
    bool may_be_bias = !hc_node_input(base, HC_BIAS) && other->tensor.rank == 1;
    if (may_be_bias && hc_node_is_product(base))
        return hc_rewrite_extended(graph, sum, base, HC_ATTRS(HC_REAL("beta", 1)), HC_BIAS, other);
    if (may_be_bias && hc_node_is(base, &hc_op_IntegerMatMul) && other->tensor.dtype == ACL_FLOAT)
        return hc_rewrite_extended(graph, sum, base, HC_NO_ATTRS, HC_BIAS, other);
    return hc_rewrite_extended(graph, sum, base, HC_NO_ATTRS, HC_RESIDUAL, other);
}

hc_status hc_fuse_addition(hc_graph *graph, hc_node *node) {
    if (!hc_node_is_plain(node, &hc_op_Add)) return HC_OK;

    /* Of two candidates the later goes first, so that the other's result is ready for it. */
    int later = node->inputs[1]->index > node->inputs[0]->index ? 1 : 0;
    int earlier = 1 - later;
    HC_TRY(fuse_into_addend(graph, node, later));

    bool is_fused = !hc_node_is(node, &hc_op_Add);
    return is_fused ? HC_OK : fuse_into_addend(graph, node, earlier);
}

/* Whether a value too large for float16 gives what an infinity gives, once that is rounded. */
static bool ignores_overflow(const hc_node *activation) {
    return hc_node_is(activation, &hc_op_Relu) || hc_node_is(activation, &hc_op_Clip) ||
           hc_node_is(activation, &hc_op_Sigmoid) || hc_node_is(activation, &hc_op_Tanh);
}

/* False if an epilogue cannot take the activation's parameters as two numbers. */
static bool read_parameters(const hc_node *activation, double *alpha, double *beta) {
    *alpha = *beta = 0;
    if (hc_node_is(activation, &hc_op_LeakyRelu))
        *alpha = hc_attr_real(activation->attrs, "alpha", 0.01);
    if (!hc_node_is(activation, &hc_op_Clip)) return true;

    bool has_bounds =
        hc_is_scalar(activation->inputs[1], alpha) && hc_is_scalar(activation->inputs[2], beta);
    return has_bounds && *alpha <= *beta;
}

hc_status hc_fuse_activation(hc_graph *graph, hc_node *node) {
    if (!hc_is_activation(node->op)) return HC_OK;

    const hc_graph_value *x = node->inputs[0];
    const hc_node *base = ignores_overflow(node) ? fusable_producer(x) : fusable_wide_producer(x);
    double alpha, beta;
    if (!base || !read_parameters(node, &alpha, &beta)) return HC_OK;

    hc_attrs extra = HC_ATTRS(HC_STRING("activation", node->op->name),
                              HC_REAL("activation_alpha", alpha), HC_REAL("activation_beta", beta));
    return hc_rewrite_extended(graph, node, base, extra, HC_NO_INPUT, NULL);
}
