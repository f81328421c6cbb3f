/* An elementwise operator is asked, with scalars. Any other of ONNX's gives results of its first
 * input's type, unless the table says otherwise. The rest have no rule unless they are listed. */
#include "graph/types.h"

#include <assert.h>

#include "graph/control.h"
#include "graph/onnx/onnx.h"
#include "ops/elementwise/map.h"

/* The first of these that the node has gives the type. */
typedef struct type_source {
    const char *attribute;
    int input;
    hc_dtype otherwise;
} type_source;

// clang-format off
#define AS_FIRST_INPUT ((hc_dtype)HC_DTYPE_LIMIT)
#define ALWAYS(dtype) {.input = HC_NO_INPUT, .otherwise = (dtype)}
#define AS_INPUT(index) {.input = (index), .otherwise = ACL_DT_UNDEFINED}
#define NAMED_BY(name, dtype) {.attribute = (name), .input = HC_NO_INPUT, .otherwise = (dtype)}
// clang-format on

static const type_source usual_source = {
    .attribute = "dtype", .input = 0, .otherwise = ACL_DT_UNDEFINED};

/* A row holds from `first_output` on, until a later row for the same operator takes over. */
static const struct {
    const hc_op *op; /* or the kernel that it extends */
    int first_output;
    type_source source;
} rules[] = {
    {&hc_op_Aipp, 0, {.attribute = "model_type", .input = HC_NO_INPUT, .otherwise = ACL_FLOAT}},
    {&hc_op_ArgMax, 0, ALWAYS(ACL_INT64)},
    {&hc_op_ArgMin, 0, ALWAYS(ACL_INT64)},
    {&hc_composite_Attention, 2, AS_INPUT(2)},
    {&hc_composite_Attention, 3, AS_INPUT(0)},
    {&hc_op_BitCast, 0, NAMED_BY("to", ACL_DT_UNDEFINED)},
    {&hc_composite_BlackmanWindow, 0, NAMED_BY("output_datatype", ACL_FLOAT)},
    {&hc_op_Cast, 0, NAMED_BY("to", ACL_DT_UNDEFINED)},
    {&hc_composite_CastLike, 0, AS_INPUT(1)},
    {&hc_composite_CommonLength, 0, ALWAYS(ACL_INT64)},
    {&hc_composite_ConstantOfShape, 0, {.input = 1, .otherwise = ACL_FLOAT}},
    {&hc_composite_ConvInteger, 0, ALWAYS(ACL_INT32)},
    {&hc_composite_DequantizeLinear,
     0,
     {.attribute = "output_dtype", .input = 1, .otherwise = ACL_DT_UNDEFINED}},
    {&hc_composite_Dropout, 1, ALWAYS(ACL_BOOL)},
    {&hc_composite_DynamicQuantizeLinear, 0, ALWAYS(ACL_UINT8)},
    {&hc_composite_DynamicQuantizeLinear, 1, ALWAYS(ACL_FLOAT)},
    {&hc_composite_DynamicQuantizeLinear, 2, ALWAYS(ACL_UINT8)},
    {&hc_composite_HammingWindow, 0, NAMED_BY("output_datatype", ACL_FLOAT)},
    {&hc_composite_HannWindow, 0, NAMED_BY("output_datatype", ACL_FLOAT)},
    {&hc_op_LayerNormalization, 1, ALWAYS(ACL_FLOAT)},
    {&hc_op_LinearAttention, 1, {.input = 3, .otherwise = AS_FIRST_INPUT}},
    {&hc_composite_MatMulInteger, 0, ALWAYS(ACL_INT32)},
    {&hc_op_MaxPool, 1, ALWAYS(ACL_INT64)},
    {&hc_op_NarrowFloat, 0, NAMED_BY("to", ACL_DT_UNDEFINED)},
    {&hc_composite_NonMaxSuppression, 0, ALWAYS(ACL_INT64)},
    {&hc_composite_NonZero, 0, ALWAYS(ACL_INT64)},
    {&hc_composite_OneHot, 0, AS_INPUT(2)},
    {&hc_op_Pack, 0, NAMED_BY("output_type", ACL_UINT8)},
    {&hc_composite_PlaceFirstAxis, 0, AS_INPUT(0)},
    {&hc_composite_QLinearConv, 0, AS_INPUT(7)},
    {&hc_composite_QLinearMatMul, 0, AS_INPUT(7)},
    {&hc_composite_QuantizeLinear,
     0,
     {.attribute = "output_dtype", .input = 2, .otherwise = ACL_UINT8}},
    {&hc_composite_RoundToHalf, 0, AS_INPUT(0)},
    {&hc_op_Shape, 0, ALWAYS(ACL_INT64)},
    {&hc_composite_Size, 0, ALWAYS(ACL_INT64)},
    {&hc_composite_SplitPart, 0, AS_INPUT(0)},
    {&hc_op_TopK, 1, ALWAYS(ACL_INT64)},
    {&hc_composite_Unique, 1, ALWAYS(ACL_INT64)},
    {&hc_op_Unpack, 0, ALWAYS(ACL_UINT8)},

    /* These stand for ONNX Runtime's and Ascend's own. */
    {&hc_composite_AscendDequant, 0, ALWAYS(ACL_FLOAT)},
    {&hc_composite_AscendQuant, 0, ALWAYS(ACL_INT8)},
    {&hc_op_BlockedMatMul, 0, AS_INPUT(0)},
    {&hc_composite_EmbedLayerNormalization, 0, AS_INPUT(2)},
    {&hc_composite_EmbedLayerNormalization, 1, ALWAYS(ACL_INT32)},
    {&hc_composite_EmbedLayerNormalization, 2, AS_INPUT(2)},
    {&hc_composite_GatherBlockQuantized, 0, AS_INPUT(2)},
    {&hc_composite_GroupQueryAttention, 0, AS_INPUT(0)},
    {&hc_composite_MultiHeadAttention, 0, AS_INPUT(0)},
    {&hc_composite_ProjectedAttention, 0, AS_INPUT(0)},
    {&hc_op_RotateByPosition, 0, AS_INPUT(0)},
    {&hc_composite_SkipLayerNormalization, 0, AS_INPUT(0)},
    {&hc_composite_SkipSimplifiedLayerNormalization, 0, AS_INPUT(0)},
};

