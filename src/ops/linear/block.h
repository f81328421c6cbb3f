/* One block of a product's result, which one thread computes from start to finish. */
#pragma once

#include "ops/linear/product.h"
#include "ops/simd/simd.h"

typedef struct hc_block {
    const hc_product *product;
    const hc_product_kernels *kernels;
    void *scratch;
    hc_row_block rows;
    int64_t first_column, columns;
    /* Of the block's own matrix in the batch. */
    const void *left_data;
    hc_right right;
    void *result;
    hc_epilogue epilogue;
} hc_block;

void hc_block_multiply(const hc_block *block);
