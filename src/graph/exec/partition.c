#include "graph/exec/partition.h"

#include <assert.h>

#include "graph/control.h"
#include "graph/copy.h"
#include "graph/passes/passes.h"
#include "memory/heap.h"

/* A graph is cut once it has shown that it has many stages, since no optimisation crosses a cut. */
enum { STAGES_BEFORE_CUTTING = 8, SECTION_NODES = 64 };

typedef HC_VECTOR(hc_graph_value *) value_list;

/* Dividing a specialised graph into a head, which is the part that can be planned, and the rest. */
typedef struct divider {
    hc_partition *partition;
    hc_graph *head;
    int stage;                 /* how many came before this one */
    const hc_node *loop;       /* or NULL */
    HC_VECTOR(hc_node *) rest; /* every open node but the loop */
    size_t *positions;         /* in the partition's list, by value index, or HC_NO_INDEX */
    size_t list_size;          /* so far */
    size_t *needed_until;      /* by value index: its last user's place in `rest`, plus 1 */
    hc_copier copier;          /* into the section that is being made */
    value_list head_outputs, section_inputs;
} divider;

static void destroy_partition(void *self) {
    hc_partition *partition = self;
    hc_plan_clear(&partition->plan);
    hc_release(partition->loop.body);
    HC_FOREACH (section, &partition->sections) hc_release(section->graph);
    hc_free(partition->sections.items);
    hc_release(partition->tail.graph);
    hc_arena_free(&partition->arena);
    hc_free(partition);
}

/* ---- The list of values ---- */

static hc_status list_inputs(divider *d) {
    hc_graph *head = d->head;
    d->positions = hc_arena_alloc(&head->arena, head->values.count, sizeof *d->positions);
    if (!d->positions) return HC_NO_MEMORY;

    for (size_t i = 0; i < head->values.count; i++) d->positions[i] = HC_NO_INDEX;
    HC_FOREACH (input, &head->inputs) d->positions[input->value->index] = d->list_size++;
    return HC_OK;
}

/* Makes sure that a value which the head computes is in the list. */
static hc_status keep_in_list(divider *d, hc_graph_value *value) {
    if (!value || hc_is_open(value) || d->positions[value->index] != HC_NO_INDEX) return HC_OK;
    d->positions[value->index] = d->list_size++;
    return HC_PUSH(&d->head_outputs, value);
}

/* Their node goes with their layer, which can then pack the levels once. */
static bool is_dequantized_constant(const hc_graph_value *value) {
    const hc_node *node = value->producer;
    if (!node || node->op != &hc_op_DequantizeWeights) return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !hc_is_constant(node->inputs[i])) return false;
    return true;
}

/* A section has its own copy of a constant. */
static hc_status note_use(divider *d, hc_graph_value *value, size_t until) {
    if (!value || hc_is_constant(value) || is_dequantized_constant(value)) return HC_OK;
    d->needed_until[value->index] = until;
    return keep_in_list(d, value);
}

static hc_status list_head_outputs(divider *d) {
    hc_graph *head = d->head;
    d->needed_until = hc_arena_alloc(&head->arena, head->values.count, sizeof *d->needed_until);
    if (!d->needed_until) return HC_NO_MEMORY;

    HC_FOREACH (item, &head->nodes) {
        hc_node *node = *item;
        if (node == d->loop || !hc_is_open(node->outputs[0])) continue;
        HC_TRY(HC_PUSH(&d->rest, node));
        for (int i = 0; i < node->input_count; i++)
            HC_TRY(note_use(d, node->inputs[i], d->rest.count));
    }
    HC_FOREACH (output, &head->outputs) HC_TRY(note_use(d, output->value, SIZE_MAX));
    return HC_OK;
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

/* Its results follow all of the head's. */
static hc_status describe_loop(divider *d, const hc_node *node) {
    for (int i = 0; i < node->input_count; i++) HC_TRY(keep_in_list(d, node->inputs[i]));
    for (int i = 0; i < node->output_count; i++)
        d->positions[node->outputs[i]->index] = d->list_size++;

    hc_partition_loop *loop = &d->partition->loop;
    *loop = (hc_partition_loop){.body = hc_retain(node->bodies[0]),
                                .name = node->name,
                                .carried = (size_t)hc_attr_int(node->attrs, "carried", 0)};
    return list_positions(d, node->inputs, (size_t)node->input_count, &loop->sources);
}

/* ---- Sections ---- */

/* A later section must not find this one's copies of the constants. */
static hc_status copy_with_constants(divider *d, const hc_node *node) {
    HC_TRY(hc_copier_node(&d->copier, node));
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]) d->copier.copies[node->inputs[i]->index] = NULL;
    return HC_OK;
}

/* Makes sure that the section can name a value. */
static hc_status pass_in(divider *d, hc_graph_value *value) {
    if (!value || hc_is_constant(value) || d->copier.copies[value->index]) return HC_OK;
    if (is_dequantized_constant(value)) return copy_with_constants(d, value->producer);

    HC_TRY(HC_PUSH(&d->section_inputs, value));
    return hc_graph_add_open_input(d->copier.to, hc_open_port(value->name, NULL),
                                   &d->copier.copies[value->index]);
}

