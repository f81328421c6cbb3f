/* Datasets, and running a model on them. */
#include "api/call.h"
#include "api/data_buffer.h"
#include "graph/exec/catalog.h"

typedef struct buffer_list {
    hc_object object;
    HC_VECTOR(aclDataBuffer *) buffers; /* handles, which their owner may destroy at any time */
} buffer_list;

static void destroy_dataset(void *self) {
    hc_free(((buffer_list *)self)->buffers.items);
    hc_free(self);
}

aclmdlDataset *aclmdlCreateDataset(void) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_create(&call, HC_HANDLE_DATASET,
                            hc_object_create(sizeof(buffer_list), destroy_dataset));
}

aclError aclmdlDestroyDataset(const aclmdlDataset *dataset) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_DATASET, dataset);
}

aclError aclmdlAddDatasetBuffer(aclmdlDataset *dataset, aclDataBuffer *dataBuffer) {
    hc_call call = hc_call_begin(__func__);
    buffer_list *set = hc_arg(&call, HC_HANDLE_DATASET, dataset);
    hc_arg(&call, HC_HANDLE_DATA_BUFFER, dataBuffer);
    return HC_FINISH(&call, HC_PUSH(&set->buffers, dataBuffer));
}

size_t aclmdlGetDatasetNumBuffers(const aclmdlDataset *dataset) {
    hc_call call = hc_call_begin(__func__);
    const buffer_list *set = hc_arg(&call, HC_HANDLE_DATASET, dataset);
    size_t count = set ? set->buffers.count : 0;
    hc_call_end(&call);
    return count;
}

aclDataBuffer *aclmdlGetDatasetBuffer(const aclmdlDataset *dataset, size_t index) {
    hc_call call = hc_call_begin(__func__);
    const buffer_list *set = hc_arg(&call, HC_HANDLE_DATASET, dataset);
    aclDataBuffer *buffer = NULL;
    HC_EXPECT(&call, index < set->buffers.count, "there is no buffer %zu: the dataset has %zu",
              index, set->buffers.count);
    HC_FINISH_SETTING(&call, buffer, set->buffers.items[index]);
    return buffer;
}

static hc_status bind_side(const hc_model *model, hc_task *launch, hc_side side,
                           const buffer_list *set) {
    size_t count = model->signature->counts[side];
    HC_REQUIRE(set->buffers.count == count, ACL_ERROR_GE_PARAM_INVALID,
               "the model has %zu %ss, and the dataset has %zu buffers", count, hc_side_name(side),
               set->buffers.count);
    for (size_t i = 0; i < count; i++) {
        const hc_data_buffer *buffer = hc_handle_pin(HC_HANDLE_DATA_BUFFER, set->buffers.items[i]);
        if (!buffer)
            return hc_fail_within(ACL_ERROR_RT_INVALID_HANDLE, "%s %zu", hc_side_name(side), i);
        hc_area area = {buffer->address, buffer->size};
        hc_handle_unpin(set->buffers.items[i]);
        HC_TRY(hc_model_bind(model, launch, side, i, area));
    }
    return HC_OK;
}

static hc_status start(hc_model *model, const buffer_list *inputs, const buffer_list *outputs,
                       hc_thread *thread, hc_stream *stream) {
    HC_REQUIRE(model->context_handle == thread->context->handle, ACL_ERROR_RT_MODEL_CONTEXT,
               "the model was loaded in another context than this thread's current one");
    hc_task *launch = hc_model_prepare(model);
    if (!launch) return HC_NO_MEMORY;
    hc_status status = bind_side(model, launch, HC_INPUTS, inputs);
    if (status == HC_OK) status = bind_side(model, launch, HC_OUTPUTS, outputs);
    if (status == HC_OK) return hc_model_start(model, launch, thread, stream);
    hc_task_destroy(launch);
    return status;
}

static aclError execute(hc_call *call, uint32_t id, const aclmdlDataset *input,
                        aclmdlDataset *output, hc_stream *stream) {
    const buffer_list *inputs = hc_arg(call, HC_HANDLE_DATASET, input),
                      *outputs = hc_arg(call, HC_HANDLE_DATASET, output);
    hc_model *model = NULL;
    HC_STEP(call, hc_catalog_find_model(id, &model));
    HC_STEP(call, start(model, inputs, outputs, call->thread, stream));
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
