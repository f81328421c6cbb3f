/* What products and convolutions share. Both take (x, weights, bias, residual), and compute
 * activation(x * weights + bias + residual). */
#pragma once

#include "ops/linear/dnn.h"
#include "ops/linear/packed.h"

enum { HC_SOURCE, HC_WEIGHTS, HC_BIAS, HC_RESIDUAL };

#define HC_EPILOGUE_ATTRIBUTES "activation:s activation_alpha:f activation_beta:f"

/* The values of "activation": the names of the operators that can be fused. */
extern const char *const hc_activation_names[];

/* The first member of both kinds of state. */
typedef struct hc_linear {
    hc_dnn_problem problem;
    hc_dnn *dnn;
    int carried;   /* the input that the output starts out as, or -1 */
    size_t packed; /* 1 + where in the workspace each run packs the weights, or 0 */
    size_t scratch;
    hc_layer layer;                        /* if it is ours to run, and not oneDNN's */
    hc_status (*run)(const hc_args *args); /* as planned */
} hc_linear;

/* For infer, once the output is known. */
hc_status hc_linear_read_epilogue(hc_kernel *k);
/* Gets the primitive for the problem as it now stands. */
hc_status hc_linear_choose(hc_kernel *k);
/* Whether the weights are a constant that can be packed ahead of time. */
bool hc_linear_has_fixed_weights(const hc_kernel *k);
/* Arranges packing and scratch memory for the chosen primitive. */
void hc_linear_finish_plan(hc_kernel *k);
/* An operator's `run`, whichever way it was planned. */
hc_status hc_linear_run(const hc_args *args);
