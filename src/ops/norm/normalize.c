/* Layer, RMS and batch normalisation. */
#include <math.h>

#include "ops/elementwise/map.h"
#include "ops/rows.h"
#include "ops/transfer.h"

enum { X, SCALE, BIAS, MEAN, VARIANCE };

typedef struct state {
    int axis;
    double epsilon;
    hc_compute compute;
    hc_rows x, y;
    size_t spread[BIAS + 1]; /* 1 + where a scale or bias is spread to a whole row, or 0 */
    size_t factors;
} state;

static hc_tensor row_shape(const hc_kernel *k) {
    int axis = ((const state *)k->state)->axis;
    return hc_dense(hc_compute_dtype(hc_compute_for(k->in[X].dtype)), k->in[X].rank - axis,
                    k->in[X].dims + axis);
}

/* A scale or bias without the leading 1s that it may have. */
static hc_tensor trimmed(hc_tensor t) {
    while (t.rank > 0 && t.dims[0] == 1) t = hc_view_remove(&t, 0);
    return t;
}

/* The optional outputs are the mean, for the centred kind only, and then 1 / deviation. */
static hc_status infer_rows(hc_kernel *k) {
    state *s = k->state;
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), k->in[X].rank, &s->axis));
    s->epsilon = hc_attr_real(k->attrs, "epsilon", 1e-5);
    s->compute = hc_compute_for(k->in[X].dtype);
    hc_tensor row = row_shape(k), statistics = k->in[X];
    for (int i = SCALE; i < k->input_count; i++) {
        hc_tensor t = trimmed(k->in[i]);
        HC_TRY(hc_check_dtype(&t, "the scale or bias", HC_FLOATS));
        HC_CHECK(hc_broadcasts_to(&t, &row), "the %s %s does not fit rows of %s",
                 i == SCALE ? "scale" : "bias", HC_SHAPE(&k->in[i]), HC_SHAPE(&row));
    }
    k->out[0] = hc_dense_like(&k->in[X], k->in[X].dtype);
    for (int d = s->axis; d < statistics.rank; d++) statistics.dims[d] = 1;
    for (int i = 1; i < k->output_count; i++) k->out[i] = hc_dense_like(&statistics, row.dtype);
    return HC_OK;
}

static hc_status plan_rows(hc_kernel *k) {
    state *s = k->state;
    hc_tensor row = row_shape(k);
    unsigned axes = hc_axes_from(s->axis, k->in[X].rank);
    s->x = hc_rows_plan(k, &k->in[X], axes, s->compute);
    s->y = hc_rows_plan(k, &k->out[0], axes, s->compute);
    for (int i = SCALE; i < k->input_count; i++) {
        if (hc_present(&k->in[i]) && hc_elements(&k->in[i]) != s->x.length)
            s->spread[i] = 1 + hc_kernel_scratch(k, hc_dense_bytes(&row));
        else
            hc_kernel_stage_dense(k, &k->in[i], row.dtype);
    }
    for (int i = 1; i < k->output_count; i++) hc_kernel_stage_dense(k, &k->out[i], row.dtype);
    k->overwrites = X;
    return HC_OK;
}

static void *whole_row(const hc_args *args, int input) {
    const state *s = args->kernel->state;
    if (input >= args->kernel->input_count) return NULL;
    return s->spread[input] ? hc_scratch(args, s->spread[input] - 1) : hc_operand_data(args, input);
}

static void normalize_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const hc_kernel *k = args->kernel;
    const state *s = k->state;
    hc_norm_row job = {.scale = whole_row(args, SCALE),
                       .bias = whole_row(args, BIAS),
                       .length = s->x.length,
                       .epsilon = s->epsilon,
                       .centred = k->op->variant};
    for (int64_t row = begin; row < end; row++) {
        job.x = hc_row_read(args, &s->x, row, thread);
        job.y = hc_row_target(args, &s->y, row, thread);
        hc_simd_get()->normalize[s->compute](&job);
        hc_row_commit(args, &s->y, row, thread);
        for (int i = 1; i < k->output_count; i++) {
            void *out = hc_operand_data(args, k->input_count + i);
            double value = job.centred && i == 1 ? job.mean : job.rstd;
            if (out && s->compute == HC_F32) ((float *)out)[row] = (float)value;
            if (out && s->compute == HC_F64) ((double *)out)[row] = value;
        }
    }
}

