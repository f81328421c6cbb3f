/* A model whose graph is open. If the inputs' shapes settle everything, one partition is all of it,
 * and the launch is an ordinary program's. Otherwise the launch plans as it goes (dynamic.h). */
#include "graph/exec/dynamic.h"
#include "graph/exec/dynamic_aipp.h"
#include "graph/exec/inspect.h"
#include "graph/exec/model.h"
#include "graph/exec/overlap.h"
#include "memory/heap.h"
#include "ops/transfer.h"
#include "runtime/stream.h"

static void shape_as_gear(const hc_signature *signature, size_t gear, hc_tensor *inputs) {
    for (size_t i = 0; i < hc_signature_real_inputs(signature); i++)
        inputs[i] = hc_range_largest(hc_signature_gear_shape(signature, gear, HC_INPUTS, i),
                                     signature->ports[HC_INPUTS][i].dtype);
}

/* ---- Loading ---- */

static hc_status plan_gears(hc_model *model) {
    hc_graph *graph = model->graph;
    hc_tensor *inputs = hc_arena_alloc(&graph->arena, graph->inputs.count, sizeof *inputs);
    if (!inputs) return HC_NO_MEMORY;

    for (size_t g = 0; g < graph->gears.count; g++) {
        shape_as_gear(model->signature, g, inputs);
        HC_TRY(
            hc_partition_cache_get(model->partitions, graph, inputs, &model->gear_partitions[g]));
    }
    return HC_OK;
}

static bool plans_at_run_time(const hc_model *model) {
    size_t gear_count = model->signature->gears.count;
    for (size_t g = 0; g < gear_count; g++)
        if (model->gear_partitions[g]->tail.graph) return true;
    return gear_count == 0;
}

hc_status hc_open_model_set_up(hc_model *model, const hc_om *om, hc_graph *graph) {
    for (size_t i = 0; i < graph->outputs.count; i++)
        HC_REQUIRE(graph->outputs.items[i].dtype != ACL_DT_UNDEFINED, HC_INVALID,
                   "output %zu has no type", i);

    model->graph = hc_retain(graph);
    HC_TRY(hc_work_pool_join(model->device, &model->pool));
    HC_TRY(hc_partition_cache_create(graph, model->device, om->bytes, &model->partitions));
    HC_TRY(plan_gears(model));

    if (!plans_at_run_time(model)) {
        hc_release(model->partitions);
        hc_release(model->graph);
        model->partitions = NULL;
        model->graph = NULL;
    }
    return HC_OK;
}

/* ---- Reading a request ---- */

typedef struct execution {
    hc_model *model;
    hc_request *request;
    size_t input_count;
    hc_tensor *inputs;
    hc_area *areas;          /* of the inputs, then the outputs */
    hc_access key;           /* of the gear */
    hc_partition *partition; /* the first */
} execution;

/* The key is read now, since the launch must declare what it will touch. */
static hc_status choose_gear(execution *e) {
    const hc_signature *signature = e->model->signature;
    size_t key_port = e->input_count;
    hc_port_buffer buffer;
    hc_tensor stored;
    HC_TRY(e->request->bind(e->request->context, HC_INPUTS, key_port, &buffer));
    HC_TRY(hc_gear_key_type(signature, buffer.area, &stored));
    hc_status status = hc_area_open(buffer.area, &stored, HC_READ, &e->key);
    HC_TRY(hc_port_fail(status, signature, HC_INPUTS, key_port));

    int64_t key[HC_MAX_GEAR_WIDTH];
    size_t gear;
    hc_convert(key, ACL_INT64, 1, hc_place_data(e->key.place), stored.dtype, 1, stored.dims[0]);
    status = hc_signature_find_gear(signature, key, &gear);
    if (status != HC_OK) return hc_fail_within(status, "no gear has been set in " HC_GEAR_INPUT);

    shape_as_gear(signature, gear, e->inputs);
    e->partition = hc_retain(e->model->gear_partitions[gear]);
    return HC_OK;
}

/* The gear gives the shape, and a description may only repeat it. */
static hc_status check_against_gear(const hc_port_buffer *buffer, const hc_port *port,
                                    const hc_tensor *shape) {
    HC_TRY(hc_port_buffer_check_label(buffer, port));
    if (hc_port_has_dynamic_aipp(port)) return HC_OK; /* its parameters describe its images */
    HC_REQUIRE(!hc_present(&buffer->shape) || hc_same_shape(&buffer->shape, shape), HC_BAD_SHAPE,
               "it is described as %s, and the gear that is set has %s", HC_SHAPE(&buffer->shape),
               HC_SHAPE(shape));
    return HC_OK;
}

/* The buffer is checked before any time goes into planning for its shape. */
static hc_status read_input(execution *e, size_t index, const hc_port_buffer *buffer) {
    const hc_signature *signature = e->model->signature;
    const hc_port *port = &signature->ports[HC_INPUTS][index];
    if (signature->gears.count > 0)
        HC_TRY(check_against_gear(buffer, port, &e->inputs[index]));
    else
        HC_TRY(hc_port_buffer_shape(buffer, port, &e->inputs[index]));

    hc_access access = {0};
    hc_status status = hc_input_open(port, buffer->area, &e->inputs[index], &access);
    hc_place_close(&access.place);
    return status;
}

