/* Unsigned, so that sums wrap. The bits are the same as a signed product's. */
#define HC_ELEMENT uint64_t
#define to_element(alpha) (fabs(alpha) < 0x1p63 ? (uint64_t)(int64_t)(alpha) : 0)

#include "ops/simd/product_wide.h"

HC_SIMD_INSTALL(product_i64) {
    simd->product[HC_I64] = kernels;
}
