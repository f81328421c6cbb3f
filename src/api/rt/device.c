#include "api/call.h"
#include "base/settings.h"
#include "runtime/capture.h"
#include "runtime/watch.h"

aclError aclrtSetDevice(int32_t deviceId) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    return HC_FINISH(&call, hc_device_set(call.thread, deviceId));
}

static aclError reset(const char *name, int32_t device, bool force) {
    hc_call call = hc_call_begin(name);
    HC_STEP(&call, hc_device_check(device));
    return HC_FINISH(&call, hc_device_reset(device, force));
}

aclError aclrtResetDevice(int32_t deviceId) {
    return reset(__func__, deviceId, false);
}

aclError aclrtResetDeviceForce(int32_t deviceId) {
    return reset(__func__, deviceId, true);
}

aclError aclrtGetDevice(int32_t *deviceId) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, deviceId);
    return HC_FINISH(&call, hc_device_current(call.thread, deviceId));
}

aclError aclrtGetDeviceCount(uint32_t *count) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check_order());
    return HC_FINISH_WITH(&call, count, (uint32_t)hc_settings_get()->device_count);
}

static aclError synchronize(const char *name, int32_t timeout) {
    hc_call call = hc_call_begin(name);
    hc_context *context = hc_arg_context(&call);
    int64_t deadline = hc_arg_deadline(&call, timeout);
    HC_STEP(&call, hc_capture_refuse_blocking(call.thread));
    return HC_FINISH(&call, hc_device_synchronize(context->device, deadline));
}

aclError aclrtSynchronizeDevice(void) {
    return synchronize(__func__, -1);
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout) {
    return synchronize(__func__, timeout);
}

aclError aclrtDeviceTaskAbort(int32_t deviceId, uint32_t timeout) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    return HC_FINISH(&call,
                     hc_device_abort(deviceId, timeout ? hc_deadline_after_ms(timeout) : HC_NEVER));
}

aclError aclrtDeviceCanAccessPeer(int32_t *canAccessPeer, int32_t deviceId, int32_t peerDeviceId) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    HC_STEP(&call, hc_device_check(peerDeviceId));
    return HC_FINISH_WITH(&call, canAccessPeer, deviceId != peerDeviceId);
}

static aclError set_peer_access(const char *name, int32_t peer, uint32_t flags, bool enabled) {
    hc_call call = hc_call_begin(name);
    hc_context *context = hc_arg_context(&call);
    HC_STEP(&call, hc_device_check(peer));
    HC_EXPECT(&call, flags == 0, "flags is %u, and must be 0", flags);
    HC_EXPECT(&call, peer != context->device, "device %d cannot be its own peer", peer);
    if (hc_call_ok(&call)) hc_device_set_peer_access(context->device, peer, enabled);
    return hc_call_end(&call);
}

aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags) {
    return set_peer_access(__func__, peerDeviceId, flags, true);
}

aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId) {
    return set_peer_access(__func__, peerDeviceId, 0, false);
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
    hc_call call = hc_call_begin(__func__);
    hc_arg_context(&call);
    HC_EXPECT(&call, (unsigned)mode < ACL_RT_OVERFLOW_MODE_UNDEF, "%d is not an overflow mode",
              mode);
    HC_VERIFY(&call, mode == ACL_RT_OVERFLOW_MODE_INFNAN, HC_UNSUPPORTED,
              "arithmetic here overflows to infinity, and cannot saturate");
    return hc_call_end(&call);
}

aclError aclrtSetOpWaitTimeout(uint32_t timeout) {
    hc_call call = hc_call_begin(__func__);
    if (timeout) HC_STEP(&call, hc_watch_start());
    return HC_FINISH_SETTING(&call, hc_wait_timeout, timeout * HC_SECOND);
}

aclError aclrtSetOpExecuteTimeOut(uint32_t timeout) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH_SETTING(&call, hc_execute_timeout, timeout * HC_SECOND);
}

aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t *actualTimeout) {
    hc_call call = hc_call_begin(__func__);
    uint64_t actual = HC_MIN(timeout, (uint64_t)(INT64_MAX / HC_MICROSECOND));
    HC_NOT_NULL(&call, actualTimeout);
    if (hc_call_ok(&call)) hc_execute_timeout = (int64_t)actual * HC_MICROSECOND;
    return HC_FINISH_WITH(&call, actualTimeout, actual);
}
