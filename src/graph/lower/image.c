/* AIPP: from raw 8-bit images to a model's input. The steps are channel swap, crop, colour
 * conversion, resize, scaling and padding, all with channels last. */
#include <stdio.h>
#include <string.h>

#include "graph/aipp.h"
#include "graph/lower/lower.h"

enum { YUV420SP, RGB888, XRGB8888, YUV400 };
enum { HEIGHT, WIDTH };

static const char *const formats[] = {"YUV420SP_U8", "RGB888_U8", "XRGB8888_U8", "YUV400_U8", NULL};
static const int64_t bytes_per_pixel[] = {1, 3, 4, 1};

static const struct side {
    const char *source, *start, *crop, *resize, *lead, *trail;
} sides[] = {
    {"src_image_size_h", "load_start_pos_h", "crop_size_h", "resize_output_h", "top_padding_size",
     "bottom_padding_size"},
    {"src_image_size_w", "load_start_pos_w", "crop_size_w", "resize_output_w", "left_padding_size",
     "right_padding_size"},
};

static bool is_on(hc_attrs settings, const char *name) {
    return hc_attr_real(settings, name, 0) != 0;
}

/* 0 if its switch is off. */
static int64_t amount(hc_attrs settings, const char *control, const char *name) {
    double number = !control || is_on(settings, control) ? hc_attr_real(settings, name, 0) : 0;
    return number >= INT32_MIN && number <= INT32_MAX ? (int64_t)number : -1;
}

static hc_status read_format(hc_attrs settings, int *format) {
    HC_CHECK(hc_attr_find(settings, "input_format"), "input_format is missing");
    return hc_attr_choice(settings, "input_format", formats, format);
}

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

static hc_value *swap_channels(hc_lowering *l, hc_value *x) {
    if (!is_on(l->attrs, "rbuv_swap_switch")) return x;
    return hc_emit_op(l, "Slice",
                      HC_ATTRS(HC_INT("starts", -1), HC_INT("ends", -HC_MAX_RANK),
                               HC_INT("axes", -1), HC_INT("steps", -1)),
                      &x, 1);
}

static hc_value *unpack(hc_lowering *l, int format) {
    hc_value *x = l->in[0];
    int64_t n = x->tensor.dims[0], h = x->tensor.dims[1] / 3 * 2, w = x->tensor.dims[2],
            first = !is_on(l->attrs, "ax_swap_switch");
    if (format != YUV420SP)
        return swap_channels(l, format == XRGB8888 ? hc_emit_slice(l, x, 3, first, first + 3) : x);
    hc_value *chroma = swap_channels(l, hc_emit_reshape(l, hc_emit_slice(l, x, 1, h, INT64_MAX),
                                                        HC_LIST(n, h / 2, 1, w / 2, 1, 2)));
    chroma = hc_emit_reshape(l, hc_emit_expand(l, chroma, HC_LIST(1, 1, 2, 1, 2, 1)),
                             HC_LIST(n, h, w, 2));
    return HC_OP_WITH(l, "Concat", HC_INT("axis", 3), hc_emit_slice(l, x, 1, 0, h), chroma);
}

/* The settings PREFIX0, PREFIX1 and PREFIX2, as a list. */
static hc_value *emit_triple(hc_lowering *l, const char *prefix, const double *defaults,
                             int64_t count) {
    hc_value *parts[3];
    for (int i = 0; i < 3; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", prefix, i);
        parts[i] = hc_emit_along(
            l, hc_emit_number(l, ACL_FLOAT, hc_attr_real(l->attrs, name, defaults[i])), 0, 1);
    }
    return hc_emit_slice(l, hc_emit_op(l, "Concat", HC_NO_ATTRS, parts, 3), 0, 0, count);
}

static const double zeros[3], ones[] = {1, 1, 1};

static hc_value *convert_colours(hc_lowering *l, hc_value *x, bool from_yuv) {
    static const double yuv_bias[] = {16, 128, 128};
    static const double matrices[2][3][3] = {{{66, 129, 25}, {-38, -74, 112}, {112, -94, -18}},
                                             {{298, 516, 0}, {298, -100, -208}, {298, 0, 409}}};
    hc_value *rows[3];
    for (int r = 0; r < 3; r++)
        rows[r] = emit_triple(l, (const char *[]){"matrix_r0c", "matrix_r1c", "matrix_r2c"}[r],
                              matrices[from_yuv][r], 3);
    hc_value *matrix =
        hc_emit_reshape(l, hc_emit_op(l, "Concat", HC_NO_ATTRS, rows, 3), HC_LIST(3, 3));
    x = HC_OP(l, "Sub", x, emit_triple(l, "input_bias_", from_yuv ? yuv_bias : zeros, 3));
    x = HC_OP(l, "Floor",
              HC_OP_WITH(l, "MatMul", HC_INT("transB", 1), x, hc_emit_by(l, "Div", matrix, 256)));
    x = HC_OP(l, "Add", x, emit_triple(l, "output_bias_", from_yuv ? zeros : yuv_bias, 3));
    return HC_OP(l, "Clip", x, hc_emit_number(l, ACL_FLOAT, 0), hc_emit_number(l, ACL_FLOAT, 255));
}

