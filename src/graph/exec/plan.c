#include "graph/exec/plan.h"

/* Where a value is, and how it is laid out there. */
typedef struct placement {
    hc_tensor tensor;
    int64_t offset; /* in bytes, from the start of its buffer or constant */
    size_t buffer;  /* HC_NONE_SUCH for a constant that no kernel has yet read plainly */
    const hc_graph_value *constant; /* that it is, or is a view of */
    size_t output_slot;             /* the graph output that it should be written to, or 0 */
} placement;

typedef struct planner {
    const hc_graph *graph;
    hc_plan *plan;
    int max_lanes;
    hc_weight_store *store;
    placement *placements; /* by value index */
    size_t lane_tails[HC_MAX_LANES];
} planner;

static hc_buffer *buffer_at(const planner *p, size_t index) {
    return &p->plan->buffers.items[index];
}

static hc_status add_buffer(planner *p, size_t slot, size_t size, size_t *index) {
    hc_buffer buffer = {
        .slot = slot, .size = size, .first_step = p->plan->steps.count, .writer = HC_NONE_SUCH};
    for (int lane = 0; lane < HC_MAX_LANES; lane++) buffer.last_step_on[lane] = HC_NONE_SUCH;
    *index = p->plan->buffers.count;
    return HC_PUSH(&p->plan->buffers, buffer);
}

static hc_status add_weights(planner *p, hc_upload upload, size_t *index) {
    hc_plan *plan = p->plan;
    if (p->store && upload.size >= HC_SHARED_WEIGHT_SIZE) {
        HC_TRY(HC_RESERVE(&plan->shared, plan->shared.count + 1));
        HC_TRY(
            hc_weight_store_get(p->store, &upload, NULL, &plan->shared.items[plan->shared.count]));
        plan->shared.count++;
        return add_buffer(p, plan->program->slot_count++, upload.size, index);
    }
    HC_TRY(add_buffer(p, HC_SLOT_WEIGHTS, upload.size, index));
    buffer_at(p, *index)->offset = upload.offset = p->plan->weight_size;
    p->plan->weight_size += hc_round_up(upload.size, HC_BUFFER_ALIGNMENT);
    return HC_PUSH(&p->plan->uploads, upload);
}

static void count_reads(planner *p, const hc_graph_value *value, size_t change) {
    size_t buffer = value ? p->placements[value->index].buffer : HC_NONE_SUCH;
    if (buffer != HC_NONE_SUCH) buffer_at(p, buffer)->reads_left += change;
}

// NOLINTBEGIN(clang-analyzer-core.*): it cannot see that a kernel has its node's operands
static hc_status bind_input(planner *p, const hc_kernel *k, int i, const hc_graph_value *value,
                            size_t *buffer, int64_t *offset) {
    const placement *at = &p->placements[value->index];
    *buffer = at->buffer;
    *offset = at->offset;
    if (!at->constant) return HC_OK;
    placement *whole = &p->placements[at->constant->index];
    hc_upload upload = {.size = hc_dense_bytes(&whole->tensor), .constant = at->constant};
    if (k->packing.size && k->packing.input == i) {
        upload.packer = k;
        *offset = 0;
        upload.size = k->packing.size;
        return add_weights(p, upload, buffer);
    }
    if (whole->buffer == HC_NONE_SUCH) HC_TRY(add_weights(p, upload, &whole->buffer));
    *buffer = whole->buffer;
    return HC_OK;
}

/* Carries on a lane whose last step feeds this one, and otherwise takes the one idle longest. */
static void choose_lane(planner *p, const hc_kernel *k, hc_step_plan *step) {
    hc_step_plan *steps = p->plan->steps.items;
    step->lane = 0;
    for (int lane = 0; lane < HC_MAX_LANES; lane++) {
        step->waits_for[lane] = HC_NONE_SUCH;
        if (lane < p->max_lanes && p->lane_tails[lane] + 1 < p->lane_tails[step->lane] + 1)
            step->lane = lane;
    }
    for (int i = k->input_count; i-- > 0;) {
        size_t writer = step->buffers[i] == HC_NONE_SUCH ? HC_NONE_SUCH
                                                         : buffer_at(p, step->buffers[i])->writer;
        if (writer == HC_NONE_SUCH) continue;
        int lane = steps[writer].lane;
        if (p->lane_tails[lane] == writer) step->lane = lane;
        if (writer + 1 > step->waits_for[lane] + 1) step->waits_for[lane] = writer;
    }
    step->waits_for[step->lane] = HC_NONE_SUCH;
    for (int lane = 0; lane < HC_MAX_LANES; lane++)
        if (step->waits_for[lane] != HC_NONE_SUCH) steps[step->waits_for[lane]].is_awaited = true;
    p->lane_tails[step->lane] = p->plan->steps.count;
    p->plan->lane_count = HC_MAX(p->plan->lane_count, step->lane + 1);
}

