/* Fitting a block's settings to a model's input. */
#include <string.h>

#include "acl/acl_mdl.h"
#include "graph/aipp/aipp.h"
#include "ops/vision/aipp.h"

static const int64_t bytes_per_pixel[] = {
    [YUV420SP] = 1, [RGB888] = 3, [XRGB8888] = 4, [YUV400] = 1};

/* `side` is HEIGHT or WIDTH, and the model takes from `low` to `high` pixels along it. */
static hc_status fit_side(hc_arena *arena, hc_attrs *settings, int side, int64_t low,
                          int64_t high) {
    const struct side *names = &sides[side];
    bool crops = is_on(*settings, "crop"), resizes = is_on(*settings, "resize");
    int64_t lead = amount(*settings, "padding", names->lead);
    int64_t trail = amount(*settings, "padding", names->trail);
    if (low != high) {
        HC_CHECK(!crops && !resizes && !lead && !trail,
                 "an image whose size varies cannot be cropped, resized or padded");
        return hc_attrs_merge(arena, *settings, HC_ATTRS(HC_REAL(names->source, 0)), settings);
    }

    int64_t start = amount(*settings, "crop", names->start);
    int64_t source = amount(*settings, NULL, names->source);
    int64_t crop = amount(*settings, "crop", names->crop);
    int64_t resize = amount(*settings, "resize", names->resize);

    /* A size that is not given is whatever leads to the model's. */
    int64_t unpadded = low - lead - trail;
    if (!source) source = start + (crop ? crop : unpadded);
    if (!crop) crop = crops ? unpadded : source;
    if (!resize) resize = resizes ? unpadded : crop;

    HC_CHECK(HC_MIN(lead, trail) >= 0 && start >= 0 && crop > 0 && start + crop <= source,
             "%s is %lld, and %lld pixels are taken from position %lld", names->source,
             (long long)source, (long long)crop, (long long)start);
    HC_CHECK(resize == unpadded, "it gives a %s of %lld, and the model takes %lld",
             side == HEIGHT ? "height" : "width", (long long)(resize + lead + trail),
             (long long)low);

    hc_attrs sizes =
        HC_ATTRS(HC_REAL(names->source, (double)source), HC_REAL(names->crop, (double)crop),
                 HC_REAL(names->resize, (double)resize));
    return hc_attrs_merge(arena, *settings, sizes, settings);
}

/* In the model's input. */
static int axis_of(int side, bool channels_last) {
    int height_axis = channels_last ? 1 : 2;
    return height_axis + side;
}

static bool holds_colours(const hc_shape_range *range, int axis) {
    return range->low[axis] == range->high[axis] &&
           (range->low[axis] == 1 || range->low[axis] == 3);
}

bool hc_aipp_is_dynamic(hc_attrs settings) {
    return strcmp(hc_attr_string(settings, "aipp_mode", ""), "dynamic") == 0;
}

hc_status hc_aipp_parameter_port(hc_arena *arena, const hc_port *images, size_t number,
                                 hc_port *port) {
    int64_t batch = images->range.high[0];
    HC_CHECK(hc_range_is_bounded(&images->range),
             "dynamic AIPP needs a batch size that has a limit");
    *port = (hc_port){.name = number ? hc_arena_printf(arena, ACL_DYNAMIC_AIPP_NAME "_%zu", number)
                                     : ACL_DYNAMIC_AIPP_NAME,
                      .format = ACL_FORMAT_ND,
                      .dtype = ACL_UINT8,
                      .range = {.rank = 2,
                                .low = {batch, HC_AIPP_RECORD_SIZE},
                                .high = {batch, HC_AIPP_RECORD_SIZE}}};
    return port->name ? HC_OK : HC_NO_MEMORY;
}

static hc_status fit_dynamic(hc_arena *arena, hc_attrs *settings, const hc_shape_range *range,
                             bool channels_last) {
    int height = axis_of(HEIGHT, channels_last), width = axis_of(WIDTH, channels_last);
    HC_CHECK(amount(*settings, NULL, "max_src_image_size") > 0,
             "dynamic AIPP needs max_src_image_size, the most bytes that a raw image has");
    HC_CHECK(range->low[height] == range->high[height] && range->low[width] == range->high[width],
             "dynamic AIPP needs a fixed height and width, and the input is %s", HC_RANGE(range));

    hc_attrs of_model = HC_ATTRS(HC_INT("model_height", range->low[height]),
                                 HC_INT("model_width", range->low[width]));
    return hc_attrs_merge(arena, *settings, of_model, settings);
}

