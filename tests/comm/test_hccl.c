/* Communicators and their lifetimes, with one thread driving every rank. The Python tests check
 * every operation's values, and have the ranks in processes of their own. */
#include <dlfcn.h>
#include <errno.h>

#include "base/wait.h"
#include "census.h"
#include "hccl/hccl.h"
#include "support.h"

enum { RANKS = 3, COUNT = 6, BYTES = COUNT * sizeof(int32_t) };
#define INT32 HCCL_DATA_TYPE_INT32
#define SUM HCCL_REDUCE_SUM
#define EACH_RANK for (int r = 0; r < RANKS && aclrtSetCurrentContext(contexts[r]) == 0; r++)

static aclrtContext contexts[RANKS];
static aclrtStream streams[RANKS];
static HcclComm comms[RANKS];
static int32_t *data[RANKS];

static void connect_ranks(void) {
    OK(HcclCommInitAll(RANKS, (int32_t[]){0, 1, 2}, comms));
}

static void destroy_comms(void) {
    EACH_RANK
        OK(HcclCommDestroy(comms[r]));
}

/* Rank r has 10 * r + i at place i. */
static void reset_data(void) {
    EACH_RANK {
        int32_t values[COUNT];
        for (int i = 0; i < COUNT; i++) values[i] = 10 * r + i;
        OK(aclrtMemcpy(data[r], BYTES, values, BYTES, ACL_MEMCPY_HOST_TO_DEVICE));
    }
}

