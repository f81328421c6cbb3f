/* Winograd's method for 3x3 convolutions: 36 multiplications for a tile of 4x4 results, in place of
 * 144. Inputs and weights are spread into 36 planes, each plane is one product, and the results are
 * gathered. The weights take four times the memory. */
#include "base/alloc.h"
#include "ops/linear/linear.h"

enum { BATCH, CHANNEL, HEIGHT, WIDTH };
enum { SIDE = 4, PLANES = 36, TAPS = 9, FORM = 36 };
/* With fewer tiles, the time goes on reading the larger weights. */
enum { CHANNEL_STEP = 16, LEAST_TILES = 4, TILES_IN_A_BLOCK = 24, PLANE_GAP = 16 };

typedef struct job {
    const hc_args *args;
    const hc_linear *s;
    const hc_simd *simd;
    hc_tensor y;
    const float *x;
    int64_t inputs, outputs, across, down, blocks;
    /* The block of tiles in hand, and its planes. */
    int64_t first, count;
    float *spread, *products;
} job;

static int64_t tiles_along(int64_t size) {
    return (size + SIDE - 1) / SIDE;
}

static int64_t tile_count(const hc_tensor *y) {
    return y->dims[BATCH] * tiles_along(y->dims[HEIGHT]) * tiles_along(y->dims[WIDTH]);
}

static int64_t weight_pitch(const hc_tensor *weights) {
    return hc_panel_count(weights->dims[0]) * hc_simd_get()->tile_columns * weights->dims[3] +
           PLANE_GAP;
}

/* The gap keeps the planes out of each other's cache sets. */
static int64_t plane_pitch(const hc_layer *layer, int64_t channels) {
    return layer->block_size * channels + PLANE_GAP;
}

typedef struct packer {
    const hc_tensor *weights;
    float *planes, *taps;
    int64_t panel;
} packer;

static void pack_panels(void *context, int64_t begin, int64_t end, int thread) {
    const packer *p = context;
    float *taps = p->taps + thread * TAPS * p->panel;
    for (int64_t i = begin; i < end; i++) {
        hc_pack_panel(taps, p->weights, i);
        hc_simd_get()->winograd_weights(p->planes + i * p->panel, weight_pitch(p->weights), taps,
                                        p->panel);
    }
}

static hc_status pack(const hc_kernel *k, void *destination) {
    const hc_tensor *weights = &((const hc_linear *)k->state)->layer.weights;
    packer p = {weights, destination, NULL, weights->dims[3] * hc_simd_get()->tile_columns};
    p.taps = hc_alloc_uninitialized((size_t)(hc_thread_count() * TAPS * p.panel) * sizeof(float));
    if (!p.taps) return HC_NO_MEMORY;
    hc_parallel_for(hc_panel_count(weights->dims[0]), PLANES * p.panel, pack_panels, &p);
    hc_free(p.taps);
    return HC_OK;
}

/* Of the tile's first pixel, in a channels-last image of this height and width. */
static int64_t pixel_of(const job *j, int64_t tile, const hc_tensor *t) {
    int64_t image = tile / j->across / j->down, row = tile / j->across % j->down;
    return (image * t->dims[HEIGHT] + row * SIDE) * t->dims[WIDTH] + tile % j->across * SIDE;
}

static void spread_tiles(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const hc_tensor *x = &j->s->layer.padded;
    (void)thread;
    for (int64_t i = begin; i < end; i++)
        j->simd->winograd_input(j->spread + i * j->inputs, plane_pitch(&j->s->layer, j->inputs),
                                j->x + pixel_of(j, j->first + i, x) * j->inputs,
                                x->dims[WIDTH] * j->inputs, j->inputs);
}

static void multiply_planes(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const hc_layer *layer = &j->s->layer;
    const float *weights = hc_operand_data(j->args, HC_WEIGHTS);
    (void)thread;
    for (int64_t plane = begin; plane < end; plane++)
        hc_packed_multiply_here(
            &(hc_packed_product){hc_plain_rows(j->count, j->inputs), j->outputs,
                                 j->spread + plane * plane_pitch(layer, j->inputs),
                                 weights + plane * weight_pitch(&layer->weights),
                                 .result = j->products + plane * plane_pitch(layer, j->outputs)});
}

