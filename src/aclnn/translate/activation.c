/* Activations that are more than one row of the elementwise table. */
#include "aclnn/arguments/activation.h"
#include "ops/compose/pointwise.h"

static const hc_op *gelu_of(int64_t approximate) {
    return approximate ? &hc_op_GeluTanh : &hc_op_Gelu;
}

void hc_translate_gelu(hc_emitter *e, const hc_gelu_arguments *a) {
    hc_give(e, a->out, hc_emit_op(e, gelu_of(a->approximate), HC_NO_ATTRS, HC_VALUES(a->self)));
}

/* The weight may be a vector, or have been shaped to broadcast already. */
void hc_translate_prelu(hc_emitter *e, const hc_prelu_arguments *a) {
    hc_value x = a->self;
    int64_t count = hc_elements(a->weight);
    HC_ENSURE(e, count == 1 || (x->rank >= 2 && x->dims[1] == count),
              "weight must have one element, or one for each channel");

    hc_value slopes =
        count == 1 ? hc_single(e, "weight", a->weight) : hc_emit_along(e, a->weight, 1, x->rank);
    hc_give(e, a->out, HC_OP(e, PRelu, x, slopes));
}

static hc_value half_of(hc_emitter *e, hc_value x, int64_t dim, bool is_left) {
    int axis = hc_axis(e, "dim", dim, x->rank);
    HC_NEED(e, x->rank > 0 && x->dims[axis] % 2 == 0, "axis %d of self cannot be halved", axis);
    int64_t half = x->dims[axis] / 2, start = is_left ? 0 : half;
    return hc_emit_slice(e, x, axis, start, start + half);
}

void hc_translate_swiglu(hc_emitter *e, const hc_swiglu_arguments *a) {
    hc_value left = half_of(e, a->self, a->dim, true), right = half_of(e, a->self, a->dim, false);
    hc_give(e, a->out, hc_gated(e, &hc_op_Silu, left, right, NULL));
}

void hc_translate_geglu(hc_emitter *e, const hc_geglu_arguments *a) {
    hc_value x = hc_emit_widened(e, a->self), activated;
    hc_value argument = half_of(e, x, a->dim, a->activate_left);
    hc_value gate = half_of(e, x, a->dim, !a->activate_left);

    hc_give(e, a->out, hc_gated(e, gelu_of(a->approximate), argument, gate, &activated));
    hc_give(e, a->out_gelu, activated);
}
