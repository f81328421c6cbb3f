/* Version 1's video decoder and encoder. */
#include "api/dvpp/descriptions.h"
#include "media/channel.h"

enum { CONSTANT_RATE = 2 };

/* ---- What the two share ---- */

/* The object behind either kind of channel description. */
typedef struct video_desc {
    hc_object object;
    uint64_t thread;
    acldvppStreamFormat stream_format;
    acldvppPixelFormat pixel_format;

    aclvdecCallback on_decoded;
    uint32_t number, out_mode;

    aclvencCallback on_encoded;
    hc_video_settings video;
    uint32_t rate_mode;

    hc_spinlock lock;          /* for the next */
    hc_media_channel *channel; /* NULL unless it has been created */
} video_desc;

static hc_media_channel *exchange_channel(video_desc *desc, hc_media_channel *channel) {
    hc_spin_lock(&desc->lock);
    hc_media_channel *previous = desc->channel;
    desc->channel = channel;
    hc_spin_unlock(&desc->lock);
    return previous;
}

static void discard_channel(hc_media_channel *channel) {
    if (channel) hc_media_channel_close(channel);
    hc_release(channel);
}

static void destroy_desc(void *self) {
    discard_channel(exchange_channel(self, NULL));
    hc_free(self);
}

static void *create_desc(const char *name, hc_handle_kind kind) {
    hc_call call = hc_call_begin(name);
    video_desc *desc = hc_object_create(sizeof *desc, destroy_desc);
    if (desc) desc->pixel_format = PIXEL_FORMAT_YUV_SEMIPLANAR_420;
    return hc_finish_create(&call, kind, desc);
}

/* The caller gets a reference. */
static hc_media_channel *arg_channel(hc_call *call, video_desc *desc) {
    if (!hc_call_ok(call)) return NULL;
    hc_spin_lock(&desc->lock);
    hc_media_channel *channel = hc_retain(desc->channel);
    hc_spin_unlock(&desc->lock);
    HC_EXPECT(call, channel, "the channel has not been created");
    return channel;
}

static hc_status open_channel(video_desc *desc, hc_context *context, hc_channel_settings settings) {
    const hc_pixel_layout *layout;
    HC_REQUIRE(!desc->channel, HC_INVALID, "the channel has been created already");
    HC_REQUIRE(desc->thread, HC_INVALID,
               "the channel has no thread for its callbacks: set its thread id");
    HC_REQUIRE(desc->on_decoded || desc->on_encoded, HC_INVALID, "the channel has no callback");
    HC_TRY(hc_pixel_layout_find(desc->pixel_format, &layout));

    settings.version = HC_DVPP_V1;
    settings.codec = desc->stream_format == H265_MAIN_LEVEL ? HC_H265 : HC_H264;
    settings.thread = desc->thread;
    hc_media_channel *channel;
    hc_status status = hc_media_channel_open(context, &settings, sizeof *channel, &channel);
    HC_TRY(status == HC_ALREADY_INITIALIZED ? HC_INVALID : status);
    discard_channel(exchange_channel(desc, channel));
    return HC_OK;
}

static hc_status end_stream(hc_media_channel *channel) {
    if (channel->settings.kind == HC_DECODER_CHANNEL) HC_TRY(hc_media_channel_end_stream(channel));
    return hc_media_channel_await_callbacks(channel);
}

/* Frames that were sent are called back first. It goes even if that fails. */
static aclError destroy_channel(const char *name, hc_handle_kind kind, const void *handle) {
    hc_call call = hc_call_begin(name);
    video_desc *desc = hc_arg(&call, kind, handle);
    hc_media_channel *channel = arg_channel(&call, desc);
    if (channel) {
        HC_STEP(&call, end_stream(channel));
        discard_channel(exchange_channel(desc, NULL));
    }
    hc_release(channel);
    return hc_call_end(&call);
}

typedef struct frame_request {
    hc_media_request request;
    aclvdecCallback on_decoded;
    aclvencCallback on_encoded;
    acldvppStreamDesc *packet;
    acldvppPicDesc *picture;
    hc_picture_desc *decoded; /* behind `picture`, with a reference */
    void *user_data;
} frame_request;

static void destroy_request(void *self) {
    frame_request *frame = self;
    hc_release(frame->decoded);
    if (frame->on_encoded && frame->packet) hc_handle_close(HC_HANDLE_STREAM_DESC, frame->packet);
    hc_media_request_free(self);
}

