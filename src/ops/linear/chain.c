#include "ops/linear/chain.h"

#include <assert.h>
#include <string.h>

#include "ops/linear/phases.h"

enum { IMAGE_RANK = 4, LAYER_INPUTS = HC_RESIDUAL + 1, RESULT = LAYER_INPUTS, WORKSPACE };

/* A thread's share of a smaller image stays in the second-level cache anyway. */
enum { LEAST_IMAGE_BYTES = 384 << 10 };
/* What one band touches has to stay there too. */
enum { BAND_BYTES = 256 << 10, MOST_HELD_BYTES = 1 << 20, MOST_FILTER_BYTES = 320 << 10 };
/* Where a thread starts, it computes again the lines that its neighbour also needs. */
enum { LEAST_BANDS_PER_THREAD = 4 };

typedef struct state {
    hc_chain chain;
    int64_t band_lines; /* of the last layer */
    size_t workspace_at[HC_MOST_CHAIN_LAYERS];
    hc_thread_scratch stocks, held[HC_MOST_CHAIN_LAYERS];
} state;

/* Some lines of one image. */
typedef struct lines {
    int64_t image, first, end;
} lines;

static const hc_conv *conv_of(const hc_chain *chain, int layer) {
    return chain->layers[layer]->state;
}

static hc_row_axis down_axis(const hc_conv *c) {
    return hc_forward_windows(c).axes[HC_DOWN];
}

static int64_t line_bytes(const hc_conv *c) {
    return down_axis(c).result_pitch * (int64_t)sizeof(float);
}

/* It computes lines in runs that start at a multiple of this. */
static int64_t line_step(const hc_conv *c) {
    return c->method == HC_WINOGRAD ? HC_WINOGRAD_TILE : 1;
}

/* How many lines of its source so many lines of windows reach over. */
static int64_t reach_of(const hc_row_axis *down, int64_t count) {
    return (count - 1) * down->stride + (down->taps - 1) * down->dilation + 1;
}

/* ---- Planning ---- */

static int64_t choose_band_lines(const hc_chain *chain) {
    const int last = chain->count - 1;
    int64_t bytes = 0, line_count = 1; /* for each line of the last layer */
    for (int layer = last; layer > 0 && bytes < BAND_BYTES; layer--) {
        line_count *= HC_MIN(down_axis(conv_of(chain, layer)).stride, BAND_BYTES);
        bytes += line_count * HC_MIN(line_bytes(conv_of(chain, layer - 1)), BAND_BYTES);
    }

    int64_t step = line_step(conv_of(chain, last));
    assert(bytes > 0);
    return HC_MAX(BAND_BYTES / (bytes * step), 1) * step;
}

/* The most that a thread holds of each result but the last. Gives their sum. */
static int64_t count_held_bytes(const hc_chain *chain, int64_t bytes[HC_MOST_CHAIN_LAYERS]) {
    int64_t count = choose_band_lines(chain), total = 0;
    for (int layer = chain->count - 2; layer >= 0; layer--) {
        const hc_conv *c = conv_of(chain, layer);
        hc_row_axis reader = down_axis(conv_of(chain, layer + 1));
        int64_t rounding = 2 * (line_step(c) - 1);
        count = HC_MIN(reach_of(&reader, HC_MIN(count, reader.count)) + rounding, reader.size);
        bytes[layer] = count * line_bytes(c);
        total += bytes[layer];
    }
    return total;
}

static int64_t count_bands(const hc_chain *chain) {
    hc_left windows = hc_forward_windows(conv_of(chain, chain->count - 1));
    return windows.axes[HC_IMAGE].count *
           hc_divide_up(windows.axes[HC_DOWN].count, choose_band_lines(chain));
}

/* The filters that a run reads. Winograd's method also keeps the plain ones. */
static size_t filter_bytes(const hc_kernel *k) {
    const hc_conv *c = k->state;
    return k->packing.size - (c->method == HC_WINOGRAD ? hc_dense_bytes(&c->filters) : 0);
}

static bool runs_by_lines(const hc_kernel *k) {
    if (k->op != &hc_op_Conv || !k->packing.size) return false;
    const hc_conv *c = k->state;
    bool shares_scratch = c->method == HC_WINOGRAD && c->winograd.is_one_block;
    return k->in[HC_SOURCE].rank == IMAGE_RANK && c->product.compute == HC_F32 && !shares_scratch;
}

bool hc_chain_is_open(const hc_chain *chain) {
    const hc_kernel *last = chain->layers[chain->count - 1];
    if (chain->count == HC_MOST_CHAIN_LAYERS || !runs_by_lines(last)) return false;

    size_t share = hc_dense_bytes(&last->out[0]) / (size_t)hc_thread_count();
    return !last->staging[RESULT].is_staged && share >= LEAST_IMAGE_BYTES;
}

