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

int64_t hc_panel_count(int64_t columns);
/* `weights` is [columns, ...], and the rest of its axes in order make the depth. */
void hc_pack_panel(float *panel, const hc_tensor *weights, int64_t index);
void hc_packed_multiply_here(const hc_packed_product *product);
void hc_packed_multiply(const hc_packed_product *product); /* on all the threads */

/* ---- As a kernel's way to run: layer.c and winograd.c ---- */

typedef struct hc_layer {
    hc_tensor weights; /* as hc_pack_panel takes them */
    hc_left_rows rows;
    hc_ending ending;
    hc_tensor padded; /* the input's copy in the workspace, or absent */
    size_t padded_at;
    hc_thread_scratch planes; /* for Winograd's method */
    int64_t tiles_in_a_block;
} hc_layer;

/* Each plans the kernel and gives true if it suits. */
bool hc_layer_plan_product(hc_kernel *k, bool transposes_weights);
bool hc_layer_plan_convolution(hc_kernel *k);
bool hc_winograd_plan(hc_kernel *k);

/* Has the input copied, channels last, into a frame of zeros of at least this size. */
void hc_layer_plan_padding(hc_kernel *k, int64_t height, int64_t width);
const float *hc_layer_input(const hc_args *args);
