#include "graph/exec/model.h"

#include <string.h>

#include "base/log.h"
#include "base/parallel.h"
#include "memory/heap.h"
#include "runtime/capture.h"
#include "runtime/stream.h"

#define BAD_BUFFER ACL_ERROR_GE_PARAM_INVALID

/* Weights are copied in pieces, each dropped from the file's mapping once it is read. */
enum { UPLOAD_PIECE = 4 << 20 };

static void destroy_model(void *self) {
    hc_model *model = self;
    for (int lane = 0; lane < HC_MAX_LANES; lane++) {
        if (model->lanes[lane]) hc_device_close_stream(model->lanes[lane]);
        hc_release(model->lanes[lane]);
    }
    if (model->pool) hc_pool_close(model->pool);
    hc_release(model->pool);
    hc_place_close(&model->weights);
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
    HC_REQUIRE(given.size >= area_size(needed), BAD_BUFFER,
               "the %s area has %zu bytes, and the model needs %zu", role, given.size,
               area_size(needed));
    HC_REQUIRE((uintptr_t)given.address % sizeof(double) == 0, BAD_BUFFER,
               "the %s area, %p, is not aligned", role, given.address);
    return hc_place_open_device(given.address, needed, place) == HC_OK
               ? HC_OK
               : hc_fail_within(BAD_BUFFER, "the %s area", role);
}

static hc_status upload_weights(hc_model *model, const hc_bytes *file) {
    for (size_t i = 0; i < model->plan.uploads.count; i++) {
        const hc_upload *upload = &model->plan.uploads.items[i];
        char *target = (char *)hc_place_data(model->weights) + upload->offset;
        if (upload->packer) HC_TRY(upload->packer->packing.pack(upload->packer, target));
        for (size_t at = 0; at < upload->source_size; at += UPLOAD_PIECE) {
            size_t size = HC_MIN(UPLOAD_PIECE, upload->source_size - at);
            if (!upload->packer) memcpy(target + at, (const char *)upload->source + at, size);
            hc_bytes_evict(file, (const char *)upload->source + at, size);
        }
    }
    model->plan.uploads.count = 0;
    return HC_OK;
}

static hc_status set_up(hc_model *model, const hc_om *om, const hc_graph *graph,
                        const hc_model_memory *memory) {
    hc_plan *plan = &model->plan;
    hc_model_memory given = memory ? *memory : (hc_model_memory){0};
    HC_TRY(hc_signature_create(graph, &model->signature));
    HC_TRY(hc_plan_graph(graph, graph->multi_stream && !memory ? HC_MAX_LANES : 1, plan));
    hc_log(
        ACL_INFO,
        "%s, converted for %s: %zu steps on %d streams, %zu bytes of weights, %zu of work memory",
        graph->name, graph->soc, plan->steps.count, plan->lane_count, plan->weight_size,
        plan->work_size);
    HC_TRY(open_area(model, "weight", given.weights, plan->weight_size, &model->weights));
    if (plan->lane_count > 1) {
        HC_TRY(hc_pool_create(model->device, &model->pool));
        for (int lane = 0; lane < plan->lane_count; lane++)
            HC_TRY(hc_stream_create(NULL, model->device, &model->lanes[lane]));
    } else {
        HC_TRY(open_area(model, "work", given.work, plan->work_size, &model->work));
    }
    return upload_weights(model, om->bytes);
}

hc_status hc_model_load(hc_om *om, size_t index, const hc_context *context,
                        const hc_model_memory *memory, hc_model **result) {
    hc_model *model = hc_object_create(sizeof *model, destroy_model);
    if (!model) return HC_NO_MEMORY;
    pthread_mutex_init(&model->lock, NULL);
    model->device = context->device;
    model->context_handle = context->handle;
    hc_graph *graph = NULL;
    hc_status status = hc_om_read_graph(om, index, &graph);
    if (status == HC_OK) status = set_up(model, om, graph, memory);
    hc_release(graph);
    hc_team_dismiss(); /* the model may well run on another thread */
    if (status == HC_OK)
        *result = model;
    else
        hc_release(model);
    return status == HC_INVALID ? ACL_ERROR_GE_LOAD_MODEL : status;
}

hc_status hc_model_measure(hc_om *om, size_t *work_size, size_t *weight_size) {
    hc_graph *graph;
    hc_plan plan = {0};
    HC_TRY(hc_om_read_graph(om, 0, &graph));
    hc_status status = hc_plan_graph(graph, 1, &plan);
    *work_size = area_size(plan.work_size);
    *weight_size = area_size(plan.weight_size);
    hc_plan_clear(&plan);
    hc_release(graph);
    return status;
}

hc_task *hc_model_prepare(hc_model *model) {
    hc_task *launch = hc_program_launch(model->plan.program);
    if (!launch) return NULL;
    launch->accesses[HC_SLOT_WEIGHTS].place = hc_place_copy(model->weights, 0);
    hc_access_set_bytes(&launch->accesses[HC_SLOT_WEIGHTS], HC_READ, model->plan.weight_size);
    hc_access_set_bytes(&launch->accesses[HC_SLOT_WORK], HC_WRITE, model->plan.work_size);
    return launch;
}

static hc_status open_buffer(const hc_tensor *t, hc_area buffer, hc_place *place) {
    size_t size = hc_dense_bytes(t);
    HC_REQUIRE(buffer.size >= size, BAD_BUFFER, "its buffer has %zu bytes, and %s %s needs %zu",
               buffer.size, hc_dtype_name(t->dtype), HC_SHAPE(t), size);
    HC_REQUIRE((uintptr_t)buffer.address % hc_dtype_size(t->dtype) == 0, BAD_BUFFER,
               "%p is not aligned for %s", buffer.address, hc_dtype_name(t->dtype));
    return size ? hc_place_open_device(buffer.address, size, place) : HC_OK;
}

hc_status hc_model_bind(const hc_model *model, hc_task *launch, hc_side side, size_t index,
                        hc_area buffer) {
    const hc_signature_port *port = &model->signature->ports[side][index];
    hc_access *access =
        &launch->accesses[HC_SLOT_PORTS +
                          (side == HC_OUTPUTS ? model->signature->counts[HC_INPUTS] : 0) + index];
    hc_access_set_bytes(access, side == HC_INPUTS ? HC_READ : HC_WRITE,
                        hc_dense_bytes(&port->tensor));
    if (open_buffer(&port->tensor, buffer, &access->place) == HC_OK) return HC_OK;
    return hc_fail_within(BAD_BUFFER, "%s %zu (\"%s\")", hc_side_name(side), index, port->name);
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

hc_status hc_model_start(hc_model *model, hc_task *launch, hc_thread *thread, hc_stream *stream) {
    /* A capture would tie up the model's own streams, so it takes the static plan. */
    bool spreads = model->pool && !(stream && stream->diverted);
    hc_status status = stream ? HC_OK : hc_capture_refuse_blocking(thread);
    if (status == HC_OK)
        status = spreads ? start_spread(model, launch, stream) : bind_work(model, launch);
    if (status != HC_OK || spreads) {
        hc_task_destroy(launch);
        return status;
    }
    return stream ? hc_stream_submit(stream, launch)
                  : hc_task_run_now(launch, thread, model->device);
}
