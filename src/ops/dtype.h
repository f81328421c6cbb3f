/* Element types, which are ACL's, and the three types that arithmetic is done in. */
#pragma once

#include "acl/acl_base.h"
#include "base/status.h"

typedef aclDataType hc_dtype;

/* name, storage. The two 16-bit floats and bool need conversions of their own. */
// clang-format off
#define HC_PLAIN_DTYPES(X) \
    X(ACL_FLOAT, float) X(ACL_DOUBLE, double) X(ACL_INT8, int8_t) X(ACL_UINT8, uint8_t) \
    X(ACL_INT16, int16_t) X(ACL_UINT16, uint16_t) X(ACL_INT32, int32_t) X(ACL_UINT32, uint32_t) \
    X(ACL_INT64, int64_t) X(ACL_UINT64, uint64_t)
// clang-format on

enum { HC_DTYPE_LIMIT = ACL_INT4 + 1 };

/* Sets of types. */
#define HC_TYPE(dtype) (UINT32_C(1) << (dtype))
#define HC_NARROW_FLOATS (HC_TYPE(ACL_FLOAT) | HC_TYPE(ACL_FLOAT16) | HC_TYPE(ACL_BF16))
#define HC_FLOATS (HC_NARROW_FLOATS | HC_TYPE(ACL_DOUBLE))
#define HC_INDICES (HC_TYPE(ACL_INT32) | HC_TYPE(ACL_INT64))
#define HC_INTEGERS                                                                                \
    (HC_INDICES | HC_TYPE(ACL_INT8) | HC_TYPE(ACL_UINT8) | HC_TYPE(ACL_INT16) |                    \
     HC_TYPE(ACL_UINT16) | HC_TYPE(ACL_UINT32))
#define HC_NUMBERS (HC_FLOATS | HC_INTEGERS)
#define HC_ARITHMETIC (HC_NUMBERS | HC_TYPE(ACL_BOOL))
/* uint64 does not fit the signed arithmetic, so it can only be moved and cast. */
#define HC_STORABLE (HC_ARITHMETIC | HC_TYPE(ACL_UINT64))

static inline bool hc_dtype_in(hc_dtype dtype, uint32_t set) {
    return (unsigned)dtype < HC_DTYPE_LIMIT && set >> dtype & 1;
}

static inline bool hc_dtype_is_float(hc_dtype dtype) {
    return hc_dtype_in(dtype, HC_FLOATS);
}

/* In bytes, rounded up. 0 for a type with no fixed size. */
size_t hc_dtype_size(hc_dtype dtype);
const char *hc_dtype_name(hc_dtype dtype);
/* The least or greatest value of bool or of one of HC_INTEGERS. */
int64_t hc_dtype_limit(hc_dtype dtype, bool greatest);
/* PyTorch's rule for two tensors. */
hc_dtype hc_dtype_promote(hc_dtype a, hc_dtype b);

typedef enum hc_compute { HC_F32, HC_F64, HC_I64, HC_COMPUTE_COUNT } hc_compute;

static inline hc_compute hc_compute_for(hc_dtype dtype) {
    return dtype == ACL_DOUBLE ? HC_F64 : hc_dtype_is_float(dtype) ? HC_F32 : HC_I64;
}

static inline hc_dtype hc_compute_dtype(hc_compute compute) {
    return compute == HC_F32 ? ACL_FLOAT : compute == HC_F64 ? ACL_DOUBLE : ACL_INT64;
}

static inline int64_t hc_compute_size(hc_compute compute) {
    return compute == HC_F32 ? 4 : 8;
}
