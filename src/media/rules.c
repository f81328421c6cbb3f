#include "media/rules.h"

#include "base/rules.h"
#include "media/video.h"

hc_alignment hc_decoder_alignment(hc_codec codec) {
    if (hc_is_video(codec)) return HC_USUAL_ALIGNMENT;
    const hc_rule *width =
        codec == HC_JPEG ? &hc_rule_jpeg_width_stride : &hc_rule_png_width_stride;
    return (hc_alignment){.width = (uint32_t)hc_rule_value(width),
                          .height = (uint32_t)hc_rule_value(&hc_rule_image_height_stride)};
}

/* Where the picture's size is known, the message has the stride that suits it. */
static hc_status check_width_stride(const hc_rule *rule, const hc_picture *picture) {
    if (!picture->width || picture->format == PIXEL_FORMAT_UNKNOWN)
        return hc_rule_multiple(rule, "the width stride", picture->width_stride);

    uint32_t multiple = (uint32_t)hc_rule_value(rule);
    return hc_rule_check(rule, picture->width_stride % multiple == 0,
                         "it is %u, and should be %u for %u pixels of %s", picture->width_stride,
                         hc_picture_aligned_stride(picture, multiple), picture->width,
                         hc_picture_layout(picture)->name);
}

static hc_status check_usual_strides(const hc_picture *picture) {
    HC_TRY(check_width_stride(&hc_rule_picture_width_stride, picture));
    return hc_rule_multiple(&hc_rule_picture_height_stride, "the height stride",
                            picture->height_stride);
}

static hc_status check_sides(const hc_rule *largest, const hc_picture *picture) {
    uint32_t width = picture->width, height = picture->height;
    HC_OBEY(&hc_rule_image_smallest,
            HC_MIN(width, height) >= hc_rule_value(&hc_rule_image_smallest), "it is %ux%u", width,
            height);
    return hc_rule_check(largest, HC_MAX(width, height) <= hc_rule_value(largest), "it is %ux%u",
                         width, height);
}

/* ---- VPC ---- */

hc_status hc_media_check_vpc_picture(hc_dvpp_version version, const hc_picture *picture,
                                     bool is_whole_input) {
    HC_TRY(hc_picture_check(picture, HC_USUAL_ALIGNMENT));
    HC_TRY(check_usual_strides(picture));
    if (version != HC_DVPP_V1) return HC_OK;

    HC_TRY(hc_rule_at_least(&hc_rule_vpc_narrowest, "the width stride", picture->width_stride));
    HC_TRY(hc_rule_at_least(&hc_rule_vpc_lowest, "the height stride", picture->height_stride));

    const hc_pixel_layout *layout = hc_picture_layout(picture);
    bool is_420 = layout->x_factor == 2 && layout->y_factor == 2;
    const hc_rule *largest =
        is_whole_input && is_420 ? &hc_rule_vpc_largest_resized : &hc_rule_vpc_largest;
    HC_TRY(hc_rule_at_most(largest, "the width stride, in pixels,",
                           picture->width_stride / layout->pixel_bytes));
    return hc_rule_at_most(largest, "the height stride", picture->height_stride);
}

static hc_status check_scale(const char *side, int64_t from, int64_t to) {
    int64_t largest = from * hc_rule_value(&hc_rule_vpc_enlarging);
    int64_t smallest = hc_divide_up(from, hc_rule_value(&hc_rule_vpc_shrinking));
    HC_OBEY(&hc_rule_vpc_enlarging, to <= largest,
            "the %s goes from %lld to %lld, and can go up to %lld", side, (long long)from,
            (long long)to, (long long)largest);
    return hc_rule_check(&hc_rule_vpc_shrinking, to >= smallest,
                         "the %s goes from %lld to %lld, and can go down to %lld", side,
                         (long long)from, (long long)to, (long long)smallest);
}

hc_status hc_media_check_scaling(hc_dvpp_version version, hc_rect from, hc_rect to) {
    if (version != HC_DVPP_V1) return HC_OK;
    HC_TRY(check_scale("width", from.width, to.width));
    return check_scale("height", from.height, to.height);
}

