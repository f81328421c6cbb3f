/* Version 2's encoder, of video and JPEG. */
#include "api/mpi/call.h"

enum { NO_LIMIT = -1, ENCODERS_CHOICE = -1, USUAL_QUALITY = 90 };

typedef struct encoder {
    hc_media_channel channel;
    _Atomic hi_u32 quality, next_sequence;
    atomic_int frames_left; /* that it will take, or NO_LIMIT */
} encoder;

static encoder *encoder_of(const hc_mpi_call *c) {
    return (encoder *)c->channel;
}

/* ---- Channels ---- */

static hc_status read_rates(const hi_venc_rc_attr *attr, hc_video_settings *video) {
    hi_venc_h264_cbr rates;
    switch (attr->rc_mode) {
    case HI_VENC_RC_MODE_H264_CBR:
    case HI_VENC_RC_MODE_H265_CBR:
        rates = attr->rc_mode == HI_VENC_RC_MODE_H264_CBR ? attr->h264_cbr : attr->h265_cbr;
        video->has_constant_rate = true;
        break;
    case HI_VENC_RC_MODE_H264_VBR:
    case HI_VENC_RC_MODE_H265_VBR: {
        const hi_venc_h264_vbr *v =
            attr->rc_mode == HI_VENC_RC_MODE_H264_VBR ? &attr->h264_vbr : &attr->h265_vbr;
        rates = (hi_venc_h264_cbr){.gop = v->gop,
                                   .src_frame_rate = v->src_frame_rate,
                                   .dst_frame_rate = v->dst_frame_rate,
                                   .bit_rate = v->max_bit_rate};
        break;
    }
    default:
        return hc_fail(HC_UNSUPPORTED, "rc_mode is %d, and only CBR and VBR are supported",
                       attr->rc_mode);
    }

    HC_REQUIRE(rates.src_frame_rate == rates.dst_frame_rate, HC_UNSUPPORTED,
               "the frame rates are %u and %u, and must be equal", rates.src_frame_rate,
               rates.dst_frame_rate);
    video->key_frame_interval = rates.gop;
    video->frames_per_second = rates.src_frame_rate;
    video->kilobits_per_second = rates.bit_rate;
    return HC_OK;
}

static hc_status read_settings(const hi_venc_chn_attr *attr, hc_channel_settings *settings) {
    const hi_venc_attr *venc = &attr->venc_attr;
    HC_TRY(hc_mpi_codec(venc->type, &settings->codec));
    if (settings->codec == HC_JPEG) return HC_OK;

    HC_REQUIRE(venc->profile <= (settings->codec == HC_H264 ? HC_H264_HIGH : 0), HC_INVALID,
               "the profile is %u, and must be 0, or for H.264 also 1 or 2", venc->profile);
    settings->video = (hc_video_settings){.profile = (hc_h264_profile)venc->profile,
                                          .width = venc->pic_width,
                                          .height = venc->pic_height};
    return read_rates(&attr->rc_attr, &settings->video);
}

hi_s32 hi_mpi_venc_create_chn(hi_venc_chn chn, const hi_venc_chn_attr *attr) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_VENC);
    hc_channel_settings settings = {.number = chn};
    HC_NOT_NULL(&c.call, attr);
    HC_STEP(&c.call, read_settings(attr, &settings));

    hc_mpi_open_channel(&c, settings, false, sizeof(encoder));
    if (hc_call_ok(&c.call)) encoder_of(&c)->quality = USUAL_QUALITY;
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_venc_destroy_chn(hi_venc_chn chn) {
    return hc_mpi_destroy_channel(__func__, HI_ID_VENC, chn);
}

hi_s32 hi_mpi_venc_start_chn(hi_venc_chn chn, const hi_venc_start_param *recv_param) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    HC_NOT_NULL(&c.call, recv_param);
    HC_EXPECT(&c.call, recv_param->recv_pic_num > 0 || recv_param->recv_pic_num == NO_LIMIT,
              "recv_pic_num is %d, and must be positive or -1", recv_param->recv_pic_num);
    if (hc_call_ok(&c.call)) encoder_of(&c)->frames_left = recv_param->recv_pic_num;
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_venc_stop_chn(hi_venc_chn chn) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    if (hc_call_ok(&c.call)) encoder_of(&c)->frames_left = 0;
    return hc_mpi_end(&c);
}

/* ---- Parameters ---- */

