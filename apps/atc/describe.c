#include "describe.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static void print_ports(const char *role, const hc_ports *ports, FILE *file) {
    for (size_t i = 0; i < ports->count; i++) {
        const hc_port *port = &ports->items[i];
        fprintf(file, "%s %zu: %s, %s %s%s\n", role, i, HC_PRINTABLE(port->name),
                hc_dtype_name(port->dtype), HC_RANGE(&port->range),
                port->has_aipp ? ", a raw image for AIPP" : "");
    }
}

/* The operator that comes next in alphabetical order, or NULL. A graph has few kinds. */
static const char *operator_after(const hc_graph *graph, const char *last) {
    const char *next = NULL;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const char *name = graph->nodes.items[i]->op->name;
        if (strcmp(name, last) > 0 && (!next || strcmp(name, next) < 0)) next = name;
    }
    return next;
}

static void print_operators(const hc_graph *graph, FILE *file) {
    for (const char *name = operator_after(graph, ""); name; name = operator_after(graph, name)) {
        size_t count = 0;
        for (size_t i = 0; i < graph->nodes.count; i++)
            if (strcmp(graph->nodes.items[i]->op->name, name) == 0) count++;
        fprintf(file, "  %s: %zu\n", name, count);
    }
}

void atc_print(const hc_graph *graph, FILE *file) {
    static const char *const kinds[] = {
        [HC_BATCH_GEARS] = "batch", [HC_IMAGE_GEARS] = "image", [HC_DIMS_GEARS] = "dims"};
    const hc_gears *gears = &graph->gears;
    size_t bytes = 0;
    for (size_t i = 0; i < graph->values.count; i++)
        if (hc_is_constant(graph->values.items[i]))
            bytes += hc_dense_bytes(&graph->values.items[i]->tensor);

    fprintf(file, "model: %s\nsoc_version: %s\n", HC_PRINTABLE(graph->name),
            HC_PRINTABLE(graph->soc));
    print_ports("input", &graph->inputs, file);
    print_ports("output", &graph->outputs, file);
    for (size_t g = 0; g < gears->count; g++)
        fprintf(file, "%s gear %zu: %s\n", kinds[gears->kind], g,
                HC_DIMS(gears->keys + g * gears->width, gears->width));

    fprintf(file, "constants: %zu bytes\nnodes: %zu\n", bytes, graph->nodes.count);
    print_operators(graph, file);
}

static json_t *integers_json(const int64_t *numbers, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) hc_json_append(&list, json_integer(numbers[i]));
    return list;
}

static json_t *attribute_json(const hc_attr *attr) {
    if (attr->kind == HC_ATTR_STRING) return hc_json_string(attr->data);
    if (attr->kind == HC_ATTR_INTS) return integers_json(attr->data, attr->count);

    json_t *list = json_array();
    for (size_t i = 0; i < attr->count; i++) {
        double real = hc_attr_real_at(attr, i); /* JSON has no number for infinity or NaN */
        hc_json_append(&list, isfinite(real) ? json_real(real) : json_sprintf("%g", real));
    }
    return list;
}

static json_t *attributes_json(hc_attrs attrs) {
    json_t *object = json_object();
    for (size_t i = 0; i < attrs.count; i++) {
        const hc_attr *attr = &attrs.items[i];
        if (json_object_set_new(object, HC_PRINTABLE(attr->name), attribute_json(attr)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static json_t *value_json(const hc_graph_value *value) {
    if (!value) return json_null();
    json_int_t id = (json_int_t)value->index;
    json_t *constant = hc_is_constant(value) ? json_true() : NULL;
    if (hc_is_open(value)) return json_pack("{sI so*}", "id", id, "constant", constant);

    const hc_tensor *tensor = &value->tensor;
    return json_pack("{sI ss so so*}", "id", id, "dtype", hc_dtype_name(tensor->dtype), "shape",
                     integers_json(tensor->dims, (size_t)tensor->rank), "constant", constant);
}

static json_t *values_json(hc_graph_value *const *values, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++) hc_json_append(&list, value_json(values[i]));
    return list;
}

static json_t *node_json(const hc_node *node) {
    json_t *inputs = values_json(node->inputs, node->input_count);
    json_t *outputs = values_json(node->outputs, node->output_count);
    json_t *bodies = json_array();
    for (int i = 0; i < HC_MAX_BODIES && node->bodies[i]; i++)
        hc_json_append(&bodies, atc_graph_json(node->bodies[i]));

    return json_pack("{so ss so so so so}", "name", hc_json_string(node->name), "type",
                     node->op->name, "inputs", inputs, "outputs", outputs, "attributes",
                     attributes_json(node->attrs), "bodies", bodies);
}

/* As in atc's flags, a free dimension is -1, and a free rank is [-2]. */
static json_t *range_json(const hc_shape_range *range) {
    if (range->rank == HC_ANY_RANK) return json_pack("[i]", -2);
    int64_t dims[HC_MAX_RANK] = {0};
    for (int d = 0; d < range->rank; d++)
        dims[d] = range->low[d] == range->high[d] ? range->low[d] : -1;
    return integers_json(dims, (size_t)range->rank);
}

static json_t *ports_json(const hc_ports *ports) {
    json_t *list = json_array();
    for (size_t i = 0; i < ports->count; i++) {
        const hc_port *port = &ports->items[i];
        json_t *entry = json_pack("{so sI ss so}", "name", hc_json_string(port->name), "id",
                                  (json_int_t)port->value->index, "dtype",
                                  hc_dtype_name(port->dtype), "shape", range_json(&port->range));
        hc_json_append(&list, entry);
    }
    return list;
}

json_t *atc_graph_json(const hc_graph *graph) {
    json_t *nodes = json_array();
    for (size_t i = 0; i < graph->nodes.count; i++)
        hc_json_append(&nodes, node_json(graph->nodes.items[i]));

    return json_pack("{so so so so so}", "name", hc_json_string(graph->name), "soc_version",
                     hc_json_string(graph->soc), "inputs", ports_json(&graph->inputs), "outputs",
                     ports_json(&graph->outputs), "nodes", nodes);
}
