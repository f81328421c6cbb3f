/* Filling and copying. */
#include "aclnn/arguments/fill.h"
#include "ops/compose/arrange.h"

void hc_translate_fill(hc_emitter *e, const hc_fill_arguments *a) {
    hc_give_converted(e, a->out,
                      a->value ? hc_single(e, "value", a->value) : hc_emit_integer(e, a->number));
}

void hc_translate_copy(hc_emitter *e, const hc_copy_arguments *a) {
    hc_give_converted(e, a->out, a->src);
}

void hc_translate_cast(hc_emitter *e, const hc_cast_arguments *a) {
    if (hc_demand_dtype(e, a->out, a->dtype))
        hc_give(e, a->out, hc_emit_cast(e, a->self, a->out->view.dtype));
}

void hc_translate_arange(hc_emitter *e, const hc_arange_arguments *a) {
    double extent = hc_real_at(a->end, 0) - hc_real_at(a->start, 0);
    HC_ENSURE(e, !(extent * hc_real_at(a->step, 0) < 0), "step leads away from end");

    const hc_tensor *out = &a->out->view;
    hc_value range = HC_OP(e, Range, a->start, a->end, a->step);
    HC_ENSURE(e, hc_elements(range) == hc_elements(out), "out is %s, and the result is %s",
              HC_SHAPE(out), HC_SHAPE(range));
    hc_give_converted(e, a->out, hc_emit_reshape(e, range, out->rank, out->dims));
}

void hc_translate_eye(hc_emitter *e, const hc_eye_arguments *a) {
    const hc_tensor *out = &a->out->view;
    HC_ENSURE(e, out->rank == 2 && out->dims[0] == a->n && out->dims[1] == a->m,
              "out must be n by m");
    hc_give(e, a->out, hc_eye(e, a->n, a->m, 0, out->dtype));
}
