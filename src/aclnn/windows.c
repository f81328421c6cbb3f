#include "aclnn/windows.h"

void hc_read_per_axis(hc_emitter *e, const char *name, hc_ints list, int axes, int64_t fallback,
                      int64_t *values) {
    for (int d = 0; d < axes; d++) values[d] = list.count ? list.values[0] : fallback;
    HC_ENSURE(e, list.count <= 1 || list.count == (size_t)axes, "%s must have 1 or %d values", name,
              axes);
    for (size_t d = 0; d < list.count; d++) values[d] = list.values[d];
}

/* Padding for each side is taken only if no order of the sides could change its meaning. */
static void read_padding(hc_emitter *e, hc_ints list, int axes, int64_t *pads) {
    if (list.count != 2 * (size_t)axes) {
        hc_read_per_axis(e, "padding", list, axes, 0, pads);
        hc_read_per_axis(e, "padding", list, axes, 0, pads + axes);
        return;
    }

    for (int i = 0; i < 2 * axes; i++) {
        pads[i] = list.values[i];
        HC_ENSURE(e, axes == 1 || pads[i] == pads[0],
                  "unequal padding for each side is not supported");
    }
}

hc_convolution hc_read_window(hc_emitter *e, int axes, hc_ints stride, hc_ints padding,
                              hc_ints dilation) {
    assert(axes >= 1 && axes <= HC_MAX_SPATIAL);
    hc_convolution c = {.axes = axes, .groups = 1};
    hc_read_per_axis(e, "stride", stride, axes, 1, c.stride);
    read_padding(e, padding, axes, c.pads);
    hc_read_per_axis(e, "dilation", dilation, axes, 1, c.dilation);
    return c;
}

hc_value hc_as_batch(hc_emitter *e, const char *name, hc_value x, int axes) {
    HC_NEED(e, x->rank == axes + 1 || x->rank == axes + 2, "%s must have %d or %d dimensions", name,
            axes + 1, axes + 2);
    return hc_emit_at_rank(e, x, axes + 2);
}

hc_value hc_batched_like(hc_emitter *e, hc_value y, hc_value x, int axes) {
    return x->rank == axes + 2 ? y : hc_emit_on_axis(e, &hc_op_Squeeze, y, 0);
}
