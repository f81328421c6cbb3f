/* The input is copied to the workspace in column order, where LAPACK may overwrite it. The matrices
 * are then dealt out in shares, each with work memory of its own. A single share has all the
 * threads for its products. */
#include "ops/linalg/factorize.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#include "ops/linalg/lapack.h"
#include "ops/linalg/multiply.h"
#include "ops/linear/left.h"
#include "ops/transfer.h"

/* LAPACK counts in 32 bits, and the SVD's work memory is several matrices. */
#define MOST_MATRIX_ELEMENTS (INT64_C(1) << 28)

enum { MOST_OUTPUTS = 3 };
enum { QR_R, QR_Q };
enum { SVD_S, SVD_U, SVD_VT };
enum { DETERMINANT_SIGN, DETERMINANT_LOGARITHM };
/* As `info`, beside LAPACK's own values. */
enum { NOT_FINITE = INT32_MIN };
/* As `lwork`, it has a routine only say how much work memory it wants. */
static const int QUERY = -1;

typedef struct state {
    hc_dtype dtype; /* that LAPACK works in */
    int rows, columns, shorter;
    int64_t matrices, shares;
    bool upper, full, has_vectors;

    int work_count; /* in elements */
    size_t copy, infos, works, work_stride;
    hc_blas_plan blas;
} state;

/* One matrix, and where its results go. */
typedef struct job {
    const state *s;
    const hc_lapack *lapack;
    void *a, *out[MOST_OUTPUTS];
    int pitch; /* of a, and of any result with as many rows */
    void *work;
    void *list; /* room for LIST_BYTES for each place on the diagonal */
} job;

/* For pivots, reflectors' factors, or the SVD's integers. */
enum { LIST_BYTES = 8 * sizeof(int) };

typedef struct method {
    /* Gives LAPACK's `info`. */
    int (*factorize)(const job *j);
    /* Optional. Leaves the count of elements in `work`. */
    void (*ask_for_work)(const job *j);
    const char *failure;
} method;

static void *diagonal_at(const job *j, void *matrix, int place) {
    return hc_advance(matrix,
                      (int64_t)place * (j->pitch + 1) * (int64_t)hc_dtype_size(j->s->dtype));
}

static void clear(const job *j, void *matrix, int rows, int columns) {
    size_t size = (size_t)rows * (size_t)columns * hc_dtype_size(j->s->dtype);
    if (size) memset(matrix, 0, size);
}

static void set_identity(const job *j, void *matrix, int side) {
    clear(j, matrix, side, side);
    if (side) hc_convert(matrix, j->s->dtype, side + 1, &(double){1}, ACL_DOUBLE, 0, side);
}

/* ---- One matrix ---- */

static int invert(const job *j) {
    const int *side = &j->s->rows;
    int info;
    j->lapack->getrf(side, side, j->a, &j->pitch, j->list, &info);
    if (info) return info;

    set_identity(j, j->out[0], *side);
    j->lapack->getrs("N", side, side, j->a, &j->pitch, j->list, j->out[0], &j->pitch, &info, 1);
    return info;
}

/* A singular matrix has the sign 0 and the logarithm minus infinity. */
static int find_determinant(const job *j) {
    const state *s = j->s;
    const int *pivots = j->list;
    int info;
    j->lapack->getrf(&s->rows, &s->rows, j->a, &j->pitch, j->list, &info);

    double complex sign = 1;
    double logarithm = 0;
    for (int i = 0; i < s->rows; i++) {
        double complex element;
        hc_convert(&element, ACL_COMPLEX128, 1, diagonal_at(j, j->a, i), s->dtype, 1, 1);
        double size = cabs(element);
        logarithm += log(size);
        sign *= cimag(element) == 0 ? (creal(element) > 0) - (creal(element) < 0) : element / size;
        if (pivots[i] != i + 1) sign = -sign;
    }
    if (sign == 0) sign = 0; /* and not minus zero */

    hc_convert(j->out[DETERMINANT_SIGN], s->dtype, 1, &sign, ACL_COMPLEX128, 1, 1);
    hc_convert(j->out[DETERMINANT_LOGARITHM], hc_real_dtype(s->dtype), 1, &logarithm, ACL_DOUBLE, 1,
               1);
    return HC_MIN(info, 0);
}

