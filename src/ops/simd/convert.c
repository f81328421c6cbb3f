/* Loads, stores and raw moves. */
#include "ops/simd/fold.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

/* Out of range is undefined in C. This gives what x86 does, and NumPy and PyTorch with it. */
HC_INLINE int64_t to_integer(double x) {
    if (fabs(x) < 0x1p63) return (int64_t)x;
    bool fits_unsigned = x >= 0x1p63 && x < 0x1p64;
    return fits_unsigned ? (int64_t)(uint64_t)x : INT64_MIN;
}

#define IS_REAL(type) ((type)0.5 != 0)
#define CAST(To, From, x) (IS_REAL(From) && !IS_REAL(To) ? (To)to_integer((double)(x)) : (To)(x))

/* Whether a stride of 2 may be that of one part of complex numbers. */
#define IS_PART(To, From) (IS_REAL(To) && IS_REAL(From))

/* The separate loops let the compiler vectorise the common strides. */
#define DEFINE_PAIR(C, name, S, decode, encode)                                                    \
    static void load_##C##_##name(void *restrict to, const void *restrict from, int64_t stride,    \
                                  int64_t count) {                                                 \
        typedef C T;                                                                               \
        T *y = to;                                                                                 \
        const S *source = from;                                                                    \
        if (stride == 1)                                                                           \
            for (int64_t i = 0; i < count; i++) y[i] = decode(T, S, source[i]);                    \
        else if (IS_PART(T, S) && stride == 2)                                                     \
            for (int64_t i = 0; i < count; i++) y[i] = decode(T, S, source[2 * i]);                \
        else if (stride == 0)                                                                      \
            for (int64_t i = 0; i < count; i++) y[i] = decode(T, S, source[0]);                    \
        else                                                                                       \
            for (int64_t i = 0; i < count; i++) y[i] = decode(T, S, source[i * stride]);           \
    }                                                                                              \
    static void store_##C##_##name(void *restrict to, int64_t stride, const void *restrict from,   \
                                   int64_t count) {                                                \
        typedef S Stored;                                                                          \
        Stored *y = to;                                                                            \
        const C *x = from;                                                                         \
        if (stride == 1)                                                                           \
            for (int64_t i = 0; i < count; i++) y[i] = encode(S, C, x[i]);                         \
        else                                                                                       \
            for (int64_t i = 0; i < count; i++) y[i * stride] = encode(S, C, x[i]);                \
    }

#define NONZERO(To, From, x) ((To)((x) != 0))
#define FROM_F16(To, From, x) CAST(To, float, hc_f16_to_float(x))
#define TO_F16(To, From, x) hc_float_to_f16((float)(x))
#define FROM_BF16(To, From, x) CAST(To, float, hc_bf16_to_float(x))
#define TO_BF16(To, From, x) hc_float_to_bf16((float)(x))

#define DEFINE_TYPE(name, S, decode, encode)                                                       \
    DEFINE_PAIR(float, name, S, decode, encode)                                                    \
    DEFINE_PAIR(double, name, S, decode, encode)                                                   \
    DEFINE_PAIR(int64_t, name, S, decode, encode)
#define DEFINE_PLAIN(name, S) DEFINE_TYPE(name, S, CAST, CAST)

HC_PLAIN_DTYPES(DEFINE_PLAIN)
DEFINE_TYPE(ACL_BOOL, uint8_t, NONZERO, NONZERO)
DEFINE_TYPE(ACL_FLOAT16, uint16_t, FROM_F16, TO_F16)
DEFINE_TYPE(ACL_BF16, uint16_t, FROM_BF16, TO_BF16)

/* The compiler does not find these instructions by itself. */
#if defined(__AVX512F__)
enum { HALVES = 16 };
typedef __m512 floats;
#define WIDEN(from) _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(from)))
#define NARROW(to, x)                                                                              \
    _mm256_storeu_si256((void *)(to), _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))
#elif defined(__F16C__)
enum { HALVES = 8 };
typedef __m256 floats;
#define WIDEN(from) _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from)))
#define NARROW(to, x) _mm_storeu_si128((void *)(to), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))
#endif

#ifdef __F16C__
typedef floats loose_floats __attribute__((aligned(4)));

static void load_f16c(void *to, const void *from, int64_t stride, int64_t count) {
    float *y = to;
    const uint16_t *x = from;
    int64_t i = 0;
    for (; stride == 1 && i + HALVES <= count; i += HALVES) *(loose_floats *)(y + i) = WIDEN(x + i);
    if (i < count) load_float_ACL_FLOAT16(y + i, x + i, stride, count - i);
}

