/* Dynamic AIPP's parameters, and giving them to a model. */
#include <string.h>

#include "api/mdl/dataset.h"
#include "graph/exec/catalog.h"
#include "graph/exec/dynamic_aipp.h"
#include "runtime/copy.h"

enum { MOST_IMAGES = 65536, NO_FORMAT = -1 };

typedef union record {
    hc_aipp_steps steps;
    char bytes[HC_AIPP_RECORD_SIZE];
} record;

/* The records are as the model's input has them. Each repeats what all the images share. */
typedef struct parameters {
    hc_object object;
    size_t count;
    record records[];
} parameters;

aclmdlAIPP *aclmdlCreateAIPP(uint64_t batchSize) {
    hc_call call = hc_call_begin(__func__);
    HC_EXPECT(&call, batchSize >= 1 && batchSize <= MOST_IMAGES,
              "the batch size is %llu, and must be 1 to %d", (unsigned long long)batchSize,
              MOST_IMAGES);
    parameters *set = hc_call_ok(&call)
                          ? hc_object_create(sizeof *set + batchSize * sizeof(record), hc_free)
                          : NULL;

    for (; set && set->count < batchSize; set->count++)
        set->records[set->count].steps =
            (hc_aipp_steps){.mark = HC_AIPP_MARK, .format = NO_FORMAT, .scale = {1, 1, 1}};
    return hc_finish_create(&call, HC_HANDLE_AIPP, set);
}

aclError aclmdlDestroyAIPP(const aclmdlAIPP *aippParmsSet) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_AIPP, aippParmsSet);
}

/* ---- What all the images share. It is set in the first, and copied when it is used. ---- */

static hc_aipp_steps *arg_image(hc_call *call, aclmdlAIPP *handle, uint64_t index) {
    parameters *set = hc_arg(call, HC_HANDLE_AIPP, handle);
    HC_EXPECT(call, index < set->count, "the batch index is %llu, and the batch has %zu images",
              (unsigned long long)index, set->count);
    return hc_call_ok(call) ? &set->records[index].steps : NULL;
}

static void share_from_first(parameters *set) {
    const hc_aipp_steps *first = &set->records[0].steps;
    for (size_t i = 1; i < set->count; i++) {
        hc_aipp_steps *steps = &set->records[i].steps;
        steps->format = first->format;
        steps->swaps_channels = first->swaps_channels;
        steps->swaps_alpha = first->swaps_alpha;
        steps->converts = first->converts;
        memcpy(steps->source, first->source, sizeof first->source);
        memcpy(steps->matrix, first->matrix, sizeof first->matrix);
        memcpy(steps->input_bias, first->input_bias, sizeof first->input_bias);
        memcpy(steps->output_bias, first->output_bias, sizeof first->output_bias);
    }
}

static void set_triple(float *triple, float first, float second, float third) {
    triple[0] = first;
    triple[1] = second;
    triple[2] = third;
}

static void set_pair(int32_t *pair, int32_t height, int32_t width) {
    pair[HEIGHT] = height;
    pair[WIDTH] = width;
}

aclError aclmdlSetAIPPInputFormat(aclmdlAIPP *aippParmsSet, aclAippInputFormat inputFormat) {
    static const int32_t formats[] = {[ACL_YUV420SP_U8] = YUV420SP,
                                      [ACL_XRGB8888_U8] = XRGB8888,
                                      [ACL_RGB888_U8] = RGB888,
                                      [ACL_YUV400_U8] = YUV400};
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, 0);
    HC_EXPECT(&call, inputFormat >= ACL_YUV420SP_U8 && inputFormat <= ACL_YUV400_U8,
              "the format is %d, and must be 1 to 4", inputFormat);
    return HC_FINISH_SETTING(&call, steps->format, formats[inputFormat]);
}

aclError aclmdlSetAIPPSrcImageSize(aclmdlAIPP *aippParmsSet, int32_t srcImageSizeW,
                                   int32_t srcImageSizeH) {
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, 0);
    HC_EXPECT(&call, srcImageSizeW > 0 && srcImageSizeH > 0, "the source image is %dx%d",
              srcImageSizeW, srcImageSizeH);
    if (hc_call_ok(&call)) set_pair(steps->source, srcImageSizeH, srcImageSizeW);
    return hc_call_end(&call);
}

aclError aclmdlSetAIPPRbuvSwapSwitch(aclmdlAIPP *aippParmsSet, int8_t rbuvSwapSwitch) {
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, 0);
    return HC_FINISH_SETTING(&call, steps->swaps_channels, rbuvSwapSwitch != 0);
}

aclError aclmdlSetAIPPAxSwapSwitch(aclmdlAIPP *aippParmsSet, int8_t axSwapSwitch) {
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, 0);
    return HC_FINISH_SETTING(&call, steps->swaps_alpha, axSwapSwitch != 0);
}