/* NULL if there is no rule. */
static const type_source *source_for(const hc_op *op, int output) {
    const type_source *source = hc_onnx_has_operator(op->name) ? &usual_source : NULL;
    for (size_t i = 0; i < HC_COUNT(rules); i++) {
        bool is_for_op = rules[i].op == op || rules[i].op == op->extends;
        if (is_for_op && rules[i].first_output <= output) source = &rules[i].source;
    }
    return source;
}

/* In what follows, `types` has an entry for each value of the node's graph, by index. */
static hc_dtype type_by_rule(const hc_node *node, int output, const hc_dtype *types) {
    const type_source *source = source_for(node->op, output);
    if (!source) return ACL_DT_UNDEFINED;

    if (source->attribute && hc_attr_find(node->attrs, source->attribute))
        return (hc_dtype)hc_attr_int(node->attrs, source->attribute, ACL_DT_UNDEFINED);

    const hc_graph_value *input =
        source->input == HC_NO_INPUT ? NULL : hc_node_input(node, source->input);
    if (!input && source->otherwise == AS_FIRST_INPUT) input = node->inputs[0];
    return input ? types[input->index] : source->otherwise;
}

static hc_status infer_elementwise(const hc_node *node, hc_dtype *types) {
    assert(node->input_count <= HC_MAP_INPUTS);
    hc_tensor scalars[HC_MAP_INPUTS];
    for (int i = 0; i < node->input_count; i++)
        scalars[i] = (hc_tensor){.dtype = types[node->inputs[i]->index]};

    /* If it refuses these types, the result has none. */
    hc_kernel *kernel;
    hc_status status =
        hc_kernel_create(node->op, node->attrs, scalars, node->input_count, 1, &kernel);
    if (status != HC_OK) return status == HC_NO_MEMORY ? status : HC_OK;

    types[node->outputs[0]->index] = hc_kernel_output(kernel, 0)->dtype;
    hc_release(kernel);
    return HC_OK;
}

