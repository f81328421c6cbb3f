#include <limits.h>
#include <stdio.h>

#include "acl/acl_prof.h"
#include "api/call.h"
#include "base/alloc.h"
#include "tools/profile.h"

typedef struct config {
    hc_object object;
    unsigned parts;
    uint64_t devices;
} config;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_initialized;
static uint64_t started_devices;

static hc_status initialize(const char *path, size_t length) {
    char output[PATH_MAX];
    HC_REQUIRE(length > 0 && length < sizeof output - 128 && *path, HC_INVALID,
               "the path's length cannot be %zu", *path ? length : 0);
    snprintf(output, sizeof output, "%.*s", (int)length, path);
    HC_TRY(hc_profile_begin(output, 0));
    is_initialized = true;
    return HC_OK;
}

aclError aclprofInit(const char *profilerResultPath, size_t length) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, profilerResultPath);
    return HC_FINISH(&call, HC_LOCKED(&lock, initialize(profilerResultPath, length)));
}

static hc_status require_initialized(void) {
    HC_REQUIRE(is_initialized, HC_NOT_PROFILING, "aclprofInit has not been called");
    return HC_OK;
}

static hc_status finalize(void) {
    HC_TRY(require_initialized());
    hc_profile_end();
    is_initialized = false;
    started_devices = 0;
    return HC_OK;
}

aclError aclprofFinalize(void) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH(&call, HC_LOCKED(&lock, finalize()));
}

static unsigned parts_for(uint64_t wanted) {
    const uint64_t tasks = ACL_PROF_TASK_TIME | ACL_PROF_TASK_TIME_L0 | ACL_PROF_TASK_TIME_L2 |
                           ACL_PROF_AICORE_METRICS | ACL_PROF_AICPU | ACL_PROF_HCCL_TRACE;
    unsigned parts = 0;
    if (wanted & (ACL_PROF_ACL_API | ACL_PROF_RUNTIME_API)) parts |= HC_PROFILE_CALLS;
    if (wanted & tasks) parts |= HC_PROFILE_TASKS;
    if (wanted & ACL_PROF_TASK_MEMORY) parts |= HC_PROFILE_MEMORY;
    if (wanted & ACL_PROF_MSPROFTX) parts |= HC_PROFILE_MARKS;
    return parts;
}

aclprofConfig *aclprofCreateConfig(uint32_t *deviceIdList, uint32_t deviceNums,
                                   aclprofAicoreMetrics aicoreMetrics,
                                   const aclprofAicoreEvents *aicoreEvents,
                                   uint64_t dataTypeConfig) {
    hc_call call = hc_call_begin(__func__);
    uint64_t devices = deviceNums ? 0 : UINT64_MAX;
    (void)aicoreMetrics; /* every counter is N/A */
    HC_EXPECT(&call, deviceIdList || deviceNums == 0, "deviceIdList is NULL");
    HC_EXPECT(&call, !aicoreEvents, "aicoreEvents must be NULL");
    for (uint32_t i = 0; i < deviceNums && hc_call_ok(&call); i++) {
        call.status = hc_device_check(deviceIdList[i]);
        if (hc_call_ok(&call)) devices |= UINT64_C(1) << deviceIdList[i];
    }

    config *c = hc_object_create(sizeof *c, hc_free);
    if (c) {
        c->parts = parts_for(dataTypeConfig);
        c->devices = devices;
    }
    return hc_finish_create(&call, HC_HANDLE_PROFILE_CONFIG, c);
}

aclError aclprofDestroyConfig(const aclprofConfig *profilerConfig) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_PROFILE_CONFIG, profilerConfig);
}

static hc_status start(const config *c) {
    HC_TRY(require_initialized());
    HC_REQUIRE(!(started_devices & c->devices), HC_ALREADY_PROFILING,
               "a device is being profiled already");
    started_devices |= c->devices;
    hc_profile_select(hc_profile_parts | c->parts, started_devices);
    return HC_OK;
}

static hc_status stop(const config *c) {
    HC_TRY(require_initialized());
    HC_REQUIRE((started_devices & c->devices) == c->devices, HC_NOT_PROFILING,
               "a device is not being profiled");
    started_devices &= ~c->devices;
    hc_profile_select(started_devices ? hc_profile_parts : 0, started_devices);
    return HC_OK;
}

aclError aclprofStart(const aclprofConfig *profilerConfig) {
    hc_call call = hc_call_begin(__func__);
    const config *c = hc_arg(&call, HC_HANDLE_PROFILE_CONFIG, profilerConfig);
    return HC_FINISH(&call, HC_LOCKED(&lock, start(c)));
}

aclError aclprofStop(const aclprofConfig *profilerConfig) {
    hc_call call = hc_call_begin(__func__);
    const config *c = hc_arg(&call, HC_HANDLE_PROFILE_CONFIG, profilerConfig);
    return HC_FINISH(&call, HC_LOCKED(&lock, stop(c)));
}
