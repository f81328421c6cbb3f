/* Walking an ONNX graph: names, inputs, nodes and outputs. */
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "graph/onnx/importer.h"

enum { OLDEST_OPSET = 7, DEEPEST_SUBGRAPH = 16 };

typedef struct hc_onnx_name {
    const char *text;
    hc_value *value; /* NULL for an output of a node that we do not compute */
    RB_ENTRY(hc_onnx_name) link;
} hc_onnx_name;

static int by_text(const hc_onnx_name *a, const hc_onnx_name *b) {
    return strcmp(a->text, b->text);
}

RB_GENERATE_INTERNAL(hc_onnx_names, hc_onnx_name, link, by_text, __attribute__((unused)) static)

static hc_onnx_name *find_name(hc_importer *importer, const char *text) {
    return RB_FIND(hc_onnx_names, &importer->names, &((hc_onnx_name){.text = hc_proto_text(text)}));
}

static hc_status define(hc_importer *importer, const char *text, hc_value *value) {
    hc_onnx_name *name = hc_arena_alloc(&importer->graph->arena, 1, sizeof *name);
    if (!name) return HC_NO_MEMORY;
    *name = (hc_onnx_name){.text = hc_proto_text(text), .value = value};
    HC_REQUIRE(!RB_INSERT(hc_onnx_names, &importer->names, name), HC_INVALID,
               "the value \"%s\" is defined twice", name->text);
    return HC_OK;
}

static hc_status look_up(hc_importer *importer, const char *text, const char *user,
                         hc_value **value) {
    const hc_onnx_name *name = find_name(importer, text);
    HC_REQUIRE(name, HC_INVALID, "\"%s\" needs the value \"%s\", which nothing before it produces",
               user, hc_proto_text(text));
    HC_REQUIRE(name->value, HC_INVALID,
               "\"%s\" needs the value \"%s\", an optional output that is not supported", user,
               text);
    *value = name->value;
    return HC_OK;
}

static bool is_standard(const char *domain) {
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

static int64_t opset_of(const Hc__Onnx__ModelProto *model, const char *domain) {
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const char *listed = model->opset_import[i]->domain;
        if (is_standard(domain) ? is_standard(listed) : strcmp(hc_proto_text(listed), domain) == 0)
            return model->opset_import[i]->version;
    }
    return 0;
}

