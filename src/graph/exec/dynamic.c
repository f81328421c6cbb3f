#include "graph/exec/dynamic.h"

#include <assert.h>
#include <string.h>

#include "graph/control.h"
#include "graph/exec/live.h"
#include "graph/interruption.h"
#include "memory/heap.h"
#include "ops/transfer.h"
#include "runtime/stream.h"

typedef struct dynamic_task {
    hc_task task;
    hc_partition_cache *partitions;
    hc_graph *graph; /* which the cache holds */
    hc_signature *signature;
    hc_results *results;
    hc_tensor inputs[];
} dynamic_task;

/* One run of the task. */
typedef struct runner {
    const dynamic_task *launch;
    hc_run *run;
    size_t *stage_count; /* of the partitions run so far, or NULL in a loop's later trips */
} runner;

/* Whose outputs a graph computes. A loop's body and a section are inner graphs. */
typedef enum graph_role { MODEL, INNER } graph_role;

static hc_status run_graph(const runner *r, hc_graph *graph, graph_role role, hc_live_list *values);

/* `ports` has a place for each of the plan's inputs and outputs. */
static hc_status run_plan(const runner *r, const hc_partition *partition, const hc_place *ports) {
    if (partition->plan.steps.count == 0) return HC_OK;
    assert(ports);
    hc_task *launch = hc_plan_launch(&partition->plan);
    if (!launch) return HC_NO_MEMORY;

    for (size_t i = 0; i < partition->input_count + partition->output_count; i++)
        launch->accesses[HC_SLOT_PORTS + i].place = hc_place_copy(ports[i], 0);
    hc_status status = hc_heap_alloc_work(r->run->device, partition->plan.work_size,
                                          &launch->accesses[HC_SLOT_WORK].place);
    if (status == HC_OK) return hc_program_run_within(launch, &r->launch->task, r->run);

    hc_task_destroy(launch);
    return status;
}

/* ---- Loops ---- */

/* A body's inputs begin with these, and the values that it captures follow the carried ones. The
 * node's own inputs are the same, but for a limit in place of the trip. */
enum { TRIP_INPUT, LIMIT_INPUT = TRIP_INPUT, CONDITION_INPUT, FIRST_CARRIED_INPUT };
/* A body's outputs begin with these, and a piece of each stack follows the carried values. */
enum { CONDITION_OUTPUT, FIRST_CARRIED_OUTPUT };

typedef struct loop_run {
    const runner *runner;
    const hc_partition_loop *loop;
    hc_live_list *outer;
    hc_live_list state;              /* as the body's outputs are */
    hc_live_list stacks;             /* each with room for `room` trips */
    size_t first_piece, stack_count; /* among the body's outputs */
    int64_t trips, room, limit;
} loop_run;

static hc_status append_scalar(const runner *r, hc_live_list *list, hc_dtype dtype,
                               int64_t number) {
    HC_TRY(hc_live_append_new(list, r->run->device, hc_dense(dtype, 0, NULL)));
    void *element = list->tensors.items[list->tensors.count - 1].data;
    hc_convert(element, dtype, 1, &number, ACL_INT64, 1, 1);
    return HC_OK;
}

static hc_status read_scalar(const hc_live_list *list, size_t index, const char *role,
                             int64_t *number) {
    assert(index < list->tensors.count);
    const hc_tensor *t = &list->tensors.items[index];
    HC_REQUIRE(hc_elements(t) == 1, HC_INVALID, "its %s is %s, and must be one value", role,
               HC_SHAPE(t));
    hc_convert(number, ACL_INT64, 1, t->data, t->dtype, 1, 1);
    return HC_OK;
}

static hc_status gather_arguments(const loop_run *l, hc_live_list *arguments) {
    const hc_partition_loop *loop = l->loop;
    HC_TRY(append_scalar(l->runner, arguments, ACL_INT64, l->trips));
    HC_TRY(hc_live_append_from(arguments, &l->state, 0, l->first_piece));
    for (size_t i = FIRST_CARRIED_INPUT + loop->carried; i < loop->body->inputs.count; i++)
        HC_TRY(hc_live_append_from(arguments, l->outer, loop->sources[i], 1));
    return HC_OK;
}

