/* Describing graphs to people, and to their tools. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "graph/graph.h"

/* Its ports, gears and operators. */
void atc_print(const hc_graph *graph, FILE *file);
/* Everything but the weights' data. The caller owns it. NULL if memory runs out. */
json_t *atc_graph_json(const hc_graph *graph);
