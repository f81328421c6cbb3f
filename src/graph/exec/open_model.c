/* Executing a model whose graph is open. If the input shapes settle everything, its stage is
 * found at once, and the launch is an ordinary program's. */
#include "graph/exec/model.h"
#include "graph/exec/overlap.h"
#include "memory/heap.h"
#include "ops/transfer.h"
#include "runtime/stream.h"

typedef struct execution {
    hc_model *model;
    hc_request *request;
    size_t input_count;
    hc_tensor *inputs;
    hc_area *areas; /* of the inputs, then the outputs */
    hc_access key;  /* of the gear */
    hc_stage *stage;
} execution;

static void shape_as_gear(const hc_signature *signature, size_t gear, hc_tensor *inputs) {
    for (size_t i = 0; i < hc_signature_real_inputs(signature); i++)
        inputs[i] = hc_range_largest(hc_signature_gear_shape(signature, gear, HC_INPUTS, i),
                                     signature->ports[HC_INPUTS][i].dtype);
}

hc_status hc_model_prepare_gears(hc_model *model) {
    size_t count = model->signature->gears.count;
    hc_tensor *inputs =
        hc_arena_alloc(&model->graph->arena, model->graph->inputs.count, sizeof *inputs);
    bool needs_graph = count == 0;
    if (!inputs) return HC_NO_MEMORY;
    for (size_t g = 0; g < count; g++) {
        shape_as_gear(model->signature, g, inputs);
        HC_TRY(hc_stage_cache_get(model->stages, model->graph, inputs, &model->gear_stages[g]));
        needs_graph |= model->gear_stages[g]->tail != NULL;
    }
    if (needs_graph) return HC_OK;
    hc_release(model->stages);
    hc_release(model->graph);
    model->stages = NULL;
    model->graph = NULL;
    return HC_OK;
}

/* The key is read now, since the launch must declare what it will touch. */
static hc_status choose_gear(execution *e) {
    const hc_signature *signature = e->model->signature;
    hc_binding binding;
    hc_tensor stored;
    int64_t key[HC_MAX_GEAR_WIDTH];
    size_t gear;
    HC_TRY(e->request->bind(e->request->context, HC_INPUTS, e->input_count, &binding));
    HC_TRY(hc_gear_key_type(signature, binding.area, &stored));
    HC_TRY(hc_port_fail(hc_area_open(binding.area, &stored, HC_READ, &e->key), signature, HC_INPUTS,
                        e->input_count));
    hc_convert(key, ACL_INT64, 1, hc_place_data(e->key.place), stored.dtype, 1, stored.dims[0]);
    hc_status status = hc_signature_find_gear(signature, key, &gear);
    if (status != HC_OK) return hc_fail_within(status, "no gear has been set in " HC_GEAR_INPUT);
    shape_as_gear(signature, gear, e->inputs);
    e->stage = hc_retain(e->model->gear_stages[gear]);
    return HC_OK;
}

/* The gear gives the shape, and a description may only repeat it. */
static hc_status check_against_gear(const hc_binding *binding, const hc_port *port,
                                    const hc_tensor *shape) {
    HC_TRY(hc_binding_check_label(binding, port));
    HC_REQUIRE(!hc_present(&binding->shape) || hc_same_shape(&binding->shape, shape), HC_BAD_SHAPE,
               "it is described as %s, and the gear that is set has %s", HC_SHAPE(&binding->shape),
               HC_SHAPE(shape));
    return HC_OK;
}

static hc_status read_request(execution *e) {
    const hc_signature *signature = e->model->signature;
    hc_binding binding;
    if (signature->gears.count) HC_TRY(choose_gear(e));
    for (size_t i = 0; i < e->input_count; i++) {
        hc_access trial = {0};
        HC_TRY(e->request->bind(e->request->context, HC_INPUTS, i, &binding));
        e->areas[i] = binding.area;
        const hc_port *port = &signature->ports[HC_INPUTS][i];
        hc_status status = e->stage ? check_against_gear(&binding, port, &e->inputs[i])
                                    : hc_binding_shape(&binding, port, &e->inputs[i]);
        if (status == HC_OK)
            status = hc_area_open(binding.area, &e->inputs[i], HC_READ,
                                  &trial); /* before planning for it */
        hc_place_close(&trial.place);
        HC_TRY(hc_port_fail(status, signature, HC_INPUTS, i));
    }
    for (size_t i = 0; i < signature->counts[HC_OUTPUTS]; i++) {
        HC_TRY(e->request->bind(e->request->context, HC_OUTPUTS, i, &binding));
        e->areas[e->input_count + i] = binding.area;
        hc_status status = hc_binding_check_label(&binding, &signature->ports[HC_OUTPUTS][i]);
        HC_TRY(hc_port_fail(status, signature, HC_OUTPUTS, i));
    }
    hc_status status =
        e->stage ? HC_OK
                 : hc_stage_cache_get(e->model->stages, e->model->graph, e->inputs, &e->stage);
    return status == HC_INVALID ? HC_BAD_SHAPE : status;
}

