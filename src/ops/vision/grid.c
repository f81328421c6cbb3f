/* Reading an image at the fractional positions of a grid, and the gradients of that. Channels go
 * last, so that each tap is one line. */
#include <string.h>

#include "ops/vision/cubic.h"
#include "ops/window.h"

enum { X, GRID, GRADIENT };
enum { X_GRADIENT, GRID_GRADIENT };
enum { BATCH, CHANNEL, SPATIAL };
enum { LINEAR, NEAREST, CUBIC, MODES };
enum { ZEROS, BORDER, REFLECTION };
enum { MOST_TAPS = 4 };

#define CUBIC_COEFFICIENT (-0.75)
/* Far outside any image, and small enough to count in. */
#define FAR 1e9

typedef struct state {
    int mode, padding;
    bool aligns_corners;
    bool in_pixels; /* the grid counts pixels, and does not run from -1 to 1 */
} state;

static hc_status infer(hc_kernel *k) {
    /* ONNX has renamed the modes, so each has two names. */
    static const char *const modes[] = {"linear", "nearest", "cubic", "bilinear",
                                        "",       "bicubic", NULL};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
    state *s = k->state;
    HC_TRY(hc_attr_choice(k->attrs, "mode", modes, &s->mode));
    HC_TRY(hc_attr_choice(k->attrs, "padding_mode", paddings, &s->padding));
    s->mode %= MODES;
    s->in_pixels = hc_attr_int(k->attrs, "in_pixels", 0);
    s->aligns_corners = hc_attr_int(k->attrs, "align_corners", 0);

    const hc_tensor *x = &k->in[X], *grid = &k->in[GRID];
    int axes = x->rank - SPATIAL;
    HC_TRY(hc_check_dtype(grid, "the grid", HC_FLOATS));
    HC_CHECK(axes >= 1 && axes <= HC_MAX_SPATIAL && grid->rank == x->rank &&
                 grid->dims[BATCH] == x->dims[BATCH] && grid->dims[x->rank - 1] == axes &&
                 hc_extent(x, SPATIAL, x->rank) > 0,
             "the grid %s does not fit the input %s", HC_SHAPE(grid), HC_SHAPE(x));

    k->out[0] = *x;
    for (int d = 0; d < axes; d++) k->out[0].dims[SPATIAL + d] = grid->dims[1 + d];
    hc_lay_out(&k->out[0], hc_order_channels_last(x->rank));
    return HC_OK;
}

