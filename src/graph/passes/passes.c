#include "graph/passes/passes.h"

#include <assert.h>
#include <math.h>

#include "base/log.h"
#include "ops/transfer.h"

enum { MAX_FUSED_INPUTS = 4 };

typedef hc_status rule(hc_graph *graph, hc_node *node);

/* Each list ends with NULL. */
static rule *const pattern_rules[] = {hc_recognise_gelu,       hc_recognise_silu,
                                      hc_recognise_layer_norm, hc_recognise_log_softmax,
                                      hc_fuse_norm_affine,     NULL};
static rule *const attention_rules[] = {hc_recognise_attention, NULL};
static rule *const fusion_rules[] = {hc_fold_channel_affine, hc_fuse_scale, hc_fuse_addition,
                                     hc_fuse_activation, NULL};

static hc_status sweep(hc_graph *graph, hc_optimization which, rule *const *rules) {
    if (!hc_graph_optimizes(graph, which)) return HC_OK;

    for (size_t i = 0; i < graph->nodes.count; i++)
        for (rule *const *apply = rules; *apply; apply++)
            HC_TRY((*apply)(graph, graph->nodes.items[i]));
    hc_graph_drop_unused(graph);
    return HC_OK;
}

hc_status hc_optimize(hc_graph *graph) {
    hc_graph_drop_unused(graph);
    size_t before = graph->nodes.count;

    /* Patterns go first, so that no part of one is fused into a neighbour. */
    HC_TRY(sweep(graph, HC_OPTIMIZE_PATTERNS, pattern_rules));
    HC_TRY(sweep(graph, HC_OPTIMIZE_ATTENTION, attention_rules));
    HC_TRY(sweep(graph, HC_OPTIMIZE_FUSION, fusion_rules));
    if (hc_graph_optimizes(graph, HC_OPTIMIZE_NARROWING)) HC_TRY(hc_narrow(graph));

    hc_log(ACL_INFO, "%s: %zu nodes after constant folding, %zu after fusion", graph->name, before,
           graph->nodes.count);
    return HC_OK;
}

bool hc_node_is(const hc_node *node, const hc_op *op) {
    return node && node->op == op;
}

bool hc_node_is_plain(const hc_node *node, const hc_op *op) {
    return hc_node_is(node, op) && node->attrs.count == 0;
}

bool hc_node_is_product(const hc_node *node) {
    return hc_node_is(node, &hc_op_MatMul) || hc_node_is(node, &hc_op_Gemm);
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
