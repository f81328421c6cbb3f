/* Opening an .om file, and rebuilding its graphs. Nothing that the file says is trusted. */
#include <assert.h>
#include <string.h>

#include "graph/compile.h"
#include "graph/control.h"
#include "graph/om/header.h"
#include "graph/om/om.h"
#include "graph/proto.h"
#include "graph/sink.h"
#include "om.pb-c.h"

static void destroy_om(void *self) {
    hc_om *om = self;
    hc_release(om->bytes);
    hc_arena_free(&om->arena);
    hc_free(om);
}

static hc_status read_header(const hc_bytes *file, hc_om_header *header) {
    bool is_the_vendors = file->size >= 4 && memcmp(file->data, "IMOD", 4) == 0;
    HC_REQUIRE(!is_the_vendors, HC_MODEL_DAMAGED,
               "it was compiled for an NPU by the vendor's atc; convert the source model again "
               "with this atc");
    HC_REQUIRE(memcmp(file->data, HC_OM_MAGIC, HC_MIN(file->size, sizeof header->magic)) == 0,
               HC_MODEL_DAMAGED,
               "it is not an .om file: the magic number is wrong; convert the model with atc");
    HC_REQUIRE(file->size >= sizeof *header, HC_MODEL_DAMAGED,
               "it is truncated: %zu bytes is less than a header", file->size);

    memcpy(header, file->data, sizeof *header);
    HC_REQUIRE(
        header->version == HC_OM_VERSION, HC_MODEL_DAMAGED,
        "its format version is %u, and this hostcann reads version %d; it is newer, or damaged",
        header->version, HC_OM_VERSION);
    HC_REQUIRE(header->file_size == file->size, HC_MODEL_DAMAGED,
               "it is truncated or damaged: it has %zu bytes, and its header says %llu", file->size,
               (unsigned long long)header->file_size);
    HC_REQUIRE(header->checksum == hc_om_checksum(file), HC_MODEL_DAMAGED,
               "it is damaged: the checksum does not match");
    HC_REQUIRE(header->index_size <= file->size - sizeof *header &&
                   header->weights_offset <= file->size,
               HC_MODEL_DAMAGED, "it is damaged: a section lies outside it");
    return HC_OK;
}

/* Where in the file a model's constants begin. Those of its subgraphs may be anywhere. */
static size_t first_weight(const hc_om *om, const Hc__Om__Model *model) {
    size_t first = om->bytes->size;
    for (size_t i = 0; i < model->n_constants; i++)
        first = HC_MIN(first, model->constants[i]->offset);
    for (size_t i = 0; i < model->n_nodes; i++)
        if (model->nodes[i]->n_bodies) first = 0;
    return om->weights_offset + first;
}

static hc_status locate_later_weights(hc_om *om) {
    om->needed_later = hc_arena_alloc(&om->arena, om->model_count, sizeof(size_t));
    if (!om->needed_later) return HC_NO_MEMORY;

    size_t first = SIZE_MAX;
    for (size_t i = om->model_count; i-- > 0;) {
        om->needed_later[i] = first;
        size_t own = first_weight(om, om->index->models[i]);
        first = HC_MIN(first, own);
    }
    return HC_OK;
}

static hc_status parse(hc_om *om, const char *path) {
    om->path = path ? hc_arena_printf(&om->arena, "%s", path) : NULL;
    if (path && !om->path) return HC_NO_MEMORY;

    hc_om_header header;
    HC_TRY(read_header(om->bytes, &header));

    hc_status status = hc_proto_unpack(&hc__om__index__descriptor, om->bytes->data + sizeof header,
                                       header.index_size, &om->arena, &om->index);
    if (status == HC_NO_MEMORY) return status;
    if (status == HC_INVALID) return HC_MODEL_DAMAGED;
    HC_REQUIRE(status == HC_OK && om->index->n_models > 0, HC_MODEL_DAMAGED,
               "it is damaged: its index cannot be parsed");

    om->model_count = om->index->n_models;
    om->checksum = header.checksum;
    om->bundle = header.flags & HC_OM_BUNDLE;
    om->weights_offset = header.weights_offset;
    return locate_later_weights(om);
}

