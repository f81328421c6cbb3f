/* The task that runs an open graph stage by stage, and repeats loops. Its steps are ordinary ones.
 * It reads the few numbers that steer between them, where the stream's order makes that safe. */
#include "graph/copy.h"
#include "graph/exec/model.h"
#include "memory/heap.h"
#include "ops/transfer.h"
#include "runtime/stream.h"

typedef struct staged_task {
    hc_task task;
    hc_stage_cache *stages;
    hc_graph *graph;
    hc_signature *signature;
    hc_results *results;
    hc_tensor inputs[];
} staged_task;

typedef struct runner {
    staged_task *task;
    hc_run *run;
} runner;

/* Tensors in device memory. The list holds their places open. */
typedef struct value_list {
    HC_VECTOR(hc_tensor) tensors;
    HC_VECTOR(hc_place) places;
} value_list;

static void clear(value_list *list) {
    for (size_t i = 0; i < list->places.count; i++) hc_place_close(&list->places.items[i]);
    hc_free(list->tensors.items);
    hc_free(list->places.items);
    *list = (value_list){0};
}

static hc_status append(value_list *list, hc_tensor tensor, hc_place place) {
    tensor.data = hc_place_data(place);
    HC_TRY(HC_RESERVE(&list->places, list->places.count + 1));
    HC_TRY(HC_PUSH(&list->tensors, tensor));
    list->places.items[list->places.count++] = hc_place_copy(place, 0);
    return HC_OK;
}

static hc_status append_from(value_list *list, const value_list *from, size_t first, size_t count) {
    for (size_t i = first; i < first + count; i++)
        HC_TRY(append(list, from->tensors.items[i], from->places.items[i]));
    return HC_OK;
}

static hc_status append_fresh(const runner *r, value_list *list, hc_tensor tensor) {
    hc_place place;
    HC_TRY(hc_shape_check((size_t)tensor.rank, tensor.dims));
    HC_TRY(hc_heap_alloc_place(r->run->device, hc_dense_bytes(&tensor), &place));
    hc_status status = append(list, tensor, place);
    hc_place_close(&place);
    return status;
}

static hc_status append_scalar(const runner *r, value_list *list, hc_dtype dtype, int64_t number) {
    HC_TRY(append_fresh(r, list, hc_dense(dtype, 0, NULL)));
    hc_convert(list->tensors.items[list->tensors.count - 1].data, dtype, 1, &number, ACL_INT64, 1,
               1);
    return HC_OK;
}

/* One of the model's own outputs, in the caller's buffer if there is one. */
static hc_status append_delivered(const runner *r, value_list *list, hc_tensor tensor,
                                  size_t index) {
    const staged_task *task = r->task;
    const hc_access *given = &task->task.accesses[task->graph->inputs.count + index];
    hc_result *result = &task->results->items[index];
    hc_access fresh = {0};
    result->tensor = tensor;
    if (given->place.allocation) {
        HC_REQUIRE(hc_dense_bytes(&tensor) <= given->element_size, ACL_ERROR_GE_PARAM_INVALID,
                   "its buffer has %zu bytes, and %s %s needs %zu", given->element_size,
                   hc_dtype_name(tensor.dtype), HC_SHAPE(&tensor), hc_dense_bytes(&tensor));
        return append(list, tensor, given->place);
    }
    hc_status status = hc_result_place(result, r->run->device, (hc_area){0}, &fresh);
    if (status == HC_OK) status = append(list, tensor, fresh.place);
    hc_place_close(&fresh.place);
    return status;
}

/* `ports` has a place for each of the plan's inputs and outputs. */
static hc_status run_plan(const runner *r, const hc_stage *stage, const hc_place *ports) {
    if (!stage->plan.steps.count) return HC_OK;
    hc_task *launch = hc_plan_launch(&stage->plan);
    if (!launch) return HC_NO_MEMORY;
    for (size_t i = 0; i < stage->input_count + stage->output_count; i++)
        launch->accesses[HC_SLOT_PORTS + i].place = hc_place_copy(ports[i], 0);
    hc_status status = hc_heap_alloc_place(r->run->device, stage->plan.work_size,
                                           &launch->accesses[HC_SLOT_WORK].place);
    if (status == HC_OK) return hc_program_run_within(launch, &r->task->task, r->run);
    hc_task_destroy(launch);
    return status;
}

