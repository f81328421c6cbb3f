#include "runtime/event.h"

#include "api/call.h"

enum { KNOWN_FLAGS = 0x6f }; /* 0x04 has no name, but clients set it */

static aclError create(const char *name, aclrtEvent *event, uint32_t flag, bool rerecordable) {
    hc_call call = hc_call_begin(name);
    hc_event *e = NULL;
    HC_NOT_NULL(&call, event);
    hc_arg_context(&call);
    HC_EXPECT(&call, !(flag & ~(uint32_t)KNOWN_FLAGS), "flag %#x has bits that are not event flags",
              flag);
    HC_STEP(&call, hc_event_create(flag, rerecordable, &e));
    return HC_FINISH(&call, hc_handle_open(HC_HANDLE_EVENT, e, event));
}

aclError aclrtCreateEvent(aclrtEvent *event) {
    return create(__func__, event, ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE, false);
}

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag) {
    return create(__func__, event, flag, false);
}

aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flag) {
    return create(__func__, event, flag, true);
}

aclError aclrtDestroyEvent(aclrtEvent event) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_EVENT, event);
}

static aclError on_stream(const char *name, hc_status action(hc_event *, hc_stream *),
                          aclrtEvent event, aclrtStream stream) {
    hc_call call = hc_call_begin(name);
    hc_event *e = hc_arg(&call, HC_HANDLE_EVENT, event);
    hc_stream *s = hc_arg_stream(&call, stream);
    return HC_FINISH(&call, action(e, s));
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
    return on_stream(__func__, hc_event_record, event, stream);
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
    return on_stream(__func__, hc_event_reset, event, stream);
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
    return on_stream(__func__, hc_event_await, event, stream);
}

static aclError synchronize(const char *name, aclrtEvent event, int32_t timeout) {
    hc_call call = hc_call_begin(name);
    hc_event *e = hc_arg(&call, HC_HANDLE_EVENT, event);
    int64_t deadline = hc_arg_deadline(&call, timeout);
    return HC_FINISH(&call, hc_event_synchronize(e, call.thread, deadline));
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
    return synchronize(__func__, event, -1);
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout) {
    return synchronize(__func__, event, timeout);
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status) {
    hc_call call = hc_call_begin(__func__);
    hc_event *e = hc_arg(&call, HC_HANDLE_EVENT, event);
    bool complete = false;
    HC_STEP(&call, hc_event_query(e, call.thread, &complete));
    return HC_FINISH_WITH(&call, status,
                          complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                                   : ACL_EVENT_RECORDED_STATUS_NOT_READY);
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status) {
    hc_call call = hc_call_begin(__func__);
    hc_event *e = hc_arg(&call, HC_HANDLE_EVENT, event);
    bool complete = false;
    HC_STEP(&call, hc_event_require_classic(e, "this query"));
    HC_STEP(&call, hc_event_query(e, call.thread, &complete));
    return HC_FINISH_WITH(&call, status,
                          complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY);
}

aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus *status) {
    hc_call call = hc_call_begin(__func__);
    hc_event *e = hc_arg(&call, HC_HANDLE_EVENT, event);
    HC_STEP(&call, hc_event_require_classic(e, "this query"));
    return HC_FINISH_WITH(&call, status,
                          hc_event_has_waiters(e) ? ACL_EVENT_WAIT_STATUS_NOT_READY
                                                  : ACL_EVENT_WAIT_STATUS_COMPLETE);
}

static int64_t arg_time(hc_call *call, aclrtEvent event) {
    hc_event *e = hc_arg(call, HC_HANDLE_EVENT, event);
    int64_t time = 0;
    HC_STEP(call, hc_event_time(e, &time));
    return time;
}

aclError aclrtEventElapsedTime(float *ms, aclrtEvent startEvent, aclrtEvent endEvent) {
    hc_call call = hc_call_begin(__func__);
    int64_t start = arg_time(&call, startEvent);
    int64_t end = arg_time(&call, endEvent);
    HC_VERIFY(&call, start <= end, HC_TIMESTAMPS_REVERSED,
              "the end event was reached before the start event");
    return HC_FINISH_WITH(&call, ms, (float)((double)(end - start) / HC_MILLISECOND));
}

aclError aclrtEventGetTimestamp(aclrtEvent event, uint64_t *timestamp) {
    hc_call call = hc_call_begin(__func__);
    int64_t time = arg_time(&call, event);
    return HC_FINISH_WITH(&call, timestamp, (uint64_t)(time / HC_MICROSECOND));
}
