#include "ops/simd/activation.h"

// clang-format off
#define UP_TO_4_ROWS(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors)
#define UP_TO_6_ROWS(X, vectors) UP_TO_4_ROWS(X, vectors) X(5, vectors) X(6, vectors)
#define THIN_TILES(X) UP_TO_6_ROWS(X, 1) X(7, 1) X(8, 1)

#if VECTOR_BYTES == 64 || (defined(__aarch64__) && !defined(HC_TWIN_BYTES))
enum { ROWS = 6, THIN_ROWS = 8, VECTORS = 4 }; /* of 32 registers */
#define EACH_TILE(X) THIN_TILES(X) UP_TO_6_ROWS(X, 2) UP_TO_6_ROWS(X, 3) UP_TO_6_ROWS(X, 4)
#elif VECTOR_BYTES == 32
enum { ROWS = 6, THIN_ROWS = 8, VECTORS = 2 };
#define EACH_TILE(X) THIN_TILES(X) UP_TO_6_ROWS(X, 2)
#else
enum { ROWS = 4, THIN_ROWS = 4, VECTORS = 2 };
#define EACH_TILE(X) UP_TO_4_ROWS(X, 1) UP_TO_4_ROWS(X, 2)
#endif
// clang-format on

#define to_element(alpha) ((float)(alpha))

#include "ops/simd/product.h"

HC_SIMD_INSTALL(product_f32) {
    simd->product[HC_F32] = kernels;
}
