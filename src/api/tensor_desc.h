/* The object behind an aclTensorDesc. */
#pragma once

#include "acl/acl.h"
#include "base/alloc.h"
#include "base/object.h"

typedef struct hc_described_shape {
    size_t rank;
    int64_t dims[ACL_MAX_DIM_CNT];
} hc_described_shape;

typedef struct hc_tensor_desc {
    hc_object object;
    aclDataType type;
    aclFormat format;
    hc_described_shape origin;
    size_t range_count;
    int64_t (*ranges)[ACL_TENSOR_SHAPE_RANGE_NUM];
    char *name;
    void *constant;
    size_t constant_size;
    aclMemType placement;
} hc_tensor_desc;

static inline void hc_tensor_desc_destroy(void *self) {
    hc_tensor_desc *d = self;
    hc_free(d->ranges);
    hc_free(d->name);
    hc_free(d->constant);
    hc_free(d);
}
