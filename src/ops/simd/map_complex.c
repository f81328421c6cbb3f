/* The complex forms of elementwise functions. The inputs are a, b, c and d, which are complex and
 * have parts of type T. The parameters p, q and r are real. */
#include "ops/simd/map_loops.h"

/* C's own * and / recover infinities from NaN through a call, which no vector loop can have. */
#define DEFINE_HELPERS(T)                                                                          \
    HC_INLINE T complex join_##T(T real, T imaginary) {                                            \
        return __builtin_complex(real, imaginary);                                                 \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T complex times_##T(T complex a, T complex b) {                                      \
        return join_##T(creal(a) * creal(b) - cimag(a) * cimag(b),                                 \
                        creal(a) * cimag(b) + cimag(a) * creal(b));                                \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T complex scaled_##T(T complex a, T factor) {                                        \
        return join_##T(creal(a) * factor, cimag(a) * factor);                                     \
    }                                                                                              \
                                                                                                   \
    /* Smith's method, which divides through by b's larger part so that no square overflows. */    \
    HC_INLINE T complex over_##T(T complex a, T complex b) {                                       \
        bool is_flat = fabs(creal(b)) >= fabs(cimag(b));                                           \
        T major = choose_##T(is_flat, creal(b), cimag(b));                                         \
        T minor = choose_##T(is_flat, cimag(b), creal(b));                                         \
        T ratio = choose_##T(major == 0, 0, minor / major);                                        \
        T divisor = choose_##T(major == 0, 0, major + minor * ratio);                              \
        T real = choose_##T(is_flat, creal(a) + cimag(a) * ratio, creal(a) * ratio + cimag(a));    \
        T imaginary =                                                                              \
            choose_##T(is_flat, cimag(a) - creal(a) * ratio, cimag(a) * ratio - creal(a));         \
        return join_##T(real / divisor, imaginary / divisor);                                      \
    }                                                                                              \
                                                                                                   \
    HC_INLINE bool has_infinity_##T(T complex a) {                                                 \
        T real = fabs(creal(a)), imaginary = fabs(cimag(a));                                       \
        return (real == INFINITY) | (imaginary == INFINITY);                                       \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T magnitude_##T(T complex a) {                                                       \
        T real = fabs(creal(a)), imaginary = fabs(cimag(a)), major = larger(real, imaginary);      \
        T ratio = choose_##T(major == 0, 0, smaller(real, imaginary) / major);                     \
        return choose_##T(has_infinity_##T(a), INFINITY, major * sqrt(1 + ratio * ratio));         \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T complex direction_##T(T complex a) {                                               \
        T size = choose_##T(a == 0, 1, magnitude_##T(a));                                          \
        return join_##T(creal(a) / size, cimag(a) / size);                                         \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T complex exp_minus_one_##T(T complex a) {                                           \
        T half_sine = sin(cimag(a) / 2);                                                           \
        return join_##T(expm1(creal(a)) * cos(cimag(a)) - 2 * half_sine * half_sine,               \
                        exp(creal(a)) * sin(cimag(a)));                                            \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T complex log_one_plus_##T(T complex a) {                                            \
        T x = creal(a), y = cimag(a);                                                              \
        if (!(magnitude_##T(a) < (T)0.5)) return log(1 + a);                                       \
        return join_##T(log1p(x * (2 + x) + y * y) / 2, atan2(y, 1 + x));                          \
    }                                                                                              \
                                                                                                   \
    HC_INLINE bool is_close_##T(T complex a, T complex b, T relative, T absolute) {                \
        T error = magnitude_##T(a - b), tolerance = absolute + relative * magnitude_##T(b);        \
        return (a == b) | ((error <= tolerance) & (error < INFINITY));                             \
    }

DEFINE_HELPERS(float)
DEFINE_HELPERS(double)

#define times FOR_T(times)
#define scaled FOR_T(scaled)
#define over FOR_T(over)
#define has_infinity FOR_T(has_infinity)
#define magnitude FOR_T(magnitude)
#define direction FOR_T(direction)
#define exp_minus_one FOR_T(exp_minus_one)
#define log_one_plus FOR_T(log_one_plus)
#define is_close FOR_T(is_close)