static int start_ranks(void **state) {
    (void)state;
    for (int r = 0; r < RANKS; r++) {
        OK(aclrtCreateContext(&contexts[r], r));
        OK(aclrtCreateStream(&streams[r]));
        OK(aclrtMalloc((void **)&data[r], BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    }
    connect_ranks();
    reset_data();
    return 0;
}

static int stop_ranks(void **state) {
    (void)state;
    EACH_RANK {
        HcclCommDestroy(comms[r]); /* the test may have done so */
        OK(aclrtFree(data[r]));
        OK(aclrtDestroyStreamForce(streams[r]));
        OK(aclrtDestroyContext(contexts[r]));
    }
    return 0;
}

static void all_reduce(int r) {
    OK(HcclAllReduce(data[r], data[r], COUNT, INT32, SUM, comms[r], streams[r]));
}

/* It writes over its input, so it needs memory of its own. */
static void all_to_all(int r) {
    OK(HcclAlltoAll(data[r], 2, INT32, data[r], 2, INT32, comms[r], streams[r]));
}

static int32_t value_at(int r, int place) {
    int32_t value;
    OK(aclrtSynchronizeStream(streams[r]));
    OK(aclrtMemcpy(&value, sizeof value, data[r] + place, sizeof value, ACL_MEMCPY_DEVICE_TO_HOST));
    return value;
}

TEST(a_call_returns_at_once_and_its_stream_waits) {
    EACH_RANK
        if (r < 2) all_reduce(r);
    usleep(20000);
    assert_false(is_idle(streams[0]));
    all_reduce(2);
    EACH_RANK
        assert_int_equal(value_at(r, 5), 45);
}

TEST(queued_work_outlives_the_handle) {
    EACH_RANK {
        all_reduce(r);
        OK(HcclCommDestroy(comms[r]));
    }
    EACH_RANK
        assert_int_equal(value_at(r, 1), 33);
    FAILS(HcclBarrier(comms[0], streams[0]), HCCL_E_PARA, "communicator");
}

static void dawdle(void *unused) {
    (void)unused;
    usleep(30000);
}

TEST(collectives_keep_the_order_of_their_calls_across_streams) {
    aclrtStream second[RANKS] = {0};
    EACH_RANK {
        OK(aclrtCreateStream(&second[r]));
        if (r == 0) OK(aclrtLaunchHostFunc(streams[r], dawdle, NULL));
        OK(HcclBroadcast(data[r], 1, INT32, 2, comms[r], streams[r]));
        OK(HcclAllReduce(data[r] + 1, data[r] + 1, 1, INT32, SUM, comms[r], second[r]));
    }
    EACH_RANK
        OK(aclrtDestroyStream(second[r]));
    EACH_RANK
        assert_true(value_at(r, 0) == 20 && value_at(r, 1) == 33);
}

static void expect_disagreement(const char *words) {
    EACH_RANK {
        HcclResult health;
        FAILS(aclrtSynchronizeStream(streams[r]), ACL_ERROR_RT_PARAM_INVALID, words);
        OK(HcclGetCommAsyncError(comms[r], &health));
        assert_int_equal(health, HCCL_E_PARA);
        all_reduce(r);
        FAILS(aclrtSynchronizeStream(streams[r]), ACL_ERROR_RT_PARAM_INVALID, words);
    }
    destroy_comms();
    connect_ranks();
}

TEST(every_kind_of_disagreement_is_named) {
    EACH_RANK
        OK(HcclAllReduce(data[r], data[r], 1, r ? INT32 : HCCL_DATA_TYPE_FP32, SUM, comms[r],
                         streams[r]));
    expect_disagreement("rank 0 called HcclAllReduce(count=1, type=fp32, op=sum), but rank");
    EACH_RANK
        OK(HcclAllReduce(data[r], data[r], 1, INT32, r ? SUM : HCCL_REDUCE_MIN, comms[r],
                         streams[r]));
    expect_disagreement("op=min");
    EACH_RANK
        OK(HcclBroadcast(data[r], 1, INT32, r == 2, comms[r], streams[r]));
    expect_disagreement("rank 2 called HcclBroadcast(count=1, type=int32, root=1)");
    EACH_RANK
        if (r == 1)
            OK(HcclBarrier(comms[r], streams[r]));
        else
            all_reduce(r);
    expect_disagreement("rank 1 called HcclBarrier");
    uint64_t ones[] = {1, 1, 1}, wrong[] = {1, 2, 1}, places[] = {0, 1, 3};
    EACH_RANK
        OK(HcclAlltoAllV(data[r], ones, places, INT32, data[r], r == 2 ? wrong : ones, places,
                         INT32, comms[r], streams[r]));
    expect_disagreement("to send count=1 to rank 2, but rank 2 called HcclAlltoAllV(type=int32) to "
                        "receive count=2 from rank 1");
    OK(HcclSend(data[0], 2, INT32, 1, comms[0], streams[0]));
    OK(HcclRecv(data[1], 3, INT32, 0, comms[1], streams[1]));
    all_reduce(2);
    expect_disagreement("rank 1 called HcclRecv(type=int32) to receive count=3 from rank 0");
}

TEST(aborting_a_stream_frees_the_other_ranks) {
    EACH_RANK
        if (r < 2) all_reduce(r);
    usleep(50000);
    OK(aclrtSetCurrentContext(contexts[0]));
    OK(aclrtStreamAbort(streams[0]));
    OK(aclrtSetCurrentContext(contexts[1]));
    FAILS(aclrtSynchronizeStream(streams[1]), ACL_ERROR_RT_SUSPECT_REMOTE_ERROR, "rank 0 aborted");
}

TEST(a_collective_that_is_dropped_frees_the_other_ranks) {
    EACH_RANK {
        if (r == 0) block(streams[0]);
        if (r < 2) all_reduce(r);
    }
    OK(aclrtSetCurrentContext(contexts[0]));
    OK(aclrtStreamAbort(streams[0]));
    OK(aclrtSetCurrentContext(contexts[1]));
    FAILS(aclrtSynchronizeStream(streams[1]), ACL_ERROR_RT_SUSPECT_REMOTE_ERROR,
          "rank 0 aborted or stopped its stream before HcclAllReduce");
}

TEST(bad_arguments_are_refused) {
    HcclComm comm = comms[0], made;
    aclrtStream stream = streams[0];
    void *x = data[0];
    FAILS(HcclAllReduce(NULL, x, 1, INT32, SUM, comm, stream), HCCL_E_PTR, "sendBuf is NULL");
    FAILS(HcclAllReduce(x, x, 1, INT32, SUM, NULL, stream), HCCL_E_PTR, "communicator");
    FAILS(HcclAllReduce(x, &made, 1, INT32, SUM, comm, stream), HCCL_E_PARA, "recvBuf: ");
    FAILS(HcclAllReduce(x, x, 4096, INT32, SUM, comm, stream), HCCL_E_PARA, "sendBuf: ");
    FAILS(HcclAllGather(x, x, UINT64_MAX / 2, INT32, comm, stream), HCCL_E_PARA, "too large");
    FAILS(HcclAllReduce(x, x, 1, 13, SUM, comm, stream), HCCL_E_PARA, "13 is not a data type");
    FAILS(HcclAllReduce(x, x, 1, INT32, 4, comm, stream), HCCL_E_PARA, "4 is not a reduction");
    FAILS(HcclAllReduce(x, x, 1, HCCL_DATA_TYPE_HIF8, SUM, comm, stream), HCCL_E_NOT_SUPPORT,
          "hif8");
    FAILS(HcclBroadcast(x, 1, INT32, 3, comm, stream), HCCL_E_PARA, "root is 3");
    FAILS(HcclSend(x, 1, INT32, 3, comm, stream), HCCL_E_PARA, "peer is rank 3");
    FAILS(HcclBarrier(comm, streams[1]), HCCL_E_PARA, "the stream is on device 1");
    FAILS(HcclGroupEnd(), HCCL_E_PARA, "no group");
    FAILS(HcclCommInitAll(2, (int32_t[]){1, 1}, &made), HCCL_E_PARA, "twice");
    FAILS(HcclCreateSubCommConfig(&comm, 2, (uint32_t[]){1, 0}, 7, 0, NULL, &made), HCCL_E_PARA,
          "this is rank 0");
    FAILS(HcclCommInitClusterInfo("/no/such/table", 0, &made), HCCL_E_OPEN_FILE_FAILURE,
          "/no/such/table");
    FAILS(HcclCommUnsetMemoryRange(comm, x), HCCL_E_NOT_SUPPORT, "cannot map");
}

TEST(a_root_info_needs_its_secret_and_serves_once) {
    HcclRootInfo info = {{0}}, forged;
    HcclCommConfig config = {{0}};
    HcclComm comm;
    char name[COMM_NAME_MAX_LENGTH];
    FAILS(HcclCommInitRootInfo(1, &info, 0, &comm), HCCL_E_PARA, "not from HcclGetRootInfo");
    OK(HcclGetRootInfo(&info));
    assert_string_equal(info.internal, "127.0.0.1");
    forged = info;
    forged.internal[110] ^= 1;
    FAILS(HcclCommInitRootInfo(1, &forged, 0, &comm), HCCL_E_TCP_CONNECT, "refused our secret");
    FAILS(HcclCommInitRootInfo(1, &info, 1, &comm), HCCL_E_PARA, "the rank is 1");
    FAILS(HcclCommInitRootInfoConfig(1, &info, 0, &config, &comm), HCCL_E_PARA,
          "HcclCommConfigInit");
    HcclCommConfigInit(&config);
    memcpy(config.hcclCommName, "mine", 5);
    OK(HcclCommInitRootInfoConfig(1, &info, 0, &config, &comm));
    OK(HcclGetCommName(comm, name));
    assert_string_equal(name, "mine");
    OK(HcclCommDestroy(comm));
}

static aclmdlRI graphs[RANKS];

static void capture_and_replay(void) {
    reset_data();
    EACH_RANK {
        OK(aclmdlRICaptureBegin(streams[r], ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
        all_to_all(r);
        all_to_all(r);
        all_reduce(r);
        OK(aclmdlRICaptureEnd(streams[r], &graphs[r]));
        for (int i = 0; i < 2; i++) OK(aclmdlRIExecuteAsync(graphs[r], streams[r]));
    }
    /* The first replay leaves 30 + 3 * i everywhere. The second swaps there and back, and sums. */
    EACH_RANK
        assert_int_equal(value_at(r, 4), 3 * 42);
}

/* Two sums that look alike, on parallel branches. Rank 0 reaches the later call first. */
static void capture_two_branches(int r, aclrtStream branch, aclrtEvent fork, aclrtEvent join) {
    OK(aclmdlRICaptureBegin(streams[r], ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    OK(aclrtRecordEvent(fork, streams[r]));
    OK(aclrtStreamWaitEvent(branch, fork));
    OK(aclrtLaunchHostFunc(r == 0 ? streams[r] : branch, dawdle, NULL));
    OK(HcclAllReduce(data[r], data[r], 1, INT32, SUM, comms[r], streams[r]));
    OK(HcclAllReduce(data[r] + 1, data[r] + 1, 1, INT32, SUM, comms[r], branch));
    OK(aclrtRecordEvent(join, branch));
    OK(aclrtStreamWaitEvent(streams[r], join));
    OK(aclmdlRICaptureEnd(streams[r], &graphs[r]));
}

TEST(captured_collectives_keep_the_order_of_their_calls) {
    EACH_RANK {
        aclrtStream branch;
        aclrtEvent fork, join;
        OK(aclrtCreateStream(&branch));
        OK(aclrtCreateEvent(&fork));
        OK(aclrtCreateEvent(&join));
        capture_two_branches(r, branch, fork, join);
        OK(aclrtDestroyEvent(fork));
        OK(aclrtDestroyEvent(join));
        OK(aclrtDestroyStream(branch));
    }
    EACH_RANK
        for (int i = 0; i < 2; i++) OK(aclmdlRIExecuteAsync(graphs[r], streams[r]));
    EACH_RANK {
        assert_int_equal(value_at(r, 0), 3 * 30);
        assert_int_equal(value_at(r, 1), 3 * 33);
        OK(aclmdlRIDestroy(graphs[r]));
    }
}

static void destroy_graphs(void) {
    EACH_RANK
        OK(aclmdlRIDestroy(graphs[r]));
}

static void sum_at(int r, int place, aclrtStream stream) {
    OK(HcclAllReduce(data[r] + place, data[r] + place, 1, INT32, SUM, comms[r], stream));
}

static void expect_both_sums(void) {
    EACH_RANK {
        OK(aclrtSynchronizeDevice());
        assert_int_equal(value_at(r, 0), 30);
        assert_int_equal(value_at(r, 1), 33);
    }
}

/* Rank 0 reaches the later of two like sums first, and the others the earlier. */
TEST(a_replay_keeps_its_place_among_the_other_collectives) {
    for (int replays_first = 0; replays_first <= 1; replays_first++) {
        aclrtStream second[RANKS] = {0};
        reset_data();
        EACH_RANK {
            OK(aclrtCreateStream(&second[r]));
            OK(aclmdlRICaptureBegin(streams[r], ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
            sum_at(r, 0, streams[r]);
            OK(aclmdlRICaptureEnd(streams[r], &graphs[r]));
        }
        EACH_RANK {
            OK(aclrtLaunchHostFunc((r == 0) == replays_first ? streams[r] : second[r], dawdle,
                                   NULL));
            if (replays_first) OK(aclmdlRIExecuteAsync(graphs[r], streams[r]));
            sum_at(r, 1, second[r]);
            if (!replays_first) OK(aclmdlRIExecuteAsync(graphs[r], streams[r]));
        }
        expect_both_sums();
        EACH_RANK
            OK(aclrtDestroyStream(second[r]));
        destroy_graphs();
    }
}

/* The branch's sum is called first, though the first stream's segment began before it. */
static aclrtTaskGrp capture_group_on_a_branch(int r) {
    aclrtStream branch;
    aclrtEvent event;
    aclrtTaskGrp group;
    OK(aclrtCreateStream(&branch));
    OK(aclrtCreateEvent(&event));

    OK(aclmdlRICaptureBegin(streams[r], ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    OK(aclrtRecordEvent(event, streams[r]));
    OK(aclrtStreamWaitEvent(branch, event));
    OK(aclrtLaunchHostFunc(r == 0 ? streams[r] : branch, dawdle, NULL));
    OK(aclmdlRICaptureTaskGrpBegin(branch));
    sum_at(r, 2, branch);
    OK(aclmdlRICaptureTaskGrpEnd(branch, &group));
    sum_at(r, 1, streams[r]);
    OK(aclrtRecordEvent(event, branch));
    OK(aclrtStreamWaitEvent(streams[r], event));
    OK(aclmdlRICaptureEnd(streams[r], &graphs[r]));

    OK(aclrtDestroyEvent(event));
    OK(aclrtDestroyStream(branch));
    return group;
}

TEST(a_collective_in_a_task_group_keeps_its_place_through_an_update) {
    for (int launches_first = 0; launches_first <= 1; launches_first++) {
        reset_data();
        EACH_RANK {
            aclrtTaskGrp group = capture_group_on_a_branch(r);
            gate *g = block(streams[r]);
            if (launches_first) OK(aclmdlRIExecuteAsync(graphs[r], streams[r]));
            OK(aclmdlRICaptureTaskUpdateBegin(NULL, group));
            sum_at(r, 0, NULL);
            OK(aclmdlRICaptureTaskUpdateEnd(NULL));
            OK(aclrtSynchronizeStream(NULL));
            if (!launches_first) OK(aclmdlRIExecuteAsync(graphs[r], streams[r]));
            open_gate(g);
        }
        expect_both_sums();
        destroy_graphs();
    }
}

TEST(an_update_cannot_add_a_collective_to_a_replay_under_way) {
    aclrtTaskGrp group;
    OK(aclrtSetCurrentContext(contexts[0]));
    OK(aclmdlRICaptureBegin(streams[0], ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    OK(aclmdlRICaptureTaskGrpBegin(streams[0]));
    fill(data[0], 0, 1, streams[0]);
    OK(aclmdlRICaptureTaskGrpEnd(streams[0], &group));
    OK(aclmdlRICaptureEnd(streams[0], &graphs[0]));

    gate *g = block(streams[0]);
    OK(aclmdlRIExecuteAsync(graphs[0], streams[0]));
    OK(aclmdlRICaptureTaskUpdateBegin(NULL, group));
    sum_at(0, 0, NULL);
    OK(aclmdlRICaptureTaskUpdateEnd(NULL));
    OK(aclrtSynchronizeStream(NULL));
    open_gate(g);
    FAILS(aclrtSynchronizeStream(streams[0]), ACL_ERROR_RT_FEATURE_NOT_SUPPORT_UPDATE_OP,
          "launched without it");
    OK(aclmdlRIDestroy(graphs[0]));
}

static bool always(void) {
    return true;
}

TEST(waiting_for_ranks_to_join_can_be_interrupted) {
    HcclRootInfo info;
    HcclComm comm;
    OK(HcclGetRootInfo(&info));
    hc_host_wait_set_interrupt_check(always);
    FAILS(HcclCommInitRootInfo(2, &info, 0, &comm), HCCL_E_AGAIN, "interrupted");
    OK(aclrtSetCurrentContext(contexts[1]));
    FAILS(HcclCreateSubCommConfig(&comms[1], 2, (uint32_t[]){0, 1}, 7, 1, NULL, &comm),
          HCCL_E_AGAIN, "interrupted");
    hc_host_wait_set_interrupt_check(NULL);
}

TEST(a_graph_whose_communicator_is_gone_cannot_run) {
    capture_and_replay();
    OK(aclrtSetCurrentContext(contexts[0]));
    gate *g = block(streams[0]);
    OK(aclmdlRIExecuteAsync(graphs[0], streams[0]));
    OK(HcclCommDestroy(comms[0]));
    FAILS(aclmdlRIExecuteAsync(graphs[0], streams[0]), ACL_ERROR_RT_INVALID_HANDLE, "communicator");
    open_gate(g);
    FAILS(aclrtSynchronizeStream(streams[0]), ACL_ERROR_RT_INVALID_HANDLE,
          "communicator has been destroyed");
    destroy_graphs();
}

typedef struct usage {
    int64_t descriptors, mappings, heap;
} usage;

static usage measure(void) {
    usleep(100000); /* for the threads that are ending */
    return (usage){read_gauge(DESCRIPTORS), read_gauge(MAPPINGS), read_gauge(HEAP_BYTES)};
}

TEST(a_thousand_rounds_in_both_orders_leave_nothing) {
    enum { WARM_UP = 100, ROUNDS = 1000 };
    usage before = {0};
    for (int round = 0; round < WARM_UP + 2 * ROUNDS; round++) {
        if (round == WARM_UP) before = measure();
        capture_and_replay();
        if (round % 2) destroy_graphs();
        destroy_comms();
        if (round % 2 == 0) destroy_graphs();
        connect_ranks();
    }
    usage after = measure();
    assert_int_equal(after.descriptors, before.descriptors);
#if !defined(__SANITIZE_ADDRESS__) &&                                                              \
    !defined(__SANITIZE_THREAD__) /* they have heaps of their own */
    /* Threads' stacks and caches come and go. A leak of one small block a round would be more. */
    assert_in_range(after.mappings, 0, before.mappings + 24);
    assert_in_range(after.heap, 0, before.heap + (size_t)ROUNDS * 2 * RANKS * 16);
#endif
}

static _Thread_local int unmaps, failing_unmap;

int munmap(void *address, size_t size);
int munmap(void *address, size_t size) {
    int (*real)(void *, size_t);
    *(void **)&real = dlsym(RTLD_NEXT, "munmap");
    if (size != (size_t)getpagesize() || ++unmaps != failing_unmap) return real(address, size);
    errno = ENOMEM;
    return -1;
}

TEST(what_cannot_be_released_is_reported_and_kept) {
    HcclResult health;
    capture_and_replay();
    unmaps = 0;
    failing_unmap = 1;
    OK(aclmdlRIDestroy(graphs[0]));
    assert_int_equal(unmaps, 2); /* the second was still released */
    OK(HcclGetCommAsyncError(comms[0], &health));
    FAILS(health, HCCL_E_MEMORY, "kept until the communicator is destroyed");
    EACH_RANK
        all_reduce(r);
    EACH_RANK
        assert_int_equal(value_at(r, 4), 9 * 42);
    OK(HcclCommDestroy(comms[0]));
    assert_int_equal(unmaps, 3);
    EACH_RANK
        if (r) OK(aclmdlRIDestroy(graphs[r]));
}

#undef CASE
#define CASE(name) cmocka_unit_test_setup_teardown(name, start_ranks, stop_ranks)
SUITE(CASE(a_call_returns_at_once_and_its_stream_waits), CASE(queued_work_outlives_the_handle),
      CASE(collectives_keep_the_order_of_their_calls_across_streams),
      CASE(every_kind_of_disagreement_is_named), CASE(aborting_a_stream_frees_the_other_ranks),
      CASE(a_collective_that_is_dropped_frees_the_other_ranks), CASE(bad_arguments_are_refused),
      CASE(a_root_info_needs_its_secret_and_serves_once),
      CASE(captured_collectives_keep_the_order_of_their_calls),
      CASE(a_replay_keeps_its_place_among_the_other_collectives),
      CASE(a_collective_in_a_task_group_keeps_its_place_through_an_update),
      CASE(an_update_cannot_add_a_collective_to_a_replay_under_way),
      CASE(a_graph_whose_communicator_is_gone_cannot_run),
      CASE(a_thousand_rounds_in_both_orders_leave_nothing),
      CASE(what_cannot_be_released_is_reported_and_kept),
      CASE(waiting_for_ranks_to_join_can_be_interrupted))
