/* Matrix products, with NumPy's rules for vectors and batches:
 * activation(alpha * a * b + beta * bias + residual). */
#include "ops/linear/matmul.h"

#include "ops/elementwise/map.h"

hc_matrices hc_matrices_of(const hc_product *s, hc_tensor a, hc_tensor b, hc_tensor y) {
    if (b.rank == 1) {
        b = hc_view_insert(&b, 1);
        y = hc_view_insert(&y, y.rank);
    } else if (s->transposes_b) {
        b = hc_view_swap(&b, b.rank - 2, b.rank - 1);
    }
    if (a.rank == 1) {
        a = hc_view_insert(&a, 0);
        y = hc_view_insert(&y, y.rank - 1);
    } else if (s->transposes_a) {
        a = hc_view_swap(&a, a.rank - 2, a.rank - 1);
    }
    while (a.rank < y.rank) a = hc_view_insert(&a, 0);
    while (b.rank < y.rank) b = hc_view_insert(&b, 0);
    /* With one b for the whole batch, the batch is just more rows. */
    int last = y.rank - 1;
    int64_t rows = hc_extent(&y, 0, last);
    hc_matrices flat = {.b = b};
    if (hc_extent(&b, 0, last - 1) != 1 ||
        !hc_view_reshape(&a, 2, (int64_t[]){rows, a.dims[last]}, &flat.a) ||
        !hc_view_reshape(&y, 2, (int64_t[]){rows, y.dims[last]}, &flat.y))
        return (hc_matrices){a, b, y};
    while (flat.b.rank > 2) flat.b = hc_view_remove(&flat.b, 0);
    return flat;
}

int64_t hc_product_depth(const hc_kernel *k) {
    const hc_tensor *a = &k->operands[HC_SOURCE];
    return a->dims[a->rank - 1 - (a->rank > 1 && ((const hc_product *)k->state)->transposes_a)];
}

int64_t hc_batch_offset(const hc_tensor *t, const hc_tensor *y, int64_t batch) {
    int64_t offset = 0;
    for (int d = y->rank - 3; d >= 0; batch /= y->dims[d--])
        if (t->dims[d] > 1) offset += batch % y->dims[d] * t->strides[d];
    return offset;
}

hc_status hc_product_finish(const hc_args *args) {
    const hc_product *s = args->kernel->state;
    hc_tensor y = hc_output(args, 0);
    if (s->alpha != 1)
        HC_TRY(hc_map(&(hc_mapping){HC_FN_Mul, s->compute, 2, {0}}, &y,
                      (hc_tensor[]){y, {.dtype = ACL_DOUBLE, .data = (void *)&s->alpha}}));
    for (int i = HC_BIAS; i <= HC_RESIDUAL; i++) {
        hc_tensor terms[] = {y, hc_input(args, i)};
        double weight = i == HC_BIAS ? s->beta : 1;
        if (hc_present(&terms[1]) && weight != 0)
            HC_TRY(hc_map(&(hc_mapping){HC_FN_Add, s->compute, 2, {weight}}, &y, terms));
    }
    return HC_OK;
}

