#include "graph/exec/plan.h"

#include <assert.h>

#include "ops/linear/chain.h"
#include "ops/linear/linear.h"

/* Where a value is, and how it is laid out there. */
typedef struct placement {
    hc_tensor tensor;
    int64_t offset; /* in bytes, from the start of its buffer or constant */
    size_t buffer;  /* HC_NO_INDEX for a constant that no kernel has yet read plainly */
    const hc_graph_value *constant; /* that it is, or is a view of */
    size_t slot; /* that a step should write it to: a graph output's, or HC_SLOT_WORK */
} placement;

typedef struct planner {
    const hc_graph *graph;
    hc_plan *plan;
    int max_streams;
    hc_weight_store *store;
    placement *placements;                     /* by value index */
    size_t last_step_on[HC_MAX_MODEL_STREAMS]; /* HC_NO_INDEX for a stream with none yet */
} planner;

static hc_buffer *buffer_at(const planner *p, size_t index) {
    return &p->plan->buffers.items[index];
}

static bool is_graph_output(const placement *at) {
    return at->slot != HC_SLOT_WORK;
}

/* HC_NO_INDEX comes before every step. */
static bool is_later(size_t step, size_t other) {
    return step != HC_NO_INDEX && (other == HC_NO_INDEX || step > other);
}

/* ---- Buffers ---- */

static hc_status add_buffer(planner *p, size_t slot, size_t size, size_t *index) {
    hc_buffer buffer = {
        .slot = slot, .size = size, .first_step = p->plan->steps.count, .writer = HC_NO_INDEX};
    for (int stream = 0; stream < HC_MAX_MODEL_STREAMS; stream++)
        buffer.last_step_on[stream] = HC_NO_INDEX;

    *index = p->plan->buffers.count;
    return HC_PUSH(&p->plan->buffers, buffer);
}

static hc_status add_shared_weights(planner *p, const hc_upload *upload, size_t *index) {
    hc_plan *plan = p->plan;
    HC_TRY(HC_RESERVE(&plan->shared, plan->shared.count + 1));
    HC_TRY(hc_weight_store_get(p->store, upload, NULL, &plan->shared.items[plan->shared.count]));
    plan->shared.count++;
    return add_buffer(p, plan->program->slot_count++, upload->size, index);
}

static hc_status add_weights(planner *p, hc_upload upload, size_t *index) {
    if (p->store && upload.size >= HC_SHARED_WEIGHT_SIZE)
        return add_shared_weights(p, &upload, index);

    upload.offset = p->plan->weight_size;
    p->plan->weight_size += hc_round_up(upload.size, HC_BUFFER_ALIGNMENT);
    HC_TRY(add_buffer(p, HC_SLOT_WEIGHTS, upload.size, index));
    buffer_at(p, *index)->offset = upload.offset;
    return HC_PUSH(&p->plan->uploads, upload);
}

/* NULL for a value that is absent, or has no buffer. */
static hc_buffer *buffer_of(const planner *p, const hc_graph_value *value) {
    size_t index = value ? p->placements[value->index].buffer : HC_NO_INDEX;
    return index == HC_NO_INDEX ? NULL : buffer_at(p, index);
}

/* ---- Steps ---- */

/* An input of a step, with the kernel that reads it: the step's own, or a layer of its chain. */
typedef struct step_input {
    const hc_graph_value *value;
    const hc_kernel *reader;
    int index; /* among the reader's */
} step_input;

// NOLINTBEGIN(clang-analyzer-core.*): it cannot see that a kernel has its node's operands
static hc_status bind_input(planner *p, step_input input, size_t *buffer, int64_t *offset) {
    const hc_kernel *k = input.reader;
    const placement *at = &p->placements[input.value->index];
    *buffer = at->buffer;
    *offset = at->offset;
    if (!at->constant) return HC_OK;

    if (k->packing.size && k->packing.input == input.index) {
        *offset = 0;
        hc_upload packed = {.size = k->packing.size, .constant = at->constant, .packer = k};
        return add_weights(p, packed, buffer);
    }

    placement *whole = &p->placements[at->constant->index];
    if (whole->buffer == HC_NO_INDEX) {
        hc_upload plain = {.size = hc_dense_bytes(&whole->tensor), .constant = at->constant};
        HC_TRY(add_weights(p, plain, &whole->buffer));
    }
    *buffer = whole->buffer;
    return HC_OK;
}