static hc_status infer_gradient(hc_kernel *k) {
    HC_TRY(infer(k));
    HC_CHECK(k->output_count == 2, "it must have two outputs");
    HC_TRY(hc_check_dtype(&k->in[GRADIENT], "the gradient", HC_FLOATS));
    HC_CHECK(hc_same_shape(&k->in[GRADIENT], &k->out[0]),
             "the gradient is %s, and the result is %s", HC_SHAPE(&k->in[GRADIENT]),
             HC_SHAPE(&k->out[0]));

    k->out[X_GRADIENT] = hc_dense_like(&k->in[X], k->in[X].dtype);
    k->out[GRID_GRADIENT] = hc_dense_like(&k->in[GRID], k->in[GRID].dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_order order = hc_order_channels_last(k->in[X].rank);
    hc_kernel_stage(k, &k->in[X], ACL_FLOAT, order);
    hc_kernel_stage(k, &k->out[0], ACL_FLOAT, order);
    hc_kernel_stage_dense(k, &k->in[GRID], ACL_FLOAT);
    if (k->input_count > GRADIENT) {
        hc_kernel_stage(k, &k->in[GRADIENT], ACL_FLOAT, order);
        hc_kernel_stage_dense(k, &k->out[GRID_GRADIENT], ACL_FLOAT);
    }
    return HC_OK;
}

/* ---- From a grid's coordinates to taps ---- */

/* A place along an axis, in pixels, and its derivative with respect to the grid's coordinate. */
typedef struct position {
    double at, slope;
} position;

static inline position locate(const state *s, float coordinate, float size) {
    position p = {.at = coordinate, .slope = 1};
    if (!s->in_pixels && s->aligns_corners)
        p = (position){.at = (coordinate + 1) / 2 * (size - 1), .slope = (size - 1) / 2};
    else if (!s->in_pixels)
        p = (position){.at = ((coordinate + 1) * size - 1) / 2, .slope = size / 2};

    p.at = p.at > -FAR ? HC_MIN(p.at, FAR) : -FAR; /* NaN too */
    return p;
}

static inline position bring_inside(const state *s, position p, double size) {
    if (s->padding == ZEROS || (p.at > 0 && p.at < size - 1)) return p;

    double low = s->aligns_corners ? 0 : -0.5, span = s->aligns_corners ? size - 1 : size;
    if (s->padding == REFLECTION && span > 0) {
        double phase = fmod(fabs(p.at - low), 2 * span);
        bool is_mirrored = (p.at < low) != (phase >= span);
        p = (position){.at = low + span - fabs(phase - span),
                       .slope = is_mirrored ? -p.slope : p.slope};
    }

    if (p.at <= 0) return (position){.at = 0};
    if (p.at >= size - 1) return (position){.at = size - 1};
    return p;
}

/* The elements along one axis that a position blends. A slope is a weight's derivative. */
typedef struct taps {
    int count;
    int64_t offsets[MOST_TAPS];
    float weights[MOST_TAPS], slopes[MOST_TAPS];
} taps;

static inline void add_tap(taps *t, int64_t index, int64_t size, int64_t stride, double weight,
                           double slope) {
    if (index < 0 || index >= size) return;
    t->offsets[t->count] = index * stride;
    t->weights[t->count] = (float)weight;
    t->slopes[t->count++] = (float)slope;
}

static inline void find_taps(const state *s, float coordinate, int64_t size, int64_t stride,
                             taps *t) {
    position p = locate(s, coordinate, (float)size);
    if (s->mode != CUBIC) p = bring_inside(s, p, (double)size);
    int64_t below = (int64_t)p.at;
    if ((double)below > p.at) below--;
    double fraction = p.at - (double)below;

    t->count = 0;
    if (s->mode == NEAREST) {
        add_tap(t, (int64_t)rint(p.at), size, stride, 1, 0);
    } else if (s->mode == LINEAR) {
        add_tap(t, below, size, stride, 1 - fraction, -p.slope);
        add_tap(t, below + 1, size, stride, fraction, p.slope);
    } else {
        for (int step = -1; step <= 2; step++) {
            position tap = bring_inside(s, (position){.at = (double)(below + step)}, (double)size);
            double distance = fraction - step;
            add_tap(t, (int64_t)tap.at, size, stride, hc_cubic_weight(distance, CUBIC_COEFFICIENT),
                    hc_cubic_slope(distance, CUBIC_COEFFICIENT) * p.slope);
        }
    }
}

/* The grid lists the innermost axis first, and so do the taps. An axis that the image lacks has one
 * tap. */
static inline void find_all_taps(const state *s, const hc_tensor *x, const float *coordinates,
                                 taps axes[HC_MAX_SPATIAL]) {
    for (int d = 0; d < HC_MAX_SPATIAL; d++) {
        int axis = x->rank - 1 - d;
        if (axis >= SPATIAL)
            find_taps(s, coordinates[d], x->dims[axis], x->strides[axis], &axes[d]);
        else
            axes[d] = (taps){.count = 1, .weights = {1}};
    }
}

/* ---- Sampling ---- */

static void blend(float *pixel, const float *image, int64_t channels, const taps *axes) {
    const taps *width = &axes[0], *height = &axes[1], *depth = &axes[2];
    for (int a = 0; a < depth->count; a++) {
        for (int b = 0; b < height->count; b++) {
            for (int c = 0; c < width->count; c++) {
                const float *from =
                    image + depth->offsets[a] + height->offsets[b] + width->offsets[c];
                float weight = depth->weights[a] * height->weights[b] * width->weights[c];
#pragma omp simd
                for (int64_t i = 0; i < channels; i++) pixel[i] += weight * from[i];
            }
        }
    }
}

static void sample_pixels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    hc_tensor x = hc_input(args, X), y = hc_output(args, 0);
    const float *grid = hc_operand_data(args, GRID);
    int64_t channels = x.dims[CHANNEL], per_image = hc_extent(&y, SPATIAL, y.rank);
    memset(hc_element(&y, begin * channels), 0, (size_t)((end - begin) * channels) * sizeof(float));

    for (int64_t i = begin; i < end; i++) {
        taps axes[HC_MAX_SPATIAL];
        find_all_taps(args->kernel->state, &x, grid + i * (x.rank - SPATIAL), axes);
        const float *image = (const float *)x.data + i / per_image * x.strides[BATCH];
        blend((float *)y.data + i * channels, image, channels, axes);
    }
}

