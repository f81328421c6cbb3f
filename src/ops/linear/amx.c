#include "ops/linear/amx.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/settings.h"
#include "ops/simd/simd.h"
#include "ops/transfer.h"

enum { PANEL_PITCH = 2 * HC_AMX_WIDTH, TILE = 16 };

/* 32 by 32 sums, of a panel's width, from rows that start at `left` in each of their parts. */
typedef struct square {
    float *sums;
    const hc_amx_rows *rows;
    const uint16_t *left, *right;
    int64_t depth;
    bool accumulates;
} square;

static int64_t round_to_step(int64_t count) {
    return hc_divide_up(count, HC_AMX_STEP) * HC_AMX_STEP;
}

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint32_t usable_dtypes;

static void detect(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18, BF16_BIT = 22, FP16_BIT = 21 };
    unsigned a, b, c, d;
    if (hc_settings_get()->isa_limit < HC_ISA_AMX) return;

    bool has_bf16 = __get_cpuid_count(7, 0, &a, &b, &c, &d) && (d & 1U << BF16_BIT);
    if (!has_bf16 || syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) != 0) return;
    usable_dtypes = HC_TYPE(ACL_BF16);

    bool has_fp16 = __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & 1U << FP16_BIT);
    if (has_fp16) usable_dtypes |= HC_TYPE(ACL_FLOAT16);
}

static bool has_unit(hc_dtype dtype) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, detect);
    return hc_dtype_in(dtype, usable_dtypes);
}

#define MOVE(instruction, address, pitch)                                                          \
    __asm__ volatile(instruction ::"r"(address), "r"((pitch) * (int64_t)sizeof *(address))         \
                     : "memory")
#define LOAD(tile, address, pitch) MOVE("tileloadd (%0,%1,1), %%tmm" #tile, address, pitch)
#define STORE(tile, address, pitch) MOVE("tilestored %%tmm" #tile ", (%0,%1,1)", address, pitch)
/* tdpbf16ps or tdpfp16ps, spelled out because older assemblers lack the second. */
#define ADD_PRODUCT(is_fp16, sums, a, b)                                                           \
    __asm__ volatile(".byte 0xc4, 0xe2, %c0, 0x5c, %c1" ::"i"((15 - (b)) << 3 | 2 | (is_fp16)),    \
                     "i"(0xc0 | (sums) << 3 | (a)))
#define ADD_PRODUCTS(is_fp16)                                                                      \
    for (int64_t p = 0; p < depth; p += HC_AMX_STEP) {                                             \
        LOAD(4, left + p, pitch);                                                                  \
        LOAD(6, right + p * HC_AMX_WIDTH, PANEL_PITCH);                                            \
        ADD_PRODUCT(is_fp16, 0, 4, 6);                                                             \
        LOAD(7, right + p * HC_AMX_WIDTH + HC_AMX_STEP, PANEL_PITCH);                              \
        ADD_PRODUCT(is_fp16, 1, 4, 7);                                                             \
        LOAD(5, left + p + TILE * pitch, pitch);                                                   \
        ADD_PRODUCT(is_fp16, 2, 5, 6);                                                             \
        ADD_PRODUCT(is_fp16, 3, 5, 7);                                                             \
    }

static void claim_tiles(void) {
    static const struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1,
                .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" ::"m"(shapes));
}

static void release_tiles(void) {
    __asm__ volatile("tilerelease");
}

/* As four tiles. */
static void multiply_on_unit(const square *s) {
    const int64_t pitch = s->rows->pitch, depth = s->depth;
    const uint16_t *right = s->right;
    float *upper = s->sums, *lower = upper + TILE * HC_AMX_WIDTH;
    if (s->accumulates) {
        LOAD(0, upper, HC_AMX_WIDTH);
        LOAD(1, upper + TILE, HC_AMX_WIDTH);
        LOAD(2, lower, HC_AMX_WIDTH);
        LOAD(3, lower + TILE, HC_AMX_WIDTH);
    } else {
        __asm__ volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
    }

    for (int part = 0; part < s->rows->parts; part++) {
        const uint16_t *left = s->left + part * s->rows->part_size;
        if (s->rows->dtype == ACL_FLOAT16) ADD_PRODUCTS(1)
        if (s->rows->dtype == ACL_BF16) ADD_PRODUCTS(0)
    }

    STORE(0, upper, HC_AMX_WIDTH);
    STORE(1, upper + TILE, HC_AMX_WIDTH);
    STORE(2, lower, HC_AMX_WIDTH);
    STORE(3, lower + TILE, HC_AMX_WIDTH);
}
#else
#define has_unit(dtype) false
#define claim_tiles() __builtin_unreachable()
#define release_tiles() __builtin_unreachable()
#define multiply_on_unit(s) __builtin_unreachable()
#endif

