/* Factorisations of the matrices in a tensor's last two axes, on LAPACK. No model can name them.
 * A run fails if a matrix has no such factorisation. */
#pragma once

#include "ops/op.h"

extern const hc_op hc_op_Inverse;
/* The determinant's sign, and the logarithm of its magnitude. */
extern const hc_op hc_op_LogDeterminant;
/* Reads and gives the lower triangle, or with "upper" the upper one. */
extern const hc_op hc_op_Cholesky;
/* R, and Q if there is a second output. With "full", Q is square. */
extern const hc_op hc_op_Qr;
/* The singular values, and U and V' if there are three outputs. With "full", those are square. */
extern const hc_op hc_op_Svd;
