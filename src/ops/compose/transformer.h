/* Rotary embedding. The source also has ONNX's Attention. */
#pragma once

#include "ops/compose/emitter.h"

/* Turns each pair along the last axis of x. A pair is two neighbours if it is interleaved, and
 * otherwise has an element in each half. The tables have an entry for each pair, or for each
 * element. */
hc_value hc_rotate_pairs(hc_emitter *e, hc_value x, hc_value cosines, hc_value sines,
                         bool is_interleaved);
