/* For small programs that the Python tests build as a user would, and run under the tools.
 * The first argument names the scenario to play. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

#define OK(call) expect_success(call, __LINE__)
#define DIMS(...) (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)
#define SCENARIO(name)                                                                             \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void offer_##name(int count, char **words) {               \
        if (count > 1 && strcmp(words[1], #name) == 0) chosen = name;                              \
    }                                                                                              \
    static void name(void)
/* Both phases of an operator. The workspace stays allocated until the device is reset. */
#define LAUNCH(stream, operator, ...)                                                              \
    do {                                                                                           \
        uint64_t size_;                                                                            \
        aclOpExecutor *executor_;                                                                  \
        OK(operator##GetWorkspaceSize(__VA_ARGS__, &size_, &executor_));                           \
        OK(operator(size_ ? new_device(size_) : NULL, size_, executor_, stream));                  \
    } while (0)

static void (*chosen)(void);
static const char *argument; /* the second, or "" */

static inline void expect_success(int status, int line) {
    if (status == 0) return;
    fprintf(stderr, "line %d gave %d: %s\n", line, status, aclGetRecentErrMsg());
    exit(3);
}

static inline void *new_device(size_t size) {
    void *memory;
    OK(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
    return memory;
}

static inline void *new_filled(size_t size, int byte) {
    void *memory = new_device(size);
    OK(aclrtMemset(memory, size, byte, size));
    return memory;
}

static inline void *new_pinned(size_t size) {
    void *memory;
    OK(aclrtMallocHost(&memory, size));
    return memory;
}

static inline aclrtStream new_stream(void) {
    aclrtStream stream;
    OK(aclrtCreateStream(&stream));
    return stream;
}

static inline aclTensor *floats(void *data, const int64_t *dims, size_t rank) {
    return aclCreateTensor(dims, rank, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, dims, rank, data);
}

/* Orders `follower` after what `leader` has been given so far. */
static inline void follow(aclrtStream follower, aclrtStream leader) {
    aclrtEvent event;
    OK(aclrtCreateEvent(&event));
    OK(aclrtRecordEvent(event, leader));
    OK(aclrtStreamWaitEvent(follower, event));
    OK(aclrtDestroyEvent(event));
}

/* Macros, so that a report's first frame is the scenario's line. */
#define FILL(stream, memory, size) OK(aclrtMemsetAsync(memory, size, 1, size, stream))
#define COPY(stream, to, from, size, kind)                                                         \
    OK(aclrtMemcpyAsync(to, size, from, size, ACL_MEMCPY_##kind, stream))
#define SYNC(stream) OK(aclrtSynchronizeStream(stream))

int main(int count, char **words) {
    if (!chosen) return fputs("there is no such scenario\n", stderr), 2;
    argument = count > 2 ? words[2] : "";
    OK(aclInit(getenv("ACL_JSON")));
    OK(aclrtSetDevice(0));
    chosen();
    OK(aclrtSynchronizeDevice());
    OK(aclrtResetDevice(0));
    OK(aclFinalize());
    return 0;
}
