/* A model whose shapes are all fixed. It has one plan, and a launch allocates nothing. */
#include "base/log.h"
#include "graph/exec/dynamic_aipp.h"
#include "graph/exec/inspect.h"
#include "graph/exec/model.h"
#include "graph/exec/multi_stream.h"
#include "graph/exec/overlap.h"
#include "memory/heap.h"
#include "runtime/stream.h"

/* ---- Loading ---- */

static hc_status open_area(const hc_model *model, const char *role, hc_area given, size_t needed,
                           hc_place *place) {
    if (!given.address) return hc_heap_alloc_place(model->device, needed, place);

    HC_REQUIRE(given.size >= hc_model_area_size(needed), HC_BAD_BUFFER,
               "the %s area has %zu bytes, and the model needs %zu", role, given.size,
               hc_model_area_size(needed));
    HC_REQUIRE((uintptr_t)given.address % sizeof(double) == 0, HC_BAD_BUFFER,
               "the %s area, %p, is not aligned", role, given.address);
    if (hc_place_open_device(given.address, needed, place) != HC_OK)
        return hc_fail_within(HC_BAD_BUFFER, "the %s area", role);
    return HC_OK;
}

static hc_status describe_results(hc_model *model, const hc_graph *graph) {
    model->results = hc_results_create(graph->outputs.count);
    if (!model->results) return HC_NO_MEMORY;
    for (size_t i = 0; i < graph->outputs.count; i++)
        model->results->items[i].tensor = hc_port_largest(&graph->outputs.items[i]);
    return HC_OK;
}

static hc_status create_streams(hc_model *model) {
    HC_TRY(hc_work_pool_join(model->device, &model->pool));
    for (int i = 0; i < model->plan.stream_count; i++)
        HC_TRY(hc_stream_create(NULL, model->device, &model->streams[i]));
    return HC_OK;
}

hc_status hc_closed_model_set_up(hc_model *model, const hc_om *om, const hc_graph *graph,
                                 const hc_model_memory *memory) {
    hc_plan *plan = &model->plan;
    int max_streams = graph->multi_stream && !memory ? HC_MAX_MODEL_STREAMS : 1;
    HC_TRY(describe_results(model, graph));
    HC_TRY(hc_plan_graph(graph, max_streams, NULL, plan));
    hc_log(
        ACL_INFO,
        "%s, converted for %s: %zu steps on %d streams, %zu bytes of weights, %zu of work memory",
        graph->name, graph->soc, plan->steps.count, plan->stream_count, plan->weight_size,
        plan->work_size);

    hc_model_memory given = memory ? *memory : (hc_model_memory){0};
    HC_TRY(open_area(model, "weight", given.weights, plan->weight_size, &plan->weights));
    if (plan->stream_count > 1)
        HC_TRY(create_streams(model));
    else
        HC_TRY(open_area(model, "work", given.work, plan->work_size, &model->work));
    HC_REQUIRE(!hc_places_overlap(plan->weights, plan->weight_size, model->work, plan->work_size),
               HC_BAD_BUFFER, "the work area overlaps the weight area");

    HC_FOREACH (upload, &plan->uploads) {
        const hc_tensor *constant = &upload->constant->tensor;
        hc_bytes_claim(om->bytes, constant->data, hc_dense_bytes(constant));
    }
    return hc_plan_upload(plan, om->bytes);
}

/* ---- Executing ---- */

/* The program may have supplied the model's areas, and so can name them. */
static hc_status check_apart_from_areas(const hc_plan *plan, const hc_task *launch,
                                        const hc_access *port) {
    size_t size = hc_access_bytes(port);
    hc_place work = launch->accesses[HC_SLOT_WORK].place;
    HC_REQUIRE(!hc_places_overlap(port->place, size, work, plan->work_size), HC_BAD_BUFFER,
               "its buffer overlaps the model's work area");
    HC_REQUIRE(!hc_places_overlap(port->place, size, plan->weights, plan->weight_size),
               HC_BAD_BUFFER, "its buffer overlaps the model's weight area");
    return HC_OK;
}

