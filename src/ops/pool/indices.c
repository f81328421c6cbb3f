/* Max pooling that says where in its plane each maximum was, and the scatter that undoes it.
 *
 * The indices are a tensor of integers, or a *mask*: an int8 tensor of any shape, in which each
 * plane begins with its indices as the bytes of int32 values, and ends with zeros. A mask for
 * windows of one element may be too small for that, and is then all zeros. */
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "ops/pool/pooling.h"

enum { SPATIAL = 2 };

/* The indices of one plane. */
typedef struct index_list {
    char *bytes;
    size_t size; /* of the plane */
    bool is_wide;
} index_list;

static index_list indices_of(const hc_tensor *indices, int64_t plane) {
    size_t size =
        (size_t)hc_extent(indices, SPATIAL, indices->rank) * hc_dtype_size(indices->dtype);
    return (index_list){.bytes = (char *)indices->data + (size_t)plane * size,
                        .size = size,
                        .is_wide = indices->dtype == ACL_INT64};
}

static void stage_indices(hc_kernel *k, hc_tensor *indices, bool is_mask) {
    hc_dtype dtype = is_mask ? ACL_INT8 : indices->dtype == ACL_INT32 ? ACL_INT32 : ACL_INT64;
    hc_kernel_stage_dense(k, indices, dtype);
}

/* ---- Pooling ---- */

enum { MAXIMA, PLACES };

typedef struct pool_state {
    hc_pooling pooling;
    hc_compute compute;
    bool gives_mask;
    size_t reaches[HC_MAX_SPATIAL]; /* in the workspace, for each position along each axis */
} pool_state;

static hc_status infer_pool(hc_kernel *k) {
    pool_state *s = k->state;
    const hc_tensor *x = &k->in[0];
    hc_tensor shape;
    hc_int_list mask;
    HC_TRY(hc_pooling_infer(k->attrs, x, &s->pooling, &shape));
    HC_TRY(hc_kernel_ints(k, "mask_shape", HC_NO_INPUT, &mask));
    HC_CHECK(k->output_count == 2, "it must have two outputs");
    HC_CHECK(hc_extent(x, SPATIAL, x->rank) <= INT32_MAX, "the planes of %s are too large",
             HC_SHAPE(x));
    s->compute = hc_compute_for(x->dtype);
    s->gives_mask = mask.given;

    k->out[MAXIMA] = hc_dense_like(&shape, x->dtype);
    k->out[PLACES] = hc_dense_like(&shape, ACL_INT64);
    if (!mask.given) return HC_OK;

    HC_CHECK(mask.count == 2, "mask_shape must have two values");
    int64_t dims[] = {x->dims[0], x->dims[1], mask.values[0], mask.values[1]};
    HC_TRY(hc_shape_check(HC_COUNT(dims), dims));
    k->out[PLACES] = hc_dense(ACL_INT8, HC_COUNT(dims), dims);
    return HC_OK;
}

static hc_status plan_pool(hc_kernel *k) {
    pool_state *s = k->state;
    hc_kernel_stage_dense(k, &k->in[0], hc_compute_dtype(s->compute));
    hc_kernel_stage_dense(k, &k->out[MAXIMA], hc_compute_dtype(s->compute));
    stage_indices(k, &k->out[PLACES], s->gives_mask);

    for (int d = 0; d < HC_MAX_SPATIAL; d++)
        s->reaches[d] = hc_kernel_scratch(k, (size_t)s->pooling.to[d] * sizeof(hc_reach));
    return HC_OK;
}

/* An axis of the plane, with its reaches counted in elements of the plane. */
typedef struct pooled_axis {
    const hc_reach *reaches;
    int64_t count;
} pooled_axis;

typedef struct pool_job {
    const hc_args *args;
    pooled_axis depth, height, width;
} pool_job;

