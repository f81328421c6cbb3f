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

/* A smaller plane is not worth a vector loop of its own, and is taken in a strip with its
 * neighbours. */
enum { STRIP = 128 };

typedef struct state {
    hc_compute compute;
    bool uses_strips;
    /* Otherwise each row is a plane, and row r belongs to channel r % channels. */
    hc_rows x, gradient, y;
    /* For strips, each tensor is a matrix in which a channel has some neighbouring columns. */
    int64_t rows, columns_in_channel, channels_in_strip;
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

static void plan_tensor(hc_kernel *k, hc_tensor *operand, hc_order order, hc_rows *planes) {
    const state *s = k->state;
    if (s->uses_strips)
        hc_kernel_stage(k, operand, hc_compute_dtype(s->compute), order);
    else
        *planes = hc_rows_plan(k, operand, hc_axes_from(SPATIAL, operand->rank), s->compute);
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_tensor *x = &k->in[X];
    int64_t area = hc_extent(x, SPATIAL, x->rank);
    bool has_channels_last = area == 0 || (x->dims[CHANNEL] > 1 && x->strides[CHANNEL] == 1);
    hc_order order = has_channels_last ? hc_order_channels_last(x->rank) : hc_order_row_major();

    s->uses_strips = has_channels_last || area < STRIP;
    s->rows = has_channels_last ? x->dims[BATCH] * area : x->dims[BATCH];
    s->columns_in_channel = has_channels_last ? 1 : area;
    s->channels_in_strip = HC_MAX(STRIP / s->columns_in_channel, 1);

    plan_tensor(k, x, order, &s->x);
    if (k->input_count > GRADIENT) plan_tensor(k, &k->in[GRADIENT], order, &s->gradient);
    for (int i = MEAN; i < k->input_count; i++) hc_kernel_stage_dense(k, &k->in[i], ACL_DOUBLE);

    if (k->op->variant == BLEND)
        plan_tensor(k, &k->out[0], order, &s->y);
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

/* ---- A plane at a time ---- */

/* Merges the moments of each row into those of the rows before, so a row is read only once. */
static void find_moments(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    int64_t channels = args->kernel->in[X].dims[CHANNEL];
    double length = (double)s->x.length;

    for (int64_t channel = begin; channel < end; channel++) {
        double count = 0, mean = 0, squares = 0;
        for (int64_t row = channel; row < s->x.count; row += channels) {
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
        for (int64_t row = channel; row < s->x.count; row += channels) {
            hc_gradient_sums next = hc_simd_get()->sum_gradient[s->compute](
                hc_row_read(args, &s->gradient, row, thread), hc_row_read(args, &s->x, row, thread),
                s->x.length, entry(args, MEAN, channel));
            total.plain += next.plain;
            total.centred += next.centred;
        }
        store_pair(args, channel, total.plain, total.centred);
    }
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

/* ---- A strip at a time ---- */

typedef struct strip {
    int64_t first_channel, channels;
    int64_t first_column, columns, pitch;
} strip;

static strip strip_at(const hc_kernel *k, int64_t index) {
    const state *s = k->state;
    int64_t all = k->in[X].dims[CHANNEL], first = index * s->channels_in_strip;
    int64_t channels = HC_MIN(s->channels_in_strip, all - first);
    assert(channels * s->columns_in_channel <= STRIP);
    return (strip){.first_channel = first,
                   .channels = channels,
                   .first_column = first * s->columns_in_channel,
                   .columns = channels * s->columns_in_channel,
                   .pitch = all * s->columns_in_channel};
}

/* For each column: what is taken from the gradient and from x, and then the two sums. */
typedef struct column_sums {
    double offset[STRIP], centre[STRIP];
    double plain[STRIP], centred[STRIP];
} column_sums;

/* The moments of x are sums too, of its distances from one of its elements. */
static void store_sums(const hc_args *args, strip part, const column_sums *sums) {
    const state *s = args->kernel->state;
    double count = (double)HC_MAX(s->rows * s->columns_in_channel, 1);

    for (int64_t c = 0; c < part.channels; c++) {
        int64_t first = c * s->columns_in_channel;
        double plain = 0, centred = 0;
        for (int64_t i = first; i < first + s->columns_in_channel; i++) {
            plain += sums->plain[i];
            centred += sums->centred[i];
        }

        if (args->kernel->op->variant == SUMS) {
            store_pair(args, part.first_channel + c, plain, centred);
        } else {
            double distance = plain / count, variance = centred / count - distance * distance;
            store_pair(args, part.first_channel + c, sums->centre[first] + distance,
                       variance < 0 ? 0 : variance);
        }
    }
}

#define DEFINE_STRIPS(T)                                                                           \
    static void sum_strip_##T(const hc_args *args, strip part) {                                   \
        const state *s = args->kernel->state;                                                      \
        bool finds_moments = args->kernel->op->variant == MOMENTS;                                 \
        const T *x = hc_operand_data(args, X);                                                     \
        const T *dy = finds_moments ? x : hc_operand_data(args, GRADIENT);                         \
                                                                                                   \
        column_sums sums = {0};                                                                    \
        for (int64_t c = 0, i = 0; c < part.channels && s->rows > 0; c++) {                        \
            double centre = finds_moments ? x[part.first_column + i]                               \
                                          : entry(args, MEAN, part.first_channel + c);             \
            for (; i < (c + 1) * s->columns_in_channel; i++) {                                     \
                sums.centre[i] = centre;                                                           \
                sums.offset[i] = finds_moments ? centre : 0;                                       \
            }                                                                                      \
        }                                                                                          \
                                                                                                   \
        for (int64_t row = 0; row < s->rows; row++) {                                              \
            int64_t start = row * part.pitch + part.first_column;                                  \
            _Pragma("omp simd") for (int64_t i = 0; i < part.columns; i++) {                       \
                double term = dy[start + i] - sums.offset[i];                                      \
                sums.plain[i] += term;                                                             \
                sums.centred[i] += term * (x[start + i] - sums.centre[i]);                         \
            }                                                                                      \
        }                                                                                          \
        store_sums(args, part, &sums);                                                             \
    }                                                                                              \
                                                                                                   \
    static void blend_strip_##T(const hc_args *args, strip part) {                                 \
        const state *s = args->kernel->state;                                                      \
        const T *x = hc_operand_data(args, X), *dy = hc_operand_data(args, GRADIENT);              \
        T *y = hc_operand_data(args, args->kernel->input_count);                                   \
                                                                                                   \
        T lists[SHIFT + 1][STRIP] = {0}; /* by input, with an entry for each column */             \
        for (int input = MEAN; input <= SHIFT; input++) {                                          \
            for (int64_t c = 0, i = 0; c < part.channels; c++) {                                   \
                T value = (T)entry(args, input, part.first_channel + c);                           \
                for (; i < (c + 1) * s->columns_in_channel; i++) lists[input][i] = value;          \
            }                                                                                      \
        }                                                                                          \
                                                                                                   \
        for (int64_t row = 0; row < s->rows; row++) {                                              \
            int64_t start = row * part.pitch + part.first_column;                                  \
            _Pragma("omp simd") for (int64_t i = 0; i < part.columns; i++) {                       \
                y[start + i] = lists[FACTOR][i] * dy[start + i] +                                  \
                               lists[SLOPE][i] * (x[start + i] - lists[MEAN][i]) +                 \
                               lists[SHIFT][i];                                                    \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_STRIPS(float)
DEFINE_STRIPS(double)

static void run_strips(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    bool is_float = ((const state *)args->kernel->state)->compute == HC_F32;

    for (int64_t i = begin; i < end; i++) {
        strip part = strip_at(args->kernel, i);
        if (args->kernel->op->variant == BLEND)
            (is_float ? blend_strip_float : blend_strip_double)(args, part);
        else
            (is_float ? sum_strip_float : sum_strip_double)(args, part);
    }
}

static hc_status run(const hc_args *args) {
    const hc_kernel *k = args->kernel;
    const state *s = k->state;
    int64_t channels = k->in[X].dims[CHANNEL];

    if (s->uses_strips)
        hc_parallel_for(hc_divide_up(channels, s->channels_in_strip), 2 * s->rows * STRIP,
                        run_strips, (void *)args);
    else if (k->op->variant == BLEND)
        hc_parallel_for(s->x.count, 2 * s->x.length, blend_rows, (void *)args);
    else
        hc_parallel_for(channels, 2 * s->rows * s->x.length,
                        k->op->variant == MOMENTS ? find_moments : find_sums, (void *)args);
    return HC_OK;
}

#define CHANNEL_OP(op_name, kind, inputs, outputs)                                                 \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = (inputs),                                         \
                                   .max_inputs = (inputs),                                         \
                                   .max_outputs = (outputs),                                       \
                                   .dtypes = HC_FLOATS,                                            \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (kind),                                              \
                                   .infer = infer,                                                 \
                                   .plan = plan,                                                   \
                                   .run = run}

CHANNEL_OP(ChannelMoments, MOMENTS, 1, 2);
CHANNEL_OP(ChannelSums, SUMS, 3, 2);
CHANNEL_OP(ChannelBlend, BLEND, 6, 1);
