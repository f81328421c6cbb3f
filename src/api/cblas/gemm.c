#include "acl/ops/acl_cblas.h"
#include "aclop/execute.h"
#include "aclop/model.h"
#include "api/call.h"

enum { A, B, C, ALPHA, BETA, INPUTS };

static hc_aclop_tensor operand(hc_call *call, const char *name, const void *data, hc_dtype dtype,
                               size_t rank, const int64_t *dims) {
    hc_aclop_tensor tensor = {.format = ACL_FORMAT_ND, .address = (char *)data};
    HC_VERIFY(call, data, HC_NULL_ARGUMENT, "%s is NULL", name);
    if (HC_STEP(call, hc_aclop_describe(&tensor, dtype, rank, dims)) == HC_OK)
        tensor.size = hc_dense_bytes(&tensor.view);
    return tensor;
}

static hc_aclop_tensor matrix(hc_call *call, const char *name, const void *data, hc_dtype dtype,
                              aclTransType trans, int rows, int columns) {
    HC_EXPECT(call, trans == ACL_TRANS_N || trans == ACL_TRANS_T,
              "%s must be ACL_TRANS_N or ACL_TRANS_T", name);
    int64_t plain[] = {rows, columns}, transposed[] = {columns, rows};
    return operand(call, name, data, dtype, 2, trans == ACL_TRANS_T ? transposed : plain);
}

aclError aclblasGemmEx(aclTransType transA, aclTransType transB, aclTransType transC, int m, int n,
                       int k, const void *alpha, const void *matrixA, int lda,
                       aclDataType dataTypeA, const void *matrixB, int ldb, aclDataType dataTypeB,
                       const void *beta, void *matrixC, int ldc, aclDataType dataTypeC,
                       aclComputeType type, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *queue = hc_arg_stream(&call, stream);
    HC_EXPECT(&call, m > 0 && n > 0 && k > 0, "m, n and k must be positive");
    HC_EXPECT(&call, lda == -1 && ldb == -1 && ldc == -1, "lda, ldb and ldc must be -1");
    HC_EXPECT(&call, transC == ACL_TRANS_N, "transC must be ACL_TRANS_N");
    HC_EXPECT(&call, (unsigned)type <= ACL_COMPUTE_LOW_PRECISION, "%d is not a precision", type);

    hc_aclop_tensor inputs[INPUTS];
    inputs[A] = matrix(&call, "matrixA", matrixA, dataTypeA, transA, m, k);
    inputs[B] = matrix(&call, "matrixB", matrixB, dataTypeB, transB, k, n);
    inputs[C] = matrix(&call, "matrixC", matrixC, dataTypeC, transC, m, n);
    inputs[ALPHA] = operand(&call, "alpha", alpha, dataTypeC, 0, NULL);
    inputs[BETA] = operand(&call, "beta", beta, dataTypeC, 0, NULL);
    hc_aclop_tensor output = inputs[C];
    hc_aclop_call gemm = {.type = "GEMM",
                          .attrs = HC_ATTRS(HC_INT("transpose_a", transA == ACL_TRANS_T),
                                            HC_INT("transpose_b", transB == ACL_TRANS_T)),
                          .input_count = INPUTS,
                          .output_count = 1,
                          .inputs = inputs,
                          .outputs = &output};

    hc_arena arena = {0};
    HC_STEP(&call, hc_aclop_model_require(&gemm));
    HC_STEP(&call, hc_aclop_execute(&gemm, queue, &arena));
    hc_arena_free(&arena);
    return hc_call_end(&call);
}