hi_s32 hi_mpi_venc_get_jpeg_param(hi_venc_chn chn, hi_venc_jpeg_param *jpeg_param) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    return HC_MPI_FINISH_WITH(&c, jpeg_param,
                              (hi_venc_jpeg_param){.qfactor = encoder_of(&c)->quality});
}

hi_s32 hi_mpi_venc_set_jpeg_param(hi_venc_chn chn, const hi_venc_jpeg_param *jpeg_param) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    HC_NOT_NULL(&c.call, jpeg_param);
    HC_EXPECT(&c.call, jpeg_param->qfactor >= 1 && jpeg_param->qfactor <= HC_BEST_QUALITY,
              "qfactor is %u, and must be 1 to 100", jpeg_param->qfactor);
    if (hc_call_ok(&c.call)) encoder_of(&c)->quality = jpeg_param->qfactor;
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_venc_get_rc_param(hi_venc_chn chn, hi_venc_rc_param *rc_param) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    return HC_MPI_FINISH_WITH(&c, rc_param,
                              (hi_venc_rc_param){.first_frame_start_qp = ENCODERS_CHOICE});
}

hi_s32 hi_mpi_venc_set_rc_param(hi_venc_chn chn, const hi_venc_rc_param *rc_param) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    HC_NOT_NULL(&c.call, rc_param);
    HC_VERIFY(&c.call, rc_param->first_frame_start_qp == ENCODERS_CHOICE, HC_UNSUPPORTED,
              "first_frame_start_qp is %d, and only -1 is supported",
              rc_param->first_frame_start_qp);
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_venc_set_scene_mode(hi_venc_chn chn, hi_venc_scene_mode scene_mode) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    HC_EXPECT(&c.call, (unsigned)scene_mode <= HI_VENC_SCENE_1,
              "the scene mode is %d, and must be 0 or 1", scene_mode);
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_venc_set_chn_param(hi_venc_chn chn, const hi_venc_chn_param *chn_param) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    HC_NOT_NULL(&c.call, chn_param);
    HC_EXPECT(&c.call, chn_param->priority <= 1, "the priority is %u, and must be 0 or 1",
              chn_param->priority);
    return hc_mpi_end(&c);
}

/* ---- Sending ---- */

typedef struct encoding {
    hc_media_request request;
    hi_u64 timestamp;
} encoding;

static hc_status read_sides(const hi_video_frame_info *info, hc_picture *picture) {
    HC_REQUIRE(info, HC_NULL_ARGUMENT, "the frame is NULL");
    const hi_video_frame *frame = &info->v_frame;
    *picture = (hc_picture){.format = (acldvppPixelFormat)frame->pixel_format,
                            .width = frame->width,
                            .height = frame->height};
    return hc_picture_check_sides(picture);
}

/* A frame has neither a size nor a height stride, so they come from where its chroma is. */
static hc_status read_frame(const hi_video_frame_info *info, hc_picture *picture) {
    HC_TRY(read_sides(info, picture));
    const hi_video_frame *frame = &info->v_frame;
    picture->address = frame->virt_addr[0];
    picture->width_stride = frame->width_stride[0];
    picture->height_stride = frame->height;

    if (hc_picture_layout(picture)->is_semiplanar && picture->width_stride) {
        uintptr_t distance = (uintptr_t)frame->virt_addr[1] - (uintptr_t)frame->virt_addr[0];
        uintptr_t rows = distance / picture->width_stride;
        HC_REQUIRE(distance % picture->width_stride == 0 && rows <= HC_LARGEST_SIDE, HC_INVALID,
                   "the chroma is at %p, and must be a whole number of rows after the luma, at %p",
                   frame->virt_addr[1], frame->virt_addr[0]);
        picture->height_stride = (uint32_t)rows;
    }
    picture->size = hc_picture_needed_size(picture);
    return HC_OK;
}

hi_s32 hi_mpi_venc_get_jpege_predicted_size(const hi_video_frame_info *frame,
                                            const hi_venc_jpeg_param *jpeg_param, hi_u32 *size) {
    (void)jpeg_param;
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_VENC);
    hc_picture picture;
    HC_STEP(&c.call, read_sides(frame, &picture));
    return HC_MPI_FINISH_WITH(&c, size, (hi_u32)hc_encoded_size_bound(&picture));
}

