/* libavcodec is loaded on demand: it brings in a hundred libraries, and builds of it are under the
 * GPL. Its structs change with its major version, so only that of the headers will do. */
#include "media/video.h"

#include <dlfcn.h>
#include <libavcodec/avcodec.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/sync.h"

#define MAJOR_VERSION AV_STRINGIFY(LIBAVCODEC_VERSION_MAJOR)

// clang-format off
#define FUNCTIONS(X) \
    X(avcodec_find_decoder_by_name) X(avcodec_find_encoder_by_name) X(avcodec_alloc_context3) \
    X(avcodec_open2) X(avcodec_free_context) X(avcodec_flush_buffers) X(avcodec_send_packet) \
    X(avcodec_receive_frame) X(avcodec_send_frame) X(avcodec_receive_packet) X(av_packet_alloc) \
    X(av_new_packet) X(av_packet_unref) X(av_packet_free) X(av_frame_alloc) X(av_frame_get_buffer) \
    X(av_frame_make_writable) X(av_frame_free) X(av_opt_set) X(av_pix_fmt_desc_get) X(av_strerror)
// clang-format on

static struct {
#define X(name) __typeof__(name) *(name);
    FUNCTIONS(X)
#undef X
} av;
static char load_error[256];

struct hc_video_codec {
    hc_codec codec;
    AVCodecContext *context;
    AVPacket *packet;
    AVFrame *frame;
};

/* ---- Making codecs ---- */

static void *find(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    if (!symbol) snprintf(load_error, sizeof load_error, "it has no %s", name);
    return symbol;
}

static void load(void) {
    void *library = dlopen("libavcodec.so." MAJOR_VERSION, RTLD_NOW);
    if (!library) {
        snprintf(load_error, sizeof load_error, "%s", dlerror());
        return;
    }
#define X(name) *(void **)&av.name = find(library, #name);
    FUNCTIONS(X)
#undef X
}

static hc_status require_library(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    HC_REQUIRE(!*load_error, HC_UNSUPPORTED,
               "video needs FFmpeg's libavcodec, which cannot be loaded (%s); install the package "
               "libavcodec" MAJOR_VERSION,
               load_error);
    return HC_OK;
}

static hc_status checked(int error, const char *failure) {
    if (error >= 0) return HC_OK;
    char reason[AV_ERROR_MAX_STRING_SIZE];
    av.av_strerror(error, reason, sizeof reason);
    return hc_fail(error == AVERROR(ENOMEM) ? HC_NO_MEMORY : HC_INVALID, "%s: %s", failure, reason);
}

void hc_video_codec_destroy(hc_video_codec *codec) {
    if (!codec) return;
    av.avcodec_free_context(&codec->context);
    av.av_packet_free(&codec->packet);
    av.av_frame_free(&codec->frame);
    hc_free(codec);
}

/* The caller destroys the result, after a failure too. */
static hc_status allocate(hc_codec codec, bool encodes, hc_video_codec **result) {
    HC_TRY(require_library());
    const char *decoder = codec == HC_H264 ? "h264" : "hevc",
               *encoder = codec == HC_H264 ? "libx264" : "libx265";
    const AVCodec *found = encodes ? av.avcodec_find_encoder_by_name(encoder)
                                   : av.avcodec_find_decoder_by_name(decoder);
    HC_REQUIRE(
        found, HC_UNSUPPORTED,
        "this build of libavcodec has no %s; install Debian's package libavcodec" MAJOR_VERSION,
        encodes ? encoder : decoder);

    hc_video_codec *self = *result = hc_alloc(sizeof *self);
    if (!self) return HC_NO_MEMORY;
    *self = (hc_video_codec){.codec = codec,
                             .context = av.avcodec_alloc_context3(found),
                             .packet = av.av_packet_alloc(),
                             .frame = av.av_frame_alloc()};
    if (!self->context || !self->packet || !self->frame)
        return checked(AVERROR(ENOMEM), "the codec cannot be made");

    self->context->thread_count = 1;
    self->context->log_level_offset =
        AV_LOG_TRACE; /* silences this codec, and not the program's own */
    return HC_OK;
}

