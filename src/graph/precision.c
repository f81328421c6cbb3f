#include "graph/precision.h"

#include "ops/operators.h"

static hc_status round_value(hc_graph *graph, const char *name, hc_graph_value **value) {
    hc_graph_value *x = *value;
    HC_TRY(hc_graph_add_node(
        graph, &(hc_node_spec){&hc_composite_RoundToHalf, name, HC_NO_ATTRS, &x, 1, 1}, value));
    if (hc_is_open(*value)) (*value)->name = x->name;
    return HC_OK;
}

static hc_status fill_rounded(hc_graph *to, const hc_graph *from) {
    hc_copier c;
    uint8_t *marks = hc_arena_alloc(&to->arena, from->values.count, 1);
    if (!marks) return HC_NO_MEMORY;
    HC_TRY(hc_copier_begin(&c, to, from));
    HC_FOREACH (port, &from->inputs)
        HC_TRY(hc_graph_add_open_input(to, *port, &c.copies[port->value->index]));
    for (size_t i = 0; i < from->nodes.count; i++)
        HC_TRY(hc_copier_node_rounded(&c, from->nodes.items[i], marks));
    return hc_copier_outputs(&c, from->outputs.items, from->outputs.count);
}

static hc_status round_body(hc_graph *owner, hc_graph **body) {
    const hc_graph *original = *body;
    HC_TRY(hc_graph_create_body(owner, body));
    return fill_rounded(*body, original);
}

static bool is_from_shapes(const hc_node *node, const uint8_t *marks) {
    for (int i = 0; i < node->input_count && !node->op->ignores_values; i++)
        if (node->inputs[i] && !hc_is_constant(node->inputs[i]) &&
            marks[node->inputs[i]->index] != HC_IS_FROM_SHAPES)
            return false;
    return !node->bodies[0];
}

hc_status hc_copier_node_rounded(hc_copier *c, const hc_node *node, uint8_t *marks) {
    bool rounds = !is_from_shapes(node, marks);
    hc_node_spec spec = hc_node_spec_of(node);
    hc_graph_value **inputs;
    HC_TRY(hc_copier_inputs(c, node, &inputs));
    spec.inputs = inputs;
    for (int i = 0; rounds && i < node->input_count; i++)
        if (inputs[i] && marks[node->inputs[i]->index] != HC_IS_ROUNDED &&
            !hc_is_shape_input(node->op, i) && !node->bodies[0])
            HC_TRY(round_value(c->to, node->name, &inputs[i]));
    for (int i = 0; i < HC_MAX_BODIES && spec.bodies[i]; i++)
        HC_TRY(round_body(c->to, &spec.bodies[i]));
    HC_TRY(hc_copier_add(c, node, &spec));
    for (int i = 0; i < node->output_count; i++) {
        size_t index = node->outputs[i]->index;
        marks[index] = rounds ? HC_IS_ROUNDED : HC_IS_FROM_SHAPES;
        if (rounds && c->copies[index]) HC_TRY(round_value(c->to, node->name, &c->copies[index]));
    }
    return HC_OK;
}
