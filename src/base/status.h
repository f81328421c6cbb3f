/* Failures. A status names the cause, and a message that is kept for each thread gives the details.
 * Programs never see a status: api/codes.c turns it into the code of the library that they
 * called. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum hc_status {
    HC_PARKED = -1, /* not a failure: a task is waiting, and is to be run again once woken */
    HC_OK,

    /* Arguments and handles */
    HC_INVALID, /* an argument, or the data that it names, is wrong */
    HC_NULL_ARGUMENT,
    HC_BAD_ARGUMENT, /* well formed, but not for this memory, stream or event */
    HC_BAD_SETTING,  /* an environment variable */
    HC_BAD_HANDLE,   /* stale, or of another kind */
    HC_DESTROYED,    /* something that the call relies on has gone */
    HC_UNALIGNED,
    HC_UNSUPPORTED,
    HC_UNSUPPORTED_CALL,
    HC_INTERNAL,

    /* Resources */
    HC_NO_MEMORY, /* on the host */
    HC_DEVICE_FULL,
    HC_NO_THREAD,
    HC_TOO_MANY_STREAMS,
    HC_OVER_LIMIT,
    HC_NO_PERMISSION,
    HC_SYSTEM_CALL_FAILED,
    HC_TRY_AGAIN,

    /* Files */
    HC_CANNOT_READ,
    HC_CANNOT_PARSE,
    HC_CANNOT_WRITE,

    /* The process, its devices and contexts */
    HC_NOT_INITIALIZED,
    HC_ALREADY_INITIALIZED,
    HC_ALREADY_FINALIZED,
    HC_FORKED,
    HC_OPTION_NOT_SET,
    HC_NO_SUCH_DEVICE,
    HC_DEVICE_LOST,
    HC_NO_CONTEXT,
    HC_FOREIGN_STREAM, /* of another context or device */
    HC_FOREIGN_MODEL,  /* the same, for a model or a captured graph */

    /* Queued work */
    HC_KERNEL_FAILED,
    HC_VECTOR_CORE_FAILED, /* the same, for a user's kernel on a vector core */
    HC_MODEL_FAILED,
    HC_KERNEL_TIMEOUT,
    HC_WAIT_TIMEOUT,
    HC_STREAM_ABORTED,
    HC_DEVICE_ABORTED,

    /* Host waits and events */
    HC_INTERRUPTED,
    HC_STREAM_TIMEOUT,
    HC_EVENT_TIMEOUT,
    HC_RECORDER_ENDED, /* the process that was to signal a shared event */
    HC_NO_TIMESTAMP,
    HC_TIMESTAMPS_REVERSED,

    /* Callbacks */
    HC_CALLBACK_TIMEOUT,
    HC_NO_CALLBACK_THREAD,
    HC_STREAM_SUBSCRIPTION, /* it has one already, or none to end */
    HC_THREAD_NOT_SUBSCRIBED,

    /* Capture */
    HC_STREAM_CAPTURING,
    HC_STREAM_NOT_CAPTURING,
    HC_EVENT_CAPTURED,
    HC_CAPTURE_UNFINISHED,
    HC_CAPTURE_INVALIDATED,
    HC_CAPTURE_OF_DEFAULT_STREAM,
    HC_CAPTURE_UNMATCHED, /* ended on the wrong stream or thread */
    HC_CAPTURE_UNJOINED,
    HC_CAPTURE_DEPENDENCY, /* on work outside it */
    HC_CAPTURE_FORBIDS_BLOCKING,
    HC_TASK_GROUP_STATE, /* open when it must be closed, or the reverse */
    HC_TASK_GROUP_EVENT,
    HC_TASK_GROUP_MISMATCH,

    /* Models */
    HC_UNKNOWN_OPERATOR,
    HC_MODEL_UNREADABLE,
    HC_MODEL_DAMAGED,
    HC_MODEL_NOT_LOADABLE,
    HC_NO_SUCH_MODEL,
    HC_NO_SUCH_BUNDLE,
    HC_BAD_BUFFER, /* or anything else that does not suit the model */
    HC_BAD_SHAPE,
    HC_MODEL_NOT_DYNAMIC,
    HC_NO_SUCH_GEAR,
    HC_GEAR_BUFFER_MISSING,
    HC_GEAR_BUFFER_SHORT,

    /* Communication */
    HC_RANKS_DISAGREE,
    HC_PEER_FAILED,
    HC_PEER_TIMEOUT,
    HC_CANNOT_CONNECT,
    HC_CONNECTION_CLOSED,
    HC_NETWORK_FAILED,

    /* Tools */
    HC_ALREADY_PROFILING,
    HC_NOT_PROFILING,
    HC_PROFILER_CONFLICT,
    HC_BAD_DUMP_CONFIG,
    HC_ALREADY_DUMPING,
    HC_NOT_DUMPING,

    /* Last. HC_INJECTED + n stands for the code that rule n of HOSTCANN_FAULT asks for. */
    HC_INJECTED,
} hc_status;

static inline bool hc_is_failure(hc_status status) {
    return status > HC_OK;
}

enum { HC_MESSAGE_SIZE = 1024 };

#define HC_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define HC_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HC_MAX(a, b) ((a) > (b) ? (a) : (b))

enum { HC_CACHE_LINE = 64 }; /* the host's, in bytes */

/* A message is one line of printable UTF-8, whatever names it quotes: see hc_text_escape. */
void hc_message_set(const char *format, ...) HC_PRINTF(1, 2);
void hc_message_prefix(const char *format, ...) HC_PRINTF(1, 2);
const char *hc_message(void);

/* Macros, so that static analysis sees which status comes back. */
#define hc_fail(status, ...) (hc_message_set(__VA_ARGS__), (hc_status)(status))
/* Passes a failure on, with "context: " put before its message. */
#define hc_fail_within(status, ...) (hc_message_prefix(__VA_ARGS__), (hc_status)(status))

#define HC_TRY(expression)                                                                         \
    do {                                                                                           \
        hc_status tried_ = (expression);                                                           \
        if (tried_ != HC_OK) return tried_;                                                        \
    } while (0)

#define HC_REQUIRE(condition, status, ...)                                                         \
    do {                                                                                           \
        if (!(condition)) return hc_fail(status, __VA_ARGS__);                                     \
    } while (0)

static inline int64_t hc_divide_up(int64_t dividend, int64_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

static inline size_t hc_round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}
