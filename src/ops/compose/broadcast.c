#include "ops/compose/broadcast.h"

hc_value hc_sum_to_shape(hc_emitter *e, hc_value x, const hc_tensor *shape) {
    HC_NEED(e, hc_broadcasts_to(shape, x), "%s does not broadcast to %s", HC_SHAPE(shape),
            HC_SHAPE(x));
    const int missing = x->rank - shape->rank;
    unsigned axes = 0;
    for (int d = 0; d < x->rank; d++)
        if (d < missing || shape->dims[d - missing] != x->dims[d]) axes |= 1U << d;

    hc_value sum = hc_emit_reduced(e, &hc_op_ReduceSum, x, axes, true);
    return hc_emit_reshape(e, sum, shape->rank, shape->dims);
}
