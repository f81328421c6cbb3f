/* Which elements each window of a pooling covers. */
#pragma once

#include "ops/window.h"

#define HC_POOLING_ATTRIBUTES HC_WINDOW_ATTRIBUTES " ceil_mode:i"

typedef struct hc_pooling {
    bool is_adaptive; /* the windows follow from the sizes, and only the window's rank is set */
    hc_window window;
    int64_t from[HC_MAX_SPATIAL], to[HC_MAX_SPATIAL];
} hc_pooling;

/* The part of one axis that one window covers. It is empty if the window has only padding. */
typedef struct hc_reach {
    int64_t first, count, step;
    int64_t padded_count;
} hc_reach;

/* It is adaptive if there is an attribute "output_size". Gives the result's type and shape. */
hc_status hc_pooling_infer(hc_attrs attrs, const hc_tensor *x, hc_pooling *pooling,
                           hc_tensor *shape);
/* Along a spatial axis. One past the window's rank acts as an axis of size 1. */
hc_reach hc_pooling_reach(const hc_pooling *pooling, int axis, int64_t position);
/* About how many elements a run reads. */
double hc_pooling_cost(const hc_pooling *pooling, int64_t planes);
