/* Reading an image at fractional positions. Channels go last, so that each tap is one line. */
#include <string.h>

#include "ops/vision/cubic.h"
#include "ops/window.h"

enum { X, PLACES, BATCHES };
enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };
/* Far outside any image, and small enough to count in. */
#define FAR 1e9
/* Along one side of a bin, unless the image is longer. It bounds the time that a wild box takes. */
enum { MOST_SAMPLES = 256 };

typedef struct state {
    int mode, padding;
    bool aligns_corners;
    bool in_pixels; /* the grid counts pixels, and does not run from -1 to 1 */
    bool takes_maximum;
    double shift, scale;
    int64_t samples;
} state;

/* The elements along one axis that a position blends. */
typedef struct taps {
    int count;
    int64_t offsets[4];
    float weights[4];
} taps;

static hc_status plan(hc_kernel *k) {
    hc_order order = hc_order_channels_last(k->in[X].rank);
    hc_kernel_stage(k, &k->in[X], ACL_FLOAT, order);
    hc_kernel_stage(k, &k->out[0], ACL_FLOAT, order);
    hc_kernel_stage_dense(k, &k->in[PLACES], ACL_FLOAT);
    if (k->input_count > BATCHES) hc_kernel_stage_dense(k, &k->in[BATCHES], ACL_INT64);
    return HC_OK;
}

static void blend(float *y, const float *x, int64_t channels, const taps *axes, int rank,
                  float weight, bool takes_maximum) {
    for (int t = 0; rank > 0 && t < axes->count; t++)
        blend(y, x + axes->offsets[t], channels, axes + 1, rank - 1, weight * axes->weights[t],
              takes_maximum);
    for (int64_t c = 0; rank == 0 && c < channels; c++)
        y[c] = takes_maximum ? fmaxf(y[c], weight * x[c]) : y[c] + weight * x[c];
}

static hc_status infer_grid(hc_kernel *k) {
    static const char *const modes[] = {"linear", "nearest", "cubic", "bilinear",
                                        "",       "bicubic", NULL};
    state *s = k->state;
    const hc_tensor *x = &k->in[X], *grid = &k->in[PLACES];
    HC_TRY(hc_check_dtype(grid, "the grid", HC_FLOATS));
    HC_TRY(hc_attr_choice(k->attrs, "mode", modes, &s->mode));
    HC_TRY(hc_attr_choice(k->attrs, "padding_mode",
                          (const char *[]){"zeros", "border", "reflection", NULL}, &s->padding));
    s->mode %= 3;
    s->in_pixels = hc_attr_int(k->attrs, "in_pixels", 0);
    s->aligns_corners = hc_attr_int(k->attrs, "align_corners", 0);
    HC_CHECK(x->rank >= 3 && x->rank <= 2 + HC_MAX_SPATIAL && grid->rank == x->rank &&
                 grid->dims[0] == x->dims[0] && grid->dims[x->rank - 1] == x->rank - 2 &&
                 hc_extent(x, 2, x->rank) > 0,
             "the grid %s does not fit the input %s", HC_SHAPE(grid), HC_SHAPE(x));
    k->out[0] = *x;
    for (int d = 2; d < x->rank; d++) k->out[0].dims[d] = grid->dims[d - 1];
    hc_lay_out(&k->out[0], hc_order_channels_last(x->rank));
    return HC_OK;
}

static double bring_inside(const state *s, double at, double size) {
    if (s->padding == ZEROS) return at;
    double low = s->aligns_corners ? 0 : -0.5, span = size - s->aligns_corners;
    if (s->padding == REFLECTION && span > 0)
        at = low + span - fabs(fmod(fabs(at - low), 2 * span) - span);
    return fmin(fmax(at, 0), size - 1);
}

