/* Version 1's channel for pictures, and its JPEG and PNG calls. */
#include "api/dvpp/descriptions.h"

enum { ALL_MODES = DVPP_CHNMODE_VPC | DVPP_CHNMODE_JPEGD | DVPP_CHNMODE_JPEGE | DVPP_CHNMODE_PNGD };

/* ---- The channel. The work goes to the program's streams, so it holds nothing. ---- */

typedef struct image_channel {
    hc_object object;
    uint32_t mode;
    atomic_bool is_created;
} image_channel;

#define CHANNEL acldvppChannelDesc, IMAGE_CHANNEL, image_channel

HC_CREATOR(acldvppCreateChannelDesc, CHANNEL, self->mode = ALL_MODES)
HC_DESTROYER(acldvppDestroyChannelDesc, CHANNEL)
HC_CHECKED_SETTER(acldvppSetChannelDescMode, CHANNEL, uint32_t, mode,
                  value >= 1 && value <= ALL_MODES, "a union of DVPP_CHNMODE_ values")

aclError acldvppCreateChannel(acldvppChannelDesc *channelDesc) {
    hc_call call = hc_call_begin(__func__);
    image_channel *channel = hc_arg(&call, HC_HANDLE_IMAGE_CHANNEL, channelDesc);
    hc_arg_context(&call);
    HC_EXPECT(&call, !atomic_exchange(&channel->is_created, true),
              "the channel has been created already");
    return hc_call_end(&call);
}

aclError acldvppDestroyChannel(acldvppChannelDesc *channelDesc) {
    hc_call call = hc_call_begin(__func__);
    image_channel *channel = hc_arg(&call, HC_HANDLE_IMAGE_CHANNEL, channelDesc);
    HC_EXPECT(&call, atomic_exchange(&channel->is_created, false),
              "the channel has not been created");
    return hc_call_end(&call);
}

void hc_arg_image_channel(hc_call *call, const acldvppChannelDesc *handle,
                          acldvppChannelMode work) {
    const image_channel *channel = hc_arg(call, HC_HANDLE_IMAGE_CHANNEL, handle);
    HC_EXPECT(call, channel->is_created,
              "the channel has not been created: call acldvppCreateChannel");
    HC_EXPECT(call, channel->mode & work, "the channel's mode is %u, and this call needs %u",
              channel->mode, channel->mode | work);
    if (channel) hc_arg_unpin_last(call);
}

/* ---- Headers ---- */

static aclError get_info(hc_call *call, hc_codec codec, const void *data, uint32_t size,
                         uint32_t *width, uint32_t *height, int32_t *components,
                         acldvppJpegFormat *format) {
    hc_image_info info;
    if (HC_STEP(call, hc_image_inspect(codec, data, size, &info)) == HC_OK) {
        if (width) *width = info.picture.width;
        if (height) *height = info.picture.height;
        if (components) *components = info.components;
        if (format) *format = info.subsampling;
    }
    return hc_call_end(call);
}

aclError acldvppJpegGetImageInfo(const void *data, uint32_t size, uint32_t *width, uint32_t *height,
                                 int32_t *components) {
    hc_call call = hc_call_begin(__func__);
    return get_info(&call, HC_JPEG, data, size, width, height, components, NULL);
}

aclError acldvppJpegGetImageInfoV2(const void *data, uint32_t size, uint32_t *width,
                                   uint32_t *height, int32_t *components,
                                   acldvppJpegFormat *format) {
    hc_call call = hc_call_begin(__func__);
    return get_info(&call, HC_JPEG, data, size, width, height, components, format);
}

aclError acldvppPngGetImageInfo(const void *data, uint32_t size, uint32_t *width, uint32_t *height,
                                int32_t *components) {
    hc_call call = hc_call_begin(__func__);
    return get_info(&call, HC_PNG, data, size, width, height, components, NULL);
}

static aclError predict(hc_call *call, hc_codec codec, const void *data, uint32_t size,
                        acldvppPixelFormat format, uint32_t *decSize) {
    hc_image_info info;
    hc_picture picture;
    HC_STEP(call, hc_image_inspect(codec, data, size, &info));
    HC_STEP(call, hc_image_predict(codec, &info, format, &picture));
    return HC_FINISH_WITH(call, decSize, (uint32_t)picture.size);
}

aclError acldvppJpegPredictDecSize(const void *data, uint32_t dataSize,
                                   acldvppPixelFormat outputPixelFormat, uint32_t *decSize) {
    hc_call call = hc_call_begin(__func__);
    return predict(&call, HC_JPEG, data, dataSize, outputPixelFormat, decSize);
}

aclError acldvppPngPredictDecSize(const void *data, uint32_t dataSize,
                                  acldvppPixelFormat outputPixelFormat, uint32_t *decSize) {
    hc_call call = hc_call_begin(__func__);
    return predict(&call, HC_PNG, data, dataSize, outputPixelFormat, decSize);
}

/* ---- Decoding and encoding ---- */

static aclError decode(hc_call *call, hc_codec codec, acldvppChannelDesc *channelDesc,
                       const void *data, uint32_t size, acldvppPicDesc *outputDesc,
                       aclrtStream stream) {
    hc_arg_image_channel(call, channelDesc,
                         codec == HC_JPEG ? DVPP_CHNMODE_JPEGD : DVPP_CHNMODE_PNGD);
    hc_picture_desc *output = hc_arg(call, HC_HANDLE_PICTURE_DESC, outputDesc);
    hc_stream *s = hc_arg_stream(call, stream);
    hc_bitstream file = {.data = (uint8_t *)data, .size = size};
    return HC_FINISH(call, hc_image_submit_decoding(s, call->name, codec, file, output));
}

aclError acldvppJpegDecodeAsync(acldvppChannelDesc *channelDesc, const void *data, uint32_t size,
                                acldvppPicDesc *outputDesc, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    return decode(&call, HC_JPEG, channelDesc, data, size, outputDesc, stream);
}

aclError acldvppPngDecodeAsync(acldvppChannelDesc *channelDesc, const void *data, uint32_t size,
                               acldvppPicDesc *outputDesc, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    return decode(&call, HC_PNG, channelDesc, data, size, outputDesc, stream);
}

aclError acldvppJpegPredictEncSize(const acldvppPicDesc *inputDesc,
                                   const acldvppJpegeConfig *config, uint32_t *size) {
    hc_call call = hc_call_begin(__func__);
    hc_picture input = hc_arg_picture(&call, inputDesc);
    if (config) hc_arg(&call, HC_HANDLE_JPEG_CONFIG, config);
    HC_STEP(&call, hc_picture_check_sides(&input));
    return HC_FINISH_WITH(&call, size, (uint32_t)hc_encoded_size_bound(&input));
}

aclError acldvppJpegEncodeAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                const void *data, uint32_t *size, acldvppJpegeConfig *config,
                                aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_arg_image_channel(&call, channelDesc, DVPP_CHNMODE_JPEGE);
    hc_picture input = hc_arg_picture(&call, inputDesc);
    const hc_jpeg_config *settings = hc_arg(&call, HC_HANDLE_JPEG_CONFIG, config);
    hc_stream *s = hc_arg_stream(&call, stream);
    HC_NOT_NULL(&call, size);
    return HC_FINISH(&call,
                     hc_image_submit_encoding(s, __func__, &input, settings->quality, data, size));
}