static hc_status check_edges(hc_rect area, const char *what) {
    uint32_t right = area.left + area.width - 1, bottom = area.top + area.height - 1;
    HC_OBEY(&hc_rule_area_even_start, area.left % 2 == 0, "the %s's left is %u, and could be %u",
            what, area.left, area.left - 1);
    HC_OBEY(&hc_rule_area_even_start, area.top % 2 == 0, "the %s's top is %u, and could be %u",
            what, area.top, area.top - 1);
    HC_OBEY(&hc_rule_area_odd_end, right % 2 == 1, "the %s's right is %u, and could be %u", what,
            right, right ? right - 1 : 1);
    return hc_rule_check(&hc_rule_area_odd_end, bottom % 2 == 1,
                         "the %s's bottom is %u, and could be %u", what, bottom,
                         bottom ? bottom - 1 : 1);
}

hc_status hc_media_check_crop_area(hc_rect area) {
    HC_TRY(check_edges(area, "crop area"));
    HC_TRY(hc_rule_at_least(&hc_rule_crop_narrowest, "its width", area.width));
    return hc_rule_at_least(&hc_rule_crop_lowest, "its height", area.height);
}

hc_status hc_media_check_paste_area(hc_rect area) {
    HC_TRY(hc_rule_multiple(&hc_rule_paste_left, "its left", area.left));
    return check_edges(area, "paste area");
}

/* ---- Encoders and decoders ---- */

hc_status hc_media_check_encoder_input(hc_codec codec, const hc_picture *picture) {
    HC_TRY(hc_picture_check(picture, HC_USUAL_ALIGNMENT));
    if (codec != HC_JPEG) return HC_OK;
    HC_TRY(check_width_stride(&hc_rule_picture_width_stride, picture));
    return check_sides(&hc_rule_jpeg_largest, picture);
}

hc_status hc_media_check_decoder_number(uint32_t number) {
    return hc_rule_at_most(&hc_rule_decoder_number, "it", number);
}

hc_status hc_media_check_decoder_output(hc_dvpp_version version, hc_codec codec,
                                        const hc_picture *output) {
    const hc_pixel_layout *layout;
    HC_REQUIRE(output->address, HC_NULL_ARGUMENT, "its address is NULL");
    HC_REQUIRE(output->size > 0, HC_INVALID, "its size is 0");
    if (output->format != PIXEL_FORMAT_UNKNOWN)
        HC_TRY(hc_pixel_layout_find(output->format, &layout));

    if (hc_is_video(codec)) return check_usual_strides(output);
    if (version != HC_DVPP_V1) return HC_OK;
    HC_TRY(check_width_stride(
        codec == HC_JPEG ? &hc_rule_jpeg_width_stride : &hc_rule_png_width_stride, output));
    return hc_rule_multiple(&hc_rule_image_height_stride, "the height stride",
                            output->height_stride);
}

static hc_status check_source(hc_codec codec, const hc_picture *own) {
    hc_status status = HC_OK;
    if (hc_is_video(codec))
        status = hc_rule_at_most(&hc_rule_video_largest, "its longer side",
                                 HC_MAX(own->width, own->height));
    else
        status = check_sides(codec == HC_JPEG ? &hc_rule_jpeg_largest : &hc_rule_png_largest, own);
    if (status == HC_OK) status = hc_picture_check_sides(own);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "the input");
}

/* A video decoder scales to the size that is asked for. The others only round an odd side up. */
static uint32_t decoded_side(hc_codec codec, uint32_t own, uint32_t asked) {
    bool is_rounded_up = own % 2 == 1 && asked == own + 1;
    return asked && (hc_is_video(codec) || is_rounded_up) ? asked : own;
}

hc_status hc_media_lay_out_decoded(hc_dvpp_version version, hc_codec codec, const hc_picture *own,
                                   hc_picture *output) {
    HC_TRY(check_source(codec, own));
    if (output->format == PIXEL_FORMAT_UNKNOWN) output->format = own->format;
    output->width = decoded_side(codec, own->width, output->width);
    output->height = decoded_side(codec, own->height, output->height);
    HC_TRY(hc_picture_check_sides(output));

    /* Programs size and read the buffer by the chip's strides, whatever they have described. */
    bool ignores_strides = version == HC_DVPP_V1 && !hc_is_video(codec);
    hc_picture aligned = *output;
    hc_picture_align(&aligned, hc_decoder_alignment(codec));
    if (ignores_strides || !output->width_stride) output->width_stride = aligned.width_stride;
    if (ignores_strides || !output->height_stride) output->height_stride = aligned.height_stride;
    return HC_OK;
}
