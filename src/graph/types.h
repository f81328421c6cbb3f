/* Working out the types in an open graph, with no shape in sight. */
#pragma once

#include "graph/graph.h"

/* Gives a type to each output that has none, if the operators on the way to it have rules. The
 * others stay undefined. Fails only with HC_NO_MEMORY. */
hc_status hc_infer_output_types(hc_graph *graph);
