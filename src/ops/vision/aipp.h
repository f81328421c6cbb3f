/* AIPP: looking at one block's settings, and the steps that they stand for. */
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

/* ---- What is done to one image. Static AIPP makes it from settings, and dynamic AIPP's is set by
 * the program. Pairs are by HEIGHT and WIDTH, and switches are 0 or 1. ---- */

typedef struct hc_aipp_steps {
    uint32_t mark; /* HC_AIPP_MARK, so that a buffer which was never set is noticed */
    int32_t format;
    int32_t source[2];
    int32_t swaps_channels, swaps_alpha;
    int32_t crops, start[2], crop[2];
    int32_t converts;
    float matrix[3][3]; /* in 256ths */
    float input_bias[3], output_bias[3];
    int32_t resizes, resized[2];
    float mean[3], least[3], scale[3];
    int32_t pads, lead[2], trail[2];
    float padding_value;
} hc_aipp_steps;

enum { HC_AIPP_MARK = 0x50504941 };
/* A model's input for dynamic AIPP has this many bytes for each image. Models store the number. */
enum { HC_AIPP_RECORD_SIZE = 256 };
static_assert(sizeof(hc_aipp_steps) <= HC_AIPP_RECORD_SIZE, "stored models have no more room");

/* What the model takes. */
typedef struct hc_aipp_target {
    int64_t sides[2];
    int64_t channels;
} hc_aipp_target;

/* What holds for any model. */
hc_status hc_aipp_check_source(const hc_aipp_steps *steps);
/* Needs steps that have passed that. */
size_t hc_aipp_image_size(const hc_aipp_steps *steps);
/* Includes the first check. */
hc_status hc_aipp_check(const hc_aipp_steps *steps, const hc_aipp_target *target);
