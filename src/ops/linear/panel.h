/* Our own float32 product of blocks. The right factor may have any type and strides, or be
 * quantised: it is converted a cache-sized panel at a time, so memory is read once, as it is. */
#pragma once

#include "ops/simd/simd.h"
#include "ops/tensor.h"

enum { HC_PANEL_DEPTH = 128, HC_PANEL_BYTES = 2 * HC_PANEL_DEPTH * HC_PANEL_WIDTH * 4 };

typedef struct hc_matrix {
    const void *data; /* NULL if there is none */
    hc_dtype dtype;
    int64_t strides[2];
} hc_matrix;

/* Of a tensor's last two axes, `offset` elements in. An axis of size 1 broadcasts. */
hc_matrix hc_matrix_of(const hc_tensor *t, int64_t offset);

/* Part of a matrix. With scales, an element is (value + offset) * scale, and `group` rows of
 * values share a row of each. */
typedef struct hc_factor {
    hc_matrix values;
    int64_t first[2], count[2];
    hc_matrix scales, offsets;
    int64_t group;
} hc_factor;

typedef struct hc_block {
    float *data;
    int64_t pitch;
} hc_block;

/* c = a * b, or c += a * b. c must have room for whole panels of columns, and the spare columns
 * are overwritten. `panel` is HC_PANEL_BYTES of scratch. */
void hc_panel_multiply(hc_block c, hc_block a, int64_t rows, const hc_factor *b, bool accumulates,
                       float *panel);
