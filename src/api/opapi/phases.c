/* The two phases of every operator. The generated entry points only pack their arguments. */
#include "aclnn/aclnn_base.h"
#include "api/aclnn_call.h"

aclnnStatus hc_aclnn_prepare(const char *name, const hc_aclnn_op *op, const hc_argument *arguments,
                             uint64_t *workspaceSize, aclOpExecutor **executor) {
    hc_call call = hc_aclnn_begin(name);
    hc_executor *planned = NULL;
    void *handle = NULL;
    HC_NOT_NULL(&call, workspaceSize);
    HC_NOT_NULL(&call, executor);
    HC_STEP(&call, hc_executor_create(op, arguments, &planned));
    if (hc_call_ok(&call)) *workspaceSize = planned->program.workspace;
    HC_STEP(&call, hc_handle_open(HC_HANDLE_EXECUTOR, planned, &handle));
    if (executor) *executor = handle;
    return hc_call_end(&call);
}

static hc_status launch(const hc_aclnn_op *op, void *workspace, uint64_t size,
                        const hc_executor *executor, const void *handle, hc_stream *stream) {
    hc_task *task;
    HC_REQUIRE(executor->op == op, HC_INVALID, "the executor was planned for %s",
               executor->op->name);
    HC_TRY(hc_eager_launch(&executor->program, workspace, size, &task));
    HC_TRY(hc_stream_submit(stream, task));
    if (!executor->is_repeatable) hc_handle_close(HC_HANDLE_EXECUTOR, handle);
    return HC_OK;
}

aclnnStatus hc_aclnn_launch(const hc_aclnn_op *op, void *workspace, uint64_t workspaceSize,
                            aclOpExecutor *executor, aclrtStream stream) {
    hc_call call = hc_aclnn_begin(op->name);
    const hc_executor *planned = hc_arg(&call, HC_HANDLE_EXECUTOR, executor);
    if (call.status == HC_BAD_HANDLE)
        hc_message_prefix("a launch spends an executor that is not repeatable");
    hc_stream *queue = hc_arg_stream(&call, stream);
    return HC_FINISH(&call, launch(op, workspace, workspaceSize, planned, executor, queue));
}

static hc_status weight_size(const hc_array *shape, hc_dtype dtype, uint64_t *size) {
    HC_TRY(hc_shape_check(shape->count, shape->items));
    HC_REQUIRE(hc_dtype_in(dtype, HC_STORABLE), HC_INVALID, "dataType cannot be %s",
               hc_dtype_name(dtype));
    hc_tensor weight = hc_dense(dtype, (int)shape->count, shape->items);
    *size = hc_dense_bytes(&weight);
    return HC_OK;
}

aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray *tensorShape, aclDataType dataType,
                                             uint64_t *weightTensorSize) {
    hc_call call = hc_aclnn_begin(__func__);
    const hc_array *shape = hc_arg(&call, HC_HANDLE_INT_ARRAY, tensorShape);
    HC_NOT_NULL(&call, weightTensorSize);
    return HC_FINISH(&call, weight_size(shape, dataType, weightTensorSize));
}
