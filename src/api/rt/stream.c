#include "api/call.h"

enum { LOWEST_PRIORITY = 7, KNOWN_FLAGS = 0x1f };

static hc_status open_stream(hc_context *context, aclrtStream *handle) {
    hc_stream *stream;
    HC_TRY(hc_stream_create(context, context->device, &stream));
    hc_status status = hc_handle_open(HC_HANDLE_STREAM, hc_retain(stream), &stream->handle);
    if (status == HC_OK)
        *handle = stream->handle;
    else
        hc_device_close_stream(stream);
    hc_release(stream);
    return status;
}

static aclError create(const char *name, aclrtStream *stream, uint32_t priority, uint32_t flag) {
    hc_call call = hc_call_begin(name);
    HC_NOT_NULL(&call, stream);
    hc_context *context = hc_arg_context(&call);
    HC_EXPECT(&call, priority <= LOWEST_PRIORITY, "the priority is %u, and must be 0 to %d",
              priority, LOWEST_PRIORITY);
    HC_EXPECT(&call, !(flag & ~(uint32_t)KNOWN_FLAGS),
              "flag %#x has bits that are not stream flags", flag);
    return HC_FINISH(&call, open_stream(context, stream));
}

aclError aclrtCreateStream(aclrtStream *stream) {
    return create(__func__, stream, 0, 0);
}

aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flag) {
    return create(__func__, stream, priority, flag);
}

static aclError destroy(const char *name, aclrtStream stream, bool force) {
    hc_call call = hc_call_begin(name);
    HC_NOT_NULL(&call, stream);
    hc_stream *s = hc_arg_stream(&call, stream);

    if (hc_call_ok(&call) && force) hc_stream_cancel(s, HC_STREAM_ABORTED);
    HC_STEP(&call, hc_stream_finish(s, HC_NEVER));
    if (hc_call_ok(&call)) hc_device_close_stream(s);
    return hc_call_end(&call);
}

aclError aclrtDestroyStream(aclrtStream stream) {
    return destroy(__func__, stream, false);
}

aclError aclrtDestroyStreamForce(aclrtStream stream) {
    return destroy(__func__, stream, true);
}

static aclError synchronize(const char *name, aclrtStream stream, int32_t timeout) {
    hc_call call = hc_call_begin(name);
    hc_stream *s = hc_arg_stream(&call, stream);
    int64_t deadline = hc_arg_deadline(&call, timeout);
    return HC_FINISH(&call, hc_stream_synchronize(s, deadline));
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
    return synchronize(__func__, stream, -1);
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
    return synchronize(__func__, stream, timeout);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus *status) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_any_stream(&call, stream);
    bool complete = false;
    HC_STEP(&call, hc_stream_query(s, &complete));
    return HC_FINISH_WITH(&call, status,
                          complete ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY);
}

aclError aclrtStreamAbort(aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_any_stream(&call, stream);
    HC_STEP(&call, hc_stream_require_uncaptured(s));
    if (hc_call_ok(&call)) hc_stream_cancel(s, HC_STREAM_ABORTED);
    return HC_FINISH(&call, hc_stream_finish(s, HC_NEVER));
}

aclError aclrtStreamGetId(aclrtStream stream, int32_t *streamId) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_any_stream(&call, stream);
    return HC_FINISH_WITH(&call, streamId, (int32_t)s->timeline.id);
}

static hc_stream *arg_attribute(hc_call *call, aclrtStream stream, aclrtStreamAttr attr,
                                const void *value) {
    HC_NOT_NULL(call, value);
    HC_EXPECT(call, attr >= ACL_STREAM_ATTR_FAILURE_MODE && attr <= ACL_STREAM_ATTR_CACHE_OP_IFNO,
              "%d is not a stream attribute", attr);
    return hc_arg_any_stream(call, stream);
}

static aclError set_attribute(const char *name, aclrtStream stream, aclrtStreamAttr attr,
                              const aclrtStreamAttrValue *value) {
    hc_call call = hc_call_begin(name);
    hc_stream *s = arg_attribute(&call, stream, attr, value);
    if (!hc_call_ok(&call)) return hc_call_end(&call);

    uint64_t number =
        attr == ACL_STREAM_ATTR_FAILURE_MODE ? value->failureMode : value->userCustomTag;
    HC_EXPECT(&call, number <= 1 || attr == ACL_STREAM_ATTR_USER_CUSTOM_TAG,
              "the value is %llu, and must be 0 or 1", (unsigned long long)number);
    return HC_FINISH_SETTING(&call, s->attributes[attr], (uint32_t)number);
}

aclError aclrtSetStreamAttribute(aclrtStream stream, aclrtStreamAttr stmAttrType,
                                 aclrtStreamAttrValue *value) {
    return set_attribute(__func__, stream, stmAttrType, value);
}

aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode) {
    return set_attribute(__func__, stream, ACL_STREAM_ATTR_FAILURE_MODE,
                         &(aclrtStreamAttrValue){.failureMode = mode});
}

aclError aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t flag) {
    return set_attribute(__func__, stream, ACL_STREAM_ATTR_FLOAT_OVERFLOW_CHECK,
                         &(aclrtStreamAttrValue){.overflowSwitch = flag});
}

aclError aclrtGetStreamAttribute(aclrtStream stream, aclrtStreamAttr stmAttrType,
                                 aclrtStreamAttrValue *value) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = arg_attribute(&call, stream, stmAttrType, value);
    if (hc_call_ok(&call) && stmAttrType == ACL_STREAM_ATTR_FAILURE_MODE)
        value->failureMode = s->attributes[stmAttrType];
    else if (hc_call_ok(&call))
        value->userCustomTag = s->attributes[stmAttrType];
    return hc_call_end(&call);
}

aclError aclrtGetStreamOverflowSwitch(aclrtStream stream, uint32_t *flag) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_any_stream(&call, stream);
    return HC_FINISH_WITH(&call, flag, s->attributes[ACL_STREAM_ATTR_FLOAT_OVERFLOW_CHECK]);
}
