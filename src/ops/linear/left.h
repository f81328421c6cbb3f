/* The left factor of a product. Its rows are windows on an image, which is how a convolution comes
 * to be a product. A plain matrix is an image of one line, with windows of one pixel.
 *
 * Rows are read where they lie. Only what needs converting, or overhangs an edge, is copied, and
 * then only a piece of a block of rows at a time. */
#pragma once

#include "ops/simd/simd.h"

enum { HC_IMAGE, HC_DEEP, HC_DOWN, HC_ACROSS, HC_ROW_AXES };

/* Tap t of window i is the pixel at start + i * stride + t * dilation. Outside [0, size) there are
 * zeros. Pitches count elements: from one pixel to the next, and from one window's result. */
typedef struct hc_row_axis {
    int64_t count, taps, start, stride, dilation;
    int64_t size, pitch, result_pitch;
} hc_row_axis;

/* A row is a window's pixels, in the order of the axes, each with its contiguous channels. */
typedef struct hc_left {
    hc_dtype dtype;
    int64_t channels;
    hc_row_axis axes[HC_ROW_AXES];
} hc_left;

hc_row_axis hc_plain_axis(int64_t count, int64_t pitch, int64_t result_pitch);
hc_left hc_plain_left(hc_dtype dtype, int64_t rows, int64_t depth, int64_t pitch,
                      int64_t result_pitch);
/* Drops and joins axes where that leaves the rows as they are, to make lines long. */
void hc_left_simplify(hc_left *left);

int64_t hc_left_rows(const hc_left *left);
int64_t hc_left_depth(const hc_left *left);

/* A run is a stretch of a row that is contiguous: one pixel, or one line of a window. */
typedef struct hc_runs {
    int64_t count, length;
} hc_runs;

hc_runs hc_left_runs(const hc_left *left);

enum { HC_LONGEST_PIECE = 2048 };

/* A part of the depth: some whole runs, or a part of one. */
typedef struct hc_piece {
    int64_t first_run, runs;
    int64_t offset, length; /* within each run */
} hc_piece;

/* Some consecutive rows. */
typedef struct hc_row_block {
    int64_t first[HC_ROW_AXES];
    int64_t count;
} hc_row_block;

hc_row_block hc_row_block_at(const hc_left *left, int64_t first_row, int64_t count);
void hc_find_result_offsets(const hc_left *left, const hc_row_block *rows, int64_t *offsets);

typedef struct hc_left_reader {
    const hc_left *left;
    const void *data;
    hc_dtype dtype;      /* that the microkernel wants */
    const void **starts; /* room for each run of a piece of each row of a block */
    void *copies;        /* likewise for their elements, if any can need copying */
} hc_left_reader;

/* The table is good until the reader is used again. */
hc_left_table hc_left_read(const hc_left_reader *reader, const hc_row_block *rows,
                           const hc_piece *piece);

/* HC_LONGEST_PIECE zeros, of any type. */
extern const uint64_t hc_zeros[];

/* Takes NULL too, which is the data of an empty tensor. */
static inline void *hc_advance(const void *data, int64_t bytes) {
    return (void *)((uintptr_t)data + (uintptr_t)bytes);
}

static inline void hc_list_addresses(const void **table, int64_t count, const void *first,
                                     int64_t byte_step) {
    _Static_assert(sizeof *table == sizeof(int64_t), "an address has 64 bits");
    hc_simd_get()->list_evenly(table, count, (intptr_t)first, byte_step);
}
