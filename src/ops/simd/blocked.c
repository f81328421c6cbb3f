#include "ops/simd/blocked.h"

#include <float.h>
#include <limits.h>

#include "ops/simd/vector.h"

typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef int32_t integers __attribute__((vector_size(VECTOR_BYTES)));

/* The tiles that fit in the registers. One row takes more vectors, so that sums overlap in time. */
#if VECTOR_BYTES == 64
enum { FLOAT_ROWS = 8, BYTE_ROWS = 4 };
#else
enum { FLOAT_ROWS = 4, BYTE_ROWS = 2 };
#endif
enum { TILE_VECTORS = 2, ROW_VECTORS = 4 };

/* How far ahead the panel is fetched, in words. */
enum { LEAD = 1024, WORDS_IN_A_CACHE_LINE = 16 };

/* Where a tile starts in its strip. The last three are constants wherever a loop is inlined. */
typedef struct tile {
    int64_t row, column;
    int rows, vectors, bits;
} tile;

typedef vector totals[FLOAT_ROWS][ROW_VECTORS];

#define EACH(name, count) UNROLLED for (int name = 0; name < (count); name++)

HC_INLINE vector as_floats(integers x) {
    return __builtin_convertvector(x, vector);
}

HC_INLINE void fetch_ahead(const uint32_t *line, tile t) {
    for (int i = 0; i < t.vectors * LANES; i += WORDS_IN_A_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)(line + i) + LEAD * sizeof *line));
}

HC_INLINE words quad_at(const uint32_t *line, int v, int quad, int bits) {
    uint32_t mask = 0x01010101U * ((1U << bits) - 1);
    return *(const words *)(line + v * LANES) >> (quad * bits) & mask;
}

HC_INLINE integers byte_of(words quad, int j) {
    return (integers)(quad >> (CHAR_BIT * j) & UCHAR_MAX);
}

HC_INLINE vector scales_at(const uint32_t *block, int v) {
    return load((const float *)block + v * LANES);
}

HC_INLINE vector zero_points_at(const hc_blocked_form *form, const uint32_t *block, int v) {
    if (form->has_zero_points) return scales_at(block + HC_PANEL_COLUMNS, v);
    return (vector){0} + (float)(1 << (form->bits - 1));
}

HC_INLINE void store_totals(const hc_blocked_strip *s, tile t, totals sums) {
    EACH(v, t.vectors) {
        int64_t column = t.column + v * LANES, left = s->columns - column;
        if (left <= 0) continue;
        vector bias = s->bias ? load_up_to(s->bias + column, left) : (vector){0};
        EACH(r, t.rows)
        store_up_to(s->result + (t.row + r) * s->result_pitch + column, sums[r][v] + bias, left);
    }
}

/* ---- Rows of floats ---- */

HC_INLINE void multiply_float_tile(const hc_blocked_strip *s, tile t) {
    const hc_blocked_form form = s->form;
    const int64_t depth = form.blocks * form.block_size, lines = hc_block_lines(&form);
    const float *x = s->floats + t.row * depth;
    totals sums;
    EACH(r, t.rows) EACH(v, t.vectors) sums[r][v] = (vector){0};

    for (int64_t b = 0; b < form.blocks; b++) {
        const uint32_t *block = s->panel + b * lines * HC_PANEL_COLUMNS + t.column;
        vector scales[ROW_VECTORS], offsets[ROW_VECTORS];
        fetch_ahead(block, t);
        EACH(v, t.vectors) {
            scales[v] = scales_at(block, v);
            offsets[v] = -zero_points_at(&form, block, v) * scales[v];
        }

        for (int64_t l = hc_parameter_lines(&form); l < lines; l++) {
            const uint32_t *line = block + l * HC_PANEL_COLUMNS;
            fetch_ahead(line, t);
            for (int quad = 0; quad < CHAR_BIT / t.bits; quad++, x += HC_QUAD) {
                words levels[ROW_VECTORS];
                EACH(v, t.vectors) levels[v] = quad_at(line, v, quad, t.bits);
                EACH(j, HC_QUAD) {
                    vector weights[ROW_VECTORS];
                    EACH(v, t.vectors)
                    weights[v] = as_floats(byte_of(levels[v], j)) * scales[v] + offsets[v];
                    EACH(r, t.rows) EACH(v, t.vectors) sums[r][v] += weights[v] * x[r * depth + j];
                    ONE_FACTOR_AT_A_TIME;
                }
            }
        }
    }
    store_totals(s, t, sums);
}

/* ---- Rows of bytes ---- */

/* A span's sums are kept in a form that suits the CPU, and then finished. */
#if defined(__AVX512F__)
HC_INLINE integers add_quad(integers sums, words levels, const int8_t *x) {
    int32_t four;
    memcpy(&four, x, sizeof four);
    __m512i pairs = _mm512_maddubs_epi16((__m512i)levels, _mm512_set1_epi32(four));
    return (integers)_mm512_add_epi16((__m512i)sums, pairs);
}

HC_INLINE integers finish_span(integers sums) {
    return (integers)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1));
}
#elif defined(__AVX2__)
HC_INLINE integers add_quad(integers sums, words levels, const int8_t *x) {
    int32_t four;
    memcpy(&four, x, sizeof four);
    __m256i pairs = _mm256_maddubs_epi16((__m256i)levels, _mm256_set1_epi32(four));
    return (integers)_mm256_add_epi16((__m256i)sums, pairs);
}

HC_INLINE integers finish_span(integers sums) {
    return (integers)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}
#else
HC_INLINE integers add_quad(integers sums, words levels, const int8_t *x) {
    EACH(j, HC_QUAD) sums += byte_of(levels, j) * x[j];
    return sums;
}

HC_INLINE integers finish_span(integers sums) {
    return sums;
}
#endif

