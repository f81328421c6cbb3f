/* The options that choose a model's outputs, and their types. */
#include <stdlib.h>
#include <string.h>

#include "graph/interface.h"

size_t hc_interface_output_count(const hc_graph *source, const hc_compile_options *options) {
    return options->out_nodes.count ? options->out_nodes.count : source->outputs.count;
}

/* Whether `text` is the value's own name, or its node's with ":" and its position there. */
static bool is_called(const hc_graph_value *value, const char *text) {
    const hc_node *node = value->producer;
    const char *colon = strrchr(text, ':');
    if (strcmp(value->name, text) == 0) return true;
    if (!node || !colon || !colon[1] || strspn(colon + 1, "0123456789") != strlen(colon + 1))
        return false;
    size_t length = (size_t)(colon - text), position = strtoul(colon + 1, NULL, 10);
    for (const char *const *name = (const char *[]){node->name, value->name, NULL}; *name; name++)
        if (strlen(*name) == length && memcmp(*name, text, length) == 0)
            return position == value->index - node->outputs[0]->index;
    return false;
}

static hc_status find_result(const hc_graph *graph, const char *text, hc_port *port) {
    for (size_t n = graph->nodes.count; n-- > 0;) {
        for (int i = 0; i < graph->nodes.items[n]->output_count; i++) {
            hc_graph_value *value = graph->nodes.items[n]->outputs[i];
            if (!is_called(value, text)) continue;
            *port = HC_OPEN_PORT(value->name, value);
            for (size_t o = 0; o < graph->outputs.count; o++)
                if (graph->outputs.items[o].value == value) *port = graph->outputs.items[o];
            return HC_OK;
        }
    }
    return hc_fail(HC_INVALID,
                   "--out_nodes: \"%s\" is neither node:index nor a tensor's name in the model, or "
                   "is a constant",
                   text);
}

/* How an entry of --output_type has chosen an output's type. */
typedef enum typing { UNTYPED, TYPED_WITH_ALL, TYPED_BY_NAME } typing;

/* An entry for one output may follow one for all. No other may change a type that was given. */
static hc_status apply_output_type(char *entry, hc_port *ports, typing *typings, size_t count) {
    static const struct {
        const char *name;
        hc_dtype dtype;
    } types[] = {{"FP32", ACL_FLOAT},    {"FP16", ACL_FLOAT16},  {"BF16", ACL_BF16},
                 {"DOUBLE", ACL_DOUBLE}, {"UINT8", ACL_UINT8},   {"INT8", ACL_INT8},
                 {"INT16", ACL_INT16},   {"UINT16", ACL_UINT16}, {"INT32", ACL_INT32},
                 {"UINT32", ACL_UINT32}, {"INT64", ACL_INT64},   {"UINT64", ACL_UINT64}};
    char *colon = strrchr(entry, ':'), *type = colon ? colon + 1 : entry;
    size_t t = 0, matches = 0, unused;
    while (t < HC_COUNT(types) && strcasecmp(types[t].name, type) != 0) t++;
    HC_REQUIRE(t < HC_COUNT(types), HC_INVALID, "\"%s\" is not a type such as FP32, FP16 or UINT8",
               type);
    if (colon) *colon = 0;
    for (hc_port *port = ports; port < ports + count; port++) {
        if (colon && !is_called(port->value, entry) && strcmp(port->name, entry) != 0) continue;
        typing how = colon ? TYPED_BY_NAME : TYPED_WITH_ALL;
        HC_REQUIRE(how > typings[port - ports] || port->dtype == types[t].dtype, HC_INVALID,
                   "it makes \"%s\" both %s and %s", port->name, hc_dtype_name(port->dtype),
                   hc_dtype_name(types[t].dtype));
        typings[port - ports] = how;
        port->dtype = types[t].dtype;
        matches++;
    }
    return matches ? HC_OK : hc_ports_find(ports, count, "output", entry, &unused);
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
    }
    for (size_t i = 0; i < options->output_types.count; i++) {
        char *entry = hc_graph_copy_text(c->to, options->output_types.words[i]);
        hc_status status = entry ? apply_output_type(entry, ports, typings, count) : HC_NO_MEMORY;
        if (status != HC_OK) return hc_fail_within(status, "--output_type");
    }
    return hc_copier_outputs(c, ports, count);
}