/* Takes over the bytes. `path` is NULL if they came from no file. */
static hc_status open_bytes(hc_bytes *bytes, const char *path, hc_om **result) {
    hc_om *om = hc_object_create(sizeof *om, destroy_om);
    if (!om) {
        hc_release(bytes);
        return HC_NO_MEMORY;
    }

    om->bytes = bytes;
    hc_status status = parse(om, path);
    if (status != HC_OK) {
        hc_release(om);
        return hc_fail_within(status, "%s", path ? path : "the model in memory");
    }
    *result = om;
    return HC_OK;
}

hc_status hc_om_open_file(const char *path, hc_om **om) {
    hc_bytes *bytes;
    hc_status status = hc_bytes_map(path, &bytes);
    if (status != HC_OK) return status == HC_CANNOT_READ ? HC_MODEL_UNREADABLE : status;
    return open_bytes(bytes, path, om);
}

hc_status hc_om_open_memory(const void *data, size_t size, hc_om **om) {
    hc_bytes *bytes;
    HC_TRY(hc_bytes_borrow(data, size, &bytes));
    return open_bytes(bytes, NULL, om);
}

/* One graph, or one body, on its way in. */
typedef struct reader {
    hc_om *om;
    hc_graph *graph;
    HC_VECTOR(hc_graph_value *) values; /* by their numbers in the file, less one */
    int depth;
    bool copies_constants; /* and so does not keep the file */
} reader;

static hc_status read_graph(reader r, const Hc__Om__Model *model);

/* Undefined unless it is a type that a graph can hold. */
static hc_dtype dtype_of(const Hc__Om__Tensor *tensor) {
    if (tensor->dtype < 0 || tensor->dtype >= HC_DTYPE_LIMIT) return ACL_DT_UNDEFINED;

    hc_dtype dtype = (hc_dtype)tensor->dtype;
    return hc_dtype_in(dtype, HC_MODEL_TYPES) ? dtype : ACL_DT_UNDEFINED;
}

static hc_status read_range(const Hc__Om__Tensor *tensor, hc_shape_range *range) {
    HC_REQUIRE(tensor->n_dims <= HC_MAX_RANK && tensor->n_low == tensor->n_dims, HC_INVALID,
               "a range has the wrong number of bounds");

    *range = (hc_shape_range){.rank = tensor->any_rank ? HC_ANY_RANK : (int)tensor->n_dims};
    for (int d = 0; d < range->rank; d++) {
        range->low[d] = tensor->low[d];
        range->high[d] = tensor->dims[d];
    }
    return hc_range_check(range);
}

static hc_status add_tensor(reader *r, const Hc__Om__Tensor *tensor, hc_graph_value **value) {
    HC_TRY(hc_graph_add_value(r->graph, hc_proto_text(tensor->name), dtype_of(tensor),
                              tensor->n_dims, tensor->dims, NULL, value));
    return HC_PUSH(&r->values, *value);
}

static hc_status add_input(reader *r, const Hc__Om__Tensor *tensor) {
    hc_port port = {.name = hc_proto_text(tensor->name),
                    .format = (aclFormat)tensor->format,
                    .dtype = dtype_of(tensor),
                    .has_aipp = tensor->aipp,
                    .has_chroma_rows = tensor->chroma_rows};
    if (!tensor->open) {
        HC_TRY(add_tensor(r, tensor, &port.value));
        return hc_graph_set_input(r->graph, r->graph->inputs.count, port);
    }

    bool is_body = r->depth > 0; /* whose inputs take their types from the node */
    HC_REQUIRE(is_body || port.dtype != ACL_DT_UNDEFINED, HC_INVALID, "an input has no type");
    HC_TRY(read_range(tensor, &port.range));
    HC_TRY(hc_graph_add_open_input(r->graph, port, &port.value));
    return HC_PUSH(&r->values, port.value);
}

