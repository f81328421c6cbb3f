/* Each scenario has one bug, which the argument "fixed" mends. A comment in capitals marks the line
 * of each access that the report must name. */
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_fill_scalar.h"
#include "hccl/hccl.h"
#include "hostcann/pool.h"
#include "mstx/ms_tools_ext.h"
#include "scenario.h"

#define FIXED (*argument != 0)
enum { SIZE = 1024 };

static aclrtStream a, b;
static char *x, *y;
static volatile char *pinned;

static void set_up(void) {
    a = new_stream();
    b = new_stream();
    x = new_filled(SIZE, 2);
    y = new_filled(SIZE, 3);
    pinned = new_pinned(SIZE);
}

#define BUG(name)                                                                                  \
    static void play_##name(void);                                                                 \
    SCENARIO(name) {                                                                               \
        set_up();                                                                                  \
        play_##name();                                                                             \
    }                                                                                              \
    static void play_##name(void)
#define UPLOAD(stream, size) COPY(stream, x, (char *)pinned, size, HOST_TO_DEVICE)
#define DOWNLOAD(stream, size) COPY(stream, (char *)pinned, x, size, DEVICE_TO_HOST)
#define X_TO_Y(stream) COPY(stream, y, x, SIZE, DEVICE_TO_DEVICE)
#define CAPTURE(stream, graph, work)                                                               \
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));                            \
    work;                                                                                          \
    OK(aclmdlRICaptureEnd(stream, &(graph)))

static aclTensor *view(void *data, int64_t length, int64_t stride, int64_t offset) {
    return aclCreateTensor(&length, 1, ACL_FLOAT, &stride, offset, ACL_FORMAT_ND,
                           DIMS(length * stride + offset), data);
}

static aclScalar *one(void) {
    return aclCreateScalar(&(float){1}, ACL_FLOAT);
}

static pthread_t start_thread(void *(*main)(void *)) {
    pthread_t thread;
    aclrtContext context;
    OK(aclrtGetCurrentContext(&context));
    OK(pthread_create(&thread, NULL, main, context));
    return thread;
}

static mstxMemHeapHandle_t mark_heap(void *start) {
    mstxMemVirtualRangeDesc_t whole = {0, start, SIZE};
    return mstxMemHeapRegister(globalDomain, &(mstxMemHeapDesc_t){.typeSpecificDesc = &whole});
}

static void mark_region(mstxMemHeapHandle_t heap, void *start) {
    mstxMemVirtualRangeDesc_t part = {0, start, 100};
    mstxMemRegionsRegisterBatch_t batch = {heap, MSTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, &part, NULL};
    mstxMemRegionsRegister(globalDomain, &batch);
}

static void unmark_region(void *start) {
    mstxMemRegionRef_t region = {.pointer = start};
    mstxMemRegionsUnregister(globalDomain, &(mstxMemRegionsUnregisterBatch_t){1, &region});
}

/* ---- race ---- */

BUG(race_read_after_write) {
    FILL(a, x, SIZE); /* HERE */
    if (FIXED) follow(b, a);
    X_TO_Y(b); /* HERE */
}

BUG(race_write_after_read) {
    FILL(a, x, SIZE);
    follow(b, a);
    X_TO_Y(b); /* HERE */
    if (FIXED) follow(a, b);
    FILL(a, x, SIZE); /* HERE */
}

BUG(race_with_a_blocking_copy) {
    char result[SIZE];
    FILL(a, x, SIZE); /* HERE */
    if (FIXED) SYNC(a);
    OK(aclrtMemcpy(result, SIZE, x, SIZE, ACL_MEMCPY_DEVICE_TO_HOST)); /* HERE */
}

BUG(race_of_strided_views) {
    LAUNCH(a, aclnnInplaceFillScalar, view(x, 60, 4, 0), one());             /* HERE */
    LAUNCH(b, aclnnInplaceFillScalar, view(x, 40, 6, FIXED ? 1 : 2), one()); /* HERE */
}

BUG(race_on_a_workspace) {
    void *workspace = new_device(1 << 16);
    for (int i = 0; i < 2; i++) {
        uint64_t size;
        aclOpExecutor *executor;
        char *own = i ? x : y; /* the output overlaps the input, which needs a copy */
        OK(aclnnAddGetWorkspaceSize(view(own, 99, 1, 0), view(own, 99, 1, 0), one(),
                                    view(own, 99, 1, 1), &size, &executor));
        OK(aclnnAdd(FIXED ? new_device(size) : workspace, size, executor, i ? a : b)); /* HERE */
    }
}

