#include "api/mdl/dataset.h"
#include "graph/exec/catalog.h"

static hc_status bind(void *context, hc_side side, size_t index, hc_port_buffer *buffer) {
    hc_dataset **sets = context;
    return hc_dataset_bind(sets[side], side, index, buffer);
}

static hc_status start(hc_model *model, hc_dataset **sets, hc_thread *thread, hc_stream *stream) {
    HC_REQUIRE(model->context_handle == thread->context->handle, HC_FOREIGN_MODEL,
               "the model was loaded in another context than this thread's current one");
    for (hc_side side = HC_INPUTS; side <= HC_OUTPUTS; side++)
        HC_REQUIRE(sets[side]->entries.count == model->signature->counts[side], HC_BAD_BUFFER,
                   "the model has %zu %ss, and the dataset has %zu buffers",
                   model->signature->counts[side], hc_side_name(side), sets[side]->entries.count);

    hc_request request = {.bind = bind, .context = sets, .thread = thread, .stream = stream};
    HC_TRY(hc_model_execute(model, &request));
    hc_dataset_take_results(sets[HC_OUTPUTS], request.results);
    return HC_OK;
}

static aclError execute(hc_call *call, uint32_t id, const aclmdlDataset *input,
                        aclmdlDataset *output, hc_stream *stream) {
    hc_dataset *sets[2];
    sets[HC_INPUTS] = hc_arg(call, HC_HANDLE_DATASET, input);
    sets[HC_OUTPUTS] = hc_arg(call, HC_HANDLE_DATASET, output);

    hc_model *model = NULL;
    HC_STEP(call, hc_catalog_find_model(id, &model));
    HC_STEP(call, start(model, sets, call->thread, stream));
    hc_release(model);
    return hc_call_end(call);
}

aclError aclmdlExecute(uint32_t modelId, const aclmdlDataset *input, aclmdlDataset *output) {
    hc_call call = hc_call_begin(__func__);
    hc_arg_context(&call);
    return execute(&call, modelId, input, output, NULL);
}

aclError aclmdlExecuteAsync(uint32_t modelId, const aclmdlDataset *input, aclmdlDataset *output,
                            aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    return execute(&call, modelId, input, output, hc_arg_stream(&call, stream));
}
