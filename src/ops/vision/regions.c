/* RoiAlign: each box of an image is cut into bins, and each bin pools evenly spaced samples.
 * Channels go last, so that each tap is one line. */
#include <math.h>

#include "ops/define.h"

enum { X, BOXES, BATCHES };
enum { BATCH, CHANNEL, SPATIAL, RANK = 4 };
enum { AXES = 2, BOX_VALUES = 4 };
/* Along one side of a bin, unless the image is longer. It bounds the time that a wild box takes. */
enum { MOST_SAMPLES = 256 };

typedef struct state {
    bool takes_maximum;
    double shift, scale;
    int64_t samples; /* along one side of a bin, or 0 for about one in each pixel */
} state;

static hc_status infer(hc_kernel *k) {
    static const char *const modes[] = {"avg", "max", NULL};
    static const char *const mappings[] = {"half_pixel", "output_half_pixel", NULL};
    state *s = k->state;
    const hc_tensor *x = &k->in[X], *boxes = &k->in[BOXES], *batches = &k->in[BATCHES];
    int takes_maximum, is_unshifted;
    HC_TRY(hc_check_dtype(boxes, "the regions", HC_FLOATS));
    HC_TRY(hc_check_dtype(batches, "the batch indices", HC_INDICES));
    HC_TRY(hc_attr_choice(k->attrs, "mode", modes, &takes_maximum));
    HC_TRY(hc_attr_choice(k->attrs, "coordinate_transformation_mode", mappings, &is_unshifted));
    HC_CHECK(x->rank == RANK && hc_extent(x, SPATIAL, RANK) > 0 && boxes->rank == 2 &&
                 boxes->dims[1] == BOX_VALUES && batches->rank == 1 &&
                 batches->dims[0] == boxes->dims[0],
             "the regions %s and indices %s do not fit the images %s", HC_SHAPE(boxes),
             HC_SHAPE(batches), HC_SHAPE(x));

    *s = (state){.takes_maximum = takes_maximum,
                 .shift = is_unshifted ? 0 : 0.5,
                 .scale = hc_attr_real(k->attrs, "spatial_scale", 1),
                 .samples = hc_attr_int(k->attrs, "sampling_ratio", 0)};
    HC_CHECK(s->samples <= MOST_SAMPLES, "sampling_ratio is over %d", MOST_SAMPLES);

    int64_t height = hc_attr_int(k->attrs, "output_height", 1);
    int64_t width = hc_attr_int(k->attrs, "output_width", 1);
    k->out[0] = (hc_tensor){
        .dtype = x->dtype, .rank = RANK, .dims = {boxes->dims[0], x->dims[CHANNEL], height, width}};
    hc_lay_out(&k->out[0], hc_order_channels_last(RANK));
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage(k, &k->in[X], ACL_FLOAT, hc_order_channels_last(RANK));
    hc_kernel_stage(k, &k->out[0], ACL_FLOAT, hc_order_channels_last(RANK));
    hc_kernel_stage_dense(k, &k->in[BOXES], ACL_FLOAT);
    hc_kernel_stage_dense(k, &k->in[BATCHES], ACL_INT64);
    return HC_OK;
}

/* ---- Boxes, which are left, top, right and bottom. Axis 0 is the height. ---- */

static const float *box_of(const hc_args *args, int64_t region) {
    return (const float *)hc_operand_data(args, BOXES) + BOX_VALUES * region;
}

static int64_t batch_of(const hc_args *args, int64_t region) {
    return ((const int64_t *)hc_operand_data(args, BATCHES))[region];
}

static float box_start(const float *box, int axis) {
    return box[axis == 0 ? 1 : 0];
}

static double bin_size(const hc_kernel *k, const float *box, int axis) {
    const state *s = k->state;
    double size = (box_start(box + AXES, axis) - box_start(box, axis)) * s->scale;
    return (s->shift ? size : fmax(size, 1)) / (double)k->out[0].dims[SPATIAL + axis];
}

static double samples_wanted(const state *s, double bin) {
    return s->samples > 0 ? (double)s->samples : fmax(ceil(bin), 0);
}

static double most_samples(const hc_kernel *k, int axis) {
    return fmax(MOST_SAMPLES, 2 * (double)k->in[X].dims[SPATIAL + axis]);
}