static bool can_overwrite(const planner *p, const hc_kernel *k, const hc_step_plan *step) {
    if (!hc_graph_optimizes(p->graph, HC_OPTIMIZE_IN_PLACE)) return false;
    if (k->overwrites < 0 || step->buffers[k->overwrites] == HC_NONE_SUCH) return false;
    const hc_buffer *buffer = buffer_at(p, step->buffers[k->overwrites]);
    const hc_tensor *in = &k->operands[k->overwrites], *out = hc_kernel_output(k, 0);
    /* A reader on another lane may not have run yet. */
    for (int lane = 0; lane < HC_MAX_LANES; lane++) {
        size_t last = buffer->last_step_on[lane];
        if (lane != step->lane && last != HC_NONE_SUCH && last != buffer->writer) return false;
    }
    return buffer->slot == HC_SLOT_WORK && buffer->reads_left == 1 && in->dtype == out->dtype &&
           hc_same_layout(in, out);
}

static hc_status bind_output(planner *p, const hc_kernel *k, int i, const hc_step_plan *step,
                             const hc_operand *operands, placement *at) {
    at->tensor = *hc_kernel_output(k, i);
    if (i == 0 && !at->output_slot && can_overwrite(p, k, step)) {
        at->buffer = step->buffers[k->overwrites];
        at->offset = operands[k->overwrites].offset;
    } else {
        HC_TRY(add_buffer(p, at->output_slot ? at->output_slot : HC_SLOT_WORK,
                          hc_dense_bytes(&at->tensor), &at->buffer));
    }
    buffer_at(p, at->buffer)->writer = p->plan->steps.count;
    return HC_OK;
}

/* Takes over the kernel. `results` are the placements of its outputs. */
static hc_status add_step(planner *p, const hc_node_spec *spec, hc_kernel *k,
                          placement *const *results) {
    hc_program *program = p->plan->program;
    hc_operand *operands;
    HC_TRY(hc_program_append(program, k, spec->name, &operands));
    for (int i = 0; i < k->output_count; i++)
        if (results[i]->output_slot || k->is_view ||
            !hc_graph_optimizes(p->graph, HC_OPTIMIZE_LAYOUTS))
            hc_lay_out(hc_kernel_output(k, i), hc_order_row_major());
    k->may_pack = hc_graph_optimizes(p->graph, HC_OPTIMIZE_PACKING);
    k->may_specialize = hc_graph_optimizes(p->graph, HC_OPTIMIZE_KERNELS);
    k->may_use_winograd = hc_graph_optimizes(p->graph, HC_OPTIMIZE_WINOGRAD);
    k->may_use_bfloat16 = p->graph->allows_bfloat16;
    HC_TRY(hc_kernel_plan(k));

    int count = hc_operand_count(k);
    hc_step_plan step = {.buffers =
                             hc_arena_alloc(&program->arena, (size_t)count + 1, sizeof(size_t))};
    if (!step.buffers) return HC_NO_MEMORY;
    for (int i = 0; i <= count; i++) step.buffers[i] = HC_NONE_SUCH;
    for (int i = 0; i < k->input_count; i++)
        if (hc_kernel_uses(k, i))
            HC_TRY(bind_input(p, k, i, spec->inputs[i], &step.buffers[i], &operands[i].offset));
    choose_lane(p, k, &step);
    for (int i = 0; i < k->output_count; i++) {
        HC_TRY(bind_output(p, k, i, &step, operands, results[i]));
        step.buffers[k->input_count + i] = results[i]->buffer;
        operands[k->input_count + i].offset = results[i]->offset;
    }
    if (k->workspace) HC_TRY(add_buffer(p, HC_SLOT_WORK, k->workspace, &step.buffers[count]));
    for (int i = 0; i <= count; i++) {
        if (step.buffers[i] == HC_NONE_SUCH) continue;
        hc_buffer *buffer = buffer_at(p, step.buffers[i]);
        buffer->last_step = buffer->last_step_on[step.lane] = p->plan->steps.count;
    }
    return HC_PUSH(&p->plan->steps, step);
}

