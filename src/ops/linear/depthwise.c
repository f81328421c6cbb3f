/* Convolutions with one window for each channel. Taps outside the image are skipped, so the input
 * needs no padded copy. */
#include "ops/linear/linear.h"
#include "ops/transfer.h"

enum { BATCH, CHANNEL, HEIGHT, WIDTH };
enum { FORM = 9 };

/* To [height][width][channel]. */
static hc_status pack(const hc_kernel *k, void *destination) {
    const hc_tensor *weights = &k->operands[HC_WEIGHTS];
    hc_tensor packed = hc_dense_like(weights, ACL_FLOAT);
    hc_lay_out(&packed, hc_order_with_last(4, 1U << 0));
    packed.data = destination;
    hc_transfer(&packed, weights);
    return HC_OK;
}

/* The taps of one window, along one axis, that are inside the image. */
typedef struct taps {
    int64_t first, count, place; /* of the first, in the image */
} taps;

static taps taps_inside(const hc_window *w, int axis, int64_t position, int64_t size) {
    int64_t corner = position * w->stride[axis] - w->lead[axis], spread = w->dilation[axis];
    int64_t first = corner < 0 ? hc_divide_up(-corner, spread) : 0;
    int64_t end = HC_MIN(hc_divide_up(size - corner, spread), w->size[axis]);
    return first < end ? (taps){first, end - first, corner + first * spread} : (taps){0};
}

static void filter_lines(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const hc_linear *s = args->kernel->state;
    const hc_window *w = &s->problem.window;
    const int64_t *x = args->kernel->in[HC_SOURCE].dims, *y = args->kernel->out[0].dims;
    const hc_packed_product p = hc_layer_product(args);
    const int64_t pixel = x[CHANNEL];
    hc_filter_line f = {.bias = p.bias,
                        .channels = pixel,
                        .stride = w->stride[1],
                        .step = w->stride[1] * pixel,
                        .source_pitch = {w->dilation[0] * x[WIDTH] * pixel, w->dilation[1] * pixel},
                        .weight_pitch = w->size[1] * pixel,
                        .ending = s->layer.ending};
    int64_t last_corner = x[WIDTH] - 1 - (w->size[1] - 1) * w->dilation[1];
    (void)thread;
    for (int64_t line = begin; line < end; line++) {
        taps down = taps_inside(w, 0, line % y[HEIGHT], x[HEIGHT]);
        for (int64_t column = 0; column < y[WIDTH]; column += f.count) {
            taps across = taps_inside(w, 1, column, x[WIDTH]);
            int64_t whole =
                across.count == w->size[1] ? (last_corner - across.place) / w->stride[1] + 1 : 1;
            int64_t at = (line * y[WIDTH] + column) * pixel;
            f.count = HC_MIN(whole, y[WIDTH] - column);
            f.taps[0] = down.count;
            f.taps[1] = across.count;
            f.source =
                p.left +
                ((line / y[HEIGHT] * x[HEIGHT] + down.place) * x[WIDTH] + across.place) * pixel;
            f.weights = p.weights + down.first * f.weight_pitch + across.first * pixel;
            f.start = p.start ? p.start + at : NULL;
            f.result = p.result + at;
            hc_simd_get()->filter_line(&f);
        }
    }
}

static hc_status run(const hc_args *args) {
    const int64_t *y = args->kernel->out[0].dims;
    hc_parallel_for(y[BATCH] * y[HEIGHT], 2 * y[WIDTH] * y[CHANNEL], filter_lines, (void *)args);
    return HC_OK;
}

bool hc_depthwise_plan(hc_kernel *k) {
    hc_linear *s = k->state;
    const hc_tensor *weights = &k->in[HC_WEIGHTS];
    int64_t channels = k->in[HC_SOURCE].dims[CHANNEL];
    if (weights->rank != 4 || weights->dims[0] != channels || weights->dims[1] != 1 ||
        channels % (hc_simd_get()->tile_columns / 2) || !hc_layer_suits(k))
        return false;
    hc_layer_plan_ending(k, hc_order_channels_last(4));
    hc_kernel_stage(k, &k->in[HC_SOURCE], ACL_FLOAT, hc_order_channels_last(4));
    k->packing = (hc_packing){HC_WEIGHTS, (size_t)hc_elements(weights) * sizeof(float), pack, FORM};
    s->run = run;
    return true;
}
