/* Resampling one axis: y[..., i, ...] is the sum over t of weights[i, t] * x[..., taps[i, t], ...].
 * Every kind of resizing is this, once for each axis. The result keeps the input's layout. */
#include "ops/define.h"

enum { X, TAPS, WEIGHTS };

typedef struct state {
    int axis;
    hc_order order;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *taps = &k->in[TAPS];
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), k->in[X].rank, &s->axis));
    HC_TRY(hc_check_dtype(taps, "the taps", HC_INDICES));
    HC_TRY(hc_check_dtype(&k->in[WEIGHTS], "the weights", HC_FLOATS));
    HC_CHECK(taps->rank == 2 && taps->dims[1] > 0 && hc_same_shape(taps, &k->in[WEIGHTS]),
             "the taps %s and weights %s must be matrices of one shape", HC_SHAPE(taps),
             HC_SHAPE(&k->in[WEIGHTS]));
    HC_CHECK(k->in[X].dims[s->axis] > 0 || taps->dims[0] == 0, "axis %d of %s is empty", s->axis,
             HC_SHAPE(&k->in[X]));
    s->order = hc_order_of(&k->in[X]);
    k->out[0] = k->in[X];
    k->out[0].dims[s->axis] = taps->dims[0];
    hc_lay_out(&k->out[0], s->order);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    const state *s = k->state;
    hc_kernel_stage(k, &k->in[X], ACL_FLOAT, s->order);
    hc_kernel_stage(k, &k->out[0], ACL_FLOAT, s->order);
    hc_kernel_stage_dense(k, &k->in[TAPS], ACL_INT64);
    hc_kernel_stage_dense(k, &k->in[WEIGHTS], ACL_FLOAT);
    return HC_OK;
}

static void resample_lines(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    int axis = ((const state *)args->kernel->state)->axis;
    hc_tensor x = hc_input(args, X), y = hc_output(args, 0);
    const int64_t *taps = hc_operand_data(args, TAPS);
    const float *weights = hc_operand_data(args, WEIGHTS);
    int64_t width = y.strides[axis], size = x.dims[axis], count = args->kernel->in[TAPS].dims[1];
    int64_t outer = begin / y.dims[axis], i = begin % y.dims[axis];
    for (int64_t line = begin; line < end; line++) {
        float *to = (float *)y.data + line * width;
        for (int64_t t = i * count; t < (i + 1) * count; t++) {
            int64_t tap = HC_MIN(HC_MAX(taps[t], 0), size - 1);
            const float *from = (const float *)x.data + (outer * size + tap) * width;
            float weight = weights[t];
            if (t ==
                i * count) { // NOLINT(bugprone-branch-clone): it cannot see inside vector loops
#pragma omp simd
                for (int64_t c = 0; c < width; c++) to[c] = weight * from[c];
            } else if (weight != 0) {
#pragma omp simd
                for (int64_t c = 0; c < width; c++) to[c] += weight * from[c];
            }
        }
        if (++i == y.dims[axis]) i = 0, outer++;
    }
}

static hc_status run(const hc_args *args) {
    const hc_kernel *k = args->kernel;
    int64_t width = k->out[0].strides[((const state *)k->state)->axis];
    hc_parallel_for(hc_elements(&k->out[0]) / width, width * k->in[TAPS].dims[1], resample_lines,
                    (void *)args);
    return HC_OK;
}

const hc_op hc_op_Resample = {
    .name = "Resample",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "axis:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
