/* Solves a * x = b by substitution, reading only one triangle of a. Batches broadcast. */
#include "ops/linalg/lapack.h"
#include "ops/linalg/multiply.h"
#include "ops/transfer.h"

enum { A, B };

typedef struct state {
    bool upper, unit_diagonal;
    hc_blas_plan blas;
} state;

static int64_t height_of(const hc_tensor *t) {
    return t->dims[t->rank - 2];
}

static int64_t width_of(const hc_tensor *t) {
    return t->dims[t->rank - 1];
}

static hc_status infer(hc_kernel *k) {
    const hc_tensor *a = &k->in[A], *b = &k->in[B];
    HC_TRY(hc_check_dtype(b, "the right-hand side", HC_FLOATS));
    bool are_matrices = a->rank >= 2 && b->rank >= 2;
    HC_CHECK(are_matrices && height_of(a) == width_of(a) && height_of(a) == height_of(b),
             "%s is not a square matrix that fits %s", HC_SHAPE(a), HC_SHAPE(b));

    HC_CHECK(height_of(b) <= INT32_MAX && width_of(b) <= INT32_MAX, "%s is too large for BLAS",
             HC_SHAPE(b));

    state *s = k->state;
    s->upper = hc_attr_int(k->attrs, "upper", 0);
    s->unit_diagonal = hc_attr_int(k->attrs, "unit_diagonal", 0);

    hc_tensor shape = *a;
    shape.dims[shape.rank - 1] = 1;
    HC_TRY(hc_broadcast_shapes(&shape, b));
    k->out[0] = hc_dense_like(&shape, hc_dtype_promote(a->dtype, b->dtype));
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[A], ACL_DOUBLE);
    hc_kernel_stage_dense(k, &k->out[0], ACL_DOUBLE);
    int64_t side = HC_MAX(height_of(&k->out[0]), width_of(&k->out[0]));
    ((state *)k->state)->blas = hc_blas_make_plan(k, ACL_DOUBLE, side);
    return HC_OK;
}

/* Where t has its matrix for one of y's, counted in row-major order. The ranks are equal. */
static int64_t batch_offset(const hc_tensor *t, const hc_tensor *y, int64_t batch) {
    int64_t offset = 0;
    for (int d = y->rank - 3; d >= 0; d--) {
        if (t->dims[d] > 1) offset += batch % y->dims[d] * t->strides[d];
        batch /= y->dims[d];
    }
    return offset;
}

/* `x` holds the right-hand side to begin with. BLAS sees the transposes, and so solves
 * x' * a' = b'. */
static void substitute(const state *s, const double *a, double *x, int size, int width) {
    dtrsm_("R", s->upper ? "L" : "U", "N", s->unit_diagonal ? "U" : "N", &width, &size,
           &(double){1}, a, &size, x, &width, 1, 1, 1, 1);
}

static void solve_systems(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_tensor matrices = hc_input(args, A), y = hc_output(args, 0);
    while (matrices.rank < y.rank) matrices = hc_view_insert(&matrices, 0);

    int64_t size = height_of(&y), width = width_of(&y);
    hc_blas_begin(args, &s->blas, thread);
    for (int64_t batch = begin; batch < end; batch++) {
        const double *a = hc_element(&matrices, batch_offset(&matrices, &y, batch));
        substitute(s, a, hc_element(&y, batch * size * width), (int)size, (int)width);
    }
    hc_blas_end();
}

static hc_status run(const hc_args *args) {
    hc_tensor b = hc_input(args, B), y = hc_output(args, 0);
    hc_transfer(&y, &b);

    int64_t systems = hc_extent(&y, 0, y.rank - 2);
    int64_t cost = height_of(&y) * height_of(&y) * width_of(&y);
    if (systems == 1)
        solve_systems((void *)args, 0, 1, HC_ALL_THREADS);
    else
        hc_parallel_for(systems, cost, solve_systems, (void *)args);
    return HC_OK;
}

const hc_op hc_op_TriangularSolve = {
    .name = "TriangularSolve",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_FLOATS,
    .attributes = "upper:i unit_diagonal:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
