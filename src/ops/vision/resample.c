/* Resampling one axis: y[..., i, ...] is the sum over t of weights[i, t] * x[..., taps[i, t], ...].
 * Every kind of resizing is this, once for each axis. Its gradient takes the same tables, and adds
 * each element of its input to the taps, along an axis of "size" places.
 *
 * A tap outside the axis counts as its nearer end. The result keeps the input's layout. */
#include <string.h>

#include "ops/define.h"

enum { X, TAPS, WEIGHTS };
enum { FORWARD, GRADIENT };

/* Threads share a gradient by strips of this many columns. */
enum { STRIP = 1024 };

typedef struct state {
    int axis;
    hc_order order;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[X], *taps = &k->in[TAPS];
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), x->rank, &s->axis));
    HC_TRY(hc_check_dtype(taps, "the taps", HC_INDICES));
    HC_TRY(hc_check_dtype(&k->in[WEIGHTS], "the weights", HC_FLOATS));
    HC_CHECK(taps->rank == 2 && taps->dims[1] > 0 && hc_same_shape(taps, &k->in[WEIGHTS]),
             "the taps %s and weights %s must be matrices of one shape", HC_SHAPE(taps),
             HC_SHAPE(&k->in[WEIGHTS]));

    k->out[0] = *x;
    if (k->op->variant == GRADIENT) {
        HC_CHECK(x->dims[s->axis] == taps->dims[0], "axis %d of the gradient %s must be %lld",
                 s->axis, HC_SHAPE(x), (long long)taps->dims[0]);
        k->out[0].dims[s->axis] = hc_attr_int(k->attrs, "size", 0);
    } else {
        HC_CHECK(x->dims[s->axis] > 0 || taps->dims[0] == 0, "axis %d of %s is empty", s->axis,
                 HC_SHAPE(x));
        k->out[0].dims[s->axis] = taps->dims[0];
    }
    HC_TRY(hc_shape_check((size_t)x->rank, k->out[0].dims));

    s->order = hc_order_of(x);
    hc_lay_out(&k->out[0], s->order);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    const state *s = k->state;
    hc_dtype dtype = hc_compute_dtype(hc_compute_for(k->in[X].dtype));
    hc_kernel_stage(k, &k->in[X], dtype, s->order);
    hc_kernel_stage(k, &k->out[0], dtype, s->order);
    hc_kernel_stage_dense(k, &k->in[TAPS], ACL_INT64);
    hc_kernel_stage_dense(k, &k->in[WEIGHTS], dtype);
    return HC_OK;
}

/* Both tensors are [outer, the axis, width] in memory. */
typedef struct job {
    const void *from, *weights;
    void *to;
    const int64_t *taps;
    int64_t places, tap_count; /* the shape of the tables */
    int64_t size;              /* of the axis that the taps index */
    int64_t width;
} job;

static inline int64_t tap_at(const job *j, int64_t index) {
    return HC_MIN(HC_MAX(j->taps[index], 0), j->size - 1);
}

/* A tap of weight 0 is skipped, so that it cannot turn an infinity into NaN. */
#define DEFINE_RESAMPLE(T)                                                                         \
    static inline void resample_line_##T(const job *j, T *to, const T *image, int64_t place) {     \
        const T *weights = j->weights;                                                             \
        int64_t width = j->width, first = place * j->tap_count;                                    \
                                                                                                   \
        const T *from = image + tap_at(j, first) * width;                                          \
        T weight = weights[first];                                                                 \
        _Pragma("omp simd") for (int64_t c = 0; c < width; c++) to[c] = weight * from[c];          \
                                                                                                   \
        for (int64_t t = first + 1; t < first + j->tap_count; t++) {                               \
            from = image + tap_at(j, t) * width;                                                   \
            weight = weights[t];                                                                   \
            if (weight == 0) continue;                                                             \
            _Pragma("omp simd") for (int64_t c = 0; c < width; c++) to[c] += weight * from[c];     \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static inline T resample_element_##T(const job *j, const T *image, int64_t place) {            \
        const T *weights = j->weights;                                                             \
        int64_t first = place * j->tap_count;                                                      \
                                                                                                   \
        T sum = weights[first] * image[tap_at(j, first)];                                          \
        for (int64_t t = first + 1; t < first + j->tap_count; t++)                                 \
            if (weights[t] != 0) sum += weights[t] * image[tap_at(j, t)];                          \
        return sum;                                                                                \
    }                                                                                              \
                                                                                                   \
    static void resample_##T(void *context, int64_t begin, int64_t end, int thread) {              \
        (void)thread;                                                                              \
        const job j = *(const job *)context;                                                       \
        for (int64_t outer = begin / j.places; outer * j.places < end; outer++) {                  \
            const T *image = (const T *)j.from + outer * j.size * j.width;                         \
            T *to = (T *)j.to + outer * j.places * j.width;                                        \
            int64_t first = HC_MAX(begin - outer * j.places, 0);                                   \
            int64_t stop = HC_MIN(end - outer * j.places, j.places);                               \
                                                                                                   \
            if (j.width == 1)                                                                      \
                for (int64_t i = first; i < stop; i++) to[i] = resample_element_##T(&j, image, i); \
            else                                                                                   \
                for (int64_t i = first; i < stop; i++)                                             \
                    resample_line_##T(&j, to + i * j.width, image, i);                             \
        }                                                                                          \
    }