static hc_status append_room(const loop_run *l, size_t index, hc_live_list *stacks) {
    const hc_tensor *piece = &l->state.tensors.items[l->first_piece + index];
    HC_REQUIRE(piece->rank < HC_MAX_RANK, HC_INVALID, "a stack of %s has too many dimensions",
               HC_SHAPE(piece));

    const hc_tensor *old = l->trips ? &l->stacks.tensors.items[index] : NULL;
    hc_tensor stack = old ? *old : hc_view_insert(piece, 0);
    stack.dims[0] = l->room;
    HC_TRY(hc_live_append_new(stacks, l->runner->run->device, hc_dense_like(&stack, stack.dtype)));
    if (old) memcpy(stacks->tensors.items[index].data, old->data, hc_dense_bytes(old));
    return HC_OK;
}

static hc_status grow_stacks(loop_run *l) {
    l->room = HC_MIN(HC_MAX(2 * l->room, 1), l->limit);
    hc_live_list larger = {0};
    hc_status status = HC_OK;
    for (size_t i = 0; i < l->stack_count && status == HC_OK; i++)
        status = append_room(l, i, &larger);

    hc_live_clear(&l->stacks);
    l->stacks = larger;
    return status;
}

static hc_status stack_pieces(loop_run *l) {
    if (l->trips == l->room) HC_TRY(grow_stacks(l));
    for (size_t i = 0; i < l->stacks.tensors.count; i++) {
        const hc_tensor *piece = &l->state.tensors.items[l->first_piece + i];
        const hc_tensor *stack = &l->stacks.tensors.items[i];
        hc_tensor first = hc_dense(stack->dtype, stack->rank - 1, stack->dims + 1);
        HC_REQUIRE(hc_same_shape(piece, &first) && piece->dtype == first.dtype, HC_INVALID,
                   "it cannot stack %s and %s", HC_SHAPE(&first), HC_SHAPE(piece));

        size_t size = hc_dense_bytes(piece);
        memcpy((char *)stack->data + (size_t)l->trips * size, piece->data, size);
    }
    return HC_OK;
}

static hc_status make_trip(loop_run *l) {
    hc_live_list arguments = {0};
    hc_status status = gather_arguments(l, &arguments);
    hc_live_clear(&l->state);
    l->state = arguments;
    HC_TRY(status);

    runner r = *l->runner;
    if (l->trips > 0) r.stage_count = NULL;
    HC_TRY(run_graph(&r, l->loop->body, INNER, &l->state));
    HC_TRY(stack_pieces(l));
    l->trips++;
    return HC_OK;
}

static hc_status append_empty_stack(const loop_run *l, size_t output) {
    hc_live_list arguments = {0};
    hc_status status = gather_arguments(l, &arguments);
    if (status == HC_OK) {
        hc_tensor stack = hc_loop_empty_stack(l->loop->body, arguments.tensors.items, output);
        status = hc_live_append_new(l->outer, l->runner->run->device, stack);
    }
    hc_live_clear(&arguments);
    return status;
}

static hc_status append_stack(const loop_run *l, size_t index) {
    if (l->trips == 0) return append_empty_stack(l, l->first_piece + index);

    hc_tensor stack = l->stacks.tensors.items[index];
    stack.dims[0] = l->trips;
    return hc_live_append(l->outer, stack, l->stacks.places.items[index]);
}

static hc_status set_first_state(loop_run *l) {
    const size_t *sources = l->loop->sources;
    if (sources[CONDITION_INPUT] == HC_NO_INDEX)
        HC_TRY(append_scalar(l->runner, &l->state, ACL_BOOL, true));
    else
        HC_TRY(hc_live_append_from(&l->state, l->outer, sources[CONDITION_INPUT], 1));

    for (size_t i = 0; i < l->loop->carried; i++)
        HC_TRY(hc_live_append_from(&l->state, l->outer, sources[FIRST_CARRIED_INPUT + i], 1));
    return HC_OK;
}

