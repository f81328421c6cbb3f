/* Choosing a product's method and block sizes, and sharing its blocks between threads. */
#include "ops/linear/product.h"

#include <assert.h>

#include "base/parallel.h"
#include "ops/linear/amx.h"
#include "ops/linear/block.h"

/* Up to this many multiplications, setting up a tile takes longer than they do. */
enum { TINY = 128 };
/* Up to this many rows, it does not pay to transpose or copy the right factor. */
enum { FEW_ROWS = 6 };
/* A piece of a block's rows stays in the second-level cache while the panels pass by. */
enum { PIECE_DEPTH = 1024, BLOCK_BYTES = 320 << 10, MOST_BLOCK_ROWS = 256, MOST_PIECE_RUNS = 32 };
/* Panels that are packed as they are needed must each serve many rows. */
enum { UNPACKED_BLOCK_ROWS = 512 };
/* With not many rows, the time goes on fetching a factor that lies in rows, so long lines pay. */
enum { LONG_LINE_BYTES = 256, MOST_ROWS_FOR_WIDE_PANELS = 64, WIDE_PANEL_DEPTH = 256 };
/* With few rows by a wide factor, each line of a piece is a stream that the CPU must follow. */
enum { WIDE = 256, ONE_ROW_STREAMS = 32, FEW_ROW_STREAMS = 64 };
/* If the right factor stays in the cache, blocks are small, and results are written in order. */
enum { SMALL_RIGHT_BYTES = 96 << 10, FEW_TILES = 8, LEAST_ROW_PRODUCTS = 4096 };
enum { BUFFERED_SUMS = 128 << 10, MOST_BUFFERED_COLUMNS = 4096 };
enum { DOT_BLOCK_ROWS = 64, DOT_STEP_BYTES = 16 << 10 };
/* The matrix unit is so quick that only a tall, wide block repays preparing its factors. */
enum { UNIT_BLOCK_ROWS = 512, UNIT_BLOCK_ELEMENTS = 512 << 10, UNIT_PANELS = 4 };

static int64_t round_up(int64_t value, int64_t step) {
    return hc_divide_up(value, step) * step;
}

static const hc_product_kernels *kernels_of(const hc_product *p) {
    return &hc_simd_get()->product[p->compute];
}

/* ---- Planning ---- */

bool hc_product_is_tiny(int64_t rows, int64_t columns, int64_t depth) {
    return (double)rows * (double)columns * (double)depth <= TINY;
}

static hc_product_method choose_method(const hc_product *p, const hc_product_options *options) {
    if (options->unit_parts) return HC_BY_MATRIX_UNIT;
    if (!options->may_specialize) return HC_BY_TILES;

    int64_t rows = hc_left_rows(&p->left), depth = hc_left_depth(&p->left);
    hc_dtype dtype = hc_compute_dtype(p->compute);
    bool is_ready = p->left.dtype == dtype && p->right.values.dtype == dtype;
    if (!options->is_packed && is_ready && hc_product_is_tiny(rows, p->columns, depth))
        return HC_BY_SCALARS;

    bool has_few_columns = p->columns <= HC_MAX(kernels_of(p)->lanes / 4, 1);
    bool has_contiguous_columns =
        !options->is_packed && p->right.values.strides[HC_DEPTH_AXIS] == 1;
    return has_few_columns || (rows <= FEW_ROWS && has_contiguous_columns) ? HC_BY_DOTS
                                                                           : HC_BY_TILES;
}

static bool suits_wide_panels(const hc_product *p) {
    const hc_product_options *options = &p->plan.options;
    int64_t rows = hc_left_rows(&p->left);
    if (!options->may_specialize) return false;
    if (options->is_packed) return rows == 1;

    bool lies_in_rows = p->right.values.strides[HC_DEPTH_AXIS] != 1;
    int64_t line_bytes = kernels_of(p)->tile_columns * hc_compute_size(p->compute);
    int64_t most_rows = line_bytes < LONG_LINE_BYTES ? MOST_ROWS_FOR_WIDE_PANELS : FEW_ROWS;
    return lies_in_rows && rows <= most_rows;
}

static int64_t unpacked_piece_depth(const hc_product *p) {
    if (!p->plan.takes_wide_panels) return PIECE_DEPTH;
    if (!p->plan.has_few_rows || p->columns < WIDE) return WIDE_PANEL_DEPTH;
    return hc_left_rows(&p->left) == 1 ? ONE_ROW_STREAMS : FEW_ROW_STREAMS;
}

