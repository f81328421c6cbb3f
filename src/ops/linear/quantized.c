/* A product with int8 or int4 weights, read where they lie: x * ((w + offset) * scale) + bias.
 * The scale and offset broadcast to [groups, columns], where "group" rows of w make a group. */
#include "ops/linear/matmul.h"

enum { SCALE = HC_RESIDUAL + 1, OFFSET };
enum { NIBBLES_IN_A_WORD = 8 };

typedef struct state {
    hc_matmul matmul;
    int64_t group;
} state;

/* PyTorch has no int4, so eight go in an int32, along the axis that is contiguous. */
static hc_status view_as_nibbles(hc_tensor *w, int64_t depth) {
    int packed = w->dims[0] == depth ? HC_COLUMN_AXIS : HC_DEPTH_AXIS, other = 1 - packed;
    HC_CHECK((w->dims[packed] == 1 || w->strides[packed] == 1) && w->strides[other] >= 0,
             "weights of int32 must be contiguous along the axis that holds their int4");

    w->dtype = ACL_INT4;
    w->dims[packed] *= NIBBLES_IN_A_WORD;
    w->strides[packed] = 1;
    w->strides[other] *= NIBBLES_IN_A_WORD;
    return HC_OK;
}

static hc_status check_parameters(const hc_kernel *k) {
    static const char *const roles[] = {
        [HC_BIAS] = "the bias", "the residual", "the scale", "the offset"};
    const state *s = k->state;
    const int64_t *dims = k->in[HC_WEIGHTS].dims;
    const hc_tensor groups = {.rank = 2, .dims = {hc_divide_up(dims[0], s->group), dims[1]}};
    HC_CHECK(hc_present(&k->in[SCALE]), "the scale is missing");

    for (int i = HC_BIAS; i <= OFFSET; i++) {
        const hc_tensor *whole = i >= SCALE ? &groups : &k->out[0];
        HC_TRY(hc_check_dtype(&k->in[i], roles[i], HC_NARROW_FLOATS));
        HC_CHECK(hc_broadcasts_to(&k->in[i], whole), "%s %s does not broadcast to %s", roles[i],
                 HC_SHAPE(&k->in[i]), HC_SHAPE(whole));
    }
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    hc_tensor *x = &k->in[HC_SOURCE], *w = &k->in[HC_WEIGHTS];
    int64_t depth = x->rank > 0 ? x->dims[x->rank - 1] : 0;
    if (w->dtype == ACL_INT32 && w->rank == 2) HC_TRY(view_as_nibbles(w, depth));
    HC_TRY(hc_check_dtype(w, "the weights", HC_TYPE(ACL_INT8) | HC_TYPE(ACL_INT4)));
    HC_CHECK(depth > 0 && w->rank == 2 && w->dims[0] == depth, "cannot multiply %s by %s",
             HC_SHAPE(x), HC_SHAPE(w));

    s->group = hc_attr_int(k->attrs, "group", 0);
    HC_CHECK(s->group >= 0, "the group size is %lld", (long long)s->group);
    if (s->group == 0 || s->group > depth) s->group = depth;

    hc_tensor shape = *x;
    shape.dims[shape.rank - 1] = w->dims[1];
    k->out[0] = hc_dense_like(&shape, x->dtype);
    s->matmul = (hc_matmul){
        .product = {.compute = HC_F32, .epilogue.alpha = 1}, .beta = 1, .is_quantised = true};
    return check_parameters(k);
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor scale = hc_input(args, SCALE), offset = hc_input(args, OFFSET);
    hc_product product;
    HC_TRY(hc_matmul_begin(args, &product));

    product.right.scales = hc_matrix_of(&scale);
    product.right.offsets = hc_matrix_of(&offset);
    product.right.group = s->group;
    hc_linear_run(args, &product, s->matmul.scratch);
    return HC_OK;
}

const hc_op hc_op_QuantizedMatMul = {
    .name = "QuantizedMatMul",
    .min_inputs = 2,
    .max_inputs = 6,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "group:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = hc_matmul_plan,
    .run = run,
    .cost = hc_matmul_cost,
};