#define DEFINE_SPREAD(T)                                                                           \
    static inline void spread_elements_##T(const job *j, T *image, const T *from) {                \
        const T *weights = j->weights;                                                             \
        memset(image, 0, (size_t)j->size * sizeof(T));                                             \
        for (int64_t i = 0, t = 0; i < j->places; i++)                                             \
            for (; t < (i + 1) * j->tap_count; t++)                                                \
                if (weights[t] != 0) image[tap_at(j, t)] += weights[t] * from[i];                  \
    }                                                                                              \
                                                                                                   \
    static inline void spread_strip_##T(const job *j, T *image, const T *from, int64_t columns) {  \
        const T *weights = j->weights;                                                             \
        for (int64_t i = 0; i < j->size; i++)                                                      \
            memset(image + i * j->width, 0, (size_t)columns * sizeof(T));                          \
                                                                                                   \
        for (int64_t i = 0, t = 0; i < j->places; i++, from += j->width) {                         \
            for (; t < (i + 1) * j->tap_count; t++) {                                              \
                T *to = image + tap_at(j, t) * j->width, weight = weights[t];                      \
                if (weight == 0) continue;                                                         \
                _Pragma("omp simd") for (int64_t c = 0; c < columns; c++) to[c] +=                 \
                    weight * from[c];                                                              \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static void spread_##T(void *context, int64_t begin, int64_t end, int thread) {                \
        (void)thread;                                                                              \
        const job j = *(const job *)context;                                                       \
        int64_t strips = hc_divide_up(j.width, STRIP);                                             \
        for (int64_t item = begin; item < end; item++) {                                           \
            int64_t outer = item / strips, column = item % strips * STRIP;                         \
            T *image = (T *)j.to + outer * j.size * j.width + column;                              \
            const T *from = (const T *)j.from + outer * j.places * j.width + column;               \
                                                                                                   \
            if (j.width == 1)                                                                      \
                spread_elements_##T(&j, image, from);                                              \
            else                                                                                   \
                spread_strip_##T(&j, image, from, HC_MIN(STRIP, j.width - column));                \
        }                                                                                          \
    }

DEFINE_RESAMPLE(float)
DEFINE_RESAMPLE(double)
DEFINE_SPREAD(float)
DEFINE_SPREAD(double)
DEFINE_SPREAD(uint64_t)

static job job_of(const hc_args *args, const hc_tensor *indexed) {
    const hc_kernel *k = args->kernel;
    int axis = ((const state *)k->state)->axis;
    return (job){.from = hc_operand_data(args, X),
                 .weights = hc_operand_data(args, WEIGHTS),
                 .to = hc_output(args, 0).data,
                 .taps = hc_operand_data(args, TAPS),
                 .places = k->in[TAPS].dims[0],
                 .tap_count = k->in[TAPS].dims[1],
                 .size = indexed->dims[axis],
                 .width = k->out[0].strides[axis]};
}

static hc_status run(const hc_args *args) {
    const hc_tensor *y = &args->kernel->out[0];
    job j = job_of(args, &args->kernel->in[X]);
    hc_parallel_for(hc_elements(y) / j.width, j.width * j.tap_count,
                    y->dtype == ACL_FLOAT ? resample_float : resample_double, &j);
    return HC_OK;
}

static hc_status run_gradient(const hc_args *args) {
    static hc_parallel_body *const spread[] = {
        [HC_F32] = spread_float, [HC_F64] = spread_double, [HC_I64] = spread_uint64_t};
    const hc_tensor *y = &args->kernel->out[0];
    job j = job_of(args, y);
    if (j.places == 0) {
        memset(j.to, 0, hc_dense_bytes(y));
        return HC_OK;
    }

    int64_t strips = hc_elements(y) / (j.size * j.width) * hc_divide_up(j.width, STRIP);
    int64_t cost = (j.size + j.places * j.tap_count) * HC_MIN(j.width, STRIP);
    hc_parallel_for(strips, cost, spread[hc_compute_for(y->dtype)], &j);
    return HC_OK;
}

const hc_op hc_op_Resample = {
    .name = "Resample",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "axis:i",
    .variant = FORWARD,
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};

/* For integers, the weights must be whole. */
const hc_op hc_op_ResampleGradient = {
    .name = "ResampleGradient",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_ARITHMETIC,
    .attributes = "axis:i size:i",
    .variant = GRADIENT,
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run_gradient,
};
