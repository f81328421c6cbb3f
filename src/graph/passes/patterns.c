/* Recognising operators that an exporter has spelled out. */
#include <math.h>

#include "graph/passes/passes.h"

enum { SCALE = 1, BIAS }; /* inputs of a LayerNormalization */
enum { LARGEST_FLOAT16 = 65504 };

/* The functions that take a value apart give NULL if it has another form. They take NULL too, so
 * only the last of a chain needs a check. */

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
    const hc_graph_value *scaled = argument_of(operand_beside(value, &hc_op_Add, 1), &hc_op_Tanh);
    const hc_graph_value *sum = operand_beside(scaled, &hc_op_Mul, M_2_SQRTPI * M_SQRT1_2);
    if (!sum || !hc_node_is_plain(sum->producer, &hc_op_Add)) return NULL;

    for (int side = 0; side < 2; side++) {
        const hc_graph_value *cube =
            operand_beside(sum->producer->inputs[side], &hc_op_Mul, 0.044715);
        hc_graph_value *x = hc_other_input(sum->producer, side);
        if (operand_beside(cube, &hc_op_Pow, 3) == x) return x;
    }
    return NULL;
}

static hc_status rewrite_as(hc_graph *graph, hc_node *node, const hc_op *op, hc_attrs attrs,
                            hc_graph_value *x) {
    hc_node_spec spec = hc_unary_node(op, node->name, attrs, &x);
    return hc_graph_rewrite(graph, node, &spec);
}

/* x * sigmoid(x) */
hc_status hc_recognise_silu(hc_graph *graph, hc_node *node) {
    if (!hc_node_is_plain(node, &hc_op_Mul)) return HC_OK;

    for (int side = 0; side < 2; side++) {
        hc_graph_value *x = hc_other_input(node, side);
        if (argument_of(node->inputs[side], &hc_op_Sigmoid) == x)
            return rewrite_as(graph, node, &hc_op_Silu, HC_NO_ATTRS, x);
    }
    return HC_OK;
}

/* For three factors that are x, 0.5 and one of those two sums, in any order: the kind of GELU. */
static const hc_op *match_gelu(hc_graph_value *const *factors, hc_graph_value **x) {
    for (int i = 0; i < 3; i++) {
        hc_graph_value *exact = cdf_argument(factors[i]);
        *x = exact ? exact : tanh_cdf_argument(factors[i]);

        const hc_graph_value *a = factors[(i + 1) % 3], *b = factors[(i + 2) % 3];
        bool rest_is_half_x = (a == *x && hc_is_about(b, 0.5)) || (b == *x && hc_is_about(a, 0.5));
        if (rest_is_half_x) return exact ? &hc_op_Gelu : &hc_op_GeluTanh;
    }
    return NULL;
}

hc_status hc_recognise_gelu(hc_graph *graph, hc_node *node) {
    if (!hc_node_is_plain(node, &hc_op_Mul)) return HC_OK;

    for (int side = 0; side < 2; side++) {
        const hc_node *inner = node->inputs[side]->producer;
        if (!hc_node_is_plain(inner, &hc_op_Mul)) continue;

        hc_graph_value *last = hc_other_input(node, side);
        bool halves_last = hc_is_about(last, 0.5); /* so `inner` is up to 2x */
        if (halves_last && hc_overflows_early(node->inputs[side])) continue;

        hc_graph_value *factors[] = {inner->inputs[0], inner->inputs[1], last};
        hc_graph_value *x;
        const hc_op *gelu = match_gelu(factors, &x);
        if (gelu) return rewrite_as(graph, node, gelu, HC_NO_ATTRS, x);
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
    if (!value) return false;
    if (operand_beside(value, &hc_op_Pow, 2) == root) return true;

    const hc_node *node = value->producer;
    return hc_node_is_plain(node, &hc_op_Mul) && node->inputs[0] == root && node->inputs[1] == root;
}

/* For `value` = x - mean(x): x. */
static hc_graph_value *uncentred(const hc_graph_value *value) {
    if (!hc_node_is_plain(value->producer, &hc_op_Sub)) return NULL;

    hc_graph_value *x = value->producer->inputs[0];
    return last_axis_mean_of(value->producer->inputs[1]) == x ? x : NULL;
}

/* Whether `value` = sqrt(mean(centred * centred) + epsilon). */
static bool is_deviation_of(const hc_graph_value *value, const hc_graph_value *centred,
                            double *epsilon) {
    const hc_graph_value *sum = argument_of(value, &hc_op_Sqrt);
    if (!sum || !hc_node_is_plain(sum->producer, &hc_op_Add)) return false;

    const hc_graph_value *variance = sum->producer->inputs[0];
    return is_square_of(last_axis_mean_of(variance), centred) &&
           hc_is_scalar(sum->producer->inputs[1], epsilon);
}

/* A centred value over its deviation. */
hc_status hc_recognise_layer_norm(hc_graph *graph, hc_node *node) {
    if (!hc_node_is_plain(node, &hc_op_Div) || hc_overflows_early(node->inputs[0])) return HC_OK;

    const hc_graph_value *centred = node->inputs[0];
    hc_graph_value *x = uncentred(centred);
    double epsilon;
    if (!x || !is_deviation_of(node->inputs[1], centred, &epsilon)) return HC_OK;

    return rewrite_as(graph, node, &hc_op_LayerNormalization, HC_ATTRS(HC_REAL("epsilon", epsilon)),
                      x);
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
    if (!hc_node_is_plain(node, &hc_op_Sub)) return HC_OK;
    const hc_graph_value *shifted = node->inputs[0];
    if (!hc_node_is_plain(shifted->producer, &hc_op_Sub)) return HC_OK;

    hc_graph_value *x = shifted->producer->inputs[0];
    int axis = reduced_axis(shifted->producer->inputs[1], &hc_op_ReduceMax, x);
    if (axis < 0) return HC_OK;

    const hc_graph_value *sum = argument_of(node->inputs[1], &hc_op_Log);
    const hc_graph_value *powers = argument_of(sum, &hc_op_ReduceSum);
    if (argument_of(powers, &hc_op_Exp) != shifted) return HC_OK;
    if (reduced_axis(sum, &hc_op_ReduceSum, powers) != axis) return HC_OK;

    /* No power is over 1, so only a long axis can make the sum overflow. */
    if (hc_overflows_early(sum) && powers->tensor.dims[axis] > LARGEST_FLOAT16) return HC_OK;
    return rewrite_as(graph, node, &hc_op_LogSoftmax, HC_ATTRS(HC_INT("axis", axis)), x);
}

/* A constant factor, and then a constant addend, become a normalisation's scale and bias. */
hc_status hc_fuse_norm_affine(hc_graph *graph, hc_node *node) {
    bool scales = hc_node_is_plain(node, &hc_op_Mul);
    if (!scales && !hc_node_is_plain(node, &hc_op_Add)) return HC_OK;
    int role = scales ? SCALE : BIAS;

    for (int side = 0; side < 2; side++) {
        const hc_node *norm = hc_sole_producer(node->inputs[side]);
        if (!hc_node_is(norm, &hc_op_LayerNormalization) || hc_node_input(norm, BIAS)) continue;

        /* Until it is scaled, a normalised value is too small to overflow. */
        if (hc_node_input(norm, SCALE) && hc_overflows_early(node->inputs[side])) continue;

        hc_graph_value *other = hc_other_input(node, side);
        if (!hc_node_input(norm, role) && hc_is_constant(other))
            return hc_rewrite_extended(graph, node, norm, HC_NO_ATTRS, role, other);
    }
    return HC_OK;
}
