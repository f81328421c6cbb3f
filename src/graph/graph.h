/* The graph IR. Values are dense here: layouts are chosen at load, for the CPU at hand.
 *
 * Adding a node (sink.h) infers its results, and computes them if its inputs are constant. If that
 * has to wait, for an input's shape or for numbers that decide a shape, the node and its results
 * stay *open*. Copying the graph onto better known inputs (copy.h) then takes it further.
 *
 * A graph is an hc_object, and its arena owns its nodes, values and names. One thread builds it,
 * and after that any number may read or copy it. Nothing here blocks or takes a lock. */
#pragma once

#include "base/alloc.h"
#include "graph/budget.h"
#include "graph/shapes.h"
#include "ops/operators.h"

enum { HC_MAX_BODIES = 2 };

#define HC_NO_INDEX SIZE_MAX

typedef struct hc_node hc_node;
typedef struct hc_graph hc_graph;

typedef struct hc_graph_value {
    hc_tensor tensor; /* absent if it is open; has data if it is a constant */
    size_t index;     /* in the graph's list */
    const char *name;
    hc_node *producer; /* NULL for a constant or an input */
    bool is_input;
    bool decides_shape; /* an open node is waiting for its numbers */
    size_t uses;        /* by live nodes, and as a graph output */
    uint64_t digest;    /* a hash of a constant's data, or 0 if it is yet to be taken */
    /* Of weights, as they are imported: the three inputs for DequantizeWeights, or NULL. */
    struct hc_graph_value *const *dequantized_from;
} hc_graph_value;

/* Operands are counted in bits, of which the last stands for all the rest too. */
enum { HC_LAST_OPERAND_BIT = 31 };
#define HC_ALL_OPERANDS UINT32_MAX

/* Which of a node's float32 operands the chip would hold in 16 bits. Zeroed, it has none. */
typedef struct hc_precision {
    hc_dtype narrow; /* float16 or bfloat16, or ACL_FLOAT for neither */
    uint32_t inputs, outputs;
    bool is_applied;         /* they are rounded here too, by nodes of their own */
    bool has_unfit_constant; /* among those inputs: one that is too large for float16 */
} hc_precision;

static inline bool hc_narrows_input(const hc_precision *precision, const hc_op *op, int input) {
    return precision->inputs >> HC_MIN(input, HC_LAST_OPERAND_BIT) & 1 &&
           !hc_is_shape_input(op, input);
}

static inline bool hc_narrows_output(const hc_precision *precision, int output) {
    return precision->outputs >> HC_MIN(output, HC_LAST_OPERAND_BIT) & 1;
}

struct hc_node {
    const hc_op *op;  /* from the table or, only while the node is open, a composite */
    const char *name; /* after fusion, the original names joined by + */
    hc_attrs attrs;
    int input_count, output_count;
    hc_graph_value **inputs; /* NULL where an optional one is absent */
    hc_graph_value **outputs;
    hc_graph *bodies[HC_MAX_BODIES]; /* of If and Loop. All that they use is passed as inputs. */
    hc_precision precision;
    bool dead;
};

typedef struct hc_port {
    const char *name;
    hc_graph_value *value;
    aclFormat format;
    /* These come from the value unless it is open. An open output is cast to the type, if any. */
    hc_dtype dtype;
    hc_shape_range range;
    bool has_aipp;
    bool has_chroma_rows; /* it is raw YUV420SP, with half as many rows again as its height */
} hc_port;

/* Static AIPP knows its images' shape. Dynamic AIPP's input is only [images, bytes]. */
static inline bool hc_port_has_dynamic_aipp(const hc_port *port) {
    return port->has_aipp && port->range.rank == 2;
}

static inline hc_port hc_open_port(const char *name, hc_graph_value *value) {
    return (hc_port){.name = name,
                     .value = value,
                     .format = ACL_FORMAT_ND,
                     .dtype = ACL_DT_UNDEFINED,
                     .range = HC_ANY_SHAPE};
}

/* Its range must be bounded. */
static inline hc_tensor hc_port_largest(const hc_port *port) {
    return hc_range_largest(&port->range, port->dtype);
}

typedef HC_VECTOR(hc_port) hc_ports;

// clang-format off
#define HC_OPTIMIZATIONS(X) \
    X(FOLDING, "folding") X(PATTERNS, "patterns") X(FUSION, "fusion") X(VIEWS, "views") \
    X(LAYOUTS, "layouts") X(PACKING, "packing") X(IN_PLACE, "in_place") X(REUSE, "reuse") \
    X(KERNELS, "kernels") X(WINOGRAD, "winograd") X(ATTENTION, "attention") \
    X(NARROWING, "narrowing") X(INTEGERS, "integers") X(CHAINS, "chains")
// clang-format on

typedef enum hc_optimization {
#define X(name, text) HC_OPTIMIZE_##name,
    HC_OPTIMIZATIONS(X)
#undef X
} hc_optimization;

/* To learn the types of a model's outputs, a copy of it may assume the least or the
 * most wherever the data decides. Such a copy is never run. */
typedef enum hc_guess { HC_NO_GUESS, HC_GUESS_LEAST, HC_GUESS_MOST } hc_guess;

