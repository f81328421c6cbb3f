/* Our product works in row order, so it computes the transpose, b' * a'. Its left factor is b', and
 * is copied if its rows are not contiguous.
 *
 * A complex product is a real one of twice the depth and width. The left factor and the result are
 * read as pairs, and each x + iy of the right factor becomes the block [[x, y], [-y, x]]. */
#include "ops/linalg/multiply.h"

#include "ops/linear/product.h"
#include "ops/transfer.h"

/* The most that is copied at once, in the left factor's rows, depth and right factor's columns. */
enum { TILE_ROWS = 512, TILE_DEPTH = 256, TILE_COLUMNS = 256 };

typedef struct loan {
    const hc_blas_plan *plan;
    char *scratch;
    bool has_all_threads;
} loan;

static _Thread_local loan lent;

static int64_t parts_of(hc_dtype dtype) {
    return hc_dtype_is_complex(dtype) ? HC_PARTS : 1;
}

static hc_product product_of(hc_dtype real, int64_t rows, int64_t depth, int64_t columns) {
    return (hc_product){.compute = hc_compute_for(real),
                        .left = hc_plain_left(real, rows, depth, depth, columns),
                        .right.values = {.dtype = real, .strides = {columns, 1}},
                        .columns = columns,
                        .result_dtype = real};
}

/* Enough for any product without special microkernels, and for a vector's with them. */
static size_t product_scratch(hc_dtype real, int64_t side) {
    hc_product square = product_of(real, side, side, side);
    hc_product by_rows = product_of(real, 1, side, side), by_columns = by_rows;
    by_columns.right.values.strides[HC_DEPTH_AXIS] = 1;
    by_columns.right.values.strides[HC_COLUMN_AXIS] = side;

    hc_product_make_plan(&square, (hc_product_options){0});
    hc_product_make_plan(&by_rows, (hc_product_options){.may_specialize = true});
    hc_product_make_plan(&by_columns, (hc_product_options){.may_specialize = true});
    size_t for_vectors = HC_MAX(by_rows.plan.scratch_size, by_columns.plan.scratch_size);
    return HC_MAX(square.plan.scratch_size, for_vectors);
}

hc_blas_plan hc_blas_make_plan(hc_kernel *k, hc_dtype dtype, int64_t side) {
    int64_t size = (int64_t)hc_dtype_size(dtype), depth = HC_MIN(side, TILE_DEPTH);
    size_t left = (size_t)(HC_MIN(side, TILE_ROWS) * depth * size);
    size_t right = (size_t)(HC_PARTS * depth * HC_MIN(side, TILE_COLUMNS) * size);

    hc_blas_plan plan = {.product_size =
                             product_scratch(hc_real_dtype(dtype), parts_of(dtype) * side),
                         .left_size = hc_round_up(left, 64)};
    plan.scratch = hc_kernel_thread_scratch(k, plan.product_size + plan.left_size +
                                                   (hc_dtype_is_complex(dtype) ? right : 0));
    return plan;
}

void hc_blas_begin(const hc_args *args, const hc_blas_plan *plan, int thread) {
    lent = (loan){.plan = plan,
                  .scratch = hc_scratch_of(args, plan->scratch, HC_MAX(thread, 0)),
                  .has_all_threads = thread == HC_ALL_THREADS};
}

void hc_blas_end(void) {
    lent = (loan){0};
}

static hc_factor factor_from(hc_factor f, hc_dtype dtype, int64_t row, int64_t column) {
    int64_t offset = row * f.row_stride + column * f.column_stride;
    f.data = hc_advance(f.data, offset * (int64_t)hc_dtype_size(dtype));
    return f;
}

static hc_factor copy_left(const hc_update *u) {
    hc_tensor copy = hc_dense(u->dtype, 2, (int64_t[]){u->columns, u->depth}), source = copy;
    copy.data = lent.scratch + lent.plan->product_size;
    source.data = (void *)u->b.data;
    source.strides[0] = u->b.column_stride;
    source.strides[1] = u->b.row_stride;
    hc_transfer(&copy, &source);
    return (hc_factor){.data = copy.data, .row_stride = 1, .column_stride = u->depth};
}

