/* Recognising attention, so that its scores never reach memory and its transposes stay views. */
#include <math.h>

#include "graph/passes/passes.h"

/* Strips constant factors from a value, into *scale. */
static hc_graph_value *unscaled(hc_graph_value *value, double *scale) {
    for (const hc_node *node; (node = hc_sole_producer(value));) {
        double number;
        bool multiplies = hc_node_is_plain(node, &hc_op_Mul);
        if (!multiplies && !hc_node_is_plain(node, &hc_op_Div)) break;
        int side = multiplies && hc_is_constant(node->inputs[0]);
        if (!hc_is_scalar(node->inputs[!side], &number) ||
            node->inputs[side]->tensor.dtype != value->tensor.dtype)
            break;
        *scale *= multiplies ? number : 1 / number;
        value = node->inputs[side];
    }
    return value;
}

static const hc_node *bare_product(const hc_node *node) {
    return node && hc_node_is_plain(node, &hc_op_MatMul) && node->input_count == 2 ? node : NULL;
}

/* For `weights` = Where(IsNaN(p), 0, p), as PyTorch exports it: p. */
static const hc_graph_value *behind_nan_guard(const hc_graph_value *weights) {
    const hc_node *choice = hc_sole_producer(weights);
    if (!hc_node_is(choice, &hc_op_Where) || !hc_is_about(choice->inputs[1], 0)) return NULL;
    const hc_graph_value *p = choice->inputs[2];
    const hc_node *test = hc_sole_producer(choice->inputs[0]);
    return p->uses == 2 && hc_node_is(test, &hc_op_IsNaN) && test->inputs[0] == p ? p : NULL;
}

static bool is_softmax_of_rows(const hc_node *node) {
    if (!hc_node_is(node, &hc_op_Softmax)) return false;
    int64_t axis = hc_attr_int(node->attrs, "axis", -1);
    return axis == -1 || axis == node->outputs[0]->tensor.rank - 1;
}

/* softmax(scale * q * k' + bias) * v */
hc_status hc_recognise_attention(hc_graph *graph, hc_node *node) {
    if (!bare_product(node) || node->inputs[0]->tensor.dtype != ACL_FLOAT) return HC_OK;
    const hc_graph_value *guarded = behind_nan_guard(node->inputs[0]);
    const hc_node *softmax = guarded ? guarded->producer : hc_sole_producer(node->inputs[0]);
    if (!is_softmax_of_rows(softmax)) return HC_OK;

    const hc_node *sum = hc_sole_producer(softmax->inputs[0]);
    if (!hc_node_is_plain(sum, &hc_op_Add)) sum = NULL;
    for (int side = 0; side <= (sum != NULL); side++) {
        double scale = 1;
        const hc_node *scores = bare_product(
            hc_sole_producer(unscaled(sum ? sum->inputs[side] : softmax->inputs[0], &scale)));
        if (!scores) continue;
        hc_graph_value *inputs[] = {unscaled(scores->inputs[0], &scale),
                                    unscaled(scores->inputs[1], &scale), node->inputs[1],
                                    sum ? sum->inputs[!side] : NULL};
        if (!isnormal((float)scale)) return HC_OK;
        hc_attrs attrs = HC_ATTRS(HC_REAL("scale", scale), HC_INT("transposed_key", 1),
                                  HC_STRING("guard", guarded ? "nan" : "none"));
        hc_node_spec spec = {&hc_op_FlashAttention, node->name, attrs, inputs, sum ? 4 : 3, 1};
        return hc_graph_rewrite(graph, node, &spec);
    }
    return HC_OK;
}