static void gather_tiles(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const float *start = j->s->carried >= 0 ? hc_operand_data(j->args, j->s->carried) : NULL;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        int64_t tile = j->first + i, at = pixel_of(j, tile, &j->y) * j->outputs;
        hc_patch patch = {(float *)j->y.data + at,
                          start ? start + at : NULL,
                          j->s->problem.has_bias ? hc_operand_data(j->args, HC_BIAS) : NULL,
                          j->y.dims[WIDTH] * j->outputs,
                          j->outputs,
                          (int)HC_MIN(SIDE, j->y.dims[HEIGHT] - tile / j->across % j->down * SIDE),
                          (int)HC_MIN(SIDE, j->y.dims[WIDTH] - tile % j->across * SIDE),
                          &j->s->layer.ending};
        j->simd->winograd_output(&patch, j->products + i * j->outputs,
                                 plane_pitch(&j->s->layer, j->outputs));
    }
}

static void use_planes_of(job *j, int thread) {
    j->spread = hc_scratch_of(j->args, j->s->layer.blocks, thread);
    j->products = j->spread + PLANES * plane_pitch(&j->s->layer, j->inputs);
}

/* Each block goes through all three stages while it is in the cache. */
static void convolve_blocks(void *context, int64_t begin, int64_t end, int thread) {
    job j = *(const job *)context;
    use_planes_of(&j, thread);
    for (int64_t block = begin, tiles = j.count; block < end; block++) {
        j.first = tiles * block / j.blocks;
        j.count = tiles * (block + 1) / j.blocks - j.first;
        spread_tiles(&j, 0, j.count, thread);
        multiply_planes(&j, 0, PLANES, thread);
        gather_tiles(&j, 0, j.count, thread);
    }
}

static hc_status run(const hc_args *args) {
    const hc_linear *s = args->kernel->state;
    job j = {args,
             s,
             hc_simd_get(),
             hc_output(args, 0),
             hc_layer_input(args),
             s->layer.weights.dims[3],
             s->layer.weights.dims[0]};
    j.across = tiles_along(j.y.dims[WIDTH]);
    j.down = tiles_along(j.y.dims[HEIGHT]);
    j.count = tile_count(&j.y);
    if (j.count > s->layer.block_size) {
        int64_t cost = j.inputs * j.outputs, shares = hc_parallel_shares(j.count, cost);
        j.blocks = HC_MIN(hc_divide_up(j.count, TILES_IN_A_BLOCK * shares) * shares, j.count);
        hc_parallel_each(j.blocks, hc_divide_up(j.count * cost, j.blocks), convolve_blocks, &j);
        return HC_OK;
    }
    use_planes_of(&j, 0); /* too few tiles to share out, so the threads share the weights */
    hc_parallel_for(j.count, PLANES * j.inputs, spread_tiles, &j);
    hc_parallel_each(PLANES, j.inputs * j.outputs, multiply_planes, &j);
    hc_parallel_for(j.count, PLANES * j.outputs, gather_tiles, &j);
    return HC_OK;
}

bool hc_winograd_plan(hc_kernel *k) {
    hc_linear *s = k->state;
    const hc_window *w = &s->problem.window;
    const hc_tensor *y = &k->out[0], *weights = &s->layer.weights;
    int64_t tiles = tile_count(y), inputs = weights->dims[3], outputs = weights->dims[0];
    bool suits = k->may_use_winograd && inputs % CHANNEL_STEP == 0 && outputs % CHANNEL_STEP == 0 &&
                 tiles >= LEAST_TILES && tiles * PLANES * 2 < hc_elements(y) / outputs * TAPS;
    for (int d = 0; d < 2; d++)
        suits &= w->size[d] == 3 && w->stride[d] == 1 && w->dilation[d] == 1;
    if (!suits) return false;
    hc_layer_plan_padding(k, tiles_along(y->dims[HEIGHT]) * SIDE + 2,
                          tiles_along(y->dims[WIDTH]) * SIDE + 2);
    bool is_one_block = tiles < 3 * TILES_IN_A_BLOCK;
    s->layer.block_size = is_one_block ? tiles : TILES_IN_A_BLOCK;
    size_t bytes = (size_t)(plane_pitch(&s->layer, inputs) + plane_pitch(&s->layer, outputs)) *
                   PLANES * sizeof(float);
    s->layer.blocks = is_one_block ? (hc_thread_scratch){hc_kernel_scratch(k, bytes), 0}
                                   : hc_kernel_thread_scratch(k, bytes);
    k->packing = (hc_packing){HC_WEIGHTS, (size_t)weight_pitch(weights) * PLANES * sizeof(float),
                              pack, FORM};
    s->run = run;
    return true;
}
