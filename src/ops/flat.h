/* Seeing a tensor with no gaps as one array in memory order, a chunk at a time. A chunk is
 * converted while it is in cache, and not at all if it has the compute type. */
#pragma once

#include "ops/define.h"
#include "ops/simd/simd.h"

/* Up to HC_CHUNK elements. */
typedef struct hc_flat_part {
    int64_t start, count;
    hc_compute compute;
} hc_flat_part;

const void *hc_flat_read(const hc_tensor *t, hc_flat_part part, hc_chunk *buffer);
/* Where to compute a part of an output. Follow it with hc_flat_commit. */
void *hc_flat_target(const hc_tensor *t, hc_flat_part part, hc_chunk *buffer);
void hc_flat_commit(const hc_tensor *t, hc_flat_part part, const hc_chunk *buffer);

/* Visits parts that together cover `count` elements, on several threads if `cost`, the work for one
 * element, makes that worthwhile. The parts are the same on any number of threads. */
typedef void hc_flat_visitor(void *context, hc_flat_part part);
void hc_flat_parallel(int64_t count, hc_compute compute, int64_t cost, hc_flat_visitor *visit,
                      void *context);
