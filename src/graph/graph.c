#include "graph/graph.h"

#include <string.h>

#include "graph/fold.h"

enum { MAX_PORTS = 1 << 16, MAX_FUSED_NAMES = 32 };

static void destroy_graph(void *self) {
    hc_graph *graph = self;
    for (size_t i = 0; i < graph->kept.count; i++) hc_release(graph->kept.items[i]);
    hc_free(graph->kept.items);
    hc_free(graph->values.items);
    hc_free(graph->nodes.items);
    hc_free(graph->inputs.items);
    hc_free(graph->outputs.items);
    hc_arena_free(&graph->arena);
    hc_free(graph);
}

char *hc_graph_copy_text(hc_graph *graph, const char *text) {
    return hc_arena_copy(&graph->arena, text, strlen(text) + 1);
}

hc_status hc_graph_create(const char *name, hc_graph **result) {
    hc_graph *graph = hc_object_create(sizeof *graph, destroy_graph);
    if (!graph) return HC_NO_MEMORY;
    graph->soc = "";
    graph->name = hc_graph_copy_text(graph, name);
    if (!graph->name) {
        hc_release(graph);
        return HC_NO_MEMORY;
    }
    *result = graph;
    return HC_OK;
}

hc_status hc_graph_keep(hc_graph *graph, void *object) {
    HC_TRY(HC_PUSH(&graph->kept, object));
    hc_retain(object);
    return HC_OK;
}

hc_status hc_graph_add_value(hc_graph *graph, const char *name, hc_dtype dtype, size_t rank,
                             const int64_t *dims, const void *data, hc_value **result) {
    HC_REQUIRE(hc_dtype_in(dtype, HC_STORABLE), HC_INVALID, "tensors of %s are not supported",
               hc_dtype_name(dtype));
    HC_TRY(hc_shape_check(rank, dims));
    hc_value *value = hc_arena_alloc(&graph->arena, 1, sizeof *value);
    if (!value) return HC_NO_MEMORY;
    *value = (hc_value){.index = graph->values.count,
                        .name = hc_graph_copy_text(graph, name),
                        .tensor = hc_dense(dtype, (int)rank, dims)};
    value->tensor.data = (void *)data;
    if (!value->name) return HC_NO_MEMORY;
    *result = value;
    return HC_PUSH(&graph->values, value);
}

static hc_status set_port(hc_graph *graph, hc_ports *ports, const char *role, size_t index,
                          hc_port port) {
    HC_REQUIRE(index < MAX_PORTS, HC_INVALID, "%s %zu is past the limit of %d", role, index,
               MAX_PORTS);
    HC_REQUIRE(index >= ports->count || !ports->items[index].value, HC_INVALID,
               "%s %zu is set already", role, index);
    port.name = hc_graph_copy_text(graph, port.name);
    if (!port.name) return HC_NO_MEMORY;
    while (ports->count <= index) HC_TRY(HC_PUSH(ports, (hc_port){0}));
    ports->items[index] = port;
    return HC_OK;
}

hc_status hc_graph_set_input(hc_graph *graph, size_t index, hc_port port) {
    HC_TRY(set_port(graph, &graph->inputs, "input", index, port));
    port.value->is_input = true;
    return HC_OK;
}

hc_status hc_graph_set_output(hc_graph *graph, size_t index, hc_port port) {
    HC_TRY(set_port(graph, &graph->outputs, "output", index, port));
    port.value->uses++;
    return HC_OK;
}

hc_status hc_graph_check_ports(const hc_graph *graph) {
    HC_REQUIRE(graph->outputs.count > 0, HC_INVALID, "the graph has no output");
    for (size_t i = 0; i < graph->inputs.count; i++)
        HC_REQUIRE(graph->inputs.items[i].value, HC_INVALID,
                   "input %zu is missing, though a later one is set", i);
    for (size_t i = 0; i < graph->outputs.count; i++)
        HC_REQUIRE(graph->outputs.items[i].value, HC_INVALID,
                   "output %zu is missing, though a later one is set", i);
    return HC_OK;
}

