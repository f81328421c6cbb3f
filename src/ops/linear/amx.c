#include "ops/linear/amx.h"

#include <pthread.h>
#include <string.h>

#include "base/half.h"
#include "base/settings.h"
#include "ops/transfer.h"

/* A panel is [pairs of rows][columns][2], as the unit wants it. */
enum { DEPTH = 2 * HC_PANEL_DEPTH, PANEL_PITCH = 2 * HC_PANEL_WIDTH, TILE = 16 };

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint32_t usable_dtypes;

static void detect(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18, BF16_BIT = 22, FP16_BIT = 21 };
    unsigned a, b, c, d;
    if (hc_settings_get()->isa_limit < HC_ISA_AMX || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !(d >> BF16_BIT & 1) || syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) != 0)
        return;
    usable_dtypes = HC_TYPE(ACL_BF16);
    if (__get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> FP16_BIT & 1)
        usable_dtypes |= HC_TYPE(ACL_FLOAT16);
}

bool hc_amx_has(hc_dtype dtype) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (dtype != ACL_FLOAT16 && dtype != ACL_BF16) return false;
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
        LOAD(4, left + p, a.pitch);                                                                \
        LOAD(6, right + p * HC_PANEL_WIDTH, PANEL_PITCH);                                          \
        ADD_PRODUCT(is_fp16, 0, 4, 6);                                                             \
        LOAD(7, right + p * HC_PANEL_WIDTH + HC_AMX_STEP, PANEL_PITCH);                            \
        ADD_PRODUCT(is_fp16, 1, 4, 7);                                                             \
        LOAD(5, left + p + TILE * a.pitch, a.pitch);                                               \
        ADD_PRODUCT(is_fp16, 2, 5, 6);                                                             \
        ADD_PRODUCT(is_fp16, 3, 5, 7);                                                             \
    }

static void claim_tiles(void) {
    static const struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" ::"m"(shapes));
}

static void release_tiles(void) {
    __asm__ volatile("tilerelease");
}

/* 32 by 32 results, as four tiles. */
static void multiply_square(hc_block c, hc_amx_block a, const uint16_t *right, int64_t depth,
                            hc_dtype dtype, bool accumulates) {
    float *lower = c.data + TILE * c.pitch;
    if (accumulates) {
        LOAD(0, c.data, c.pitch);
        LOAD(1, c.data + TILE, c.pitch);
        LOAD(2, lower, c.pitch);
        LOAD(3, lower + TILE, c.pitch);
    } else {
        __asm__ volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
    }
    for (int part = 0; part < a.parts; part++) {
        const uint16_t *left = a.data + part * a.part_size;
        if (dtype == ACL_FLOAT16) ADD_PRODUCTS(1)
        if (dtype == ACL_BF16) ADD_PRODUCTS(0)
    }
    STORE(0, c.data, c.pitch);
    STORE(1, c.data + TILE, c.pitch);
    STORE(2, lower, c.pitch);
    STORE(3, lower + TILE, c.pitch);
}
#else
bool hc_amx_has(hc_dtype dtype) {
    (void)dtype;
    return false;
}

#define claim_tiles() __builtin_unreachable()
#define release_tiles() __builtin_unreachable()
#define multiply_square(c, a, right, depth, dtype, accumulates)                                    \
    ((void)(c), (void)(a), (void)(accumulates))
#endif

void hc_amx_pad_row(uint16_t *row, int64_t count) {
    memset(row + count, 0, (size_t)(-count & (HC_AMX_STEP - 1)) * sizeof *row);
}

void hc_amx_set_row(hc_amx_block a, int64_t row, const void *from, int64_t stride, int64_t count) {
    hc_convert(a.data + row * a.pitch, ACL_UINT16, 1, from, ACL_UINT16, stride, count);
    hc_amx_pad_row(a.data + row * a.pitch, count);
}

void hc_amx_split_row(hc_amx_block a, int64_t row, float *from, hc_dtype dtype, int64_t count) {
    const hc_simd *simd = hc_simd_get();
    for (int part = 0; part < a.parts; part++) {
        uint16_t *to = a.data + part * a.part_size + row * a.pitch;
        (dtype == ACL_BF16 ? simd->peel_bf16 : simd->peel_f16)(to, from, count);
        hc_amx_pad_row(to, count);
    }
}

