/* The microkernels of 8-bit products and depthwise convolutions.
 *
 * AVX2's instruction for bytes saturates, so without VNNI the factors are widened to 16 bits. */
#define HC_ELEMENT int32_t
#include "ops/simd/levels.h"

#if defined(__SSE2__) && !defined(HC_TWIN_BYTES)
#include <immintrin.h>
#endif

#if defined(__AVX512VNNI__) || HC_TWIN_BYTES == 64
enum { LEVELS_IN_A_WORD = 4 };
#else
enum { LEVELS_IN_A_WORD = 2 };
#endif

// clang-format off
#define UP_TO_4_ROWS(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors)
#define UP_TO_6_ROWS(X, vectors) UP_TO_4_ROWS(X, vectors) X(5, vectors) X(6, vectors)
#define UP_TO_8_ROWS(X, vectors) UP_TO_6_ROWS(X, vectors) X(7, vectors) X(8, vectors)

/* A narrow tile is taller, so that it still has enough sums to hide the multiplier's latency. */
#if VECTOR_BYTES == 64
enum { ROWS = 6, NARROW_ROWS = 8, VECTORS = 4 };
#define EACH_TILE(X) UP_TO_8_ROWS(X, 1) UP_TO_8_ROWS(X, 2) UP_TO_8_ROWS(X, 3) UP_TO_6_ROWS(X, 4)
#elif VECTOR_BYTES == 32
enum { ROWS = 6, NARROW_ROWS = 6, VECTORS = 2 };
#define EACH_TILE(X) UP_TO_6_ROWS(X, 1) UP_TO_6_ROWS(X, 2)
#else
enum { ROWS = 4, NARROW_ROWS = 4, VECTORS = 2 };
#define EACH_TILE(X) UP_TO_4_ROWS(X, 1) UP_TO_4_ROWS(X, 2)
#endif
// clang-format on

enum { COLUMNS = VECTORS * LANES };

/* Written out, since GCC gives each sum of the intrinsics a second register, and then spills. */
#define ACCUMULATE(instruction, sums, a, b)                                                        \
    __asm__(instruction " %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b))

/* Adds to each lane the products of its two halves, which are signed. */
HC_INLINE vector add_pairs(vector sums, vector a, vector b) {
#if defined(__AVX512VNNI__)
    ACCUMULATE("vpdpwssd", sums, a, b);
#elif defined(__AVX512F__)
    ACCUMULATE("vpaddd", sums, sums, _mm512_madd_epi16((__m512i)a, (__m512i)b));
#elif defined(__AVX2__)
    ACCUMULATE("vpaddd", sums, sums, _mm256_madd_epi16((__m256i)a, (__m256i)b));
#elif defined(__SSE2__) && !defined(HC_TWIN_BYTES)
    sums += (vector)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    sums += (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
    return sums;
}

HC_INLINE vector add_word(vector sums, vector levels, vector weights) {
#if defined(__AVX512VNNI__)
    ACCUMULATE("vpdpbusd", sums, levels, weights);
#else
    if (LEVELS_IN_A_WORD == 2) return add_pairs(sums, levels, weights);
    for (int shift = 0; shift < 32; shift += 8)
        sums += (levels >> shift & UINT8_MAX) * (weights << (24 - shift) >> 24);
#endif
    return sums;
}

HC_INLINE vector load_weights(const int8_t *from) {
    typedef int8_t narrow __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1), may_alias));
    if (LEVELS_IN_A_WORD == 4) return load((const element *)from);
#if defined(__AVX512F__)
    return (vector)_mm512_cvtepi8_epi16((__m256i) * (const narrow *)from);
#elif defined(__AVX2__)
    return (vector)_mm256_cvtepi8_epi16((__m128i) * (const narrow *)from);
#else
    typedef int16_t wide __attribute__((vector_size(VECTOR_BYTES)));
    return (vector) __builtin_convertvector(*(const narrow *)from, wide);
#endif
}

/* ---- Products ---- */

#define EACH_ROW UNROLLED for (int r = 0; r < rows; r++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < vectors; v++)

