/* Walking an ONNX model: inputs, nodes and outputs. */
#include "base/log.h"
#include "graph/onnx/importer.h"

/* Nodes need no name in ONNX, but their first output has one. Inside a function, the call's goes
 * first. */
static const char *name_of(const hc_onnx_scope *scope, const onnx_node *node) {
    const char *own = hc_proto_text(node->name);
    if (!*own && node->n_output > 0) own = node->output[0];

    if (!scope->caller) return own;
    return hc_arena_printf(&scope->graph->arena, "%s/%s", scope->caller->spec.name, own);
}

/* An operand with no name is absent. Those at the end are not counted. */
static hc_status gather_operands(hc_onnx_call *call) {
    const onnx_node *node = call->node;
    size_t input_count = node->n_input, output_count = node->n_output;
    bool counts_unnamed = call->schema && call->schema->counts_unnamed_outputs;
    while (!counts_unnamed && output_count > 0 && !*node->output[output_count - 1]) output_count--;
    HC_REQUIRE(output_count > 0, HC_INVALID, "it has no output");
    HC_REQUIRE(HC_MAX(input_count, output_count) <= HC_MAX_PORTS, HC_INVALID,
               "it has more than %d inputs or outputs", HC_MAX_PORTS);

    hc_graph_value **inputs = hc_graph_value_list(call->scope->graph, input_count + output_count);
    if (!inputs) return HC_NO_MEMORY;
    call->outputs = inputs + input_count;

    for (size_t i = 0; i < input_count; i++)
        if (*node->input[i]) HC_TRY(hc_onnx_look_up(call->scope, node->input[i], &inputs[i]));
    while (input_count > 0 && !inputs[input_count - 1]) input_count--;

    call->spec.inputs = inputs;
    call->spec.input_count = (int)input_count;
    call->spec.output_count = (int)output_count;
    return HC_OK;
}

static hc_status prepare_call(hc_onnx_call *call) {
    HC_TRY(hc_graph_afford(call->scope->graph, 0));
    HC_TRY(gather_operands(call));
    return hc_onnx_gather_attributes(call);
}

static hc_status define_outputs(const hc_onnx_call *call) {
    for (int i = 0; i < call->spec.output_count; i++) {
        const char *name = call->node->output[i];
        hc_graph_value *value = call->outputs[i];
        if (!*name || !value) continue;

        if (hc_is_open(value) && value->producer) value->name = name;
        HC_TRY(hc_onnx_define(call->scope, name, value));
    }
    return HC_OK;
}

static hc_status import_nodes(hc_onnx_scope *scope, onnx_node *const *nodes, size_t count);

static hc_status inline_call(const hc_onnx_call *call, const onnx_function *f) {
    size_t input_count = (size_t)call->spec.input_count;
    size_t output_count = (size_t)call->spec.output_count;
    HC_REQUIRE(input_count <= f->n_input && output_count <= f->n_output, HC_INVALID,
               "node \"%s\" has more inputs or outputs than the function %s", call->spec.name,
               hc_proto_text(f->name));

    hc_onnx_scope inner = {.importer = call->scope->importer,
                           .graph = call->scope->graph,
                           .caller = call,
                           .function = f,
                           .depth = call->scope->depth + 1};
    for (size_t i = 0; i < f->n_input; i++)
        HC_TRY(hc_onnx_define(&inner, f->input[i], i < input_count ? call->spec.inputs[i] : NULL));

    HC_TRY(import_nodes(&inner, f->node, f->n_node));
    for (size_t i = 0; i < output_count; i++)
        HC_TRY(hc_onnx_look_up(&inner, f->output[i], &call->outputs[i]));
    return HC_OK;
}