static void store_index(index_list list, int64_t position, int64_t index) {
    if (list.is_wide)
        memcpy(list.bytes + position * 8, &index, 8);
    else if ((size_t)position * 4 + 4 <= list.size)
        memcpy(list.bytes + position * 4, &(int32_t){(int32_t)index}, 4);
}

static inline hc_reach single(hc_reach reach) {
    return (hc_reach){.first = reach.first, .count = 1};
}

/* As in PyTorch, the first maximum wins, or else the last NaN. The selects avoid branches, which
 * real data makes unpredictable. */
#define DEFINE_POOL(T, least, is_nan)                                                              \
    static inline __attribute__((always_inline)) T pool_window_##T(                                \
        const T *x, hc_reach depth, hc_reach height, hc_reach width, int64_t *place) {             \
        bool is_empty = depth.count == 0 || height.count == 0 || width.count == 0;                 \
        int64_t corner = is_empty ? 0 : depth.first + height.first + width.first, best = corner;   \
        T top = (least);                                                                           \
        int64_t last_nan = -1;                                                                     \
                                                                                                   \
        for (int64_t a = 0; a < depth.count; a++) {                                                \
            for (int64_t b = 0; b < height.count; b++) {                                           \
                int64_t at = corner + a * depth.step + b * height.step;                            \
                for (int64_t c = 0; c < width.count; c++, at += width.step) {                      \
                    T value = x[at];                                                               \
                    best += (at - best) & -(int64_t)(value > top);                                 \
                    top = value > top ? value : top;                                               \
                    if (is_nan) last_nan = at;                                                     \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        *place = last_nan < 0 ? best : last_nan;                                                   \
        return last_nan < 0 ? top : x[last_nan];                                                   \
    }                                                                                              \
                                                                                                   \
    static inline __attribute__((always_inline)) void pool_line_##T(                               \
        T *out, index_list places, int64_t position, const T *x, hc_reach depth, hc_reach height,  \
        pooled_axis width) {                                                                       \
        for (int64_t c = 0, place; c < width.count; c++) {                                         \
            out[position + c] = pool_window_##T(x, depth, height, width.reaches[c], &place);       \
            store_index(places, position + c, place);                                              \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    /* Small windows cost mostly their loops, so those with fewer axes get code of their own. */   \
    static void pool_plane_##T(const pool_job *j, void *out, index_list places, const void *x) {   \
        for (int64_t a = 0, position = 0; a < j->depth.count; a++) {                               \
            for (int64_t b = 0; b < j->height.count; b++, position += j->width.count) {            \
                hc_reach depth = j->depth.reaches[a], height = j->height.reaches[b];               \
                if (depth.count != 1)                                                              \
                    pool_line_##T(out, places, position, x, depth, height, j->width);              \
                else if (height.count != 1)                                                        \
                    pool_line_##T(out, places, position, x, single(depth), height, j->width);      \
                else                                                                               \
                    pool_line_##T(out, places, position, x, single(depth), single(height),         \
                                  j->width);                                                       \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_POOL(float, -INFINITY, isnan(value))
DEFINE_POOL(double, -INFINITY, isnan(value))
DEFINE_POOL(int64_t, INT64_MIN, false)

static void pool_planes(void *context, int64_t begin, int64_t end, int thread) {
    static void (*const pool_plane[])(const pool_job *, void *, index_list, const void *) = {
        [HC_F32] = pool_plane_float, [HC_F64] = pool_plane_double, [HC_I64] = pool_plane_int64_t};
    (void)thread;
    const pool_job *j = context;
    const pool_state *s = j->args->kernel->state;
    hc_tensor x = hc_input(j->args, 0), y = hc_output(j->args, MAXIMA);
    hc_tensor indices = hc_output(j->args, PLACES);
    int64_t in_area = hc_extent(&x, SPATIAL, x.rank), out_area = hc_extent(&y, SPATIAL, y.rank);

    for (int64_t plane = begin; plane < end; plane++) {
        index_list places = indices_of(&indices, plane);
        if (s->gives_mask && places.size) memset(places.bytes, 0, places.size);
        if (places.size < (size_t)out_area * sizeof(int32_t)) places.size = 0;

        pool_plane[s->compute](j, hc_element(&y, plane * out_area), places,
                               hc_element(&x, plane * in_area));
    }
}

/* Counts from the innermost axis. Those that the plane lacks have one position. */
static pooled_axis list_reaches(const hc_args *args, int from_last) {
    const pool_state *s = args->kernel->state;
    int axis = ((int)s->pooling.window.rank - 1 - from_last + HC_MAX_SPATIAL) % HC_MAX_SPATIAL;
    int64_t stride = 1;
    for (int d = axis + 1; d < HC_MAX_SPATIAL; d++) stride *= s->pooling.from[d];

    hc_reach *reaches = hc_scratch(args, s->reaches[axis]);
    for (int64_t i = 0; i < s->pooling.to[axis]; i++) {
        reaches[i] = hc_pooling_reach(&s->pooling, axis, i);
        reaches[i].first *= stride;
        reaches[i].step *= stride;
    }
    return (pooled_axis){.reaches = reaches, .count = s->pooling.to[axis]};
}

static hc_status run_pool(const hc_args *args) {
    const hc_tensor *x = &args->kernel->in[0];
    pool_job job = {.args = args,
                    .depth = list_reaches(args, 2),
                    .height = list_reaches(args, 1),
                    .width = list_reaches(args, 0)};
    hc_parallel_for(hc_extent(x, 0, SPATIAL), 4 * hc_extent(x, SPATIAL, x->rank), pool_planes,
                    &job);
    return HC_OK;
}

static double pool_cost(const hc_kernel *k) {
    const pool_state *s = k->state;
    return hc_pooling_cost(&s->pooling, hc_extent(&k->operands[0], 0, SPATIAL));
}

const hc_op hc_op_MaxPoolWithIndices = {
    .name = "MaxPoolWithIndices",
    .min_inputs = 1,
    .max_inputs = 1,
    .max_outputs = 2,
    .dtypes = HC_NUMBERS,
    .attributes = HC_POOLING_ATTRIBUTES " output_size:I mask_shape:I",
    .state_size = sizeof(pool_state),
    .infer = infer_pool,
    .plan = plan_pool,
    .run = run_pool,
    .cost = pool_cost,
};

/* ---- Scattering each plane's values over a plane of zeros ---- */

enum { VALUES, INDICES };

typedef struct scatter_state {
    hc_compute compute;
    bool accumulates; /* otherwise the last value for a place wins */
} scatter_state;

static hc_status infer_scatter(hc_kernel *k) {
    scatter_state *s = k->state;
    const hc_tensor *values = &k->in[VALUES], *indices = &k->in[INDICES];
    hc_int_list size;
    HC_TRY(hc_kernel_ints(k, "output_size", HC_NO_INPUT, &size));
    HC_CHECK(values->rank > SPATIAL && size.count == (size_t)values->rank - SPATIAL,
             "the output size %s does not fit %s", HC_DIMS(size.values, size.count),
             HC_SHAPE(values));

    HC_TRY(hc_check_dtype(indices, "the indices", HC_INDICES | HC_TYPE(ACL_INT8)));
    bool fits = hc_same_shape(indices, values);
    if (indices->dtype == ACL_INT8)
        fits = indices->rank > SPATIAL && indices->dims[0] == values->dims[0] &&
               indices->dims[1] == values->dims[1] &&
               hc_extent(indices, SPATIAL, indices->rank) / (int64_t)sizeof(int32_t) >=
                   hc_extent(values, SPATIAL, values->rank);
    HC_CHECK(fits, "the indices %s do not fit the values %s", HC_SHAPE(indices), HC_SHAPE(values));

    hc_tensor shape = *values;
    memcpy(shape.dims + SPATIAL, size.values, size.count * sizeof(int64_t));
    HC_TRY(hc_shape_check((size_t)shape.rank, shape.dims));
    s->compute = hc_compute_for(values->dtype);
    s->accumulates = hc_attr_int(k->attrs, "accumulate", 0);
    k->out[0] = hc_dense_like(&shape, values->dtype);
    return HC_OK;
}

static hc_status plan_scatter(hc_kernel *k) {
    hc_dtype dtype = hc_compute_dtype(((const scatter_state *)k->state)->compute);
    hc_kernel_stage_dense(k, &k->in[VALUES], dtype);
    hc_kernel_stage_dense(k, &k->out[0], dtype);
    stage_indices(k, &k->in[INDICES], k->in[INDICES].dtype == ACL_INT8);
    return HC_OK;
}

typedef struct scatter_job {
    const hc_args *args;
    _Atomic int64_t bad_index; /* one that is out of range, or else 0 */
} scatter_job;

static int64_t load_index(index_list list, int64_t position) {
    if (list.is_wide) return ((const int64_t *)list.bytes)[position];
    int32_t index;
    memcpy(&index, list.bytes + position * 4, 4);
    return index;
}

#define DEFINE_SCATTER(T)                                                                          \
    static void scatter_planes_##T(void *context, int64_t begin, int64_t end, int thread) {        \
        (void)thread;                                                                              \
        scatter_job *j = context;                                                                  \
        bool accumulates = ((const scatter_state *)j->args->kernel->state)->accumulates;           \
        hc_tensor values = hc_input(j->args, VALUES), indices = hc_input(j->args, INDICES);        \
        hc_tensor y = hc_output(j->args, 0);                                                       \
        int64_t count = hc_extent(&values, SPATIAL, y.rank),                                       \
                area = hc_extent(&y, SPATIAL, y.rank);                                             \
                                                                                                   \
        for (int64_t plane = begin; plane < end; plane++) {                                        \
            T *to = memset(hc_element(&y, plane * area), 0, (size_t)area * sizeof(T));             \
            if (count == 0) continue;                                                              \
            const T *from = hc_element(&values, plane * count);                                    \
            index_list places = indices_of(&indices, plane);                                       \
                                                                                                   \
            for (int64_t i = 0; i < count; i++) {                                                  \
                int64_t index = load_index(places, i);                                             \
                if (index < 0 || index >= area)                                                    \
                    atomic_store(&j->bad_index, index);                                            \
                else                                                                               \
                    to[index] = accumulates ? to[index] + from[i] : from[i];                       \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_SCATTER(float)
DEFINE_SCATTER(double)
DEFINE_SCATTER(uint64_t)

static hc_status run_scatter(const hc_args *args) {
    static hc_parallel_body *const scatter_planes[] = {[HC_F32] = scatter_planes_float,
                                                       [HC_F64] = scatter_planes_double,
                                                       [HC_I64] = scatter_planes_uint64_t};
    const scatter_state *s = args->kernel->state;
    const hc_tensor *y = &args->kernel->out[0];
    int64_t area = hc_extent(y, SPATIAL, y->rank);
    assert(area > 0);

    scatter_job job = {.args = args};
    hc_parallel_for(hc_extent(y, 0, SPATIAL), area, scatter_planes[s->compute], &job);

    int64_t bad_index = atomic_load(&job.bad_index);
    HC_CHECK(bad_index == 0, "index %lld is out of range for planes of %lld elements",
             (long long)bad_index, (long long)area);
    return HC_OK;
}

const hc_op hc_op_ScatterPlanes = {
    .name = "ScatterPlanes",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_NUMBERS,
    .attributes = "output_size:I accumulate:i",
    .state_size = sizeof(scatter_state),
    .infer = infer_scatter,
    .plan = plan_scatter,
    .run = run_scatter,
};