static void size_blocks_of_tiles(hc_product *p) {
    hc_product_plan *plan = &p->plan;
    const hc_product_kernels *kernels = kernels_of(p);
    plan->takes_wide_panels = suits_wide_panels(p);
    plan->column_step = kernels->tile_columns * (plan->takes_wide_panels ? HC_ROW_PANELS : 1);
    plan->buffers_sums = p->result_dtype != hc_compute_dtype(p->compute);
    if (!plan->options.is_packed) {
        plan->piece_depth = unpacked_piece_depth(p);
        plan->block_rows = UNPACKED_BLOCK_ROWS;
        return;
    }

    int64_t depth = hc_left_depth(&p->left), size = hc_compute_size(p->compute);
    int64_t few_tiles = FEW_TILES * kernels->tile_rows;
    bool is_right_small = p->columns * depth * size <= SMALL_RIGHT_BYTES;
    plan->prefetches_results = is_right_small && hc_left_rows(&p->left) > few_tiles;
    plan->piece_depth = PIECE_DEPTH;

    int64_t row_bytes = HC_MAX(HC_MIN(depth, PIECE_DEPTH), 1) * size;
    plan->block_rows = HC_MIN(BLOCK_BYTES / row_bytes, MOST_BLOCK_ROWS);
    if (!plan->prefetches_results) return;

    /* A block of a thin layer has more rows, or setting it up would take as long as it does. */
    int64_t row_products = HC_MAX(hc_whole_vectors(kernels, p->columns) * depth, 1);
    int64_t thinness = HC_MAX(LEAST_ROW_PRODUCTS / row_products, 1);
    plan->block_rows = HC_MIN(few_tiles * thinness, plan->block_rows);
}

/* A block's rows are a multiple of this. */
static int64_t row_step_of(const hc_product *p) {
    return p->plan.method == HC_BY_TILES ? kernels_of(p)->tile_rows : 1;
}

static void size_blocks(hc_product *p) {
    hc_product_plan *plan = &p->plan;
    int64_t depth = HC_MAX(hc_left_depth(&p->left), 1);
    plan->piece_depth = HC_LONGEST_PIECE;
    plan->buffers_sums = true;

    switch (plan->method) {
    case HC_BY_TILES: size_blocks_of_tiles(p); break;
    case HC_BY_DOTS: {
        int64_t column_bytes = HC_MIN(depth, plan->piece_depth) * hc_compute_size(p->compute);
        plan->block_rows = DOT_BLOCK_ROWS;
        plan->column_step = round_up(hc_divide_up(DOT_STEP_BYTES, column_bytes), HC_DOTS);
        break;
    }
    case HC_BY_SCALARS: plan->block_rows = plan->column_step = TINY; break;
    case HC_BY_MATRIX_UNIT:
        plan->block_rows =
            HC_MIN(round_up(UNIT_BLOCK_ELEMENTS / depth + 1, HC_AMX_STEP), UNIT_BLOCK_ROWS);
        plan->column_step = UNIT_PANELS * HC_AMX_WIDTH;
        break;
    }

    int64_t rows = HC_MAX(hc_left_rows(&p->left), 1);
    plan->block_rows = round_up(HC_MIN(plan->block_rows, rows), row_step_of(p));
    plan->piece_depth = HC_MIN(plan->piece_depth, depth);
    plan->piece_runs = HC_MIN(HC_MAX(hc_left_runs(&p->left).count, 1), MOST_PIECE_RUNS);

    int64_t columns = HC_MAX(p->columns, 1);
    if (plan->buffers_sums && plan->method != HC_BY_MATRIX_UNIT)
        columns = HC_MIN(columns, HC_MIN(BUFFERED_SUMS / plan->block_rows, MOST_BUFFERED_COLUMNS));
    plan->block_columns = round_up(columns, plan->column_step);
}

/* Gives an offset in the scratch memory, which starts a cache line. */
static size_t reserve(hc_product_plan *plan, int64_t bytes) {
    size_t offset = plan->scratch_size;
    plan->scratch_size += hc_round_up((size_t)bytes, 64);
    return offset;
}

static int64_t right_scratch(const hc_product *p) {
    const hc_product_plan *plan = &p->plan;
    if (plan->options.is_packed || plan->method == HC_BY_SCALARS) return 0;
    if (plan->method == HC_BY_MATRIX_UNIT) return HC_AMX_PANEL_BYTES;
    if (plan->method == HC_BY_TILES)
        return hc_right_panel_scratch(p->compute, plan->piece_depth, plan->column_step);
    return HC_MIN(plan->column_step, p->columns) * plan->piece_depth * hc_compute_size(p->compute);
}

