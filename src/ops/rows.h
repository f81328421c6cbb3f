/* Seeing a tensor of any strides and type as rows along some of its axes. A row is converted
 * while it is in cache, and not at all if it already suits. */
#pragma once

#include "ops/define.h"
#include "ops/simd/simd.h"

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

/* A part of a row, of at most HC_CHUNK elements. It needs no room in the workspace. */
typedef struct hc_row_part {
    char *row; /* from hc_row_start */
    int64_t first, count;
} hc_row_part;

static inline hc_row_part hc_row_part_at(const hc_rows *rows, void *row, int64_t first) {
    return (hc_row_part){
        .row = row, .first = first, .count = HC_MIN(HC_CHUNK, rows->length - first)};
}

/* Like the three for whole rows, with `buffer` for a part that has to be converted. */
const void *hc_row_part_read(const hc_rows *rows, hc_row_part part, hc_chunk *buffer);
void *hc_row_part_target(const hc_rows *rows, hc_row_part part, hc_chunk *buffer);
void hc_row_part_commit(const hc_rows *rows, hc_row_part part, const hc_chunk *buffer);