static hc_status create_request(hc_media_channel *channel, frame_request **frame) {
    return hc_media_request_create(channel, HC_NEVER, sizeof **frame, destroy_request,
                                   (hc_media_request **)frame);
}

#define IS_STREAM_FORMAT (unsigned)value <= H264_HIGH_LEVEL, "0 for H.265, or 1 to 3 for H.264"

/* ---- Decoding ---- */

#define DECODER aclvdecChannelDesc, VIDEO_DECODER, video_desc
#define DECODER_CONFIG aclvdecFrameConfig, DECODER_CONFIG, hc_object

aclvdecChannelDesc *aclvdecCreateChannelDesc(void) {
    return create_desc(__func__, HC_HANDLE_VIDEO_DECODER);
}

HC_DESTROYER(aclvdecDestroyChannelDesc, DECODER)
HC_CHECKED_SETTER(aclvdecSetChannelDescChannelId, DECODER, uint32_t, number,
                  value < HC_CHANNEL_NUMBERS, "0 to 255")
HC_GETTER(aclvdecGetChannelDescChannelId, DECODER, uint32_t, number)
HC_SETTER(aclvdecSetChannelDescThreadId, DECODER, uint64_t, thread)
HC_GETTER(aclvdecGetChannelDescThreadId, DECODER, uint64_t, thread)
HC_SETTER(aclvdecSetChannelDescCallback, DECODER, aclvdecCallback, on_decoded)
HC_CHECKED_SETTER(aclvdecSetChannelDescEnType, DECODER, acldvppStreamFormat, stream_format,
                  IS_STREAM_FORMAT)
HC_GETTER(aclvdecGetChannelDescEnType, DECODER, acldvppStreamFormat, stream_format)
HC_SETTER(aclvdecSetChannelDescOutPicFormat, DECODER, acldvppPixelFormat, pixel_format)
HC_GETTER(aclvdecGetChannelDescOutPicFormat, DECODER, acldvppPixelFormat, pixel_format)
HC_CHECKED_SETTER(aclvdecSetChannelDescOutMode, DECODER, uint32_t, out_mode, value <= 1, "0 or 1")
HC_GETTER(aclvdecGetChannelDescOutMode, DECODER, uint32_t, out_mode)
HC_CREATOR(aclvdecCreateFrameConfig, DECODER_CONFIG, )
HC_DESTROYER(aclvdecDestroyFrameConfig, DECODER_CONFIG)

static void call_back_decoded(hc_media_request *request) {
    const frame_request *frame = (const frame_request *)request;
    if (frame->decoded)
        hc_picture_desc_complete(frame->decoded, &request->picture, request->status);
    hc_call_record_status("aclvdecSendFrame", hc_media_request_outcome(request));
    frame->on_decoded(frame->packet, frame->picture, frame->user_data);
}

aclError aclvdecCreateChannel(aclvdecChannelDesc *channelDesc) {
    hc_call call = hc_call_begin(__func__);
    video_desc *desc = hc_arg(&call, HC_HANDLE_VIDEO_DECODER, channelDesc);
    hc_context *context = hc_arg_context(&call);
    HC_STEP(&call, hc_media_check_decoder_number(desc->number));
    return HC_FINISH(&call, open_channel(desc, context,
                                         (hc_channel_settings){.kind = HC_DECODER_CHANNEL,
                                                               .number = (int)desc->number,
                                                               .callback = call_back_decoded}));
}

aclError aclvdecDestroyChannel(aclvdecChannelDesc *channelDesc) {
    return destroy_channel(__func__, HC_HANDLE_VIDEO_DECODER, channelDesc);
}

static hc_status describe_output(frame_request *frame, hc_picture_desc *output,
                                 acldvppPixelFormat channels_format) {
    hc_picture *picture = &frame->request.picture;
    frame->decoded = hc_retain(output);
    *picture = hc_picture_desc_read(output);
    HC_REQUIRE(picture->address, HC_NULL_ARGUMENT, "the output's address is NULL");

    bool has_default_format = picture->format == PIXEL_FORMAT_YUV_SEMIPLANAR_420;
    if (has_default_format) picture->format = channels_format;
    return HC_OK;
}

