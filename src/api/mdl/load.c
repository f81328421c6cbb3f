#include "api/mdl/source.h"

/* Here and below, a function that is given an `om` releases it, and ends the call. */
static aclError load(hc_call *call, hc_om *om, const hc_model_memory *memory, uint32_t *modelId) {
    hc_context *context = hc_arg_context(call);
    HC_NOT_NULL(call, modelId);
    hc_free_leaves_no_trace = true;
    HC_STEP(call, hc_catalog_load_model(om, context, memory, modelId));
    hc_release(om);
    hc_free_leaves_no_trace = false;
    return hc_call_end(call);
}

aclError aclmdlLoadFromFile(const char *modelPath, uint32_t *modelId) {
    hc_call call = hc_call_begin(__func__);
    return load(&call, hc_arg_om_file(&call, modelPath), NULL, modelId);
}

aclError aclmdlLoadFromMem(const void *model, size_t modelSize, uint32_t *modelId) {
    hc_call call = hc_call_begin(__func__);
    return load(&call, hc_arg_om_memory(&call, model, modelSize), NULL, modelId);
}

aclError aclmdlLoadFromFileWithMem(const char *modelPath, uint32_t *modelId, void *workPtr,
                                   size_t workSize, void *weightPtr, size_t weightSize) {
    hc_call call = hc_call_begin(__func__);
    hc_model_memory memory = {.work = {workPtr, workSize}, .weights = {weightPtr, weightSize}};
    return load(&call, hc_arg_om_file(&call, modelPath), &memory, modelId);
}

aclError aclmdlLoadFromMemWithMem(const void *model, size_t modelSize, uint32_t *modelId,
                                  void *workPtr, size_t workSize, void *weightPtr,
                                  size_t weightSize) {
    hc_call call = hc_call_begin(__func__);
    hc_model_memory memory = {.work = {workPtr, workSize}, .weights = {weightPtr, weightSize}};
    return load(&call, hc_arg_om_memory(&call, model, modelSize), &memory, modelId);
}

aclError aclmdlUnload(uint32_t modelId) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH(&call, hc_catalog_unload_model(modelId));
}

static aclError query_size(hc_call *call, hc_om *om, size_t *workSize, size_t *weightSize) {
    HC_NOT_NULL(call, workSize);
    HC_NOT_NULL(call, weightSize);
    HC_STEP(call, hc_om_require_single(om));
    HC_STEP(call, hc_model_measure(om, workSize, weightSize));
    hc_release(om);
    return hc_call_end(call);
}

aclError aclmdlQuerySize(const char *fileName, size_t *workSize, size_t *weightSize) {
    hc_call call = hc_call_begin(__func__);
    return query_size(&call, hc_arg_om_file(&call, fileName), workSize, weightSize);
}

aclError aclmdlQuerySizeFromMem(const void *model, size_t modelSize, size_t *workSize,
                                size_t *weightSize) {
    hc_call call = hc_call_begin(__func__);
    return query_size(&call, hc_arg_om_memory(&call, model, modelSize), workSize, weightSize);
}

static aclError load_bundle(hc_call *call, hc_om *om, uint32_t *bundleId) {
    hc_context *context = hc_arg_context(call);
    HC_NOT_NULL(call, bundleId);
    hc_free_leaves_no_trace = true;
    HC_STEP(call, hc_catalog_load_bundle(om, context, bundleId));
    hc_release(om);
    hc_free_leaves_no_trace = false;
    return hc_call_end(call);
}

aclError aclmdlBundleLoadFromFile(const char *modelPath, uint32_t *bundleId) {
    hc_call call = hc_call_begin(__func__);
    return load_bundle(&call, hc_arg_om_file(&call, modelPath), bundleId);
}

aclError aclmdlBundleLoadFromMem(const void *model, size_t modelSize, uint32_t *bundleId) {
    hc_call call = hc_call_begin(__func__);
    return load_bundle(&call, hc_arg_om_memory(&call, model, modelSize), bundleId);
}

aclError aclmdlBundleGetModelNum(uint32_t bundleId, size_t *modelNum) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, modelNum);
    return HC_FINISH(&call, hc_catalog_bundle_size(bundleId, modelNum));
}

aclError aclmdlBundleGetModelId(uint32_t bundleId, size_t index, uint32_t *modelId) {
    hc_call call = hc_call_begin(__func__);
    size_t count = 0;
    HC_STEP(&call, hc_catalog_bundle_size(bundleId, &count));
    HC_EXPECT(&call, index < count, "there is no model %zu in a bundle of %zu", index, count);

    /* A bundle's models have the ids that follow its own. */
    return HC_FINISH_WITH(&call, modelId, bundleId + 1 + (uint32_t)index);
}

aclError aclmdlBundleUnload(uint32_t bundleId) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH(&call, hc_catalog_unload_bundle(bundleId));
}
