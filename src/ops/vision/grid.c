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
    bool is_double; /* otherwise it works in float32 */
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
    state *s = k->state;
    s->is_double = k->in[X].dtype == ACL_DOUBLE;
    hc_dtype dtype = s->is_double ? ACL_DOUBLE : ACL_FLOAT;

    hc_kernel_stage(k, &k->in[X], dtype, order);
    hc_kernel_stage(k, &k->out[0], dtype, order);
    hc_kernel_stage_dense(k, &k->in[GRID], dtype);
    if (k->input_count > GRADIENT) {
        hc_kernel_stage(k, &k->in[GRADIENT], dtype, order);
        hc_kernel_stage_dense(k, &k->out[GRID_GRADIENT], dtype);
    }
    return HC_OK;
}

/* ---- From a grid's coordinates to taps ---- */

/* A place along an axis, in pixels, and its derivative with respect to the grid's coordinate. */
typedef struct position {
    double at, slope;
} position;

/* In the operands' own type, so that a position on an edge falls on the side that PyTorch's does.
 */
#define TO_PIXELS(s, coordinate, size)                                                             \
    ((s)->aligns_corners ? ((coordinate) + 1) / 2 * ((size)-1)                                     \
                         : (((coordinate) + 1) * (size)-1) / 2)

static inline position locate(const state *s, double coordinate, double size) {
    position p = {.at = coordinate, .slope = 1};
    if (!s->in_pixels) {
        p.at = s->is_double ? TO_PIXELS(s, coordinate, size)
                            : TO_PIXELS(s, (float)coordinate, (float)size);
        p.slope = (s->aligns_corners ? size - 1 : size) / 2;
    }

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
    double weights[MOST_TAPS], slopes[MOST_TAPS];
} taps;

static inline void add_tap(taps *t, int64_t index, int64_t size, int64_t stride, double weight,
                           double slope) {
    if (index < 0 || index >= size) return;
    t->offsets[t->count] = index * stride;
    t->weights[t->count] = weight;
    t->slopes[t->count++] = slope;
}

static inline void find_taps(const state *s, double coordinate, int64_t size, int64_t stride,
                             taps *t) {
    position p = locate(s, coordinate, (double)size);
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
static inline void find_all_taps(const state *s, const hc_tensor *x, const void *grid,
                                 int64_t place, taps axes[HC_MAX_SPATIAL]) {
    int64_t first = place * (x->rank - SPATIAL);
    for (int d = 0; d < HC_MAX_SPATIAL; d++) {
        int axis = x->rank - 1 - d;
        if (axis >= SPATIAL)
            find_taps(s,
                      s->is_double ? ((const double *)grid)[first + d]
                                   : ((const float *)grid)[first + d],
                      x->dims[axis], x->strides[axis], &axes[d]);
        else
            axes[d] = (taps){.count = 1, .weights = {1}};
    }
}

/* ---- One tap, across the channels ---- */

#define DEFINE_CHANNEL_LOOPS(T)                                                                    \
    typedef T element_##T;                                                                         \
                                                                                                   \
    static inline void add_scaled_##T(element_##T *to, const element_##T *from, T weight,          \
                                      int64_t count) {                                             \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++) to[i] += weight * from[i];         \
    }                                                                                              \
                                                                                                   \
    static inline T dot_##T(const element_##T *a, const element_##T *b, int64_t count) {           \
        T sum = 0;                                                                                 \
        _Pragma("omp simd reduction(+ : sum)") for (int64_t i = 0; i < count; i++) sum +=          \
            a[i] * b[i];                                                                           \
        return sum;                                                                                \
    }

DEFINE_CHANNEL_LOOPS(float)
DEFINE_CHANNEL_LOOPS(double)

/* The channels of one pixel of a tensor. */
typedef struct pixel {
    void *data;
    int64_t offset;
} pixel;

static inline void add_scaled(const state *s, pixel to, pixel from, double weight,
                              int64_t channels) {
    if (s->is_double)
        add_scaled_double((double *)to.data + to.offset, (double *)from.data + from.offset, weight,
                          channels);
    else
        add_scaled_float((float *)to.data + to.offset, (float *)from.data + from.offset,
                         (float)weight, channels);
}