static int stream_idle_longest(const planner *p) {
    int best = 0;
    for (int stream = 1; stream < p->max_streams; stream++)
        if (is_later(p->last_step_on[best], p->last_step_on[stream])) best = stream;
    return best;
}

/* Carries on a stream whose last step feeds this one, and otherwise takes the one idle longest. */
static void choose_stream(planner *p, const hc_kernel *k, hc_step_plan *step) {
    hc_step_plan *steps = p->plan->steps.items;
    step->stream = stream_idle_longest(p);
    for (int stream = 0; stream < HC_MAX_MODEL_STREAMS; stream++)
        step->waits_for[stream] = HC_NO_INDEX;

    /* Backwards, so that the first input has the last word. */
    for (int i = k->input_count - 1; i >= 0; i--) {
        if (step->buffers[i] == HC_NO_INDEX) continue;
        size_t writer = buffer_at(p, step->buffers[i])->writer;
        if (writer == HC_NO_INDEX) continue;

        int stream = steps[writer].stream;
        if (p->last_step_on[stream] == writer) step->stream = stream;
        if (is_later(writer, step->waits_for[stream])) step->waits_for[stream] = writer;
    }

    step->waits_for[step->stream] = HC_NO_INDEX;
    for (int stream = 0; stream < HC_MAX_MODEL_STREAMS; stream++)
        if (step->waits_for[stream] != HC_NO_INDEX)
            steps[step->waits_for[stream]].is_awaited = true;

    p->last_step_on[step->stream] = p->plan->steps.count;
    p->plan->stream_count = HC_MAX(p->plan->stream_count, step->stream + 1);
}

/* Such a reader may not have run yet. */
static bool is_read_on_another_stream(const hc_buffer *buffer, int own_stream) {
    for (int stream = 0; stream < HC_MAX_MODEL_STREAMS; stream++) {
        size_t last = buffer->last_step_on[stream];
        if (stream != own_stream && last != HC_NO_INDEX && last != buffer->writer) return true;
    }
    return false;
}

static bool can_overwrite(const planner *p, const hc_kernel *k, const hc_step_plan *step) {
    if (!hc_graph_optimizes(p->graph, HC_OPTIMIZE_IN_PLACE)) return false;
    if (k->overwrites == HC_NO_INPUT || step->buffers[k->overwrites] == HC_NO_INDEX) return false;

    const hc_buffer *buffer = buffer_at(p, step->buffers[k->overwrites]);
    bool is_last_read = buffer->reads_left == 1 && !is_read_on_another_stream(buffer, step->stream);
    const hc_tensor *in = &k->operands[k->overwrites], *out = hc_kernel_output(k, 0);
    return buffer->slot == HC_SLOT_WORK && is_last_read && in->dtype == out->dtype &&
           hc_same_layout(in, out);
}

static hc_status bind_output(planner *p, const hc_kernel *k, int i, const hc_step_plan *step,
                             const hc_operand *operands, placement *at) {
    at->tensor = *hc_kernel_output(k, i);
    if (i == 0 && !is_graph_output(at) && can_overwrite(p, k, step)) {
        at->buffer = step->buffers[k->overwrites];
        at->offset = operands[k->overwrites].offset;
    } else {
        HC_TRY(add_buffer(p, at->slot, hc_dense_bytes(&at->tensor), &at->buffer));
    }

    buffer_at(p, at->buffer)->writer = p->plan->steps.count;
    return HC_OK;
}

static hc_status plan_kernel(const hc_graph *graph, hc_kernel *k, placement *const *results) {
    bool chooses_layout = !k->is_view && hc_graph_optimizes(graph, HC_OPTIMIZE_LAYOUTS);
    for (int i = 0; i < k->output_count; i++)
        if (!chooses_layout || is_graph_output(results[i]))
            hc_lay_out(hc_kernel_output(k, i), hc_order_row_major());

    k->may_pack = hc_graph_optimizes(graph, HC_OPTIMIZE_PACKING);
    k->may_specialize = hc_graph_optimizes(graph, HC_OPTIMIZE_KERNELS);
    k->may_use_winograd = hc_graph_optimizes(graph, HC_OPTIMIZE_WINOGRAD);
    k->may_use_bfloat16 = graph->allows_bfloat16;
    return hc_kernel_plan(k);
}

