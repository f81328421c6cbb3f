/* What 16 bits do to float32 numbers. Every tensor here is dense, and has data. */
#pragma once

#include "ops/tensor.h"

enum { HC_LARGEST_FLOAT16 = 65504 };

/* The largest finite magnitude, or 0 unless it is float32. */
float hc_peak(const hc_tensor *t);

static inline bool hc_overflows_float16(float magnitude) {
    return magnitude >= 65520; /* anything less rounds down */
}

static inline bool hc_underflows_float16(float magnitude) {
    return magnitude > 0 && magnitude <= 0x1p-25F;
}

/* Rounds float32 numbers to what float16 or bfloat16 holds. `to` may be their own memory. */
void hc_round_to_narrow(float *to, const hc_tensor *from, hc_dtype narrow);
