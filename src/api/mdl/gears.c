/* Listing a model's gears, and choosing one. */
#include <string.h>

#include "api/mdl/dataset.h"
#include "api/mdl/description.h"
#include "graph/exec/catalog.h"
#include "ops/transfer.h"
#include "runtime/copy.h"

static size_t count_of_kind(const hc_signature *signature, hc_gear_kind kind) {
    return signature->gears.kind == kind ? signature->gears.count : 0;
}

static const int64_t *key_of(const hc_signature *signature, size_t gear) {
    return signature->gears.keys + gear * signature->gears.width;
}

/* Clients pass -1, or the index of the gears' input. */
static const hc_signature *arg_gears(hc_call *call, const aclmdlDesc *modelDesc, size_t index) {
    const hc_signature *signature = hc_arg_signature(call, modelDesc);
    HC_EXPECT(call, index == SIZE_MAX || index < signature->counts[HC_INPUTS],
              "the index is %zu, and should be -1", index);
    return signature;
}

aclError aclmdlGetDynamicBatch(const aclmdlDesc *modelDesc, aclmdlBatch *batch) {
    hc_call call = hc_call_begin(__func__);
    const hc_signature *signature = hc_arg_signature(&call, modelDesc);
    if (HC_NOT_NULL(&call, batch) == HC_OK) {
        *batch = (aclmdlBatch){.batchCount = count_of_kind(signature, HC_BATCH_GEARS)};
        for (size_t i = 0; i < batch->batchCount; i++)
            batch->batch[i] = (uint64_t)signature->gears.keys[i];
    }
    return hc_call_end(&call);
}

aclError aclmdlGetDynamicHW(const aclmdlDesc *modelDesc, size_t index, aclmdlHW *hw) {
    hc_call call = hc_call_begin(__func__);
    const hc_signature *signature = arg_gears(&call, modelDesc, index);
    if (HC_NOT_NULL(&call, hw) == HC_OK) {
        *hw = (aclmdlHW){.hwCount = count_of_kind(signature, HC_IMAGE_GEARS)};
        for (size_t g = 0; g < hw->hwCount; g++) {
            const int64_t *key = key_of(signature, g);
            hw->hw[g][0] = (uint64_t)key[0];
            hw->hw[g][1] = (uint64_t)key[1];
        }
    }
    return hc_call_end(&call);
}

aclError aclmdlGetInputDynamicGearCount(const aclmdlDesc *modelDesc, size_t index,
                                        size_t *gearCount) {
    hc_call call = hc_call_begin(__func__);
    const hc_signature *signature = arg_gears(&call, modelDesc, index);
    return HC_FINISH_WITH(&call, gearCount, count_of_kind(signature, HC_DIMS_GEARS));
}

/* Callers name a gear of the third kind by all the inputs' dimensions, one after another. */
static hc_status join_dims(const hc_signature *signature, size_t gear, aclmdlIODims *dims) {
    *dims = (aclmdlIODims){.dimCount = 0};
    for (size_t i = 0; i < hc_signature_real_inputs(signature); i++) {
        const hc_shape_range *shape = hc_signature_gear_shape(signature, gear, HC_INPUTS, i);
        HC_REQUIRE(dims->dimCount + (size_t)shape->rank <= ACL_MAX_DIM_CNT, HC_INVALID,
                   "the inputs have more than %d dimensions in all", ACL_MAX_DIM_CNT);
        for (int d = 0; d < shape->rank; d++) dims->dims[dims->dimCount++] = shape->high[d];
    }
    return HC_OK;
}

aclError aclmdlGetInputDynamicDims(const aclmdlDesc *modelDesc, size_t index, aclmdlIODims *dims,
                                   size_t gearCount) {
    hc_call call = hc_call_begin(__func__);
    const hc_signature *signature = arg_gears(&call, modelDesc, index);
    size_t count = hc_call_ok(&call) ? count_of_kind(signature, HC_DIMS_GEARS) : 0;
    HC_EXPECT(&call, gearCount >= count && (dims || !count), "dims needs room for %zu gears",
              count);
    for (size_t g = 0; g < count; g++) HC_STEP(&call, join_dims(signature, g, &dims[g]));
    return hc_call_end(&call);
}

