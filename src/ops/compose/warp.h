/* Composites that prepare positions for GridSample. */
#pragma once

#include "ops/compose/emitter.h"

/* The grid that a batch of affine matrices makes of images whose whole shape is `size`. Along the
 * spatial axes whose bits are set, -1 and 1 are the centres of the end pixels, and not their
 * edges. */
hc_value hc_affine_grid(hc_emitter *e, hc_value matrices, const int64_t *size, size_t rank,
                        unsigned aligned_axes);
