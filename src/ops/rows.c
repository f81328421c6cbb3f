#include "ops/rows.h"

#include "ops/transfer.h"

/* The chosen axes in order, with neighbours merged where their strides allow. */
static hc_tensor select_axes(const hc_tensor *t, unsigned axes) {
    hc_tensor part = {0};
    for (int d = 0; d < t->rank; d++) {
        bool is_chosen = axes >> d & 1;
        if (!is_chosen || t->dims[d] == 1) continue;

        bool merges = part.rank > 0 && part.strides[part.rank - 1] == t->strides[d] * t->dims[d];
        if (merges)
            part.dims[part.rank - 1] *= t->dims[d];
        else
            part.dims[part.rank++] = t->dims[d];
        part.strides[part.rank - 1] = t->strides[d];
    }
    return part;
}

hc_rows hc_rows_split(hc_kernel *k, hc_tensor *operand, unsigned axes, hc_compute compute) {
    if (select_axes(operand, axes).rank > 1)
        hc_kernel_stage(k, operand, operand->dtype, hc_order_with_last(operand->rank, axes));

    hc_tensor inner = select_axes(operand, axes);
    hc_rows rows = {.operand = (int)(operand - k->in),
                    .dtype = operand->dtype,
                    .compute = compute,
                    .length = hc_elements(&inner),
                    .stride = inner.rank ? inner.strides[0] : 1,
                    .outer = select_axes(operand, ~axes)};
    rows.count = hc_elements(&rows.outer);
    rows.direct = rows.stride == 1 && rows.dtype == hc_compute_dtype(compute);
    return rows;
}

hc_rows hc_rows_plan(hc_kernel *k, hc_tensor *operand, unsigned axes, hc_compute compute) {
    hc_rows rows = hc_rows_split(k, operand, axes, compute);
    if (!rows.direct)
        rows.buffer = hc_kernel_thread_scratch(k, (size_t)(rows.length * hc_compute_size(compute)));
    return rows;
}

void *hc_row_start(const hc_args *args, const hc_rows *rows, int64_t row) {
    int64_t offset = 0;
    for (int d = rows->outer.rank - 1; d > 0; d--) {
        offset += row % rows->outer.dims[d] * rows->outer.strides[d];
        row /= rows->outer.dims[d];
    }
    offset += row * rows->outer.strides[0];
    return (char *)hc_operand_data(args, rows->operand) +
           offset * (int64_t)hc_dtype_size(rows->dtype);
}

const void *hc_row_read(const hc_args *args, const hc_rows *rows, int64_t row, int thread) {
    void *start = hc_row_start(args, rows, row);
    if (rows->direct) return start;

    void *buffer = hc_scratch_of(args, rows->buffer, thread);
    hc_convert(buffer, hc_compute_dtype(rows->compute), 1, start, rows->dtype, rows->stride,
               rows->length);
    return buffer;
}

void *hc_row_target(const hc_args *args, const hc_rows *rows, int64_t row, int thread) {
    return rows->direct ? hc_row_start(args, rows, row) : hc_scratch_of(args, rows->buffer, thread);
}

void hc_row_commit(const hc_args *args, const hc_rows *rows, int64_t row, int thread) {
    if (rows->direct) return;
    hc_convert(hc_row_start(args, rows, row), rows->dtype, rows->stride,
               hc_scratch_of(args, rows->buffer, thread), hc_compute_dtype(rows->compute), 1,
               rows->length);
}

static void *start_of(const hc_rows *rows, hc_row_part part) {
    return part.row + part.first * rows->stride * (int64_t)hc_dtype_size(rows->dtype);
}

const void *hc_row_part_read(const hc_rows *rows, hc_row_part part, hc_chunk *buffer) {
    if (rows->direct) return start_of(rows, part);
    hc_convert(buffer, hc_compute_dtype(rows->compute), 1, start_of(rows, part), rows->dtype,
               rows->stride, part.count);
    return buffer;
}

void *hc_row_part_target(const hc_rows *rows, hc_row_part part, hc_chunk *buffer) {
    return rows->direct ? start_of(rows, part) : buffer;
}

void hc_row_part_commit(const hc_rows *rows, hc_row_part part, const hc_chunk *buffer) {
    if (rows->direct) return;
    hc_convert(start_of(rows, part), rows->dtype, rows->stride, buffer,
               hc_compute_dtype(rows->compute), 1, part.count);
}
