#include "ops/linear/right.h"

#include <assert.h>
#include <string.h>

#include "base/parallel.h"
#include "ops/simd/simd.h"
#include "ops/transfer.h"

/* Columns that are converted at a time, on their way to being transposed. */
enum { BAND = 16 };

hc_matrix hc_matrix_of(const hc_tensor *t) {
    hc_matrix m = {.data = t->data, .dtype = t->dtype};
    for (int i = 0; i < 2; i++) {
        int d = t->rank - 2 + i;
        if (d >= 0 && t->dims[d] > 1) m.strides[i] = t->strides[d];
    }
    return m;
}

typedef struct reader {
    const hc_simd *simd;
    const hc_right *right;
    hc_compute compute;
} reader;

static int64_t offset_of(const hc_matrix *m, int64_t row, int64_t column) {
    return row * m->strides[HC_DEPTH_AXIS] + column * m->strides[HC_COLUMN_AXIS];
}

static const void *element_at(const hc_matrix *m, int64_t row, int64_t column) {
    return hc_advance(m->data, offset_of(m, row, column) * (int64_t)hc_dtype_size(m->dtype));
}

static void read_parameters(const reader *r, float *to, const hc_matrix *m, int64_t row,
                            int64_t column, int axis, int64_t count) {
    if (m->data)
        r->simd->load[HC_F32][m->dtype](to, element_at(m, row, column), m->strides[axis], count);
    else
        memset(to, 0, (size_t)count * sizeof *to);
}

static void read_quantised(const reader *r, float *to, int64_t row, int64_t column, int axis,
                           int64_t count) {
    const hc_right *right = r->right;
    const hc_matrix *m = &right->values;
    assert(r->compute == HC_F32 && count <= HC_LONGEST_PIECE);
    if (m->dtype == ACL_INT4)
        r->simd->load_nibbles(to, m->data, offset_of(m, row, column), m->strides[axis], count);
    else
        r->simd->load[HC_F32][m->dtype](to, element_at(m, row, column), m->strides[axis], count);

    int64_t group = axis == HC_DEPTH_AXIS ? right->group : 1, skipped = row % group;
    int64_t groups = hc_divide_up(skipped + count, group);
    float scales[HC_LONGEST_PIECE], offsets[HC_LONGEST_PIECE];
    read_parameters(r, scales, &right->scales, row / right->group, column, axis, groups);
    read_parameters(r, offsets, &right->offsets, row / right->group, column, axis, groups);
    r->simd->dequantize(to, count, scales, offsets, group, skipped);
}

static bool lies_ready(const reader *r, int axis) {
    const hc_matrix *m = &r->right->values;
    return m->dtype == hc_compute_dtype(r->compute) && m->strides[axis] == 1;
}

/* Copies a part as lines that run along `axis`. */
static void read_lines(const reader *r, void *to, int64_t pitch, hc_right_part part, int axis) {
    const hc_matrix *m = &r->right->values;
    bool are_columns = axis == HC_DEPTH_AXIS;
    int64_t lines = are_columns ? part.columns : part.depth;
    int64_t length = are_columns ? part.depth : part.columns;
    const void *first = element_at(m, part.row, part.column);
    int64_t source_pitch = m->strides[are_columns ? HC_COLUMN_AXIS : HC_DEPTH_AXIS];
    int64_t line_step = source_pitch * (int64_t)hc_dtype_size(m->dtype);

    bool are_both_dense = m->strides[axis] == 1 && source_pitch == length && pitch == length;
    if (are_both_dense && !r->right->scales.data) {
        r->simd->load[r->compute][m->dtype](to, first, 1, lines * length);
        return;
    }
    for (int64_t i = 0; i < lines; i++) {
        void *line = hc_advance(to, i * pitch * hc_compute_size(r->compute));
        if (!r->right->scales.data)
            r->simd->load[r->compute][m->dtype](line, hc_advance(first, i * line_step),
                                                m->strides[axis], length);
        else if (are_columns)
            read_quantised(r, line, part.row, part.column + i, axis, length);
        else
            read_quantised(r, line, part.row + i, part.column, axis, length);
    }
}

hc_panel hc_right_columns(const hc_right *right, hc_compute compute, hc_right_part part,
                          void *scratch) {
    const hc_matrix *m = &right->values;
    if (right->packed_depth) {
        int64_t offset = part.column * right->packed_depth + right->first_row + part.row;
        return (hc_panel){hc_advance(m->data, offset * hc_compute_size(compute)),
                          right->packed_depth};
    }

    reader r = {.simd = hc_simd_get(), .right = right, .compute = compute};
    if (lies_ready(&r, HC_DEPTH_AXIS))
        return (hc_panel){element_at(m, part.row, part.column), m->strides[HC_COLUMN_AXIS]};
    read_lines(&r, scratch, part.depth, part, HC_DEPTH_AXIS);
    return (hc_panel){scratch, part.depth};
}