static int cholesky(const job *j) {
    const char *triangle = j->s->upper ? "U" : "L";
    const int *side = &j->s->rows;
    int info;
    clear(j, j->out[0], *side, *side);
    j->lapack->lacpy(triangle, side, side, j->a, &j->pitch, j->out[0], &j->pitch, 1);
    j->lapack->potrf(triangle, side, j->out[0], &j->pitch, &info, 1);
    return info;
}

/* The columns of Q or U. */
static int left_vectors(const state *s) {
    return s->full ? s->rows : s->shorter;
}

static int qr(const job *j) {
    const state *s = j->s;
    int inner = left_vectors(s), r_pitch = HC_MAX(inner, 1), info;
    j->lapack->geqrf(&s->rows, &s->columns, j->a, &j->pitch, j->list, j->work, &s->work_count,
                     &info);
    clear(j, j->out[QR_R], inner, s->columns);
    j->lapack->lacpy("U", &s->shorter, &s->columns, j->a, &j->pitch, j->out[QR_R], &r_pitch, 1);
    if (info || !s->has_vectors) return info;

    j->lapack->lacpy("L", &s->rows, &s->shorter, j->a, &j->pitch, j->out[QR_Q], &j->pitch, 1);
    j->lapack->orgqr(&s->rows, &inner, &s->shorter, j->out[QR_Q], &j->pitch, j->list, j->work,
                     &s->work_count, &info);
    return info;
}

/* Both steps want a block of reflectors times their columns, so the wider one is asked. */
static void ask_for_qr_work(const job *j) {
    const state *s = j->s;
    int widest = HC_MAX(s->columns, s->has_vectors ? left_vectors(s) : 0), info;
    int rows = HC_MAX(s->rows, 1);
    widest = HC_MAX(widest, 1);
    j->lapack->geqrf(&rows, &widest, NULL, &j->pitch, NULL, j->work, &QUERY, &info);
}

static bool is_finite(const job *j) {
    bool all = true;
    for (int64_t i = 0; i < (int64_t)j->s->rows * j->s->columns; i++)
        all &= (bool)isfinite(j->s->dtype == ACL_FLOAT ? ((float *)j->a)[i] : ((double *)j->a)[i]);
    return all;
}

static int call_gesdd(const job *j, const int *work_count) {
    const state *s = j->s;
    const char *vectors = !s->has_vectors ? "N" : s->full ? "A" : "S";
    int vt_pitch = HC_MAX(s->full ? s->columns : s->shorter, 1), info;
    j->lapack->gesdd(vectors, &s->rows, &s->columns, j->a, &j->pitch, j->out[SVD_S], j->out[SVD_U],
                     &j->pitch, j->out[SVD_VT], &vt_pitch, j->work, work_count, j->list, &info, 1);
    return info;
}

/* LAPACK's iterations may never end on an infinity, and it leaves an empty matrix's vectors unset.
 */
static int svd(const job *j) {
    const state *s = j->s;
    if (s->shorter > 0) return is_finite(j) ? call_gesdd(j, &s->work_count) : NOT_FINITE;

    assert(s->full && s->has_vectors);
    set_identity(j, j->out[SVD_U], s->rows);
    set_identity(j, j->out[SVD_VT], s->columns);
    return 0;
}

static void ask_for_svd_work(const job *j) {
    call_gesdd(j, &QUERY);
}

enum { INVERSE, DETERMINANT, CHOLESKY, QR, SVD };

static const method methods[] = {
    [INVERSE] = {.factorize = invert, .failure = "is singular"},
    [DETERMINANT] = {.factorize = find_determinant},
    [CHOLESKY] = {.factorize = cholesky, .failure = "is not positive definite"},
    [QR] = {.factorize = qr, .ask_for_work = ask_for_qr_work},
    [SVD] = {.factorize = svd, .ask_for_work = ask_for_svd_work, .failure = "did not converge"},
};

/* ---- Shapes ---- */

static hc_order column_order(int rank) {
    return hc_order_with_last(rank, 1U << (rank - 2));
}

static hc_tensor matrices_like(const hc_tensor *x, int64_t rows, int64_t columns) {
    hc_tensor t = *x;
    t.dims[t.rank - 2] = rows;
    t.dims[t.rank - 1] = columns;
    hc_lay_out(&t, column_order(t.rank));
    return t;
}