static void store_f16c(void *to, int64_t stride, const void *from, int64_t count) {
    uint16_t *y = to;
    const float *x = from;
    int64_t i = 0;
    for (; stride == 1 && i + HALVES <= count; i += HALVES)
        NARROW(y + i, *(const loose_floats *)(x + i));
    if (i < count) store_float_ACL_FLOAT16(y + i, stride, x + i, count - i);
}

static bool add_f16c(void *out, const void *const *in, int64_t count, const hc_scalar *parameters) {
    uint16_t *y = out;
    const uint16_t *a = in[0], *b = in[1];
    const float alpha = (float)hc_scalar_real(parameters[0]);
    int64_t i = 0;
    for (; i + HALVES <= count; i += HALVES) NARROW(y + i, WIDEN(a + i) + alpha * WIDEN(b + i));
    for (; i < count; i++)
        y[i] = hc_float_to_f16(hc_f16_to_float(a[i]) + alpha * hc_f16_to_float(b[i]));
    return false;
}

/* In the order of HC_FOLD. */
static hc_total sum_f16c(const void *data, int64_t count) {
    const uint16_t *x = data;
    union {
        floats vectors[HC_PARTIAL_RESULTS / HALVES];
        float lanes[HC_PARTIAL_RESULTS];
    } partial = {0};

    int64_t i = 0;
    for (; i + HC_PARTIAL_RESULTS <= count; i += HC_PARTIAL_RESULTS) {
#pragma GCC unroll 4
        for (size_t v = 0; v < HC_COUNT(partial.vectors); v++)
            partial.vectors[v] += WIDEN(x + i + v * HALVES);
    }
    HC_EACH_HALVING {
        for (int lane = 0; lane < half; lane++) partial.lanes[lane] += partial.lanes[lane + half];
    }

    float total = partial.lanes[0];
    for (; i < count; i++) total += hc_f16_to_float(x[i]);
    return (hc_total){.real = total};
}
#endif

static void split_f16(uint16_t *restrict to, float *restrict x, int64_t count) {
    int64_t i = 0;
#ifdef __F16C__
    for (; i + HALVES <= count; i += HALVES) {
        NARROW(to + i, *(loose_floats *)(x + i));
        *(loose_floats *)(x + i) -= WIDEN(to + i);
    }
#endif
    for (; i < count; i++) {
        to[i] = hc_float_to_f16(x[i]);
        x[i] -= hc_f16_to_float(to[i]);
    }
}

static void split_bf16(uint16_t *restrict to, float *restrict x, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        to[i] = (uint16_t)(hc_float_bits(x[i]) >> 16);
        x[i] -= hc_bf16_to_float(to[i]);
    }
}

static void interleave(uint16_t *restrict to, const uint16_t *a, const uint16_t *b, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        to[2 * i] = a[i];
        to[2 * i + 1] = b[i];
    }
}

/* The last block overlaps the one before it. */
HC_INLINE void copy_blocks(char *to, const char *from, int64_t bytes, size_t block) {
    for (int64_t at = 0; at < bytes - (int64_t)block; at += (int64_t)block)
        memcpy(to + at, from + at, block);
    memcpy(to + bytes - block, from + bytes - block, block);
}

static void copy_lines(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                       int64_t lines, int64_t bytes) {
    for (int64_t line = 0; line < lines; line++) {
        char *y = (char *)to + line * to_pitch;
        const char *x = (const char *)from + line * from_pitch;
        if (bytes >= 64)
            copy_blocks(y, x, bytes, 64);
        else
            copy_blocks(y, x, bytes, HC_SHORTEST_LINE);
    }
}

/* Pairs, and the planes of a colour image, are so usual that they have loops of their own. */
enum { PAIR = 2, COLOURS = 3 };

