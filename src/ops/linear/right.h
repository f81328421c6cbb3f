/* The right factor of a product, and the forms in which the microkernels read it.
 *
 * A constant is packed once. Anything else, whatever its type and strides and even if it is
 * quantised, is converted a cache-sized part at a time, so that memory is read as it is. */
#pragma once

#include "ops/linear/left.h"
#include "ops/tensor.h"

enum { HC_DEPTH_AXIS, HC_COLUMN_AXIS };

typedef struct hc_matrix {
    const void *data; /* NULL if there is none */
    hc_dtype dtype;
    int64_t strides[2];
} hc_matrix;

/* Of a tensor's last two axes. An axis that is missing or of size 1 broadcasts. */
hc_matrix hc_matrix_of(const hc_tensor *t);

typedef struct hc_right {
    hc_matrix values;
    /* With scales, an element is (value + offset) * scale. `group` rows share a row of each. */
    hc_matrix scales, offsets;
    int64_t group;
    /* If this is not 0, the data is a packed matrix of this depth, from `first_row` on. */
    int64_t packed_depth, first_row;
} hc_right;

typedef struct hc_right_part {
    int64_t row, depth, column, columns;
} hc_right_part;

typedef struct hc_panel {
    const void *data;
    int64_t pitch;
} hc_panel;

/* Each of the next two gives a part where it lies if it can, and otherwise in `scratch`. */

/* As [depth][columns], readable up to a whole vector. Of a packed matrix, only the part's
 * first panel is given. */
hc_panel hc_right_panel(const hc_right *right, hc_compute compute, hc_right_part part,
                        bool may_lie_in_place, void *scratch);
/* In bytes, for a part of up to this many columns, which are whole vectors. */
int64_t hc_right_panel_scratch(hc_compute compute, int64_t depth, int64_t columns);
/* As [columns][depth], which is all the scratch memory that it needs. */
hc_panel hc_right_columns(const hc_right *right, hc_compute compute, hc_right_part part,
                          void *scratch);

/* ---- Packing ---- */

/* A packed matrix is a row of panels, each [depth][width]. The last is narrower if it can be. With
 * a width of 1, that is [columns][depth]. */
typedef struct hc_panel_form {
    hc_dtype dtype;
    int64_t width, width_step;
} hc_panel_form;

static inline int64_t hc_packed_columns(hc_panel_form form, int64_t columns) {
    return hc_divide_up(columns, form.width_step) * form.width_step;
}

/* The axes of `matrices` before `column_axis` number them, and those after it make the depth. The
 * packed matrices follow each other. This uses all the threads. */
void hc_pack_panels(void *packed, hc_panel_form form, const hc_tensor *matrices, int column_axis);
