#include "graph/precision.h"

#include "graph/lower/composite.h"

enum { IS_ROUNDED = 1, IS_FROM_SHAPES };

static hc_status round_value(hc_graph *graph, const char *name, hc_value **value) {
    hc_value *x = *value;
    HC_TRY(hc_graph_add_node(
        graph, &(hc_node_spec){&hc_composite_find("RoundToHalf")->op, name, HC_NO_ATTRS, &x, 1, 1},
        value));
    if (hc_is_open(*value)) (*value)->name = x->name;
    return HC_OK;
}

static hc_status fill_rounded(hc_graph *to, const hc_graph *from) {
    hc_copier c;
    uint8_t *marks = hc_arena_alloc(&to->arena, from->values.count, 1);
    if (!marks) return HC_NO_MEMORY;
    HC_TRY(hc_copier_begin(&c, to, from, NULL));
    for (const hc_port *port = from->inputs.items; port < from->inputs.items + from->inputs.count;
         port++)
        HC_TRY(hc_graph_add_open_input(to, *port, &c.copies[port->value->index]));
    for (size_t i = 0; i < from->nodes.count; i++)
        HC_TRY(hc_copier_node_rounded(&c, from->nodes.items[i], marks));
    return hc_copier_outputs(&c, from->outputs.items, from->outputs.count);
}

static hc_status round_body(hc_graph *owner, hc_graph **body) {
    const hc_graph *original = *body;
    HC_TRY(hc_graph_create_like(*body, body));
    hc_status status = hc_graph_keep(owner, *body);
    hc_release(*body);
    return status == HC_OK ? fill_rounded(*body, original) : status;
}

static bool is_from_shapes(const hc_node *node, const uint8_t *marks) {
    for (int i = 0; i < node->input_count && !node->op->ignores_values; i++)
        if (node->inputs[i] && !hc_is_constant(node->inputs[i]) &&
            marks[node->inputs[i]->index] != IS_FROM_SHAPES)
            return false;
    return !node->bodies[0];
}

hc_status hc_copier_node_rounded(hc_copier *c, const hc_node *node, uint8_t *marks) {
    bool rounds = !is_from_shapes(node, marks);
    hc_node_spec spec = hc_node_spec_of(node);
    hc_value **inputs;
    HC_TRY(hc_copier_inputs(c, node, &inputs));
    spec.inputs = inputs;
    for (int i = 0; rounds && i < node->input_count; i++)
        if (inputs[i] && marks[node->inputs[i]->index] != IS_ROUNDED &&
            !hc_is_shape_input(node->op, i) && !node->bodies[0])
            HC_TRY(round_value(c->to, node->name, &inputs[i]));
    for (int i = 0; i < HC_MAX_BODIES && spec.bodies[i]; i++)
        HC_TRY(round_body(c->to, &spec.bodies[i]));
    HC_TRY(hc_copier_add(c, node, &spec));
    for (int i = 0; i < node->output_count; i++) {
        size_t index = node->outputs[i]->index;
        marks[index] = rounds ? IS_ROUNDED : IS_FROM_SHAPES;
        if (rounds && c->copies[index]) HC_TRY(round_value(c->to, node->name, &c->copies[index]));
    }
    return HC_OK;
}

static hc_status add_drift(hc_graph *graph, const hc_node *node, int output,
                           hc_value *const *pair) {
    const char *name =
        node->output_count > 1
            ? hc_arena_printf(&graph->arena, "%s:%d (%s)", node->name, output, node->op->name)
            : hc_arena_printf(&graph->arena, "%s (%s)", node->name, node->op->name);
    if (!name) return HC_NO_MEMORY;
    hc_port port = {name, .dtype = ACL_FLOAT, .range = HC_ANY_SHAPE};
    HC_TRY(hc_graph_add_node(
        graph,
        &(hc_node_spec){&hc_composite_find("Drift")->op, node->name, HC_NO_ATTRS, pair, 2, 1},
        &port.value));
    return hc_graph_set_output(graph, graph->outputs.count, port);
}

static hc_status fill_comparison(hc_graph *to, const hc_graph *from) {
    hc_copier exact, rounded;
    uint8_t *marks = hc_arena_alloc(&to->arena, from->values.count, 1);
    if (!marks) return HC_NO_MEMORY;
    HC_TRY(hc_copier_begin(&exact, to, from, NULL));
    HC_TRY(hc_copier_begin(&rounded, to, from, NULL));
    for (const hc_port *port = from->inputs.items; port < from->inputs.items + from->inputs.count;
         port++) {
        HC_TRY(hc_graph_add_open_input(to, *port, &exact.copies[port->value->index]));
        rounded.copies[port->value->index] = exact.copies[port->value->index];
    }
    for (size_t n = 0; n < from->nodes.count; n++) {
        const hc_node *node = from->nodes.items[n];
        HC_TRY(hc_copier_node(&exact, node));
        HC_TRY(hc_copier_node_rounded(&rounded, node, marks));
        for (int i = 0; i < node->output_count; i++) {
            size_t index = node->outputs[i]->index;
            if (node->outputs[i]->uses && marks[index] == IS_ROUNDED)
                HC_TRY(add_drift(to, node, i,
                                 (hc_value *[]){exact.copies[index], rounded.copies[index]}));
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
