/* The Matmul object's product, which the calling core computes while its other pipes stand still.
 */
#include <string.h>

#include "ascendc/global.h"
#include "ascendc/lanes.h"
#include "ascendc/number.h"
#include "ascendc/order.h"
#include "ops/linear/product.h"

enum { PIECE = 256 }; /* the most rows, columns and depth that are multiplied at once */
enum { ALIGNMENT = 64 };

/* A part of a matrix, as the product sees it. */
typedef struct piece {
    int64_t row, column, rows, columns;
} piece;

/* How many elements from this column on lie side by side. */
static int64_t run_length(const hc_asc_matrix *m, int64_t column, int64_t wanted) {
    return m->group == 1 ? wanted : HC_MIN(wanted, m->group - column % m->group);
}

static int64_t offset_of(const hc_asc_matrix *m, int64_t row, int64_t column) {
    int64_t index = row * m->row_stride + column / m->group * m->group_stride + column % m->group;
    return index * (int64_t)hc_dtype_size(m->dtype);
}

/* Into rows of PIECE numbers. */
static void load_piece(hc_core *core, const hc_asc_matrix *m, piece p, hc_compute compute,
                       char *to) {
    const hc_simd *simd = hc_simd_get();
    HC_CORE_REQUIRE(core, simd->load[compute][m->dtype], "does not take %s",
                    hc_dtype_name(m->dtype));
    int64_t size = hc_compute_size(compute);
    int64_t row_step = m->is_transposed ? 1 : PIECE, column_step = m->is_transposed ? PIECE : 1;
    if (m->is_transposed) p = (piece){p.column, p.row, p.columns, p.rows};

    hc_chunk line;
    for (int64_t row = 0; row < p.rows; row++) {
        for (int64_t done = 0, length; done < p.columns; done += length) {
            length = run_length(m, p.column + done, p.columns - done);
            int64_t offset = offset_of(m, p.row + row, p.column + done);
            size_t bytes = (size_t)length * hc_dtype_size(m->dtype);
            const char *from = m->tensor.memory == HC_GM
                                   ? hc_global_use(core, &m->tensor, offset, bytes, HC_GLOBAL_READ)
                                   : hc_local_read(core, &m->tensor, offset, bytes);
            simd->load[compute][m->dtype](&line, from, 1, length);
            simd->move[__builtin_ctzl((size_t)size)](
                to + (row * row_step + done * column_step) * size, column_step, &line, 1, length);
        }
    }
}

static void store_run(hc_core *core, const hc_asc_product *p, int64_t offset, const char *sums,
                      hc_compute compute, int64_t length) {
    const hc_asc_matrix *m = &p->result;
    size_t size = (size_t)length * hc_dtype_size(m->dtype);
    hc_chunk line;
    if (p->scale == 1 && hc_dtype_size(m->dtype) > 1) {
        hc_simd_get()->store[compute][m->dtype](&line, 1, sums, length);
    } else {
        for (int64_t i = 0; i < length; i++)
            hc_number_put(&line, i, m->dtype,
                          hc_number_get(sums, i, hc_compute_dtype(compute)) * p->scale,
                          HC_ASC_ROUND_NONE);
    }

    if (m->tensor.memory == HC_GM)
        hc_global_write(core, &m->tensor, offset, &line, size,
                        p->accumulates ? HC_ASC_Add : HC_ASC_Move, m->dtype);
    else
        memcpy(hc_local_write(core, &m->tensor, offset, size), &line, size);
}

/* One that adds to a piece of sums, for factors that are at most this deep. */
static hc_product plan_product(piece out, int64_t depth, hc_compute compute) {
    hc_dtype dtype = hc_compute_dtype(compute);
    hc_product product = {
        .compute = compute,
        .left = hc_plain_left(dtype, out.rows, depth, PIECE, PIECE),
        .right = {.values = {.dtype = dtype, .strides = {PIECE, 1}}, .group = depth},
        .columns = out.columns,
        .result_dtype = dtype,
        .epilogue.alpha = 1};
    hc_product_make_plan(&product, (hc_product_options){0});
    return product;
}

/* The piece's row and column count from the product's first. */
static void multiply_piece(hc_core *core, const hc_asc_product *p, piece out, hc_compute compute) {
    int64_t size = hc_compute_size(compute), pitch = PIECE * size;
    hc_product product = plan_product(out, HC_MIN(PIECE, HC_MAX(p->depth, 1)), compute);
    char *memory =
        hc_core_scratch(core, 3 * (size_t)(PIECE * pitch) + product.plan.scratch_size + ALIGNMENT);
    char *left = (char *)hc_round_up((uintptr_t)memory, ALIGNMENT);
    char *right = left + PIECE * pitch, *sums = right + PIECE * pitch;
    product.left_data = left;
    product.right.values.data = right;
    product.epilogue.addend = product.result = sums;
    int64_t first_row = p->first_row + out.row, first_column = p->first_column + out.column;

    memset(sums, 0, (size_t)pitch);
    if (p->has_bias)
        load_piece(core, &p->bias, (piece){0, first_column, 1, out.columns}, compute, sums);
    for (int64_t row = 1; row < out.rows; row++) memcpy(sums + row * pitch, sums, (size_t)pitch);

    for (int64_t done = 0; done < p->depth; done += PIECE) {
        int64_t depth = HC_MIN(PIECE, p->depth - done);
        load_piece(core, &p->left, (piece){first_row, done, out.rows, depth}, compute, left);
        load_piece(core, &p->right, (piece){done, first_column, depth, out.columns}, compute,
                   right);
        product.left = hc_plain_left(product.left.dtype, out.rows, depth, PIECE, PIECE);
        hc_product_run_here(&product, sums + PIECE * pitch);
    }

    for (int64_t row = 0; row < out.rows; row++) {
        for (int64_t done = 0, length; done < out.columns; done += length) {
            int64_t column = p->result_column + out.column + done;
            length = run_length(&p->result, column, out.columns - done);
            store_run(core, p, offset_of(&p->result, p->result_row + out.row + row, column),
                      sums + row * pitch + done * size, compute, length);
        }
    }
}

void hc_asc_multiply(const char *call, const hc_asc_product *p) {
    hc_order_all(hc_core_get(call));
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_M);
    HC_CORE_REQUIRE(core, p->rows >= 0 && p->columns >= 0 && p->depth >= 0,
                    "is given a negative shape");
    HC_CORE_REQUIRE(core, hc_dtype_in(p->result.dtype, HC_NUMBERS), "cannot give %s",
                    hc_dtype_name(p->result.dtype));

    /* Doubles sum products of 8-bit integers exactly. */
    hc_compute compute = hc_dtype_is_float(p->left.dtype) ? HC_F32 : HC_F64;
    for (int64_t row = 0; row < p->rows; row += PIECE)
        for (int64_t column = 0; column < p->columns; column += PIECE)
            multiply_piece(core, p,
                           (piece){row, column, HC_MIN(PIECE, p->rows - row),
                                   HC_MIN(PIECE, p->columns - column)},
                           compute);
    core->usage.operations[HC_PIPE_M] +=
        2 * (uint64_t)p->rows * (uint64_t)p->columns * (uint64_t)p->depth;
    hc_order_all(core);
}
