/* The matrix product as an operator, for those that extend it. */
#pragma once

#include "ops/linear/linear.h"

/* A kernel's state, or its first member. Infer sets `compute`, alpha, beta and the transposes. */
typedef struct hc_matmul {
    hc_product product;
    hc_formula formula;
    bool transposes_a, transposes_b;
    double beta;
    bool is_quantised;
    bool is_given_packed;
    bool has_row_bias;
    bool starts_in_result; /* the bias and the residual are summed there first */
    hc_thread_scratch scratch;
} hc_matmul;

/* MatMul and Gemm, for weights that one of those has packed in float32. They are given as a matrix
 * of [depth][packed columns], and the attribute "columns" says how many of those are real. The
 * packing depends on the CPU, so these are not in the table of operators, and no file has them. */
extern const hc_op hc_op_PackedMatMul, hc_op_PackedGemm;

hc_status hc_matmul_plan(hc_kernel *k);
/* Gives the planned product with its data, having put in the result what it starts as. */
hc_status hc_matmul_begin(const hc_args *args, hc_product *product);

double hc_matmul_cost(const hc_kernel *k);
