/* The BLAS routines in which LAPACK spends its time, put on our product. The linker sends LAPACK's
 * calls of NAME to __wrap_NAME. Small blocks and unusual arguments go on to the reference BLAS, as
 * __real_NAME. src/CMakeLists.txt has the same list of names. */
#include <math.h>

#include "ops/linalg/lapack.h"
#include "ops/linalg/multiply.h"
#include "ops/linear/left.h"
#include "ops/transfer.h"

/* Up to this many multiplications, the reference's plain loops finish first. */
enum { FEW_PRODUCTS = 1024 };
/* A triangle with a longer side is halved, which leaves two triangles and a product. */
enum { SHORT_SIDE = 4 };

// clang-format off
typedef void gemm_routine(const char *trans_a, const char *trans_b, const int *m, const int *n,
                          const int *k, const void *alpha, const void *a, const int *lda,
                          const void *b, const int *ldb, const void *beta, void *c, const int *ldc,
                          size_t, size_t);
typedef void gemv_routine(const char *trans, const int *m, const int *n, const void *alpha,
                          const void *a, const int *lda, const void *x, const int *incx,
                          const void *beta, void *y, const int *incy, size_t);
typedef void ger_routine(const int *m, const int *n, const void *alpha, const void *x,
                         const int *incx, const void *y, const int *incy, void *a, const int *lda);
typedef hc_trsm triangle_routine; /* trmm too */
typedef void syrk_routine(const char *uplo, const char *trans, const int *n, const int *k,
                          const void *alpha, const void *a, const int *lda, const void *beta,
                          void *c, const int *ldc, size_t, size_t);
// clang-format on

static bool is(const char *option, char letter) {
    return *option == letter || *option == letter - 'A' + 'a';
}

/* NaN for a number that is not real. */
static double real_value(const void *number, hc_dtype dtype) {
    if (dtype == ACL_FLOAT) return *(const float *)number;
    if (dtype == ACL_DOUBLE) return *(const double *)number;

    double parts[HC_PARTS];
    hc_convert(parts, ACL_COMPLEX128, 1, number, dtype, 1, 1);
    return parts[HC_IMAGINARY_PART] == 0 ? parts[HC_REAL_PART] : NAN;
}

static void *element_at(hc_dtype dtype, const void *matrix, int pitch, int row, int column) {
    return hc_advance(matrix, (row + (int64_t)column * pitch) * (int64_t)hc_dtype_size(dtype));
}

static hc_factor factor_of(const void *matrix, int pitch, const char *trans) {
    if (is(trans, 'N')) return (hc_factor){.data = matrix, .row_stride = 1, .column_stride = pitch};
    return (hc_factor){
        .data = matrix, .row_stride = pitch, .column_stride = 1, .is_conjugated = is(trans, 'C')};
}

static bool is_small(int64_t m, int64_t n, int64_t k) {
    return (double)m * (double)n * (double)k <= FEW_PRODUCTS;
}

/* c = alpha * a * b + beta * c, if that suits our product. Says whether it did. */
static bool try_update(hc_update u, const void *alpha, const void *beta) {
    if (is_small(u.rows, u.columns, u.depth)) return false;
    double kept = beta ? real_value(beta, u.dtype) : 1;
    u.alpha = real_value(alpha, u.dtype);
    u.accumulates = kept == 1;
    if (isnan(u.alpha) || u.alpha == 0 || (kept != 0 && kept != 1)) return false;

    hc_blas_multiply(&u);
    return true;
}

/* ---- Triangles ---- */

/* What trsm and trmm are given. b is m by n. */
typedef struct triangular {
    hc_dtype dtype;
    triangle_routine *reference;
    bool solves;
    const char *side, *uplo, *trans, *diag;
    int m, n;
    const void *alpha, *a;
    int lda;
    void *b;
    int ldb;
} triangular;

/* The part of the job that a block on the triangle's diagonal has. */
static triangular diagonal_block(triangular t, int start, int size) {
    t.a = element_at(t.dtype, t.a, t.lda, start, start);
    if (is(t.side, 'L')) {
        t.b = element_at(t.dtype, t.b, t.ldb, start, 0);
        t.m = size;
    } else {
        t.b = element_at(t.dtype, t.b, t.ldb, 0, start);
        t.n = size;
    }
    return t;
}

/* Adds to the target's part of b the product of the source's part and the block between them. */
static void carry_over(const triangular *source, const triangular *target, const void *between,
                       double alpha) {
    bool is_left = is(source->side, 'L');
    hc_factor block = factor_of(between, source->lda, source->trans);
    hc_factor known = factor_of(source->b, source->ldb, "N");
    hc_blas_multiply(&(hc_update){.dtype = source->dtype,
                                  .rows = target->m,
                                  .columns = target->n,
                                  .depth = is_left ? source->m : source->n,
                                  .alpha = alpha,
                                  .a = is_left ? block : known,
                                  .b = is_left ? known : block,
                                  .c = target->b,
                                  .c_pitch = target->ldb,
                                  .accumulates = true});
}