struct hc_graph {
    hc_object object;
    hc_arena arena;
    hc_budget budget;
    const char *name;
    const char *soc; /* that it was converted for */
    bool multi_stream, allows_bfloat16;
    unsigned disabled;     /* a bit for each hc_optimization */
    bool is_strict;        /* a node that would stay open is an error */
    bool folds_everything; /* whatever it costs, and random numbers too */
    hc_guess guess;
    int stages_before; /* of a tail, in exec/partition.h */
    hc_graph *source;  /* of a converted, closed graph: the open one that it was made from */
    hc_gears gears;
    HC_VECTOR(hc_graph_value *) values;
    HC_VECTOR(hc_node *) nodes; /* each after those it depends on */
    hc_ports inputs, outputs;
    HC_VECTOR(void *) kept; /* bodies, and objects that own the data of constants */
};

/* What hc_graph_add_node is given. The graph keeps copies. */
typedef struct hc_node_spec {
    const hc_op *op;
    const char *name;
    hc_attrs attrs;
    hc_graph_value *const *inputs;
    int input_count, output_count;
    hc_graph *bodies[HC_MAX_BODIES];
    hc_precision precision; /* which only the source graph of a model has */
} hc_node_spec;

hc_status hc_graph_create(const char *name, hc_graph **graph);
/* An empty graph with the name and settings of another, which it keeps. */
hc_status hc_graph_create_like(hc_graph *model, hc_graph **graph);
/* An empty graph for a node of `outer`, which keeps it and pays for it. */
hc_status hc_graph_create_body(hc_graph *outer, hc_graph **body);
/* Ends a function that builds a graph: hands it over, or after a failure releases it. */
hc_status hc_graph_finish(hc_status status, hc_graph *graph, hc_graph **result);
/* Adds a reference to an object for the graph's lifetime. */
hc_status hc_graph_keep(hc_graph *graph, void *object);
char *hc_graph_copy_text(hc_graph *graph, const char *text);
/* Room for pointers to values, all NULL, for the graph's lifetime. */
hc_graph_value **hc_graph_value_list(hc_graph *graph, size_t count);

/* A constant, whose data must outlive the graph, or with no data the value for an input. */
hc_status hc_graph_add_value(hc_graph *graph, const char *name, hc_dtype dtype, size_t rank,
                             const int64_t *dims, const void *data, hc_graph_value **value);
hc_status hc_graph_add_open_value(hc_graph *graph, const char *name, hc_graph_value **value);
/* The same constant as one of another graph, whose data must outlive this one. */
hc_status hc_graph_share_constant(hc_graph *graph, const hc_graph_value *constant,
                                  hc_graph_value **value);
/* Adds an open value as the next input. The port's own value is ignored. */
hc_status hc_graph_add_open_input(hc_graph *graph, hc_port port, hc_graph_value **value);
/* Ports may be set in any order, and the gaps filled later. */
hc_status hc_graph_set_input(hc_graph *graph, size_t index, hc_port port);
hc_status hc_graph_set_output(hc_graph *graph, size_t index, hc_port port);
void hc_graph_clear_outputs(hc_graph *graph);
hc_status hc_graph_check_ports(const hc_graph *graph);
/* Fails with a list of the right names. */
hc_status hc_ports_find(const hc_port *ports, size_t count, const char *role, const char *name,
                        size_t *index);

/* For sink.c, which has added the outputs. */
hc_status hc_graph_append_node(hc_graph *graph, const hc_node_spec *spec, hc_graph_value **outputs);

/* Makes a node of one output compute it another way, and drops what only the old way needed.
 * Does nothing if the operator refuses the inputs or gives another type or shape. */
hc_status hc_graph_rewrite(hc_graph *graph, hc_node *node, const hc_node_spec *spec);
void hc_graph_drop_unused(hc_graph *graph);
/* For nodes that fuse. Many keep only their first names. NULL if memory has run out. */
const char *hc_join_names(hc_arena *arena, const char *first, const char *second);
/* NULL if the graph is closed, and so can be planned. */
hc_node *hc_graph_first_open(const hc_graph *graph);

static inline bool hc_graph_optimizes(const hc_graph *graph, hc_optimization which) {
    return !(graph->disabled >> which & 1);
}

/* Checks that its budget covers what it has taken, and `more` bytes. */
static inline hc_status hc_graph_afford(hc_graph *graph, size_t more) {
    return hc_budget_check(&graph->budget, &graph->arena, more);
}

static inline bool hc_is_constant(const hc_graph_value *value) {
    return value && value->tensor.data;
}

static inline bool hc_is_open(const hc_graph_value *value) {
    return value && !hc_present(&value->tensor);
}

/* Whether the numbers in an input decide the shape of a result. */
static inline bool hc_input_decides_shape(const hc_op *op, int input) {
    return !op->ignores_values && hc_is_shape_input(op, input);
}

static inline hc_graph_value *hc_node_input(const hc_node *node, int index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

static inline hc_node_spec hc_node_spec_of(const hc_node *node) {
    return (hc_node_spec){.op = node->op,
                          .name = node->name,
                          .attrs = node->attrs,
                          .inputs = node->inputs,
                          .input_count = node->input_count,
                          .output_count = node->output_count,
                          .bodies = {node->bodies[0], node->bodies[1]}};
}

/* With one input and one output. */
static inline hc_node_spec hc_unary_node(const hc_op *op, const char *name, hc_attrs attrs,
                                         hc_graph_value *const *input) {
    return (hc_node_spec){.op = op,
                          .name = name,
                          .attrs = attrs,
                          .inputs = input,
                          .input_count = 1,
                          .output_count = 1};
}

/* A kernel that has been inferred, and not planned. */
hc_status hc_node_infer(const hc_node_spec *spec, hc_kernel **kernel);
/* Puts "node NAME (OP)" before the failure's message. */
hc_status hc_node_fail(hc_status status, const hc_node_spec *spec);
