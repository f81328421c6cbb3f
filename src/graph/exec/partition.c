#include "graph/exec/partition.h"

#include <assert.h>

#include "graph/control.h"
#include "graph/copy.h"
#include "graph/passes/passes.h"
#include "memory/heap.h"

/* Dividing a specialised graph into a tail and a head, which is the part that can be planned. */
typedef struct divider {
    hc_partition *partition;
    hc_graph *head;
    size_t *positions; /* in the partition's list, by value index, or HC_NO_INDEX */
    hc_copier tail;
    HC_VECTOR(hc_graph_value *) head_outputs;
    HC_VECTOR(hc_graph_value *) tail_inputs;
} divider;

static void destroy_partition(void *self) {
    hc_partition *partition = self;
    hc_plan_clear(&partition->plan);
    hc_release(partition->loop.body);
    hc_release(partition->loop.identity);
    hc_release(partition->tail);
    hc_arena_free(&partition->arena);
    hc_free(partition);
}

static size_t next_position(const divider *d) {
    return d->head->inputs.count + d->head_outputs.count;
}

/* Makes sure that a value which the head computes is in the list. */
static hc_status keep_in_list(divider *d, hc_graph_value *value) {
    if (!value || hc_is_open(value) || d->positions[value->index] != HC_NO_INDEX) return HC_OK;
    d->positions[value->index] = next_position(d);
    return HC_PUSH(&d->head_outputs, value);
}

/* Makes sure that the tail can name a value. */
static hc_status pass_to_tail(divider *d, hc_graph_value *value) {
    if (!value || hc_is_constant(value) || d->tail.copies[value->index]) return HC_OK;
    HC_TRY(keep_in_list(d, value));
    HC_TRY(HC_PUSH(&d->tail_inputs, value));
    return hc_graph_add_open_input(d->tail.to, hc_open_port(value->name, NULL),
                                   &d->tail.copies[value->index]);
}

/* The tail has every open node but the loop, which may be NULL. */
static hc_status fill_tail(divider *d, const hc_node *loop) {
    const hc_graph *head = d->head;
    HC_TRY(hc_graph_create_like(d->head, &d->partition->tail));
    HC_TRY(hc_copier_begin(&d->tail, d->partition->tail, head));

    for (size_t n = 0; n < head->nodes.count; n++) {
        const hc_node *node = head->nodes.items[n];
        if (node == loop || !hc_is_open(node->outputs[0])) continue;
        for (int i = 0; i < node->input_count; i++) HC_TRY(pass_to_tail(d, node->inputs[i]));
        HC_TRY(hc_copier_node(&d->tail, node));
    }

    HC_FOREACH (output, &head->outputs) HC_TRY(pass_to_tail(d, output->value));
    return hc_copier_outputs(&d->tail, head->outputs.items, head->outputs.count);
}

static hc_status list_positions(divider *d, hc_graph_value *const *values, size_t count,
                                size_t **result) {
    size_t *positions = hc_arena_alloc(&d->partition->arena, count, sizeof *positions);
    if (!positions) return HC_NO_MEMORY;
    for (size_t i = 0; i < count; i++)
        positions[i] = values[i] ? d->positions[values[i]->index] : HC_NO_INDEX;
    *result = positions;
    return HC_OK;
}

static hc_status create_identity(const char *graph_name, const char *name, hc_graph **identity) {
    hc_graph_value *piece;
    HC_TRY(hc_graph_create(graph_name, identity));
    HC_TRY(hc_graph_add_open_input(*identity, hc_open_port(name, NULL), &piece));
    return hc_graph_set_output(*identity, 0, hc_open_port(name, piece));
}

