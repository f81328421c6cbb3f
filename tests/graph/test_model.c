#include "base/alloc.h"
#include "base/observer.h"
#include "base/poison.h"
#include "models.h"
#include "runtime/stream.h"

enum { ROWS = BRANCH_ROWS, COUNT = BRANCH_COUNT, BYTES = COUNT * sizeof(float) };

static test_scope fixture;
static branch_io io;

/* The image is gone before the model is used. */
static aclError load(bool single_stream, uint32_t *model) {
    test_scope t = {0};
    const void *data = NULL;
    size_t size = 0;
    hcModelImage image = build_branches(&t, single_stream);
    *model = 0;
    STEP(&t, hcModelGetData(image, &data, &size));
    STEP(&t, aclmdlLoadFromMem(data, size, model));
    return end_scope(&t);
}

static int set_up_io(void **state) {
    set_up(state);
    fixture = (test_scope){0};
    io = prepare_branch_io(&fixture);
    return fixture.status;
}

static int tear_down_io(void **state) {
    end_scope(&fixture); /* the test may have destroyed some of it */
    return tear_down(state);
}

static void check_and_clear_result(void) {
    assert_true(take_branch_result(&io));
}

TEST(every_way_of_running_gives_the_result) {
    aclrtStream stream = new_stream();
    for (int single = 0; single <= 1; single++) {
        uint32_t model;
        aclmdlRI graph;
        OK(load(single, &model));
        OK(aclmdlExecute(model, io.inputs, io.outputs));
        check_and_clear_result();

        OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
        FAILS(aclmdlExecute(model, io.inputs, io.outputs), 107030, "capture");
        OK(aclmdlExecuteAsync(model, io.inputs, io.outputs, stream));
        OK(aclmdlRICaptureEnd(stream, &graph));

        gate *g = block(stream);
        for (int i = 0; i < 50; i++) OK(aclmdlExecuteAsync(model, io.inputs, io.outputs, stream));
        OK(aclmdlUnload(model));
        assert_true(io.y[COUNT - 1] == 0);
        open_gate(g);
        OK(aclrtSynchronizeStream(stream));
        check_and_clear_result();

        OK(aclmdlRIExecuteAsync(graph, stream));
        OK(aclrtSynchronizeStream(stream));
        check_and_clear_result();
        OK(aclmdlRIDestroy(graph));
    }
}

TEST(a_model_can_use_the_callers_memory) {
    test_scope t = {0};
    const void *data;
    size_t size, work_size, weight_size;
    uint32_t model;
    OK(hcModelGetData(build_branches(&t, false), &data, &size));
    OK(aclmdlQuerySizeFromMem(data, size, &work_size, &weight_size));
    void *work = new_device(work_size), *weights = new_device(weight_size);
    size_t before = free_memory();
    FAILS(aclmdlLoadFromMemWithMem(data, size, &model, work, work_size - 1, weights, weight_size),
          145000, "work area");
    OK(aclmdlLoadFromMemWithMem(data, size, &model, work, work_size, weights, weight_size));
    OK(end_scope(&t));
    OK(aclmdlExecute(model, io.inputs, io.outputs));
    check_and_clear_result();
    assert_int_equal(free_memory(), before);
    OK(aclmdlUnload(model));
}

TEST(a_warm_execute_allocates_nothing) {
    if (__asan_poison_memory_region) skip(); /* under ASan, clocks' nodes are not recycled */
    uint32_t model;
    OK(load(true, &model));
    for (int round = 0; round < 5; round++) {
        hc_alloc_watch(0, 0);
        OK(aclmdlExecute(model, io.inputs, io.outputs));
        OK(aclmdlExecuteAsync(model, io.inputs, io.outputs, NULL));
        OK(aclrtSynchronizeStream(NULL));
        uint64_t allocations = hc_alloc_unwatch();
        assert_true(round == 0 || allocations == 0);
    }
    OK(aclmdlUnload(model));
}

