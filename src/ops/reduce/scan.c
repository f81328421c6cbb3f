/* Running sums, products and extremes along an axis. Floats accumulate in float64. */
#include <math.h>
#include <string.h>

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
    s->x = hc_rows_split(k, &k->in[0], 1U << s->axis, is_real ? HC_F64 : HC_I64);
    s->y = hc_rows_split(k, &k->out[0], 1U << s->axis, s->x.compute);
    if (finds_extremes(k)) s->indices = hc_rows_split(k, &k->out[1], 1U << s->axis, HC_I64);
    return HC_OK;
}

/* What one part of a row passes on to the next. */
typedef struct carry {
    hc_total value;
    int64_t index; /* of the extreme */
} carry;

#define DEFINE_TOTALS(name, T, member)                                                             \
    static void name(const state *s, int64_t count, T *y, const T *x, bool multiplies, carry *c) { \
        const bool exclusive = s->exclusive, reverse = s->reverse;                                 \
        T total = c->value.member;                                                                 \
        for (int64_t done = 0; done < count; done++) {                                             \
            int64_t i = reverse ? count - 1 - done : done;                                         \
            T before = total;                                                                      \
            total = multiplies ? total * x[i] : total + x[i];                                      \
            y[i] = exclusive ? before : total;                                                     \
        }                                                                                          \
        memcpy(&c->value, &total, sizeof total);                                                   \
    }

DEFINE_TOTALS(total_reals, double, real)
DEFINE_TOTALS(total_integers, uint64_t, whole) /* which wrap */

/* log(exp(x[0]) + ... + exp(x[i])), with no overflow on the way. */
static void total_logarithms(int64_t count, double *y, const double *x, carry *c) {
    double total = c->value.real;
    for (int64_t i = 0; i < count; i++) {
        double distance = total == x[i] ? 0 : fabs(total - x[i]); /* even between infinities */
        total = fmax(total, x[i]) + log1p(exp(-distance));
        y[i] = total;
    }
    c->value.real = total;
}

/* The latest of equals wins, and nothing but another NaN beats a NaN. */
#define DEFINE_EXTREMES(name, T, member, is_nan)                                                   \
    static void name(hc_row_part part, T *y, int64_t *indices, const T *x, bool greatest,          \
                     carry *c) {                                                                   \
        T best = part.first == 0 ? x[0] : c->value.member;                                         \
        int64_t best_index = c->index;                                                             \
        for (int64_t i = 0; i < part.count; i++) {                                                 \
            if ((is_nan) || (greatest ? x[i] >= best : x[i] <= best)) {                            \
                best = x[i];                                                                       \
                best_index = part.first + i;                                                       \
            }                                                                                      \
            y[i] = best;                                                                           \
            indices[i] = best_index;                                                               \
        }                                                                                          \
        *c = (carry){.value.member = best, .index = best_index};                                   \
    }

DEFINE_EXTREMES(extreme_reals, double, real, isnan(x[i]))
DEFINE_EXTREMES(extreme_integers, int64_t, whole, false)

static hc_row_part part_of(const hc_args *args, const hc_rows *rows, int64_t row, int64_t first) {
    return hc_row_part_at(rows, hc_row_start(args, rows, row), first);
}

static void scan_part(const hc_args *args, int64_t row, int64_t first, carry *c) {
    const state *s = args->kernel->state;
    int kind = args->kernel->op->variant;
    bool is_real = s->x.compute == HC_F64;
    hc_chunk buffer, index_buffer;
    hc_row_part part = part_of(args, &s->y, row, first);
    const void *x = hc_row_part_read(&s->x, part_of(args, &s->x, row, first), &buffer);
    void *y = hc_row_part_target(&s->y, part, &buffer);

    if (finds_extremes(args->kernel)) {
        hc_row_part index_part = part_of(args, &s->indices, row, first);
        int64_t *indices = hc_row_part_target(&s->indices, index_part, &index_buffer);
        if (is_real)
            extreme_reals(part, y, indices, x, kind == MAX, c);
        else
            extreme_integers(part, y, indices, x, kind == MAX, c);
        hc_row_part_commit(&s->indices, index_part, &index_buffer);
    } else if (kind == LOG_SUM) {
        total_logarithms(part.count, y, x, c);
    } else if (is_real) {
        total_reals(s, part.count, y, x, kind == PRODUCT, c);
    } else {
        total_integers(s, part.count, y, x, kind == PRODUCT, c);
    }
    hc_row_part_commit(&s->y, part, &buffer);
}

static carry first_carry(const hc_kernel *k) {
    if (k->op->variant == LOG_SUM) return (carry){.value.real = -INFINITY};
    int identity = k->op->variant == PRODUCT ? 1 : 0;
    bool is_real = ((const state *)k->state)->x.compute == HC_F64;
    return is_real ? (carry){.value.real = identity} : (carry){.value.whole = identity};
}

static void scan_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    int64_t parts = hc_divide_up(s->x.length, HC_CHUNK);
    for (int64_t row = begin; row < end; row++) {
        carry c = first_carry(args->kernel);
        for (int64_t done = 0; done < parts; done++)
            scan_part(args, row, (s->reverse ? parts - 1 - done : done) * HC_CHUNK, &c);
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
