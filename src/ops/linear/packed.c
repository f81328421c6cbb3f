#include "ops/linear/packed.h"

#include <string.h>

#include "ops/transfer.h"

/* A block of rows stays in the second-level cache while the panels pass by, a piece at a time. If
 * the weights fit there themselves, blocks are a few tiles, so that results are written in order,
 * and it is the next block's results that are prefetched in place of the next weights.
 */
enum { PIECE_DEPTH = 1024, BLOCK_FLOATS = 80 << 10, SMALL_WEIGHTS = 24 << 10 };
enum { FEW_TILES = 8, LEAST_TILES = 8 };

int64_t hc_panel_count(int64_t columns) {
    return hc_divide_up(columns, hc_simd_get()->tile_columns);
}

void hc_pack_panel(float *panel, const hc_tensor *weights, int64_t index) {
    int64_t width = hc_simd_get()->tile_columns, size = width;
    hc_tensor from =
        hc_view_range(weights, 0, index * width, HC_MIN(width, weights->dims[0] - index * width));
    hc_tensor to = from;
    to.dtype = ACL_FLOAT;
    to.data = panel;
    to.strides[0] = 1;
    for (int d = to.rank; --d > 0; size *= to.dims[d]) to.strides[d] = size;
    if (to.dims[0] < width) memset(panel, 0, (size_t)size * sizeof *panel);
    hc_transfer(&to, &from);
}

void hc_find_rows(const hc_packed_product *p, int64_t first, int64_t count, const float **at) {
    const hc_left_rows r = p->rows;
    for (int64_t i = 0, line = first / r.width, x = first % r.width; i < count; line++, x = 0) {
        const float *start =
            p->left + line / r.height * r.image_pitch + line % r.height * r.line_pitch;
        for (int64_t end = HC_MIN(count, i + r.width - x); i < end; i++, x++)
            at[i] = start + x * r.pixel_pitch;
    }
}

void hc_strip_share_rows(hc_strip *s, int64_t count) {
    s->tiles = (int)hc_divide_up(count, hc_simd_get()->tile_rows);
    s->rows = (int)(count / s->tiles);
    s->longer_tiles = (int)(count % s->tiles);
}

void hc_strip_aim(hc_strip *s, const hc_packed_product *p, int64_t row, int64_t column) {
    int64_t at = row * p->columns + column;
    s->bias = p->bias ? p->bias + column : NULL;
    s->start = p->start ? p->start + at : NULL;
    s->ending = p->ending;
    s->result = p->result + at;
    s->pitch = p->columns;
    s->columns = (int)HC_MIN(hc_simd_get()->tile_columns, p->columns - column);
}

typedef struct block {
    const hc_simd *simd;
    int64_t first, runs_in_a_piece, depth_of_a_piece;
    uintptr_t next_results; /* or 0 */
    hc_strip strip;
    const float *rows_at[HC_MOST_BLOCK_ROWS];
} block;

static void multiply_panel(const hc_packed_product *p, block *b, int64_t panel) {
    const hc_left_rows *r = &p->rows;
    hc_strip *s = &b->strip;
    int64_t width = b->simd->tile_columns, column = panel * width;
    s->weights = p->weights + column * r->runs * r->depth;
    hc_strip_aim(s, p, b->first, column);
    for (int64_t run = 0; run < r->runs; run += s->runs) {
        s->runs = HC_MIN(b->runs_in_a_piece, r->runs - run);
        for (int64_t from = 0; from < r->depth; from += s->depth) {
            s->depth = HC_MIN(b->depth_of_a_piece, r->depth - from);
            s->offset = run * r->run_pitch + from;
            s->ending = run + s->runs == r->runs && from + s->depth == r->depth ? p->ending : NULL;
            const float *next_weights = s->weights + s->runs * s->depth * width;
            s->prefetch_from = b->next_results ? b->next_results : (uintptr_t)next_weights;
            b->simd->multiply_strip(s);
            if (b->next_results)
                b->next_results += s->tiles * s->runs * s->depth * s->prefetch_step;
            s->weights = next_weights;
            s->bias = NULL;
            s->start = s->result;
        }
    }
}

/* Gives the first panel that is left. */
static int64_t multiply_one_row(const hc_packed_product *p, int64_t panel, int64_t end_panel) {
    const hc_simd *simd = hc_simd_get();
    int64_t whole = HC_MIN(end_panel, p->columns / simd->tile_columns);
    for (; panel + HC_ROW_PANELS <= whole; panel += HC_ROW_PANELS) {
        int64_t column = panel * simd->tile_columns;
        hc_strip strip = {&p->left, .depth = p->rows.depth,
                          .weights = p->weights + column * p->rows.depth};
        hc_strip_aim(&strip, p, 0, column);
        simd->multiply_row(&strip);
    }
    return panel;
}

/* A product is cut into a part for each thread, a part into blocks of rows, and a block into items
 * of a few panels. */
typedef struct division {
    const hc_packed_product *product;
    int64_t row_parts, column_parts; /* one of these is 1 */
    int64_t blocks, items, item_panels;
    bool are_weights_small;
} division;

