/* Operators whose values come from positions and shapes. */
#include <math.h>

#include "ops/flat.h"
#include "ops/rows.h"
#include "ops/transfer.h"

static int64_t clamp_axis(int64_t axis, int rank) {
    return HC_MIN(HC_MAX(axis < 0 ? axis + rank : axis, 0), rank);
}

static hc_status infer_shape(hc_kernel *k) {
    int rank = k->in[0].rank;
    int64_t *start = k->state;
    int64_t end = clamp_axis(hc_attr_int(k->attrs, "end", rank), rank);
    *start = clamp_axis(hc_attr_int(k->attrs, "start", 0), rank);
    k->out[0] = hc_dense(ACL_INT64, 1, &(int64_t){HC_MAX(end - *start, 0)});
    return HC_OK;
}

static hc_status run_shape(const hc_args *args) {
    hc_tensor y = hc_output(args, 0);
    const int64_t *dims = args->kernel->in[0].dims + *(const int64_t *)args->kernel->state;
    hc_convert(y.data, y.dtype, y.strides[0], dims, ACL_INT64, 1, y.dims[0]);
    return HC_OK;
}

/* ---- Evenly spaced numbers ---- */

typedef struct range {
    hc_compute compute;
    hc_total start, step;
    int64_t halfway; /* of reals. From here on they count back from `last`, so as to end on it. */
    double last;
} range;

static hc_status infer_range(hc_kernel *k) {
    enum { START, LIMIT, STEP, BOUNDS };
    range *r = k->state;
    hc_dtype dtype = k->in[START].dtype;
    for (int i = 0; i < BOUNDS; i++) {
        HC_TRY(hc_check_dtype(&k->in[i], "an input", HC_NUMBERS));
        HC_CHECK(k->in[i].data && hc_elements(&k->in[i]) == 1,
                 "start, limit and step must be single numbers known at conversion");
        dtype = hc_dtype_promote(dtype, k->in[i].dtype);
    }

    hc_total bounds[BOUNDS];
    hc_compute compute = hc_dtype_is_float(dtype) ? HC_F64 : HC_I64;
    for (int i = 0; i < BOUNDS; i++)
        hc_convert(&bounds[i], hc_compute_dtype(compute), 1, k->in[i].data, k->in[i].dtype, 1, 1);
    *r = (range){
        .compute = compute, .start = bounds[START], .step = bounds[STEP], .halfway = INT64_MAX};

    double count =
        compute == HC_F64
            ? ceil((bounds[LIMIT].real - r->start.real) / r->step.real)
            : (double)ceill(((long double)bounds[LIMIT].whole - r->start.whole) / r->step.whole);
    HC_CHECK(isfinite(count) && count <= (double)HC_MAX_ELEMENTS,
             "from %g to %g in steps of %g has no end", hc_first_real(&k->in[START]),
             hc_first_real(&k->in[LIMIT]), hc_first_real(&k->in[STEP]));
    k->out[0] = hc_dense(dtype, 1, &(int64_t){count > 0 ? (int64_t)count : 0});
    return HC_OK;
}

static hc_status infer_linspace(hc_kernel *k) {
    range *r = k->state;
    double start = hc_attr_real(k->attrs, "start", 0), end = hc_attr_real(k->attrs, "end", 1);
    int64_t count = hc_attr_int(k->attrs, "count", 0);
    HC_TRY(hc_shape_check(1, &count));

    *r = (range){.compute = HC_F64,
                 .start.real = start,
                 .step.real = count > 1 ? (end - start) / (double)(count - 1) : 0,
                 .halfway = HC_MAX(count / 2, 1),
                 .last = end};
    k->out[0] = hc_dense(ACL_DOUBLE, 1, &count);
    return HC_OK;
}

/* origin + step * n, for n from `first` on. The counter is 32 bits wide so that it vectorises. */
static void count_reals(double *values, int count, double origin, double step, int64_t first) {
#pragma omp simd
    for (int i = 0; i < count; i++) values[i] = origin + ((double)first + i) * step;
}