static hc_status keep_if_made(hc_status status, hc_video_codec *made, hc_video_codec **result) {
    if (status == HC_OK)
        *result = made;
    else
        hc_video_codec_destroy(made);
    return status;
}

/* Of a frame with a plane for each component. */
static hc_pixels pixels_of(const AVFrame *frame, const AVPixFmtDescriptor *format) {
    hc_pixels pixels = {.width = (uint32_t)frame->width,
                        .height = (uint32_t)frame->height,
                        .count = format->nb_components,
                        .is_rgb = format->flags & AV_PIX_FMT_FLAG_RGB};
    for (int c = 0; c < pixels.count; c++) {
        int plane = format->comp[c].plane;
        pixels.planes[c] = (hc_plane){.data = frame->data[plane],
                                      .step = 1,
                                      .stride = (size_t)frame->linesize[plane],
                                      .x_factor = c == 0 ? 1 : 1U << format->log2_chroma_w,
                                      .y_factor = c == 0 ? 1 : 1U << format->log2_chroma_h};
    }
    return pixels;
}

/* ---- Decoding ---- */

static hc_status open_decoder(AVCodecContext *context) {
    context->err_recognition = AV_EF_EXPLODE; /* otherwise damage is painted over in silence */
    context->max_pixels = (int64_t)HC_LARGEST_VIDEO_SIDE * HC_LARGEST_VIDEO_SIDE;
    return checked(av.avcodec_open2(context, NULL, NULL), "the decoder cannot be opened");
}

hc_status hc_video_decoder_create(hc_codec codec, hc_video_codec **decoder) {
    hc_video_codec *self = NULL;
    hc_status status = allocate(codec, false, &self);
    if (status == HC_OK) status = open_decoder(self->context);
    return keep_if_made(status, self, decoder);
}

/* `unit` has three bytes of a NAL unit. In both codecs, the first bit after a slice's header says
 * whether the slice begins its picture. */
static bool begins_picture(hc_codec codec, const uint8_t *unit) {
    enum { FIRST_BIT = 0x80, H264_SLICE = 1, H264_KEY_SLICE = 5, H265_LAST_SLICE = 21 };
    if (codec == HC_H264) {
        int type = unit[0] & 0x1f;
        return (type == H264_SLICE || type == H264_KEY_SLICE) && unit[1] & FIRST_BIT;
    }

    int type = unit[0] >> 1 & 0x3f, layer = (unit[0] & 1) << 5 | unit[1] >> 3;
    return type <= H265_LAST_SLICE && layer == 0 && unit[2] & FIRST_BIT;
}

static hc_status count_pictures(hc_codec codec, hc_bitstream packet, int *count) {
    static const uint8_t start_code[] = {0, 0, 1};
    const uint8_t *end = packet.data + packet.size;
    const uint8_t *found = memmem(packet.data, packet.size, start_code, sizeof start_code);
    HC_REQUIRE(found, HC_INVALID,
               "the packet is damaged, or has no start code: one from an MP4 file must first be "
               "put in Annex B form");

    for (*count = 0; found;) {
        const uint8_t *unit = found + sizeof start_code;
        if (end - unit >= 3 && begins_picture(codec, unit)) ++*count;
        found = memmem(unit, (size_t)(end - unit), start_code, sizeof start_code);
    }
    return HC_OK;
}

