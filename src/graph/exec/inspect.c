#include "graph/exec/inspect.h"

hc_status hc_model_inspect(const hc_model *model, const hc_request *request,
                           const hc_tensor *shapes, const hc_access *inputs) {
    size_t count = hc_signature_real_inputs(model->signature);
    hc_task *task;
    hc_tensor *tensors;
    HC_TRY(hc_inspection_task(model->inspection, count, &task, &tensors));
    if (!task) return HC_OK;

    for (size_t i = 0; i < count; i++) {
        task->accesses[i] = inputs[i];
        task->accesses[i].place = hc_place_copy(inputs[i].place, 0);
        tensors[i] = shapes ? shapes[i] : hc_port_largest(&model->signature->ports[HC_INPUTS][i]);
        tensors[i].data = hc_place_data(inputs[i].place);
    }
    return hc_request_start(request, task, model->device);
}
