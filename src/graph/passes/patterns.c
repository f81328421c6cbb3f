/* Recognising operators that an exporter has spelled out. */
#include <math.h>

#include "graph/passes/passes.h"

enum { SCALE = 1, BIAS };
enum { LARGEST_FLOAT16 = 65504 };

/* For `value` = op(x, number) or op(number, x): x. */
static hc_graph_value *operand_beside(const hc_graph_value *value, const hc_op *op, double number) {
    const hc_node *node = value ? value->producer : NULL;
    if (!node || !hc_node_is_plain(node, op)) return NULL;
    if (hc_is_about(node->inputs[1], number)) return node->inputs[0];
    bool commutes = hc_node_is(node, &hc_op_Add) || hc_node_is(node, &hc_op_Mul);
    return commutes && hc_is_about(node->inputs[0], number) ? node->inputs[1] : NULL;
}

static hc_graph_value *argument_of(const hc_graph_value *value, const hc_op *op) {
    return value && hc_node_is(value->producer, op) ? value->producer->inputs[0] : NULL;
}

/* For `value` = 1 + erf(x / sqrt(2)): x. */
static hc_graph_value *cdf_argument(const hc_graph_value *value) {
    const hc_graph_value *scaled = argument_of(operand_beside(value, &hc_op_Add, 1), &hc_op_Erf);
    hc_graph_value *x = operand_beside(scaled, &hc_op_Div, M_SQRT2);
    return x ? x : operand_beside(scaled, &hc_op_Mul, M_SQRT1_2);
}

/* For `value` = 1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)): x. */
static hc_graph_value *tanh_cdf_argument(const hc_graph_value *value) {
    const hc_graph_value *sum =
        operand_beside(argument_of(operand_beside(value, &hc_op_Add, 1), &hc_op_Tanh), &hc_op_Mul,
                       M_2_SQRTPI * M_SQRT1_2);
    for (int side = 0; side < 2 && sum && hc_node_is_plain(sum->producer, &hc_op_Add); side++) {
        hc_graph_value *const *terms = sum->producer->inputs;
        if (operand_beside(operand_beside(terms[side], &hc_op_Mul, 0.044715), &hc_op_Pow, 3) ==
            terms[!side])
            return terms[!side];
    }
    return NULL;
}

static hc_status rewrite_as(hc_graph *graph, hc_node *node, const hc_op *op, hc_graph_value *x) {
    return hc_graph_rewrite(graph, node, &(hc_node_spec){op, node->name, HC_NO_ATTRS, &x, 1, 1});
}

hc_status hc_recognise_silu(hc_graph *graph, hc_node *node) {
    for (int side = 0; side < 2 && hc_node_is_plain(node, &hc_op_Mul); side++)
        if (argument_of(node->inputs[side], &hc_op_Sigmoid) == node->inputs[!side])
            return rewrite_as(graph, node, &hc_op_Silu, node->inputs[!side]);
    return HC_OK;
}

/* The product of x, 0.5 and one of those two sums, grouped in any way. */
hc_status hc_recognise_gelu(hc_graph *graph, hc_node *node) {
    for (int side = 0; side < 2 && hc_node_is_plain(node, &hc_op_Mul); side++) {
        const hc_node *inner = node->inputs[side]->producer;
        if (!hc_node_is_plain(inner, &hc_op_Mul)) continue;
        bool halves_last = hc_is_about(node->inputs[!side], 0.5); /* so `inner` is up to 2x */
        if (halves_last && hc_overflows_early(node->inputs[side])) continue;
        hc_graph_value *factors[] = {inner->inputs[0], inner->inputs[1], node->inputs[!side]};
        for (int i = 0; i < 3; i++) {
            hc_graph_value *exact = cdf_argument(factors[i]),
                           *x = exact ? exact : tanh_cdf_argument(factors[i]),
                           *a = factors[(i + 1) % 3], *b = factors[(i + 2) % 3];
            if (x && ((a == x && hc_is_about(b, 0.5)) || (b == x && hc_is_about(a, 0.5))))
                return rewrite_as(graph, node, exact ? &hc_op_Gelu : &hc_op_GeluTanh, x);
        }
    }
    return HC_OK;
}

/* For `value` = the mean of x over its last axis, with that axis kept: x. */
static hc_graph_value *last_axis_mean_of(const hc_graph_value *value) {
    hc_graph_value *x = argument_of(value, &hc_op_ReduceMean);
    if (!x || x->tensor.rank == 0) return NULL;
    hc_tensor expected = x->tensor;
    expected.dims[expected.rank - 1] = 1;
    return hc_same_shape(&value->tensor, &expected) ? x : NULL;
}

