#include "aclnn/descriptor.h"

#include <assert.h>

#include "ops/define.h"

static bool is_plain(const hc_descriptor *d) {
    switch (d->format) {
    case ACL_FORMAT_UNDEFINED:
    case ACL_FORMAT_ND:
    case ACL_FORMAT_NC:
    case ACL_FORMAT_NCL:
    case ACL_FORMAT_NCHW:
    case ACL_FORMAT_NHWC:
    case ACL_FORMAT_HWCN:
    case ACL_FORMAT_NCDHW:
    case ACL_FORMAT_NDHWC: return true;
    case ACL_FORMAT_FRACTAL_NZ: /* as aclnnTransMatmulWeight leaves it. Real tiles add two axes. */
        return d->storage_rank <= HC_MAX(d->rank, 1);
    default: return false;
    }
}

static bool is_within_reach(int64_t stride, int64_t steps, int64_t *reach) {
    int64_t distance;
    if (__builtin_mul_overflow(stride, steps, &distance) || distance == INT64_MIN) return false;
    distance = distance < 0 ? -distance : distance;
    return distance < HC_MAX_ELEMENTS && (*reach += distance) < HC_MAX_ELEMENTS / 2;
}

hc_status hc_descriptor_view(const hc_descriptor *d, hc_tensor *view, int64_t *start) {
    HC_TRY(hc_shape_check(d->rank, d->dims));
    HC_CHECK(hc_dtype_in(d->dtype, HC_STORABLE | HC_COMPLEX | HC_ONLY_MOVABLE | HC_TYPE(ACL_INT4)),
             "%s is not supported", hc_dtype_name(d->dtype));
    HC_CHECK(is_plain(d), "format %d, with storage %s, is a private layout", d->format,
             HC_DIMS(d->storage_dims, d->storage_rank));
    *view = hc_dense(d->dtype, (int)d->rank, d->dims);
    bool packed = d->dtype == ACL_INT4;
    int64_t reach = 0;
    HC_CHECK(d->offset >= 0 && is_within_reach(d->offset, 1, &reach) && !(packed && d->offset % 2),
             "the offset cannot be %lld", (long long)d->offset);
    for (int i = 0; i < view->rank && hc_elements(view) > 0; i++) {
        if (d->dims[i] == 1) continue; /* its stride may be anything */
        view->strides[i] = d->strides[i];
        HC_CHECK(is_within_reach(d->strides[i], d->dims[i] - 1, &reach) &&
                     !(packed && d->strides[i] < 0),
                 "the strides %s are impossible for %s", HC_DIMS(d->strides, d->rank),
                 HC_SHAPE(view));
    }
    *start = packed ? d->offset / 2 : d->offset * (int64_t)hc_dtype_size(d->dtype);
    return HC_OK;
}

void hc_view_as_storable(hc_tensor *view) {
    if (!hc_dtype_in(view->dtype, HC_ONLY_MOVABLE)) return;
    assert(hc_traits(view->dtype)->bits == 8);
    view->dtype = ACL_UINT8;
}

void hc_descriptor_set_length(hc_descriptor *d, int axis, int64_t length) {
    d->dims[axis] = length;
}

void hc_descriptor_make_dense(hc_descriptor *d) {
    int64_t stride = 1;
    for (size_t axis = d->rank; axis-- > 0;) {
        d->strides[axis] = stride;
        stride *= HC_MAX(d->dims[axis], 1);
    }
}
