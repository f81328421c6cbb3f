/* Work for the tools' benchmarks. */
#include <stdlib.h>
#include <string.h>

#include "aclnnop/aclnn_add.h"
#include "measure.h"

enum { LENGTH = 4096, BYTES = LENGTH * sizeof(float), ROUND = 100 };

static void *allocate(size_t size) {
    void *memory;
    check(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMemset(memory, size, 1, size));
    return memory;
}

static void add_in_place(void *memory, aclrtStream stream) {
    int64_t length = LENGTH;
    uint64_t size;
    aclOpExecutor *executor;
    aclTensor *x = aclCreateTensor(&length, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, memory);
    aclScalar *one = aclCreateScalar(&(float){1}, ACL_FLOAT);
    check(aclnnInplaceAddGetWorkspaceSize(x, x, one, &size, &executor));
    check(aclnnInplaceAdd(NULL, size, executor, stream));
    check(aclDestroyScalar(one));
    check(aclDestroyTensor(x));
}

int main(int argc, char **argv) {
    if (argc != 4) return usage("bench_workload fills|kernels COUNT OTHER_MEBIBYTES");
    size_t count = strtoul(argv[2], NULL, 10), other = strtoul(argv[3], NULL, 10) << 20;
    check(aclrtSetDevice(0));
    if (other) allocate(other);
    char *memory = allocate(BYTES);

    for (size_t i = 0; i < count; i++) {
        if (strcmp(argv[1], "fills") == 0)
            check(aclrtMemsetAsync(memory + i % 256 * 64, 64, 0, 64, NULL));
        else
            add_in_place(memory, NULL);
        if (i % ROUND == 0) check(aclrtSynchronizeStream(NULL));
    }
    check(aclrtSynchronizeStream(NULL));
    check(aclrtResetDevice(0));
    return EXIT_SUCCESS;
}