/* Three rounds of interleaving rows i and i + 4 transpose an 8 by 8 block. */
#define DEFINE_MOVES(bits)                                                                         \
    typedef uint##bits##_t word##bits __attribute__((may_alias));                                  \
    typedef uint##bits##_t eight##bits __attribute__((vector_size(bits)));                         \
    static void move_##bits(void *to, int64_t to_stride, const void *from, int64_t from_stride,    \
                            int64_t count) {                                                       \
        word##bits *y = to;                                                                        \
        const word##bits *x = from, first = x[0];                                                  \
        if (to_stride == 1 && from_stride == 0)                                                    \
            for (int64_t i = 0; i < count; i++) y[i] = first;                                      \
        else if ((bits) >= 32 && to_stride == 1 && from_stride == 2)                               \
            for (int64_t i = 0; i < count; i++) y[i] = x[2 * i];                                   \
        else                                                                                       \
            for (int64_t i = 0; i < count; i++) y[i * to_stride] = x[i * from_stride];             \
    }                                                                                              \
    HC_INLINE void transpose_block_##bits(word##bits *y, int64_t y_pitch, const word##bits *x,     \
                                          int64_t x_pitch) {                                       \
        eight##bits rows[4][8];                                                                    \
        _Pragma("GCC unroll 8") for (int i = 0; i < 8; i++)                                        \
            memcpy(&rows[0][i], x + i * x_pitch, sizeof **rows);                                   \
        _Pragma("GCC unroll 12") for (int step = 0; step < 12; step++) {                           \
            int round = step / 4, i = step % 4;                                                    \
            eight##bits a = rows[round][i], b = rows[round][i + 4];                                \
            rows[round + 1][i + i] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);      \
            rows[round + 1][i + i + 1] =                                                           \
                __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);                         \
        }                                                                                          \
        _Pragma("GCC unroll 8") for (int i = 0; i < 8; i++)                                        \
            memcpy(y + i * y_pitch, &rows[3][i], sizeof **rows);                                   \
    }                                                                                              \
    static void transpose_##bits(void *to, int64_t to_pitch, const void *from, int64_t from_pitch, \
                                 int64_t rows, int64_t columns) {                                  \
        word##bits *y = to;                                                                        \
        const word##bits *x = from;                                                                \
        if (columns == PAIR && to_pitch == PAIR) {                                                 \
            HC_EACH for (int64_t r = 0; r < rows; r++) {                                           \
                y[PAIR * r] = x[r];                                                                \
                y[PAIR * r + 1] = x[from_pitch + r];                                               \
            }                                                                                      \
            return;                                                                                \
        }                                                                                          \
        if (columns == COLOURS && to_pitch == COLOURS) {                                           \
            HC_EACH for (int64_t r = 0; r < rows; r++) {                                           \
                y[COLOURS * r] = x[r];                                                             \
                y[COLOURS * r + 1] = x[from_pitch + r];                                            \
                y[COLOURS * r + 2] = x[2 * from_pitch + r];                                        \
            }                                                                                      \
            return;                                                                                \
        }                                                                                          \
        int64_t whole_rows = rows & ~7, whole_columns = columns & ~7;                              \
        for (int64_t r = 0; r < whole_rows; r += 8)                                                \
            for (int64_t c = 0; c < whole_columns; c += 8)                                         \
                transpose_block_##bits(y + r * to_pitch + c, to_pitch, x + c * from_pitch + r,     \
                                       from_pitch);                                                \
        for (int64_t r = whole_rows; r < rows; r++)                                                \
            for (int64_t c = 0; c < whole_columns; c++)                                            \
                y[r * to_pitch + c] = x[c * from_pitch + r];                                       \
        for (int64_t c = whole_columns; c < columns; c++)                                          \
            _Pragma("GCC unroll 4") for (int64_t r = 0; r < rows; r++) y[r * to_pitch + c] =       \
                x[c * from_pitch + r];                                                             \
    }

DEFINE_MOVES(8)
DEFINE_MOVES(16)
DEFINE_MOVES(32)
DEFINE_MOVES(64)

HC_SIMD_INSTALL(convert) {
#define INSTALL_PAIR(compute, C, name)                                                             \
    simd->load[compute][name] = load_##C##_##name;                                                 \
    simd->store[compute][name] = store_##C##_##name;
#define INSTALL_TYPE(name, ...)                                                                    \
    INSTALL_PAIR(HC_F32, float, name)                                                              \
    INSTALL_PAIR(HC_F64, double, name) INSTALL_PAIR(HC_I64, int64_t, name)
#define INSTALL_MOVES(log, bits)                                                                   \
    simd->move[log] = move_##bits;                                                                 \
    simd->transpose[log] = transpose_##bits;
    HC_PLAIN_DTYPES(INSTALL_TYPE)
    INSTALL_TYPE(ACL_BOOL, )
    INSTALL_TYPE(ACL_FLOAT16, )
    INSTALL_TYPE(ACL_BF16, )
    INSTALL_MOVES(0, 8)
    INSTALL_MOVES(1, 16)
    INSTALL_MOVES(2, 32)
    INSTALL_MOVES(3, 64)
    simd->copy_lines = copy_lines;
    simd->split_f16 = split_f16;
    simd->split_bf16 = split_bf16;
    simd->interleave = interleave;
#ifdef __F16C__
    simd->load[HC_F32][ACL_FLOAT16] = load_f16c;
    simd->store[HC_F32][ACL_FLOAT16] = store_f16c;
    simd->add_f16 = add_f16c;
    simd->sum_f16 = sum_f16c;
#endif
}