bool hc_chain_takes(const hc_chain *chain, hc_kernel *next) {
    if (!runs_by_lines(next) || next->staging[HC_SOURCE].is_staged) return false;
    hc_chain longer = *chain;
    longer.layers[longer.count++] = next;

    size_t filters = 0;
    int64_t held[HC_MOST_CHAIN_LAYERS];
    for (int layer = 0; layer < longer.count; layer++)
        filters += filter_bytes(longer.layers[layer]);
    return filters <= MOST_FILTER_BYTES && count_held_bytes(&longer, held) <= MOST_HELD_BYTES &&
           count_bands(&longer) >= LEAST_BANDS_PER_THREAD * hc_thread_count();
}

bool hc_chain_reads(const hc_chain *chain, int layer, int input) {
    bool is_inside = layer > 0 && input == HC_SOURCE;
    return !is_inside && hc_kernel_uses(chain->layers[layer], input);
}

static void plan(hc_kernel *k, const hc_chain *chain) {
    state *s = k->state;
    s->chain = *chain;
    s->band_lines = choose_band_lines(chain);
    s->stocks = hc_kernel_thread_scratch(k, HC_MOST_CHAIN_LAYERS * sizeof(lines));

    int64_t held[HC_MOST_CHAIN_LAYERS] = {0};
    count_held_bytes(chain, held);
    for (int layer = 0; layer < chain->count; layer++) {
        s->workspace_at[layer] = hc_kernel_scratch(k, chain->layers[layer]->workspace);
        s->held[layer] = hc_kernel_thread_scratch(k, (size_t)held[layer]);
    }
}

/* ---- Running ---- */

typedef struct layer_run {
    hc_access accesses[WORKSPACE + 1]; /* only their places are set */
    hc_args args;
    hc_conv_run run;
    hc_left windows;
} layer_run;

typedef struct job {
    const hc_args *args;
    const state *s;
    layer_run layers[HC_MOST_CHAIN_LAYERS];
} job;

/* The lines of a layer's result that a thread holds. */
static lines *stock_of(const job *j, int layer, int thread) {
    return (lines *)hc_scratch_of(j->args, j->s->stocks, thread) + layer;
}

/* Of a line in a whole result. */
static int64_t result_offset(const layer_run *layer, lines at) {
    const hc_row_axis *axes = layer->windows.axes;
    return at.image * axes[HC_IMAGE].result_pitch + at.first * axes[HC_DOWN].result_pitch;
}

static const float *hold(const job *j, int layer, lines wanted, int thread);

static void compute(const job *j, int layer, lines wanted, float *result, int thread) {
    const layer_run *whole = &j->layers[layer];
    hc_left windows = whole->windows;
    hc_row_axis *down = &windows.axes[HC_DOWN];
    int64_t count = wanted.end - wanted.first, top = down->start + wanted.first * down->stride;

    lines read = {.image = wanted.image, .first = HC_MIN(HC_MAX(top, 0), down->size)};
    read.end = HC_MAX(HC_MIN(top + reach_of(down, count), down->size), read.first);
    int64_t source_offset = read.image * windows.axes[HC_IMAGE].pitch + read.first * down->pitch;

    hc_conv_run run = whole->run;
    run.source =
        layer > 0 ? hold(j, layer - 1, read, thread) : (const float *)run.source + source_offset;
    run.result = result;
    if (run.epilogue.addend)
        run.epilogue.addend = (const float *)run.epilogue.addend + result_offset(whole, wanted);

    windows.axes[HC_IMAGE] = hc_plain_axis(1, 0, 0);
    down->count = count;
    down->start = top - read.first;
    down->size = read.end - read.first;
    hc_conv_run_here(&run, &windows, thread);
}

/* Gives the first of these lines. Those that the thread has from its last band are kept. */
static const float *hold(const job *j, int layer, lines wanted, int thread) {
    const hc_row_axis *down = &j->layers[layer].windows.axes[HC_DOWN];
    const int64_t step = line_step(j->layers[layer].run.conv), pitch = down->result_pitch;
    float *held = hc_scratch_of(j->args, j->s->held[layer], thread);
    lines *stock = stock_of(j, layer, thread);
    if (wanted.first == wanted.end) return held;

    bool goes_on =
        wanted.image == stock->image && wanted.first >= stock->first && wanted.first < stock->end;
    if (goes_on) {
        size_t kept_bytes = (size_t)((stock->end - wanted.first) * pitch) * sizeof *held;
        memmove(held, held + (wanted.first - stock->first) * pitch, kept_bytes);
        stock->first = wanted.first;
    } else {
        int64_t start = wanted.first / step * step;
        *stock = (lines){.image = wanted.image, .first = start, .end = start};
    }

    lines missing = {.image = wanted.image,
                     .first = stock->end,
                     .end = HC_MIN(hc_divide_up(wanted.end, step) * step, down->count)};
    if (missing.first < missing.end) {
        stock->end = missing.end;
        assert((size_t)((stock->end - stock->first) * pitch) * sizeof *held <=
               j->s->held[layer].stride);
        compute(j, layer, missing, held + (missing.first - stock->first) * pitch, thread);
    }
    return held + (wanted.first - stock->first) * pitch;
}

