#include "ops/index/pairing.h"

#include <assert.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "ops/elementwise/map.h"
#include "ops/transfer.h"
#include "ops/walk.h"

/* Threads that wrote runs shorter than this would fight over cache lines. */
enum { LEAST_RUN = 32 };

void hc_pairing_plan(hc_kernel *k, hc_pairing *p) {
    hc_tensor varying = p->index_shape;
    for (int d = 0; d < varying.rank; d++) {
        bool varies = false;
        for (int i = 0; i < p->index_count; i++) {
            hc_tensor index = hc_view_broadcast(&k->in[p->indices[i].input], &p->index_shape);
            varies |= index.strides[d] != 0;
        }
        if (!varies) varying.dims[d] = HC_MIN(varying.dims[d], 1);
    }

    p->offsets = hc_dense_like(&varying, ACL_INT64);
    p->offsets_at = hc_kernel_scratch(k, hc_dense_bytes(&p->offsets));
}

/* ---- From indices to offsets ---- */

typedef struct resolution {
    hc_tensor offsets, index;
    hc_walk walk;
    int64_t lowest, size, stride;
    bool is_first; /* of the indices, whose offsets add up */
    atomic_bool has_failed;
} resolution;

/* Gives whether all were in range. The sums are unsigned, since a bad index may overflow. */
static inline __attribute__((always_inline)) bool add_offsets(const resolution *r,
                                                              uint64_t *offsets, const void *line,
                                                              int64_t length, bool is_wide,
                                                              bool is_first) {
    const int64_t step = r->walk.strides[0][1];
    const uint64_t size = (uint64_t)r->size, stride = (uint64_t)r->stride;
    const uint64_t wrap = r->lowest < 0 ? size : 0;

    for (int64_t i = 0; i < length; i++) {
        uint64_t place = (uint64_t)(is_wide ? ((const int64_t *)line)[i * step]
                                            : ((const int32_t *)line)[i * step]);
        if (__builtin_expect(place >= size, 0)) {
            place += wrap;
            if (place >= wrap) return false; /* it was not negative, or is still */
        }
        offsets[i] = (is_first ? 0 : offsets[i]) + place * stride;
    }
    return true;
}

static void resolve_line(void *context, const int64_t *starts, int64_t length) {
    resolution *r = context;
    assert(length == 1 || r->walk.strides[0][0] == 1);
    uint64_t *offsets = hc_element(&r->offsets, starts[0]);
    const void *line = hc_element(&r->index, starts[1]);

    /* The usual case gets a loop of its own. */
    bool is_wide = r->index.dtype == ACL_INT64;
    bool are_valid = is_wide && r->is_first
                         ? add_offsets(r, offsets, line, length, true, true)
                         : add_offsets(r, offsets, line, length, is_wide, r->is_first);
    if (!are_valid) r->has_failed = true;
}

static int64_t index_at(const hc_tensor *index, int64_t position) {
    int64_t offset = 0, value;
    for (int d = index->rank; d-- > 0;) {
        offset += position % index->dims[d] * index->strides[d];
        position /= index->dims[d];
    }
    hc_convert(&value, ACL_INT64, 1, hc_element(index, offset), index->dtype, 1, 1);
    return value;
}

static hc_status name_bad_index(const resolution *r, const hc_tensor *index, int axis) {
    for (int64_t i = 0, count = hc_elements(index); i < count; i++) {
        int64_t value = index_at(index, i);
        HC_CHECK(value >= r->lowest && value < r->size,
                 "index %lld, at position %lld, is out of range for axis %d of size %lld",
                 (long long)value, (long long)i, axis, (long long)r->size);
    }
    return hc_fail(HC_INVALID, "an index was out of range, and has changed since");
}

hc_status hc_pairing_resolve(const hc_args *args, const hc_pairing *p, const hc_tensor *data) {
    if (hc_elements(&p->offsets) == 0) return HC_OK;
    for (int i = 0; i < p->index_count; i++) {
        hc_tensor index = hc_input(args, p->indices[i].input);
        int axis = p->indices[i].axis;
        resolution r = {.offsets = p->offsets,
                        .index = hc_view_broadcast(&index, &p->index_shape),
                        .lowest = p->wraps ? -data->dims[axis] : 0,
                        .size = data->dims[axis],
                        .stride = data->strides[axis],
                        .is_first = i == 0};
        r.offsets.data = hc_scratch(args, p->offsets_at);

        r.walk = hc_walk_plan((hc_tensor[]){r.offsets, r.index}, 2);
        hc_walk_parallel(&r.walk, 2, resolve_line, &r);
        if (r.has_failed) return name_bad_index(&r, &index, axis);
    }
    return HC_OK;
}

/* ---- Walking the pairs ---- */

/* The guide only decides the order of the walk. */
enum { GUIDE, PLAIN, DATA, OFFSETS, SIDES };

typedef struct job {
    hc_tensor sides[SIDES]; /* all seen with the pairing's shape */
    hc_walk walk;
    hc_scatter_mode mode;
    int shared_axis, shares; /* how threads divide a scatter */
} job;