static hc_status infer_shape(hc_kernel *k) {
    const hc_product *s = k->state;
    const hc_tensor *a = &k->in[HC_SOURCE], *b = &k->in[HC_WEIGHTS];
    HC_CHECK(k->op->variant ? (a->rank == 2 || (a->rank > 0 && !s->transposes_a)) && b->rank == 2
                            : a->rank >= 1 && b->rank >= 1,
             "%s and %s are not %s", HC_SHAPE(a), HC_SHAPE(b),
             k->op->variant ? "both matrices" : "vectors or matrices");
    int a_inner = a->rank - 1 - (a->rank > 1 && s->transposes_a),
        b_inner = b->rank - 1 - (b->rank > 1 && !s->transposes_b);
    HC_CHECK(a->dims[a_inner] == b->dims[b_inner], "cannot multiply %s by %s", HC_SHAPE(a),
             HC_SHAPE(b));
    hc_tensor shape = *a, b_batch = *b;
    shape.rank = HC_MAX(a->rank - 2, 0);
    b_batch.rank = HC_MAX(b->rank - 2, 0);
    HC_TRY(hc_broadcast_shapes(&shape, &b_batch));
    if (a->rank > 1) shape.dims[shape.rank++] = a->dims[2 * a->rank - 3 - a_inner];
    if (b->rank > 1) shape.dims[shape.rank++] = b->dims[2 * b->rank - 3 - b_inner];
    k->out[0] = hc_dense_like(&shape, hc_dtype_promote(a->dtype, b->dtype));
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    hc_product *s = k->state;
    hc_dnn_problem *problem = &s->linear.problem;
    const hc_tensor *bias = &k->in[HC_BIAS], *y = &k->out[0];
    s->transposes_a = hc_attr_int(k->attrs, "transA", 0);
    s->transposes_b = hc_attr_int(k->attrs, "transB", 0);
    s->alpha = hc_attr_real(k->attrs, "alpha", 1);
    s->beta = hc_attr_real(k->attrs, "beta", 1);
    HC_TRY(infer_shape(k));
    HC_TRY(hc_linear_read_epilogue(k));
    s->compute = hc_compute_for(y->dtype);
    HC_CHECK(s->compute == HC_F32 || problem->activation == HC_LINEAR,
             "a product of %s cannot have an activation", hc_dtype_name(y->dtype));
    problem->scale = (float)s->alpha;
    if (!hc_present(bias)) return HC_OK;
    HC_CHECK(hc_broadcasts_to(bias, y), "the bias %s does not broadcast to %s", HC_SHAPE(bias),
             HC_SHAPE(y));
    bool is_row = bias->rank > 0 && k->in[HC_WEIGHTS].rank > 1 &&
                  hc_elements(bias) == bias->dims[bias->rank - 1] &&
                  hc_elements(bias) == y->dims[y->rank - 1];
    problem->has_bias = is_row && s->alpha == 1 && s->beta == 1;
    if (problem->has_bias || s->beta == 0) return HC_OK;
    HC_CHECK(s->linear.carried < 0, "a residual needs a plain row as the bias, and no scaling");
    s->linear.carried = HC_BIAS;
    problem->carry = (float)s->beta;
    return HC_OK;
}

/* oneDNN takes any strides under which no two elements meet, but not the odd strides that an
 * axis of size 1 may have. */
static bool tidy(hc_tensor *t) {
    hc_order order = hc_order_of(t);
    int64_t extent = 1;
    for (int i = t->rank; i-- > 0;) {
        int d = order.axes[i];
        if (t->dims[d] == 1) continue;
        if (t->strides[d] < extent) return false;
        extent = t->strides[d] * t->dims[d];
    }
    int last = t->rank - 1;
    if (t->dims[last] == 1)
        t->strides[last] =
            t->dims[last - 1] > 1 && t->strides[last - 1] == 1 ? t->dims[last - 1] : 1;
    if (t->dims[last - 1] == 1) t->strides[last - 1] = t->strides[last] == 1 ? t->dims[last] : 1;
    for (int d = 0; d < last - 1; d++)
        if (t->dims[d] == 1) t->strides[d] = extent;
    return t->strides[last] == 1 || t->strides[last - 1] == 1;
}

static hc_matrices planned_matrices(const hc_kernel *k) {
    return hc_matrices_of(k->state, k->in[HC_SOURCE], k->in[HC_WEIGHTS], k->out[0]);
}

/* A matrix as the pixels of a one-row image, channels last. */
static hc_tensor as_image(int64_t pixels, int64_t channels) {
    hc_tensor image = hc_dense(ACL_FLOAT, 3, (int64_t[]){1, channels, pixels});
    hc_lay_out(&image, hc_order_channels_last(3));
    return image;
}

