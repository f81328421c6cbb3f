/* Matrix products. Every cubeMathType allows what we do, which is to compute in float32. */
#include "aclnn/arguments/linear.h"
#include "ops/compose/complex.h"

/* A rank of 0 is any. */
static bool demand_rank(hc_emitter *e, const char *name, hc_value x, int64_t rank) {
    return HC_DEMAND(e, !rank || x->rank == rank, "%s must have %lld dimensions", name,
                     (long long)rank);
}

void hc_translate_product(hc_emitter *e, const hc_product_arguments *a) {
    if (demand_rank(e, "self", a->self, a->left_rank) &&
        demand_rank(e, "other", a->other, a->right_rank))
        hc_give(e, a->out, HC_OP(e, MatMul, a->self, a->other));
}

/* The product's own epilogue holds its factors as doubles, which lose the last bits of an int64 and
 * the imaginary part of a complex number. */
static hc_value add_after_product(hc_emitter *e, const hc_add_product_arguments *a,
                                  hc_attrs transposes) {
    hc_value product = hc_emit_op(e, &hc_op_MatMul, transposes, HC_VALUES(a->mat1, a->mat2));
    HC_NEED(e,
            hc_dtype_is_complex(product->dtype) ||
                !hc_any_complex(HC_VALUES(a->self, a->alpha, a->beta)),
            "the factors are %s, so self, alpha and beta cannot be complex",
            hc_dtype_name(product->dtype));
    HC_NEED(e, hc_broadcasts_to(a->self, product), "self does not broadcast to %s",
            HC_SHAPE(product));

    hc_value scaled =
        hc_apply(e, &hc_op_Mul, HC_NO_ATTRS, HC_VALUES(product, a->alpha), product->dtype);
    if (hc_is_number(a->beta, 0)) return scaled; /* which also drops a NaN */
    return hc_apply(e, &hc_op_AddProduct, HC_NO_ATTRS, HC_VALUES(scaled, a->self, a->beta),
                    product->dtype);
}

static hc_value add_product(hc_emitter *e, const hc_add_product_arguments *a) {
    hc_attrs attrs = HC_ATTRS(HC_INT("transA", a->trans_a), HC_INT("transB", a->trans_b),
                              HC_REAL("alpha", hc_real_at(a->alpha, 0)),
                              HC_REAL("beta", hc_real_at(a->beta, 0)));
    bool is_real = !hc_any_complex(HC_VALUES(a->self, a->alpha, a->beta));
    if (is_real && hc_dtype_is_float(hc_dtype_promote(a->mat1->dtype, a->mat2->dtype)))
        return hc_emit_op(e, &hc_op_MatMul, attrs, HC_VALUES(a->mat1, a->mat2, a->self));
    return add_after_product(e, a, (hc_attrs){2, attrs.items});
}

void hc_translate_add_product(hc_emitter *e, const hc_add_product_arguments *a) {
    if (demand_rank(e, "mat1", a->mat1, a->rank) && demand_rank(e, "mat2", a->mat2, a->rank))
        hc_give(e, a->out, add_product(e, a));
}

void hc_translate_add_vector_product(hc_emitter *e, const hc_add_vector_product_arguments *a) {
    if (!demand_rank(e, "mat", a->mat, 2) || !demand_rank(e, "vec", a->vec, 1)) return;
    HC_ENSURE(e, a->self->rank <= 1, "self must be a vector");

    hc_add_product_arguments columns = {.self = hc_emit_along(e, a->self, 0, 2),
                                        .mat1 = a->mat,
                                        .mat2 = hc_emit_along(e, a->vec, 0, 2),
                                        .alpha = a->alpha,
                                        .beta = a->beta};
    hc_give(e, a->out, hc_emit_flattened(e, add_product(e, &columns)));
}

/* The sum over the batch is one product, whose inner axis runs through the whole batch. */
void hc_translate_add_products(hc_emitter *e, const hc_add_products_arguments *a) {
    if (!demand_rank(e, "batch1", a->batch1, 3) || !demand_rank(e, "batch2", a->batch2, 3)) return;
    const int64_t *left = a->batch1->dims, *right = a->batch2->dims;
    HC_ENSURE(e, left[0] == right[0] && left[2] == right[1], "batch1 and batch2 do not match");

    int64_t inner = right[0] * right[1];
    hc_add_product_arguments joined = {
        .self = a->self,
        .mat1 = hc_emit_reshape(e, hc_emit_move_axis(e, a->batch1, 0, 1), HC_LIST(left[1], inner)),
        .mat2 = hc_emit_reshape(e, a->batch2, HC_LIST(inner, right[2])),
        .alpha = a->alpha,
        .beta = a->beta};
    hc_give(e, a->out, add_product(e, &joined));
}

