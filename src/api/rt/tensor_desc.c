#include <string.h>

#include "api/call.h"
#include "api/tensor_desc.h"
#include "ops/dtype.h"

enum { UNKNOWN_RANK_DIM = -2 };

static hc_status check_shape(int rank, const int64_t *dims) {
    HC_REQUIRE(rank >= 0 && rank <= ACL_MAX_DIM_CNT, HC_INVALID,
               "the rank is %d, and must be 0 to %d", rank, ACL_MAX_DIM_CNT);
    HC_REQUIRE(dims || rank == 0, HC_INVALID, "dims is NULL");
    return HC_OK;
}

static hc_status set_shape(hc_described_shape *s, int rank, const int64_t *dims) {
    HC_TRY(check_shape(rank, dims));
    s->rank = (size_t)rank;
    for (int i = 0; i < rank; i++) s->dims[i] = dims[i];
    return HC_OK;
}

/* 0 if a dimension is unknown or the product overflows. */
static size_t scaled_count(const hc_described_shape *s, size_t scale) {
    for (size_t i = 0; i < s->rank; i++)
        if (s->dims[i] < 0 || __builtin_mul_overflow(scale, s->dims[i], &scale)) return 0;
    return scale;
}

static size_t rank_of(const hc_described_shape *s) {
    bool is_unknown = s->rank > 0 && s->dims[0] == UNKNOWN_RANK_DIM;
    return is_unknown ? ACL_UNKNOWN_RANK : s->rank;
}

/* Points *field at a copy of the data. */
static hc_status replace(void *field, const void *data, size_t size) {
    void *copy = hc_alloc_uninitialized(size);
    if (!copy) return HC_NO_MEMORY;
    memcpy(copy, data, size);

    void *old;
    memcpy(&old, field, sizeof old);
    memcpy(field, &copy, sizeof copy);
    hc_free(old);
    return HC_OK;
}

aclTensorDesc *aclCreateTensorDesc(aclDataType dataType, int numDims, const int64_t *dims,
                                   aclFormat format) {
    hc_call call = hc_call_begin(__func__);
    hc_tensor_desc *d =
        hc_call_ok(&call) ? hc_object_create(sizeof *d, hc_tensor_desc_destroy) : NULL;
    if (d) {
        d->type = dataType;
        d->format = format;
        call.status = set_shape(&d->origin, numDims, dims);
    }
    return hc_finish_create(&call, HC_HANDLE_TENSOR_DESC, d);
}

void aclDestroyTensorDesc(const aclTensorDesc *desc) {
    hc_call call = hc_call_begin(__func__);
    if (desc)
        hc_finish_destroy(&call, HC_HANDLE_TENSOR_DESC, desc);
    else
        hc_call_end(&call);
}

/* The body of a getter that has no status: `value` may use `d`. */
#define RETURN_PROPERTY(type, value, fallback)                                                     \
    hc_call call = hc_call_begin(__func__);                                                        \
    const hc_tensor_desc *d = hc_arg(&call, HC_HANDLE_TENSOR_DESC, desc);                          \
    type result = d ? (value) : (fallback);                                                        \
    hc_call_end(&call);                                                                            \
    return result

aclDataType aclGetTensorDescType(const aclTensorDesc *desc) {
    RETURN_PROPERTY(aclDataType, d->type, ACL_DT_UNDEFINED);
}

aclFormat aclGetTensorDescFormat(const aclTensorDesc *desc) {
    RETURN_PROPERTY(aclFormat, d->format, ACL_FORMAT_UNDEFINED);
}

size_t aclGetTensorDescSize(const aclTensorDesc *desc) {
    RETURN_PROPERTY(size_t, scaled_count(&d->origin, hc_dtype_size(d->type)), 0);
}

size_t aclGetTensorDescElementCount(const aclTensorDesc *desc) {
    RETURN_PROPERTY(size_t, scaled_count(&d->origin, 1), 0);
}

size_t aclGetTensorDescNumDims(const aclTensorDesc *desc) {
    RETURN_PROPERTY(size_t, rank_of(&d->origin), 0);
}

int64_t aclGetTensorDescDim(const aclTensorDesc *desc, size_t index) {
    RETURN_PROPERTY(int64_t, index < d->origin.rank ? d->origin.dims[index] : -1, -1);
}

const char *aclGetTensorDescName(aclTensorDesc *desc) {
    RETURN_PROPERTY(const char *, d->name ? d->name : "", "");
}

