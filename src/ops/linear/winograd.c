/* Winograd's method for 3x3 convolutions: 36 multiplications for a tile of 4x4 results, in place of
 * 144. Inputs and weights are transformed into 36 planes, each plane is one product, and the
 * results are transformed back. The packed filters take five times the memory.
 *
 * Every result of a tile has the rounding error of the tile's largest input, and gets its NaN or
 * infinity. So a tile whose inputs differ too much is computed directly. */
#include <assert.h>
#include <float.h>
#include <math.h>

#include "ops/linear/phases.h"
#include "ops/simd/simd.h"
#include "ops/transfer.h"

enum { TILE = HC_WINOGRAD_TILE, SPAN = HC_WINOGRAD_SPAN, PLANES = HC_WINOGRAD_PLANES, TAPS = 9 };
/* With fewer tiles, the time goes on reading the larger filters. */
enum { LEAST_TILES = 8, TILES_IN_A_BLOCK = 24, MOST_TILES_IN_ONE_BLOCK = 3 * TILES_IN_A_BLOCK };
/* With half as many channels and columns as this, a block has twice the tiles. */
enum { THIN_LAYER = 96 };
enum { CHANNEL_STEP = 16, PREFETCHED_CHANNELS = 64 };
/* It keeps the planes out of each other's cache sets. */
enum { PLANE_GAP = 16 };
/* How much larger a tile's largest input may be than the largest that one of its results reads. */
enum { LARGEST_SPREAD = 64 };
/* More than the three transforms together can enlarge a value. */
#define LARGEST_GAIN 1e5

static int64_t channels_of(const hc_conv *c) {
    return c->source.dims[HC_INNER_AXIS];
}

static int64_t columns_of(const hc_conv *c) {
    return c->result.dims[HC_INNER_AXIS];
}

static int64_t tile_count(const hc_left *windows) {
    const hc_row_axis *axes = windows->axes;
    return axes[HC_IMAGE].count * hc_divide_up(axes[HC_DOWN].count, TILE) *
           hc_divide_up(axes[HC_ACROSS].count, TILE);
}

/* ---- Planning ---- */

/* The method's fractions would spoil the exact sums of a quantised model, so a sample is taken. */
static bool seem_whole_numbers(const hc_tensor *filters) {
    float values[CHANNEL_STEP * TAPS * CHANNEL_STEP];
    hc_tensor sample = hc_view_range(filters, HC_OUTER_AXIS, 0, CHANNEL_STEP);
    sample = hc_view_range(&sample, HC_INNER_AXIS, 0, CHANNEL_STEP);
    hc_tensor copy = hc_dense_like(&sample, ACL_FLOAT);
    copy.data = values;
    hc_transfer(&copy, &sample);

    for (size_t i = 0; i < HC_COUNT(values); i++)
        if (values[i] != truncf(values[i])) return false;
    return true;
}

bool hc_winograd_suits(const hc_kernel *k) {
    const hc_conv *c = k->state;
    const hc_window *w = &c->window;
    bool is_allowed = k->may_specialize && k->may_use_winograd && hc_linear_is_fixed(k, HC_WEIGHTS);
    bool is_plain = c->kind == HC_FORWARD && c->groups == 1 && k->in[HC_SOURCE].rank == 4 &&
                    c->product.compute == HC_F32 && c->product.plan.method == HC_BY_TILES;
    for (int d = 1; d < HC_MAX_SPATIAL; d++) {
        is_plain &= w->size[d] == 3 && w->stride[d] == 1 && w->dilation[d] == 1;
        is_plain &= w->lead[d] < 3 && w->trail[d] < 3; /* every window reads a pixel */
    }
    bool fills_vectors = channels_of(c) % CHANNEL_STEP == 0 && columns_of(c) % CHANNEL_STEP == 0;
    if (!is_allowed || !is_plain || !fills_vectors || channels_of(c) > HC_LONGEST_PIECE)
        return false;

    hc_left windows = hc_forward_windows(c);
    int64_t tiles = tile_count(&windows);
    bool halves_the_work = 2 * tiles * PLANES < hc_left_rows(&windows) * TAPS;
    return tiles >= LEAST_TILES && halves_the_work && !seem_whole_numbers(&c->filters);
}