static hc_status make_trips(loop_run *l) {
    const size_t *sources = l->loop->sources;
    bool has_limit = sources[LIMIT_INPUT] != HC_NO_INDEX;
    bool heeds_condition = sources[CONDITION_INPUT] != HC_NO_INDEX || !has_limit;
    int64_t started_at = hc_now();
    if (has_limit) HC_TRY(read_scalar(l->outer, sources[LIMIT_INPUT], "limit", &l->limit));

    while (l->trips < l->limit) {
        int64_t goes_on = true;
        if (heeds_condition)
            HC_TRY(read_scalar(&l->state, CONDITION_OUTPUT, "condition", &goes_on));
        if (!goes_on) break;
        HC_TRY(hc_run_check_interruption(l->runner->run, started_at));
        HC_TRY(make_trip(l));
    }
    return HC_OK;
}

static hc_status append_loop_results(loop_run *l) {
    HC_TRY(set_first_state(l));
    HC_TRY(make_trips(l));

    HC_TRY(hc_live_append_from(l->outer, &l->state, FIRST_CARRIED_OUTPUT, l->loop->carried));
    for (size_t i = 0; i < l->stack_count; i++) HC_TRY(append_stack(l, i));
    return HC_OK;
}

/* Appends the loop's results to `values`. */
static hc_status run_loop(const runner *r, const hc_partition_loop *loop, hc_live_list *values) {
    size_t first_piece = FIRST_CARRIED_OUTPUT + loop->carried;
    loop_run l = {.runner = r,
                  .loop = loop,
                  .outer = values,
                  .limit = INT64_MAX,
                  .first_piece = first_piece,
                  .stack_count = loop->body->outputs.count - first_piece};

    hc_status status = append_loop_results(&l);
    hc_live_clear(&l.state);
    hc_live_clear(&l.stacks);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "node \"%s\" (Loop)", loop->name);
}

/* ---- Partitions ---- */

/* It goes in the caller's buffer, if there is one. */
static hc_status append_model_output(const runner *r, hc_live_list *list, hc_tensor tensor,
                                     size_t index) {
    const dynamic_task *launch = r->launch;
    const hc_access *given = &launch->task.accesses[launch->graph->inputs.count + index];
    hc_result *result = &launch->results->items[index];
    result->tensor = tensor;
    if (given->place.allocation) {
        HC_REQUIRE(hc_dense_bytes(&tensor) <= given->element_size, HC_BAD_BUFFER,
                   "its buffer has %zu bytes, and %s %s needs %zu", given->element_size,
                   hc_dtype_name(tensor.dtype), HC_SHAPE(&tensor), hc_dense_bytes(&tensor));
        return hc_live_append(list, tensor, given->place);
    }

    hc_access fresh = {0};
    hc_status status = hc_result_place(result, r->run->device, (hc_area){0}, &fresh);
    if (status == HC_OK) status = hc_live_append(list, tensor, fresh.place);
    hc_place_close(&fresh.place);
    return status;
}

static hc_status append_outputs(const runner *r, const hc_partition *partition, graph_role role,
                                hc_live_list *values) {
    for (size_t i = 0; i < partition->output_count; i++) {
        hc_tensor output = partition->ports[partition->input_count + i];
        if (role == MODEL && !partition->tail.graph) {
            hc_status status = append_model_output(r, values, output, i);
            HC_TRY(hc_port_fail(status, r->launch->signature, HC_OUTPUTS, i));
        } else {
            HC_TRY(hc_live_append_new(values, r->run->device, output));
        }
    }
    return HC_OK;
}

