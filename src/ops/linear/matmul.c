/* Matrix products, with NumPy's rules for vectors and batches:
 * activation(alpha * a * b + beta * bias + residual). */
#include "ops/linear/matmul.h"

#include <assert.h>

#include "ops/elementwise/map.h"
#include "ops/linear/amx.h"
#include "ops/transfer.h"

enum { ANY_RANK, MATRICES_ONLY };
/* With fewer rows, the time goes on reading the right factor, and packing it only adds to that. */
enum { LEAST_ROWS_FOR_THE_UNIT = 5 };

/* The axis that is summed over. */
static int inner_axis_of_a(const hc_matmul *s, const hc_tensor *a) {
    return a->rank > 1 && s->transposes_a ? a->rank - 2 : a->rank - 1;
}

static int inner_axis_of_b(const hc_matmul *s, const hc_tensor *b) {
    return b->rank > 1 && !s->transposes_b ? b->rank - 2 : b->rank - 1;
}

static int64_t outer_size(const hc_tensor *matrix, int inner_axis) {
    int last = matrix->rank - 1;
    return matrix->dims[inner_axis == last ? last - 1 : last];
}

static int64_t depth_of(const hc_kernel *k) {
    const hc_tensor *a = &k->operands[HC_SOURCE];
    return a->dims[inner_axis_of_a(k->state, a)];
}

double hc_matmul_cost(const hc_kernel *k) {
    return 2 * (double)hc_elements(hc_kernel_output(k, 0)) * (double)depth_of(k);
}

static hc_status infer_shape(hc_kernel *k) {
    const hc_matmul *s = k->state;
    const hc_tensor *a = &k->in[HC_SOURCE], *b = &k->in[HC_WEIGHTS];
    if (k->op->variant == MATRICES_ONLY)
        HC_CHECK((a->rank == 2 || (a->rank > 0 && !s->transposes_a)) && b->rank == 2,
                 "%s and %s are not both matrices", HC_SHAPE(a), HC_SHAPE(b));
    HC_CHECK(a->rank >= 1 && b->rank >= 1, "%s and %s are not vectors or matrices", HC_SHAPE(a),
             HC_SHAPE(b));
    int a_inner = inner_axis_of_a(s, a), b_inner = inner_axis_of_b(s, b);
    HC_CHECK(a->dims[a_inner] == b->dims[b_inner], "cannot multiply %s by %s", HC_SHAPE(a),
             HC_SHAPE(b));

    hc_tensor shape = *a, b_batch = *b;
    shape.rank = HC_MAX(a->rank - 2, 0);
    b_batch.rank = HC_MAX(b->rank - 2, 0);
    HC_TRY(hc_broadcast_shapes(&shape, &b_batch));
    if (a->rank > 1) shape.dims[shape.rank++] = outer_size(a, a_inner);
    if (b->rank > 1) shape.dims[shape.rank++] = outer_size(b, b_inner);
    k->out[0] = hc_dense_like(&shape, hc_dtype_promote(a->dtype, b->dtype));
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    hc_matmul *s = k->state;
    const hc_tensor *bias = &k->in[HC_BIAS], *y = &k->out[0];
    s->transposes_a = hc_attr_int(k->attrs, "transA", 0);
    s->transposes_b = hc_attr_int(k->attrs, "transB", 0);
    s->product.epilogue.alpha = hc_attr_real(k->attrs, "alpha", 1);
    s->beta = hc_attr_real(k->attrs, "beta", 1);

    HC_TRY(infer_shape(k));
    s->product.compute = hc_compute_for(y->dtype);
    HC_CHECK(!hc_present(bias) || hc_broadcasts_to(bias, y), "the bias %s does not broadcast to %s",
             HC_SHAPE(bias), HC_SHAPE(y));
    return hc_linear_infer_epilogue(k, &s->product, &s->formula);
}

