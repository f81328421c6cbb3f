#include "support.h"

#include "api/call.h"
#include "base/alloc.h"

typedef struct resource {
    aclError (*release)(void *);
    void *handle;
} resource;

static HC_VECTOR(resource) resources;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void expect_code(aclError actual, aclError expected, const char *words, const char *file,
                 int line) {
    const char *message = actual != ACL_SUCCESS && aclGetRecentErrMsg() ? aclGetRecentErrMsg() : "";
    if (actual == expected && (!words || strstr(message, words))) return;
    print_error("expected %d \"%s\", and got %d \"%s\"\n", expected, words ? words : "", actual,
                message);
    _fail(file, line);
}

static void *owned(aclError (*release)(void *), void *handle) {
    pthread_mutex_lock(&lock);
    hc_status status = HC_PUSH(&resources, (resource){release, handle});
    pthread_mutex_unlock(&lock);
    OK(status);
    return handle;
}

int set_up(void **state) {
    (void)state;
    return aclrtSetDevice(0);
}

int tear_down(void **state) {
    (void)state;
    size_t left, total;
    OK(aclrtSetDevice(0));
    OK(aclrtDeviceTaskAbort(0, 0));
    for (; resources.count > 0; resources.count--) {
        resource r = resources.items[resources.count - 1];
        r.release(r.handle); /* the test may have done so already */
    }
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &left, &total));
    OK(aclrtResetDeviceForce(0));
    assert_int_equal(left, total);
    return 0;
}

aclrtStream new_stream(void) {
    aclrtStream stream;
    OK(aclrtCreateStream(&stream));
    return owned(aclrtDestroyStreamForce, stream);
}

aclrtEvent new_event(void) {
    aclrtEvent event;
    OK(aclrtCreateEvent(&event));
    return owned(aclrtDestroyEvent, event);
}

void *new_device(size_t size) {
    void *memory;
    OK(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
    aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED; /* a capture may be under way */
    OK(aclmdlRICaptureThreadExchangeMode(&mode));
    OK(aclrtMemset(memory, size, 0, size));
    OK(aclmdlRICaptureThreadExchangeMode(&mode));
    return owned(aclrtFree, memory);
}

void *new_pinned(size_t size) {
    void *memory;
    OK(aclrtMallocHost(&memory, size));
    return owned(aclrtFreeHost, memset(memory, 0, size));
}

gate *block(aclrtStream stream) {
    gate *g = new_pinned(sizeof *g);
    OK(aclrtValueWait((void *)g, 1, ACL_STREAM_WAIT_VALUE_EQ, stream));
    return g;
}

void open_gate(gate *g) {
    *g = 1;
}

static hc_status run_failure(hc_task *task, hc_run *run) {
    (void)task;
    (void)run;
    return hc_fail(HC_KERNEL_FAILED, "planted");
}

void queue_failure(aclrtStream stream) {
    static const hc_task_type type = {"test task", 0, run_failure, NULL};
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    OK(HC_FINISH(&call, hc_stream_submit(s, hc_task_create(&type, sizeof(hc_task), 0))));
}

void fill(void *memory, int value, size_t size, aclrtStream stream) {
    OK(aclrtMemsetAsync(memory, size, value, size, stream));
}

void copy(void *to, const void *from, size_t size, aclrtStream stream) {
    OK(aclrtMemcpyAsync(to, size, from, size, ACL_MEMCPY_DEFAULT, stream));
}

void follow(aclrtStream follower, aclrtStream leader) {
    aclrtEvent event = new_event();
    OK(aclrtRecordEvent(event, leader));
    OK(aclrtStreamWaitEvent(follower, event));
}

int peek(const void *address) {
    uint8_t byte = 0;
    OK(aclrtMemcpy(&byte, 1, address, 1, ACL_MEMCPY_DEFAULT));
    return byte;
}

bool is_idle(aclrtStream stream) {
    aclrtStreamStatus status;
    OK(aclrtStreamQuery(stream, &status));
    return status == ACL_STREAM_STATUS_COMPLETE;
}

size_t free_memory(void) {
    size_t left, total;
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &left, &total));
    return left;
}

void count_call(void *counter) {
    ++*(atomic_int *)counter;
}

typedef struct errand {
    aclError (*function)(void *);
    void *argument;
    aclrtContext context;
    aclError result;
} errand;

static void *run_errand(void *argument) {
    errand *e = argument;
    e->result = e->context ? aclrtSetCurrentContext(e->context) : ACL_SUCCESS;
    if (e->result == ACL_SUCCESS) e->result = e->function(e->argument);
    return NULL;
}

aclError on_thread(aclError (*function)(void *), void *argument, bool with_context) {
    errand e = {function, argument, NULL, 0};
    pthread_t thread;
    if (with_context) OK(aclrtGetCurrentContext(&e.context));
    assert_int_equal(pthread_create(&thread, NULL, run_errand, &e), 0);
    pthread_join(thread, NULL);
    return e.result;
}

uint32_t random_below(uint64_t *seed, uint32_t limit) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % limit;
}
