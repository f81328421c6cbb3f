/* The operators that only a graph can hold. */
#pragma once

#include "graph/graph.h"

/* Inputs: the condition, then those of the first branch, then those of the second. */
extern const hc_op hc_composite_If;
/* Inputs: a limit, a condition, the carried values, then what else the body uses. The first two
 * are optional. The body takes the count of trips so far in place of the limit, and gives a
 * condition, the carried values, then values to be stacked. The loop gives all but the first. */
extern const hc_op hc_composite_Loop;
enum { HC_LOOP_LIMIT, HC_LOOP_CONDITION, HC_LOOP_FIRST_CARRIED };
/* Stands for an operator that we lack, named by the attribute "type", in case nothing needs it. */
extern const hc_op hc_composite_Unknown;

/* The type and shape of what a Loop stacks from one of its body's outputs, if it makes no trip. */
hc_tensor hc_loop_empty_stack(hc_graph *body, const hc_tensor *arguments, size_t output);

/* If, Loop or one of HC_COMPOSITES. NULL if there is none of that name. */
const hc_op *hc_graph_composite_find(const char *name);
