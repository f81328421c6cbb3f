#include <signal.h>
#include <sys/wait.h>

#include "acl/acl_prof.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_matmul.h"
#include "mstx/ms_tools_ext.h"
#include "scenario.h"

enum { SIDE = 64, COUNT = SIDE * SIDE, BYTES = COUNT * sizeof(float) };

static void do_nothing(void *unused) {
    (void)unused;
}

static float *new_ramp(void) {
    float values[COUNT], *memory = new_device(BYTES);
    for (int i = 0; i < COUNT; i++) values[i] = (float)(i % 7) / 3;
    OK(aclrtMemcpy(memory, BYTES, values, BYTES, ACL_MEMCPY_HOST_TO_DEVICE));
    return memory;
}

/* Three times: x += y on one stream, and z = x @ y on another. It prints z's bytes. */
SCENARIO(pipeline) {
    aclrtStream first = new_stream(), second = new_stream();
    float *z = new_device(BYTES), *host = new_pinned(BYTES);
    aclTensor *x = floats(new_ramp(), DIMS(SIDE, SIDE)), *y = floats(new_ramp(), DIMS(SIDE, SIDE));
    aclScalar *one = aclCreateScalar(&(float){1}, ACL_FLOAT);
    mstxDomainHandle_t domain = mstxDomainCreateA("math");
    mstxMarkA("ready", first);
    for (int round = 0; round < 3; round++) {
        mstxRangeId range = mstxDomainRangeStartA(domain, "round", first);
        LAUNCH(first, aclnnInplaceAdd, x, y, one);
        LAUNCH(first, aclnnInplaceAdd, y, x, one);
        if (*argument) OK(aclrtLaunchHostFunc(first, do_nothing, NULL));
        mstxDomainRangeEnd(domain, range);
        follow(second, first);
        LAUNCH(second, aclnnMatmul, x, y, floats(z, DIMS(SIDE, SIDE)), 0);
        follow(first, second);
    }
    COPY(second, host, z, BYTES, DEVICE_TO_HOST);
    SYNC(second);
    uint64_t hash = 0;
    for (size_t i = 0; i < BYTES; i++) hash = hash * 131 + ((unsigned char *)host)[i];
    printf("result %llx\n", (unsigned long long)hash);
}

static void fill_times(long count) {
    void *memory = new_device(8);
    for (long i = 0; i < count; i++) FILL(NULL, memory, 8);
    SYNC(NULL);
}

SCENARIO(fills) {
    fill_times(strtol(argument, NULL, 10));
    puts("finished");
}

SCENARIO(killed) {
    fill_times(100);
    raise(SIGKILL);
}

SCENARIO(replayed) {
    aclrtStream stream = new_stream();
    aclmdlRI graph;
    void *memory = new_device(8);
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    FILL(stream, memory, 8);
    FILL(stream, memory, 8);
    OK(aclmdlRICaptureEnd(stream, &graph));
    for (int i = 0; i < 5; i++) OK(aclmdlRIExecuteAsync(graph, stream));
    SYNC(stream);
    OK(aclmdlRIDestroy(graph));
}

SCENARIO(self_profiled) {
    OK(aclprofInit(argument, strlen(argument)));
    aclprofConfig *config = aclprofCreateConfig(&(uint32_t){0}, 1, ACL_AICORE_PIPE_UTILIZATION,
                                                NULL, ACL_PROF_TASK_TIME | ACL_PROF_MSPROFTX);
    fill_times(1);
    OK(aclprofStart(config));
    void *stamp = aclprofCreateStamp();
    OK(aclprofSetStampTraceMessage(stamp, "pushed", 6));
    OK(aclprofPush(stamp));
    fill_times(20);
    OK(aclprofPop());
    aclprofDestroyStamp(stamp);
    OK(aclprofStop(config));
    fill_times(300);
    OK(aclprofDestroyConfig(config));
    OK(aclprofFinalize());
}
