/* The innermost loops of products and convolutions, and what they are given. They run on the
 * calling thread, own nothing and cannot fail. Pitches and offsets count elements.
 *
 * A result's bits depend on the order of its own terms, and never on the tile that it falls in. */
#pragma once

#include "ops/dtype.h"

/* The operators that an epilogue has loops for: a kind, and the operator's name. */
// clang-format off
#define HC_ACTIVATIONS(X) \
    X(HC_RELU, Relu) X(HC_LEAKY_RELU, LeakyRelu) X(HC_CLIP, Clip) X(HC_GELU, Gelu) \
    X(HC_GELU_TANH, GeluTanh) X(HC_SIGMOID, Sigmoid) X(HC_TANH, Tanh) X(HC_SILU, Silu) \
    X(HC_HARD_SWISH, HardSwish)
// clang-format on

typedef enum hc_activation_kind {
    HC_LINEAR,
#define X(kind, name) kind,
    HC_ACTIVATIONS(X)
#undef X
        HC_BY_FORMULA
} hc_activation_kind;

typedef struct hc_formula hc_formula;

/* For float32 only. All zeros is no activation. */
typedef struct hc_activation {
    hc_activation_kind kind;
    float low, high;           /* of HC_RELU and HC_CLIP */
    float slope;               /* of HC_LEAKY_RELU */
    const hc_formula *formula; /* of HC_BY_FORMULA. It takes one float to another. */
} hc_activation;

/* What becomes of a sum: activation(alpha * sum + bias + addend). */
typedef struct hc_epilogue {
    double alpha;
    const void *bias;   /* one for each column, or NULL */
    const void *addend; /* laid out as the result is, and perhaps the result itself, or NULL */
    hc_activation activation;
} hc_epilogue;

/* Some rows and columns of a result. Within a row, the columns are contiguous. */
typedef struct hc_target {
    void *data;
    const int64_t *row_offsets;
    int64_t rows, columns;
    hc_epilogue epilogue;
} hc_target;

/* Rows of a left factor, wherever they lie. Each is made of `runs` stretches of `run_length`. */
typedef struct hc_left_table {
    const void *const *starts; /* [run][row] */
    int64_t pitch;             /* from one run's starts to the next's */
    int64_t runs, run_length;
} hc_left_table;

/* A left factor times one panel: [depth][columns], readable up to a whole vector of columns. */
typedef struct hc_strip {
    hc_left_table left;
    const void *panel;
    int64_t panel_pitch;
    hc_target target;
    /* Memory that is needed next. It is fetched so many bytes further on for each step of depth. */
    uintptr_t prefetch_from, prefetch_step;
} hc_strip;

/* A left factor times a right one that is given as [columns][depth]. */
typedef struct hc_dots {
    hc_left_table left;
    const void *right;
    int64_t right_pitch;
    void *sums; /* [rows][columns] */
    int64_t sum_pitch, rows, columns;
    bool accumulates;
} hc_dots;

/* How many dot products are made at once. */
enum { HC_DOTS = 4 };

/* Two whole matrices of any strides. */
typedef struct hc_tiny_product {
    const void *left, *right;
    int64_t left_strides[2], right_strides[2];
    void *sums;
    int64_t sum_pitch, rows, columns, depth;
} hc_tiny_product;

/* With one row, this many panels are read side by side: memory serves several streams faster. */
enum { HC_ROW_PANELS = 4 };

/* The microkernels for one type of factors and sums. */
typedef struct hc_product_kernels {
    int lanes;                   /* in a vector */
    int tile_rows, tile_columns; /* of the sums that fit in the registers */
    /* Any number of rows, and up to tile_columns columns. */
    void (*multiply_strip)(const hc_strip *strip);
    /* One row of one run, and HC_ROW_PANELS whole panels, which start `panel_size` apart. */
    void (*multiply_row)(const hc_strip *strip, int64_t panel_size);
    void (*multiply_dots)(const hc_dots *dots);
    void (*multiply_tiny)(const hc_tiny_product *product);
    /* Applies the epilogue to sums whose rows have room for whole vectors. A target with no data
     * leaves the results in their place. */
    void (*finish)(const hc_target *target, void *sums, int64_t sum_pitch);
} hc_product_kernels;

/* Rows are shared evenly between tiles, since a tile of one or two rows is slow. The rest, after
 * the tall rows, are in tiles that have one row fewer. */
typedef struct hc_tiling {
    int64_t height, tall_rows;
} hc_tiling;

static inline hc_tiling hc_tile_evenly(int64_t rows, int64_t most_height) {
    int64_t tiles = hc_divide_up(rows, most_height), height = hc_divide_up(rows, tiles);
    int64_t short_tiles = tiles * height - rows;
    return (hc_tiling){.height = height, .tall_rows = (tiles - short_tiles) * height};
}

/* Rounds up a count of elements. */
static inline int64_t hc_whole_vectors(const hc_product_kernels *kernels, int64_t count) {
    int64_t lane_mask = kernels->lanes - 1; /* a power of two, and a division would be slow */
    return (count + lane_mask) & ~lane_mask;
}

/* ---- Convolutions that are not products: float32, channels last ---- */

/* So many windows of a depthwise convolution are summed at once. */
enum { HC_DEPTHWISE_TILE = 8 };

/* Neighbouring windows of a depthwise convolution. Window i has the pixels from i * step on, in
 * each row of a table. The rows reach as far as a whole tile would that started at the last window.
 */
typedef struct hc_depthwise_line {
    const void *const *pixels;
    int64_t rows, row_pitch, taps, step; /* `taps` are in each row */
    bool has_gaps;                       /* a pixel may be NULL, and is then skipped */
    uint8_t flip;                        /* the bits that make a level unsigned */
    int64_t windows, channels;
    const void *weights; /* [row][tap][channel] */
    void *result;
    int64_t result_step; /* from one window to the next */
    /* The epilogue. */
    const float *bias, *addend;
    const hc_activation *activation;
} hc_depthwise_line;

/* Winograd's method makes a tile of 4 by 4 results from 6 by 6 pixels, through 36 planes. */
enum { HC_WINOGRAD_TILE = 4, HC_WINOGRAD_SPAN = 6, HC_WINOGRAD_PLANES = 36 };

typedef struct hc_winograd_tile {
    float *result;
    int64_t row_pitch, channels;
    int height, width; /* less than a whole tile at the edges of an image */
    /* The epilogue. */
    const float *bias, *addend;
    const hc_activation *activation;
} hc_winograd_tile;

/* Their counts of channels and of weights are whole vectors. */
typedef struct hc_winograd_kernels {
    void (*transform_weights)(float *planes, int64_t plane_pitch, const float *taps, int64_t count);
    /* Gives the largest magnitude in the pixels, or NaN if there is one. A later tile's
     * pixels are so many bytes `ahead`, and are fetched meanwhile. */
    float (*transform_input)(float *planes, int64_t plane_pitch, const float *const *pixels,
                             int64_t channels, uintptr_t ahead);
    void (*transform_output)(const hc_winograd_tile *tile, const float *planes,
                             int64_t plane_pitch);
    float (*largest_magnitude)(const float *pixel, int64_t channels);
} hc_winograd_kernels;
