/* A graph that runs a model both exactly and rounded, and measures the drift at each node. */
#include "graph/precision.h"
#include "ops/operators.h"

static hc_status add_drift(hc_graph *graph, const hc_node *node, int output,
                           hc_graph_value *const *pair) {
    const char *name =
        node->output_count > 1
            ? hc_arena_printf(&graph->arena, "%s:%d (%s)", node->name, output, node->op->name)
            : hc_arena_printf(&graph->arena, "%s (%s)", node->name, node->op->name);
    if (!name) return HC_NO_MEMORY;

    hc_port port = {.name = name, .dtype = ACL_FLOAT, .range = HC_ANY_SHAPE};
    hc_node_spec spec = {.op = &hc_composite_Drift,
                         .name = node->name,
                         .inputs = pair,
                         .input_count = 2,
                         .output_count = 1};
    HC_TRY(hc_graph_add_node(graph, &spec, &port.value));
    return hc_graph_set_output(graph, graph->outputs.count, port);
}

static hc_status fill_comparison(hc_graph *to, const hc_graph *from) {
    hc_copier exact, rounded;
    HC_TRY(hc_copier_begin(&exact, to, from));
    HC_TRY(hc_copier_begin(&rounded, to, from));
    hc_rounding_state *roundings = hc_rounding_states_create(&rounded);
    if (!roundings) return HC_NO_MEMORY;

    HC_FOREACH (port, &from->inputs) {
        HC_TRY(hc_graph_add_open_input(to, *port, &exact.copies[port->value->index]));
        rounded.copies[port->value->index] = exact.copies[port->value->index];
    }

    for (size_t n = 0; n < from->nodes.count; n++) {
        const hc_node *node = from->nodes.items[n];
        HC_TRY(hc_copier_node(&exact, node));
        HC_TRY(hc_copier_node_rounded(&rounded, node, roundings));
        for (int i = 0; i < node->output_count; i++) {
            size_t index = node->outputs[i]->index;
            if (!node->outputs[i]->uses || roundings[index] != HC_IS_ROUNDED) continue;
            hc_graph_value *pair[] = {exact.copies[index], rounded.copies[index]};
            HC_TRY(add_drift(to, node, i, pair));
        }
    }

    HC_REQUIRE(to->outputs.count, HC_INVALID, "the model computes nothing from its inputs");
    return HC_OK;
}

hc_status hc_graph_compare_precisions(hc_graph *graph, hc_graph **comparison) {
    hc_graph *both;
    hc_graph_drop_unused(graph);
    HC_TRY(hc_graph_create_like(graph, &both));
    return hc_graph_finish(fill_comparison(both, graph), both, comparison);
}
