/* Fused attention and its gradients. ops/attention/scores.h says what the operands are. */
#pragma once

#include "ops/attention/sequence.h"
#include "ops/compose/emitter.h"

/* From [batch, positions, heads * features] to attention's four axes, unless x has them already. */
hc_value hc_separate_heads(hc_emitter *e, hc_value x, int64_t heads);
hc_value hc_merge_heads(hc_emitter *e, hc_value x);

typedef struct hc_attention {
    hc_value query, key, value, sequences;
    hc_value bias, mask, kept, pages, sinks; /* each may be NULL */
    double scale, bias_scale, keep;
} hc_attention;

/* All but the result have one feature. */
typedef struct hc_attended {
    hc_value result, log_sum, top, sum;
} hc_attended;

/* The statistics are NULL unless they are wanted. */
hc_attended hc_attend(hc_emitter *e, const hc_attention *attention, bool wants_statistics);

typedef struct hc_attention_gradients {
    hc_value query, key, value, bias, sinks;
} hc_attention_gradients;

/* It reads the result, top and sum of `saved`. The bias has a gradient only if that is wanted, and
 * the sinks have one if there are any. */
hc_attention_gradients hc_differentiate_attention(hc_emitter *e, const hc_attention *attention,
                                                  hc_attended saved, hc_value upstream,
                                                  bool wants_bias);