static hc_status gather_inputs(const hc_section *section, const hc_live_list *values,
                               hc_live_list *inputs) {
    for (size_t i = 0; i < section->graph->inputs.count; i++)
        HC_TRY(hc_live_append_from(inputs, values, section->sources[i], 1));
    return HC_OK;
}

/* Appends its results to `values`. */
static hc_status run_section(const runner *r, const hc_section *section, hc_live_list *values) {
    hc_live_list own = {0};
    hc_status status = gather_inputs(section, values, &own);
    if (status == HC_OK) status = run_graph(r, section->graph, INNER, &own);
    if (status == HC_OK) status = hc_live_append_from(values, &own, 0, own.places.count);
    hc_live_clear(&own);
    return status;
}

/* Leaves in `next` the tail's inputs or, if there is no tail, the graph's outputs. */
static hc_status run_partition(const runner *r, const hc_partition *partition, graph_role role,
                               hc_live_list *values, hc_live_list *next) {
    assert(values->places.count == partition->input_count);
    HC_TRY(append_outputs(r, partition, role, values));
    HC_TRY(run_plan(r, partition, values->places.items));
    if (!partition->tail.graph)
        return hc_live_append_from(next, values, partition->input_count, partition->output_count);

    if (partition->loop.body) HC_TRY(run_loop(r, &partition->loop, values));
    HC_FOREACH (section, &partition->sections) HC_TRY(run_section(r, section, values));
    return gather_inputs(&partition->tail, values, next);
}

/* Replaces a graph's inputs in `values` with its outputs. */
static hc_status run_graph(const runner *r, hc_graph *graph, graph_role role,
                           hc_live_list *values) {
    hc_status status = HC_OK;
    hc_graph *rest = hc_retain(graph);
    while (rest) {
        hc_partition *partition = NULL;
        hc_live_list next = {0};
        if (r->stage_count) hc_partition_cache_expect(r->launch->partitions, ++*r->stage_count);
        status =
            hc_partition_cache_get(r->launch->partitions, rest, values->tensors.items, &partition);
        if (status == HC_OK) status = run_partition(r, partition, role, values, &next);
        hc_live_clear(values);
        *values = next;

        hc_release(rest);
        rest = status == HC_OK ? hc_retain(partition->tail.graph) : NULL;
        hc_release(partition);
    }
    return status;
}

/* ---- The task ---- */

static hc_status run_dynamic(hc_task *task, hc_run *run) {
    dynamic_task *self = (dynamic_task *)task;
    hc_live_list values = {0};
    hc_status status = HC_OK;
    for (size_t i = 0; i < self->graph->inputs.count && status == HC_OK; i++)
        status = hc_live_append(&values, self->inputs[i], task->accesses[i].place);

    runner r = {.launch = self, .run = run, .stage_count = &(size_t){0}};
    if (status == HC_OK) status = run_graph(&r, self->graph, MODEL, &values);
    hc_live_clear(&values);
    return status == HC_INVALID ? HC_BAD_SHAPE : status;
}

static void destroy_dynamic(hc_task *task) {
    dynamic_task *self = (dynamic_task *)task;
    hc_release(self->partitions);
    hc_release(self->signature);
    hc_release(self->results);
    hc_task_free(task);
}

static const hc_task_type dynamic_type = {
    .name = "launch", .traits = HC_TASK_COMPOSITE, .run = run_dynamic, .destroy = destroy_dynamic};

hc_task *hc_dynamic_launch(const hc_model *model, const hc_tensor *inputs, hc_results *results) {
    size_t input_count = model->graph->inputs.count;
    dynamic_task *self = hc_task_create(&dynamic_type, sizeof *self + input_count * sizeof *inputs,
                                        input_count + results->count);
    if (!self) return NULL;

    self->task.label = model->graph->name;
    self->partitions = hc_retain(model->partitions);
    self->graph = model->graph;
    self->signature = hc_retain(model->signature);
    self->results = hc_retain(results);
    for (size_t i = 0; i < input_count; i++) self->inputs[i] = inputs[i];
    return &self->task;
}