static void infer_outputs(hc_kernel *k) {
    const state *s = k->state;
    const hc_tensor *x = &k->in[0];
    hc_tensor results[MOST_OUTPUTS] = {matrices_like(x, s->rows, s->columns)};
    if (k->op->variant == DETERMINANT) {
        results[DETERMINANT_SIGN] = hc_dense(x->dtype, x->rank - 2, x->dims);
        results[DETERMINANT_LOGARITHM] = hc_dense(hc_real_dtype(x->dtype), x->rank - 2, x->dims);
    } else if (k->op->variant == QR) {
        results[QR_R] = matrices_like(x, left_vectors(s), s->columns);
        results[QR_Q] = matrices_like(x, s->rows, left_vectors(s));
    } else if (k->op->variant == SVD) {
        hc_tensor column = matrices_like(x, s->shorter, 1);
        results[SVD_S] = hc_dense(x->dtype, x->rank - 1, column.dims);
        results[SVD_U] = matrices_like(x, s->rows, left_vectors(s));
        results[SVD_VT] = matrices_like(x, s->full ? s->columns : s->shorter, s->columns);
    }
    memcpy(k->out, results, (size_t)k->output_count * sizeof *results);
}

static hc_status infer(hc_kernel *k) {
    const hc_tensor *x = &k->in[0];
    HC_CHECK(x->rank >= 2, "%s is not a matrix, or a batch of them", HC_SHAPE(x));
    int64_t rows = x->dims[x->rank - 2], columns = x->dims[x->rank - 1];
    bool may_be_oblong = k->op->variant == QR || k->op->variant == SVD;
    HC_CHECK(may_be_oblong || rows == columns, "the matrices of %s are not square", HC_SHAPE(x));

    state *s = k->state;
    s->upper = hc_attr_int(k->attrs, "upper", 0);
    s->has_vectors = k->output_count > 1;
    s->full = hc_attr_int(k->attrs, "full", 0) && s->has_vectors;

    double longest = (double)HC_MAX(rows, columns);
    double squared = (double)(k->op->variant == SVD ? longest : (double)rows);
    double largest =
        HC_MAX(HC_MAX((double)rows * (double)columns, longest), s->full ? squared * squared : 0);
    HC_CHECK(largest <= (double)MOST_MATRIX_ELEMENTS,
             "a matrix of %s or of its factors would have more than %lld elements", HC_SHAPE(x),
             (long long)MOST_MATRIX_ELEMENTS);

    s->dtype = hc_dtype_promote(x->dtype, ACL_FLOAT);
    s->rows = (int)rows;
    s->columns = (int)columns;
    s->shorter = HC_MIN(s->rows, s->columns);
    s->matrices = hc_extent(x, 0, x->rank - 2);
    infer_outputs(k);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    /* For a square matrix, as multiples of the cube of its side. */
    static const double factors[] = {[INVERSE] = 8.0 / 3,
                                     [DETERMINANT] = 2.0 / 3,
                                     [CHOLESKY] = 1.0 / 3,
                                     [QR] = 8.0 / 3,
                                     [SVD] = 8};
    const state *s = k->state;
    double each = factors[k->op->variant] * s->rows * s->columns * s->shorter;
    return (double)s->matrices * each * (hc_dtype_is_complex(s->dtype) ? 4 : 1);
}

/* ---- Planning ---- */

static job job_for(const state *s) {
    return (job){.s = s, .lapack = hc_lapack_for(s->dtype), .pitch = HC_MAX(s->rows, 1)};
}

static int count_work(const hc_kernel *k) {
    const state *s = k->state;
    const method *m = &methods[k->op->variant];
    if (!m->ask_for_work) return 0;

    double complex answer = 0;
    job j = job_for(s);
    j.work = &answer;
    m->ask_for_work(&j);

    /* A float32 may have been rounded down. */
    double wanted = hc_first_real(&(hc_tensor){.dtype = s->dtype, .data = &answer});
    return (int)(wanted * (1 + 0x1p-22)) + 1;
}

