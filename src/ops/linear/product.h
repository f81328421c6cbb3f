/* The one product, which matrix products, convolutions and attention all run on:
 *
 *     result = epilogue(left * right), for each matrix of a batch
 *
 * It is cut into blocks of rows and columns, which threads share, and the depth into pieces that
 * fit in the cache. Only the pieces decide the order of a sum, and they do not depend on the
 * threads. Scratch memory is that of one block, however large the product is.
 *
 * Fill in the shape, plan it, set the data, and run. A plan also serves any smaller shape with the
 * same types. The caller owns all the memory, and several threads may run one plan at once, each
 * with scratch memory of its own. Planning and running neither allocate nor fail. */
#pragma once

#include "ops/linear/right.h"

typedef struct hc_batch_axis {
    int64_t count;
    int64_t left, right, result, bias; /* strides */
} hc_batch_axis;

/* A method is a family of microkernels, with the form of the factors that it reads. */
typedef enum hc_product_method {
    HC_BY_TILES,      /* outer products, summed in a tile of registers */
    HC_BY_DOTS,       /* for a few columns, or a few rows by contiguous columns */
    HC_BY_SCALARS,    /* for tiny matrices, whose factors must be of the compute type */
    HC_BY_MATRIX_UNIT /* 16-bit floats on AMX */
} hc_product_method;

typedef struct hc_product_options {
    bool is_packed;      /* the right factor will be */
    bool may_specialize; /* special shapes may use microkernels of their own */
    /* If there are parts, the matrix unit is used. The left factor is rounded to its type, or is
     * split into a sum of several parts that keeps its precision. */
    int unit_parts;
    hc_dtype unit_dtype;
} hc_product_options;

typedef struct hc_product_plan {
    hc_product_options options;
    hc_product_method method;
    int64_t block_rows, block_columns, piece_depth, piece_runs; /* the most of each */
    int64_t column_step;     /* a block's columns start at a multiple of this */
    bool buffers_sums;       /* they are kept in scratch memory until they are finished */
    bool has_few_rows;       /* so that reading the right factor takes most of the time */
    bool takes_wide_panels;  /* HC_ROW_PANELS at once, so that memory is read in long lines */
    bool prefetches_results; /* in place of the right factor, which is small enough to stay */
    struct {
        size_t result_offsets, sum_offsets, starts, copies, right, sums, unit_rows;
    } scratch;
    size_t scratch_size; /* for each thread */
} hc_product_plan;

typedef struct hc_product {
    hc_compute compute;
    hc_left left;
    hc_right right;
    int64_t columns;
    hc_dtype result_dtype;
    int batch_rank;
    hc_batch_axis batch[HC_MAX_RANK - 2];
    hc_epilogue epilogue; /* its bias and addend are of the compute type */
    hc_product_plan plan;
    const void *left_data;
    void *result;
} hc_product;

bool hc_product_is_tiny(int64_t rows, int64_t columns, int64_t depth);
void hc_product_make_plan(hc_product *p, hc_product_options options);

/* Of one packed right factor of this depth: its elements, and their type. */
int64_t hc_product_packed_size(const hc_product *p, int64_t depth);
hc_dtype hc_product_packed_dtype(const hc_product *p);
/* As hc_pack_panels, in the planned form. Only the matrix unit's form allocates, and can fail. */
hc_status hc_product_pack(const hc_product *p, void *packed, const hc_tensor *matrices,
                          int column_axis);

/* On all the threads, whose scratch memory starts `scratch_stride` bytes apart. */
void hc_product_run(const hc_product *p, void *scratch, size_t scratch_stride);
/* On the calling thread alone. */
void hc_product_run_here(const hc_product *p, void *scratch);
