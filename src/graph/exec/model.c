#include "graph/exec/model.h"

#include "base/log.h"
#include "graph/exec/overlap.h"
#include "memory/heap.h"
#include "runtime/capture.h"
#include "runtime/stream.h"

static void destroy_model(void *self) {
    hc_model *model = self;
    for (int lane = 0; lane < HC_MAX_LANES; lane++) {
        if (model->lanes[lane]) hc_device_close_stream(model->lanes[lane]);
        hc_release(model->lanes[lane]);
    }
    if (model->pool) hc_pool_close(model->pool);
    hc_release(model->pool);
    for (size_t g = 0; g < HC_MAX_GEARS; g++) hc_release(model->gear_stages[g]);
    hc_release(model->stages);
    hc_release(model->graph);
    hc_release(model->results);
    hc_place_close(&model->work);
    hc_plan_clear(&model->plan);
    hc_release(model->signature);
    pthread_mutex_destroy(&model->lock);
    hc_free(model);
}

/* Never 0, since callers pass the sizes straight to aclrtMalloc. */
static size_t area_size(size_t needed) {
    return HC_MAX(needed, HC_BUFFER_ALIGNMENT);
}

static hc_status open_area(const hc_model *model, const char *role, hc_area given, size_t needed,
                           hc_place *place) {
    if (!given.address) return hc_heap_alloc_place(model->device, needed, place);
    HC_REQUIRE(given.size >= area_size(needed), HC_BAD_BUFFER,
               "the %s area has %zu bytes, and the model needs %zu", role, given.size,
               area_size(needed));
    HC_REQUIRE((uintptr_t)given.address % sizeof(double) == 0, HC_BAD_BUFFER,
               "the %s area, %p, is not aligned", role, given.address);
    return hc_place_open_device(given.address, needed, place) == HC_OK
               ? HC_OK
               : hc_fail_within(HC_BAD_BUFFER, "the %s area", role);
}

static bool is_open(const hc_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (hc_is_open(graph->inputs.items[i].value)) return true;
    return hc_graph_first_open(graph) || graph->gears.count;
}

static hc_status set_up_open(hc_model *model, const hc_om *om, hc_graph *graph) {
    for (size_t i = 0; i < graph->outputs.count; i++)
        HC_REQUIRE(graph->outputs.items[i].dtype != ACL_DT_UNDEFINED, HC_INVALID,
                   "output %zu has no type", i);
    model->graph = hc_retain(graph);
    HC_TRY(hc_pool_create(model->device, &model->pool));
    HC_TRY(hc_stage_cache_create(graph, model->device, om->bytes, &model->stages));
    return hc_model_prepare_gears(model);
}

static hc_status set_up_closed(hc_model *model, const hc_om *om, const hc_graph *graph,
                               const hc_model_memory *memory) {
    hc_plan *plan = &model->plan;
    hc_model_memory given = memory ? *memory : (hc_model_memory){0};
    model->results = hc_results_create(graph->outputs.count);
    if (!model->results) return HC_NO_MEMORY;
    for (size_t i = 0; i < graph->outputs.count; i++)
        model->results->items[i].tensor =
            hc_range_largest(&graph->outputs.items[i].range, graph->outputs.items[i].dtype);
    HC_TRY(hc_plan_graph(graph, graph->multi_stream && !memory ? HC_MAX_LANES : 1, NULL, plan));
    hc_log(
        ACL_INFO,
        "%s, converted for %s: %zu steps on %d streams, %zu bytes of weights, %zu of work memory",
        graph->name, graph->soc, plan->steps.count, plan->lane_count, plan->weight_size,
        plan->work_size);
    HC_TRY(open_area(model, "weight", given.weights, plan->weight_size, &plan->weights));
    if (plan->lane_count > 1) {
        HC_TRY(hc_pool_create(model->device, &model->pool));
        for (int lane = 0; lane < plan->lane_count; lane++)
            HC_TRY(hc_stream_create(NULL, model->device, &model->lanes[lane]));
    } else {
        HC_TRY(open_area(model, "work", given.work, plan->work_size, &model->work));
    }
    HC_REQUIRE(!hc_places_overlap(plan->weights, plan->weight_size, model->work, plan->work_size),
               HC_BAD_BUFFER, "the work area overlaps the weight area");

    HC_FOREACH (upload, &plan->uploads) {
        const hc_tensor *constant = &upload->constant->tensor;
        hc_bytes_claim(om->bytes, constant->data, hc_dense_bytes(constant));
    }
    return hc_plan_upload(plan, om->bytes);
}

hc_status hc_model_load(hc_om *om, size_t index, const hc_context *context,
                        const hc_model_memory *memory, hc_model **result) {
    hc_model *model = hc_object_create(sizeof *model, destroy_model);
    if (!model) return HC_NO_MEMORY;
    pthread_mutex_init(&model->lock, NULL);
    model->device = context->device;
    model->context_handle = context->handle;
    om->bytes->kept_from = om->needed_later[index];
    hc_graph *graph = NULL;
    hc_status status = hc_om_read_graph(om, index, &graph);
    if (status == HC_OK) status = hc_signature_create(graph, &model->signature);
    if (status == HC_OK)
        status = is_open(graph) ? set_up_open(model, om, graph)
                                : set_up_closed(model, om, graph, memory);
    hc_release(graph);
    if (status == HC_OK)
        *result = model;
    else
        hc_release(model);
    return status == HC_INVALID ? HC_MODEL_NOT_LOADABLE : status;
}

