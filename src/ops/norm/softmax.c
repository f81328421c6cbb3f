#include "ops/rows.h"
#include "ops/simd/simd.h"

typedef struct state {
    unsigned axes;
    hc_rows x, y;
} state;

/* "through_last" takes all the axes from `axis` on as one, as ONNX did before opset 13. */
static hc_status infer(hc_kernel *k) {
    int axis, rank = k->in[0].rank;
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), HC_MAX(rank, 1), &axis));
    ((state *)k->state)->axes =
        hc_attr_int(k->attrs, "through_last", 0) ? hc_axes_from(axis, rank) : 1U << axis;
    k->out[0] = hc_dense_like(&k->in[0], k->in[0].dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_compute compute = hc_compute_for(k->in[0].dtype);
    s->x = hc_rows_plan(k, &k->in[0], s->axes, compute);
    s->y = hc_rows_plan(k, &k->out[0], s->axes, compute);
    k->overwrites = 0;
    return HC_OK;
}

static void softmax_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const hc_simd *simd = hc_simd_get();
    for (int64_t row = begin; row < end; row++) {
        (args->kernel->op->variant ? simd->log_softmax : simd->softmax)[s->x.compute](
            hc_row_target(args, &s->y, row, thread), hc_row_read(args, &s->x, row, thread),
            s->x.length);
        hc_row_commit(args, &s->y, row, thread);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->x.count, 4 * s->x.length, softmax_rows, (void *)args);
    return HC_OK;
}

#define SOFTMAX_OP(op_name, logarithm)                                                             \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = 1,                                                \
                                   .dtypes = HC_FLOATS,                                            \
                                   .attributes = "axis:i through_last:i",                          \
                                   .works_in_place = true,                                         \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (logarithm),                                         \
                                   .infer = infer,                                                 \
                                   .plan = plan,                                                   \
                                   .run = run}

SOFTMAX_OP(Softmax, false);
SOFTMAX_OP(LogSoftmax, true);
