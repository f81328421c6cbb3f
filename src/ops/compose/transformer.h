/* Attention and rotary embedding. */
#pragma once

#include "ops/compose/emitter.h"

/* Turns each pair along the last axis of x. A pair is two neighbours if it is interleaved, and
 * otherwise has an element in each half. The tables have an entry for each pair, or for each
 * element. */
hc_value hc_rotate_pairs(hc_emitter *e, hc_value x, hc_value cosines, hc_value sines,
                         bool is_interleaved);

/* As the kernel FlashAttention has them. The bias and the mask are optional. */
typedef struct hc_attention {
    hc_value query, key, value, bias, mask;
    double scale;
    int64_t behind, ahead; /* HC_MAX_ELEMENTS is no limit */
} hc_attention;

/* If `log_sum` is not NULL, it is given the logarithm of softmax's divisor. */
hc_value hc_attend(hc_emitter *e, hc_attention attention, hc_value *log_sum);
