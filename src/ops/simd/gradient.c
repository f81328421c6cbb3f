/* What training needs of one contiguous row: its moments, and the gradients of softmax and of
 * normalisation. */
#include "ops/simd/fold.h"

/* Long rows are summed in stretches, to keep rounding error small. */
enum { STRETCH = 2048 };

/* Declares the double `result`: the sum of `term`, an expression in j, over [0, length). */
#define LONG_SUM(T, result, length, term)                                                          \
    double result = 0;                                                                             \
    for (int64_t start = 0; start < (length); start += STRETCH) {                                  \
        int64_t count = HC_MIN(STRETCH, (length)-start);                                           \
        HC_FOLD(T, part, 0, HC_PLUS, count, __extension__({                                        \
                    int64_t j = start + i;                                                         \
                    (term);                                                                        \
                }))                                                                                \
        (result) += part;                                                                          \
    }

#define DEFINE_SOFTMAX_GRADIENTS(C)                                                                \
    static void softmax_gradient_##C(void *out, const void *gradient, const void *result,          \
                                     int64_t length) {                                             \
        typedef C T;                                                                               \
        T *dx = out;                                                                               \
        const T *dy = gradient, *y = result;                                                       \
                                                                                                   \
        LONG_SUM(T, total, length, dy[j] * y[j])                                                   \
        T expected = (T)total;                                                                     \
        HC_EACH for (int64_t i = 0; i < length; i++) dx[i] = y[i] * (dy[i] - expected);            \
    }                                                                                              \
                                                                                                   \
    static void log_softmax_gradient_##C(void *out, const void *gradient, const void *result,      \
                                         int64_t length) {                                         \
        typedef C T;                                                                               \
        T *dx = out;                                                                               \
        const T *dy = gradient, *y = result;                                                       \
                                                                                                   \
        LONG_SUM(T, total, length, dy[j])                                                          \
        T sum = (T)total;                                                                          \
        HC_EACH for (int64_t i = 0; i < length; i++) dx[i] = dy[i] - exp(y[i]) * sum;              \
    }

#define DEFINE_CHANNEL_LOOPS(C)                                                                    \
    static hc_row_moments moments_##C(const void *in, int64_t length) {                            \
        typedef C T;                                                                               \
        const T *x = in;                                                                           \
                                                                                                   \
        LONG_SUM(T, total, length, x[j])                                                           \
        T mean = (T)(total / (double)length);                                                      \
        LONG_SUM(T, squares, length, (x[j] - mean) * (x[j] - mean))                                \
        return (hc_row_moments){.mean = total / (double)length, .squares = squares};               \
    }                                                                                              \
                                                                                                   \
    static hc_gradient_sums sum_gradient_##C(const void *gradient, const void *in, int64_t length, \
                                             double centre) {                                      \
        typedef C T;                                                                               \
        const T *dy = gradient, *x = in, mean = (T)centre;                                         \
                                                                                                   \
        LONG_SUM(T, plain, length, dy[j])                                                          \
        LONG_SUM(T, centred, length, dy[j] * (x[j] - mean))                                        \
        return (hc_gradient_sums){.plain = plain, .centred = centred};                             \
    }                                                                                              \
                                                                                                   \
    static void blend_##C(void *out, const void *gradient, const void *in, int64_t length,         \
                          const hc_blend *blend) {                                                 \
        typedef C T;                                                                               \
        T *dx = out;                                                                               \
        const T *dy = gradient, *x = in;                                                           \
        T factor = (T)blend->factor, slope = (T)blend->slope;                                      \
        T mean = (T)blend->mean, shift = (T)blend->shift;                                          \
                                                                                                   \
        HC_EACH for (int64_t i = 0; i < length; i++) dx[i] =                                       \
            factor * dy[i] + slope * (x[i] - mean) + shift;                                        \
    }

#define DEFINE_NORM_GRADIENT(C)                                                                    \
    static void normalize_gradient_##C(const hc_norm_gradient_row *row) {                          \
        typedef C T;                                                                               \
        T *dx = row->dx;                                                                           \
        const T *dy = row->dy, *x = row->x, *scale = row->scale;                                   \
        T mean = (T)row->mean, rstd = (T)row->rstd;                                                \
        int64_t length = row->length;                                                              \
                                                                                                   \
        double *scale_sums = row->scale_sums, *bias_sums = row->bias_sums;                         \
        HC_EACH for (int64_t i = 0; i < length; i++) {                                             \
            scale_sums[i] += dy[i] * (x[i] - mean) * rstd;                                         \
            bias_sums[i] += dy[i];                                                                 \
        }                                                                                          \
                                                                                                   \
        LONG_SUM(T, plain, length, dy[j] * scale[j])                                               \
        LONG_SUM(T, centred, length, dy[j] * scale[j] * (x[j] - mean))                             \
        T shift = row->centred ? (T)(plain / (double)length) : 0;                                  \
        T slope = (T)(centred * row->rstd * row->rstd / (double)length);                           \
        HC_EACH for (int64_t i = 0; i < length; i++) dx[i] =                                       \
            rstd * (dy[i] * scale[i] - shift - slope * (x[i] - mean));                             \
    }

DEFINE_SOFTMAX_GRADIENTS(float)
DEFINE_SOFTMAX_GRADIENTS(double)
DEFINE_CHANNEL_LOOPS(float)
DEFINE_CHANNEL_LOOPS(double)
DEFINE_NORM_GRADIENT(float)
DEFINE_NORM_GRADIENT(double)

HC_SIMD_INSTALL(gradient) {
#define INSTALL(name)                                                                              \
    simd->name[HC_F32] = name##_float;                                                             \
    simd->name[HC_F64] = name##_double;
    INSTALL(softmax_gradient)
    INSTALL(log_softmax_gradient)
    INSTALL(moments)
    INSTALL(sum_gradient)
    INSTALL(blend)
    INSTALL(normalize_gradient)
}
