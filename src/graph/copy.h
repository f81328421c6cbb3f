/* Adding one graph's nodes to another, on other inputs. Every node is inferred afresh. */
#pragma once

#include "graph/sink.h"

/* `from`, which owns the constants, must outlive `to`. */
typedef struct hc_copier {
    hc_graph *to;
    const hc_graph *from;
    hc_graph_value **copies; /* by the original's index */
} hc_copier;

/* The caller then fills in `copies` for the inputs. */
hc_status hc_copier_begin(hc_copier *c, hc_graph *to, const hc_graph *from);
/* For a constant, a value that has been copied, or NULL. */
hc_status hc_copier_value(hc_copier *c, const hc_graph_value *value, hc_graph_value **copy);
/* Gives the copies of a node's inputs, which the caller may change, for hc_copier_add. */
hc_status hc_copier_inputs(hc_copier *c, const hc_node *node, hc_graph_value ***inputs);
hc_status hc_copier_add(hc_copier *c, const hc_node *node, const hc_node_spec *spec);
hc_status hc_copier_node(hc_copier *c, const hc_node *node);
/* Makes the copies of these values the outputs, cast to the types of their ports. */
hc_status hc_copier_outputs(hc_copier *c, const hc_port *ports, size_t count);

hc_status hc_graph_inline(hc_graph *to, const hc_graph *from, const hc_value *arguments,
                          hc_value *results);

/* A copy for inputs of these types and shapes. An input that decides a shape and has data becomes a
 * constant, and its port is left unused. */
hc_status hc_graph_specialize(hc_graph *graph, const hc_tensor *inputs, hc_guess guess,
                              hc_graph **result);
