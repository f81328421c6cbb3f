/* Distances of order "p" between points, which are rows. All is computed in float64.
 *
 *   Distances          from each of [batch, m, width] to each of [batch, n, width]
 *   PairDistances      between each row of a matrix and each later one, as a vector
 *   DistanceGradient   of Distances, for its first input, given the distances and their gradient */
#include <math.h>
#include <string.h>

#include "ops/rows.h"
#include "ops/simd/simd.h"
#include "ops/transfer.h"

enum { POINTS, OTHERS, DISTANCES, GRADIENT };
enum { ALL_PAIRS, LATER_PAIRS };
/* Independent totals, which hide the latency of an addition. */
enum { LANES = 8 };

typedef struct state {
    double p;
    int64_t points, others, width; /* in each batch */
    hc_rows distances, gradient, result;
} state;

static hc_status read_order(hc_kernel *k) {
    state *s = k->state;
    s->p = hc_attr_real(k->attrs, "p", 2);
    HC_CHECK(s->p >= 0, "p is %g, and must not be negative", s->p);
    return HC_OK;
}

static hc_status infer_distances(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *a = &k->in[POINTS], *b = &k->in[OTHERS];
    HC_TRY(read_order(k));
    HC_TRY(hc_check_dtype(b, "the other points", HC_FLOATS));
    HC_CHECK(a->rank == 3 && b->rank == 3 && a->dims[0] == b->dims[0] && a->dims[2] == b->dims[2],
             "the points %s and %s do not match", HC_SHAPE(a), HC_SHAPE(b));
    s->points = a->dims[1];
    s->others = b->dims[1];
    s->width = a->dims[2];

    int64_t dims[] = {a->dims[0], s->points, s->others};
    HC_TRY(hc_shape_check(HC_COUNT(dims), dims));
    k->out[0] = hc_dense(a->dtype, HC_COUNT(dims), dims);
    return HC_OK;
}

static hc_status infer_pairs(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[POINTS];
    HC_TRY(read_order(k));
    HC_CHECK(x->rank == 2, "the points are %s, and must be a matrix", HC_SHAPE(x));
    s->points = s->others = x->dims[0];
    s->width = x->dims[1];

    HC_TRY(hc_shape_check(2, (int64_t[]){s->points, s->points}));
    k->out[0] = hc_dense(x->dtype, 1, &(int64_t){s->points * (s->points - 1) / 2});
    return HC_OK;
}

static hc_status plan_distances(hc_kernel *k) {
    for (int i = 0; i < k->input_count; i++) hc_kernel_stage_dense(k, &k->in[i], ACL_DOUBLE);
    hc_kernel_stage_dense(k, &k->out[0], k->out[0].dtype);
    return HC_OK;
}

/* NaN is passed on. */
static inline __attribute__((always_inline)) double joined(double total, double term,
                                                           bool keeps_greater) {
    if (!keeps_greater) return total + term;
    double greater = term > total ? term : total;
    return isnan(term) ? term : greater;
}

static inline __attribute__((always_inline)) double term_for(double p, double difference) {
    double gap = fabs(difference);
    if (p == 2) return gap * gap;
    if (p == 0) return gap != 0;
    return p == 1 || isinf(p) ? gap : pow(gap, p);
}

/* Inlined with a constant p, this vectorises. */
static inline __attribute__((always_inline)) double total_terms(double p, const double *a,
                                                                const double *b, int64_t width) {
    double total = 0;
    int64_t i = 0;
    if (width >= LANES) {
        double partial[LANES] = {0};
        for (; i + LANES <= width; i += LANES) {
#pragma GCC unroll LANES
            for (int lane = 0; lane < LANES; lane++)
                partial[lane] =
                    joined(partial[lane], term_for(p, a[i + lane] - b[i + lane]), isinf(p));
        }
#pragma GCC unroll LANES
        for (int lane = 0; lane < LANES; lane++) total = joined(total, partial[lane], isinf(p));
    }

    for (; i < width; i++) total = joined(total, term_for(p, a[i] - b[i]), isinf(p));
    return total;
}

static double distance(const state *s, const double *a, const double *b) {
    if (s->p == 2) return sqrt(total_terms(2, a, b, s->width));
    if (s->p == 1) return total_terms(1, a, b, s->width);
    if (s->p == 0) return total_terms(0, a, b, s->width);
    if (isinf(s->p)) return total_terms(INFINITY, a, b, s->width);
    return pow(total_terms(s->p, a, b, s->width), 1 / s->p);
}

/* Stores the distances from a point to `count` others, from `position` in the result. */
static void measure(const hc_args *args, const double *point, const double *others, int64_t count,
                    int64_t position) {
    const state *s = args->kernel->state;
    hc_tensor result = hc_output(args, 0);
    hc_chunk distances;
    for (int64_t first = 0; first < count; first += HC_CHUNK) {
        int64_t length = HC_MIN(HC_CHUNK, count - first);
        for (int64_t i = 0; i < length; i++)
            distances.f64[i] = distance(s, point, others + (first + i) * s->width);
        hc_convert(hc_element(&result, position + first), result.dtype, 1, &distances, ACL_DOUBLE,
                   1, length);
    }
}

