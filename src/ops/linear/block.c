#include "ops/linear/block.h"

#include <assert.h>
#include <string.h>

#include "ops/linear/amx.h"
#include "ops/transfer.h"

/* A block, with what its methods share. Columns count from the start of the matrix. */
typedef struct work {
    const hc_block *block;
    const hc_product_plan *plan;
    hc_compute compute;
    int64_t size; /* of the compute type */
    int64_t rows, first_column, end_column;
    hc_runs runs;
    hc_left_reader reader;
    int64_t *result_offsets;
    void *sums; /* [rows][sum_pitch], if the plan buffers them */
    int64_t sum_pitch;
} work;

static void *scratch_at(const work *w, size_t offset) {
    return hc_advance(w->block->scratch, (int64_t)offset);
}

static void *advance(const work *w, const void *data, int64_t elements) {
    return data ? hc_advance(data, elements * w->size) : NULL;
}

/* ---- Pieces of the depth ---- */

static int64_t even_share(int64_t total, int64_t most) {
    return total <= most ? total : hc_divide_up(total, hc_divide_up(total, most));
}

/* The piece that starts at this place. It has no runs if the depth ends there. */
static hc_piece piece_from(const work *w, int64_t run, int64_t offset) {
    int64_t length = w->runs.length, most_depth = w->plan->piece_depth;
    if (offset == length) {
        run++;
        offset = 0;
    }
    if (run >= w->runs.count || length == 0) return (hc_piece){0};

    hc_piece piece = {.first_run = run, .runs = 1, .offset = offset, .length = length};
    if (length > most_depth) {
        piece.length = even_share(length - offset, most_depth);
    } else if (run + 1 < w->runs.count) {
        int64_t most_runs = HC_MIN(most_depth / length, w->plan->piece_runs);
        piece.runs = even_share(w->runs.count - run, most_runs);
    }
    return piece;
}

static hc_piece piece_after(const work *w, const hc_piece *piece) {
    return piece_from(w, piece->first_run + piece->runs - 1, piece->offset + piece->length);
}

static hc_right_part right_part(const work *w, const hc_piece *piece, int64_t column,
                                int64_t most_columns) {
    return (hc_right_part){.row = piece->first_run * w->runs.length + piece->offset,
                           .depth = piece->runs * piece->length,
                           .column = column,
                           .columns = HC_MIN(most_columns, w->end_column - column)};
}

/* ---- Results ---- */

static void skip_columns(const work *w, hc_target *target, int64_t columns) {
    target->data = advance(w, target->data, columns);
    target->epilogue.bias = advance(w, target->epilogue.bias, columns);
    target->epilogue.addend = advance(w, target->epilogue.addend, columns);
}

static hc_target result_columns(const work *w, int64_t column, int64_t columns) {
    hc_target target = {.data = w->block->result,
                        .row_offsets = w->result_offsets,
                        .rows = w->rows,
                        .columns = columns,
                        .epilogue = w->block->epilogue};
    skip_columns(w, &target, column);
    return target;
}

/* Finishes the buffered sums, which are those of these columns. */
static void deliver_sums(const work *w, int64_t column, int64_t columns) {
    hc_dtype sum_dtype = hc_compute_dtype(w->compute), dtype = w->block->product->result_dtype;
    hc_target target = result_columns(w, column, columns);
    bool converts = dtype != sum_dtype;
    if (converts) target.data = NULL;
    w->block->kernels->finish(&target, w->sums, w->sum_pitch);
    if (!converts) return;

    int64_t result_size = (int64_t)hc_dtype_size(dtype);
    for (int64_t r = 0; r < w->rows; r++)
        hc_convert(hc_advance(w->block->result, (w->result_offsets[r] + column) * result_size),
                   dtype, 1, advance(w, w->sums, r * w->sum_pitch), sum_dtype, 1, columns);
}

/* Where one piece's sums go. The first piece brings the bias and the addend, each later one is
 * added to what is there, and the last is activated. */
static void aim_at_piece(const work *w, hc_target *target, const hc_piece *piece, bool is_last) {
    *target = result_columns(w, w->first_column, 0);
    if (w->plan->buffers_sums) {
        target->data = w->sums;
        target->row_offsets = scratch_at(w, w->plan->scratch.sum_offsets);
        target->epilogue = (hc_epilogue){.alpha = 1};
    }

    bool is_first = piece->first_run == 0 && piece->offset == 0;
    if (!is_first) {
        target->epilogue.bias = NULL;
        target->epilogue.addend = target->data;
    }
    if (!is_last) target->epilogue.activation.kind = HC_LINEAR;
}

/* ---- The methods ---- */

