/* Solves a * x = b by substitution, reading only one triangle of a. Batches broadcast. */
#include "ops/define.h"
#include "ops/transfer.h"

enum { A, B };

typedef struct state {
    bool upper, unit_diagonal;
} state;

static hc_status infer(hc_kernel *k) {
    const hc_tensor *a = &k->in[A], *b = &k->in[B];
    HC_TRY(hc_check_dtype(b, "the right-hand side", HC_FLOATS));
    HC_CHECK(a->rank >= 2 && b->rank >= 2 && a->dims[a->rank - 1] == a->dims[a->rank - 2] &&
                 a->dims[a->rank - 1] == b->dims[b->rank - 2],
             "%s is not a square matrix that fits %s", HC_SHAPE(a), HC_SHAPE(b));
    *(state *)k->state =
        (state){hc_attr_int(k->attrs, "upper", 0), hc_attr_int(k->attrs, "unit_diagonal", 0)};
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
    for (int d = y->rank - 3; d >= 0; batch /= y->dims[d--])
        if (t->dims[d] > 1) offset += batch % y->dims[d] * t->strides[d];
    return offset;
}

static void solve_systems(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_tensor matrices = hc_input(args, A), y = hc_output(args, 0);
    while (matrices.rank < y.rank) matrices = hc_view_insert(&matrices, 0);
    int64_t size = y.dims[y.rank - 2], width = y.dims[y.rank - 1];
    for (int64_t batch = begin; batch < end; batch++) {
        const double *a = hc_element(&matrices, batch_offset(&matrices, &y, batch));
        double *x = hc_element(&y, batch * size * width);
        for (int64_t done = 0; done < size; done++) {
            int64_t row = s->upper ? size - 1 - done : done, first = s->upper ? row + 1 : 0;
            double *line = x + row * width;
            for (int64_t known = first; known < first + done; known++)
                for (int64_t c = 0; c < width; c++)
                    line[c] -= a[row * size + known] * x[known * width + c];
            for (int64_t c = 0; c < width && !s->unit_diagonal; c++) line[c] /= a[row * size + row];
        }
    }
}

static hc_status run(const hc_args *args) {
    hc_tensor b = hc_input(args, B), y = hc_output(args, 0);
    hc_transfer(&y, &b);
    hc_parallel_for(hc_extent(&y, 0, y.rank - 2),
                    y.dims[y.rank - 2] * hc_extent(&y, y.rank - 2, y.rank), solve_systems,
                    (void *)args);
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