static aclError send_packet(hc_call *call, aclvdecChannelDesc *channelDesc,
                            acldvppStreamDesc *input, acldvppPicDesc *output, bool is_skipped,
                            void *userData) {
    video_desc *desc = hc_arg(call, HC_HANDLE_VIDEO_DECODER, channelDesc);
    hc_media_channel *channel = arg_channel(call, desc);
    hc_stream_desc packet;
    HC_ARG_COPY(call, STREAM_DESC, input, &packet);

    bool has_frame = !packet.is_end || (packet.address && packet.size && (output || is_skipped));
    hc_picture_desc *picture =
        has_frame && !is_skipped ? hc_arg(call, HC_HANDLE_PICTURE_DESC, output) : NULL;
    frame_request *frame = NULL;
    if (has_frame && HC_STEP(call, create_request(channel, &frame)) == HC_OK) {
        frame->on_decoded = desc->on_decoded;
        frame->packet = input;
        frame->picture = output;
        frame->user_data = userData;
        frame->request.bytes = (hc_bitstream){.data = packet.address, .size = packet.size};
        if (picture) HC_STEP(call, describe_output(frame, picture, desc->pixel_format));
        if (!hc_call_ok(call)) hc_release(frame);
        HC_STEP(call, hc_media_channel_send(&frame->request, call->name));
    }

    if (packet.is_end) HC_STEP(call, end_stream(channel));
    hc_release(channel);
    return hc_call_end(call);
}

aclError aclvdecSendFrame(aclvdecChannelDesc *channelDesc, acldvppStreamDesc *input,
                          acldvppPicDesc *output, aclvdecFrameConfig *config, void *userData) {
    hc_call call = hc_call_begin(__func__);
    if (config) hc_arg(&call, HC_HANDLE_DECODER_CONFIG, config);
    return send_packet(&call, channelDesc, input, output, false, userData);
}

aclError aclvdecSendSkippedFrame(aclvdecChannelDesc *channelDesc, acldvppStreamDesc *input,
                                 aclvdecFrameConfig *config, void *userData) {
    hc_call call = hc_call_begin(__func__);
    if (config) hc_arg(&call, HC_HANDLE_DECODER_CONFIG, config);
    return send_packet(&call, channelDesc, input, NULL, true, userData);
}

/* ---- Encoding ---- */

typedef struct encoder_config {
    hc_object object;
    uint8_t is_end, forces_key_frame;
} encoder_config;

#define ENCODER aclvencChannelDesc, VIDEO_ENCODER, video_desc
#define ENCODER_CONFIG aclvencFrameConfig, ENCODER_CONFIG, encoder_config

aclvencChannelDesc *aclvencCreateChannelDesc(void) {
    return create_desc(__func__, HC_HANDLE_VIDEO_ENCODER);
}

HC_DESTROYER(aclvencDestroyChannelDesc, ENCODER)
HC_SETTER(aclvencSetChannelDescThreadId, ENCODER, uint64_t, thread)
HC_SETTER(aclvencSetChannelDescCallback, ENCODER, aclvencCallback, on_encoded)
HC_CHECKED_SETTER(aclvencSetChannelDescEnType, ENCODER, acldvppStreamFormat, stream_format,
                  IS_STREAM_FORMAT)
HC_SETTER(aclvencSetChannelDescPicFormat, ENCODER, acldvppPixelFormat, pixel_format)
HC_SETTER(aclvencSetChannelDescPicWidth, ENCODER, uint32_t, video.width)
HC_SETTER(aclvencSetChannelDescPicHeight, ENCODER, uint32_t, video.height)
HC_SETTER(aclvencSetChannelDescKeyFrameInterval, ENCODER, uint32_t, video.key_frame_interval)
HC_CHECKED_SETTER(aclvencSetChannelDescRcMode, ENCODER, uint32_t, rate_mode, value <= CONSTANT_RATE,
                  "0, 1 or 2")
HC_SETTER(aclvencSetChannelDescSrcRate, ENCODER, uint32_t, video.frames_per_second)
HC_SETTER(aclvencSetChannelDescMaxBitRate, ENCODER, uint32_t, video.kilobits_per_second)
HC_CREATOR(aclvencCreateFrameConfig, ENCODER_CONFIG, )
HC_DESTROYER(aclvencDestroyFrameConfig, ENCODER_CONFIG)
HC_SETTER(aclvencSetFrameConfigEos, ENCODER_CONFIG, uint8_t, is_end)
HC_GETTER(aclvencGetFrameConfigEos, ENCODER_CONFIG, uint8_t, is_end)
HC_SETTER(aclvencSetFrameConfigForceIFrame, ENCODER_CONFIG, uint8_t, forces_key_frame)
HC_GETTER(aclvencGetFrameConfigForceIFrame, ENCODER_CONFIG, uint8_t, forces_key_frame)

