/* A picture as a program describes it: a pixel format, a size and strides, in device memory.
 * A picture that will not do gives HC_INVALID, and a message with the value that would. */
#pragma once

#include "media/pixels.h"
#include "runtime/task.h"

/* Our own limit, which holds with the chips' rules lifted too. */
enum { HC_LARGEST_SIDE = 16384 };

typedef struct hc_pixel_layout {
    const char *name;
    acldvppPixelFormat format;
    bool is_rgb;
    int components;
    uint32_t pixel_bytes;        /* in the first plane */
    uint32_t x_factor, y_factor; /* of the chroma */
    bool is_semiplanar;          /* pairs of chroma follow all the luma */
    uint8_t offsets[HC_MAX_COMPONENTS];
} hc_pixel_layout;

hc_status hc_pixel_layout_find(acldvppPixelFormat format, const hc_pixel_layout **layout);

typedef struct hc_picture {
    acldvppPixelFormat format;
    uint32_t width, height;
    uint32_t width_stride;  /* in bytes */
    uint32_t height_stride; /* in rows */
    void *address;
    size_t size; /* of the buffer, which may be more than is needed */
} hc_picture;

/* What an engine rounds the width and the height up to, to get the strides. */
typedef struct hc_alignment {
    uint32_t width, height;
} hc_alignment;

/* All that follows needs a known format. */

const hc_pixel_layout *hc_picture_layout(const hc_picture *picture);
uint32_t hc_picture_aligned_stride(const hc_picture *picture, uint32_t width_alignment);
/* Gives it the least strides. Its sides must have passed hc_picture_check_sides. */
void hc_picture_align(hc_picture *picture, hc_alignment alignment);
size_t hc_picture_needed_size(const hc_picture *picture);

hc_status hc_picture_check_sides(const hc_picture *picture);
/* That its sides, strides and size agree. The alignment only shapes the advice. */
hc_status hc_picture_check(const hc_picture *picture, hc_alignment alignment);

static inline hc_rect hc_picture_rect(const hc_picture *picture) {
    return (hc_rect){.width = picture->width, .height = picture->height};
}

/* The rest need a picture that has passed the check, and a rectangle inside it. */

/* `data` is where the tasks see the picture's address. */
hc_pixels hc_picture_pixels(const hc_picture *picture, uint8_t *data);

static inline size_t hc_picture_access_count(const hc_picture *picture) {
    return hc_picture_layout(picture)->is_semiplanar ? 2 : 1;
}

/* Declares the bytes of the rectangle, and no others. */
hc_status hc_picture_open(const hc_picture *picture, hc_rect rect, hc_access_mode mode,
                          hc_access *accesses);
/* The whole picture, given the accesses that were opened for the rectangle. */
hc_pixels hc_picture_opened(const hc_picture *picture, hc_rect rect, const hc_access *accesses);

/* For a file or a packet. On a board it may also lie in the program's own memory. */
hc_status hc_bitstream_open(const void *address, size_t size, hc_access_mode mode,
                            hc_access *access);

/* Takes over the task, and submits it if `status` says that its accesses opened. */
hc_status hc_media_submit(hc_stream *stream, hc_task *task, hc_status status);