/* The shapes and types are those that the weights gave before they were packed. */
static hc_status infer_packed(hc_kernel *k) {
    hc_tensor *b = &k->in[HC_WEIGHTS], packed = *b;
    hc_dtype dtype = k->in[HC_SOURCE].dtype;
    assert(b->rank == 2 && b->dtype == ACL_FLOAT && !hc_attr_int(k->attrs, "transB", 0));
    ((hc_matmul *)k->state)->is_given_packed = true;

    *b = hc_dense(dtype, 2, (int64_t[]){b->dims[0], hc_attr_int(k->attrs, "columns", 0)});
    hc_status status = infer(k);
    *b = packed;
    return status;
}

/* ---- Planning ---- */

/* [..., m, k], [..., k, n] and [..., m, n], all of one rank. */
typedef struct matrices {
    hc_tensor a, b, y;
} matrices;

/* With one b for the whole batch, the batch is just more rows, if the strides allow it. */
static matrices flattened(matrices m) {
    int last = m.y.rank - 1;
    int64_t rows = hc_extent(&m.y, 0, last);
    matrices flat = {.b = m.b};
    if (hc_extent(&m.b, 0, last - 1) != 1 ||
        !hc_view_reshape(&m.a, 2, (int64_t[]){rows, m.a.dims[last]}, &flat.a) ||
        !hc_view_reshape(&m.y, 2, (int64_t[]){rows, m.y.dims[last]}, &flat.y))
        return m;
    while (flat.b.rank > 2) flat.b = hc_view_remove(&flat.b, 0);
    return flat;
}

static matrices matrices_of(const hc_kernel *k) {
    const hc_matmul *s = k->state;
    matrices m = {.a = k->in[HC_SOURCE], .b = k->in[HC_WEIGHTS], .y = k->out[0]};
    if (m.b.rank == 1) {
        m.b = hc_view_insert(&m.b, 1);
        m.y = hc_view_insert(&m.y, m.y.rank);
    } else if (s->transposes_b) {
        m.b = hc_view_swap(&m.b, m.b.rank - 2, m.b.rank - 1);
    }
    if (m.a.rank == 1) {
        m.a = hc_view_insert(&m.a, 0);
        m.y = hc_view_insert(&m.y, m.y.rank - 1);
    } else if (s->transposes_a) {
        m.a = hc_view_swap(&m.a, m.a.rank - 2, m.a.rank - 1);
    }

    while (m.a.rank < m.y.rank) m.a = hc_view_insert(&m.a, 0);
    while (m.b.rank < m.y.rank) m.b = hc_view_insert(&m.b, 0);
    for (int d = 0; d < m.b.rank - 2; d++)
        if (m.b.strides[d] == 0) m.b.dims[d] = 1; /* so that a repeated matrix is packed once */
    return flattened(m);
}

static int64_t batch_stride(const hc_tensor *t, int axis) {
    return t->dims[axis] > 1 ? t->strides[axis] : 0;
}

static void describe_product(hc_product *p, const matrices *m) {
    int rows = m->y.rank - 2, columns = m->y.rank - 1;
    p->left = hc_plain_left(m->a.dtype, m->y.dims[rows], m->a.dims[columns], m->a.strides[rows],
                            m->y.strides[rows]);
    p->right.values = hc_matrix_of(&m->b);
    p->columns = m->y.dims[columns];
    p->result_dtype = m->y.dtype;
    p->batch_rank = rows;
    for (int d = 0; d < p->batch_rank; d++)
        p->batch[d] = (hc_batch_axis){.count = m->y.dims[d],
                                      .left = batch_stride(&m->a, d),
                                      .right = batch_stride(&m->b, d),
                                      .result = batch_stride(&m->y, d)};
}

static bool is_row(const hc_kernel *k, const hc_tensor *bias) {
    const hc_tensor *y = &k->out[0];
    return bias->rank > 0 && k->in[HC_WEIGHTS].rank > 1 &&
           hc_elements(bias) == bias->dims[bias->rank - 1] &&
           hc_elements(bias) == y->dims[y->rank - 1];
}