static job job_for(const hc_args *args, const hc_pairing *p, const hc_tensor *plain,
                   const hc_tensor *data) {
    job j = {.sides = {[PLAIN] = *plain, [DATA] = *data}};
    j.sides[OFFSETS] = (hc_tensor){.dtype = ACL_INT64, .data = hc_scratch(args, p->offsets_at)};

    for (int d = 0; d < p->shape.rank; d++) {
        int data_axis = p->data_axes[d], index_axis = d - p->index_start;
        bool index_varies =
            index_axis >= 0 && index_axis < p->offsets.rank && p->offsets.dims[index_axis] > 1;
        j.sides[DATA].strides[d] = data_axis == HC_NO_AXIS ? 0 : data->strides[data_axis];
        j.sides[OFFSETS].strides[d] = index_varies ? p->offsets.strides[index_axis] : 0;
    }
    return j;
}

/* Element i is at plain[i * plain_step], and at data[i * data_step + offsets[i * offset_step]]. */
typedef struct line {
    char *plain, *data;
    const int64_t *offsets;
    int64_t plain_step, data_step, offset_step;
    int64_t length;
} line;

static line line_at(const job *j, const int64_t *starts, int64_t length) {
    const int64_t *steps = j->walk.strides[0];
    return (line){.plain = hc_element(&j->sides[PLAIN], starts[PLAIN]),
                  .data = hc_element(&j->sides[DATA], starts[DATA]),
                  .offsets = hc_element(&j->sides[OFFSETS], starts[OFFSETS]),
                  .plain_step = steps[PLAIN],
                  .data_step = steps[DATA],
                  .offset_step = steps[OFFSETS],
                  .length = length};
}

static line part_of(const job *j, line whole, int64_t first, int64_t most) {
    line part = whole;
    part.plain += first * whole.plain_step * (int64_t)hc_dtype_size(j->sides[PLAIN].dtype);
    part.data += first * whole.data_step * (int64_t)hc_dtype_size(j->sides[DATA].dtype);
    part.offsets += first * whole.offset_step;
    part.length = HC_MIN(most, whole.length - first);
    return part;
}

static line with_buffer(line l, hc_chunk *buffer) {
    l.plain = (char *)buffer;
    l.plain_step = 1;
    return l;
}

/* How many elements of the data's type a buffer holds. */
static int64_t buffer_length(const job *j) {
    return (int64_t)(sizeof(hc_chunk) / hc_dtype_size(j->sides[DATA].dtype));
}

/* For a line with one offset, which is a strided run of the data. */
static void *run_start(const job *j, line l) {
    return l.data + l.offsets[0] * (int64_t)hc_dtype_size(j->sides[DATA].dtype);
}

static inline __attribute__((always_inline)) void move_each(line l, int64_t size, bool scatters) {
    for (int64_t i = 0; i < l.length; i++) {
        char *plain = l.plain + i * l.plain_step * size;
        char *chosen = l.data + (i * l.data_step + l.offsets[i * l.offset_step]) * size;
        memcpy(scatters ? chosen : plain, scatters ? plain : chosen, (size_t)size);
    }
}

/* A size that the compiler knows makes each copy one instruction. */
static inline __attribute__((always_inline)) void move_elements(line l, hc_dtype dtype,
                                                                bool scatters) {
    switch (hc_dtype_size(dtype)) {
    case 1: move_each(l, 1, scatters); break;
    case 2: move_each(l, 2, scatters); break;
    case 4: move_each(l, 4, scatters); break;
    case 8: move_each(l, 8, scatters); break;
    default: move_each(l, (int64_t)hc_dtype_size(dtype), scatters);
    }
}

/* ---- Gathering ---- */

static void gather_line(void *context, const int64_t *starts, int64_t length) {
    const job *j = context;
    hc_dtype to = j->sides[PLAIN].dtype, from = j->sides[DATA].dtype;
    line l = line_at(j, starts, length);

    if (l.offset_step == 0) {
        hc_convert(l.plain, to, l.plain_step, run_start(j, l), from, l.data_step, length);
    } else if (to == from) {
        move_elements(l, from, false);
    } else {
        hc_chunk buffer;
        for (int64_t first = 0; first < length; first += buffer_length(j)) {
            line part = part_of(j, l, first, buffer_length(j));
            move_elements(with_buffer(part, &buffer), from, false);
            hc_convert(part.plain, to, part.plain_step, &buffer, from, 1, part.length);
        }
    }
}

void hc_pairing_gather(const hc_args *args, const hc_pairing *p, const hc_tensor *result,
                       const hc_tensor *data) {
    job j = job_for(args, p, result, data);
    j.sides[GUIDE] = *result;
    j.walk = hc_walk_plan(j.sides, SIDES);
    hc_walk_parallel(&j.walk, 2, gather_line, &j);
}

/* ---- Scattering ---- */

#define COMBINE_EACH(T, combination)                                                               \
    for (int64_t i = 0; i < l.length; i++) {                                                       \
        T *chosen = (T *)l.data + i * l.data_step + l.offsets[i * l.offset_step];                  \
        T a = *chosen, b = ((const T *)l.plain)[i * l.plain_step];                                 \
        *chosen = (combination);                                                                   \
    }