static void count_part(void *context, hc_flat_part part) {
    const hc_args *args = context;
    const range *r = args->kernel->state;
    hc_tensor y = hc_output(args, 0);
    hc_chunk chunk;

    if (r->compute == HC_F64) {
        int early = (int)HC_MIN(HC_MAX(r->halfway - part.start, 0), part.count);
        count_reals(chunk.f64, early, r->start.real, r->step.real, part.start);
        count_reals(chunk.f64 + early, (int)part.count - early, r->last, r->step.real,
                    part.start + early - (y.dims[0] - 1));
    } else {
        uint64_t start = (uint64_t)r->start.whole, step = (uint64_t)r->step.whole; /* these wrap */
        for (int64_t i = 0; i < part.count; i++)
            chunk.i64[i] = (int64_t)(start + (uint64_t)(part.start + i) * step);
    }

    hc_convert(hc_element(&y, part.start * y.strides[0]), y.dtype, y.strides[0], &chunk,
               hc_compute_dtype(r->compute), 1, part.count);
}

static hc_status run_range(const hc_args *args) {
    const range *r = args->kernel->state;
    hc_flat_parallel(args->kernel->out[0].dims[0], r->compute, 1, count_part, (void *)args);
    return HC_OK;
}

/* ---- Triangles ---- */

typedef struct triangle {
    bool upper;
    int64_t diagonal;
    hc_rows x, y;
} triangle;

static hc_status infer_trilu(hc_kernel *k) {
    triangle *t = k->state;
    hc_int_list diagonal;
    HC_CHECK(k->in[0].rank >= 2, "the input %s is not a matrix", HC_SHAPE(&k->in[0]));
    HC_TRY(hc_kernel_ints(k, "k", 1, &diagonal));
    t->upper = hc_attr_int(k->attrs, "upper", 1);
    t->diagonal = HC_MIN(HC_MAX(diagonal.values[0], -HC_MAX_ELEMENTS), HC_MAX_ELEMENTS);
    k->out[0] = hc_dense_like(&k->in[0], k->in[0].dtype);
    return HC_OK;
}

static hc_status plan_trilu(hc_kernel *k) {
    triangle *t = k->state;
    unsigned last = 1U << (k->in[0].rank - 1);
    t->x = hc_rows_split(k, &k->in[0], last, HC_F32);
    t->y = hc_rows_split(k, &k->out[0], last, HC_F32);
    return HC_OK;
}

static void mask_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const triangle *t = args->kernel->state;
    int64_t height = args->kernel->in[0].dims[args->kernel->in[0].rank - 2], width = t->x.length;
    for (int64_t row = begin; row < end; row++) {
        char *y = hc_row_start(args, &t->y, row);
        hc_convert(y, t->y.dtype, t->y.stride, hc_row_start(args, &t->x, row), t->x.dtype,
                   t->x.stride, width);

        /* The zeros lie before the diagonal in an upper triangle, and after it in a lower one. */
        int64_t diagonal = row % height + t->diagonal;
        int64_t zeros_start = t->upper ? 0 : HC_MAX(diagonal + 1, 0);
        int64_t zeros_end = t->upper ? HC_MIN(diagonal, width) : width;
        if (zeros_start >= zeros_end) continue;

        char *zeros = y + zeros_start * t->y.stride * (int64_t)hc_dtype_size(t->y.dtype);
        hc_convert(zeros, t->y.dtype, t->y.stride, &(uint64_t){0}, t->y.dtype, 0,
                   zeros_end - zeros_start);
    }
}

static hc_status run_trilu(const hc_args *args) {
    const triangle *t = args->kernel->state;
    hc_parallel_for(t->x.count, t->x.length, mask_rows, (void *)args);
    return HC_OK;
}

const hc_op hc_op_Shape = {
    .name = "Shape",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_MODEL_TYPES,
    .attributes = "start:i end:i",
    .shape_inputs = HC_INPUT(0),
    .ignores_values = true,
    .state_size = sizeof(int64_t),
    .infer = infer_shape,
    .run = run_shape,
};

const hc_op hc_op_Range = {
    .name = "Range",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_NUMBERS,
    .attributes = "stash_type:i",
    .shape_inputs = HC_INPUT(0) | HC_INPUT(1) | HC_INPUT(2),
    .state_size = sizeof(range),
    .infer = infer_range,
    .run = run_range,
};

const hc_op hc_op_Linspace = {
    .name = "Linspace",
    .attributes = "start:f end:f count:i",
    .state_size = sizeof(range),
    .infer = infer_linspace,
    .run = run_range,
};

const hc_op hc_op_Trilu = {
    .name = "Trilu",
    .min_inputs = 1,
    .max_inputs = 2,
    .dtypes = HC_STORABLE,
    .attributes = "upper:i k:i",
    .shape_inputs = HC_INPUT(1),
    .works_in_place = true,
    .state_size = sizeof(triangle),
    .infer = infer_trilu,
    .plan = plan_trilu,
    .run = run_trilu,
};