static void call_back_encoded(hc_media_request *request) {
    const frame_request *frame = (const frame_request *)request;
    hc_stream_desc *packet = hc_handle_pin(HC_HANDLE_STREAM_DESC, frame->packet);
    assert(packet); /* the program has yet to see its handle */
    packet->address = request->bytes.data;
    packet->size = (uint32_t)request->bytes.size;
    packet->result_code = request->status == HC_OK ? 0 : HC_MEDIA_FAILED;
    hc_handle_unpin(frame->packet);

    hc_call_record_status("aclvencSendFrame", hc_media_request_outcome(request));
    frame->on_encoded(frame->picture, frame->packet, frame->user_data);
}

static hc_channel_settings encoder_settings(const video_desc *desc) {
    hc_channel_settings settings = {.kind = HC_ENCODER_CHANNEL,
                                    .number = HC_UNNUMBERED,
                                    .video = desc->video,
                                    .callback = call_back_encoded};
    settings.video.has_constant_rate = desc->rate_mode == CONSTANT_RATE;
    if (desc->stream_format != H265_MAIN_LEVEL)
        settings.video.profile = (hc_h264_profile)(desc->stream_format - H264_BASELINE_LEVEL);
    return settings;
}

aclError aclvencCreateChannel(aclvencChannelDesc *channelDesc) {
    hc_call call = hc_call_begin(__func__);
    video_desc *desc = hc_arg(&call, HC_HANDLE_VIDEO_ENCODER, channelDesc);
    hc_context *context = hc_arg_context(&call);
    return HC_FINISH(&call, open_channel(desc, context, encoder_settings(desc)));
}

aclError aclvencDestroyChannel(aclvencChannelDesc *channelDesc) {
    return destroy_channel(__func__, HC_HANDLE_VIDEO_ENCODER, channelDesc);
}

/* Programs may describe only a frame's buffer, and leave the rest to the channel. */
static hc_picture complete_frame(hc_picture frame, const video_desc *desc) {
    if (frame.format == PIXEL_FORMAT_YUV_SEMIPLANAR_420) frame.format = desc->pixel_format;
    if (!frame.width) frame.width = desc->video.width;
    if (!frame.height) frame.height = desc->video.height;
    if (hc_picture_check_sides(&frame) != HC_OK) return frame;

    if (!frame.width_stride) frame.width_stride = hc_picture_aligned_stride(&frame, 1);
    if (!frame.height_stride) frame.height_stride = frame.height;
    return frame;
}

static hc_status open_packet(frame_request *frame, acldvppStreamFormat format) {
    hc_stream_desc *packet = hc_object_create(sizeof *packet, hc_free);
    if (!packet) return HC_NO_MEMORY;
    packet->format = format;
    return hc_handle_open(HC_HANDLE_STREAM_DESC, packet, (void **)&frame->packet);
}

aclError aclvencSendFrame(aclvencChannelDesc *channelDesc, acldvppPicDesc *input, void *reserve,
                          aclvencFrameConfig *config, void *userData) {
    (void)reserve;
    hc_call call = hc_call_begin(__func__);
    video_desc *desc = hc_arg(&call, HC_HANDLE_VIDEO_ENCODER, channelDesc);
    hc_media_channel *channel = arg_channel(&call, desc);
    encoder_config options = {0};
    if (config) HC_ARG_COPY(&call, ENCODER_CONFIG, config, &options);

    bool has_frame = !options.is_end;
    hc_picture picture = has_frame ? hc_arg_picture(&call, input) : (hc_picture){0};
    frame_request *frame = NULL;
    if (has_frame && HC_STEP(&call, create_request(channel, &frame)) == HC_OK) {
        frame->on_encoded = desc->on_encoded;
        frame->picture = input;
        frame->user_data = userData;
        frame->request.picture = complete_frame(picture, desc);
        frame->request.forces_key_frame = options.forces_key_frame;
        if (HC_STEP(&call, open_packet(frame, desc->stream_format)) != HC_OK) hc_release(frame);
        HC_STEP(&call, hc_media_channel_send(&frame->request, __func__));
    }

    /* Programs free the input, and reuse what the callback touches, as soon as this returns. */
    HC_STEP(&call, hc_media_channel_await_callbacks(channel));
    hc_release(channel);
    return hc_call_end(&call);
}
