#include "runtime/exception.h"

#include <stdio.h>

#include "base/alloc.h"
#include "runtime/callback.h"
#include "runtime/stream.h"

_Atomic aclrtExceptionInfoCallback hc_exception_callback;

static void deliver_exception(void *argument) {
    aclrtExceptionInfo *info = argument;
    info->callback(info);
    hc_free(info);
}

void hc_exception_raise(const hc_task *task, const hc_run *run, hc_status status) {
    aclrtExceptionInfoCallback callback = hc_exception_callback;
    if (!callback) return;
    char message[HC_MESSAGE_SIZE]; /* the callback may make calls that fail */
    snprintf(message, sizeof message, "%s", hc_message());
    aclrtExceptionInfo *info = hc_alloc(sizeof *info);
    if (info) {
        hc_stream *stream = run->stream;
        *info = (aclrtExceptionInfo){
            .task_id = (uint32_t)(stream ? stream->completed : task->moment.stamp.count),
            .stream_id = stream ? stream->timeline.id : UINT32_MAX,
            .thread_id = task->thread_id,
            .device_id = (uint32_t)run->device,
            .status = status,
            .callback = callback};
        if (stream)
            hc_callback_notify(stream, deliver_exception, info);
        else
            deliver_exception(info);
    }
    hc_message_set("%s", message);
}
