/* The object behind an aclmdlDesc. It holds a reference to a signature, and so outlives the
 * model. */
#pragma once

#include "api/call.h"
#include "graph/exec/signature.h"

typedef struct hc_model_desc {
    hc_object object;
    hc_signature *signature; /* NULL until it is filled */
} hc_model_desc;

/* Borrowed until the call ends. NULL once the call has failed. */
static inline const hc_signature *hc_arg_signature(hc_call *call, const aclmdlDesc *modelDesc) {
    const hc_model_desc *d = hc_arg(call, HC_HANDLE_MODEL_DESC, modelDesc);
    HC_EXPECT(call, d->signature, "the description is empty; fill it with aclmdlGetDesc");
    return hc_call_ok(call) ? d->signature : NULL;
}

static inline aclmdlIODimsRange hc_dims_range(const hc_shape_range *range) {
    aclmdlIODimsRange result = {.rangeCount = (size_t)HC_MAX(range->rank, 0)};
    for (int d = 0; d < range->rank; d++) {
        result.range[d][0] = range->low[d];
        result.range[d][1] = range->high[d];
    }
    return result;
}
