#include "api/dvpp/descriptions.h"

#include <math.h>
#include <string.h>

void hc_arg_copy(hc_call *call, hc_handle_kind kind, const void *handle, void *copy, size_t size) {
    const void *object = hc_arg(call, kind, handle);
    if (!object) {
        memset(copy, 0, size);
        return;
    }

    /* Other threads may be counting references. */
    memcpy((hc_object *)copy + 1, (const hc_object *)object + 1, size - sizeof(hc_object));
    hc_arg_unpin_last(call);
}

hc_picture hc_arg_picture(hc_call *call, const acldvppPicDesc *handle) {
    hc_picture_desc *desc = hc_arg(call, HC_HANDLE_PICTURE_DESC, handle);
    if (!desc) return (hc_picture){0};

    hc_picture picture = hc_picture_desc_read(desc);
    hc_arg_unpin_last(call);
    return picture;
}

/* ---- Pictures. A decoder may be completing one, so these take its lock. ---- */

#define PICTURE acldvppPicDesc, PICTURE_DESC, hc_picture_desc

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PICTURE_FIELD(Name, Value, member)                                                         \
    aclError acldvppSetPicDesc##Name(acldvppPicDesc *handle, Value value) {                        \
        hc_call call = hc_call_begin(__func__);                                                    \
        hc_picture_desc *self = hc_arg(&call, HC_HANDLE_PICTURE_DESC, handle);                     \
        if (self) {                                                                                \
            hc_spin_lock(&self->lock);                                                             \
            self->member = value;                                                                  \
            hc_spin_unlock(&self->lock);                                                           \
        }                                                                                          \
        return hc_call_end(&call);                                                                 \
    }                                                                                              \
    Value acldvppGetPicDesc##Name(const acldvppPicDesc *handle) {                                  \
        hc_call call = hc_call_begin(__func__);                                                    \
        hc_picture_desc *self = hc_arg(&call, HC_HANDLE_PICTURE_DESC, handle);                     \
        Value value = 0;                                                                           \
        if (self) {                                                                                \
            hc_spin_lock(&self->lock);                                                             \
            value = (Value)self->member;                                                           \
            hc_spin_unlock(&self->lock);                                                           \
        }                                                                                          \
        hc_call_end(&call);                                                                        \
        return value;                                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

static hc_picture_desc *create_picture(void) {
    hc_picture_desc *desc = hc_object_create(sizeof *desc, hc_free);
    if (desc) desc->picture.format = PIXEL_FORMAT_YUV_SEMIPLANAR_420;
    return desc;
}

acldvppPicDesc *acldvppCreatePicDesc(void) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_create(&call, HC_HANDLE_PICTURE_DESC, create_picture());
}

HC_DESTROYER(acldvppDestroyPicDesc, PICTURE)
PICTURE_FIELD(Data, void *, picture.address)
PICTURE_FIELD(Size, uint32_t, picture.size)
PICTURE_FIELD(Format, acldvppPixelFormat, picture.format)
PICTURE_FIELD(Width, uint32_t, picture.width)
PICTURE_FIELD(Height, uint32_t, picture.height)
PICTURE_FIELD(WidthStride, uint32_t, picture.width_stride)
PICTURE_FIELD(HeightStride, uint32_t, picture.height_stride)
PICTURE_FIELD(RetCode, uint32_t, result_code)

/* ---- Batches of pictures ---- */

#define BATCH acldvppBatchPicDesc, PICTURE_BATCH, hc_picture_batch

static void destroy_batch(void *self) {
    hc_picture_batch *batch = self;
    for (uint32_t i = 0; i < batch->count; i++)
        hc_handle_close(HC_HANDLE_PICTURE_DESC, batch->handles[i]);
    hc_free(batch);
}

static hc_status create_batch(uint32_t count, hc_picture_batch **result) {
    hc_picture_batch *batch = *result =
        hc_object_create(sizeof *batch + count * sizeof *batch->handles, destroy_batch);
    if (!batch) return HC_NO_MEMORY;

    for (; batch->count < count; batch->count++) {
        hc_picture_desc *desc = create_picture();
        HC_TRY(desc ? hc_handle_open(HC_HANDLE_PICTURE_DESC, desc, &batch->handles[batch->count])
                    : HC_NO_MEMORY);
    }
    return HC_OK;
}

acldvppBatchPicDesc *acldvppCreateBatchPicDesc(uint32_t batchSize) {
    hc_call call = hc_call_begin(__func__);
    hc_picture_batch *batch = NULL;
    HC_EXPECT(&call, batchSize >= 1 && batchSize <= HC_MAX_VPC_JOBS,
              "the batch size is %u, and must be 1 to %d", batchSize, HC_MAX_VPC_JOBS);
    HC_STEP(&call, create_batch(batchSize, &batch));
    return hc_finish_create(&call, HC_HANDLE_PICTURE_BATCH, batch);
}

HC_DESTROYER(acldvppDestroyBatchPicDesc, BATCH)

acldvppPicDesc *acldvppGetPicDesc(acldvppBatchPicDesc *batchPicDesc, uint32_t index) {
    hc_call call = hc_call_begin(__func__);
    const hc_picture_batch *batch = hc_arg(&call, HC_HANDLE_PICTURE_BATCH, batchPicDesc);
    HC_EXPECT(&call, index < batch->count, "the index is %u, and the batch has %u pictures", index,
              batch->count);

    acldvppPicDesc *handle = NULL;
    HC_FINISH_SETTING(&call, handle, batch->handles[index]);
    return handle;
}

/* ---- Packets of video ---- */

#define STREAM acldvppStreamDesc, STREAM_DESC, hc_stream_desc

