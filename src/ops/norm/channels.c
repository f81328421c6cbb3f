/* The passes over [batch, channels, ...] that batch and group normalisation train with. Every other
 * input, and every statistic, is a vector with an entry for each channel. Statistics are float64.
 *
 *     ChannelMoments(x)                  the mean and the variance
 *     ChannelSums(x, gradient, mean)     the sums of gradient, and of gradient * (x - mean)
 *     ChannelBlend(x, gradient, mean, factor, slope, shift)
 *                                        factor * gradient + slope * (x - mean) + shift */
#include "ops/rows.h"
#include "ops/simd/simd.h"

enum { X, GRADIENT, MEAN, FACTOR, SLOPE, SHIFT };
enum { BATCH, CHANNEL, SPATIAL };
enum { MOMENTS, SUMS, BLEND };

/* A smaller plane is not worth a vector loop of its own. */
enum { SMALLEST_PLANE = 32 };

/* Row r belongs to channel r % channels. */
typedef struct state {
    hc_compute compute;
    hc_rows x, gradient, y;
} state;

static hc_status infer(hc_kernel *k) {
    const hc_tensor *x = &k->in[X];
    HC_CHECK(x->rank > CHANNEL, "the input %s has no channel axis", HC_SHAPE(x));
    for (int i = GRADIENT; i < k->input_count; i++) {
        const hc_tensor *t = &k->in[i];
        bool fits =
            i == GRADIENT ? hc_same_shape(t, x) : t->rank == 1 && t->dims[0] == x->dims[CHANNEL];
        HC_TRY(hc_check_dtype(t, "an input", HC_FLOATS));
        HC_CHECK(fits, "the %s %s does not fit the input %s",
                 i == GRADIENT ? "gradient" : "statistic", HC_SHAPE(t), HC_SHAPE(x));
    }

    ((state *)k->state)->compute = hc_compute_for(x->dtype);
    for (int i = 0; i < k->output_count; i++)
        k->out[i] = k->op->variant == BLEND ? hc_dense_like(x, x->dtype)
                                            : hc_dense(ACL_DOUBLE, 1, &x->dims[CHANNEL]);
    return HC_OK;
}

/* A row is a plane, or else a whole channel that has been gathered in the workspace. */
static hc_rows plan_rows(hc_kernel *k, hc_tensor *operand, bool gathers) {
    unsigned axes = hc_axes_from(SPATIAL, operand->rank);
    if (gathers) {
        axes |= 1U << BATCH;
        hc_kernel_stage(k, operand, operand->dtype, hc_order_with_last(operand->rank, axes));
    }
    return hc_rows_plan(k, operand, axes, ((const state *)k->state)->compute);
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_tensor *x = &k->in[X];
    bool has_channels_last = x->dims[CHANNEL] > 1 && x->strides[CHANNEL] == 1;
    bool gathers = has_channels_last || hc_extent(x, SPATIAL, x->rank) < SMALLEST_PLANE;

    s->x = plan_rows(k, x, gathers);
    if (k->input_count > GRADIENT) s->gradient = plan_rows(k, &k->in[GRADIENT], gathers);
    for (int i = MEAN; i < k->input_count; i++) hc_kernel_stage_dense(k, &k->in[i], ACL_DOUBLE);

    if (k->op->variant == BLEND)
        s->y = plan_rows(k, &k->out[0], gathers);
    else
        for (int i = 0; i < k->output_count; i++) hc_kernel_stage_dense(k, &k->out[i], ACL_DOUBLE);
    return HC_OK;
}

static double entry(const hc_args *args, int input, int64_t channel) {
    return ((const double *)hc_operand_data(args, input))[channel];
}

static void store_pair(const hc_args *args, int64_t channel, double first, double second) {
    const hc_kernel *k = args->kernel;
    for (int i = 0; i < k->output_count; i++)
        ((double *)hc_operand_data(args, k->input_count + i))[channel] = i == 0 ? first : second;
}

/* Merges the moments of each row into those of the rows before, so a row is read only once. */
static void find_moments(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    int64_t channels = args->kernel->in[X].dims[CHANNEL];
    double length = (double)s->x.length;

    for (int64_t channel = begin; channel < end; channel++) {
        double count = 0, mean = 0, squares = 0;
        for (int64_t row = channel; row < s->x.count && length > 0; row += channels) {
            const void *x = hc_row_read(args, &s->x, row, thread);
            hc_row_moments next = hc_simd_get()->moments[s->compute](x, s->x.length);

            double step = next.mean - mean, share = length / (count + length);
            squares += next.squares + step * step * count * share;
            mean += step * share;
            count += length;
        }
        store_pair(args, channel, mean, count > 0 ? squares / count : 0);
    }
}

static void find_sums(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    int64_t channels = args->kernel->in[X].dims[CHANNEL];

    for (int64_t channel = begin; channel < end; channel++) {
        hc_gradient_sums total = {0};
        for (int64_t row = channel; row < s->x.count && s->x.length > 0; row += channels) {
            hc_gradient_sums next = hc_simd_get()->sum_gradient[s->compute](
                hc_row_read(args, &s->gradient, row, thread), hc_row_read(args, &s->x, row, thread),
                s->x.length, entry(args, MEAN, channel));
            total.plain += next.plain;
            total.centred += next.centred;
        }
        store_pair(args, channel, total.plain, total.centred);
    }
}

static hc_status run_statistics(const hc_args *args) {
    const hc_tensor *x = &args->kernel->in[X];
    hc_parallel_body *body = args->kernel->op->variant == MOMENTS ? find_moments : find_sums;
    hc_parallel_for(x->dims[CHANNEL], 2 * hc_elements(x) / x->dims[CHANNEL], body, (void *)args);
    return HC_OK;
}

static void blend_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;

    for (int64_t row = begin; row < end; row++) {
        int64_t channel = row % args->kernel->in[X].dims[CHANNEL];
        hc_blend blend = {.factor = entry(args, FACTOR, channel),
                          .slope = entry(args, SLOPE, channel),
                          .mean = entry(args, MEAN, channel),
                          .shift = entry(args, SHIFT, channel)};
        hc_simd_get()->blend[s->compute](
            hc_row_target(args, &s->y, row, thread), hc_row_read(args, &s->gradient, row, thread),
            hc_row_read(args, &s->x, row, thread), s->x.length, &blend);
        hc_row_commit(args, &s->y, row, thread);
    }
}

static hc_status run_blend(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->x.count, 2 * s->x.length, blend_rows, (void *)args);
    return HC_OK;
}

#define CHANNEL_OP(op_name, kind, inputs, outputs, runner)                                         \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = (inputs),                                         \
                                   .max_inputs = (inputs),                                         \
                                   .max_outputs = (outputs),                                       \
                                   .dtypes = HC_FLOATS,                                            \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (kind),                                              \
                                   .infer = infer,                                                 \
                                   .plan = plan,                                                   \
                                   .run = (runner)}

CHANNEL_OP(ChannelMoments, MOMENTS, 1, 2, run_statistics);
CHANNEL_OP(ChannelSums, SUMS, 3, 2, run_statistics);
CHANNEL_OP(ChannelBlend, BLEND, 6, 1, run_blend);