static hc_status evaluate(const runner *r, hc_graph *graph, value_list *values, bool delivers);

/* ---- Loops ---- */

typedef struct looper {
    const runner *runner;
    const hc_stage_loop *loop;
    value_list *outer;
    value_list state;  /* the condition, then the carried values */
    value_list pieces; /* of the stacks, trip by trip */
    size_t stack_count;
    int64_t trips;
} looper;

static hc_status read_control(const value_list *list, size_t index, const char *role,
                              int64_t *number) {
    const hc_tensor *t = &list->tensors.items[index];
    HC_REQUIRE(hc_elements(t) == 1, HC_INVALID, "its %s is %s, and must be one value", role,
               HC_SHAPE(t));
    hc_convert(number, ACL_INT64, 1, t->data, t->dtype, 1, 1);
    return HC_OK;
}

static hc_status gather_arguments(const looper *l, value_list *arguments) {
    HC_TRY(append_scalar(l->runner, arguments, ACL_INT64, l->trips));
    HC_TRY(append_from(arguments, &l->state, 0, 1 + l->loop->carried));
    for (size_t i = 2 + l->loop->carried; i < l->loop->body->inputs.count; i++)
        HC_TRY(append_from(arguments, l->outer, l->loop->sources[i], 1));
    return HC_OK;
}

static hc_status make_trip(looper *l) {
    value_list values = {0};
    hc_status status = gather_arguments(l, &values);
    clear(&l->state);
    l->state = values;
    HC_TRY(status);
    HC_TRY(evaluate(l->runner, l->loop->body, &l->state, false));
    l->trips++;
    return append_from(&l->pieces, &l->state, 1 + l->loop->carried, l->stack_count);
}

/* With no trip to go by, the shape of a piece comes from inference alone. */
static hc_tensor empty_stack(const looper *l, size_t output) {
    hc_dtype declared = l->loop->body->outputs.items[output].dtype;
    hc_tensor stack =
        hc_dense(declared == ACL_DT_UNDEFINED ? ACL_FLOAT : declared, 1, &(int64_t){0});
    value_list arguments = {0};
    hc_graph *trial = NULL;
    if (gather_arguments(l, &arguments) == HC_OK &&
        hc_graph_specialize(l->loop->body, arguments.tensors.items, HC_GUESS_LEAST, &trial) ==
            HC_OK) {
        const hc_tensor *piece = &trial->outputs.items[output].value->tensor;
        if (hc_present(piece) && piece->rank < HC_MAX_RANK) stack = hc_view_insert(piece, 0);
        stack.dims[0] = 0;
    }
    hc_release(trial);
    clear(&arguments);
    return hc_dense_like(&stack, stack.dtype);
}

static hc_status stack_pieces(const looper *l, size_t index) {
    if (!l->trips)
        return append_fresh(l->runner, l->outer, empty_stack(l, 1 + l->loop->carried + index));
    const hc_tensor *first = &l->pieces.tensors.items[index];
    HC_REQUIRE(first->rank < HC_MAX_RANK, HC_INVALID, "a stack of %s has too many dimensions",
               HC_SHAPE(first));
    hc_tensor stack = hc_view_insert(first, 0);
    hc_stage *copy;
    stack.dims[0] = l->trips;
    HC_TRY(append_fresh(l->runner, l->outer, hc_dense_like(&stack, stack.dtype)));
    HC_TRY(hc_stage_cache_get(l->runner->task->stages, l->loop->copier, first, &copy));
    hc_place target = l->outer->places.items[l->outer->places.count - 1];
    hc_status status = HC_OK;
    for (size_t i = index; i < l->pieces.places.count && status == HC_OK; i += l->stack_count) {
        const hc_tensor *piece = &l->pieces.tensors.items[i];
        status = hc_same_shape(piece, first) && piece->dtype == first->dtype
                     ? run_plan(l->runner, copy, (hc_place[]){l->pieces.places.items[i], target})
                     : hc_fail(HC_INVALID, "it cannot stack %s and %s", HC_SHAPE(first),
                               HC_SHAPE(piece));
        target.offset += hc_dense_bytes(first);
    }
    hc_release(copy);
    return status;
}

