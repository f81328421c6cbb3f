/* Fourier transforms, as products with a table. That suits the short frames of audio front ends. */
#include <math.h>

#include "ops/compose/composite.h"

/* x is [..., samples, 1 or 2], and the result [..., bins, 2]. Samples past `period` are ignored. */
static hc_status transform(hc_emitter *e, hc_operation *c, hc_value x, double period,
                           bool one_sided) {
    HC_TRY(e->status);
    hc_tensor shape = *x;
    int last = shape.rank - 1;
    int64_t parts = shape.dims[last];
    HC_CHECK(period >= 1 && period <= (double)HC_MAX_ELEMENTS && (parts == 1 || parts == 2),
             "cannot transform %s over %g points", HC_SHAPE(&shape), period);

    int64_t n = (int64_t)period, samples = HC_MIN(shape.dims[last - 1], n),
            bins = one_sided ? n / 2 + 1 : n;
    hc_value table;
    double(*factors)[2];
    HC_TRY(hc_emit_table(e, ACL_DOUBLE, HC_LIST(samples * parts, 2 * bins), &table, &factors));
    for (int64_t i = 0; i < samples * parts * bins; i++) {
        int64_t row = i / bins, turn = row / parts * (i % bins) % n;
        double angle = -2 * M_PI * (double)turn / period;
        factors[i][0] = row % parts ? -sin(angle) : cos(angle);
        factors[i][1] = row % parts ? cos(angle) : sin(angle);
    }
    shape.dims[last - 1] = samples * parts;
    x = hc_emit_reshape(e, hc_emit_slice(e, x, last - 1, 0, samples), last, shape.dims);
    shape.dims[last - 1] = bins;
    shape.dims[last] = 2;
    c->out[0] = hc_emit_cast(
        e, hc_emit_reshape(e, HC_OP(e, MatMul, x, table), shape.rank, shape.dims), shape.dtype);
    return HC_OK;
}

static hc_status dft(hc_emitter *e, hc_operation *c) {
    const hc_tensor *x = c->in[0];
    hc_int_list given;
    double length;
    int axis;
    HC_REQUIRE(!hc_attr_int(c->attrs, "inverse", 0), HC_UNSUPPORTED,
               "the inverse transform is not supported");
    HC_TRY(hc_operation_ints(c, "axis", 2, &given));
    HC_TRY(hc_axis_resolve(given.count ? given.values[0] : -2, x->rank, &axis));
    HC_CHECK(axis < x->rank - 1, "the last axis holds the real and imaginary parts");
    HC_TRY(hc_operation_number(c, 1, (double)x->dims[axis], &length));
    HC_TRY(transform(e, c, hc_emit_move_axis(e, c->in[0], axis, x->rank - 2), length,
                     hc_attr_int(c->attrs, "onesided", 0)));
    c->out[0] = hc_emit_move_axis(e, c->out[0], x->rank - 2, axis);
    return HC_OK;
}

static hc_status stft(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0]->rank == 2 ? hc_emit_on_axis(e, &hc_op_Unsqueeze, c->in[0], 2) : c->in[0];
    double step, length, total = (double)x->dims[1];
    HC_TRY(hc_operation_number(c, 1, 0, &step));
    HC_TRY(hc_operation_number(c, 3, c->in[2] ? (double)hc_elements(c->in[2]) : total, &length));
    HC_CHECK(x->rank == 3 && step >= 1 && length >= 1 && length <= total,
             "frames of %g in steps of %g do not fit %s", length, step, HC_SHAPE(x));
    hc_value starts = hc_emit_by(
        e, &hc_op_Mul, hc_emit_positions(e, (int64_t)((total - length) / step) + 1, 0, 2), step);
    x = HC_OP_WITH(e, Gather, HC_INT("axis", 1), x,
                   HC_OP(e, Add, starts, hc_emit_positions(e, (int64_t)length, 1, 2)));
    if (c->in[2]) x = HC_OP(e, Mul, x, hc_emit_along(e, c->in[2], 0, 2));
    return transform(e, c, x, length, hc_attr_int(c->attrs, "onesided", 1));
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
