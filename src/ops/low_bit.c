#include "ops/low_bit.h"

#include <assert.h>
#include <limits.h>
#include <math.h>

#include "base/half.h"

/* ---- Floats with a sign and a mantissa ---- */

/* What the codes that are not finite numbers stand for. */
typedef enum specials {
    NO_SPECIALS,
    NAN_AT_THE_TOP,     /* the one code above the largest number */
    NAN_FOR_MINUS_ZERO, /* and so there is one zero */
    INFINITY_THEN_NANS, /* as in IEEE 754 */
} specials;

typedef struct float_format {
    int mantissa_bits, bias;
    int largest_code; /* of a finite number, without its sign */
    specials specials;
} float_format;

static const float_format formats[HC_DTYPE_LIMIT] = {
    [ACL_FLOAT8_E4M3FN] = {3, 7, 0x7e, NAN_AT_THE_TOP},
    [HC_FLOAT8_E4M3FNUZ] = {3, 8, 0x7f, NAN_FOR_MINUS_ZERO},
    [ACL_FLOAT8_E5M2] = {2, 15, 0x7b, INFINITY_THEN_NANS},
    [HC_FLOAT8_E5M2FNUZ] = {2, 16, 0x7f, NAN_FOR_MINUS_ZERO},
    [HC_FLOAT6_E2M3] = {3, 1, 0x1f, NO_SPECIALS},
    [HC_FLOAT6_E3M2] = {2, 3, 0x1f, NO_SPECIALS},
    [HC_FLOAT4_E2M1] = {1, 1, 0x7, NO_SPECIALS},
};

static int sign_bit_of(hc_dtype dtype) {
    return 1 << (hc_traits(dtype)->bits - 1);
}

/* For the exponents of normal floats. */
static float two_to_the(int exponent) {
    return hc_bits_float((uint32_t)(exponent + 127) << 23);
}

static float decode_float(int code, hc_dtype dtype) {
    const float_format *f = &formats[dtype];
    int sign = code & sign_bit_of(dtype), size = code & (sign_bit_of(dtype) - 1);
    if (f->specials == NAN_FOR_MINUS_ZERO && sign && size == 0) return NAN;

    int leading_one = 1 << f->mantissa_bits, exponent = size >> f->mantissa_bits;
    int significand = size % leading_one + (exponent > 0 ? leading_one : 0);
    float x = (float)significand * two_to_the(HC_MAX(exponent, 1) - f->bias - f->mantissa_bits);
    if (size > f->largest_code) {
        bool is_infinite = f->specials == INFINITY_THEN_NANS && size == f->largest_code + 1;
        x = is_infinite ? INFINITY : NAN;
    }
    return sign ? -x : x;
}

/* The code of the nearest number, as if the exponent had no upper limit. */
static int round_magnitude(double magnitude, const float_format *f) {
    const double beyond_every_format = 0x1p20, least_normal = two_to_the(1 - f->bias);
    magnitude = fmin(magnitude, beyond_every_format);
    int exponent = ilogb(fmax(magnitude, least_normal));
    int significand = (int)rint(magnitude * two_to_the(f->mantissa_bits - exponent));

    /* A leading one adds 1 to the exponent's field, and a subnormal number has none. */
    return ((exponent + f->bias - 1) << f->mantissa_bits) + significand;
}

/* A type with no NaN gives a zero of the other sign, as NumPy's ml_dtypes does. */
static int encode_nan(int sign, hc_dtype dtype) {
    int sign_bit = sign_bit_of(dtype);
    switch (formats[dtype].specials) {
    case NO_SPECIALS: return sign ^ sign_bit;
    case NAN_FOR_MINUS_ZERO: return sign_bit;
    default: return sign | (sign_bit - 1);
    }
}

static int encode_float(double x, hc_dtype dtype, bool saturates) {
    const float_format *f = &formats[dtype];
    int sign = signbit(x) ? sign_bit_of(dtype) : 0;
    if (isnan(x)) return encode_nan(sign, dtype);

    int size = round_magnitude(fabs(x), f);
    if (size == 0 && f->specials == NAN_FOR_MINUS_ZERO) return 0;
    if (size <= f->largest_code) return sign | size;

    if (saturates || f->specials == NO_SPECIALS) return sign | f->largest_code;
    if (f->specials == INFINITY_THEN_NANS) return sign | (f->largest_code + 1);
    return encode_nan(sign, dtype);
}

/* ---- Powers of two ---- */

enum { POWER_BIAS = 127, POWER_NAN = 0xff };

static double decode_power(int code) {
    return code == POWER_NAN ? NAN : ldexp(1, code - POWER_BIAS);
}

/* The sign is dropped. */
static int encode_power(double x, hc_narrowing how) {
    const double least = decode_power(0), greatest = decode_power(POWER_NAN - 1);
    double magnitude = fabs(x), kept = fmin(fmax(magnitude, least), greatest);
    if (isnan(x) || (kept != magnitude && !how.saturates)) return POWER_NAN;

    int exponent = ilogb(kept);
    double significand = ldexp(kept, -exponent);
    if (how.power_rounding == HC_POWER_ABOVE && significand > 1) exponent++;
    if (how.power_rounding == HC_POWER_NEAREST && significand >= 1.5) exponent++;
    return exponent + POWER_BIAS;
}

