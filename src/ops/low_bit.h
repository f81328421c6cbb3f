/* Numbers of 8 bits or fewer, those of HC_LOW_BIT. Each has a byte to itself, with its bits at the
 * low end. The bits above them are ignored, and written as zeros. */
#pragma once

#include "ops/simd/simd.h"

/* For float8_e8m0, which has only powers of two. The other floats round to the nearest even. */
typedef enum hc_power_rounding {
    HC_POWER_ABOVE,
    HC_POWER_BELOW,
    HC_POWER_NEAREST
} hc_power_rounding;

typedef struct hc_narrowing {
    /* A number that is out of range becomes the nearest that is finite, and not infinity or NaN. A
     * type that has neither always saturates. */
    bool saturates;
    hc_power_rounding power_rounding;
} hc_narrowing;

/* To one of HC_LOW_BIT_FLOATS. */
uint8_t hc_narrow_float(double x, hc_dtype dtype, hc_narrowing how);

/* Spreads `count` codes of `bits` each, which follow one another from the low end of each byte. */
void hc_unpack_codes(uint8_t *codes, const uint8_t *packed, int bits, int64_t count);

/* Fills in the loads and stores. Integers wrap, and floats do not saturate. */
void hc_low_bit_install(hc_simd *simd);
