#include <semaphore.h>
#include <sys/resource.h>

#include "runtime/stream.h"
#include "support.h"

TEST(nothing_synchronises_implicitly) {
    aclrtStream stream = new_stream();
    char *memory = new_device(64);
    gate *g = block(stream);
    fill(memory, 5, 64, stream);
    OK(aclrtSynchronizeStream(NULL));
    assert_int_equal(peek(memory), 0);
    assert_false(is_idle(stream));
    FAILS(aclrtSynchronizeStreamWithTimeout(stream, 0), 507046, "timed out");
    FAILS(aclrtSynchronizeDeviceWithTimeout(5), 507046, "timed out");
    open_gate(g);
    OK(aclrtSynchronizeDevice());
    assert_int_equal(peek(memory), 5);
    assert_true(is_idle(stream));
}

static long context_switches(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

TEST(a_thousand_blocked_streams_hold_up_no_other_and_sleep) {
    enum { COUNT = 1000 };
    aclrtStream first = new_stream(), previous = first, free_stream = new_stream();
    uint8_t *chain = new_device(COUNT + 1), *other = new_device(1);
    gate *g = block(first);
    fill(chain, 9, 1, first);
    for (int i = 0; i < COUNT; i++) {
        aclrtStream stream = new_stream();
        follow(stream, previous);
        copy(chain + i + 1, chain + i, 1, stream);
        previous = stream;
    }
    fill(other, 3, 1, free_stream);
    OK(aclrtSynchronizeStream(free_stream));
    assert_int_equal(peek(other), 3);
    assert_false(is_idle(previous));
    open_gate(g);
    OK(aclrtSynchronizeStream(previous));
    assert_int_equal(peek(chain + COUNT), 9);

    usleep(100000);
    long before = context_switches();
    usleep(200000);
    assert_in_range(context_switches() - before, 0, 12); /* polling would be 50 at the least */
}

static void wait_for_post(void *semaphore) {
    sem_wait(semaphore);
}

TEST(blocked_host_functions_hold_up_no_other) {
    enum { COUNT = 40 };
    sem_t semaphore;
    atomic_int calls = 0;
    sem_init(&semaphore, 0, 0);
    for (int i = 0; i < COUNT; i++) {
        aclrtStream stream = new_stream();
        OK(aclrtLaunchHostFunc(stream, wait_for_post, &semaphore));
        OK(aclrtLaunchHostFunc(stream, count_call, &calls));
    }
    OK(aclrtLaunchHostFunc(NULL, count_call, &calls));
    OK(aclrtSynchronizeStream(NULL));
    assert_int_equal(calls, 1);
    for (int i = 0; i < COUNT; i++) sem_post(&semaphore);
    OK(aclrtSynchronizeDevice());
    assert_int_equal(calls, COUNT + 1);
}

typedef struct flood {
    aclrtContext context;
    aclrtStream stream;
    void *memory;
    atomic_int accepted;
} flood;

static void *submit_too_many(void *argument) {
    flood *f = argument;
    aclrtSetCurrentContext(f->context);
    for (int i = 0; i < HC_STREAM_DEPTH + 100; i++)
        f->accepted += aclrtMemsetAsync(f->memory, 1, 1, 1, f->stream) == ACL_SUCCESS;
    return NULL;
}

TEST(a_full_queue_blocks_the_submitter) {
    flood f = {.stream = new_stream(), .memory = new_device(1)};
    pthread_t thread;
    OK(aclrtGetCurrentContext(&f.context));
    gate *g = block(f.stream);
    pthread_create(&thread, NULL, submit_too_many, &f);
    while (f.accepted < HC_STREAM_DEPTH - 1) usleep(1000);
    usleep(20000);
    assert_int_equal(f.accepted, HC_STREAM_DEPTH - 1);
    open_gate(g);
    pthread_join(thread, NULL);
    assert_int_equal(f.accepted, HC_STREAM_DEPTH + 100);
}

TEST(value_waits_compare_as_their_flag_says) {
    const struct {
        uint32_t flag;
        uint64_t value, blocking, passing;
    } cases[] = {
        {ACL_STREAM_WAIT_VALUE_GEQ, 5, 4, UINT64_MAX},
        {ACL_STREAM_WAIT_VALUE_EQ, 5, 6, 5},
        {ACL_STREAM_WAIT_VALUE_AND, 6, 9, 2},
        {ACL_STREAM_WAIT_VALUE_NOR, ~UINT64_C(3), 3, 1},
    };
    aclrtStream waiter = new_stream();
    char *word = new_device(16);
    for (size_t i = 0; i < HC_COUNT(cases); i++) {
        OK(aclrtValueWrite(word, cases[i].blocking, 0, waiter));
        OK(aclrtSynchronizeStream(waiter));
        OK(aclrtValueWait(word, cases[i].value, cases[i].flag, waiter));
        FAILS(aclrtSynchronizeStreamWithTimeout(waiter, 5), 507046, "timed out");
        OK(aclrtValueWrite(word, cases[i].passing, 0, NULL));
        OK(aclrtSynchronizeStream(waiter));
    }
    FAILS(aclrtValueWait(word + 4, 0, 0, waiter), ACL_ERROR_RT_ADDR_UNALIGNED, "aligned");
    FAILS(aclrtValueWrite(&(uint64_t){0}, 0, 0, waiter), ACL_ERROR_RT_PARAM_INVALID, "neither");
}

TEST(a_failure_is_reported_once_and_the_mode_decides_what_follows) {
    for (uint64_t mode = ACL_CONTINUE_ON_FAILURE; mode <= ACL_STOP_ON_FAILURE; mode++) {
        aclrtStream stream = new_stream();
        char *memory = new_device(1);
        OK(aclrtSetStreamFailureMode(stream, mode));
        queue_failure(stream);
        fill(memory, 1, 1, stream);
        FAILS(aclrtSynchronizeStream(stream), 507015, "planted");
        assert_int_equal(peek(memory), mode == ACL_CONTINUE_ON_FAILURE);
        fill(memory, 2, 1, stream);
        OK(aclrtSynchronizeStream(stream));
        assert_int_equal(peek(memory), 2);
    }
}

static atomic_int exceptions;
static _Atomic uint32_t failed_stream, failed_code;

static void note_exception(aclrtExceptionInfo *info) {
    usleep(5000);
    failed_stream = aclrtGetStreamIdFromExceptionInfo(info);
    failed_code = aclrtGetErrorCodeFromExceptionInfo(info);
    exceptions++;
}

TEST(a_failure_passes_to_waiters_and_to_the_exception_callback) {
    aclrtStream failing = new_stream(), waiter = new_stream(), bystander = new_stream();
    aclrtEvent event = new_event();
    aclrtErrorInfo info;
    int32_t id;
    OK(aclrtSetExceptionInfoCallback(note_exception));
    OK(aclrtSetStreamFailureMode(failing, ACL_STOP_ON_FAILURE));
    follow(bystander, failing);
    queue_failure(failing);
    OK(aclrtRecordEvent(event, failing));
    OK(aclrtStreamWaitEvent(waiter, event));
    FAILS(aclrtSynchronizeEvent(event), 507015, "planted");
    FAILS(aclrtSynchronizeStream(waiter), 507015, "planted");
    OK(aclrtSynchronizeStream(bystander));
    OK(aclrtGetErrorVerbose(0, &info));
    assert_int_equal(info.errorType, ACL_RT_ERROR_AICORE);
    FAILS(aclrtSynchronizeDevice(), 507015, "planted");
    OK(aclrtStreamGetId(failing, &id));
    assert_int_equal(exceptions, 1);
    assert_int_equal(failed_stream, id);
    assert_int_equal(failed_code, 507015);
    assert_int_equal(aclrtGetTaskIdFromExceptionInfo(NULL), 0xFFFFFFFF);
    OK(aclrtSetExceptionInfoCallback(NULL));
}

TEST(waits_time_out) {
    aclrtStream stuck = new_stream(), waiter = new_stream();
    aclrtEvent event = new_event();
    OK(aclrtSetOpWaitTimeout(1));
    block(stuck);
    block(stuck);
    OK(aclrtRecordEvent(event, stuck));
    OK(aclrtStreamWaitEvent(waiter, event));
    FAILS(aclrtSynchronizeStream(waiter), ACL_ERROR_RT_WAIT_TIMEOUT, "event wait");
    FAILS(aclrtSynchronizeStream(stuck), ACL_ERROR_RT_WAIT_TIMEOUT, "value wait");
    OK(aclrtSetOpWaitTimeout(0));
}

TEST(aborting_drops_queued_work_and_frees_waiters) {
    aclrtStream stream = new_stream(), waiter = new_stream();
    char *memory = new_device(1);
    block(stream);
    fill(memory, 1, 1, stream);
    OK(aclrtStreamAbort(stream));
    FAILS(aclrtSynchronizeStream(stream), ACL_ERROR_RT_STREAM_ABORT, "aborted");
    block(stream);
    fill(memory, 2, 1, stream);
    follow(waiter, stream);
    OK(aclrtDestroyStreamForce(stream));
    FAILS(aclrtSynchronizeStream(waiter), ACL_ERROR_RT_STREAM_ABORT, "aborted");
    assert_int_equal(peek(memory), 0);
    FAILS(aclrtDestroyStream(stream), ACL_ERROR_RT_INVALID_HANDLE, "not a live stream");
    FAILS(aclrtSynchronizeStream(new_event()), ACL_ERROR_RT_INVALID_HANDLE, "not a live stream");
}

SUITE(CASE(nothing_synchronises_implicitly),
      CASE(a_thousand_blocked_streams_hold_up_no_other_and_sleep),
      CASE(blocked_host_functions_hold_up_no_other), CASE(a_full_queue_blocks_the_submitter),
      CASE(value_waits_compare_as_their_flag_says),
      CASE(a_failure_is_reported_once_and_the_mode_decides_what_follows),
      CASE(a_failure_passes_to_waiters_and_to_the_exception_callback), CASE(waits_time_out),
      CASE(aborting_drops_queued_work_and_frees_waiters))