static taps grid_taps(const state *s, float place, int64_t length, int64_t stride) {
    float size = (float)length;
    double at = s->in_pixels        ? place
                : s->aligns_corners ? (place + 1) / 2 * (size - 1)
                                    : ((place + 1) * size - 1) / 2;
    at = fmin(fmax(at, -FAR), FAR);
    if (s->mode != CUBIC) at = bring_inside(s, at, size);
    double first = s->mode == NEAREST ? rint(at) : floor(at) - (s->mode == CUBIC);
    taps result = {0};
    for (int t = 0; t < (s->mode == NEAREST ? 1 : s->mode == LINEAR ? 2 : 4); t++) {
        double index = bring_inside(s, first + t, size), distance = first + t - at;
        if (index < 0 || index >= (double)length) continue;
        result.offsets[result.count] = (int64_t)index * stride;
        result.weights[result.count++] =
            (float)(s->mode == NEAREST  ? 1
                    : s->mode == LINEAR ? 1 - fabs(distance)
                                        : hc_cubic_weight(distance, -0.75));
    }
    return result;
}

static void sample_grid(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    hc_tensor x = hc_input(args, X), y = hc_output(args, 0);
    const float *grid = hc_operand_data(args, PLACES);
    int rank = x.rank - 2;
    int64_t channels = x.dims[1], per_image = hc_extent(&y, 2, y.rank);
    for (int64_t i = begin; i < end; i++) {
        taps axes[HC_MAX_SPATIAL] = {0};
        for (int d = 0; d < rank; d++) /* the grid lists the innermost axis first */
            axes[d] = grid_taps(args->kernel->state, grid[i * rank + rank - 1 - d], x.dims[2 + d],
                                x.strides[2 + d]);
        float *pixel = memset(hc_element(&y, i * channels), 0, (size_t)channels * sizeof(float));
        blend(pixel, hc_element(&x, i / per_image * x.strides[0]), channels, axes, rank, 1, false);
    }
}

static hc_status infer_regions(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[X], *boxes = &k->in[PLACES], *batches = &k->in[BATCHES];
    int maximum, legacy;
    HC_TRY(hc_check_dtype(boxes, "the regions", HC_FLOATS));
    HC_TRY(hc_check_dtype(batches, "the batch indices", HC_INDICES));
    HC_TRY(hc_attr_choice(k->attrs, "mode", (const char *[]){"avg", "max", NULL}, &maximum));
    HC_TRY(hc_attr_choice(k->attrs, "coordinate_transformation_mode",
                          (const char *[]){"half_pixel", "output_half_pixel", NULL}, &legacy));
    HC_CHECK(x->rank == 4 && hc_extent(x, 2, 4) > 0 && boxes->rank == 2 && boxes->dims[1] == 4 &&
                 batches->rank == 1 && batches->dims[0] == boxes->dims[0],
             "the regions %s and indices %s do not fit the images %s", HC_SHAPE(boxes),
             HC_SHAPE(batches), HC_SHAPE(x));
    *s = (state){.takes_maximum = maximum,
                 .shift = legacy ? 0 : 0.5,
                 .scale = hc_attr_real(k->attrs, "spatial_scale", 1),
                 .samples = hc_attr_int(k->attrs, "sampling_ratio", 0)};
    HC_CHECK(s->samples <= MOST_SAMPLES, "sampling_ratio is over %d", MOST_SAMPLES);
    k->out[0] = (hc_tensor){x->dtype,
                            4,
                            {boxes->dims[0], x->dims[1], hc_attr_int(k->attrs, "output_height", 1),
                             hc_attr_int(k->attrs, "output_width", 1)}};
    hc_lay_out(&k->out[0], hc_order_channels_last(4));
    return HC_OK;
}

static taps region_taps(double at, int64_t size, int64_t stride) {
    if (!(at >= -1 && at <= (double)size)) return (taps){1, {0}, {0}};
    at = fmin(fmax(at, 0), (double)size - 1);
    int64_t low = (int64_t)at;
    float part = (float)(at - (double)low);
    return (taps){2, {low * stride, HC_MIN(low + 1, size - 1) * stride}, {1 - part, part}};
}

static double bin_size(const hc_kernel *k, const float *box, int axis) {
    const state *s = k->state;
    double size = (box[3 - axis] - box[1 - axis]) * s->scale;
    return (s->shift ? size : fmax(size, 1)) / (double)k->out[0].dims[2 + axis];
}

static double samples_wanted(const state *s, double bin) {
    return s->samples > 0 ? (double)s->samples : fmax(ceil(bin), 0);
}

