/* Layers whose factors may be rounded to bfloat16, on the matrix unit. Sums stay in float32. */
#include <string.h>

#include "base/alloc.h"
#include "base/settings.h"
#include "ops/linear/amx.h"
#include "ops/linear/linear.h"
#include "ops/transfer.h"

/* A block of rounded rows stays in the second-level cache while the panels pass by. */
enum { BLOCK_ELEMENTS = 256 << 10, FORM = 1600 };

static int64_t padded_depth(const hc_tensor *weights) {
    return (int64_t)hc_round_up((size_t)hc_extent(weights, 1, weights->rank), HC_AMX_STEP);
}

static int64_t panel_count(const hc_tensor *weights) {
    return hc_divide_up(weights->dims[0], HC_PANEL_WIDTH);
}

static size_t panel_bytes(const hc_tensor *weights) {
    return (size_t)padded_depth(weights) * HC_PANEL_WIDTH * sizeof(uint16_t);
}

static hc_status pack(const hc_kernel *k, void *destination) {
    const hc_tensor *weights = &((const hc_linear *)k->state)->layer.weights;
    int64_t depth = padded_depth(weights);
    size_t bytes = panel_bytes(weights);
    void *columns = hc_alloc_uninitialized(bytes);
    if (!columns) return HC_NO_MEMORY;
    for (int64_t i = 0; i < panel_count(weights); i++) {
        int64_t first = i * HC_PANEL_WIDTH;
        hc_tensor from =
            hc_view_range(weights, 0, first, HC_MIN(HC_PANEL_WIDTH, weights->dims[0] - first));
        hc_tensor to = hc_dense_like(&from, ACL_BF16);
        to.data = memset(columns, 0, bytes);
        to.strides[0] = depth;
        hc_transfer(&to, &from);
        /* Neighbours in depth stay together, as one 32-bit element. */
        hc_simd_get()->transpose[2]((char *)destination + (size_t)i * bytes, HC_PANEL_WIDTH,
                                    columns, depth / 2, depth / 2, HC_PANEL_WIDTH);
    }
    hc_free(columns);
    return HC_OK;
}

static void round_rows(hc_amx_block left, const hc_packed_product *p, int64_t first,
                       int64_t count) {
    const hc_left_rows *r = &p->rows;
    const float *rows_at[HC_MOST_BLOCK_ROWS];
    hc_find_rows(p, first, count, rows_at);
    for (int64_t i = 0; i < count; i++) {
        uint16_t *row = left.data + i * left.pitch;
        for (int64_t run = 0; run < r->runs; run++)
            hc_simd_get()->store[HC_F32][ACL_BF16](row + run * r->depth, 1,
                                                   rows_at[i] + run * r->run_pitch, r->depth);
        hc_amx_pad_row(row, r->runs * r->depth);
    }
}

static void finish_sums(const hc_packed_product *p, hc_block sums, int64_t row, int64_t rows,
                        int64_t first) {
    const hc_simd *simd = hc_simd_get();
    int64_t end = HC_MIN(first + HC_PANEL_WIDTH, p->columns);
    for (int64_t column = first; column < end; column += simd->tile_columns) {
        hc_strip strip = {.sums = sums.data + column - first, .sum_pitch = sums.pitch};
        hc_strip_share_rows(&strip, rows);
        hc_strip_aim(&strip, p, row, column);
        simd->multiply_strip(&strip);
    }
}

typedef struct job {
    const hc_args *args;
    const hc_layer *layer;
    hc_packed_product product;
} job;

static void multiply_blocks(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const hc_layer *layer = j->layer;
    int64_t panels = panel_count(&layer->weights), depth = padded_depth(&layer->weights);
    hc_block sums = {hc_scratch_of(j->args, layer->sums, thread), HC_PANEL_WIDTH};
    hc_amx_block left = hc_amx_layout(layer->block_size, depth, 1);
    left.data = hc_scratch_of(j->args, layer->blocks, thread);
    for (int64_t item = begin; item < end; item++) {
        int64_t row = item / panels * layer->block_size, column = item % panels * HC_PANEL_WIDTH;
        int64_t rows = HC_MIN(layer->block_size, layer->rows.count - row);
        if (item == begin || column == 0) round_rows(left, &j->product, row, rows);
        hc_amx_multiply_packed(sums, left, rows,
                               (const uint16_t *)j->product.weights + column * depth, depth,
                               HC_MIN(HC_PANEL_WIDTH, j->product.columns - column));
        finish_sums(&j->product, sums, row, rows, column);
    }
}

static hc_status run(const hc_args *args) {
    const hc_layer *layer = &((const hc_linear *)args->kernel->state)->layer;
    job j = {args, layer, hc_layer_product(args)};
    hc_parallel_for(hc_divide_up(layer->rows.count, layer->block_size) *
                        panel_count(&layer->weights),
                    layer->block_size * padded_depth(&layer->weights), multiply_blocks, &j);
    return HC_OK;
}

bool hc_bfloat16_suits(const hc_kernel *k) {
    return k->may_use_bfloat16 && k->operands[HC_SOURCE].dtype == ACL_FLOAT &&
           (hc_amx_has(ACL_BF16) || hc_settings_get()->isa_limit == HC_ISA_PORTABLE);
}

void hc_bfloat16_plan(hc_kernel *k) {
    hc_linear *s = k->state;
    hc_layer *layer = &s->layer;
    int64_t depth = padded_depth(&layer->weights);
    int64_t rows =
        HC_MIN(HC_MIN(BLOCK_ELEMENTS / depth + 1, layer->rows.count), HC_MOST_BLOCK_ROWS);
    layer->block_size = (int64_t)hc_round_up((size_t)rows, HC_AMX_STEP);
    layer->blocks =
        hc_kernel_thread_scratch(k, hc_amx_bytes(hc_amx_layout(layer->block_size, depth, 1)));
    layer->sums =
        hc_kernel_thread_scratch(k, (size_t)layer->block_size * HC_PANEL_WIDTH * sizeof(float));
    size_t bytes = (size_t)panel_count(&layer->weights) * panel_bytes(&layer->weights);
    k->packing = (hc_packing){HC_WEIGHTS, bytes, pack, FORM + k->packing.form};
    s->run = run;
}