/* After the tail, since the loop's results follow all of the head's. */
static hc_status describe_loop(divider *d, const hc_node *node) {
    for (int i = 0; i < node->input_count; i++) HC_TRY(keep_in_list(d, node->inputs[i]));
    for (int i = 0; i < node->output_count; i++)
        d->positions[node->outputs[i]->index] = next_position(d) + (size_t)i;

    hc_partition_loop *loop = &d->partition->loop;
    *loop = (hc_partition_loop){.body = hc_retain(node->bodies[0]),
                                .name = node->name,
                                .carried = (size_t)hc_attr_int(node->attrs, "carried", 0)};
    HC_TRY(create_identity(d->head->name, node->name, &loop->identity));
    return list_positions(d, node->inputs, (size_t)node->input_count, &loop->sources);
}

static hc_status list_inputs(divider *d) {
    hc_graph *head = d->head;
    d->positions = hc_arena_alloc(&head->arena, head->values.count, sizeof *d->positions);
    if (!d->positions) return HC_NO_MEMORY;

    for (size_t i = 0; i < head->values.count; i++) d->positions[i] = HC_NO_INDEX;
    for (size_t i = 0; i < head->inputs.count; i++)
        d->positions[head->inputs.items[i].value->index] = i;
    return HC_OK;
}

static hc_status divide(divider *d, const hc_node *first_open) {
    const hc_node *loop = first_open->op == &hc_composite_Loop ? first_open : NULL;
    HC_TRY(list_inputs(d));
    HC_TRY(fill_tail(d, loop));
    if (loop) HC_TRY(describe_loop(d, loop));
    HC_TRY(
        list_positions(d, d->tail_inputs.items, d->tail_inputs.count, &d->partition->tail_sources));

    /* This leaves the open nodes unused, so the passes drop them. */
    hc_graph_clear_outputs(d->head);
    for (size_t i = 0; i < d->head_outputs.count; i++) {
        hc_graph_value *value = d->head_outputs.items[i];
        HC_TRY(hc_graph_set_output(d->head, i, hc_open_port(value->name, value)));
    }
    return HC_OK;
}

static hc_status split_off_tail(hc_partition *partition, hc_graph *head) {
    const hc_node *first_open = hc_graph_first_open(head);
    if (!first_open) return HC_OK;

    divider d = {.partition = partition, .head = head};
    hc_status status = divide(&d, first_open);
    hc_free(d.head_outputs.items);
    hc_free(d.tail_inputs.items);
    return status;
}

static hc_status describe_ports(hc_partition *partition, const hc_graph *head) {
    partition->input_count = head->inputs.count;
    partition->output_count = head->outputs.count;
    partition->ports = hc_arena_alloc(&partition->arena, head->inputs.count + head->outputs.count,
                                      sizeof(hc_tensor));
    if (!partition->ports) return HC_NO_MEMORY;

    hc_tensor *next = partition->ports;
    HC_FOREACH (input, &head->inputs) *next++ = hc_port_largest(input);
    HC_FOREACH (output, &head->outputs) *next++ = hc_port_largest(output);
    return HC_OK;
}

static hc_status plan_head(hc_partition *partition, hc_graph *head, hc_weight_store *store) {
    HC_TRY(split_off_tail(partition, head));
    HC_TRY(hc_optimize(head));
    assert(!hc_graph_first_open(head));
    HC_TRY(describe_ports(partition, head));

    hc_plan *plan = &partition->plan;
    HC_TRY(hc_plan_graph(head, 1, store, plan));
    plan->program->exclusive = false; /* each launch has its own work area */
    HC_TRY(hc_heap_alloc_place(store->device, plan->weight_size, &plan->weights));
    return hc_plan_upload(plan, NULL);
}

hc_status hc_partition_create(hc_graph *graph, const hc_tensor *inputs, hc_weight_store *store,
                              hc_partition **result) {
    hc_graph *head;
    HC_TRY(hc_graph_specialize(graph, inputs, HC_NO_GUESS, &head));

    hc_partition *partition = hc_object_create(sizeof *partition, destroy_partition);
    hc_status status = partition ? plan_head(partition, head, store) : HC_NO_MEMORY;
    hc_release(head);
    if (status == HC_OK)
        *result = partition;
    else
        hc_release(partition);
    return status;
}
