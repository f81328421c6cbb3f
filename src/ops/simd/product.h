/* The product's microkernels, for one element type. The file that includes this first defines:
 *
 *   ROWS, VECTORS       the tile of running sums, which leaves just enough registers for factors
 *   THIN_ROWS           of a tile of one vector, which needs more to hide the latency of a step
 *   EACH_TILE(X)        X(rows, vectors) for every tile up to that size
 *   activate, clamp, is_clamp and is_costly, as activation.h has them
 *   to_element(double) */
#pragma once

enum { COLUMNS = VECTORS * LANES };

#define EACH_ROW UNROLLED for (int r = 0; r < rows; r++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < vectors; v++)
#define EACH_SUM EACH_ROW EACH_VECTOR

/* ---- The epilogue ---- */

static void finish(const hc_target *given, void *all_sums, int64_t sum_pitch) {
    const hc_target t = *given; /* a copy, which the stores cannot alias */
    const element *bias = t.epilogue.bias, *addend = t.epilogue.addend;
    element alpha = to_element(t.epilogue.alpha), *sums = all_sums, *result = t.data;
    int64_t vectors = hc_divide_up(t.columns, LANES);

    for (int64_t r = 0; r < t.rows; r++) {
        element *line = sums + r * sum_pitch;
        for (int64_t c = 0; alpha != 1 && c < t.columns; c += LANES)
            store(line + c, alpha * load(line + c));
        for (int64_t c = 0; (bias || addend) && c < t.columns; c += LANES) {
            vector x = load(line + c);
            if (bias) x += load_up_to(bias + c, t.columns - c);
            if (addend) x += load_up_to(addend + t.row_offsets[r] + c, t.columns - c);
            store(line + c, x);
        }
    }

    if (sum_pitch == vectors * LANES)
        activate(sums, t.rows * vectors, &t.epilogue.activation);
    else if (t.epilogue.activation.kind != HC_LINEAR)
        for (int64_t r = 0; r < t.rows; r++)
            activate(sums + r * sum_pitch, vectors, &t.epilogue.activation);

    for (int64_t r = 0; result && r < t.rows; r++)
        for (int64_t c = 0; c < t.columns; c += LANES)
            store_up_to(result + t.row_offsets[r] + c, load(sums + r * sum_pitch + c),
                        t.columns - c);
}

/* The usual epilogues are applied in the registers, with the same roundings as `finish` has. */
HC_INLINE void finish_tile(const hc_target *t, vector sums[THIN_ROWS][VECTORS], int64_t first,
                           int rows, int vectors) {
    const hc_epilogue *epilogue = &t->epilogue;
    const int64_t *offsets = t->row_offsets + first;
    const element *bias = epilogue->bias, *addend = epilogue->addend;
    element *result = t->data;
    vector spilled[ROWS * VECTORS];

    if (epilogue->alpha != 1) {
        EACH_SUM spilled[r * vectors + v] = sums[r][v];
        hc_target tile = *t;
        tile.row_offsets = offsets;
        tile.rows = rows;
        finish(&tile, spilled, vectors * LANES);
        return;
    }

    const int64_t last_lanes = t->columns - (vectors - 1) * LANES;
#define LANES_OF(v) ((v) < vectors - 1 ? LANES : last_lanes)
    if (bias) EACH_VECTOR {
            vector term = load_up_to(bias + v * LANES, LANES_OF(v));
            EACH_ROW sums[r][v] += term;
        }
    if (addend) EACH_SUM sums[r][v] += load_up_to(addend + offsets[r] + v * LANES, LANES_OF(v));
    if (is_costly(&epilogue->activation)) {
        EACH_SUM spilled[r * vectors + v] = sums[r][v];
        activate((element *)spilled, rows * vectors, &epilogue->activation);
        EACH_SUM sums[r][v] = spilled[r * vectors + v];
    } else if (is_clamp(&epilogue->activation)) {
        EACH_SUM sums[r][v] =
            clamp(sums[r][v], epilogue->activation.low, epilogue->activation.high);
    }
    EACH_ROW {
        element *line = result + offsets[r];
        EACH_VECTOR store_up_to(line + v * LANES, sums[r][v], LANES_OF(v));
    }
#undef LANES_OF
}

/* ---- Tiles of outer products ---- */

/* Gives how far it has prefetched. */
HC_INLINE uintptr_t multiply_tile(const hc_strip *s, int64_t first, int rows, int vectors,
                                  uintptr_t ahead) {
    enum { VECTORS_IN_A_LINE = 64 / VECTOR_BYTES };
    const element *needed = s->target.epilogue.addend ? s->target.epilogue.addend : s->target.data;
    EACH_ROW {
        const element *line = needed + s->target.row_offsets[first + r];
        UNROLLED for (int v = 0; v < vectors; v += VECTORS_IN_A_LINE)
            __builtin_prefetch(line + v * LANES);
    }

    vector sums[THIN_ROWS][VECTORS];
    EACH_SUM sums[r][v] = (vector){0};
    const element *line = s->panel;
    const int64_t length = s->left.run_length, pitch = s->panel_pitch;
    const uintptr_t step = s->prefetch_step;
    for (int64_t run = 0; run < s->left.runs; run++) {
        const element *left[THIN_ROWS];
        EACH_ROW left[r] = s->left.starts[run * s->left.pitch + first + r];
        _Pragma("GCC unroll 2") for (int64_t p = 0; p < length; p++) {
            vector right[VECTORS];
            EACH_VECTOR right[v] = load(line + v * LANES);
            __builtin_prefetch((const void *)ahead, 0, 2);
            EACH_ROW {
                element factor = left[r][p];
                EACH_VECTOR sums[r][v] += factor * right[v];
                ONE_FACTOR_AT_A_TIME;
            }
            line += pitch;
            ahead += step;
        }
    }

    finish_tile(&s->target, sums, first, rows, vectors);
    return ahead;
}

