#include "graph/graph.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ops/define.h"

enum { MAX_FUSED_NAMES = 32, LONGEST_FUSED_NAME = 2048 };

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

    graph->budget = (hc_budget){.payer = &graph->budget, .source_size = INFINITY};
    graph->soc = "";
    graph->name = hc_graph_copy_text(graph, name);
    if (!graph->name) {
        hc_release(graph);
        return HC_NO_MEMORY;
    }

    *result = graph;
    return HC_OK;
}

hc_status hc_graph_create_like(hc_graph *model, hc_graph **result) {
    hc_graph *graph;
    HC_TRY(hc_graph_create(model->name, &graph));

    graph->budget.source_size = model->budget.payer->source_size;
    graph->budget.folding = model->budget.payer->folding;
    graph->soc = model->soc;
    graph->multi_stream = model->multi_stream;
    graph->allows_bfloat16 = model->allows_bfloat16;
    graph->disabled = model->disabled;

    return hc_graph_finish(hc_graph_keep(graph, model), graph, result);
}

hc_status hc_graph_create_body(hc_graph *outer, hc_graph **body) {
    HC_TRY(hc_graph_create("", body));
    (*body)->name = outer->name;
    (*body)->budget.payer = outer->budget.payer;
    (*body)->disabled = outer->disabled;

    hc_status status = hc_graph_keep(outer, *body);
    hc_release(*body);
    return status;
}

hc_status hc_graph_finish(hc_status status, hc_graph *graph, hc_graph **result) {
    if (status == HC_OK)
        *result = graph;
    else
        hc_release(graph);
    return status;
}

hc_status hc_graph_keep(hc_graph *graph, void *object) {
    HC_TRY(HC_PUSH(&graph->kept, object));
    hc_retain(object);
    return HC_OK;
}

hc_graph_value **hc_graph_value_list(hc_graph *graph, size_t count) {
    return hc_arena_alloc(&graph->arena, count, sizeof(hc_graph_value *));
}

static hc_status add_value(hc_graph *graph, const char *name, hc_tensor tensor,
                           hc_graph_value **result) {
    HC_REQUIRE(graph->values.count < HC_MAX_VALUES, HC_INVALID, "the graph has more than %d values",
               HC_MAX_VALUES);
    HC_TRY(hc_graph_afford(graph, 0));

    hc_graph_value *value = hc_arena_alloc(&graph->arena, 1, sizeof *value);
    if (!value) return HC_NO_MEMORY;
    *value = (hc_graph_value){
        .tensor = tensor, .index = graph->values.count, .name = hc_graph_copy_text(graph, name)};
    if (!value->name) return HC_NO_MEMORY;

    *result = value;
    return HC_PUSH(&graph->values, value);
}

hc_status hc_graph_add_value(hc_graph *graph, const char *name, hc_dtype dtype, size_t rank,
                             const int64_t *dims, const void *data, hc_graph_value **value) {
    HC_REQUIRE(hc_dtype_in(dtype, HC_MODEL_TYPES), HC_INVALID, "tensors of %s are not supported",
               hc_dtype_name(dtype));
    HC_TRY(hc_shape_check(rank, dims));

    hc_tensor tensor = hc_dense(dtype, (int)rank, dims);
    tensor.data = (void *)data;
    return add_value(graph, name, tensor, value);
}

hc_status hc_graph_add_open_value(hc_graph *graph, const char *name, hc_graph_value **value) {
    return add_value(graph, name, HC_ABSENT, value);
}

hc_status hc_graph_share_constant(hc_graph *graph, const hc_graph_value *constant,
                                  hc_graph_value **value) {
    HC_TRY(add_value(graph, constant->name, constant->tensor, value));
    (*value)->digest = constant->digest;
    return HC_OK;
}

hc_status hc_graph_add_open_input(hc_graph *graph, hc_port port, hc_graph_value **value) {
    HC_TRY(hc_graph_add_open_value(graph, port.name, &port.value));
    *value = port.value;
    return hc_graph_set_input(graph, graph->inputs.count, port);
}

