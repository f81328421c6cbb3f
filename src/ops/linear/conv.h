/* The one convolution: forward or transposed, grouped or not, over 1 to 3 axes, and its gradients.
 *
 * Every kind is seen as the same three tensors of six axes, and run as the same product:
 *
 *     source   [group][image ][deep][down][across][channel]
 *     filters  [group][column][deep][down][across][channel]
 *     result   [group][image ][deep][down][across][column ]
 *
 * A transposed convolution is several such products (phases.h), and is the gradient for a forward
 * one's input. For the weights' gradient, images and channels change places, and so do strides and
 * dilations: the output's gradient is then the filters. */
#pragma once

#include "ops/linear/depthwise.h"
#include "ops/linear/linear.h"
#include "ops/window.h"

enum { HC_GROUP_AXIS, HC_OUTER_AXIS, HC_FIRST_SPATIAL_AXIS, HC_INNER_AXIS = 5, HC_CONV_RANK };

typedef enum hc_conv_kind { HC_FORWARD, HC_TRANSPOSED, HC_WEIGHT_GRADIENT } hc_conv_kind;

typedef enum hc_conv_method { HC_AS_PRODUCT, HC_DEPTHWISE, HC_WINOGRAD } hc_conv_method;

typedef struct hc_winograd {
    int64_t input_pitch, filter_pitch, output_pitch; /* from one plane to the next */
    int64_t block_tiles;
    bool is_one_block; /* which all the threads then share */
    hc_thread_scratch blocks;
} hc_winograd;

/* A kernel's state. */
typedef struct hc_conv {
    hc_conv_kind kind;
    hc_conv_method method;
    int64_t groups;
    hc_window window; /* from planning on, it has all three axes */
    hc_tensor source, filters, result;
    hc_product product;
    hc_formula formula;
    hc_thread_scratch scratch;
    bool packs_in_each_run;
    size_t packed_at; /* in the workspace, if so */
    hc_winograd winograd;
    hc_depthwise_plan depthwise;
} hc_conv;

/* For operators whose state starts with an hc_conv. The first checks the shapes, and describes the
 * result with its channels last. The second is for plan, once the operands have been staged. */
hc_status hc_conv_infer_result(hc_kernel *k);
void hc_conv_view_operands(hc_kernel *k);

/* What packed filters start with. */
typedef struct hc_packed_filters {
    /* The sum of their magnitudes, for the methods that must know when they are not all finite. */
    _Alignas(64) double magnitude;
} hc_packed_filters;

/* One run's operands. `filters` is what follows the packed header. */
typedef struct hc_conv_run {
    const hc_args *args;
    const hc_conv *conv;
    const void *source, *filters;
    double filter_magnitude;
    void *result;
    hc_epilogue epilogue;
} hc_conv_run;

/* Packs the filters, if each run has to. */
hc_status hc_conv_begin_run(const hc_args *args, hc_conv_run *run);
/* For a forward convolution: computes just these windows, on the calling thread. The run's source,
 * result and addend are where the windows count from. */
void hc_conv_run_here(const hc_conv_run *run, const hc_left *windows, int thread);

/* ---- winograd.c: float32, 3 by 3, with constant filters ---- */

bool hc_winograd_suits(const hc_kernel *k);
/* Once the product has been planned. Gives how many floats it packs after the product's filters. */
int64_t hc_winograd_plan(hc_kernel *k);
void hc_winograd_pack(const hc_conv *conv, float *filters);
void hc_winograd_run(const hc_conv_run *run);
/* Unless it is one block. The windows must start where a tile of the whole image does. */
void hc_winograd_run_here(const hc_conv_run *run, const hc_left *windows, int thread);
