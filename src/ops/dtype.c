#include "ops/dtype.h"

#include <assert.h>
#include <float.h>

_Static_assert(HC_DTYPE_LIMIT <= 8 * sizeof(hc_dtypes), "a set has a bit for each type");

#define TYPE(text, width, kind, arithmetic, ...)                                                   \
    { .name = (text), .bits = (width), .category = (kind), .compute = (arithmetic), __VA_ARGS__ }
#define SIGNED(text, width) TYPE(text, width, HC_CATEGORY_INTEGER, HC_I64, )
#define UNSIGNED(text, width) TYPE(text, width, HC_CATEGORY_INTEGER, HC_I64, .is_unsigned = true)
#define FLOAT(text, width, arithmetic, largest)                                                    \
    TYPE(text, width, HC_CATEGORY_FLOAT, arithmetic, .largest_finite = (largest))
#define SMALL_FLOAT(text, width) TYPE(text, width, HC_CATEGORY_FLOAT, HC_F32, )
#define COMPLEX(text, width, arithmetic, part_dtype)                                               \
    TYPE(text, width, HC_CATEGORY_COMPLEX, arithmetic, .part = (part_dtype))

const hc_dtype_traits hc_dtype_table[] = {
    [ACL_BOOL] = TYPE("bool", 8, HC_CATEGORY_BOOL, HC_I64, .is_unsigned = true),
    [ACL_INT4] = SIGNED("int4", 4),
    [ACL_INT8] = SIGNED("int8", 8),
    [ACL_INT16] = SIGNED("int16", 16),
    [ACL_INT32] = SIGNED("int32", 32),
    [ACL_INT64] = SIGNED("int64", 64),
    [ACL_UINT1] = UNSIGNED("uint1", 1),
    [ACL_UINT8] = UNSIGNED("uint8", 8),
    [ACL_UINT16] = UNSIGNED("uint16", 16),
    [ACL_UINT32] = UNSIGNED("uint32", 32),
    [ACL_UINT64] = UNSIGNED("uint64", 64),
    [ACL_FLOAT16] = FLOAT("float16", 16, HC_F32, 0x1.ffcp15),
    [ACL_BF16] = FLOAT("bfloat16", 16, HC_F32, 0x1.fep127),
    [ACL_FLOAT] = FLOAT("float32", 32, HC_F32, FLT_MAX),
    [ACL_DOUBLE] = FLOAT("float64", 64, HC_F64, DBL_MAX),
    [ACL_HIFLOAT8] = SMALL_FLOAT("hifloat8", 8),
    [ACL_FLOAT8_E5M2] = SMALL_FLOAT("float8_e5m2", 8),
    [ACL_FLOAT8_E4M3FN] = SMALL_FLOAT("float8_e4m3fn", 8),
    [ACL_FLOAT8_E8M0] = SMALL_FLOAT("float8_e8m0", 8),
    [ACL_FLOAT6_E3M2] = SMALL_FLOAT("float6_e3m2", 6),
    [ACL_FLOAT6_E2M3] = SMALL_FLOAT("float6_e2m3", 6),
    [ACL_FLOAT4_E2M1] = SMALL_FLOAT("float4_e2m1", 4),
    [ACL_FLOAT4_E1M2] = SMALL_FLOAT("float4_e1m2", 4),
    [ACL_COMPLEX32] = COMPLEX("complex32", 32, HC_F32, ACL_FLOAT16),
    [ACL_COMPLEX64] = COMPLEX("complex64", 64, HC_F32, ACL_FLOAT),
    [ACL_COMPLEX128] = COMPLEX("complex128", 128, HC_F64, ACL_DOUBLE),
    [HC_INT2] = SIGNED("int2", 2),
    [HC_INT4] = SIGNED("int4", 4),
    [HC_UINT2] = UNSIGNED("uint2", 2),
    [HC_UINT4] = UNSIGNED("uint4", 4),
    [HC_FLOAT8_E4M3FNUZ] = SMALL_FLOAT("float8_e4m3fnuz", 8),
    [HC_FLOAT8_E5M2FNUZ] = SMALL_FLOAT("float8_e5m2fnuz", 8),
    [HC_FLOAT6_E2M3] = SMALL_FLOAT("float6_e2m3", 6),
    [HC_FLOAT6_E3M2] = SMALL_FLOAT("float6_e3m2", 6),
    [HC_FLOAT4_E2M1] = SMALL_FLOAT("float4_e2m1", 4),
    [ACL_STRING] = {.name = "string"},
    [HC_DTYPE_LIMIT] = {0},
};

const char *hc_dtype_name(hc_dtype dtype) {
    const char *name = hc_traits(dtype)->name;
    return name ? name : "an unknown type";
}

int64_t hc_dtype_limit(hc_dtype dtype, bool greatest) {
    if (dtype == ACL_BOOL) return greatest;
    const hc_dtype_traits *traits = hc_traits(dtype);
    assert(traits->category == HC_CATEGORY_INTEGER);

    int value_bits = HC_MIN(traits->is_unsigned ? traits->bits : traits->bits - 1, 63);
    int64_t top = INT64_MAX >> (63 - value_bits);
    if (greatest) return top;
    return traits->is_unsigned ? 0 : -top - 1;
}

static hc_dtype promote_integers(hc_dtype wide, hc_dtype narrow) {
    const hc_dtype_traits *w = hc_traits(wide), *n = hc_traits(narrow);
    bool holds_both = w->is_unsigned == n->is_unsigned || (w->bits > n->bits && !w->is_unsigned);
    if (holds_both) return wide;
    return w->bits == 8 ? ACL_INT16 : w->bits == 16 ? ACL_INT32 : ACL_INT64;
}

hc_dtype hc_dtype_promote(hc_dtype a, hc_dtype b) {
    const hc_dtype_traits *first = hc_traits(a), *second = hc_traits(b);
    if (a == b) return a;
    if (hc_dtype_is_complex(a) || hc_dtype_is_complex(b))
        return hc_complex_dtype(hc_dtype_promote(hc_real_dtype(a), hc_real_dtype(b)));
    if (first->category != second->category) return first->category > second->category ? a : b;

    hc_dtype wide = first->bits >= second->bits ? a : b, narrow = wide == a ? b : a;
    if (first->category == HC_CATEGORY_INTEGER) return promote_integers(wide, narrow);
    return first->bits == second->bits ? ACL_FLOAT : wide; /* float16 with bfloat16 */
}
