#include <sys/wait.h>

#include "support.h"

TEST(initialisation_is_counted) {
    uint64_t left;
    FAILS(aclFinalize(), ACL_ERROR_UNINITIALIZE, "aclInit");
    FAILS(aclInit("/no/such/file.json"), ACL_ERROR_INVALID_FILE, "/no/such/file.json");
    OK(aclInit(NULL));
    FAILS(aclInit(NULL), ACL_ERROR_REPEAT_INITIALIZE, "already");
    OK(aclFinalizeReference(&left));
    assert_int_equal(left, 1);
    OK(aclFinalize());
    FAILS(aclFinalize(), ACL_ERROR_REPEAT_FINALIZE, "already");
    OK(aclInit(""));
    OK(aclFinalize());
}

static aclError get_device(void *device) {
    return aclrtGetDevice(device);
}

static aclError allocate(void *pointer) {
    return aclrtMalloc(pointer, 1, ACL_MEM_MALLOC_HUGE_FIRST);
}

static aclError initialise_with(const char *config) {
    char path[] = "/tmp/hostcann-config-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, config, strlen(config)), strlen(config));
    close(file);

    aclError code = aclInit(path);
    unlink(path);
    return code;
}

static aclError note_device_of_allocation(void *device) {
    void *pointer;
    aclrtPtrAttributes attributes;
    aclError code = allocate(&pointer);
    if (code != ACL_SUCCESS) return code;

    code = aclrtPointerGetAttributes(pointer, &attributes);
    *(int32_t *)device = (int32_t)attributes.location.id;
    aclrtFree(pointer);
    return code;
}

TEST(a_thread_with_no_context_takes_the_default_device) {
    int32_t device = -1, is_active;
    FAILS(initialise_with("{\"defaultDevice\": {\"default_device\": \"one\"}}"),
          ACL_ERROR_PARSE_FILE, "default_device");
    FAILS(initialise_with("{\"defaultDevice\": {\"default_device\": 99}}"), 107001, "no device 99");
    OK(initialise_with("{\"defaultDevice\": {\"default_device\": \"1\"}}"));

    OK(on_thread(get_device, &device, false));
    assert_int_equal(device, 1);
    OK(aclrtGetPrimaryCtxState(1, NULL, &is_active));
    assert_false(is_active);

    device = -1;
    OK(on_thread(note_device_of_allocation, &device, false));
    assert_int_equal(device, 1);

    OK(aclrtResetDevice(1));
    OK(aclFinalize());
    assert_int_equal(on_thread(get_device, &device, false), 107002);
}

TEST(a_thread_has_no_context_until_it_sets_one) {
    int32_t device = -1;
    void *pointer;
    assert_int_equal(on_thread(get_device, &device, false), 107002);
    assert_int_equal(on_thread(allocate, &pointer, false), 107002);
    OK(on_thread(get_device, &device, true));
    assert_int_equal(device, 0);
    FAILS(aclrtSetDevice(8), 107001, "no device 8");
    FAILS(aclrtSetDevice(-1), 107001, "no device -1");
}

TEST(the_last_reset_ends_the_contexts_and_streams) {
    aclrtContext primary, extra;
    int32_t device, active;
    aclrtStream stream = new_stream();
    OK(aclrtGetCurrentContext(&primary));
    FAILS(aclrtDestroyContext(primary), ACL_ERROR_RT_PARAM_INVALID, "default context");
    OK(aclrtCreateContext(&extra, 0));
    OK(aclrtSetDevice(0));
    OK(aclrtResetDevice(0));
    OK(aclrtSynchronizeStream(stream));
    char *bytes = new_pinned(MIB);
    fill(bytes, 7, MIB, stream);
    OK(aclrtResetDevice(0));
    assert_int_equal(bytes[MIB - 1], 7);
    OK(aclrtGetPrimaryCtxState(0, NULL, &active));
    assert_false(active);
    FAILS(aclrtGetDevice(&device), 107002, "reset");
    FAILS(aclrtSetCurrentContext(extra), 107002, "reset");
    OK(aclrtDestroyContext(extra));
    FAILS(aclrtDestroyContext(extra), ACL_ERROR_RT_INVALID_HANDLE, "context");
    OK(aclrtSetDevice(0));
    FAILS(aclrtSynchronizeStream(stream), ACL_ERROR_RT_INVALID_HANDLE, "stream");
}

TEST(a_stream_works_only_in_its_own_context) {
    aclrtStream stream = new_stream();
    void *memory = new_device(8);
    aclrtContext other;
    OK(aclrtCreateContext(&other, 1));
    FAILS(aclrtMemsetAsync(memory, 8, 0, 8, stream), 107003, "current context");
    FAILS(aclrtSynchronizeStream(stream), 107003, "current context");
    OK(aclrtDestroyContext(other));
    FAILS(aclrtSynchronizeStream(NULL), 107002, "destroyed");
}

TEST(the_last_error_is_kept_until_it_is_taken) {
    FAILS(aclrtGetDeviceCount(NULL), ACL_ERROR_INVALID_PARAM, "count is NULL");
    OK(aclrtSynchronizeDevice());
    assert_int_equal(aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL), ACL_ERROR_INVALID_PARAM);
    assert_int_equal(aclrtGetLastError(ACL_RT_THREAD_LEVEL), ACL_ERROR_INVALID_PARAM);
    assert_int_equal(aclrtGetLastError(ACL_RT_THREAD_LEVEL), ACL_SUCCESS);
}

TEST(peers_options_and_utilisation) {
    int32_t can;
    int64_t value;
    aclrtUtilizationInfo use;
    OK(aclrtDeviceCanAccessPeer(&can, 0, 1));
    assert_int_equal(can, 1);
    OK(aclrtDeviceEnablePeerAccess(1, 0));
    OK(aclrtDeviceEnablePeerAccess(1, 0));
    FAILS(aclrtDeviceEnablePeerAccess(0, 0), ACL_ERROR_INVALID_PARAM, "own peer");
    OK(aclrtGetSysParamOpt(ACL_OPT_DETERMINISTIC, &value));
    assert_int_equal(value, 0);
    FAILS(aclrtCtxGetSysParamOpt(ACL_OPT_DETERMINISTIC, &value), ACL_ERROR_RT_SYSPARAMOPT_NOT_SET,
          "not been set");
    OK(aclrtCtxSetSysParamOpt(ACL_OPT_DETERMINISTIC, 1));
    OK(aclrtCtxGetSysParamOpt(ACL_OPT_DETERMINISTIC, &value));
    assert_int_equal(value, 1);
    FAILS(aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_SATURATION), 207000, "saturate");
    new_device(free_memory() / 4);
    block(new_stream());
    OK(aclrtGetDeviceUtilizationRate(0, &use));
    assert_int_equal(use.aicpuUtilization, 100);
    assert_int_equal(use.memoryUtilization, 25);
}

TEST(a_forked_child_is_refused) {
    aclrtStream stream = new_stream();
    block(stream);
    pid_t child = fork();
    if (child == 0)
        _exit(!(aclrtSynchronizeStream(stream) == 507033 && aclrtSetDevice(0) == 507033 &&
                strstr(aclGetRecentErrMsg(), "forked")));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

SUITE(CASE(initialisation_is_counted), CASE(a_thread_has_no_context_until_it_sets_one),
      CASE(a_thread_with_no_context_takes_the_default_device),
      CASE(the_last_reset_ends_the_contexts_and_streams),
      CASE(a_stream_works_only_in_its_own_context), CASE(the_last_error_is_kept_until_it_is_taken),
      CASE(peers_options_and_utilisation), CASE(a_forked_child_is_refused))
