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

static void give_sequence(hc_emitter *e, hc_out out, hc_value sequence) {
    const hc_tensor *view = &out->view;
    HC_ENSURE(e, hc_elements(sequence) == hc_elements(view), "out is %s, and the result is %s",
              HC_SHAPE(view), HC_SHAPE(sequence));
    hc_give_converted(e, out, hc_emit_reshape(e, sequence, view->rank, view->dims));
}

/* For a result of integers, PyTorch first drops the fraction of each argument. */
static hc_value bound_for(hc_emitter *e, hc_out out, hc_value scalar) {
    return hc_emit_cast(e, scalar, hc_dtype_is_float(out->view.dtype) ? ACL_DOUBLE : ACL_INT64);
}

void hc_translate_arange(hc_emitter *e, const hc_arange_arguments *a) {
    double extent = hc_real_at(a->end, 0) - hc_real_at(a->start, 0);
    HC_ENSURE(e, !(extent * hc_real_at(a->step, 0) < 0), "step leads away from end");
    hc_value sequence = HC_OP(e, Range, a->start, a->end, a->step);
    if (hc_dtype_is_float(a->out->view.dtype) || !hc_dtype_is_float(sequence->dtype)) {
        give_sequence(e, a->out, sequence);
        return;
    }

    /* Clients count the elements either before the fractions are dropped, or after. */
    hc_value start = bound_for(e, a->out, a->start), step = bound_for(e, a->out, a->step);
    if (hc_elements(sequence) == hc_elements(&a->out->view))
        sequence =
            HC_OP(e, AddProduct, start, hc_emit_positions(e, hc_elements(sequence), 0, 1), step);
    else
        sequence = HC_OP(e, Range, start, bound_for(e, a->out, a->end), step);
    give_sequence(e, a->out, sequence);
}

/* Unlike Arange, it includes the end. */
void hc_translate_range(hc_emitter *e, const hc_range_arguments *a) {
    hc_value start = bound_for(e, a->out, a->start), step = bound_for(e, a->out, a->step);
    hc_value end = bound_for(e, a->out, a->end);
    if (!hc_emitting(e)) return;
    double steps = (hc_real_at(end, 0) - hc_real_at(start, 0)) / hc_real_at(step, 0);
    HC_ENSURE(e, steps >= 0 && steps < (double)HC_MAX_ELEMENTS, "step does not lead to end");

    hc_value positions = hc_emit_positions(e, (int64_t)(steps + 1), 0, 1);
    give_sequence(e, a->out, HC_OP(e, AddProduct, start, positions, step));
}

void hc_translate_linspace(hc_emitter *e, const hc_linspace_arguments *a) {
    hc_value start = bound_for(e, a->out, a->start), end = bound_for(e, a->out, a->end);
    if (!hc_emitting(e)) return;
    hc_attrs attrs = HC_ATTRS(HC_REAL("start", hc_real_at(start, 0)),
                              HC_REAL("end", hc_real_at(end, 0)), HC_INT("count", a->steps));

    hc_value points = hc_emit_op(e, &hc_op_Linspace, attrs, (hc_values){0});
    if (a->is_logarithmic) points = HC_OP(e, Pow, hc_emit_number(e, ACL_DOUBLE, a->base), points);
    give_sequence(e, a->out, points);
}

void hc_translate_eye(hc_emitter *e, const hc_eye_arguments *a) {
    const hc_tensor *out = &a->out->view;
    HC_ENSURE(e, out->rank == 2 && out->dims[0] == a->n && out->dims[1] == a->m,
              "out must be n by m");
    hc_give(e, a->out, hc_eye(e, a->n, a->m, 0, out->dtype));
}
