#include "aclop/call.h"

#include <stdio.h>

#include "ops/define.h"

hc_status hc_aclop_describe(hc_aclop_tensor *tensor, hc_dtype dtype, size_t rank,
                            const int64_t *dims) {
    tensor->view = HC_ABSENT;
    if (dtype == ACL_DT_UNDEFINED) return HC_OK;
    HC_CHECK(hc_dtype_in(dtype, HC_STORABLE), "tensors of %s are not supported",
             hc_dtype_name(dtype));
    HC_CHECK(rank <= HC_MAX_RANK, "it has %zu dimensions, and the limit is %d", rank, HC_MAX_RANK);

    int64_t known[HC_MAX_RANK];
    for (size_t d = 0; d < rank; d++) {
        bool is_unknown =
            dims[d] == HC_UNKNOWN_DIM || (rank == 1 && dims[d] == HC_UNKNOWN_RANK_DIM);
        known[d] = is_unknown ? 1 : dims[d];
    }
    HC_TRY(hc_shape_check(rank, known));

    tensor->view = hc_dense(dtype, (int)rank, known);
    for (size_t d = 0; d < rank; d++) tensor->view.dims[d] = dims[d];
    return HC_OK;
}

bool hc_aclop_shape_is_known(const hc_aclop_tensor *tensor) {
    for (int d = 0; d < tensor->view.rank; d++)
        if (tensor->view.dims[d] < 0) return false;
    return true;
}

static void append_tensors(char *message, size_t *used, const char *heading,
                           const hc_aclop_tensor *tensors, int count) {
    for (int i = 0; i < count && *used < HC_MESSAGE_SIZE; i++) {
        const hc_tensor *t = &tensors[i].view;
        *used += (size_t)snprintf(
            message + *used, HC_MESSAGE_SIZE - *used, "%s %s%s", i == 0 ? heading : ",",
            hc_present(t) ? hc_dtype_name(t->dtype) : "none", hc_present(t) ? HC_SHAPE(t) : "");
    }
}

void hc_aclop_explain(const hc_aclop_call *call) {
    char message[HC_MESSAGE_SIZE];
    size_t used = (size_t)snprintf(message, sizeof message, "%s: %s", call->type, hc_message());
    append_tensors(message, &used, ". Inputs:", call->inputs, call->input_count);
    append_tensors(message, &used, ". Outputs:", call->outputs, call->output_count);
    hc_message_set("%s", message);
}
