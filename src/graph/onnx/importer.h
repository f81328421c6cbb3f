/* What the parts of the ONNX importer share. One thread does an import, and takes no lock.
 *
 * The graph's arena owns the parsed model, and all the names and values that come from it. A model
 * that breaks ONNX's rules gives HC_INVALID, and one that we cannot run HC_UNSUPPORTED. Messages do
 * not name the node, since import.c puts that in front. */
#pragma once

#include "base/file.h"
#include "graph/onnx/onnx.h"
#include "graph/proto.h"
#include "graph/sink.h"
#include "onnx.pb-c.h"

typedef Hc__Onnx__AttributeProto onnx_attribute;
typedef Hc__Onnx__FunctionProto onnx_function;
typedef Hc__Onnx__GraphProto onnx_graph;
typedef Hc__Onnx__ModelProto onnx_model;
typedef Hc__Onnx__NodeProto onnx_node;
typedef Hc__Onnx__SparseTensorProto onnx_sparse_tensor;
typedef Hc__Onnx__TensorProto onnx_tensor;
typedef Hc__Onnx__ValueInfoProto onnx_value_info;

typedef struct hc_onnx_call hc_onnx_call;
typedef struct hc_onnx_scope hc_onnx_scope;

/* Defines a subgraph's inputs. */
typedef hc_status hc_onnx_input_binder(const hc_onnx_call *call, hc_onnx_scope *scope,
                                       const onnx_graph *source);

typedef struct hc_importer {
    const char *path; /* NULL for a model that was given as bytes */
    const hc_compile_options *options;
    const onnx_model *model;
    hc_graph *graph; /* the outermost. Its arena also holds the parsed model. */
    RB_HEAD(hc_external_files, hc_external_file) files;
    size_t node_count; /* so far, with those of subgraphs and of each call to a function */
    int detours;       /* nodes that are being imported early, for a subgraph that reads them */

    /* How a node with a subgraph goes back to the walk in import.c. `bind` may be NULL. */
    hc_status (*import_subgraph)(const hc_onnx_call *call, hc_onnx_scope *scope,
                                 const onnx_graph *source, hc_onnx_input_binder *bind);
} hc_importer;

typedef hc_status hc_onnx_node_importer(hc_onnx_scope *scope, const onnx_node *node);

/* How far the import of a scope's nodes has come. It is order.c's. */
typedef struct hc_onnx_order {
    onnx_node *const *nodes;
    struct hc_onnx_turn *turns;   /* for each node */
    struct hc_onnx_maker *makers; /* for each of their outputs, or NULL until one is looked for */
    size_t count, maker_count;
    hc_onnx_node_importer *import_node;
    /* Imports the node that is yet to make a value, if there is one. NULL before any node. */
    hc_status (*import_early)(hc_onnx_scope *scope, const char *name);
} hc_onnx_order;

/* The names of one graph, subgraph or function call. */
struct hc_onnx_scope {
    hc_importer *importer;
    hc_graph *graph;
    RB_HEAD(hc_onnx_names, hc_onnx_name) names;
    hc_onnx_order order;
    struct hc_onnx_scope *outer;          /* for a subgraph, which can see its names */
    HC_VECTOR(hc_graph_value *) captures; /* values of `outer` that have become inputs here */
    const hc_onnx_call *caller;           /* inside a function */
    const onnx_function *function;        /* likewise */
    int depth;                            /* of subgraphs and calls. The model's own graph has 0. */
};

/* One version of a standard operator. It holds until the next, whose signature differs. */
typedef struct hc_onnx_schema {
    const char *name;
    int since; /* an opset */
    int min_inputs, max_inputs;
    bool counts_unnamed_outputs; /* even at the end, where optional ones are just left out */
    const char *attributes;      /* as for hc_attrs_check, with t for a tensor and g for a graph */
    const char *required;        /* names of attributes */
} hc_onnx_schema;

/* One node on its way in. */
struct hc_onnx_call {
    hc_onnx_scope *scope;
    const onnx_node *node;
    int64_t opset;
    const hc_onnx_schema *schema; /* NULL unless the operator is a standard one */
    size_t attribute_count;
    onnx_attribute *attributes; /* with references to a function's own filled in */
    hc_node_spec spec;          /* with the name, the inputs and the counts */
    hc_graph_value **outputs;
};

/* ---- scope.c ---- */

/* NULL stands for an optional value that is absent. */
hc_status hc_onnx_define(hc_onnx_scope *scope, const char *name, hc_graph_value *value);
bool hc_onnx_is_defined(hc_onnx_scope *scope, const char *name);
/* Whether the name is that of a constant of this very scope. */
bool hc_onnx_is_weight(hc_onnx_scope *scope, const char *name);
/* A value of an outer scope is captured: it becomes an input of each subgraph on the way. */
hc_status hc_onnx_look_up(hc_onnx_scope *scope, const char *name, hc_graph_value **value);

/* ---- order.c ---- */