static bool is_matrix_output(const hc_kernel *k, int output) {
    return k->out[output].rank == k->in[0].rank;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    for (int i = 0; i < k->output_count; i++) {
        hc_tensor *out = &k->out[i];
        bool is_real = k->op->variant == DETERMINANT && i == DETERMINANT_LOGARITHM;
        hc_kernel_stage(k, out, is_real ? hc_real_dtype(s->dtype) : s->dtype,
                        is_matrix_output(k, i) ? column_order(out->rank) : hc_order_row_major());
    }

    size_t size = hc_dtype_size(s->dtype);
    s->work_count = count_work(k);
    s->work_stride = hc_round_up((size_t)s->work_count * size, 64) +
                     hc_round_up((size_t)s->shorter * LIST_BYTES, 64);
    s->shares = HC_MIN(s->matrices, hc_thread_count());

    s->copy = hc_kernel_scratch(k, (size_t)hc_elements(&k->in[0]) * size);
    s->infos = hc_kernel_scratch(k, (size_t)s->matrices * sizeof(int));
    s->works = hc_kernel_scratch(k, (size_t)s->shares * s->work_stride);
    s->blas = hc_blas_make_plan(k, s->dtype, HC_MAX(HC_MAX(s->rows, s->columns), 1));
    return HC_OK;
}

/* ---- Running ---- */

static hc_tensor copy_of_input(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor copy = matrices_like(&args->kernel->in[0], s->rows, s->columns);
    copy.dtype = s->dtype;
    copy.data = hc_scratch(args, s->copy);
    return copy;
}

static void factorize_shares(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const hc_kernel *k = args->kernel;
    const state *s = k->state;
    int64_t share_size = hc_divide_up(s->matrices, s->shares);
    int *infos = hc_scratch(args, s->infos);

    job j = job_for(s);
    j.work = hc_scratch(args, s->works + (size_t)begin * s->work_stride);
    j.list = hc_advance(j.work,
                        (int64_t)hc_round_up((size_t)s->work_count * hc_dtype_size(s->dtype), 64));

    int64_t matrix_bytes = (int64_t)s->rows * s->columns * (int64_t)hc_dtype_size(s->dtype);
    int64_t result_bytes[MOST_OUTPUTS];
    for (int i = 0; i < k->output_count; i++)
        result_bytes[i] = (int64_t)hc_dense_bytes(&k->out[i]) / s->matrices;

    hc_blas_begin(args, &s->blas, thread);
    for (int64_t m = begin * share_size; m < HC_MIN(end * share_size, s->matrices); m++) {
        j.a = hc_advance(hc_scratch(args, s->copy), m * matrix_bytes);
        for (int i = 0; i < k->output_count; i++)
            j.out[i] = hc_advance(hc_operand_data(args, k->input_count + i), m * result_bytes[i]);
        infos[m] = methods[k->op->variant].factorize(&j);
    }
    hc_blas_end();
}

static hc_status check_infos(const hc_args *args) {
    const state *s = args->kernel->state;
    const int *infos = hc_scratch(args, s->infos);
    for (int64_t m = 0; m < s->matrices; m++) {
        HC_CHECK(infos[m] != NOT_FINITE, "matrix %lld has an infinity or a NaN", (long long)m);
        HC_CHECK(infos[m] >= 0, "LAPACK refused argument %d for matrix %lld", -infos[m],
                 (long long)m);
        HC_CHECK(infos[m] == 0, "matrix %lld %s", (long long)m,
                 methods[args->kernel->op->variant].failure);
    }
    return HC_OK;
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, 0), copy = copy_of_input(args);
    hc_transfer(&copy, &x);

    double share_cost = HC_MIN(cost(args->kernel) / (double)s->shares, (double)HC_MAX_ELEMENTS);
    if (s->shares == 1)
        factorize_shares((void *)args, 0, 1, HC_ALL_THREADS);
    else
        hc_parallel_for(s->shares, (int64_t)share_cost + 1, factorize_shares, (void *)args);
    return check_infos(args);
}

#define FACTORIZATION(op_name, kind, outputs, types, spec)                                         \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = 1,                                                \
                                   .max_outputs = (outputs),                                       \
                                   .dtypes = (types),                                              \
                                   .attributes = (spec),                                           \
                                   .variant = (kind),                                              \
                                   .state_size = sizeof(state),                                    \
                                   .infer = infer,                                                 \
                                   .plan = plan,                                                   \
                                   .run = run,                                                     \
                                   .cost = cost}

FACTORIZATION(Inverse, INVERSE, 1, HC_FLOATS | HC_COMPLEX, NULL);
FACTORIZATION(LogDeterminant, DETERMINANT, 2, HC_FLOATS | HC_COMPLEX, NULL);
FACTORIZATION(Cholesky, CHOLESKY, 1, HC_FLOATS | HC_COMPLEX, "upper:i");
FACTORIZATION(Qr, QR, 2, HC_FLOATS | HC_COMPLEX, "full:i");
FACTORIZATION(Svd, SVD, 3, HC_FLOATS, "full:i");
