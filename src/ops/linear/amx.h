/* Products of 16-bit floats on Intel's matrix unit, which sums exact products in float32. */
#pragma once

#include "ops/linear/panel.h"

/* Rows and depth are worked on in multiples of this. */
enum { HC_AMX_STEP = 32 };

bool hc_amx_has(hc_dtype dtype);

/* The left factor, of the right one's type: the sum of `parts` matrices that follow each other.
 * Rows must be zero from the depth up to the next step. */
typedef struct hc_amx_block {
    uint16_t *data;
    int64_t pitch, part_size;
    int parts;
} hc_amx_block;

/* Room for one part. The pitch is an odd number of cache lines, so rows do not share cache sets. */
static inline hc_amx_block hc_amx_layout(int64_t rows, int64_t depth, int parts) {
    int64_t pitch = (int64_t)hc_round_up((size_t)depth, HC_AMX_STEP) | HC_AMX_STEP;
    return (hc_amx_block){NULL, pitch, pitch * (int64_t)hc_round_up((size_t)rows, HC_AMX_STEP),
                          parts};
}

static inline size_t hc_amx_bytes(hc_amx_block a) {
    return (size_t)(a.part_size * a.parts) * sizeof *a.data;
}

void hc_amx_pad_row(uint16_t *row, int64_t count);
void hc_amx_set_row(hc_amx_block a, int64_t row, const void *from, int64_t stride, int64_t count);
/* Spreads floats over the parts, which together keep their precision. Destroys `from`. */
void hc_amx_split_row(hc_amx_block a, int64_t row, float *from, hc_dtype dtype, int64_t count);

/* As hc_panel_multiply. c must also have room for whole steps of rows. */
void hc_amx_multiply(hc_block c, hc_amx_block a, int64_t rows, const hc_factor *b, bool accumulates,
                     void *panel);
/* The same for one panel of bfloat16, given as [depth / 2][HC_PANEL_WIDTH][2]. With no matrix
 * unit, plain C does the unit's work. */
void hc_amx_multiply_packed(hc_block c, hc_amx_block a, int64_t rows, const uint16_t *panel,
                            int64_t depth, int64_t width);
