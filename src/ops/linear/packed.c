#include "ops/linear/packed.h"

#include <string.h>

#include "ops/transfer.h"

/* A piece of a panel stays in the first-level cache while a block of rows passes by it, and that
 * block stays in the second. Weights that fit there themselves are passed by a few rows at a time. */
enum { PIECE_FLOATS = 6 << 10, BLOCK_FLOATS = 64 << 10, SMALL_WEIGHTS = 48 << 10 };
enum { LEAST_TILES = 8, MOST_BLOCK_ROWS = 256 };

int64_t hc_panel_count(int64_t columns) {
    return (columns + hc_simd_get()->tile_columns - 1) / hc_simd_get()->tile_columns;
}

void hc_pack_panel(float *panel, const hc_tensor *weights, int64_t index) {
    int64_t width = hc_simd_get()->tile_columns, size = width;
    hc_tensor from = hc_view_range(weights, 0, index * width, HC_MIN(width, weights->dims[0] - index * width));
    hc_tensor to = from;
    to.dtype = ACL_FLOAT;
    to.data = panel;
    to.strides[0] = 1;
    for (int d = to.rank; --d > 0; size *= to.dims[d]) to.strides[d] = size;
    if (to.dims[0] < width) memset(panel, 0, (size_t)size * sizeof *panel);
    hc_transfer(&to, &from);
}

static void find_rows(const hc_packed_product *p, int64_t first, int64_t count, const float **at) {
    const hc_left_rows *r = &p->rows;
    int64_t x = first % r->width, y = first / r->width % r->height, image = first / r->width / r->height;
    for (int64_t i = 0; i < count; i++) {
        at[i] = p->left + image * r->image_pitch + y * r->line_pitch + x * r->pixel_pitch;
        if (++x == r->width) x = 0, y++;
        if (y == r->height) y = 0, image++;
    }
}

static int64_t divide_up(int64_t dividend, int64_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

typedef struct block {
    const hc_simd *simd;
    int64_t first, count, tiles;
    int64_t runs_in_a_piece, depth_of_a_piece;
    bool streams_weights;
    const float *rows_at[MOST_BLOCK_ROWS];
} block;

/* Rows are shared evenly, since a tile of one or two is slow. Each fetches a part of the next piece. */
static void multiply_piece(const block *b, hc_tile tile) {
    int64_t line_bytes = b->simd->tile_columns * (int64_t)sizeof(float), lines = tile.runs * tile.depth;
    int64_t least = b->count / b->tiles, longer = b->count % b->tiles;
    tile.ahead = (const char *)tile.weights + (b->streams_weights ? lines * line_bytes : 0);
    tile.ahead_step = b->streams_weights ? divide_up(line_bytes, b->tiles) : 0;
    tile.rows_at = b->rows_at;
    for (int64_t t = 0; t < b->tiles; t++) {
        tile.rows = (int)(least + (t < longer));
        b->simd->multiply_tile(&tile);
        tile.rows_at += tile.rows;
        tile.result += tile.rows * tile.pitch;
        if (tile.start) tile.start += tile.rows * tile.pitch;
        tile.ahead = (const void *)((uintptr_t)tile.ahead + (uintptr_t)(lines * tile.ahead_step));
    }
}

static void multiply_panel(const hc_packed_product *p, const block *b, int64_t panel) {
    const hc_left_rows *r = &p->rows;
    int64_t width = b->simd->tile_columns, column = panel * width, at = b->first * p->columns + column;
    hc_tile tile = {.run_pitch = r->run_pitch,
                    .weights = p->weights + column * r->runs * r->depth,
                    .bias = p->bias ? p->bias + column : NULL,
                    .start = p->start ? p->start + at : NULL,
                    .result = p->result + at,
                    .pitch = p->columns,
                    .columns = (int)HC_MIN(width, p->columns - column)};
    for (int64_t run = 0; run < r->runs; run += tile.runs) {
        tile.runs = HC_MIN(b->runs_in_a_piece, r->runs - run);
        for (int64_t from = 0; from < r->depth; from += tile.depth) {
            tile.depth = HC_MIN(b->depth_of_a_piece, r->depth - from);
            tile.offset = run * r->run_pitch + from;
            if (run + tile.runs == r->runs && from + tile.depth == r->depth) tile.ending = p->ending;
            multiply_piece(b, tile);
            tile.weights += tile.runs * tile.depth * width;
            tile.bias = NULL;
            tile.start = tile.result;
        }
    }
}

static void multiply_part(const hc_packed_product *p, int64_t row, int64_t end_row, int64_t panel,
                          int64_t end_panel) {
    block b;
    b.simd = hc_simd_get();
    int64_t height = b.simd->tile_rows, depth = p->rows.runs * p->rows.depth;
    int64_t piece = PIECE_FLOATS / HC_MIN(b.simd->tile_columns, 16);
    b.runs_in_a_piece = HC_MAX(piece / p->rows.depth, 1);
    b.depth_of_a_piece = divide_up(p->rows.depth, divide_up(p->rows.depth, piece));
    bool are_small = (end_panel - panel) * b.simd->tile_columns * depth <= SMALL_WEIGHTS &&
                     end_row - row > LEAST_TILES * height;
    int64_t most_tiles = are_small ? 2 : HC_MIN(HC_MAX(BLOCK_FLOATS / depth / height, LEAST_TILES), MOST_BLOCK_ROWS / height);
    b.streams_weights = !are_small;
    for (b.first = row; b.first < end_row; b.first += b.count) {
        int64_t left = divide_up(end_row - b.first, height);
        b.tiles = divide_up(left, divide_up(left, most_tiles));
        b.count = HC_MIN(b.tiles * height, end_row - b.first);
        find_rows(p, b.first, b.count, b.rows_at);
        for (int64_t i = panel; i < end_panel; i++) multiply_panel(p, &b, i);
    }
}

void hc_packed_multiply_here(const hc_packed_product *p) {
    multiply_part(p, 0, p->rows.count, 0, hc_panel_count(p->columns));
}

static void multiply_rows(void *product, int64_t begin, int64_t end, int thread) {
    const hc_packed_product *p = product;
    (void)thread;
    multiply_part(p, begin, end, 0, hc_panel_count(p->columns));
}

static void multiply_columns(void *product, int64_t begin, int64_t end, int thread) {
    const hc_packed_product *p = product;
    (void)thread;
    multiply_part(p, 0, p->rows.count, begin, end);
}

/* Threads share out the larger factor, so that each reads only its part of that. */
void hc_packed_multiply(const hc_packed_product *p) {
    enum { PRODUCTS_PER_ELEMENT = 8 }; /* in the time that it takes to touch one */
    int64_t depth = p->rows.runs * p->rows.depth, rows = p->rows.count, panels = hc_panel_count(p->columns);
    if (rows < p->columns && (panels >= 4 * hc_team_size() || rows < panels * hc_simd_get()->tile_rows))
        hc_parallel_for(panels, depth * hc_simd_get()->tile_columns * divide_up(rows, PRODUCTS_PER_ELEMENT),
                        multiply_columns, (void *)p);
    else
        hc_parallel_for(rows, divide_up(depth * p->columns, PRODUCTS_PER_ELEMENT), multiply_rows, (void *)p);
}
