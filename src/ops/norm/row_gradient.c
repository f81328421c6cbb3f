/* The gradients of layer normalisation with respect to its input, scale and bias. With no mean,
 * they are those of RMS normalisation. */
#include <string.h>

#include "ops/rows.h"
#include "ops/simd/simd.h"
#include "ops/transfer.h"

enum { X, GRADIENT, SCALE, RSTD, MEAN };
enum { X_GRADIENT, SCALE_GRADIENT, BIAS_GRADIENT };

/* Each block of rows has its own sums for the scale and the bias. The blocks depend only on the
 * shape, so the number of threads does not change the result. */
enum { FEWEST_ROWS_IN_BLOCK = 32, MOST_BLOCKS = 64 };

typedef struct state {
    int axis;
    hc_compute compute;
    hc_rows x, dy, dx;
    int64_t block_rows, blocks;
    size_t sums;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[X];
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), x->rank, &s->axis));
    s->compute = hc_compute_for(x->dtype);
    hc_tensor row = hc_dense(hc_compute_dtype(s->compute), x->rank - s->axis, x->dims + s->axis);

    for (int i = GRADIENT; i <= MEAN; i++) HC_TRY(hc_check_dtype(&k->in[i], "an input", HC_FLOATS));
    HC_CHECK(hc_same_shape(x, &k->in[GRADIENT]), "the gradient is %s, and the input is %s",
             HC_SHAPE(&k->in[GRADIENT]), HC_SHAPE(x));
    HC_CHECK(hc_elements(&k->in[SCALE]) == hc_elements(&row),
             "the scale %s does not fit rows of %s", HC_SHAPE(&k->in[SCALE]), HC_SHAPE(&row));
    for (int i = RSTD; i <= MEAN; i++)
        HC_CHECK(!hc_present(&k->in[i]) || hc_elements(&k->in[i]) == hc_extent(x, 0, s->axis),
                 "the statistic %s must have an entry for each row of %s", HC_SHAPE(&k->in[i]),
                 HC_SHAPE(x));

    k->out[X_GRADIENT] = hc_dense_like(x, x->dtype);
    for (int i = SCALE_GRADIENT; i < k->output_count; i++) k->out[i] = row;
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    unsigned axes = hc_axes_from(s->axis, k->in[X].rank);
    s->x = hc_rows_plan(k, &k->in[X], axes, s->compute);
    s->dy = hc_rows_plan(k, &k->in[GRADIENT], axes, s->compute);
    s->dx = hc_rows_plan(k, &k->out[X_GRADIENT], axes, s->compute);

    hc_kernel_stage_dense(k, &k->in[SCALE], hc_compute_dtype(s->compute));
    hc_kernel_stage_dense(k, &k->in[RSTD], ACL_DOUBLE);
    hc_kernel_stage_dense(k, &k->in[MEAN], ACL_DOUBLE);

    s->block_rows = HC_MAX(FEWEST_ROWS_IN_BLOCK, hc_divide_up(s->x.count, MOST_BLOCKS));
    s->blocks = HC_MAX(hc_divide_up(s->x.count, s->block_rows), 1);
    s->sums = hc_kernel_scratch(k, (size_t)(s->blocks * 2 * s->x.length) * sizeof(double));
    return HC_OK;
}

/* A row for the scale, and then one for the bias. */
static double *sums_of(const hc_args *args, int64_t block) {
    const state *s = args->kernel->state;
    return (double *)hc_scratch(args, s->sums) + block * 2 * s->x.length;
}

static void compute_blocks(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const double *rstd = hc_operand_data(args, RSTD), *mean = hc_operand_data(args, MEAN);
    hc_norm_gradient_row job = {.scale = hc_operand_data(args, SCALE),
                                .length = s->x.length,
                                .centred = hc_present(&args->kernel->in[MEAN])};

    for (int64_t block = begin; block < end; block++) {
        job.scale_sums = sums_of(args, block);
        job.bias_sums = job.scale_sums + job.length;
        memset(job.scale_sums, 0, (size_t)(2 * job.length) * sizeof(double));

        int64_t rows_end = HC_MIN((block + 1) * s->block_rows, s->x.count);
        for (int64_t row = block * s->block_rows; row < rows_end; row++) {
            job.x = hc_row_read(args, &s->x, row, thread);
            job.dy = hc_row_read(args, &s->dy, row, thread);
            job.dx = hc_row_target(args, &s->dx, row, thread);
            job.mean = job.centred ? mean[row] : 0;
            job.rstd = rstd[row];
            hc_simd_get()->normalize_gradient[s->compute](&job);
            hc_row_commit(args, &s->dx, row, thread);
        }
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    int64_t length = s->x.length;
    hc_parallel_for(s->blocks, 4 * s->block_rows * length, compute_blocks, (void *)args);

    double *totals = sums_of(args, 0);
    for (int64_t block = 1; block < s->blocks; block++) {
        const double *sums = sums_of(args, block);
#pragma omp simd
        for (int64_t i = 0; i < 2 * length; i++) totals[i] += sums[i];
    }

    for (int i = SCALE_GRADIENT; i < args->kernel->output_count; i++) {
        hc_tensor to = hc_output(args, i), from = hc_dense_like(&to, ACL_DOUBLE);
        from.data = i == SCALE_GRADIENT ? totals : totals + length;
        hc_transfer(&to, &from);
    }
    return HC_OK;
}

const hc_op hc_op_LayerNormalizationGradient = {
    .name = "LayerNormalizationGradient",
    .min_inputs = 4,
    .max_inputs = 5,
    .max_outputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "axis:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
