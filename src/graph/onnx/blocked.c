/* Low-bit weights that are written as a DequantizeLinear before a MatMul. They stay packed. */
#include <string.h>

#include "graph/onnx/importer.h"

enum { INPUT, WEIGHTS };
enum { LEVELS, SCALES, ZERO_POINTS };

/* Whether a DequantizeLinear makes a matrix that BlockedMatMul can multiply by. */
static bool suits_blocks(const hc_node_spec *spec) {
    enum { SMALLEST_BLOCK = 16 };
    if (spec->op != &hc_composite_DequantizeLinear || spec->input_count <= SCALES) return false;
    for (int i = 0; i < spec->input_count; i++)
        if (!hc_is_constant(spec->inputs[i]) || spec->inputs[i]->tensor.rank != 2) return false;

    const hc_tensor *levels = &spec->inputs[LEVELS]->tensor,
                    *scales = &spec->inputs[SCALES]->tensor;
    int64_t size = hc_attr_int(spec->attrs, "block_size", 0);
    int64_t axis = hc_attr_int(spec->attrs, "axis", 1);
    bool has_blocks = (axis == 0 || axis == -2) && size >= SMALLEST_BLOCK && size <= INT32_MAX &&
                      (size & (size - 1)) == 0;
    return has_blocks && hc_dtype_in(levels->dtype, HC_LOW_BIT_INTEGERS) &&
           hc_elements(levels) > 0 && hc_dtype_in(scales->dtype, HC_NARROW_FLOATS) &&
           scales->dims[1] == levels->dims[1];
}

bool hc_onnx_makes_blocked_weights(const hc_onnx_call *call) {
    return hc_graph_optimizes(call->scope->graph, HC_OPTIMIZE_PATTERNS) &&
           suits_blocks(&call->spec);
}

bool hc_onnx_has_blocked_weights(const hc_onnx_call *call) {
    const hc_graph_value *weights = hc_as_graph_value(hc_onnx_input(call, WEIGHTS));
    if (strcmp(call->node->op_type, "MatMul") != 0 || !weights || !weights->producer) return false;
    hc_node_spec maker = hc_node_spec_of(weights->producer);
    return suits_blocks(&maker);
}

static hc_value multiply_by_blocks(hc_emitter *e, hc_value x, const hc_node *dequantizer) {
    const hc_tensor *levels = &dequantizer->inputs[LEVELS]->tensor;
    hc_attrs form =
        HC_ATTRS(HC_INT("K", levels->dims[0]), HC_INT("N", levels->dims[1]),
                 HC_INT("bits", hc_traits(levels->dtype)->bits),
                 HC_INT("block_size", hc_attr_int(dequantizer->attrs, "block_size", 0)));
    hc_value parts[ZERO_POINTS + 1] = {NULL};
    for (int i = 0; i < dequantizer->input_count; i++)
        parts[i] = HC_OP(e, Transpose, hc_as_value(dequantizer->inputs[i]));

    hc_value weights =
        hc_emit_op(e, &hc_op_InterleaveLevels, form, hc_first_values(parts, HC_COUNT(parts)));
    return hc_emit_op(e, &hc_op_BlockedMatMul, form, HC_VALUES(x, weights));
}

hc_status hc_onnx_blocked_layer(hc_onnx_call *call) {
    hc_graph_sink sink = hc_onnx_sink(call);
    hc_emitter *e = &sink.emitter;
    const hc_node *dequantizer = call->spec.inputs[WEIGHTS]->producer;
    return hc_onnx_finish(call, e, multiply_by_blocks(e, hc_onnx_input(call, INPUT), dequantizer));
}
