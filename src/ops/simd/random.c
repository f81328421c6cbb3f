#include <Random123/philox.h>

#include "ops/simd/variant.h"

static void generate(uint32_t *words, hc_random_key key, uint64_t first, int64_t count) {
    const philox4x32_key_t seed = {{(uint32_t)key.seed, (uint32_t)(key.seed >> 32)}};
    uint64_t first_block = first / HC_BLOCK_WORDS;
    int64_t blocks = (count + HC_BLOCK_WORDS - 1) / HC_BLOCK_WORDS;

    for (int64_t b = 0; b < blocks; b++) {
        uint64_t block = first_block + (uint64_t)b;
        philox4x32_ctr_t counter = {{(uint32_t)block, (uint32_t)(block >> 32), (uint32_t)key.offset,
                                     (uint32_t)(key.offset >> 32)}};
        philox4x32_ctr_t bits = philox4x32(counter, seed);
        for (int i = 0; i < HC_BLOCK_WORDS; i++) words[HC_BLOCK_WORDS * b + i] = bits.v[i];
    }
}

/* Uniform number i, from 0 up to 1. */
HC_INLINE float unit_float(const uint32_t *words, int64_t i) {
    return (float)(int32_t)(words[i] >> 8) * 0x1p-24F;
}

HC_INLINE double unit_double(const uint32_t *words, int64_t i) {
    return (double)(int64_t)(hc_word_pair(words, i) >> 11) * 0x1p-53;
}

/* The same but never 0, so that its logarithm is finite. */
HC_INLINE float positive_unit_float(const uint32_t *words, int64_t i) {
    return (float)(int32_t)(words[i] >> 8 | 1) * 0x1p-24F;
}

HC_INLINE double positive_unit_double(const uint32_t *words, int64_t i) {
    return (double)(int64_t)(hc_word_pair(words, i) >> 11 | 1) * 0x1p-53;
}

#define DEFINE_DISTRIBUTIONS(C)                                                                    \
    HC_INLINE C standard_exponential_##C(const uint32_t *words, int64_t i) {                       \
        return -log(positive_unit_##C(words, i));                                                  \
    }                                                                                              \
                                                                                                   \
    /* The Box-Muller transform. */                                                                \
    HC_INLINE C standard_normal_##C(const uint32_t *words, int64_t i) {                            \
        C radius = sqrt(2 * standard_exponential_##C(words, 2 * i));                               \
        return radius * cos((C)M_PI * unit_##C(words, 2 * i + 1));                                 \
    }                                                                                              \
                                                                                                   \
    DEFINE_LOOP(uniform, C, HC_MIN(shift + scale * unit_##C(words, i), ceiling))                   \
    DEFINE_LOOP(normal, C, shift + scale * standard_normal_##C(words, i))                          \
    DEFINE_LOOP(exponential, C, shift + scale * standard_exponential_##C(words, i))

#define DEFINE_LOOP(name, C, expression)                                                           \
    static void name##_##C(void *values, const uint32_t *words, int64_t count,                     \
                           const hc_distribution *d) {                                             \
        typedef C T;                                                                               \
        T *y = values;                                                                             \
        const T shift = (T)d->shift, scale = (T)d->scale, ceiling = (T)d->ceiling;                 \
        (void)ceiling;                                                                             \
        HC_EACH for (int64_t i = 0; i < count; i++) y[i] = (expression);                           \
    }

DEFINE_DISTRIBUTIONS(float)
DEFINE_DISTRIBUTIONS(double)

static void compare(uint32_t *bits, const uint32_t *words, int64_t count, uint32_t least) {
    for (int64_t i = 0; i < count; i++, words += 32) {
        uint32_t packed = 0;
#pragma omp simd reduction(| : packed)
        for (uint32_t bit = 0; bit < 32; bit++) packed |= (uint32_t)(words[bit] >= least) << bit;
        bits[i] = packed;
    }
}

HC_SIMD_INSTALL(random) {
    simd->random = (hc_random_loops){
        .generate = generate,
        .distribute = {[HC_UNIFORM] = {uniform_float, uniform_double},
                       [HC_NORMAL] = {normal_float, normal_double},
                       [HC_EXPONENTIAL] = {exponential_float, exponential_double}},
        .compare = compare,
    };
}