/* With the types of the closed values filled in, for hc_free. NULL if there is no memory. */
static hc_dtype *create_types(const hc_graph *graph) {
    hc_dtype *types = hc_alloc_array(graph->values.count, sizeof *types);
    for (size_t i = 0; types && i < graph->values.count; i++)
        types[i] = graph->values.items[i]->tensor.dtype;
    return types;
}

static hc_status infer_nodes(const hc_graph *graph, hc_dtype *types);

/* The body's inputs are the node's from `first_input` on, and its outputs from `first_output` on
 * are the node's. */
static hc_status infer_body(const hc_node *node, const hc_graph *body, size_t first_input,
                            size_t first_output, hc_dtype *types) {
    bool matches = first_input + body->inputs.count <= (size_t)node->input_count &&
                   first_output + (size_t)node->output_count == body->outputs.count;
    if (!matches) return HC_OK;

    hc_dtype *inner = create_types(body);
    if (!inner) return HC_NO_MEMORY;
    for (size_t i = 0; i < body->inputs.count; i++) {
        const hc_graph_value *given = node->inputs[first_input + i];
        if (given) inner[body->inputs.items[i].value->index] = types[given->index];
    }
    if (node->op == &hc_composite_Loop) {
        inner[body->inputs.items[HC_LOOP_LIMIT].value->index] = ACL_INT64;
        inner[body->inputs.items[HC_LOOP_CONDITION].value->index] = ACL_BOOL;
    }

    hc_status status = infer_nodes(body, inner);
    for (int i = 0; i < node->output_count; i++) {
        hc_dtype found = inner[body->outputs.items[first_output + (size_t)i].value->index];
        if (found != ACL_DT_UNDEFINED) types[node->outputs[i]->index] = found;
    }
    hc_free(inner);
    return status;
}

/* control.h lists the operands of If and Loop. */
static hc_status infer_node(const hc_node *node, hc_dtype *types) {
    if (hc_is_elementwise(node->op)) return infer_elementwise(node, types);
    if (node->op == &hc_composite_Loop) return infer_body(node, node->bodies[0], 0, 1, types);
    if (node->op == &hc_composite_If) {
        HC_TRY(infer_body(node, node->bodies[0], 1, 0, types));
        return infer_body(node, node->bodies[1], 1 + node->bodies[0]->inputs.count, 0, types);
    }

    for (int i = 0; i < node->output_count; i++)
        types[node->outputs[i]->index] = type_by_rule(node, i, types);
    return HC_OK;
}

static hc_status infer_nodes(const hc_graph *graph, hc_dtype *types) {
    HC_FOREACH (node, &graph->nodes)
        if (hc_is_open((*node)->outputs[0])) HC_TRY(infer_node(*node, types));
    return HC_OK;
}

hc_status hc_infer_types(const hc_graph *graph, hc_dtype **result) {
    hc_dtype *types = create_types(graph);
    if (!types) return HC_NO_MEMORY;
    HC_FOREACH (input, &graph->inputs) types[input->value->index] = input->dtype;

    hc_status status = infer_nodes(graph, types);
    if (status == HC_OK)
        *result = types;
    else
        hc_free(types);
    return status;
}

hc_status hc_infer_output_types(hc_graph *graph) {
    hc_dtype *types;
    HC_TRY(hc_infer_types(graph, &types));
    HC_FOREACH (output, &graph->outputs)
        if (output->dtype == ACL_DT_UNDEFINED) output->dtype = types[output->value->index];
    hc_free(types);
    return HC_OK;
}
