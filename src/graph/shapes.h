/* The shapes that a model's inputs and outputs may take. */
#pragma once

#include "ops/tensor.h"

enum { HC_ANY_RANK = -1, HC_NO_BOUND = -1, HC_MAX_GEARS = 100, HC_MAX_GEAR_WIDTH = 128 };

typedef struct hc_shape_range {
    int rank; /* or HC_ANY_RANK */
    int64_t low[HC_MAX_RANK], high[HC_MAX_RANK];
} hc_shape_range;

#define HC_ANY_SHAPE ((hc_shape_range){.rank = HC_ANY_RANK})

hc_shape_range hc_range_of(const hc_tensor *t);
hc_status hc_range_check(const hc_shape_range *range);
bool hc_range_is_fixed(const hc_shape_range *range);
bool hc_range_is_bounded(const hc_shape_range *range);
bool hc_range_allows(const hc_shape_range *range, const hc_tensor *t);
/* Whether some shape is in both. */
bool hc_ranges_intersect(const hc_shape_range *a, const hc_shape_range *b);
/* Widens a range to take in another. */
void hc_range_include(hc_shape_range *range, const hc_shape_range *other);
/* The range must be bounded. */
hc_tensor hc_range_largest(const hc_shape_range *range, hc_dtype dtype);

/* A string like "[1~8, 3, -1]", as HC_SHAPE gives. */
hc_dims_text hc_range_format(const hc_shape_range *range);
#define HC_RANGE(range) (hc_range_format(range).text)

typedef enum hc_gear_kind {
    HC_NO_GEARS,
    HC_BATCH_GEARS,
    HC_IMAGE_GEARS,
    HC_DIMS_GEARS
} hc_gear_kind;

/* A gear is one of a fixed list of input shapes. Callers choose it by its key: a batch size, a
 * height and width, or a number for each variable dimension. */
typedef struct hc_gears {
    hc_gear_kind kind;
    size_t count, width;
    int64_t *keys;          /* [count][width] */
    hc_shape_range *shapes; /* [count][inputs + outputs] */
} hc_gears;
