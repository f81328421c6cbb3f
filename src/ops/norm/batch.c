/* Batch normalisation with given statistics: one factor and one shift for each channel. */
#include <math.h>

#include "ops/define.h"
#include "ops/elementwise/map.h"
#include "ops/transfer.h"

enum { X, SCALE, BIAS, MEAN, VARIANCE };
enum { CHANNEL = 1 };

typedef struct state {
    double epsilon;
    size_t factors, shifts; /* in the workspace */
} state;

static hc_status infer(hc_kernel *k) {
    const hc_tensor *x = &k->in[X];
    HC_CHECK(x->rank > CHANNEL, "the input %s has no channel axis", HC_SHAPE(x));
    HC_CHECK(!hc_attr_int(k->attrs, "training_mode", 0) && hc_attr_int(k->attrs, "spatial", 1),
             "only inference with statistics for each channel is supported");
    for (int i = SCALE; i <= VARIANCE; i++) {
        HC_TRY(hc_check_dtype(&k->in[i], "a parameter", HC_FLOATS));
        HC_CHECK(k->in[i].rank == 1 && k->in[i].dims[0] == x->dims[CHANNEL],
                 "input %d is %s, and there are %lld channels", i, HC_SHAPE(&k->in[i]),
                 (long long)x->dims[CHANNEL]);
    }
    ((state *)k->state)->epsilon = hc_attr_real(k->attrs, "epsilon", 1e-5);

    k->out[0] = hc_dense_like(x, x->dtype);
    if (hc_is_laid_out(x, hc_order_of(x))) hc_lay_out(&k->out[0], hc_order_of(x));
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    for (int i = SCALE; i <= VARIANCE; i++) hc_kernel_stage_dense(k, &k->in[i], ACL_DOUBLE);
    s->factors = hc_kernel_scratch(k, hc_dense_bytes(&k->in[SCALE]));
    s->shifts = hc_kernel_scratch(k, hc_dense_bytes(&k->in[SCALE]));
    k->overwrites = X;
    return HC_OK;
}

/* An entry for each channel, shaped to broadcast to x. */
static hc_tensor per_channel(const hc_tensor *x, hc_compute compute, void *data) {
    hc_tensor list = hc_dense(hc_compute_dtype(compute), 1, &x->dims[CHANNEL]);
    while (list.rank < x->rank - CHANNEL) list = hc_view_insert(&list, list.rank);
    list.data = data;
    return list;
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, X), y = hc_output(args, 0);
    hc_compute compute = hc_compute_for(x.dtype);
    hc_tensor factors = per_channel(&x, compute, hc_scratch(args, s->factors));
    hc_tensor shifts = per_channel(&x, compute, hc_scratch(args, s->shifts));

    const double *scale = hc_operand_data(args, SCALE), *bias = hc_operand_data(args, BIAS);
    const double *mean = hc_operand_data(args, MEAN), *variance = hc_operand_data(args, VARIANCE);
    for (int64_t c = 0; c < x.dims[CHANNEL]; c++) {
        double factor = scale[c] / sqrt(variance[c] + s->epsilon);
        double shift = bias[c] - mean[c] * factor;
        hc_convert(hc_element(&factors, c), factors.dtype, 1, &factor, ACL_DOUBLE, 1, 1);
        hc_convert(hc_element(&shifts, c), shifts.dtype, 1, &shift, ACL_DOUBLE, 1, 1);
    }

    hc_mapping add_product = {.function = HC_FN_AddProduct,
                              .compute = compute,
                              .input_count = 3,
                              .parameters = {{.real = 1}}};
    return hc_map(&add_product, &y, (hc_tensor[]){shifts, x, factors});
}

const hc_op hc_op_BatchNormalization = {
    .name = "BatchNormalization",
    .min_inputs = 5,
    .max_inputs = 5,
    .dtypes = HC_FLOATS,
    .attributes = "epsilon:f momentum:f spatial:i training_mode:i",
    .works_in_place = true,
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
