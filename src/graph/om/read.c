#include <string.h>

#include "graph/om/header.h"
#include "graph/om/om.h"
#include "graph/proto.h"
#include "om.pb-c.h"

#define BAD_FILE ACL_ERROR_GE_EXEC_MODEL_DATA_SIZE_INVALID

static void destroy_om(void *self) {
    hc_om *om = self;
    hc_release(om->bytes);
    hc_arena_free(&om->arena);
    hc_free(om);
}

static hc_status read_header(const hc_bytes *file, hc_om_header *header) {
    HC_REQUIRE(file->size < 4 || memcmp(file->data, "IMOD", 4) != 0, BAD_FILE,
               "it was compiled for an NPU by the vendor's atc; convert the source model again "
               "with this atc");
    HC_REQUIRE(memcmp(file->data, HC_OM_MAGIC, HC_MIN(file->size, sizeof header->magic)) == 0,
               BAD_FILE,
               "it is not an .om file: the magic number is wrong; convert the model with atc");
    HC_REQUIRE(file->size >= sizeof *header, BAD_FILE,
               "it is truncated: %zu bytes is less than a header", file->size);
    memcpy(header, file->data, sizeof *header);
    HC_REQUIRE(
        header->version == HC_OM_VERSION, BAD_FILE,
        "its format version is %u, and this hostcann reads version %d; it is newer, or damaged",
        header->version, HC_OM_VERSION);
    HC_REQUIRE(header->file_size == file->size, BAD_FILE,
               "it is truncated or damaged: it has %zu bytes, and its header says %llu", file->size,
               (unsigned long long)header->file_size);
    HC_REQUIRE(header->checksum == hc_om_checksum(file), BAD_FILE,
               "it is damaged: the checksum does not match");
    HC_REQUIRE(header->index_size <= file->size - sizeof *header &&
                   header->weights_offset <= file->size,
               BAD_FILE, "it is damaged: a section lies outside it");
    return HC_OK;
}

static hc_status parse(hc_om *om) {
    hc_om_header header;
    HC_TRY(read_header(om->bytes, &header));
    hc_status status = hc_proto_unpack(&hc__om__index__descriptor, om->bytes->data + sizeof header,
                                       header.index_size, &om->arena, &om->index);
    if (status == HC_NO_MEMORY) return status;
    HC_REQUIRE(status == HC_OK && om->index->n_models > 0, BAD_FILE,
               "it is damaged: its index cannot be parsed");
    om->model_count = om->index->n_models;
    om->bundle = header.flags & HC_OM_BUNDLE;
    om->weights_offset = header.weights_offset;
    return HC_OK;
}

/* Takes over the bytes. */
static hc_status open_bytes(hc_bytes *bytes, const char *origin, hc_om **result) {
    hc_om *om = hc_object_create(sizeof *om, destroy_om);
    if (!om) {
        hc_release(bytes);
        return HC_NO_MEMORY;
    }
    om->bytes = bytes;
    hc_status status = parse(om);
    if (status != HC_OK) {
        hc_release(om);
        return hc_fail_within(status, "%s", origin);
    }
    *result = om;
    return HC_OK;
}

hc_status hc_om_open_file(const char *path, hc_om **om) {
    hc_bytes *bytes;
    hc_status status = hc_bytes_map(path, &bytes);
    if (status != HC_OK)
        return status == ACL_ERROR_INVALID_FILE ? ACL_ERROR_GE_EXEC_MODEL_PATH_INVALID : status;
    return open_bytes(bytes, path, om);
}

hc_status hc_om_open_memory(const void *data, size_t size, hc_om **om) {
    hc_bytes *bytes;
    HC_TRY(hc_bytes_borrow(data, size, &bytes));
    return open_bytes(bytes, "the model in memory", om);
}

static hc_status add_tensor(hc_graph *graph, const Hc__Om__Tensor *tensor, hc_value **value) {
    hc_dtype dtype = tensor->dtype >= 0 && tensor->dtype < HC_DTYPE_LIMIT ? (hc_dtype)tensor->dtype
                                                                          : ACL_DT_UNDEFINED;
    return hc_graph_add_value(graph, hc_proto_text(tensor->name), dtype, tensor->n_dims,
                              tensor->dims, NULL, value);
}

