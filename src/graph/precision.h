/* The float16 preview: float32 is rounded to what float16 holds on its way into and out of every
 * node. Arithmetic on shapes and constants is left alone, as a compiler would do it on the host. */
#pragma once

#include "graph/copy.h"

typedef enum hc_rounding_state {
    HC_NOT_ROUNDED,
    HC_IS_ROUNDED,
    HC_IS_FROM_SHAPES
} hc_rounding_state;

/* One for each of the original's values, in the copy's arena. NULL if there is no memory. */
hc_rounding_state *hc_rounding_states_create(const hc_copier *c);
/* hc_copier_node with that rounding, for a graph that is open. */
hc_status hc_copier_node_rounded(hc_copier *c, const hc_node *node, hc_rounding_state *roundings);

/* A graph that runs an open one both ways, with an hcDrift as the output for each node's result. */
hc_status hc_graph_compare_precisions(hc_graph *graph, hc_graph **comparison);
