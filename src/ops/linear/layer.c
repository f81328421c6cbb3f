/* Planning products and convolutions onto the packed product. */
#include <math.h>
#include <string.h>

#include "ops/linear/linear.h"
#include "ops/transfer.h"

enum { BATCH, CHANNEL, HEIGHT, WIDTH };
enum { AS_GIVEN = 1, TRANSPOSED, WINDOWS }; /* forms of packing */

typedef struct packer {
    const hc_tensor *weights;
    float *panels;
} packer;

static int64_t panel_floats(const hc_tensor *weights) {
    return hc_extent(weights, 1, weights->rank) * hc_simd_get()->tile_columns;
}

static void pack_panels(void *context, int64_t begin, int64_t end, int thread) {
    const packer *p = context;
    (void)thread;
    for (int64_t i = begin; i < end; i++)
        hc_pack_panel(p->panels + i * panel_floats(p->weights), p->weights, i);
}

static hc_status pack(const hc_kernel *k, void *destination) {
    const hc_tensor *weights = &((const hc_linear *)k->state)->layer.weights;
    hc_parallel_for(hc_panel_count(weights->dims[0]), panel_floats(weights), pack_panels,
                    &(packer){weights, destination});
    return HC_OK;
}

void hc_layer_plan_padding(hc_kernel *k, int64_t height, int64_t width) {
    hc_layer *layer = &((hc_linear *)k->state)->layer;
    const hc_window *w = &((hc_linear *)k->state)->problem.window;
    layer->padded = hc_dense_like(&k->in[HC_SOURCE], ACL_FLOAT);
    layer->padded.dims[HEIGHT] = HC_MAX(height, layer->padded.dims[HEIGHT] + w->lead[0]);
    layer->padded.dims[WIDTH] = HC_MAX(width, layer->padded.dims[WIDTH] + w->lead[1]);
    hc_lay_out(&layer->padded, hc_order_channels_last(4));
    layer->padded_at = hc_kernel_scratch(k, hc_dense_bytes(&layer->padded));
}

const float *hc_layer_input(const hc_args *args) {
    const hc_linear *s = args->kernel->state;
    hc_tensor x = hc_input(args, HC_SOURCE), frame = s->layer.padded;
    if (!hc_present(&frame)) return x.data;
    const int64_t *lead = s->problem.window.lead, pixel = frame.dims[CHANNEL];
    float *line = frame.data = hc_scratch(args, s->layer.padded_at);
    for (int64_t i = 0; i < frame.dims[BATCH] * frame.dims[HEIGHT];
         i++, line += frame.dims[WIDTH] * pixel) {
        int64_t y = i % frame.dims[HEIGHT] - lead[0];
        int64_t resumes = y >= 0 && y < x.dims[HEIGHT] ? lead[1] + x.dims[WIDTH] : lead[1];
        memset(line, 0, (size_t)(lead[1] * pixel) * sizeof *line);
        memset(line + resumes * pixel, 0,
               (size_t)((frame.dims[WIDTH] - resumes) * pixel) * sizeof *line);
    }
    hc_tensor inside = hc_view_range(&frame, HEIGHT, lead[0], x.dims[HEIGHT]);
    inside = hc_view_range(&inside, WIDTH, lead[1], x.dims[WIDTH]);
    hc_transfer(&inside, &x);
    return frame.data;
}

hc_packed_product hc_layer_product(const hc_args *args) {
    const hc_linear *s = args->kernel->state;
    return (hc_packed_product){s->layer.rows,
                               s->layer.weights.dims[0],
                               hc_layer_input(args),
                               hc_operand_data(args, HC_WEIGHTS),
                               s->problem.has_bias ? hc_operand_data(args, HC_BIAS) : NULL,
                               s->carried >= 0 ? hc_operand_data(args, s->carried) : NULL,
                               hc_output(args, 0).data,
                               s->problem.activation == HC_LINEAR ? NULL : &s->layer.ending};
}

static hc_status run(const hc_args *args) {
    hc_packed_product product = hc_layer_product(args);
    hc_packed_multiply(&product);
    return HC_OK;
}