hc_status hc_node_fail(hc_status status, const hc_node_spec *spec) {
    return hc_fail_within(status, "node \"%s\" (%s)", spec->name, spec->op->name);
}

static hc_status infer(const hc_node_spec *spec, hc_kernel **kernel) {
    hc_tensor *inputs = hc_alloc_array((size_t)spec->input_count, sizeof *inputs);
    if (!inputs) return HC_NO_MEMORY;
    for (int i = 0; i < spec->input_count; i++)
        inputs[i] = spec->inputs[i] ? spec->inputs[i]->tensor : HC_ABSENT;
    hc_status status = hc_kernel_create(spec->op, spec->attrs, inputs, spec->input_count,
                                        spec->output_count, kernel);
    hc_free(inputs);
    return status;
}

/* Gives the node its operator, attributes and inputs, or on failure changes nothing. */
static hc_status define_node(hc_graph *graph, hc_node *node, const hc_node_spec *spec) {
    hc_value **inputs =
        hc_arena_copy(&graph->arena, spec->inputs, (size_t)spec->input_count * sizeof(hc_value *));
    if (!inputs) return HC_NO_MEMORY;
    HC_TRY(hc_attrs_merge(&graph->arena, spec->attrs, HC_NO_ATTRS, &node->attrs));
    node->op = spec->op;
    node->inputs = inputs;
    node->input_count = spec->input_count;
    for (int i = 0; i < node->input_count; i++)
        if (inputs[i]) inputs[i]->uses++;
    return HC_OK;
}

static hc_status add_inferred(hc_graph *graph, const hc_node_spec *spec, hc_kernel *kernel,
                              hc_value **outputs) {
    bool folds = hc_fold_is_wanted(kernel);
    if (folds) HC_TRY(hc_fold(kernel, &graph->arena));
    for (int i = 0; i < spec->output_count; i++) {
        const hc_tensor *t = hc_kernel_output(kernel, i);
        HC_TRY(hc_graph_add_value(graph, spec->name, t->dtype, (size_t)t->rank, t->dims, t->data,
                                  &outputs[i]));
    }
    if (folds) return HC_OK;
    hc_node *node = hc_arena_alloc(&graph->arena, 1, sizeof *node);
    if (!node) return HC_NO_MEMORY;
    node->name = outputs[0]->name;
    node->output_count = spec->output_count;
    node->outputs =
        hc_arena_copy(&graph->arena, outputs, (size_t)spec->output_count * sizeof(hc_value *));
    if (!node->outputs) return HC_NO_MEMORY;
    HC_TRY(HC_RESERVE(&graph->nodes, graph->nodes.count + 1));
    HC_TRY(define_node(graph, node, spec));
    for (int i = 0; i < spec->output_count; i++) outputs[i]->producer = node;
    graph->nodes.items[graph->nodes.count++] = node;
    return HC_OK;
}

hc_status hc_graph_add_node(hc_graph *graph, const hc_node_spec *spec, hc_value **outputs) {
    hc_kernel *kernel = NULL;
    hc_status status = infer(spec, &kernel);
    if (status == HC_OK) status = add_inferred(graph, spec, kernel, outputs);
    hc_release(kernel);
    return status == HC_OK ? HC_OK : hc_node_fail(status, spec);
}

static bool is_unused(const hc_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->uses) return false;
    return !node->dead;
}

/* Lets go of a node's inputs. Nodes that only it needed die, and their names go before its own. */
static hc_status absorb_inputs(hc_graph *graph, const hc_node *node, const char **name) {
    const hc_node *queue[MAX_FUSED_NAMES] = {node};
    for (size_t next = 0, count = 1; next < count; next++) {
        for (int i = 0; i < queue[next]->input_count; i++) {
            hc_value *input = queue[next]->inputs[i];
            if (!input) continue;
            input->uses--;
            if (!input->producer || !is_unused(input->producer) || count == MAX_FUSED_NAMES)
                continue;
            input->producer->dead = true;
            queue[count++] = input->producer;
            *name = hc_arena_printf(&graph->arena, "%s+%s", input->producer->name, *name);
            if (!*name) return HC_NO_MEMORY;
        }
    }
    return HC_OK;
}