static bool is_square_of(const hc_graph_value *value, const hc_graph_value *root) {
    const hc_node *node = value ? value->producer : NULL;
    return operand_beside(value, &hc_op_Pow, 2) == root ||
           (node && hc_node_is_plain(node, &hc_op_Mul) && node->inputs[0] == root &&
            node->inputs[1] == root);
}

/* d / sqrt(mean(d * d) + epsilon), where d = x - mean(x). */
hc_status hc_recognise_layer_norm(hc_graph *graph, hc_node *node) {
    if (!hc_node_is_plain(node, &hc_op_Div) || hc_overflows_early(node->inputs[0])) return HC_OK;
    const hc_graph_value *centred = node->inputs[0],
                         *spread = argument_of(node->inputs[1], &hc_op_Sqrt);
    double epsilon;
    if (!spread || !hc_node_is_plain(centred->producer, &hc_op_Sub) ||
        !hc_node_is_plain(spread->producer, &hc_op_Add))
        return HC_OK;
    hc_graph_value *x = centred->producer->inputs[0];
    if (last_axis_mean_of(centred->producer->inputs[1]) != x ||
        !hc_is_scalar(spread->producer->inputs[1], &epsilon) ||
        !is_square_of(last_axis_mean_of(spread->producer->inputs[0]), centred))
        return HC_OK;
    hc_node_spec spec = {
        &hc_op_LayerNormalization, node->name, HC_ATTRS(HC_REAL("epsilon", epsilon)), &x, 1, 1};
    return hc_graph_rewrite(graph, node, &spec);
}

/* For `value` = a reduction of x over one axis, with that axis kept: the axis. Otherwise -1. */
static int reduced_axis(const hc_graph_value *value, const hc_op *op, const hc_graph_value *x) {
    int axis = -1;
    if (!x || argument_of(value, op) != x || value->tensor.rank != x->tensor.rank) return -1;
    for (int d = 0; d < x->tensor.rank; d++) {
        if (value->tensor.dims[d] == x->tensor.dims[d]) continue;
        if (axis >= 0) return -1;
        axis = d;
    }
    return axis;
}

/* d - log(sum(exp(d))), where d = x - max(x). The kernel keeps what adding to 1 would round off. */
hc_status hc_recognise_log_softmax(hc_graph *graph, hc_node *node) {
    if (!hc_node_is_plain(node, &hc_op_Sub) ||
        !hc_node_is_plain(node->inputs[0]->producer, &hc_op_Sub))
        return HC_OK;
    hc_graph_value *const *parts = node->inputs[0]->producer->inputs;
    const hc_graph_value *sum = argument_of(node->inputs[1], &hc_op_Log),
                         *powers = argument_of(sum, &hc_op_ReduceSum);
    int axis = reduced_axis(parts[1], &hc_op_ReduceMax, parts[0]);
    if (axis < 0 || reduced_axis(sum, &hc_op_ReduceSum, powers) != axis ||
        argument_of(powers, &hc_op_Exp) != node->inputs[0])
        return HC_OK;
    if (hc_overflows_early(sum) && powers->tensor.dims[axis] > LARGEST_FLOAT16) return HC_OK;
    return hc_graph_rewrite(graph, node,
                            &(hc_node_spec){&hc_op_LogSoftmax, node->name,
                                            HC_ATTRS(HC_INT("axis", axis)), parts, 1, 1});
}

hc_status hc_fuse_norm_affine(hc_graph *graph, hc_node *node) {
    int role = hc_node_is_plain(node, &hc_op_Mul)   ? SCALE
               : hc_node_is_plain(node, &hc_op_Add) ? BIAS
                                                    : 0;
    for (int side = 0; side < 2 && role; side++) {
        const hc_node *norm = hc_sole_producer(node->inputs[side]);
        if (!hc_node_is(norm, &hc_op_LayerNormalization) || hc_node_input(norm, BIAS)) continue;
        /* Until it is scaled, a normalised value is too small to overflow. */
        if (hc_node_input(norm, SCALE) && hc_overflows_early(node->inputs[side])) continue;
        if (!hc_node_input(norm, role) && hc_is_constant(node->inputs[!side]))
            return hc_rewrite_extended(graph, node, norm, HC_NO_ATTRS, role, node->inputs[!side]);
    }
    return HC_OK;
}
