/* Writing an .om file: a header, an index that describes the graphs, and then their weights. */
#include <string.h>

#include "graph/om/header.h"
#include "graph/om/om.h"
#include "om.pb-c.h"
#include "ops/operators.h"

enum { WEIGHTS_ALIGNMENT = 4096 };

typedef struct stored_constant {
    const void *data;
    size_t size, offset;
    RB_ENTRY(stored_constant) link;
} stored_constant;

static int by_extent(const stored_constant *a, const stored_constant *b) {
    if (a->data != b->data) return (uintptr_t)a->data < (uintptr_t)b->data ? -1 : 1;
    if (a->size != b->size) return a->size < b->size ? -1 : 1;
    return 0;
}

RB_HEAD(stored_constants, stored_constant);
RB_GENERATE_INTERNAL(stored_constants, stored_constant, link, by_extent,
                     __attribute__((unused)) static)

typedef struct writer {
    hc_arena arena;
    struct stored_constants constants;
    size_t weights_size;
    uint32_t *numbers; /* of the current graph's values in the file, by index */
    uint32_t last_number;
} writer;

/* Points *list at `count` pointers to fresh messages. */
static hc_status make_messages(writer *w, const ProtobufCMessageDescriptor *type, size_t count,
                               void *list) {
    char **pointers = hc_arena_alloc(&w->arena, count, sizeof(char *));
    char *messages = hc_arena_alloc(&w->arena, count, type->sizeof_message);
    if (!pointers || !messages) return HC_NO_MEMORY;

    for (size_t i = 0; i < count; i++) {
        pointers[i] = messages + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    memcpy(list, &pointers, sizeof pointers);
    return HC_OK;
}

#define MAKE_LIST(w, message, field, type, count)                                                  \
    make_messages(w, &hc__om__##type##__descriptor, (message)->n_##field = (count),                \
                  &(message)->field)
#define SET(message, field, value) ((message)->has_##field = true, (message)->field = (value))

static void describe_value(writer *w, hc_graph_value *value, Hc__Om__Tensor *tensor) {
    w->numbers[value->index] = ++w->last_number;
    SET(tensor, dtype, value->tensor.dtype);
    tensor->n_dims = (size_t)value->tensor.rank;
    tensor->dims = value->tensor.dims;
}

static void describe_range(hc_shape_range *range, Hc__Om__Tensor *tensor) {
    SET(tensor, open, true);
    if (range->rank == HC_ANY_RANK) SET(tensor, any_rank, true);
    tensor->n_dims = tensor->n_low = (size_t)HC_MAX(range->rank, 0);
    tensor->dims = range->high;
    tensor->low = range->low;
}

/* Subgraphs share their weights, and so do views of one tensor. */
static hc_status store_constant(writer *w, const hc_tensor *t, uint64_t *offset) {
    stored_constant wanted = {
        .data = t->data, .size = hc_dense_bytes(t), .offset = w->weights_size};

    /* One that begins at the same address will do if it is at least as long. */
    stored_constant *stored = RB_NFIND(stored_constants, &w->constants, &wanted);
    if (!stored || stored->data != t->data) {
        stored = hc_arena_copy(&w->arena, &wanted, sizeof wanted);
        if (!stored) return HC_NO_MEMORY;
        RB_INSERT(stored_constants, &w->constants, stored);
        w->weights_size += hc_round_up(stored->size, HC_OM_TENSOR_ALIGNMENT);
    }

    *offset = stored->offset;
    return HC_OK;
}

static hc_status describe_constants(writer *w, const hc_graph *graph, Hc__Om__Model *model) {
    HC_TRY(MAKE_LIST(w, model, constants, tensor, graph->values.count));
    model->n_constants = 0;
    for (size_t i = 0; i < graph->values.count; i++) {
        hc_graph_value *value = graph->values.items[i];
        if (!hc_is_constant(value) || !value->uses) continue;

        Hc__Om__Tensor *tensor = model->constants[model->n_constants++];
        describe_value(w, value, tensor);
        tensor->has_offset = true;
        HC_TRY(store_constant(w, &value->tensor, &tensor->offset));
    }
    return HC_OK;
}

static void describe_attribute(const hc_attr *attr, Hc__Om__Attribute *out) {
    out->name = (char *)attr->name;
    if (attr->kind == HC_ATTR_STRING) {
        out->text = (char *)attr->data;
    } else if (attr->kind == HC_ATTR_REALS) {
        out->n_reals = attr->count;
        out->reals = (double *)attr->data;
    } else {
        out->n_ints = attr->count;
        out->ints = (int64_t *)attr->data;
    }
}

static hc_status describe_graph(writer *w, const hc_graph *graph, Hc__Om__Model *model);

static hc_status describe_body(writer *w, const hc_graph *body, ProtobufCBinaryData *bytes) {
    Hc__Om__Model model = HC__OM__MODEL__INIT;

    /* A body numbers its own values. */
    uint32_t *numbers = w->numbers, last_number = w->last_number;
    HC_TRY(describe_graph(w, body, &model));
    w->numbers = numbers;
    w->last_number = last_number;

    bytes->data = hc_arena_alloc(&w->arena, hc__om__model__get_packed_size(&model), 1);
    if (!bytes->data) return HC_NO_MEMORY;
    bytes->len = hc__om__model__pack(&model, bytes->data);
    return HC_OK;
}

static hc_status describe_operands(writer *w, const hc_node *node, Hc__Om__Node *out) {
    out->n_inputs = (size_t)node->input_count;
    out->inputs = hc_arena_alloc(&w->arena, out->n_inputs, sizeof *out->inputs);
    if (!out->inputs) return HC_NO_MEMORY;
    for (int i = 0; i < node->input_count; i++)
        out->inputs[i] = node->inputs[i] ? w->numbers[node->inputs[i]->index] : HC_OM_NO_VALUE;

    SET(out, output_count, (uint32_t)node->output_count);
    for (int i = 0; i < node->output_count; i++)
        w->numbers[node->outputs[i]->index] = ++w->last_number;
    return HC_OK;
}

static hc_status describe_precision(writer *w, const hc_precision *precision, Hc__Om__Node *out) {
    Hc__Om__Precision **message;
    if (precision->narrow == ACL_FLOAT) return HC_OK;
    HC_TRY(make_messages(w, &hc__om__precision__descriptor, 1, &message));

    out->precision = *message;
    SET(out->precision, inputs, precision->inputs);
    SET(out->precision, outputs, precision->outputs);
    if (precision->narrow == ACL_BF16) SET(out->precision, bfloat16, true);
    if (precision->is_applied) SET(out->precision, applied, true);
    if (precision->has_unfit_constant) SET(out->precision, unfit_constant, true);
    return HC_OK;
}

static hc_status describe_output_names(writer *w, const hc_node *node, Hc__Om__Node *out) {
    if (!hc_is_open(node->outputs[0])) return HC_OK;
    out->n_output_names = (size_t)node->output_count;
    out->output_names = hc_arena_alloc(&w->arena, out->n_output_names, sizeof(char *));
    if (!out->output_names) return HC_NO_MEMORY;
    for (int i = 0; i < node->output_count; i++)
        out->output_names[i] = (char *)node->outputs[i]->name;
    return HC_OK;
}

static hc_status describe_node(writer *w, const hc_node *node, Hc__Om__Node *out) {
    out->op = (char *)node->op->name;
    out->name = (char *)node->name;
    HC_TRY(describe_operands(w, node, out));
    HC_TRY(describe_precision(w, &node->precision, out));
    HC_TRY(describe_output_names(w, node, out));

    HC_TRY(MAKE_LIST(w, out, attributes, attribute, node->attrs.count));
    for (size_t i = 0; i < node->attrs.count; i++)
        describe_attribute(&node->attrs.items[i], out->attributes[i]);
    if (hc_has_kernel(node->op)) return HC_OK;

    SET(out, composite, true);
    out->n_bodies = (size_t)node->op->body_count;
    out->bodies = hc_arena_alloc(&w->arena, out->n_bodies, sizeof *out->bodies);
    if (!out->bodies) return HC_NO_MEMORY;
    for (size_t i = 0; i < out->n_bodies; i++)
        HC_TRY(describe_body(w, node->bodies[i], &out->bodies[i]));
    return HC_OK;
}

static hc_status describe_gears(writer *w, const hc_graph *graph, Hc__Om__Model *model) {
    const hc_gears *gears = &graph->gears;
    size_t ports = graph->inputs.count + graph->outputs.count;
    if (gears->count) SET(model, gear_kind, gears->kind);
    HC_TRY(MAKE_LIST(w, model, gears, gear, gears->count));
    for (size_t g = 0; g < gears->count; g++) {
        Hc__Om__Gear *gear = model->gears[g];
        gear->n_key = gears->width;
        gear->key = gears->keys + g * gears->width;

        HC_TRY(MAKE_LIST(w, gear, shapes, tensor, ports));
        for (size_t i = 0; i < ports; i++)
            describe_range(&gears->shapes[g * ports + i], gear->shapes[i]);
    }
    return HC_OK;
}

static void describe_input(writer *w, hc_port *port, Hc__Om__Tensor *tensor) {
    describe_value(w, port->value, tensor);
    tensor->name = (char *)port->name;
    tensor->dtype = port->dtype;
    SET(tensor, format, port->format);
    if (port->has_aipp) SET(tensor, aipp, true);
    if (port->has_chroma_rows) SET(tensor, chroma_rows, true);
    if (hc_is_open(port->value)) describe_range(&port->range, tensor);
}

static hc_status describe_output(writer *w, hc_port *port, Hc__Om__Output *output) {
    Hc__Om__Tensor **expected;
    output->name = (char *)port->name;
    SET(output, value, w->numbers[port->value->index]);
    SET(output, format, port->format);
    if (!hc_is_open(port->value)) return HC_OK;

    HC_TRY(make_messages(w, &hc__om__tensor__descriptor, 1, &expected));
    output->expected = *expected;
    SET(output->expected, dtype, port->dtype);
    describe_range(&port->range, output->expected);
    return HC_OK;
}

static hc_status describe_graph(writer *w, const hc_graph *graph, Hc__Om__Model *model) {
    w->last_number = 0;
    w->numbers = hc_arena_alloc(&w->arena, graph->values.count, sizeof *w->numbers);
    if (!w->numbers) return HC_NO_MEMORY;

    model->name = (char *)graph->name;
    model->soc = (char *)graph->soc;
    SET(model, multi_stream, graph->multi_stream);
    if (graph->allows_bfloat16) SET(model, allows_bfloat16, true);
    if (graph->disabled) SET(model, disabled, graph->disabled);

    HC_TRY(MAKE_LIST(w, model, inputs, tensor, graph->inputs.count));
    for (size_t i = 0; i < graph->inputs.count; i++)
        describe_input(w, &graph->inputs.items[i], model->inputs[i]);

    HC_TRY(describe_constants(w, graph, model));
    HC_TRY(MAKE_LIST(w, model, nodes, node, graph->nodes.count));
    for (size_t i = 0; i < graph->nodes.count; i++)
        HC_TRY(describe_node(w, graph->nodes.items[i], model->nodes[i]));

    HC_TRY(MAKE_LIST(w, model, outputs, output, graph->outputs.count));
    for (size_t i = 0; i < graph->outputs.count; i++)
        HC_TRY(describe_output(w, &graph->outputs.items[i], model->outputs[i]));
    return describe_gears(w, graph, model);
}

static hc_status store_constants(writer *w, const hc_graph *graph) {
    uint64_t offset;
    HC_FOREACH (value, &graph->values)
        if (hc_is_constant(*value) && (*value)->uses)
            HC_TRY(store_constant(w, &(*value)->tensor, &offset));
    HC_FOREACH (node, &graph->nodes)
        for (int i = 0; i < HC_MAX_BODIES && (*node)->bodies[i]; i++)
            HC_TRY(store_constants(w, (*node)->bodies[i]));
    return HC_OK;
}

/* Whether optimising made so many new weights, as by folding a batch normalisation, that the file
 * would be much larger with both a graph and its source. */
static hc_status has_many_new_weights(const hc_graph *graph, bool *has_many) {
    enum { ALWAYS_STORED = 16 << 10, STORED_SHARE = 16 };
    writer trial = {0};
    hc_status status = store_constants(&trial, graph->source);
    size_t of_source = trial.weights_size;
    if (status == HC_OK) status = store_constants(&trial, graph);

    *has_many = trial.weights_size - of_source > HC_MAX(ALWAYS_STORED, of_source / STORED_SHARE);
    hc_arena_free(&trial.arena);
    return status;
}

static hc_status describe_model(writer *w, const hc_graph *graph, Hc__Om__Model *model) {
    if (!graph->source) return describe_graph(w, graph, model);

    bool stores_only_source;
    HC_TRY(has_many_new_weights(graph, &stores_only_source));
    if (stores_only_source) {
        SET(model, closes_at_load, true);
        return describe_graph(w, graph->source, model);
    }

    HC_TRY(describe_graph(w, graph, model));
    model->has_source = true;
    return describe_body(w, graph->source, &model->source);
}

/* All but the checksum. */
static hc_om_header header_for(size_t index_size, size_t weights_size, bool bundle) {
    /* Weights begin on a page, unless that would be mostly padding. */
    size_t alignment =
        weights_size >= WEIGHTS_ALIGNMENT ? WEIGHTS_ALIGNMENT : HC_OM_TENSOR_ALIGNMENT;
    size_t weights_offset = hc_round_up(sizeof(hc_om_header) + index_size, alignment);

    hc_om_header header = {.version = HC_OM_VERSION,
                           .flags = bundle ? HC_OM_BUNDLE : 0,
                           .file_size = weights_offset + weights_size,
                           .index_size = index_size,
                           .weights_offset = weights_offset};
    memcpy(header.magic, HC_OM_MAGIC, sizeof header.magic);
    return header;
}

static hc_status assemble(writer *w, hc_graph *const *graphs, size_t count, bool bundle,
                          hc_om_image **result) {
    Hc__Om__Index index = HC__OM__INDEX__INIT;
    HC_TRY(MAKE_LIST(w, &index, models, model, count));
    for (size_t i = 0; i < count; i++) HC_TRY(describe_model(w, graphs[i], index.models[i]));

    hc_om_header header =
        header_for(hc__om__index__get_packed_size(&index), w->weights_size, bundle);
    hc_om_image *image = hc_object_create(sizeof *image + header.file_size, hc_free);
    if (!image) return HC_NO_MEMORY;
    image->size = header.file_size;

    memcpy(image->data, &header, sizeof header);
    hc__om__index__pack(&index, image->data + sizeof header);
    stored_constant *c;
    RB_FOREACH (c, stored_constants, &w->constants)
        memcpy(image->data + header.weights_offset + c->offset, c->data, c->size);

    header.checksum = hc_om_checksum(&(hc_bytes){.data = image->data, .size = image->size});
    memcpy(image->data, &header, sizeof header);
    *result = image;
    return HC_OK;
}

hc_status hc_om_write(hc_graph *const *graphs, size_t count, bool bundle, hc_om_image **image) {
    writer w = {0};
    hc_status status = assemble(&w, graphs, count, bundle, image);
    hc_arena_free(&w.arena);
    return status;
}
