/* Products of 16-bit floats on Intel's matrix unit, which sums exact products in float32. Where the
 * settings ask for it, plain C does the unit's work. */
#pragma once

#include "ops/linear/right.h"

/* Rows and depth are worked on in multiples of the step. A panel is [depth / 2][width][2]. */
enum { HC_AMX_STEP = 32, HC_AMX_WIDTH = 64, HC_AMX_PIECE_DEPTH = 256 };
enum { HC_AMX_PANEL_BYTES = HC_AMX_PIECE_DEPTH * HC_AMX_WIDTH * 2 };

/* Whether there is a unit for the type, or its twin. */
bool hc_amx_has(hc_dtype dtype);

/* The left factor, as the sum of `parts` matrices that follow each other. */
typedef struct hc_amx_rows {
    uint16_t *data;
    hc_dtype dtype;
    int64_t rows, depth, pitch, part_size;
    int parts;
} hc_amx_rows;

hc_amx_rows hc_amx_layout(hc_dtype dtype, int64_t rows, int64_t depth, int parts);
int64_t hc_amx_bytes(const hc_amx_rows *rows);
/* Sets `count` elements of a row, from `at` on. For several parts, they must be floats. */
void hc_amx_set(const hc_amx_rows *rows, int64_t row, int64_t at, const void *from, hc_dtype dtype,
                int64_t count);
/* Zeroes each row from its depth up to the next step. */
void hc_amx_pad(const hc_amx_rows *rows);

/* Multiplies by one panel's columns of a factor that is packed, or is of the rows' type. `sums` is
 * [rows][HC_AMX_WIDTH] with room for a whole step of rows, and `scratch` HC_AMX_PANEL_BYTES. */
void hc_amx_multiply(float *sums, const hc_amx_rows *rows, const hc_right *right, int64_t column,
                     int64_t columns, void *scratch);

int64_t hc_amx_packed_size(int64_t columns, int64_t depth);
/* As hc_pack_panels, for one matrix. */
hc_status hc_amx_pack(void *packed, hc_dtype dtype, const hc_tensor *matrix, int column_axis);
