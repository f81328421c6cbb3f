/* Keeping a quantised model's layers, and what passes between them, in 8 bits. */
#include <math.h>

#include "graph/passes/passes.h"
#include "graph/sink.h"
#include "ops/compose/emitter.h"
#include "ops/elementwise/formula.h"
#include "ops/linear/integer.h"

enum { LEVELS, SCALE, ZERO }; /* inputs of DequantizeWeights */
/* So many products of levels cannot overflow an int32. */
enum { DEEPEST_EXACT_SUM = 1 << 15 };
/* Limits how far a Quantize is moved towards the inputs, and so the recursion. */
enum { MOST_MOVES = 8 };

/* The same numbers, with one axis. */
static hc_status add_as_list(hc_graph *graph, const hc_graph_value *constant,
                             hc_graph_value **list) {
    const hc_tensor *t = &constant->tensor;
    return hc_graph_add_value(graph, constant->name, t->dtype, 1, &(int64_t){hc_elements(t)},
                              t->data, list);
}

/* ---- Layers between Dequantize nodes ---- */

/* The axis of the weights that numbers the result's columns, or -1 if the layer does not suit. */
static int column_axis_of(const hc_node *layer) {
    hc_attrs attrs = layer->attrs;
    bool has_epilogue = hc_node_input(layer, HC_RESIDUAL) || hc_attr_find(attrs, "activation");
    if (has_epilogue) return -1;
    if (hc_node_is(layer, &hc_op_Conv)) return 0;

    bool is_plain = hc_attr_real(attrs, "alpha", 1) == 1 && hc_attr_real(attrs, "beta", 1) == 1 &&
                    !hc_attr_int(attrs, "transA", 0) && layer->inputs[HC_WEIGHTS]->tensor.rank == 2;
    if (!is_plain) return -1;
    return hc_attr_int(attrs, "transB", 0) ? 0 : 1;
}

static bool varies_only_along(const hc_graph_value *constant, const hc_tensor *weights, int axis) {
    const hc_tensor *t = &constant->tensor;
    return t->data && t->rank == weights->rank && hc_elements(t) == t->dims[axis];
}

static bool has_suitable_weights(const hc_node *weights, int axis) {
    const hc_tensor *levels = &weights->inputs[LEVELS]->tensor;
    const hc_graph_value *zero = hc_node_input(weights, ZERO);
    return varies_only_along(weights->inputs[SCALE], levels, axis) &&
           (!zero || varies_only_along(zero, levels, axis)) &&
           hc_elements(levels) <= DEEPEST_EXACT_SUM * levels->dims[axis];
}

/* The scale of each column's sums. Leaves it NULL if one is extreme. */
static hc_status add_sum_scales(hc_graph *graph, const hc_graph_value *weight_scales,
                                double source_scale, hc_graph_value **result) {
    int64_t count = hc_elements(&weight_scales->tensor);
    float *scales = hc_arena_alloc(&graph->arena, (size_t)count, sizeof *scales);
    if (!scales) return HC_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        scales[i] = (float)(source_scale * hc_real_at(&weight_scales->tensor, i));
        if (scales[i] != 0 && !hc_is_plain_scale(fabsf(scales[i]))) return HC_OK;
    }
    return hc_graph_add_value(graph, weight_scales->name, ACL_FLOAT, 1, &count, scales, result);
}

static hc_status add_zero_of(hc_graph *graph, const hc_node *dequantize, hc_graph_value **zero) {
    uint8_t *byte = hc_arena_alloc(&graph->arena, 1, 1);
    if (!byte) return HC_NO_MEMORY;
    *byte = (uint8_t)hc_attr_int(dequantize->attrs, "zero", 0);
    return hc_graph_add_value(graph, dequantize->name, dequantize->inputs[0]->tensor.dtype, 0, NULL,
                              byte, zero);
}

