/* The engine that applies an elementwise function to views of any strides and types. */
#pragma once

#include "ops/op.h"
#include "ops/simd/simd.h"

enum { HC_MAP_INPUTS = 4, HC_MAP_PARAMETERS = 3 };

typedef struct hc_mapping {
    hc_function function;
    hc_compute compute;
    int input_count;
    hc_scalar parameters[HC_MAP_PARAMETERS];
    bool is_complex; /* `compute` is then that of each part */
} hc_mapping;

/* Whether the result is real even for complex inputs. */
bool hc_function_is_real_valued(hc_function function);
/* Whether an operator is a row of functions.h. */
bool hc_is_elementwise(const hc_op *op);
/* The attribute for one of an elementwise operator's parameters, or NULL past the last. */
const char *hc_elementwise_parameter(const hc_op *op, int index);

/* The inputs must broadcast to the output. Fails if an integer is divided by zero. */
hc_status hc_map(const hc_mapping *mapping, const hc_tensor *out, const hc_tensor *inputs);

/* total = function(total, x) over contiguous values, for Add, Mul, Max and Min. */
static inline void hc_accumulate(hc_map_loop *loop, void *total, const void *x, int64_t count) {
    loop(total, (const void *[]){total, x}, count,
         (const hc_scalar[HC_MAP_PARAMETERS]){{.real = 1}});
}
