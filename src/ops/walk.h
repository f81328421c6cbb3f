/* Walking several tensors of one shape in step, in the first one's memory order, with as few
 * and as long lines as their strides allow. */
#pragma once

#include "ops/tensor.h"

enum { HC_WALK_OPERANDS = 5 };

typedef struct hc_walk {
    int count;
    int rank; /* at least 1. Axis 0 is the innermost: the line. */
    int64_t dims[HC_MAX_RANK];
    int64_t strides[HC_MAX_RANK][HC_WALK_OPERANDS];
} hc_walk;

hc_walk hc_walk_plan(const hc_tensor *tensors, int count);

static inline int64_t hc_walk_lines(const hc_walk *walk) {
    int64_t lines = 1;
    for (int d = 1; d < walk->rank; d++) lines *= walk->dims[d];
    return lines;
}

typedef struct hc_cursor {
    int64_t index[HC_MAX_RANK];
    int64_t offsets[HC_WALK_OPERANDS]; /* of the line's start in each tensor, in elements */
} hc_cursor;

hc_cursor hc_walk_seek(const hc_walk *walk, int64_t line);

static inline void hc_walk_next(const hc_walk *walk, hc_cursor *cursor) {
    for (int d = 1; d < walk->rank; d++) {
        bool wraps = ++cursor->index[d] == walk->dims[d];
        int64_t steps = wraps ? 1 - walk->dims[d] : 1;
        for (int i = 0; i < walk->count; i++) cursor->offsets[i] += steps * walk->strides[d][i];
        if (!wraps) return;
        cursor->index[d] = 0;
    }
}

/* Calls `visit` for pieces of lines that together cover everything, on several threads if
 * `cost`, the work for one element, makes that worthwhile. */
typedef void hc_walk_visitor(void *context, const int64_t *offsets, int64_t length);
void hc_walk_parallel(const hc_walk *walk, int64_t cost, hc_walk_visitor *visit, void *context);
