#include "workloads.h"

#include <stdatomic.h>

#include "acl/acl_op_compiler.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_flip.h"
#include "aclnnop/aclnn_matmul.h"
#include "hostcann/pool.h"
#include "models.h"
#include "pictures.h"
#include "ranks.h"

static void order(test_scope *t, aclrtStream follower, aclrtStream leader) {
    aclrtEvent event = scope_event(t);
    STEP(t, aclrtRecordEvent(event, leader));
    STEP(t, aclrtStreamWaitEvent(follower, event));
}

/* Destroying a stream by force does not wait for its callback, which so must not touch the scope.
 */
static _Thread_local atomic_int callback_count;

static void count_callback(void *count) {
    ++*(atomic_int *)count;
}

static void streams_and_events(test_scope *t) {
    char sent[64] = {1, 2, 3}, received[sizeof sent] = {0};
    const size_t size = sizeof sent;
    const int callbacks_before = callback_count;
    scope_context(t, 0);
    void *device = scope_memory(t, size), *pinned = NULL;
    uint64_t *word = scope_memory(t, sizeof *word);
    MAKE(t, aclrtMallocHost(&pinned, size), aclrtFreeHost, pinned);
    aclrtStream first = scope_stream(t), second = scope_stream(t);
    STEP(t, aclrtMemset(word, sizeof *word, 0, sizeof *word));
    STEP(t, aclrtValueWait(word, 1, ACL_STREAM_WAIT_VALUE_EQ, second));
    STEP(t, aclrtMemcpyAsync(pinned, size, device, size, ACL_MEMCPY_DEVICE_TO_HOST, second));
    STEP(t, aclrtLaunchHostFunc(second, count_callback, (void *)&callback_count));
    STEP(t, aclrtMemcpyAsync(device, size, sent, size, ACL_MEMCPY_HOST_TO_DEVICE, first));
    STEP(t, aclrtValueWrite(word, 1, 0, first));
    order(t, first, second);
    STEP(t, aclrtMemcpyAsync(received, size, pinned, size, ACL_MEMCPY_HOST_TO_HOST, first));
    STEP(t, aclrtSynchronizeStream(first));
    EXPECT(t, memcmp(received, sent, size) == 0 && callback_count > callbacks_before);
}

static aclError destroy_pool(void *pool) {
    return hcPoolDestroy(pool);
}