/* Its size is not known yet, so the launch declares the whole buffer. */
static hc_status open_whole(const execution *e, hc_area area, hc_dtype dtype, hc_access *access) {
    HC_REQUIRE(area.address || area.size || !e->request->stream, HC_BAD_BUFFER,
               "it needs a buffer, since its size will not be known until the stream gets to it");
    hc_tensor whole = hc_dense(
        dtype, 1, &(int64_t){(int64_t)HC_MIN(area.size / hc_dtype_size(dtype), HC_MAX_ELEMENTS)});
    HC_REQUIRE(!area.address || whole.dims[0], HC_BAD_BUFFER, "its buffer has %zu bytes",
               area.size);
    return hc_area_open(area, &whole, HC_WRITE, access);
}

static hc_status open_ports(const execution *e, hc_access *accesses) {
    const hc_signature *signature = e->model->signature;
    for (size_t i = 0; i < e->input_count; i++)
        HC_TRY(hc_area_open(e->areas[i], &e->inputs[i], HC_READ, &accesses[i]));
    for (size_t i = 0, at = e->input_count; i < signature->counts[HC_OUTPUTS]; i++, at++) {
        hc_result *result = &e->request->results->items[i];
        if (!e->stage->tail) result->tensor = e->stage->ports[at];
        hc_status status =
            e->stage->tail
                ? open_whole(e, e->areas[at], signature->ports[HC_OUTPUTS][i].dtype, &accesses[at])
                : hc_result_place(result, e->model->device, e->areas[at], &accesses[at]);
        HC_TRY(hc_port_fail(status, signature, HC_OUTPUTS, i));
    }
    return HC_OK;
}

/* On a stream the work area comes from the pool, so that a deep queue shares one. A blocking call
 * or a capture has one to itself, for as long as its launch lives. */
static hc_status open_work(const execution *e, hc_lease *lease, hc_place *place) {
    hc_stream *stream = e->request->stream;
    size_t size = HC_MAX(e->stage->plan.work_size, 1);
    if (!stream || stream->diverted) return hc_heap_alloc_place(e->model->device, size, place);
    HC_TRY(hc_pool_alloc(e->model->pool, size, &stream->timeline, NULL, lease));
    *place = hc_place_copy(hc_lease_place(*lease), 0);
    return HC_OK;
}

static hc_status start(execution *e) {
    bool staged = e->stage->tail;
    hc_task *launch = staged ? hc_staged_launch(e->model, e->inputs, e->request->results)
                             : hc_plan_launch(&e->stage->plan);
    if (!launch) return HC_NO_MEMORY;
    hc_lease lease = {0};

    hc_access *ports = launch->accesses + (staged ? 0 : HC_SLOT_PORTS);
    hc_status status = open_ports(e, ports);
    if (status == HC_OK) status = hc_separate_ports(e->model, e->request, ports);
    if (status == HC_OK && !staged)
        status = open_work(e, &lease, &launch->accesses[HC_SLOT_WORK].place);
    if (status == HC_OK)
        status = hc_request_start(e->request, launch, e->model->device);
    else
        hc_task_destroy(launch);
    if (lease.block) hc_lease_release(lease, &e->request->stream->timeline);

    return status;
}

hc_status hc_model_execute_open(hc_model *model, hc_request *request) {
    size_t inputs = hc_signature_real_inputs(model->signature),
           outputs = model->signature->counts[HC_OUTPUTS];
    execution e = {model, request, inputs, hc_alloc_array(inputs + 1, sizeof(hc_tensor)),
                   hc_alloc_array(inputs + outputs, sizeof(hc_area))};
    request->results = hc_results_create(outputs);
    hc_status status = e.inputs && e.areas && request->results ? read_request(&e) : HC_NO_MEMORY;
    if (status == HC_OK) status = start(&e);
    if (status != HC_OK) {
        hc_results_abandon(request->results);
        request->results = NULL;
    }
    hc_place_close(&e.key.place);
    hc_release(e.stage);
    hc_free(e.inputs);
    hc_free(e.areas);
    return status;
}
