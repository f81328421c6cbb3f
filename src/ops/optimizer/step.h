/* The operands of AdamWStep and SgdStep, which update one weight as PyTorch's optimisers do.
 *
 * The first inputs are the arrays of hc_step_array, all of one shape, and the outputs are their new
 * values in the same order. SGD has no variances, and no old momentum on its first step. Adam has a
 * peak variance only for AMSGrad. The new gradient is empty unless there is a gradient scale. */
#pragma once

#include "ops/simd/optimizers.h"

/* The other inputs, each one number. */
enum {
    HC_STEP_NUMBER = HC_STEP_ARRAYS, /* AdamW's count of the steps before this one */
    HC_STEP_GRADIENT_SCALE,          /* optional: what the gradient is first divided by */
    HC_STEP_INPUTS
};