/* While one panel is multiplied, the next is fetched: memory is otherwise idle. */
static void aim_prefetch(const work *w, hc_strip *strip, hc_right_part part) {
    const hc_product_kernels *kernels = w->block->kernels;
    const hc_right *right = &w->block->right;
    int64_t line_bytes = kernels->tile_columns * w->size, step = 0;
    const void *from = strip->panel;

    if (w->plan->prefetches_results) {
        int64_t result_pitch = w->block->product->left.axes[HC_ACROSS].result_pitch;
        int64_t next_block = w->result_offsets[w->rows - 1] + result_pitch;
        from = advance(w, w->block->result, next_block + part.column * w->rows);
        step = kernels->tile_rows * line_bytes / part.depth;
    } else if (right->packed_depth) {
        hc_right_part next = part;
        next.column += part.columns;
        if (next.column == w->end_column) {
            bool is_last = part.row + part.depth == w->runs.count * w->runs.length;
            next.column = is_last ? w->end_column : w->first_column;
            next.row = is_last ? 0 : part.row + part.depth;
        }
        from = hc_right_panel(right, w->compute, next, false, NULL).data;
        step = hc_divide_up(line_bytes, hc_divide_up(w->rows, kernels->tile_rows));
    }
    strip->prefetch_from = (uintptr_t)from;
    strip->prefetch_step = (uintptr_t)HC_MIN(step, HC_CACHE_LINE);
}

/* Packed panels lie apart, and only the one-row microkernel takes several. */
static int64_t columns_at_once(const work *w, const hc_piece *piece, int64_t column) {
    int64_t narrow = w->block->kernels->tile_columns, wide = HC_ROW_PANELS * narrow;
    if (!w->plan->takes_wide_panels) return narrow;
    if (!w->block->right.packed_depth) return wide;
    return w->rows == 1 && piece->runs == 1 && column + wide <= w->end_column ? wide : narrow;
}

/* Leaves the strip's target at the columns after the part. */
static void multiply_part_by_tiles(const work *w, hc_strip *strip, hc_right_part part) {
    const hc_product_kernels *kernels = w->block->kernels;
    const hc_right *right = &w->block->right;
    const int64_t width = kernels->tile_columns;
    hc_panel panel = hc_right_panel(right, w->compute, part, w->plan->has_few_rows,
                                    scratch_at(w, w->plan->scratch.right));
    strip->panel = panel.data;
    strip->panel_pitch = panel.pitch;

    if (w->rows == 1 && strip->left.runs == 1 && part.columns == HC_ROW_PANELS * width) {
        strip->target.columns = part.columns;
        kernels->multiply_row(strip, right->packed_depth ? right->packed_depth * width : width);
        skip_columns(w, &strip->target, part.columns);
        return;
    }

    aim_prefetch(w, strip, part);
    for (int64_t done = 0; done < part.columns; done += width) {
        strip->panel = advance(w, panel.data, done);
        strip->target.columns = HC_MIN(width, part.columns - done);
        kernels->multiply_strip(strip);
        skip_columns(w, &strip->target, width);
    }
}

static void multiply_piece_by_tiles(const work *w, const hc_piece *piece, bool is_last) {
    hc_strip strip = {.left = hc_left_read(&w->reader, &w->block->rows, piece)};
    aim_at_piece(w, &strip.target, piece, is_last);

    for (int64_t column = w->first_column; column < w->end_column;) {
        hc_right_part part = right_part(w, piece, column, columns_at_once(w, piece, column));
        multiply_part_by_tiles(w, &strip, part);
        column += part.columns;
    }
}

static void multiply_by_tiles(const work *w) {
    int64_t *sum_offsets = scratch_at(w, w->plan->scratch.sum_offsets);
    for (int64_t r = 0; w->plan->buffers_sums && r < w->rows; r++)
        sum_offsets[r] = r * w->sum_pitch;

    for (hc_piece piece = piece_from(w, 0, 0), next; piece.runs; piece = next) {
        next = piece_after(w, &piece);
        multiply_piece_by_tiles(w, &piece, !next.runs);
    }
    if (w->plan->buffers_sums) deliver_sums(w, w->first_column, w->block->columns);
}

static void multiply_by_dots(const work *w) {
    int64_t step = w->plan->column_step;
    for (hc_piece piece = piece_from(w, 0, 0); piece.runs; piece = piece_after(w, &piece)) {
        hc_dots dots = {.left = hc_left_read(&w->reader, &w->block->rows, &piece),
                        .sum_pitch = w->sum_pitch,
                        .rows = w->rows};
        for (int64_t column = w->first_column; column < w->end_column; column += step) {
            hc_right_part part = right_part(w, &piece, column, step);
            hc_panel columns = hc_right_columns(&w->block->right, w->compute, part,
                                                scratch_at(w, w->plan->scratch.right));
            dots.right = columns.data;
            dots.right_pitch = columns.pitch;
            dots.sums = advance(w, w->sums, column - w->first_column);
            dots.columns = part.columns;
            dots.accumulates = part.row > 0;
            w->block->kernels->multiply_dots(&dots);
        }
    }
    deliver_sums(w, w->first_column, w->block->columns);
}