/* Nodes need no name in ONNX, but their first output has one. */
static const char *name_of(const onnx_node *node) {
    return node->name && *node->name ? node->name : node->n_output ? node->output[0] : "";
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
static hc_status list_unsupported(hc_importer *importer, const Hc__Onnx__ModelProto *model,
                                  const onnx_graph *graph, int depth) {
    HC_REQUIRE(depth <= DEEPEST_SUBGRAPH, HC_INVALID, "its graphs are nested more than %d deep",
               DEEPEST_SUBGRAPH);
    for (size_t i = 0; i < graph->n_node; i++) {
        const onnx_node *node = graph->node[i];
        if (!is_standard(node->domain) || !hc_onnx_supports(hc_proto_text(node->op_type))) {
            char type[512];
            snprintf(type, sizeof type, "%s::%lld::%s",
                     is_standard(node->domain) ? "ai.onnx" : node->domain,
                     (long long)opset_of(model, node->domain), hc_proto_text(node->op_type));
            importer->unsupported_count++;
            if (importer->options->on_unsupported)
                importer->options->on_unsupported(importer->options->context, name_of(node), type);
        }
        for (size_t j = 0; j < node->n_attribute; j++) {
            const onnx_attribute *a = node->attribute[j];
            onnx_graph *inner;
            if (!a->has_g) continue;
            HC_TRY(hc_proto_unpack(&hc__onnx__graph_proto__descriptor, a->g.data, a->g.len,
                                   &importer->graph->arena, &inner));
            HC_TRY(list_unsupported(importer, model, inner, depth + 1));
        }
    }
    return HC_OK;
}

static hc_status choose_shape(const hc_importer *importer, const onnx_value_info *info,
                              hc_input_shape *shape) {
    const Hc__Onnx__TensorShapeProto *declared = info->type->tensor_type->shape;
    hc_input_shape own = {hc_proto_text(info->name), declared ? declared->n_dim : 0, {0}};
    HC_REQUIRE(own.rank <= HC_MAX_RANK, HC_INVALID, "it has %zu dimensions, and the limit is %d",
               own.rank, HC_MAX_RANK);
    bool complete = declared;
    for (size_t d = 0; d < own.rank; d++) {
        own.dims[d] = declared->dim[d]->has_dim_value ? declared->dim[d]->dim_value : -1;
        complete &= own.dims[d] >= 0;
    }
    const hc_input_shape *given = NULL;
    for (size_t i = 0; i < importer->options->shape_count; i++)
        if (strcmp(importer->options->shapes[i].name, own.name) == 0)
            given = &importer->options->shapes[i];
    HC_REQUIRE(given || complete, HC_INVALID,
               "its shape, %s, is not fixed; set it with --input_shape=\"%s:...\"",
               declared ? HC_DIMS(own.dims, own.rank) : "which the model does not give", own.name);
    bool agrees = !given || !declared || given->rank == own.rank;
    for (size_t d = 0; given && agrees && d < own.rank; d++)
        agrees = own.dims[d] < 0 || own.dims[d] == given->dims[d];
    HC_REQUIRE(agrees, HC_INVALID, "--input_shape gives %s, and the model has %s",
               HC_DIMS(given->dims, given->rank), HC_DIMS(own.dims, own.rank));
    *shape = given ? *given : own;
    return HC_OK;
}

static hc_status import_input(hc_importer *importer, const onnx_value_info *info) {
    hc_graph *graph = importer->graph;
    hc_input_shape shape;
    hc_dtype dtype;
    hc_value *value;
    HC_REQUIRE(info->type && info->type->tensor_type, HC_INVALID, "it is not a tensor");
    HC_TRY(hc_onnx_dtype(info->type->tensor_type->elem_type, &dtype));
    HC_TRY(choose_shape(importer, info, &shape));
    HC_TRY(hc_graph_add_value(graph, shape.name, dtype, shape.rank, shape.dims, NULL, &value));
    HC_TRY(hc_graph_set_input(graph, graph->inputs.count,
                              (hc_port){shape.name, value, ACL_FORMAT_ND}));
    return define(importer, info->name, value);
}

/* Older models list their weights as inputs too. */
static bool is_weight(hc_importer *importer, const onnx_value_info *info) {
    const hc_onnx_name *name = find_name(importer, info->name);
    return name && hc_is_constant(name->value);
}

static hc_status check_shape_names(hc_importer *importer, const onnx_graph *source) {
    for (size_t i = 0; i < importer->options->shape_count; i++) {
        const char *wanted = importer->options->shapes[i].name;
        char names[HC_MESSAGE_SIZE / 2] = "";
        bool found = false;
        for (size_t j = 0; j < source->n_input; j++) {
            if (is_weight(importer, source->input[j])) continue;
            const char *name = hc_proto_text(source->input[j]->name);
            size_t used = strlen(names);
            snprintf(names + used, sizeof names - used, "%s\"%s\"", used ? ", " : "", name);
            found |= strcmp(name, wanted) == 0;
        }
        HC_REQUIRE(found, HC_INVALID, "--input_shape names \"%s\", and the model's inputs are %s",
                   wanted, names);
    }
    return HC_OK;
}

static hc_status import_node(hc_importer *importer, const onnx_node *node) {
    size_t inputs = node->n_input, outputs = node->n_output;
    while (inputs > 0 && !*node->input[inputs - 1]) inputs--;
    while (outputs > 0 && !*node->output[outputs - 1]) outputs--;
    HC_REQUIRE(outputs > 0 && inputs + outputs <= HC_MAX_NODE_PORTS, HC_INVALID,
               "node \"%s\" has %zu inputs and %zu outputs", name_of(node), inputs, outputs);
    hc_value **values =
        hc_arena_alloc(&importer->graph->arena, inputs + outputs, sizeof(hc_value *));
    if (!values) return HC_NO_MEMORY;
    for (size_t i = 0; i < inputs; i++)
        if (*node->input[i]) HC_TRY(look_up(importer, node->input[i], name_of(node), &values[i]));
    hc_node_spec spec = {.name = name_of(node),
                         .inputs = values,
                         .input_count = (int)inputs,
                         .output_count = (int)outputs};
    HC_TRY(hc_onnx_translate(importer, node, spec, values + inputs));
    for (size_t i = 0; i < outputs; i++)
        if (*node->output[i]) HC_TRY(define(importer, node->output[i], values[inputs + i]));
    return HC_OK;
}

static hc_status import_graph(hc_importer *importer, const onnx_graph *source) {
    hc_value *value;
    for (size_t i = 0; i < source->n_initializer; i++) {
        const onnx_tensor *tensor = source->initializer[i];
        HC_TRY(hc_onnx_constant(importer, tensor, hc_proto_text(tensor->name), &value));
        HC_TRY(define(importer, tensor->name, value));
    }
    HC_TRY(check_shape_names(importer, source));
    for (size_t i = 0; i < source->n_input; i++) {
        hc_status status = is_weight(importer, source->input[i])
                               ? HC_OK
                               : import_input(importer, source->input[i]);
        if (status != HC_OK)
            return hc_fail_within(status, "input \"%s\"", hc_proto_text(source->input[i]->name));
    }
    for (size_t i = 0; i < source->n_node; i++) HC_TRY(import_node(importer, source->node[i]));
    for (size_t i = 0; i < source->n_output; i++) {
        const char *name = hc_proto_text(source->output[i]->name);
        HC_TRY(look_up(importer, name, "the graph's output", &value));
        HC_TRY(hc_graph_set_output(importer->graph, i, (hc_port){name, value, ACL_FORMAT_ND}));
    }
    return hc_graph_check_ports(importer->graph);
}

static hc_status import_model(hc_importer *importer, const hc_bytes *file) {
    Hc__Onnx__ModelProto *model;
    hc_status status = hc_proto_unpack(&hc__onnx__model_proto__descriptor, file->data, file->size,
                                       &importer->graph->arena, &model);
    if (status == HC_NO_MEMORY) return status;
    HC_REQUIRE(status == HC_OK && model->graph && model->n_opset_import, ACL_ERROR_PARSE_FILE,
               "%s is not an ONNX model, or is truncated or damaged", importer->path);
    importer->opset = opset_of(model, NULL);
    HC_TRY(list_unsupported(importer, model, model->graph, 0));
    HC_REQUIRE(!importer->unsupported_count, ACL_ERROR_OP_NOT_FOUND,
               "%zu of the model's nodes have unsupported operators", importer->unsupported_count);
    HC_REQUIRE(importer->opset >= OLDEST_OPSET, HC_INVALID,
               "the model uses opset %lld, and the oldest supported is %d",
               (long long)importer->opset, OLDEST_OPSET);
    hc_log(ACL_INFO, "%s: opset %lld, %zu nodes", importer->path, (long long)importer->opset,
           model->graph->n_node);
    importer->graph->name =
        model->graph->name && *model->graph->name ? model->graph->name : "model";
    return import_graph(importer, model->graph);
}

hc_status hc_onnx_import(const char *path, const hc_onnx_options *options, hc_graph **graph) {
    hc_importer importer = {.path = path, .options = options};
    hc_bytes *file;
    HC_TRY(hc_bytes_map(path, &file));
    hc_status status = hc_graph_create("", &importer.graph);
    if (status == HC_OK) status = import_model(&importer, file);
    hc_release(file);
    hc_free(importer.files.items);
    if (status == HC_OK)
        *graph = importer.graph;
    else
        hc_release(importer.graph);
    return status;
}
