/* What the ways of running a matrix product share. */
#pragma once

#include "ops/linear/linear.h"

typedef struct hc_product {
    hc_linear linear;
    bool transposes_a, transposes_b;
    double alpha, beta;
    hc_compute compute;
    hc_status (*run)(const hc_args *args);
} hc_product;

/* [..., m, k], [..., k, n] and [..., m, n], all of one rank. */
typedef struct hc_matrices {
    hc_tensor a, b, y;
} hc_matrices;

hc_matrices hc_matrices_of(const hc_product *product, hc_tensor a, hc_tensor b, hc_tensor y);

/* For what oneDNN lacks: float64, integers, and an empty inner axis. */
hc_status hc_plain_product_plan(hc_kernel *k);
