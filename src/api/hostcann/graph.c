#include "hostcann/graph.h"

#include <stdio.h>
#include <string.h>

#include "api/call.h"
#include "graph/sink.h"

const char *hcOperatorName(size_t index) {
    const hc_op *op = hc_kernel_op_at(index);
    return op ? op->name : NULL;
}

aclError hcGraphCreate(const char *name, hcGraph *graph) {
    hc_call call = hc_call_begin(__func__);
    hc_graph *g = NULL;
    void *handle = NULL;
    HC_NOT_NULL(&call, name);
    HC_NOT_NULL(&call, graph);
    HC_STEP(&call, hc_graph_create(name, &g));
    if (g) g->is_strict = true;
    HC_STEP(&call, hc_handle_open(HC_HANDLE_GRAPH, g, &handle));
    return HC_FINISH_WITH(&call, graph, handle);
}

aclError hcGraphDestroy(hcGraph graph) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_GRAPH, graph);
}

static hc_status find_value(const hc_graph *graph, hcValue id, hc_graph_value **value) {
    HC_REQUIRE(id >= 0 && (size_t)id < graph->values.count, HC_INVALID,
               "the graph has no value %lld", (long long)id);
    *value = graph->values.items[id];

    /* A call that failed may have left one behind. */
    bool is_complete = (*value)->producer || hc_is_constant(*value) || (*value)->is_input;
    HC_REQUIRE(is_complete, HC_INVALID, "value %lld was never completed", (long long)id);
    return HC_OK;
}

aclError hcGraphAddInput(hcGraph graph, size_t index, const char *name, const hcValueInfo *info,
                         aclFormat format, hcValue *value) {
    hc_call call = hc_call_begin(__func__);
    hc_graph *g = hc_arg(&call, HC_HANDLE_GRAPH, graph);
    hc_graph_value *v = NULL;
    HC_EXPECT(&call, name && info && value, "an argument is NULL");
    HC_STEP(&call, hc_graph_add_value(g, name, info->type, info->rank, info->dims, NULL, &v));
    HC_STEP(&call,
            hc_graph_set_input(g, index, (hc_port){.name = name, .value = v, .format = format}));
    return HC_FINISH_SETTING(&call, *value, (hcValue)v->index);
}

static hc_status add_constant(hc_graph *graph, const hcValueInfo *info, const void *data,
                              size_t size, hc_graph_value **value) {
    HC_TRY(hc_graph_add_value(graph, "constant", info->type, info->rank, info->dims, NULL, value));
    hc_tensor *t = &(*value)->tensor;
    HC_REQUIRE(size == hc_dense_bytes(t), HC_INVALID, "%s %s needs %zu bytes, and has %zu",
               hc_dtype_name(t->dtype), HC_SHAPE(t), hc_dense_bytes(t), size);
    t->data = hc_arena_copy(&graph->arena, data, size);
    return t->data ? HC_OK : HC_NO_MEMORY;
}

aclError hcGraphAddConstant(hcGraph graph, const hcValueInfo *info, const void *data, size_t size,
                            hcValue *value) {
    hc_call call = hc_call_begin(__func__);
    hc_graph *g = hc_arg(&call, HC_HANDLE_GRAPH, graph);
    hc_graph_value *v = NULL;
    HC_EXPECT(&call, info && value && (data || size == 0), "an argument is NULL");
    HC_STEP(&call, add_constant(g, info, data, size, &v));
    return HC_FINISH_SETTING(&call, *value, (hcValue)v->index);
}

static hc_status convert_attribute(const hcAttribute *from, hc_attr *to) {
    static const hc_attr_kind kinds[] = {[HC_ATTRIBUTE_INT64] = HC_ATTR_INTS,
                                         [HC_ATTRIBUTE_DOUBLE] = HC_ATTR_REALS,
                                         [HC_ATTRIBUTE_STRING] = HC_ATTR_STRING};
    bool has_kind = (unsigned)from->kind < HC_COUNT(kinds);
    bool is_string = from->kind == HC_ATTRIBUTE_STRING;
    bool is_empty_list = !is_string && from->count == 0;
    HC_REQUIRE(from->name && has_kind && (from->data || is_empty_list), HC_INVALID,
               "an attribute has no name, kind or data");

    *to = (hc_attr){.name = from->name,
                    .kind = kinds[from->kind],
                    .count = is_string ? 0 : from->count,
                    .data = from->data};
    return HC_OK;
}