/* Sums and products are made in WRAPPING, where an integer may overflow. NaN is passed on. */
#define DEFINE_COMBINE(name, T, WRAPPING, is_nan)                                                  \
    static void name(line l, hc_scatter_mode mode) {                                               \
        switch (mode) {                                                                            \
        case HC_SCATTER_ADD: COMBINE_EACH(WRAPPING, a + b) break;                                  \
        case HC_SCATTER_MULTIPLY: COMBINE_EACH(WRAPPING, (a) * (b)) break;                         \
        case HC_SCATTER_MAX: COMBINE_EACH(T, a > b || (is_nan) ? a : b) break;                     \
        default: COMBINE_EACH(T, a < b || (is_nan) ? a : b)                                        \
        }                                                                                          \
    }

DEFINE_COMBINE(combine_floats, float, float, isnan(a))
DEFINE_COMBINE(combine_doubles, double, double, isnan(a))
DEFINE_COMBINE(combine_integers, int64_t, uint64_t, false)

/* The updates have the data's type. */
static void update(const job *j, line l) {
    static void (*const combine[])(line, hc_scatter_mode) = {
        [HC_F32] = combine_floats, [HC_F64] = combine_doubles, [HC_I64] = combine_integers};
    static const hc_function functions[] = {[HC_SCATTER_ADD] = HC_FN_Add,
                                            [HC_SCATTER_MULTIPLY] = HC_FN_Mul,
                                            [HC_SCATTER_MAX] = HC_FN_Max,
                                            [HC_SCATTER_MIN] = HC_FN_Min};
    hc_dtype dtype = j->sides[DATA].dtype;
    hc_compute compute = hc_compute_for(dtype);
    bool is_contiguous = l.offset_step == 0 && l.data_step == 1 && l.plain_step == 1;

    if (j->mode == HC_SCATTER_REPLACE)
        move_elements(l, dtype, true);
    else if (is_contiguous)
        hc_accumulate(hc_simd_get()->map[functions[j->mode]][compute], run_start(j, l), l.plain,
                      l.length);
    else
        combine[compute](l, j->mode);
}

static void scatter_line(void *context, const int64_t *starts, int64_t length) {
    const job *j = context;
    hc_dtype to = j->sides[DATA].dtype, from = j->sides[PLAIN].dtype;
    line l = line_at(j, starts, length);

    if (j->mode == HC_SCATTER_REPLACE && l.offset_step == 0 && l.data_step != 0) {
        hc_convert(run_start(j, l), to, l.data_step, l.plain, from, l.plain_step, length);
    } else if (to == from) {
        update(j, l);
    } else {
        hc_chunk buffer;
        for (int64_t first = 0; first < length; first += buffer_length(j)) {
            line part = part_of(j, l, first, buffer_length(j));
            hc_convert(&buffer, to, 1, part.plain, from, part.plain_step, part.length);
            update(j, with_buffer(part, &buffer));
        }
    }
}

static void scatter_alone(job *j) {
    j->walk = hc_walk_plan(j->sides, SIDES);
    hc_walk_parallel(&j->walk, 0, scatter_line, j);
}

static void scatter_shares(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    job j = *(const job *)context;
    int axis = j.shared_axis;
    int64_t size = j.sides[GUIDE].dims[axis];
    int64_t first = size * begin / j.shares, last = size * end / j.shares;

    j.sides[GUIDE].dims[axis] = last - first;
    for (int side = PLAIN; side < SIDES; side++)
        j.sides[side].data = hc_element(&j.sides[side], first * j.sides[side].strides[axis]);
    scatter_alone(&j);
}

/* Updates at different places along an axis that steps through the data never meet. */
static int axis_to_share(const hc_pairing *p, int threads) {
    for (int d = 0; d < p->shape.rank; d++) {
        int64_t run = p->shape.dims[d] / threads * hc_extent(&p->shape, d + 1, p->shape.rank);
        if (p->data_axes[d] != HC_NO_AXIS && run >= LEAST_RUN) return d;
    }
    return HC_NO_AXIS;
}

void hc_pairing_scatter(const hc_args *args, const hc_pairing *p, const hc_tensor *data,
                        const hc_tensor *updates, hc_scatter_mode mode) {
    assert(mode == HC_SCATTER_REPLACE ||
           data->dtype == hc_compute_dtype(hc_compute_for(data->dtype)));
    int64_t count = hc_elements(&p->shape);
    if (count == 0) return;

    job j = job_for(args, p, updates, data);
    j.sides[GUIDE] = hc_dense_like(&p->shape, data->dtype);
    j.mode = mode;
    for (j.shares = hc_parallel_threads(count, 2); j.shares > 1; j.shares /= 2) {
        j.shared_axis = axis_to_share(p, j.shares);
        if (j.shared_axis == HC_NO_AXIS) continue;
        hc_parallel_for(j.shares, 2 * count / j.shares, scatter_shares, &j);
        return;
    }
    scatter_alone(&j);
}
