/* AscendCL: the matrix product as a call of its own. Link libacl_cblas.so. */
#ifndef HOSTCANN_ACL_CBLAS_H
#define HOSTCANN_ACL_CBLAS_H

#include "../acl.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum aclTransType { ACL_TRANS_N, ACL_TRANS_T, ACL_TRANS_NZ, ACL_TRANS_NZ_T } aclTransType;
typedef enum aclComputeType {
    ACL_COMPUTE_HIGH_PRECISION,
    ACL_COMPUTE_LOW_PRECISION
} aclComputeType;

/* Queues C = alpha * A * B + beta * C, for dense row-major matrices. It is the single operator
 * GEMM, and needs a model of that. alpha and beta are in device memory, and have C's type. lda, ldb
 * and ldc must be -1. */
aclError aclblasGemmEx(aclTransType transA, aclTransType transB, aclTransType transC, int m, int n,
                       int k, const void *alpha, const void *matrixA, int lda,
                       aclDataType dataTypeA, const void *matrixB, int ldb, aclDataType dataTypeB,
                       const void *beta, void *matrixC, int ldc, aclDataType dataTypeC,
                       aclComputeType type, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