/* Each size of tile has a function of its own, so that none costs another a register. */
typedef uintptr_t tile_loop(const hc_strip *s, int64_t first, int64_t end, uintptr_t ahead);

#define DEFINE_TILE_LOOP(rows, vectors)                                                            \
    static uintptr_t tiles_##rows##_by_##vectors(const hc_strip *s, int64_t first, int64_t end,    \
                                                 uintptr_t ahead) {                                \
        for (; first < end; first += (rows))                                                       \
            ahead = multiply_tile(s, first, rows, vectors, ahead);                                 \
        return ahead;                                                                              \
    }
EACH_TILE(DEFINE_TILE_LOOP)

#define LIST_TILE_LOOP(rows, vectors) [rows][vectors] = tiles_##rows##_by_##vectors,
static tile_loop *const tile_loops[THIN_ROWS + 1][VECTORS + 1] = {EACH_TILE(LIST_TILE_LOOP)};

static void multiply_strip(const hc_strip *s) {
    int64_t rows = s->target.rows, vectors = hc_divide_up(s->target.columns, LANES);
    hc_tiling tiling = hc_tile_evenly(rows, vectors == 1 ? THIN_ROWS : ROWS);
    uintptr_t ahead = tile_loops[tiling.height][vectors](s, 0, tiling.tall_rows, s->prefetch_from);
    if (tiling.tall_rows < rows)
        tile_loops[tiling.height - 1][vectors](s, tiling.tall_rows, rows, ahead);
}

static void multiply_row(const hc_strip *s, int64_t panel_size) {
    const int rows = HC_ROW_PANELS, vectors = VECTORS; /* the panels take the place of rows */
    const element *left = s->left.starts[0], *line = s->panel;
    vector sums[HC_ROW_PANELS][VECTORS], spilled[HC_ROW_PANELS][VECTORS];

    EACH_SUM sums[r][v] = (vector){0};
    for (int64_t p = 0; p < s->left.run_length; p++, line += s->panel_pitch)
        EACH_SUM sums[r][v] += left[p] * load(line + r * panel_size + v * LANES);

    EACH_SUM spilled[r][v] = sums[r][v];
    finish(&s->target, spilled, HC_ROW_PANELS * COLUMNS);
}

/* ---- Dot products ---- */

enum { DOTS = HC_DOTS };

/* Either `rows` or `vectors`, which here counts columns, is 1. */
HC_INLINE void dot_tile(const hc_dots *d, int64_t row, int64_t column, int rows, int vectors) {
    const int64_t length = d->left.run_length, whole = length / LANES * LANES;
    vector sums[DOTS][DOTS];
    EACH_SUM sums[r][v] = (vector){0};

    for (int64_t run = 0; run < d->left.runs; run++) {
        const element *left[DOTS], *right[DOTS];
        EACH_ROW left[r] = d->left.starts[run * d->left.pitch + row + r];
        EACH_VECTOR right[v] =
            (const element *)d->right + (column + v) * d->right_pitch + run * length;
        for (int64_t p = 0; p < whole; p += LANES)
            EACH_SUM sums[r][v] += load(left[r] + p) * load(right[v] + p);
        if (whole < length)
            EACH_SUM sums[r][v] += load_part(left[r] + whole, length - whole) *
                                   load_part(right[v] + whole, length - whole);
    }

    EACH_SUM {
        element *to = (element *)d->sums + (row + r) * d->sum_pitch + column + v;
        *to = d->accumulates ? *to + sum_lanes(sums[r][v]) : sum_lanes(sums[r][v]);
    }
}

static void multiply_dots(const hc_dots *given) {
    const hc_dots d = *given; /* a copy, which the stores cannot alias */
    int64_t column = 0;
    for (; column + DOTS <= d.columns; column += DOTS)
        for (int64_t row = 0; row < d.rows; row++) dot_tile(&d, row, column, 1, DOTS);

    for (; column < d.columns; column++) {
        int64_t row = 0;
        for (; row + DOTS <= d.rows; row += DOTS) dot_tile(&d, row, column, DOTS, 1);
        for (; row < d.rows; row++) dot_tile(&d, row, column, 1, 1);
    }
}

/* ---- Matrices too small for any of that to pay ---- */

static void multiply_tiny(const hc_tiny_product *given) {
    const hc_tiny_product t = *given;
    for (int64_t row = 0; row < t.rows; row++) {
        const element *left = (const element *)t.left + row * t.left_strides[0];
        element *sums = (element *)t.sums + row * t.sum_pitch;
        for (int64_t column = 0; column < t.columns; column++) {
            const element *right = (const element *)t.right + column * t.right_strides[1];
            element sum = 0;
            for (int64_t p = 0; p < t.depth; p++) {
                sum += left[p * t.left_strides[1]] * right[p * t.right_strides[0]];
                ONE_FACTOR_AT_A_TIME; /* vectors would only add to the set-up */
            }
            sums[column] = sum;
        }
    }
}

static const hc_product_kernels kernels = {.lanes = LANES,
                                           .tile_rows = ROWS,
                                           .tile_columns = COLUMNS,
                                           .multiply_strip = multiply_strip,
                                           .multiply_row = multiply_row,
                                           .multiply_dots = multiply_dots,
                                           .multiply_tiny = multiply_tiny,
                                           .finish = finish};
