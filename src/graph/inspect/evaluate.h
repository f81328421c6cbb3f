/* Computing a graph on the host, one node at a time and with nothing fused, so that every result
 * can be looked at. It is several times slower than a plan. It uses no device memory and makes no
 * task, so the program and the tools see nothing of it. Any number of threads may evaluate one
 * graph. */
#pragma once

#include "graph/graph.h"

typedef enum hc_rounding_mode {
    HC_ROUND_NOTHING, /* but the constants that conversion has rounded already */
    HC_ROUND_AS_HERE,
    HC_ROUND_AS_CHIP,
} hc_rounding_mode;

/* A value's numbers. */
typedef struct hc_datum {
    hc_tensor tensor; /* dense, or absent */
    void *owner;      /* an hc_object with its data, or NULL for a constant or an input */
    unsigned tag;     /* the visitor's own. It starts as 0, and goes where the value goes. */
} hc_datum;

/* A node that has just been computed. The visitor may change its outputs' numbers and tags. */
typedef struct hc_visit {
    const hc_node *node;
    bool is_in_body; /* of an If or a Loop, which is itself visited afterwards */
    const hc_datum *inputs;
    hc_datum *outputs;
} hc_visit;

typedef struct hc_evaluator {
    hc_rounding_mode rounding;
    /* The nodes that only round are not visited. A failure of either ends the evaluation. */
    hc_status (*visit)(void *context, const hc_visit *visit);
    hc_status (*before_trip)(void *context); /* of a Loop, which may have no end. May be NULL. */
    void *context;
} hc_evaluator;

/* The inputs are dense, and have data unless they are empty. A node that fails is named. */
hc_status hc_evaluate(const hc_evaluator *evaluator, const hc_graph *graph,
                      const hc_tensor *inputs);

/* A datum of this type and shape, with memory of its own that is not yet written. */
hc_status hc_datum_create(const hc_tensor *shape, hc_datum *datum);
void hc_datum_clear(hc_datum *datum);
