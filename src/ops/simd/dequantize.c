/* Reading quantised weights as floats. */
#include "ops/simd/variant.h"

/* The low four bits, in two's complement. */
HC_INLINE float signed_nibble(int bits) {
    return (float)(((bits & 15) ^ 8) - 8);
}

HC_INLINE float nibble_at(const uint8_t *bytes, int64_t index) {
    int byte = bytes[index / 2];
    return signed_nibble(index % 2 ? byte >> 4 : byte);
}

static void load_nibbles(float *restrict to, const uint8_t *restrict bytes, int64_t first,
                         int64_t stride, int64_t count) {
    bool reads_whole_bytes = stride == 1 && first % 2 == 0;
    int64_t pairs = reads_whole_bytes ? count / 2 : 0;
    for (int64_t i = 0; i < pairs; i++) {
        int byte = bytes[first / 2 + i];
        to[2 * i] = signed_nibble(byte);
        to[2 * i + 1] = signed_nibble(byte >> 4);
    }

    for (int64_t i = 2 * pairs; i < count; i++) to[i] = nibble_at(bytes, first + i * stride);
}

static void dequantize(float *restrict x, int64_t count, const float *scales, const float *offsets,
                       int64_t group, int64_t skipped) {
    if (group == 1) {
        HC_EACH for (int64_t i = 0; i < count; i++) x[i] = (x[i] + offsets[i]) * scales[i];
        return;
    }

    for (int64_t start = 0, g = 0; start < count; g++) {
        int64_t length = HC_MIN((g + 1) * group - skipped, count) - start;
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
