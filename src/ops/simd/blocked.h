/* The loops of a product whose right factor stays quantised: each weight is an unsigned *level* of
 * 2, 4 or 8 bits, and stands for (level - zero point) * scale. Neighbours along the depth make a
 * *block*, which has one scale and one zero point.
 *
 * The factor is a row of panels, each of 64 columns. Models store this form. A panel has these
 * *lines* for each block in turn, and a line has 32 bits for each column:
 *
 *     the scales        float32
 *     the zero points   float32. Without this line they are the middle level.
 *     the levels        as many lines as they fill
 *
 * A *quad* is four neighbouring levels. A word holds 8 / bits quads: byte j has level j of each,
 * the first quad's at the low end. So a shift and a mask give a quad as four bytes.
 *
 * A result's bits do not depend on the other rows or columns that are computed with it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { HC_PANEL_COLUMNS = 64, HC_QUAD = 4, HC_WORD_BITS = 32 };

typedef struct hc_blocked_form {
    int bits;
    int64_t block_size, blocks; /* the size is a power of two, and at least 16 */
    bool has_zero_points;
} hc_blocked_form;

static inline int64_t hc_parameter_lines(const hc_blocked_form *form) {
    return form->has_zero_points ? 2 : 1;
}

static inline int64_t hc_block_lines(const hc_blocked_form *form) {
    return hc_parameter_lines(form) + form->block_size * form->bits / HC_WORD_BITS;
}

/* The left factor may be rounded to int8, with a scale for each block. A *span* is a block or, if
 * that is shorter, as much of one as can be summed in 16 bits with levels of 4 bits or fewer. */
static inline int64_t hc_span_size(const hc_blocked_form *form) {
    return form->block_size < 32 ? form->block_size : 32;
}

typedef struct hc_byte_span {
    float scale, sum; /* its block's, and that of its own bytes */
} hc_byte_span;

/* Some rows times one panel. The rows are whole blocks, and follow one another. */
typedef struct hc_blocked_strip {
    hc_blocked_form form;
    const uint32_t *panel;
    const float *floats;       /* the rows, for multiply_floats */
    const int8_t *bytes;       /* and for multiply_bytes, */
    const hc_byte_span *spans; /* with their spans */
    const float *bias;         /* or NULL */
    float *result;
    int64_t rows, columns, result_pitch;
} hc_blocked_strip;

typedef struct hc_blocked_kernels {
    void (*multiply_floats)(const hc_blocked_strip *strip);
    void (*multiply_bytes)(const hc_blocked_strip *strip);
    /* One row. A block that holds an infinity or a NaN gets a scale that makes its products NaN. */
    void (*round_to_bytes)(int8_t *bytes, hc_byte_span *spans, const float *row,
                           const hc_blocked_form *form);
} hc_blocked_kernels;
