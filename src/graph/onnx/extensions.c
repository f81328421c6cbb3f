/* The operators outside ONNX's standard that exports hold: ONNX Runtime's and Ascend's. They have
 * one version each, so our own operator checks a node's inputs and attributes. */
#include <string.h>

#include "graph/onnx/importer.h"

/* An activation whose optional second input is added first. */
static hc_status activate_sum(hc_onnx_call *call) {
    HC_TRY(hc_onnx_check_counts(call, 1, 2, NULL));
    hc_graph_sink sink = hc_onnx_sink(call);
    hc_emitter *e = &sink.emitter;
    hc_value x = hc_onnx_input(call, 0), bias = hc_onnx_input(call, 1);
    if (bias) x = HC_OP(e, Add, x, bias);
    return hc_onnx_finish(call, e, hc_emit_op(e, call->spec.op, HC_NO_ATTRS, HC_VALUES(x)));
}

static hc_status quick_gelu(hc_onnx_call *call) {
    return hc_onnx_add_with_defaults(call, HC_ATTRS(HC_REAL("alpha", 1.702)));
}

/* Drops an attribute, which must have the value that changes nothing. */
static hc_status drop_neutral(hc_onnx_call *call, const char *name, double neutral) {
    hc_attrs *attrs = &call->spec.attrs;
    hc_attr *found = (hc_attr *)hc_attr_find(*attrs, name); /* they are the call's own */
    if (!found) return HC_OK;

    HC_REQUIRE(hc_attr_real(*attrs, name, neutral) == neutral, HC_UNSUPPORTED, "%s must be %g",
               name, neutral);
    *found = attrs->items[--attrs->count];
    return HC_OK;
}

static hc_status fused_product(hc_onnx_call *call) {
    HC_TRY(drop_neutral(call, "transBatchA", 0));
    HC_TRY(drop_neutral(call, "transBatchB", 0));
    HC_TRY(hc_onnx_check_counts(call, 2, 2, "alpha:f transA:i transB:i"));
    return hc_onnx_add_as_it_stands(call);
}

static hc_status rotary_embedding(hc_onnx_call *call) {
    HC_TRY(drop_neutral(call, "is_packed_batching", 0));
    HC_TRY(drop_neutral(call, "scale", 1));
    return hc_onnx_add_as_it_stands(call);
}

/* Constant weights are interleaved here and now, so that a model stores them ready for use. */
static hc_status blocked_product(hc_onnx_call *call) {
    enum { INPUT, LEVELS, SCALES, ZERO_POINTS, GROUP_INDICES, BIAS };
    HC_TRY(drop_neutral(call, "weight_prepacked", 0));
    HC_TRY(hc_onnx_check_counts(call, SCALES + 1, BIAS + 1, hc_op_BlockedMatMul.attributes));
    HC_REQUIRE(!hc_onnx_input(call, GROUP_INDICES), HC_UNSUPPORTED, "g_idx is not supported");

    hc_graph_sink sink = hc_onnx_sink(call);
    hc_emitter *e = &sink.emitter;
    hc_values parts = HC_VALUES(hc_onnx_input(call, LEVELS), hc_onnx_input(call, SCALES),
                                hc_onnx_input(call, ZERO_POINTS));
    hc_value weights = hc_emit_op(e, &hc_op_InterleaveLevels, call->spec.attrs, parts);
    hc_values factors = HC_VALUES(hc_onnx_input(call, INPUT), weights, hc_onnx_input(call, BIAS));
    return hc_onnx_finish(call, e, hc_emit_op(e, &hc_op_BlockedMatMul, call->spec.attrs, factors));
}

/* The zero point may be NULL. */
typedef struct factor {
    hc_value levels, scale, zero_point;
} factor;

static hc_status scaled_integer_product(hc_onnx_call *call, hc_emitter *e, factor a, factor b,
                                        hc_value bias) {
    hc_value sums = hc_emit_op(e, &hc_composite_MatMulInteger, HC_NO_ATTRS,
                               HC_VALUES(a.levels, b.levels, a.zero_point, b.zero_point));
    hc_value floats = HC_OP_WITH(e, Cast, HC_INT("to", ACL_FLOAT), sums);
    hc_value y = HC_OP(e, Mul, floats, HC_OP(e, Mul, a.scale, b.scale));
    if (bias) y = HC_OP(e, Add, y, bias);
    return hc_onnx_finish(
        call, e, hc_emit_op(e, &hc_composite_CastLike, HC_NO_ATTRS, HC_VALUES(y, b.scale)));
}