/* The epilogue takes a row as the bias, and an addend that is laid out as the result is. */
static void stage_addends_and_result(hc_kernel *k) {
    hc_matmul *s = k->state;
    hc_dtype sum_dtype = hc_compute_dtype(s->product.compute);
    hc_tensor *bias = &k->in[HC_BIAS], *residual = &k->in[HC_RESIDUAL], *y = &k->out[0];
    bool has_bias = hc_present(bias) && s->beta != 0;
    s->has_row_bias = has_bias && s->beta == 1 && is_row(k, bias);
    s->starts_in_result =
        (has_bias && !s->has_row_bias) || (hc_present(residual) && !hc_same_shape(residual, y));
    if (s->has_row_bias) hc_kernel_stage_dense(k, bias, sum_dtype);

    bool has_columns = k->in[HC_WEIGHTS].rank > 1 && y->dims[y->rank - 1] > 1;
    if (s->starts_in_result) {
        hc_kernel_stage_dense(k, y, sum_dtype);
    } else if (hc_present(residual)) {
        hc_kernel_stage_dense(k, y, y->dtype);
        hc_kernel_stage_dense(k, residual, sum_dtype);
        k->overwrites = HC_RESIDUAL;
    } else if (has_columns && y->strides[y->rank - 1] != 1) {
        hc_kernel_stage_dense(k, y, y->dtype);
    }
}

static hc_status pack_a(const hc_kernel *k, void *destination) {
    hc_tensor packed = k->in[HC_SOURCE];
    packed.data = destination;
    hc_transfer(&packed, &k->operands[HC_SOURCE]);
    return HC_OK;
}

/* Its rows must be contiguous. */
static void stage_a(hc_kernel *k, hc_dtype dtype, bool may_pack) {
    hc_matmul *s = k->state;
    hc_tensor *a = &k->in[HC_SOURCE];
    int inner = inner_axis_of_a(s, a);
    hc_order order = hc_order_with_last(a->rank, 1U << inner);
    if (a->dtype == dtype && (a->dims[inner] <= 1 || a->strides[inner] == 1)) return;

    if (may_pack && hc_linear_is_fixed(k, HC_SOURCE)) {
        a->dtype = dtype;
        hc_lay_out(a, order);
        uint64_t form = hc_linear_form(k, &s->product, (int64_t[]){HC_SOURCE, inner, dtype}, 3);
        k->packing = (hc_packing){
            .input = HC_SOURCE, .size = hc_dense_bytes(a), .pack = pack_a, .form = form};
    } else {
        hc_kernel_stage(k, a, dtype, order);
    }
}

static hc_status pack_b(const hc_kernel *k, void *destination) {
    const hc_matmul *s = k->state;
    hc_tensor b = matrices_of(k).b;
    b = hc_view_swap(&b, b.rank - 2, b.rank - 1);
    return hc_product_pack(&s->product, destination, &b, b.rank - 2);
}

static void plan_packing_of_b(hc_kernel *k, const hc_tensor *b) {
    hc_matmul *s = k->state;
    hc_product *p = &s->product;
    p->right =
        (hc_right){.values.dtype = hc_product_packed_dtype(p), .packed_depth = p->left.channels};

    int64_t size = hc_product_packed_size(p, p->right.packed_depth);
    for (int d = p->batch_rank - 1; d >= 0; d--) {
        p->batch[d].right = b->dims[d] > 1 ? size : 0;
        size *= b->dims[d];
    }

    if (s->is_given_packed) {
        assert(size == hc_elements(&k->operands[HC_WEIGHTS]) && p->plan.method == HC_BY_TILES);
        return;
    }

    uint64_t form = hc_linear_form(k, p, (int64_t[]){HC_WEIGHTS, s->transposes_b}, 2);
    size_t bytes = (size_t)size * hc_dtype_size(p->right.values.dtype);
    k->packing = (hc_packing){.input = HC_WEIGHTS, .size = bytes, .pack = pack_b, .form = form};
}