static void add_view(const placement *source, const hc_kernel *k, placement *view) {
    *view = *source;
    view->output_slot = 0;
    view->tensor = *hc_kernel_output(k, 0);
    view->offset += k->view_offset * (int64_t)hc_dtype_size(view->tensor.dtype);
    if (source->constant) view->tensor.data = hc_element(&source->tensor, k->view_offset);
}

static hc_status plan_operation(planner *p, const hc_node_spec *spec, placement *const *results) {
    hc_tensor *inputs = hc_alloc_array((size_t)spec->input_count, sizeof *inputs);
    if (!inputs) return HC_NO_MEMORY;
    for (int i = 0; i < spec->input_count; i++)
        inputs[i] = spec->inputs[i] ? p->placements[spec->inputs[i]->index].tensor : HC_ABSENT;
    hc_kernel *k;
    hc_status status =
        hc_kernel_create(spec->op, spec->attrs, inputs, spec->input_count, spec->output_count, &k);
    hc_free(inputs);
    if (status == HC_OK && k->is_view && !results[0]->output_slot &&
        hc_graph_optimizes(p->graph, HC_OPTIMIZE_VIEWS)) {
        add_view(&p->placements[spec->inputs[0]->index], k, results[0]);
        hc_release(k);
    } else if (status == HC_OK) {
        status = add_step(p, spec, k, results);
    }
    return status == HC_OK ? HC_OK : hc_node_fail(status, spec);
}
// NOLINTEND(clang-analyzer-core.*)

static hc_status plan_node(planner *p, const hc_node *node) {
    hc_node_spec spec = hc_node_spec_of(node);
    placement **results = hc_alloc_array((size_t)node->output_count, sizeof(placement *));
    if (!results) return HC_NO_MEMORY;
    for (int i = 0; i < node->output_count; i++)
        results[i] = &p->placements[node->outputs[i]->index];
    hc_status status = plan_operation(p, &spec, results);
    hc_free(results);
    HC_TRY(status);
    for (int i = 0; i < node->output_count; i++)
        count_reads(p, node->outputs[i], node->outputs[i]->uses);
    for (int i = 0; i < node->input_count; i++) count_reads(p, node->inputs[i], (size_t)-1);
    return HC_OK;
}

static size_t slot_of_output(const hc_graph *graph, size_t index) {
    return HC_SLOT_PORTS + graph->inputs.count + index;
}

static hc_status plan_steps(planner *p) {
    const hc_graph *graph = p->graph;
    for (size_t i = 0; i < graph->values.count; i++) {
        const hc_graph_value *value = graph->values.items[i];
        p->placements[i] =
            (placement){value->tensor, 0, HC_NONE_SUCH, hc_is_constant(value) ? value : NULL, 0};
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        placement *at = &p->placements[graph->inputs.items[i].value->index];
        HC_TRY(add_buffer(p, HC_SLOT_PORTS + i, hc_dense_bytes(&at->tensor), &at->buffer));
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const hc_graph_value *value = graph->outputs.items[i].value;
        if (value->producer) p->placements[value->index].output_slot = slot_of_output(graph, i);
    }
    for (size_t i = 0; i < graph->nodes.count; i++) HC_TRY(plan_node(p, graph->nodes.items[i]));
    /* An output that is an input, a constant or another output is a copy. */
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const hc_port *port = &graph->outputs.items[i];
        placement copy = {.output_slot = slot_of_output(graph, i)};
        hc_node_spec spec = {&hc_op_Identity, port->name, HC_NO_ATTRS, &port->value, 1, 1};
        if (p->placements[port->value->index].output_slot != copy.output_slot)
            HC_TRY(plan_operation(p, &spec, (placement *[]){&copy}));
    }
    return HC_OK;
}

