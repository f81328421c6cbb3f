/* The cube's own calls. parts/cube.h describes the layouts. */
#include <string.h>

#include "ascendc/global.h"
#include "ascendc/local.h"
#include "ascendc/number.h"

enum { SIDE = 16, BLOCK = HC_ASC_BLOCK_BYTES, FRACTAL = SIDE * BLOCK };

void hc_asc_load_transposed(const hc_asc_tensor *to, const hc_asc_tensor *from, hc_asc_rows rows,
                            size_t element_size) {
    hc_core *core = HC_CORE_BEGIN("LoadData", HC_PIPE_MTE1);
    HC_CORE_REQUIRE(core, element_size == 2, "transposes only elements of 16 bits");
    hc_local_require_aligned(core, to, FRACTAL);
    hc_local_require_aligned(core, from, BLOCK);

    for (int64_t i = 0; i < rows.count; i++) {
        uint16_t given[SIDE][SIDE], flipped[SIDE][SIDE];
        memcpy(given, hc_local_read(core, from, i * rows.from_pitch, FRACTAL), FRACTAL);
        for (int row = 0; row < SIDE; row++)
            for (int column = 0; column < SIDE; column++) flipped[column][row] = given[row][column];
        memcpy(hc_local_write(core, to, i * rows.to_pitch, FRACTAL), flipped, FRACTAL);
    }
}

void hc_asc_widen_bias(const hc_asc_tensor *to, const hc_asc_tensor *from, int64_t count) {
    hc_core *core = HC_CORE_BEGIN("DataCopy", HC_PIPE_MTE1);
    const char *halves = hc_local_read(core, from, 0, (size_t)count * 2);
    char *floats = hc_local_write(core, to, 0, (size_t)count * sizeof(float));
    for (int64_t i = 0; i < count; i++)
        hc_number_put(floats, i, ACL_FLOAT, hc_number_get(halves, i, ACL_FLOAT16),
                      HC_ASC_ROUND_NONE);
}

/* As doubles, in the order in which they lie. */
static void widen(hc_core *core, double *to, hc_asc_operand from, int64_t count) {
    hc_local_require_aligned(core, from.tensor, BLOCK);
    size_t size = (size_t)(count * hc_traits(from.dtype)->bits / 8);
    const char *bytes = hc_local_read(core, from.tensor, 0, size);
    for (int64_t i = 0; i < count; i++) to[i] = (double)hc_number_get(bytes, i, from.dtype);
}

void hc_asc_mmad(hc_asc_operand c, hc_asc_operand a, hc_asc_operand b, hc_asc_operand bias,
                 int64_t m, int64_t n, int64_t k, bool accumulates) {
    hc_core *core = HC_CORE_BEGIN("Mmad", HC_PIPE_M);
    int64_t width = BLOCK * 8 / hc_traits(a.dtype)->bits;
    int64_t rows = hc_divide_up(m, SIDE) * SIDE, columns = hc_divide_up(n, SIDE) * SIDE;
    int64_t depth = hc_divide_up(k, width) * width;
    if (m == 0 || n == 0 || k == 0) return;

    /* A left factor of one row is a plain vector. */
    int64_t left_rows = m == 1 ? 1 : rows, fractal_rows = m == 1 ? 1 : SIDE;
    size_t result_size = (size_t)(rows * columns) * hc_dtype_size(c.dtype);
    hc_local_reach(core, c.tensor, 0, result_size);
    hc_local_reach(core, b.tensor, 0, (size_t)(columns * depth / width * BLOCK));
    hc_local_reach(core, a.tensor, 0, (size_t)(left_rows * depth / width * BLOCK));

    double *left =
        hc_core_scratch(core, (size_t)((left_rows + columns) * depth + columns) * sizeof *left);
    double *right = left + left_rows * depth, *biases = right + columns * depth;
    widen(core, left, a, left_rows * depth);
    widen(core, right, b, columns * depth);
    if (bias.tensor) widen(core, biases, bias, n);
    if (accumulates) hc_local_read(core, c.tensor, 0, result_size);
    char *result = hc_local_write(core, c.tensor, 0, result_size);

    for (int64_t row = 0; row < m; row++) {
        for (int64_t column = 0; column < n; column++) {
            int64_t at = (column / SIDE * rows + row) * SIDE + column % SIDE;
            double sum = accumulates ? (double)hc_number_get(result, at, c.dtype) : 0;
            if (bias.tensor) sum = biases[column];
            for (int64_t start = 0; start < k; start += width) {
                const double *x =
                    left + row / SIDE * SIDE * depth + start * fractal_rows + row % SIDE * width;
                const double *y = right + start * columns + column * width;
                for (int64_t i = 0; i < HC_MIN(width, k - start); i++) sum += x[i] * y[i];
            }
            hc_number_put(result, at, c.dtype, sum, HC_ASC_ROUND_NONE);
        }
    }
    core->usage.operations[HC_PIPE_M] += (uint64_t)(2 * m * n * k);
}

void hc_asc_fixpipe(hc_asc_operand to, hc_asc_operand from, hc_asc_rows rows, bool rectifies) {
    hc_core *core = HC_CORE_BEGIN("Fixpipe", HC_PIPE_FIX);
    if (!core->state.is_cube) return;
    int64_t from_size = (int64_t)hc_dtype_size(from.dtype),
            to_size = (int64_t)hc_dtype_size(to.dtype);

    for (int64_t row = 0; row < rows.count; row++) {
        for (int64_t column = 0; column < rows.length; column += SIDE) {
            int64_t count = HC_MIN(SIDE, rows.length - column);
            const char *sums = hc_local_read(core, from.tensor,
                                             (column * rows.from_pitch + row * SIDE) * from_size,
                                             (size_t)(count * from_size));
            hc_tag_check(core, sums, (size_t)(count * from_size));

            uint64_t results[SIDE];
            for (int64_t i = 0; i < count; i++) {
                long double sum = hc_number_get(sums, i, from.dtype);
                hc_number_put(results, i, to.dtype, rectifies && sum < 0 ? 0 : sum,
                              HC_ASC_ROUND_NONE);
            }
            hc_global_write(core, to.tensor, (row * rows.to_pitch + column) * to_size, results,
                            (size_t)(count * to_size), core->state.atomic_function, to.dtype);
        }
    }
}
