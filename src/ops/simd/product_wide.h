/* What the products of 64-bit elements share: a small tile, and no activations. */
#pragma once

#include "ops/simd/vector.h"

enum { ROWS = 4, THIN_ROWS = ROWS, VECTORS = 2 };
#define EACH_TILE(X) X(1, 1) X(2, 1) X(3, 1) X(4, 1) X(1, 2) X(2, 2) X(3, 2) X(4, 2)

#define is_clamp(activation) false
#define is_costly(activation) false
#define clamp(x, low, high) (x)
#define activate(values, vectors, activation) ((void)0)

#include "ops/simd/product.h"