hc_status hc_video_decoder_feed(hc_video_codec *decoder, hc_bitstream packet, int64_t number) {
    int pictures, most_pictures = decoder->codec == HC_H264 ? 2 : 1; /* a frame may be two fields */
    HC_REQUIRE(packet.size <= INT32_MAX / 2, HC_INVALID,
               "the packet has %zu bytes, which is too many", packet.size);
    HC_TRY(count_pictures(decoder->codec, packet, &pictures));
    HC_REQUIRE(pictures <= most_pictures, HC_INVALID,
               "the packet holds %d frames, and each must be sent alone", pictures);

    /* The library reads a little past a packet's end, so it gets a copy. */
    HC_TRY(checked(av.av_new_packet(decoder->packet, (int)packet.size),
                   "the packet cannot be copied"));
    memcpy(decoder->packet->data, packet.data, packet.size);
    decoder->packet->pts = number;
    int error = av.avcodec_send_packet(decoder->context, decoder->packet);
    av.av_packet_unref(decoder->packet);

    HC_REQUIRE(pictures > 0, HC_INVALID, "the packet holds no frame of %s",
               decoder->codec == HC_H264 ? "H.264" : "H.265");
    return checked(error,
                   "the frame is damaged, is larger than 4096x4096, or lacks an earlier one");
}

void hc_video_decoder_drain(hc_video_codec *decoder) {
    av.avcodec_send_packet(decoder->context, NULL);
}

void hc_video_decoder_restart(hc_video_codec *decoder) {
    av.avcodec_flush_buffers(decoder->context);
}

static hc_status view_frame(const AVFrame *frame, hc_pixels *pixels) {
    const AVPixFmtDescriptor *format = av.av_pix_fmt_desc_get(frame->format);
    HC_REQUIRE(!frame->decode_error_flags && !(frame->flags & AV_FRAME_FLAG_CORRUPT), HC_INVALID,
               "the frame is damaged");
    HC_REQUIRE(format->comp[0].depth == 8, HC_UNSUPPORTED,
               "the video has %d bits for each sample, and only 8 are supported",
               format->comp[0].depth);
    *pixels = pixels_of(frame, format);
    return HC_OK;
}

bool hc_video_decoder_next(hc_video_codec *decoder, hc_video_frame *frame) {
    if (av.avcodec_receive_frame(decoder->context, decoder->frame) < 0) return false;
    frame->number = decoder->frame->pts;
    frame->status = view_frame(decoder->frame, &frame->pixels);
    return true;
}

/* ---- Encoding ---- */

static void set_rates(AVCodecContext *context, const hc_video_settings *settings) {
    enum { USUAL_INTERVAL = 16, USUAL_FRAME_RATE = 30, USUAL_KILOBITS = 2000 };
    int frames_per_second =
        settings->frames_per_second ? (int)settings->frames_per_second : USUAL_FRAME_RATE;
    int bits_per_second = 1000 * (settings->kilobits_per_second ? (int)settings->kilobits_per_second
                                                                : USUAL_KILOBITS);

    context->gop_size =
        settings->key_frame_interval ? (int)settings->key_frame_interval : USUAL_INTERVAL;
    context->framerate = (AVRational){frames_per_second, 1};
    context->time_base = (AVRational){1, frames_per_second};

    /* Otherwise the quality is constant, as far as the rate allows. */
    context->bit_rate = settings->has_constant_rate ? bits_per_second : 0;
    context->rc_max_rate = context->rc_buffer_size = bits_per_second;
}

static hc_status set_option(hc_video_codec *self, const char *name, const char *value) {
    return checked(av.av_opt_set(self->context->priv_data, name, value, 0), name);
}

/* As on the chip, there are no B frames, and key frames come only at the interval or on demand. */
static hc_status set_options(hc_video_codec *self, hc_h264_profile profile) {
    static const char *const profiles[] = {
        [HC_H264_BASELINE] = "baseline", [HC_H264_MAIN] = "main", [HC_H264_HIGH] = "high"};
    HC_TRY(set_option(self, "preset", "veryfast"));
    HC_TRY(set_option(self, "tune", "zerolatency"));
    HC_TRY(set_option(self, "forced-idr", "1"));
    if (self->codec == HC_H265)
        return set_option(self, "x265-params",
                          "log-level=none:pools=none:scenecut=0:open-gop=0:info=0");

    HC_TRY(set_option(self, "profile", profiles[profile]));
    return set_option(self, "x264-params", "scenecut=0");
}