static hc_status import_node(hc_onnx_scope *scope, const onnx_node *node) {
    const char *type = hc_proto_text(node->op_type);
    hc_onnx_call call = {.scope = scope,
                         .node = node,
                         .opset = hc_onnx_opset(scope, node->domain),
                         .spec.name = name_of(scope, node)};
    if (!call.spec.name) return HC_NO_MEMORY;

    const onnx_function *function = hc_onnx_function_for(scope->importer->model, node);
    if (!function && hc_onnx_is_standard(node->domain))
        call.schema = hc_onnx_schema_for(type, call.opset);

    hc_status status = prepare_call(&call);
    if (status == HC_OK && !function) status = hc_onnx_translate(&call);
    if (status != HC_OK) return hc_fail_within(status, "node \"%s\" (%s)", call.spec.name, type);

    /* A failure in there names the inner node, whose name begins with the call's. */
    if (function) HC_TRY(inline_call(&call, function));
    return define_outputs(&call);
}

static hc_status import_nodes(hc_onnx_scope *scope, onnx_node *const *nodes, size_t count) {
    HC_REQUIRE(scope->depth <= HC_MAX_NESTING, HC_INVALID,
               "graphs and functions are nested more than %d deep", HC_MAX_NESTING);
    scope->importer->node_count += count;
    HC_REQUIRE(scope->importer->node_count <= HC_MAX_NODES, HC_INVALID,
               "the model has more than %d nodes", HC_MAX_NODES);

    return hc_onnx_import_in_order(scope, nodes, count, import_node);
}

static hc_status import_weights(hc_onnx_scope *scope, const onnx_graph *source) {
    for (size_t i = 0; i < source->n_sparse_initializer; i++) {
        const onnx_sparse_tensor *tensor = source->sparse_initializer[i];
        const char *name = tensor->values ? hc_proto_text(tensor->values->name) : "";
        hc_graph_value *value;
        HC_TRY(hc_onnx_sparse_constant(scope, tensor, name, &value));
        HC_TRY(hc_onnx_define(scope, name, value));
    }

    for (size_t i = 0; i < source->n_initializer; i++) {
        const onnx_tensor *tensor = source->initializer[i];
        hc_graph_value *value;
        HC_TRY(hc_onnx_constant(scope, tensor, hc_proto_text(tensor->name), &value));
        HC_TRY(hc_onnx_define(scope, tensor->name, value));
    }
    return HC_OK;
}

static hc_status read_shape(const Hc__Onnx__TypeProto__Tensor *type, hc_shape_range *range) {
    size_t rank = type->shape->n_dim;
    HC_REQUIRE(rank <= HC_MAX_RANK, HC_UNSUPPORTED, "it has %zu dimensions, and the limit is %d",
               rank, HC_MAX_RANK);

    range->rank = (int)rank;
    for (size_t d = 0; d < rank; d++) {
        int64_t size = type->shape->dim[d]->dim_value;
        bool is_fixed = type->shape->dim[d]->has_dim_value && size >= 0;
        range->low[d] = is_fixed ? size : 0;
        range->high[d] = is_fixed ? size : HC_NO_BOUND;
    }
    return hc_range_check(range);
}

/* Leaves the type undefined, and the shape free, where the model does not give them. */
static hc_status read_port(const onnx_value_info *info, hc_port *port) {
    *port = hc_open_port(hc_proto_text(info->name), NULL);
    if (!info->type) return HC_OK;

    /* Our onnx.proto leaves the other kinds out, so they arrive as unknown fields. */
    const Hc__Onnx__TypeProto__Tensor *type = info->type->tensor_type;
    HC_REQUIRE(type || !info->type->base.n_unknown_fields, HC_UNSUPPORTED,
               "it is not a tensor; sequences, maps and optionals are not supported");
    if (!type) return HC_OK;

    if (type->elem_type) HC_TRY(hc_onnx_dtype(type->elem_type, &port->dtype));
    return type->shape ? read_shape(type, &port->range) : HC_OK;
}

static hc_status import_output(hc_onnx_scope *scope, const onnx_value_info *info) {
    hc_port port;
    HC_TRY(read_port(info, &port));
    HC_TRY(hc_onnx_look_up(scope, port.name, &port.value));
    HC_REQUIRE(port.value, HC_INVALID, "it is absent");
    return hc_graph_set_output(scope->graph, scope->graph->outputs.count, port);
}

static hc_status import_outputs(hc_onnx_scope *scope, const onnx_graph *source) {
    for (size_t i = 0; i < source->n_output; i++) {
        hc_status status = import_output(scope, source->output[i]);
        if (status != HC_OK)
            return hc_fail_within(status, "output \"%s\"", hc_proto_text(source->output[i]->name));
    }
    return hc_graph_check_ports(scope->graph);
}

