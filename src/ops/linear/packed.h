/* Our own products and convolutions, for constant weights. Those are packed once, into panels of
 * [depth][tile columns], and the left factor is read where it lies: a convolution is a product
 * whose rows start at its windows. Bias, residual and activation are applied from the registers. */
#pragma once

#include "ops/simd/simd.h"
#include "ops/window.h"

/* Row i starts at (i / (height * width), i / width % height, i % width) times the pitches, and is
 * `runs` stretches of `depth` floats. */
typedef struct hc_left_rows {
    int64_t count, height, width;
    int64_t image_pitch, line_pitch, pixel_pitch;
    int64_t runs, run_pitch, depth;
} hc_left_rows;

static inline hc_left_rows hc_plain_rows(int64_t count, int64_t depth) {
    return (hc_left_rows){count, 1, count, 0, 0, depth, 1, 0, depth};
}

/* result = ending(left * weights + bias + start), where the last three may be NULL. */
typedef struct hc_packed_product {
    hc_left_rows rows;
    int64_t columns;
    const float *left, *weights, *bias, *start;
    float *result; /* dense, like `start` */
    const hc_ending *ending;
} hc_packed_product;

enum { HC_MOST_BLOCK_ROWS = 256 };

static inline int64_t hc_divide_up(int64_t dividend, int64_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

int64_t hc_panel_count(int64_t columns);
/* `weights` is [columns, ...], and the rest of its axes in order make the depth. */
void hc_pack_panel(float *panel, const hc_tensor *weights, int64_t index);
void hc_packed_multiply_here(const hc_packed_product *product);
void hc_packed_multiply(const hc_packed_product *product); /* on all the threads */

void hc_find_rows(const hc_packed_product *product, int64_t first, int64_t count, const float **at);
/* Evenly between tiles, since a tile of one or two rows is slow. */
void hc_strip_share_rows(hc_strip *strip, int64_t count);
/* Has the strip finish the product's results from this corner on. */
void hc_strip_aim(hc_strip *strip, const hc_packed_product *product, int64_t row, int64_t column);

/* ---- As a kernel's way to run ---- */

typedef struct hc_layer {
    hc_tensor weights; /* as hc_pack_panel takes them */
    hc_left_rows rows;
    hc_ending ending;
    hc_tensor padded; /* the input's copy in the workspace, or absent */
    size_t padded_at;
    /* For the ways that work on a changed copy of the input, so many rows or tiles at a time. */
    hc_thread_scratch blocks, sums;
    int64_t block_size;
} hc_layer;

/* Each plans the kernel and gives true if it suits. */
bool hc_layer_plan_product(hc_kernel *k, bool transposes_weights);
bool hc_layer_plan_convolution(hc_kernel *k);
bool hc_depthwise_plan(hc_kernel *k);
bool hc_winograd_plan(hc_kernel *k);

bool hc_bfloat16_suits(const hc_kernel *k);
/* Changes a layer's finished plan. */
void hc_bfloat16_plan(hc_kernel *k);

bool hc_layer_suits(const hc_kernel *k);
/* For the bias, the residual, the activation and the result. */
void hc_layer_plan_ending(hc_kernel *k, hc_order order);
/* Has the input copied, channels last, into a frame of zeros of at least this size. */
void hc_layer_plan_padding(hc_kernel *k, int64_t height, int64_t width);
const float *hc_layer_input(const hc_args *args);
hc_packed_product hc_layer_product(const hc_args *args);
