/* Matrix products. */
#include "aclop/type.h"

enum { LEFT, RIGHT, ADDEND, ALPHA, BETA };

/* Narrow integers are summed in the type of the result. */
static hc_value factor(hc_emitter *e, const hc_aclop_operation *c, int input) {
    hc_value x = c->in[input];
    return hc_dtype_is_float(x->dtype) ? x : hc_emit_cast(e, x, c->call->outputs[0].view.dtype);
}

static hc_value product(hc_emitter *e, const hc_aclop_operation *c, const char *transposes_left,
                        const char *transposes_right, hc_value left, hc_value bias) {
    hc_attrs attrs = HC_ATTRS(HC_INT("transA", hc_attr_int(c->attrs, transposes_left, 0)),
                              HC_INT("transB", hc_attr_int(c->attrs, transposes_right, 0)));
    return hc_emit_op(e, &hc_op_MatMul, attrs, HC_VALUES(left, factor(e, c, RIGHT), bias));
}

static void matmul(hc_emitter *e, hc_aclop_operation *c) {
    HC_ENSURE(e, hc_attr_int(c->attrs, "offset_x", 0) == 0, "offset_x is not supported");
    c->out[0] = product(e, c, "transpose_x1", "transpose_x2", factor(e, c, LEFT), c->in[ADDEND]);
}

static void batch_matmul(hc_emitter *e, hc_aclop_operation *c) {
    HC_ENSURE(e, hc_attr_int(c->attrs, "offset_x", 0) == 0, "offset_x is not supported");
    c->out[0] = product(e, c, "adj_x1", "adj_x2", factor(e, c, LEFT), c->in[ADDEND]);
}

/* As in BLAS, the addend may hold anything if beta is 0. */
static void gemm(hc_emitter *e, hc_aclop_operation *c) {
    hc_value alpha = c->in[ALPHA], beta = c->in[BETA], addend = c->in[ADDEND];
    HC_ENSURE(e, hc_elements(alpha) == 1 && hc_elements(beta) == 1,
              "alpha and beta must each be one number");

    hc_value left = hc_emit_widened(e, factor(e, c, LEFT));
    hc_value scaled = HC_OP(e, Mul, product(e, c, "transpose_a", "transpose_b", left, NULL), alpha);
    addend = HC_OP(e, Where, beta, addend, hc_emit_number(e, addend->dtype, 0));
    c->out[0] = HC_OP(e, AddProduct, scaled, addend, beta);
}

#define TRANSPOSES "transpose_x1:i transpose_x2:i"
#define ADJOINTS "adj_x1:i adj_x2:i"

const hc_aclop_type hc_aclop_linear_types[] = {
    HC_ACLOP(MatMul, 2, 3, matmul, .attributes = TRANSPOSES),
    HC_ACLOP(MatMulV2, 2, 3, matmul, .attributes = TRANSPOSES " offset_x:i"),
    HC_ACLOP(BatchMatMul, 2, 3, batch_matmul, .attributes = ADJOINTS),
    HC_ACLOP(BatchMatMulV2, 2, 3, batch_matmul, .attributes = ADJOINTS " offset_x:i"),
    HC_ACLOP(GEMM, 5, 5, gemm, .attributes = "transpose_a:i transpose_b:i"),
    {0},
};
