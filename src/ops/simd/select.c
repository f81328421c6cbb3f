#include <pthread.h>

#include "base/settings.h"
#include "ops/simd/simd.h"

#define DEFINE_SET(isa)                                                                            \
    void hc_simd_convert_##isa(hc_simd *), hc_simd_map_##isa(hc_simd *),                           \
        hc_simd_rows_##isa(hc_simd *), hc_simd_product_##isa(hc_simd *),                           \
        hc_simd_layer_##isa(hc_simd *), hc_simd_windows_##isa(hc_simd *);                          \
    static void use_##isa(void) {                                                                  \
        simd.name = #isa;                                                                          \
        hc_simd_convert_##isa(&simd);                                                              \
        hc_simd_map_##isa(&simd);                                                                  \
        hc_simd_rows_##isa(&simd);                                                                 \
        hc_simd_product_##isa(&simd);                                                              \
        hc_simd_layer_##isa(&simd);                                                                \
        hc_simd_windows_##isa(&simd);                                                              \
    }

static hc_simd simd;

DEFINE_SET(portable)
#ifdef HC_HAS_avx2
DEFINE_SET(avx2)
#endif
#ifdef HC_HAS_avx512
DEFINE_SET(avx512)
#endif

static void select_set(void) {
    use_portable();
#ifdef HC_HAS_avx2
    if (hc_settings_get()->isa_limit >= HC_ISA_AVX2 && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        use_avx2();
#endif
#ifdef HC_HAS_avx512
    if (hc_settings_get()->isa_limit >= HC_ISA_AVX512 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        use_avx512();
#endif
}

const hc_simd *hc_simd_get(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, select_set);
    return &simd;
}