TEST(bad_buffers_and_ids_are_named) {
    uint32_t model;
    aclrtContext own, other;
    aclDataBuffer *output = aclmdlGetDatasetBuffer(io.outputs, 0);
    float host[COUNT];
    OK(load(true, &model));
    FAILS(aclmdlExecute(model, io.outputs, io.outputs), 145000,
          "has 2 inputs, and the dataset has 1");
    OK(aclUpdateDataBuffer(output, io.y, BYTES - 1));
    FAILS(aclmdlExecute(model, io.inputs, io.outputs), 145000,
          "has 127 bytes, and float32 [4, 8] needs 128");
    OK(aclUpdateDataBuffer(output, NULL, BYTES));
    FAILS(aclmdlExecute(model, io.inputs, io.outputs), 145000, "NULL");
    OK(aclUpdateDataBuffer(output, host, BYTES));
    FAILS(aclmdlExecute(model, io.inputs, io.outputs), 145000, "not device memory");
    OK(aclUpdateDataBuffer(output, io.y + 16, BYTES));
    FAILS(aclmdlExecute(model, io.inputs, io.outputs), 145000, "past the end");
    OK(aclDestroyDataBuffer(output));
    FAILS(aclmdlExecute(model, io.inputs, io.outputs), ACL_ERROR_RT_INVALID_HANDLE, "output 0");
    OK(aclrtGetCurrentContext(&own));
    OK(aclrtCreateContext(&other, 0));
    FAILS(aclmdlExecute(model, io.inputs, io.outputs), 107004, "another context");
    OK(aclrtDestroyContext(other));
    OK(aclrtSetCurrentContext(own));
    OK(aclmdlUnload(model));
    FAILS(aclmdlExecute(model, io.inputs, io.outputs), 145003, "no model");
    FAILS(aclmdlBundleUnload(model), 148053, "no bundle");
}

TEST(a_failing_kernel_names_its_node) {
    for (int single = 0; single <= 1; single++) {
        uint32_t model;
        OK(load(single, &model));
        io.indices[0] = 99;
        FAILS(aclmdlExecute(model, io.inputs, io.outputs), 507011, "Gather: index 99");
        OK(aclmdlExecuteAsync(model, io.inputs, io.outputs, NULL));
        FAILS(aclrtSynchronizeStream(NULL), 507011, "Gather: index 99");
        io.indices[0] = ROWS - 1;
        OK(aclmdlExecute(model, io.inputs, io.outputs));
        check_and_clear_result();
        OK(aclmdlUnload(model));
    }
}

static _Atomic(const hc_stream *) product_stream, gather_stream;
static atomic_int steps_seen;

static void note_step(const hc_task *task, hc_run *run) {
    if (!(task->type->traits & HC_TASK_COMPUTES)) return;
    steps_seen++;
    if (strcmp(task->label, "MatMul+Relu") == 0) product_stream = run->stream;
    if (strcmp(task->label, "Gather") == 0) gather_stream = run->stream;
}

TEST(observers_see_each_step_and_branches_take_their_own_streams) {
    static const hc_observer observer = {.started = note_step};
    for (int single = 0; single <= 1; single++) {
        uint32_t model;
        OK(load(single, &model));
        steps_seen = 0;
        hc_observe(HC_PROFILER, &observer);
        OK(aclmdlExecute(model, io.inputs, io.outputs));
        hc_observe(HC_PROFILER, NULL);
        assert_int_equal(steps_seen, 5);
        assert_true(single ? !product_stream && !gather_stream
                           : product_stream && gather_stream && product_stream != gather_stream);
        OK(aclmdlUnload(model));
    }
}

TEST(aborting_a_stream_drops_the_branches_on_the_models_own_streams) {
    static const hc_observer observer = {.started = note_step};
    aclrtStream stream = new_stream();
    uint32_t model;
    OK(load(false, &model));
    steps_seen = 0;
    hc_observe(HC_PROFILER, &observer);
    block(stream);
    OK(aclmdlExecuteAsync(model, io.inputs, io.outputs, stream));
    OK(aclrtStreamAbort(stream));
    FAILS(aclrtSynchronizeDevice(), ACL_ERROR_RT_STREAM_ABORT, "aborted");
    hc_observe(HC_PROFILER, NULL);
    assert_int_equal(steps_seen, 0);

    OK(aclmdlExecuteAsync(model, io.inputs, io.outputs, stream));
    OK(aclrtSynchronizeStream(stream));
    check_and_clear_result();
    OK(aclmdlUnload(model));
}

#define IO_CASE(name) cmocka_unit_test_setup_teardown(name, set_up_io, tear_down_io)

SUITE(IO_CASE(every_way_of_running_gives_the_result), IO_CASE(a_model_can_use_the_callers_memory),
      IO_CASE(a_warm_execute_allocates_nothing), IO_CASE(bad_buffers_and_ids_are_named),
      IO_CASE(a_failing_kernel_names_its_node),
      IO_CASE(aborting_a_stream_drops_the_branches_on_the_models_own_streams),
      IO_CASE(observers_see_each_step_and_branches_take_their_own_streams))
