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
enum { PART = 16384, STRETCH = 64, COLUMNS = 256, CHUNKS = 2, SHORT = 16 };

typedef struct method {
    hc_fold fold;         /* of the elements */
    hc_fold final_fold;   /* of partial results */
    hc_function combiner; /* the same as final_fold, for two lists */
} method;

static const method methods[] = {
    [SUM] = {.fold = HC_FOLD_SUM, .final_fold = HC_FOLD_SUM, .combiner = HC_FN_Add},
    [MEAN] = {.fold = HC_FOLD_SUM, .final_fold = HC_FOLD_SUM, .combiner = HC_FN_Add},
    [MAX] = {.fold = HC_FOLD_MAX, .final_fold = HC_FOLD_MAX, .combiner = HC_FN_Max},
    [MIN] = {.fold = HC_FOLD_MIN, .final_fold = HC_FOLD_MIN, .combiner = HC_FN_Min},
    [PRODUCT] = {.fold = HC_FOLD_PRODUCT, .final_fold = HC_FOLD_PRODUCT, .combiner = HC_FN_Mul},
    [L1] = {.fold = HC_FOLD_ABS, .final_fold = HC_FOLD_SUM, .combiner = HC_FN_Add},
    [L2] = {.fold = HC_FOLD_SQUARE, .final_fold = HC_FOLD_SUM, .combiner = HC_FN_Add},
    [SUM_SQUARE] = {.fold = HC_FOLD_SQUARE, .final_fold = HC_FOLD_SUM, .combiner = HC_FN_Add},
};

typedef struct state {
    int kind;
    unsigned axes;
    hc_compute compute;
    hc_rows x;
    int64_t parts;
    int64_t width; /* if not 0: this many consecutive rows are summed side by side */
    int64_t pitch; /* from one of those to the next */
    size_t totals; /* in the workspace: `parts` for each row */
} state;

static hc_status choose_axes(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[0];
    s->kind = k->op->variant;
    if (s->kind == GLOBAL_MEAN || s->kind == GLOBAL_MAX) {
        HC_CHECK(x->rank >= 3, "the input %s has no spatial axes", HC_SHAPE(x));
        s->kind = s->kind == GLOBAL_MEAN ? MEAN : MAX;
        s->axes = hc_axes_from(2, x->rank);
        return HC_OK;
    }

    hc_int_list axes;
    HC_TRY(hc_kernel_ints(k, "axes", 1, &axes));
    HC_TRY(hc_axes_resolve(axes.values, axes.count, x->rank, &s->axes));
    if (axes.count == 0 && !hc_attr_int(k->attrs, "noop_with_empty_axes", 0))
        s->axes = hc_axes_from(0, x->rank);
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    HC_TRY(choose_axes(k));

    hc_tensor shape = k->in[0];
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
    int64_t width = outer->rank > 0 ? outer->dims[outer->rank - 1] : 0;
    s->pitch = outer->rank > 0 ? outer->strides[outer->rank - 1] : 0;

    /* Vector loops go along the rows or across them: whichever is contiguous, unless it is short.
     */
    bool is_wide = width >= SHORT || width > s->x.length;
    bool by_columns = s->x.length > 0 && is_wide && (s->pitch == 1 || s->x.length < SHORT);
    s->width = by_columns ? width : 0;
    s->parts = by_columns ? 1 : HC_MAX(hc_divide_up(s->x.length, PART), 1);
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
    if (count == 1) return totals[0];
    return hc_simd_get()->fold[methods[s->kind].final_fold][wide(s)](totals, count);
}

/* ---- Along rows ---- */

static hc_total fold_part(const hc_args *args, int64_t row, int64_t part) {
    const state *s = args->kernel->state;
    const hc_simd *simd = hc_simd_get();
    int64_t first = part * PART, last = HC_MIN(first + PART, s->x.length);
    int64_t step = s->x.direct ? PART / 4 : CHUNKS * HC_CHUNK, pieces = 0;
    const char *start = first < last ? hc_row_start(args, &s->x, row) : NULL;

    bool sums_halves = methods[s->kind].fold == HC_FOLD_SUM && s->x.dtype == ACL_FLOAT16 &&
                       s->x.compute == HC_F32 && s->x.stride == 1 && simd->sum_f16;

    hc_total partial[PART / HC_CHUNK];
    hc_chunk buffer[CHUNKS];
    for (int64_t at = first; at < last; at += step) {
        int64_t count = HC_MIN(step, last - at);
        if (sums_halves) {
            partial[pieces++] = simd->sum_f16((const uint16_t *)start + at, count);
            continue;
        }
        const void *x = load(s, buffer, start, at * s->x.stride, s->x.stride, count);
        partial[pieces++] = simd->fold[methods[s->kind].fold][s->x.compute](x, count);
    }
    return combine(s, partial, pieces);
}