static void pack(uint16_t *panel, const hc_factor *b, int64_t row, int64_t column, int64_t depth,
                 int64_t width) {
    const hc_simd *simd = hc_simd_get();
    const int64_t *strides = b->values.strides;
    const uint16_t *from = (const uint16_t *)b->values.data + (b->first[0] + row) * strides[0] +
                           (b->first[1] + column) * strides[1];
    if (depth % HC_AMX_STEP || width < HC_PANEL_WIDTH)
        memset(panel, 0, hc_round_up((size_t)depth, HC_AMX_STEP) * HC_PANEL_WIDTH * sizeof *panel);
    int64_t done = depth & ~1;
    if (strides[0] == 1 && strides[1] % 2 == 0 && (uintptr_t)from % 4 == 0) {
        simd->transpose[2](panel, HC_PANEL_WIDTH, from, strides[1] / 2, depth / 2, width);
    } else if (strides[1] == 1) {
        for (int64_t p = 0; p < done; p += 2)
            simd->interleave(panel + p * HC_PANEL_WIDTH, from + p * strides[0],
                             from + (p + 1) * strides[0], width);
    } else {
        done = 0;
    }
    for (int64_t p = done; p < depth; p++)
        simd->move[1](panel + p / 2 * PANEL_PITCH + p % 2, 2, from + p * strides[0], strides[1],
                      width);
}

void hc_amx_multiply(hc_block c, hc_amx_block a, int64_t rows, const hc_factor *b, bool accumulates,
                     void *panel) {
    claim_tiles();
    for (int64_t column = 0; column < b->count[1]; column += HC_PANEL_WIDTH) {
        int64_t width = HC_MIN(HC_PANEL_WIDTH, b->count[1] - column);
        for (int64_t first = 0; first < b->count[0]; first += DEPTH) {
            int64_t depth = HC_MIN(DEPTH, b->count[0] - first);
            pack(panel, b, first, column, depth, width);
            for (int64_t row = 0; row < rows; row += HC_AMX_STEP) {
                hc_amx_block left = a;
                left.data += row * a.pitch + first;
                for (int64_t at = 0; at < width; at += HC_AMX_STEP) {
                    hc_block square = {c.data + row * c.pitch + column + at, c.pitch};
                    multiply_square(square, left, (uint16_t *)panel + 2 * at, depth,
                                    b->values.dtype, accumulates || first > 0);
                }
            }
        }
    }
    release_tiles();
}

static void multiply_square_plainly(hc_block c, hc_amx_block a, const uint16_t *right,
                                    int64_t depth) {
    for (int64_t row = 0; row < HC_AMX_STEP; row++) {
        float sums[HC_AMX_STEP] = {0};
        for (int64_t p = 0; p < depth; p++) {
            float factor = hc_bits_float((uint32_t)a.data[row * a.pitch + p] << 16);
            const uint16_t *line = right + p / 2 * PANEL_PITCH + p % 2;
            for (int64_t i = 0; i < HC_AMX_STEP; i++)
                sums[i] += factor * hc_bits_float((uint32_t)line[2 * i] << 16);
        }
        memcpy(c.data + row * c.pitch, sums, sizeof sums);
    }
}

void hc_amx_multiply_packed(hc_block c, hc_amx_block a, int64_t rows, const uint16_t *panel,
                            int64_t depth, int64_t width) {
    bool has_unit = hc_amx_has(ACL_BF16);
    if (has_unit) claim_tiles();
    for (int64_t row = 0; row < rows; row += HC_AMX_STEP, a.data += HC_AMX_STEP * a.pitch) {
        for (int64_t at = 0; at < width; at += HC_AMX_STEP) {
            hc_block square = {c.data + row * c.pitch + at, c.pitch};
            if (has_unit)
                multiply_square(square, a, panel + 2 * at, depth, ACL_BF16, false);
            else
                multiply_square_plainly(square, a, panel + 2 * at, depth);
        }
    }
    if (has_unit) release_tiles();
}
