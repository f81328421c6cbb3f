/* Working out the types in an open graph, with no shape in sight. */
#pragma once

#include "graph/graph.h"

/* A list by value index, for the caller to free. A type stays undefined unless the operators on the
 * way to it have rules. Fails only with HC_NO_MEMORY. */
hc_status hc_infer_types(const hc_graph *graph, hc_dtype **types);
/* Gives its type to each output that has none. */
hc_status hc_infer_output_types(hc_graph *graph);