static hc_status begin_section(divider *d, size_t begin, size_t end, hc_section *section) {
    HC_TRY(hc_graph_create_like(d->head, &section->graph));
    d->copier.to = section->graph;
    d->section_inputs.count = 0;

    for (size_t n = begin; n < end; n++) {
        const hc_node *node = d->rest.items[n];
        for (int i = 0; i < node->input_count; i++) HC_TRY(pass_in(d, node->inputs[i]));
        HC_TRY(hc_copier_node(&d->copier, node));
    }
    return HC_OK;
}

static hc_status list_sources(divider *d, hc_section *section) {
    return list_positions(d, d->section_inputs.items, d->section_inputs.count, &section->sources);
}

/* Makes outputs of what later nodes need, and clears the copier for the next section. */
static hc_status end_section(divider *d, size_t begin, size_t end, hc_graph *graph) {
    hc_graph_value **copies = d->copier.copies;
    for (size_t n = begin; n < end; n++) {
        const hc_node *node = d->rest.items[n];
        for (int i = 0; i < node->output_count; i++) {
            const hc_graph_value *value = node->outputs[i];
            if (d->needed_until[value->index] <= end) continue;
            d->positions[value->index] = d->list_size++;
            hc_port port = hc_open_port(value->name, copies[value->index]);
            HC_TRY(hc_graph_set_output(graph, graph->outputs.count, port));
        }
    }

    for (size_t n = begin; n < end; n++) {
        const hc_node *node = d->rest.items[n];
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i]) copies[node->inputs[i]->index] = NULL;
        for (int i = 0; i < node->output_count; i++) copies[node->outputs[i]->index] = NULL;
    }
    return HC_OK;
}

static hc_status add_section(divider *d, size_t begin) {
    HC_TRY(HC_PUSH(&d->partition->sections, (hc_section){0}));
    hc_section *section = &d->partition->sections.items[d->partition->sections.count - 1];
    HC_TRY(begin_section(d, begin, begin + SECTION_NODES, section));
    HC_TRY(list_sources(d, section));
    return end_section(d, begin, begin + SECTION_NODES, section->graph);
}

static hc_status add_tail(divider *d, size_t begin) {
    const hc_ports *outputs = &d->head->outputs;
    hc_section *tail = &d->partition->tail;
    HC_TRY(begin_section(d, begin, d->rest.count, tail));
    tail->graph->stages_before = d->stage + 1;

    HC_FOREACH (output, outputs) HC_TRY(pass_in(d, output->value));
    HC_TRY(list_sources(d, tail));
    return hc_copier_outputs(&d->copier, outputs->items, outputs->count);
}

static hc_status divide(divider *d) {
    HC_TRY(list_inputs(d));
    HC_TRY(list_head_outputs(d));
    if (d->loop) HC_TRY(describe_loop(d, d->loop));

    size_t begin = 0;
    HC_TRY(hc_copier_begin(&d->copier, d->head, d->head));
    for (; d->stage >= STAGES_BEFORE_CUTTING && d->rest.count - begin > SECTION_NODES;
         begin += SECTION_NODES)
        HC_TRY(add_section(d, begin));
    HC_TRY(add_tail(d, begin));

    /* This leaves the open nodes unused, so the passes drop them. */
    hc_graph_clear_outputs(d->head);
    for (size_t i = 0; i < d->head_outputs.count; i++) {
        hc_graph_value *value = d->head_outputs.items[i];
        HC_TRY(hc_graph_set_output(d->head, i, hc_open_port(value->name, value)));
    }
    return HC_OK;
}

static hc_status split_off_rest(hc_partition *partition, hc_graph *head, int stage) {
    const hc_node *first_open = hc_graph_first_open(head);
    if (!first_open) return HC_OK;

    divider d = {.partition = partition,
                 .head = head,
                 .stage = stage,
                 .loop = first_open->op == &hc_composite_Loop ? first_open : NULL};
    hc_status status = divide(&d);
    hc_free(d.rest.items);
    hc_free(d.head_outputs.items);
    hc_free(d.section_inputs.items);
    return status;
}

/* ---- The head ---- */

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
    HC_TRY(hc_optimize(head));
    assert(!hc_graph_first_open(head));
    HC_TRY(describe_ports(partition, head));

    hc_plan *plan = &partition->plan;
    HC_TRY(hc_plan_graph(head, 1, store, plan));
    plan->program->exclusive = false; /* each launch has its own work area */
    HC_TRY(hc_heap_alloc_place(store->device, plan->weight_size, &plan->weights));
    return hc_plan_upload(plan, NULL);
}

/* The tail keeps the head, which has its folded constants. */
static size_t count_graph_bytes(const hc_partition *partition, const hc_graph *head) {
    if (!partition->tail.graph) return 0;
    size_t bytes = head->arena.size + partition->tail.graph->arena.size;
    HC_FOREACH (section, &partition->sections) bytes += section->graph->arena.size;
    return bytes;
}

hc_status hc_partition_create(hc_graph *graph, const hc_tensor *inputs, hc_weight_store *store,
                              hc_partition **result) {
    hc_graph *head;
    HC_TRY(hc_graph_specialize(graph, inputs, HC_NO_GUESS, &head));

    hc_partition *partition = hc_object_create(sizeof *partition, destroy_partition);
    hc_status status =
        partition ? split_off_rest(partition, head, graph->stages_before) : HC_NO_MEMORY;
    if (status == HC_OK) status = plan_head(partition, head, store);
    if (status == HC_OK) partition->graph_bytes = count_graph_bytes(partition, head);
    hc_release(head);
    if (status == HC_OK)
        *result = partition;
    else
        hc_release(partition);
    return status;
}
