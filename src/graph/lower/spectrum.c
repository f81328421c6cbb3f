/* Fourier transforms, as products with a table. That suits the short frames of audio front ends. */
#include <math.h>

#include "graph/lower/lower.h"

/* x is [..., samples, 1 or 2], and the result [..., bins, 2]. Samples past `period` are ignored. */
static hc_status transform(hc_lowering *l, hc_value *x, double period, bool one_sided) {
    HC_TRY(l->status);
    hc_tensor shape = x->tensor;
    int last = shape.rank - 1;
    int64_t parts = shape.dims[last];
    HC_CHECK(period >= 1 && period <= (double)HC_MAX_ELEMENTS && (parts == 1 || parts == 2),
             "cannot transform %s over %g points", HC_SHAPE(&shape), period);

    int64_t n = (int64_t)period, samples = HC_MIN(shape.dims[last - 1], n),
            bins = one_sided ? n / 2 + 1 : n;
    hc_value *table;
    double(*factors)[2];
    HC_TRY(hc_emit_table(l, ACL_DOUBLE, HC_LIST(samples * parts, 2 * bins), &table, &factors));
    for (int64_t i = 0; i < samples * parts * bins; i++) {
        int64_t row = i / bins, turn = row / parts * (i % bins) % n;
        double angle = -2 * M_PI * (double)turn / period;
        factors[i][0] = row % parts ? -sin(angle) : cos(angle);
        factors[i][1] = row % parts ? cos(angle) : sin(angle);
    }
    shape.dims[last - 1] = samples * parts;
    x = hc_emit_reshape(l, hc_emit_slice(l, x, last - 1, 0, samples), last, shape.dims);
    shape.dims[last - 1] = bins;
    shape.dims[last] = 2;
    l->out[0] = hc_emit_cast(
        l, hc_emit_reshape(l, HC_OP(l, "MatMul", x, table), shape.rank, shape.dims), shape.dtype);
    return HC_OK;
}

static hc_status dft(hc_lowering *l) {
    const hc_tensor *x = &l->in[0]->tensor;
    hc_int_list given;
    double length;
    int axis;
    HC_REQUIRE(!hc_attr_int(l->attrs, "inverse", 0), HC_UNSUPPORTED,
               "the inverse transform is not supported");
    HC_TRY(hc_lowering_ints(l, "axis", 2, &given));
    HC_TRY(hc_axis_resolve(given.count ? given.values[0] : -2, x->rank, &axis));
    HC_CHECK(axis < x->rank - 1, "the last axis holds the real and imaginary parts");
    HC_TRY(hc_lowering_number(l, 1, (double)x->dims[axis], &length));
    HC_TRY(transform(l, hc_emit_move_axis(l, l->in[0], axis, x->rank - 2), length,
                     hc_attr_int(l->attrs, "onesided", 0)));
    l->out[0] = hc_emit_move_axis(l, l->out[0], x->rank - 2, axis);
    return HC_OK;
}

static hc_status stft(hc_lowering *l) {
    hc_value *x =
        l->in[0]->tensor.rank == 2 ? hc_emit_on_axis(l, "Unsqueeze", l->in[0], 2) : l->in[0];
    double step, length, total = (double)x->tensor.dims[1];
    HC_TRY(hc_lowering_number(l, 1, 0, &step));
    HC_TRY(hc_lowering_number(l, 3, l->in[2] ? (double)hc_elements(&l->in[2]->tensor) : total,
                              &length));
    HC_CHECK(x->tensor.rank == 3 && step >= 1 && length >= 1 && length <= total,
             "frames of %g in steps of %g do not fit %s", length, step, HC_SHAPE(&x->tensor));
    hc_value *starts = hc_emit_by(
        l, "Mul", hc_emit_positions(l, (int64_t)((total - length) / step) + 1, 0, 2), step);
    x = HC_OP_WITH(l, "Gather", HC_INT("axis", 1), x,
                   HC_OP(l, "Add", starts, hc_emit_positions(l, (int64_t)length, 1, 2)));
    if (l->in[2]) x = HC_OP(l, "Mul", x, hc_emit_along(l, l->in[2], 0, 2));
    return transform(l, x, length, hc_attr_int(l->attrs, "onesided", 1));
}

const hc_composite hc_spectrum_composites[] = {
    {{"DFT", 1, 3, 1, HC_FLOATS, "axis:i inverse:i onesided:i", .shape_inputs = 2 | 4}, dft},
    {{"STFT", 2, 4, 1, HC_FLOATS, "onesided:i", .shape_inputs = 2 | 8}, stft, .widens = true},
    {{0}},
};
