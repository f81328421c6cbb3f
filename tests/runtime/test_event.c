#include "support.h"

static bool is_complete(aclrtEvent event) {
    aclrtEventRecordedStatus status;
    OK(aclrtQueryEventStatus(event, &status));
    return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

TEST(a_wait_takes_the_record_that_was_latest_at_the_call) {
    aclrtStream first = new_stream(), second = new_stream(), waiter = new_stream();
    aclrtEvent event = new_event();
    aclrtEventWaitStatus waits;
    OK(aclrtStreamWaitEvent(waiter, event));
    OK(aclrtSynchronizeEvent(event));
    assert_true(is_complete(event));

    gate *g = block(first);
    block(second);
    OK(aclrtRecordEvent(event, first));
    OK(aclrtStreamWaitEvent(waiter, event));
    OK(aclrtRecordEvent(event, second));
    OK(aclrtQueryEventWaitStatus(event, &waits));
    assert_int_equal(waits, ACL_EVENT_WAIT_STATUS_NOT_READY);
    open_gate(g);
    OK(aclrtSynchronizeStream(waiter));
    OK(aclrtQueryEventWaitStatus(event, &waits));
    assert_int_equal(waits, ACL_EVENT_WAIT_STATUS_COMPLETE);
    assert_false(is_complete(event));
    FAILS(aclrtSynchronizeEventWithTimeout(event, 1), 507047, "timed out");
    OK(aclrtDestroyEvent(event));
    FAILS(aclrtRecordEvent(event, first), ACL_ERROR_RT_INVALID_HANDLE, "not a live event");
}

static void nap(void *unused) {
    (void)unused;
    usleep(20000);
}

TEST(events_time_the_stream) {
    aclrtEvent start = new_event(), end = new_event(), untimed;
    float ms;
    FAILS(aclrtEventElapsedTime(&ms, start, end), 107006, "not been recorded");
    gate *g = block(NULL);
    OK(aclrtRecordEvent(start, NULL));
    OK(aclrtLaunchHostFunc(NULL, nap, NULL));
    OK(aclrtRecordEvent(end, NULL));
    FAILS(aclrtEventElapsedTime(&ms, start, end), 107006, "not reached");
    open_gate(g);
    OK(aclrtSynchronizeEvent(end));
    OK(aclrtEventElapsedTime(&ms, start, end));
    assert_true(ms >= 20);
    FAILS(aclrtEventElapsedTime(&ms, end, start), 107007, "before");
    OK(aclrtResetEvent(end, NULL));
    FAILS(aclrtEventElapsedTime(&ms, start, end), 107006, "not been recorded");
    OK(aclrtCreateEventExWithFlag(&untimed, ACL_EVENT_SYNC));
    FAILS(aclrtEventElapsedTime(&ms, start, untimed), 107006, "ACL_EVENT_TIME_LINE");
    FAILS(aclrtResetEvent(untimed, NULL), 207000, "does not apply");
    OK(aclrtDestroyEvent(untimed));
}

TEST(an_external_event_can_be_awaited_before_it_is_recorded) {
    aclrtStream waiter = new_stream();
    aclrtEvent event;
    OK(aclrtCreateEventWithFlag(&event, ACL_EVENT_EXTERNAL));
    for (int round = 0; round < 2; round++) {
        OK(aclrtStreamWaitEvent(waiter, event));
        OK(aclrtResetEvent(event, waiter));
        FAILS(aclrtSynchronizeStreamWithTimeout(waiter, 5), 507046, "timed out");
        OK(aclrtRecordEvent(event, NULL));
        OK(aclrtSynchronizeStream(waiter));
    }
    OK(aclrtDestroyEvent(event));
}

TEST(every_kind_of_event_passes_on_the_failure_that_stopped_its_stream) {
    const uint32_t kinds[] = {ACL_EVENT_SYNC, ACL_EVENT_EXTERNAL, ACL_EVENT_IPC};
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++) {
        aclrtStream failing = new_stream(), waiter = new_stream();
        aclrtEvent event;
        OK((kinds[k] == ACL_EVENT_IPC ? aclrtCreateEventExWithFlag
                                      : aclrtCreateEventWithFlag)(&event, kinds[k]));
        OK(aclrtSetStreamFailureMode(failing, ACL_STOP_ON_FAILURE));
        queue_failure(failing);
        OK(aclrtRecordEvent(event, failing));
        OK(aclrtStreamWaitEvent(waiter, event));
        FAILS(aclrtSynchronizeStream(waiter), ACL_ERROR_RT_AICORE_EXCEPTION, NULL);
        FAILS(aclrtSynchronizeEvent(event), ACL_ERROR_RT_AICORE_EXCEPTION, NULL);
        FAILS(aclrtSynchronizeStream(failing), ACL_ERROR_RT_AICORE_EXCEPTION, "planted");
        OK(aclrtRecordEvent(event, failing));
        OK(aclrtSynchronizeEvent(event));
        OK(aclrtDestroyEvent(event));
    }
}

TEST(a_subscribed_thread_runs_the_callbacks) {
    aclrtStream stream = new_stream();
    uint64_t self = (uint64_t)pthread_self();
    atomic_int calls = 0;
    FAILS(aclrtLaunchCallback(count_call, &calls, ACL_CALLBACK_BLOCK, stream), 107015,
          "aclrtSubscribeReport");
    FAILS(aclrtProcessReport(1), 107012, "no stream");
    OK(aclrtSubscribeReport(self, stream));
    FAILS(aclrtSubscribeReport(self, stream), 107011, "already");
    FAILS(aclrtProcessReport(1), 507012, "timeout");

    OK(aclrtLaunchCallback(count_call, &calls, ACL_CALLBACK_NO_BLOCK, stream));
    OK(aclrtSynchronizeStream(stream));
    OK(aclrtLaunchCallback(count_call, &calls, ACL_CALLBACK_BLOCK, stream));
    OK(aclrtProcessReport(-1));
    FAILS(aclrtSynchronizeStreamWithTimeout(stream, 5), 507046, "timed out");
    assert_int_equal(calls, 1);
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    assert_int_equal(calls, 2);

    OK(aclrtLaunchCallback(count_call, &calls, ACL_CALLBACK_BLOCK, stream));
    FAILS(aclrtUnSubscribeReport(self + 1, stream), 107012, "does not serve");
    OK(aclrtUnSubscribeReport(self, stream));
    FAILS(aclrtSynchronizeStream(stream), 107015, "unsubscribed");
}

typedef struct attempt {
    aclrtContext context;
    aclrtStream stream;
    aclError result;
} attempt;

static void synchronize_own_stream(void *argument) {
    attempt *a = argument;
    aclrtSetCurrentContext(a->context);
    a->result = aclrtSynchronizeStream(a->stream);
}

TEST(a_callback_cannot_wait_for_itself) {
    attempt a = {.stream = new_stream()};
    OK(aclrtGetCurrentContext(&a.context));
    OK(aclrtLaunchHostFunc(a.stream, synchronize_own_stream, &a));
    OK(aclrtSynchronizeStream(a.stream));
    assert_int_equal(a.result, ACL_ERROR_RT_PARAM_INVALID);
}

SUITE(CASE(a_wait_takes_the_record_that_was_latest_at_the_call), CASE(events_time_the_stream),
      CASE(an_external_event_can_be_awaited_before_it_is_recorded),
      CASE(every_kind_of_event_passes_on_the_failure_that_stopped_its_stream),
      CASE(a_subscribed_thread_runs_the_callbacks), CASE(a_callback_cannot_wait_for_itself))