static hc_status import_subgraph(const hc_onnx_call *call, hc_onnx_scope *scope,
                                 const onnx_graph *source, hc_onnx_input_binder *bind) {
    HC_TRY(import_weights(scope, source));
    if (bind) HC_TRY(bind(call, scope, source));
    HC_TRY(import_nodes(scope, source->node, source->n_node));
    HC_TRY(import_outputs(scope, source));
    hc_graph_drop_unused(scope->graph);
    return HC_OK;
}

static hc_status import_input(hc_onnx_scope *scope, const onnx_value_info *info) {
    hc_port port;
    hc_graph_value *value;
    HC_TRY(read_port(info, &port));
    HC_REQUIRE(port.dtype != ACL_DT_UNDEFINED, HC_INVALID, "it has no type");
    HC_TRY(hc_graph_add_open_input(scope->graph, port, &value));
    return hc_onnx_define(scope, port.name, value);
}

static hc_status import_graph(hc_importer *importer, const onnx_graph *source) {
    hc_onnx_scope scope = {.importer = importer, .graph = importer->graph};
    HC_TRY(import_weights(&scope, source));

    for (size_t i = 0; i < source->n_input; i++) {
        /* Older models list their weights as inputs too. */
        const char *name = hc_proto_text(source->input[i]->name);
        if (hc_onnx_is_weight(&scope, name)) continue;

        hc_status status = import_input(&scope, source->input[i]);
        if (status != HC_OK) return hc_fail_within(status, "input \"%s\"", name);
    }

    HC_TRY(import_nodes(&scope, source->node, source->n_node));
    return import_outputs(&scope, source);
}

static hc_status parse_model(hc_importer *importer, const hc_bytes *file) {
    const char *origin = importer->path ? importer->path : "the model in memory";
    onnx_model *model;
    hc_status status = hc_proto_unpack(&hc__onnx__model_proto__descriptor, file->data, file->size,
                                       &importer->graph->arena, &model);
    if (status != HC_OK && status != HC_CANNOT_PARSE) return hc_fail_within(status, "%s", origin);
    HC_REQUIRE(status == HC_OK && model->graph && model->n_opset_import, HC_CANNOT_PARSE,
               "%s is not an ONNX model, or is truncated or damaged", origin);
    HC_TRY(hc_onnx_index_functions(model));

    importer->model = model;
    int64_t opset = hc_onnx_opset(&(hc_onnx_scope){.importer = importer}, NULL);
    hc_log(ACL_INFO, "%s: opset %lld, %zu nodes", origin, (long long)opset, model->graph->n_node);

    importer->graph->budget.source_size = (double)file->size;
    importer->graph->name = *hc_proto_text(model->graph->name) ? model->graph->name : "model";
    importer->graph->disabled = importer->options->disabled;
    return HC_OK;
}

/* Takes over the bytes. `path` is NULL if they came from no file. */
static hc_status import_bytes(hc_bytes *bytes, const char *path, const hc_compile_options *options,
                              hc_graph **graph) {
    hc_importer importer = {.path = path, .options = options, .import_subgraph = import_subgraph};
    hc_status status = hc_graph_create("", &importer.graph);
    if (status == HC_OK) status = parse_model(&importer, bytes);
    hc_release(bytes);
    if (status == HC_OK) status = import_graph(&importer, importer.model->graph);
    return hc_graph_finish(status, importer.graph, graph);
}

hc_status hc_onnx_import(const char *path, const hc_compile_options *options, hc_graph **graph) {
    hc_bytes *bytes;
    HC_TRY(hc_bytes_map(path, &bytes));
    return import_bytes(bytes, path, options, graph);
}

hc_status hc_onnx_import_memory(const void *data, size_t size, const hc_compile_options *options,
                                hc_graph **graph) {
    hc_bytes *bytes;
    HC_TRY(hc_bytes_borrow(data, size, &bytes));
    return import_bytes(bytes, NULL, options, graph);
}