/* Gives how far it has prefetched. */
HC_INLINE uintptr_t multiply_tile(const hc_byte_strip *s, int64_t first, int rows, int vectors,
                                  uintptr_t ahead) {
    const uint8_t *left[NARROW_ROWS];
    vector sums[NARROW_ROWS][VECTORS];
    EACH_ROW {
        left[r] = (const uint8_t *)s->left + s->row_offsets[first + r];
        EACH_VECTOR sums[r][v] = (vector){0};
    }
    for (uintptr_t at = 0; at < s->needed_bytes; at += HC_CACHE_LINE)
        EACH_ROW __builtin_prefetch((const void *)(s->needed + (first + r) * s->needed_pitch + at));

    const int8_t *line = s->panel;
    const uintptr_t step = s->prefetch_step;
    for (int64_t run = 0; run < s->runs; run++) {
        int64_t at = s->run_offsets[run], end = at + s->words * (int64_t)sizeof(element);
        do {
            vector right[VECTORS];
            EACH_VECTOR right[v] = load_weights(line + v * LANES * LEVELS_IN_A_WORD);
            if (vectors == VECTORS) __builtin_prefetch((const void *)ahead, 0, 2);
            EACH_ROW {
                element word;
                memcpy(&word, left[r] + at, sizeof word);
                EACH_VECTOR sums[r][v] = add_word(sums[r][v], word + (vector){0}, right[v]);
                ONE_FACTOR_AT_A_TIME;
            }
            line += vectors * LANES * LEVELS_IN_A_WORD;
            ahead += step;
            at += sizeof(element);
        } while (at < end);
    }

    element *to = s->sums + first * COLUMNS;
    EACH_ROW EACH_VECTOR store(to + r * COLUMNS + v * LANES, sums[r][v]);
    return ahead;
}

typedef uintptr_t tile_loop(const hc_byte_strip *s, int64_t first, int64_t end, uintptr_t ahead);

#define DEFINE_TILE_LOOP(rows, vectors)                                                            \
    static uintptr_t byte_tiles_##rows##_by_##vectors(const hc_byte_strip *s, int64_t first,       \
                                                      int64_t end, uintptr_t ahead) {              \
        for (; first < end; first += (rows))                                                       \
            ahead = multiply_tile(s, first, rows, vectors, ahead);                                 \
        return ahead;                                                                              \
    }
EACH_TILE(DEFINE_TILE_LOOP)

#define LIST_TILE_LOOP(rows, vectors) [rows][vectors] = byte_tiles_##rows##_by_##vectors,
static tile_loop *const tile_loops[NARROW_ROWS + 1][VECTORS + 1] = {EACH_TILE(LIST_TILE_LOOP)};

static void multiply_strip(const hc_byte_strip *s) {
    int64_t vectors = hc_divide_up(s->columns, LANES);
    hc_tiling tiling = hc_tile_evenly(s->rows, vectors < VECTORS ? NARROW_ROWS : ROWS);
    uintptr_t ahead = tile_loops[tiling.height][vectors](s, 0, tiling.tall_rows, s->prefetch_from);
    if (tiling.tall_rows < s->rows)
        tile_loops[tiling.height - 1][vectors](s, tiling.tall_rows, s->rows, ahead);
}

/* ---- Depthwise convolutions ---- */

#define load_pixel(line, pixel, channel, lanes)                                                    \
    load_levels((const uint8_t *)(pixel) + (channel), lanes, (line)->flip)
/* A level's upper half is 0, and a weight fits its lower half. */
#define add_product add_pairs
#define finish_windows(...)

#include "ops/simd/depthwise.h"

HC_SIMD_INSTALL(product_bytes) {
    simd->byte_product = (hc_byte_kernels){.lanes = LANES,
                                           .tile_rows = ROWS,
                                           .tile_columns = COLUMNS,
                                           .levels_in_a_word = LEVELS_IN_A_WORD,
                                           .multiply_strip = multiply_strip,
                                           .filter_depthwise = filter_line};
}
