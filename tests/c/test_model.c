#include "base/alloc.h"
#include "hostcann/graph.h"
#include "runtime/observer.h"
#include "runtime/stream.h"
#include "support.h"

enum { ROWS = 4, WIDTH = 8, COUNT = ROWS * WIDTH, BYTES = COUNT * sizeof(float) };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        if (status == ACL_SUCCESS) status = (call);                                                \
    } while (0)

static aclError add_node(hcGraph graph, const char *op, hcValue a, hcValue b, hcValue *result) {
    return hcGraphAddNode(
        graph, &(hcNode){op, op, (hcValue[]){a, b}, b == HC_NO_VALUE ? 1 : 2, .outputCount = 1},
        result);
}

/* y = relu(x * 2I) + |x[indices]| * x, which has two branches. */
static aclError build(bool single_stream, hcModelImage *image) {
    float weights[WIDTH * WIDTH] = {0};
    for (int i = 0; i < WIDTH; i++) weights[i * WIDTH + i] = 2;
    hcGraph graph = NULL;
    hcValue x = 0, indices = 0, left = 0, right = 0;
    aclError status = hcGraphCreate("branches", &graph);
    TRY(hcGraphAddInput(graph, 0, "x", &(hcValueInfo){ACL_FLOAT, 2, {ROWS, WIDTH}}, ACL_FORMAT_ND,
                        &x));
    TRY(hcGraphAddInput(graph, 1, "indices", &(hcValueInfo){ACL_INT32, 1, {ROWS}}, ACL_FORMAT_ND,
                        &indices));
    TRY(hcGraphAddConstant(graph, &(hcValueInfo){ACL_FLOAT, 2, {WIDTH, WIDTH}}, weights,
                           sizeof weights, &left));
    TRY(add_node(graph, "MatMul", x, left, &left));
    TRY(add_node(graph, "Relu", left, HC_NO_VALUE, &left));
    TRY(add_node(graph, "Gather", x, indices, &right));
    TRY(add_node(graph, "Abs", right, HC_NO_VALUE, &right));
    TRY(add_node(graph, "Mul", right, x, &right));
    TRY(add_node(graph, "Add", left, right, &left));
    TRY(hcGraphSetOutput(graph, 0, left));
    TRY(hcModelBuild(
        &(hcBuildItem){graph,
                       &(hcOption){"ge.enableSingleStream", single_stream ? "true" : "false"}, 1},
        image));
    if (graph) hcGraphDestroy(graph);
    return status;
}

static aclError load(bool single_stream, uint32_t *model) {
    hcModelImage image = NULL;
    const void *data = NULL;
    size_t size = 0;
    aclError status = build(single_stream, &image);
    *model = 0;
    TRY(hcModelGetData(image, &data, &size));
    TRY(aclmdlLoadFromMem(data, size, model));
    if (image) hcModelDestroy(image);
    return status;
}

static struct {
    float *x, *y;
    int32_t *indices;
    aclmdlDataset *inputs, *outputs;
} io;

static int set_up_io(void **state) {
    set_up(state);
    io.x = new_device(BYTES);
    io.y = new_device(BYTES);
    io.indices = new_device(ROWS * sizeof(int32_t));
    for (int i = 0; i < COUNT; i++) io.x[i] = (float)(i - 10);
    for (int i = 0; i < ROWS; i++) io.indices[i] = ROWS - 1 - i;
    io.inputs = aclmdlCreateDataset();
    io.outputs = aclmdlCreateDataset();
    OK(aclmdlAddDatasetBuffer(io.inputs, aclCreateDataBuffer(io.x, BYTES)));
    OK(aclmdlAddDatasetBuffer(io.inputs, aclCreateDataBuffer(io.indices, ROWS * sizeof(int32_t))));
    OK(aclmdlAddDatasetBuffer(io.outputs, aclCreateDataBuffer(io.y, BYTES)));
    return 0;
}

static void check_and_clear_result(void) {
    for (int i = 0; i < COUNT; i++) {
        int x = i - 10, mirrored = (ROWS - 1 - i / WIDTH) * WIDTH + i % WIDTH - 10;
        assert_true(io.y[i] == (float)((x > 0 ? 2 * x : 0) + abs(mirrored) * x));
    }
    memset(io.y, 0, BYTES);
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
    hcModelImage image;
    const void *data;
    size_t size, work_size, weight_size;
    uint32_t model;
    OK(build(false, &image));
    OK(hcModelGetData(image, &data, &size));
    OK(aclmdlQuerySizeFromMem(data, size, &work_size, &weight_size));
    void *work = new_device(work_size), *weights = new_device(weight_size);
    size_t before = free_memory();
    FAILS(aclmdlLoadFromMemWithMem(data, size, &model, work, work_size - 1, weights, weight_size),
          145000, "work area");
    OK(aclmdlLoadFromMemWithMem(data, size, &model, work, work_size, weights, weight_size));
    OK(hcModelDestroy(image));
    OK(aclmdlExecute(model, io.inputs, io.outputs));
    check_and_clear_result();
    assert_int_equal(free_memory(), before);
    OK(aclmdlUnload(model));
}

TEST(a_warm_execute_allocates_nothing) {
    uint32_t model;
    OK(load(true, &model));
    for (int round = 0; round < 5; round++) {
        hc_alloc_watch(0);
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

static aclError build_load_and_run(bool single_stream, aclrtStream stream) {
    uint32_t model = 0;
    aclmdlRI graph = NULL;
    aclError status = load(single_stream, &model);
    TRY(aclmdlExecute(model, io.inputs, io.outputs));
    TRY(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    if (status == ACL_SUCCESS) {
        TRY(aclmdlExecuteAsync(model, io.inputs, io.outputs, stream));
        aclError ended = aclmdlRICaptureEnd(stream, &graph);
        TRY(ended);
    }
    TRY(aclmdlRIExecuteAsync(graph, stream));
    TRY(aclrtSynchronizeStream(stream));
    if (graph) aclmdlRIDestroy(graph);
    if (model) aclmdlUnload(model);
    return status;
}

TEST(each_allocation_can_fail) {
    aclrtStream stream = new_stream();
    for (int single = 0; single <= 1; single++) {
        OK(build_load_and_run(single, stream));
        for (uint64_t failing = 1;; failing++) {
            hc_alloc_watch(failing);
            aclError status = build_load_and_run(single, stream);
            bool failed = hc_alloc_unwatch() >= failing;
            OK(aclrtSynchronizeDevice());
            if (status == ACL_SUCCESS) check_and_clear_result();
            assert_true(status == ACL_SUCCESS ||
                        (failed && (status == ACL_ERROR_BAD_ALLOC || status == 207001)));
            if (!failed) break;
        }
    }
}

#define IO_CASE(name) cmocka_unit_test_setup_teardown(name, set_up_io, tear_down)

SUITE(IO_CASE(every_way_of_running_gives_the_result), IO_CASE(a_model_can_use_the_callers_memory),
      IO_CASE(a_warm_execute_allocates_nothing), IO_CASE(bad_buffers_and_ids_are_named),
      IO_CASE(a_failing_kernel_names_its_node),
      IO_CASE(observers_see_each_step_and_branches_take_their_own_streams),
      IO_CASE(each_allocation_can_fail))
