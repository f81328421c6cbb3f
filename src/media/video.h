/* H.264 and H.265, on libavcodec. It is loaded when the first codec is made. A codec serves one
 * thread at a time, and keeps no frames in flight on threads of its own: a program may wait for
 * each frame before it sends the next. */
#pragma once

#include "media/codecs.h"
#include "media/rules.h"

enum { HC_LARGEST_VIDEO_SIDE = 4096 };

typedef struct hc_video_codec hc_video_codec;

/* Accepts NULL. */
void hc_video_codec_destroy(hc_video_codec *codec);

/* ---- Decoding ---- */

hc_status hc_video_decoder_create(hc_codec codec, hc_video_codec **decoder);

/* One frame's packet, in Annex B form. Its frame will carry the number. After a failure the decoder
 * goes on, and may still give what it made of that frame. */
hc_status hc_video_decoder_feed(hc_video_codec *decoder, hc_bitstream packet, int64_t number);
/* The stream has ended, so the frames that were held back for reordering come out. */
void hc_video_decoder_drain(hc_video_codec *decoder);
/* Forgets all, for another stream. */
void hc_video_decoder_restart(hc_video_codec *decoder);

typedef struct hc_video_frame {
    int64_t number;
    hc_status status; /* a failure has set this thread's message */
    hc_pixels pixels; /* until the next call */
} hc_video_frame;

/* In display order. False if no frame is ready. */
bool hc_video_decoder_next(hc_video_codec *decoder, hc_video_frame *frame);

/* ---- Encoding ---- */

typedef enum hc_h264_profile { HC_H264_BASELINE, HC_H264_MAIN, HC_H264_HIGH } hc_h264_profile;

/* The last three take a default where they are 0. */
typedef struct hc_video_settings {
    hc_h264_profile profile;
    uint32_t width, height;
    bool has_constant_rate;
    uint32_t key_frame_interval, frames_per_second, kilobits_per_second;
} hc_video_settings;

hc_status hc_video_encoder_create(hc_codec codec, const hc_video_settings *settings,
                                  hc_video_codec **encoder);
/* Each frame gives one packet at once, to which this shortens the room. */
hc_status hc_video_encode(hc_video_codec *encoder, const hc_pixels *frame, bool forces_key_frame,
                          hc_bitstream *room);
