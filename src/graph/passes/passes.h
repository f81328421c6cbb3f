/* Optimising a closed graph, in place, on the thread that built it. Each rule looks at one node and
 * what feeds it, and may rewrite that node, or add nodes before it. A rule that does not apply
 * changes nothing, and gives HC_OK. Nothing here blocks or takes a lock. */
#pragma once

#include "graph/graph.h"

hc_status hc_optimize(hc_graph *graph);

/* The forms that exporters spell out. */
hc_status hc_recognise_gelu(hc_graph *graph, hc_node *node);
hc_status hc_recognise_silu(hc_graph *graph, hc_node *node);
hc_status hc_recognise_layer_norm(hc_graph *graph, hc_node *node);
hc_status hc_recognise_log_softmax(hc_graph *graph, hc_node *node);
hc_status hc_recognise_attention(hc_graph *graph, hc_node *node);
hc_status hc_fuse_norm_affine(hc_graph *graph, hc_node *node);

/* Into convolutions and products. */
hc_status hc_fold_channel_affine(hc_graph *graph, hc_node *node);
hc_status hc_fuse_scale(hc_graph *graph, hc_node *node);
hc_status hc_fuse_addition(hc_graph *graph, hc_node *node);
hc_status hc_fuse_activation(hc_graph *graph, hc_node *node);

/* Whether a node is a convolution or a product of floats that has no activation yet. */
bool hc_takes_epilogue(const hc_node *node);

/* For quantised models. */
hc_status hc_recognise_integer_layer(hc_graph *graph, hc_node *node);
hc_status hc_fuse_sum_scale(hc_graph *graph, hc_node *node);
hc_status hc_fuse_quantize(hc_graph *graph, hc_node *node);

/* Not rules: they work on the whole graph. */
hc_status hc_narrow(hc_graph *graph);
hc_status hc_join_formulas(hc_graph *graph);

/* ---- match.c ---- */

/* These four take NULL, which is no operator. */
bool hc_node_is(const hc_node *node, const hc_op *op);
/* The same, with no attribute set. */
bool hc_node_is_plain(const hc_node *node, const hc_op *op);
bool hc_node_is_product(const hc_node *node);
bool hc_node_is_integer_layer(const hc_node *node);

/* Of a node with two inputs: the one that is not on this `side`, which is 0 or 1. */
static inline hc_graph_value *hc_other_input(const hc_node *node, int side) {
    return node->inputs[1 - side];
}

/* The producer of a value, if nothing else uses any of its results. */
hc_node *hc_sole_producer(const hc_graph_value *value);
bool hc_is_scalar(const hc_graph_value *value, double *number);
/* Whether it is a scalar equal to `number`, as nearly as its own type can say. */
bool hc_is_about(const hc_graph_value *value, double number);
/* Whether it overflows where a fused kernel, which keeps it in float32, would not. */
bool hc_overflows_early(const hc_graph_value *value);

/* Rewrites `node` as `base` with more attributes, and with `value` as one of its inputs unless
 * `input` is HC_NO_INPUT. */
hc_status hc_rewrite_extended(hc_graph *graph, hc_node *node, const hc_node *base, hc_attrs extra,
                              int input, hc_graph_value *value);
