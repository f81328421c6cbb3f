/* AIPP: from raw 8-bit images to a model's input. The steps are channel swap, crop, colour
 * conversion, resize, scaling and padding, all with channels last. */
#include <stdio.h>

#include "ops/compose/aipp.h"
#include "ops/compose/composite.h"

static hc_value swap_channels(hc_emitter *e, hc_operation *c, hc_value x) {
    if (!is_on(c->attrs, "rbuv_swap_switch")) return x;
    return hc_emit_op(e, &hc_op_Slice,
                      HC_ATTRS(HC_INT("starts", -1), HC_INT("ends", -HC_MAX_RANK),
                               HC_INT("axes", -1), HC_INT("steps", -1)),
                      HC_VALUES(x));
}

static hc_value unpack(hc_emitter *e, hc_operation *c, int format) {
    hc_value x = c->in[0];
    int64_t n = x->dims[0], h = x->dims[1] / 3 * 2, w = x->dims[2],
            first = !is_on(c->attrs, "ax_swap_switch");
    if (format != YUV420SP)
        return swap_channels(e, c,
                             format == XRGB8888 ? hc_emit_slice(e, x, 3, first, first + 3) : x);
    hc_value chroma = swap_channels(e, c,
                                    hc_emit_reshape(e, hc_emit_slice(e, x, 1, h, INT64_MAX),
                                                    HC_LIST(n, h / 2, 1, w / 2, 1, 2)));
    chroma = hc_emit_reshape(e, hc_emit_expand(e, chroma, HC_LIST(1, 1, 2, 1, 2, 1)),
                             HC_LIST(n, h, w, 2));
    return HC_OP_WITH(e, Concat, HC_INT("axis", 3), hc_emit_slice(e, x, 1, 0, h), chroma);
}

/* The settings PREFIX0, PREFIX1 and PREFIX2, as a list. */
static hc_value emit_triple(hc_emitter *e, hc_operation *c, const char *prefix,
                            const double *defaults, int64_t count) {
    hc_value parts[3];
    for (int i = 0; i < 3; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", prefix, i);
        parts[i] = hc_emit_along(
            e, hc_emit_number(e, ACL_FLOAT, hc_attr_real(c->attrs, name, defaults[i])), 0, 1);
    }
    return hc_emit_slice(e, hc_emit_op(e, &hc_op_Concat, HC_NO_ATTRS, hc_first_values(parts, 3)), 0,
                         0, count);
}

static const double zeros[3], ones[] = {1, 1, 1};

static hc_value convert_colours(hc_emitter *e, hc_operation *c, hc_value x, bool from_yuv) {
    static const double yuv_bias[] = {16, 128, 128};
    static const double matrices[2][3][3] = {{{66, 129, 25}, {-38, -74, 112}, {112, -94, -18}},
                                             {{298, 516, 0}, {298, -100, -208}, {298, 0, 409}}};
    hc_value rows[3];
    for (int r = 0; r < 3; r++)
        rows[r] = emit_triple(e, c, (const char *[]){"matrix_r0c", "matrix_r1c", "matrix_r2c"}[r],
                              matrices[from_yuv][r], 3);
    hc_value matrix = hc_emit_reshape(
        e, hc_emit_op(e, &hc_op_Concat, HC_NO_ATTRS, hc_first_values(rows, 3)), HC_LIST(3, 3));
    x = HC_OP(e, Sub, x, emit_triple(e, c, "input_bias_", from_yuv ? yuv_bias : zeros, 3));
    x = HC_OP(
        e, Floor,
        HC_OP_WITH(e, MatMul, HC_INT("transB", 1), x, hc_emit_by(e, &hc_op_Div, matrix, 256)));
    x = HC_OP(e, Add, x, emit_triple(e, c, "output_bias_", from_yuv ? zeros : yuv_bias, 3));
    return HC_OP(e, Clip, x, hc_emit_number(e, ACL_FLOAT, 0), hc_emit_number(e, ACL_FLOAT, 255));
}