static hc_status add_node(hc_graph *graph, const hcNode *node, hcValue *outputs) {
    const hc_op *op = hc_kernel_op_find(node->op);
    HC_REQUIRE(op, HC_UNKNOWN_OPERATOR, "there is no operator \"%s\"", node->op);
    HC_REQUIRE(node->inputCount <= HC_MAX_PORTS && node->outputCount <= HC_MAX_PORTS, HC_INVALID,
               "the node has too many operands");

    hc_graph_value **inputs = hc_graph_value_list(graph, node->inputCount + node->outputCount);
    hc_attr *attrs = hc_arena_alloc(&graph->arena, node->attributeCount, sizeof *attrs);
    if (!inputs || !attrs) return HC_NO_MEMORY;

    for (size_t i = 0; i < node->inputCount; i++)
        if (node->inputs[i] != HC_NO_VALUE) HC_TRY(find_value(graph, node->inputs[i], &inputs[i]));
    for (size_t i = 0; i < node->attributeCount; i++)
        HC_TRY(convert_attribute(&node->attributes[i], &attrs[i]));

    char default_name[64];
    snprintf(default_name, sizeof default_name, "%s_%zu", op->name, graph->nodes.count);
    hc_node_spec spec = {.op = op,
                         .name = node->name ? node->name : default_name,
                         .attrs = {.count = node->attributeCount, .items = attrs},
                         .inputs = inputs,
                         .input_count = (int)node->inputCount,
                         .output_count = (int)node->outputCount};

    hc_graph_value **results = inputs + node->inputCount;
    HC_TRY(hc_graph_add_node(graph, &spec, results));
    for (size_t i = 0; i < node->outputCount; i++) outputs[i] = (hcValue)results[i]->index;
    return HC_OK;
}

static bool is_filled_in(const hcNode *node) {
    bool has_inputs = node->inputs || node->inputCount == 0;
    bool has_attributes = node->attributes || node->attributeCount == 0;
    return node->op && has_inputs && has_attributes;
}

aclError hcGraphAddNode(hcGraph graph, const hcNode *node, hcValue *outputs) {
    hc_call call = hc_call_begin(__func__);
    hc_graph *g = hc_arg(&call, HC_HANDLE_GRAPH, graph);
    HC_EXPECT(&call, node && outputs && is_filled_in(node), "an argument is NULL");
    return HC_FINISH(&call, add_node(g, node, outputs));
}

static hc_status set_output(hc_graph *graph, size_t index, hcValue id) {
    hc_graph_value *value;
    HC_TRY(find_value(graph, id, &value));

    int position = 0;
    while (value->producer && value->producer->outputs[position] != value) position++;
    const char *name = hc_arena_printf(&graph->arena, "%s:%d", value->name, position);
    if (!name) return HC_NO_MEMORY;

    return hc_graph_set_output(graph, index,
                               (hc_port){.name = name, .value = value, .format = ACL_FORMAT_ND});
}

aclError hcGraphSetOutput(hcGraph graph, size_t index, hcValue value) {
    hc_call call = hc_call_begin(__func__);
    hc_graph *g = hc_arg(&call, HC_HANDLE_GRAPH, graph);
    return HC_FINISH(&call, set_output(g, index, value));
}

aclError hcGraphGetValueInfo(hcGraph graph, hcValue value, hcValueInfo *info) {
    hc_call call = hc_call_begin(__func__);
    hc_graph *g = hc_arg(&call, HC_HANDLE_GRAPH, graph);
    hc_graph_value *v = NULL;
    HC_NOT_NULL(&call, info);
    if (HC_STEP(&call, find_value(g, value, &v)) == HC_OK) {
        *info = (hcValueInfo){.type = v->tensor.dtype, .rank = (size_t)v->tensor.rank};
        memcpy(info->dims, v->tensor.dims, info->rank * sizeof *info->dims);
    }
    return hc_call_end(&call);
}