void hc_layer_plan_ending(hc_kernel *k, hc_order order) {
    hc_linear *s = k->state;
    const hc_dnn_problem *p = &s->problem;
    bool clips = p->activation == HC_CLIP;
    s->layer.ending = (hc_ending){p->activation,
                                  clips                      ? p->activation_alpha
                                  : p->activation == HC_RELU ? 0
                                                             : -INFINITY,
                                  clips ? p->activation_beta : INFINITY, p->activation_alpha};
    s->layer.padded = HC_ABSENT;
    hc_kernel_stage(k, &k->out[0], ACL_FLOAT, order);
    hc_kernel_stage(k, &k->in[HC_RESIDUAL], ACL_FLOAT, order);
    if (p->has_bias) hc_kernel_stage_dense(k, &k->in[HC_BIAS], ACL_FLOAT);
    k->overwrites = s->carried;
}

static void plan_panels(hc_kernel *k, hc_tensor weights, hc_order order, uint64_t form) {
    hc_linear *s = k->state;
    hc_layer_plan_ending(k, order);
    s->layer.weights = weights;
    s->run = run;
    size_t floats = (size_t)(hc_panel_count(weights.dims[0]) * panel_floats(&weights));
    k->packing = (hc_packing){HC_WEIGHTS, floats * sizeof(float), pack, form};
}

bool hc_layer_suits(const hc_kernel *k) {
    return k->may_use_own && hc_linear_has_fixed_weights(k) && hc_elements(&k->in[HC_SOURCE]) > 0 &&
           ((const hc_linear *)k->state)->carried != HC_BIAS;
}

bool hc_layer_plan_product(hc_kernel *k, bool transposes_weights) {
    if (!hc_layer_suits(k)) return false;
    const hc_tensor *given = &k->operands[HC_WEIGHTS];
    hc_tensor weights = transposes_weights ? *given : hc_view_swap(given, 0, 1);
    plan_panels(k, weights, hc_order_row_major(), transposes_weights ? TRANSPOSED : AS_GIVEN);
    hc_kernel_stage_dense(k, &k->in[HC_SOURCE], ACL_FLOAT);
    ((hc_linear *)k->state)->layer.rows =
        hc_plain_rows(hc_elements(&k->in[HC_SOURCE]) / weights.dims[1], weights.dims[1]);
    if (hc_bfloat16_suits(k)) hc_bfloat16_plan(k);
    return true;
}

bool hc_layer_plan_convolution(hc_kernel *k) {
    hc_linear *s = k->state;
    const hc_window *w = &s->problem.window;
    if (!hc_layer_suits(k) || w->rank != 2 || w->dilation[1] != 1 || w->lead[0] < 0 ||
        w->lead[1] < 0)
        return false;
    hc_tensor weights = hc_view_swap(&k->operands[HC_WEIGHTS], CHANNEL, HEIGHT),
              *x = &k->in[HC_SOURCE];
    plan_panels(k, hc_view_swap(&weights, HEIGHT, WIDTH), hc_order_channels_last(4), WINDOWS);
    if (!hc_bfloat16_suits(k) && hc_winograd_plan(k)) return true;
    const int64_t *y = k->out[0].dims;
    int64_t height = (y[HEIGHT] - 1) * w->stride[0] + (w->size[0] - 1) * w->dilation[0] + 1;
    int64_t width = (y[WIDTH] - 1) * w->stride[1] + w->size[1];
    if (w->lead[0] || w->lead[1] || height > x->dims[HEIGHT] || width > x->dims[WIDTH]) {
        hc_layer_plan_padding(k, height, width);
        x = &s->layer.padded;
    } else {
        hc_kernel_stage(k, x, ACL_FLOAT, hc_order_channels_last(4));
    }
    int64_t pixel = x->dims[CHANNEL], line = x->dims[WIDTH] * pixel;
    s->layer.rows = (hc_left_rows){y[BATCH] * y[HEIGHT] * y[WIDTH],
                                   y[HEIGHT],
                                   y[WIDTH],
                                   x->dims[HEIGHT] * line,
                                   w->stride[0] * line,
                                   w->stride[1] * pixel,
                                   w->size[0],
                                   w->dilation[0] * line,
                                   w->size[1] * pixel};
    if (hc_bfloat16_suits(k)) hc_bfloat16_plan(k);
    return true;
}
