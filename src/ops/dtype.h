/* Element types, which are ACL's, and what is known of each. */
#pragma once

#include "acl/acl_base.h"
#include "base/status.h"

typedef aclDataType hc_dtype;

/* The types of ONNX that ACL lacks, or that it packs several to a byte. Each of these has a byte to
 * itself, with its bits at the low end. Models store the numbers, which are 32 more than ONNX's. */
#define HC_FLOAT8_E4M3FNUZ ((hc_dtype)50)
#define HC_FLOAT8_E5M2FNUZ ((hc_dtype)52)
#define HC_UINT4 ((hc_dtype)53)
#define HC_INT4 ((hc_dtype)54)
#define HC_FLOAT4_E2M1 ((hc_dtype)55)
#define HC_UINT2 ((hc_dtype)57)
#define HC_INT2 ((hc_dtype)58)
#define HC_FLOAT6_E2M3 ((hc_dtype)59)
#define HC_FLOAT6_E3M2 ((hc_dtype)60)

enum { HC_DTYPE_LIMIT = HC_FLOAT6_E3M2 + 1 };

/* In PyTorch's order: of two operands, the later category decides the result's. */
typedef enum hc_category {
    HC_CATEGORY_NONE, /* not a number */
    HC_CATEGORY_BOOL,
    HC_CATEGORY_INTEGER,
    HC_CATEGORY_FLOAT,
    HC_CATEGORY_COMPLEX,
} hc_category;

/* The types that arithmetic is done in. */
typedef enum hc_compute { HC_F32, HC_F64, HC_I64, HC_COMPUTE_COUNT } hc_compute;

typedef struct hc_dtype_traits {
    const char *name;
    int bits; /* 0 if the size is not fixed */
    hc_category category;
    bool is_unsigned;
    hc_compute compute;    /* of a complex type: for each part */
    hc_dtype part;         /* of a complex type */
    double largest_finite; /* of a float that has arithmetic */
} hc_dtype_traits;

/* The last row stands for every value that is not a type. */
extern const hc_dtype_traits hc_dtype_table[HC_DTYPE_LIMIT + 1];

static inline const hc_dtype_traits *hc_traits(hc_dtype dtype) {
    return &hc_dtype_table[(unsigned)dtype < HC_DTYPE_LIMIT ? dtype : (hc_dtype)HC_DTYPE_LIMIT];
}

/* In bytes, rounded up. */
static inline size_t hc_dtype_size(hc_dtype dtype) {
    return ((size_t)hc_traits(dtype)->bits + 7) / 8;
}

const char *hc_dtype_name(hc_dtype dtype);
/* The least or greatest value of bool or of one of HC_INTEGERS. */
int64_t hc_dtype_limit(hc_dtype dtype, bool greatest);
/* PyTorch's rule for two tensors. */
hc_dtype hc_dtype_promote(hc_dtype a, hc_dtype b);

/* ---- Sets of types ---- */

typedef uint64_t hc_dtypes;

#define HC_TYPE(dtype) ((hc_dtypes)1 << (dtype))
#define HC_HALVES (HC_TYPE(ACL_FLOAT16) | HC_TYPE(ACL_BF16))
#define HC_NARROW_FLOATS (HC_HALVES | HC_TYPE(ACL_FLOAT))
#define HC_FLOATS (HC_NARROW_FLOATS | HC_TYPE(ACL_DOUBLE))
#define HC_INDICES (HC_TYPE(ACL_INT32) | HC_TYPE(ACL_INT64))
#define HC_INTEGERS                                                                                \
    (HC_INDICES | HC_TYPE(ACL_INT8) | HC_TYPE(ACL_UINT8) | HC_TYPE(ACL_INT16) |                    \
     HC_TYPE(ACL_UINT16) | HC_TYPE(ACL_UINT32))
#define HC_MASKS (HC_TYPE(ACL_BOOL) | HC_TYPE(ACL_UINT8))
#define HC_NUMBERS (HC_FLOATS | HC_INTEGERS)
#define HC_ARITHMETIC (HC_NUMBERS | HC_TYPE(ACL_BOOL))
/* uint64 does not fit the signed arithmetic, so it can only be moved and cast. */
#define HC_STORABLE (HC_ARITHMETIC | HC_TYPE(ACL_UINT64))
/* Only eager programs have these. See compose/complex.h. */
#define HC_COMPLEX (HC_TYPE(ACL_COMPLEX32) | HC_TYPE(ACL_COMPLEX64) | HC_TYPE(ACL_COMPLEX128))
/* No kernel takes these. They can be copied, seen as bytes. */
#define HC_ONLY_MOVABLE                                                                            \
    (HC_TYPE(ACL_HIFLOAT8) | HC_TYPE(ACL_FLOAT8_E5M2) | HC_TYPE(ACL_FLOAT8_E4M3FN) |               \
     HC_TYPE(ACL_FLOAT8_E8M0))

