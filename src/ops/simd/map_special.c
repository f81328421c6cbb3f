/* The loops of the special functions. */
#include "ops/simd/map_loops.h"

#define DEFINE_HELPERS(T)                                                                          \
    /* pow(x, 0.5), which is not sqrt(x) for minus zero and minus infinity. */                     \
    HC_INLINE T half_power_##T(T x) {                                                              \
        return choose_##T(x == -INFINITY, INFINITY, fabs(sqrt(x)));                                \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T logit_##T(T x) {                                                                   \
        return log(x / (1 - x));                                                                   \
    }                                                                                              \
                                                                                                   \
    /* Equal infinities are no distance apart. */                                                  \
    HC_INLINE T distance_##T(T a, T b) {                                                           \
        return choose_##T(a == b, 0, fabs(a - b));                                                 \
    }                                                                                              \
                                                                                                   \
    HC_INLINE bool is_close_##T(T a, T b, T tolerance) {                                           \
        T error = fabs(a - b);                                                                     \
        return (a == b) | ((error <= tolerance) & (error < INFINITY));                             \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T round_by_mode_##T(T x, T mode) {                                                   \
        T y = choose_##T(mode == HC_ROUND_TO_EVEN, rint(x), NAN);                                  \
        y = choose_##T(mode == HC_ROUND_DOWN, floor(x), y);                                        \
        y = choose_##T(mode == HC_ROUND_UP, ceil(x), y);                                           \
        y = choose_##T(mode == HC_ROUND_TOWARD_ZERO, trunc(x), y);                                 \
        return choose_##T(mode == HC_ROUND_FRACTION, x - trunc(x), y);                             \
    }

DEFINE_HELPERS(float)
DEFINE_HELPERS(double)

enum { ERFINV_TERMS = 9 };

/* The highest power's coefficient comes first. */
HC_INLINE float erfinv_polynomial(const float *coefficients, float x) {
    float sum = coefficients[0];
#pragma GCC unroll 8
    for (int i = 1; i < ERFINV_TERMS; i++) sum = sum * x + coefficients[i];
    return sum;
}

/* The two polynomials of Giles, "Approximating the erfinv function". */
HC_INLINE float inverse_erf_float(float x) {
    static const float centre[ERFINV_TERMS] = {2.81022636e-08F,  3.43273939e-07F, -3.5233877e-06F,
                                               -4.39150654e-06F, 0.00021858087F,  -0.00125372503F,
                                               -0.00417768164F,  0.246640727F,    1.50140941F};
    static const float tail[ERFINV_TERMS] = {-0.000200214257F, 0.000100950558F, 0.00134934322F,
                                             -0.00367342844F,  0.00573950773F,  -0.0076224613F,
                                             0.00943887047F,   1.00167406F,     2.83297682F};

    float w = -log((1 - x) * (1 + x));
    float ratio = choose_float(w < 5, erfinv_polynomial(centre, w - 2.5F),
                               erfinv_polynomial(tail, sqrt(w) - 3));
    return x * (fabs(x) == 1 ? INFINITY : ratio);
}

/* Winitzki's estimate, which is within 0.4%, and then Halley's method. */
static double inverse_erf_double(double x) {
    double size = fabs(x);
    if (size >= 1) return size == 1 ? x * INFINITY : NAN;

    const double shape = 0.147;
    double w = -log1p(-size * size), t = M_2_PI / shape - w / 2;
    double y = sqrt(sqrt(t * t + w / shape) - t);

    for (int i = 0; i < 3; i++) {
        double excess = size < 0.5 ? erf(y) - size : (1 - size) - erfc(y);
        y -= excess / (M_2_SQRTPI * exp(-y * y) + y * excess);
    }
    return copysign(y, x);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    uint64_t divisor = a < 0 ? -(uint64_t)a : (uint64_t)a;
    uint64_t rest = b < 0 ? -(uint64_t)b : (uint64_t)b;
    while (rest != 0) {
        uint64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return (int64_t)divisor;
}

#define half_power FOR_T(half_power)
#define logit FOR_T(logit)
#define distance FOR_T(distance)
#define is_close FOR_T(is_close)
#define round_by_mode FOR_T(round_by_mode)
#define inverse_erf FOR_T(inverse_erf)

HC_DEFINE_LOOPS(map_special, HC_SPECIAL_FUNCTIONS)