static void apply_triangle(const triangular *t) {
    bool is_left = is(t->side, 'L');
    int side = is_left ? t->m : t->n, half = side / 2;
    bool is_plain = side <= SHORT_SIDE || is_small(t->m, t->n, half);
    double alpha = is_plain ? 0 : real_value(t->alpha, t->dtype);
    if (fabs(alpha) != 1) {
        t->reference(t->side, t->uplo, t->trans, t->diag, &t->m, &t->n, t->alpha, t->a, &t->lda,
                     t->b, &t->ldb, 1, 1, 1, 1);
        return;
    }

    triangular first = diagonal_block(*t, 0, half), second = diagonal_block(*t, half, side - half);
    const void *between = is(t->uplo, 'L') ? element_at(t->dtype, t->a, t->lda, half, 0)
                                           : element_at(t->dtype, t->a, t->lda, 0, half);
    bool acts_as_lower = is(t->uplo, 'L') == is(t->trans, 'N');
    const triangular *source = acts_as_lower == is_left ? &first : &second;
    const triangular *target = source == &first ? &second : &first;

    /* Solving carries the source over once it is solved, and multiplying before it has changed. */
    apply_triangle(t->solves ? source : target);
    carry_over(source, target, between, t->solves ? -alpha : alpha);
    apply_triangle(t->solves ? target : source);
}

/* What syrk and herk are given: a triangle of c, n by n, gets a * a' or a' * a. */
typedef struct symmetric {
    hc_dtype dtype;
    syrk_routine *reference;
    const char *uplo, *trans;
    int n, k;
    const void *alpha, *beta; /* real */
    const void *a;
    int lda;
    void *c;
    int ldc;
} symmetric;

static void update_triangle(const symmetric *s) {
    hc_dtype real = hc_real_dtype(s->dtype);
    int half = s->n / 2;
    if (s->n <= SHORT_SIDE || is_small(half, half, s->k) || real_value(s->beta, real) != 1) {
        s->reference(s->uplo, s->trans, &s->n, &s->k, s->alpha, s->a, &s->lda, s->beta, s->c,
                     &s->ldc, 1, 1);
        return;
    }

    bool has_rows = is(s->trans, 'N'), is_lower = is(s->uplo, 'L');
    symmetric first = *s, second = *s;
    first.n = half;
    second.n = s->n - half;
    second.a = element_at(s->dtype, s->a, s->lda, has_rows ? half : 0, has_rows ? 0 : half);
    second.c = element_at(s->dtype, s->c, s->ldc, half, half);
    update_triangle(&first);
    update_triangle(&second);

    const symmetric *down = is_lower ? &second : &first, *across = is_lower ? &first : &second;
    hc_blas_multiply(&(hc_update){
        .dtype = s->dtype,
        .rows = down->n,
        .columns = across->n,
        .depth = s->k,
        .alpha = real_value(s->alpha, real),
        .a = factor_of(down->a, s->lda, has_rows ? "N" : "C"),
        .b = factor_of(across->a, s->lda, has_rows ? "C" : "N"),
        .c = element_at(s->dtype, s->c, s->ldc, is_lower ? half : 0, is_lower ? 0 : half),
        .c_pitch = s->ldc,
        .accumulates = true});
}

/* ---- The entry points ---- */

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAP_GEMM(name, type)                                                                      \
    gemm_routine __real_##name, __wrap_##name;                                                     \
    void __wrap_##name(const char *trans_a, const char *trans_b, const int *m, const int *n,       \
                       const int *k, const void *alpha, const void *a, const int *lda,             \
                       const void *b, const int *ldb, const void *beta, void *c, const int *ldc,   \
                       size_t a_length, size_t b_length) {                                         \
        hc_update u = {.dtype = (type),                                                            \
                       .rows = *m,                                                                 \
                       .columns = *n,                                                              \
                       .depth = *k,                                                                \
                       .a = factor_of(a, *lda, trans_a),                                           \
                       .b = factor_of(b, *ldb, trans_b),                                           \
                       .c = c,                                                                     \
                       .c_pitch = *ldc};                                                           \
        if (!try_update(u, alpha, beta))                                                           \
            __real_##name(trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc,          \
                          a_length, b_length);                                                     \
    }

