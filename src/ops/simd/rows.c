/* Reductions, softmax and normalisation of one contiguous row. */
#include "ops/simd/across.h"
#include "ops/simd/fold.h"

#define DEFINE_FOLD(name, C, member, identity, combine, term)                                      \
    static hc_total name##_##C(const void *data, int64_t count) {                                  \
        const C *x = data;                                                                         \
        HC_FOLD(C, total, identity, combine, count, term)                                          \
        return (hc_total){.member = total};                                                        \
    }

#define DEFINE_FOLDS(C, member, least, greatest, max, min)                                         \
    DEFINE_FOLD(sum, C, member, 0, HC_PLUS, x[i])                                                  \
    DEFINE_FOLD(greatest_of, C, member, least, max, x[i])                                          \
    DEFINE_FOLD(least_of, C, member, greatest, min, x[i])                                          \
    DEFINE_FOLD(product, C, member, 1, HC_TIMES, x[i])                                             \
    DEFINE_FOLD(sum_abs, C, member, 0, HC_PLUS, x[i] < 0 ? -x[i] : x[i])                           \
    DEFINE_FOLD(sum_squares, C, member, 0, HC_PLUS, x[i] * x[i])

DEFINE_FOLDS(float, real, -INFINITY, INFINITY, larger, smaller)
DEFINE_FOLDS(double, real, -INFINITY, INFINITY, larger, smaller)
DEFINE_FOLDS(int64_t, whole, INT64_MIN, INT64_MAX, HC_MAX, HC_MIN)

/* Long rows are summed in stretches, to keep rounding error small. */
enum { STRETCH = 4096 };

/* The factor cancels, and keeps the terms whose share of the sum is subnormal. */
HC_INLINE float softmax_term_float(float x) {
    return lifted_exp_of_negative(x, 32);
}

HC_INLINE double softmax_term_double(double x) {
    return exp(x);
}

/* A NaN need not be the top, since it reaches the sum regardless. */
HC_INLINE float top_of_float(const float *x, int64_t length) {
    return greatest_in_row(x, length, -INFINITY);
}

HC_INLINE double top_of_double(const double *x, int64_t length) {
    HC_FOLD(double, top, -INFINITY, HC_MAX, length, x[i])
    return top;
}

HC_INLINE double stretch_sum_float(const float *x, int64_t length) {
    return sum_of_row(x, length);
}

HC_INLINE double stretch_sum_double(const double *x, int64_t length) {
    return sum_double(x, length).real;
}

