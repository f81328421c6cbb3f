/* Single operators that have a model. */
#include "aclop/model_file.h"
#include "api/aclop_call.h"
#include "api/tensor_desc.h"

aclError aclopSetModelDir(const char *modelDir) {
    static atomic_bool is_set;
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, modelDir);
    HC_VERIFY(&call, !is_set, HC_ALREADY_INITIALIZED,
              "a process can have only one folder of models");
    HC_STEP(&call, hc_aclop_model_load_folder(modelDir));
    return HC_FINISH_SETTING(&call, is_set, true);
}

aclError aclopLoad(const void *model, size_t modelSize) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, model);
    return HC_FINISH(&call, hc_aclop_model_load(model, modelSize));
}

aclError aclopExecuteV2(const char *opType, int numInputs, aclTensorDesc *inputDesc[],
                        aclDataBuffer *inputs[], int numOutputs, aclTensorDesc *outputDesc[],
                        aclDataBuffer *outputs[], aclopAttr *attr, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_aclop_arguments arguments = {.type = opType,
                                    .inputs = HC_ACLOP_SIDE(numInputs, inputDesc, inputs),
                                    .outputs = HC_ACLOP_SIDE(numOutputs, outputDesc, outputs),
                                    .attr = attr,
                                    .needs_model = true,
                                    .updates_outputs = true};
    return hc_aclop_finish_execute(&call, &arguments, stream);
}

aclError aclopCast(const aclTensorDesc *srcDesc, const aclDataBuffer *srcBuffer,
                   const aclTensorDesc *dstDesc, aclDataBuffer *dstBuffer, uint8_t truncate,
                   aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    const hc_tensor_desc *target = hc_arg(&call, HC_HANDLE_TENSOR_DESC, dstDesc);
    hc_dtype dtype = target ? target->type : ACL_DT_UNDEFINED;
    hc_aclop_arguments arguments = {
        .type = "Cast",
        .inputs = HC_ACLOP_SIDE(1, &srcDesc, &srcBuffer),
        .outputs = HC_ACLOP_SIDE(1, &dstDesc, &dstBuffer),
        .own_attrs = HC_ATTRS(HC_INT("truncate", truncate != 0), HC_INT("dst_type", dtype)),
        .needs_model = true};
    return hc_aclop_finish_execute(&call, &arguments, stream);
}
