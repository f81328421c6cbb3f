#include "support.h"

#define GLOBAL ACL_MODEL_RI_CAPTURE_MODE_GLOBAL

static aclmdlRI end_capture(aclrtStream stream) {
    aclmdlRI graph;
    OK(aclmdlRICaptureEnd(stream, &graph));
    return graph;
}

static aclmdlRICaptureStatus status_of(aclrtStream stream) {
    aclmdlRICaptureStatus status;
    OK(aclmdlRICaptureGetInfo(stream, &status, NULL));
    return status;
}

TEST(captured_work_runs_only_when_replayed) {
    aclrtStream stream = new_stream();
    char *in = new_pinned(1), *out = new_pinned(1);
    atomic_int calls = 0;
    aclmdlRI early;
    aclmdlRICaptureStatus status;
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    char *middle = new_device(1);
    copy(middle, in, 1, stream);
    OK(aclrtLaunchHostFunc(stream, count_call, &calls));
    copy(out, middle, 1, stream);
    OK(aclrtFree(middle));
    OK(aclmdlRICaptureGetInfo(stream, &status, &early));
    FAILS(aclmdlRIExecuteAsync(early, NULL), 107026, "still being captured");
    aclmdlRI graph = end_capture(stream);
    assert_ptr_equal(graph, early);
    OK(aclrtSynchronizeDevice());
    assert_int_equal(calls, 0);
    for (char round = 1; round <= 50; round++) {
        *in = round;
        OK(aclmdlRIExecuteAsync(graph, round % 2 ? stream : NULL));
        OK(aclrtSynchronizeDevice());
        assert_int_equal(*out, round);
        assert_int_equal(calls, round);
    }
    OK(aclmdlRIDestroy(graph));
    FAILS(aclmdlRIExecuteAsync(graph, stream), ACL_ERROR_RT_INVALID_HANDLE, "captured graph");
}

TEST(joined_streams_replay_concurrently) {
    aclrtStream origin = new_stream(), side = new_stream();
    char *word = new_device(8), *bytes = new_device(2);
    OK(aclmdlRICaptureBegin(origin, GLOBAL));
    follow(side, origin);
    assert_int_equal(status_of(side), ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE);
    /* Run in the order of capture, this would never end. */
    OK(aclrtValueWait(word, 1, ACL_STREAM_WAIT_VALUE_EQ, side));
    copy(bytes + 1, bytes, 1, side);
    queue_failure(side);
    fill(bytes, 4, 1, origin);
    OK(aclrtValueWrite(word, 1, 0, origin));
    follow(origin, side);
    OK(aclrtValueWrite(word, 0, 0, origin));
    aclmdlRI graph;
    FAILS(aclmdlRICaptureEnd(side, &graph), 107036, "did not begin");
    graph = end_capture(origin);
    assert_int_equal(status_of(side), ACL_MODEL_RI_CAPTURE_STATUS_NONE);
    for (int round = 0; round < 20; round++) {
        fill(bytes, 0, 2, origin);
        OK(aclmdlRIExecuteAsync(graph, origin));
        FAILS(aclrtSynchronizeStream(origin), 507015, "planted");
        assert_int_equal(peek(bytes + 1), 4);
    }
    OK(aclrtSynchronizeDevice());
    OK(aclmdlRIDestroy(graph));
}

TEST(aborting_a_replay_drops_every_lane) {
    aclrtStream origin = new_stream(), side = new_stream();
    char *word = new_device(8), *byte = new_device(1);
    OK(aclmdlRICaptureBegin(origin, GLOBAL));
    follow(side, origin);
    OK(aclrtValueWait(word, 1, ACL_STREAM_WAIT_VALUE_EQ, side));
    fill(byte, 1, 1, side);
    follow(origin, side);
    aclmdlRI graph = end_capture(origin);
    for (int has_begun = 0; has_begun <= 1; has_begun++) {
        if (!has_begun) block(origin);
        OK(aclmdlRIExecuteAsync(graph, origin));
        FAILS(aclrtSynchronizeStreamWithTimeout(origin, 20), 507046, "timed out");
        OK(aclrtStreamAbort(origin));
        FAILS(aclrtSynchronizeDevice(), ACL_ERROR_RT_STREAM_ABORT, "aborted");
        assert_int_equal(peek(byte), 0);
    }
    OK(aclrtValueWrite(word, 1, 0, origin));
    OK(aclmdlRIExecuteAsync(graph, origin));
    OK(aclrtSynchronizeStream(origin));
    assert_int_equal(peek(byte), 1);
    OK(aclmdlRIDestroy(graph));
}

TEST(refusals_have_their_codes) {
    aclrtStream stream = new_stream(), side = new_stream();
    aclrtEvent inside = new_event(), outside = new_event();
    char *memory = new_device(1), pageable;
    aclmdlRI graph;
    FAILS(aclmdlRICaptureEnd(stream, &graph), 107029, "not capturing");
    FAILS(aclmdlRICaptureBegin(NULL, GLOBAL), 107031, "default stream");
    OK(aclrtRecordEvent(outside, side));
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    FAILS(aclmdlRICaptureBegin(stream, GLOBAL), 107027, "already");
    FAILS(aclrtSynchronizeStream(stream), 107027, "capturing");
    FAILS(aclrtMemcpyAsync(&pageable, 1, memory, 1, ACL_MEMCPY_DEVICE_TO_HOST, stream), 107027,
          "pageable");
    FAILS(aclrtSynchronizeDevice(), 107030, "capture");
    OK(aclrtRecordEvent(inside, stream));
    FAILS(aclrtSynchronizeEvent(inside), 107028, "capture");
    FAILS(aclrtStreamWaitEvent(NULL, inside), 107031, "default stream");
    OK(aclrtStreamWaitEvent(side, inside));
    follow(stream, side);
    fill(memory, 1, 1, side);
    FAILS(aclmdlRICaptureEnd(stream, &graph), 107025, "never waited");
    FAILS(aclrtStreamWaitEvent(side, inside), 107028, "has ended");

    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    FAILS(aclrtStreamWaitEvent(stream, outside), 107024, "outside");
    assert_int_equal(status_of(stream), ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED);
    FAILS(aclrtMemsetAsync(memory, 1, 1, 1, stream), 507903, "invalidated");
    FAILS(aclmdlRICaptureEnd(stream, &graph), 507903, "invalidated");
    assert_null(graph);

    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    OK(aclrtDestroyStream(stream));
    assert_int_equal(peek(memory), 0);
}