static void compute_bands(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const int last = j->s->chain.count - 1;
    const layer_run *layer = &j->layers[last];
    const int64_t height = layer->windows.axes[HC_DOWN].count, band_lines = j->s->band_lines;
    const int64_t bands = hc_divide_up(height, band_lines);

    for (int64_t item = begin; item < end; item++) {
        lines band = {.image = item / bands, .first = item % bands * band_lines};
        band.end = HC_MIN(band.first + band_lines, height);
        compute(j, last, band, (float *)layer->run.result + result_offset(layer, band), thread);
    }
}

/* `next_input` goes through the chain's own. */
static hc_status begin_layer(job *j, int index, const hc_access **next_input) {
    const hc_chain *chain = &j->s->chain;
    const hc_access *outputs = j->args->accesses + j->args->kernel->input_count;
    layer_run *layer = &j->layers[index];
    for (int i = 0; i < LAYER_INPUTS; i++)
        layer->accesses[i].place =
            hc_chain_reads(chain, index, i) ? (*next_input)++->place : (hc_place){0};
    layer->accesses[RESULT].place = index == chain->count - 1 ? outputs[0].place : (hc_place){0};
    layer->accesses[WORKSPACE].place = outputs[1].place;
    layer->accesses[WORKSPACE].place.offset += j->s->workspace_at[index];

    layer->args = (hc_args){.kernel = chain->layers[index], .accesses = layer->accesses};
    layer->windows = hc_forward_windows(conv_of(chain, index));
    hc_copy_staged_inputs(&layer->args);
    return hc_conv_begin_run(&layer->args, &layer->run);
}

static hc_status run(const hc_args *args) {
    job j = {.args = args, .s = args->kernel->state};
    const hc_chain *chain = &j.s->chain;
    const hc_access *next_input = args->accesses;
    for (int layer = 0; layer < chain->count; layer++) {
        HC_TRY(begin_layer(&j, layer, &next_input));
        for (int thread = 0; thread < hc_thread_count(); thread++)
            *stock_of(&j, layer, thread) = (lines){0};
    }

    hc_parallel_for(count_bands(chain), BAND_BYTES / sizeof(float), compute_bands, &j);
    hc_copy_staged_outputs(&j.layers[chain->count - 1].args);
    return HC_OK;
}

/* ---- The kernel ---- */

/* The layers have inferred already, and the output is replaced by theirs. */
static hc_status infer(hc_kernel *k) {
    k->out[0] = k->in[0];
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const hc_chain *chain = &((const state *)k->state)->chain;
    double total = 0;
    for (int layer = 0; layer < chain->count; layer++)
        total += hc_kernel_cost(chain->layers[layer]);
    return total;
}

static const hc_op chain_op = {.name = "ConvChain",
                               .min_inputs = 1,
                               .max_inputs = HC_ANY_COUNT,
                               .dtypes = HC_NUMBERS,
                               .state_size = sizeof(state),
                               .infer = infer,
                               .run = run,
                               .cost = cost};

hc_status hc_chain_create_kernel(const hc_chain *chain, hc_kernel **kernel) {
    assert(chain->count > 1);
    hc_tensor inputs[HC_MOST_CHAIN_LAYERS * LAYER_INPUTS];
    int count = 0;
    for (int layer = 0; layer < chain->count; layer++) {
        const hc_kernel *k = chain->layers[layer];
        hc_tensor packed = hc_dense(ACL_UINT8, 1, &(int64_t){(int64_t)k->packing.size});
        for (int i = 0; i < LAYER_INPUTS; i++)
            if (hc_chain_reads(chain, layer, i))
                inputs[count++] = i == HC_WEIGHTS ? packed : k->operands[i];
    }

    HC_TRY(hc_kernel_create(&chain_op, HC_NO_ATTRS, inputs, count, 1, kernel));
    (*kernel)->out[0] = *hc_kernel_output(chain->layers[chain->count - 1], 0);
    *hc_kernel_output(*kernel, 0) = (*kernel)->out[0];
    plan(*kernel, chain);
    return HC_OK;
}
