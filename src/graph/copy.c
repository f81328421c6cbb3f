#include "graph/copy.h"

hc_status hc_copier_begin(hc_copier *c, hc_graph *to, const hc_graph *from) {
    *c = (hc_copier){.to = to, .from = from, .copies = hc_graph_value_list(to, from->values.count)};
    return c->copies ? HC_OK : HC_NO_MEMORY;
}

hc_status hc_copier_value(hc_copier *c, const hc_graph_value *value, hc_graph_value **copy) {
    *copy = NULL;
    if (!value) return HC_OK;

    if (hc_is_constant(value) && !c->copies[value->index])
        HC_TRY(hc_graph_share_constant(c->to, value, &c->copies[value->index]));
    *copy = c->copies[value->index];
    HC_REQUIRE(*copy, HC_UNSUPPORTED, "\"%s\" is an optional output of %s that is not supported",
               value->name, value->producer ? value->producer->op->name : "a node");
    return HC_OK;
}

hc_status hc_copier_inputs(hc_copier *c, const hc_node *node, hc_graph_value ***inputs) {
    *inputs = hc_graph_value_list(c->to, (size_t)node->input_count);
    if (!*inputs) return HC_NO_MEMORY;
    for (int i = 0; i < node->input_count; i++)
        HC_TRY(hc_copier_value(c, node->inputs[i], &(*inputs)[i]));
    return HC_OK;
}

hc_status hc_copier_add(hc_copier *c, const hc_node *node, const hc_node_spec *spec) {
    /* A node's outputs are neighbours in the graph's list. */
    hc_graph_value **outputs = &c->copies[node->outputs[0]->index];
    HC_TRY(hc_graph_add_node(c->to, spec, outputs));
    for (int i = 0; i < node->output_count; i++)
        if (hc_is_open(outputs[i]) && outputs[i]->producer)
            outputs[i]->name = node->outputs[i]->name;
    return HC_OK;
}

hc_status hc_copier_node(hc_copier *c, const hc_node *node) {
    hc_node_spec spec = hc_node_spec_of(node);
    hc_graph_value **inputs;
    HC_TRY(hc_copier_inputs(c, node, &inputs));
    spec.inputs = inputs;
    return hc_copier_add(c, node, &spec);
}

static hc_status copy_nodes(hc_copier *c) {
    for (size_t i = 0; i < c->from->nodes.count; i++)
        HC_TRY(hc_copier_node(c, c->from->nodes.items[i]));
    return HC_OK;
}

/* An open value has no type yet, so it is cast when a later copy closes it. */
static hc_status cast_to_port_type(hc_graph *graph, hc_port *port) {
    hc_graph_value *value = port->value;
    bool both_have_types = value && !hc_is_open(value) && port->dtype != ACL_DT_UNDEFINED;
    if (!both_have_types || port->dtype == value->tensor.dtype) return HC_OK;

    hc_node_spec cast =
        hc_unary_node(&hc_op_Cast, port->name, HC_ATTRS(HC_INT("to", port->dtype)), &value);
    return hc_graph_add_node(graph, &cast, &port->value);
}

hc_status hc_copier_outputs(hc_copier *c, const hc_port *ports, size_t count) {
    for (size_t i = 0; i < count; i++) {
        hc_port port = ports[i];
        HC_TRY(hc_copier_value(c, ports[i].value, &port.value));
        HC_TRY(cast_to_port_type(c->to, &port));
        HC_TRY(hc_graph_set_output(c->to, i, port));
    }
    hc_graph_drop_unused(c->to);
    return HC_OK;
}

hc_status hc_graph_inline(hc_graph *to, const hc_graph *from, const hc_value *arguments,
                          hc_value *results) {
    hc_copier c;
    HC_TRY(hc_copier_begin(&c, to, from));
    for (size_t i = 0; i < from->inputs.count; i++)
        c.copies[from->inputs.items[i].value->index] = hc_as_graph_value(arguments[i]);
    HC_TRY(copy_nodes(&c));

    for (size_t i = 0; i < from->outputs.count; i++) {
        hc_graph_value *copy;
        HC_TRY(hc_copier_value(&c, from->outputs.items[i].value, &copy));
        results[i] = hc_as_value(copy);
    }
    return HC_OK;
}

static hc_status bind_input(hc_copier *c, size_t index, const hc_tensor *t) {
    hc_port port = c->from->inputs.items[index];
    hc_graph_value **copy = &c->copies[port.value->index];
    bool becomes_constant = port.value->decides_shape && t->data;
    HC_TRY(hc_graph_add_value(c->to, port.name, t->dtype, (size_t)t->rank, t->dims, NULL, copy));
    port.value = *copy;
    HC_TRY(hc_graph_set_input(c->to, index, port));
    if (!becomes_constant) return HC_OK;

    const void *data = hc_arena_copy(&c->to->arena, t->data, hc_dense_bytes(t));
    if (!data) return HC_NO_MEMORY;
    return hc_graph_add_value(c->to, port.name, t->dtype, (size_t)t->rank, t->dims, data, copy);
}

static hc_status specialize(hc_graph *to, const hc_graph *from, const hc_tensor *inputs) {
    hc_copier c;
    HC_TRY(hc_copier_begin(&c, to, from));
    for (size_t i = 0; i < from->inputs.count; i++) HC_TRY(bind_input(&c, i, &inputs[i]));
    HC_TRY(copy_nodes(&c));
    return hc_copier_outputs(&c, from->outputs.items, from->outputs.count);
}

hc_status hc_graph_specialize(hc_graph *graph, const hc_tensor *inputs, hc_guess guess,
                              hc_graph **result) {
    hc_graph *copy;
    HC_TRY(hc_graph_create_like(graph, &copy));
    copy->guess = guess;
    if (guess != HC_NO_GUESS) copy->disabled = 0;
    return hc_graph_finish(specialize(copy, graph, inputs), copy, result);
}