/* Those in the batch of the point in this row. */
static const double *others_of(const hc_args *args, int64_t row) {
    const state *s = args->kernel->state;
    return (const double *)hc_operand_data(args, OTHERS) + row / s->points * s->others * s->width;
}

static void measure_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    for (int64_t row = begin; row < end; row++) {
        const double *point = (const double *)hc_operand_data(args, POINTS) + row * s->width;
        if (args->kernel->op->variant == ALL_PAIRS) {
            measure(args, point, others_of(args, row), s->others, row * s->others);
        } else {
            int64_t earlier_pairs = row * s->points - row * (row + 1) / 2;
            measure(args, point, point + s->width, s->points - row - 1, earlier_pairs);
        }
    }
}

static int64_t row_count(const hc_kernel *k) {
    return hc_extent(&k->in[POINTS], 0, k->in[POINTS].rank - 1);
}

static hc_status run_distances(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(row_count(args->kernel), s->others * (s->width + 1), measure_rows,
                    (void *)args);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const state *s = k->state;
    double pairs = (double)row_count(k) * (double)s->others;
    return 3 * (double)s->width * (k->op->variant == LATER_PAIRS ? pairs / 2 : pairs);
}

/* ---- The gradient ---- */

static hc_status infer_gradient(hc_kernel *k) {
    HC_TRY(infer_distances(k));
    for (int i = DISTANCES; i <= GRADIENT; i++) {
        HC_TRY(hc_check_dtype(&k->in[i], "the distances and their gradient", HC_FLOATS));
        HC_CHECK(hc_same_shape(&k->in[i], &k->out[0]),
                 "the distances and their gradient must be %s, and one is %s", HC_SHAPE(&k->out[0]),
                 HC_SHAPE(&k->in[i]));
    }
    k->out[0] = hc_dense_like(&k->in[POINTS], k->in[POINTS].dtype);
    return HC_OK;
}

static hc_status plan_gradient(hc_kernel *k) {
    state *s = k->state;
    hc_kernel_stage_dense(k, &k->in[POINTS], ACL_DOUBLE);
    hc_kernel_stage_dense(k, &k->in[OTHERS], ACL_DOUBLE);
    s->distances = hc_rows_plan(k, &k->in[DISTANCES], 1U << 2, HC_F64);
    s->gradient = hc_rows_plan(k, &k->in[GRADIENT], 1U << 2, HC_F64);
    s->result = hc_rows_plan(k, &k->out[0], 1U << 2, HC_F64);
    return HC_OK;
}

/* The size of the derivative along one axis, where the points are `gap` apart. */
static inline double slope(double p, double gap, double whole) {
    if (whole == 0 || p == 0) return 0;
    if (p == 1) return gap != 0;
    if (p == 2) return gap / whole;
    if (gap == 0) return 0;
    return isinf(p) ? gap == whole : pow(gap / whole, p - 1);
}

/* Inlined with a constant p, this vectorises. */
static inline __attribute__((always_inline)) void add_slopes(double p, double *total,
                                                             const double *point,
                                                             const double *other, int64_t width,
                                                             double whole, double factor) {
#pragma omp simd
    for (int64_t i = 0; i < width; i++) {
        double difference = point[i] - other[i];
        total[i] += factor * copysign(slope(p, fabs(difference), whole), difference);
    }
}

static void differentiate_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    for (int64_t row = begin; row < end; row++) {
        double *total = hc_row_target(args, &s->result, row, thread);
        memset(total, 0, (size_t)s->width * sizeof *total);
        const double *point = (const double *)hc_operand_data(args, POINTS) + row * s->width;
        const double *others = others_of(args, row);
        const double *distances = s->others ? hc_row_read(args, &s->distances, row, thread) : NULL;
        const double *gradient = s->others ? hc_row_read(args, &s->gradient, row, thread) : NULL;

        for (int64_t j = 0; j < s->others; j++) {
            const double *other = others + j * s->width;
            /* A stored distance has been rounded, and may equal none of the gaps. */
            double whole = isinf(s->p) ? distance(s, point, other) : distances[j];
            if (s->p == 1)
                add_slopes(1, total, point, other, s->width, whole, gradient[j]);
            else if (s->p == 2)
                add_slopes(2, total, point, other, s->width, whole, gradient[j]);
            else
                add_slopes(s->p, total, point, other, s->width, whole, gradient[j]);
        }
        hc_row_commit(args, &s->result, row, thread);
    }
}

static hc_status run_gradient(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(row_count(args->kernel), (s->others + 1) * s->width, differentiate_rows,
                    (void *)args);
    return HC_OK;
}

#define DISTANCE_OP(op_name, inputs, ...)                                                          \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = (inputs),                                         \
                                   .max_inputs = (inputs),                                         \
                                   .dtypes = HC_FLOATS,                                            \
                                   .attributes = "p:f",                                            \
                                   .state_size = sizeof(state),                                    \
                                   .cost = cost,                                                   \
                                   __VA_ARGS__}

DISTANCE_OP(Distances, 2, .infer = infer_distances, .plan = plan_distances, .run = run_distances);
DISTANCE_OP(PairDistances, 1, .variant = LATER_PAIRS, .infer = infer_pairs, .plan = plan_distances,
            .run = run_distances);
DISTANCE_OP(DistanceGradient, 4, .infer = infer_gradient, .plan = plan_gradient,
            .run = run_gradient);
