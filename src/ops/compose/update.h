/* Composites that write through indices. */
#pragma once

#include "ops/compose/emitter.h"

/* `reduction` is "none", "add", "mul", "max" or "min", and `op` ScatterSlices or ScatterElements.
 */
hc_value hc_scatter(hc_emitter *e, const hc_op *op, const char *reduction, hc_value x, int axis,
                    hc_value index, hc_value updates);
/* ScatterElements, which may leave out what an element held before its updates. `reduction` may
 * also be "mean". */
hc_value hc_scatter_reduce(hc_emitter *e, const char *reduction, hc_value x, int axis,
                           hc_value index, hc_value updates, bool includes_x);
/* Where the mask is set, x takes the next of the source's elements. */
hc_value hc_masked_scatter(hc_emitter *e, hc_value x, hc_value mask, hc_value source);

/* The subscripts of a diagonal that takes `count` places, for Index and IndexPut. */
void hc_diagonal_subscripts(hc_emitter *e, int64_t count, int rank, hc_value *subscripts);
/* With `wraps`, the diagonal of a tall matrix begins again after a row's gap. */
hc_value hc_fill_diagonal(hc_emitter *e, hc_value x, hc_value number, bool wraps);

/* Adds each slice along an axis to the one of `count` groups that a vector of labels names. A label
 * out of range, a negative one too, fails as it runs. */
hc_value hc_sum_by_label(hc_emitter *e, hc_value x, int axis, hc_value labels, int64_t count);
/* How often each of `count` labels occurs. */
hc_value hc_count_labels(hc_emitter *e, hc_value labels, int64_t count);
/* For a table of `rows`. The row `padding` gets no gradient. */
hc_value hc_embedding_gradient(hc_emitter *e, hc_value gradient, hc_value indices, int64_t rows,
                               int64_t padding, bool divides_by_frequency);
