/* Adding nodes to a graph, one at a time or from an emitter.
 *
 * Adding a node infers its results, and computes them if its inputs are constant. A composite is
 * replaced by what it emits. If any of that has to wait, the node stays open (graph.h). A failure
 * may leave unused values and nodes in the graph. */
#pragma once

#include "graph/graph.h"
#include "ops/compose/composite.h"

/* A composite gives NULL for an optional output that it does not support. */
hc_status hc_graph_add_node(hc_graph *graph, const hc_node_spec *spec, hc_graph_value **outputs);
/* The same, without the node's name in the message. */
hc_status hc_graph_add_part(hc_graph *graph, const hc_node_spec *spec, hc_graph_value **outputs);

/* Emits the parts of one node, which all take its name. */
typedef struct hc_graph_sink {
    hc_emitter emitter;
    hc_graph *graph;
    const hc_node_spec *node;
} hc_graph_sink;

hc_graph_sink hc_graph_sink_for(hc_graph *graph, const hc_node_spec *node);
/* The emitter must be a graph's. */
hc_graph_sink *hc_graph_sink_of(hc_emitter *e);

/* An emitter knows a graph's value by its tensor. Both of these keep NULL, and neither takes the
 * stand-in. */
static inline hc_value hc_as_value(const hc_graph_value *value) {
    return (hc_value)value;
}

static inline hc_graph_value *hc_as_graph_value(hc_value value) {
    return (hc_graph_value *)value;
}

_Static_assert(offsetof(hc_graph_value, tensor) == 0, "a value and its tensor have one address");