HC_INLINE void multiply_byte_tile(const hc_blocked_strip *s, tile t) {
    const hc_blocked_form form = s->form;
    const int64_t depth = form.blocks * form.block_size, lines = hc_block_lines(&form);
    const int64_t span_count = depth / hc_span_size(&form);
    const int64_t span_lines = hc_span_size(&form) * t.bits / HC_WORD_BITS;
    const int8_t *x = s->bytes + t.row * depth;
    const hc_byte_span *span = s->spans + t.row * span_count;
    totals sums;
    EACH(r, t.rows) EACH(v, t.vectors) sums[r][v] = (vector){0};

    for (int64_t b = 0; b < form.blocks; b++) {
        const uint32_t *block = s->panel + b * lines * HC_PANEL_COLUMNS + t.column;
        fetch_ahead(block, t);
        for (int64_t first = hc_parameter_lines(&form); first < lines; first += span_lines) {
            integers parts[BYTE_ROWS][ROW_VECTORS];
            EACH(r, t.rows) EACH(v, t.vectors) parts[r][v] = (integers){0};

            for (int64_t l = first; l < first + span_lines; l++) {
                const uint32_t *line = block + l * HC_PANEL_COLUMNS;
                fetch_ahead(line, t);
                for (int quad = 0; quad < CHAR_BIT / t.bits; quad++, x += HC_QUAD) {
                    EACH(v, t.vectors) {
                        words levels = quad_at(line, v, quad, t.bits);
                        EACH(r, t.rows) parts[r][v] = add_quad(parts[r][v], levels, x + r * depth);
                    }
                }
            }

            EACH(v, t.vectors) {
                vector scales = scales_at(block, v), zero_points = zero_points_at(&form, block, v);
                EACH(r, t.rows) {
                    hc_byte_span own = span[r * span_count];
                    vector centred = as_floats(finish_span(parts[r][v])) - zero_points * own.sum;
                    sums[r][v] += centred * (scales * own.scale);
                }
            }
            span++;
        }
    }
    store_totals(s, t, sums);
}

/* Takes rows from *row on, as many at a time as the tile has. Four bits are by far the commonest,
 * and get a loop of their own. */
#define DEFINE_ROWS(name, multiply_tile, tile_rows, tile_vectors)                                  \
    __attribute__((noinline)) static void name(const hc_blocked_strip *s, int64_t *row) {          \
        for (; *row + (tile_rows) <= s->rows; *row += (tile_rows)) {                               \
            for (int64_t column = 0; column < s->columns; column += (tile_vectors)*LANES) {        \
                if (s->form.bits == 4)                                                             \
                    multiply_tile(s, (tile){*row, column, tile_rows, tile_vectors, 4});            \
                else                                                                               \
                    multiply_tile(s, (tile){*row, column, tile_rows, tile_vectors, s->form.bits}); \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_ROWS(many_float_rows, multiply_float_tile, FLOAT_ROWS, TILE_VECTORS)
DEFINE_ROWS(a_few_float_rows, multiply_float_tile, FLOAT_ROWS / 2, TILE_VECTORS)
DEFINE_ROWS(single_float_rows, multiply_float_tile, 1, ROW_VECTORS)
DEFINE_ROWS(many_byte_rows, multiply_byte_tile, BYTE_ROWS, TILE_VECTORS)
DEFINE_ROWS(single_byte_rows, multiply_byte_tile, 1, ROW_VECTORS)

static void multiply_floats(const hc_blocked_strip *s) {
    int64_t row = 0;
    many_float_rows(s, &row);
    a_few_float_rows(s, &row);
    single_float_rows(s, &row);
}

static void multiply_bytes(const hc_blocked_strip *s) {
    int64_t row = 0;
    many_byte_rows(s, &row);
    single_byte_rows(s, &row);
}

/* As integers, the bits of magnitudes are in the same order, with NaN above infinity. */
HC_INLINE float largest_magnitude(const float *x, int64_t count) {
    uint32_t top = 0;
    for (int64_t i = 0; i < count; i++) top = HC_MAX(top, hc_float_bits(x[i]) & INT32_MAX);
    return hc_bits_float(top);
}

/* Gives the sum of the bytes. */
HC_INLINE float round_span(int8_t *restrict bytes, const float *restrict x, int count,
                           float factor) {
    int32_t sum = 0;
    for (int i = 0; i < count; i++) {
        float scaled = x[i] * factor;
        int32_t level = (int32_t)rint(scaled == scaled ? scaled : 0);
        bytes[i] = (int8_t)level;
        sum += level;
    }
    return (float)sum;
}

static void round_to_bytes(int8_t *bytes, hc_byte_span *spans, const float *row,
                           const hc_blocked_form *form) {
    enum { USUAL = 32, SHORT = 16 };
    const int64_t size = form->block_size;
    for (int64_t start = 0; start < form->blocks * size; start += size) {
        float top = size == USUAL ? largest_magnitude(row + start, USUAL)
                                  : largest_magnitude(row + start, size);
        float factor = top >= INT8_MAX / FLT_MAX * 2 ? INT8_MAX / top : 0;

        for (int64_t at = start; at < start + size; at += hc_span_size(form)) {
            float sum = size == SHORT ? round_span(bytes + at, row + at, SHORT, factor)
                                      : round_span(bytes + at, row + at, USUAL, factor);
            *spans++ = (hc_byte_span){.scale = top / INT8_MAX, .sum = sum};
        }
    }
}

HC_SIMD_INSTALL(blocked) {
    static const hc_blocked_kernels kernels = {.multiply_floats = multiply_floats,
                                               .multiply_bytes = multiply_bytes,
                                               .round_to_bytes = round_to_bytes};
    simd->blocked = &kernels;
}