hc_status hc_graph_rewrite(hc_graph *graph, hc_node *node, const hc_node_spec *spec) {
    hc_kernel *kernel;
    hc_status status = infer(spec, &kernel);
    if (status != HC_OK) return status == HC_INVALID ? HC_OK : status;
    const hc_tensor *result = &node->outputs[0]->tensor;
    bool equivalent =
        kernel->out[0].dtype == result->dtype && hc_same_shape(&kernel->out[0], result);
    hc_release(kernel);
    if (!equivalent) return HC_OK;
    hc_node old = *node;
    HC_TRY(define_node(graph, node, spec));
    return absorb_inputs(graph, &old, &node->name);
}

void hc_graph_drop_unused(hc_graph *graph) {
    for (size_t i = graph->nodes.count; i-- > 0;) {
        hc_node *node = graph->nodes.items[i];
        if (!is_unused(node)) continue;
        node->dead = true;
        for (int j = 0; j < node->input_count; j++)
            if (node->inputs[j]) node->inputs[j]->uses--;
    }
    size_t live = 0;
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!graph->nodes.items[i]->dead) graph->nodes.items[live++] = graph->nodes.items[i];
    graph->nodes.count = live;
}

static hc_status copy_node(hc_graph *to, const hc_node *node, hc_value **copies) {
    hc_value **values = hc_arena_alloc(
        &to->arena, (size_t)node->input_count + (size_t)node->output_count, sizeof(hc_value *));
    if (!values) return HC_NO_MEMORY;
    hc_node_spec spec = hc_node_spec_of(node);
    spec.inputs = values;
    for (int i = 0; i < node->input_count; i++)
        values[i] = node->inputs[i] ? copies[node->inputs[i]->index] : NULL;
    HC_TRY(hc_graph_add_node(to, &spec, values + node->input_count));
    for (int i = 0; i < node->output_count; i++)
        copies[node->outputs[i]->index] = values[node->input_count + i];
    return HC_OK;
}

static hc_status copy_contents(hc_graph *to, hc_graph *from) {
    hc_value **copies = hc_arena_alloc(&to->arena, from->values.count, sizeof(hc_value *));
    if (!copies) return HC_NO_MEMORY;
    HC_TRY(hc_graph_keep(to, from));
    for (size_t i = 0; i < from->values.count; i++) {
        const hc_value *v = from->values.items[i];
        if (!v->producer)
            HC_TRY(hc_graph_add_value(to, v->name, v->tensor.dtype, (size_t)v->tensor.rank,
                                      v->tensor.dims, v->tensor.data, &copies[i]));
    }
    for (size_t i = 0; i < from->nodes.count; i++)
        if (!from->nodes.items[i]->dead) HC_TRY(copy_node(to, from->nodes.items[i], copies));
    for (size_t i = 0; i < from->inputs.count + from->outputs.count; i++) {
        bool input = i < from->inputs.count;
        hc_port port = input ? from->inputs.items[i] : from->outputs.items[i - from->inputs.count];
        port.value = copies[port.value->index];
        HC_TRY(input ? hc_graph_set_input(to, i, port)
                     : hc_graph_set_output(to, i - from->inputs.count, port));
    }
    return HC_OK;
}

hc_status hc_graph_clone(hc_graph *graph, hc_graph **clone) {
    HC_TRY(hc_graph_check_ports(graph));
    HC_TRY(hc_graph_create(graph->name, clone));
    hc_status status = copy_contents(*clone, graph);
    if (status != HC_OK) {
        hc_release(*clone);
        *clone = NULL;
    }
    return status;
}
