/* Looking at one block's settings, for fitting them to a model and for composing them. */
#pragma once

#include "ops/define.h"

enum { YUV420SP, RGB888, XRGB8888, YUV400 };
enum { HEIGHT, WIDTH };

static const struct side {
    const char *source, *start, *crop, *resize, *lead, *trail;
} sides[] = {
    [HEIGHT] = {.source = "src_image_size_h",
                .start = "load_start_pos_h",
                .crop = "crop_size_h",
                .resize = "resize_output_h",
                .lead = "top_padding_size",
                .trail = "bottom_padding_size"},
    [WIDTH] = {.source = "src_image_size_w",
               .start = "load_start_pos_w",
               .crop = "crop_size_w",
               .resize = "resize_output_w",
               .lead = "left_padding_size",
               .trail = "right_padding_size"},
};

static inline bool is_on(hc_attrs settings, const char *name) {
    return hc_attr_real(settings, name, 0) != 0;
}

/* A number of pixels. 0 if the switch `control` is given and off, and -1 if it is out of range. */
static inline int64_t amount(hc_attrs settings, const char *control, const char *name) {
    double number = !control || is_on(settings, control) ? hc_attr_real(settings, name, 0) : 0;
    return number >= INT32_MIN && number <= INT32_MAX ? (int64_t)number : -1;
}

static inline hc_status read_format(hc_attrs settings, int *format) {
    static const char *const formats[] = {"YUV420SP_U8", "RGB888_U8", "XRGB8888_U8", "YUV400_U8",
                                          NULL};
    HC_CHECK(hc_attr_find(settings, "input_format"), "input_format is missing");
    return hc_attr_choice(settings, "input_format", formats, format);
}
