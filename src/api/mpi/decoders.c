/* Version 2's decoders: of video and JPEG, which share their calls, and of PNG. */
#include "api/mpi/call.h"
#include "media/images.h"

enum { OPAQUE = 255 };

/* ---- Headers and sizes ---- */

static hc_status describe_file(hc_codec codec, const void *address, size_t size,
                               hi_pixel_format format, hi_img_info *img_info) {
    hc_image_info info;
    hc_picture picture;
    HC_REQUIRE(img_info, HC_NULL_ARGUMENT, "img_info is NULL");
    HC_TRY(hc_image_inspect(codec, address, size, &info));
    HC_TRY(hc_image_predict(codec, &info, (acldvppPixelFormat)format, &picture));

    *img_info = (hi_img_info){.width = picture.width,
                              .height = picture.height,
                              .width_stride = picture.width_stride,
                              .height_stride = picture.height_stride,
                              .img_buf_size = (hi_u32)picture.size,
                              .pixel_format = (hi_pixel_format)picture.format};
    return HC_OK;
}

hi_s32 hi_mpi_dvpp_get_image_info(hi_payload_type img_type, const hi_vdec_stream *stream,
                                  hi_img_info *img_info) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_VDEC);
    HC_NOT_NULL(&c.call, stream);
    HC_EXPECT(&c.call, img_type == HI_PT_JPEG, "the type is %d, and must be HI_PT_JPEG", img_type);
    return HC_MPI_FINISH(
        &c, describe_file(HC_JPEG, stream->addr, stream->len, HI_PIXEL_FORMAT_UNKNOWN, img_info));
}

hi_s32 hi_mpi_vdec_get_jpegd_output_info(const hi_vdec_stream *stream,
                                         hi_pixel_format output_format, hi_img_info *img_info) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_VDEC);
    HC_NOT_NULL(&c.call, stream);
    return HC_MPI_FINISH(
        &c, describe_file(HC_JPEG, stream->addr, stream->len, output_format, img_info));
}

hi_s32 hi_mpi_png_get_image_info(const hi_img_stream *png_stream, hi_img_info *img_info) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_PNGD);
    HC_NOT_NULL(&c.call, png_stream);
    return HC_MPI_FINISH(&c, describe_file(HC_PNG, png_stream->addr, png_stream->len,
                                           HI_PIXEL_FORMAT_UNKNOWN, img_info));
}

hi_u32 hi_vdec_get_pic_buf_size(hi_payload_type type, const hi_pic_buf_attr *buf_attr) {
    if (!buf_attr) return 0;
    hc_picture picture = {.format = (acldvppPixelFormat)buf_attr->pixel_format,
                          .width = buf_attr->width,
                          .height = buf_attr->height};
    if (picture.format == PIXEL_FORMAT_UNKNOWN) picture.format = PIXEL_FORMAT_YUV_SEMIPLANAR_444;
    if (hc_picture_check_sides(&picture) != HC_OK) return 0;

    /* Programs round the strides up in more than one way, so this leaves room for the widest. */
    hc_picture_align(&picture, hc_decoder_alignment(type == HI_PT_JPEG ? HC_PNG : HC_H264));
    return (hi_u32)hc_picture_needed_size(&picture);
}

hi_u32 hi_vdec_get_tmv_buf_size(hi_payload_type type, hi_u32 width, hi_u32 height) {
    (void)type, (void)width, (void)height;
    return 0;
}

/* ---- Channels for video and JPEG ---- */

typedef struct decoder {
    hc_media_channel channel;
    hi_vdec_chn_attr attr;
    hi_vdec_chn_param param;
    atomic_bool is_started;
} decoder;

static decoder *decoder_of(const hc_mpi_call *c) {
    return (decoder *)c->channel;
}

