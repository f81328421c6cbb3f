/* Decoding and encoding single images, by the chip's rules, and as tasks on the program's streams.
 */
#pragma once

#include "base/sync.h"
#include "media/codecs.h"
#include "media/rules.h"

/* What a program is told of a picture that could not be decoded, or a frame that was not encoded.
 */
enum { HC_MEDIA_FAILED = 1 };

/* The object behind an acldvppPicDesc. A decoder completes it on another thread. */
typedef struct hc_picture_desc {
    hc_object object;
    hc_spinlock lock; /* for the next two */
    hc_picture picture;
    uint32_t result_code;
} hc_picture_desc;

hc_picture hc_picture_desc_read(hc_picture_desc *desc);
/* Gives it the decoded picture's format, sides and strides, unless the decoder failed. */
void hc_picture_desc_complete(hc_picture_desc *desc, const hc_picture *decoded, hc_status status);

/* For a file in host memory, which the calling thread reads. */
hc_status hc_image_inspect(hc_codec codec, const void *address, size_t size, hc_image_info *info);
/* The picture that decoding to a format would give, with the size that it needs. */
hc_status hc_image_predict(hc_codec codec, const hc_image_info *info, acldvppPixelFormat format,
                           hc_picture *picture);

/* A decoder learns the picture's size only as it runs, so it declares the whole buffer. */
hc_status hc_decoder_output_open(hc_dvpp_version version, hc_codec codec, const hc_picture *output,
                                 hc_access *access);
/* For a task. Completes the output, whose buffer is at `data`. */
hc_status hc_image_decode(hc_dvpp_version version, hc_codec codec, hc_bitstream file,
                          hc_picture *output, uint8_t *data);

static inline hc_bitstream hc_bitstream_of(const hc_access *access) {
    return (hc_bitstream){.data = hc_place_data(access->place), .size = hc_access_bytes(access)};
}

/* These two are version 1's. The label lasts as long as the process. */

hc_status hc_image_submit_decoding(hc_stream *stream, const char *label, hc_codec codec,
                                   hc_bitstream file, hc_picture_desc *output);
/* *size is the room, until the task stores the file's length there. */
hc_status hc_image_submit_encoding(hc_stream *stream, const char *label, const hc_picture *input,
                                   uint32_t quality, const void *address, uint32_t *size);