static hc_status resize(hc_emitter *e, hc_operation *c, hc_value *x) {
    hc_value sizes;
    int64_t *size;
    HC_TRY(hc_emit_table(e, ACL_INT64, HC_LIST(2), &sizes, &size));
    for (int d = HEIGHT; d <= WIDTH; d++) size[d] = amount(c->attrs, NULL, sides[d].resize);
    *x = hc_emit_op(e, &hc_composite_Resize,
                    HC_ATTRS(HC_STRING("mode", "linear"), HC_INTS("axes", ((int64_t[]){1, 2}), 2)),
                    HC_VALUES(*x, NULL, NULL, sizes));
    return HC_OK;
}

static hc_status aipp(hc_emitter *e, hc_operation *c) {
    int format;
    int64_t channels = hc_attr_int(c->attrs, "model_channels", 3), pads[8] = {0};
    HC_TRY(read_format(c->attrs, &format));
    hc_value x = unpack(e, c, format);
    for (int d = HEIGHT; d <= WIDTH; d++) {
        int64_t start = amount(c->attrs, "crop", sides[d].start);
        if (is_on(c->attrs, "crop"))
            x = hc_emit_slice(e, x, 1 + d, start, start + amount(c->attrs, NULL, sides[d].crop));
        pads[1 + d] = amount(c->attrs, "padding", sides[d].lead);
        pads[5 + d] = amount(c->attrs, "padding", sides[d].trail);
    }
    x = hc_emit_cast(e, x, ACL_FLOAT);
    if (is_on(c->attrs, "csc_switch") && format != YUV400)
        x = convert_colours(e, c, x, format == YUV420SP);
    x = hc_emit_slice(e, x, 3, 0, channels);
    if (is_on(c->attrs, "resize")) HC_TRY(resize(e, c, &x));
    x = HC_OP(e, Sub, x,
              HC_OP(e, Add, emit_triple(e, c, "mean_chn_", zeros, channels),
                    emit_triple(e, c, "min_chn_", zeros, channels)));
    x = HC_OP(e, Mul, x, emit_triple(e, c, "var_reci_chn_", ones, channels));
    if (is_on(c->attrs, "padding"))
        x = HC_OP_WITH(e, Pad, HC_INTS("pads", pads, 8), x, NULL,
                       hc_emit_number(e, ACL_FLOAT, hc_attr_real(c->attrs, "padding_value", 0)));
    x = hc_emit_move_axis(e, x, 3, is_on(c->attrs, "model_channels_last") ? 3 : 1);
    c->out[0] = hc_emit_cast(e, x, (hc_dtype)hc_attr_int(c->attrs, "model_type", ACL_FLOAT));
    return HC_OK;
}

#define THREE(prefix) prefix "0:f " prefix "1:f " prefix "2:f "
#define FOUR(prefix) THREE(prefix) prefix "3:f "
#define BOTH(prefix) prefix "h:f " prefix "w:f "

// clang-format off
const hc_op hc_composite_Aipp = {.name = "Aipp", .min_inputs = 1, .max_inputs = 1, .dtypes = HC_TYPE(ACL_UINT8), .attributes = "aipp_mode:s input_format:s related_input_rank:f related_input_name:s input_edge_idx:f "
      "max_src_image_size:f support_rotation:f single_line_mode:f cpadding_value:f raw_rgbir_to_f16_n:f "
      "rbuv_swap_switch:f ax_swap_switch:f crop:f resize:f csc_switch:f padding:f padding_value:f "
      "left_padding_size:f right_padding_size:f top_padding_size:f bottom_padding_size:f "
      BOTH("src_image_size_") BOTH("load_start_pos_") BOTH("crop_size_") BOTH("resize_output_")
      THREE("matrix_r0c") THREE("matrix_r1c") THREE("matrix_r2c")
      THREE("input_bias_") THREE("output_bias_")
      FOUR("mean_chn_") FOUR("min_chn_") FOUR("var_reci_chn_")
      "model_channels:i model_channels_last:i model_type:i", .compose = aipp,};
// clang-format on