void hc_translate_add_outer(hc_emitter *e, const hc_add_outer_arguments *a) {
    if (!demand_rank(e, "vec1", a->vec1, 1) || !demand_rank(e, "vec2", a->vec2, 1)) return;
    hc_dtype dtype = hc_working_dtype(hc_result_type(HC_VALUES(a->self, a->vec1, a->vec2)));
    hc_value column = hc_apply(e, &hc_op_Mul, HC_NO_ATTRS,
                               HC_VALUES(hc_emit_along(e, a->vec1, 0, 2), a->alpha), dtype);

    hc_value scaled = a->self;
    if (hc_is_number(a->beta, 0)) /* which also drops a NaN */
        scaled = hc_emit_filled(e, dtype, a->self->rank, a->self->dims, 0);
    else if (!hc_is_number(a->beta, 1))
        scaled = hc_apply(e, &hc_op_Mul, HC_NO_ATTRS, HC_VALUES(a->self, a->beta), dtype);
    hc_give(e, a->out,
            hc_apply(e, &hc_op_AddProduct, HC_NO_ATTRS, HC_VALUES(scaled, column, a->vec2), dtype));
}

void hc_translate_einsum(hc_emitter *e, const hc_einsum_arguments *a) {
    hc_attrs attrs = HC_ATTRS(HC_STRING("equation", a->equation));
    hc_give(e, a->out, hc_emit_op(e, &hc_composite_Einsum, attrs, a->tensors));
}

void hc_translate_outer(hc_emitter *e, const hc_outer_arguments *a) {
    if (demand_rank(e, "self", a->self, 1) && demand_rank(e, "other", a->other, 1))
        hc_give(e, a->out, HC_OP(e, Mul, hc_emit_along(e, a->self, 0, 2), a->other));
}

/* The layout is private to the implementation, and ours is row order, so nothing moves. */
void hc_translate_keep_weight(hc_emitter *e, const hc_keep_weight_arguments *a) {
    HC_ENSURE(e, a->weight->rank >= 2, "weight must be a matrix, or a batch of them");
}

void hc_translate_solve(hc_emitter *e, const hc_solve_arguments *a) {
    int rank = a->matrix->rank;
    HC_ENSURE(e, rank >= 2, "A must be a matrix");
    hc_value matrix =
        a->transpose ? hc_emit_move_axis(e, a->matrix, rank - 2, rank - 1) : a->matrix;
    hc_attrs attrs = HC_ATTRS(HC_INT("upper", a->upper != a->transpose),
                              HC_INT("unit_diagonal", a->unitriangular));

    hc_give(e, a->x_out, hc_emit_op(e, &hc_op_TriangularSolve, attrs, HC_VALUES(matrix, a->self)));
    if (hc_demand_dtype(e, a->m_out, a->matrix->dtype)) hc_give_converted(e, a->m_out, a->matrix);
}

static hc_value permuted(hc_emitter *e, const char *name, hc_value x, hc_ints order) {
    HC_NEED(e, x->rank == 3 && order.count == 3, "%s must order the 3 axes of its tensor", name);
    return hc_emit_transpose(e, x, 3, order.values);
}

/* A split factor deals the middle axis of the result into that many matrices. */
void hc_translate_permuted_product(hc_emitter *e, const hc_permuted_product_arguments *a) {
    hc_value left = permuted(e, "permX1", a->self, a->perm_x1);
    hc_value right = permuted(e, "permX2", a->other, a->perm_x2);
    hc_value y = permuted(e, "permY", HC_OP(e, MatMul, left, right), a->perm_y);

    int64_t parts = a->batch_split_factor;
    HC_ENSURE(e, parts > 0 && y->dims[1] % parts == 0, "batchSplitFactor must divide the batch");
    if (parts > 1) {
        y = hc_emit_reshape(e, y, HC_LIST(y->dims[0], parts, y->dims[1] / parts * y->dims[2]));
        y = hc_emit_move_axis(e, y, 1, 0);
    }
    hc_give(e, a->out, y);
}
