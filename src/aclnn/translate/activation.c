/* Activations that are more than one row of the table. */
#include "aclnn/builder.h"

static const char *gelu_kind(hc_builder *b) {
    return hc_in_choice(b, "approximate", 2) ? "GeluTanh" : "Gelu";
}

void hc_translate_gelu(hc_builder *b) {
    hc_emit(b, gelu_kind(b), HC_NO_ATTRS, HC_TENSORS(hc_in_of(b, "self", HC_FLOATS)),
            hc_out(b, "out"));
}

void hc_translate_prelu(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "self", HC_FLOATS), slopes = hc_in_of(b, "weight", HC_FLOATS);
    int64_t count = hc_elements(&slopes);
    HC_ENSURE(b, slopes.rank <= 1 && (count == 1 || (x.rank >= 2 && x.dims[1] == count)),
              "weight must have one element, or one for each channel");
    if (count == 1) slopes.rank = 0;
    while (count != 1 && slopes.rank < x.rank - 1) slopes = hc_view_insert(&slopes, slopes.rank);
    hc_emit(b, "PRelu", HC_NO_ATTRS, HC_TENSORS(x, slopes), hc_out(b, "out"));
}

static void read_halves(hc_builder *b, hc_tensor halves[2]) {
    hc_tensor x = halves[0] = halves[1] = hc_in_of(b, "self", HC_FLOATS);
    int axis = hc_in_axis(b, "dim", x.rank);
    HC_ENSURE(b, x.rank > 0 && x.dims[axis] % 2 == 0, "axis %d of self cannot be halved", axis);
    for (int i = 0; i < 2; i++)
        halves[i] = hc_view_range(&x, axis, i * x.dims[axis] / 2, x.dims[axis] / 2);
}

void hc_translate_swiglu(hc_builder *b) {
    hc_tensor halves[2];
    read_halves(b, halves);
    hc_emit(b, "SiluMul", HC_NO_ATTRS, (hc_tensors){2, halves}, hc_out(b, "out"));
}

void hc_translate_geglu(hc_builder *b) {
    hc_tensor halves[2], gelu_out = hc_out(b, "outGelu");
    read_halves(b, halves);
    bool left = hc_in_int(b, "activateLeft", 0);
    hc_dtype working = hc_working_dtype(halves[0].dtype);
    hc_tensor gate = hc_emit(b, gelu_kind(b), HC_NO_ATTRS, HC_TENSORS(halves[!left]),
                             gelu_out.dtype == working ? gelu_out : HC_NEW_OF(working));
    hc_emit(b, "Mul", HC_NO_ATTRS, HC_TENSORS(gate, halves[left]), hc_out(b, "out"));
    if (gelu_out.dtype != working) hc_copy(b, gate, hc_out_of(b, "outGelu", HC_FLOATS));
}
