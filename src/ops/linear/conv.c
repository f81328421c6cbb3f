/* Convolution, channels last: on plain NCHW, oneDNN can fall to a reference kernel. */
#include <string.h>

#include "ops/linear/linear.h"

typedef struct state {
    hc_linear linear;
    int64_t groups;
    hc_status (*convolve)(const hc_args *args);
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[HC_SOURCE], *w = &k->in[HC_WEIGHTS], *bias = &k->in[HC_BIAS];
    bool transposed = k->op->variant == HC_DNN_TRANSPOSED;
    hc_tensor shape;
    s->groups = hc_attr_int(k->attrs, "group", 1);
    HC_CHECK(w->rank == x->rank && hc_elements(w) > 0, "the weights %s do not fit the input %s",
             HC_SHAPE(w), HC_SHAPE(x));
    HC_TRY(
        hc_window_infer(k->attrs, x, w->dims + 2, transposed, &s->linear.problem.window, &shape));
    HC_CHECK(s->groups >= 1 && w->dims[0] % s->groups == 0 &&
                 x->dims[1] == (transposed ? w->dims[0] : w->dims[1] * s->groups),
             "the weights %s in %lld groups do not fit the input %s", HC_SHAPE(w),
             (long long)s->groups, HC_SHAPE(x));
    shape.dims[1] = transposed ? w->dims[1] * s->groups : w->dims[0];
    HC_CHECK(!hc_present(bias) || (bias->rank == 1 && bias->dims[0] == shape.dims[1]),
             "the bias is %s, and there are %lld output channels", HC_SHAPE(bias),
             (long long)shape.dims[1]);
    k->steps = (double)hc_elements(w) * (double)x->dims[0];
    for (int d = 2; d < x->rank; d++) k->steps *= (double)(transposed ? x : &shape)->dims[d];
    k->out[0] = shape;
    hc_lay_out(&k->out[0], hc_order_channels_last(shape.rank));
    return hc_linear_read_epilogue(k);
}

/* oneDNN wants [group,] output channel, input channel, then the window. */
static hc_tensor regroup(hc_tensor w, int64_t groups, bool transposed) {
    w = hc_view_insert(&w, 0);
    w.dims[0] = groups;
    w.dims[1] /= groups;
    w.strides[0] = w.strides[1] * w.dims[1];
    if (transposed) w = hc_view_swap(&w, 1, 2);
    return groups > 1 ? w : hc_view_remove(&w, 0);
}

static hc_status convolve_then_add(const hc_args *args) {
    const state *s = args->kernel->state;
    HC_TRY(s->convolve(args));

    const hc_simd *simd = hc_simd_get();
    hc_tensor y = hc_output(args, 0);
    const float *residual = hc_operand_data(args, HC_RESIDUAL);
    for (int64_t at = 0; at < hc_elements(&y); at += simd->tile_columns) {
        hc_strip strip = {.sums = (float *)y.data + at,
                          .start = residual + at,
                          .ending = &s->linear.layer.ending,
                          .result = (float *)y.data + at,
                          .tiles = 1,
                          .rows = 1,
                          .columns = (int)HC_MIN(simd->tile_columns, hc_elements(&y) - at)};
        float sums[HC_PANEL_WIDTH] = {0};
        strip.sums = memcpy(sums, strip.sums, (size_t)strip.columns * sizeof(float));
        simd->multiply_strip(&strip);
    }
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_dnn_problem *problem = &s->linear.problem;
    if (k->op->variant == HC_DNN_CONVOLUTION &&
        (s->groups == 1 ? hc_layer_plan_convolution(k) : hc_depthwise_plan(k)))
        return HC_OK;
    hc_order order = hc_order_channels_last(k->out[0].rank);
    hc_kernel_stage(k, &k->in[HC_SOURCE], ACL_FLOAT, order);
    hc_layer_plan_ending(k, order);
    /* With AVX-512, oneDNN 2.6 gets a fused residual wrong in rows that see only padding. */
    bool adds_residual = s->linear.carried >= 0;
    if (adds_residual) {
        s->linear.carried = -1;
        problem->carry = 0;
        problem->activation = HC_LINEAR;
    }
    if (hc_linear_has_fixed_weights(k))
        k->in[HC_WEIGHTS] = hc_dense_like(&k->in[HC_WEIGHTS], ACL_FLOAT);
    else
        hc_kernel_stage_dense(k, &k->in[HC_WEIGHTS], ACL_FLOAT);
    problem->kind = (hc_dnn_kind)k->op->variant;
    problem->packs_weights = true;
    problem->source = k->in[HC_SOURCE];
    problem->weights = regroup(k->in[HC_WEIGHTS], s->groups, problem->kind == HC_DNN_TRANSPOSED);
    problem->destination = k->out[0];
    HC_TRY(hc_linear_choose(k));
    hc_linear_finish_plan(k);
    if (adds_residual) {
        s->convolve = s->linear.run;
        s->linear.run = convolve_then_add;
    }
    return HC_OK;
}

#define CONV_OP(name, kind, extra)                                                                 \
    {                                                                                              \
        name, 2, 4, .dtypes = HC_NARROW_FLOATS,                                                    \
                    .attributes = HC_WINDOW_ATTRIBUTES " group:i " extra HC_EPILOGUE_ATTRIBUTES,   \
                    .state_size = sizeof(state), .variant = (kind), .infer = infer, .plan = plan,  \
                    .run = hc_linear_run                                                           \
    }

const hc_op hc_conv_ops[] = {
    CONV_OP("Conv", HC_DNN_CONVOLUTION, ""),
    CONV_OP("ConvTranspose", HC_DNN_TRANSPOSED, "output_padding:I "),
    {0},
};
