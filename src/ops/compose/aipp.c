/* AIPP: from raw 8-bit images to a model's input. The steps are channel swap, crop, colour
 * conversion, resize, scaling and padding, all with channels last. */
#include <stdio.h>

#include "ops/compose/aipp.h"
#include "ops/compose/arrange.h"
#include "ops/compose/composite.h"

enum { BATCH_AXIS, HEIGHT_AXIS, WIDTH_AXIS, CHANNEL_AXIS, RANK };

static hc_value swap_channels(hc_emitter *e, hc_attrs settings, hc_value x) {
    if (!hc_emitting(e) || !is_on(settings, "rbuv_swap_switch")) return x;
    return hc_flip(e, x, 1U << (x->rank - 1));
}

/* The rows of luma are followed by half as many of chroma, with a pair for each 2 x 2 pixels. */
static hc_value unpack_yuv420sp(hc_emitter *e, hc_attrs settings, hc_value x) {
    int64_t n = x->dims[BATCH_AXIS], h = x->dims[HEIGHT_AXIS] / 3 * 2, w = x->dims[WIDTH_AXIS];
    hc_value luma = hc_emit_slice(e, x, HEIGHT_AXIS, 0, h);
    hc_value chroma = hc_emit_slice(e, x, HEIGHT_AXIS, h, INT64_MAX);

    chroma = hc_emit_reshape(e, chroma, HC_LIST(n, h / 2, 1, w / 2, 1, 2));
    chroma = swap_channels(e, settings, chroma);
    chroma = hc_emit_expand(e, chroma, HC_LIST(1, 1, 2, 1, 2, 1));
    chroma = hc_emit_reshape(e, chroma, HC_LIST(n, h, w, 2));
    return HC_OP_WITH(e, Concat, HC_INT("axis", CHANNEL_AXIS), luma, chroma);
}

/* Gives three channels, or one for grey. */
static hc_value unpack(hc_emitter *e, hc_attrs settings, hc_value x, int format) {
    if (format == YUV420SP) return unpack_yuv420sp(e, settings, x);

    if (format == XRGB8888) {
        int64_t first = is_on(settings, "ax_swap_switch") ? 0 : 1;
        x = hc_emit_slice(e, x, CHANNEL_AXIS, first, first + 3);
    }
    return swap_channels(e, settings, x);
}

static hc_value crop(hc_emitter *e, hc_attrs settings, hc_value x) {
    for (int side = HEIGHT; side <= WIDTH; side++) {
        int64_t start = amount(settings, NULL, sides[side].start);
        int64_t size = amount(settings, NULL, sides[side].crop);
        x = hc_emit_slice(e, x, HEIGHT_AXIS + side, start, start + size);
    }
    return x;
}

/* The first `count` of the settings PREFIX0, PREFIX1 and PREFIX2, as a list. */
static hc_value emit_triple(hc_emitter *e, hc_attrs settings, const char *prefix,
                            const double *defaults, int64_t count) {
    hc_value parts[3];
    for (int i = 0; i < 3; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", prefix, i);
        hc_value number = hc_emit_number(e, ACL_FLOAT, hc_attr_real(settings, name, defaults[i]));
        parts[i] = hc_emit_along(e, number, 0, 1);
    }

    hc_value all = hc_emit_op(e, &hc_op_Concat, HC_NO_ATTRS, hc_first_values(parts, 3));
    return hc_emit_slice(e, all, 0, 0, count);
}

static const double zeros[3], ones[] = {1, 1, 1};

/* The settings give it in 256ths. */
static hc_value emit_colour_matrix(hc_emitter *e, hc_attrs settings, bool from_yuv) {
    static const char *const row_names[] = {"matrix_r0c", "matrix_r1c", "matrix_r2c"};
    static const double to_yuv[3][3] = {{66, 129, 25}, {-38, -74, 112}, {112, -94, -18}};
    static const double to_colours[3][3] = {{298, 516, 0}, {298, -100, -208}, {298, 0, 409}};

    hc_value rows[3];
    for (int r = 0; r < 3; r++)
        rows[r] = emit_triple(e, settings, row_names[r], from_yuv ? to_colours[r] : to_yuv[r], 3);
    return hc_emit_by(e, &hc_op_Div, hc_stack(e, hc_first_values(rows, 3), 0), 256);
}

static hc_value convert_colours(hc_emitter *e, hc_attrs settings, hc_value x, bool from_yuv) {
    static const double yuv_bias[] = {16, 128, 128};
    hc_value matrix = emit_colour_matrix(e, settings, from_yuv);
    hc_value input_bias = emit_triple(e, settings, "input_bias_", from_yuv ? yuv_bias : zeros, 3);
    hc_value output_bias = emit_triple(e, settings, "output_bias_", from_yuv ? zeros : yuv_bias, 3);

    x = HC_OP(e, Sub, x, input_bias);
    x = HC_OP_WITH(e, MatMul, HC_INT("transB", 1), x, matrix);
    x = HC_OP(e, Add, HC_OP(e, Floor, x), output_bias);
    return HC_OP(e, Clip, x, hc_emit_number(e, ACL_FLOAT, 0), hc_emit_number(e, ACL_FLOAT, 255));
}

