#include "ops/linear/panel.h"

#include <string.h>

enum { DOWN, ACROSS };
/* Up to this many rows, it does not pay to transpose or copy a panel. */
enum { FEW_ROWS = 6 };
enum { LONGEST_LINE = 1024, PANEL_FLOATS = HC_PANEL_DEPTH * HC_PANEL_WIDTH };

hc_matrix hc_matrix_of(const hc_tensor *t, int64_t offset) {
    hc_matrix m = {offset ? hc_element(t, offset) : t->data, t->dtype, {0}};
    for (int i = 0; i < 2; i++) {
        int d = t->rank - 2 + i;
        if (d >= 0 && t->dims[d] > 1) m.strides[i] = t->strides[d];
    }
    return m;
}

typedef struct reader {
    const hc_simd *simd;
    const hc_factor *factor;
    int64_t size; /* of a value */
} reader;

static int64_t offset_of(const hc_matrix *m, int64_t row, int64_t column) {
    return row * m->strides[DOWN] + column * m->strides[ACROSS];
}

static const void *value_at(const reader *r, int64_t row, int64_t column) {
    const hc_factor *b = r->factor;
    return (const char *)b->values.data +
           offset_of(&b->values, b->first[DOWN] + row, b->first[ACROSS] + column) * r->size;
}

static void read_parameters(const reader *r, float *to, const hc_matrix *m, int64_t row,
                            int64_t column, int axis, int64_t count) {
    if (!m->data) {
        memset(to, 0, (size_t)count * sizeof *to);
        return;
    }
    int64_t offset = offset_of(m, row, column) * (int64_t)hc_dtype_size(m->dtype);
    r->simd->load[HC_F32][m->dtype](to, (const char *)m->data + offset, m->strides[axis], count);
}

static void read_quantised(const reader *r, float *to, int64_t row, int64_t column, int axis,
                           int64_t count) {
    const hc_factor *b = r->factor;
    const hc_matrix *m = &b->values;
    if (m->dtype != ACL_INT4)
        r->simd->load[HC_F32][m->dtype](to, value_at(r, row, column), m->strides[axis], count);
    row += b->first[DOWN];
    column += b->first[ACROSS];
    if (m->dtype == ACL_INT4)
        r->simd->load_nibbles(to, m->data, offset_of(m, row, column), m->strides[axis], count);
    int64_t group = axis == DOWN ? b->group : 1, phase = row % group;
    int64_t groups = (phase + count + group - 1) / group;
    float scales[LONGEST_LINE], offsets[LONGEST_LINE];
    read_parameters(r, scales, &b->scales, row / b->group, column, axis, groups);
    read_parameters(r, offsets, &b->offsets, row / b->group, column, axis, groups);
    r->simd->dequantize(to, count, scales, offsets, group, phase);
}

/* Reads `lines` neighbouring lines that run along `axis`. */
static void read_lines(const reader *r, hc_block to, int64_t row, int64_t column, int axis,
                       int64_t lines, int64_t length) {
    const hc_matrix *m = &r->factor->values;
    for (int64_t i = 0; i < lines; i++) {
        int64_t down = row + (axis == ACROSS) * i, across = column + (axis == DOWN) * i;
        float *line = to.data + i * to.pitch;
        if (r->factor->scales.data)
            read_quantised(r, line, down, across, axis, length);
        else
            r->simd->load[HC_F32][m->dtype](line, value_at(r, down, across), m->strides[axis],
                                            length);
    }
}

/* The same lines, where they lie if they are already contiguous floats. */
static hc_block see_lines(const reader *r, hc_block buffer, int64_t row, int64_t column, int axis,
                          int64_t lines, int64_t length) {
    const hc_matrix *m = &r->factor->values;
    if (m->dtype == ACL_FLOAT && m->strides[axis] == 1)
        return (hc_block){(float *)value_at(r, row, column), m->strides[!axis]};
    read_lines(r, buffer, row, column, axis, lines, length);
    return buffer;
}

static hc_block read_panel(const reader *r, float *panel, int64_t row, int64_t column,
                           const hc_panel_job *job) {
    hc_block block = {panel, HC_PANEL_WIDTH};
    if (job->columns < HC_PANEL_WIDTH) /* stale values could be slow denormals */
        memset(panel, 0, (size_t)job->depth * HC_PANEL_WIDTH * sizeof *panel);
    if (r->factor->values.strides[DOWN] == 1) {
        hc_block lines = see_lines(r, (hc_block){panel + PANEL_FLOATS, HC_PANEL_DEPTH}, row, column,
                                   DOWN, job->columns, job->depth);
        r->simd->transpose[2](panel, HC_PANEL_WIDTH, lines.data, lines.pitch, job->depth,
                              job->columns);
    } else if (job->rows <= FEW_ROWS && job->columns == HC_PANEL_WIDTH) {
        block = see_lines(r, block, row, column, ACROSS, job->depth, job->columns);
    } else {
        read_lines(r, block, row, column, ACROSS, job->depth, job->columns);
    }
    return block;
}

void hc_panel_multiply(hc_block c, hc_block a, int64_t rows, const hc_factor *b, bool accumulates,
                       float *panel) {
    reader r = {hc_simd_get(), b, (int64_t)hc_dtype_size(b->values.dtype)};
    bool by_dots = rows <= FEW_ROWS && b->values.strides[DOWN] == 1;
    int64_t depth = by_dots ? HC_MIN(LONGEST_LINE, b->count[DOWN]) : HC_PANEL_DEPTH;
    int64_t width = by_dots ? 4 * (LONGEST_LINE / HC_MAX(depth, 1)) : HC_PANEL_WIDTH;
    for (int64_t column = 0; column < b->count[ACROSS]; column += width) {
        for (int64_t row = 0; row < b->count[DOWN]; row += depth) {
            hc_panel_job job = {.c = c.data + column,
                                .c_pitch = c.pitch,
                                .a = a.data + row,
                                .a_pitch = a.pitch,
                                .rows = rows,
                                .columns = HC_MIN(width, b->count[ACROSS] - column),
                                .depth = HC_MIN(depth, b->count[DOWN] - row),
                                .accumulates = accumulates || row > 0};
            hc_block part = by_dots ? see_lines(&r, (hc_block){panel, depth}, row, column, DOWN,
                                                job.columns, job.depth)
                                    : read_panel(&r, panel, row, column, &job);
            job.b = part.data;
            job.b_pitch = part.pitch;
            (by_dots ? r.simd->multiply_transposed : r.simd->multiply)(&job);
        }
    }
}
