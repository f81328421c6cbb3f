/* What the handles of tensors, scalars, arrays and lists stand for. */
#pragma once

#include "aclnn/acl_meta.h"
#include "base/handle.h"
#include "ops/tensor.h"

/* More than operators take. As on the hardware, it is the operator that refuses a tensor. */
enum { HC_DESCRIPTOR_RANK = 16 };

typedef struct hc_descriptor {
    hc_object object;
    hc_dtype dtype;
    aclFormat format;
    size_t rank, storage_rank;
    int64_t dims[HC_DESCRIPTOR_RANK], strides[HC_DESCRIPTOR_RANK];
    int64_t storage_dims[HC_DESCRIPTOR_RANK];
    int64_t offset;
    void *storage;
} hc_descriptor;

/* The view with no data, and how many bytes into the storage it starts. */
hc_status hc_descriptor_view(const hc_descriptor *descriptor, hc_tensor *view, int64_t *start);
/* An 8-bit float becomes a byte. */
void hc_view_as_storable(hc_tensor *view);
/* For a result whose size depends on the data. */
void hc_descriptor_set_length(hc_descriptor *descriptor, int axis, int64_t length);
void hc_descriptor_make_dense(hc_descriptor *descriptor);

/* A scalar is an array of one, and a list is an array of handles. */
typedef struct hc_array {
    hc_object object;
    hc_dtype dtype; /* of a scalar */
    size_t count;
    int64_t items[];
} hc_array;

static inline const void *hc_list_member(const hc_array *list, size_t index) {
    return ((const void *const *)list->items)[index];
}
