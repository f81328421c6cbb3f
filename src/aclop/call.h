/* One use of a single operator, as the caller described it. It owns nothing. */
#pragma once

#include "ops/attrs.h"
#include "ops/tensor.h"

enum { HC_UNKNOWN_DIM = -1, HC_UNKNOWN_RANK_DIM = -2 };

typedef struct hc_aclop_tensor {
    /* Dense, or absent. It has data only if it is a constant. If a dimension is unknown, the
     * strides mean nothing. */
    hc_tensor view;
    aclFormat format;
    int64_t (
        *ranges)[2]; /* optional, in a model: the least and greatest size of each unknown axis */
    char *address;   /* of its buffer, which holds `size` bytes */
    size_t size;
} hc_aclop_tensor;

typedef struct hc_aclop_call {
    const char *type;
    /* A bool or a data type is an integer. A list of lists is flattened, and a list of strings is
     * joined with commas. */
    hc_attrs attrs;
    int input_count, output_count;
    hc_aclop_tensor *inputs, *outputs;
} hc_aclop_call;

/* Such an attribute only steers the vendor's compiler, and is dropped. */
static inline bool hc_aclop_is_hint(const char *name) {
    return name[0] == '_';
}

/* Gives a tensor its type and shape, in which dimensions may be unknown. */
hc_status hc_aclop_describe(hc_aclop_tensor *tensor, hc_dtype dtype, size_t rank,
                            const int64_t *dims);
bool hc_aclop_shape_is_known(const hc_aclop_tensor *tensor);

/* Adds the call's tensors to the message of a failure. */
void hc_aclop_explain(const hc_aclop_call *call);
