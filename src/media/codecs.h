/* JPEG and PNG files in memory. A damaged one gives HC_INVALID, with the library's reason. */
#pragma once

#include "media/picture.h"

typedef struct hc_bitstream {
    uint8_t *data;
    size_t size;
} hc_bitstream;

typedef struct hc_image_info {
    hc_picture picture; /* its size, and the format that loses nothing */
    int components;
    acldvppJpegFormat subsampling;
} hc_image_info;

hc_status hc_jpeg_inspect(hc_bitstream file, hc_image_info *info);
hc_status hc_png_inspect(hc_bitstream file, hc_image_info *info);

/* `to` has the size that inspecting gave. */
hc_status hc_jpeg_decode(hc_bitstream file, const hc_pixels *to);
hc_status hc_png_decode(hc_bitstream file, const hc_pixels *to);

enum { HC_BEST_QUALITY = 100 };

/* Shortens the room to the file. */
hc_status hc_jpeg_encode(const hc_pixels *from, uint32_t quality, hc_bitstream *room);
/* Room that is enough for any content, as a JPEG file or as a frame of video. */
size_t hc_encoded_size_bound(const hc_picture *picture);
