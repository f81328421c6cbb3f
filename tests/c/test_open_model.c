/* Models whose shapes vary. For x of [n, 4], tests/data/open.onnx gives "sums", of each row, and
 * through a Loop, an If and a Compress "kept": five times each of those sums that is positive. */
#include "base/alloc.h"
#include "hostcann/graph.h"
#include "support.h"

enum { MOST_ROWS = 80, WIDTH = 4, THREADS = 3 };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        if (status == ACL_SUCCESS) status = (call);                                                \
    } while (0)

typedef struct subject {
    const char *output;
    bool has_gears;
    uint32_t model;
} subject;

static aclError load(subject *s) {
    char path[4096];
    snprintf(path, sizeof path, "%.*s/../data/open.onnx", (int)(strrchr(__FILE__, '/') - __FILE__),
             __FILE__);
    hcOption options[] = {
        {"input_shape", "input0:-1,4"}, {"out_nodes", s->output}, {"dynamic_batch_size", "1,3"}};
    hcModelImage image = NULL;
    const void *data = NULL;
    size_t size = 0;
    aclError status = hcModelConvertOnnx(path, options, 2 + s->has_gears, &image);
    TRY(hcModelGetData(image, &data, &size));
    TRY(aclmdlLoadFromMem(data, size, &s->model));
    if (image) hcModelDestroy(image);
    return status;
}

static aclError add_buffer(aclmdlDataset *set, size_t size, float **memory) {
    aclError status =
        set ? aclrtMalloc((void **)memory, size, ACL_MEM_MALLOC_HUGE_FIRST) : ACL_ERROR_BAD_ALLOC;
    aclDataBuffer *buffer = status == ACL_SUCCESS ? aclCreateDataBuffer(*memory, size) : NULL;
    TRY(buffer ? aclmdlAddDatasetBuffer(set, buffer) : ACL_ERROR_BAD_ALLOC);
    if (status != ACL_SUCCESS && buffer) aclDestroyDataBuffer(buffer);
    if (status != ACL_SUCCESS && *memory) aclrtFree(*memory);
    return status;
}

static void destroy_dataset(aclmdlDataset *set) {
    for (size_t i = 0; set && i < aclmdlGetDatasetNumBuffers(set); i++) {
        aclrtFree(aclGetDataBufferAddr(aclmdlGetDatasetBuffer(set, i)));
        aclDestroyDataBuffer(aclmdlGetDatasetBuffer(set, i));
    }
    if (set) aclmdlDestroyDataset(set);
}

/* Row r sums to r + 1, negated if r is odd. A wrong result is ACL_ERROR_FAILURE. */
static aclError run(const subject *s, int64_t rows, aclrtStream stream) {
    aclmdlDataset *inputs = aclmdlCreateDataset(), *outputs = aclmdlCreateDataset();
    aclTensorDesc *shape =
                      aclCreateTensorDesc(ACL_FLOAT, 2, (int64_t[]){rows, WIDTH}, ACL_FORMAT_ND),
                  *found = NULL;
    float *x = NULL, *y = NULL, *key = NULL;
    aclError status = add_buffer(inputs, (size_t)rows * WIDTH * sizeof *x, &x);
    for (int64_t row = 0; status == ACL_SUCCESS && row < rows; row++)
        for (int i = 0; i < WIDTH; i++)
            x[row * WIDTH + i] = (float)(row % 2 ? -row - 1 : row + 1) / WIDTH;
    TRY(add_buffer(outputs, (size_t)rows * sizeof *y, &y));
    TRY(shape ? aclmdlSetDatasetTensorDesc(inputs, shape, 0) : ACL_ERROR_BAD_ALLOC);
    if (s->has_gears) TRY(add_buffer(inputs, sizeof(int32_t), &key));
    if (s->has_gears) TRY(aclmdlSetDynamicBatchSize(s->model, inputs, 1, (uint64_t)rows));
    TRY(stream ? aclmdlExecuteAsync(s->model, inputs, outputs, stream)
               : aclmdlExecute(s->model, inputs, outputs));
    if (stream) TRY(aclrtSynchronizeStream(stream));
    TRY((found = aclmdlGetDatasetTensorDesc(outputs, 0)) ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC);
    bool sifts = strcmp(s->output, "kept") == 0;
    int64_t count = sifts ? (rows + 1) / 2 : rows;
    TRY(aclGetTensorDescDim(found, 0) == count ? ACL_SUCCESS : ACL_ERROR_FAILURE);
    for (int64_t i = 0; i < count; i++)
        TRY(y[i] == (float)(sifts   ? 5 * (2 * i + 1)
                            : i % 2 ? -i - 1
                                    : i + 1)
                ? ACL_SUCCESS
                : ACL_ERROR_FAILURE);
    aclDestroyTensorDesc(shape);
    destroy_dataset(inputs);
    destroy_dataset(outputs);
    return status;
}

typedef struct worker {
    const subject *subject;
    aclrtContext context;
    aclrtStream stream;
    uint64_t seed;
    aclError status;
} worker;

static void *run_many_shapes(void *argument) {
    worker *w = argument;
    aclError status = aclrtSetCurrentContext(w->context);
    for (int i = 0; i < 60; i++)
        TRY(run(w->subject, 1 + random_below(&w->seed, MOST_ROWS), i % 2 ? w->stream : NULL));
    w->status = status;
    return NULL;
}

TEST(threads_share_a_model_while_its_plans_come_and_go) {
    subject subjects[] = {{"sums"}, {"kept"}};
    for (subject *s = subjects; s < subjects + 2; s++) {
        worker workers[THREADS];
        pthread_t threads[THREADS];
        OK(load(s));
        for (int i = 0; i < THREADS; i++) {
            workers[i] = (worker){s, .stream = new_stream(), .seed = 1 + (uint64_t)i};
            OK(aclrtGetCurrentContext(&workers[i].context));
            assert_int_equal(pthread_create(&threads[i], NULL, run_many_shapes, &workers[i]), 0);
        }
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        for (int i = 0; i < THREADS; i++) OK(workers[i].status);
        OK(aclmdlUnload(s->model));
    }
}

static aclError convert_load_and_run(subject s, aclrtStream stream) {
    aclError status = load(&s);
    TRY(run(&s, 3, stream));
    if (s.model) aclmdlUnload(s.model);
    return status;
}

TEST(each_allocation_can_fail) {
    aclrtStream stream = new_stream();
    subject subjects[] = {{"sums", true}, {"kept", false}};
    for (subject *s = subjects; s < subjects + 2; s++) {
        OK(convert_load_and_run(*s, stream));
        for (uint64_t failing = 1;; failing++) {
            hc_alloc_watch(failing);
            aclError status = convert_load_and_run(*s, stream);
            bool failed = hc_alloc_unwatch() >= failing;
            OK(aclrtSynchronizeDevice());
            if (!failed || (status != ACL_ERROR_BAD_ALLOC && status != 207001)) OK(status);
            if (!failed) break;
        }
    }
}

SUITE(CASE(threads_share_a_model_while_its_plans_come_and_go), CASE(each_allocation_can_fail))