/* Takes over the kernel, which has been planned. `results` are the placements of its outputs. */
static hc_status add_step(planner *p, const char *name, hc_kernel *k, const step_input *inputs,
                          placement *const *results) {
    hc_program *program = p->plan->program;
    hc_operand *operands;
    HC_TRY(hc_program_append(program, k, name, &operands));

    int workspace = hc_operand_count(k), buffer_count = workspace + 1;
    hc_step_plan step = {.buffers =
                             hc_arena_alloc(&program->arena, (size_t)buffer_count, sizeof(size_t))};
    if (!step.buffers) return HC_NO_MEMORY;
    for (int i = 0; i < buffer_count; i++) step.buffers[i] = HC_NO_INDEX;

    for (int i = 0; i < k->input_count; i++)
        if (hc_kernel_uses(k, i))
            HC_TRY(bind_input(p, inputs[i], &step.buffers[i], &operands[i].offset));
    choose_stream(p, k, &step);

    for (int i = 0; i < k->output_count; i++) {
        HC_TRY(bind_output(p, k, i, &step, operands, results[i]));
        step.buffers[k->input_count + i] = results[i]->buffer;
        operands[k->input_count + i].offset = results[i]->offset;
    }
    if (k->workspace) HC_TRY(add_buffer(p, HC_SLOT_WORK, k->workspace, &step.buffers[workspace]));

    for (int i = 0; i < buffer_count; i++) {
        if (step.buffers[i] == HC_NO_INDEX) continue;
        hc_buffer *buffer = buffer_at(p, step.buffers[i]);
        buffer->last_step = buffer->last_step_on[step.stream] = p->plan->steps.count;
    }
    return HC_PUSH(&p->plan->steps, step);
}

static void add_view(const placement *source, const hc_kernel *k, placement *view) {
    *view = *source;
    view->slot = HC_SLOT_WORK;
    view->tensor = *hc_kernel_output(k, 0);
    view->offset += k->view_offset * (int64_t)hc_dtype_size(view->tensor.dtype);
    if (source->constant) view->tensor.data = hc_element(&source->tensor, k->view_offset);
}

/* On the inputs as they are laid out, which the graph does not know. */
static hc_status create_kernel(const planner *p, const hc_node_spec *spec, hc_kernel **k) {
    hc_tensor *inputs = hc_alloc_array((size_t)spec->input_count, sizeof *inputs);
    if (!inputs) return HC_NO_MEMORY;
    for (int i = 0; i < spec->input_count; i++)
        inputs[i] = spec->inputs[i] ? p->placements[spec->inputs[i]->index].tensor : HC_ABSENT;

    hc_status status =
        hc_kernel_create(spec->op, spec->attrs, inputs, spec->input_count, spec->output_count, k);
    hc_free(inputs);
    return status;
}

/* Takes over the kernel. */
static hc_status add_node_step(planner *p, const hc_node_spec *spec, hc_kernel *k,
                               placement *const *results) {
    step_input *inputs = hc_alloc_array((size_t)k->input_count, sizeof *inputs);
    hc_status status = inputs ? plan_kernel(p->graph, k, results) : HC_NO_MEMORY;
    if (status == HC_OK) {
        for (int i = 0; i < spec->input_count; i++)
            inputs[i] = (step_input){.value = spec->inputs[i], .reader = k, .index = i};
        status = add_step(p, spec->name, hc_retain(k), inputs, results);
    }
    hc_free(inputs);
    hc_release(k);
    return status;
}

static hc_status add_view_or_step(planner *p, const hc_node_spec *spec, placement *const *results) {
    hc_kernel *k;
    HC_TRY(create_kernel(p, spec, &k));
    bool stays_view = k->is_view && !is_graph_output(results[0]) &&
                      hc_graph_optimizes(p->graph, HC_OPTIMIZE_VIEWS);
    if (!stays_view) return add_node_step(p, spec, k, results);

    add_view(&p->placements[spec->inputs[0]->index], k, results[0]);
    hc_release(k);
    return HC_OK;
}
// NOLINTEND(clang-analyzer-core.*)

