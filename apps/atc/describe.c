#include "describe.h"

#include <math.h>
#include <string.h>

static void print_ports(const char *role, const hc_ports *ports, FILE *file) {
    for (size_t i = 0; i < ports->count; i++) {
        const hc_port *port = &ports->items[i];
        fprintf(file, "%s %zu: %s, %s %s%s\n", role, i, port->name, hc_dtype_name(port->dtype),
                HC_RANGE(&port->range), port->has_aipp ? ", a raw image for AIPP" : "");
    }
}

/* In alphabetical order, by finding the next name each time: there are few. */
static void print_operators(const hc_graph *graph, FILE *file) {
    for (const char *last = "", *next;; last = next) {
        size_t count = 0;
        next = NULL;
        for (size_t i = 0; i < graph->nodes.count; i++) {
            const char *name = graph->nodes.items[i]->op->name;
            int order = strcmp(name, last) <= 0 ? 1 : next ? strcmp(name, next) : -1;
            if (order < 0) next = name, count = 0;
            count += order <= 0;
        }
        if (!next) return;
        fprintf(file, "  %s: %zu\n", next, count);
    }
}

void atc_print(const hc_graph *graph, FILE *file) {
    static const char *const kinds[] = {"", "batch", "image", "dims"};
    const hc_gears *gears = &graph->gears;
    size_t bytes = 0;
    for (size_t i = 0; i < graph->values.count; i++)
        if (hc_is_constant(graph->values.items[i]))
            bytes += hc_dense_bytes(&graph->values.items[i]->tensor);
    fprintf(file, "model: %s\nsoc_version: %s\n", graph->name, graph->soc);
    print_ports("input", &graph->inputs, file);
    print_ports("output", &graph->outputs, file);
    for (size_t g = 0; g < gears->count; g++)
        fprintf(file, "%s gear %zu: %s\n", kinds[gears->kind], g,
                HC_DIMS(gears->keys + g * gears->width, gears->width));
    fprintf(file, "constants: %zu bytes\nnodes: %zu\n", bytes, graph->nodes.count);
    print_operators(graph, file);
}

void atc_print_json_string(const char *text, FILE *file) {
    fputc('"', file);
    for (; *text; text++)
        fprintf(file,
                (unsigned char)*text < ' ' || *text == '"' || *text == '\\' ? "\\u%04x" : "%c",
                (unsigned char)*text);
    fputc('"', file);
}

static void print_member(const char *before, const char *key, const char *text, FILE *file) {
    fprintf(file, "%s\"%s\": ", before, key);
    atc_print_json_string(text, file);
}

static void print_attribute(const hc_attr *attr, FILE *file) {
    atc_print_json_string(attr->name, file);
    fputs(attr->kind == HC_ATTR_STRING ? ": " : ": [", file);
    for (size_t i = 0; i < attr->count; i++) {
        double real = hc_attr_real_at(attr, i);
        if (attr->kind == HC_ATTR_INTS)
            fprintf(file, "%s%lld", i ? ", " : "", (long long)((const int64_t *)attr->data)[i]);
        else
            fprintf(file, isfinite(real) ? "%s%.9g" : "%s\"%g\"", i ? ", " : "", real);
    }
    if (attr->kind == HC_ATTR_STRING)
        atc_print_json_string(attr->data, file);
    else
        fputc(']', file);
}

static void print_values(const char *key, hc_value *const *values, int count, FILE *file) {
    fprintf(file, ", \"%s\": [", key);
    for (int i = 0; i < count; i++) {
        const hc_value *value = values[i];
        fputs(i ? ", " : "", file);
        if (value) fprintf(file, "{\"id\": %zu", value->index);
        if (value && !hc_is_open(value))
            fprintf(file, ", \"dtype\": \"%s\", \"shape\": %s", hc_dtype_name(value->tensor.dtype),
                    HC_SHAPE(&value->tensor));
        fputs(!value ? "null" : hc_is_constant(value) ? ", \"constant\": true}" : "}", file);
    }
    fputc(']', file);
}

static void print_json_node(const hc_node *node, FILE *file) {
    print_member("\n{", "name", node->name, file);
    print_member(", ", "type", node->op->name, file);
    print_values("inputs", node->inputs, node->input_count, file);
    print_values("outputs", node->outputs, node->output_count, file);
    fputs(", \"attributes\": {", file);
    for (size_t i = 0; i < node->attrs.count; i++) {
        fputs(i ? ", " : "", file);
        print_attribute(&node->attrs.items[i], file);
    }
    fputs("}, \"bodies\": [", file);
    for (int i = 0; i < HC_MAX_BODIES && node->bodies[i]; i++) {
        fputs(i ? ", " : "", file);
        atc_print_json(node->bodies[i], file);
    }
    fputs("]}", file);
}

static void print_json_ports(const char *key, const hc_ports *ports, FILE *file) {
    fprintf(file, ",\n\"%s\": [", key);
    for (size_t i = 0; i < ports->count; i++) {
        const hc_port *port = &ports->items[i];
        int64_t dims[HC_MAX_RANK] = {-2};
        for (int d = 0; d < port->range.rank; d++)
            dims[d] = port->range.low[d] == port->range.high[d] ? port->range.low[d] : -1;
        print_member(i ? ",\n{" : "\n{", "name", port->name, file);
        fprintf(file, ", \"id\": %zu, \"dtype\": \"%s\", \"shape\": %s}", port->value->index,
                hc_dtype_name(port->dtype),
                HC_DIMS(dims, port->range.rank == HC_ANY_RANK ? 1 : port->range.rank));
    }
    fputc(']', file);
}

void atc_print_json(const hc_graph *graph, FILE *file) {
    print_member("{", "name", graph->name, file);
    print_member(", ", "soc_version", graph->soc, file);
    print_json_ports("inputs", &graph->inputs, file);
    print_json_ports("outputs", &graph->outputs, file);
    fputs(",\n\"nodes\": [", file);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        fputs(i ? "," : "", file);
        print_json_node(graph->nodes.items[i], file);
    }
    fputs("]}", file);
}