/* A description that a caller created is a list of one. */
aclTensorDesc *aclGetTensorDescByIndex(aclTensorDesc *desc, size_t index) {
    RETURN_PROPERTY(aclTensorDesc *, index == 0 ? desc : NULL, NULL);
}

void *aclGetTensorDescAddress(const aclTensorDesc *desc) {
    RETURN_PROPERTY(void *, d->constant, NULL);
}

aclError aclGetTensorDescDimV2(const aclTensorDesc *desc, size_t index, int64_t *dimSize) {
    hc_call call = hc_call_begin(__func__);
    const hc_tensor_desc *d = hc_arg(&call, HC_HANDLE_TENSOR_DESC, desc);
    HC_EXPECT(&call, index < d->origin.rank, "there is no dimension %zu at rank %zu", index,
              d->origin.rank);
    return HC_FINISH_WITH(&call, dimSize, d->origin.dims[index]);
}

aclError aclGetTensorDescDimRange(const aclTensorDesc *desc, size_t index, size_t dimRangeNum,
                                  int64_t *dimRange) {
    hc_call call = hc_call_begin(__func__);
    const hc_tensor_desc *d = hc_arg(&call, HC_HANDLE_TENSOR_DESC, desc);
    HC_EXPECT(&call, index < d->range_count, "dimension %zu has no range", index);
    HC_EXPECT(&call, dimRange && dimRangeNum >= ACL_TENSOR_SHAPE_RANGE_NUM,
              "dimRange needs room for two values");
    if (hc_call_ok(&call)) memcpy(dimRange, d->ranges[index], sizeof *d->ranges);
    return hc_call_end(&call);
}

void aclSetTensorDescName(aclTensorDesc *desc, const char *name) {
    hc_call call = hc_call_begin(__func__);
    hc_tensor_desc *d = hc_arg(&call, HC_HANDLE_TENSOR_DESC, desc);
    HC_NOT_NULL(&call, name);
    HC_FINISH(&call, replace(&d->name, name, strlen(name) + 1));
}

/* Data always lies in its original format and shape, so those of the storage are not kept. */
aclError aclSetTensorFormat(aclTensorDesc *desc, aclFormat format) {
    hc_call call = hc_call_begin(__func__);
    hc_arg(&call, HC_HANDLE_TENSOR_DESC, desc);
    (void)format;
    return hc_call_end(&call);
}

aclError aclSetTensorShape(aclTensorDesc *desc, int numDims, const int64_t *dims) {
    hc_call call = hc_call_begin(__func__);
    hc_arg(&call, HC_HANDLE_TENSOR_DESC, desc);
    return HC_FINISH(&call, check_shape(numDims, dims));
}

aclError aclSetTensorShapeRange(aclTensorDesc *desc, size_t dimsCount,
                                int64_t dimsRange[][ACL_TENSOR_SHAPE_RANGE_NUM]) {
    hc_call call = hc_call_begin(__func__);
    hc_tensor_desc *d = hc_arg(&call, HC_HANDLE_TENSOR_DESC, desc);
    HC_NOT_NULL(&call, dimsRange);
    HC_EXPECT(&call, dimsCount == d->origin.rank, "there are %zu ranges for %zu dimensions",
              dimsCount, d->origin.rank);
    HC_STEP(&call, replace(&d->ranges, dimsRange, dimsCount * sizeof *dimsRange));
    return HC_FINISH_SETTING(&call, d->range_count, dimsCount);
}

aclError aclSetTensorConst(aclTensorDesc *desc, void *dataBuffer, size_t length) {
    hc_call call = hc_call_begin(__func__);
    hc_tensor_desc *d = hc_arg(&call, HC_HANDLE_TENSOR_DESC, desc);
    HC_EXPECT(&call, dataBuffer && length > 0, "there is no data");
    HC_STEP(&call, replace(&d->constant, dataBuffer, length));
    return HC_FINISH_SETTING(&call, d->constant_size, length);
}

aclError aclSetTensorPlaceMent(aclTensorDesc *desc, aclMemType memType) {
    hc_call call = hc_call_begin(__func__);
    hc_tensor_desc *d = hc_arg(&call, HC_HANDLE_TENSOR_DESC, desc);
    HC_EXPECT(&call, (unsigned)memType <= ACL_MEMTYPE_HOST_COMPILE_INDEPENDENT,
              "%d is not a placement", memType);
    return HC_FINISH_SETTING(&call, d->placement, memType);
}