aclError aclmdlSetAIPPCscParams(aclmdlAIPP *aippParmsSet, int8_t cscSwitch, int16_t r0c0,
                                int16_t r0c1, int16_t r0c2, int16_t r1c0, int16_t r1c1,
                                int16_t r1c2, int16_t r2c0, int16_t r2c1, int16_t r2c2,
                                uint8_t outputBias0, uint8_t outputBias1, uint8_t outputBias2,
                                uint8_t inputBias0, uint8_t inputBias1, uint8_t inputBias2) {
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, 0);
    if (steps) {
        steps->converts = cscSwitch != 0;
        set_triple(steps->matrix[0], r0c0, r0c1, r0c2);
        set_triple(steps->matrix[1], r1c0, r1c1, r1c2);
        set_triple(steps->matrix[2], r2c0, r2c1, r2c2);
        set_triple(steps->output_bias, outputBias0, outputBias1, outputBias2);
        set_triple(steps->input_bias, inputBias0, inputBias1, inputBias2);
    }
    return hc_call_end(&call);
}

/* ---- What each image has for itself. No format has a fourth channel for the model. ---- */

aclError aclmdlSetAIPPCropParams(aclmdlAIPP *aippParmsSet, int8_t cropSwitch, int32_t cropStartPosW,
                                 int32_t cropStartPosH, int32_t cropSizeW, int32_t cropSizeH,
                                 uint64_t batchIndex) {
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, batchIndex);
    if (steps) {
        steps->crops = cropSwitch != 0;
        set_pair(steps->start, cropStartPosH, cropStartPosW);
        set_pair(steps->crop, cropSizeH, cropSizeW);
    }
    return hc_call_end(&call);
}

/* The input's size is whatever the crop leaves. */
aclError aclmdlSetAIPPScfParams(aclmdlAIPP *aippParmsSet, int8_t scfSwitch, int32_t scfInputSizeW,
                                int32_t scfInputSizeH, int32_t scfOutputSizeW,
                                int32_t scfOutputSizeH, uint64_t batchIndex) {
    (void)scfInputSizeW, (void)scfInputSizeH;
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, batchIndex);
    if (steps) {
        steps->resizes = scfSwitch != 0;
        set_pair(steps->resized, scfOutputSizeH, scfOutputSizeW);
    }
    return hc_call_end(&call);
}

aclError aclmdlSetAIPPPaddingParams(aclmdlAIPP *aippParmsSet, int8_t paddingSwitch,
                                    int32_t paddingSizeTop, int32_t paddingSizeBottom,
                                    int32_t paddingSizeLeft, int32_t paddingSizeRight,
                                    uint64_t batchIndex) {
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, batchIndex);
    if (steps) {
        steps->pads = paddingSwitch != 0;
        set_pair(steps->lead, paddingSizeTop, paddingSizeLeft);
        set_pair(steps->trail, paddingSizeBottom, paddingSizeRight);
    }
    return hc_call_end(&call);
}

aclError aclmdlSetAIPPDtcPixelMean(aclmdlAIPP *aippParmsSet, int16_t chn0, int16_t chn1,
                                   int16_t chn2, int16_t chn3, uint64_t batchIndex) {
    (void)chn3;
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, batchIndex);
    if (steps) set_triple(steps->mean, chn0, chn1, chn2);
    return hc_call_end(&call);
}

aclError aclmdlSetAIPPDtcPixelMin(aclmdlAIPP *aippParmsSet, float chn0, float chn1, float chn2,
                                  float chn3, uint64_t batchIndex) {
    (void)chn3;
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, batchIndex);
    if (steps) set_triple(steps->least, chn0, chn1, chn2);
    return hc_call_end(&call);
}

aclError aclmdlSetAIPPPixelVarReci(aclmdlAIPP *aippParmsSet, float chn0, float chn1, float chn2,
                                   float chn3, uint64_t batchIndex) {
    (void)chn3;
    hc_call call = hc_call_begin(__func__);
    hc_aipp_steps *steps = arg_image(&call, aippParmsSet, batchIndex);
    if (steps) set_triple(steps->scale, chn0, chn1, chn2);
    return hc_call_end(&call);
}

/* ---- Models ---- */

/* Whether they give what the model takes is known only to its kernel, which says so as it runs. */
static hc_status check_for_port(const parameters *set, const hc_port *images) {
    const hc_aipp_steps *shared = &set->records[0].steps;
    int64_t most_images = images->range.high[0], most_bytes = images->range.high[1];
    HC_REQUIRE((int64_t)set->count <= most_images && (int64_t)set->count >= images->range.low[0],
               HC_INVALID, "the parameters are for %zu images, and the model's batch is %lld",
               set->count, (long long)most_images);
    HC_TRY(hc_aipp_check_source(shared));
    HC_REQUIRE(hc_aipp_image_size(shared) <= (size_t)most_bytes, HC_INVALID,
               "an image has %zu bytes, and the model's max_src_image_size is %lld",
               hc_aipp_image_size(shared), (long long)most_bytes);
    return HC_OK;
}