static hc_status add_constant(reader *r, const Hc__Om__Tensor *tensor) {
    const hc_om *om = r->om;
    hc_graph_value *value;
    HC_TRY(add_tensor(r, tensor, &value));

    size_t size = hc_dense_bytes(&value->tensor), room = om->bytes->size - om->weights_offset;
    HC_REQUIRE(tensor->offset <= room && size <= room - tensor->offset, HC_INVALID,
               "a constant lies outside the file");

    /* A caller's copy of the file may lie at any address. */
    const uint8_t *data = om->bytes->data + om->weights_offset + tensor->offset;
    bool is_aligned = (uintptr_t)data % hc_dtype_size(value->tensor.dtype) == 0;
    bool copies = r->copies_constants || !is_aligned;
    value->tensor.data = copies ? hc_arena_copy(&r->graph->arena, data, size) : (void *)data;
    return value->tensor.data ? HC_OK : HC_NO_MEMORY;
}

static hc_status value_numbered(const reader *r, uint32_t number, hc_graph_value **value) {
    HC_REQUIRE(number >= 1 && number <= r->values.count && r->values.items[number - 1], HC_INVALID,
               "value %u is used before it is defined", number);
    *value = r->values.items[number - 1];
    return HC_OK;
}

static hc_attr read_attribute(const Hc__Om__Attribute *a) {
    const char *name = hc_proto_text(a->name);
    if (a->text) return HC_STRING(name, a->text);
    if (a->n_reals == 0) return HC_INTS(name, a->ints, a->n_ints);
    return (hc_attr){.name = name, .kind = HC_ATTR_REALS, .count = a->n_reals, .data = a->reals};
}

/* The reader's graph keeps the body. */
static hc_status read_body(reader *r, ProtobufCBinaryData bytes, hc_graph **body) {
    Hc__Om__Model *model;
    HC_REQUIRE(r->depth < HC_MAX_NESTING, HC_INVALID, "graphs are nested more than %d deep",
               HC_MAX_NESTING);

    HC_TRY(hc_graph_create_body(r->graph, body));
    HC_TRY(hc_proto_unpack(&hc__om__model__descriptor, bytes.data, bytes.len, &(*body)->arena,
                           &model));
    reader inner = {.om = r->om,
                    .graph = *body,
                    .depth = r->depth + 1,
                    .copies_constants = r->copies_constants};
    return read_graph(inner, model);
}

static hc_precision read_precision(const Hc__Om__Precision *stored) {
    if (!stored) return (hc_precision){0};
    return (hc_precision){.narrow = stored->bfloat16 ? ACL_BF16 : ACL_FLOAT16,
                          .inputs = stored->inputs,
                          .outputs = stored->outputs,
                          .is_applied = stored->applied,
                          .has_unfit_constant = stored->unfit_constant};
}

/* Only those who look inside a model need the names. */
static hc_status add_node_outputs(reader *r, const Hc__Om__Node *node, hc_graph_value **outputs) {
    for (size_t i = 0; i < node->output_count; i++) {
        HC_TRY(HC_PUSH(&r->values, outputs[i]));
        if (!r->copies_constants || i >= node->n_output_names || !hc_is_open(outputs[i])) continue;
        outputs[i]->name = hc_graph_copy_text(r->graph, node->output_names[i]);
        if (!outputs[i]->name) return HC_NO_MEMORY;
    }
    return HC_OK;
}

