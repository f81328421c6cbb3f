/* Finding which of a call's outputs overlap its inputs, by sorting their address ranges. Ranges
 * that overlap, directly or through others, form a cluster, and any write to a cluster is taken to
 * reach all of it. That can cost a needless copy, and keeps the time at n log n. */
#pragma once

#include "ops/eager/program.h"

/* What one binding's cluster holds. */
typedef struct hc_overlap {
    size_t cluster;                /* its number, or 0 for a binding that is in none */
    const hc_binding *latest_read; /* its input that is read last, or NULL */
    bool has_output;
} hc_overlap;

/* One for each binding, in the arena. The inputs' `reads_end` must be set. NULL means no memory. */
hc_overlap *hc_overlaps_find(const hc_eager_program *program, hc_arena *arena);

/* A step's output, as it is or might be placed in a binding. */
typedef struct hc_write {
    size_t step;
    const hc_kernel *kernel;
    const hc_operand *inputs; /* where the kernel's inputs are */
    hc_operand place;
    const hc_tensor *view;
} hc_write;

/* An input that would be read after the write had begun to change it, or NULL. */
const hc_binding *hc_overlap_spoiled_input(const hc_eager_program *program,
                                           const hc_overlap *overlaps, const hc_write *write);
