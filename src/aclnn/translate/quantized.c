/* Quantising, and quantised products. An int32 tensor of levels holds eight int4 in each
 * element. */
#include "aclnn/arguments/quantized.h"

#include <string.h>

#include "ops/compose/experts.h"
#include "ops/compose/quantize.h"

/* Of int8. */
enum { LEVEL_BOUND = 128 };

/* Clients pass an empty tensor for one that is absent. */
static hc_value unless_empty(hc_value x) {
    return x && hc_elements(x) > 0 ? x : NULL;
}

static hc_value read_levels(hc_emitter *e, const char *name, hc_value x) {
    if (x->dtype == ACL_INT32) return hc_unpack_nibbles(e, x);
    HC_NEED(e, x->dtype == ACL_INT8, "%s must be int8, or int32 that holds int4", name);
    return x;
}

/* ---- Converting ---- */

static hc_value spread(hc_emitter *e, hc_value parameter, hc_value x, int axis) {
    if (!parameter || x->rank == 0) return parameter;
    return hc_emit_along(e, hc_emit_flattened(e, parameter), axis, x->rank);
}

void hc_translate_ascend_quant(hc_emitter *e, const hc_ascend_quant_arguments *a) {
    HC_ENSURE(e, strcmp(a->round_mode, "round") == 0, "roundMode must be round");
    if (!hc_demand_dtype(e, a->out, a->dst_type)) return;
    int axis = hc_axis(e, "axis", a->axis, a->x->rank);
    hc_value scale = spread(e, a->scale, a->x, axis);

    hc_rescaling rescaling = {.scale = scale,
                              .row_scale = a->sqrt_mode ? scale : NULL,
                              .offset = spread(e, a->offset, a->x, axis)};
    hc_give(e, a->out,
            hc_saturate(e, hc_rescale(e, a->x, rescaling), NULL, hc_level_type(e, a->out)));
}

void hc_translate_anti_quant(hc_emitter *e, const hc_anti_quant_arguments *a) {
    if (!hc_demand_dtype(e, a->out, a->dst_type)) return;
    hc_value x = hc_rescale(e, read_levels(e, "x", a->x), (hc_rescaling){.offset = a->offset});
    hc_rescaling rescaling = {.scale = a->scale, .row_scale = a->sqrt_mode ? a->scale : NULL};
    hc_give(e, a->out, hc_rescale(e, x, rescaling));
}

static hc_value smoothed(hc_emitter *e, const hc_dynamic_quant_arguments *a) {
    hc_value x = a->x, scales = a->smooth_scales;
    if (a->group_index) {
        HC_NEED(e, scales && scales->rank == 2, "groupIndex needs a row of smoothScales for each");
        hc_value rows = hc_rows_of_groups(e, scales, a->group_index, hc_extent(x, 0, x->rank - 1));
        scales = hc_emit_reshape(e, rows, x->rank, x->dims);
    }
    return hc_rescale(e, x, (hc_rescaling){.scale = scales});
}

void hc_translate_dynamic_quant(hc_emitter *e, const hc_dynamic_quant_arguments *a) {
    hc_value x = a->x;
    HC_ENSURE(e, x->rank > 0 && x->dims[x->rank - 1] > 0, "x must have rows that are not empty");
    if (a->names_type && !hc_demand_dtype(e, a->out, a->dst_type)) return;

    hc_quantized q = hc_quantize_lines(e, smoothed(e, a), hc_level_type(e, a->out), !a->offset_out);
    hc_give(e, a->out, q.levels);
    hc_give_statistic(e, a->scale_out, q.scale);
    if (a->offset_out) hc_give_statistic(e, a->offset_out, q.offset);
}

void hc_translate_pack_scale(hc_emitter *e, const hc_pack_scale_arguments *a) {
    HC_ENSURE(e, a->scale->dtype == ACL_FLOAT, "scale must be float32");
    HC_ENSURE(e, a->out->view.dtype == ACL_INT64 || a->out->view.dtype == ACL_UINT64,
              "out must be int64 or uint64");
    hc_give(e, a->out, hc_pack_scale(e, a->scale, unless_empty(a->offset), a->round_mode));
}

/* ---- Products ---- */

static hc_value transposed_if(hc_emitter *e, bool condition, hc_value x) {
    return condition ? hc_emit_move_axis(e, x, x->rank - 2, x->rank - 1) : x;
}

/* Weights of int4 are packed along their columns, or else along the depth. */
static hc_value read_weights(hc_emitter *e, hc_value w, int64_t depth) {
    bool is_packed_along_depth = w->dtype == ACL_INT32 && w->dims[w->rank - 2] != depth;
    w = read_levels(e, "x2", transposed_if(e, is_packed_along_depth, w));
    return transposed_if(e, is_packed_along_depth && hc_emitting(e), w);
}

void hc_translate_integer_product(hc_emitter *e, const hc_integer_product_arguments *a) {
    HC_ENSURE(e, a->x1->rank >= 2 && a->x2->rank >= 2, "x1 and x2 must be matrices");
    HC_ENSURE(e, a->x1->dtype == a->x2->dtype, "x1 and x2 must have the same type");
    HC_ENSURE(
        e, !unless_empty(a->y_scale) && !unless_empty(a->x1_offset) && !unless_empty(a->y_offset),
        "yScale, x1Offset and yOffset are not supported");

    hc_value x = read_levels(e, "x1", a->x1);
    if (!hc_emitting(e)) return;
    x = transposed_if(e, a->transpose_x1, x);
    hc_value w = read_weights(e, transposed_if(e, a->transpose_x2, a->x2), x->dims[x->rank - 1]);
    hc_value sums = hc_integer_product(e, x, w, LEVEL_BOUND);

    hc_dtype dtype = a->out->view.dtype;
    hc_rescaling rescaling = {.bias = unless_empty(a->bias)};
    if (dtype != ACL_INT32) {
        hc_value row_scale = unless_empty(a->x1_scale);
        rescaling.scale = a->x2_scale;
        rescaling.row_scale = row_scale ? hc_emit_along(e, row_scale, 0, 2) : NULL;
        rescaling.offset = unless_empty(a->x2_offset);
    }
    hc_value y = hc_rescale(e, sums, rescaling);
    hc_give(e, a->out, dtype == ACL_INT8 ? hc_saturate(e, y, NULL, dtype) : y);
}

/* A scale or offset for each column may come as a column. */
static hc_value per_column(hc_emitter *e, hc_value x, bool is_grouped) {
    return transposed_if(e, x && !is_grouped && x->rank == 2 && x->dims[1] == 1, x);
}

void hc_translate_quantized_product(hc_emitter *e, const hc_quantized_product_arguments *a) {
    int64_t group = a->antiquant_group_size;
    hc_value scale = per_column(e, a->antiquant_scale, group);
    hc_value offset = per_column(e, a->antiquant_offset, group);
    hc_value x = a->quant_scale ? hc_emit_widened(e, a->x) : a->x;
    hc_value y = HC_OP_WITH(e, QuantizedMatMul, HC_INT("group", group), x, a->weight, a->bias, NULL,
                            scale, offset);

    HC_ENSURE(e, a->quant_scale || !a->quant_offset, "quantOffset needs quantScale");
    if (a->quant_scale) {
        y = hc_rescale(e, y, (hc_rescaling){.scale = a->quant_scale, .offset = a->quant_offset});
        y = hc_saturate(e, y, NULL, ACL_INT8);
    }
    hc_give(e, a->out, y);
}