int64_t hc_winograd_plan(hc_kernel *k) {
    hc_conv *c = k->state;
    hc_winograd *w = &c->winograd;
    hc_left windows = hc_forward_windows(c);
    int64_t tiles = tile_count(&windows), channels = channels_of(c), columns = columns_of(c);
    w->is_one_block = tiles < MOST_TILES_IN_ONE_BLOCK;
    int64_t thinness = THIN_LAYER / (channels + columns);
    int64_t thin_tiles = HC_MIN(HC_MAX(thinness, 1) * TILES_IN_A_BLOCK, MOST_TILES_IN_ONE_BLOCK);
    w->block_tiles = w->is_one_block ? tiles : thin_tiles;

    w->input_pitch = w->block_tiles * channels + PLANE_GAP;
    w->filter_pitch = channels * columns + PLANE_GAP;
    w->output_pitch = w->block_tiles * columns + PLANE_GAP;
    size_t bytes = (size_t)(w->input_pitch + w->output_pitch) * PLANES * sizeof(float);
    w->blocks = w->is_one_block ? (hc_thread_scratch){.offset = hc_kernel_scratch(k, bytes)}
                                : hc_kernel_thread_scratch(k, bytes);
    return PLANES * w->filter_pitch;
}

/* ---- Packing ---- */

static float *filter_planes(const hc_conv *c, const float *filters) {
    return (float *)filters + TAPS * channels_of(c) * columns_of(c);
}

typedef struct packer {
    const hc_conv *conv;
    float *filters;
} packer;

static void transform_panels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const packer *p = context;
    const hc_simd *simd = hc_simd_get();
    int64_t channels = channels_of(p->conv), width = simd->product[HC_F32].tile_columns;
    int64_t plane_pitch = p->conv->winograd.filter_pitch;

    for (int64_t column = begin * width; column < end * width; column += width) {
        float *planes = filter_planes(p->conv, p->filters) + column * channels;
        const float *taps = p->filters + column * TAPS * channels;
        int64_t columns = HC_MIN(width, columns_of(p->conv) - column);
        simd->winograd.transform_weights(planes, plane_pitch, taps, channels * columns);
    }
}

void hc_winograd_pack(const hc_conv *conv, float *filters) {
    int64_t width = hc_simd_get()->product[HC_F32].tile_columns;
    hc_parallel_for(hc_divide_up(columns_of(conv), width), PLANES * channels_of(conv) * width,
                    transform_panels, &(packer){.conv = conv, .filters = filters});
}

/* ---- Running ---- */

typedef struct job {
    const hc_conv_run *run;
    const hc_winograd *plan;
    const hc_winograd_kernels *kernels;
    hc_left windows;
    int64_t tiles, tiles_down, tiles_across, blocks;
    float largest_input; /* that cannot overflow */
    /* The block of tiles in hand, and its planes. */
    int64_t first, count;
    float *inputs, *outputs;
    bool is_direct[MOST_TILES_IN_ONE_BLOCK];
} job;

typedef struct tile {
    int64_t image, top, left; /* of its first result */
    int height, width;
    int64_t result_offset;
} tile;

static tile tile_at(const job *j, int64_t index) {
    const hc_row_axis *axes = j->windows.axes;
    int64_t line = index / j->tiles_across;
    tile t = {.image = line / j->tiles_down,
              .top = line % j->tiles_down * TILE,
              .left = index % j->tiles_across * TILE};
    t.height = (int)HC_MIN(TILE, axes[HC_DOWN].count - t.top);
    t.width = (int)HC_MIN(TILE, axes[HC_ACROSS].count - t.left);
    t.result_offset = t.image * axes[HC_IMAGE].result_pitch + t.top * axes[HC_DOWN].result_pitch +
                      t.left * axes[HC_ACROSS].result_pitch;
    return t;
}

/* No window's largest input is less than this. Along an axis, each window has one of the middle two
 * pixels or, if those are beyond the image, its last. */
static float least_window_magnitude(const job *j, const float *const *pixels, hc_inside down,
                                    hc_inside across) {
    float least = INFINITY;
    for (int64_t y = SPAN / 2 - 1; y <= SPAN / 2; y++) {
        for (int64_t x = SPAN / 2 - 1; x <= SPAN / 2; x++) {
            int64_t row = HC_MIN(y, down.first + down.count - 1);
            int64_t column = HC_MIN(x, across.first + across.count - 1);
            float magnitude =
                j->kernels->largest_magnitude(pixels[row * SPAN + column], j->windows.channels);
            least = HC_MIN(least, magnitude);
        }
    }
    return least;
}

