/* Composites that rearrange elements, or make them from shapes. */
#pragma once

#include "ops/compose/emitter.h"

/* Ones on the diagonal that is `diagonal` places right of the main one, and zeros elsewhere. */
hc_value hc_eye(hc_emitter *e, int64_t rows, int64_t columns, int64_t diagonal, hc_dtype dtype);
/* Reverses the axes whose bits are set. */
hc_value hc_flip(hc_emitter *e, hc_value x, unsigned axes);
/* What is shifted off the end comes back at the start. */
hc_value hc_roll(hc_emitter *e, hc_value x, int axis, int64_t shift);
/* Each place along the axis, `times` times in a row. */
hc_value hc_repeat_each(hc_emitter *e, hc_value x, int axis, int64_t times);
/* One of two halves of an axis, which are either its two ends or its even and odd places. */
hc_value hc_half_of(hc_emitter *e, hc_value x, int axis, int half, bool are_interleaved);
/* Joins values of one shape along a new axis. */
hc_value hc_stack(hc_emitter *e, hc_values parts, int axis);
/* Cuts an axis of each part into `chunks`, padded with zeros. Each chunk becomes a vector, and
 * those of the same number are joined. */
hc_value hc_join_chunks(hc_emitter *e, hc_values parts, int axis, int64_t chunks);
/* Cuts an axis into parts of these sizes, which must use it up. */
void hc_split(hc_emitter *e, hc_value x, int axis, const int64_t *sizes, hc_value *parts,
              int count);
