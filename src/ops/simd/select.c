#include <pthread.h>

#include "base/settings.h"
#include "ops/low_bit.h"
#include "ops/simd/simd.h"

/* The files of this folder. The microkernels also have twins. */
// clang-format off
#define LOOPS(X, isa) \
    X(bytes, isa) X(pool, isa) X(progression, isa) \
    X(convert, isa) X(map, isa) X(rows, isa) X(attention, isa) X(dequantize, isa) \
    X(map_special, isa) X(map_gradients, isa) X(random, isa) \
    X(map_complex, isa) X(optimizers, isa) X(gradient, isa) X(blocked, isa)
// clang-format on
#define MICROKERNELS(X, isa)                                                                       \
    X(product_f32, isa)                                                                            \
    X(product_f64, isa) X(product_i64, isa) X(depthwise, isa) X(winograd, isa) X(product_bytes, isa)
#define EVERYTHING(X, isa) LOOPS(X, isa) MICROKERNELS(X, isa)

#define DECLARE(part, isa) void hc_simd_##part##_##isa(hc_simd *);
#define INSTALL(part, isa) hc_simd_##part##_##isa(&simd);
#define DEFINE_SET(isa, text, PARTS)                                                               \
    PARTS(DECLARE, isa)                                                                            \
    static void use_##isa(void) {                                                                  \
        simd.name = text;                                                                          \
        PARTS(INSTALL, isa)                                                                        \
    }

static hc_simd simd;

DEFINE_SET(portable, "portable", EVERYTHING)
DEFINE_SET(avx2_twin, "avx2-twin", MICROKERNELS)
DEFINE_SET(avx512_twin, "avx512-twin", MICROKERNELS)
#ifdef HC_HAS_avx2
DEFINE_SET(avx2, "avx2", EVERYTHING)
#endif
#ifdef HC_HAS_avx512
DEFINE_SET(avx512, "avx512", EVERYTHING)
DECLARE(product_bytes, avx512_vnni)
#endif

static void select_set(void) {
    const hc_settings *settings = hc_settings_get();
    use_portable();
    hc_low_bit_install(&simd);
    if (settings->twin == HC_ISA_AVX2) use_avx2_twin();
    if (settings->twin >= HC_ISA_AVX512) use_avx512_twin();
#ifdef HC_HAS_avx2
    if (settings->isa_limit >= HC_ISA_AVX2 && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        use_avx2();
#endif
#ifdef HC_HAS_avx512
    if (settings->isa_limit >= HC_ISA_AVX512 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
        use_avx512();
        if (__builtin_cpu_supports("avx512vnni")) INSTALL(product_bytes, avx512_vnni)
    }
#endif
}

const hc_simd *_Atomic hc_simd_selected;

const hc_simd *hc_simd_select(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, select_set);
    hc_simd_selected = &simd;
    return &simd;
}
