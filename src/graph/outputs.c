/* The options that choose a model's outputs, and their types. */
#include <stdlib.h>
#include <string.h>

#include "graph/interface.h"

size_t hc_interface_output_count(const hc_graph *source, const hc_compile_options *options) {
    return options->out_nodes.count ? options->out_nodes.count : source->outputs.count;
}

static bool is_number(const char *text) {
    return *text && strspn(text, "0123456789") == strlen(text);
}

static bool equals_span(const char *name, const char *text, size_t length) {
    return strlen(name) == length && memcmp(name, text, length) == 0;
}

/* Whether `text` is the value's own name, or its node's with ":" and its position there. */
static bool is_called(const hc_graph_value *value, const char *text) {
    if (strcmp(value->name, text) == 0) return true;

    const hc_node *node = value->producer;
    const char *colon = strrchr(text, ':');
    if (!node || !colon || !is_number(colon + 1)) return false;

    size_t length = (size_t)(colon - text);
    size_t position = value->index - node->outputs[0]->index;
    bool names_node =
        equals_span(node->name, text, length) || equals_span(value->name, text, length);
    return names_node && strtoul(colon + 1, NULL, 10) == position;
}

/* One of the graph's own outputs keeps what the model says of it. */
static hc_port port_for(const hc_graph *graph, hc_graph_value *value) {
    hc_port port = hc_open_port(value->name, value);
    HC_FOREACH (output, &graph->outputs)
        if (output->value == value) port = *output;
    return port;
}

static hc_status find_result(const hc_graph *graph, const char *text, hc_port *port) {
    for (size_t n = graph->nodes.count; n-- > 0;) {
        const hc_node *node = graph->nodes.items[n];
        for (int i = 0; i < node->output_count; i++) {
            if (!is_called(node->outputs[i], text)) continue;
            *port = port_for(graph, node->outputs[i]);
            return HC_OK;
        }
    }

    /* The vendor's graph has a node for each input, with the input's name. */
    HC_FOREACH (input, &graph->inputs) {
        size_t length = strlen(input->name);
        if (strncmp(text, input->name, length) != 0) continue;
        if (text[length] && strcmp(text + length, ":0") != 0) continue;
        *port = port_for(graph, input->value);
        return HC_OK;
    }
    return hc_fail(HC_INVALID,
                   "--out_nodes: \"%s\" is neither node:index nor a tensor's name in the model, or "
                   "is a constant",
                   text);
}

/* How an entry of --output_type has chosen an output's type. */
typedef enum typing { UNTYPED, TYPED_WITH_ALL, TYPED_BY_NAME } typing;

static hc_status parse_type(const char *text, hc_dtype *dtype) {
    static const struct {
        const char *name;
        hc_dtype dtype;
    } types[] = {{"FP32", ACL_FLOAT},    {"FP16", ACL_FLOAT16},  {"BF16", ACL_BF16},
                 {"DOUBLE", ACL_DOUBLE}, {"UINT8", ACL_UINT8},   {"INT8", ACL_INT8},
                 {"INT16", ACL_INT16},   {"UINT16", ACL_UINT16}, {"INT32", ACL_INT32},
                 {"UINT32", ACL_UINT32}, {"INT64", ACL_INT64},   {"UINT64", ACL_UINT64}};

    for (size_t t = 0; t < HC_COUNT(types); t++) {
        *dtype = types[t].dtype;
        if (strcasecmp(types[t].name, text) == 0) return HC_OK;
    }
    return hc_fail(HC_INVALID, "\"%s\" is not a type such as FP32, FP16 or UINT8", text);
}

/* An entry for one output may follow one for all. No other may change a type that was given. */
static hc_status apply_output_type(char *entry, hc_port *ports, typing *typings, size_t count) {
    char *colon = strrchr(entry, ':');
    hc_dtype dtype;
    HC_TRY(parse_type(colon ? colon + 1 : entry, &dtype));
    if (colon) *colon = 0;

    typing how = colon ? TYPED_BY_NAME : TYPED_WITH_ALL;
    bool has_matched = false;
    for (size_t i = 0; i < count; i++) {
        hc_port *port = &ports[i];
        bool is_named = is_called(port->value, entry) || strcmp(port->name, entry) == 0;
        if (how == TYPED_BY_NAME && !is_named) continue;

        HC_REQUIRE(how > typings[i] || port->dtype == dtype, HC_INVALID,
                   "it makes \"%s\" both %s and %s", port->name, hc_dtype_name(port->dtype),
                   hc_dtype_name(dtype));
        typings[i] = how;
        port->dtype = dtype;
        has_matched = true;
    }

    /* The search can only fail, and lists the right names. */
    size_t unused;
    return has_matched ? HC_OK : hc_ports_find(ports, count, "output", entry, &unused);
}

hc_status hc_interface_add_outputs(hc_copier *c, const hc_compile_options *options) {
    size_t count = hc_interface_output_count(c->from, options);
    hc_port *ports = hc_arena_alloc(&c->to->arena, count, sizeof *ports);
    typing *typings = hc_arena_alloc(&c->to->arena, count, sizeof *typings);
    if (!ports || !typings) return HC_NO_MEMORY;

    for (size_t i = 0; i < count; i++) {
        if (options->out_nodes.count)
            HC_TRY(find_result(c->from, options->out_nodes.words[i], &ports[i]));
        else
            ports[i] = c->from->outputs.items[i];
        if (options->replaces_sizes) ports[i].range = HC_ANY_SHAPE; /* it was for the old ones */
    }

    for (size_t i = 0; i < options->output_types.count; i++) {
        char *entry = hc_graph_copy_text(c->to, options->output_types.words[i]);
        hc_status status = entry ? apply_output_type(entry, ports, typings, count) : HC_NO_MEMORY;
        if (status != HC_OK) return hc_fail_within(status, "--output_type");
    }
    return hc_copier_outputs(c, ports, count);
}
