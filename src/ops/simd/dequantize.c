/* Reading quantised weights as floats. */
#include "ops/simd/variant.h"

HC_INLINE float nibble_at(const uint8_t *bytes, int64_t index) {
    return (float)(((bytes[index / 2] >> index % 2 * 4 & 15) ^ 8) - 8);
}

static void load_nibbles(float *restrict to, const uint8_t *restrict bytes, int64_t first,
                         int64_t stride, int64_t count) {
    int64_t pairs = stride == 1 && first % 2 == 0 ? count / 2 : 0;
    for (int64_t i = 0; i < pairs; i++) {
        int byte = bytes[first / 2 + i];
        to[2 * i] = (float)(((byte & 15) ^ 8) - 8);
        to[2 * i + 1] = (float)(((byte >> 4) ^ 8) - 8);
    }
    for (int64_t i = 2 * pairs; i < count; i++) to[i] = nibble_at(bytes, first + i * stride);
}

static void dequantize(float *restrict x, int64_t count, const float *scales, const float *offsets,
                       int64_t group, int64_t phase) {
    if (group == 1) {
        HC_EACH for (int64_t i = 0; i < count; i++) x[i] = (x[i] + offsets[i]) * scales[i];
        return;
    }
    for (int64_t start = 0, g = 0; start < count; g++) {
        int64_t length = HC_MIN((g + 1) * group - phase, count) - start;
        float scale = scales[g], offset = offsets[g], *part = x + start;
        if (length == 32) { /* the usual group, worth a loop of known length */
            HC_EACH for (int i = 0; i < 32; i++) part[i] = (part[i] + offset) * scale;
        } else {
            HC_EACH for (int64_t i = 0; i < length; i++) part[i] = (part[i] + offset) * scale;
        }
        start += length;
    }
}

HC_SIMD_INSTALL(dequantize) {
    simd->load_nibbles = load_nibbles;
    simd->dequantize = dequantize;
}