static void multiply_by_scalars(const work *w) {
    const hc_matrix *right = &w->block->right.values;
    int64_t pitch = w->reader.left->axes[HC_ACROSS].pitch;
    assert(w->runs.count == 1 && right->dtype == w->reader.dtype);

    hc_tiny_product tiny = {
        .left = advance(w, w->block->left_data, w->block->rows.first[HC_ACROSS] * pitch),
        .left_strides = {pitch, 1},
        .right = advance(w, right->data, w->first_column * right->strides[HC_COLUMN_AXIS]),
        .right_strides = {right->strides[HC_DEPTH_AXIS], right->strides[HC_COLUMN_AXIS]},
        .sums = w->sums,
        .sum_pitch = w->sum_pitch,
        .rows = w->rows,
        .columns = w->block->columns,
        .depth = w->runs.length};
    w->block->kernels->multiply_tiny(&tiny);
    deliver_sums(w, w->first_column, w->block->columns);
}

/* The unit reads its rows at an even pitch, so all of them are copied, to their whole depth. */
static hc_amx_rows gather_for_matrix_unit(const work *w) {
    const hc_product_options *options = &w->plan->options;
    int64_t depth = w->runs.count * w->runs.length;
    hc_amx_rows rows = hc_amx_layout(options->unit_dtype, w->rows, depth, options->unit_parts);
    rows.data = scratch_at(w, w->plan->scratch.unit_rows);

    for (hc_piece piece = piece_from(w, 0, 0); piece.runs; piece = piece_after(w, &piece)) {
        hc_left_table table = hc_left_read(&w->reader, &w->block->rows, &piece);
        for (int64_t run = 0; run < piece.runs; run++) {
            int64_t at = (piece.first_run + run) * w->runs.length + piece.offset;
            for (int64_t r = 0; r < w->rows; r++)
                hc_amx_set(&rows, r, at, table.starts[run * table.pitch + r], w->reader.dtype,
                           piece.length);
        }
    }
    hc_amx_pad(&rows);
    return rows;
}

static void multiply_by_matrix_unit(const work *w) {
    hc_amx_rows rows = gather_for_matrix_unit(w);
    for (int64_t column = w->first_column; column < w->end_column; column += HC_AMX_WIDTH) {
        int64_t columns = HC_MIN(HC_AMX_WIDTH, w->end_column - column);
        hc_amx_multiply(w->sums, &rows, &w->block->right, column, columns,
                        scratch_at(w, w->plan->scratch.right));
        deliver_sums(w, column, columns);
    }
}

/* An empty sum is zero, and still has its epilogue. */
static void multiply_nothing(const work *w) {
    const hc_product_kernels *kernels = w->block->kernels;
    int64_t step = w->plan->buffers_sums ? w->sum_pitch : kernels->tile_columns;
    for (int64_t column = w->first_column; column < w->end_column; column += step) {
        int64_t columns = HC_MIN(step, w->end_column - column);
        if (w->plan->buffers_sums) {
            memset(w->sums, 0, (size_t)(w->rows * w->sum_pitch * w->size));
            deliver_sums(w, column, columns);
        } else {
            kernels->multiply_strip(&(hc_strip){.target = result_columns(w, column, columns)});
        }
    }
}

void hc_block_multiply(const hc_block *block) {
    const hc_product *p = block->product;
    const hc_product_plan *plan = &p->plan;
    bool uses_unit = plan->method == HC_BY_MATRIX_UNIT;
    int64_t padded_columns = hc_whole_vectors(block->kernels, block->columns);
    assert(block->rows.count <= plan->block_rows && block->columns <= plan->block_columns);

    work w = {.block = block,
              .plan = plan,
              .compute = p->compute,
              .size = hc_compute_size(p->compute),
              .rows = block->rows.count,
              .first_column = block->first_column,
              .end_column = block->first_column + block->columns,
              .runs = hc_left_runs(&p->left),
              .sum_pitch = uses_unit ? HC_AMX_WIDTH : padded_columns};
    w.reader = (hc_left_reader){.left = &p->left,
                                .data = block->left_data,
                                .dtype = uses_unit ? p->left.dtype : hc_compute_dtype(p->compute),
                                .starts = scratch_at(&w, plan->scratch.starts),
                                .copies = scratch_at(&w, plan->scratch.copies)};
    w.sums = scratch_at(&w, plan->scratch.sums);
    w.result_offsets = scratch_at(&w, plan->scratch.result_offsets);
    hc_find_result_offsets(&p->left, &block->rows, w.result_offsets);

    if (w.runs.count * w.runs.length == 0) {
        multiply_nothing(&w);
        return;
    }
    switch (plan->method) {
    case HC_BY_TILES: multiply_by_tiles(&w); break;
    case HC_BY_DOTS: multiply_by_dots(&w); break;
    case HC_BY_SCALARS: multiply_by_scalars(&w); break;
    case HC_BY_MATRIX_UNIT: multiply_by_matrix_unit(&w); break;
    }
}
