/* What every exported function shares. The first failure sticks, and later checks do nothing:
 *
 *     hc_call call = hc_call_begin(__func__);
 *     hc_event *e = hc_arg(&call, HC_HANDLE_EVENT, event);
 *     hc_stream *s = hc_arg_stream(&call, stream);
 *     return HC_FINISH(&call, hc_event_record(e, s));
 */
#pragma once

#include "acl/acl.h"
#include "api/codes.h"
#include "base/handle.h"
#include "runtime/context.h"
#include "runtime/stream.h"

enum { HC_MAX_PINS = 4 };

typedef struct hc_call_slots {
    hc_slot of[HC_TOOL_COUNT];
} hc_call_slots;

/* It lives on the caller's stack, and must reach hc_call_end by every path. */
typedef struct hc_call {
    const char *name;
    hc_status status;
    hc_library library;
    hc_thread *thread; /* NULL only if the call has failed */
    int pin_count;
    const void *pins[HC_MAX_PINS]; /* handles whose objects it keeps alive */
    hc_call_slots slots;
} hc_call;

/* Makes the failure this thread's recent one. */
void hc_call_record_failure(const char *name, int32_t code);
/* The same for a failure that no call returns. HC_OK is passed over. */
void hc_call_record_status(const char *name, hc_status status);
const char *hc_recent_message(void);
void hc_recent_message_clear(void);
int32_t hc_recent_code(bool clear);

/* They are not given the call, since its address would keep it from being built in place. */
hc_call_slots hc_call_notify_began(const char *name, hc_status *status);
void hc_call_notify_ended(const char *name, hc_call_slots slots, int32_t code);

static inline hc_call hc_call_begin_in(hc_library library, const char *name) {
    hc_thread *thread = NULL;
    hc_status status = hc_thread_get(&thread);

    hc_call_slots slots = {0};
    if (hc_is_observed()) slots = hc_call_notify_began(name, &status);
    return (hc_call){
        .name = name, .status = status, .library = library, .thread = thread, .slots = slots};
}

static inline hc_call hc_call_begin(const char *name) {
    return hc_call_begin_in(HC_LIBRARY_ACL, name);
}

static inline bool hc_call_ok(const hc_call *call) {
    return call->status == HC_OK;
}

/* Gives the code for the program. */
static inline int32_t hc_call_end(hc_call *call) {
    int32_t code = 0;
    if (call->status != HC_OK) {
        code = hc_public_code(call->library, call->status);
        hc_call_record_failure(call->name, code);
    }

    while (call->pin_count > 0) hc_handle_unpin(call->pins[--call->pin_count]);
    if (hc_is_observed()) hc_call_notify_ended(call->name, call->slots, code);
    return code;
}

/* These evaluate their expression only if the call has not failed. */
#define HC_STEP(call, expression)                                                                  \
    (hc_call_ok(call) ? (call)->status = (expression) : (call)->status)
#define HC_FINISH(call, expression) (HC_STEP(call, expression), hc_call_end(call))
#define HC_VERIFY(call, condition, status, ...)                                                    \
    HC_STEP(call, (condition) ? HC_OK : hc_fail(status, __VA_ARGS__))
#define HC_EXPECT(call, condition, ...) HC_VERIFY(call, condition, HC_INVALID, __VA_ARGS__)
#define HC_NOT_NULL(call, pointer)                                                                 \
    HC_VERIFY(call, pointer, HC_NULL_ARGUMENT, "%s is NULL", #pointer)
/* Finishes a call by storing a value. */
#define HC_FINISH_SETTING(call, target, value)                                                     \
    (hc_call_ok(call) ? (void)((target) = (value)) : (void)0, hc_call_end(call))
/* Finishes a call that gives one value through a pointer. */
#define HC_FINISH_WITH(call, pointer, value)                                                       \
    (HC_NOT_NULL(call, pointer), HC_FINISH_SETTING(call, *(pointer), value))

static inline hc_status hc_handle_refusal(const void *handle) {
    return handle ? HC_BAD_HANDLE : HC_NULL_ARGUMENT;
}

/* The object behind a handle, alive until the call ends. */
static inline void *hc_arg(hc_call *call, hc_handle_kind kind, const void *handle) {
    if (!hc_call_ok(call)) return NULL;
    assert(call->pin_count < HC_MAX_PINS);
    void *object = hc_handle_pin(kind, handle);
    if (object)
        call->pins[call->pin_count++] = handle;
    else
        call->status = hc_handle_refusal(handle);
    return object;
}

/* Lets go of the latest such object early. */
static inline void hc_arg_unpin_last(hc_call *call) {
    assert(call->pin_count > 0);
    hc_handle_unpin(call->pins[--call->pin_count]);
}

static inline hc_context *hc_arg_context(hc_call *call) {
    hc_context *context = NULL;
    HC_STEP(call, hc_context_current(call->thread, &context));
    return context;
}

/* A stream of any context. NULL is the current context's default stream. */
static inline hc_stream *hc_arg_any_stream(hc_call *call, aclrtStream handle) {
    if (handle) return hc_arg(call, HC_HANDLE_STREAM, handle);
    hc_context *context = hc_arg_context(call);
    return hc_call_ok(call) ? context->default_stream : NULL;
}

/* A stream of the current context. */
static inline hc_stream *hc_arg_stream(hc_call *call, aclrtStream handle) {
    hc_context *context = hc_arg_context(call);
    hc_stream *stream = hc_arg_any_stream(call, handle);
    HC_VERIFY(call, stream->context == context, HC_FOREIGN_STREAM,
              "stream %u, on device %d, does not belong to this thread's current context",
              stream->timeline.id, stream->device);
    return stream;
}

static inline int64_t hc_arg_deadline(hc_call *call, int32_t timeout_ms) {
    HC_EXPECT(call, timeout_ms >= -1, "the timeout is %d ms; -1 means no limit", timeout_ms);
    return hc_deadline_after_ms(timeout_ms);
}

/* Finishes a call that has tried to create an object, which is NULL if memory ran out. */
static inline void *hc_finish_create(hc_call *call, hc_handle_kind kind, void *object) {
    void *handle = NULL;
    if (!hc_call_ok(call)) hc_release(object);
    HC_FINISH(call, object ? hc_handle_open(kind, object, &handle) : HC_NO_MEMORY);
    return handle;
}

static inline aclError hc_finish_destroy(hc_call *call, hc_handle_kind kind, const void *handle) {
    return HC_FINISH(call, hc_handle_close(kind, handle) ? HC_OK : hc_handle_refusal(handle));
}