static void transpose_into_panel(const reader *r, void *panel, int64_t pitch, hc_right_part part) {
    int64_t size = hc_compute_size(r->compute);
    int size_log = __builtin_ctzll((uint64_t)size);
    void *band_scratch = hc_advance(panel, part.depth * pitch * size);
    for (int64_t done = 0; done < part.columns; done += BAND) {
        hc_right_part band = part;
        band.column += done;
        band.columns = HC_MIN(BAND, part.columns - done);
        hc_panel columns = hc_right_columns(r->right, r->compute, band, band_scratch);
        r->simd->transpose[size_log](hc_advance(panel, done * size), pitch, columns.data,
                                     columns.pitch, part.depth, band.columns);
    }
}

hc_panel hc_right_panel(const hc_right *right, hc_compute compute, hc_right_part part,
                        bool may_lie_in_place, void *scratch) {
    const hc_matrix *m = &right->values;
    reader r = {.simd = hc_simd_get(), .right = right, .compute = compute};
    const hc_product_kernels *kernels = &r.simd->product[compute];
    int64_t size = hc_compute_size(compute), width = hc_whole_vectors(kernels, part.columns);

    if (right->packed_depth) {
        width = HC_MIN(width, kernels->tile_columns);
        int64_t offset = part.column * right->packed_depth + (right->first_row + part.row) * width;
        return (hc_panel){hc_advance(m->data, offset * size), width};
    }
    if (may_lie_in_place && width == part.columns && lies_ready(&r, HC_COLUMN_AXIS))
        return (hc_panel){element_at(m, part.row, part.column), m->strides[HC_DEPTH_AXIS]};

    /* Stale values in the spare lanes could be slow denormals. */
    if (part.columns < width) memset(scratch, 0, (size_t)(part.depth * width * size));
    if (m->strides[HC_DEPTH_AXIS] == 1)
        transpose_into_panel(&r, scratch, width, part);
    else
        read_lines(&r, scratch, width, part, HC_COLUMN_AXIS);
    return (hc_panel){scratch, width};
}

int64_t hc_right_panel_scratch(hc_compute compute, int64_t depth, int64_t columns) {
    return depth * (columns + BAND) * hc_compute_size(compute);
}

/* ---- Packing ---- */

typedef struct packer {
    void *packed;
    hc_panel_form form;
    const hc_tensor *matrices;
    int column_axis;
    int64_t panels, depth; /* of one matrix */
} packer;

static hc_tensor matrix_at(const packer *p, int64_t index) {
    hc_tensor matrix = *p->matrices;
    for (int d = p->column_axis; d-- > 0;) {
        int64_t count = matrix.dims[d];
        matrix = hc_view_range(&matrix, d, index % count, 1);
        matrix = hc_view_remove(&matrix, d);
        index /= count;
    }
    return matrix;
}

static void pack_some_panels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const packer *p = context;
    int64_t columns = p->matrices->dims[p->column_axis];
    int64_t size = (int64_t)hc_dtype_size(p->form.dtype);

    for (int64_t i = begin; i < end; i++) {
        int64_t matrix = i / p->panels, column = i % p->panels * p->form.width;
        hc_tensor from = matrix_at(p, matrix);
        from = hc_view_range(&from, 0, column, HC_MIN(p->form.width, columns - column));

        int64_t width = hc_packed_columns(p->form, from.dims[0]);
        int64_t columns_before = matrix * hc_packed_columns(p->form, columns) + column;
        hc_tensor to = from;
        to.dtype = p->form.dtype;
        to.dims[0] = width; /* for the strides, which leave room for the spare columns */
        hc_lay_out(&to, hc_order_with_last(to.rank, 1));
        to.dims[0] = from.dims[0];
        to.data = hc_advance(p->packed, columns_before * p->depth * size);

        if (from.dims[0] < width) memset(to.data, 0, (size_t)(width * p->depth * size));
        hc_transfer(&to, &from);
    }
}

void hc_pack_panels(void *packed, hc_panel_form form, const hc_tensor *matrices, int column_axis) {
    packer p = {.packed = packed,
                .form = form,
                .matrices = matrices,
                .column_axis = column_axis,
                .panels = hc_divide_up(matrices->dims[column_axis], form.width),
                .depth = hc_extent(matrices, column_axis + 1, matrices->rank)};
    if (p.depth > 0)
        hc_parallel_for(hc_extent(matrices, 0, column_axis) * p.panels, p.depth * form.width,
                        pack_some_panels, &p);
}
