/* What the kernels of a recurrent layer share. Each runs one direction of one layer, a time step
 * after another, and each step is a product for the whole batch and then a pass over its rows. */
#pragma once

#include "ops/define.h"
#include "ops/linear/product.h"
#include "ops/recurrent/recurrence.h"

typedef struct hc_cell_layout {
    hc_cell cell;
    int64_t steps, batch, width;
    int64_t row_length;             /* of all the gates' sums */
    int64_t offsets[HC_MOST_GATES]; /* of each gate in such a row */
    bool is_reversed;
} hc_cell_layout;

/* Reads the attributes "cell", "gate_order" and "reverse". `sequence` is [steps, batch, ...], and
 * its last axis has a row of all the gates, or else one gate. */
hc_status hc_cell_layout_read(const hc_kernel *k, const hc_tensor *sequence, bool has_all_gates,
                              hc_cell_layout *layout);
/* An input that is absent passes. */
hc_status hc_cell_check_shape(const hc_tensor *t, const char *role, int rank, const int64_t *dims);
/* Has every operand dense, as float32 but for the lengths. */
void hc_cell_stage_operands(hc_kernel *k, int lengths_input);
hc_status hc_cell_check_lengths(const hc_cell_layout *layout, const int64_t *lengths);
/* Copies an input to an output, or zeroes that if the input is absent. */
void hc_cell_start_from(const hc_args *args, int output, int input);

/* A product of the batch's rows with some rows of the recurrent weights, or with their
 * transpose. */
typedef struct hc_step_product {
    hc_product product;
    hc_tensor weights; /* as [columns, depth], with no data */
    size_t packed;     /* the offset of their packed form in the workspace, if they have one */
    hc_thread_scratch scratch;
} hc_step_product;

/* The left factor is dense. `result_pitch` is in elements. */
void hc_step_product_plan(hc_kernel *k, const hc_cell_layout *layout, hc_tensor weights,
                          int64_t result_pitch, hc_step_product *p);
/* Once in a run. The caller then sets the product's `left_data` and `result`. */
hc_status hc_step_product_begin(const hc_args *args, const hc_step_product *p, const float *weights,
                                hc_product *product);
void hc_step_product_run(const hc_args *args, const hc_step_product *p, const hc_product *product);
