#include "model/runner.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/inputs.h"

enum { DEVICE = 0 };

/* The dataset takes the memory, which destroy_dataset frees. A size of 0 has none. */
static hc_status add_buffer(aclmdlDataset *dataset, size_t size, void **address) {
    aclDataBuffer *buffer = aclCreateDataBuffer(NULL, 0);
    HC_REQUIRE(buffer, HC_NO_MEMORY, "%s", aclGetRecentErrMsg());
    aclError code = aclmdlAddDatasetBuffer(dataset, buffer);
    if (code != ACL_SUCCESS) aclDestroyDataBuffer(buffer);
    ACL_TRY(code);

    *address = NULL;
    if (size) ACL_TRY(aclrtMalloc(address, size, ACL_MEM_MALLOC_HUGE_FIRST));
    ACL_TRY(aclUpdateDataBuffer(buffer, *address, size));
    return HC_OK;
}

static void empty_buffers(aclmdlDataset *dataset) {
    size_t count = aclmdlGetDatasetNumBuffers(dataset);
    for (size_t i = 0; i < count; i++) {
        aclDataBuffer *buffer = aclmdlGetDatasetBuffer(dataset, i);
        void *address = aclGetDataBufferAddr(buffer);
        if (address) aclrtFree(address);
        aclUpdateDataBuffer(buffer, NULL, 0);
    }
}

static void destroy_dataset(aclmdlDataset *dataset) {
    if (!dataset) return;
    empty_buffers(dataset);
    size_t count = aclmdlGetDatasetNumBuffers(dataset);
    for (size_t i = 0; i < count; i++) aclDestroyDataBuffer(aclmdlGetDatasetBuffer(dataset, i));
    aclmdlDestroyDataset(dataset);
}

static hc_status upload(aclmdlDataset *dataset, size_t index, const array *input) {
    const hcValueInfo *info = &input->info;
    size_t size = array_bytes(info);
    void *address;
    HC_TRY(add_buffer(dataset, size, &address));
    if (size) ACL_TRY(aclrtMemcpy(address, size, input->data, size, ACL_MEMCPY_HOST_TO_DEVICE));

    aclTensorDesc *shape =
        aclCreateTensorDesc(info->type, (int)info->rank, info->dims, ACL_FORMAT_ND);
    HC_REQUIRE(shape, HC_NO_MEMORY, "%s", aclGetRecentErrMsg());
    aclError code = aclmdlSetDatasetTensorDesc(dataset, shape, index);
    aclDestroyTensorDesc(shape);
    ACL_TRY(code);
    return HC_OK;
}

static hc_status prepare_inputs(runner *r, input_set *set) {
    HC_TRY(inputs_begin(set, r->description));
    HC_FOREACH (argument, &r->input_arguments) HC_TRY(inputs_read(set, *argument));
    HC_TRY(inputs_complete(set));

    for (size_t i = 0; i < set->count; i++) HC_TRY(upload(r->inputs, i, &set->arrays[i]));
    if (!set->gear_count) return HC_OK;

    void *address;
    HC_TRY(add_buffer(r->inputs, aclmdlGetInputSizeByIndex(r->description, set->count), &address));
    return inputs_set_gear(set, r->model, r->inputs);
}

/* If any size is unknown until the model has run, the runtime allocates them all. */
static hc_status prepare_outputs(runner *r) {
    r->output_count = aclmdlGetNumOutputs(r->description);
    for (size_t i = 0; i < r->output_count; i++) {
        aclmdlIODims dims;
        if (aclmdlGetCurOutputDims(r->description, i, &dims) != ACL_SUCCESS)
            r->runtime_allocates_outputs = true;
    }

    for (size_t i = 0; i < r->output_count; i++) {
        size_t size = aclmdlGetOutputSizeByIndex(r->description, i);
        void *address;
        HC_TRY(add_buffer(r->outputs, r->runtime_allocates_outputs ? 0 : size, &address));
    }
    return HC_OK;
}

static hc_status open_device(runner *r) {
    ACL_TRY(aclInit(NULL));
    r->is_initialized = true;
    ACL_TRY(aclrtSetDevice(DEVICE));
    r->has_device = true;
    return HC_OK;
}

static hc_status prepare(runner *r) {
    r->has_model = true;
    r->description = aclmdlCreateDesc();
    r->inputs = aclmdlCreateDataset();
    r->outputs = aclmdlCreateDataset();
    HC_REQUIRE(r->description && r->inputs && r->outputs, HC_NO_MEMORY, "%s", aclGetRecentErrMsg());
    ACL_TRY(aclmdlGetDesc(r->description, r->model));

    input_set set;
    hc_status status = prepare_inputs(r, &set);
    inputs_end(&set);
    HC_TRY(status);
    return prepare_outputs(r);
}

hc_status runner_load_file(runner *r, const char *path) {
    HC_TRY(open_device(r));
    ACL_TRY(aclmdlLoadFromFile(path, &r->model));
    return prepare(r);
}

hc_status runner_load_memory(runner *r, const void *data, size_t size) {
    HC_TRY(open_device(r));
    ACL_TRY(aclmdlLoadFromMem(data, size, &r->model));
    return prepare(r);
}

hc_status runner_execute(runner *r) {
    if (r->runtime_allocates_outputs) empty_buffers(r->outputs);
    ACL_TRY(aclmdlExecute(r->model, r->inputs, r->outputs));
    return HC_OK;
}

hc_status runner_describe_output(const runner *r, size_t index, hcValueInfo *info) {
    const aclTensorDesc *shape = aclmdlGetDatasetTensorDesc(r->outputs, index);
    HC_REQUIRE(shape, HC_INVALID, "%s", aclGetRecentErrMsg());
    *info =
        (hcValueInfo){.type = aclGetTensorDescType(shape), .rank = aclGetTensorDescNumDims(shape)};
    assert(info->rank <= HC_VALUE_MAX_RANK);
    for (size_t d = 0; d < info->rank; d++)
        ACL_TRY(aclGetTensorDescDimV2(shape, d, &info->dims[d]));

    HC_REQUIRE(element_type_of(info->type), HC_UNSUPPORTED,
               "a .npy file cannot hold the type of output %zu", index);
    return HC_OK;
}

hc_status runner_download(const runner *r, size_t index, void *data, size_t size) {
    const void *address = aclGetDataBufferAddr(aclmdlGetDatasetBuffer(r->outputs, index));
    if (size) ACL_TRY(aclrtMemcpy(data, size, address, size, ACL_MEMCPY_DEVICE_TO_HOST));
    return HC_OK;
}

const char *runner_output_name(const runner *r, size_t index) {
    return aclmdlGetOutputNameByIndex(r->description, index);
}

int runner_finish(runner *r, const char *command_name, hc_status status) {
    fflush(stdout);
    if (status != HC_OK) fprintf(stderr, "hostcann %s: %s\n", command_name, hc_message());

    destroy_dataset(r->inputs);
    destroy_dataset(r->outputs);
    if (r->description) aclmdlDestroyDesc(r->description);
    if (r->has_model) aclmdlUnload(r->model);
    if (r->has_device) aclrtResetDevice(DEVICE);
    if (r->is_initialized) aclFinalize();
    hc_free(r->input_arguments.items);
    return status == HC_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
