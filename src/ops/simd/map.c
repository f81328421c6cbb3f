/* The loops of the elementwise functions, and the helpers that their expressions use. */
#include "ops/simd/variant.h"

#define DEFINE_HELPERS(T)                                                                          \
    /* Unlike ?:, it evaluates both sides, as a vector loop must. */                               \
    HC_INLINE T choose_##T(bool condition, T yes, T no) {                                          \
        return condition ? yes : no;                                                               \
    }                                                                                              \
    HC_INLINE T clamp_##T(T x, T low, T high) {                                                    \
        return x < low ? low : x > high ? high : x;                                                \
    }                                                                                              \
    HC_INLINE T float_modulo_##T(T a, T b) {                                                       \
        T rest = fmod(a, b);                                                                       \
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;                               \
    }                                                                                              \
    HC_INLINE T floor_divide_##T(T a, T b) {                                                       \
        T rest = fmod(a, b);                                                                       \
        return b == 0 ? a / b : rint((a - rest) / b) - (T)(rest != 0 && (rest < 0) != (b < 0));    \
    }

DEFINE_HELPERS(float)
DEFINE_HELPERS(double)

HC_INLINE double sigmoid_double(double x) {
    return 1 / (1 + exp(-x));
}

HC_INLINE double normal_cdf_double(double x) {
    return 0.5 * erfc(-x * M_SQRT1_2);
}

#define FOR_T(name) _Generic((T)0, float : name##_float, default : name##_double)
#define choose FOR_T(choose)
#define clamp FOR_T(clamp)
#define sigmoid FOR_T(sigmoid)
#define float_modulo FOR_T(float_modulo)
#define floor_divide FOR_T(floor_divide)
#define normal_cdf FOR_T(normal_cdf)

HC_INLINE int64_t quotient(int64_t a, int64_t b, bool *fault) {
    *fault |= b == 0;
    return b == 0 ? 0 : b == -1 ? -a : a / b; /* the least integer over -1 would trap */
}

/* With the sign of the divisor. */
HC_INLINE int64_t modulo(int64_t a, int64_t b, bool *fault) {
    int64_t rest = a - quotient(a, b, fault) * b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t power(int64_t base, int64_t exponent) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    int64_t result = 1;
    for (; exponent > 0; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

#define parameter_float(x) ((float)hc_scalar_real(x))
#define parameter_double(x) hc_scalar_real(x)
#define parameter_int64_t(x) hc_scalar_integer(x)

#define DEFINE_LOOP(name, C, arity, pragma, expression)                                            \
    static bool name##_##C(void *out, const void *const *in, int64_t count,                        \
                           const hc_scalar *parameters) {                                          \
        typedef C T;                                                                               \
        T *y = out;                                                                                \
        const T *x0 = in[0], *x1 = in[(arity) > 1], *x2 = in[(arity) > 2 ? 2 : 0],                 \
                *x3 = in[(arity) > 3 ? 3 : 0];                                                     \
        const T p = parameter_##C(parameters[0]), q = parameter_##C(parameters[1]),                \
                r = parameter_##C(parameters[2]);                                                  \
        bool fault = false;                                                                        \
        pragma for (int64_t i = 0; i < count; i++) {                                               \
            const T a = x0[i], b = x1[i], c = x2[i], d = x3[i];                                    \
            (void)a, (void)b, (void)c, (void)d, (void)p, (void)q, (void)r;                         \
            y[i] = (T)(expression);                                                                \
        }                                                                                          \
        return fault;                                                                              \
    }

#define FLOAT(name, arity, rule, parameters, expression)                                           \
    DEFINE_LOOP(name, float, arity, HC_EACH, expression)                                           \
    DEFINE_LOOP(name, double, arity, HC_EACH, expression)
#define WHOLE(name, arity, rule, parameters, expression)                                           \
    DEFINE_LOOP(name, int64_t, arity, , expression)
#define MIXED(name, arity, rule, parameters, real, whole)                                          \
    FLOAT(name, arity, , , real) WHOLE(name, arity, , , whole)
HC_FUNCTIONS(FLOAT, MIXED, WHOLE)

HC_SIMD_INSTALL(map) {
#define INSTALL_FLOAT(name, ...)                                                                   \
    simd->map[HC_FN_##name][HC_F32] = name##_float;                                                \
    simd->map[HC_FN_##name][HC_F64] = name##_double;
#define INSTALL_WHOLE(name, ...) simd->map[HC_FN_##name][HC_I64] = name##_int64_t;
#define INSTALL_MIXED(name, ...) INSTALL_FLOAT(name, ) INSTALL_WHOLE(name, )
    HC_FUNCTIONS(INSTALL_FLOAT, INSTALL_MIXED, INSTALL_WHOLE)
}