static hc_status open_encoder(hc_video_codec *self, const hc_video_settings *settings) {
    AVCodecContext *context = self->context;
    context->pix_fmt = self->frame->format = AV_PIX_FMT_YUV420P;
    context->width = self->frame->width = (int)settings->width;
    context->height = self->frame->height = (int)settings->height;
    self->frame->pts = 0;
    set_rates(context, settings);

    HC_TRY(set_options(self, settings->profile));
    if (!settings->has_constant_rate) HC_TRY(set_option(self, "crf", "20"));
    HC_TRY(checked(av.av_frame_get_buffer(self->frame, 0), "the encoder's frame cannot be made"));
    return checked(av.avcodec_open2(context, NULL, NULL), "the encoder refuses these settings");
}

static hc_status check_settings(const hc_video_settings *s) {
    enum {
        LEAST_SIDE = 16,
        LONGEST_INTERVAL = 65536,
        HIGHEST_FRAME_RATE = 240,
        MOST_KILOBITS = 614400
    };
    HC_REQUIRE(HC_MIN(s->width, s->height) >= LEAST_SIDE &&
                   HC_MAX(s->width, s->height) <= HC_LARGEST_VIDEO_SIDE && s->width % 2 == 0 &&
                   s->height % 2 == 0,
               HC_INVALID, "the video is %ux%u, and its sides must be even, and %d to %d", s->width,
               s->height, LEAST_SIDE, HC_LARGEST_VIDEO_SIDE);
    HC_REQUIRE(s->key_frame_interval <= LONGEST_INTERVAL, HC_INVALID,
               "the key frame interval is %u, and can be at most %d", s->key_frame_interval,
               LONGEST_INTERVAL);
    HC_REQUIRE(s->frames_per_second <= HIGHEST_FRAME_RATE, HC_INVALID,
               "the frame rate is %u, and can be at most %d", s->frames_per_second,
               HIGHEST_FRAME_RATE);
    HC_REQUIRE(s->kilobits_per_second <= MOST_KILOBITS, HC_INVALID,
               "the bit rate is %u kbit/s, and can be at most %d", s->kilobits_per_second,
               MOST_KILOBITS);
    return HC_OK;
}

hc_status hc_video_encoder_create(hc_codec codec, const hc_video_settings *settings,
                                  hc_video_codec **encoder) {
    HC_TRY(check_settings(settings));
    hc_video_codec *self = NULL;
    hc_status status = allocate(codec, true, &self);
    if (status == HC_OK) status = open_encoder(self, settings);
    return keep_if_made(status, self, encoder);
}

hc_status hc_video_encode(hc_video_codec *encoder, const hc_pixels *frame, bool forces_key_frame,
                          hc_bitstream *room) {
    static const char failure[] = "the frame cannot be encoded";
    AVFrame *input = encoder->frame;
    HC_TRY(checked(av.av_frame_make_writable(input), failure));
    hc_pixels planar = pixels_of(input, av.av_pix_fmt_desc_get(input->format));
    HC_TRY(hc_pixels_convert(frame, &planar, (hc_conversion){0}));

    input->pict_type = forces_key_frame ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_NONE;
    HC_TRY(checked(av.avcodec_send_frame(encoder->context, input), failure));
    input->pts++;
    HC_TRY(checked(av.avcodec_receive_packet(encoder->context, encoder->packet), failure));

    size_t size = (size_t)encoder->packet->size;
    HC_REQUIRE(size <= room->size, HC_INVALID,
               "the output buffer has %zu bytes, and the frame needs %zu", room->size, size);
    memcpy(room->data, encoder->packet->data, size);
    room->size = size;
    return HC_OK;
}