/* The unit's twin. */
static void multiply_plainly(const square *s) {
    void (*load)(void *, const void *, int64_t, int64_t) =
        hc_simd_get()->load[HC_F32][s->rows->dtype];
    for (int64_t row = 0; row < HC_AMX_STEP && !s->accumulates; row++)
        memset(s->sums + row * HC_AMX_WIDTH, 0, HC_AMX_STEP * sizeof(float));

    for (int part = 0; part < s->rows->parts; part++) {
        for (int64_t p = 0; p < round_to_step(s->depth); p++) {
            float left[HC_AMX_STEP], right[HC_AMX_STEP];
            load(left, s->left + part * s->rows->part_size + p, s->rows->pitch, HC_AMX_STEP);
            load(right, s->right + p / 2 * PANEL_PITCH + p % 2, 2, HC_AMX_STEP);
            for (int64_t row = 0; row < HC_AMX_STEP; row++)
                for (int64_t i = 0; i < HC_AMX_STEP; i++)
                    s->sums[row * HC_AMX_WIDTH + i] += left[row] * right[i];
        }
    }
}

bool hc_amx_has(hc_dtype dtype) {
    if (dtype != ACL_FLOAT16 && dtype != ACL_BF16) return false;
    return hc_settings_get()->twin == HC_ISA_AMX || has_unit(dtype);
}

/* ---- The left factor ---- */

hc_amx_rows hc_amx_layout(hc_dtype dtype, int64_t rows, int64_t depth, int parts) {
    /* An odd number of cache lines, so that rows do not share cache sets. */
    int64_t pitch = round_to_step(depth) | HC_AMX_STEP;
    return (hc_amx_rows){.dtype = dtype,
                         .rows = rows,
                         .depth = depth,
                         .pitch = pitch,
                         .part_size = pitch * round_to_step(rows),
                         .parts = parts};
}

int64_t hc_amx_bytes(const hc_amx_rows *rows) {
    return rows->part_size * rows->parts * (int64_t)sizeof *rows->data;
}

void hc_amx_set(const hc_amx_rows *rows, int64_t row, int64_t at, const void *from, hc_dtype dtype,
                int64_t count) {
    uint16_t *to = rows->data + row * rows->pitch + at;
    if (rows->parts == 1) {
        hc_convert(to, rows->dtype, 1, from, dtype, 1, count);
        return;
    }

    assert(dtype == ACL_FLOAT && count <= HC_LONGEST_PIECE);
    const hc_simd *simd = hc_simd_get();
    float rest[HC_LONGEST_PIECE];
    memcpy(rest, from, (size_t)count * sizeof *rest);
    for (int part = 0; part < rows->parts; part++) {
        if (rows->dtype == ACL_BF16)
            simd->split_bf16(to + part * rows->part_size, rest, count);
        else
            simd->split_f16(to + part * rows->part_size, rest, count);
    }
}

void hc_amx_pad(const hc_amx_rows *rows) {
    size_t bytes = (size_t)(round_to_step(rows->depth) - rows->depth) * sizeof *rows->data;
    for (int part = 0; part < rows->parts && bytes; part++)
        for (int64_t row = 0; row < rows->rows; row++)
            memset(rows->data + part * rows->part_size + row * rows->pitch + rows->depth, 0, bytes);
}

/* ---- The right factor ---- */