HC_CREATOR(acldvppCreateStreamDesc, STREAM, )
HC_DESTROYER(acldvppDestroyStreamDesc, STREAM)
HC_SETTER(acldvppSetStreamDescData, STREAM, void *, address)
HC_GETTER(acldvppGetStreamDescData, STREAM, void *, address)
HC_SETTER(acldvppSetStreamDescSize, STREAM, uint32_t, size)
HC_GETTER(acldvppGetStreamDescSize, STREAM, uint32_t, size)
HC_SETTER(acldvppSetStreamDescFormat, STREAM, acldvppStreamFormat, format)
HC_GETTER(acldvppGetStreamDescFormat, STREAM, acldvppStreamFormat, format)
HC_SETTER(acldvppSetStreamDescTimestamp, STREAM, uint64_t, timestamp)
HC_GETTER(acldvppGetStreamDescTimestamp, STREAM, uint64_t, timestamp)
HC_SETTER(acldvppSetStreamDescRetCode, STREAM, uint32_t, result_code)
HC_GETTER(acldvppGetStreamDescRetCode, STREAM, uint32_t, result_code)
HC_SETTER(acldvppSetStreamDescEos, STREAM, uint8_t, is_end)
HC_GETTER(acldvppGetStreamDescEos, STREAM, uint8_t, is_end)

/* ---- Areas ---- */

#define ROI acldvppRoiConfig, ROI_CONFIG, hc_roi_config

static void set_edges(hc_roi_config *roi, uint32_t left, uint32_t right, uint32_t top,
                      uint32_t bottom) {
    if (!roi) return;
    roi->left = left;
    roi->right = right;
    roi->top = top;
    roi->bottom = bottom;
}

acldvppRoiConfig *acldvppCreateRoiConfig(uint32_t left, uint32_t right, uint32_t top,
                                         uint32_t bottom) {
    hc_call call = hc_call_begin(__func__);
    hc_roi_config *roi = hc_object_create(sizeof *roi, hc_free);
    set_edges(roi, left, right, top, bottom);
    return hc_finish_create(&call, HC_HANDLE_ROI_CONFIG, roi);
}

aclError acldvppSetRoiConfig(acldvppRoiConfig *roiConfig, uint32_t left, uint32_t right,
                             uint32_t top, uint32_t bottom) {
    hc_call call = hc_call_begin(__func__);
    set_edges(hc_arg(&call, HC_HANDLE_ROI_CONFIG, roiConfig), left, right, top, bottom);
    return hc_call_end(&call);
}

HC_DESTROYER(acldvppDestroyRoiConfig, ROI)
HC_SETTER(acldvppSetRoiConfigLeft, ROI, uint32_t, left)
HC_SETTER(acldvppSetRoiConfigRight, ROI, uint32_t, right)
HC_SETTER(acldvppSetRoiConfigTop, ROI, uint32_t, top)
HC_SETTER(acldvppSetRoiConfigBottom, ROI, uint32_t, bottom)

/* ---- Resizing, borders and JPEG's quality ---- */

#define RESIZE acldvppResizeConfig, RESIZE_CONFIG, hc_resize_config

HC_CREATOR(acldvppCreateResizeConfig, RESIZE, )
HC_DESTROYER(acldvppDestroyResizeConfig, RESIZE)
HC_CHECKED_SETTER(acldvppSetResizeConfigInterpolation, RESIZE, uint32_t, interpolation, value <= 2,
                  "0 or 1 for bilinear, or 2 for the nearest pixel")
HC_GETTER(acldvppGetResizeConfigInterpolation, RESIZE, uint32_t, interpolation)

#define BORDER acldvppBorderConfig, BORDER_CONFIG, hc_border_config

HC_CREATOR(acldvppCreateBorderConfig, BORDER, )
HC_DESTROYER(acldvppDestroyBorderConfig, BORDER)
HC_CHECKED_SETTER(acldvppSetBorderConfigBorderType, BORDER, acldvppBorderType, border.type,
                  (unsigned)value <= BORDER_REFLECT_101, "0 to 3")
HC_SETTER(acldvppSetBorderConfigLeft, BORDER, uint32_t, margins.left)
HC_SETTER(acldvppSetBorderConfigRight, BORDER, uint32_t, margins.right)
HC_SETTER(acldvppSetBorderConfigTop, BORDER, uint32_t, margins.top)
HC_SETTER(acldvppSetBorderConfigBottom, BORDER, uint32_t, margins.bottom)

aclError acldvppSetBorderConfigValue(acldvppBorderConfig *borderConfig, uint32_t index,
                                     double value) {
    hc_call call = hc_call_begin(__func__);
    hc_border_config *config = hc_arg(&call, HC_HANDLE_BORDER_CONFIG, borderConfig);
    HC_EXPECT(&call, index < HC_MAX_COMPONENTS, "the index is %u, and must be 0 to 3", index);
    HC_EXPECT(&call, value >= 0 && value <= UINT8_MAX, "the value is %g, and must be 0 to 255",
              value);
    return HC_FINISH_SETTING(&call, config->border.values[index], (uint8_t)lround(value));
}

#define JPEG acldvppJpegeConfig, JPEG_CONFIG, hc_jpeg_config

HC_CREATOR(acldvppCreateJpegeConfig, JPEG, self->quality = HC_BEST_QUALITY)
HC_DESTROYER(acldvppDestroyJpegeConfig, JPEG)
HC_CHECKED_SETTER(acldvppSetJpegeConfigLevel, JPEG, uint32_t, quality, value <= HC_BEST_QUALITY,
                  "0 to 100")
HC_GETTER(acldvppGetJpegeConfigLevel, JPEG, uint32_t, quality)
