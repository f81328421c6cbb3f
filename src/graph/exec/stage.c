#include "graph/exec/stage.h"

#include "graph/control.h"
#include "graph/copy.h"
#include "graph/passes/passes.h"
#include "memory/heap.h"

/* Dividing a specialised graph, which is left as the part that can be planned. */
typedef struct divider {
    hc_stage *stage;
    hc_graph *head;
    size_t *places; /* by value index: 1 + where it is in the stage's list, or 0 */
    hc_copier tail;
    HC_VECTOR(hc_graph_value *) handed_on; /* the head's new outputs */
    HC_VECTOR(hc_graph_value *) received;  /* by the tail's inputs */
} divider;

static void destroy_stage(void *self) {
    hc_stage *stage = self;
    hc_plan_clear(&stage->plan);
    hc_release(stage->loop.body);
    hc_release(stage->loop.copier);
    hc_release(stage->tail);
    hc_arena_free(&stage->arena);
    hc_free(stage);
}

static hc_status hand_on(divider *d, hc_graph_value *value) {
    if (!value || hc_is_open(value) || d->places[value->index]) return HC_OK;
    d->places[value->index] = 1 + d->head->inputs.count + d->handed_on.count;
    return HC_PUSH(&d->handed_on, value);
}

/* Makes sure that the tail can name a value. */
static hc_status receive(divider *d, hc_graph_value *value) {
    if (!value || hc_is_constant(value) || d->tail.copies[value->index]) return HC_OK;
    HC_TRY(hand_on(d, value));
    HC_TRY(HC_PUSH(&d->received, value));
    return hc_graph_add_open_input(d->tail.to, HC_OPEN_PORT(value->name, NULL),
                                   &d->tail.copies[value->index]);
}

static hc_status fill_tail(divider *d, const hc_node *loop) {
    const hc_graph *head = d->head;
    HC_TRY(hc_graph_create_like(d->head, &d->stage->tail));
    HC_TRY(hc_copier_begin(&d->tail, d->stage->tail, head));
    for (size_t n = 0; n < head->nodes.count; n++) {
        const hc_node *node = head->nodes.items[n];
        if (node == loop || !hc_is_open(node->outputs[0])) continue;
        for (int i = 0; i < node->input_count; i++) HC_TRY(receive(d, node->inputs[i]));
        HC_TRY(hc_copier_node(&d->tail, node));
    }
    for (size_t i = 0; i < head->outputs.count; i++)
        HC_TRY(receive(d, head->outputs.items[i].value));
    return hc_copier_outputs(&d->tail, head->outputs.items, head->outputs.count);
}

static hc_status list_places(divider *d, hc_graph_value *const *values, size_t count,
                             size_t **sources) {
    *sources = hc_arena_alloc(&d->stage->arena, count, sizeof(size_t));
    if (!*sources) return HC_NO_MEMORY;
    for (size_t i = 0; i < count; i++)
        (*sources)[i] = values[i] ? d->places[values[i]->index] - 1 : HC_NONE_SUCH;
    return HC_OK;
}

/* After the tail, since the loop's results follow all of the head's. */
static hc_status describe_loop(divider *d, const hc_node *node) {
    hc_stage_loop *loop = &d->stage->loop;
    hc_graph_value *piece;
    for (int i = 0; i < node->input_count; i++) HC_TRY(hand_on(d, node->inputs[i]));
    for (int i = 0; i < node->output_count; i++)
        d->places[node->outputs[i]->index] =
            1 + d->head->inputs.count + d->handed_on.count + (size_t)i;
    *loop = (hc_stage_loop){hc_retain(node->bodies[0]), .name = node->name,
                            .carried = (size_t)hc_attr_int(node->attrs, "carried", 0)};
    HC_TRY(hc_graph_create(d->head->name, &loop->copier));
    HC_TRY(hc_graph_add_open_input(loop->copier, HC_OPEN_PORT(node->name, NULL), &piece));
    HC_TRY(hc_graph_set_output(loop->copier, 0, HC_OPEN_PORT(node->name, piece)));
    return list_places(d, node->inputs, (size_t)node->input_count, &loop->sources);
}

static hc_status divide(divider *d, const hc_node *first_open) {
    hc_graph *head = d->head;
    const hc_node *loop = first_open->op == &hc_composite_Loop ? first_open : NULL;
    d->places = hc_arena_alloc(&head->arena, head->values.count, sizeof(size_t));
    if (!d->places) return HC_NO_MEMORY;
    for (size_t i = 0; i < head->inputs.count; i++)
        d->places[head->inputs.items[i].value->index] = 1 + i;
    HC_TRY(fill_tail(d, loop));
    if (loop) HC_TRY(describe_loop(d, loop));
    HC_TRY(list_places(d, d->received.items, d->received.count, &d->stage->tail_sources));
    hc_graph_clear_outputs(head);
    for (size_t i = 0; i < d->handed_on.count; i++)
        HC_TRY(hc_graph_set_output(
            head, i, HC_OPEN_PORT(d->handed_on.items[i]->name, d->handed_on.items[i])));
    return HC_OK;
}

static hc_status plan_head(hc_stage *stage, hc_graph *head, hc_weight_store *store) {
    const hc_node *first_open = hc_graph_first_open(head);
    divider d = {stage, head};
    hc_status status = first_open ? divide(&d, first_open) : HC_OK;
    hc_free(d.handed_on.items);
    hc_free(d.received.items);
    HC_TRY(status);
    HC_TRY(hc_optimize(head));
    stage->input_count = head->inputs.count;
    stage->output_count = head->outputs.count;
    stage->ports =
        hc_arena_alloc(&stage->arena, stage->input_count + stage->output_count, sizeof(hc_tensor));
    if (!stage->ports) return HC_NO_MEMORY;
    for (size_t i = 0; i < stage->input_count + stage->output_count; i++) {
        const hc_port *port = i < stage->input_count ? &head->inputs.items[i]
                                                     : &head->outputs.items[i - stage->input_count];
        stage->ports[i] = hc_range_largest(&port->range, port->dtype);
    }
    HC_TRY(hc_plan_graph(head, 1, store, &stage->plan));
    stage->plan.program->exclusive = false; /* each launch has its own work area */
    HC_TRY(hc_heap_alloc_place(store->device, stage->plan.weight_size, &stage->plan.weights));
    return hc_plan_upload(&stage->plan, NULL);
}

hc_status hc_stage_create(hc_graph *graph, const hc_tensor *inputs, hc_weight_store *store,
                          hc_stage **result) {
    hc_graph *head;
    HC_TRY(hc_graph_specialize(graph, inputs, HC_NO_GUESS, &head));
    hc_stage *stage = hc_object_create(sizeof *stage, destroy_stage);
    hc_status status = stage ? plan_head(stage, head, store) : HC_NO_MEMORY;
    hc_release(head);
    if (status == HC_OK)
        *result = stage;
    else
        hc_release(stage);
    return status;
}
