#include "graph/compile.h"

#include <stdio.h>
#include <string.h>

#include "base/settings.h"
#include "graph/control.h"
#include "graph/interface.h"
#include "graph/onnx/onnx.h"
#include "graph/open_outputs.h"
#include "graph/passes/passes.h"
#include "graph/precision/apply.h"

typedef struct unknowns {
    size_t count;
    char types[HC_MESSAGE_SIZE / 2];
} unknowns;

static void add_unknown(const hc_node *node, const hc_compile_listener *listener, unknowns *found) {
    const char *type = hc_attr_string(node->attrs, "type", "");
    if (listener->unsupported) listener->unsupported(listener->context, node->name, type);
    found->count++;

    size_t used = strlen(found->types);
    if (!strstr(found->types, type))
        snprintf(found->types + used, sizeof found->types - used, "%s%s", used ? ", " : "", type);
}

static void list_unknown(const hc_graph *graph, const hc_compile_listener *listener,
                         unknowns *found) {
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const hc_node *node = graph->nodes.items[n];
        for (int i = 0; i < HC_MAX_BODIES && node->bodies[i]; i++)
            list_unknown(node->bodies[i], listener, found);
        if (node->op == &hc_composite_Unknown) add_unknown(node, listener, found);
    }
}

static hc_status fill_open(hc_graph *graph, const hc_graph *source, hc_compile_options *options) {
    const hc_soc *soc = options->soc ? options->soc : hc_settings_get()->soc;
    graph->soc = soc->name;
    graph->multi_stream = options->multi_stream;
    graph->allows_bfloat16 = options->allows_bfloat16;
    graph->disabled = options->disabled;

    hc_copier c;
    HC_TRY(hc_copier_begin(&c, graph, source));
    HC_TRY(hc_interface_add_inputs(&c, options));
    HC_TRY(hc_copy_with_precision(&c, options));
    HC_TRY(hc_interface_add_outputs(&c, options));

    unknowns found = {0};
    list_unknown(graph, &options->listener, &found);
    HC_REQUIRE(!found.count, HC_UNKNOWN_OPERATOR,
               "%zu of the model's nodes have unsupported operators: %s", found.count, found.types);
    return HC_OK;
}

hc_status hc_compile_open(hc_graph *source, hc_compile_options *options, hc_graph **result) {
    hc_graph *open;
    HC_TRY(hc_graph_check_ports(source));
    HC_TRY(hc_graph_create_like(source, &open));
    return hc_graph_finish(fill_open(open, source, options), open, result);
}

hc_status hc_try_to_close(hc_graph *graph, hc_graph **closed) {
    hc_tensor *inputs = hc_arena_alloc(&graph->arena, graph->inputs.count, sizeof *inputs);
    if (!inputs) return HC_NO_MEMORY;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const hc_port *port = &graph->inputs.items[i];
        if (!hc_range_is_fixed(&port->range)) return HC_OK;
        inputs[i] = hc_port_largest(port);
    }

    hc_graph *copy;
    HC_TRY(hc_graph_specialize(graph, inputs, HC_NO_GUESS, &copy));
    copy->source = graph;
    if (!hc_graph_first_open(copy)) return hc_graph_finish(hc_optimize(copy), copy, closed);
    hc_release(copy);
    return HC_OK;
}

hc_status hc_compile(hc_graph *source, hc_compile_options *options, hc_graph **compiled) {
    hc_graph *open, *closed = NULL;
    HC_TRY(hc_compile_open(source, options, &open));

    hc_compile_progress(options, "Optimising", 0, 1);
    hc_status status = hc_try_to_close(open, &closed);

    if (status == HC_OK && !closed)
        return hc_graph_finish(hc_describe_open_outputs(open, source, options), open, compiled);
    hc_release(open);
    return hc_graph_finish(status, closed, compiled);
}

hc_status hc_compile_onnx(const char *path, hc_compile_options *options, hc_graph **compiled) {
    hc_graph *source;
    HC_TRY(hc_onnx_import(path, options, &source));
    hc_status status = hc_compile(source, options, compiled);
    hc_release(source);
    return status;
}
