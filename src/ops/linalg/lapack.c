/* LAPACK and BLAS are linked statically and exported to nobody, so they cannot clash with a
 * client's own. They start no threads, allocate nothing and keep no state. */
#include "ops/linalg/lapack.h"

#include <assert.h>
#include <string.h>

hc_lacpy slacpy_, dlacpy_, clacpy_, zlacpy_;
hc_getrf sgetrf_, dgetrf_, cgetrf_, zgetrf_;
hc_getrs sgetrs_, dgetrs_, cgetrs_, zgetrs_;
hc_potrf spotrf_, dpotrf_, cpotrf_, zpotrf_;
hc_geqrf sgeqrf_, dgeqrf_, cgeqrf_, zgeqrf_;
hc_orgqr sorgqr_, dorgqr_, cungqr_, zungqr_;
hc_gesdd sgesdd_, dgesdd_;

const hc_lapack *hc_lapack_for(hc_dtype dtype) {
    static const hc_lapack routines[] = {
        [ACL_FLOAT] = {slacpy_, sgetrf_, sgetrs_, spotrf_, sgeqrf_, sorgqr_, sgesdd_},
        [ACL_DOUBLE] = {dlacpy_, dgetrf_, dgetrs_, dpotrf_, dgeqrf_, dorgqr_, dgesdd_},
        [ACL_COMPLEX64] = {clacpy_, cgetrf_, cgetrs_, cpotrf_, cgeqrf_, cungqr_},
        [ACL_COMPLEX128] = {zlacpy_, zgetrf_, zgetrs_, zpotrf_, zgeqrf_, zungqr_},
    };
    assert((size_t)dtype < HC_COUNT(routines) && routines[dtype].lacpy);
    return &routines[dtype];
}

/* In place of LAPACK's own, which prints and ends the process. The routine then returns, with the
 * fault in `info`. */
void xerbla_(const char *routine, const int *argument, size_t length) {
    (void)routine, (void)argument, (void)length;
}

/* All that they need of libgfortran, whose libquadmath would slow every printf in the process. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
void _gfortran_concat_string(size_t length, char *joined, size_t first_length, const char *first,
                             size_t second_length, const char *second) {
    size_t head = HC_MIN(first_length, length), tail = HC_MIN(second_length, length - head);
    memset(joined, ' ', length);
    memcpy(joined, first, head);
    memcpy(joined + head, second, tail);
}
