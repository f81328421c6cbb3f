#include "tools/cost.h"

#include <assert.h>
#include <string.h>

#include "base/parallel.h"
#include "memory/pages.h"
#include "ops/linear/product.h"
#include "ops/simd/simd.h"

enum { ATTEMPTS = 5 };

void hc_cache_evict(const void *start, size_t size) {
    for (size_t at = 0; size && at < size + 63; at += 64) {
        const char *line = (const char *)start + HC_MIN(at, size - 1);
#if defined(__x86_64__)
        __builtin_ia32_clflush(line);
#elif defined(__aarch64__)
        __asm__ volatile("dc civac, %0" ::"r"(line) : "memory");
#endif
    }
    atomic_thread_fence(memory_order_seq_cst);
}

static double best_time(hc_parallel_body *body, void *context) {
    int64_t best = INT64_MAX;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int64_t start = hc_now();
        hc_parallel_for(hc_team_size(), INT32_MAX, body, context);
        int64_t taken = hc_now() - start;
        best = HC_MIN(best, taken);
    }
    return (double)best;
}

enum { ROWS = 24, MOST_COLUMNS = 64, DEPTH = 128, REPEATS = 5000 };

static void multiply_in_cache(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_product_kernels *kernels = context;
    _Alignas(64) float panel[DEPTH * MOST_COLUMNS] = {0}, result[MOST_COLUMNS];
    const void *starts[ROWS];
    int64_t offsets[ROWS] = {0};
    for (int row = 0; row < ROWS; row++) starts[row] = hc_zeros;

    hc_strip strip = {.left = {.starts = starts, .runs = 1, .run_length = DEPTH},
                      .panel = panel,
                      .panel_pitch = kernels->tile_columns,
                      .target = {result, offsets, ROWS, kernels->tile_columns, {.alpha = 1}},
                      .prefetch_from = (uintptr_t)panel};
    for (int64_t i = 0; i < (end - begin) * REPEATS; i++) kernels->multiply_strip(&strip);
}

double hc_peak_operations(void) {
    hc_product_kernels kernels = hc_simd_get()->product[HC_F32];
    assert(kernels.tile_columns <= MOST_COLUMNS);
    return 2.0 * ROWS * DEPTH * kernels.tile_columns * REPEATS * hc_team_size() /
           best_time(multiply_in_cache, &kernels);
}

enum { COPIED = 128 << 20 };

static void copy_share(void *memory, int64_t begin, int64_t end, int thread) {
    (void)thread;
    int64_t share = COPIED / hc_team_size();
    memcpy((char *)memory + COPIED + begin * share, (char *)memory + begin * share,
           (size_t)((end - begin) * share));
}

double hc_peak_bandwidth(void) {
    char *memory = hc_pages_map(2 * (size_t)COPIED, 0, true);
    if (!memory) return 0;
    memset(memory, 1, COPIED);
    double time = best_time(copy_share, memory);
    hc_pages_unmap(memory, 2 * (size_t)COPIED);
    return 2.0 * COPIED / time;
}