static hc_status plan_operation(planner *p, const hc_node_spec *spec, placement *const *results) {
    hc_status status = add_view_or_step(p, spec, results);
    return status == HC_OK ? HC_OK : hc_node_fail(status, spec);
}

static void count_reads(planner *p, const hc_node *node) {
    for (int i = 0; i < node->output_count; i++) {
        hc_buffer *buffer = buffer_of(p, node->outputs[i]);
        if (buffer) buffer->reads_left += node->outputs[i]->uses;
    }
    for (int i = 0; i < node->input_count; i++) {
        hc_buffer *buffer = buffer_of(p, node->inputs[i]);
        if (!buffer || buffer->slot != HC_SLOT_WORK) continue;
        assert(buffer->reads_left > 0);
        buffer->reads_left--;
    }
}

static hc_status plan_node(planner *p, const hc_node *node) {
    placement **results = hc_alloc_array((size_t)node->output_count, sizeof(placement *));
    if (!results) return HC_NO_MEMORY;
    for (int i = 0; i < node->output_count; i++)
        results[i] = &p->placements[node->outputs[i]->index];

    hc_node_spec spec = hc_node_spec_of(node);
    hc_status status = plan_operation(p, &spec, results);
    hc_free(results);
    if (status == HC_OK) count_reads(p, node);
    return status;
}

/* ---- Chains ---- */

static placement *result_of(const planner *p, const hc_node *node) {
    return &p->placements[node->outputs[0]->index];
}

/* Whether both are convolutions, and only the second reads the first's result. */
static bool only_feeds(const planner *p, const hc_node *node, const hc_node *next) {
    if (node->op != &hc_op_Conv || next->op != &hc_op_Conv) return false;
    return next->inputs[HC_SOURCE] == node->outputs[0] && node->outputs[0]->uses == 1 &&
           !is_graph_output(result_of(p, node));
}

/* Adds a node's kernel if the chain takes it. */
static hc_status offer_layer(planner *p, hc_chain *chain, const hc_node *node) {
    hc_node_spec spec = hc_node_spec_of(node);
    placement *result = result_of(p, node);
    hc_kernel *k;
    HC_TRY(create_kernel(p, &spec, &k));

    hc_status status = plan_kernel(p->graph, k, &result);
    if (status == HC_OK && (chain->count == 0 || hc_chain_takes(chain, k))) {
        chain->layers[chain->count++] = hc_retain(k);
        result->tensor = *hc_kernel_output(k, 0);
    }
    hc_release(k);
    return status;
}

/* The longest that starts at the first of these nodes. With fewer than two layers it is none. */
static hc_status find_chain(planner *p, hc_node *const *nodes, size_t count, hc_chain *chain) {
    for (size_t i = 0; i + 1 < count && only_feeds(p, nodes[i], nodes[i + 1]); i++) {
        if (i == 0) HC_TRY(offer_layer(p, chain, nodes[0]));
        if ((size_t)chain->count <= i || !hc_chain_is_open(chain)) break;
        HC_TRY(offer_layer(p, chain, nodes[i + 1]));
    }
    return HC_OK;
}

/* The step has all their names, as a fused node does. */
static hc_status add_chain_step(planner *p, hc_node *const *nodes, const hc_chain *chain) {
    step_input inputs[HC_MOST_CHAIN_LAYERS * (HC_RESIDUAL + 1)], *next = inputs;
    const char *name = nodes[0]->name;
    for (int layer = 0; layer < chain->count; layer++) {
        if (layer > 0) name = hc_join_names(&p->plan->program->arena, name, nodes[layer]->name);
        if (!name) return HC_NO_MEMORY;

        hc_kernel *reader = chain->layers[layer];
        HC_TRY(hc_program_keep(p->plan->program, reader));
        for (int i = 0; i < reader->input_count; i++)
            if (hc_chain_reads(chain, layer, i))
                *next++ =
                    (step_input){.value = nodes[layer]->inputs[i], .reader = reader, .index = i};
    }

    const hc_node *last = nodes[chain->count - 1];
    hc_kernel *k;
    HC_TRY(hc_chain_create_kernel(chain, &k));
    HC_TRY(add_step(p, name, k, inputs, (placement *[]){result_of(p, last)}));
    for (int layer = 0; layer < chain->count; layer++) count_reads(p, nodes[layer]);
    return HC_OK;
}

