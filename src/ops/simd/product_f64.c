#define HC_ELEMENT double
#define to_element(alpha) (alpha)

#include "ops/simd/product_wide.h"

HC_SIMD_INSTALL(product_f64) {
    simd->product[HC_F64] = kernels;
}