/* A model can move, cast and quantise these, as ops/low_bit.h describes. They have no arithmetic.
 */
#define HC_LOW_BIT_INTEGERS                                                                        \
    (HC_TYPE(HC_INT4) | HC_TYPE(HC_UINT4) | HC_TYPE(HC_INT2) | HC_TYPE(HC_UINT2))
#define HC_LOW_BIT_FLOATS                                                                          \
    (HC_TYPE(ACL_FLOAT8_E4M3FN) | HC_TYPE(HC_FLOAT8_E4M3FNUZ) | HC_TYPE(ACL_FLOAT8_E5M2) |         \
     HC_TYPE(HC_FLOAT8_E5M2FNUZ) | HC_TYPE(ACL_FLOAT8_E8M0) | HC_TYPE(HC_FLOAT6_E2M3) |            \
     HC_TYPE(HC_FLOAT6_E3M2) | HC_TYPE(HC_FLOAT4_E2M1))
#define HC_LOW_BIT (HC_LOW_BIT_INTEGERS | HC_LOW_BIT_FLOATS)
#define HC_MODEL_TYPES (HC_STORABLE | HC_LOW_BIT)

static inline bool hc_dtype_in(hc_dtype dtype, hc_dtypes set) {
    return (unsigned)dtype < HC_DTYPE_LIMIT && (set & HC_TYPE(dtype));
}

static inline bool hc_dtype_is_float(hc_dtype dtype) {
    return hc_dtype_in(dtype, HC_FLOATS);
}

static inline bool hc_dtype_is_complex(hc_dtype dtype) {
    return hc_dtype_in(dtype, HC_COMPLEX);
}

/* The type of each part of a complex type. Any other type is its own. */
static inline hc_dtype hc_real_dtype(hc_dtype dtype) {
    return hc_dtype_is_complex(dtype) ? hc_traits(dtype)->part : dtype;
}

/* The complex type for parts of this one: complex64, unless it is float16 or float64. */
static inline hc_dtype hc_complex_dtype(hc_dtype part) {
    if (part == ACL_FLOAT16) return ACL_COMPLEX32;
    return part == ACL_DOUBLE ? ACL_COMPLEX128 : ACL_COMPLEX64;
}

/* The types that C has, and its name for each. */
// clang-format off
#define HC_PLAIN_DTYPES(X) \
    X(ACL_FLOAT, float) X(ACL_DOUBLE, double) X(ACL_INT8, int8_t) X(ACL_UINT8, uint8_t) \
    X(ACL_INT16, int16_t) X(ACL_UINT16, uint16_t) X(ACL_INT32, int32_t) X(ACL_UINT32, uint32_t) \
    X(ACL_INT64, int64_t) X(ACL_UINT64, uint64_t)
// clang-format on

/* ---- Arithmetic ---- */

static inline hc_compute hc_compute_for(hc_dtype dtype) {
    return hc_traits(dtype)->compute;
}

static inline hc_dtype hc_compute_dtype(hc_compute compute) {
    return compute == HC_F32 ? ACL_FLOAT : compute == HC_F64 ? ACL_DOUBLE : ACL_INT64;
}

static inline int64_t hc_compute_size(hc_compute compute) {
    return compute == HC_F32 ? 4 : 8;
}

/* A number that keeps every bit, whether it was given as a real or as an integer. */
typedef struct hc_scalar {
    union {
        double real;
        int64_t integer;
    };
    bool is_integer;
} hc_scalar;

static inline double hc_scalar_real(hc_scalar scalar) {
    return scalar.is_integer ? (double)scalar.integer : scalar.real;
}

/* A real loses its fraction, and is 0 if it is out of range. */
static inline int64_t hc_scalar_integer(hc_scalar scalar) {
    if (scalar.is_integer) return scalar.integer;
    return scalar.real >= -0x1p63 && scalar.real < 0x1p63 ? (int64_t)scalar.real : 0;
}