static void transform_inputs(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    job *j = context;
    const hc_row_axis *axes = j->windows.axes;
    /* Far enough for memory to answer, and past the pixels that this tile has too. */
    int64_t tiles_ahead = HC_MAX(PREFETCHED_CHANNELS / j->windows.channels, 1);
    int64_t pixels_ahead = tiles_ahead * TILE + SPAN - TILE;
    const uintptr_t ahead = (uintptr_t)(pixels_ahead * axes[HC_ACROSS].pitch) * sizeof(float);

    for (int64_t i = begin; i < end; i++) {
        tile t = tile_at(j, j->first + i);
        int64_t top = axes[HC_DOWN].start + t.top, left = axes[HC_ACROSS].start + t.left;
        hc_inside down = hc_inside_of(top, 1, SPAN, axes[HC_DOWN].size);
        hc_inside across = hc_inside_of(left, 1, SPAN, axes[HC_ACROSS].size);

        const float *image = (const float *)j->run->source + t.image * axes[HC_IMAGE].pitch;
        const float *pixels[SPAN * SPAN];
        for (size_t p = 0; p < HC_COUNT(pixels); p++) pixels[p] = (const void *)hc_zeros;
        for (int64_t y = down.first; y < down.first + down.count; y++)
            for (int64_t x = across.first; x < across.first + across.count; x++)
                pixels[y * SPAN + x] =
                    image + (top + y) * axes[HC_DOWN].pitch + (left + x) * axes[HC_ACROSS].pitch;

        float *planes = j->inputs + i * j->windows.channels;
        float largest = j->kernels->transform_input(planes, j->plan->input_pitch, pixels,
                                                    j->windows.channels, ahead);
        bool is_safe = largest < j->largest_input &&
                       largest <= LARGEST_SPREAD * least_window_magnitude(j, pixels, down, across);
        j->is_direct[i] = !is_safe;
    }
}

/* The planes' products are small and all alike, so they go straight to the microkernel. */
static void multiply_planes(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    const hc_conv *c = j->run->conv;
    const hc_product_kernels *kernels = &hc_simd_get()->product[HC_F32];
    const int64_t channels = channels_of(c), columns = columns_of(c), width = kernels->tile_columns;
    const int64_t passes = hc_divide_up(j->count, kernels->tile_rows); /* over each panel */

    const void *starts[MOST_TILES_IN_ONE_BLOCK];
    int64_t offsets[MOST_TILES_IN_ONE_BLOCK];
    for (int64_t i = 0; i < j->count; i++) offsets[i] = i * columns;
    hc_strip strip = {
        .left = {.starts = starts, .pitch = j->count, .runs = 1, .run_length = channels},
        .target = {.row_offsets = offsets, .rows = j->count, .epilogue.alpha = 1}};
    int64_t line_bytes = HC_MIN(width, columns) * (int64_t)sizeof(float);
    strip.prefetch_step = (uintptr_t)HC_MIN(hc_divide_up(line_bytes, passes), HC_CACHE_LINE);

    for (int64_t plane = begin; plane < end; plane++) {
        const float *inputs = j->inputs + plane * j->plan->input_pitch;
        const float *panel = filter_planes(c, j->run->filters) + plane * j->plan->filter_pitch;
        hc_list_addresses(starts, j->count, inputs, channels * (int64_t)sizeof *inputs);

        for (int64_t column = 0; column < columns; column += width) {
            strip.target.data = j->outputs + plane * j->plan->output_pitch + column;
            strip.target.columns = strip.panel_pitch = HC_MIN(width, columns - column);
            strip.panel = panel;
            panel += channels * strip.panel_pitch;
            strip.prefetch_from = (uintptr_t)panel;
            kernels->multiply_strip(&strip);
        }
    }
}

