/* Filling and copying. */
#include "aclnn/builder.h"

void hc_translate_fill(hc_builder *b) {
    hc_tensor value = b->op->fixed.count ? hc_number(b, hc_attr_real(b->op->fixed, "value", 0))
                                         : hc_in(b, "value");
    HC_ENSURE(b, hc_elements(&value) == 1, "value is %s, and must be one number", HC_SHAPE(&value));
    value.rank = 0;
    hc_spread(b, value, hc_out(b, "out"));
}

void hc_translate_copy(hc_builder *b) {
    hc_spread(b, hc_in(b, "src"), hc_out(b, "out"));
}

void hc_translate_cast(hc_builder *b) {
    hc_copy(b, hc_in(b, "self"), hc_out_typed(b, "out", (hc_dtype)hc_in_int(b, "dtype", 0)));
}

void hc_translate_arange(hc_builder *b) {
    hc_tensors bounds = HC_TENSORS(hc_in(b, "start"), hc_in(b, "end"), hc_in(b, "step"));
    double extent = hc_in_real(b, "end", 0) - hc_in_real(b, "start", 0);
    HC_ENSURE(b, !(extent * hc_in_real(b, "step", 0) < 0), "step leads away from end");
    hc_tensor out = hc_out_of(b, "out", HC_NUMBERS);
    int64_t count = hc_elements(&out);
    out = hc_reshape_target(b, out, 1, &count);
    if (hc_dtype_is_float(out.dtype))
        hc_emit(b, "Range", HC_NO_ATTRS, bounds, out);
    else /* the bounds may still be floats */
        hc_copy(b, hc_emit(b, "Range", HC_NO_ATTRS, bounds, HC_NEW), out);
}

void hc_translate_eye(hc_builder *b) {
    hc_tensor out = hc_out(b, "out"), diagonal = out;
    HC_ENSURE(b,
              out.rank == 2 && out.dims[0] == hc_in_int(b, "n", 0) &&
                  out.dims[1] == hc_in_int(b, "m", 0),
              "out must be n by m");
    diagonal.rank = 1;
    diagonal.dims[0] = HC_MIN(out.dims[0], out.dims[1]);
    diagonal.strides[0] = out.strides[0] + out.strides[1];
    hc_spread(b, hc_number(b, 0), out);
    hc_spread(b, hc_number(b, 1), diagonal);
}
