/* The loops of the basic elementwise functions. */
#include "ops/simd/map_loops.h"

#define DEFINE_HELPERS(T)                                                                          \
    /* A NaN in any of them is passed on. */                                                       \
    HC_INLINE T clip_##T(T x, T low, T high) {                                                     \
        T raised = x < low ? low : x, clipped = raised > high ? high : raised;                     \
        return choose_##T((low != low) | (high != high), low + high, clipped);                     \
    }                                                                                              \
                                                                                                   \
    /* These take what fmod gives for a and b. */                                                  \
    HC_INLINE bool has_wrong_sign_##T(T rest, T b) {                                               \
        return (rest != 0) & ((rest < 0) != (b < 0));                                              \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T remainder_from_##T(T rest, T b, bool truncates) {                                  \
        return choose_##T(!truncates & has_wrong_sign_##T(rest, b), rest + b, rest);               \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T quotient_from_##T(T rest, T a, T b) {                                              \
        T floored = rint((a - rest) / b) - choose_##T(has_wrong_sign_##T(rest, b), 1, 0);          \
        return choose_##T(b == 0, a / b, floored);                                                 \
    }

DEFINE_HELPERS(float)
DEFINE_HELPERS(double)

#define clip FOR_T(clip)
#define float_modulo(a, b, truncates) FOR_T(remainder_from)(fmod(a, b), b, truncates)
#define floor_divide(a, b) FOR_T(quotient_from)(fmod(a, b), a, b)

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

HC_BASIC_FUNCTIONS(DEFINE_FLOAT, DEFINE_MIXED, DEFINE_WHOLE)

/* ---- fmod has no vector form. With a small quotient, float64 gives the same bits. ---- */

HC_INLINE float small_fmod(float a, float b) {
    double whole = (int32_t)((double)a / b);
    return copysign((float)(a - whole * b), a);
}

static bool has_small_quotients(const float *a, const float *b, int64_t count) {
    int are_small = 1;
#pragma omp simd reduction(& : are_small)
    for (int64_t i = 0; i < count; i++) {
        float dividend = fabs(a[i]), divisor = fabs(b[i]);
        are_small &= (dividend < divisor * 0x1p26F) & (divisor < INFINITY);
    }
    return are_small;
}

#define DEFINE_QUICK(name, expression)                                                             \
    DEFINE_LOOP(Small##name, float, 2, HC_EACH, expression)                                        \
    static bool quick_##name(void *out, const void *const *in, int64_t count,                      \
                             const hc_scalar *parameters) {                                        \
        bool is_small = has_small_quotients(in[0], in[1], count);                                  \
        return (is_small ? Small##name##_float : name##_float)(out, in, count, parameters);        \
    }

DEFINE_QUICK(Mod, remainder_from_float(small_fmod(a, b), b, p != 0))
DEFINE_QUICK(FloorDiv, quotient_from_float(small_fmod(a, b), a, b))

HC_SIMD_INSTALL(map) {
    HC_BASIC_FUNCTIONS(INSTALL_FLOAT, INSTALL_MIXED, INSTALL_WHOLE)
    simd->map[HC_FN_Mod][HC_F32] = quick_Mod;
    simd->map[HC_FN_FloorDiv][HC_F32] = quick_FloorDiv;
}
