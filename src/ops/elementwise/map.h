/* The engine that applies an elementwise function to views of any strides and types. */
#pragma once

#include "ops/simd/simd.h"
#include "ops/tensor.h"

enum { HC_MAP_INPUTS = 4, HC_MAP_PARAMETERS = 3 };

typedef struct hc_mapping {
    hc_function function;
    hc_compute compute;
    int input_count;
    double parameters[HC_MAP_PARAMETERS];
} hc_mapping;

/* The inputs must broadcast to the output. Fails if an integer is divided by zero. */
hc_status hc_map(const hc_mapping *mapping, const hc_tensor *out, const hc_tensor *inputs);

/* total = function(total, x) over contiguous values, for Add, Mul, Max and Min. */
static inline void hc_accumulate(hc_map_loop *loop, void *total, const void *x, int64_t count) {
    loop(total, (const void *[]){total, x}, count, (const double[HC_MAP_PARAMETERS]){1});
}