static hc_status integers_to_floats(hc_onnx_call *call) {
    enum { A, B, A_SCALE, B_SCALE, A_ZERO, B_ZERO, BIAS };
    HC_TRY(hc_onnx_check_counts(call, B_SCALE + 1, BIAS + 1, NULL));
    hc_graph_sink sink = hc_onnx_sink(call);
    factor a = {hc_onnx_input(call, A), hc_onnx_input(call, A_SCALE), hc_onnx_input(call, A_ZERO)};
    factor b = {hc_onnx_input(call, B), hc_onnx_input(call, B_SCALE), hc_onnx_input(call, B_ZERO)};
    return scaled_integer_product(call, &sink.emitter, a, b, hc_onnx_input(call, BIAS));
}

static hc_status quantize_and_multiply(hc_onnx_call *call) {
    enum { A, B, B_SCALE, B_ZERO, BIAS };
    HC_TRY(hc_onnx_check_counts(call, B_SCALE + 1, BIAS + 1, NULL));
    hc_graph_sink sink = hc_onnx_sink(call);
    hc_value parts[3];
    hc_emit_outputs(&sink.emitter, &hc_composite_DynamicQuantizeLinear, HC_NO_ATTRS,
                    HC_VALUES(hc_onnx_input(call, A)), parts, HC_COUNT(parts));

    factor a = {.levels = parts[0], .scale = parts[1], .zero_point = parts[2]};
    factor b = {hc_onnx_input(call, B), hc_onnx_input(call, B_SCALE), hc_onnx_input(call, B_ZERO)};
    return scaled_integer_product(call, &sink.emitter, a, b, hc_onnx_input(call, BIAS));
}

#define MICROSOFT "com.microsoft"
#define STANDARD ""

static const hc_onnx_extension extensions[] = {
    {MICROSOFT, "Attention", &hc_composite_ProjectedAttention, hc_onnx_add_as_it_stands},
    {MICROSOFT, "BiasGelu", &hc_op_Gelu, activate_sum},
    {MICROSOFT, "DequantizeLinear", &hc_composite_DequantizeLinear, hc_onnx_dequantize},
    {MICROSOFT, "DynamicQuantizeMatMul", NULL, quantize_and_multiply},
    {MICROSOFT, "EmbedLayerNormalization", &hc_composite_EmbedLayerNormalization,
     hc_onnx_add_as_it_stands},
    {MICROSOFT, "FastGelu", &hc_op_GeluTanh, activate_sum},
    {MICROSOFT, "FusedMatMul", &hc_op_MatMul, fused_product},
    {MICROSOFT, "GatherBlockQuantized", &hc_composite_GatherBlockQuantized,
     hc_onnx_add_as_it_stands},
    {MICROSOFT, "Gelu", &hc_composite_Gelu, hc_onnx_add_as_it_stands},
    {MICROSOFT, "GroupQueryAttention", &hc_composite_GroupQueryAttention, hc_onnx_add_as_it_stands},
    {MICROSOFT, "MatMulIntegerToFloat", NULL, integers_to_floats},
    {MICROSOFT, "MatMulNBits", NULL, blocked_product},
    {MICROSOFT, "MultiHeadAttention", &hc_composite_MultiHeadAttention, hc_onnx_add_as_it_stands},
    {MICROSOFT, "QuantizeLinear", &hc_composite_QuantizeLinear, hc_onnx_add_as_it_stands},
    {MICROSOFT, "QuickGelu", &hc_composite_Swish, quick_gelu},
    {MICROSOFT, "RotaryEmbedding", &hc_op_RotateByPosition, rotary_embedding},
    {MICROSOFT, "SkipLayerNormalization", &hc_composite_SkipLayerNormalization,
     hc_onnx_add_as_it_stands},
    {MICROSOFT, "SkipSimplifiedLayerNormalization", &hc_composite_SkipSimplifiedLayerNormalization,
     hc_onnx_add_as_it_stands},
    {STANDARD, "AscendDequant", &hc_composite_AscendDequant, hc_onnx_ascend_dequant},
    {STANDARD, "AscendQuant", &hc_composite_AscendQuant, hc_onnx_defer},
    {STANDARD, "SimplifiedLayerNormalization", &hc_composite_RMSNormalization,
     hc_onnx_add_as_it_stands},
};

const hc_onnx_extension *hc_onnx_extension_for(const onnx_node *node) {
    const char *domain = hc_onnx_is_standard(node->domain) ? STANDARD : node->domain;
    for (const hc_onnx_extension *x = extensions; x < extensions + HC_COUNT(extensions); x++)
        if (strcmp(x->type, hc_proto_text(node->op_type)) == 0 && strcmp(x->domain, domain) == 0)
            return x;
    return NULL;
}