static hc_status find_by_dims(const hc_signature *signature, const aclmdlIODims *wanted,
                              size_t *gear) {
    aclmdlIODims dims = {.dimCount = 0};
    for (*gear = 0; *gear < signature->gears.count; ++*gear) {
        HC_TRY(join_dims(signature, *gear, &dims));
        if (dims.dimCount == wanted->dimCount &&
            memcmp(dims.dims, wanted->dims, dims.dimCount * sizeof(int64_t)) == 0)
            return HC_OK;
    }
    return hc_fail(
        HC_NO_SUCH_GEAR, "%s is not a gear; each lists all %zu dimensions of the inputs, as in %s",
        HC_DIMS(wanted->dims, wanted->dimCount), dims.dimCount, HC_DIMS(dims.dims, dims.dimCount));
}

/* Copies the gear's key into the dataset's last input, where an execution will read it. */
static hc_status store_gear(hc_call *call, const hc_model *model, const hc_dataset *set,
                            size_t index, size_t gear) {
    hc_signature *signature = model->signature;
    HC_REQUIRE(index == hc_signature_real_inputs(signature) && index < set->entries.count,
               HC_INVALID, "the index is %zu of %zu buffers, and " HC_GEAR_INPUT " is input %zu",
               index, set->entries.count, hc_signature_real_inputs(signature));

    hc_port_buffer buffer;
    hc_tensor stored;
    int64_t key[HC_MAX_GEAR_WIDTH];
    HC_TRY(hc_dataset_bind(set, HC_INPUTS, index, &buffer));
    HC_TRY(hc_gear_key_type(signature, buffer.area, &stored));
    hc_convert(key, stored.dtype, 1, key_of(signature, gear), ACL_INT64, 1, stored.dims[0]);

    size_t size = hc_dense_bytes(&stored);
    hc_task *task;
    HC_TRY(hc_copy_prepare_bytes(buffer.area.address, key, size, ACL_MEMCPY_DEFAULT, &task));
    HC_TRY(hc_transfer_start(task, call->thread, model->device, NULL));

    signature->latest_gear = gear;
    return HC_OK;
}

/* `key` is for the first two kinds, and `dims` for the third. */
static aclError choose(hc_call *call, uint32_t id, aclmdlDataset *dataset, size_t index,
                       hc_gear_kind kind, const int64_t *key, const aclmdlIODims *dims) {
    static const char *const flags[] = {[HC_BATCH_GEARS] = "dynamic_batch_size",
                                        [HC_IMAGE_GEARS] = "dynamic_image_size",
                                        [HC_DIMS_GEARS] = "dynamic_dims"};
    const hc_dataset *set = hc_arg(call, HC_HANDLE_DATASET, dataset);
    hc_model *model = NULL;
    HC_STEP(call, hc_catalog_find_model(id, &model));
    HC_VERIFY(call, model->signature->gears.kind == kind, HC_MODEL_NOT_DYNAMIC,
              "the model was not converted with --%s", flags[kind]);

    size_t gear = 0;
    HC_STEP(call, key ? hc_signature_find_gear(model->signature, key, &gear)
                      : find_by_dims(model->signature, dims, &gear));
    HC_STEP(call, store_gear(call, model, set, index, gear));
    hc_release(model);
    return hc_call_end(call);
}

aclError aclmdlSetDynamicBatchSize(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                   uint64_t batchSize) {
    hc_call call = hc_call_begin(__func__);
    return choose(&call, modelId, dataset, index, HC_BATCH_GEARS, (int64_t[]){(int64_t)batchSize},
                  NULL);
}

aclError aclmdlSetDynamicHWSize(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                uint64_t height, uint64_t width) {
    hc_call call = hc_call_begin(__func__);
    return choose(&call, modelId, dataset, index, HC_IMAGE_GEARS,
                  (int64_t[]){(int64_t)height, (int64_t)width}, NULL);
}

aclError aclmdlSetInputDynamicDims(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                   const aclmdlIODims *dims) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, dims);
    return choose(&call, modelId, dataset, index, HC_DIMS_GEARS, NULL, dims);
}
