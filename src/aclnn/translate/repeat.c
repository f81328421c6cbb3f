/* Repeating each place along an axis, or each of all the elements. */
#include "aclnn/arguments/repeat.h"
#include "ops/compose/arrange.h"
#include "ops/compose/update.h"

/* One number serves for all `count` places. */
static hc_value repeated_positions(hc_emitter *e, hc_value repeats, int64_t count, int64_t total) {
    HC_NEED(e, repeats->rank <= 1 && (hc_elements(repeats) == 1 || hc_elements(repeats) == count),
            "repeats must be one number, or a vector of %lld", (long long)count);
    return HC_OP_WITH(e, RepeatPositions, HC_INT("total", total),
                      hc_emit_expand(e, repeats, 1, &count));
}

void hc_translate_repeat_interleave(hc_emitter *e, const hc_repeat_interleave_arguments *a) {
    hc_value x = a->flattens ? hc_emit_flattened(e, a->self) : hc_emit_at_rank(e, a->self, 1);
    int axis = hc_axis(e, "dim", a->dim, x->rank);
    if (a->repeats) {
        hc_value positions = repeated_positions(e, a->repeats, x->dims[axis], a->output_size);
        hc_give_exactly(e, a->out, HC_OP_WITH(e, Gather, HC_INT("axis", axis), x, positions));
        return;
    }

    hc_value y = hc_repeat_each(e, x, axis, a->times);
    HC_ENSURE(e, y->dims[axis] == a->output_size,
              "outputSize must be repeats times the size of the axis");
    hc_give_exactly(e, a->out, y);
}

void hc_translate_repeat_positions(hc_emitter *e, const hc_repeat_positions_arguments *a) {
    hc_give(e, a->out, repeated_positions(e, a->repeats, hc_elements(a->repeats), a->output_size));
}

void hc_translate_repeat_backward(hc_emitter *e, const hc_repeat_backward_arguments *a) {
    const hc_tensor *out = &a->out->view;
    HC_ENSURE(e, a->grad->rank > 0 && out->rank == a->grad->rank,
              "grad and out must have the same axes, and at least one");
    int axis = hc_axis(e, "dim", a->dim, out->rank);

    hc_value positions = repeated_positions(e, a->repeats, out->dims[axis], a->grad->dims[axis]);
    hc_give_exactly(e, a->out, hc_sum_by_label(e, a->grad, axis, positions, out->dims[axis]));
}