hi_s32 hi_mpi_vdec_create_chn(hi_vdec_chn chn, const hi_vdec_chn_attr *attr) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_VDEC);
    hc_channel_settings settings = {.number = chn};
    HC_NOT_NULL(&c.call, attr);
    HC_STEP(&c.call, hc_mpi_codec(attr->type, &settings.codec));
    HC_VERIFY(&c.call, attr->mode == HI_VDEC_SEND_MODE_FRAME, HC_UNSUPPORTED,
              "the mode is %d, and must be HI_VDEC_SEND_MODE_FRAME", attr->mode);

    hc_mpi_open_channel(&c, settings, false, sizeof(decoder));
    if (hc_call_ok(&c.call)) {
        decoder_of(&c)->attr = *attr;
        decoder_of(&c)->param = (hi_vdec_chn_param){
            .type = attr->type,
            .pic_param = {.pixel_format = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420, .alpha = OPAQUE}};
    }
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_vdec_destroy_chn(hi_vdec_chn chn) {
    return hc_mpi_destroy_channel(__func__, HI_ID_VDEC, chn);
}

hi_s32 hi_mpi_vdec_get_chn_attr(hi_vdec_chn chn, hi_vdec_chn_attr *attr) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VDEC, chn);
    return HC_MPI_FINISH_WITH(&c, attr, decoder_of(&c)->attr);
}

hi_s32 hi_mpi_vdec_get_chn_param(hi_vdec_chn chn, hi_vdec_chn_param *chn_param) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VDEC, chn);
    return HC_MPI_FINISH_WITH(&c, chn_param, decoder_of(&c)->param);
}

static hc_status set_param(decoder *d, const hi_vdec_chn_param *param) {
    const hi_vdec_video_param *video = &param->video_param;
    if (hc_is_video(d->channel.settings.codec))
        HC_REQUIRE(video->dec_mode == HI_VIDEO_DEC_MODE_IPB &&
                       video->out_order == HI_VIDEO_OUT_ORDER_DISPLAY,
                   HC_UNSUPPORTED, "only decoding every frame, in display order, is supported");
    else
        HC_REQUIRE(param->pic_param.alpha == OPAQUE, HC_UNSUPPORTED,
                   "alpha is %u, and only 255 is supported", param->pic_param.alpha);
    d->param = *param;
    return HC_OK;
}

hi_s32 hi_mpi_vdec_set_chn_param(hi_vdec_chn chn, const hi_vdec_chn_param *chn_param) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VDEC, chn);
    HC_NOT_NULL(&c.call, chn_param);
    return HC_MPI_FINISH(&c, set_param(decoder_of(&c), chn_param));
}

static hi_s32 set_started(const char *name, hi_vdec_chn chn, bool is_started) {
    hc_mpi_call c = hc_mpi_begin_on(name, HI_ID_VDEC, chn);
    if (hc_call_ok(&c.call)) decoder_of(&c)->is_started = is_started;
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_vdec_start_recv_stream(hi_vdec_chn chn) {
    return set_started(__func__, chn, true);
}

hi_s32 hi_mpi_vdec_stop_recv_stream(hi_vdec_chn chn) {
    return set_started(__func__, chn, false);
}

hi_s32 hi_mpi_vdec_reset_chn(hi_vdec_chn chn) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VDEC, chn);
    HC_VERIFY(&c.call, !decoder_of(&c)->is_started, HC_NO_PERMISSION,
              "call hi_mpi_vdec_stop_recv_stream first");
    return HC_MPI_FINISH(&c, hc_media_channel_reset(c.channel));
}

static hi_vdec_chn_status status_of(decoder *d) {
    hc_channel_load load = hc_media_channel_load(&d->channel);
    return (hi_vdec_chn_status){.type = d->attr.type,
                                .left_stream_bytes =
                                    (hi_u32)HC_MIN(load.unfinished_bytes, UINT32_MAX),
                                .left_decoded_frames = (hi_u32)load.finished,
                                .is_started = d->is_started ? HI_TRUE : HI_FALSE};
}