hc_status hc_model_measure(hc_om *om, size_t *work_size, size_t *weight_size) {
    hc_graph *graph;
    hc_plan plan = {0};
    HC_TRY(hc_om_read_graph(om, 0, &graph));
    hc_status status = is_open(graph) ? HC_OK : hc_plan_graph(graph, 1, NULL, &plan);
    *work_size = area_size(plan.work_size);
    *weight_size = area_size(plan.weight_size);
    hc_plan_clear(&plan);
    hc_release(graph);
    return status;
}

/* The program may have supplied the model's areas, and so can name them. */
static hc_status check_apart_from_areas(const hc_model *model, const hc_access *launch,
                                        const hc_access *port) {
    size_t size = hc_access_bytes(port);
    HC_REQUIRE(
        !hc_places_overlap(port->place, size, launch[HC_SLOT_WORK].place, model->plan.work_size),
        HC_BAD_BUFFER, "its buffer overlaps the model's work area");
    HC_REQUIRE(!hc_places_overlap(port->place, size, model->plan.weights, model->plan.weight_size),
               HC_BAD_BUFFER, "its buffer overlaps the model's weight area");
    return HC_OK;
}

static hc_status bind_side(const hc_model *model, const hc_request *request, hc_side side,
                           hc_task *launch) {
    const hc_signature *signature = model->signature;
    hc_access *ports = launch->accesses + HC_SLOT_PORTS;
    if (side == HC_OUTPUTS) ports += signature->counts[HC_INPUTS];

    for (size_t i = 0; i < signature->counts[side]; i++) {
        const hc_port *port = &signature->ports[side][i];
        hc_tensor shape = hc_range_largest(&port->range, port->dtype);
        hc_binding binding;
        HC_TRY(request->bind(request->context, side, i, &binding));
        hc_status status = side == HC_INPUTS ? hc_binding_shape(&binding, port, &shape)
                                             : hc_binding_check_label(&binding, port);
        if (status == HC_OK)
            status = hc_area_open(binding.area, &shape, side == HC_INPUTS ? HC_READ : HC_WRITE,
                                  &ports[i]);
        if (status == HC_OK) status = check_apart_from_areas(model, launch->accesses, &ports[i]);
        HC_TRY(hc_port_fail(status, signature, side, i));
    }
    return HC_OK;
}

static hc_status start_spread(hc_model *model, const hc_task *launch, hc_stream *stream) {
    pthread_mutex_lock(&model->lock);
    hc_status status = hc_model_spread(model, launch, stream ? stream : model->lanes[0]);
    if (!stream) { /* the lock stays held, so that a failure reaches the call that caused it */
        hc_status outcome = hc_stream_synchronize(model->lanes[0], HC_NEVER);
        if (status == HC_OK) status = outcome;
    }
    pthread_mutex_unlock(&model->lock);
    return status;
}

static hc_status bind_work(hc_model *model, hc_task *launch) {
    pthread_mutex_lock(&model->lock);
    hc_status status =
        model->work.allocation
            ? HC_OK
            : hc_heap_alloc_place(model->device, model->plan.work_size, &model->work);
    launch->accesses[HC_SLOT_WORK].place = hc_place_copy(model->work, 0);
    pthread_mutex_unlock(&model->lock);
    return status;
}

hc_status hc_request_start(const hc_request *request, hc_task *launch, int device) {
    return request->stream ? hc_stream_submit(request->stream, launch)
                           : hc_task_run_now(launch, request->thread, device);
}

static hc_status execute_closed(hc_model *model, const hc_request *request) {
    /* A capture would tie up the model's own streams, so it takes the static plan. */
    bool spreads = model->pool && !(request->stream && request->stream->diverted);
    hc_task *launch = hc_plan_launch(&model->plan);
    if (!launch) return HC_NO_MEMORY;

    hc_status status = spreads ? HC_OK : bind_work(model, launch);
    if (status == HC_OK) status = bind_side(model, request, HC_INPUTS, launch);
    if (status == HC_OK) status = bind_side(model, request, HC_OUTPUTS, launch);
    if (status == HC_OK)
        status = hc_separate_ports(model, request, launch->accesses + HC_SLOT_PORTS);

    if (status == HC_OK && spreads) status = start_spread(model, launch, request->stream);
    if (status == HC_OK && !spreads) return hc_request_start(request, launch, model->device);
    hc_task_destroy(launch);
    return status;
}

hc_status hc_model_execute(hc_model *model, hc_request *request) {
    if (!request->stream) HC_TRY(hc_capture_refuse_blocking(request->thread));
    if (!model->plan.program) return hc_model_execute_open(model, request);
    HC_TRY(execute_closed(model, request));
    request->results = hc_retain(model->results);
    return HC_OK;
}
