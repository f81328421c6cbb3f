/* The task that runs an open graph stage by stage. Its steps are ordinary ones.
 * It reads the few numbers that steer between them, where the stream's order makes that safe. */
#include "graph/exec/staged.h"

#include "graph/exec/model.h"
#include "memory/heap.h"

typedef struct staged_task {
    hc_task task;
    hc_stage_cache *stages;
    hc_graph *graph;
    hc_signature *signature;
    hc_results *results;
    hc_tensor inputs[];
} staged_task;

// NOLINTBEGIN(clang-analyzer-core.NullDereference): it cannot see that a list has a stage's values
/* One of the model's own outputs, in the caller's buffer if there is one. */
static hc_status append_delivered(const hc_runner *r, hc_live_list *list, hc_tensor tensor,
                                  size_t index) {
    const staged_task *task = (const staged_task *)r->task;
    const hc_access *given = &task->task.accesses[task->graph->inputs.count + index];
    hc_result *result = &task->results->items[index];
    hc_access fresh = {0};
    result->tensor = tensor;
    if (given->place.allocation) {
        HC_REQUIRE(hc_dense_bytes(&tensor) <= given->element_size, HC_BAD_BUFFER,
                   "its buffer has %zu bytes, and %s %s needs %zu", given->element_size,
                   hc_dtype_name(tensor.dtype), HC_SHAPE(&tensor), hc_dense_bytes(&tensor));
        return hc_live_append(list, tensor, given->place);
    }
    hc_status status = hc_result_place(result, r->run->device, (hc_area){0}, &fresh);
    if (status == HC_OK) status = hc_live_append(list, tensor, fresh.place);
    hc_place_close(&fresh.place);
    return status;
}

hc_status hc_run_plan(const hc_runner *r, const hc_stage *stage, const hc_place *ports) {
    if (!stage->plan.steps.count) return HC_OK;
    hc_task *launch = hc_plan_launch(&stage->plan);
    if (!launch) return HC_NO_MEMORY;
    for (size_t i = 0; i < stage->input_count + stage->output_count; i++)
        launch->accesses[HC_SLOT_PORTS + i].place = hc_place_copy(ports[i], 0);
    hc_status status = hc_heap_alloc_place(r->run->device, stage->plan.work_size,
                                           &launch->accesses[HC_SLOT_WORK].place);
    if (status == HC_OK) return hc_program_run_within(launch, r->task, r->run);
    hc_task_destroy(launch);
    return status;
}
// NOLINTEND(clang-analyzer-core.NullDereference)

/* Leaves in `next` the tail's inputs or, if there is no tail, the graph's outputs. */
static hc_status run_stage(const hc_runner *r, const hc_stage *stage, hc_live_list *values,
                           bool delivers, hc_live_list *next) {
    for (size_t i = 0; i < stage->output_count; i++) {
        hc_tensor output = stage->ports[stage->input_count + i];
        HC_TRY(delivers && !stage->tail
                   ? hc_port_fail(append_delivered(r, values, output, i),
                                  ((const staged_task *)r->task)->signature, HC_OUTPUTS, i)
                   : hc_live_allocate(r, values, output));
    }
    HC_TRY(hc_run_plan(r, stage, values->places.items));
    if (!stage->tail) return hc_live_copy(next, values, stage->input_count, stage->output_count);
    if (stage->loop.body) HC_TRY(hc_run_loop(r, &stage->loop, values));
    for (size_t i = 0; i < stage->tail->inputs.count; i++)
        HC_TRY(hc_live_copy(next, values, stage->tail_sources[i], 1));
    return HC_OK;
}

hc_status hc_run_graph(const hc_runner *r, hc_graph *graph, hc_live_list *values, bool delivers) {
    hc_status status = HC_OK;
    for (hc_retain(graph); graph;) {
        hc_stage *stage = NULL;
        hc_live_list next = {0};
        status = hc_stage_cache_get(r->stages, graph, values->tensors.items, &stage);
        if (status == HC_OK) status = run_stage(r, stage, values, delivers, &next);
        hc_live_clear(values);
        *values = next;
        hc_release(graph);
        graph = status == HC_OK ? hc_retain(stage->tail) : NULL;
        hc_release(stage);
    }
    return status;
}

static hc_status run_staged(hc_task *task, hc_run *run) {
    staged_task *self = (staged_task *)task;
    hc_live_list values = {0};
    hc_status status = HC_OK;
    for (size_t i = 0; i < self->graph->inputs.count && status == HC_OK; i++)
        status = hc_live_append(&values, self->inputs[i], task->accesses[i].place);
    if (status == HC_OK)
        status = hc_run_graph(&(hc_runner){task, run, self->stages}, self->graph, &values, true);
    hc_live_clear(&values);
    return status == HC_INVALID ? HC_BAD_SHAPE : status;
}

static void destroy_staged(hc_task *task) {
    staged_task *self = (staged_task *)task;
    hc_release(self->stages);
    hc_release(self->signature);
    hc_release(self->results);
    hc_task_free(task);
}

static const hc_task_type staged_type = {"launch", HC_TASK_COMPOSITE, run_staged, destroy_staged};

hc_task *hc_staged_launch(const hc_model *model, const hc_tensor *inputs, hc_results *results) {
    size_t count = model->graph->inputs.count;
    staged_task *self =
        hc_task_create(&staged_type, sizeof *self + count * sizeof *inputs, count + results->count);
    if (!self) return NULL;
    self->task.label = model->graph->name;
    self->stages = hc_retain(model->stages);
    self->graph = model->graph; /* which the cache holds */
    self->signature = hc_retain(model->signature);
    self->results = hc_retain(results);
    for (size_t i = 0; i < count; i++) self->inputs[i] = inputs[i];
    return &self->task;
}