static hc_status place_work_buffers(hc_plan *plan, bool reuses) {
    hc_buffer *buffers = plan->buffers.items; /* in order of first use */
    hc_lifetime *lifetimes = hc_alloc_array(plan->buffers.count, sizeof *lifetimes);
    if (!lifetimes) return HC_NO_MEMORY;

    size_t count = 0;
    for (size_t i = 0; i < plan->buffers.count; i++) {
        if (buffers[i].slot != HC_SLOT_WORK) continue;
        lifetimes[count++] =
            (hc_lifetime){.size = buffers[i].size,
                          .first_step = buffers[i].first_step,
                          .last_step = reuses ? buffers[i].last_step : plan->steps.count};
    }
    hc_status status = hc_plan_memory(lifetimes, count, &plan->work_size);

    for (size_t i = 0, next = 0; i < plan->buffers.count; i++)
        if (buffers[i].slot == HC_SLOT_WORK) buffers[i].offset = lifetimes[next++].offset;
    hc_free(lifetimes);
    return status;
}

static void resolve_operands(hc_plan *plan) {
    for (size_t s = 0; s < plan->steps.count; s++) {
        const hc_program_step *step = &plan->program->steps.items[s];
        for (int i = 0; i <= hc_operand_count(step->kernel); i++) {
            size_t index = plan->steps.items[s].buffers[i];
            if (index == HC_NONE_SUCH) continue;
            step->operands[i].slot = plan->buffers.items[index].slot;
            step->operands[i].offset += (int64_t)plan->buffers.items[index].offset;
        }
    }
}

hc_status hc_plan_graph(const hc_graph *graph, int max_lanes, hc_weight_store *store,
                        hc_plan *plan) {
    HC_TRY(hc_program_create(graph->name, HC_MODEL_FAILED, &plan->program));
    plan->program->slot_count = slot_of_output(graph, graph->outputs.count);
    plan->program->exclusive = true;
    planner p = {
        graph, plan, max_lanes, store, hc_alloc_array(graph->values.count, sizeof(placement)), {0}};
    if (!p.placements) return HC_NO_MEMORY;
    for (int lane = 0; lane < HC_MAX_LANES; lane++) p.lane_tails[lane] = HC_NONE_SUCH;
    hc_status status = plan_steps(&p);
    hc_free(p.placements);
    HC_TRY(status);
    HC_TRY(place_work_buffers(plan, hc_graph_optimizes(graph, HC_OPTIMIZE_REUSE)));
    resolve_operands(plan);
    return HC_OK;
}

hc_status hc_plan_upload(hc_plan *plan, const hc_bytes *file) {
    for (size_t i = 0; i < plan->uploads.count; i++) {
        const hc_upload *upload = &plan->uploads.items[i];
        HC_TRY(hc_upload_to(upload, file, (char *)hc_place_data(plan->weights) + upload->offset));
    }
    plan->uploads.count = 0;
    return HC_OK;
}

hc_task *hc_plan_launch(const hc_plan *plan) {
    hc_task *launch = hc_program_launch(plan->program);
    if (!launch) return NULL;
    hc_access *shared = launch->accesses + launch->access_count - plan->shared.count;
    for (size_t i = 0; i < plan->shared.count; i++) {
        shared[i].place = hc_place_copy(plan->shared.items[i]->place, 0);
        hc_access_set_bytes(&shared[i], HC_READ, plan->shared.items[i]->size);
    }
    launch->accesses[HC_SLOT_WEIGHTS].place = hc_place_copy(plan->weights, 0);
    hc_access_set_bytes(&launch->accesses[HC_SLOT_WEIGHTS], HC_READ, plan->weight_size);
    hc_access_set_bytes(&launch->accesses[HC_SLOT_WORK], HC_WRITE, plan->work_size);
    return launch;
}

void hc_plan_clear(hc_plan *plan) {
    while (plan->shared.count) hc_release(plan->shared.items[--plan->shared.count]);
    hc_free(plan->shared.items);
    hc_place_close(&plan->weights);
    hc_release(plan->program);
    hc_free(plan->buffers.items);
    hc_free(plan->steps.items);
    hc_free(plan->uploads.items);
    *plan = (hc_plan){0};
}
