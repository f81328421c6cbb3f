#include "ascendc/number.h"

#include <math.h>
#include <string.h>

#include "base/half.h"

long double hc_number_get(const void *array, int64_t index, hc_dtype dtype) {
    const char *bytes = array;
    uint16_t half;
    switch (dtype) {
#define GET(name, type)                                                                            \
    case name: {                                                                                   \
        type value;                                                                                \
        memcpy(&value, bytes + index * (int64_t)sizeof value, sizeof value);                       \
        return value;                                                                              \
    }
        HC_PLAIN_DTYPES(GET)
#undef GET
    case ACL_FLOAT16:
    case ACL_BF16:
        memcpy(&half, bytes + 2 * index, sizeof half);
        return dtype == ACL_BF16 ? hc_bf16_to_float(half) : hc_f16_to_float(half);
    case ACL_INT4: return (((uint8_t)bytes[index / 2] >> index % 2 * 4 & 0xf) ^ 8) - 8;
    default: return bytes[index] != 0;
    }
}

long double hc_number_round(long double value, hc_asc_rounding rounding) {
    switch (rounding) {
    case HC_ASC_ROUND_DOWN: return floorl(value);
    case HC_ASC_ROUND_UP: return ceill(value);
    case HC_ASC_ROUND_AWAY: return roundl(value);
    case HC_ASC_ROUND_TO_ZERO: return truncl(value);
    case HC_ASC_ROUND_TO_ODD: return fmodl(floorl(value), 2) != 0 ? floorl(value) : ceill(value);
    default: return rintl(value);
    }
}

/* To a value that the type has, or to infinity. */
static float round_to_float(long double value, hc_dtype dtype, hc_asc_rounding rounding) {
    int digits = dtype == ACL_FLOAT ? 24 : dtype == ACL_FLOAT16 ? 11 : 8;
    int least_exponent = dtype == ACL_FLOAT16 ? -14 : -126;
    if (!isfinite(value) || value == 0) return (float)value;

    int step = HC_MAX(ilogbl(value), least_exponent) - (digits - 1);
    long double rounded = ldexpl(hc_number_round(ldexpl(value, -step), rounding), step);
    double largest = hc_traits(dtype)->largest_finite;
    if (fabsl(rounded) <= largest) return (float)rounded;

    hc_asc_rounding inward = value > 0 ? HC_ASC_ROUND_DOWN : HC_ASC_ROUND_UP;
    bool stays_finite =
        rounding == inward || rounding == HC_ASC_ROUND_TO_ZERO || rounding == HC_ASC_ROUND_TO_ODD;
    return copysignf(stays_finite ? (float)largest : INFINITY, (float)value);
}

static void put_float(char *at, hc_dtype dtype, long double value, hc_asc_rounding rounding) {
    if (dtype == ACL_DOUBLE) {
        memcpy(at, &(double){(double)value}, sizeof(double));
        return;
    }

    float rounded = round_to_float(value, dtype, rounding);
    uint16_t half = dtype == ACL_BF16 ? hc_float_to_bf16(rounded) : hc_float_to_f16(rounded);
    memcpy(at, dtype == ACL_FLOAT ? (void *)&rounded : (void *)&half, hc_dtype_size(dtype));
}

void hc_number_put(void *array, int64_t index, hc_dtype dtype, long double value,
                   hc_asc_rounding rounding) {
    int bits = hc_traits(dtype)->bits;
    char *at = (char *)array + index * bits / 8;
    if (hc_dtype_is_float(dtype)) {
        put_float(at, dtype, value, rounding);
        return;
    }

    bool is_signed = !hc_traits(dtype)->is_unsigned && dtype != ACL_BOOL;
    long double greatest = (long double)(UINT64_MAX >> (64 - bits + (is_signed ? 1 : 0)));
    long double least = is_signed ? -greatest - 1 : 0;
    long double whole = isnan(value) ? 0 : hc_number_round(value, rounding);
    whole = HC_MIN(HC_MAX(whole, least), greatest);
    uint64_t word = is_signed ? (uint64_t)(int64_t)whole : (uint64_t)whole;

    if (dtype == ACL_INT4) {
        int shift = (int)(index % 2) * 4;
        *at = (char)((*at & ~(0xf << shift)) | (word & 0xf) << shift);
    } else {
        memcpy(at, &word, (size_t)bits / 8); /* the low bytes come first */
    }
}
