/* The loops of the basic elementwise functions. */
#include "ops/simd/map_loops.h"

#define DEFINE_HELPERS(T)                                                                          \
    HC_INLINE T float_modulo_##T(T a, T b) {                                                       \
        T rest = fmod(a, b);                                                                       \
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;                               \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T floor_divide_##T(T a, T b) {                                                       \
        T rest = fmod(a, b);                                                                       \
        T truncated = rint((a - rest) / b);                                                        \
        bool was_rounded_up = rest != 0 && (rest < 0) != (b < 0);                                  \
        return b == 0 ? a / b : truncated - (was_rounded_up ? 1 : 0);                              \
    }

DEFINE_HELPERS(float)
DEFINE_HELPERS(double)

#define float_modulo FOR_T(float_modulo)
#define floor_divide FOR_T(floor_divide)

HC_INLINE int64_t quotient(int64_t a, int64_t b, bool *fault) {
    *fault |= b == 0;
    if (b == 0) return 0;
    return b == -1 ? -a : a / b; /* the least integer over -1 would trap */
}

/* With the sign of the divisor. */
HC_INLINE int64_t modulo(int64_t a, int64_t b, bool *fault) {
    int64_t rest = a - quotient(a, b, fault) * b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t power(int64_t base, int64_t exponent) {
    if (exponent < 0) {
        bool is_fraction = base != 1 && base != -1;
        if (is_fraction) return 0;
        return exponent & 1 ? base : 1;
    }

    int64_t result = 1;
    for (; exponent > 0; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

HC_DEFINE_LOOPS(map, HC_BASIC_FUNCTIONS)
