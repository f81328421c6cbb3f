/* What the ways of running a matrix product share. */
#pragma once

#include "ops/linear/amx.h"
#include "ops/linear/linear.h"

typedef struct hc_product {
    hc_linear linear;
    bool transposes_a, transposes_b;
    double alpha, beta;
    hc_compute compute;
    int64_t tile_rows;
    hc_thread_scratch panels, tiles, left_blocks;
    hc_amx_block left; /* with no parts, unless the matrix unit is used */
} hc_product;

/* [..., m, k], [..., k, n] and [..., m, n], all of one rank. */
typedef struct hc_matrices {
    hc_tensor a, b, y;
} hc_matrices;

hc_matrices hc_matrices_of(const hc_product *product, hc_tensor a, hc_tensor b, hc_tensor y);

/* The length of the sums. */
int64_t hc_product_depth(const hc_kernel *k);
/* Where t has its matrix for one of y's, counted in row-major order. The ranks are equal. */
int64_t hc_batch_offset(const hc_tensor *t, const hc_tensor *y, int64_t batch);
/* Applies alpha, the bias and the residual to a bare product. */
hc_status hc_product_finish(const hc_args *args);

/* For weights that oneDNN would need converted first. `quantisation` gives only the scales, the
 * offsets and the group. */
void hc_tiled_product_plan(hc_kernel *k);
bool hc_tiled_product_uses_amx(const hc_kernel *k);
hc_status hc_tiled_product_run(const hc_args *args, hc_factor quantisation);

/* For what oneDNN lacks: float64, integers, and an empty inner axis. */
hc_status hc_plain_product_plan(hc_kernel *k);