static hc_status add_node(reader *r, const Hc__Om__Node *node) {
    const char *name = hc_proto_text(node->op);
    const hc_op *op = node->composite ? hc_graph_composite_find(name) : NULL;
    if (!op) op = hc_kernel_op_find(name); /* what was a composite may have become a kernel */
    HC_REQUIRE(op, HC_INVALID, "this hostcann has no operator \"%s\"", name);
    HC_REQUIRE(HC_MAX(node->n_inputs, node->output_count) <= HC_MAX_PORTS &&
                   node->n_attributes <= HC_MAX_ATTRIBUTES && node->n_bodies <= HC_MAX_BODIES,
               HC_INVALID, "a node has too many operands or attributes");

    hc_graph_value **inputs = hc_graph_value_list(r->graph, node->n_inputs + node->output_count);
    hc_attr *attrs = hc_arena_alloc(&r->graph->arena, node->n_attributes, sizeof *attrs);
    if (!inputs || !attrs) return HC_NO_MEMORY;

    for (size_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] != HC_OM_NO_VALUE)
            HC_TRY(value_numbered(r, node->inputs[i], &inputs[i]));
    for (size_t i = 0; i < node->n_attributes; i++) attrs[i] = read_attribute(node->attributes[i]);

    hc_node_spec spec = {.op = op,
                         .name = hc_proto_text(node->name),
                         .attrs = {.count = node->n_attributes, .items = attrs},
                         .inputs = inputs,
                         .input_count = (int)node->n_inputs,
                         .output_count = (int)node->output_count,
                         .precision = read_precision(node->precision)};
    for (size_t i = 0; i < node->n_bodies; i++)
        HC_TRY(read_body(r, node->bodies[i], &spec.bodies[i]));

    hc_graph_value **outputs = inputs + node->n_inputs;
    HC_TRY(hc_graph_add_node(r->graph, &spec, outputs));
    return add_node_outputs(r, node, outputs);
}

static hc_status add_output(reader *r, const Hc__Om__Output *output) {
    hc_port port = hc_open_port(hc_proto_text(output->name), NULL);
    port.format = (aclFormat)output->format;

    HC_TRY(value_numbered(r, output->value, &port.value));
    if (output->expected) {
        port.dtype = dtype_of(output->expected);
        HC_TRY(read_range(output->expected, &port.range));
    }
    return hc_graph_set_output(r->graph, r->graph->outputs.count, port);
}

/* A key is a batch size, a height and a width, or any list of dimensions. */
static bool suits_width(int64_t kind, size_t width) {
    if (width < 1 || width > HC_MAX_GEAR_WIDTH) return false;
    return kind == HC_DIMS_GEARS || kind == (width == 1 ? HC_BATCH_GEARS : HC_IMAGE_GEARS);
}

static hc_status read_gear(hc_graph *graph, const Hc__Om__Gear *gear, size_t index) {
    hc_gears *gears = &graph->gears;
    size_t ports = graph->inputs.count + graph->outputs.count;
    HC_REQUIRE(gear->n_key == gears->width && gear->n_shapes == ports, HC_INVALID,
               "a gear is incomplete");
    memcpy(gears->keys + index * gears->width, gear->key, gears->width * sizeof(int64_t));

    hc_shape_range *shapes = gears->shapes + index * ports;
    for (size_t i = 0; i < ports; i++) {
        HC_TRY(read_range(gear->shapes[i], &shapes[i]));
        bool is_output = i >= graph->inputs.count;
        HC_REQUIRE(is_output || hc_range_is_fixed(&shapes[i]), HC_INVALID,
                   "a gear leaves a shape open");
    }
    return HC_OK;
}

static hc_status read_gears(hc_graph *graph, const Hc__Om__Model *model) {
    size_t count = model->n_gears, width = model->gears[0]->n_key;
    HC_REQUIRE(count <= HC_MAX_GEARS && suits_width(model->gear_kind, width), HC_INVALID,
               "its gears are of no known kind");

    size_t ports = graph->inputs.count + graph->outputs.count;
    graph->gears =
        (hc_gears){.kind = (hc_gear_kind)model->gear_kind,
                   .count = count,
                   .width = width,
                   .keys = hc_arena_alloc(&graph->arena, count * width, sizeof(int64_t)),
                   .shapes = hc_arena_alloc(&graph->arena, count * ports, sizeof(hc_shape_range))};
    if (!graph->gears.keys || !graph->gears.shapes) return HC_NO_MEMORY;

    for (size_t g = 0; g < count; g++) HC_TRY(read_gear(graph, model->gears[g], g));
    return HC_OK;
}

