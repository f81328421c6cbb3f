/* Layer and RMS normalisation. The optional outputs are the mean, for layers only, and then
 * 1 / deviation. */
#include "ops/rows.h"
#include "ops/simd/simd.h"
#include "ops/transfer.h"

enum { X, SCALE, BIAS };
enum { RMS, LAYER };

/* A scale or bias that is smaller than a row is broadcast to one in the workspace. */
typedef struct parameter {
    bool is_broadcast;
    size_t offset;
} parameter;

typedef struct state {
    int axis;
    double epsilon;
    hc_compute compute;
    hc_rows x, y;
    parameter parameters[BIAS + 1];
} state;

static hc_tensor row_shape(const hc_kernel *k) {
    const state *s = k->state;
    const hc_tensor *x = &k->in[X];
    return hc_dense(hc_compute_dtype(s->compute), x->rank - s->axis, x->dims + s->axis);
}

/* A scale or bias without the leading 1s that it may have. */
static hc_tensor trimmed(hc_tensor t) {
    while (t.rank > 0 && t.dims[0] == 1) t = hc_view_remove(&t, 0);
    return t;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), k->in[X].rank, &s->axis));
    s->epsilon = hc_attr_real(k->attrs, "epsilon", 1e-5);
    s->compute = hc_compute_for(k->in[X].dtype);

    hc_tensor row = row_shape(k);
    for (int i = SCALE; i < k->input_count; i++) {
        hc_tensor t = trimmed(k->in[i]);
        HC_TRY(hc_check_dtype(&t, "the scale or bias", HC_FLOATS));
        HC_CHECK(hc_broadcasts_to(&t, &row), "the %s %s does not fit rows of %s",
                 i == SCALE ? "scale" : "bias", HC_SHAPE(&k->in[i]), HC_SHAPE(&row));
    }

    hc_tensor statistics = k->in[X];
    for (int d = s->axis; d < statistics.rank; d++) statistics.dims[d] = 1;
    k->out[0] = hc_dense_like(&k->in[X], k->in[X].dtype);
    for (int i = 1; i < k->output_count; i++) k->out[i] = hc_dense_like(&statistics, row.dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_tensor row = row_shape(k);
    unsigned axes = hc_axes_from(s->axis, k->in[X].rank);
    s->x = hc_rows_plan(k, &k->in[X], axes, s->compute);
    s->y = hc_rows_plan(k, &k->out[0], axes, s->compute);
    k->overwrites = X;

    for (int i = SCALE; i < k->input_count; i++) {
        parameter *p = &s->parameters[i];
        p->is_broadcast = hc_present(&k->in[i]) && hc_elements(&k->in[i]) != s->x.length;
        if (p->is_broadcast)
            p->offset = hc_kernel_scratch(k, hc_dense_bytes(&row));
        else
            hc_kernel_stage_dense(k, &k->in[i], row.dtype);
    }
    for (int i = 1; i < k->output_count; i++) hc_kernel_stage_dense(k, &k->out[i], row.dtype);
    return HC_OK;
}

static void *whole_row(const hc_args *args, int input) {
    if (input >= args->kernel->input_count) return NULL;
    const parameter *p = &((const state *)args->kernel->state)->parameters[input];
    return p->is_broadcast ? hc_scratch(args, p->offset) : hc_operand_data(args, input);
}

static void store_statistics(const hc_args *args, int64_t row, const hc_norm_row *job) {
    const hc_kernel *k = args->kernel;
    for (int i = 1; i < k->output_count; i++) {
        void *out = hc_operand_data(args, k->input_count + i);
        double value = job->centred && i == 1 ? job->mean : job->rstd;
        if (!out) continue;

        if (k->out[i].dtype == ACL_FLOAT)
            ((float *)out)[row] = (float)value;
        else
            ((double *)out)[row] = value;
    }
}

static void normalize_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_norm_row job = {.scale = whole_row(args, SCALE),
                       .bias = whole_row(args, BIAS),
                       .length = s->x.length,
                       .epsilon = s->epsilon,
                       .centred = args->kernel->op->variant == LAYER};

    for (int64_t row = begin; row < end; row++) {
        job.x = hc_row_read(args, &s->x, row, thread);
        job.y = hc_row_target(args, &s->y, row, thread);
        hc_simd_get()->normalize[s->compute](&job);
        hc_row_commit(args, &s->y, row, thread);
        store_statistics(args, row, &job);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    HC_CHECK(s->x.length > 0, "the rows are empty, so they have no statistics");

    for (int i = SCALE; i < args->kernel->input_count; i++) {
        if (!s->parameters[i].is_broadcast) continue;
        hc_tensor to = row_shape(args->kernel), from = trimmed(hc_input(args, i));
        to.data = whole_row(args, i);
        hc_transfer(&to, &from);
    }

    hc_parallel_for(s->x.count, 3 * s->x.length, normalize_rows, (void *)args);
    return HC_OK;
}

#define NORM_OP(op_name, kind, operands)                                                           \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = (operands),                                       \
                                   .max_outputs = (operands),                                      \
                                   .dtypes = HC_FLOATS,                                            \
                                   .attributes = "axis:i epsilon:f stash_type:i",                  \
                                   .works_in_place = true,                                         \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (kind),                                              \
                                   .infer = infer,                                                 \
                                   .plan = plan,                                                   \
                                   .run = run}

NORM_OP(LayerNormalization, LAYER, 3);
NORM_OP(RMSNormalization, RMS, 2);
