/* A product with int8 or int4 weights, read where they lie: x * ((w + offset) * scale) + bias.
 * The scale and offset broadcast to [groups, columns], where "group" rows of w make a group. */
#include "ops/linear/matmul.h"

enum { SCALE = HC_RESIDUAL + 1, OFFSET };

typedef struct state {
    hc_matmul matmul;
    int64_t group;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[HC_SOURCE], *w = &k->in[HC_WEIGHTS];
    HC_TRY(hc_check_dtype(w, "the weights", HC_TYPE(ACL_INT8) | HC_TYPE(ACL_INT4)));
    HC_CHECK(x->rank >= 1 && w->rank == 2 && x->dims[x->rank - 1] == w->dims[0] && w->dims[0] > 0,
             "cannot multiply %s by %s", HC_SHAPE(x), HC_SHAPE(w));
    s->group = hc_attr_int(k->attrs, "group", 0);
    HC_CHECK(s->group >= 0, "the group size is %lld", (long long)s->group);
    if (s->group == 0 || s->group > w->dims[0]) s->group = w->dims[0];
    HC_CHECK(hc_present(&k->in[SCALE]), "the scale is missing");
    hc_tensor shape = *x;
    shape.dims[shape.rank - 1] = w->dims[1];
    k->out[0] = hc_dense_like(&shape, x->dtype);
    hc_tensor groups =
        hc_dense(ACL_FLOAT, 2, (int64_t[]){(w->dims[0] + s->group - 1) / s->group, w->dims[1]});
    static const char *const roles[] = {
        [HC_BIAS] = "the bias", "the residual", "the scale", "the offset"};
    for (int i = HC_BIAS; i <= OFFSET; i++) {
        const hc_tensor *whole = i >= SCALE ? &groups : &k->out[0];
        HC_TRY(hc_check_dtype(&k->in[i], roles[i], HC_NARROW_FLOATS));
        HC_CHECK(hc_broadcasts_to(&k->in[i], whole), "%s %s does not broadcast to %s", roles[i],
                 HC_SHAPE(&k->in[i]), HC_SHAPE(whole));
    }
    s->matmul = (hc_matmul){
        .product = {.compute = HC_F32, .epilogue.alpha = 1}, .beta = 1, .is_quantised = true};
    return HC_OK;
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
