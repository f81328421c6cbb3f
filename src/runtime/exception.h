/* The program's callback for tasks that fail. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/task.h"

struct rtExceptionInfo {
    uint32_t task_id, stream_id, thread_id, device_id;
    hc_status status;
    aclrtExceptionInfoCallback callback;
};

extern _Atomic aclrtExceptionInfoCallback hc_exception_callback;
/* Tells the exception callback, if there is one, that a task failed. */
void hc_exception_raise(const hc_task *task, const hc_run *run, hc_status status);