static void pooled_and_virtual_memory(test_scope *t) {
    const size_t size = 2 * MIB;
    aclrtPhysicalMemProp kind = {ACL_MEM_HANDLE_TYPE_NONE, ACL_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
    aclrtDrvMemHandle physical = NULL;
    void *mapped = NULL;
    hcPool pool = NULL;
    MAKE(t, aclrtReserveMemAddress(&mapped, size, 0, NULL, 0), aclrtReleaseMemAddress, mapped);
    MAKE(t, aclrtMallocPhysical(&physical, size, &kind, 0), aclrtFreePhysical, physical);
    MAKE(t, aclrtMapMem(mapped, size, 0, physical, 0), aclrtUnmapMem, mapped);
    MAKE(t, hcPoolCreate(&pool), destroy_pool, pool);
    aclrtStream first = scope_stream(t), second = scope_stream(t);
    for (int round = 1; round <= 2; round++) {
        hcBlock block = NULL;
        STEP(t, hcPoolAlloc(pool, 4096 / (size_t)round, first, &block));
        STEP(t, aclrtMemsetAsync(hcBlockAddress(block), 8, round, 8, first));
        STEP(t, hcBlockRetain(block, second));
        order(t, second, first);
        STEP(t, aclrtMemcpyAsync(mapped, 8, hcBlockAddress(block), 8, ACL_MEMCPY_DEFAULT, second));
        STEP(t, hcBlockRelease(block, first));
        STEP(t, hcBlockRelease(block, second));
        STEP(t, aclrtSynchronizeStream(second));
        EXPECT(t, mapped && *(const char *)mapped == round);
    }
}

static const open_model geared = {"sums", true}, sifting = {"kept", false};
static struct { hcModelImage layers, wide, geared, sifting, branches[2]; } images;

void prepare_workloads(test_scope *t) {
    images.layers = convert_layers(t);
    images.wide = convert_wide(t);
    images.geared = convert_open(t, &geared);
    images.sifting = convert_open(t, &sifting);
    for (int single = 0; single <= 1; single++) images.branches[single] = build_branches(t, single);
}

/* The prepared image is right, since another workload runs it. */
static void expect_same(test_scope *t, hcModelImage fresh, hcModelImage prepared) {
    const void *a = "", *b = "";
    size_t a_size = 0, b_size = 0;
    STEP(t, hcModelGetData(fresh, &a, &a_size));
    STEP(t, hcModelGetData(prepared, &b, &b_size));
    EXPECT(t, a_size == b_size && memcmp(a, b, a_size) == 0);
}

static void convert_static_model(test_scope *t) {
    expect_same(t, convert_layers(t), images.layers);
}

static void convert_model_with_gears(test_scope *t) {
    expect_same(t, convert_open(t, &geared), images.geared);
}

static void convert_open_model(test_scope *t) {
    expect_same(t, convert_open(t, &sifting), images.sifting);
}

static void build_a_graph(test_scope *t) {
    expect_same(t, build_branches(t, false), images.branches[0]);
}

static void run_static_model(test_scope *t) {
    run_layers(t, load_image(t, images.layers));
}

static void run_wide_model(test_scope *t) {
    run_wide(t, load_image(t, images.wide));
}

static void run_model_with_gears(test_scope *t) {
    open_model model = geared;
    model.id = load_image(t, images.geared);
    run_open(t, &model, 3, NULL);
}

static void run_open_model(test_scope *t) {
    open_model model = sifting;
    model.id = load_image(t, images.sifting);
    run_open(t, &model, 3, scope_stream(t));
}

static void run_and_replay_branches(test_scope *t, bool single_stream) {
    uint32_t model = load_image(t, images.branches[single_stream]);
    branch_io io = prepare_branch_io(t);
    aclrtStream stream = scope_stream(t);
    STEP(t, aclmdlExecute(model, io.inputs, io.outputs));
    EXPECT(t, take_branch_result(&io));
    begin_capture(t, stream);
    STEP(t, aclmdlExecuteAsync(model, io.inputs, io.outputs, stream));
    aclmdlRI graph = end_capture(t, stream);
    STEP(t, aclmdlRIExecuteAsync(graph, stream));
    STEP(t, aclrtSynchronizeStream(stream));
    EXPECT(t, take_branch_result(&io));
}

static void captured_model(test_scope *t) {
    run_and_replay_branches(t, true);
}

static void captured_model_on_two_streams(test_scope *t) {
    run_and_replay_branches(t, false);
}

static aclError destroy_tensor(void *tensor) {
    return aclDestroyTensor(tensor);
}

static aclError destroy_scalar(void *scalar) {
    return aclDestroyScalar(scalar);
}

static aclError destroy_ints(void *array) {
    return aclDestroyIntArray(array);
}

static aclError destroy_executor(void *executor) {
    return aclDestroyAclOpExecutor(executor);
}

typedef struct plan {
    uint64_t size;
    aclOpExecutor *executor;
} plan;

static void launch(test_scope *t, __typeof__(aclnnAdd) *function, const plan *p,
                   aclrtStream stream) {
    MAKE(t, aclSetAclOpExecutorRepeatable(p->executor), destroy_executor, p->executor);
    void *workspace = scope_memory(t, p->size + 1);
    STEP(t, function(workspace, p->size, p->executor, stream));
}

/* b = the rows, in reverse, of a * a + 2 a. */
static void aclnn_operators(test_scope *t) {
    const int64_t dims[] = {2, 2};
    float *data[2];
    aclTensor *tensors[2];
    for (int i = 0; i < 2; i++) {
        data[i] = scope_memory(t, 4 * sizeof(float));
        tensors[i] =
            TAKE(t, aclCreateTensor(dims, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, dims, 2, data[i]),
                 destroy_tensor);
    }
    aclTensor *a = tensors[0], *b = tensors[1];
    aclScalar *two = TAKE(t, aclCreateScalar(&(float){2}, ACL_FLOAT), destroy_scalar);
    aclIntArray *rows = TAKE(t, aclCreateIntArray((int64_t[]){0}, 1), destroy_ints);
    aclrtStream stream = scope_stream(t);
    plan p = {0};
    STEP(t, aclrtMemcpy(data[0], 16, (float[]){1, 2, 3, 4}, 16, ACL_MEMCPY_HOST_TO_DEVICE));
    STEP(t, aclnnMatmulGetWorkspaceSize(a, a, b, 0, &p.size, &p.executor));
    launch(t, aclnnMatmul, &p, stream);
    STEP(t, aclnnAddGetWorkspaceSize(b, a, two, b, &p.size, &p.executor));
    launch(t, aclnnAdd, &p, stream);
    STEP(t, aclnnFlipGetWorkspaceSize(b, rows, b, &p.size, &p.executor));
    launch(t, aclnnFlip, &p, stream);
    STEP(t, aclrtSynchronizeStream(stream));
    for (int i = 0; i < 4; i++) EXPECT(t, data[1][i] == ((float[]){21, 30, 9, 14})[i]);
}

static aclError destroy_attr(void *attr) {
    aclopDestroyAttr(attr);
    return ACL_SUCCESS;
}

static aclError destroy_desc(void *desc) {
    aclDestroyTensorDesc(desc);
    return ACL_SUCCESS;
}

static aclError destroy_data_buffer(void *buffer) {
    return aclDestroyDataBuffer(buffer);
}

/* Each works in place. The first has a model, and the second a constant and a workspace. */
static void single_operators(test_scope *t) {
    scope_context(t, 0);
    float *data = scope_memory(t, 4 * sizeof(float));
    aclrtStream stream = scope_stream(t);
    aclopAttr *attr = TAKE(t, aclopCreateAttr(), destroy_attr);
    aclTensorDesc *descs[] = {
        TAKE(t, aclCreateTensorDesc(ACL_FLOAT, 2, (int64_t[]){2, 2}, ACL_FORMAT_ND), destroy_desc),
        TAKE(t, aclCreateTensorDesc(ACL_INT32, 1, (int64_t[]){2}, ACL_FORMAT_ND), destroy_desc)};
    aclDataBuffer *buffers[] = {TAKE(t, aclCreateDataBuffer(data, 16), destroy_data_buffer), NULL};
    STEP(t, aclrtMemcpy(data, 16, (float[]){1, 2, 3, 4}, 16, ACL_MEMCPY_HOST_TO_DEVICE));

    const aclTensorDesc *matrix = descs[0];
    STEP(t, aclopSetAttrFloat(attr, "value", 10));
    STEP(t,
         aclopCompile("Muls", 1, &matrix, 1, &matrix, attr, ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL));
    STEP(t, aclopExecuteV2("Muls", 1, descs, buffers, 1, descs, buffers, attr, stream));
    STEP(t, aclSetTensorConst(descs[1], (int32_t[]){1, 0}, 2 * sizeof(int32_t)));
    STEP(t, aclopCompileAndExecuteV2("Transpose", 2, descs, buffers, 1, descs, buffers, NULL,
                                     ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, stream));
    STEP(t, aclrtSynchronizeStream(stream));
    for (int i = 0; i < 4; i++) EXPECT(t, data[i] == ((float[]){10, 30, 20, 40})[i]);
}

/* A fill in a task group on one stream, and a copy on another. Then the fill is updated. */
static void capture_and_replay(test_scope *t) {
    char *from = scope_memory(t, 8), *to = scope_memory(t, 8);
    aclrtStream stream = scope_stream(t), side = scope_stream(t);
    aclrtTaskGrp group = NULL;
    begin_capture(t, stream);
    STEP(t, aclmdlRICaptureTaskGrpBegin(stream));
    STEP(t, aclrtMemsetAsync(from, 8, 1, 8, stream));
    STEP(t, aclmdlRICaptureTaskGrpEnd(stream, &group));
    order(t, side, stream);
    STEP(t, aclrtMemcpyAsync(to, 8, from, 8, ACL_MEMCPY_DEVICE_TO_DEVICE, side));
    order(t, stream, side);
    aclmdlRI graph = end_capture(t, stream);
    STEP(t, aclmdlRIExecuteAsync(graph, stream));
    STEP(t, aclrtSynchronizeStream(stream));
    EXPECT(t, *to == 1);
    STEP(t, aclmdlRICaptureTaskUpdateBegin(stream, group));
    STEP(t, aclrtMemsetAsync(from, 8, 2, 8, stream));
    STEP(t, aclmdlRICaptureTaskUpdateEnd(stream));
    STEP(t, aclmdlRIExecuteAsync(graph, stream));
    STEP(t, aclrtSynchronizeStream(stream));
    EXPECT(t, *to == 2);
}

static void collectives(test_scope *t) {
    team ranks = seat_ranks(t, MOST_RANKS);
    join_all(t, &ranks);
    run_collectives(t, &ranks, false);
}

static void captured_collectives(test_scope *t) {
    team ranks = seat_ranks(t, 2);
    join_by_root_info(t, &ranks);
    run_collectives(t, &ranks, true);
}

static void rank_table(test_scope *t) {
    team ranks = seat_ranks(t, 1);
    join_by_table(t, &ranks);
    run_collectives(t, &ranks, false);
}

#define LISTED(function)                                                                           \
    { #function, function }
const workload workloads[] = {
    LISTED(streams_and_events),
    LISTED(pooled_and_virtual_memory),
    LISTED(convert_static_model),
    LISTED(convert_model_with_gears),
    LISTED(convert_open_model),
    LISTED(build_a_graph),
    LISTED(run_static_model),
    LISTED(run_wide_model),
    LISTED(run_model_with_gears),
    LISTED(run_open_model),
    LISTED(captured_model),
    LISTED(captured_model_on_two_streams),
    LISTED(aclnn_operators),
    LISTED(single_operators),
    LISTED(pictures),
    LISTED(video),
    LISTED(capture_and_replay),
    LISTED(collectives),
    LISTED(captured_collectives),
    LISTED(rank_table),
};
const size_t workload_count = sizeof workloads / sizeof *workloads;
