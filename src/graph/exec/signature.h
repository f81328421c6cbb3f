/* A model's inputs and outputs, as callers see them. */
#pragma once

#include "graph/graph.h"

typedef enum hc_side { HC_INPUTS, HC_OUTPUTS } hc_side;

typedef struct hc_signature_port {
    const char *name;
    hc_tensor tensor;
    aclFormat format;
} hc_signature_port;

typedef struct hc_signature {
    hc_object object;
    hc_arena arena;
    size_t counts[2]; /* by side */
    hc_signature_port *ports[2];
} hc_signature;

hc_status hc_signature_create(const hc_graph *graph, hc_signature **signature);

static inline const char *hc_side_name(hc_side side) {
    return side == HC_INPUTS ? "input" : "output";
}
