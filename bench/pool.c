/* The pool's speed beside malloc, and its waste on a model's allocation trace. */
#include "hostcann/pool.h"

#include <stdio.h>
#include <stdlib.h>

#include "graph/exec/model.h"
#include "measure.h"

enum { PAIRS = 200000, SIZES = 8 };

static aclrtStream stream;
static hcPool few, many;

static double allocate_and_release(hcPool pool) {
    double start = now_ns();
    for (size_t i = 0; i < PAIRS; i++) {
        hcBlock block;
        check(hcPoolAlloc(pool, 512 * (1 + i % SIZES), stream, &block));
        check(hcBlockRelease(block, stream));
    }
    return (now_ns() - start) / PAIRS;
}

static double with_few(void) {
    return allocate_and_release(few);
}

static double with_many(void) {
    return allocate_and_release(many);
}

static double with_malloc(void) {
    double start = now_ns();
    for (size_t i = 0; i < PAIRS; i++) {
        void *volatile block = malloc(16 * (1 + i % SIZES));
        free(block);
    }
    return (now_ns() - start) / PAIRS;
}

/* Also leaves one cached block of each size, among the live ones. */
static hcPool pool_with_live_blocks(size_t count) {
    hcPool pool;
    hcBlock block, spares[SIZES];
    check(hcPoolCreate(&pool));
    for (size_t spare = 0; spare < SIZES; spare++) {
        for (size_t i = 0; i < count / SIZES; i++)
            check(hcPoolAlloc(pool, 512 * (1 + i % SIZES), stream, &block));
        check(hcPoolAlloc(pool, 512 * (1 + spare), stream, &spares[spare]));
    }
    for (size_t spare = 0; spare < SIZES; spare++) check(hcBlockRelease(spares[spare], stream));
    return pool;
}

/* Allocates each work buffer at its first step, and releases it after its last. */
static void run_trace(const hc_plan *plan, hcPool pool, hcBlock *blocks) {
    for (size_t step = 0; step < plan->steps.count; step++) {
        for (size_t i = 0; i < plan->buffers.count; i++) {
            const hc_buffer *b = &plan->buffers.items[i];
            if (b->slot == HC_SLOT_WORK && b->first_step == step)
                check(hcPoolAlloc(pool, b->size, stream, &blocks[i]));
        }
        for (size_t i = 0; i < plan->buffers.count; i++) {
            const hc_buffer *b = &plan->buffers.items[i];
            if (b->slot == HC_SLOT_WORK && b->last_step == step)
                check(hcBlockRelease(blocks[i], stream));
        }
    }
}

static void measure_waste(const char *path) {
    hc_om *om;
    hc_graph *graph;
    hc_plan plan = {0};
    hcPool pool;
    hcPoolStats stats;
    check(hc_om_open_file(path, &om));
    check(hc_om_read_graph(om, 0, &graph));
    check(hc_plan_graph(graph, 1, NULL, &plan));

    check(hcPoolCreate(&pool));
    hcBlock *blocks = calloc(plan.buffers.count, sizeof(hcBlock));
    for (int run = 0; run < 10; run++) run_trace(&plan, pool, blocks);
    free(blocks);

    check(hcPoolGetStats(pool, &stats));
    printf("\nTen runs of the model's allocation trace: peak live %.2f MiB, peak reserved %.2f "
           "MiB, ratio %.3f\n",
           (double)stats.peakInUse / 0x1p20, (double)stats.peakReserved / 0x1p20,
           (double)stats.peakReserved / (double)stats.peakInUse);
}

int main(int argc, char **argv) {
    if (argc != 2) return usage("bench_pool MODEL.om");
    check(aclrtSetDevice(0));
    check(aclrtCreateStream(&stream));
    few = pool_with_live_blocks(1000);
    many = pool_with_live_blocks(100000);
    print_header("Peer");
    compare("Allocate and release, beside glibc's small malloc and free", with_few, with_malloc);
    compare("The same with 100,000 live blocks, beside 1,000", with_many, with_few);
    measure_waste(argv[1]);
    return 0;
}
