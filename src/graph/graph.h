/* The graph IR: table operators over values of known type and shape. Values are dense here.
 * Layouts are chosen at load, for the CPU at hand. */
#pragma once

#include "base/alloc.h"
#include "ops/op.h"

enum { HC_MAX_NODE_PORTS = 1 << 16 };

typedef struct hc_node hc_node;

typedef struct hc_value {
    size_t index; /* in the graph's list */
    const char *name;
    hc_tensor tensor;  /* has data if it is a constant */
    hc_node *producer; /* NULL for a constant or an input */
    bool is_input;
    size_t uses; /* by live nodes, and as a graph output */
} hc_value;

struct hc_node {
    const hc_op *op;
    const char *name; /* after fusion, the original names joined by + */
    hc_attrs attrs;
    int input_count, output_count;
    hc_value **inputs; /* NULL where an optional one is absent */
    hc_value **outputs;
    bool dead;
};

typedef struct hc_port {
    const char *name;
    hc_value *value;
    aclFormat format;
} hc_port;

typedef HC_VECTOR(hc_port) hc_ports;

typedef struct hc_graph {
    hc_object object;
    hc_arena arena;
    const char *name;
    const char *soc; /* that it was converted for */
    bool multi_stream;
    HC_VECTOR(hc_value *) values;
    HC_VECTOR(hc_node *) nodes; /* each after those it depends on */
    hc_ports inputs, outputs;
    HC_VECTOR(void *) kept; /* objects that own the data of constants */
} hc_graph;

/* What hc_graph_add_node is given. The graph keeps copies. */
typedef struct hc_node_spec {
    const hc_op *op;
    const char *name;
    hc_attrs attrs;
    hc_value *const *inputs;
    int input_count, output_count;
} hc_node_spec;

hc_status hc_graph_create(const char *name, hc_graph **graph);
/* A copy of the live part, which shares the constants' data. */
hc_status hc_graph_clone(hc_graph *graph, hc_graph **clone);
/* Adds a reference to an object for the graph's lifetime. */
hc_status hc_graph_keep(hc_graph *graph, void *object);
char *hc_graph_copy_text(hc_graph *graph, const char *text);

/* A constant, whose data must outlive the graph, or with no data the value for an input. */
hc_status hc_graph_add_value(hc_graph *graph, const char *name, hc_dtype dtype, size_t rank,
                             const int64_t *dims, const void *data, hc_value **value);
/* Ports may be set in any order, and the gaps filled later. */
hc_status hc_graph_set_input(hc_graph *graph, size_t index, hc_port port);
hc_status hc_graph_set_output(hc_graph *graph, size_t index, hc_port port);
hc_status hc_graph_check_ports(const hc_graph *graph);

/* Infers the outputs. If they depend only on constants it computes them, and adds no node. */
hc_status hc_graph_add_node(hc_graph *graph, const hc_node_spec *spec, hc_value **outputs);

/* Makes a node of one output compute it another way, and drops what only the old way needed.
 * Does nothing if the operator refuses the inputs or gives another type or shape. */
hc_status hc_graph_rewrite(hc_graph *graph, hc_node *node, const hc_node_spec *spec);
void hc_graph_drop_unused(hc_graph *graph);

static inline bool hc_is_constant(const hc_value *value) {
    return value && value->tensor.data;
}

static inline hc_value *hc_node_input(const hc_node *node, int index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

static inline hc_node_spec hc_node_spec_of(const hc_node *node) {
    return (hc_node_spec){node->op,     node->name,        node->attrs,
                          node->inputs, node->input_count, node->output_count};
}

/* Puts "node NAME (OP)" before the failure's message. */
hc_status hc_node_fail(hc_status status, const hc_node_spec *spec);