static void pack_part(uint16_t *panel, const hc_matrix *m, hc_right_part part) {
    const hc_simd *simd = hc_simd_get();
    const int64_t down = m->strides[HC_DEPTH_AXIS], across = m->strides[HC_COLUMN_AXIS];
    const uint16_t *from = (const uint16_t *)m->data + part.row * down + part.column * across;
    if (part.depth % HC_AMX_STEP || part.columns < HC_AMX_WIDTH)
        memset(panel, 0, (size_t)round_to_step(part.depth) * HC_AMX_WIDTH * sizeof *panel);

    int64_t done = part.depth / 2 * 2;
    if (down == 1 && across % 2 == 0 && (uintptr_t)from % 4 == 0) {
        /* Neighbours in depth stay together, as one 32-bit element. */
        simd->transpose[2](panel, HC_AMX_WIDTH, from, across / 2, part.depth / 2, part.columns);
    } else if (across == 1) {
        for (int64_t p = 0; p < done; p += 2)
            simd->interleave(panel + p * HC_AMX_WIDTH, from + p * down, from + (p + 1) * down,
                             part.columns);
    } else {
        done = 0;
    }
    for (int64_t p = done; p < part.depth; p++)
        simd->move[1](panel + p / 2 * PANEL_PITCH + p % 2, 2, from + p * down, across,
                      part.columns);
}

int64_t hc_amx_packed_size(int64_t columns, int64_t depth) {
    return hc_divide_up(columns, HC_AMX_WIDTH) * HC_AMX_WIDTH * round_to_step(depth);
}

hc_status hc_amx_pack(void *packed, hc_dtype dtype, const hc_tensor *matrix, int column_axis) {
    assert(hc_extent(matrix, 0, column_axis) == 1);
    int64_t columns = matrix->dims[column_axis];
    int64_t depth = hc_extent(matrix, column_axis + 1, matrix->rank);
    uint16_t *rounded = hc_alloc_array((size_t)(HC_AMX_WIDTH * depth), sizeof *rounded);
    if (!rounded) return HC_NO_MEMORY;

    for (int64_t column = 0; column < columns; column += HC_AMX_WIDTH) {
        hc_right_part part = {.depth = depth, .columns = HC_MIN(HC_AMX_WIDTH, columns - column)};
        hc_tensor from = hc_view_range(matrix, column_axis, column, part.columns);
        hc_tensor to = hc_dense_like(&from, dtype);
        to.data = rounded;
        hc_transfer(&to, &from);

        hc_matrix by_columns = {.data = rounded, .dtype = dtype, .strides = {1, depth}};
        pack_part((uint16_t *)packed + column * round_to_step(depth), &by_columns, part);
    }
    hc_free(rounded);
    return HC_OK;
}

/* ---- Multiplying ---- */

static void multiply_panel(float *sums, const hc_amx_rows *rows, const uint16_t *panel,
                           hc_right_part part, bool uses_unit) {
    for (int64_t row = 0; row < rows->rows; row += HC_AMX_STEP) {
        for (int64_t column = 0; column < part.columns; column += HC_AMX_STEP) {
            square s = {.sums = sums + row * HC_AMX_WIDTH + column,
                        .rows = rows,
                        .left = rows->data + row * rows->pitch + part.row,
                        .right = panel + 2 * column,
                        .depth = part.depth,
                        .accumulates = part.row > 0};
            if (uses_unit)
                multiply_on_unit(&s);
            else
                multiply_plainly(&s);
        }
    }
}

void hc_amx_multiply(float *sums, const hc_amx_rows *rows, const hc_right *right, int64_t column,
                     int64_t columns, void *scratch) {
    bool uses_unit = has_unit(rows->dtype);
    if (uses_unit) claim_tiles();

    hc_right_part part = {.depth = rows->depth, .column = column, .columns = columns};
    if (right->packed_depth) {
        assert(right->packed_depth == rows->depth);
        const uint16_t *panel =
            (const uint16_t *)right->values.data + column * round_to_step(rows->depth);
        multiply_panel(sums, rows, panel, part, uses_unit);
    } else {
        for (; part.row < rows->depth; part.row += part.depth) {
            part.depth = HC_MIN(HC_AMX_PIECE_DEPTH, rows->depth - part.row);
            pack_part(scratch, &right->values, part);
            multiply_panel(sums, rows, scratch, part, uses_unit);
        }
    }

    if (uses_unit) release_tiles();
}
