/* Reductions, running totals and ranking. */
#include <math.h>

#include "aclnn/builder.h"

typedef struct reduction {
    hc_tensor x;
    int count;
    int64_t axes[HC_MAX_RANK];
    int64_t length;
    bool keeps;
} reduction;

/* No axes means all of them. */
static reduction read_reduction(hc_builder *b, uint32_t dtypes) {
    reduction r = {hc_in_of(b, "self", dtypes), .length = 1, .keeps = hc_in_int(b, "keepDim", 0)};
    unsigned axes = hc_in_axes(b, "dim", r.x.rank);
    for (int d = 0; d < r.x.rank; d++) {
        if (axes && !(axes >> d & 1)) continue;
        r.axes[r.count++] = d;
        r.length *= r.x.dims[d];
    }
    return r;
}

static hc_tensor fold(hc_builder *b, const char *op, const reduction *r, hc_tensor x,
                      hc_tensor target) {
    return hc_emit(b, op,
                   HC_ATTRS(HC_INTS("axes", r->axes, r->count), HC_INT("keepdims", r->keeps)),
                   HC_TENSORS(x), target);
}

/* "dtype" casts the input first. Kernels widen as they read, so only a narrowing needs a step. */
static hc_tensor narrowed(hc_builder *b, hc_tensor x, hc_dtype dtype) {
    return hc_building(b) && hc_dtype_promote(x.dtype, dtype) != dtype ? hc_as(b, x, dtype) : x;
}

static void reduce(hc_builder *b, const char *op, uint32_t result_types) {
    reduction r = read_reduction(b, HC_ARITHMETIC);
    hc_out_of(b, "out", result_types);
    hc_tensor out = hc_out_typed(b, "out", (hc_dtype)hc_in_int(b, "dtype", 0));
    fold(b, op, &r, narrowed(b, r.x, out.dtype), out);
}

void hc_translate_reduce(hc_builder *b) {
    reduce(b, b->op->word, HC_ARITHMETIC);
}

void hc_translate_mean(hc_builder *b) {
    reduce(b, "ReduceMean", HC_FLOATS);
}

void hc_translate_extreme(hc_builder *b) {
    reduction r = read_reduction(b, HC_ARITHMETIC);
    HC_ENSURE(b, r.length > 0, "self is empty along the axes, so it has no extreme");
    fold(b, b->op->word, &r, r.x, hc_out_typed(b, "out", r.x.dtype));
}

static hc_tensor nonzero(hc_builder *b, hc_tensor x) {
    return x.dtype == ACL_BOOL
               ? x
               : hc_emit(b, "NotEqual", HC_NO_ATTRS, HC_TENSORS(x, hc_number(b, 0)), HC_NEW);
}

void hc_translate_truth(hc_builder *b) {
    reduction r = read_reduction(b, HC_ARITHMETIC);
    fold(b, b->op->word, &r, nonzero(b, r.x),
         hc_out_of(b, "out", HC_TYPE(ACL_BOOL) | HC_TYPE(ACL_UINT8)));
}

static hc_tensor power(hc_builder *b, hc_tensor x, double exponent, hc_tensor target) {
    return hc_emit(b, "Pow", HC_ATTRS(HC_INT("dtype", ACL_DOUBLE)),
                   HC_TENSORS(x, hc_number(b, exponent)), target);
}

void hc_translate_norm(hc_builder *b) {
    reduction r = read_reduction(b, HC_FLOATS);
    hc_tensor out = hc_out_of(b, "out", HC_FLOATS);
    double p = hc_in_real(b, "p", 2);
    HC_ENSURE(b, r.length > 0 || (p >= 0 && !isinf(p)), "an empty self has no such norm");
    if (p == 1 || p == 2) {
        fold(b, p == 1 ? "ReduceL1" : "ReduceL2", &r, r.x, out);
    } else if (p == 0) {
        fold(b, "ReduceSum", &r, nonzero(b, r.x), out);
    } else {
        hc_tensor sizes = hc_emit(b, "Abs", HC_NO_ATTRS, HC_TENSORS(r.x), HC_NEW);
        if (isinf(p))
            fold(b, p > 0 ? "ReduceMax" : "ReduceMin", &r, sizes, out);
        else
            power(b, fold(b, "ReduceSum", &r, power(b, sizes, p, HC_NEW), HC_NEW), 1 / p, out);
    }
}

