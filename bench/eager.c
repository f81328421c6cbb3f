/* What an aclnn call costs apart from its arithmetic. Prints nanoseconds for planning and for
 * launching, as the medians of several rounds.
 * usage: bench_eager add | bench_eager split PARTS */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_split_with_size.h"
#include "measure.h"

enum { ROUNDS = 31, ADDS_IN_A_ROUND = 500, ELEMENTS = 4 };

typedef struct phases {
    double plan, launch;
} phases;

static aclrtStream stream;

static aclTensor *vector(int64_t count, float *memory) {
    return aclCreateTensor(&count, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, &count, 1, memory);
}

static float *allocate(int64_t count) {
    void *memory;
    check(aclrtMalloc(&memory, (size_t)count * sizeof(float), ACL_MEM_MALLOC_HUGE_FIRST));
    return memory;
}

static phases add(const aclTensor *x, const aclTensor *y, const aclScalar *alpha, aclTensor *out) {
    phases total = {0};
    for (int i = 0; i < ADDS_IN_A_ROUND; i++) {
        uint64_t size;
        aclOpExecutor *executor;
        double start = now_ns();
        check(aclnnAddGetWorkspaceSize(x, y, alpha, out, &size, &executor));
        double planned = now_ns();
        check(aclnnAdd(NULL, size, executor, stream));
        total.launch += now_ns() - planned;
        total.plan += planned - start;
    }
    return (phases){.plan = total.plan / ADDS_IN_A_ROUND, .launch = total.launch / ADDS_IN_A_ROUND};
}

static void time_adds(phases *rounds) {
    aclTensor *x = vector(ELEMENTS, allocate(ELEMENTS)), *y = vector(ELEMENTS, allocate(ELEMENTS));
    aclTensor *out = vector(ELEMENTS, allocate(ELEMENTS));
    aclScalar *alpha = aclCreateScalar(&(float){1}, ACL_FLOAT);
    for (int round = 0; round < ROUNDS; round++) {
        rounds[round] = add(x, y, alpha, out);
        check(aclrtSynchronizeStream(stream));
    }
}

static void time_splits(int64_t parts, phases *rounds) {
    const aclTensor **members = calloc((size_t)parts, sizeof(aclTensor *));
    int64_t *sizes = calloc((size_t)parts, sizeof *sizes);
    check(!members || !sizes);
    float *results = allocate(parts * ELEMENTS);
    for (int64_t i = 0; members && sizes && i < parts; i++) {
        members[i] = vector(ELEMENTS, results + i * ELEMENTS);
        sizes[i] = ELEMENTS;
    }
    aclTensor *x = vector(parts * ELEMENTS, allocate(parts * ELEMENTS));
    aclTensorList *out = aclCreateTensorList(members, (uint64_t)parts);
    aclIntArray *split = aclCreateIntArray(sizes, (uint64_t)parts);
    free(members);
    free(sizes);

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t size;
        aclOpExecutor *executor;
        double start = now_ns();
        check(aclnnSplitWithSizeGetWorkspaceSize(x, split, 0, out, &size, &executor));
        double planned = now_ns();
        check(aclnnSplitWithSize(NULL, size, executor, stream));
        rounds[round] = (phases){.plan = planned - start, .launch = now_ns() - planned};
        check(aclrtSynchronizeStream(stream));
    }
}

static int by_total(const void *first, const void *second) {
    const phases *a = first, *b = second;
    double difference = a->plan + a->launch - (b->plan + b->launch);
    return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv) {
    bool adds = argc == 2 && strcmp(argv[1], "add") == 0;
    long parts = argc == 3 && strcmp(argv[1], "split") == 0 ? strtol(argv[2], NULL, 10) : 0;
    if (!adds && parts <= 0) return usage("add | split PARTS");
    check(aclrtSetDevice(0));
    check(aclrtCreateStream(&stream));

    phases rounds[ROUNDS];
    if (adds)
        time_adds(rounds);
    else
        time_splits(parts, rounds);
    qsort(rounds, ROUNDS, sizeof *rounds, by_total);
    printf("%.0f %.0f\n", rounds[ROUNDS / 2].plan, rounds[ROUNDS / 2].launch);
    return 0;
}