/* A panel must go to the same kernel however many threads there are, or its rounding would vary. */
static int64_t panel_step(const hc_packed_product *p) {
    return p->rows.count == 1 ? HC_ROW_PANELS : 1;
}

static division divide(const hc_packed_product *p, int64_t row_parts, int64_t column_parts) {
    int64_t height = hc_simd_get()->tile_rows, width = hc_simd_get()->tile_columns;
    int64_t depth = p->rows.runs * p->rows.depth;
    int64_t tiles = hc_divide_up(hc_divide_up(p->rows.count, row_parts), height);
    int64_t step = panel_step(p);
    int64_t panels = hc_divide_up(hc_panel_count(p->columns), column_parts * step) * step;
    bool are_small = panels * width * depth <= SMALL_WEIGHTS && tiles > LEAST_TILES;
    int64_t most_tiles = are_small ? FEW_TILES
                                   : HC_MIN(HC_MAX(BLOCK_FLOATS / depth / height, LEAST_TILES),
                                            HC_MOST_BLOCK_ROWS / height);
    bool is_alone = row_parts * column_parts == 1;
    int64_t item_panels = are_small || is_alone ? panels : step;
    return (division){p,
                      row_parts,
                      column_parts,
                      hc_divide_up(tiles, most_tiles),
                      hc_divide_up(panels, item_panels),
                      item_panels,
                      are_small};
}

typedef struct span {
    int64_t begin, end;
} span;

/* One of nearly equal pieces, which start at whole steps. */
static span piece_of(span whole, int64_t index, int64_t pieces, int64_t step) {
    int64_t steps = hc_divide_up(whole.end - whole.begin, step);
    return (span){whole.begin + steps * index / pieces * step,
                  HC_MIN(whole.begin + steps * (index + 1) / pieces * step, whole.end)};
}

static void multiply_block(const division *d, span rows, span panels) {
    const hc_packed_product *p = d->product;
    if (p->rows.count == 1 && p->rows.runs == 1)
        panels.begin = multiply_one_row(p, panels.begin, panels.end);
    block b;
    b.simd = hc_simd_get();
    b.first = rows.begin;
    b.runs_in_a_piece = HC_MAX(PIECE_DEPTH / p->rows.depth, 1);
    b.depth_of_a_piece = hc_divide_up(p->rows.depth, hc_divide_up(p->rows.depth, PIECE_DEPTH));
    b.next_results = d->are_weights_small ? (uintptr_t)(p->result + rows.end * p->columns) : 0;
    b.strip = (hc_strip){b.rows_at, .run_pitch = p->rows.run_pitch};
    hc_strip_share_rows(&b.strip, rows.end - rows.begin);
    int64_t line = b.simd->tile_columns * (int64_t)sizeof(float);
    b.strip.prefetch_step =
        d->are_weights_small
            ? HC_MIN(b.simd->tile_rows * line / (p->rows.runs * p->rows.depth), line)
            : hc_divide_up(line, b.strip.tiles);
    hc_find_rows(p, rows.begin, rows.end - rows.begin, b.rows_at);
    for (int64_t i = panels.begin; i < panels.end; i++) multiply_panel(p, &b, i);
}

static void multiply_items(void *context, int64_t begin, int64_t end, int thread) {
    const division *d = context;
    span all_rows = {0, d->product->rows.count}, all = {0, hc_panel_count(d->product->columns)};
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        int64_t part = i / d->items / d->blocks;
        span rows = piece_of(piece_of(all_rows, part % d->row_parts, d->row_parts, 1),
                             i / d->items % d->blocks, d->blocks, hc_simd_get()->tile_rows);
        span panels =
            piece_of(all, part % d->column_parts, d->column_parts, panel_step(d->product));
        panels.begin += i % d->items * d->item_panels;
        panels.end = HC_MIN(panels.end, panels.begin + d->item_panels);
        if (rows.begin < rows.end) multiply_block(d, rows, panels);
    }
}

void hc_packed_multiply_here(const hc_packed_product *p) {
    division d = divide(p, 1, 1);
    multiply_items(&d, 0, d.blocks, 0);
}

/* Threads share out the larger factor, so that each reads only its part of that. */
void hc_packed_multiply(const hc_packed_product *p) {
    enum { PRODUCTS_PER_ELEMENT = 8 }; /* in the time that it takes to touch one */
    int64_t rows = p->rows.count, panels = hc_panel_count(p->columns);
    int64_t cost =
        p->rows.runs * p->rows.depth * p->columns * hc_divide_up(rows, PRODUCTS_PER_ELEMENT);
    bool by_columns = rows < p->columns &&
                      (panels >= 4 * hc_team_size() || rows < panels * hc_simd_get()->tile_rows);
    int64_t most = by_columns ? panels : rows, parts = hc_parallel_shares(most, cost / most);
    division d = divide(p, by_columns ? 1 : parts, by_columns ? parts : 1);
    int64_t count = parts * d.blocks * d.items;
    hc_parallel_each(count, parts > 1 ? hc_divide_up(cost, count) : 0, multiply_items, &d);
}