uint8_t hc_narrow_float(double x, hc_dtype dtype, hc_narrowing how) {
    assert(hc_dtype_in(dtype, HC_LOW_BIT_FLOATS));
    if (dtype == ACL_FLOAT8_E8M0) return (uint8_t)encode_power(x, how);
    return (uint8_t)encode_float(x, dtype, how.saturates);
}

/* ---- Any of the types ---- */

static int mask_of(int bits) {
    return (1 << bits) - 1;
}

static double decode(int code, hc_dtype dtype) {
    if (dtype == ACL_FLOAT8_E8M0) return decode_power(code);
    if (hc_dtype_in(dtype, HC_LOW_BIT_FLOATS)) return decode_float(code, dtype);

    int sign_bit = hc_traits(dtype)->is_unsigned ? 0 : sign_bit_of(dtype);
    return ((code & mask_of(hc_traits(dtype)->bits)) ^ sign_bit) - sign_bit;
}

/* ONNX's text leaves a float that is out of range undefined, and its tests have 0. */
static uint8_t encode_integer(hc_scalar x, hc_dtype dtype) {
    int64_t whole = hc_scalar_integer(x);
    bool fits = whole >= hc_dtype_limit(dtype, false) && whole <= hc_dtype_limit(dtype, true);
    return fits || x.is_integer ? (uint8_t)(whole & mask_of(hc_traits(dtype)->bits)) : 0;
}

static uint8_t encode(hc_scalar x, hc_dtype dtype) {
    if (hc_dtype_in(dtype, HC_LOW_BIT_INTEGERS)) return encode_integer(x, dtype);

    hc_narrowing plainly = {.power_rounding = HC_POWER_NEAREST};
    return hc_narrow_float(hc_scalar_real(x), dtype, plainly);
}

static void load(hc_compute compute, hc_dtype dtype, void *to, const uint8_t *from, int64_t stride,
                 int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double x = decode(from[i * stride], dtype);
        if (compute == HC_F32) ((float *)to)[i] = (float)x;
        if (compute == HC_F64) ((double *)to)[i] = x;
        if (compute == HC_I64) ((int64_t *)to)[i] = hc_scalar_integer((hc_scalar){.real = x});
    }
}

static void store(hc_compute compute, hc_dtype dtype, uint8_t *to, int64_t stride, const void *from,
                  int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        hc_scalar x = {.is_integer = compute == HC_I64};
        if (compute == HC_F32) x.real = ((const float *)from)[i];
        if (compute == HC_F64) x.real = ((const double *)from)[i];
        if (compute == HC_I64) x.integer = ((const int64_t *)from)[i];
        to[i * stride] = encode(x, dtype);
    }
}

// clang-format off
#define EACH_COMPUTE(X, name, dtype) X(HC_F32, name, dtype) X(HC_F64, name, dtype) X(HC_I64, name, dtype)
#define EACH_PAIR(X) \
    EACH_COMPUTE(X, e4m3, ACL_FLOAT8_E4M3FN) EACH_COMPUTE(X, e4m3uz, HC_FLOAT8_E4M3FNUZ) \
    EACH_COMPUTE(X, e5m2, ACL_FLOAT8_E5M2) EACH_COMPUTE(X, e5m2uz, HC_FLOAT8_E5M2FNUZ) \
    EACH_COMPUTE(X, e8m0, ACL_FLOAT8_E8M0) EACH_COMPUTE(X, e2m1, HC_FLOAT4_E2M1) \
    EACH_COMPUTE(X, e2m3, HC_FLOAT6_E2M3) EACH_COMPUTE(X, e3m2, HC_FLOAT6_E3M2) \
    EACH_COMPUTE(X, int4, HC_INT4) EACH_COMPUTE(X, uint4, HC_UINT4) \
    EACH_COMPUTE(X, int2, HC_INT2) EACH_COMPUTE(X, uint2, HC_UINT2)
// clang-format on

#define DEFINE_PAIR(compute, name, dtype)                                                          \
    static void load_##compute##_##name(void *to, const void *from, int64_t stride,                \
                                        int64_t count) {                                           \
        load(compute, dtype, to, from, stride, count);                                             \
    }                                                                                              \
    static void store_##compute##_##name(void *to, int64_t stride, const void *from,               \
                                         int64_t count) {                                          \
        store(compute, dtype, to, stride, from, count);                                            \
    }
EACH_PAIR(DEFINE_PAIR)

void hc_low_bit_install(hc_simd *simd) {
#define INSTALL_PAIR(compute, name, dtype)                                                         \
    simd->load[compute][dtype] = load_##compute##_##name;                                          \
    simd->store[compute][dtype] = store_##compute##_##name;
    EACH_PAIR(INSTALL_PAIR)
}

void hc_unpack_codes(uint8_t *codes, const uint8_t *packed, int bits, int64_t count) {
    unsigned pending = 0;
    int pending_bits = 0;
    for (int64_t i = 0; i < count; i++) {
        if (pending_bits < bits) {
            pending |= (unsigned)*packed++ << pending_bits;
            pending_bits += CHAR_BIT;
        }
        codes[i] = (uint8_t)(pending & (unsigned)mask_of(bits));
        pending >>= bits;
        pending_bits -= bits;
    }
}