static hc_status run(const hc_args *args) {
    const hc_tensor *y = &args->kernel->out[0];
    int64_t channels = y->dims[CHANNEL];
    hc_parallel_for(hc_elements(y) / channels, 8 * channels + 64, sample_pixels, (void *)args);
    return HC_OK;
}

/* ---- The gradients ---- */

/* Adds one pixel's gradient to the image's, and gives that of each of its coordinates. */
static void spread(const float *gradient, const float *image, float *image_gradient,
                   int64_t channels, const taps *axes, float moves[HC_MAX_SPATIAL]) {
    const taps *width = &axes[0], *height = &axes[1], *depth = &axes[2];
    for (int a = 0; a < depth->count; a++) {
        for (int b = 0; b < height->count; b++) {
            for (int c = 0; c < width->count; c++) {
                int64_t offset = depth->offsets[a] + height->offsets[b] + width->offsets[c];
                float weight = depth->weights[a] * height->weights[b] * width->weights[c];
                float product = 0;
#pragma omp simd reduction(+ : product)
                for (int64_t i = 0; i < channels; i++) {
                    image_gradient[offset + i] += weight * gradient[i];
                    product += image[offset + i] * gradient[i];
                }

                moves[0] += product * depth->weights[a] * height->weights[b] * width->slopes[c];
                moves[1] += product * depth->weights[a] * height->slopes[b] * width->weights[c];
                moves[2] += product * depth->slopes[a] * height->weights[b] * width->weights[c];
            }
        }
    }
}

/* Pixels of one image add to the same places, so an image stays on one thread. */
static void spread_images(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    hc_tensor x = hc_input(args, X), gradient = hc_input(args, GRADIENT);
    const float *grid = hc_operand_data(args, GRID);
    float *grid_gradient = hc_output(args, GRID_GRADIENT).data;
    int rank = x.rank - SPATIAL;
    int64_t channels = x.dims[CHANNEL], per_image = hc_extent(&gradient, SPATIAL, x.rank);
    int64_t image_size = hc_extent(&x, CHANNEL, x.rank);

    for (int64_t n = begin; n < end; n++) {
        const float *image = (const float *)x.data + n * image_size;
        float *image_gradient = (float *)hc_output(args, X_GRADIENT).data + n * image_size;
        memset(image_gradient, 0, (size_t)image_size * sizeof(float));

        for (int64_t i = n * per_image; i < (n + 1) * per_image; i++) {
            taps axes[HC_MAX_SPATIAL];
            float moves[HC_MAX_SPATIAL] = {0};
            find_all_taps(args->kernel->state, &x, grid + i * rank, axes);
            spread((const float *)gradient.data + i * channels, image, image_gradient, channels,
                   axes, moves);
            for (int d = 0; d < rank; d++) grid_gradient[i * rank + d] = moves[d];
        }
    }
}

static hc_status run_gradient(const hc_args *args) {
    const hc_tensor *gradient = &args->kernel->in[GRADIENT];
    if (gradient->dims[CHANNEL] == 0) {
        hc_tensor grid_gradient = hc_output(args, GRID_GRADIENT);
        memset(grid_gradient.data, 0, hc_dense_bytes(&grid_gradient));
        return HC_OK;
    }

    hc_parallel_for(gradient->dims[BATCH], 16 * hc_extent(gradient, CHANNEL, gradient->rank),
                    spread_images, (void *)args);
    return HC_OK;
}

#define GRID_ATTRIBUTES "mode:s padding_mode:s align_corners:i in_pixels:i"

const hc_op hc_op_GridSample = {
    .name = "GridSample",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = GRID_ATTRIBUTES,
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};

const hc_op hc_op_GridSampleGradient = {
    .name = "GridSampleGradient",
    .min_inputs = 3,
    .max_inputs = 3,
    .max_outputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = GRID_ATTRIBUTES,
    .state_size = sizeof(state),
    .infer = infer_gradient,
    .plan = plan,
    .run = run_gradient,
};