/* A loop may have no end of its own. */
static hc_status check_interruption(const hc_run *run, int64_t started_at) {
    int64_t limit = hc_execute_timeout;
    HC_REQUIRE(!limit || hc_now() - started_at <= limit, ACL_ERROR_RT_AICORE_TIMEOUT,
               "it has passed the operator timeout");
    HC_REQUIRE(!run->stream || run->stream->completed >= run->stream->cancel_until,
               ACL_ERROR_RT_MODEL_EXECUTE, "its stream's work was dropped");
    return HC_OK;
}

static hc_status repeat(looper *l) {
    const size_t *sources = l->loop->sources;
    int64_t limit = INT64_MAX, goes_on = true, started_at = hc_now();
    bool tests = sources[1] != HC_NONE_SUCH;
    if (sources[0] != HC_NONE_SUCH) HC_TRY(read_control(l->outer, sources[0], "limit", &limit));
    HC_TRY(tests ? append_from(&l->state, l->outer, sources[1], 1)
                 : append_scalar(l->runner, &l->state, ACL_BOOL, true));
    for (size_t i = 0; i < l->loop->carried; i++)
        HC_TRY(append_from(&l->state, l->outer, sources[2 + i], 1));
    while (l->trips < limit) {
        if (tests || sources[0] == HC_NONE_SUCH)
            HC_TRY(read_control(&l->state, 0, "condition", &goes_on));
        if (!goes_on) break;
        HC_TRY(check_interruption(l->runner->run, started_at));
        HC_TRY(make_trip(l));
    }
    HC_TRY(append_from(l->outer, &l->state, 1, l->loop->carried));
    for (size_t i = 0; i < l->stack_count; i++) HC_TRY(stack_pieces(l, i));
    return HC_OK;
}

static hc_status run_loop(const runner *r, const hc_stage_loop *loop, value_list *values) {
    looper l = {r, loop, values, .stack_count = loop->body->outputs.count - 1 - loop->carried};
    hc_status status = repeat(&l);
    clear(&l.state);
    clear(&l.pieces);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "node \"%s\" (Loop)", loop->name);
}

/* ---- Stages ---- */

/* Leaves in `next` the tail's inputs or, if there is no tail, the graph's outputs. */
static hc_status run_stage(const runner *r, const hc_stage *stage, value_list *values,
                           bool delivers, value_list *next) {
    for (size_t i = 0; i < stage->output_count; i++) {
        hc_tensor output = stage->ports[stage->input_count + i];
        HC_TRY(delivers && !stage->tail ? hc_port_fail(append_delivered(r, values, output, i),
                                                       r->task->signature, HC_OUTPUTS, i)
                                        : append_fresh(r, values, output));
    }
    HC_TRY(run_plan(r, stage, values->places.items));
    if (!stage->tail) return append_from(next, values, stage->input_count, stage->output_count);
    if (stage->loop.body) HC_TRY(run_loop(r, &stage->loop, values));
    for (size_t i = 0; i < stage->tail->inputs.count; i++)
        HC_TRY(append_from(next, values, stage->tail_sources[i], 1));
    return HC_OK;
}

/* Replaces a graph's inputs with its outputs. */
static hc_status evaluate(const runner *r, hc_graph *graph, value_list *values, bool delivers) {
    hc_status status = HC_OK;
    for (hc_retain(graph); graph;) {
        hc_stage *stage = NULL;
        value_list next = {0};
        status = hc_stage_cache_get(r->task->stages, graph, values->tensors.items, &stage);
        if (status == HC_OK) status = run_stage(r, stage, values, delivers, &next);
        clear(values);
        *values = next;
        hc_release(graph);
        graph = status == HC_OK ? hc_retain(stage->tail) : NULL;
        hc_release(stage);
    }
    return status;
}

static hc_status run_staged(hc_task *task, hc_run *run) {
    staged_task *self = (staged_task *)task;
    value_list values = {0};
    hc_status status = HC_OK;
    for (size_t i = 0; i < self->graph->inputs.count && status == HC_OK; i++)
        status = append(&values, self->inputs[i], task->accesses[i].place);
    if (status == HC_OK) status = evaluate(&(runner){self, run}, self->graph, &values, true);
    clear(&values);
    return status == HC_INVALID ? ACL_ERROR_GE_SHAPE_INVALID : status;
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
