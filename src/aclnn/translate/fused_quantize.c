/* The layers between a quantised model's products: a norm or an activation, whose result is
 * quantised. A static scale is given, and a dynamic one is found for each row. */
#include "aclnn/arguments/fused_quantize.h"

#include "ops/compose/arrange.h"
#include "ops/compose/experts.h"
#include "ops/compose/pointwise.h"
#include "ops/compose/quantize.h"

static bool is_dynamic(hc_emitter *e, const char *mode) {
    return hc_choice(e, "quantMode", mode, (const char *[]){"static", "dynamic", NULL});
}

static bool demand_rounding(hc_emitter *e, const char *mode) {
    hc_choice(e, "roundMode", mode, (const char *[]){"rint", NULL});
    return hc_emitting(e);
}

static hc_value divided(hc_emitter *e, hc_value x, hc_value scale) {
    return scale ? HC_OP(e, Div, x, scale) : x;
}

static void give_static(hc_emitter *e, hc_out out, hc_value x, hc_value scale, hc_value offset) {
    x = hc_rescale(e, x, (hc_rescaling){.scale = scale, .offset = offset});
    hc_give(e, out, hc_saturate(e, x, NULL, hc_level_type(e, out)));
}

static void give_dynamic(hc_emitter *e, hc_out out, hc_out scale_out, hc_value x,
                         hc_value smoothing) {
    HC_ENSURE(e, out && scale_out,
              "a dynamic scale needs an output for it, and one for the levels");
    HC_ENSURE(e, x->rank > 0 && x->dims[x->rank - 1] > 0, "x must have rows that are not empty");
    x = hc_rescale(e, x, (hc_rescaling){.scale = smoothing});

    hc_quantized q = hc_quantize_lines(e, x, hc_level_type(e, out), true);
    hc_give(e, out, q.levels);
    hc_give_statistic(e, scale_out, q.scale);
}

/* ---- RMS normalisation ---- */

static hc_value sum_of(hc_emitter *e, hc_value x, hc_value other) {
    x = hc_emit_widened(e, x);
    return other ? HC_OP(e, Add, x, other) : x;
}

static hc_value normalized(hc_emitter *e, hc_value x, hc_value gamma, hc_value beta, double eps) {
    HC_NEED(e, x->rank > 0 && x->dims[x->rank - 1] > 0, "x must have rows that are not empty");
    hc_value y =
        HC_OP_WITH(e, RMSNormalization, HC_REAL("epsilon", eps), x, hc_emit_flattened(e, gamma));
    return beta ? HC_OP(e, Add, y, hc_emit_flattened(e, beta)) : y;
}

static void give_norm_levels(hc_emitter *e, hc_out out, hc_value y, hc_value scale, hc_value offset,
                             bool divides) {
    HC_ENSURE(e, out, "scale2 needs out2");
    scale = hc_emit_flattened(e, scale);
    if (offset) offset = hc_emit_flattened(e, offset);
    if (divides)
        give_static(e, out, divided(e, y, scale), NULL, offset);
    else
        give_static(e, out, y, scale, offset);
}

void hc_translate_norm_quant(hc_emitter *e, const hc_norm_quant_arguments *a) {
    HC_ENSURE(e, a->axis == -1, "axis must be -1");
    hc_value x = sum_of(e, a->x, a->other), y = normalized(e, x, a->gamma, a->beta, a->eps);
    hc_give(e, a->sum_out, x);
    hc_give(e, a->norm_out, y);

    give_norm_levels(e, a->out, y, a->scale, a->offset, a->div_mode);
    if (a->scale2) give_norm_levels(e, a->out2, y, a->scale2, a->offset2, a->div_mode);
}

/* With no mask, a second result is made if it has a scale to smooth with. */
void hc_translate_norm_dynamic_quant(hc_emitter *e, const hc_norm_dynamic_quant_arguments *a) {
    const int64_t by_default[] = {true, a->smooth_scale && a->smooth_scale2};
    hc_ints mask = a->output_mask.count ? a->output_mask : (hc_ints){2, by_default};
    HC_ENSURE(e, mask.count == 2, "outputMask must have 2 values");

    hc_value x = sum_of(e, a->x, a->other), y = normalized(e, x, a->gamma, a->beta, a->eps);
    hc_give(e, a->sum_out, x);
    if (mask.values[0]) give_dynamic(e, a->out, a->scale_out, y, a->smooth_scale);
    if (mask.values[1]) give_dynamic(e, a->out2, a->scale2_out, y, a->smooth_scale2);
}

/* ---- Activations ---- */

