/* 16-bit floats. The conversions round to nearest even, and have no branches so that loops over
 * them vectorise. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint32_t hc_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float hc_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float hc_f16_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7fffU, widened = magnitude << 13;
    uint32_t bits = magnitude >= 0x7c00   ? widened | 0x7f800000U
                    : magnitude >= 0x0400 ? widened + (112U << 23)
                                          : hc_float_bits((float)(int32_t)magnitude * 0x1p-24F);
    return hc_bits_float(bits | (uint32_t)(half & 0x8000U) << 16);
}

static inline uint16_t hc_float_to_f16(float value) {
    uint32_t bits = hc_float_bits(value), magnitude = bits & 0x7fffffffU;
    uint32_t normal = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1)) >> 13;
    /* Floats just above 0.5 are spaced as subnormal halves are, so the addition rounds for us. */
    uint32_t subnormal = hc_float_bits(hc_bits_float(magnitude) + 0.5F) - hc_float_bits(0.5F);
    uint32_t half = magnitude > 0x7f800000U    ? 0x7e00
                    : magnitude >= 0x477ff000U ? 0x7c00
                    : magnitude >= 0x38800000U ? normal
                                               : subnormal;
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}

static inline float hc_bf16_to_float(uint16_t half) {
    return hc_bits_float((uint32_t)half << 16);
}

static inline uint16_t hc_float_to_bf16(float value) {
    uint32_t bits = hc_float_bits(value);
    uint32_t rounded = (bits + 0x7fffU + (bits >> 16 & 1)) >> 16;
    return (uint16_t)((bits & 0x7fffffffU) > 0x7f800000U ? bits >> 16 | 0x40 : rounded);
}
