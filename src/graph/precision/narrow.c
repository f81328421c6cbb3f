#include "graph/precision/narrow.h"

#include "base/half.h"
#include "ops/transfer.h"

/* Magnitudes are in the same order as their bits, and integers vectorise where floats would not. */
float hc_peak(const hc_tensor *t) {
    enum { MAGNITUDE = 0x7fffffff, INFINITE = 0x7f800000 };
    int64_t count = t->dtype == ACL_FLOAT ? hc_elements(t) : 0;
    const float *numbers = t->data;

    int32_t peak = 0;
#pragma omp simd reduction(max : peak)
    for (int64_t i = 0; i < count; i++) {
        int32_t magnitude = (int32_t)(hc_float_bits(numbers[i]) & MAGNITUDE);
        int32_t finite = magnitude < INFINITE ? magnitude : 0;
        peak = finite > peak ? finite : peak;
    }
    return hc_bits_float((uint32_t)peak);
}

void hc_round_to_narrow(float *to, const hc_tensor *from, hc_dtype narrow) {
    enum { BLOCK = 4096 };
    assert(from->dtype == ACL_FLOAT && hc_dtype_in(narrow, HC_HALVES));
    uint16_t halves[BLOCK];
    int64_t total = hc_elements(from);
    for (int64_t first = 0; first < total; first += BLOCK) {
        int64_t count = HC_MIN(BLOCK, total - first);
        hc_convert(halves, narrow, 1, hc_element(from, first), ACL_FLOAT, 1, count);
        hc_convert(to + first, ACL_FLOAT, 1, halves, narrow, 1, count);
    }
}
