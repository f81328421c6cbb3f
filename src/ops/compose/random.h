/* Composites that draw random numbers, or prepare a draw. */
#pragma once

#include "ops/compose/emitter.h"

/* Two int64 that decide the numbers, as ops/simd/random.h describes. */
typedef struct hc_key {
    hc_value seed, offset;
} hc_key;

/* `op` is one of the Noise kernels. */
hc_value hc_noise(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_dtype dtype,
                  const hc_tensor *shape, hc_key key);

/* Bits that are each 0 with the probability `ratio`. */
hc_value hc_dropout_mask(hc_emitter *e, int64_t bytes, double ratio, hc_key key);
/* Zeroes the elements whose bit is 0, and scales up the others. It is also its own gradient.
 * A mask of bool has an element in place of each bit. */
hc_value hc_dropout(hc_emitter *e, hc_value x, hc_value mask, double ratio);

/* Gives minus infinity to each row's logits below its k-th greatest, and then to the least ones
 * whose probabilities add up to 1 - p or less. The greatest always stays. k and p have an entry for
 * each row, or are NULL. A k that is out of range hides nothing. */
hc_value hc_top_k_top_p(hc_emitter *e, hc_value logits, hc_value k, hc_value p);
