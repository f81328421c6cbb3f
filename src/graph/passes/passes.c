#include "graph/passes/passes.h"

#include "base/log.h"

typedef hc_status rule(hc_graph *graph, hc_node *node);

/* Each list ends with NULL. */
static rule *const pattern_rules[] = {hc_recognise_gelu,       hc_recognise_silu,
                                      hc_recognise_layer_norm, hc_recognise_log_softmax,
                                      hc_fuse_norm_affine,     NULL};
static rule *const attention_rules[] = {hc_recognise_attention, NULL};
static rule *const integer_rules[] = {hc_recognise_integer_layer, hc_fuse_sum_scale, NULL};
static rule *const requantizing_rules[] = {hc_fuse_quantize, NULL};
static rule *const fusion_rules[] = {hc_fold_channel_affine, hc_fuse_scale, hc_fuse_addition,
                                     hc_fuse_activation, NULL};

static hc_status apply_and_list(hc_graph *graph, hc_node *node, rule *const *rules) {
    for (rule *const *apply = rules; *apply; apply++) HC_TRY((*apply)(graph, node));
    return HC_PUSH(&graph->nodes, node);
}

/* The list is built anew, so that what a rule adds comes before the node that it rewrites. */
static hc_status sweep(hc_graph *graph, hc_optimization which, rule *const *rules) {
    if (!hc_graph_optimizes(graph, which)) return HC_OK;

    __typeof__(graph->nodes) nodes = graph->nodes;
    graph->nodes = (__typeof__(nodes)){0};
    hc_status status = HC_RESERVE(&graph->nodes, nodes.count);
    for (size_t i = 0; i < nodes.count && status == HC_OK; i++)
        status = apply_and_list(graph, nodes.items[i], rules);

    hc_free(nodes.items);
    hc_graph_drop_unused(graph);
    return status;
}

hc_status hc_optimize(hc_graph *graph) {
    hc_graph_drop_unused(graph);
    size_t before = graph->nodes.count;

    /* Patterns go first, so that no part of one is fused into a neighbour. */
    HC_TRY(sweep(graph, HC_OPTIMIZE_PATTERNS, pattern_rules));
    HC_TRY(sweep(graph, HC_OPTIMIZE_ATTENTION, attention_rules));
    HC_TRY(sweep(graph, HC_OPTIMIZE_INTEGERS, integer_rules));
    HC_TRY(sweep(graph, HC_OPTIMIZE_FUSION, fusion_rules));
    HC_TRY(sweep(graph, HC_OPTIMIZE_INTEGERS, requantizing_rules));
    if (hc_graph_optimizes(graph, HC_OPTIMIZE_NARROWING)) HC_TRY(hc_narrow(graph));
    if (hc_graph_optimizes(graph, HC_OPTIMIZE_FUSION)) HC_TRY(hc_join_formulas(graph));

    hc_log(ACL_INFO, "%s: %zu nodes after constant folding, %zu after fusion", graph->name, before,
           graph->nodes.count);
    return HC_OK;
}
