#include "ops/dtype.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [ACL_FLOAT] = {"float32", 4},
    [ACL_FLOAT16] = {"float16", 2},
    [ACL_BF16] = {"bfloat16", 2},
    [ACL_DOUBLE] = {"float64", 8},
    [ACL_INT8] = {"int8", 1},
    [ACL_UINT8] = {"uint8", 1},
    [ACL_INT16] = {"int16", 2},
    [ACL_UINT16] = {"uint16", 2},
    [ACL_INT32] = {"int32", 4},
    [ACL_UINT32] = {"uint32", 4},
    [ACL_INT64] = {"int64", 8},
    [ACL_UINT64] = {"uint64", 8},
    [ACL_BOOL] = {"bool", 1},
    [ACL_STRING] = {"string", 0},
    [ACL_COMPLEX32] = {"complex32", 4},
    [ACL_COMPLEX64] = {"complex64", 8},
    [ACL_COMPLEX128] = {"complex128", 16},
    [ACL_INT4] = {"int4", 1},
    [ACL_UINT1] = {"uint1", 1},
    [ACL_HIFLOAT8] = {"hifloat8", 1},
    [ACL_FLOAT8_E5M2] = {"float8_e5m2", 1},
    [ACL_FLOAT8_E4M3FN] = {"float8_e4m3fn", 1},
    [ACL_FLOAT8_E8M0] = {"float8_e8m0", 1},
    [ACL_FLOAT6_E3M2] = {"float6_e3m2", 1},
    [ACL_FLOAT6_E2M3] = {"float6_e2m3", 1},
    [ACL_FLOAT4_E2M1] = {"float4_e2m1", 1},
    [ACL_FLOAT4_E1M2] = {"float4_e1m2", 1},
};

size_t hc_dtype_size(hc_dtype dtype) {
    return (unsigned)dtype < HC_COUNT(types) ? types[dtype].size : 0;
}

const char *hc_dtype_name(hc_dtype dtype) {
    return (unsigned)dtype < HC_COUNT(types) && types[dtype].name ? types[dtype].name
                                                                  : "an unknown type";
}

static bool is_unsigned(hc_dtype dtype) {
    return hc_dtype_in(dtype, HC_TYPE(ACL_UINT8) | HC_TYPE(ACL_UINT16) | HC_TYPE(ACL_UINT32) |
                                  HC_TYPE(ACL_UINT64));
}

int64_t hc_dtype_limit(hc_dtype dtype, bool greatest) {
    if (dtype == ACL_BOOL) return greatest;
    int64_t top = INT64_MAX >> (64 - 8 * hc_dtype_size(dtype) - is_unsigned(dtype)) % 64;
    return greatest ? top : is_unsigned(dtype) ? 0 : -top - 1;
}

hc_dtype hc_dtype_promote(hc_dtype a, hc_dtype b) {
    if (a == b || b == ACL_BOOL) return a;
    if (a == ACL_BOOL) return b;
    if (hc_dtype_is_float(a) != hc_dtype_is_float(b)) return hc_dtype_is_float(a) ? a : b;
    hc_dtype wide = hc_dtype_size(a) >= hc_dtype_size(b) ? a : b, narrow = wide == a ? b : a;
    bool same_size = hc_dtype_size(a) == hc_dtype_size(b);
    if (hc_dtype_is_float(a)) return same_size ? ACL_FLOAT : wide;
    if (is_unsigned(wide) == is_unsigned(narrow) || (!same_size && !is_unsigned(wide))) return wide;
    return hc_dtype_size(wide) == 1 ? ACL_INT16 : hc_dtype_size(wide) == 2 ? ACL_INT32 : ACL_INT64;
}
