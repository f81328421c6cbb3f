#include "hostcann/model.h"

#include "api/mdl/description.h"
#include "graph/compile.h"
#include "graph/om/om.h"
#include "graph/onnx/onnx.h"
#include "graph/precision.h"

aclError hcModelGetGearInputDimsRange(const aclmdlDesc *modelDesc, size_t gear, size_t index,
                                      aclmdlIODimsRange *dimsRange) {
    hc_call call = hc_call_begin(__func__);
    const hc_signature *signature = hc_arg_signature(&call, modelDesc);
    HC_EXPECT(&call, gear < signature->gears.count, "there is no gear %zu: the model has %zu", gear,
              signature->gears.count);
    HC_EXPECT(&call, index < signature->counts[HC_INPUTS],
              "there is no input %zu: the model has %zu", index, signature->counts[HC_INPUTS]);
    return HC_FINISH_WITH(
        &call, dimsRange,
        hc_dims_range(hc_signature_gear_shape(signature, gear, HC_INPUTS, index)));
}

static hc_status convert_for_drift(const char *path, hc_om_image **image) {
    hc_compile_options options = {.frees_shapes = true};
    hc_graph *source = NULL, *comparison = NULL, *compiled = NULL;
    hc_status status = hc_onnx_import(path, &options, &source);
    if (status == HC_OK) status = hc_graph_compare_precisions(source, &comparison);
    if (status == HC_OK) status = hc_compile(comparison, &options, &compiled);
    if (status == HC_OK) status = hc_om_write(&compiled, 1, false, image);

    hc_release(compiled);
    hc_release(comparison);
    hc_release(source);
    hc_compile_options_clear(&options);
    return status;
}

aclError hcModelConvertOnnxForDrift(const char *path, hcModelImage *image) {
    hc_call call = hc_call_begin(__func__);
    hc_om_image *converted = NULL;
    void *handle = NULL;
    HC_NOT_NULL(&call, path);
    HC_NOT_NULL(&call, image);
    HC_STEP(&call, convert_for_drift(path, &converted));
    HC_STEP(&call, hc_handle_open(HC_HANDLE_MODEL_IMAGE, converted, &handle));
    return HC_FINISH_WITH(&call, image, handle);
}