static hc_status open_port(const hc_port *port, hc_side side, const hc_port_buffer *buffer,
                           hc_access *access) {
    hc_tensor shape = hc_port_largest(port);
    if (side == HC_INPUTS) {
        HC_TRY(hc_port_buffer_shape(buffer, port, &shape));
        return hc_input_open(port, buffer->area, &shape, access);
    }
    HC_TRY(hc_port_buffer_check_label(buffer, port));
    return hc_area_open(buffer->area, &shape, HC_WRITE, access);
}

static hc_status bind_side(const hc_model *model, const hc_request *request, hc_side side,
                           hc_task *launch) {
    const hc_signature *signature = model->signature;
    hc_access *accesses = launch->accesses + HC_SLOT_PORTS;
    if (side == HC_OUTPUTS) accesses += signature->counts[HC_INPUTS];

    for (size_t i = 0; i < signature->counts[side]; i++) {
        hc_port_buffer buffer;
        HC_TRY(request->bind(request->context, side, i, &buffer));
        hc_status status = open_port(&signature->ports[side][i], side, &buffer, &accesses[i]);
        if (status == HC_OK) status = check_apart_from_areas(&model->plan, launch, &accesses[i]);
        HC_TRY(hc_port_fail(status, signature, side, i));
    }
    return HC_OK;
}

static hc_status bind_ports(const hc_model *model, const hc_request *request, hc_task *launch) {
    HC_TRY(bind_side(model, request, HC_INPUTS, launch));
    HC_TRY(bind_side(model, request, HC_OUTPUTS, launch));
    HC_TRY(hc_lengthen_images(model, request, NULL, launch->accesses + HC_SLOT_PORTS));
    HC_TRY(hc_separate_ports(model, request, launch->accesses + HC_SLOT_PORTS));
    return hc_model_inspect(model, request, NULL, launch->accesses + HC_SLOT_PORTS);
}

static hc_status bind_work(hc_model *model, hc_task *launch) {
    hc_status status = HC_OK;
    pthread_mutex_lock(&model->lock);
    if (!model->work.allocation)
        status = hc_heap_alloc_place(model->device, model->plan.work_size, &model->work);
    launch->accesses[HC_SLOT_WORK].place = hc_place_copy(model->work, 0);
    pthread_mutex_unlock(&model->lock);
    return status;
}

/* Takes over the launch. */
static hc_status start_on_one_stream(hc_model *model, const hc_request *request, hc_task *launch) {
    hc_status status = bind_work(model, launch);
    if (status == HC_OK) status = bind_ports(model, request, launch);
    if (status == HC_OK) return hc_request_start(request, launch, model->device);

    hc_task_destroy(launch);
    return status;
}

static hc_status submit_steps(hc_model *model, const hc_request *request, const hc_task *launch) {
    if (request->stream) return hc_submit_on_streams(model, launch, request->stream);

    /* The lock stays held through the wait, so that a failure reaches the call that caused it. */
    hc_status submitted = hc_submit_on_streams(model, launch, model->streams[0]);
    hc_status finished = hc_stream_synchronize(model->streams[0], HC_NEVER);
    return submitted == HC_OK ? finished : submitted;
}

/* Takes over the launch, which only lends its slots to the steps. */
static hc_status start_on_streams(hc_model *model, const hc_request *request, hc_task *launch) {
    hc_status status = bind_ports(model, request, launch);
    if (status == HC_OK) {
        pthread_mutex_lock(&model->lock);
        status = submit_steps(model, request, launch);
        pthread_mutex_unlock(&model->lock);
    }
    hc_task_destroy(launch);
    return status;
}

hc_status hc_closed_model_execute(hc_model *model, hc_request *request) {
    hc_task *launch = hc_plan_launch(&model->plan);
    if (!launch) return HC_NO_MEMORY;

    /* A capture would tie up the model's own streams, so it takes the static plan. */
    if (model->plan.stream_count > 1 && !hc_request_is_captured(request))
        HC_TRY(start_on_streams(model, request, launch));
    else
        HC_TRY(start_on_one_stream(model, request, launch));

    request->results = hc_retain(model->results);
    return HC_OK;
}
