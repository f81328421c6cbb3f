/* Describing graphs to people, and to their tools. */
#pragma once

#include <stdio.h>

#include "graph/graph.h"

/* Its ports, gears and operators. */
void atc_print(const hc_graph *graph, FILE *file);
/* Everything but the weights' data. */
void atc_print_json(const hc_graph *graph, FILE *file);
void atc_print_json_string(const char *text, FILE *file);