static hc_status add_constant(const hc_om *om, hc_graph *graph, const Hc__Om__Tensor *tensor) {
    hc_value *value;
    HC_TRY(add_tensor(graph, tensor, &value));
    size_t size = hc_dense_bytes(&value->tensor), room = om->bytes->size - om->weights_offset;
    HC_REQUIRE(tensor->offset <= room && size <= room - tensor->offset, HC_INVALID,
               "a constant lies outside the file");
    const uint8_t *data = om->bytes->data + om->weights_offset + tensor->offset;
    bool aligned =
        (uintptr_t)data % hc_dtype_size(value->tensor.dtype) == 0; /* a caller's copy may not be */
    value->tensor.data = aligned ? (void *)data : hc_arena_copy(&graph->arena, data, size);
    return value->tensor.data ? HC_OK : HC_NO_MEMORY;
}

/* A value's number in the file is one more than its index in the graph that is being read. */
static hc_status value_numbered(const hc_graph *graph, uint32_t number, hc_value **value) {
    HC_REQUIRE(number >= 1 && number <= graph->values.count, HC_INVALID,
               "value %u is used before it is defined", number);
    *value = graph->values.items[number - 1];
    return HC_OK;
}

static hc_attr read_attribute(const Hc__Om__Attribute *a) {
    const char *name = hc_proto_text(a->name);
    if (a->text) return HC_STRING(name, a->text);
    return a->n_reals ? (hc_attr){name, HC_ATTR_REALS, a->n_reals, a->reals}
                      : HC_INTS(name, a->ints, a->n_ints);
}

static hc_status add_node(hc_graph *graph, const Hc__Om__Node *node) {
    const hc_op *op = hc_op_find(hc_proto_text(node->op));
    HC_REQUIRE(op, HC_INVALID, "this hostcann has no operator \"%s\"", hc_proto_text(node->op));
    HC_REQUIRE(node->n_inputs + node->output_count <= HC_MAX_NODE_PORTS, HC_INVALID,
               "a node has too many operands");
    hc_value **values =
        hc_arena_alloc(&graph->arena, node->n_inputs + node->output_count, sizeof(hc_value *));
    hc_attr *attrs = hc_arena_alloc(&graph->arena, node->n_attributes, sizeof *attrs);
    if (!values || !attrs) return HC_NO_MEMORY;
    for (size_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i]) HC_TRY(value_numbered(graph, node->inputs[i], &values[i]));
    for (size_t i = 0; i < node->n_attributes; i++) attrs[i] = read_attribute(node->attributes[i]);
    hc_node_spec spec = {op,     hc_proto_text(node->name), {node->n_attributes, attrs},
                         values, (int)node->n_inputs,       (int)node->output_count};
    return hc_graph_add_node(graph, &spec, values + node->n_inputs);
}

static hc_status fill_graph(hc_om *om, const Hc__Om__Model *model, hc_graph *graph) {
    hc_value *value;
    HC_TRY(hc_graph_keep(graph, om));
    graph->soc = hc_proto_text(model->soc);
    graph->multi_stream = model->multi_stream;
    for (size_t i = 0; i < model->n_inputs; i++) {
        HC_TRY(add_tensor(graph, model->inputs[i], &value));
        HC_TRY(hc_graph_set_input(
            graph, i, (hc_port){value->name, value, (aclFormat)model->inputs[i]->format}));
    }
    for (size_t i = 0; i < model->n_constants; i++)
        HC_TRY(add_constant(om, graph, model->constants[i]));
    for (size_t i = 0; i < model->n_nodes; i++) HC_TRY(add_node(graph, model->nodes[i]));
    for (size_t i = 0; i < model->n_outputs; i++) {
        const Hc__Om__Output *output = model->outputs[i];
        HC_TRY(value_numbered(graph, output->value, &value));
        HC_TRY(hc_graph_set_output(
            graph, i, (hc_port){hc_proto_text(output->name), value, (aclFormat)output->format}));
    }
    return hc_graph_check_ports(graph);
}

hc_status hc_om_read_graph(hc_om *om, size_t index, hc_graph **result) {
    const Hc__Om__Model *model = om->index->models[index];
    hc_graph *graph;
    HC_TRY(hc_graph_create(hc_proto_text(model->name), &graph));
    hc_status status = fill_graph(om, model, graph);
    if (status != HC_OK) {
        hc_release(graph);
        return hc_fail_within(status == HC_INVALID ? ACL_ERROR_GE_LOAD_MODEL : status,
                              "the model is not valid");
    }
    *result = graph;
    return HC_OK;
}
