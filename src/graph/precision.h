/* The float16 preview: float32 is rounded to what float16 holds on its way into and out of every
 * node. Arithmetic on shapes and constants is left alone, as a compiler would do it on the host. */
#pragma once

#include "graph/copy.h"

enum { HC_IS_ROUNDED = 1, HC_IS_FROM_SHAPES }; /* marks */

/* hc_copier_node with that rounding, for a graph that is open. `marks` has a zeroed byte for each
 * of the original's values. */
hc_status hc_copier_node_rounded(hc_copier *c, const hc_node *node, uint8_t *marks);

/* A graph that runs an open one both ways, with an hcDrift as the output for each node's result. */
hc_status hc_graph_compare_precisions(hc_graph *graph, hc_graph **comparison);
