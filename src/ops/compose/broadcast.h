/* The gradient of broadcasting. */
#pragma once

#include "ops/compose/emitter.h"

/* Sums x along the axes over which `shape` broadcasts to it. */
hc_value hc_sum_to_shape(hc_emitter *e, hc_value x, const hc_tensor *shape);