hi_s32 hi_mpi_vdec_query_status(hi_vdec_chn chn, hi_vdec_chn_status *status) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VDEC, chn);
    return HC_MPI_FINISH_WITH(&c, status, status_of(decoder_of(&c)));
}

/* ---- Sending and getting ---- */

/* The program gets back the stream that it sent. */
typedef struct decoding {
    hc_media_request request;
    hi_vdec_stream stream;
} decoding;

static hc_status send_for_decoding(const hc_mpi_call *c, const hi_vdec_stream *stream,
                                   hc_picture output, int64_t deadline) {
    hc_media_request *request;
    HC_TRY(hc_media_request_create(c->channel, deadline, sizeof(decoding), hc_media_request_free,
                                   &request));
    request->bytes = (hc_bitstream){.data = stream->addr, .size = stream->len};
    request->picture = output;
    ((decoding *)request)->stream = *stream;
    return hc_media_channel_send(request, c->call.name);
}

static hc_status send_frame(const hc_mpi_call *c, const hi_vdec_stream *stream,
                            const hi_vdec_pic_info *info, int64_t deadline) {
    if (c->channel->video && !stream->need_display)
        return send_for_decoding(c, stream, (hc_picture){0}, deadline);

    HC_REQUIRE(info && info->vir_addr, HC_NULL_ARGUMENT, "the output, or its address, is NULL");
    hc_picture output = {.format = (acldvppPixelFormat)info->pixel_format,
                         .width = info->width,
                         .height = info->height,
                         .width_stride = info->width_stride,
                         .height_stride = info->height_stride,
                         .address = (void *)(uintptr_t)info->vir_addr,
                         .size = info->buffer_size};
    return send_for_decoding(c, stream, output, deadline);
}

hi_s32 hi_mpi_vdec_send_stream(hi_vdec_chn chn, const hi_vdec_stream *stream,
                               hi_vdec_pic_info *vdec_pic_info, hi_s32 milli_sec) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VDEC, chn);
    int64_t deadline = hc_arg_deadline(&c.call, milli_sec);
    HC_NOT_NULL(&c.call, stream);
    HC_VERIFY(&c.call, decoder_of(&c)->is_started, HC_NO_PERMISSION,
              "call hi_mpi_vdec_start_recv_stream first");
    if (!hc_call_ok(&c.call)) return hc_mpi_end(&c);

    if (stream->len > 0 || !stream->end_of_stream)
        HC_STEP(&c.call, send_frame(&c, stream, vdec_pic_info, deadline));
    if (stream->end_of_stream) HC_STEP(&c.call, hc_media_channel_end_stream(c.channel));

    /* Programs free their input once they have ended the stream. */
    if (stream->end_of_stream) HC_STEP(&c.call, hc_stream_finish(c.channel->stream, HC_NEVER));
    return hc_mpi_end(&c);
}

static hi_video_frame frame_of(const decoding *done) {
    const hc_picture *picture = &done->request.picture;
    bool has_failed = done->request.status != HC_OK;
    hi_video_frame frame = {.width = picture->width,
                            .height = picture->height,
                            .field = HI_VIDEO_FIELD_FRAME,
                            .pixel_format = (hi_pixel_format)picture->format,
                            .width_stride = {picture->width_stride},
                            .height_stride = {picture->height_stride},
                            .virt_addr = {picture->address},
                            .pts = done->stream.pts,
                            .frame_flag = has_failed ? HC_MEDIA_FAILED : 0};
    if (has_failed || !picture->address || !hc_picture_layout(picture)->is_semiplanar) return frame;

    const hc_pixel_layout *layout = hc_picture_layout(picture);
    frame.virt_addr[1] =
        (char *)picture->address + (size_t)picture->width_stride * picture->height_stride;
    frame.width_stride[1] = picture->width_stride * 2 / layout->x_factor;
    frame.height_stride[1] = (hi_u32)hc_divide_up(picture->height_stride, layout->y_factor);
    return frame;
}

