#include "graph/exec/model.h"

#include <string.h>

#include "base/rules.h"
#include "base/settings.h"
#include "runtime/capture.h"

static void destroy_model(void *self) {
    hc_model *model = self;
    for (int i = 0; i < HC_MAX_MODEL_STREAMS; i++) {
        if (model->streams[i]) hc_device_close_stream(model->streams[i]);
        hc_release(model->streams[i]);
    }
    hc_work_pool_leave(model->pool);

    for (size_t g = 0; g < HC_MAX_GEARS; g++) hc_release(model->gear_partitions[g]);
    hc_release(model->partitions);
    hc_release(model->graph);

    hc_release(model->results);
    hc_place_close(&model->work);
    hc_plan_clear(&model->plan);

    hc_release(model->inspection);
    hc_release(model->signature);
    pthread_mutex_destroy(&model->lock);
    hc_free(model);
}

static bool is_open(const hc_graph *graph) {
    HC_FOREACH (input, &graph->inputs)
        if (hc_is_open(input->value)) return true;
    return hc_graph_first_open(graph) || graph->gears.count > 0;
}

static hc_status check_chip(const hc_graph *graph) {
    const hc_settings *settings = hc_settings_get();
    bool fits = !settings->soc_is_chosen || strcmp(graph->soc, settings->soc->name) == 0;
    return hc_rule_check(&hc_rule_other_chip, fits, "this one is for an %.64s", graph->soc);
}

static hc_status set_up(hc_model *model, const hc_om *om, hc_graph *graph,
                        const hc_model_memory *memory) {
    HC_TRY(check_chip(graph));
    HC_TRY(hc_signature_create(graph, &model->signature));
    if (is_open(graph)) return hc_open_model_set_up(model, om, graph);
    return hc_closed_model_set_up(model, om, graph, memory);
}

hc_status hc_model_create(hc_om *om, size_t index, const hc_context *context, hc_model **result) {
    hc_model *model = hc_object_create(sizeof *model, destroy_model);
    if (!model) return HC_NO_MEMORY;
    pthread_mutex_init(&model->lock, NULL);
    model->device = context->device;
    model->context_handle = context->handle;

    hc_status status = hc_inspection_create(om, index, &model->inspection);
    if (status == HC_OK)
        *result = model;
    else
        hc_release(model);
    return status;
}

hc_status hc_model_load(hc_model *model, hc_om *om, size_t index, const hc_model_memory *memory) {
    hc_graph *graph = NULL;
    om->bytes->kept_from = om->needed_later[index];
    hc_status status = hc_om_read_graph(om, index, &graph);
    if (status == HC_OK) status = set_up(model, om, graph, memory);
    hc_release(graph);
    return status == HC_INVALID ? HC_MODEL_NOT_LOADABLE : status;
}

hc_status hc_model_measure(hc_om *om, size_t *work_size, size_t *weight_size) {
    hc_graph *graph;
    HC_TRY(hc_om_read_graph(om, 0, &graph));

    hc_plan plan = {0};
    hc_status status = is_open(graph) ? HC_OK : hc_plan_graph(graph, 1, NULL, &plan);
    *work_size = hc_model_area_size(plan.work_size);
    *weight_size = hc_model_area_size(plan.weight_size);

    hc_plan_clear(&plan);
    hc_release(graph);
    return status;
}

hc_status hc_model_execute(hc_model *model, hc_request *request) {
    if (!request->stream) HC_TRY(hc_capture_refuse_blocking(request->thread));

    bool is_closed = model->plan.program != NULL;
    return is_closed ? hc_closed_model_execute(model, request)
                     : hc_open_model_execute(model, request);
}