static hc_status set_port(hc_graph *graph, hc_ports *ports, const char *role, size_t index,
                          hc_port port) {
    HC_REQUIRE(index < HC_MAX_PORTS, HC_INVALID, "%s %zu is past the limit of %d", role, index,
               HC_MAX_PORTS);
    HC_REQUIRE(index >= ports->count || !ports->items[index].value, HC_INVALID,
               "%s %zu is set already", role, index);

    port.name = hc_graph_copy_text(graph, port.name);
    if (!port.name) return HC_NO_MEMORY;
    if (!hc_is_open(port.value)) {
        port.dtype = port.value->tensor.dtype;
        port.range = hc_range_of(&port.value->tensor);
    }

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

void hc_graph_clear_outputs(hc_graph *graph) {
    while (graph->outputs.count) graph->outputs.items[--graph->outputs.count].value->uses--;
}

hc_status hc_ports_find(const hc_port *ports, size_t count, const char *role, const char *name,
                        size_t *index) {
    for (*index = 0; *index < count; ++*index)
        if (strcmp(ports[*index].name, name) == 0) return HC_OK;

    char names[HC_MESSAGE_SIZE / 4 * 3] = "";
    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s\"%s\"", used ? ", " : "", ports[i].name);
    }
    return hc_fail(HC_INVALID, "the model has no %s named \"%s\"; its %ss are %s", role, name, role,
                   count ? names : "none");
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

hc_status hc_node_infer(const hc_node_spec *spec, hc_kernel **kernel) {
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
    hc_graph_value **inputs = hc_arena_copy(&graph->arena, spec->inputs,
                                            (size_t)spec->input_count * sizeof(hc_graph_value *));
    if (!inputs) return HC_NO_MEMORY;
    HC_TRY(hc_attrs_merge(&graph->arena, spec->attrs, HC_NO_ATTRS, &node->attrs));

    node->op = spec->op;
    node->inputs = inputs;
    node->input_count = spec->input_count;
    for (int i = 0; i < node->input_count; i++)
        if (inputs[i]) inputs[i]->uses++;
    return HC_OK;
}

hc_status hc_graph_append_node(hc_graph *graph, const hc_node_spec *spec,
                               hc_graph_value **outputs) {
    assert(spec->output_count > 0);
    hc_node *node = hc_arena_alloc(&graph->arena, 1, sizeof *node);
    if (!node) return HC_NO_MEMORY;
    node->name = outputs[0]->name;
    node->precision = spec->precision;
    node->output_count = spec->output_count;
    node->outputs = hc_arena_copy(&graph->arena, outputs,
                                  (size_t)spec->output_count * sizeof(hc_graph_value *));
    if (!node->outputs) return HC_NO_MEMORY;

    for (int i = 0; i < HC_MAX_BODIES && spec->bodies[i]; i++) {
        node->bodies[i] = spec->bodies[i];
        HC_TRY(hc_graph_keep(graph, spec->bodies[i]));
    }

    HC_TRY(HC_RESERVE(&graph->nodes, graph->nodes.count + 1));
    HC_TRY(define_node(graph, node, spec));
    for (int i = 0; i < spec->output_count; i++) outputs[i]->producer = node;
    graph->nodes.items[graph->nodes.count++] = node;
    return HC_OK;
}

/* And not yet marked as dead. */
static bool is_unused(const hc_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->uses) return false;
    return !node->dead;
}

const char *hc_join_names(hc_arena *arena, const char *first, const char *second) {
    bool fits = strnlen(first, LONGEST_FUSED_NAME) + strnlen(second, LONGEST_FUSED_NAME) <
                LONGEST_FUSED_NAME;
    return fits ? hc_arena_printf(arena, "%s+%s", first, second) : first;
}

/* Lets go of a node's inputs. Nodes that only it needed die, and their names go before its own. */
static hc_status absorb_inputs(hc_graph *graph, const hc_node *node, const char **name) {
    const hc_node *queue[MAX_FUSED_NAMES] = {node};
    for (size_t next = 0, count = 1; next < count; next++) {
        for (int i = 0; i < queue[next]->input_count; i++) {
            hc_graph_value *input = queue[next]->inputs[i];
            if (!input) continue;
            assert(input->uses > 0);
            input->uses--;
            bool dies = input->producer && is_unused(input->producer);
            if (!dies || count == MAX_FUSED_NAMES) continue;

            input->producer->dead = true;
            queue[count++] = input->producer;
            *name = hc_join_names(&graph->arena, input->producer->name, *name);
            if (!*name) return HC_NO_MEMORY;
        }
    }
    return HC_OK;
}

hc_status hc_graph_rewrite(hc_graph *graph, hc_node *node, const hc_node_spec *spec) {
    assert(node->output_count == 1 && spec->output_count == 1);
    hc_kernel *kernel;
    hc_status status = hc_node_infer(spec, &kernel);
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

hc_node *hc_graph_first_open(const hc_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (hc_is_open(graph->nodes.items[i]->outputs[0])) return graph->nodes.items[i];
    return NULL;
}