static hc_status send_frame(const hc_mpi_call *c, const hi_video_frame_info *frame,
                            hc_bitstream room, int64_t deadline) {
    encoder *e = encoder_of(c);
    hc_picture picture;
    hc_media_request *request;
    HC_REQUIRE(e->frames_left != 0, HC_NO_PERMISSION,
               "the channel takes no frames: call hi_mpi_venc_start_chn");
    HC_TRY(read_frame(frame, &picture));
    HC_TRY(hc_media_request_create(c->channel, deadline, sizeof(encoding), hc_media_request_free,
                                   &request));

    request->picture = picture;
    request->bytes = room;
    request->quality = e->quality;
    ((encoding *)request)->timestamp = frame->v_frame.pts;
    HC_TRY(hc_media_channel_send(request, c->call.name));

    int left = e->frames_left;
    while (left > 0 && !atomic_compare_exchange_weak(&e->frames_left, &left, left - 1)) {
    }
    return HC_OK;
}

hi_s32 hi_mpi_venc_send_frame(hi_venc_chn chn, const hi_video_frame_info *frame, hi_s32 milli_sec) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    int64_t deadline = hc_arg_deadline(&c.call, milli_sec);
    return HC_MPI_FINISH(&c, send_frame(&c, frame, (hc_bitstream){0}, deadline));
}

hi_s32 hi_mpi_venc_send_jpege_frame(hi_venc_chn chn, const hi_video_frame_info *frame,
                                    const hi_img_stream *jpege_stream, hi_s32 milli_sec) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    int64_t deadline = hc_arg_deadline(&c.call, milli_sec);
    HC_NOT_NULL(&c.call, jpege_stream);
    HC_NOT_NULL(&c.call, jpege_stream->addr);
    return HC_MPI_FINISH(
        &c,
        send_frame(&c, frame, (hc_bitstream){.data = jpege_stream->addr, .size = jpege_stream->len},
                   deadline));
}

/* ---- Getting ---- */

hi_s32 hi_mpi_venc_get_fd(hi_venc_chn chn) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    hi_s32 descriptor = c.channel ? c.channel->descriptor : -1;
    hi_s32 code = hc_mpi_end(&c);
    return code == HI_SUCCESS ? descriptor : code;
}

static hi_venc_chn_status status_of(hc_media_channel *channel) {
    hc_channel_load load = hc_media_channel_load(channel);
    return (hi_venc_chn_status){.left_pics = (hi_u32)load.unfinished,
                                .left_stream_frames = (hi_u32)load.finished,
                                .cur_packs = load.finished ? 1 : 0};
}

hi_s32 hi_mpi_venc_query_status(hi_venc_chn chn, hi_venc_chn_status *status) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    return HC_MPI_FINISH_WITH(&c, status, status_of(c.channel));
}

static hc_status get_stream(encoder *e, hi_venc_stream *stream, int64_t deadline) {
    HC_REQUIRE(stream && stream->pack, HC_NULL_ARGUMENT, "the stream, or its pack, is NULL");
    HC_REQUIRE(stream->pack_cnt >= 1, HC_INVALID, "pack_cnt is 0, and a frame needs 1");
    hc_media_request *request;
    HC_TRY(hc_media_channel_take(&e->channel, deadline, &request));

    stream->pack[0] = (hi_venc_pack){.input_addr = (uintptr_t)request->picture.address,
                                     .addr = request->bytes.data,
                                     .len = (hi_u32)request->bytes.size,
                                     .pts = ((const encoding *)request)->timestamp,
                                     .is_frame_end = HI_TRUE};
    stream->pack_cnt = 1;
    stream->seq = e->next_sequence++;

    hc_status status = hc_media_request_outcome(request);
    if (status == HC_OK)
        hc_media_channel_lend(&e->channel, request);
    else
        hc_release(request);
    return status;
}

hi_s32 hi_mpi_venc_get_stream(hi_venc_chn chn, hi_venc_stream *stream, hi_s32 milli_sec) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    int64_t deadline = hc_arg_deadline(&c.call, milli_sec);
    return HC_MPI_FINISH(&c, get_stream(encoder_of(&c), stream, deadline));
}

hi_s32 hi_mpi_venc_release_stream(hi_venc_chn chn, const hi_venc_stream *stream) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VENC, chn);
    HC_NOT_NULL(&c.call, stream);
    HC_NOT_NULL(&c.call, stream->pack);
    return HC_MPI_FINISH(&c, hc_media_channel_take_back(c.channel, stream->pack[0].addr));
}