static hc_status fit_static(hc_arena *arena, hc_attrs *settings, const hc_shape_range *range,
                            bool channels_last) {
    int format;
    HC_TRY(read_format(*settings, &format));
    HC_CHECK(format != YUV400 || range->low[channels_last ? 3 : 1] == 1,
             "YUV400_U8 has one channel, and the model takes %s", HC_RANGE(range));

    for (int side = HEIGHT; side <= WIDTH; side++) {
        int axis = axis_of(side, channels_last);
        HC_TRY(fit_side(arena, settings, side, range->low[axis], range->high[axis]));
    }
    return HC_OK;
}

hc_status hc_aipp_fit(hc_arena *arena, hc_attrs *settings, const hc_port *input) {
    const char *mode = hc_attr_string(*settings, "aipp_mode", "missing");
    bool is_dynamic = hc_aipp_is_dynamic(*settings);
    HC_CHECK(is_dynamic || strcmp(mode, "static") == 0,
             "aipp_mode is %s, and must be static or dynamic", mode);
    HC_CHECK(!is_on(*settings, "single_line_mode") && !is_on(*settings, "support_rotation"),
             "single_line_mode and support_rotation are not supported");

    const hc_shape_range *range = &input->range;
    HC_CHECK(range->rank == 4 && (holds_colours(range, 1) || holds_colours(range, 3)),
             "the input %s is not a batch of images with 1 or 3 channels", HC_RANGE(range));
    bool channels_last = !holds_colours(range, 1);
    int64_t channels = range->low[channels_last ? 3 : 1];
    HC_TRY(is_dynamic ? fit_dynamic(arena, settings, range, channels_last)
                      : fit_static(arena, settings, range, channels_last));

    hc_attrs of_model =
        HC_ATTRS(HC_INT("model_channels", channels), HC_INT("model_channels_last", channels_last),
                 HC_INT("model_type", input->dtype));
    return hc_attrs_merge(arena, *settings, of_model, settings);
}

bool hc_aipp_has_chroma_rows(hc_attrs settings) {
    int format;
    return !hc_aipp_is_dynamic(settings) && read_format(settings, &format) == HC_OK &&
           format == YUV420SP;
}

/* A YUV420SP image has half as many rows again, for its chroma. */
static int64_t stored_length(int format, int side, int64_t pixels) {
    bool has_chroma_rows = format == YUV420SP && side == HEIGHT && pixels > 0;
    return has_chroma_rows ? pixels / 2 * 3 : pixels;
}

/* A static raw image is batch, height, width, and the bytes of a pixel. */
hc_status hc_aipp_source_shape(hc_attrs settings, hc_shape_range *range) {
    if (hc_aipp_is_dynamic(settings)) {
        int64_t bytes = amount(settings, NULL, "max_src_image_size");
        *range = (hc_shape_range){
            .rank = 2, .low = {range->low[0], bytes}, .high = {range->high[0], bytes}};
        return hc_range_check(range);
    }

    int format;
    HC_TRY(read_format(settings, &format));

    const hc_shape_range model = *range;
    for (int side = HEIGHT; side <= WIDTH; side++) {
        int axis = axis_of(side, is_on(settings, "model_channels_last"));
        int64_t given = amount(settings, NULL, sides[side].source);
        int64_t low = given ? given : model.low[axis];
        int64_t high = given ? given : model.high[axis];

        bool is_odd = low == high && low % 2 != 0;
        HC_CHECK(format != YUV420SP || !is_odd,
                 "a YUV420SP_U8 image cannot have a side of %lld, which is odd", (long long)low);
        range->low[1 + side] = stored_length(format, side, low);
        range->high[1 + side] = stored_length(format, side, high);
    }

    range->low[3] = range->high[3] = bytes_per_pixel[format];
    return hc_range_check(range);
}
