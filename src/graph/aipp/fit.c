/* Fitting a block's settings to a model's input. */
#include <string.h>

#include "graph/aipp/aipp.h"
#include "ops/compose/aipp.h"

static const int64_t bytes_per_pixel[] = {1, 3, 4, 1};

static hc_status fit_side(hc_arena *arena, hc_attrs *settings, int d, int64_t low, int64_t high) {
    const struct side *s = &sides[d];
    bool crops = is_on(*settings, "crop"), resizes = is_on(*settings, "resize");
    int64_t lead = amount(*settings, "padding", s->lead),
            trail = amount(*settings, "padding", s->trail);
    if (low != high) {
        HC_CHECK(!crops && !resizes && !lead && !trail,
                 "an image whose size varies cannot be cropped, resized or padded");
        return hc_attrs_merge(arena, *settings, HC_ATTRS(HC_REAL(s->source, 0)), settings);
    }
    int64_t wanted = low - lead - trail, start = amount(*settings, "crop", s->start);
    int64_t source = amount(*settings, NULL, s->source), crop = amount(*settings, "crop", s->crop),
            resize = amount(*settings, "resize", s->resize);
    if (!source) source = start + (crop ? crop : wanted);
    if (!crop) crop = crops ? wanted : source;
    if (!resize) resize = resizes ? wanted : crop;
    HC_CHECK(HC_MIN(lead, trail) >= 0 && start >= 0 && crop > 0 && start + crop <= source,
             "%s is %lld, and %lld pixels are taken from position %lld", s->source,
             (long long)source, (long long)crop, (long long)start);
    HC_CHECK(resize == wanted, "it gives a %s of %lld, and the model takes %lld",
             d == HEIGHT ? "height" : "width", (long long)(resize + lead + trail), (long long)low);
    return hc_attrs_merge(arena, *settings,
                          HC_ATTRS(HC_REAL(s->source, (double)source),
                                   HC_REAL(s->crop, (double)crop),
                                   HC_REAL(s->resize, (double)resize)),
                          settings);
}

static bool holds_colours(const hc_shape_range *range, int axis) {
    return range->low[axis] == range->high[axis] &&
           (range->low[axis] == 1 || range->low[axis] == 3);
}

hc_status hc_aipp_fit(hc_arena *arena, hc_attrs *settings, const hc_port *input) {
    const hc_shape_range *range = &input->range;
    const char *mode = hc_attr_string(*settings, "aipp_mode", "missing");
    int format;
    HC_CHECK(strcmp(mode, "static") == 0, "aipp_mode is %s, and only static is supported", mode);
    HC_CHECK(!is_on(*settings, "single_line_mode") && !is_on(*settings, "support_rotation"),
             "single_line_mode and support_rotation are not supported");
    HC_TRY(read_format(*settings, &format));
    HC_CHECK(range->rank == 4 && (holds_colours(range, 1) || holds_colours(range, 3)),
             "the input %s is not a batch of images with 1 or 3 channels", HC_RANGE(range));
    bool last = !holds_colours(range, 1);
    int64_t channels = range->low[last ? 3 : 1];
    HC_CHECK(format != YUV400 || channels == 1, "YUV400_U8 has one channel, and the model takes %s",
             HC_RANGE(range));
    for (int d = HEIGHT; d <= WIDTH; d++)
        HC_TRY(fit_side(arena, settings, d, range->low[2 - last + d], range->high[2 - last + d]));
    return hc_attrs_merge(arena, *settings,
                          HC_ATTRS(HC_INT("model_channels", channels),
                                   HC_INT("model_channels_last", last),
                                   HC_INT("model_type", input->dtype)),
                          settings);
}

hc_status hc_aipp_source_shape(hc_attrs settings, hc_shape_range *range) {
    int format, first = is_on(settings, "model_channels_last") ? 1 : 2;
    HC_TRY(read_format(settings, &format));
    for (int64_t *const *bound = (int64_t *[]){range->low, range->high, NULL}; *bound; bound++) {
        int64_t *dims = *bound;
        for (int d = HEIGHT; d <= WIDTH; d++) {
            int64_t given = amount(settings, NULL, sides[d].source),
                    size = given ? given : dims[first + d];
            HC_CHECK(format != YUV420SP || size % 2 == 0 ||
                         range->low[first + d] != range->high[first + d] || size == HC_NO_BOUND,
                     "a YUV420SP_U8 image cannot have a side of %lld, which is odd",
                     (long long)size);
            dims[1 + d] = format == YUV420SP && d == HEIGHT && size > 0 ? size / 2 * 3 : size;
        }
        dims[3] = bytes_per_pixel[format];
    }
    return hc_range_check(range);
}