hc_status hc_matmul_plan(hc_kernel *k) {
    hc_matmul *s = k->state;
    hc_product *p = &s->product;
    hc_tensor *a = &k->in[HC_SOURCE], *b = &k->in[HC_WEIGHTS];
    stage_addends_and_result(k);

    matrices m = matrices_of(k);
    int64_t rows = m.y.dims[m.y.rank - 2], columns = m.y.dims[m.y.rank - 1];
    hc_product_options options = {.may_specialize = k->may_specialize};
    bool has_one_b = hc_extent(&m.b, 0, m.b.rank - 2) == 1;
    if (has_one_b && !s->is_given_packed) hc_linear_allow_bfloat16(k, &options);
    bool is_tiny = k->may_specialize && !s->is_quantised && !s->is_given_packed &&
                   !options.unit_parts && hc_product_is_tiny(rows, columns, depth_of(k));
    bool packs = hc_linear_is_fixed(k, HC_WEIGHTS) && !is_tiny && !s->is_quantised;
    options.is_packed = packs || s->is_given_packed;

    hc_dtype sum_dtype = hc_compute_dtype(p->compute);
    stage_a(k, is_tiny ? sum_dtype : a->dtype, !options.is_packed);
    if (is_tiny && b->dtype != sum_dtype) hc_kernel_stage_dense(k, b, sum_dtype);
    if (!options.is_packed && a->dtype == b->dtype && rows >= LEAST_ROWS_FOR_THE_UNIT &&
        hc_amx_has(a->dtype)) {
        options.unit_dtype = a->dtype;
        options.unit_parts = 1;
    }

    m = matrices_of(k);
    describe_product(p, &m);
    hc_product_make_plan(p, options);
    if (options.is_packed) plan_packing_of_b(k, &m.b);
    s->scratch = hc_kernel_thread_scratch(k, p->plan.scratch_size);
    return HC_OK;
}

/* ---- Running ---- */

static hc_status sum_addends(const hc_args *args) {
    const hc_matmul *s = args->kernel->state;
    hc_tensor y = hc_output(args, 0), bias = hc_input(args, HC_BIAS);
    hc_tensor residual = hc_input(args, HC_RESIDUAL);
    if (hc_present(&residual))
        hc_transfer(&y, &residual);
    else
        hc_fill(&y, 0);

    if (!hc_present(&bias) || s->has_row_bias || s->beta == 0) return HC_OK;
    hc_mapping add = {HC_FN_Add, s->product.compute, .input_count = 2,
                      .parameters = {{.real = s->beta}}};
    return hc_map(&add, &y, (hc_tensor[]){y, bias});
}

hc_status hc_matmul_begin(const hc_args *args, hc_product *p) {
    const hc_matmul *s = args->kernel->state;
    *p = s->product;
    p->left_data = hc_operand_data(args, HC_SOURCE);
    p->right.values.data = hc_operand_data(args, HC_WEIGHTS);
    p->result = hc_operand_data(args, args->kernel->input_count);
    p->epilogue.bias = s->has_row_bias ? hc_operand_data(args, HC_BIAS) : NULL;
    p->epilogue.addend = s->starts_in_result ? p->result : hc_operand_data(args, HC_RESIDUAL);
    return s->starts_in_result ? sum_addends(args) : HC_OK;
}

static hc_status run(const hc_args *args) {
    const hc_matmul *s = args->kernel->state;
    hc_product product;
    HC_TRY(hc_matmul_begin(args, &product));
    hc_linear_run(args, &product, s->scratch);
    return HC_OK;
}

#define PRODUCT_OP(op_name, ranks, types, inference, more_attributes)                              \
    {                                                                                              \
        .name = (op_name), .min_inputs = 2, .max_inputs = 4, .dtypes = (types),                    \
        .attributes = "transA:i transB:i alpha:f beta:f " more_attributes HC_EPILOGUE_ATTRIBUTES,  \
        .state_size = sizeof(hc_matmul), .variant = (ranks), .infer = (inference),                 \
        .plan = hc_matmul_plan, .run = run, .cost = hc_matmul_cost                                 \
    }

const hc_op hc_op_MatMul = PRODUCT_OP("MatMul", ANY_RANK, HC_NUMBERS, infer, "");
const hc_op hc_op_Gemm = PRODUCT_OP("Gemm", MATRICES_ONLY, HC_NUMBERS, infer, "");
const hc_op hc_op_PackedMatMul =
    PRODUCT_OP("MatMul", ANY_RANK, HC_NARROW_FLOATS, infer_packed, "columns:i ");
const hc_op hc_op_PackedGemm =
    PRODUCT_OP("Gemm", MATRICES_ONLY, HC_NARROW_FLOATS, infer_packed, "columns:i ");