hi_s32 hi_mpi_vdec_get_frame(hi_vdec_chn chn, hi_video_frame_info *frame_info,
                             hi_vdec_supplement_info *supplement, hi_vdec_stream *stream,
                             hi_s32 milli_sec) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VDEC, chn);
    int64_t deadline = hc_arg_deadline(&c.call, milli_sec);
    HC_NOT_NULL(&c.call, frame_info);

    hc_media_request *request = NULL;
    if (HC_STEP(&c.call, hc_media_channel_take(c.channel, deadline, &request)) == HC_OK) {
        const decoding *done = (const decoding *)request;
        *frame_info = (hi_video_frame_info){.v_frame = frame_of(done), .mod_id = HI_ID_VDEC};
        if (supplement) supplement->type = decoder_of(&c)->attr.type;
        if (stream) *stream = done->stream;
        hc_call_record_status(__func__, hc_media_request_outcome(request));
    }
    hc_release(request);
    return hc_mpi_end(&c);
}

/* The frame is in the program's own buffer, and the channel has kept nothing of it. */
hi_s32 hi_mpi_vdec_release_frame(hi_vdec_chn chn, const hi_video_frame_info *frame_info) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VDEC, chn);
    HC_NOT_NULL(&c.call, frame_info);
    return hc_mpi_end(&c);
}

/* ---- PNG ---- */

hi_s32 hi_mpi_pngd_create_chn(hi_pngd_chn chn, const hi_pngd_chn_attr *attr) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_PNGD);
    HC_NOT_NULL(&c.call, attr);
    hc_mpi_open_channel(&c, (hc_channel_settings){.number = chn, .codec = HC_PNG}, false,
                        sizeof(hc_media_channel));
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_pngd_destroy_chn(hi_pngd_chn chn) {
    return hc_mpi_destroy_channel(__func__, HI_ID_PNGD, chn);
}

hi_s32 hi_mpi_pngd_send_stream(hi_pngd_chn chn, const hi_img_stream *stream,
                               hi_pic_info *png_pic_info, hi_s32 milli_sec) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_PNGD, chn);
    int64_t deadline = hc_arg_deadline(&c.call, milli_sec);
    HC_NOT_NULL(&c.call, stream);
    HC_NOT_NULL(&c.call, png_pic_info);
    return HC_MPI_FINISH(
        &c, send_for_decoding(
                &c, &(hi_vdec_stream){.addr = stream->addr, .len = stream->len, .pts = stream->pts},
                hc_mpi_picture(png_pic_info), deadline));
}

hi_s32 hi_mpi_pngd_get_image_data(hi_pngd_chn chn, hi_pic_info *png_pic_info, hi_img_stream *stream,
                                  hi_s32 milli_sec) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_PNGD, chn);
    int64_t deadline = hc_arg_deadline(&c.call, milli_sec);
    HC_NOT_NULL(&c.call, png_pic_info);
    HC_NOT_NULL(&c.call, stream);

    hc_media_request *request = NULL;
    if (HC_STEP(&c.call, hc_media_channel_take(c.channel, deadline, &request)) == HC_OK) {
        const hc_picture *picture = &request->picture;
        const hi_vdec_stream *sent = &((const decoding *)request)->stream;
        *png_pic_info = (hi_pic_info){.picture_address = picture->address,
                                      .picture_buffer_size = (hi_u32)picture->size,
                                      .picture_width = picture->width,
                                      .picture_height = picture->height,
                                      .picture_width_stride = picture->width_stride,
                                      .picture_height_stride = picture->height_stride,
                                      .picture_format = (hi_pixel_format)picture->format};
        *stream = (hi_img_stream){
            .type = HI_PT_PNG, .addr = sent->addr, .len = sent->len, .pts = sent->pts};
        HC_STEP(&c.call, hc_media_request_outcome(request));
    }
    hc_release(request);
    return hc_mpi_end(&c);
}