static void lay_out_scratch(hc_product *p) {
    hc_product_plan *plan = &p->plan;
    int64_t rows = plan->block_rows, size = hc_compute_size(p->compute);
    bool uses_unit = plan->method == HC_BY_MATRIX_UNIT;
    bool converts = !uses_unit && p->left.dtype != hc_compute_dtype(p->compute);
    bool can_overhang = hc_left_depth(&p->left) > p->left.channels;

    plan->scratch.result_offsets = reserve(plan, rows * (int64_t)sizeof(int64_t));
    plan->scratch.starts = reserve(plan, rows * plan->piece_runs * (int64_t)sizeof(void *));
    plan->scratch.right = reserve(plan, right_scratch(p));
    if (uses_unit) {
        hc_amx_rows layout = hc_amx_layout(plan->options.unit_dtype, rows, hc_left_depth(&p->left),
                                           plan->options.unit_parts);
        plan->scratch.unit_rows = reserve(plan, hc_amx_bytes(&layout));
        plan->scratch.sums = reserve(plan, round_up(rows, HC_AMX_STEP) * HC_AMX_WIDTH * size);
    } else if (plan->buffers_sums) {
        int64_t columns = hc_whole_vectors(kernels_of(p), HC_MIN(plan->block_columns, p->columns));
        plan->scratch.sum_offsets = reserve(plan, rows * (int64_t)sizeof(int64_t));
        plan->scratch.sums = reserve(plan, rows * columns * size);
    }
    if (converts || can_overhang)
        plan->scratch.copies = reserve(plan, rows * plan->piece_depth * size);
}

void hc_product_make_plan(hc_product *p, hc_product_options options) {
    p->plan = (hc_product_plan){.options = options,
                                .method = choose_method(p, &options),
                                .has_few_rows =
                                    options.may_specialize && hc_left_rows(&p->left) <= FEW_ROWS};
    size_blocks(p);
    lay_out_scratch(p);
}

/* ---- Packing ---- */

static hc_panel_form panel_form(const hc_product *p) {
    hc_dtype dtype = hc_compute_dtype(p->compute);
    assert(p->plan.options.is_packed && p->plan.method != HC_BY_MATRIX_UNIT);
    if (p->plan.method == HC_BY_DOTS)
        return (hc_panel_form){.dtype = dtype, .width = 1, .width_step = 1};
    return (hc_panel_form){
        .dtype = dtype, .width = kernels_of(p)->tile_columns, .width_step = kernels_of(p)->lanes};
}

int64_t hc_product_packed_size(const hc_product *p, int64_t depth) {
    return p->plan.method == HC_BY_MATRIX_UNIT
               ? hc_amx_packed_size(p->columns, depth)
               : hc_packed_columns(panel_form(p), p->columns) * depth;
}

hc_dtype hc_product_packed_dtype(const hc_product *p) {
    return p->plan.method == HC_BY_MATRIX_UNIT ? p->plan.options.unit_dtype : panel_form(p).dtype;
}

hc_status hc_product_pack(const hc_product *p, void *packed, const hc_tensor *matrices,
                          int column_axis) {
    if (p->plan.method == HC_BY_MATRIX_UNIT)
        return hc_amx_pack(packed, p->plan.options.unit_dtype, matrices, column_axis);
    hc_pack_panels(packed, panel_form(p), matrices, column_axis);
    return HC_OK;
}

/* ---- Running ---- */

/* An item is one step of columns. They are numbered by matrix, then by part of the columns, then by
 * block of rows, so that a range of items is a few blocks and a thread keeps to its own part. */
typedef struct division {
    const hc_product *product;
    void *scratch;
    size_t scratch_stride;
    int64_t rows, matrices, column_parts, row_blocks, block_rows;
    int64_t part_steps;
} division;

static void choose_matrix(hc_block *block, int64_t index) {
    const hc_product *p = block->product;
    hc_batch_axis at = {0};
    for (int d = p->batch_rank - 1; index > 0; d--) {
        const hc_batch_axis *axis = &p->batch[d];
        int64_t position = index % axis->count;
        index /= axis->count;
        at.left += position * axis->left;
        at.right += position * axis->right;
        at.result += position * axis->result;
        at.bias += position * axis->bias;
    }

    int64_t size = hc_compute_size(p->compute);
    block->left_data = hc_advance(p->left_data, at.left * (int64_t)hc_dtype_size(p->left.dtype));
    block->right.values.data =
        hc_advance(p->right.values.data, at.right * (int64_t)hc_dtype_size(p->right.values.dtype));
    block->result = hc_advance(p->result, at.result * (int64_t)hc_dtype_size(p->result_dtype));
    if (p->epilogue.bias) block->epilogue.bias = hc_advance(p->epilogue.bias, at.bias * size);
    if (p->epilogue.addend)
        block->epilogue.addend = hc_advance(p->epilogue.addend, at.result * size);
}