void hc_translate_gelu_quant(hc_emitter *e, const hc_gelu_quant_arguments *a) {
    bool is_tanh =
        hc_choice(e, "approximate", a->approximate, (const char *[]){"none", "tanh", NULL});
    if (!demand_rounding(e, a->round_mode) || !hc_demand_dtype(e, a->out, a->dst_type)) return;
    hc_value x = hc_emit_widened(e, a->x);
    x = is_tanh ? HC_OP(e, GeluTanh, x) : HC_OP(e, Gelu, x);

    if (is_dynamic(e, a->quant_mode))
        give_dynamic(e, a->out, a->scale_out, x, a->scale);
    else
        give_static(e, a->out, x, a->scale, a->offset);
}

void hc_translate_dequant_bias(hc_emitter *e, const hc_dequant_bias_arguments *a) {
    HC_ENSURE(e, a->x->rank == 2, "x must be a matrix");
    hc_rescaling rescaling = {.scale = a->weight_scale, .bias = a->bias};
    if (a->activation_scale) rescaling.row_scale = hc_emit_along(e, a->activation_scale, 0, 2);
    if (hc_demand_dtype(e, a->out, a->output_dtype))
        hc_give(e, a->out, hc_rescale(e, a->x, rescaling));
}

/* groupIndex has the number of rows in each group, and a table then has an entry for each group. */
static hc_value for_rows(hc_emitter *e, hc_value table, hc_value counts, int64_t rows) {
    if (!table || !counts) return table;
    if (table->rank == 1)
        table = hc_elements(table) == hc_elements(counts) ? hc_emit_along(e, table, 0, 2)
                                                          : hc_emit_at_rank(e, table, 2);
    if (table->dims[0] == 1) return table;
    return hc_rows_of_groups(e, table, hc_running_total(e, counts), rows);
}

static hc_value dequantized_rows(hc_emitter *e, const hc_swiglu_quant_arguments *a, int64_t rows) {
    hc_value x = hc_emit_reshape(e, a->x, HC_LIST(rows, a->x->dims[a->x->rank - 1]));
    if (hc_dtype_is_float(x->dtype)) return hc_emit_widened(e, x);

    HC_NEED(e, x->dtype == ACL_INT32 && a->weight_scale,
            "x must be float, or int32 with a weightScale");
    hc_rescaling rescaling = {.scale = for_rows(e, a->weight_scale, a->group_index, rows),
                              .bias = for_rows(e, a->bias, a->group_index, rows)};
    if (a->activation_scale) rescaling.row_scale = hc_emit_along(e, a->activation_scale, 0, 2);
    return hc_rescale(e, x, rescaling);
}

static hc_value swiglu(hc_emitter *e, const hc_swiglu_quant_arguments *a, hc_value x) {
    enum { PLAIN, CLIPPED_INTERLEAVED, CLIPPED };
    bool is_interleaved = a->swiglu_mode == CLIPPED_INTERLEAVED;
    int activated = is_interleaved || a->activate_left ? 0 : 1;
    hc_value argument = hc_half_of(e, x, 1, activated, is_interleaved);
    hc_value gate = hc_half_of(e, x, 1, 1 - activated, is_interleaved);

    if (a->swiglu_mode == PLAIN) return hc_gated(e, &hc_op_Silu, argument, gate, NULL);
    return hc_clipped_swiglu(e, argument, gate, a->glu_alpha, a->clamp_limit, a->glu_bias);
}

static hc_value shaped_like(hc_emitter *e, hc_value rows, hc_value x) {
    hc_tensor shape = *x;
    shape.dims[x->rank - 1] /= 2;
    return hc_emit_reshape(e, rows, shape.rank, shape.dims);
}

void hc_translate_swiglu_quant(hc_emitter *e, const hc_swiglu_quant_arguments *a) {
    int last = a->x->rank - 1;
    HC_ENSURE(e, last >= 0 && (a->activate_dim == -1 || a->activate_dim == last),
              "only the last axis of x can be halved");
    if (!demand_rounding(e, a->round_mode) || !hc_demand_dtype(e, a->out, a->dst_type)) return;

    int64_t rows = hc_extent(a->x, 0, last);
    hc_value y = swiglu(e, a, dequantized_rows(e, a, rows));
    hc_value scale = for_rows(e, a->scale, a->group_index, rows);
    if (is_dynamic(e, a->quant_mode)) {
        y = hc_rescale(e, y, (hc_rescaling){.scale = scale});
        give_dynamic(e, a->out, a->scale_out, shaped_like(e, y, a->x), NULL);
        return;
    }

    hc_rescaling shift = {.offset = for_rows(e, a->offset, a->group_index, rows)};
    y = hc_rescale(e, divided(e, y, scale), shift);
    give_static(e, a->out, shaped_like(e, y, a->x), NULL, NULL);
}