static hc_status run_rows(const hc_args *args) {
    const state *s = args->kernel->state;
    HC_CHECK(s->x.length > 0, "the rows are empty, so they have no statistics");
    for (int i = SCALE; i < args->kernel->input_count; i++) {
        if (!s->spread[i]) continue;
        hc_tensor to = row_shape(args->kernel), from = trimmed(hc_input(args, i));
        to.data = whole_row(args, i);
        hc_transfer(&to, &from);
    }
    hc_parallel_for(s->x.count, 3 * s->x.length, normalize_rows, (void *)args);
    return HC_OK;
}

static hc_status infer_batch(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[X];
    HC_CHECK(x->rank >= 2, "the input %s has no channel axis", HC_SHAPE(x));
    HC_CHECK(!hc_attr_int(k->attrs, "training_mode", 0) && hc_attr_int(k->attrs, "spatial", 1),
             "only inference with statistics for each channel is supported");
    for (int i = SCALE; i <= VARIANCE; i++) {
        HC_TRY(hc_check_dtype(&k->in[i], "a parameter", HC_FLOATS));
        HC_CHECK(k->in[i].rank == 1 && k->in[i].dims[0] == x->dims[1],
                 "input %d is %s, and there are %lld channels", i, HC_SHAPE(&k->in[i]),
                 (long long)x->dims[1]);
    }
    s->epsilon = hc_attr_real(k->attrs, "epsilon", 1e-5);
    s->compute = hc_compute_for(x->dtype);
    k->out[0] = hc_dense_like(x, x->dtype);
    if (hc_is_laid_out(x, hc_order_of(x))) hc_lay_out(&k->out[0], hc_order_of(x));
    return HC_OK;
}

static hc_status plan_batch(hc_kernel *k) {
    for (int i = SCALE; i <= VARIANCE; i++) hc_kernel_stage_dense(k, &k->in[i], ACL_DOUBLE);
    ((state *)k->state)->factors = hc_kernel_scratch(k, 2 * hc_dense_bytes(&k->in[SCALE]));
    k->overwrites = X;
    return HC_OK;
}

static hc_status run_batch(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, X), y = hc_output(args, 0);
    const double *scale = hc_operand_data(args, SCALE), *bias = hc_operand_data(args, BIAS);
    const double *mean = hc_operand_data(args, MEAN), *variance = hc_operand_data(args, VARIANCE);
    hc_tensor factor = hc_dense(hc_compute_dtype(s->compute), 1, &x.dims[1]), shift;
    while (factor.rank < x.rank - 1) factor = hc_view_insert(&factor, factor.rank);
    factor.data = hc_scratch(args, s->factors);
    shift = factor;
    shift.data = hc_element(&factor, x.dims[1]);
    for (int64_t c = 0; c < x.dims[1]; c++) {
        double multiplier = scale[c] / sqrt(variance[c] + s->epsilon),
               pair[] = {multiplier, bias[c] - mean[c] * multiplier};
        hc_convert(hc_element(&factor, c), factor.dtype, x.dims[1], pair, ACL_DOUBLE, 1, 2);
    }
    return hc_map(&(hc_mapping){.function = HC_FN_AddProduct,
                                .compute = s->compute,
                                .input_count = 3,
                                .parameters = {{.real = 1}}},
                  &y, (hc_tensor[]){shift, x, factor});
}

#define NORM_OP(op_name, least, most, outputs, spec, kind, centred)                                \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = least,                                            \
                                   .max_inputs = most,                                             \
                                   .max_outputs = outputs,                                         \
                                   .dtypes = HC_FLOATS,                                            \
                                   .attributes = spec,                                             \
                                   .works_in_place = true,                                         \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (centred),                                           \
                                   .infer = infer_##kind,                                          \
                                   .plan = plan_##kind,                                            \
                                   .run = run_##kind}

NORM_OP(LayerNormalization, 1, 3, 3, "axis:i epsilon:f stash_type:i", rows, true);
NORM_OP(RMSNormalization, 1, 2, 2, "axis:i epsilon:f stash_type:i", rows, false);
NORM_OP(BatchNormalization, 5, 5, 1, "epsilon:f momentum:f spatial:i training_mode:i", batch, true);
