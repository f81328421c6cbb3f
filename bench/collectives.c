/* A float32 all-reduce between two processes, beside Open MPI's. Each call is waited for. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hccl/hccl.h"
#include "measure.h"

enum { LARGEST = 64 << 20 };

static HcclComm comm;
static aclrtStream stream;
static void *send, *recv; /* device memory is ordinary memory, so both sides use the same pages */
static int count, calls;

static float term(size_t index, int rank) {
    return (float)(index % 1000) + (float)rank;
}

static void ours(void) {
    check(HcclAllReduce(send, recv, (uint64_t)count, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm,
                        stream));
    check(aclrtSynchronizeStream(stream));
}

static void peers(void) {
    MPI_Allreduce(send, recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static double time_calls(void (*call)(void)) {
    MPI_Barrier(MPI_COMM_WORLD);
    memset(recv, 0, count * sizeof(float));
    call();

    double start = now_ns();
    for (int i = 0; i < calls; i++) call();
    double each = (now_ns() - start) / calls;

    size_t last = (size_t)count - 1;
    check(((float *)recv)[last] != term(last, 0) + term(last, 1));
    return each;
}

static double time_ours(void) {
    return time_calls(ours);
}

static double time_peers(void) {
    return time_calls(peers);
}

int main(int argc, char **argv) {
    int rank;
    HcclRootInfo root;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "TCP") == 0) setenv("HOSTCANN_HOST", rank ? "second" : "first", 1);
    if (rank > 0) check(!freopen("/dev/null", "w", stdout));

    check(aclrtSetDevice(rank));
    check(aclrtCreateStream(&stream));
    check(aclrtMalloc(&send, LARGEST, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMalloc(&recv, LARGEST, ACL_MEM_MALLOC_HUGE_FIRST));
    for (size_t i = 0; i < LARGEST / sizeof(float); i++) ((float *)send)[i] = term(i, rank);

    if (rank == 0) check(HcclGetRootInfo(&root));
    MPI_Bcast(&root, sizeof root, MPI_BYTE, 0, MPI_COMM_WORLD);
    check(HcclCommInitRootInfo(2, &root, (uint32_t)rank, &comm));

    print_header("Open MPI");
    static const struct {
        const char *name;
        int bytes, calls;
    } sizes[] = {{"8 bytes", 8, 1000}, {"1 MiB", 1 << 20, 50}, {"64 MiB", LARGEST, 2}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char work[64];
        snprintf(work, sizeof work, "%s, %s", sizes[i].name, argv[1]);
        count = sizes[i].bytes / (int)sizeof(float);
        calls = sizes[i].calls;
        compare(work, time_ours, time_peers);
    }

    check(HcclCommDestroy(comm));
    return MPI_Finalize();
}