static aclError set_byte(void *memory) {
    return aclrtMemset(memory, 1, 1, 1);
}

TEST(the_mode_decides_whose_blocking_calls_are_refused) {
    aclrtStream stream = new_stream();
    void *memory = new_device(1);
    for (unsigned mode = GLOBAL; mode <= ACL_MODEL_RI_CAPTURE_MODE_RELAXED; mode++) {
        aclmdlRICaptureMode swapped = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
        OK(aclmdlRICaptureBegin(stream, mode));
        assert_int_equal(set_byte(memory), mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED ? 0 : 107030);
        assert_int_equal(on_thread(set_byte, memory, true), mode == GLOBAL ? 107030 : 0);
        OK(aclmdlRICaptureThreadExchangeMode(&swapped));
        OK(set_byte(memory));
        OK(aclmdlRICaptureThreadExchangeMode(&swapped));
        assert_int_equal(swapped, ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
        OK(aclmdlRIDestroy(end_capture(stream)));
    }
}

static void update(aclrtStream stream, aclrtTaskGrp group, void *memory, int value) {
    OK(aclmdlRICaptureTaskUpdateBegin(stream, group));
    fill(memory, value, 1, stream);
    OK(aclmdlRICaptureTaskUpdateEnd(stream));
}

TEST(a_task_group_can_be_replaced) {
    aclrtStream stream = new_stream(), updater = new_stream();
    char *memory = new_device(1), *seen = new_pinned(3);
    aclrtTaskGrp group;
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    FAILS(aclmdlRICaptureTaskGrpEnd(stream, &group), 107033, "no task group");
    OK(aclmdlRICaptureTaskGrpBegin(stream));
    fill(memory, 1, 1, stream);
    FAILS(aclrtRecordEvent(new_event(), stream), 107034, "task group");
    OK(aclmdlRICaptureTaskGrpEnd(stream, &group));
    aclmdlRI graph = end_capture(stream);

    /* On the replay's own stream, an update keeps its place in the order. */
    gate *g = block(stream);
    for (int i = 0; i < 2; i++) {
        OK(aclmdlRIExecuteAsync(graph, stream));
        copy(seen + i, memory, 1, stream);
        update(stream, group, memory, 2);
    }
    open_gate(g);
    OK(aclrtSynchronizeStream(stream));

    /* From another stream, it reaches a replay that is already waiting. */
    g = block(stream);
    OK(aclmdlRIExecuteAsync(graph, stream));
    copy(seen + 2, memory, 1, stream);
    update(updater, group, memory, 3);
    OK(aclrtSynchronizeStream(updater));
    open_gate(g);
    OK(aclrtSynchronizeStream(stream));
    assert_memory_equal(seen, "\1\2\3", 3);

    OK(aclmdlRICaptureTaskUpdateBegin(updater, group));
    FAILS(aclmdlRICaptureTaskUpdateEnd(updater), 207019, "has 1 tasks");
    OK(aclmdlRIDestroy(graph));
    FAILS(aclmdlRICaptureTaskUpdateBegin(updater, group), ACL_ERROR_RT_INVALID_HANDLE,
          "task group");
}

TEST(destroy_callbacks_wait_for_the_last_replay) {
    aclrtStream stream = new_stream();
    char *memory = new_device(1);
    for (int running = 0; running <= 1; running++) {
        atomic_int calls = 0;
        OK(aclmdlRICaptureBegin(stream, GLOBAL));
        for (int i = 0; i < 200; i++) fill(memory, running + 1, 1, stream);
        aclmdlRI graph = end_capture(stream);
        OK(aclmdlRIDestroyRegisterCallback(graph, count_call, &calls));
        OK(aclmdlRIDestroyRegisterCallback(graph, count_call, &calls));
        gate *g = block(stream);
        OK(aclmdlRIExecuteAsync(graph, stream));
        if (!running) open_gate(g);
        if (!running) OK(aclrtSynchronizeStream(stream));
        OK(aclmdlRIDestroy(graph));
        assert_int_equal(calls, running ? 0 : 2);
        open_gate(g);
        OK(aclrtSynchronizeStream(stream));
        assert_int_equal(calls, 2);
        assert_int_equal(peek(memory), running + 1);
    }
}

SUITE(CASE(captured_work_runs_only_when_replayed), CASE(joined_streams_replay_concurrently),
      CASE(aborting_a_replay_drops_every_lane), CASE(refusals_have_their_codes),
      CASE(the_mode_decides_whose_blocking_calls_are_refused), CASE(a_task_group_can_be_replaced),
      CASE(destroy_callbacks_wait_for_the_last_replay))
