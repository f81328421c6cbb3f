/* ONNX's Fourier transforms. */
#include "ops/compose/composite.h"

/* x is [..., samples, 1 or 2], and the result [..., bins, 2]. Samples past `period` are ignored. */
static hc_status transform(hc_emitter *e, hc_value x, double period, bool one_sided,
                           hc_value *result) {
    HC_TRY(e->status);
    HC_CHECK(period >= 1 && period <= (double)HC_MAX_ELEMENTS, "cannot transform %s over %g points",
             HC_SHAPE(x), period);

    int64_t points = (int64_t)period;
    hc_attrs attrs = HC_ATTRS(HC_INT("points", points), HC_INT("onesided", one_sided));
    hc_value kept = hc_emit_slice(e, x, x->rank - 2, 0, points);
    *result = hc_emit_op(e, &hc_op_Fourier, attrs, HC_VALUES(kept));
    return e->status;
}

static hc_status dft(hc_emitter *e, hc_operation *c) {
    enum { SIGNAL, LENGTH, AXIS };
    hc_value x = c->in[SIGNAL];
    HC_REQUIRE(!hc_attr_int(c->attrs, "inverse", 0), HC_UNSUPPORTED,
               "the inverse transform is not supported");

    hc_int_list given;
    int axis;
    double length;
    HC_TRY(hc_operation_ints(c, "axis", AXIS, &given));
    HC_TRY(hc_axis_resolve(given.count ? given.values[0] : -2, x->rank, &axis));
    HC_CHECK(axis < x->rank - 1, "the last axis holds the real and imaginary parts");
    HC_TRY(hc_operation_number(c, LENGTH, (double)x->dims[axis], &length));

    int sample_axis = x->rank - 2;
    hc_value signals = hc_emit_move_axis(e, x, axis, sample_axis), spectra;
    HC_TRY(transform(e, signals, length, hc_attr_int(c->attrs, "onesided", 0), &spectra));
    c->out[0] = hc_emit_move_axis(e, spectra, sample_axis, axis);
    return HC_OK;
}

static hc_status stft(hc_emitter *e, hc_operation *c) {
    enum { SIGNAL, STEP, WINDOW, LENGTH };
    hc_value x = c->in[SIGNAL], window = c->in[WINDOW];
    if (x->rank == 2) x = hc_emit_on_axis(e, &hc_op_Unsqueeze, x, 2);

    double step, length, total = (double)x->dims[1];
    HC_TRY(hc_operation_number(c, STEP, 0, &step));
    HC_TRY(hc_operation_number(c, LENGTH, window ? (double)hc_elements(window) : total, &length));
    HC_CHECK(x->rank == 3 && step >= 1 && length >= 1 && length <= total,
             "frames of %g in steps of %g do not fit %s", length, step, HC_SHAPE(x));

    int64_t frame_count = (int64_t)((total - length) / step) + 1;
    hc_value starts = hc_emit_by(e, &hc_op_Mul, hc_emit_positions(e, frame_count, 0, 2), step);
    hc_value places = HC_OP(e, Add, starts, hc_emit_positions(e, (int64_t)length, 1, 2));
    hc_value frames = HC_OP_WITH(e, Gather, HC_INT("axis", 1), x, places);
    if (window) frames = HC_OP(e, Mul, frames, hc_emit_along(e, window, 0, 2));

    return transform(e, frames, length, hc_attr_int(c->attrs, "onesided", 1), &c->out[0]);
}

const hc_op hc_composite_DFT = {
    .name = "DFT",
    .min_inputs = 1,
    .max_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "axis:i inverse:i onesided:i",
    .shape_inputs = HC_INPUT(1) | HC_INPUT(2),
    .compose = dft,
};

const hc_op hc_composite_STFT = {
    .name = "STFT",
    .min_inputs = 2,
    .max_inputs = 4,
    .dtypes = HC_FLOATS,
    .attributes = "onesided:i",
    .shape_inputs = HC_INPUT(1) | HC_INPUT(3),
    .widens = true,
    .compose = stft,
};