/* Rows that need no conversion and no cutting, as most do. */
static void fold_plain_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_total (*fold)(const void *, int64_t) =
        hc_simd_get()->fold[methods[s->kind].fold][s->compute];
    hc_total *totals = hc_scratch(args, s->totals);
    const char *row = hc_row_start(args, &s->x, begin);
    int64_t row_bytes = s->pitch * hc_compute_size(s->compute);
    for (int64_t i = 0; i < end - begin; i++)
        totals[begin + i] = fold(row + i * row_bytes, s->x.length);
}

static void fold_parts(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_total *totals = hc_scratch(args, s->totals);
    for (int64_t item = begin; item < end; item++) {
        int64_t row = s->parts > 1 ? item / s->parts : item; /* a division is slow for short rows */
        totals[item] = fold_part(args, row, item - row * s->parts);
    }
}

/* ---- Down columns: many rows side by side ---- */

static int64_t bands_of(const state *s) {
    return hc_divide_up(s->width, COLUMNS);
}

/* The elements at one place of `count` rows, squared or made positive if the method says so. */
static const void *load_terms(const state *s, hc_chunk *buffer, const char *start, int64_t place,
                              int64_t count) {
    const void *x = load(s, buffer, start, place * s->x.stride, s->pitch, count);
    hc_fold fold = methods[s->kind].fold;
    if (fold != HC_FOLD_ABS && fold != HC_FOLD_SQUARE) return x;

    hc_map_loop *loop = hc_simd_get()->map[fold == HC_FOLD_ABS ? HC_FN_Abs : HC_FN_Mul][s->compute];
    loop(buffer, (const void *[]){x, x}, count, (const hc_scalar[HC_MAP_PARAMETERS]){0});
    return buffer;
}

static void fold_stretch(const state *s, hc_chunk *totals, const char *start, int64_t first,
                         int64_t count) {
    const hc_simd *simd = hc_simd_get();
    const int64_t end = HC_MIN(first + STRETCH, s->x.length);
    bool are_plain_floats = s->x.dtype == ACL_FLOAT && s->compute == HC_F32 && s->pitch == 1;
    if (are_plain_floats && methods[s->kind].fold == HC_FOLD_SUM) { /* kept in registers */
        simd->pool_average(&(hc_pooled_line){.result = totals,
                                             .source = (const float *)start + first * s->x.stride,
                                             .windows = 1,
                                             .channels = count,
                                             .taps = {1, 1, end - first},
                                             .tap_steps = {0, 0, s->x.stride},
                                             .divisor = 1});
        return;
    }

    hc_map_loop *loop = simd->map[methods[s->kind].combiner][s->compute];
    size_t size = (size_t)(count * hc_compute_size(s->compute));
    hc_chunk buffer;
    memcpy(totals, load_terms(s, &buffer, start, first, count), size);
    for (int64_t i = first + 1; i < end; i++)
        hc_accumulate(loop, totals, load_terms(s, &buffer, start, i, count), count);
}

static void fold_band(const state *s, const char *start, hc_total *totals, int64_t count) {
    const hc_simd *simd = hc_simd_get();
    hc_map_loop *const *loops = simd->map[methods[s->kind].combiner];
    hc_chunk stretch, buffer;

    for (int64_t first = 0; first < s->x.length; first += STRETCH) {
        fold_stretch(s, &stretch, start, first, count);
        void *widened = first == 0 ? (void *)totals : &buffer;
        simd->load[wide(s)][hc_compute_dtype(s->compute)](widened, &stretch, 1, count);
        if (first > 0) hc_accumulate(loops[wide(s)], totals, widened, count);
    }
}

static void fold_bands(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_total *totals = hc_scratch(args, s->totals);
    for (int64_t band = begin; band < end; band++) {
        int64_t column = band % bands_of(s) * COLUMNS;
        int64_t row = band / bands_of(s) * s->width + column;
        fold_band(s, hc_row_start(args, &s->x, row), totals + row,
                  HC_MIN(COLUMNS, s->width - column));
    }
}

/* ---- The result ---- */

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
    bool is_plain =
        s->x.direct && s->x.outer.rank <= 1 && s->x.length > 0 && s->x.length <= PART / 4;
    if (s->width)
        hc_parallel_for(s->x.count / s->width * bands_of(s),
                        HC_MIN(COLUMNS, s->width) * s->x.length, fold_bands, (void *)args);
    else
        hc_parallel_for(s->x.count * s->parts, HC_MIN(PART, s->x.length),
                        is_plain ? fold_plain_rows : fold_parts, (void *)args);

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