static hc_status rewrite_with_integers(hc_graph *graph, hc_node *node) {
    bool is_conv = hc_node_is(node, &hc_op_Conv);
    const hc_node *source = node->inputs[HC_SOURCE]->producer;
    const hc_node *weights = node->inputs[HC_WEIGHTS]->producer;
    if (!hc_node_is(source, &hc_op_Dequantize)) return HC_OK;
    int axis = column_axis_of(node);
    if (axis < 0 || !has_suitable_weights(weights, axis)) return HC_OK;

    hc_graph_value *in[HC_INTEGER_INPUTS] = {[HC_SOURCE] = source->inputs[0],
                                             [HC_WEIGHTS] = weights->inputs[LEVELS],
                                             [HC_BIAS] = hc_node_input(node, HC_BIAS)};
    HC_TRY(add_sum_scales(graph, weights->inputs[SCALE], hc_attr_real(source->attrs, "scale", 1),
                          &in[HC_SUM_SCALE]));
    if (!in[HC_SUM_SCALE]) return HC_OK;
    HC_TRY(add_zero_of(graph, source, &in[HC_SOURCE_ZERO]));
    if (hc_node_input(weights, ZERO))
        HC_TRY(add_as_list(graph, weights->inputs[ZERO], &in[HC_WEIGHT_ZERO]));

    hc_attrs of_product = HC_ATTRS(HC_INT("transB", axis == 0));
    hc_node_spec spec = {.op = is_conv ? &hc_op_IntegerConv : &hc_op_IntegerMatMul,
                         .name = node->name,
                         .attrs = is_conv ? node->attrs : of_product,
                         .inputs = in,
                         .input_count = HC_INTEGER_INPUTS,
                         .output_count = 1};
    return hc_graph_rewrite(graph, node, &spec);
}

/* The same arithmetic in operators that fold. */
static hc_status fold_weights(hc_graph *graph, hc_node *layer) {
    const hc_node *weights = layer->inputs[HC_WEIGHTS]->producer;
    hc_node_spec spec = hc_node_spec_of(weights);
    hc_graph_sink sink = hc_graph_sink_for(graph, &spec);
    hc_emitter *e = &sink.emitter;

    hc_value levels = hc_as_value(weights->inputs[LEVELS]);
    hc_value zero = hc_as_value(hc_node_input(weights, ZERO));
    if (zero) levels = HC_OP_WITH(e, Sub, HC_INT("dtype", ACL_FLOAT), levels, zero);
    hc_value floats = HC_OP(e, Mul, levels, hc_as_value(weights->inputs[SCALE]));
    HC_TRY(e->status);
    return hc_rewrite_extended(graph, layer, layer, HC_NO_ATTRS, HC_WEIGHTS,
                               hc_as_graph_value(floats));
}

static bool has_dequantized_weights(const hc_node *node) {
    return (hc_node_is(node, &hc_op_Conv) || hc_node_is_product(node)) &&
           hc_node_is(node->inputs[HC_WEIGHTS]->producer, &hc_op_DequantizeWeights);
}

/* A layer that has to stay in floats has its weights folded after all. */
hc_status hc_recognise_integer_layer(hc_graph *graph, hc_node *node) {
    if (has_dequantized_weights(node)) HC_TRY(rewrite_with_integers(graph, node));
    return has_dequantized_weights(node) ? fold_weights(graph, node) : HC_OK;
}

/* ---- Dynamic quantisation ---- */

/* Cast(integer sums) * scale */
hc_status hc_fuse_sum_scale(hc_graph *graph, hc_node *node) {
    if (!hc_node_is_plain(node, &hc_op_Mul)) return HC_OK;

    for (int side = 0; side < 2; side++) {
        const hc_node *cast = hc_sole_producer(node->inputs[side]);
        if (!hc_node_is(cast, &hc_op_Cast) || cast->outputs[0]->tensor.dtype != ACL_FLOAT) continue;
        const hc_node *layer = hc_sole_producer(cast->inputs[0]);
        if (!hc_node_is_integer_layer(layer) || hc_node_input(layer, HC_SUM_SCALE)) continue;

        /* A list goes along the last axis, and a convolution's columns do not. */
        hc_graph_value *scale = hc_other_input(node, side);
        if (layer->op == &hc_op_IntegerMatMul || hc_elements(&scale->tensor) == 1)
            return hc_rewrite_extended(graph, node, layer, HC_NO_ATTRS, HC_SUM_SCALE, scale);
    }
    return HC_OK;
}

/* ---- Quantize ---- */