static hc_value resize(hc_emitter *e, hc_attrs settings, hc_value x) {
    hc_value sizes;
    int64_t *size;
    if (!HC_ATTEMPT(e, hc_emit_table(e, ACL_INT64, HC_LIST(2), &sizes, &size))) return &hc_stand_in;
    for (int side = HEIGHT; side <= WIDTH; side++)
        size[side] = amount(settings, NULL, sides[side].resize);

    int64_t axes[] = {HEIGHT_AXIS, WIDTH_AXIS};
    hc_attrs attrs = HC_ATTRS(HC_STRING("mode", "linear"), HC_INTS("axes", axes, 2));
    return hc_emit_op(e, &hc_composite_Resize, attrs, HC_VALUES(x, NULL, NULL, sizes));
}

static hc_value normalise(hc_emitter *e, hc_attrs settings, hc_value x, int64_t channels) {
    hc_value mean = emit_triple(e, settings, "mean_chn_", zeros, channels);
    hc_value least = emit_triple(e, settings, "min_chn_", zeros, channels);
    hc_value scale = emit_triple(e, settings, "var_reci_chn_", ones, channels);

    hc_value centred = HC_OP(e, Sub, x, HC_OP(e, Add, mean, least));
    return HC_OP(e, Mul, centred, scale);
}

static hc_value pad(hc_emitter *e, hc_attrs settings, hc_value x) {
    int64_t pads[2 * RANK] = {0};
    for (int side = HEIGHT; side <= WIDTH; side++) {
        pads[HEIGHT_AXIS + side] = amount(settings, NULL, sides[side].lead);
        pads[RANK + HEIGHT_AXIS + side] = amount(settings, NULL, sides[side].trail);
    }

    hc_value fill = hc_emit_number(e, ACL_FLOAT, hc_attr_real(settings, "padding_value", 0));
    return HC_OP_WITH(e, Pad, HC_INTS("pads", pads, 2 * RANK), x, NULL, fill);
}

static hc_status aipp(hc_emitter *e, hc_operation *c) {
    hc_attrs settings = c->attrs;
    int64_t channels = hc_attr_int(settings, "model_channels", 3);
    int format;
    HC_TRY(read_format(settings, &format));
    HC_CHECK(c->in[0]->rank == RANK, "the input %s is not a batch of images", HC_SHAPE(c->in[0]));

    hc_value x = unpack(e, settings, c->in[0], format);
    if (is_on(settings, "crop")) x = crop(e, settings, x);

    x = hc_emit_cast(e, x, ACL_FLOAT);
    if (is_on(settings, "csc_switch") && format != YUV400)
        x = convert_colours(e, settings, x, format == YUV420SP);
    x = hc_emit_slice(e, x, CHANNEL_AXIS, 0, channels);

    if (is_on(settings, "resize")) x = resize(e, settings, x);
    x = normalise(e, settings, x, channels);
    if (is_on(settings, "padding")) x = pad(e, settings, x);

    int model_channel_axis = is_on(settings, "model_channels_last") ? CHANNEL_AXIS : 1;
    x = hc_emit_move_axis(e, x, CHANNEL_AXIS, model_channel_axis);
    c->out[0] = hc_emit_cast(e, x, (hc_dtype)hc_attr_int(settings, "model_type", ACL_FLOAT));
    return HC_OK;
}

#define THREE(prefix) prefix "0:f " prefix "1:f " prefix "2:f "
#define FOUR(prefix) THREE(prefix) prefix "3:f "
#define BOTH(prefix) prefix "h:f " prefix "w:f "

// clang-format off
const hc_op hc_composite_Aipp = {
    .name = "Aipp",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_TYPE(ACL_UINT8),
    .attributes =
      "aipp_mode:s input_format:s related_input_rank:f related_input_name:s input_edge_idx:f "
      "max_src_image_size:f support_rotation:f single_line_mode:f cpadding_value:f raw_rgbir_to_f16_n:f "
      "rbuv_swap_switch:f ax_swap_switch:f crop:f resize:f csc_switch:f padding:f padding_value:f "
      "left_padding_size:f right_padding_size:f top_padding_size:f bottom_padding_size:f "
      BOTH("src_image_size_") BOTH("load_start_pos_") BOTH("crop_size_") BOTH("resize_output_")
      THREE("matrix_r0c") THREE("matrix_r1c") THREE("matrix_r2c")
      THREE("input_bias_") THREE("output_bias_")
      FOUR("mean_chn_") FOUR("min_chn_") FOUR("var_reci_chn_")
      "model_channels:i model_channels_last:i model_type:i",
    .compose = aipp,
};
// clang-format on
