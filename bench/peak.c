/* What the machine can do at best: GFLOP/s in float32, then GB/s read from memory.
 * usage: bench_peak THREADS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "measure.h"
#include "ops/simd/vector.h"

enum {
    MOST_THREADS = 256,
    ROUNDS = 15,
    STEPS = 1 << 22,
    SUMS = 12,
    STREAMS = 4,
    STREAM_VECTORS = (64 << 20) / sizeof(vector)
};

static volatile float unknown = 0.5F, sink;

static void *multiply_and_add(void *unused) {
    (void)unused;
    vector sums[SUMS], factor = unknown + (vector){0};
    for (int i = 0; i < SUMS; i++) sums[i] = factor + (float)i;
    for (int step = 0; step < STEPS; step++)
        UNROLLED for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * factor + factor;
    for (int i = 1; i < SUMS; i++) sums[0] += sums[i];
    for (int i = 0; i < LANES; i++) sink = sums[0][i];
    return NULL;
}

static void *read_memory(void *share) {
    const vector *memory = share;
    vector sums[STREAMS] = {{0}};
    for (size_t at = 0; at < STREAM_VECTORS; at++)
        UNROLLED for (size_t i = 0; i < STREAMS; i++) sums[i] += memory[i * STREAM_VECTORS + at];
    for (int i = 1; i < STREAMS; i++) sums[0] += sums[i];
    for (int i = 0; i < LANES; i++) sink = sums[0][i];
    return NULL;
}

static double best_time(void *(*work)(void *), vector *memory, int threads) {
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now_ns();
        pthread_t others[MOST_THREADS];
        for (int i = 1; i < threads; i++) {
            vector *share = memory + (size_t)i * STREAMS * STREAM_VECTORS;
            check(pthread_create(&others[i], NULL, work, share));
        }
        work(memory);
        for (int i = 1; i < threads; i++) pthread_join(others[i], NULL);
        best = fmin(best, now_ns() - start);
    }
    return best;
}

int main(int argc, char **argv) {
    int threads = argc == 2 ? atoi(argv[1]) : 0;
    size_t bytes = (size_t)threads * STREAMS * STREAM_VECTORS * sizeof(vector);
    vector *memory = threads > 0 && threads <= MOST_THREADS ? aligned_alloc(2 << 20, bytes) : NULL;
    if (!memory) return usage("bench_peak THREADS");
    madvise(memory, bytes, MADV_HUGEPAGE);
    memset(memory, 0x3c, bytes);

    double operations = 2.0 * LANES * SUMS * STEPS * threads;
    printf("%.1f %.1f\n", operations / best_time(multiply_and_add, memory, threads),
           (double)bytes / best_time(read_memory, memory, threads));
    free(memory);
    return 0;
}
