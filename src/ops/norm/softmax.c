/* Softmax and its logarithm, and their gradients. A gradient's inputs are the gradient of the
 * result, and the result. */
#include "ops/rows.h"
#include "ops/simd/simd.h"

enum { PLAIN, LOGARITHM };
enum { GRADIENT, RESULT };
enum { LONG_ROW = 8, LARGE_TENSOR = 1 << 15 };

typedef struct state {
    unsigned axes;
    hc_compute compute;
    hc_rows in[2], out;
} state;

/* Reading a large tensor across its layout wastes the cache, so a tiled copy turns it first. */
static bool is_turned(const hc_tensor *t, int64_t length, int64_t stride) {
    return stride > 1 && length >= LONG_ROW && hc_elements(t) >= LARGE_TENSOR;
}

/* "through_last" takes all the axes from `axis` on as one, as ONNX did before opset 13. */
static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    int axis, rank = k->in[0].rank;
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), HC_MAX(rank, 1), &axis));
    s->axes = hc_attr_int(k->attrs, "through_last", 0) ? hc_axes_from(axis, rank) : 1U << axis;
    s->compute = hc_compute_for(k->in[0].dtype);

    /* A result that would have to be turned back is left as it is made. */
    hc_tensor *y = &k->out[0];
    *y = hc_dense_like(&k->in[0], k->in[0].dtype);
    if (rank > 0 && s->axes == 1U << axis && is_turned(y, y->dims[axis], y->strides[axis]))
        hc_lay_out(y, hc_order_with_last(rank, s->axes));
    return HC_OK;
}

static hc_status infer_gradient(hc_kernel *k) {
    HC_TRY(hc_check_dtype(&k->in[RESULT], "the result", HC_FLOATS));
    HC_CHECK(hc_same_shape(&k->in[GRADIENT], &k->in[RESULT]),
             "the gradient is %s, and the result is %s", HC_SHAPE(&k->in[GRADIENT]),
             HC_SHAPE(&k->in[RESULT]));
    return infer(k);
}

static hc_rows plan_rows(hc_kernel *k, hc_tensor *operand) {
    const state *s = k->state;
    hc_rows rows = hc_rows_split(k, operand, s->axes, s->compute);
    if (is_turned(operand, rows.length, rows.stride))
        hc_kernel_stage(k, operand, operand->dtype, hc_order_with_last(operand->rank, s->axes));
    return hc_rows_plan(k, operand, s->axes, s->compute);
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    for (int i = 0; i < k->input_count; i++) s->in[i] = plan_rows(k, &k->in[i]);
    s->out = plan_rows(k, &k->out[0]);
    k->overwrites = 0;
    return HC_OK;
}

static void compute_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const hc_simd *simd = hc_simd_get();
    bool is_logarithm = args->kernel->op->variant == LOGARITHM;
    bool is_gradient = args->kernel->input_count > RESULT;

    for (int64_t row = begin; row < end; row++) {
        void *out = hc_row_target(args, &s->out, row, thread);
        const void *in = hc_row_read(args, &s->in[0], row, thread);
        if (is_gradient) {
            const void *result = hc_row_read(args, &s->in[RESULT], row, thread);
            (is_logarithm ? simd->log_softmax_gradient
                          : simd->softmax_gradient)[s->compute](out, in, result, s->out.length);
        } else {
            (is_logarithm ? simd->log_softmax : simd->softmax)[s->compute](out, in, s->out.length);
        }
        hc_row_commit(args, &s->out, row, thread);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->out.count, 4 * s->out.length, compute_rows, (void *)args);
    return HC_OK;
}

#define SOFTMAX_OP(op_name, kind, inputs, inference)                                               \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = (inputs),                                         \
                                   .max_inputs = (inputs),                                         \
                                   .dtypes = HC_FLOATS,                                            \
                                   .attributes = "axis:i through_last:i",                          \
                                   .works_in_place = true,                                         \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (kind),                                              \
                                   .infer = (inference),                                           \
                                   .plan = plan,                                                   \
                                   .run = run}

SOFTMAX_OP(Softmax, PLAIN, 1, infer);
SOFTMAX_OP(LogSoftmax, LOGARITHM, 1, infer);
SOFTMAX_OP(SoftmaxGradient, PLAIN, 2, infer_gradient);
SOFTMAX_OP(LogSoftmaxGradient, LOGARITHM, 2, infer_gradient);