/* Conjugating the left factor negates the blocks' second rows. */
#define DEFINE_EXPAND(T)                                                                           \
    static void expand_##T(void *blocks, const hc_update *u) {                                     \
        typedef T part;                                                                            \
        const part *a = u->a.data;                                                                 \
        part y_sign = u->a.is_conjugated ? -1 : 1, row_sign = u->b.is_conjugated ? -1 : 1;         \
        for (int64_t k = 0; k < u->depth; k++) {                                                   \
            part *first = (part *)blocks + 4 * k * u->rows, *second = first + 2 * u->rows;         \
            for (int64_t i = 0; i < u->rows; i++) {                                                \
                const part *z = a + 2 * (i * u->a.row_stride + k * u->a.column_stride);            \
                part x = z[0], y = y_sign * z[1];                                                  \
                first[2 * i] = x;                                                                  \
                first[2 * i + 1] = y;                                                              \
                second[2 * i] = -row_sign * y;                                                     \
                second[2 * i + 1] = row_sign * x;                                                  \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_EXPAND(float)
DEFINE_EXPAND(double)

static hc_matrix right_factor(const hc_update *u) {
    hc_dtype real = hc_real_dtype(u->dtype);
    if (real == u->dtype)
        return (hc_matrix){u->a.data, real, {u->a.column_stride, u->a.row_stride}};

    void *blocks = lent.scratch + lent.plan->product_size + lent.plan->left_size;
    (real == ACL_FLOAT ? expand_float : expand_double)(blocks, u);
    return (hc_matrix){blocks, real, {HC_PARTS * u->rows, 1}};
}

static bool must_copy_left(const hc_update *u) {
    return u->b.row_stride != 1 && u->depth > 1;
}

static void multiply_tile(const hc_update *u) {
    hc_dtype real = hc_real_dtype(u->dtype);
    int64_t parts = parts_of(u->dtype);
    hc_factor left = must_copy_left(u) ? copy_left(u) : u->b;

    hc_product p = product_of(real, u->columns, parts * u->depth, parts * u->rows);
    p.left = hc_plain_left(real, u->columns, parts * u->depth, parts * left.column_stride,
                           parts * u->c_pitch);
    p.left_data = left.data;
    p.right.values = right_factor(u);
    p.result = u->c;
    p.epilogue = (hc_epilogue){.alpha = u->alpha, .addend = u->accumulates ? u->c : NULL};

    hc_product_make_plan(&p, (hc_product_options){.may_specialize = true});
    if (p.plan.scratch_size > lent.plan->product_size)
        hc_product_make_plan(&p, (hc_product_options){0});
    assert(p.plan.scratch_size <= lent.plan->product_size);

    if (lent.has_all_threads)
        hc_product_run(&p, lent.scratch, lent.plan->scratch.stride);
    else
        hc_product_run_here(&p, lent.scratch);
}

void hc_blas_multiply(const hc_update *u) {
    assert(lent.plan && u->depth > 0);
    bool copies_right = hc_dtype_is_complex(u->dtype), copies_left = must_copy_left(u);
    int64_t row_step = copies_right ? TILE_COLUMNS : u->rows;
    int64_t column_step = copies_left ? TILE_ROWS : u->columns;
    int64_t depth_step = copies_left || copies_right ? TILE_DEPTH : u->depth;

    hc_update tile = *u;
    for (int64_t k = 0; k < u->depth; k += depth_step) {
        tile.depth = HC_MIN(depth_step, u->depth - k);
        for (int64_t j = 0; j < u->columns; j += column_step) {
            tile.columns = HC_MIN(column_step, u->columns - j);
            tile.b = factor_from(u->b, u->dtype, k, j);
            for (int64_t i = 0; i < u->rows; i += row_step) {
                tile.rows = HC_MIN(row_step, u->rows - i);
                tile.a = factor_from(u->a, u->dtype, i, k);
                tile.c = hc_advance(u->c, (i + j * u->c_pitch) * (int64_t)hc_dtype_size(u->dtype));
                multiply_tile(&tile);
            }
        }
        tile.accumulates = true;
    }
}
