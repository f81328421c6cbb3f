/* What the rules match nodes with, and rewrite them with. */
#include <assert.h>
#include <math.h>

#include "graph/passes/passes.h"
#include "ops/linear/integer.h"
#include "ops/linear/matmul.h"
#include "ops/transfer.h"

enum { MAX_FUSED_INPUTS = HC_INTEGER_INPUTS };

bool hc_node_is(const hc_node *node, const hc_op *op) {
    return node && node->op == op;
}

bool hc_node_is_plain(const hc_node *node, const hc_op *op) {
    return hc_node_is(node, op) && node->attrs.count == 0;
}

bool hc_node_is_product(const hc_node *node) {
    return hc_node_is(node, &hc_op_MatMul) || hc_node_is(node, &hc_op_Gemm) ||
           hc_node_is(node, &hc_op_PackedMatMul) || hc_node_is(node, &hc_op_PackedGemm);
}

bool hc_node_is_integer_layer(const hc_node *node) {
    return hc_node_is(node, &hc_op_IntegerMatMul) || hc_node_is(node, &hc_op_IntegerConv);
}

hc_node *hc_sole_producer(const hc_graph_value *value) {
    hc_node *node = value->producer;
    return node && node->output_count == 1 && value->uses == 1 ? node : NULL;
}

bool hc_is_scalar(const hc_graph_value *value, double *number) {
    if (!hc_is_constant(value) || hc_elements(&value->tensor) != 1) return false;
    *number = hc_first_real(&value->tensor);
    return true;
}

static double relative_tolerance(hc_dtype dtype) {
    switch (dtype) {
    case ACL_FLOAT16: return 0x1p-11;
    case ACL_DOUBLE: return 0x1p-50;
    default: return 0x1p-22;
    }
}

bool hc_is_about(const hc_graph_value *value, double number) {
    double actual;
    if (!hc_is_scalar(value, &actual)) return false;
    return fabs(actual - number) <= relative_tolerance(value->tensor.dtype) * fabs(number);
}

bool hc_overflows_early(const hc_graph_value *value) {
    return value->tensor.dtype == ACL_FLOAT16;
}

hc_status hc_rewrite_extended(hc_graph *graph, hc_node *node, const hc_node *base, hc_attrs extra,
                              int input, hc_graph_value *value) {
    hc_graph_value *inputs[MAX_FUSED_INPUTS];
    hc_node_spec spec = hc_node_spec_of(base);
    spec.inputs = inputs;
    spec.input_count = HC_MAX(base->input_count, input + 1);
    assert(spec.input_count <= MAX_FUSED_INPUTS);
    for (int i = 0; i < spec.input_count; i++)
        inputs[i] = i == input ? value : hc_node_input(base, i);

    HC_TRY(hc_attrs_merge(&graph->arena, base->attrs, extra, &spec.attrs));
    return hc_graph_rewrite(graph, node, &spec);
}