static hc_status read_request(execution *e) {
    const hc_signature *signature = e->model->signature;
    const hc_request *request = e->request;
    hc_port_buffer buffer;
    if (signature->gears.count > 0) HC_TRY(choose_gear(e));

    for (size_t i = 0; i < e->input_count; i++) {
        HC_TRY(request->bind(request->context, HC_INPUTS, i, &buffer));
        e->areas[i] = buffer.area;
        HC_TRY(hc_port_fail(read_input(e, i, &buffer), signature, HC_INPUTS, i));
    }

    for (size_t i = 0; i < signature->counts[HC_OUTPUTS]; i++) {
        HC_TRY(request->bind(request->context, HC_OUTPUTS, i, &buffer));
        e->areas[e->input_count + i] = buffer.area;
        hc_status status = hc_port_buffer_check_label(&buffer, &signature->ports[HC_OUTPUTS][i]);
        HC_TRY(hc_port_fail(status, signature, HC_OUTPUTS, i));
    }
    return HC_OK;
}

/* ---- Launching ---- */

/* The output's size is not known yet, so the launch declares the whole buffer. */
static hc_status open_whole_buffer(const execution *e, hc_area area, hc_dtype dtype,
                                   hc_access *access) {
    HC_REQUIRE(area.address || area.size || !e->request->stream, HC_BAD_BUFFER,
               "it needs a buffer, since its size will not be known until the stream gets to it");
    int64_t count = (int64_t)HC_MIN(area.size / hc_dtype_size(dtype), HC_MAX_ELEMENTS);
    HC_REQUIRE(!area.address || count > 0, HC_BAD_BUFFER, "its buffer has %zu bytes", area.size);

    hc_tensor whole = hc_dense(dtype, 1, &count);
    return hc_area_open(area, &whole, HC_WRITE, access);
}

static hc_status open_output(const execution *e, size_t index, hc_access *access) {
    size_t position = e->input_count + index;
    if (e->partition->tail.graph) {
        hc_dtype dtype = e->model->signature->ports[HC_OUTPUTS][index].dtype;
        return open_whole_buffer(e, e->areas[position], dtype, access);
    }

    hc_result *result = &e->request->results->items[index];
    result->tensor = e->partition->ports[position];
    return hc_result_place(result, e->model->device, e->areas[position], access);
}

static hc_status open_ports(const execution *e, hc_access *accesses) {
    const hc_signature *signature = e->model->signature;
    for (size_t i = 0; i < e->input_count; i++)
        HC_TRY(hc_input_open(&signature->ports[HC_INPUTS][i], e->areas[i], &e->inputs[i],
                             &accesses[i]));

    for (size_t i = 0; i < signature->counts[HC_OUTPUTS]; i++) {
        hc_status status = open_output(e, i, &accesses[e->input_count + i]);
        HC_TRY(hc_port_fail(status, signature, HC_OUTPUTS, i));
    }
    HC_TRY(hc_lengthen_images(e->model, e->request, e->inputs, accesses));
    HC_TRY(hc_separate_ports(e->model, e->request, accesses));
    return hc_model_inspect(e->model, e->request, e->inputs, accesses);
}

/* On a stream the work area comes from the pool, so that a deep queue shares one. A blocking call
 * or a capture has one to itself, for as long as its launch lives. */
static hc_status open_work(const execution *e, hc_lease *lease, hc_place *place) {
    hc_stream *stream = e->request->stream;
    size_t size = HC_MAX(e->partition->plan.work_size, 1);
    if (!stream) return hc_heap_alloc_work(e->model->device, size, place);
    if (hc_request_is_captured(e->request))
        return hc_heap_alloc_place(e->model->device, size, place);

    HC_TRY(hc_pool_alloc(e->model->pool, size, &stream->timeline, NULL, lease));
    *place = hc_place_copy(hc_lease_place(*lease), 0);
    return HC_OK;
}

/* Takes over the launch, and starts it if all has gone well. */
static hc_status start_or_destroy(const execution *e, hc_status status, hc_task *launch) {
    if (status == HC_OK) return hc_request_start(e->request, launch, e->model->device);
    hc_task_destroy(launch);
    return status;
}

static hc_status start_planned(const execution *e) {
    hc_task *launch = hc_plan_launch(&e->partition->plan);
    if (!launch) return HC_NO_MEMORY;

    hc_lease lease = {0};
    hc_status status = open_ports(e, launch->accesses + HC_SLOT_PORTS);
    if (status == HC_OK) status = open_work(e, &lease, &launch->accesses[HC_SLOT_WORK].place);
    status = start_or_destroy(e, status, launch);
    if (lease.block) hc_lease_release(lease, &e->request->stream->timeline);
    return status;
}

static hc_status start_dynamic(const execution *e) {
    hc_task *launch = hc_dynamic_launch(e->model, e->inputs, e->request->results);
    if (!launch) return HC_NO_MEMORY;
    return start_or_destroy(e, open_ports(e, launch->accesses), launch);
}

static hc_status execute(execution *e) {
    HC_TRY(read_request(e));

    if (!e->partition) {
        hc_status status =
            hc_partition_cache_get(e->model->partitions, e->model->graph, e->inputs, &e->partition);
        HC_TRY(status == HC_INVALID ? HC_BAD_SHAPE : status);
    }
    return e->partition->tail.graph ? start_dynamic(e) : start_planned(e);
}

hc_status hc_open_model_execute(hc_model *model, hc_request *request) {
    size_t input_count = hc_signature_real_inputs(model->signature);
    size_t output_count = model->signature->counts[HC_OUTPUTS];
    execution e = {.model = model,
                   .request = request,
                   .input_count = input_count,
                   .inputs = hc_alloc_array(input_count + 1, sizeof(hc_tensor)),
                   .areas = hc_alloc_array(input_count + output_count, sizeof(hc_area))};
    request->results = hc_results_create(output_count);

    hc_status status = e.inputs && e.areas && request->results ? execute(&e) : HC_NO_MEMORY;
    if (status != HC_OK) {
        hc_results_abandon(request->results);
        request->results = NULL;
    }

    hc_place_close(&e.key.place);
    hc_release(e.partition);
    hc_free(e.inputs);
    hc_free(e.areas);
    return status;
}
