/* Running sums, products and extremes along an axis. Floats accumulate in float64. */
#include <math.h>

#include "ops/rows.h"

enum { SUM, PRODUCT, MAX, MIN, LOG_SUM };

typedef struct state {
    int axis;
    bool exclusive, reverse;
    hc_rows x, y, indices;
} state;

static bool finds_extremes(const hc_kernel *k) {
    return k->op->variant == MAX || k->op->variant == MIN;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    hc_int_list axis;
    HC_TRY(hc_kernel_ints(k, "axis", 1, &axis));
    if (k->op->variant == LOG_SUM) {
        HC_TRY(hc_check_dtype(&k->in[0], "the input", HC_FLOATS));
        if (!axis.given) axis = (hc_int_list){.given = true, .count = 1};
    }
    HC_CHECK(axis.count == 1, "it needs one axis, and has %zu", axis.count);
    HC_TRY(hc_axis_resolve(axis.values[0], k->in[0].rank, &s->axis));
    s->exclusive = hc_attr_int(k->attrs, "exclusive", 0);
    s->reverse = hc_attr_int(k->attrs, "reverse", 0);

    hc_dtype dtype;
    HC_TRY(hc_kernel_dtype(k, k->in[0].dtype, &dtype));
    k->out[0] = hc_dense_like(&k->in[0], dtype);
    if (!finds_extremes(k)) return HC_OK;

    HC_CHECK(k->output_count == 2, "it has two outputs, the values and the indices");
    k->out[1] = hc_dense_like(&k->in[0], ACL_INT64);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    bool is_real = hc_dtype_is_float(hc_dtype_promote(k->in[0].dtype, k->out[0].dtype));
    s->x = hc_rows_plan(k, &k->in[0], 1U << s->axis, is_real ? HC_F64 : HC_I64);
    s->y = hc_rows_plan(k, &k->out[0], 1U << s->axis, s->x.compute);
    if (finds_extremes(k)) s->indices = hc_rows_plan(k, &k->out[1], 1U << s->axis, HC_I64);
    return HC_OK;
}

#define DEFINE_TOTALS(name, T)                                                                     \
    static void name(const state *s, T *y, const T *x, bool multiplies) {                          \
        const int64_t length = s->x.length;                                                        \
        const bool exclusive = s->exclusive, reverse = s->reverse;                                 \
        T total = multiplies ? 1 : 0;                                                              \
        for (int64_t done = 0; done < length; done++) {                                            \
            int64_t i = reverse ? length - 1 - done : done;                                        \
            T before = total;                                                                      \
            total = multiplies ? total * x[i] : total + x[i];                                      \
            y[i] = exclusive ? before : total;                                                     \
        }                                                                                          \
    }

DEFINE_TOTALS(total_reals, double)
DEFINE_TOTALS(total_integers, uint64_t) /* which wrap */

/* log(exp(x[0]) + ... + exp(x[i])), with no overflow on the way. */
static void total_logarithms(int64_t length, double *y, const double *x) {
    double total = -INFINITY;
    for (int64_t i = 0; i < length; i++) {
        double distance = total == x[i] ? 0 : fabs(total - x[i]); /* even between infinities */
        total = fmax(total, x[i]) + log1p(exp(-distance));
        y[i] = total;
    }
}

/* The latest of equals wins, and nothing but another NaN beats a NaN. */
#define DEFINE_EXTREMES(name, T, is_nan)                                                           \
    static void name(int64_t length, T *y, int64_t *indices, const T *x, bool greatest) {          \
        T best = x[0];                                                                             \
        for (int64_t i = 0, best_index = 0; i < length; i++) {                                     \
            if ((is_nan) || (greatest ? x[i] >= best : x[i] <= best)) {                            \
                best = x[i];                                                                       \
                best_index = i;                                                                    \
            }                                                                                      \
            y[i] = best;                                                                           \
            indices[i] = best_index;                                                               \
        }                                                                                          \
    }

DEFINE_EXTREMES(extreme_reals, double, isnan(x[i]))
DEFINE_EXTREMES(extreme_integers, int64_t, false)

static void scan_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    int kind = args->kernel->op->variant;
    bool is_real = s->x.compute == HC_F64;

    for (int64_t row = begin; row < end; row++) {
        const void *x = hc_row_read(args, &s->x, row, thread);
        void *y = hc_row_target(args, &s->y, row, thread);
        if (finds_extremes(args->kernel)) {
            int64_t *indices = hc_row_target(args, &s->indices, row, thread);
            if (is_real)
                extreme_reals(s->x.length, y, indices, x, kind == MAX);
            else
                extreme_integers(s->x.length, y, indices, x, kind == MAX);
            hc_row_commit(args, &s->indices, row, thread);
        } else if (kind == LOG_SUM) {
            total_logarithms(s->x.length, y, x);
        } else if (is_real) {
            total_reals(s, y, x, kind == PRODUCT);
        } else {
            total_integers(s, y, x, kind == PRODUCT);
        }
        hc_row_commit(args, &s->y, row, thread);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->x.count, 4 * s->x.length, scan_rows, (void *)args);
    return HC_OK;
}

#define SCAN_OP(op_name, kind, outputs, spec)                                                      \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = 2,                                                \
                                   .max_outputs = (outputs),                                       \
                                   .dtypes = HC_ARITHMETIC,                                        \
                                   .attributes = (spec),                                           \
                                   .shape_inputs = HC_INPUT(1),                                    \
                                   .works_in_place = true,                                         \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (kind),                                              \
                                   .infer = infer,                                                 \
                                   .plan = plan,                                                   \
                                   .run = run}

SCAN_OP(CumSum, SUM, 1, "axis:i exclusive:i reverse:i dtype:i");
SCAN_OP(CumProd, PRODUCT, 1, "axis:i exclusive:i reverse:i dtype:i");
SCAN_OP(CumMax, MAX, 2, "axis:i");
SCAN_OP(CumMin, MIN, 2, "axis:i");
SCAN_OP(LogCumSumExp, LOG_SUM, 1, "axis:i");