/* COMPLEX rows have a complex result. REAL ones are those of hc_function_is_real_valued. */
// clang-format off
#define FUNCTIONS(COMPLEX, REAL) \
    REAL(Abs,               1, magnitude(a)) \
    REAL(IsNaN,             1, a != a) \
    REAL(IsInf,             1, has_infinity(a)) \
    REAL(IsFinite,          1, !has_infinity(a) & (a == a)) \
    REAL(Not,               1, a == 0) \
    REAL(Equal,             2, a == b) \
    REAL(NotEqual,          2, a != b) \
    REAL(And,               2, (a != 0) & (b != 0)) \
    REAL(Or,                2, (a != 0) | (b != 0)) \
    REAL(Xor,               2, (a != 0) ^ (b != 0)) \
    REAL(IsClose,           2, is_close(a, b, p, q) | ((r != 0) & (a != a) & (b != b))) \
    COMPLEX(Neg,            1, -a) \
    COMPLEX(Sign,           1, direction(a)) \
    COMPLEX(Reciprocal,     1, over(1, a)) \
    COMPLEX(Sqrt,           1, sqrt(a)) \
    COMPLEX(Rsqrt,          1, over(1, sqrt(a))) \
    COMPLEX(Exp,            1, exp(a)) \
    COMPLEX(Exp2,           1, exp(scaled(a, (T)M_LN2))) \
    COMPLEX(Expm1,          1, exp_minus_one(a)) \
    COMPLEX(Log,            1, log(a)) \
    COMPLEX(Log2,           1, scaled(log(a), (T)M_LOG2E)) \
    COMPLEX(Log10,          1, scaled(log(a), (T)M_LOG10E)) \
    COMPLEX(Log1p,          1, log_one_plus(a)) \
    COMPLEX(Sin,            1, sin(a)) \
    COMPLEX(Cos,            1, cos(a)) \
    COMPLEX(Tan,            1, tan(a)) \
    COMPLEX(Asin,           1, asin(a)) \
    COMPLEX(Acos,           1, acos(a)) \
    COMPLEX(Atan,           1, atan(a)) \
    COMPLEX(Sinh,           1, sinh(a)) \
    COMPLEX(Cosh,           1, cosh(a)) \
    COMPLEX(Tanh,           1, tanh(a)) \
    COMPLEX(Asinh,          1, asinh(a)) \
    COMPLEX(Acosh,          1, acosh(a)) \
    COMPLEX(Atanh,          1, atanh(a)) \
    COMPLEX(Sigmoid,        1, over(1, 1 + exp(-a))) \
    COMPLEX(Sinc,           1, a == 0 ? 1 : over(sin(scaled(a, (T)M_PI)), scaled(a, (T)M_PI))) \
    COMPLEX(FirstPower,     1, a) \
    COMPLEX(Square,         1, times(a, a)) \
    COMPLEX(Cube,           1, times(times(a, a), a)) \
    COMPLEX(InverseSquare,  1, over(1, times(a, a))) \
    COMPLEX(HalfPower,      1, sqrt(a)) \
    COMPLEX(MinusHalfPower, 1, over(1, sqrt(a))) \
    COMPLEX(Add,            2, a + scaled(b, p)) \
    COMPLEX(Sub,            2, a - scaled(b, p)) \
    COMPLEX(Mul,            2, times(a, b)) \
    COMPLEX(Div,            2, over(a, b)) \
    COMPLEX(Pow,            2, b == 0 ? 1 : pow(a, b)) \
    COMPLEX(SigmoidGradient, 2, times(a, conj(times(1 - b, b)))) \
    COMPLEX(TanhGradient,   2, times(a, conj(1 - times(b, b)))) \
    COMPLEX(Where,          3, creal(a) != 0 ? b : c) \
    COMPLEX(AddProduct,     3, a + scaled(times(b, c), p)) \
    COMPLEX(AddQuotient,    3, a + scaled(over(b, c), p)) \
    COMPLEX(TwoProducts,    4, times(a, b) + scaled(times(c, d), p)) \
    COMPLEX(Lerp,           3, \
            magnitude(c) < (T)0.5 ? a + times(c, b - a) : b - times(1 - c, b - a))
// clang-format on

/* Element by element, since the compiler vectorises only loads and stores of parts. */
#define ELEMENT(x, i) __builtin_complex((x)[2 * (i)], (x)[2 * (i) + 1])
#define STORE_REAL(y, i, value) (y)[i] = (T)(value)
#define STORE_COMPLEX(y, i, value)                                                                 \
    const C result = (value);                                                                      \
    (y)[2 * (i)] = creal(result), (y)[2 * (i) + 1] = cimag(result)

#define DEFINE_COMPLEX_LOOP(name, Part, arity, STORE, expression)                                  \
    static bool name##_##Part(void *out, const void *const *in, int64_t count,                     \
                              const hc_scalar *parameters) {                                       \
        typedef Part complex C;                                                                    \
        typedef Part T;                                                                            \
        T *y = out;                                                                                \
        const T *x0 = in[0], *x1 = in[(arity) > 1], *x2 = in[(arity) > 2 ? 2 : 0],                 \
                *x3 = in[(arity) > 3 ? 3 : 0];                                                     \
        const T p = parameter_##Part(parameters[0]), q = parameter_##Part(parameters[1]),          \
                r = parameter_##Part(parameters[2]);                                               \
        HC_EACH for (int64_t i = 0; i < count; i++) {                                              \
            const C a = ELEMENT(x0, i), b = ELEMENT(x1, i), c = ELEMENT(x2, i),                    \
                    d = ELEMENT(x3, i);                                                            \
            (void)a, (void)b, (void)c, (void)d, (void)p, (void)q, (void)r;                         \
            STORE(y, i, expression);                                                               \
        }                                                                                          \
        return false;                                                                              \
    }

#define DEFINE_BOTH(name, arity, STORE, expression)                                                \
    DEFINE_COMPLEX_LOOP(name, float, arity, STORE, expression)                                     \
    DEFINE_COMPLEX_LOOP(name, double, arity, STORE, expression)
#define DEFINE_COMPLEX(name, arity, expression) DEFINE_BOTH(name, arity, STORE_COMPLEX, expression)
#define DEFINE_REAL(name, arity, expression) DEFINE_BOTH(name, arity, STORE_REAL, expression)

FUNCTIONS(DEFINE_COMPLEX, DEFINE_REAL)

HC_SIMD_INSTALL(map_complex) {
#define INSTALL(name, ...)                                                                         \
    simd->complex_map[HC_FN_##name][HC_F32] = name##_float;                                        \
    simd->complex_map[HC_FN_##name][HC_F64] = name##_double;
    FUNCTIONS(INSTALL, INSTALL)
}
