/* The routines of the reference LAPACK that we call, in each of its four types. Matrices are in
 * column order. Fortran takes every argument by address, and then the length of each string. */
#pragma once

#include "ops/dtype.h"

// clang-format off
typedef void hc_lacpy(const char *uplo, const int *m, const int *n, const void *a, const int *lda,
                      void *b, const int *ldb, size_t);
typedef void hc_getrf(const int *m, const int *n, void *a, const int *lda, int *pivots, int *info);
typedef void hc_getrs(const char *trans, const int *n, const int *columns, const void *a,
                      const int *lda, const int *pivots, void *b, const int *ldb, int *info, size_t);
typedef void hc_potrf(const char *uplo, const int *n, void *a, const int *lda, int *info, size_t);
typedef void hc_geqrf(const int *m, const int *n, void *a, const int *lda, void *tau, void *work,
                      const int *lwork, int *info);
typedef void hc_orgqr(const int *m, const int *n, const int *k, void *a, const int *lda,
                      const void *tau, void *work, const int *lwork, int *info);
typedef void hc_gesdd(const char *job, const int *m, const int *n, void *a, const int *lda, void *s,
                      void *u, const int *ldu, void *vt, const int *ldvt, void *work,
                      const int *lwork, int *iwork, int *info, size_t);
typedef void hc_trsm(const char *side, const char *uplo, const char *trans, const char *diag,
                     const int *m, const int *n, const void *alpha, const void *a, const int *lda,
                     void *b, const int *ldb, size_t, size_t, size_t, size_t);
// clang-format on

/* Solves with a triangular matrix. */
hc_trsm dtrsm_;

typedef struct hc_lapack {
    hc_lacpy *lacpy;
    hc_getrf *getrf;
    hc_getrs *getrs;
    hc_potrf *potrf;
    hc_geqrf *geqrf;
    hc_orgqr *orgqr;
    hc_gesdd *gesdd; /* for real types only */
} hc_lapack;

/* For float32, float64, complex64 or complex128. Call them between hc_blas_begin and hc_blas_end,
 * unless only to ask how much work memory they want. */
const hc_lapack *hc_lapack_for(hc_dtype dtype);
