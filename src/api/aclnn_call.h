/* What the entry points of libnnopbase.so and libopapi.so share. */
#pragma once

#include "aclnn/executor.h"
#include "api/call.h"

static inline hc_call hc_aclnn_begin(const char *name) {
    return hc_call_begin_in(HC_LIBRARY_ACLNN, name);
}

static inline aclnnStatus hc_aclnn_destroy(const char *name, hc_handle_kind kind,
                                           const void *handle) {
    hc_call call = hc_aclnn_begin(name);
    return handle ? hc_finish_destroy(&call, kind, handle) : hc_call_end(&call);
}

aclnnStatus hc_aclnn_prepare(const char *name, const hc_aclnn_op *op, const hc_argument *arguments,
                             uint64_t *workspaceSize, aclOpExecutor **executor);
aclnnStatus hc_aclnn_launch(const hc_aclnn_op *op, void *workspace, uint64_t workspaceSize,
                            aclOpExecutor *executor, aclrtStream stream);