#define WRAP_GEMV(name, type)                                                                      \
    gemv_routine __real_##name, __wrap_##name;                                                     \
    void __wrap_##name(const char *trans, const int *m, const int *n, const void *alpha,           \
                       const void *a, const int *lda, const void *x, const int *incx,              \
                       const void *beta, void *y, const int *incy, size_t length) {                \
        int rows = is(trans, 'N') ? *m : *n, depth = is(trans, 'N') ? *n : *m;                     \
        hc_update u = {.dtype = (type),                                                            \
                       .rows = rows,                                                               \
                       .columns = 1,                                                               \
                       .depth = depth,                                                             \
                       .a = factor_of(a, *lda, trans),                                             \
                       .b = {.data = x, .row_stride = *incx},                                      \
                       .c = y,                                                                     \
                       .c_pitch = rows};                                                           \
        if (*incx <= 0 || *incy != 1 || !try_update(u, alpha, beta))                               \
            __real_##name(trans, m, n, alpha, a, lda, x, incx, beta, y, incy, length);             \
    }

#define WRAP_GER(name, type)                                                                       \
    ger_routine __real_##name, __wrap_##name;                                                      \
    void __wrap_##name(const int *m, const int *n, const void *alpha, const void *x,               \
                       const int *incx, const void *y, const int *incy, void *a, const int *lda) { \
        hc_update u = {.dtype = (type),                                                            \
                       .rows = *m,                                                                 \
                       .columns = *n,                                                              \
                       .depth = 1,                                                                 \
                       .a = {.data = x, .row_stride = *incx, .column_stride = *m},                 \
                       .b = {.data = y, .column_stride = *incy},                                   \
                       .c = a,                                                                     \
                       .c_pitch = *lda};                                                           \
        if (*incx <= 0 || *incy <= 0 || !try_update(u, alpha, NULL))                               \
            __real_##name(m, n, alpha, x, incx, y, incy, a, lda);                                  \
    }

#define WRAP_TRIANGLE(name, type, is_solver)                                                       \
    triangle_routine __real_##name, __wrap_##name;                                                 \
    void __wrap_##name(const char *side, const char *uplo, const char *trans, const char *diag,    \
                       const int *m, const int *n, const void *alpha, const void *a,               \
                       const int *lda, void *b, const int *ldb, size_t side_length,                \
                       size_t uplo_length, size_t trans_length, size_t diag_length) {              \
        (void)side_length, (void)uplo_length, (void)trans_length, (void)diag_length;               \
        apply_triangle(&(triangular){.dtype = (type),                                              \
                                     .reference = __real_##name,                                   \
                                     .solves = (is_solver),                                        \
                                     .side = side,                                                 \
                                     .uplo = uplo,                                                 \
                                     .trans = trans,                                               \
                                     .diag = diag,                                                 \
                                     .m = *m,                                                      \
                                     .n = *n,                                                      \
                                     .alpha = alpha,                                               \
                                     .a = a,                                                       \
                                     .lda = *lda,                                                  \
                                     .b = b,                                                       \
                                     .ldb = *ldb});                                                \
    }

#define WRAP_SYRK(name, type)                                                                      \
    syrk_routine __real_##name, __wrap_##name;                                                     \
    void __wrap_##name(const char *uplo, const char *trans, const int *n, const int *k,            \
                       const void *alpha, const void *a, const int *lda, const void *beta,         \
                       void *c, const int *ldc, size_t uplo_length, size_t trans_length) {         \
        (void)uplo_length, (void)trans_length;                                                     \
        update_triangle(&(symmetric){.dtype = (type),                                              \
                                     .reference = __real_##name,                                   \
                                     .uplo = uplo,                                                 \
                                     .trans = trans,                                               \
                                     .n = *n,                                                      \
                                     .k = *k,                                                      \
                                     .alpha = alpha,                                               \
                                     .beta = beta,                                                 \
                                     .a = a,                                                       \
                                     .lda = *lda,                                                  \
                                     .c = c,                                                       \
                                     .ldc = *ldc});                                                \
    }

#define WRAP_LEVEL_3(letter, syrk, type)                                                           \
    WRAP_GEMM(letter##gemm_, type)                                                                 \
    WRAP_TRIANGLE(letter##trsm_, type, true)                                                       \
    WRAP_TRIANGLE(letter##trmm_, type, false)                                                      \
    WRAP_SYRK(syrk, type)

WRAP_LEVEL_3(s, ssyrk_, ACL_FLOAT)
WRAP_LEVEL_3(d, dsyrk_, ACL_DOUBLE)
WRAP_LEVEL_3(c, cherk_, ACL_COMPLEX64)
WRAP_LEVEL_3(z, zherk_, ACL_COMPLEX128)
WRAP_GEMV(sgemv_, ACL_FLOAT)
WRAP_GEMV(dgemv_, ACL_DOUBLE)
WRAP_GER(sger_, ACL_FLOAT)
WRAP_GER(dger_, ACL_DOUBLE)
// NOLINTEND(bugprone-reserved-identifier)
