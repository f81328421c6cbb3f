/* Composite operators: those that are expressed through the table's, once their inputs' shapes are
 * known. Names and meanings follow ONNX where it has the operator. */
#pragma once

#include "graph/graph.h"

typedef struct hc_lowering hc_lowering;

typedef struct hc_composite {
    hc_op op; /* with no functions. `shape_inputs` marks those that must be constants. */
    hc_status (*lower)(hc_lowering *l);
    bool widens; /* it is given float32 for 16-bit floats, and its results are rounded once */
    int body_count;
} hc_composite;

const hc_composite *hc_composite_find(const char *name);

/* NULL for an operator of the table. */
static inline const hc_composite *hc_as_composite(const hc_op *op) {
    return op->infer ? NULL : (const hc_composite *)op;
}

/* Inputs: a limit, a condition, the carried values, then what else the body uses. The first two
 * are optional. The body takes the count of trips so far in place of the limit, and gives a
 * condition, the carried values, then values to be stacked. The loop gives all but the first. */
extern const hc_composite *const hc_loop;
/* Stands for an operator that we lack, named by the attribute "type", in case nothing needs it. */
extern const hc_composite *const hc_unknown;

hc_status hc_composite_check(const hc_node_spec *spec);
hc_status hc_composite_lower(hc_graph *graph, const hc_node_spec *spec, hc_value **outputs);