/* The word is an operator to finish with, or empty. */
void hc_translate_variance(hc_builder *b) {
    reduction r = read_reduction(b, HC_FLOATS), kept = r;
    kept.keeps = true;
    hc_tensor out = hc_out_of(b, "out", HC_FLOATS), fresh = HC_NEW_OF(hc_working_dtype(r.x.dtype));
    hc_tensor mean = fold(b, "ReduceMean", &kept, r.x, fresh);
    hc_tensor centred = hc_emit(b, "Sub", HC_NO_ATTRS, HC_TENSORS(r.x, mean), fresh);
    double freedom = fmax((double)r.length - (double)hc_in_int(b, "correction", 1), 0);
    hc_tensor variance =
        hc_emit(b, "Div", HC_NO_ATTRS,
                HC_TENSORS(fold(b, "ReduceSumSquare", &r, centred, fresh), hc_number(b, freedom)),
                *b->op->word ? fresh : out);
    if (*b->op->word) hc_emit(b, b->op->word, HC_NO_ATTRS, HC_TENSORS(variance), out);
}

void hc_translate_scan(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "self", HC_ARITHMETIC);
    hc_out_of(b, "out", HC_NUMBERS);
    hc_tensor out = hc_out_typed(b, "out", (hc_dtype)hc_in_int(b, "dtype", 0));
    hc_demand_shape(b, &out, &x);
    hc_emit(b, b->op->word, HC_ATTRS(HC_INT("axis", hc_in_axis(b, "dim", x.rank))),
            HC_TENSORS(hc_at_least_vector(narrowed(b, x, out.dtype))), hc_at_least_vector(out));
}

/* Kernels rank along an axis, so a tensor with none gains one, as do the results. */
static hc_tensor ranked_like(hc_tensor t, const hc_tensor *x) {
    return x->rank == 0 && hc_present(&t) ? hc_at_least_vector(t) : t;
}

void hc_translate_best(hc_builder *b) {
    hc_tensor given = hc_in_of(b, "self", HC_ARITHMETIC), x = hc_at_least_vector(given);
    hc_tensor indices = ranked_like(hc_out_of(b, "indices", HC_INDICES), &given);
    hc_tensor values = ranked_like(hc_out_typed(b, "values", x.dtype), &given);
    int axis = hc_in_axis(b, "dim", x.rank);
    bool keeps = hc_in_int(b, "keepDim", 0) || given.rank == 0;
    hc_emit(b, b->op->word, HC_ATTRS(HC_INT("axis", axis), HC_INT("keepdims", keeps)),
            HC_TENSORS(x), indices);
    if (!hc_present(&values) || !hc_demand_shape(b, &values, &indices)) return;
    hc_emit(b, "GatherElements", HC_ATTRS(HC_INT("axis", axis)),
            HC_TENSORS(x, keeps ? indices : hc_view_insert(&indices, axis)),
            keeps ? values : hc_view_insert(&values, axis));
}

void hc_translate_sort(hc_builder *b) {
    hc_tensor given = hc_in_of(b, "self", HC_ARITHMETIC), x = hc_at_least_vector(given);
    hc_tensor results[] = {ranked_like(hc_out_typed(b, "values", x.dtype), &given),
                           ranked_like(hc_out_of(b, "indices", HC_INDICES), &given)};
    int axis = hc_in_axis(b, "dim", x.rank);
    /* The result is always both, which is right whichever was asked for. */
    hc_in_int(b, "stable", 0);
    hc_in_int(b, "sorted", 0);
    hc_emit_all(b, "TopK",
                HC_ATTRS(HC_INT("axis", axis), HC_INT("k", hc_in_int(b, "k", x.dims[axis])),
                         HC_INT("largest", hc_in_int(b, "descending", 0))),
                HC_TENSORS(x), results, 2);
}
