/* Every call that blocks can be interrupted, and leaves the work that it waited for as it was. */
#include "base/wait.h"
#include "support.h"

static int checks, checks_to_pass;

static bool is_interrupted(void) {
    return ++checks > checks_to_pass;
}

static void interrupt_after(int count) {
    checks = 0;
    checks_to_pass = count;
    hc_host_wait_set_interrupt_check(is_interrupted);
}

#define INTERRUPTED(call)                                                                          \
    do {                                                                                           \
        interrupt_after(0);                                                                        \
        aclError result = (call);                                                                  \
        hc_host_wait_set_interrupt_check(NULL);                                                    \
        FAILS(result, ACL_ERROR_RT_WAIT_TIMEOUT, "interrupted");                                   \
    } while (0)

TEST(a_sleeping_thread_keeps_checking) {
    aclrtStream stream = new_stream();
    gate *g = block(stream);
    interrupt_after(2);
    FAILS(aclrtSynchronizeStream(stream), ACL_ERROR_RT_WAIT_TIMEOUT, "interrupted");
    assert_int_equal(checks, 3);

    interrupt_after(1000);
    FAILS(aclrtSynchronizeStreamWithTimeout(stream, 5), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, NULL);
    open_gate(g);
    OK(aclrtSynchronizeStream(stream));
    hc_host_wait_set_interrupt_check(NULL);
}

TEST(waits_for_queued_work_leave_it_queued) {
    aclrtStream stream = new_stream();
    aclrtEvent event = new_event(), shared;
    char *memory = new_device(1);
    OK(aclrtCreateEventExWithFlag(&shared, ACL_EVENT_IPC));
    gate *g = block(stream);
    fill(memory, 7, 1, stream);
    OK(aclrtRecordEvent(event, stream));
    OK(aclrtRecordEvent(shared, stream));

    INTERRUPTED(aclrtSynchronizeStream(stream));
    INTERRUPTED(aclrtSynchronizeDevice());
    INTERRUPTED(aclrtSynchronizeEvent(event));
    INTERRUPTED(aclrtSynchronizeEvent(shared));
    INTERRUPTED(aclrtDestroyStream(stream));

    open_gate(g);
    OK(aclrtSynchronizeStream(stream));
    assert_int_equal(peek(memory), 7);
    OK(aclrtDestroyEvent(shared));
}

TEST(an_interrupted_copy_never_writes_to_the_callers_memory) {
    aclrtStream stream = new_stream();
    char *memory = new_device(1), pageable = 5;
    gate *g = block(stream);
    INTERRUPTED(aclrtMemcpyAsync(&pageable, 1, memory, 1, ACL_MEMCPY_DEVICE_TO_HOST, stream));
    open_gate(g);
    OK(aclrtSynchronizeStream(stream));
    assert_int_equal(pageable, 5);
}

TEST(a_wait_for_room_or_for_a_callback_is_interrupted) {
    aclrtStream stream = new_stream();
    char *memory = new_device(1);
    block(stream);
    interrupt_after(0);
    aclError code = ACL_SUCCESS;
    while (code == ACL_SUCCESS) code = aclrtMemsetAsync(memory, 1, 1, 1, stream);
    FAILS(code, ACL_ERROR_RT_WAIT_TIMEOUT, "interrupted");

    OK(aclrtSubscribeReport((uint64_t)pthread_self(), stream));
    INTERRUPTED(aclrtProcessReport(-1));
}

static aclError synchronize_briefly(void *stream) {
    return aclrtSynchronizeStreamWithTimeout(stream, 5);
}

TEST(only_the_thread_that_set_the_check_is_interrupted) {
    aclrtStream stream = new_stream();
    block(stream);
    interrupt_after(0);
    aclError code = on_thread(synchronize_briefly, stream, true);
    hc_host_wait_set_interrupt_check(NULL);
    assert_int_equal(code, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    assert_int_equal(checks, 0);
}

SUITE(CASE(a_sleeping_thread_keeps_checking), CASE(waits_for_queued_work_leave_it_queued),
      CASE(an_interrupted_copy_never_writes_to_the_callers_memory),
      CASE(a_wait_for_room_or_for_a_callback_is_interrupted),
      CASE(only_the_thread_that_set_the_check_is_interrupted))