static hc_status fill_graph(reader *r, const Hc__Om__Model *model) {
    if (!r->copies_constants) HC_TRY(hc_graph_keep(r->graph, r->om));
    r->graph->soc = hc_graph_copy_text(r->graph, hc_proto_text(model->soc));
    if (!r->graph->soc) return HC_NO_MEMORY;
    r->graph->multi_stream = model->multi_stream;
    r->graph->allows_bfloat16 = model->allows_bfloat16;
    r->graph->disabled = model->disabled;

    for (size_t i = 0; i < model->n_inputs; i++) HC_TRY(add_input(r, model->inputs[i]));
    for (size_t i = 0; i < model->n_constants; i++) HC_TRY(add_constant(r, model->constants[i]));
    for (size_t i = 0; i < model->n_nodes; i++) HC_TRY(add_node(r, model->nodes[i]));
    for (size_t i = 0; i < model->n_outputs; i++) HC_TRY(add_output(r, model->outputs[i]));
    if (model->n_gears) HC_TRY(read_gears(r->graph, model));
    return hc_graph_check_ports(r->graph);
}

static hc_status read_graph(reader r, const Hc__Om__Model *model) {
    hc_status status = fill_graph(&r, model);
    hc_free(r.values.items);
    return status;
}

const char *hc_om_model_name(const hc_om *om, size_t index) {
    assert(index < om->model_count);
    return hc_proto_text(om->index->models[index]->name);
}

static hc_status read_model(reader r, const Hc__Om__Model *model, hc_graph **result) {
    HC_TRY(hc_graph_create(hc_proto_text(model->name), &r.graph));
    r.graph->budget.source_size = (double)r.om->bytes->size;
    return hc_graph_finish(read_graph(r, model), r.graph, result);
}

static hc_status explain(hc_status status) {
    if (status == HC_OK) return HC_OK;
    return hc_fail_within(status == HC_NO_MEMORY ? status : HC_MODEL_NOT_LOADABLE,
                          "the model is not valid");
}

static hc_status close_source(hc_graph *source, hc_graph **closed) {
    *closed = NULL;
    HC_FOREACH (input, &source->inputs)
        HC_REQUIRE(hc_is_open(input->value), HC_INVALID, "its source graph has a closed input");
    HC_TRY(hc_try_to_close(source, closed));
    HC_REQUIRE(*closed, HC_INVALID, "its source graph cannot be closed");
    return HC_OK;
}

hc_status hc_om_read_graph(hc_om *om, size_t index, hc_graph **graph) {
    assert(index < om->model_count);
    const Hc__Om__Model *model = om->index->models[index];
    if (!model->closes_at_load) return explain(read_model((reader){.om = om}, model, graph));

    hc_graph *source;
    HC_TRY(explain(read_model((reader){.om = om}, model, &source)));
    hc_status status = close_source(source, graph);
    hc_release(source);
    return explain(status);
}

hc_status hc_om_read_source(hc_om *om, size_t index, hc_graph **graph) {
    assert(index < om->model_count);
    Hc__Om__Model *model = om->index->models[index];
    hc_arena arena = {0};
    hc_status status = HC_OK;
    if (model->has_source)
        status = hc_proto_unpack(&hc__om__model__descriptor, model->source.data, model->source.len,
                                 &arena, &model);
    if (status == HC_OK)
        status = read_model((reader){.om = om, .copies_constants = true}, model, graph);
    hc_arena_free(&arena);
    return explain(status);
}