static hc_status resize(hc_lowering *l, hc_value **x) {
    hc_value *sizes;
    int64_t *size;
    HC_TRY(hc_emit_table(l, ACL_INT64, HC_LIST(2), &sizes, &size));
    for (int d = HEIGHT; d <= WIDTH; d++) size[d] = amount(l->attrs, NULL, sides[d].resize);
    *x = hc_emit_op(l, "Resize",
                    HC_ATTRS(HC_STRING("mode", "linear"), HC_INTS("axes", ((int64_t[]){1, 2}), 2)),
                    HC_VALUES(*x, NULL, NULL, sizes));
    return HC_OK;
}

static hc_status aipp(hc_lowering *l) {
    int format;
    int64_t channels = hc_attr_int(l->attrs, "model_channels", 3), pads[8] = {0};
    HC_TRY(read_format(l->attrs, &format));
    hc_value *x = unpack(l, format);
    for (int d = HEIGHT; d <= WIDTH; d++) {
        int64_t start = amount(l->attrs, "crop", sides[d].start);
        if (is_on(l->attrs, "crop"))
            x = hc_emit_slice(l, x, 1 + d, start, start + amount(l->attrs, NULL, sides[d].crop));
        pads[1 + d] = amount(l->attrs, "padding", sides[d].lead);
        pads[5 + d] = amount(l->attrs, "padding", sides[d].trail);
    }
    x = hc_emit_cast(l, x, ACL_FLOAT);
    if (is_on(l->attrs, "csc_switch") && format != YUV400)
        x = convert_colours(l, x, format == YUV420SP);
    x = hc_emit_slice(l, x, 3, 0, channels);
    if (is_on(l->attrs, "resize")) HC_TRY(resize(l, &x));
    x = HC_OP(l, "Sub", x,
              HC_OP(l, "Add", emit_triple(l, "mean_chn_", zeros, channels),
                    emit_triple(l, "min_chn_", zeros, channels)));
    x = HC_OP(l, "Mul", x, emit_triple(l, "var_reci_chn_", ones, channels));
    if (is_on(l->attrs, "padding"))
        x = HC_OP_WITH(l, "Pad", HC_INTS("pads", pads, 8), x, NULL,
                       hc_emit_number(l, ACL_FLOAT, hc_attr_real(l->attrs, "padding_value", 0)));
    x = hc_emit_move_axis(l, x, 3, is_on(l->attrs, "model_channels_last") ? 3 : 1);
    l->out[0] = hc_emit_cast(l, x, (hc_dtype)hc_attr_int(l->attrs, "model_type", ACL_FLOAT));
    return HC_OK;
}

#define THREE(prefix) prefix "0:f " prefix "1:f " prefix "2:f "
#define FOUR(prefix) THREE(prefix) prefix "3:f "
#define BOTH(prefix) prefix "h:f " prefix "w:f "

// clang-format off
const hc_composite hc_image_composites[] = {
    {{"Aipp", 1, 1, 1, HC_TYPE(ACL_UINT8),
      "aipp_mode:s input_format:s related_input_rank:f related_input_name:s input_edge_idx:f "
      "max_src_image_size:f support_rotation:f single_line_mode:f cpadding_value:f raw_rgbir_to_f16_n:f "
      "rbuv_swap_switch:f ax_swap_switch:f crop:f resize:f csc_switch:f padding:f padding_value:f "
      "left_padding_size:f right_padding_size:f top_padding_size:f bottom_padding_size:f "
      BOTH("src_image_size_") BOTH("load_start_pos_") BOTH("crop_size_") BOTH("resize_output_")
      THREE("matrix_r0c") THREE("matrix_r1c") THREE("matrix_r2c")
      THREE("input_bias_") THREE("output_bias_")
      FOUR("mean_chn_") FOUR("min_chn_") FOUR("var_reci_chn_")
      "model_channels:i model_channels_last:i model_type:i"}, aipp},
    {{0}},
};
// clang-format on