static bool undoes(const hc_node *quantize, const hc_node *dequantize) {
    hc_attrs a = quantize->attrs, b = dequantize->attrs;
    return quantize->outputs[0]->tensor.dtype == dequantize->inputs[0]->tensor.dtype &&
           hc_attr_real(a, "scale", 1) == hc_attr_real(b, "scale", 1) &&
           hc_attr_int(a, "zero", 0) == hc_attr_int(b, "zero", 0);
}

/* How many of a node's first inputs it only picks elements from, so that it gives the same if they
 * are quantised first. */
static int count_picked_inputs(const hc_node *node) {
    static const hc_op *const pickers[] = {&hc_op_MaxPool,   &hc_op_Reshape, &hc_op_Flatten,
                                           &hc_op_Transpose, &hc_op_Squeeze, &hc_op_Unsqueeze,
                                           &hc_op_Slice,     &hc_op_Gather};
    if (hc_node_is(node, &hc_op_Concat)) return node->input_count;
    for (size_t i = 0; i < HC_COUNT(pickers); i++)
        if (hc_node_is(node, pickers[i])) return 1;
    return 0;
}

/* Whether all that a value holds was picked from levels. */
static bool is_from_levels(const hc_graph_value *value, int moves) {
    if (hc_node_is(value->producer, &hc_op_Dequantize)) return true;

    const hc_node *node = hc_sole_producer(value);
    int picked = moves < MOST_MOVES ? count_picked_inputs(node) : 0;
    for (int i = 0; i < picked; i++)
        if (!is_from_levels(node->inputs[i], moves + 1)) return false;
    return picked > 0;
}

static hc_status pick_from_levels(hc_graph *graph, const hc_node *quantize, const hc_node *picker,
                                  hc_node_spec *spec);

/* What `quantize` would make of a value that is from levels. */
static hc_status add_levels_of(hc_graph *graph, const hc_node *quantize, hc_graph_value *value,
                               hc_graph_value **levels) {
    const hc_node *producer = value->producer;
    hc_node_spec spec = hc_unary_node(&hc_op_Quantize, quantize->name, quantize->attrs, &value);
    if (!hc_node_is(producer, &hc_op_Dequantize)) {
        HC_TRY(pick_from_levels(graph, quantize, producer, &spec));
    } else if (undoes(quantize, producer)) {
        *levels = producer->inputs[0];
        return HC_OK;
    }
    return hc_graph_add_node(graph, &spec, levels);
}

static hc_status pick_from_levels(hc_graph *graph, const hc_node *quantize, const hc_node *picker,
                                  hc_node_spec *spec) {
    hc_graph_value **inputs = hc_graph_value_list(graph, (size_t)picker->input_count);
    if (!inputs) return HC_NO_MEMORY;
    for (int i = 0; i < picker->input_count; i++) inputs[i] = picker->inputs[i];
    for (int i = 0; i < count_picked_inputs(picker); i++)
        HC_TRY(add_levels_of(graph, quantize, picker->inputs[i], &inputs[i]));

    *spec = hc_node_spec_of(picker);
    spec->inputs = inputs;
    return HC_OK;
}

/* It goes into the layer before it, or moves towards the Dequantize nodes that it can undo. */
hc_status hc_fuse_quantize(hc_graph *graph, hc_node *node) {
    if (!hc_node_is(node, &hc_op_Quantize)) return HC_OK;
    const hc_node *producer = node->inputs[0]->producer;

    if (hc_node_is_integer_layer(hc_sole_producer(node->inputs[0]))) {
        hc_attrs levels = HC_ATTRS(HC_INT("dtype", node->outputs[0]->tensor.dtype),
                                   HC_REAL("scale", hc_attr_real(node->attrs, "scale", 1)),
                                   HC_INT("zero", hc_attr_int(node->attrs, "zero", 0)));
        return hc_rewrite_extended(graph, node, producer, levels, HC_NO_INPUT, NULL);
    }
    if (!is_from_levels(node->inputs[0], 0)) return HC_OK;

    hc_node_spec spec = hc_unary_node(&hc_op_Identity, node->name, HC_NO_ATTRS, producer->inputs);
    if (!hc_node_is(producer, &hc_op_Dequantize))
        HC_TRY(pick_from_levels(graph, node, producer, &spec));
    else if (!undoes(node, producer))
        return HC_OK;
    return hc_graph_rewrite(graph, node, &spec);
}
