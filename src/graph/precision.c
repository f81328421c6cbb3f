#include "graph/precision.h"

#include "ops/operators.h"

hc_rounding_state *hc_rounding_states_create(const hc_copier *c) {
    return hc_arena_alloc(&c->to->arena, c->from->values.count, sizeof(hc_rounding_state));
}

static hc_status round_value(hc_graph *graph, const char *name, hc_graph_value **value) {
    hc_graph_value *exact = *value;
    hc_node_spec spec = hc_unary_node(&hc_composite_RoundToHalf, name, HC_NO_ATTRS, &exact);
    HC_TRY(hc_graph_add_node(graph, &spec, value));
    if (hc_is_open(*value)) (*value)->name = exact->name;
    return HC_OK;
}

/* Replaces *body with a rounded copy. */
static hc_status round_body(hc_graph *owner, hc_graph **body) {
    const hc_graph *original = *body;
    hc_copier c;
    HC_TRY(hc_graph_create_body(owner, body));
    HC_TRY(hc_copier_begin(&c, *body, original));
    hc_rounding_state *roundings = hc_rounding_states_create(&c);
    if (!roundings) return HC_NO_MEMORY;

    HC_FOREACH (port, &original->inputs)
        HC_TRY(hc_graph_add_open_input(c.to, *port, &c.copies[port->value->index]));
    HC_FOREACH (node, &original->nodes) HC_TRY(hc_copier_node_rounded(&c, *node, roundings));
    return hc_copier_outputs(&c, original->outputs.items, original->outputs.count);
}

static bool is_from_shapes(const hc_node *node, const hc_rounding_state *roundings) {
    if (node->bodies[0]) return false;
    if (node->op->ignores_values) return true;

    for (int i = 0; i < node->input_count; i++) {
        const hc_graph_value *input = node->inputs[i];
        if (input && !hc_is_constant(input) && roundings[input->index] != HC_IS_FROM_SHAPES)
            return false;
    }
    return true;
}

static hc_status round_inputs(hc_graph *graph, const hc_node *node,
                              const hc_rounding_state *roundings, hc_graph_value **copies) {
    for (int i = 0; i < node->input_count; i++) {
        if (!copies[i] || hc_is_shape_input(node->op, i)) continue;
        if (roundings[node->inputs[i]->index] != HC_IS_ROUNDED)
            HC_TRY(round_value(graph, node->name, &copies[i]));
    }
    return HC_OK;
}

hc_status hc_copier_node_rounded(hc_copier *c, const hc_node *node, hc_rounding_state *roundings) {
    bool rounds = !is_from_shapes(node, roundings);
    hc_node_spec spec = hc_node_spec_of(node);
    hc_graph_value **inputs;
    HC_TRY(hc_copier_inputs(c, node, &inputs));
    spec.inputs = inputs;

    /* A body's own nodes round what they read. */
    if (rounds && !node->bodies[0]) HC_TRY(round_inputs(c->to, node, roundings, inputs));
    for (int i = 0; i < HC_MAX_BODIES && spec.bodies[i]; i++)
        HC_TRY(round_body(c->to, &spec.bodies[i]));
    HC_TRY(hc_copier_add(c, node, &spec));

    for (int i = 0; i < node->output_count; i++) {
        size_t index = node->outputs[i]->index;
        roundings[index] = rounds ? HC_IS_ROUNDED : HC_IS_FROM_SHAPES;
        if (rounds && c->copies[index]) HC_TRY(round_value(c->to, node->name, &c->copies[index]));
    }
    return HC_OK;
}