static void multiply_items(void *context, int64_t begin, int64_t end, int thread) {
    const division *d = context;
    const hc_product *p = d->product;
    const int64_t column_step = p->plan.column_step;
    const int64_t most_steps = p->plan.block_columns / column_step;
    hc_block block = {.product = p,
                      .kernels = kernels_of(p),
                      .scratch = hc_advance(d->scratch, thread * (int64_t)d->scratch_stride),
                      .right = p->right,
                      .epilogue = p->epilogue};

    for (int64_t item = begin, steps; item < end; item += steps) {
        int64_t step = item % d->part_steps, outer = item / d->part_steps;
        int64_t row_block = outer % d->row_blocks, part = outer / d->row_blocks;
        int64_t column_part = part % d->column_parts, matrix = part / d->column_parts;
        steps = HC_MIN(HC_MIN(end - item, d->part_steps - step), most_steps);

        block.first_column = (column_part * d->part_steps + step) * column_step;
        block.columns = HC_MIN(steps * column_step, p->columns - block.first_column);
        if (block.columns <= 0) continue; /* the last part may be short */

        int64_t first_row = row_block * d->block_rows;
        block.rows =
            hc_row_block_at(&p->left, first_row, HC_MIN(d->block_rows, d->rows - first_row));
        choose_matrix(&block, matrix);
        hc_block_multiply(&block);
    }
}

static int64_t count_matrices(const hc_product *p) {
    int64_t matrices = 1;
    for (int d = 0; d < p->batch_rank; d++) matrices *= p->batch[d].count;
    return matrices;
}

/* Threads share out the larger factor, so that each reads only its own part of that. */
static void divide(division *d, int64_t threads) {
    const hc_product *p = d->product;
    int64_t steps = hc_divide_up(p->columns, p->plan.column_step);
    int64_t row_step = row_step_of(p);
    int64_t parts = hc_divide_up(threads, d->matrices);
    bool has_enough_steps = steps >= 2 * parts || d->rows < steps * row_step;
    bool by_columns = d->rows < p->columns && has_enough_steps;

    d->column_parts = by_columns ? HC_MIN(parts, steps) : 1;
    d->part_steps = hc_divide_up(steps, d->column_parts);

    int64_t row_parts = by_columns ? 1 : parts;
    int64_t wanted_blocks = round_up(hc_divide_up(d->rows, p->plan.block_rows), row_parts);
    d->block_rows = round_up(hc_divide_up(d->rows, wanted_blocks), row_step);
    d->row_blocks = hc_divide_up(d->rows, d->block_rows);
}

static int64_t count_items(const division *d) {
    return d->matrices * d->column_parts * d->row_blocks * d->part_steps;
}

/* False if the result is empty. */
static bool begin_division(division *d, const hc_product *p, void *scratch, size_t scratch_stride) {
    *d = (division){.product = p,
                    .scratch = scratch,
                    .scratch_stride = scratch_stride,
                    .rows = hc_left_rows(&p->left),
                    .matrices = count_matrices(p)};
    return d->rows > 0 && d->matrices > 0 && p->columns > 0;
}

void hc_product_run_here(const hc_product *p, void *scratch) {
    division d;
    if (!begin_division(&d, p, scratch, 0)) return;
    divide(&d, 1);
    multiply_items(&d, 0, count_items(&d), 0);
}

void hc_product_run(const hc_product *p, void *scratch, size_t scratch_stride) {
    /* In the time that it takes to touch one element, and to set up one matrix. */
    enum { PRODUCTS_PER_ELEMENT = 8, ELEMENTS_PER_MATRIX = 128 };
    division d;
    if (!begin_division(&d, p, scratch, scratch_stride)) return;

    double rows = (double)d.rows, columns = (double)p->columns;
    double depth = (double)hc_left_depth(&p->left);
    double touched = rows * depth + depth * columns + rows * columns + ELEMENTS_PER_MATRIX;
    double cost = (double)d.matrices * (touched + rows * columns * depth / PRODUCTS_PER_ELEMENT);
    cost = HC_MIN(cost, (double)HC_MAX_ELEMENTS);

    divide(&d, hc_parallel_threads((int64_t)cost, 1));
    int64_t items = count_items(&d);
    hc_parallel_for(items, hc_divide_up((int64_t)cost, items), multiply_items, &d);
}