static void convolve_directly(const job *j, const tile *t, const float *addend, int thread) {
    const hc_conv *c = j->run->conv;
    hc_product p = c->product;
    p.left = j->windows;
    p.left.axes[HC_IMAGE].start = t->image;
    p.left.axes[HC_IMAGE].count = 1;
    p.left.axes[HC_DOWN].start += t->top;
    p.left.axes[HC_DOWN].count = t->height;
    p.left.axes[HC_ACROSS].start += t->left;
    p.left.axes[HC_ACROSS].count = t->width;

    p.left_data = j->run->source;
    p.right.values.data = j->run->filters;
    p.right.packed_depth = hc_left_depth(&p.left);
    p.result = (float *)j->run->result + t->result_offset;
    p.epilogue = j->run->epilogue;
    p.epilogue.addend = addend;
    hc_product_run_here(&p, hc_scratch_of(j->run->args, c->scratch, thread));
}

static void transform_outputs(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const hc_epilogue *epilogue = &j->run->epilogue;
    const int64_t columns = columns_of(j->run->conv);
    for (int64_t i = begin; i < end; i++) {
        tile t = tile_at(j, j->first + i);
        const float *addend = epilogue->addend;
        if (addend) addend += t.result_offset;
        if (j->is_direct[i]) {
            convolve_directly(j, &t, addend, thread);
            continue;
        }

        hc_winograd_tile target = {.result = (float *)j->run->result + t.result_offset,
                                   .row_pitch = j->windows.axes[HC_DOWN].result_pitch,
                                   .channels = columns,
                                   .height = t.height,
                                   .width = t.width,
                                   .bias = epilogue->bias,
                                   .addend = addend,
                                   .activation = &epilogue->activation};
        j->kernels->transform_output(&target, j->outputs + i * columns, j->plan->output_pitch);
    }
}

static void use_planes_of(job *j, int thread) {
    j->inputs = hc_scratch_of(j->run->args, j->plan->blocks, thread);
    j->outputs = j->inputs + PLANES * j->plan->input_pitch;
}

/* Each block goes through all three steps while it is in the cache. */
static void convolve_blocks(void *context, int64_t begin, int64_t end, int thread) {
    job j = *(const job *)context;
    use_planes_of(&j, thread);

    for (int64_t block = begin; block < end; block++) {
        j.first = j.tiles * block / j.blocks;
        j.count = j.tiles * (block + 1) / j.blocks - j.first;
        assert(j.count <= j.plan->block_tiles);
        transform_inputs(&j, 0, j.count, thread);
        multiply_planes(&j, 0, PLANES, thread);
        transform_outputs(&j, 0, j.count, thread);
    }
}

static void begin_job(job *j, const hc_conv_run *run, const hc_left *windows) {
    *j = (job){.run = run,
               .plan = &run->conv->winograd,
               .kernels = &hc_simd_get()->winograd,
               .windows = *windows,
               .tiles = tile_count(windows),
               .tiles_down = hc_divide_up(windows->axes[HC_DOWN].count, TILE),
               .tiles_across = hc_divide_up(windows->axes[HC_ACROSS].count, TILE)};
    /* With filters that are not finite this is 0 or NaN, and no tile is safe. */
    j->largest_input = (float)(FLT_MAX / LARGEST_GAIN / (1 + run->filter_magnitude));
}

void hc_winograd_run_here(const hc_conv_run *run, const hc_left *windows, int thread) {
    assert(!run->conv->winograd.is_one_block);
    job j;
    begin_job(&j, run, windows);
    j.blocks = hc_divide_up(j.tiles, run->conv->winograd.block_tiles);
    convolve_blocks(&j, 0, j.blocks, thread);
}

void hc_winograd_run(const hc_conv_run *run) {
    const hc_conv *c = run->conv;
    hc_left windows = hc_forward_windows(c);
    job j;
    begin_job(&j, run, &windows);

    if (c->winograd.is_one_block) {
        j.count = j.tiles;
        use_planes_of(&j, 0);
        hc_parallel_for(j.tiles, PLANES * channels_of(c), transform_inputs, &j);
        hc_parallel_for(PLANES, channels_of(c) * columns_of(c), multiply_planes, &j);
        hc_parallel_for(j.tiles, PLANES * columns_of(c), transform_outputs, &j);
        return;
    }

    int64_t tile_cost = channels_of(c) * columns_of(c);
    int64_t threads = hc_parallel_threads(j.tiles, tile_cost);
    int64_t blocks_per_thread = hc_divide_up(j.tiles, c->winograd.block_tiles * threads);
    j.blocks = HC_MIN(blocks_per_thread * threads, j.tiles);
    hc_parallel_for(j.blocks, hc_divide_up(j.tiles * tile_cost, j.blocks), convolve_blocks, &j);
}
