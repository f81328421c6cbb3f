/* The ways in which a translation adds its node. */
#include "graph/onnx/importer.h"

hc_status hc_onnx_add_as_it_stands(hc_onnx_call *call) {
    return hc_graph_add_part(call->scope->graph, &call->spec, call->outputs);
}

hc_status hc_onnx_add_with_defaults(hc_onnx_call *call, hc_attrs defaults) {
    HC_TRY(
        hc_attrs_merge(&call->scope->graph->arena, defaults, call->spec.attrs, &call->spec.attrs));
    return hc_onnx_add_as_it_stands(call);
}

hc_status hc_onnx_check_counts(const hc_onnx_call *call, int required, int most,
                               const char *attributes) {
    const hc_op wanted = {.max_inputs = most, .attributes = attributes};
    HC_TRY(hc_op_check(&wanted, call->spec.attrs, call->spec.input_count, call->spec.output_count));
    for (int i = 0; i < required; i++) HC_CHECK(hc_onnx_input(call, i), "input %d is missing", i);
    return HC_OK;
}

hc_status hc_onnx_defer(hc_onnx_call *call) {
    const hc_op *op = call->spec.op;
    HC_TRY(hc_onnx_check_counts(call, op->min_inputs, op->max_inputs, op->attributes));
    HC_TRY(hc_graph_add_open_value(call->scope->graph, call->spec.name, call->outputs));
    return hc_graph_append_node(call->scope->graph, &call->spec, call->outputs);
}

hc_status hc_onnx_finish(hc_onnx_call *call, const hc_emitter *e, hc_value result) {
    HC_TRY(e->status);
    HC_CHECK(call->spec.output_count == 1, "it has one output");
    call->outputs[0] = hc_as_graph_value(result);
    return HC_OK;
}
