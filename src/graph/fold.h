/* Constant folding. It runs the kernel on the calling thread, and fails as a run would. */
#pragma once

#include "ops/op.h"

/* Whether a freshly inferred kernel reads only constants, and would not swell the model. */
bool hc_fold_is_wanted(const hc_kernel *kernel);
/* Roughly the bytes that it would read and write, and a unit for each multiply-add. */
double hc_fold_cost(const hc_kernel *kernel);
/* Leaves each output dense, with its data in the arena or shared with an input. */
hc_status hc_fold(hc_kernel *kernel, hc_arena *arena);