/* Calls `import_node` for each node, after those that make its inputs. */
hc_status hc_onnx_import_in_order(hc_onnx_scope *scope, onnx_node *const *nodes, size_t count,
                                  hc_onnx_node_importer *import_node);

/* ---- tensors.c ---- */

hc_status hc_onnx_dtype(int64_t onnx_type, hc_dtype *dtype);
/* May map a file of external data, which the graph then keeps. */
hc_status hc_onnx_constant(const hc_onnx_scope *scope, const onnx_tensor *tensor, const char *name,
                           hc_graph_value **value);
/* The constant is dense. */
hc_status hc_onnx_sparse_constant(const hc_onnx_scope *scope, const onnx_sparse_tensor *tensor,
                                  const char *name, hc_graph_value **value);

/* ---- schemas.c ---- */

/* NULL if ONNX has no such operator. For one that is newer than the opset, its first version. */
const hc_onnx_schema *hc_onnx_schema_for(const char *type, int64_t opset);
hc_status hc_onnx_check_schema(const hc_onnx_call *call);
/* Adds an Unknown node, which names the operator and its opset. */
hc_status hc_onnx_unknown(hc_onnx_call *call);

/* ---- functions.c ---- */

/* Sorts the model's functions, for hc_onnx_function_for. */
hc_status hc_onnx_index_functions(onnx_model *model);
/* NULL if the node calls none. */
const onnx_function *hc_onnx_function_for(const onnx_model *model, const onnx_node *node);
/* Fills in the call's attributes. */
hc_status hc_onnx_gather_attributes(hc_onnx_call *call);
const onnx_attribute *hc_onnx_attribute(const hc_onnx_call *call, const char *name);
/* 0 if the domain is not imported. */
int64_t hc_onnx_opset(const hc_onnx_scope *scope, const char *domain);
bool hc_onnx_is_standard(const char *domain);

/* ---- emit.c: each of the statuses is a translation's, unless it only checks ---- */

/* NULL if it is absent. It is open, and so has no type or shape, unless it is a constant. */
static inline hc_value hc_onnx_input(const hc_onnx_call *call, int index) {
    return index < call->spec.input_count ? hc_as_value(call->spec.inputs[index]) : NULL;
}

static inline hc_graph_sink hc_onnx_sink(const hc_onnx_call *call) {
    return hc_graph_sink_for(call->scope->graph, &call->spec);
}

/* For a node of one output. `attributes` is as for hc_attrs_check. */
hc_status hc_onnx_check_counts(const hc_onnx_call *call, int required, int most,
                               const char *attributes);
hc_status hc_onnx_add_as_it_stands(hc_onnx_call *call);
hc_status hc_onnx_add_with_defaults(hc_onnx_call *call, hc_attrs defaults);
/* Leaves the node open even if its inputs are constant, so that its readers can still see it. */
hc_status hc_onnx_defer(hc_onnx_call *call);
/* Makes what was emitted the node's one output. */
hc_status hc_onnx_finish(hc_onnx_call *call, const hc_emitter *e, hc_value result);

/* ---- extensions.c ---- */

typedef struct hc_onnx_extension {
    const char *domain, *type;
    const hc_op *op; /* for the call's spec, or NULL */
    hc_status (*translate)(hc_onnx_call *call);
} hc_onnx_extension;

/* NULL unless the node's operator is one outside the standard that we know. */
const hc_onnx_extension *hc_onnx_extension_for(const onnx_node *node);

/* ---- nodes.c, control.c, sequences.c ---- */

/* Each adds nodes to the scope's graph, and fills in the call's outputs. */
hc_status hc_onnx_translate(hc_onnx_call *call);
hc_status hc_onnx_if(hc_onnx_call *call);
hc_status hc_onnx_loop(hc_onnx_call *call);
hc_status hc_onnx_scan(hc_onnx_call *call);
hc_status hc_onnx_sequence_at(hc_onnx_call *call);
hc_status hc_onnx_concat_sequence(hc_onnx_call *call);

/* ---- quantized.c ---- */

hc_status hc_onnx_dequantize(hc_onnx_call *call);
/* A convolution or a product. */
hc_status hc_onnx_layer(hc_onnx_call *call);

/* ---- ascend.c ---- */

/* Whether a factor of a convolution or a product comes from an AscendQuant. */
bool hc_onnx_follows_ascend_quant(const hc_onnx_call *call);
hc_status hc_onnx_ascend_layer(hc_onnx_call *call);
hc_status hc_onnx_ascend_dequant(hc_onnx_call *call);

/* ---- blocked.c ---- */

/* Whether a DequantizeLinear should be deferred, so that its low-bit weights can stay packed. */
bool hc_onnx_makes_blocked_weights(const hc_onnx_call *call);
/* Whether the node is a MatMul by such weights. */
bool hc_onnx_has_blocked_weights(const hc_onnx_call *call);
hc_status hc_onnx_blocked_layer(hc_onnx_call *call);
