/* Reductions over any set of axes. The order of summation depends only on the shapes and
 * strides, so results do not vary with the number of threads. The attribute "dtype" is the
 * result's. */
#include <math.h>
#include <string.h>

#include "ops/elementwise/map.h"
#include "ops/rows.h"
#include "ops/transfer.h"

enum { SUM, MEAN, MAX, MIN, PRODUCT, L1, L2, SUM_SQUARE, GLOBAL_MEAN, GLOBAL_MAX };
/* A long row is cut into parts that threads can share. Columns are summed in stretches. */
enum { PART = 16384, STRETCH = 64, COLUMNS = 256, CHUNKS = 2 };

static const hc_fold folds[] = {HC_FOLD_SUM,     HC_FOLD_SUM, HC_FOLD_MAX,    HC_FOLD_MIN,
                                HC_FOLD_PRODUCT, HC_FOLD_ABS, HC_FOLD_SQUARE, HC_FOLD_SQUARE};
static const hc_function combiners[] = {HC_FN_Add, HC_FN_Add, HC_FN_Max, HC_FN_Min,
                                        HC_FN_Mul, HC_FN_Add, HC_FN_Add, HC_FN_Add};

typedef struct state {
    int kind;
    unsigned axes;
    hc_compute compute;
    hc_rows x;
    int64_t parts;
    int64_t width; /* if not 0: this many consecutive rows are neighbours in memory */
    size_t totals; /* in the workspace: `parts` for each row */
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[0];
    s->kind = k->op->variant == GLOBAL_MEAN  ? MEAN
              : k->op->variant == GLOBAL_MAX ? MAX
                                             : k->op->variant;
    if (k->op->variant >= GLOBAL_MEAN) {
        HC_CHECK(shape.rank >= 3, "the input %s has no spatial axes", HC_SHAPE(&shape));
        s->axes = hc_axes_from(2, shape.rank);
    } else {
        hc_int_list axes;
        HC_TRY(hc_kernel_ints(k, "axes", 1, &axes));
        HC_TRY(hc_axes_resolve(axes.values, axes.count, shape.rank, &s->axes));
        if (axes.count == 0 && !hc_attr_int(k->attrs, "noop_with_empty_axes", 0))
            s->axes = hc_axes_from(0, shape.rank);
    }
    for (int d = shape.rank; d-- > 0;) {
        if (!(s->axes >> d & 1)) continue;
        shape.dims[d] = 1;
        if (!hc_attr_int(k->attrs, "keepdims", 1)) shape = hc_view_remove(&shape, d);
    }

    HC_TRY(hc_kernel_dtype(k, shape.dtype, &shape.dtype));
    s->compute = hc_compute_for(hc_dtype_promote(k->in[0].dtype, shape.dtype));
    k->out[0] = hc_dense_like(&shape, shape.dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    s->x = hc_rows_split(k, &k->in[0], s->axes, s->compute);
    hc_kernel_stage_dense(k, &k->out[0], k->out[0].dtype);
    const hc_tensor *outer = &s->x.outer;
    bool columns = s->kind <= PRODUCT && s->x.length > 0 && outer->rank > 0 &&
                   outer->strides[outer->rank - 1] == 1;
    s->width = columns ? outer->dims[outer->rank - 1] : 0;
    s->parts = columns ? 1 : HC_MAX((s->x.length + PART - 1) / PART, 1);
    s->totals = hc_kernel_scratch(k, (size_t)(s->x.count * s->parts) * sizeof(hc_total));
    return HC_OK;
}

static hc_compute wide(const state *s) {
    return s->x.compute == HC_I64 ? HC_I64 : HC_F64;
}

static const void *load(const state *s, hc_chunk *buffer, const char *start, int64_t offset,
                        int64_t stride, int64_t count) {
    const void *from = start + offset * (int64_t)hc_dtype_size(s->x.dtype);
    if (stride == 1 && s->x.dtype == hc_compute_dtype(s->x.compute)) return from;
    hc_simd_get()->load[s->x.compute][s->x.dtype](buffer, from, stride, count);
    return buffer;
}

static hc_total combine(const state *s, const hc_total *totals, int64_t count) {
    return count == 1 ? totals[0]
                      : hc_simd_get()->fold[s->kind >= L1 ? HC_FOLD_SUM : folds[s->kind]][wide(s)](
                            totals, count);
}

static void fold_parts(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_total *totals = hc_scratch(args, s->totals);
    int64_t step = s->x.direct ? PART / 4 : CHUNKS * HC_CHUNK;
    const hc_simd *simd = hc_simd_get();
    for (int64_t item = begin; item < end; item++) {
        int64_t row = s->parts > 1 ? item / s->parts : item, first = (item - row * s->parts) * PART;
        int64_t last = HC_MIN(first + PART, s->x.length), pieces = 0;
        const char *start = first < last ? hc_row_start(args, &s->x, row) : NULL;
        hc_total partial[PART / HC_CHUNK];
        hc_chunk buffer[CHUNKS];
        for (int64_t at = first; at < last; at += step) {
            int64_t count = HC_MIN(step, last - at);
            const void *x = load(s, buffer, start, at * s->x.stride, s->x.stride, count);
            partial[pieces++] = simd->fold[folds[s->kind]][s->x.compute](x, count);
        }
        totals[item] = combine(s, partial, pieces);
    }
}

static int64_t bands_of(const state *s) {
    return (s->width + COLUMNS - 1) / COLUMNS;
}

static void fold_columns(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const hc_simd *simd = hc_simd_get();
    hc_map_loop *const *loops = simd->map[combiners[s->kind]];
    for (int64_t band = begin; band < end; band++) {
        int64_t column = band % bands_of(s) * COLUMNS, count = HC_MIN(COLUMNS, s->width - column);
        int64_t row = band / bands_of(s) * s->width + column;
        const char *start = hc_row_start(args, &s->x, row);
        hc_total *totals = (hc_total *)hc_scratch(args, s->totals) + row;
        hc_chunk stretch, buffer;
        for (int64_t first = 0; first < s->x.length; first += STRETCH) {
            memcpy(&stretch, load(s, &buffer, start, first * s->x.stride, 1, count),
                   (size_t)(count * hc_compute_size(s->x.compute)));
            for (int64_t i = first + 1; i < HC_MIN(first + STRETCH, s->x.length); i++)
                hc_accumulate(loops[s->x.compute], &stretch,
                              load(s, &buffer, start, i * s->x.stride, 1, count), count);
            simd->load[wide(s)][hc_compute_dtype(s->x.compute)](first ? (void *)&buffer : totals,
                                                                &stretch, 1, count);
            if (first) hc_accumulate(loops[wide(s)], totals, &buffer, count);
        }
    }
}

static hc_total finish(const state *s, hc_total total) {
    if (wide(s) == HC_F64) {
        if (s->kind == MEAN) total.real /= (double)s->x.length;
        if (s->kind == L2) total.real = sqrt(total.real);
    } else {
        if (s->x.length == 0 && (s->kind == MAX || s->kind == MIN))
            total.whole = hc_dtype_limit(s->x.dtype, s->kind == MIN);
        if (s->kind == MEAN) total.whole /= HC_MAX(s->x.length, 1);
        if (s->kind == L2) total.whole = (int64_t)sqrt((double)(uint64_t)total.whole);
    }
    return total;
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    if (s->width)
        hc_parallel_for(s->x.count / s->width * bands_of(s),
                        HC_MIN(COLUMNS, s->width) * s->x.length, fold_columns, (void *)args);
    else
        hc_parallel_for(s->x.count * s->parts, HC_MIN(PART, s->x.length), fold_parts, (void *)args);
    hc_total *totals = hc_scratch(args, s->totals);
    bool are_final = s->kind == SUM && s->parts == 1;
    for (int64_t row = 0; row < s->x.count && !are_final; row++)
        totals[row] = finish(s, combine(s, totals + row * s->parts, s->parts));
    hc_tensor y = hc_output(args, 0);
    hc_convert(y.data, y.dtype, 1, totals, hc_compute_dtype(wide(s)), 1, s->x.count);
    return HC_OK;
}

#define REDUCE_OP(op_name, kind)                                                                   \
    const hc_op hc_op_##op_name = {                                                                \
        .name = #op_name,                                                                          \
        .min_inputs = 1,                                                                           \
        .max_inputs = (kind) >= GLOBAL_MEAN ? 1 : 2,                                               \
        .dtypes = HC_ARITHMETIC,                                                                   \
        .attributes =                                                                              \
            (kind) >= GLOBAL_MEAN ? NULL : "axes:I keepdims:i noop_with_empty_axes:i dtype:i",     \
        .shape_inputs = HC_INPUT(1),                                                               \
        .state_size = sizeof(state),                                                               \
        .variant = (kind),                                                                         \
        .infer = infer,                                                                            \
        .plan = plan,                                                                              \
        .run = run}

REDUCE_OP(ReduceSum, SUM);
REDUCE_OP(ReduceMean, MEAN);
REDUCE_OP(ReduceMax, MAX);
REDUCE_OP(ReduceMin, MIN);
REDUCE_OP(ReduceProd, PRODUCT);
REDUCE_OP(ReduceL1, L1);
REDUCE_OP(ReduceL2, L2);
REDUCE_OP(ReduceSumSquare, SUM_SQUARE);
REDUCE_OP(GlobalAveragePool, GLOBAL_MEAN);
REDUCE_OP(GlobalMaxPool, GLOBAL_MAX);
