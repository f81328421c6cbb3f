/* Ascend's quantising tools write AscendQuant, then a convolution or a product with int8 weights
 * and an int32 bias, and then AscendDequant. The node in the middle takes AscendQuant's offset off
 * its input, though nothing in it says so, and gives int32. */
#include <math.h>
#include <string.h>

#include "graph/onnx/importer.h"

enum { INPUT, WEIGHTS, BIAS };
enum { FARTHEST_QUANTIZER = 32 };

static bool keeps_levels(const hc_op *op) {
    static const hc_op *const movers[] = {
        &hc_op_Concat,    &hc_op_Flatten,   &hc_op_Gather,       &hc_op_Identity, &hc_op_MaxPool,
        &hc_op_Pad,       &hc_op_Reshape,   &hc_op_Slice,        &hc_op_Split,    &hc_op_Squeeze,
        &hc_op_Transpose, &hc_op_Unsqueeze, &hc_composite_Resize};
    for (size_t i = 0; i < HC_COUNT(movers); i++)
        if (op == movers[i] || op->extends == movers[i]) return true;
    return false;
}

/* The AscendQuant that an input's levels come from, or NULL. */
static const hc_node *quantizer_of(const hc_onnx_call *call, int input) {
    const hc_graph_value *value = hc_as_graph_value(hc_onnx_input(call, input));
    for (int distance = 0; value && value->producer && distance < FARTHEST_QUANTIZER; distance++) {
        const hc_node *node = value->producer;
        if (node->op == &hc_composite_AscendQuant) return node;
        if (!keeps_levels(node->op)) break;
        value = hc_node_input(node, 0);
    }
    return NULL;
}

/* NULL for an input that no AscendQuant made. */
static hc_value zero_point_of(hc_emitter *e, const hc_onnx_call *call, int input) {
    const hc_node *quantizer = quantizer_of(call, input);
    if (!quantizer) return NULL;

    double offset = hc_attr_real(quantizer->attrs, "offset", 0);
    HC_NEED(e, offset == rint(offset) && offset >= INT8_MIN && offset <= INT8_MAX,
            "the offset of \"%s\" is %g, and must be an int8", quantizer->name, offset);
    return hc_emit_number(e, ACL_INT8, offset);
}

static hc_value integer_sums(hc_emitter *e, const hc_onnx_call *call, const hc_op *op,
                             hc_attrs attrs, hc_value x, hc_value weights) {
    hc_value x_zero = zero_point_of(e, call, INPUT), w_zero = zero_point_of(e, call, WEIGHTS);
    return hc_emit_op(e, op, attrs, HC_VALUES(x, weights, x_zero, w_zero));
}

static hc_status conv(hc_onnx_call *call) {
    hc_value weights = hc_onnx_input(call, WEIGHTS), bias = hc_onnx_input(call, BIAS);
    HC_REQUIRE(weights && weights->data && weights->rank > 2 && (!bias || bias->data),
               HC_UNSUPPORTED, "after AscendQuant, its weights and bias must be constants");

    hc_graph_sink sink = hc_onnx_sink(call);
    hc_emitter *e = &sink.emitter;
    hc_value sums = integer_sums(e, call, &hc_composite_ConvInteger, call->spec.attrs,
                                 hc_onnx_input(call, INPUT), weights);
    if (bias) sums = HC_OP(e, Add, sums, hc_emit_along(e, bias, 1, weights->rank));
    return hc_onnx_finish(call, e, sums);
}

/* There is no transposed convolution of bytes, so this one is of int32. */
static hc_status conv_transpose(hc_onnx_call *call) {
    hc_graph_sink sink = hc_onnx_sink(call);
    hc_emitter *e = &sink.emitter;
    hc_value centred = HC_OP_WITH(e, Sub, HC_INT("dtype", ACL_INT32), hc_onnx_input(call, INPUT),
                                  zero_point_of(e, call, INPUT));
    hc_value weights = HC_OP_WITH(e, Cast, HC_INT("to", ACL_INT32), hc_onnx_input(call, WEIGHTS));
    hc_values inputs = HC_VALUES(centred, weights, hc_onnx_input(call, BIAS));
    return hc_onnx_finish(call, e, hc_emit_op(e, call->spec.op, call->spec.attrs, inputs));
}

static hc_status gemm(hc_onnx_call *call) {
    hc_attrs attrs = call->spec.attrs;
    HC_REQUIRE(hc_attr_real(attrs, "alpha", 1) == 1 && hc_attr_real(attrs, "beta", 1) == 1,
               HC_UNSUPPORTED, "after AscendQuant, alpha and beta must be 1");

    hc_graph_sink sink = hc_onnx_sink(call);
    hc_emitter *e = &sink.emitter;
    hc_value x = hc_onnx_input(call, INPUT), weights = hc_onnx_input(call, WEIGHTS);
    if (hc_attr_int(attrs, "transA", 0)) x = HC_OP(e, Transpose, x);
    if (hc_attr_int(attrs, "transB", 0)) weights = HC_OP(e, Transpose, weights);

    hc_value sums = integer_sums(e, call, &hc_composite_MatMulInteger, HC_NO_ATTRS, x, weights);
    hc_value bias = hc_onnx_input(call, BIAS);
    return hc_onnx_finish(call, e, bias ? HC_OP(e, Add, sums, bias) : sums);
}

static hc_status matmul(hc_onnx_call *call) {
    hc_graph_sink sink = hc_onnx_sink(call);
    hc_emitter *e = &sink.emitter;
    hc_value x = hc_onnx_input(call, INPUT), weights = hc_onnx_input(call, WEIGHTS);
    return hc_onnx_finish(
        call, e, integer_sums(e, call, &hc_composite_MatMulInteger, HC_NO_ATTRS, x, weights));
}

bool hc_onnx_follows_ascend_quant(const hc_onnx_call *call) {
    bool is_matmul = strcmp(call->node->op_type, "MatMul") == 0;
    return quantizer_of(call, INPUT) || (is_matmul && quantizer_of(call, WEIGHTS));
}

hc_status hc_onnx_ascend_layer(hc_onnx_call *call) {
    const char *type = call->node->op_type;
    if (strcmp(type, "Conv") == 0) return conv(call);
    if (strcmp(type, "ConvTranspose") == 0) return conv_transpose(call);
    return strcmp(type, "Gemm") == 0 ? gemm(call) : matmul(call);
}

/* A convolution's scales lie along its channels, and a product's along its last axis. */
hc_status hc_onnx_ascend_dequant(hc_onnx_call *call) {
    const hc_graph_value *sums = hc_as_graph_value(hc_onnx_input(call, 0));
    const hc_node *node = sums ? sums->producer : NULL;
    for (int i = 0; node && node->op == &hc_op_Add && i < FARTHEST_QUANTIZER; i++)
        node = node->inputs[0]->producer ? node->inputs[0]->producer : node->inputs[1]->producer;

    bool has_channels =
        node && (node->op == &hc_composite_ConvInteger || node->op == &hc_composite_ConvTranspose);
    return hc_onnx_add_with_defaults(call, HC_ATTRS(HC_INT("axis", has_channels ? 1 : -1)));
}
