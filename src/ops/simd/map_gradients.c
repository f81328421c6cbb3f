/* The loops of the activations' gradients. A slope is an activation's derivative. */
#include "ops/simd/map_loops.h"

#define DEFINE_HELPERS(T)                                                                          \
    HC_INLINE T silu_slope_##T(T x) {                                                              \
        T s = sigmoid_##T(x);                                                                      \
        return s * (1 + x * (1 - s));                                                              \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T gelu_slope_##T(T x) {                                                              \
        T density = (T)0.3989422804014327 * exp_of_negative((T)-0.5 * x * x);                      \
        return normal_cdf_##T(x) + x * density;                                                    \
    }                                                                                              \
                                                                                                   \
    HC_INLINE T gelu_tanh_slope_##T(T x) {                                                         \
        const T linear = (T)1.5957691216057308, cubic = linear * (T)0.044715;                      \
        T small = exp_of_negative(-fabs(x * (linear + cubic * x * x)));                            \
        T large_share = 1 / (1 + small), small_share = small * large_share;                        \
                                                                                                   \
        T inner_slope = linear + 3 * cubic * x * x;                                                \
        return (x < 0 ? small_share : large_share) + x * large_share * small_share * inner_slope;  \
    }                                                                                              \
                                                                                                   \
    /* With n = e^x (e^x + 2), tanh(softplus(x)) is n / (n + 2). Past 40 the slope is 1. */        \
    HC_INLINE T mish_slope_##T(T argument) {                                                       \
        T x = choose_##T(argument > 40, 40, argument);                                             \
        T power = exp(x), n = power * (power + 2), share = 1 / (n + 2);                            \
        return n * share + 4 * x * (power * share) * ((power + 1) * share);                        \
    }                                                                                              \
                                                                                                   \
    /* A negative eps means that the argument was not clamped. */                                  \
    HC_INLINE T logit_gradient_##T(T gradient, T x, T eps) {                                       \
        T low = eps < 0 ? 0 : eps, outside = eps < 0 ? NAN : 0;                                    \
        return choose_##T((x < low) | (x > 1 - low), outside, gradient / (x * (1 - x)));           \
    }                                                                                              \
                                                                                                   \
    HC_INLINE bool is_between_##T(T x, T low, T high, bool includes_ends) {                        \
        return ((x > low) & (x < high)) | (includes_ends & ((x == low) | (x == high)));            \
    }

DEFINE_HELPERS(float)
DEFINE_HELPERS(double)

#define silu_slope FOR_T(silu_slope)
#define gelu_slope FOR_T(gelu_slope)
#define gelu_tanh_slope FOR_T(gelu_tanh_slope)
#define mish_slope FOR_T(mish_slope)
#define logit_gradient FOR_T(logit_gradient)
#define is_between FOR_T(is_between)

HC_DEFINE_LOOPS(map_gradients, HC_GRADIENT_FUNCTIONS)