static double most_samples(const hc_kernel *k, int axis) {
    return fmax(MOST_SAMPLES, 2 * (double)k->in[X].dims[2 + axis]);
}

static hc_status check_region(const hc_args *args, int64_t region) {
    const hc_kernel *k = args->kernel;
    int64_t batch = ((const int64_t *)hc_operand_data(args, BATCHES))[region];
    HC_CHECK(batch >= 0 && batch < k->in[X].dims[0], "batch index %lld is out of range for %s",
             (long long)batch, HC_SHAPE(&k->in[X]));
    const float *box = (const float *)hc_operand_data(args, PLACES) + 4 * region;
    for (int d = 0; d < 2; d++)
        HC_CHECK(samples_wanted(k->state, bin_size(k, box, d)) <= most_samples(k, d),
                 "region %lld has bins of %g pixels, far beyond the images %s", (long long)region,
                 bin_size(k, box, d), HC_SHAPE(&k->in[X]));
    return HC_OK;
}

static void sample_regions(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, X), y = hc_output(args, 0);
    for (int64_t i = begin; i < end; i++) {
        int64_t region = i / (y.dims[2] * y.dims[3]),
                bin[] = {i / y.dims[3] % y.dims[2], i % y.dims[3]};
        const float *box = (const float *)hc_operand_data(args, PLACES) + 4 * region;
        int64_t batch = ((const int64_t *)hc_operand_data(args, BATCHES))[region], counts[2];
        double starts[2], steps[2];
        for (int d = 0; d < 2; d++) {
            double size = bin_size(args->kernel, box, d);
            /* Clamped as well as checked, since a racing stream could change a box in between. */
            counts[d] = (int64_t)fmin(samples_wanted(s, size), most_samples(args->kernel, d));
            steps[d] = size / (double)HC_MAX(counts[d], 1);
            starts[d] = box[1 - d] * s->scale - s->shift + (double)bin[d] * size + steps[d] / 2;
        }
        int64_t total = counts[0] * counts[1];
        float *pixel = hc_element(&y, i * x.dims[1]);
        const float *image = hc_element(&x, HC_MIN(HC_MAX(batch, 0), x.dims[0] - 1) * x.strides[0]);
        for (int64_t c = 0; c < x.dims[1]; c++)
            pixel[c] = s->takes_maximum && total ? -INFINITY : 0;
        for (int64_t n = 0; n < total; n++) {
            int64_t at[] = {n / counts[1], n % counts[1]};
            taps axes[2];
            for (int d = 0; d < 2; d++)
                axes[d] = region_taps(starts[d] + (double)at[d] * steps[d], x.dims[2 + d],
                                      x.strides[2 + d]);
            blend(pixel, image, x.dims[1], axes, 2, s->takes_maximum ? 1 : 1 / (float)total,
                  s->takes_maximum);
        }
    }
}

static hc_status run(const hc_args *args) {
    const hc_kernel *k = args->kernel;
    bool by_region = k->input_count > BATCHES;
    for (int64_t i = 0; by_region && i < k->in[BATCHES].dims[0]; i++) HC_TRY(check_region(args, i));
    int64_t channels = k->out[0].dims[1];
    hc_parallel_for(hc_elements(&k->out[0]) / channels, 8 * channels + 64,
                    by_region ? sample_regions : sample_grid, (void *)args);
    return HC_OK;
}

static double cost_of_regions(const hc_kernel *k) {
    const state *s = k->state;
    double side = s->samples > 0 ? (double)s->samples : MOST_SAMPLES;
    return 2 * side * side * (double)hc_elements(hc_kernel_output(k, 0));
}

const hc_op hc_op_GridSample = {
    .name = "GridSample",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "mode:s padding_mode:s align_corners:i in_pixels:i",
    .state_size = sizeof(state),
    .infer = infer_grid,
    .plan = plan,
    .run = run,
};

const hc_op hc_op_RoiAlign = {
    .name = "RoiAlign",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_NARROW_FLOATS,
    .attributes =
        "mode:s coordinate_transformation_mode:s output_height:i output_width:i sampling_ratio:i "
        "spatial_scale:f",
    .state_size = sizeof(state),
    .cost = cost_of_regions,
    .infer = infer_regions,
    .plan = plan,
    .run = run,
};
