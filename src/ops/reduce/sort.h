/* Sorting numbers of any compute type, by keys that order as they do. */
#pragma once

#include <math.h>
#include <string.h>

#include "ops/dtype.h"

typedef struct hc_sort_entry {
    uint64_t key;
    int64_t index;
} hc_sort_entry;

static inline bool hc_is_nan_at(hc_compute compute, const void *numbers, int64_t i) {
    if (compute == HC_I64) return false;
    return compute == HC_F32 ? isnan(((const float *)numbers)[i])
                             : isnan(((const double *)numbers)[i]);
}

/* NaN has the greatest key, and -0 has that of 0. */
static inline uint64_t hc_sort_key(hc_compute compute, const void *numbers, int64_t i) {
    const uint64_t sign = UINT64_C(1) << 63;
    if (compute == HC_I64) return ((const uint64_t *)numbers)[i] ^ sign;

    if (compute == HC_F32) { /* a short key takes fewer passes to sort */
        float number = ((const float *)numbers)[i] + 0.0F;
        uint32_t bits;
        memcpy(&bits, &number, sizeof bits);
        uint32_t flipped = -(bits >> 31) | UINT32_C(1) << 31;
        return isnan(number) ? UINT32_MAX : bits ^ flipped;
    }

    double number = ((const double *)numbers)[i] + 0.0;
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    uint64_t flipped = -(bits >> 63) | sign;
    return isnan(number) ? UINT64_MAX : bits ^ flipped;
}

static inline bool hc_is_nan_key(hc_compute compute, uint64_t key) {
    return compute != HC_I64 && key == (compute == HC_F32 ? UINT32_MAX : UINT64_MAX);
}

/* Puts the lowest key first, and keeps equal ones in order. `spare` has room for as many. Unlike
 * qsort, it allocates nothing. */
void hc_sort_entries(hc_sort_entry *entries, hc_sort_entry *spare, int64_t count);
