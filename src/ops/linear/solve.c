/* Solves a * x = b by substitution, reading only one triangle of a. Batches broadcast. */
#include "ops/define.h"
#include "ops/transfer.h"

enum { A, B };

typedef struct state {
    bool upper, unit_diagonal;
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

/* `x` holds the right-hand side to begin with. An upper triangle is solved from its last row. */
static void substitute(const state *s, const double *a, double *x, int64_t size, int64_t width) {
    for (int64_t done = 0; done < size; done++) {
        int64_t row = s->upper ? size - 1 - done : done;
        int64_t first_known = s->upper ? row + 1 : 0;
        const double *factors = a + row * size;
        double *line = x + row * width;

        for (int64_t known = first_known; known < first_known + done; known++)
            for (int64_t c = 0; c < width; c++) line[c] -= factors[known] * x[known * width + c];
        if (!s->unit_diagonal)
            for (int64_t c = 0; c < width; c++) line[c] /= factors[row];
    }
}

static void solve_systems(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    hc_tensor matrices = hc_input(args, A), y = hc_output(args, 0);
    while (matrices.rank < y.rank) matrices = hc_view_insert(&matrices, 0);

    int64_t size = height_of(&y), width = width_of(&y);
    for (int64_t batch = begin; batch < end; batch++) {
        const double *a = hc_element(&matrices, batch_offset(&matrices, &y, batch));
        substitute(args->kernel->state, a, hc_element(&y, batch * size * width), size, width);
    }
}

static hc_status run(const hc_args *args) {
    hc_tensor b = hc_input(args, B), y = hc_output(args, 0);
    hc_transfer(&y, &b);

    int64_t systems = hc_extent(&y, 0, y.rank - 2);
    int64_t cost = height_of(&y) * height_of(&y) * width_of(&y);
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