#define DEFINE_ROWS(C)                                                                             \
    static double long_sum_##C(const C *x, int64_t length) {                                       \
        double total = 0;                                                                          \
        for (int64_t at = 0; at < length; at += STRETCH)                                           \
            total += stretch_sum_##C(x + at, HC_MIN(STRETCH, length - at));                        \
        return total;                                                                              \
    }                                                                                              \
                                                                                                   \
    static void softmax_##C(void *out, const void *in, int64_t length) {                           \
        typedef C T;                                                                               \
        T *y = out;                                                                                \
        const T *x = in;                                                                           \
        const T top = top_of_##C(x, length);                                                       \
        HC_EACH for (int64_t i = 0; i < length; i++) y[i] = softmax_term_##C(x[i] - top);          \
                                                                                                   \
        T scale = (T)(1 / long_sum_##C(y, length));                                                \
        HC_EACH for (int64_t i = 0; i < length; i++) y[i] *= scale;                                \
    }                                                                                              \
                                                                                                   \
    /* The largest term, 1, stays out of the sum, where it would swamp tiny ones. */               \
    static void log_softmax_##C(void *out, const void *in, int64_t length) {                       \
        typedef C T;                                                                               \
        T *y = out, terms[STRETCH];                                                                \
        const T *x = in;                                                                           \
        const T top = top_of_##C(x, length);                                                       \
                                                                                                   \
        double rest = 0, extra_tops = -1;                                                          \
        for (int64_t at = 0; at < length; at += STRETCH) {                                         \
            int64_t count = HC_MIN(STRETCH, length - at);                                          \
            HC_EACH for (int64_t i = 0; i < count; i++) terms[i] =                                 \
                exp_of_negative(x[at + i] - top);                                                  \
            HC_FOLD(T, others, 0, HC_PLUS, count, terms[i] == 1 ? 0 : terms[i])                    \
            HC_FOLD(T, tops, 0, HC_PLUS, count, terms[i] == 1)                                     \
            rest += others;                                                                        \
            extra_tops += tops;                                                                    \
        }                                                                                          \
                                                                                                   \
        T shift = (T)log1p(rest + extra_tops);                                                     \
        HC_EACH for (int64_t i = 0; i < length; i++) y[i] = x[i] - top - shift;                    \
    }                                                                                              \
                                                                                                   \
    static void normalize_##C(hc_norm_row *row) {                                                  \
        typedef C T;                                                                               \
        T *y = row->y;                                                                             \
        const T *x = row->x, *scale = row->scale, *bias = row->bias;                               \
        int64_t length = row->length;                                                              \
                                                                                                   \
        double squares = 0;                                                                        \
        row->mean = row->centred ? long_sum_##C(x, length) / (double)length : 0;                   \
        T mean = (T)row->mean;                                                                     \
        for (int64_t at = 0; at < length; at += STRETCH) {                                         \
            int64_t count = HC_MIN(STRETCH, length - at);                                          \
            HC_FOLD(T, part, 0, HC_PLUS, count, (x[at + i] - mean) * (x[at + i] - mean))           \
            squares += part;                                                                       \
        }                                                                                          \
        row->rstd = 1 / sqrt(squares / (double)length + row->epsilon);                             \
                                                                                                   \
        T rstd = (T)row->rstd;                                                                     \
        if (scale && bias) {                                                                       \
            HC_EACH for (int64_t i = 0; i < length; i++) y[i] =                                    \
                (x[i] - mean) * rstd * scale[i] + bias[i];                                         \
        } else if (scale) {                                                                        \
            HC_EACH for (int64_t i = 0; i < length; i++) y[i] = (x[i] - mean) * rstd * scale[i];   \
        } else if (bias) {                                                                         \
            HC_EACH for (int64_t i = 0; i < length; i++) y[i] = (x[i] - mean) * rstd + bias[i];    \
        } else {                                                                                   \
            HC_EACH for (int64_t i = 0; i < length; i++) y[i] = (x[i] - mean) * rstd;              \
        }                                                                                          \
    }

DEFINE_ROWS(float)
DEFINE_ROWS(double)

HC_SIMD_INSTALL(rows) {
#define INSTALL_FOLD(fold_kind, name)                                                              \
    simd->fold[fold_kind][HC_F32] = name##_float;                                                  \
    simd->fold[fold_kind][HC_F64] = name##_double;                                                 \
    simd->fold[fold_kind][HC_I64] = name##_int64_t;
    INSTALL_FOLD(HC_FOLD_SUM, sum)
    INSTALL_FOLD(HC_FOLD_MAX, greatest_of)
    INSTALL_FOLD(HC_FOLD_MIN, least_of)
    INSTALL_FOLD(HC_FOLD_PRODUCT, product)
    INSTALL_FOLD(HC_FOLD_ABS, sum_abs)
    INSTALL_FOLD(HC_FOLD_SQUARE, sum_squares)
    simd->softmax[HC_F32] = softmax_float;
    simd->softmax[HC_F64] = softmax_double;
    simd->log_softmax[HC_F32] = log_softmax_float;
    simd->log_softmax[HC_F64] = log_softmax_double;
    simd->normalize[HC_F32] = normalize_float;
    simd->normalize[HC_F64] = normalize_double;
}