BUG(race_with_a_graph) {
    aclmdlRI graph;
    CAPTURE(a, graph, FILL(a, x, SIZE)); /* HERE */
    OK(aclmdlRIExecuteAsync(graph, a));
    if (FIXED) follow(b, a);
    X_TO_Y(b); /* HERE */
}

BUG(race_with_a_collective) {
    HcclComm comm;
    OK(HcclCommInitAll(1, &(int32_t){0}, &comm));
    OK(HcclAllReduce(y, x, SIZE / 4, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm, a)); /* HERE */
    if (FIXED) follow(b, a);
    FILL(b, x, 4); /* HERE */
}

/* The wait is queued before the write, so their order is known only as they run. */
BUG(race_past_a_value_wait) {
    void *word = new_filled(8, 0);
    aclrtStream c = new_stream();
    OK(aclrtValueWait(word, FIXED ? 2 : 1, ACL_STREAM_WAIT_VALUE_GEQ, b));
    follow(c, b);
    X_TO_Y(c); /* HERE */
    OK(aclrtValueWrite(word, 1, 0, a));
    FILL(a, x, SIZE); /* HERE */
    OK(aclrtValueWrite(word, 2, 0, a));
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static bool is_written;

static void *write_and_tell(void *context) {
    OK(aclrtSetCurrentContext(context));
    FILL(a, x, SIZE); /* HERE race_of_threads */
    SYNC(a);
    sem_post(&semaphore);
    pthread_mutex_lock(&mutex);
    is_written = true;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

BUG(race_of_threads) {
    sem_init(&semaphore, 0, 0);
    pthread_t thread = start_thread(write_and_tell);
    if (strcmp(argument, "join") == 0) pthread_join(thread, NULL);
    if (strcmp(argument, "semaphore") == 0) sem_wait(&semaphore);
    if (strcmp(argument, "fixed") == 0) {
        pthread_mutex_lock(&mutex);
        while (!is_written) pthread_cond_wait(&condition, &mutex);
        pthread_mutex_unlock(&mutex);
    }
    if (!FIXED) usleep(2000);
    X_TO_Y(b); /* HERE */
    if (strcmp(argument, "join") != 0) pthread_join(thread, NULL);
}

/* ---- host-race ---- */

BUG(host_race_reading) {
    DOWNLOAD(a, SIZE); /* HERE */
    if (FIXED) SYNC(a);
    printf("%d\n", pinned[7]); /* HERE */
}

BUG(host_race_rewriting) {
    UPLOAD(a, SIZE); /* HERE */
    printf("%d\n", pinned[7]);
    if (FIXED) SYNC(a);
    pinned[7] = 1; /* HERE */
}

BUG(host_race_by_one_byte) {
    signal(SIGSEGV, _Exit);
    DOWNLOAD(a, 100);                                              /* HERE */
    for (int i = 110; i >= (FIXED ? 100 : 99); i--) pinned[i] = 1; /* HERE */
}

BUG(host_race_in_memcpy) {
    char copy[SIZE];
    COPY(a, (char *)pinned + 50, x, 2, DEVICE_TO_HOST);     /* HERE */
    memcpy(copy, (char *)pinned, (size_t)(52 - 2 * FIXED)); /* HERE */
}

BUG(host_race_in_a_system_call) {
    DOWNLOAD(a, 100); /* HERE */
    int zeros = open("/dev/zero", O_RDWR);
    OK(write(zeros, (char *)pinned + 100, 9) != 9);
    OK(read(zeros, (char *)pinned + (FIXED ? 100 : 99), 9) != 9); /* HERE */
}

static void refill(void *unused) {
    (void)unused;
    pinned[0]++; /* HERE host_race_in_a_callback */
}

BUG(host_race_in_a_callback) {
    void *word = new_filled(8, 0);
    aclrtStream server = FIXED ? a : b;
    OK(aclrtValueWait(word, 1, ACL_STREAM_WAIT_VALUE_GEQ, server));
    for (int round = 0; round < 3; round++) {
        OK(aclrtLaunchHostFunc(server, refill, NULL));
        UPLOAD(a, SIZE); /* HERE */
    }
    OK(aclrtValueWrite(word, 1, 0, NULL));
    SYNC(server);
}

/* ---- use-after-free ---- */

BUG(use_after_free_while_queued) {
    FILL(a, x, SIZE); /* HERE */
    if (FIXED) SYNC(a);
    OK(aclrtFree(x)); /* HERE */
}

BUG(use_after_free_once_reallocated) {
    OK(aclrtFree(x)); /* HERE */
    char *fresh = new_device(SIZE);
    aclrtMemsetAsync(FIXED ? fresh : x, SIZE, 0, SIZE, a); /* HERE */
}

BUG(use_after_free_by_a_graph) {
    aclmdlRI graph;
    CAPTURE(a, graph, FILL(a, x, SIZE)); /* HERE */
    if (!FIXED) OK(aclrtFree(x));        /* HERE */
    OK(aclmdlRIExecuteAsync(graph, a));
}

BUG(use_after_free_on_the_host) {
    OK(aclrtFreeHost(FIXED ? new_pinned(1) : (char *)pinned)); /* HERE */
    pinned[0] = 1;                                             /* HERE */
}

BUG(use_after_free_twice) {
    OK(aclrtFree(x));         /* HERE */
    aclrtFree(FIXED ? y : x); /* HERE */
}

BUG(use_after_free_by_unmapping) {
    aclrtPhysicalMemProp kind = {.memAttr = ACL_HBM_MEM_HUGE,
                                 .location.type = ACL_MEM_LOCATION_TYPE_DEVICE};
    aclrtDrvMemHandle physical;
    void *reserved;
    OK(aclrtReserveMemAddress(&reserved, 2 << 20, 0, NULL, 1));
    OK(aclrtMallocPhysical(&physical, 2 << 20, &kind, 0));
    OK(aclrtMapMem(reserved, 2 << 20, 0, physical, 0));
    FILL(a, reserved, SIZE); /* HERE */
    if (FIXED) SYNC(a);
    OK(aclrtUnmapMem(reserved)); /* HERE */
    OK(aclrtMapMem(reserved, 2 << 20, 0, physical, 0));
    FILL(a, reserved, SIZE);
}

BUG(use_after_free_of_a_marked_region) {
    mstxMemHeapHandle_t heap = mark_heap(x);
    mark_region(heap, x);
    if (!FIXED) unmark_region(x);
    FILL(a, x, 100); /* HERE */
}

/* ---- out-of-bounds ---- */

BUG(out_of_bounds_copy) {
    const void *from = x + (FIXED ? 0 : 512);
    aclrtMemcpyAsync(y, SIZE, from, SIZE, ACL_MEMCPY_DEVICE_TO_DEVICE, a); /* HERE */
}

BUG(out_of_bounds_into_the_padding) {
    LAUNCH(a, aclnnInplaceFillScalar, view(x, SIZE / 4, 1, !FIXED), one()); /* HERE */
}

BUG(out_of_bounds_beyond_the_end) {
    aclrtMemset(x + (FIXED ? 0 : 8192), 8, 0, 8); /* HERE */
}

BUG(out_of_bounds_of_a_pool_block) {
    hcPool pool;
    hcBlock block;
    OK(hcPoolCreate(&pool));
    OK(hcPoolAlloc(pool, 100, a, &block));       /* HERE */
    FILL(a, hcBlockAddress(block), 101 - FIXED); /* HERE */
}

BUG(out_of_bounds_of_a_marked_region) {
    mstxMemVirtualRangeDesc_t whole = {0, x, SIZE}, parts[] = {{0, x, 100}, {0, x + 100, 100}};
    mstxMemHeapHandle_t heap =
        mstxMemHeapRegister(globalDomain, &(mstxMemHeapDesc_t){.typeSpecificDesc = &whole});
    FILL(a, x, SIZE);
    mstxMemRegionsRegisterBatch_t batch = {heap, MSTX_MEM_TYPE_VIRTUAL_ADDRESS, 2, parts, NULL};
    mstxMemRegionsRegister(globalDomain, &batch); /* HERE */
    FILL(a, x, 101 - FIXED);                      /* HERE */
    mstxMemHeapUnregister(globalDomain, heap);
    FILL(a, x, SIZE);
}

/* ---- The rest ---- */

BUG(uninitialized_between_strides) {
    x = new_device(SIZE);
    LAUNCH(a, aclnnInplaceFillScalar, view(x, 100, 2, 0), one());
    aclTensor *sums = view(x, 100, FIXED ? 2 : 1, 0);
    LAUNCH(a, aclnnInplaceAdd, sums, view(y, 100, 1, 0), one()); /* HERE */
}

BUG(uninitialized_in_a_recycled_region) {
    mstxMemHeapHandle_t heap = mark_heap(x);
    mark_region(heap, x);
    FILL(a, x, 100);
    unmark_region(x);
    mark_region(heap, x + 50);
    if (FIXED) FILL(a, x + 50, 8);
    COPY(a, y, x + 50, 8, DEVICE_TO_DEVICE); /* HERE */
}

BUG(uninitialized_after_use_as_a_workspace) {
    uint64_t size;
    aclOpExecutor *executor;
    char *workspace = new_filled(1 << 16, 7);
    OK(aclnnAddGetWorkspaceSize(view(x, 99, 1, 0), view(x, 99, 1, 0), one(), view(x, 99, 1, 1),
                                &size, &executor));
    OK(aclnnAdd(workspace, size, executor, a)); /* HERE */
    if (FIXED) FILL(a, workspace, 8);
    COPY(a, y, workspace, 8, DEVICE_TO_DEVICE); /* HERE */
}

BUG(wrong_device_without_peer_access) {
    OK(aclrtSetDevice(1));
    if (FIXED) OK(aclrtDeviceEnablePeerAccess(0, 0));
    FILL(new_stream(), x, SIZE); /* HERE */
    OK(aclrtSynchronizeDevice());
}

BUG(host_access_of_device_memory) {
    printf("%d\n", *(FIXED ? pinned : x)); /* HERE */
}

BUG(deadlock_of_value_waits) {
    uint64_t *words = new_filled(16, 0);
    if (FIXED) OK(aclrtValueWrite(&words[1], 1, 0, a));
    OK(aclrtValueWait(&words[0], 1, ACL_STREAM_WAIT_VALUE_GEQ, a)); /* HERE */
    OK(aclrtValueWrite(&words[1], 1, 0, a));
    OK(aclrtValueWait(&words[1], 1, ACL_STREAM_WAIT_VALUE_GEQ, b)); /* HERE */
    OK(aclrtValueWrite(&words[0], 1, 0, b));
    SYNC(a); /* HERE */
}

static void *release_slowly(void *context) {
    OK(aclrtSetCurrentContext(context));
    usleep(900000);
    OK(aclrtValueWrite(x, 0, 0, b));
    return NULL;
}

BUG(deadlock_with_no_writer) {
    if (FIXED) pthread_detach(start_thread(release_slowly));
    OK(aclrtValueWait(x, 0, ACL_STREAM_WAIT_VALUE_EQ, a)); /* HERE */
    SYNC(a);
}

/* ---- For other tests than those of twins ---- */

SCENARIO(leaky) {
    for (int i = 0; i < 3; i++) new_device(100);
    view(new_pinned(4), 1, 1, 0);
    aclrtEvent event;
    OK(aclrtCreateEvent(&event));
    if (FIXED) OK(aclrtDestroyEvent(event));
}

SCENARIO(tidy) {
    x = new_filled(SIZE, 0);
    OK(aclrtFree(x));
    exit((int)strtol(argument, NULL, 10));
}

SCENARIO(repeating) {
    set_up();
    for (int i = 0; i < 50; i++) {
        FILL(a, x, SIZE);
        X_TO_Y(b);
        OK(aclrtSynchronizeDevice());
    }
    if (FIXED) raise(SIGSEGV);
}

/* Each stream writes its own letter, in turn, with no order between them. */
SCENARIO(letters) {
    set_up();
    aclrtStream streams[] = {a, b, new_stream()};
    for (int i = 0; i < 8; i++)
        for (int s = 0; s < 3; s++) OK(aclrtMemsetAsync(x + i, 1, 'a' + s, 1, streams[s]));
    OK(aclrtSynchronizeDevice());
    DOWNLOAD(a, 8);
    SYNC(a);
    printf("%.8s\n", (char *)pinned);
}

/* It copes with the first allocation failing, and badly with each of the next three. */
SCENARIO(fragile) {
    void *memory[4];
    if (aclrtMalloc(&memory[0], 8, ACL_MEM_MALLOC_HUGE_FIRST)) exit(7);
    if (aclrtMallocHost(&memory[1], 8)) exit(8);
    if (aclrtMalloc(&memory[2], 8, ACL_MEM_MALLOC_HUGE_FIRST)) abort();
    if (aclrtMalloc(&memory[3], 8, ACL_MEM_MALLOC_HUGE_FIRST)) pause();
    for (int i = 0; i < 4; i++) OK((i == 1 ? aclrtFreeHost : aclrtFree)(memory[i]));
}
