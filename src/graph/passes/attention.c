/* Recognising attention, so that its scores never reach memory and its transposes stay views. */
#include <math.h>

#include "graph/passes/passes.h"

/* For `value` = x * factor, factor * x or x / divisor, with a constant scalar: x. */
static hc_graph_value *scaled_operand(const hc_graph_value *value, double *factor) {
    const hc_node *node = hc_sole_producer(value);
    bool multiplies = hc_node_is_plain(node, &hc_op_Mul);
    if (!multiplies && !hc_node_is_plain(node, &hc_op_Div)) return NULL;

    int side = multiplies && hc_is_constant(node->inputs[0]) ? 1 : 0;
    hc_graph_value *x = node->inputs[side];
    double number;
    if (!hc_is_scalar(hc_other_input(node, side), &number)) return NULL;
    if (x->tensor.dtype != value->tensor.dtype) return NULL;

    *factor = multiplies ? number : 1 / number;
    return x;
}

/* Strips constant factors from a value, into *scale. */
static hc_graph_value *unscaled(hc_graph_value *value, double *scale) {
    for (;;) {
        double factor;
        hc_graph_value *x = scaled_operand(value, &factor);
        if (!x) return value;

        *scale *= factor;
        value = x;
    }
}

static bool is_bare_product(const hc_node *node) {
    return hc_node_is_plain(node, &hc_op_MatMul) && node->input_count == 2;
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

typedef struct attention {
    hc_graph_value *query, *key, *bias; /* the key is transposed, and the bias may be absent */
    double scale;
} attention;

/* scale * query * key */
static bool match_product(hc_graph_value *scores, attention *found) {
    double scale = 1;
    const hc_node *product = hc_sole_producer(unscaled(scores, &scale));
    if (!is_bare_product(product)) return false;

    found->query = unscaled(product->inputs[0], &scale);
    found->key = unscaled(product->inputs[1], &scale);
    found->scale = scale;
    return true;
}

/* The same, perhaps with a bias added on either side. */
static bool match_scores(hc_graph_value *scores, attention *found) {
    const hc_node *sum = hc_sole_producer(scores);
    if (!hc_node_is_plain(sum, &hc_op_Add)) return match_product(scores, found);

    for (int side = 0; side < 2; side++) {
        found->bias = hc_other_input(sum, side);
        if (match_product(sum->inputs[side], found)) return true;
    }
    return false;
}

/* softmax(scores) * value */
hc_status hc_recognise_attention(hc_graph *graph, hc_node *node) {
    if (!is_bare_product(node) || node->inputs[0]->tensor.dtype != ACL_FLOAT) return HC_OK;

    const hc_graph_value *guarded = behind_nan_guard(node->inputs[0]);
    const hc_node *softmax = guarded ? guarded->producer : hc_sole_producer(node->inputs[0]);
    if (!is_softmax_of_rows(softmax)) return HC_OK;

    attention found = {0};
    if (!match_scores(softmax->inputs[0], &found) || !isnormal((float)found.scale)) return HC_OK;

    hc_graph_value *inputs[] = {found.query, found.key, node->inputs[1], found.bias};
    hc_attrs attrs = HC_ATTRS(HC_REAL("scale", found.scale), HC_INT("transposed_key", 1),
                              HC_STRING("guard", guarded ? "nan" : "none"));
    hc_node_spec spec = {.op = &hc_op_FlashAttention,
                         .name = node->name,
                         .attrs = attrs,
                         .inputs = inputs,
                         .input_count = found.bias ? 4 : 3,
                         .output_count = 1};
    return hc_graph_rewrite(graph, node, &spec);
}