/* Copies them into the dataset, where an execution will read them. */
static hc_status store(const hc_call *call, const hc_model *model, const hc_dataset *dataset,
                       size_t images, parameters *set) {
    const hc_port *ports = model->signature->ports[HC_INPUTS];
    size_t index = hc_aipp_parameters_of(model->signature, images);
    HC_REQUIRE(index != HC_NO_INDEX, HC_INVALID,
               "that input has no dynamic AIPP: see aclmdlGetAippType");
    HC_REQUIRE(index < dataset->entries.count, HC_INVALID,
               "the dataset has %zu buffers, and \"%s\" is input %zu", dataset->entries.count,
               ports[index].name, index);
    HC_TRY(check_for_port(set, &ports[images]));

    hc_port_buffer buffer;
    size_t size = hc_signature_size(model->signature, HC_INPUTS, index);
    HC_TRY(hc_dataset_bind(dataset, HC_INPUTS, index, &buffer));
    HC_REQUIRE(buffer.area.address && buffer.area.size >= size, HC_INVALID,
               "the buffer for \"%s\" has %zu bytes, and needs %zu", ports[index].name,
               buffer.area.address ? buffer.area.size : 0, size);

    /* With gears there may be room for more images, which must not keep earlier parameters. */
    char *records = hc_alloc(size);
    if (!records) return HC_NO_MEMORY;
    share_from_first(set);
    memcpy(records, set->records, HC_MIN(size, set->count * sizeof(record)));

    hc_task *task;
    hc_status status =
        hc_copy_prepare_bytes(buffer.area.address, records, size, ACL_MEMCPY_DEFAULT, &task);
    if (status == HC_OK) status = hc_transfer_start(task, call->thread, model->device, NULL);
    hc_free(records);
    return status;
}

static aclError set_for_model(hc_call *call, uint32_t modelId, aclmdlDataset *dataset, size_t index,
                              bool names_images, const aclmdlAIPP *aippParmsSet) {
    const hc_dataset *buffers = hc_arg(call, HC_HANDLE_DATASET, dataset);
    parameters *set = hc_arg(call, HC_HANDLE_AIPP, aippParmsSet);
    hc_model *model = NULL;
    HC_STEP(call, hc_catalog_find_model(modelId, &model));
    HC_STEP(call, store(call, model, buffers,
                        names_images ? index : hc_aipp_images_of(model->signature, index), set));
    hc_release(model);
    return hc_call_end(call);
}

aclError aclmdlSetInputAIPP(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                            const aclmdlAIPP *aippParmsSet) {
    hc_call call = hc_call_begin(__func__);
    return set_for_model(&call, modelId, dataset, index, false, aippParmsSet);
}

aclError aclmdlSetAIPPByInputIndex(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                   const aclmdlAIPP *aippParmsSet) {
    hc_call call = hc_call_begin(__func__);
    return set_for_model(&call, modelId, dataset, index, true, aippParmsSet);
}

static aclmdlInputAippType type_of(const hc_signature *signature, size_t index) {
    const hc_port *port = &signature->ports[HC_INPUTS][index];
    if (port->has_aipp)
        return hc_port_has_dynamic_aipp(port) ? ACL_DATA_WITH_DYNAMIC_AIPP
                                              : ACL_DATA_WITH_STATIC_AIPP;
    return hc_aipp_images_of(signature, index) == HC_NO_INDEX ? ACL_DATA_WITHOUT_AIPP
                                                              : ACL_DYNAMIC_AIPP_NODE;
}

aclError aclmdlGetAippType(uint32_t modelId, size_t index, aclmdlInputAippType *type,
                           size_t *dynamicAttachedDataIndex) {
    hc_call call = hc_call_begin(__func__);
    hc_model *model = NULL;
    HC_NOT_NULL(&call, type);
    HC_NOT_NULL(&call, dynamicAttachedDataIndex);
    HC_STEP(&call, hc_catalog_find_model(modelId, &model));
    HC_EXPECT(&call, index < model->signature->counts[HC_INPUTS],
              "the index is %zu, and the model has %zu inputs", index,
              model->signature->counts[HC_INPUTS]);

    if (hc_call_ok(&call)) {
        size_t attached = hc_aipp_parameters_of(model->signature, index);
        *type = type_of(model->signature, index);
        *dynamicAttachedDataIndex = attached == HC_NO_INDEX ? ACL_INVALID_NODE_INDEX : attached;
    }
    hc_release(model);
    return hc_call_end(&call);
}
