/* Composites that find elements, or move them by index. */
#pragma once

#include "ops/compose/emitter.h"

/* The coordinates of what is not zero: a row for each if `count_axis` is 0, and otherwise a column.
 */
hc_value hc_nonzero(hc_emitter *e, hc_value x, int count_axis);
/* The places along an axis at which a vector is not zero. */
hc_value hc_compress(hc_emitter *e, hc_value x, hc_value condition, int axis);
