/* The two operators that Ascend's quantising tools put around a product or a convolution. */
#include "ops/compose/composite.h"
#include "ops/compose/quantize.h"

/* To int8, as x * scale + offset. */
static hc_status quantize(hc_emitter *e, hc_operation *c) {
    int target;
    int64_t bits = hc_attr_int(c->attrs, "quant_bit", 8);
    HC_REQUIRE(bits == 8, HC_UNSUPPORTED, "quant_bit is %lld, and only 8 is supported",
               (long long)bits);
    HC_TRY(hc_attr_choice(c->attrs, "dst_type", (const char *[]){"INT8", NULL}, &target));
    HC_CHECK(hc_attr_find(c->attrs, "scale"), "the attribute \"scale\" is missing");

    hc_value scaled = hc_emit_by(e, &hc_op_Mul, c->in[0], hc_attr_real(c->attrs, "scale", 1));
    hc_value levels = hc_emit_by(e, &hc_op_Add, scaled, hc_attr_real(c->attrs, "offset", 0));
    c->out[0] = hc_saturate(e, levels, NULL, ACL_INT8);
    return HC_OK;
}

/* From sums to float32. There is one packed scale, or one for each place along "axis". */
static hc_status dequantize(hc_emitter *e, hc_operation *c) {
    hc_value sums = c->in[0], scale = c->in[1];
    int axis;
    HC_TRY(hc_operation_axis(c, -1, sums->rank, &axis));
    hc_rescaling rescaling = {.scale = hc_emit_along(e, scale, axis, sums->rank)};
    c->out[0] = hc_rescale(e, sums, rescaling);
    return HC_OK;
}

const hc_op hc_composite_AscendQuant = {
    .name = "AscendQuant",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "scale:f offset:f quant_bit:i dst_type:s",
    .widens = true,
    .compose = quantize,
};

const hc_op hc_composite_AscendDequant = {
    .name = "AscendDequant",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_TYPE(ACL_INT32),
    .attributes = "axis:i",
    .compose = dequantize,
};
