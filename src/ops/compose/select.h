/* Composites that find elements, or move them by index. */
#pragma once

#include "ops/compose/emitter.h"

/* The coordinates of what is not zero: a row for each if `count_axis` is 0, and otherwise a
 * column. */
hc_value hc_nonzero(hc_emitter *e, hc_value x, int count_axis);
/* The places along an axis at which a vector is not zero. */
hc_value hc_compress(hc_emitter *e, hc_value x, hc_value condition, int axis);

/* The distinct slices along an axis. The lists are padded with zeros, and are yet to be trimmed. */
typedef struct hc_distinct {
    hc_value firsts;  /* where each first occurs */
    hc_value counts;  /* how often each occurs */
    hc_value inverse; /* for each slice, which one it is. This is not padded. */
    hc_value count;
} hc_distinct;

/* In sorted order, or with only equal neighbours merged. */
hc_distinct hc_find_distinct(hc_emitter *e, hc_value x, int axis, bool is_consecutive);