/* oneDNN 2 keeps packed weights for a convolution on every CPU, and for a product on few. */
static hc_status choose_as_convolution(hc_kernel *k) {
    hc_dnn_problem *problem = &((hc_product *)k->state)->linear.problem;
    hc_kernel_stage_dense(k, &k->in[HC_SOURCE], ACL_FLOAT);
    hc_kernel_stage_dense(k, &k->out[0], ACL_FLOAT);
    k->in[HC_WEIGHTS] = hc_dense_like(&k->in[HC_WEIGHTS], ACL_FLOAT);
    hc_matrices m = planned_matrices(k);
    m.b = hc_view_swap(&m.b, 0, 1);
    problem->kind = HC_DNN_CONVOLUTION;
    problem->packs_weights = true;
    problem->source = as_image(m.a.dims[0], m.a.dims[1]);
    problem->weights = hc_view_insert(&m.b, 2);
    problem->destination = as_image(m.y.dims[0], m.y.dims[1]);
    problem->window = (hc_window){1, .size = {1}, .stride = {1}, .dilation = {1}};
    return hc_linear_choose(k);
}

static hc_status choose_as_product(hc_kernel *k, bool all_dense) {
    hc_dnn_problem *problem = &((hc_product *)k->state)->linear.problem;
    hc_matrices m = planned_matrices(k);
    hc_tensor *operands[] = {&k->in[HC_SOURCE], &k->in[HC_WEIGHTS]}, *matrices[] = {&m.a, &m.b};
    for (int i = 0; i < 2; i++) {
        hc_tensor *t = operands[i];
        if (all_dense || !tidy(matrices[i]))
            hc_kernel_stage_dense(k, t, ACL_FLOAT);
        else if (t->dtype != ACL_FLOAT) /* converting is quick, and transposing is not */
            hc_kernel_stage(k, t, ACL_FLOAT,
                            t->rank > 1 && t->strides[t->rank - 1] != 1
                                ? hc_order_with_last(t->rank, 1U << (t->rank - 2))
                                : hc_order_row_major());
    }
    hc_kernel_stage_dense(k, &k->out[0], ACL_FLOAT);
    m = planned_matrices(k);
    tidy(&m.a);
    tidy(&m.b);
    problem->source = m.a;
    problem->weights = m.b;
    problem->destination = hc_dense_like(&m.y, ACL_FLOAT);
    return hc_linear_choose(k);
}

/* With few rows, the time goes on reading the weights, and converting them first doubles it. */
static bool suits_tiles(const hc_kernel *k) {
    enum { FEW_ROWS = 64 };
    const hc_product *s = k->state;
    hc_matrices m = planned_matrices(k);
    return !hc_linear_has_fixed_weights(k) && s->linear.problem.activation == HC_LINEAR &&
           (m.y.dims[m.y.rank - 2] <= FEW_ROWS || hc_tiled_product_uses_amx(k));
}

static hc_status plan(hc_kernel *k) {
    hc_product *s = k->state;
    if (s->compute != HC_F32 || hc_elements(&k->in[HC_SOURCE]) == 0)
        return hc_plain_product_plan(k);
    if (suits_tiles(k)) {
        hc_tiled_product_plan(k);
        return HC_OK;
    }
    if (hc_linear_has_fixed_weights(k) && k->in[HC_WEIGHTS].rank == 2 && !s->transposes_a &&
        s->alpha == 1) {
        if (hc_layer_plan_product(k, s->transposes_b)) return HC_OK;
        HC_TRY(choose_as_convolution(k));
    } else {
        hc_status status = choose_as_product(k, false);
        if (status == HC_INVALID || (status == HC_OK && s->linear.dnn->is_reference))
            status = choose_as_product(k, true);
        HC_TRY(status);
    }
    hc_linear_finish_plan(k);
    return HC_OK;
}

#define PRODUCT_OP(name, matrices_only)                                                            \
    {                                                                                              \
        name, 2, 4, .dtypes = HC_NUMBERS,                                                          \
                    .attributes = "transA:i transB:i alpha:f beta:f " HC_EPILOGUE_ATTRIBUTES,      \
                    .state_size = sizeof(hc_product), .variant = (matrices_only), .infer = infer,  \
                    .plan = plan, .run = hc_linear_run                                             \
    }

const hc_op hc_matmul_ops[] = {PRODUCT_OP("MatMul", false), PRODUCT_OP("Gemm", true), {0}};