static hc_status check_region(const hc_args *args, int64_t region) {
    const hc_kernel *k = args->kernel;
    int64_t batch = batch_of(args, region);
    HC_CHECK(batch >= 0 && batch < k->in[X].dims[BATCH], "batch index %lld is out of range for %s",
             (long long)batch, HC_SHAPE(&k->in[X]));

    for (int d = 0; d < AXES; d++) {
        double bin = bin_size(k, box_of(args, region), d);
        HC_CHECK(samples_wanted(k->state, bin) <= most_samples(k, d),
                 "region %lld has bins of %g pixels, far beyond the images %s", (long long)region,
                 bin, HC_SHAPE(&k->in[X]));
    }
    return HC_OK;
}

/* ---- Sampling ---- */

/* The samples of one bin along one axis. */
typedef struct samples {
    int64_t count;
    double first, step;
} samples;

static samples samples_of(const hc_kernel *k, const float *box, int axis, int64_t bin) {
    const state *s = k->state;
    double size = bin_size(k, box, axis);
    /* Clamped as well as checked, since a racing stream could change a box in between. */
    int64_t count = (int64_t)fmin(samples_wanted(s, size), most_samples(k, axis));
    double step = size / (double)HC_MAX(count, 1);
    double start = box_start(box, axis) * s->scale - s->shift + (double)bin * size;
    return (samples){.count = count, .first = start + step / 2, .step = step};
}

/* The elements along one axis that a sample blends. */
typedef struct taps {
    int count;
    int64_t offsets[2];
    float weights[2];
} taps;

static taps taps_of(const hc_tensor *x, int axis, samples along, int64_t sample) {
    int64_t size = x->dims[SPATIAL + axis], stride = x->strides[SPATIAL + axis];
    double at = along.first + (double)sample * along.step;
    if (!(at >= -1 && at <= (double)size)) return (taps){.count = 1};

    at = fmin(fmax(at, 0), (double)size - 1);
    int64_t below = (int64_t)at, above = HC_MIN(below + 1, size - 1);
    float fraction = (float)(at - (double)below);
    return (taps){.count = 2,
                  .offsets = {below * stride, above * stride},
                  .weights = {1 - fraction, fraction}};
}

static void pool_sample(float *pixel, const float *image, int64_t channels, taps down, taps across,
                        float share, bool takes_maximum) {
    for (int a = 0; a < down.count; a++) {
        for (int b = 0; b < across.count; b++) {
            const float *x = image + down.offsets[a] + across.offsets[b];
            float weight = share * down.weights[a] * across.weights[b];
            for (int64_t c = 0; c < channels; c++)
                pixel[c] =
                    takes_maximum ? fmaxf(pixel[c], weight * x[c]) : pixel[c] + weight * x[c];
        }
    }
}

static void pool_bins(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    bool takes_maximum = ((const state *)args->kernel->state)->takes_maximum;
    hc_tensor x = hc_input(args, X), y = hc_output(args, 0);
    int64_t channels = x.dims[CHANNEL], height = y.dims[SPATIAL], width = y.dims[SPATIAL + 1];

    for (int64_t i = begin; i < end; i++) {
        int64_t region = i / (height * width);
        int64_t batch = HC_MIN(HC_MAX(batch_of(args, region), 0), x.dims[BATCH] - 1);
        const float *image = hc_element(&x, batch * x.strides[BATCH]);
        samples down = samples_of(args->kernel, box_of(args, region), 0, i / width % height);
        samples across = samples_of(args->kernel, box_of(args, region), 1, i % width);
        int64_t total = down.count * across.count;

        float *pixel = hc_element(&y, i * channels);
        for (int64_t c = 0; c < channels; c++) pixel[c] = takes_maximum && total ? -INFINITY : 0;
        for (int64_t n = 0; n < total; n++)
            pool_sample(pixel, image, channels, taps_of(&x, 0, down, n / across.count),
                        taps_of(&x, 1, across, n % across.count),
                        takes_maximum ? 1 : 1 / (float)total, takes_maximum);
    }
}

static hc_status run(const hc_args *args) {
    const hc_kernel *k = args->kernel;
    for (int64_t i = 0; i < k->in[BATCHES].dims[0]; i++) HC_TRY(check_region(args, i));

    int64_t channels = k->out[0].dims[CHANNEL];
    hc_parallel_for(hc_elements(&k->out[0]) / channels, 8 * channels + 64, pool_bins, (void *)args);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const state *s = k->state;
    double side = s->samples > 0 ? (double)s->samples : MOST_SAMPLES;
    return 2 * side * side * (double)hc_elements(hc_kernel_output(k, 0));
}

const hc_op hc_op_RoiAlign = {
    .name = "RoiAlign",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_NARROW_FLOATS,
    .attributes =
        "mode:s coordinate_transformation_mode:s output_height:i output_width:i sampling_ratio:i "
        "spatial_scale:f",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
