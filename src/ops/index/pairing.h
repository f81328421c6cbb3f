/* What every gather and scatter runs on. Each pairs the elements of a plain tensor (a gather's
 * result, or a scatter's updates) with elements of the data that indices choose.
 *
 * A run first turns the indices into offsets in the workspace, and checks them as it does. So none
 * is used before all are checked, and a racing stream cannot change one in between. */
#pragma once

#include "ops/define.h"

enum { HC_NO_AXIS = -1 };

typedef enum hc_scatter_mode {
    HC_SCATTER_REPLACE,
    HC_SCATTER_ADD,
    HC_SCATTER_MULTIPLY,
    HC_SCATTER_MAX,
    HC_SCATTER_MIN,
} hc_scatter_mode;

typedef struct hc_index_input {
    int input; /* of the kernel */
    int axis;  /* of the data */
} hc_index_input;

typedef struct hc_pairing {
    hc_tensor shape;            /* of the part of the plain tensor that is paired */
    int data_axes[HC_MAX_RANK]; /* what each of its axes steps along in the data, or HC_NO_AXIS */

    int index_count;
    hc_index_input indices[HC_MAX_RANK];
    hc_tensor index_shape; /* that they all broadcast to */
    int index_start;       /* where its axes begin in `shape` */
    bool wraps;            /* a negative index counts from the end, and is otherwise an error */

    /* From hc_pairing_plan. */
    hc_tensor offsets; /* index_shape, with size 1 along the axes that only repeat */
    size_t offsets_at;
} hc_pairing;

void hc_pairing_plan(hc_kernel *k, hc_pairing *pairing);

/* Comes first in a run, with the data that is then read or written. */
hc_status hc_pairing_resolve(const hc_args *args, const hc_pairing *pairing, const hc_tensor *data);
void hc_pairing_gather(const hc_args *args, const hc_pairing *pairing, const hc_tensor *result,
                       const hc_tensor *data);
/* An element gets its updates in their row-major order, on any number of threads. Unless they
 * replace it, the data must have a compute type. */
void hc_pairing_scatter(const hc_args *args, const hc_pairing *pairing, const hc_tensor *data,
                        const hc_tensor *updates, hc_scatter_mode mode);
