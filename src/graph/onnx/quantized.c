/* A quantised model has a DequantizeLinear before each layer's weights. It is folded like any
 * other node, but a layer whose input is quantised too is given the levels (passes/integers.c). */
#include "graph/onnx/importer.h"
#include "ops/elementwise/formula.h"
#include "ops/linear/linear.h"

enum { LEVELS, SCALE, ZERO, OPERANDS };

/* Gives the constant the shape in which it broadcasts. The node has been checked. */
static hc_status add_along_axis(const hc_onnx_call *call, int input, hc_graph_value **shaped) {
    const hc_graph_value *list = call->spec.inputs[input];
    if (!list) return HC_OK;

    int rank = call->spec.inputs[LEVELS]->tensor.rank, axis = 0;
    if (hc_elements(&list->tensor) != 1)
        HC_TRY(hc_axis_resolve(hc_attr_int(call->spec.attrs, "axis", 1), rank, &axis));
    int64_t dims[HC_MAX_RANK];
    for (int d = 0; d < rank; d++) dims[d] = d == axis ? hc_elements(&list->tensor) : 1;
    return hc_graph_add_value(call->scope->graph, list->name, list->tensor.dtype, (size_t)rank,
                              dims, list->tensor.data, shaped);
}

static bool gives_weights(const hc_onnx_call *call) {
    hc_graph_value *const *in = call->spec.inputs;
    const hc_graph_value *zero = call->spec.input_count > ZERO ? in[ZERO] : NULL;
    const hc_tensor *levels = &in[LEVELS]->tensor, *result = &call->outputs[0]->tensor;
    bool is_constant = hc_is_constant(in[LEVELS]) && hc_is_constant(in[SCALE]) &&
                       (!zero || (hc_is_constant(zero) && zero->tensor.dtype == levels->dtype));
    return is_constant && hc_dtype_in(levels->dtype, HC_BYTES) && levels->rank >= 2 &&
           in[SCALE]->tensor.dtype == ACL_FLOAT && result->dtype == ACL_FLOAT &&
           hc_same_shape(result, levels) && hc_attr_int(call->spec.attrs, "block_size", 0) <= 0;
}

hc_status hc_onnx_dequantize(hc_onnx_call *call) {
    hc_graph *graph = call->scope->graph;
    HC_TRY(hc_graph_add_part(graph, &call->spec, call->outputs));
    if (!gives_weights(call)) return HC_OK;

    hc_graph_value **operands = hc_graph_value_list(graph, OPERANDS);
    if (!operands) return HC_NO_MEMORY;
    operands[LEVELS] = call->spec.inputs[LEVELS];
    for (int i = SCALE; i < call->spec.input_count; i++)
        HC_TRY(add_along_axis(call, i, &operands[i]));
    call->outputs[0]->dequantized_from = operands;
    return HC_OK;
}

hc_status hc_onnx_layer(hc_onnx_call *call) {
    hc_graph *graph = call->scope->graph;
    hc_node_spec layer = call->spec;
    bool has_factors =
        layer.input_count > HC_WEIGHTS && layer.inputs[HC_SOURCE] && layer.inputs[HC_WEIGHTS];
    const hc_node *source = has_factors ? layer.inputs[HC_SOURCE]->producer : NULL;
    if (!source || source->op != &hc_composite_DequantizeLinear ||
        !layer.inputs[HC_WEIGHTS]->dequantized_from)
        return hc_graph_add_part(graph, &layer, call->outputs);

    hc_graph_value **inputs = hc_graph_value_list(graph, (size_t)layer.input_count);
    if (!inputs) return HC_NO_MEMORY;
    for (int i = 0; i < layer.input_count; i++) inputs[i] = layer.inputs[i];
    hc_node_spec weights = {.op = &hc_op_DequantizeWeights,
                            .name = inputs[HC_WEIGHTS]->name,
                            .inputs = inputs[HC_WEIGHTS]->dequantized_from,
                            .input_count = OPERANDS,
                            .output_count = 1};
    HC_TRY(hc_graph_add_part(graph, &weights, &inputs[HC_WEIGHTS]));

    layer.inputs = inputs;
    return hc_graph_add_part(graph, &layer, call->outputs);
}
