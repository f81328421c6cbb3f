/* Scalars, arrays and lists. */
#include <string.h>

#include "api/aclnn_call.h"

static void *create(const char *name, hc_handle_kind kind, const void *value, uint64_t count,
                    size_t item_size, hc_dtype dtype) {
    hc_call call = hc_aclnn_begin(name);
    if (count > 0) HC_NOT_NULL(&call, value);
    HC_EXPECT(&call, item_size > 0, "dataType cannot be %s", hc_dtype_name(dtype));
    HC_EXPECT(&call, count <= INT32_MAX, "size is %llu, which is too large",
              (unsigned long long)count);

    hc_array *array = NULL;
    if (hc_call_ok(&call)) array = hc_object_create(sizeof *array + count * item_size, hc_free);
    if (array) {
        array->dtype = dtype;
        array->count = count;
        if (count) memcpy(array->items, value, count * item_size);
    }
    return hc_finish_create(&call, kind, array);
}

static aclnnStatus get_size(const char *name, hc_handle_kind kind, const void *handle,
                            uint64_t *size) {
    hc_call call = hc_aclnn_begin(name);
    const hc_array *array = hc_arg(&call, kind, handle);
    return HC_FINISH_WITH(&call, size, array->count);
}

static aclnnStatus destroy_list(const char *name, hc_handle_kind kind, hc_handle_kind member_kind,
                                const void *handle) {
    hc_call call = hc_aclnn_begin(name);
    if (!handle) return hc_call_end(&call);

    const hc_array *list = hc_arg(&call, kind, handle);
    /* A member may be NULL, or listed twice. */
    for (size_t i = 0; list && i < list->count; i++)
        hc_handle_close(member_kind, hc_list_member(list, i));
    return hc_finish_destroy(&call, kind, handle);
}

aclScalar *aclCreateScalar(void *value, aclDataType dataType) {
    return create(__func__, HC_HANDLE_SCALAR, value, 1, hc_dtype_size(dataType), dataType);
}

aclnnStatus aclDestroyScalar(const aclScalar *scalar) {
    return hc_aclnn_destroy(__func__, HC_HANDLE_SCALAR, scalar);
}

aclIntArray *aclCreateIntArray(const int64_t *value, uint64_t size) {
    return create(__func__, HC_HANDLE_INT_ARRAY, value, size, sizeof *value, ACL_DT_UNDEFINED);
}

aclnnStatus aclGetIntArraySize(const aclIntArray *array, uint64_t *size) {
    return get_size(__func__, HC_HANDLE_INT_ARRAY, array, size);
}

aclnnStatus aclDestroyIntArray(const aclIntArray *array) {
    return hc_aclnn_destroy(__func__, HC_HANDLE_INT_ARRAY, array);
}

aclFloatArray *aclCreateFloatArray(const float *value, uint64_t size) {
    return create(__func__, HC_HANDLE_FLOAT_ARRAY, value, size, sizeof *value, ACL_DT_UNDEFINED);
}

aclnnStatus aclGetFloatArraySize(const aclFloatArray *array, uint64_t *size) {
    return get_size(__func__, HC_HANDLE_FLOAT_ARRAY, array, size);
}

aclnnStatus aclDestroyFloatArray(const aclFloatArray *array) {
    return hc_aclnn_destroy(__func__, HC_HANDLE_FLOAT_ARRAY, array);
}

aclBoolArray *aclCreateBoolArray(const bool *value, uint64_t size) {
    return create(__func__, HC_HANDLE_BOOL_ARRAY, value, size, sizeof *value, ACL_DT_UNDEFINED);
}

aclnnStatus aclGetBoolArraySize(const aclBoolArray *array, uint64_t *size) {
    return get_size(__func__, HC_HANDLE_BOOL_ARRAY, array, size);
}

aclnnStatus aclDestroyBoolArray(const aclBoolArray *array) {
    return hc_aclnn_destroy(__func__, HC_HANDLE_BOOL_ARRAY, array);
}

aclTensorList *aclCreateTensorList(const aclTensor *const *value, uint64_t size) {
    return create(__func__, HC_HANDLE_TENSOR_LIST, value, size, sizeof(void *), ACL_DT_UNDEFINED);
}

aclnnStatus aclGetTensorListSize(const aclTensorList *tensorList, uint64_t *size) {
    return get_size(__func__, HC_HANDLE_TENSOR_LIST, tensorList, size);
}

aclnnStatus aclDestroyTensorList(const aclTensorList *array) {
    return destroy_list(__func__, HC_HANDLE_TENSOR_LIST, HC_HANDLE_TENSOR, array);
}

aclScalarList *aclCreateScalarList(const aclScalar *const *value, uint64_t size) {
    return create(__func__, HC_HANDLE_SCALAR_LIST, value, size, sizeof(void *), ACL_DT_UNDEFINED);
}

aclnnStatus aclGetScalarListSize(const aclScalarList *scalarList, uint64_t *size) {
    return get_size(__func__, HC_HANDLE_SCALAR_LIST, scalarList, size);
}

aclnnStatus aclDestroyScalarList(const aclScalarList *array) {
    return destroy_list(__func__, HC_HANDLE_SCALAR_LIST, HC_HANDLE_SCALAR, array);
}
