/* What the chip's media engines refuse, and how they lay pictures out. */
#pragma once

#include "media/picture.h"

/* The two interfaces reach engines of different generations. */
typedef enum hc_dvpp_version { HC_DVPP_V1, HC_DVPP_V2 } hc_dvpp_version;

typedef enum hc_codec { HC_NO_CODEC, HC_H264, HC_H265, HC_JPEG, HC_PNG } hc_codec;

static inline bool hc_is_video(hc_codec codec) {
    return codec == HC_H264 || codec == HC_H265;
}

/* Of VPC, of the encoders and of the video decoder. */
#define HC_USUAL_ALIGNMENT ((hc_alignment){.width = 16, .height = 2})

hc_alignment hc_decoder_alignment(hc_codec codec);

/* These two include hc_picture_check. */
hc_status hc_media_check_vpc_picture(hc_dvpp_version version, const hc_picture *picture,
                                     bool is_whole_input);
hc_status hc_media_check_encoder_input(hc_codec codec, const hc_picture *picture);

hc_status hc_media_check_scaling(hc_dvpp_version version, hc_rect from, hc_rect to);
/* For version 1's areas. */
hc_status hc_media_check_crop_area(hc_rect area);
hc_status hc_media_check_paste_area(hc_rect area);
hc_status hc_media_check_decoder_number(uint32_t number);

/* What can be said of a decoder's output before the file has been seen. */
hc_status hc_media_check_decoder_output(hc_dvpp_version version, hc_codec codec,
                                        const hc_picture *output);
/* Completes it with what the file or the frame holds: a size, and the format that suits it. It
 * does not look at the buffer. */
hc_status hc_media_lay_out_decoded(hc_dvpp_version version, hc_codec codec, const hc_picture *own,
                                   hc_picture *output);
