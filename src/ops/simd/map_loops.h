/* Turning a table of functions.h into loops, and the helpers that several tables use. */
#pragma once

#include "ops/simd/variant.h"

/* A helper has a form for each float type, and this names the one for T. */
#define FOR_T(name) _Generic((T)0, float : name##_float, default : name##_double)

#define DEFINE_SHARED_HELPERS(T)                                                                   \
    /* Unlike ?:, it evaluates both sides, as a vector loop must. */                               \
    HC_INLINE T choose_##T(bool condition, T yes, T no) {                                          \
        return condition ? yes : no;                                                               \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T clamp_##T(T x, T low, T high) {                                                    \
        return x < low ? low : x > high ? high : x;                                                \
    }

DEFINE_SHARED_HELPERS(float)
DEFINE_SHARED_HELPERS(double)

HC_INLINE double sigmoid_double(double x) {
    return 1 / (1 + exp(-x));
}

HC_INLINE double normal_cdf_double(double x) {
    return 0.5 * erfc(-x * M_SQRT1_2);
}

#define choose FOR_T(choose)
#define clamp FOR_T(clamp)
#define sigmoid FOR_T(sigmoid)
#define normal_cdf FOR_T(normal_cdf)

/* ---- The loops ---- */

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

#define DEFINE_FLOAT(name, arity, rule, parameters, expression)                                    \
    DEFINE_LOOP(name, float, arity, HC_EACH, expression)                                           \
    DEFINE_LOOP(name, double, arity, HC_EACH, expression)
#define DEFINE_WHOLE(name, arity, rule, parameters, expression)                                    \
    DEFINE_LOOP(name, int64_t, arity, , expression)
#define DEFINE_MIXED(name, arity, rule, parameters, real, whole)                                   \
    DEFINE_FLOAT(name, arity, , , real) DEFINE_WHOLE(name, arity, , , whole)

#define INSTALL_FLOAT(name, ...)                                                                   \
    simd->map[HC_FN_##name][HC_F32] = name##_float;                                                \
    simd->map[HC_FN_##name][HC_F64] = name##_double;
#define INSTALL_WHOLE(name, ...) simd->map[HC_FN_##name][HC_I64] = name##_int64_t;
#define INSTALL_MIXED(name, ...) INSTALL_FLOAT(name, ) INSTALL_WHOLE(name, )

#define HC_DEFINE_LOOPS(part, TABLE)                                                               \
    TABLE(DEFINE_FLOAT, DEFINE_MIXED, DEFINE_WHOLE)                                                \
    HC_SIMD_INSTALL(part) {                                                                        \
        TABLE(INSTALL_FLOAT, INSTALL_MIXED, INSTALL_WHOLE)                                         \
    }
