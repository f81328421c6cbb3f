/* The bytes that an access touches: runs of equal length, at offsets given by dims and strides. */
#pragma once

#include "runtime/task.h"

typedef struct hc_shape {
    size_t low, high; /* its extent in the allocation. It is empty if they are equal. */
    size_t run;
    int rank; /* 0 if it has no gaps */
    struct {
        size_t count, stride;
    } dims[HC_MAX_RANK]; /* by falling stride, in bytes */
} hc_shape;

hc_shape hc_shape_of(const hc_access *access);

static inline hc_shape hc_shape_dense(size_t low, size_t size) {
    return (hc_shape){.low = low, .high = low + size, .run = size};
}

/* Exact. Gives one byte that they share. */
bool hc_shapes_meet(const hc_shape *a, const hc_shape *b, size_t *shared);
/* True only if `outer` has every byte of `inner`, though not always then. */
bool hc_shape_covers(const hc_shape *outer, const hc_shape *inner);

size_t hc_shape_run_count(const hc_shape *shape);
size_t hc_shape_run_start(const hc_shape *shape, size_t index);
