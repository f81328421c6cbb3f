/* Our product, for the blocks of matrices that LAPACK updates. BLAS calls carry no context, so a
 * thread is lent its memory for as long as it runs LAPACK. */
#pragma once

#include "ops/define.h"

/* Where that memory is in a kernel's workspace. */
typedef struct hc_blas_plan {
    hc_thread_scratch scratch;
    size_t product_size, left_size; /* of the first two parts of a thread's scratch */
} hc_blas_plan;

/* For matrices of this type with no side longer than `side`. */
hc_blas_plan hc_blas_make_plan(hc_kernel *k, hc_dtype dtype, int64_t side);

enum { HC_ALL_THREADS = -1 };

/* `thread` is the caller's in a parallel loop. Outside one, products can use HC_ALL_THREADS. */
void hc_blas_begin(const hc_args *args, const hc_blas_plan *plan, int thread);
void hc_blas_end(void);

typedef struct hc_factor {
    const void *data;
    int64_t row_stride, column_stride;
    bool is_conjugated;
} hc_factor;

/* c = alpha * a * b, or c += that. c is rows by columns, in column order. */
typedef struct hc_update {
    hc_dtype dtype;
    int64_t rows, columns, depth;
    double alpha;
    hc_factor a, b;
    void *c;
    int64_t c_pitch;
    bool accumulates;
} hc_update;

void hc_blas_multiply(const hc_update *update);
