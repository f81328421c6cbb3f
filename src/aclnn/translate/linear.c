/* Matrix products. */
#include "aclnn/builder.h"

/* The attributes "left" and "right" are the ranks that the factors must have. */
static hc_tensors read_factors(hc_builder *b, const char *left, const char *right,
                               hc_tensor factors[2]) {
    const char *names[] = {left, right};
    for (int i = 0; i < 2; i++) {
        factors[i] = hc_in_of(b, names[i], HC_NUMBERS);
        int64_t rank = hc_attr_int(b->op->fixed, i ? "right" : "left", factors[i].rank);
        (void)HC_DEMAND(b, factors[i].rank == rank, "%s must have %lld dimensions", names[i],
                        (long long)rank);
    }
    hc_accept_math_type(b);
    return (hc_tensors){2, factors};
}

void hc_translate_product(hc_builder *b) {
    hc_tensor factors[2];
    hc_emit(b, "MatMul", HC_NO_ATTRS, read_factors(b, "self", "other", factors), hc_out(b, "out"));
}

void hc_translate_add_product(hc_builder *b) {
    hc_tensor factors[2];
    read_factors(b, "mat1", "mat2", factors);
    hc_emit(b, "MatMul",
            HC_ATTRS(HC_REAL("alpha", hc_in_real(b, "alpha", 1)),
                     HC_REAL("beta", hc_in_real(b, "beta", 1)),
                     HC_INT("transA", hc_in_choice(b, "transA", 2)),
                     HC_INT("transB", hc_in_choice(b, "transB", 2))),
            HC_TENSORS(factors[0], factors[1], hc_in_of(b, "self", HC_NUMBERS)), hc_out(b, "out"));
}

void hc_translate_outer(hc_builder *b) {
    hc_tensor column = hc_in(b, "self"), row = hc_in(b, "other");
    HC_ENSURE(b, column.rank == 1 && row.rank == 1, "self and other must be vectors");
    hc_emit(b, "Mul", HC_NO_ATTRS, HC_TENSORS(hc_view_insert(&column, 1), row), hc_out(b, "out"));
}

/* The layout is private to the implementation, and ours is row order, so nothing moves. */
void hc_translate_keep_weight(hc_builder *b) {
    hc_tensor weight = hc_in_of(b, "weight", HC_NUMBERS);
    HC_ENSURE(b, weight.rank >= 2, "weight must be a matrix, or a batch of them");
}

/* A scale or offset for each column may come as a column. */
static hc_tensor read_quantisation(hc_builder *b, const char *name, bool grouped) {
    hc_tensor t = hc_in_of(b, name, HC_NARROW_FLOATS);
    return !grouped && t.rank == 2 && t.dims[1] == 1 ? hc_view_swap(&t, 0, 1) : t;
}

void hc_translate_quantized_product(hc_builder *b) {
    int64_t group = hc_in_int(b, "antiquantGroupSize", 0);
    hc_emit(b, "QuantizedMatMul", HC_ATTRS(HC_INT("group", group)),
            HC_TENSORS(hc_in_of(b, "x", HC_NARROW_FLOATS),
                       hc_in_of(b, "weight", HC_TYPE(ACL_INT8) | HC_TYPE(ACL_INT4)),
                       hc_in(b, "bias"), HC_ABSENT, read_quantisation(b, "antiquantScale", group),
                       read_quantisation(b, "antiquantOffset", group)),
            hc_out(b, "out"));
}

void hc_translate_solve(hc_builder *b) {
    hc_tensor a = hc_in_of(b, "A", HC_FLOATS);
    bool transposes = hc_in_int(b, "transpose", 0);
    HC_ENSURE(b, a.rank >= 2, "A must be a matrix");
    hc_emit(b, "TriangularSolve",
            HC_ATTRS(HC_INT("upper", hc_in_int(b, "upper", 0) != transposes),
                     HC_INT("unit_diagonal", hc_in_int(b, "unitriangular", 0))),
            HC_TENSORS(transposes ? hc_view_swap(&a, a.rank - 2, a.rank - 1) : a,
                       hc_in_of(b, "self", HC_FLOATS)),
            hc_out(b, "xOut"));
    hc_spread(b, a, hc_out_typed(b, "mOut", a.dtype));
}
