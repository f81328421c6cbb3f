/* Padding. Its amounts are in pairs, from the last axis backwards. A negative one crops. */
#include "aclnn/arguments/pad.h"

#include "ops/compose/fold.h"

typedef struct padding {
    int64_t lead[HC_MAX_RANK], trail[HC_MAX_RANK];
} padding;

static bool read_padding(hc_emitter *e, hc_ints list, int64_t axes, int rank, padding *pads) {
    *pads = (padding){0};
    if (!HC_DEMAND(e, (int64_t)list.count == 2 * axes && axes <= rank,
                   "padding must have a pair for each of %lld axes of self", (long long)axes))
        return false;

    for (int64_t pair = 0; pair < axes; pair++) {
        pads->lead[rank - 1 - pair] = list.values[2 * pair];
        pads->trail[rank - 1 - pair] = list.values[2 * pair + 1];
    }
    return true;
}

static hc_value emit_pad(hc_emitter *e, hc_value x, const padding *pads, const char *mode,
                         hc_value value) {
    int64_t all[2 * HC_MAX_RANK];
    for (int d = 0; d < x->rank; d++) {
        all[d] = pads->lead[d];
        all[x->rank + d] = pads->trail[d];
    }
    hc_attrs attrs = HC_ATTRS(HC_INTS("pads", all, 2 * x->rank), HC_STRING("mode", mode));
    return hc_emit_op(e, &hc_op_Pad, attrs, HC_VALUES(x, NULL, value));
}

void hc_translate_constant_pad(hc_emitter *e, const hc_constant_pad_arguments *a) {
    padding pads;
    if (read_padding(e, a->padding, (int64_t)a->padding.count / 2, a->self->rank, &pads))
        hc_give_exactly(e, a->out, emit_pad(e, a->self, &pads, "constant", a->value));
}

/* As in PyTorch, one side may repeat what the other crops, so cropping comes last. */
static hc_value pad_then_crop(hc_emitter *e, hc_value x, const padding *pads, bool reflects) {
    padding added = {0};
    for (int d = 0; d < x->rank; d++) {
        added.lead[d] = HC_MAX(pads->lead[d], 0);
        added.trail[d] = HC_MAX(pads->trail[d], 0);
    }
    hc_value y = emit_pad(e, x, &added, reflects ? "reflect" : "edge", NULL);

    for (int d = 0; d < x->rank; d++) {
        int64_t size = y->dims[d];
        int64_t lead = HC_MIN(pads->lead[d], 0), trail = HC_MIN(pads->trail[d], 0);
        HC_NEED(e, lead >= -size && trail >= -size - lead, "padding crops more than axis %d has",
                d);
        if (lead < 0 || trail < 0) y = hc_emit_slice(e, y, d, -lead, size + trail);
    }
    return y;
}

/* It is the backward operator if there is a gradient. */
void hc_translate_border_pad(hc_emitter *e, const hc_border_pad_arguments *a) {
    hc_value x = a->self, gradient = a->grad_output;
    padding pads;
    if (!read_padding(e, a->padding, a->axes, x->rank, &pads)) return;
    hc_value y = pad_then_crop(e, x, &pads, a->reflects);
    if (!gradient) {
        hc_give_exactly(e, a->out, y);
        return;
    }

    HC_ENSURE(e, hc_same_shape(gradient, y), "the gradient is %s, and the result is %s",
              HC_SHAPE(gradient), HC_SHAPE(y));
    for (int d = x->rank - (int)a->axes; d < x->rank; d++)
        gradient = hc_pad_gradient(e, gradient, d, x->dims[d], pads.lead[d], a->reflects);
    hc_give(e, a->out, gradient);
}