/* Plans the first of these nodes, and any that are in a chain with it. Gives how many. */
static hc_status plan_next_nodes(planner *p, hc_node *const *nodes, size_t count, size_t *planned) {
    hc_chain chain = {0};
    bool may_chain = hc_graph_optimizes(p->graph, HC_OPTIMIZE_CHAINS);
    hc_status status = may_chain ? find_chain(p, nodes, count, &chain) : HC_OK;
    if (status == HC_OK)
        status = chain.count > 1 ? add_chain_step(p, nodes, &chain) : plan_node(p, nodes[0]);

    *planned = (size_t)HC_MAX(chain.count, 1);
    while (chain.count > 0) hc_release(chain.layers[--chain.count]);
    return status;
}

/* ---- The graph ---- */

static size_t slot_of_output(const hc_graph *graph, size_t index) {
    return HC_SLOT_PORTS + graph->inputs.count + index;
}

static hc_status place_values(planner *p) {
    const hc_graph *graph = p->graph;
    for (size_t i = 0; i < graph->values.count; i++) {
        const hc_graph_value *value = graph->values.items[i];
        p->placements[i] = (placement){.tensor = value->tensor,
                                       .buffer = HC_NO_INDEX,
                                       .constant = hc_is_constant(value) ? value : NULL,
                                       .slot = HC_SLOT_WORK};
    }

    for (size_t i = 0; i < graph->inputs.count; i++) {
        placement *at = &p->placements[graph->inputs.items[i].value->index];
        HC_TRY(add_buffer(p, HC_SLOT_PORTS + i, hc_dense_bytes(&at->tensor), &at->buffer));
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const hc_graph_value *value = graph->outputs.items[i].value;
        if (value->producer) p->placements[value->index].slot = slot_of_output(graph, i);
    }
    return HC_OK;
}

/* An output that is an input, a constant or another output has no step that writes it yet. */
static hc_status copy_unwritten_outputs(planner *p) {
    for (size_t i = 0; i < p->graph->outputs.count; i++) {
        const hc_port *port = &p->graph->outputs.items[i];
        placement copy = {.slot = slot_of_output(p->graph, i)};
        if (p->placements[port->value->index].slot == copy.slot) continue;

        hc_node_spec spec = hc_unary_node(&hc_op_Identity, port->name, HC_NO_ATTRS, &port->value);
        HC_TRY(plan_operation(p, &spec, (placement *[]){&copy}));
    }
    return HC_OK;
}

static hc_status plan_steps(planner *p) {
    HC_TRY(place_values(p));
    for (size_t done = 0, planned; done < p->graph->nodes.count; done += planned)
        HC_TRY(plan_next_nodes(p, p->graph->nodes.items + done, p->graph->nodes.count - done,
                               &planned));
    return copy_unwritten_outputs(p);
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
            if (index == HC_NO_INDEX) continue;
            step->operands[i].slot = plan->buffers.items[index].slot;
            step->operands[i].offset += (int64_t)plan->buffers.items[index].offset;
        }
    }
}

hc_status hc_plan_graph(const hc_graph *graph, int max_streams, hc_weight_store *store,
                        hc_plan *plan) {
    assert(max_streams >= 1 && max_streams <= HC_MAX_MODEL_STREAMS);
    HC_TRY(hc_program_create(graph->name, HC_MODEL_FAILED, &plan->program));
    plan->program->slot_count = slot_of_output(graph, graph->outputs.count);
    plan->program->exclusive = true;

    planner p = {.graph = graph,
                 .plan = plan,
                 .max_streams = max_streams,
                 .store = store,
                 .placements = hc_alloc_array(graph->values.count, sizeof(placement))};
    if (!p.placements) return HC_NO_MEMORY;
    for (int stream = 0; stream < HC_MAX_MODEL_STREAMS; stream++)
        p.last_step_on[stream] = HC_NO_INDEX;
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
