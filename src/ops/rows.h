/* Seeing a tensor of any strides and type as rows along some of its axes. A row is converted
 * while it is in cache, and not at all if it already suits. */
#pragma once

#include "ops/define.h"

typedef struct hc_rows {
    int operand;
    hc_dtype dtype;
    hc_compute compute;
    int64_t count, length, stride;
    hc_tensor outer; /* the other axes, merged where they can be */
    bool direct;     /* rows are contiguous, and of the compute type */
    hc_thread_scratch buffer;
} hc_rows;

/* `operand` is &k->in[i] or &k->out[i]. It is staged if the axes do not make one even stride. */
hc_rows hc_rows_split(hc_kernel *k, hc_tensor *operand, unsigned axes, hc_compute compute);
/* The same, with room to convert whole rows, as the three functions below need. */
hc_rows hc_rows_plan(hc_kernel *k, hc_tensor *operand, unsigned axes, hc_compute compute);

/* The row's first element, where it lies. */
void *hc_row_start(const hc_args *args, const hc_rows *rows, int64_t row);

const void *hc_row_read(const hc_args *args, const hc_rows *rows, int64_t row, int thread);
/* Where to compute an output row. Follow it with hc_row_commit. */
void *hc_row_target(const hc_args *args, const hc_rows *rows, int64_t row, int thread);
void hc_row_commit(const hc_args *args, const hc_rows *rows, int64_t row, int thread);