static inline double dot(const state *s, pixel a, pixel b, int64_t channels) {
    if (s->is_double)
        return dot_double((double *)a.data + a.offset, (double *)b.data + b.offset, channels);
    return dot_float((float *)a.data + a.offset, (float *)b.data + b.offset, channels);
}

/* ---- Sampling ---- */

static void blend(const state *s, pixel result, pixel corner, int64_t channels, const taps *axes) {
    const taps *width = &axes[0], *height = &axes[1], *depth = &axes[2];
    for (int a = 0; a < depth->count; a++) {
        for (int b = 0; b < height->count; b++) {
            for (int c = 0; c < width->count; c++) {
                pixel from = corner;
                from.offset += depth->offsets[a] + height->offsets[b] + width->offsets[c];
                double weight = depth->weights[a] * height->weights[b] * width->weights[c];
                add_scaled(s, result, from, weight, channels);
            }
        }
    }
}

static void sample_pixels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, X), y = hc_output(args, 0);
    const void *grid = hc_operand_data(args, GRID);
    int64_t channels = x.dims[CHANNEL], per_image = hc_extent(&y, SPATIAL, y.rank);
    memset(hc_element(&y, begin * channels), 0,
           (size_t)((end - begin) * channels) * hc_dtype_size(y.dtype));

    for (int64_t i = begin; i < end; i++) {
        taps axes[HC_MAX_SPATIAL];
        find_all_taps(s, &x, grid, i, axes);
        pixel corner = {x.data, i / per_image * x.strides[BATCH]};
        blend(s, (pixel){y.data, i * channels}, corner, channels, axes);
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
static void spread(const state *s, pixel gradient, pixel corner, void *x_gradient, int64_t channels,
                   const taps *axes, double moves[HC_MAX_SPATIAL]) {
    const taps *width = &axes[0], *height = &axes[1], *depth = &axes[2];
    for (int a = 0; a < depth->count; a++) {
        for (int b = 0; b < height->count; b++) {
            for (int c = 0; c < width->count; c++) {
                pixel tap = corner;
                tap.offset += depth->offsets[a] + height->offsets[b] + width->offsets[c];
                double weight = depth->weights[a] * height->weights[b] * width->weights[c];
                add_scaled(s, (pixel){x_gradient, tap.offset}, gradient, weight, channels);

                double product = dot(s, tap, gradient, channels);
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
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, X), gradient = hc_input(args, GRADIENT);
    hc_tensor x_gradient = hc_output(args, X_GRADIENT),
              grid_gradient = hc_output(args, GRID_GRADIENT);
    const void *grid = hc_operand_data(args, GRID);
    int rank = x.rank - SPATIAL;
    int64_t channels = x.dims[CHANNEL], per_image = hc_extent(&gradient, SPATIAL, x.rank);
    int64_t image_size = hc_extent(&x, CHANNEL, x.rank);

    for (int64_t n = begin; n < end; n++) {
        memset(hc_element(&x_gradient, n * image_size), 0,
               (size_t)image_size * hc_dtype_size(x.dtype));
        for (int64_t i = n * per_image; i < (n + 1) * per_image; i++) {
            taps axes[HC_MAX_SPATIAL];
            double moves[HC_MAX_SPATIAL] = {0};
            find_all_taps(s, &x, grid, i, axes);
            spread(s, (pixel){gradient.data, i * channels}, (pixel){x.data, n * image_size},
                   x_gradient.data, channels, axes, moves);

            for (int d = 0; d < rank; d++) {
                if (s->is_double)
                    ((double *)grid_gradient.data)[i * rank + d] = moves[d];
                else
                    ((float *)grid_gradient.data)[i * rank + d] = (float)moves[d];
            }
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
    .dtypes = HC_FLOATS,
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
    .dtypes = HC_FLOATS,
    .attributes = GRID_ATTRIBUTES,
    .state_size = sizeof(state),
    .infer = infer_gradient,
    .plan = plan,
    .run = run_gradient,
};
