#include <stdlib.h>
#include <string.h>

#include "api/aclnn_call.h"

typedef struct shape {
    const int64_t *dims;
    uint64_t rank;
} shape;

static hc_status check_shape(shape s, const char *name) {
    HC_REQUIRE(s.dims || s.rank == 0, HC_NULL_ARGUMENT, "%s is NULL", name);
    HC_REQUIRE(s.rank <= HC_DESCRIPTOR_RANK, HC_INVALID,
               "%s has %llu dimensions, and operators take at most %d", name,
               (unsigned long long)s.rank, HC_MAX_RANK);
    return HC_OK;
}

static hc_status describe(hc_descriptor *d, shape view, aclDataType dtype, const int64_t *strides,
                          int64_t offset, aclFormat format, shape storage, void *data) {
    HC_TRY(check_shape(view, "viewDims"));
    HC_TRY(check_shape(storage, "storageDims"));

    d->dtype = dtype;
    d->format = format;
    d->rank = view.rank;
    d->storage_rank = storage.rank;
    d->offset = offset;
    d->storage = data;

    uint64_t dense_stride = 1; /* it may wrap, since only an operator checks the shape */
    for (size_t i = view.rank; i-- > 0;) {
        d->dims[i] = view.dims[i];
        d->strides[i] = strides ? strides[i] : (int64_t)dense_stride;
        dense_stride *= (uint64_t)view.dims[i];
    }
    for (size_t i = 0; i < storage.rank; i++) d->storage_dims[i] = storage.dims[i];
    return HC_OK;
}

aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t *stride, int64_t offset, aclFormat format,
                           const int64_t *storageDims, uint64_t storageDimsNum, void *tensorData) {
    hc_call call = hc_aclnn_begin(__func__);
    hc_descriptor *d = hc_object_create(sizeof *d, hc_free);
    if (d)
        HC_STEP(&call, describe(d, (shape){viewDims, viewDimsNum}, dataType, stride, offset, format,
                                (shape){storageDims, storageDimsNum}, tensorData));
    return hc_finish_create(&call, HC_HANDLE_TENSOR, d);
}

aclnnStatus aclInitTensor(aclTensor *tensor, const int64_t *viewDims, uint64_t viewDimsNum,
                          aclDataType dataType, const int64_t *stride, int64_t offset,
                          aclFormat format, const int64_t *storageDims, uint64_t storageDimsNum,
                          void *tensorDataAddr) {
    hc_call call = hc_aclnn_begin(__func__);
    hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH(&call, describe(d, (shape){viewDims, viewDimsNum}, dataType, stride, offset,
                                     format, (shape){storageDims, storageDimsNum}, tensorDataAddr));
}

aclnnStatus aclDestroyTensor(const aclTensor *tensor) {
    return hc_aclnn_destroy(__func__, HC_HANDLE_TENSOR, tensor);
}

/* C++'s operator new[](size_t, const nothrow_t &), since clients call delete[]. */
extern void *new_array(size_t size, const void *nothrow) __asm__("_ZnamRKSt9nothrow_t")
    __attribute__((weak));

static hc_status hand_over(const int64_t *values, size_t count, int64_t **array, uint64_t *length) {
    HC_REQUIRE(array && length, HC_NULL_ARGUMENT, "an output is NULL");

    size_t size = HC_MAX(count, 1) * sizeof *values;
    *array = new_array ? new_array(size, "") : malloc(size);
    HC_REQUIRE(*array, HC_NO_MEMORY, "out of memory");
    memcpy(*array, values, count * sizeof *values);
    *length = count;
    return HC_OK;
}

aclnnStatus aclGetViewShape(const aclTensor *tensor, int64_t **viewDims, uint64_t *viewDimsNum) {
    hc_call call = hc_aclnn_begin(__func__);
    const hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH(&call, hand_over(d->dims, d->rank, viewDims, viewDimsNum));
}

aclnnStatus aclGetStorageShape(const aclTensor *tensor, int64_t **storageDims,
                               uint64_t *storageDimsNum) {
    hc_call call = hc_aclnn_begin(__func__);
    const hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH(&call,
                     hand_over(d->storage_dims, d->storage_rank, storageDims, storageDimsNum));
}

aclnnStatus aclGetViewStrides(const aclTensor *tensor, int64_t **stridesValue,
                              uint64_t *stridesNum) {
    hc_call call = hc_aclnn_begin(__func__);
    const hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH(&call, hand_over(d->strides, d->rank, stridesValue, stridesNum));
}

aclnnStatus aclGetViewOffset(const aclTensor *tensor, int64_t *offset) {
    hc_call call = hc_aclnn_begin(__func__);
    const hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH_WITH(&call, offset, d->offset);
}

aclnnStatus aclGetFormat(const aclTensor *tensor, aclFormat *format) {
    hc_call call = hc_aclnn_begin(__func__);
    const hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH_WITH(&call, format, d->format);
}

aclnnStatus aclGetDataType(const aclTensor *tensor, aclDataType *dataType) {
    hc_call call = hc_aclnn_begin(__func__);
    const hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH_WITH(&call, dataType, d->dtype);
}

aclnnStatus aclGetRawTensorAddr(const aclTensor *tensor, void **addr) {
    hc_call call = hc_aclnn_begin(__func__);
    const hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH_WITH(&call, addr, d->storage);
}

aclnnStatus aclSetRawTensorAddr(aclTensor *tensor, void *addr) {
    hc_call call = hc_aclnn_begin(__func__);
    hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH_SETTING(&call, d->storage, addr);
}
